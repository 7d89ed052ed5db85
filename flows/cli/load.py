"""`nightrec load`: a file into an input table."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nightrec.flows.cli.terminal import ConfigOption, error_console, say
from nightrec.pipeline.errors import NightrecError
from nightrec.pipeline.files.options import DateOrder, DecimalMark, ReadOptions

if TYPE_CHECKING:
    from nightrec.pipeline.files.contents import Contents


class Kind(StrEnum):
    RATINGS = "ratings"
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
    quantity: Annotated[str | None, _column("quantities, where 0 or less is a return")] = None,
    title: Annotated[str | None, _column("titles")] = None,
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
    from nightrec.pipeline.db.database import Database
    from nightrec.pipeline.db.loading import store
    from nightrec.pipeline.db.migrate import upgrade
    from nightrec.pipeline.files.items import read_features, read_items
    from nightrec.pipeline.files.ratings import read_exclusions, read_ratings
    from nightrec.pipeline.settings import load_settings

    roles = {"user": user, "item": item, "rating": rating, "time": time, "quantity": quantity}
    roles |= {"title": title, "available": available, "stock": stock, "feature": feature, "value": value}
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
    read = {
        Kind.RATINGS: read_ratings,
        Kind.ITEMS: read_items,
        Kind.FEATURES: read_features,
        Kind.EXCLUSIONS: read_exclusions,
    }[kind]
    settings = load_settings(config)
    source = "item_features" if kind is Kind.FEATURES else kind.value
    if getattr(settings.sources, source):
        raise NightrecError(
            f"Runs read sources.{source} and would ignore this file. Remove that setting first."
        )
    database = Database.of(settings)
    upgrade(database)
    with error_console.status("Reading") as status:
        contents = read(file, options, status.update)
        sizes = store(database, contents.tables, replace, status.update)
    _summarise(file, contents, sizes)
    if Kind.FEATURES in sizes and settings.sources.item_features:
        say("Runs read sources.item_features, so they will ignore this file's features.", "yellow")


def _summarise(file: Path, contents: "Contents", sizes: dict[str, int]) -> None:
    say(f"Read {file} ({contents.layout})")
    for role, name in contents.columns.items():
        say(f"  {role:<10} {name}")
    if contents.features:
        say(f"  {'features':<10} {', '.join(contents.features)}")
    for reason in dict.fromkeys(contents.unused.values()):
        names = ", ".join(name for name, why in contents.unused.items() if why == reason)
        say(f"  {'not used':<10} {names}" + (f" ({reason})" if reason else ""))
    if "ratings" in sizes and (unrated := contents.tables["ratings"]["rating"].null_count):
        say(f"Rows with no rating, which count as purchases: {unrated:,}")
    if "items" in sizes and "available" in (items := contents.tables["items"]).column_names:
        say(f"Unavailable, so in no list: {items['available'].to_pylist().count(False):,}")
    if contents.duplicates:
        say(f"Duplicates: {contents.duplicates:,}; one row stands for each.")
    if contents.returns:
        say(f"Returns left out (a quantity of 0 or less): {contents.returns:,}")
    if contents.bad.count:
        say("\n  ".join([f"Bad rows skipped: {contents.bad.count:,}", *contents.bad.examples]), "yellow")
    for kind, rows in contents.tables.items():
        loaded = len(rows.drop_null() if kind == Kind.FEATURES else rows)
        say(f"Loaded {kind}: {loaded:,}. The table now holds {sizes[kind]:,}.", "green")
