"""How much the guard lets an input lose, and where it sends people to look."""

from collections.abc import Iterable, Mapping

from nightrec.pipeline.db.schema import PREFIX
from nightrec.pipeline.settings import Settings

# Losing this few is no collapse, whatever share they are.
HANDFUL = 10


def is_too_much(lost: float, before: float, settings: Settings, nights: float = 1) -> bool:
    """More than would go in so many nights, if each took `runs.max_shrink` of what was left."""
    allowed: float = before * (1 - (1 - settings.runs.max_shrink) ** nights)
    return lost > max(HANDFUL, round(allowed, 6))


def place_of(inputs: Iterable[str], settings: Settings, *read: Mapping[str, float]) -> str:
    """The queries or tables behind those of the inputs that had rows."""
    used = [name for name in inputs if any(rows.get(name) for rows in read)] or inputs
    return " and ".join(
        f"sources.{name}" if getattr(settings.sources, name) else PREFIX + name for name in used
    )
