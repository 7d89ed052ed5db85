"""`nightrec load`: a file into an input table."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nightrec.flows.cli.terminal import ConfigOption, error_console, say
from nightrec.pipeline.files.options import DateOrder, DecimalMark, ReadOptions

if TYPE_CHECKING:
    from nightrec.pipeline.loader import LoadResult


class Kind(StrEnum):
    RATINGS = "ratings"
    EVENTS = "events"
    ITEMS = "items"
    FEATURES = "features"
    EXCLUSIONS = "exclusions"


def _column(holds: str) -> Any:
    return typer.Option(metavar="COLUMN", help=f"The column of {holds}.")


def load(
    kind: Annotated[Kind, typer.Argument(help="What the file holds.")],
    file: Annotated[
        Path, typer.Argument(help="Delimited text, JSON Lines, Parquet or xlsx; gzipped or not.")
    ],
    replace: Annotated[bool, typer.Option("--replace", help="Swap the whole table for the file.")] = False,
    skip_bad_rows: Annotated[bool, typer.Option("--skip-bad-rows", help="Load the other rows.")] = False,
    user: Annotated[str | None, _column("user ids")] = None,
    item: Annotated[str | None, _column("item ids")] = None,
    rating: Annotated[str | None, _column("ratings or play counts")] = None,
    time: Annotated[str | None, _column("times")] = None,
    quantity: Annotated[str | None, _column("quantities, where less than 0 is a return")] = None,
    event_kind: Annotated[
        str | None, typer.Option("--kind", metavar="COLUMN", help="The column of kinds: view, purchase…")
    ] = None,
    order: Annotated[str | None, _column("order ids")] = None,
    title: Annotated[str | None, _column("titles")] = None,
    description: Annotated[str | None, _column("descriptions")] = None,
    boost: Annotated[str | None, _column("factors that lift or bury an item")] = None,
    available: Annotated[str | None, _column("yes or no: whether an item may be shown")] = None,
    stock: Annotated[str | None, _column("stock counts, where 0 or less is unavailable")] = None,
    feature: Annotated[str | None, _column("feature names, in a long file")] = None,
    value: Annotated[str | None, _column("feature values, in a long file")] = None,
    keep: Annotated[list[str] | None, _column("a feature that would be left out; repeatable")] = None,
    drop: Annotated[list[str] | None, _column("a feature to leave out; repeatable")] = None,
    header: Annotated[bool | None, typer.Option(help="Whether the first row names the columns.")] = None,
    separator: Annotated[str | None, typer.Option(help="The characters between fields, or tab.")] = None,
    encoding: Annotated[str | None, typer.Option(help="Such as shift_jis or cp1250.")] = None,
    sheet: Annotated[str | None, typer.Option(help="The sheet of a workbook.")] = None,
    decimal: Annotated[DecimalMark | None, typer.Option(help="The decimal mark.")] = None,
    date_order: Annotated[DateOrder | None, typer.Option(help="Day first, or month first.")] = None,
    config: ConfigOption = None,
) -> None:
    """Put a file into an input table: all of it, or nothing.

    The layout is worked out from the file and printed; options are for what it gets wrong or asks about.
    COLUMN is a name, a number from 1, or none.
    """
    from nightrec.pipeline import loader
    from nightrec.pipeline.settings import load_settings

    roles = {"user": user, "item": item, "rating": rating, "time": time, "quantity": quantity}
    roles |= {"title": title, "available": available, "stock": stock, "feature": feature, "value": value}
    roles |= {"kind": event_kind, "order": order, "description": description, "boost": boost}
    options = ReadOptions(
        columns={role: name for role, name in roles.items() if name is not None},
        keep=keep or (),
        drop=drop or (),
        header=header,
        separator=separator,
        encoding=encoding,
        sheet=sheet,
        decimal=decimal,
        date_order=date_order,
        skip_bad_rows=skip_bad_rows,
    )
    settings = load_settings(config)
    with error_console.status("Reading") as status:
        result = loader.load(kind.value, file, settings, options, replace, status.update)
    _summarise(file, result)


def _summarise(file: Path, result: LoadResult) -> None:
    say(f"Read {file} ({result.layout})")
    for role, name in result.columns.items():
        say(f"  {role:<11} {name}")
    if result.features:
        say(f"  {'features':<11} {', '.join(result.features)}")
    for reason in dict.fromkeys(result.unused.values()):
        names = ", ".join(name for name, why in result.unused.items() if why == reason)
        say(f"  {'not used':<11} {names}" + (f" ({reason})" if reason else ""))
    if result.kinds:
        say("Kinds of event")
    for kind, (role, count) in result.kinds.items():
        say(f"  {kind:<{max(11, *map(len, result.kinds))}} {role:<8} {count:>10,}")
    for what, count in result.counts.items():
        say(f"{what}: {count:,}")
    if result.bad_rows:
        say("\n  ".join([f"Bad rows skipped: {result.bad_rows:,}", *result.bad_examples]), "yellow")
    for note in result.notes:
        say(note)
    for table, loaded in result.loaded.items():
        say(f"Loaded {table}: {loaded:,}. The table now holds {result.sizes[table]:,}.", "green")
    for warning in result.warnings:
        say(f"Warning: {warning}", "bold yellow")
