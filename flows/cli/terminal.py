"""What the commands share: their common options, and printing that keeps users' text as text."""

import csv
import json
import re
import sys
from collections.abc import Mapping, Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich import box
from rich.console import Console
from rich.table import Table

if TYPE_CHECKING:
    from nightrec.pipeline.db.database import Database
    from nightrec.pipeline.settings import Settings

# Markup is off: a title such as "[red]" must show as it is. In a pipe or a file, rows are not wrapped.
console = Console(markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 1000)
error_console = Console(markup=False, highlight=False, emoji=False, stderr=True)


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


ConfigOption = Annotated[
    Path | None,
    typer.Option("--config", "-c", help="The settings file.", show_default="nightrec.toml"),
]
FormatOption = Annotated[Format, typer.Option("--format", "-f", help="json and csv are for scripts.")]


def configured(config: Path | None) -> tuple[Settings, Database]:
    """Like all that a command needs, these are imported when it runs, which keeps `--help` quick."""
    from nightrec.pipeline.db.database import Database
    from nightrec.pipeline.settings import load_settings

    settings = load_settings(config)
    return settings, Database.of(settings)


def printable(text: str) -> str:
    """Spell out control characters, which a terminal would obey."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)


def say(text: str, style: str | None = None) -> None:
    console.print(printable(text), style=style, soft_wrap=True)


def remark(text: str, style: str | None = None) -> None:
    """A line for the person, kept out of the output that a script reads."""
    error_console.print(printable(text), style=style, soft_wrap=True)


def print_rows(
    columns: Sequence[str],
    rows: Sequence[Mapping[Any, Any]],
    output: Format = Format.TABLE,
    title: str | None = None,
) -> None:
    cells = [[row[name] for name in columns] for row in rows]
    match output:
        case Format.JSON:
            print(json.dumps([dict(zip(columns, row, strict=True)) for row in cells], default=str, indent=2))
        case Format.CSV:
            spelled = [map(_csv_cell, row) for row in cells]
            csv.writer(sys.stdout, lineterminator="\n").writerows([columns, *spelled])
        case Format.TABLE:
            if title:
                say(title, "bold")
            table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
            for position, name in enumerate(columns):
                is_number = any(isinstance(row[position], int | float) for row in cells)
                table.add_column(printable(name), justify="right" if is_number else "left", overflow="fold")
            for row in cells:
                table.add_row(*map(_cell, row))
            console.print(table)


def _csv_cell(value: Any) -> Any:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    text = json.dumps(value) if isinstance(value, dict | list) else value
    if not isinstance(text, str):
        return value
    is_formula = re.match(r"\s*[=+\-@]", text) and not re.fullmatch(r"-\d+(\.\d+)?", text)
    return "'" * bool(is_formula) + printable(text)


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.4f}"
    return "" if value is None else printable(str(value))
