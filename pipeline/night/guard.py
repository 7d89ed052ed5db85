"""Inputs that a run refuses: half filled by an upstream job."""

from collections.abc import Mapping

from nightrec.pipeline.errors import NightrecError

# Losing this few rows is no collapse, whatever share they are.
HANDFUL = 10


def refuse_collapse(now: Mapping[str, float], published: Mapping[str, int], max_shrink: float) -> None:
    for name, before in published.items():
        lost = before - now[name]
        if lost > max(HANDFUL, max_shrink * before):
            raise NightrecError(
                f"The {name.replace('_', ' ')} shrank by {lost / before:.0%} since the published run, from "
                f"{before:,} rows to {now[name]:,}; restore them, or accept it with `nightrec run --force`."
            )
