"""Markdown in which text stays text. The UI obeys HTML, links and images in whatever it is given."""

import re
import string
from collections.abc import Iterable, Sequence

MAX_CHARACTERS = 400

_ENTITIES = {ord(mark): f"&#{ord(mark)};" for mark in string.punctuation}
# The UI makes links of bare addresses even when they are escaped, unless a tag interrupts them.
_INSIDE_ADDRESS = re.compile(r"(?<=www)(?=\.)|(?=://)|(?=@)", re.IGNORECASE)


def literal(text: str, longest: int = MAX_CHARACTERS) -> str:
    line = " ".join(text.replace("\0", " ").split())
    if len(line) > longest:
        line = f"{line[:longest]}…"
    return "<wbr>".join(part.translate(_ENTITIES) for part in _INSIDE_ADDRESS.split(line))


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {literal(line)}" for line in lines)


def table(columns: Sequence[str], rows: Iterable[Sequence[str | int | float | None]]) -> str:
    lines = [map(literal, columns), ["---"] * len(columns), *(map(_cell, row) for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(value: str | int | float | None) -> str:
    match value:
        case None:
            return ""
        case int():
            return f"{value:,}"
        case float():
            return f"{value:.3f}"
        case _:
            return literal(value)
