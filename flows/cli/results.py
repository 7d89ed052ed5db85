"""`nightrec show` and `nightrec similar`."""

from collections.abc import Collection
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from nightrec.flows.cli.terminal import ConfigOption, Format, FormatOption, configured, print_rows, remark
from nightrec.pipeline.errors import NightrecError

if TYPE_CHECKING:
    from nightrec.pipeline.db.database import Database
    from nightrec.pipeline.settings import Settings


class Side(StrEnum):
    ITEM = "item"
    USER = "user"


def show(
    user: Annotated[str, typer.Argument(help="The user's id.")],
    model: Annotated[str | None, typer.Option(help="Show this model's own list, unpadded.")] = None,
    shelf: Annotated[str | None, typer.Option(help="Show this shelf.")] = None,
    output: FormatOption = Format.TABLE,
    config: ConfigOption = None,
) -> None:
    """Show a user's published list."""
    from nightrec.pipeline.db import results

    settings, database = configured(config)
    if shelf:
        if model:
            raise NightrecError("A shelf has its own model. Give --shelf or --model.")
        _show_shelf(settings, database, user, shelf, output)
        return
    published = results.published_settings(database)["recommendations"]
    if model and model not in published["also_store"]:
        stored = ", ".join(published["also_store"]) or "none"
        raise NightrecError(f"{model}'s lists are not stored; recommendations.also_store keeps: {stored}.")
    rows = results.recommendations(database, user, model)
    if not rows and model:
        remark(f"{model} has no list for user {user}.")
    elif not rows:
        remark(f"User {user} has no published list, so this is the popular list, less their own items.")
        rows = results.fallback_list(settings, user, published["top_k"])
    columns = ["rank", "item_id", "title", "score", "model"]
    if not model:
        columns += ["reason"] if output is Format.TABLE else ["reason", "because_item_id"]
    print_rows(columns, _with_titles(settings, rows, "item_id"), output)


def _show_shelf(settings: Settings, database: Database, user: str, shelf: str, output: Format) -> None:
    from nightrec.pipeline.db.results import published_settings, shelves

    _require_stored("shelf", shelf.partition(":")[0], published_settings(database).get("shelves", {}))

    def rows_of(owner: str) -> list[dict[str, Any]]:
        """The name of a shelf with `per` stands for all that the user has of it."""
        return [
            row for row in shelves(database, owner) if shelf in (row["shelf"], row["shelf"].partition(":")[0])
        ]

    if not (rows := rows_of(user)):
        remark(f"User {user} has nothing on this shelf, so this is a visitor's.")
        rows = rows_of("")
    columns = ["shelf", "rank", "item_id", "title", "score", "reason"]
    print_rows(
        columns + ["because_item_id"] * (output is not Format.TABLE),
        _with_titles(settings, rows, "item_id"),
        output,
    )


def similar(
    subject: Annotated[Side, typer.Argument(metavar="item|user", help="What ID is the id of.")],
    own_id: Annotated[str, typer.Argument(metavar="ID", help="The item's or the user's id.")],
    measure: Annotated[str | None, typer.Option(help="Show only this measure.")] = None,
    relation: Annotated[str | None, typer.Option(help="Show related items, such as bought_together.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="How many to show for each measure.")] = 10,
    output: FormatOption = Format.TABLE,
    config: ConfigOption = None,
) -> None:
    """Show the nearest neighbours of an item or a user, or what goes with an item."""
    from nightrec.pipeline.db import results

    settings, database = configured(config)
    published = results.published_settings(database)
    if relation:
        if measure or subject is Side.USER:
            raise NightrecError("--relation is for an item, and has no measures. Give one or the other.")
        _require_stored("relation", relation, published.get("related", {}).get("relations", []))
        if not (rows := results.related(database, own_id, relation, limit)):
            remark(f"The published run has no {relation} items for item {own_id}.")
        columns = ["relation", "rank", "other_item_id", "title", "score"]
        print_rows(columns, _with_titles(settings, rows, "other_item_id"), output)
        return
    if f"{subject}s" not in published["similarity"]["between"]:
        raise NightrecError(
            f"Similar {subject}s are not stored. Add {subject}s to similarity.between, and run again."
        )
    measures = published["similarity"]["measures"] + ["feature_jaccard"] * (subject is Side.ITEM)
    _require_stored("measure", measure, measures)
    rows, other = results.similar(database, subject, own_id, measure, limit), f"other_{subject}_id"
    if not rows:
        remark(f"The published run has no neighbours for {subject} {own_id}.")
    columns = ["measure", "rank", other, "score", "similarity", "overlap"]
    if subject is Side.ITEM:
        columns.insert(3, "title")
        rows = _with_titles(settings, rows, other)
    print_rows(columns, rows, output)


def _require_stored(what: str, name: str | None, stored: Collection[str]) -> None:
    if name and name not in stored:
        raise NightrecError(f"The published run has no {what} {name}. It has: {', '.join(stored) or 'none'}.")


def _with_titles(settings: Settings, rows: list[dict[str, Any]], column: str) -> list[dict[str, Any]]:
    from nightrec.pipeline.db.sources import titles

    found = titles(settings, {row[column] for row in rows})
    return [row | {"title": found.get(row[column])} for row in rows]
