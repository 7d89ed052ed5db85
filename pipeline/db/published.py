"""What the published run knew, for tonight's inputs to be compared with."""

from collections.abc import Sequence

from sqlalchemy import select

from nightrec.pipeline.db import schema
from nightrec.pipeline.db.database import Database
from nightrec.pipeline.db.runs import RunRow, published_run
from nightrec.pipeline.db.schema import runs

# Old SQLite takes 999 parameters.
MOST_IDS = 900


def published_if_any(database: Database) -> RunRow | None:
    """None where nothing has made the tables yet, or where a backup left out the lists."""
    if (database.is_sqlite and not database.path.exists()) or not database.has_table(runs.name):
        return None
    has_lists = database.fetch(select(schema.recommendations.view).limit(1))
    run = published_run(database)
    had_lists = run and (run["counts"] or {}).get("written", {}).get("recommendations")
    return None if had_lists and not has_lists else run


def baselines(database: Database, published: RunRow, most: int) -> list[RunRow]:
    """The published run, the one that it was judged against, and so on. A forced run is the last."""
    chain = [published]
    while len(chain) < most and (earlier := chain[-1]["counts"].get("run", {}).get("baseline")):
        if not (found := database.fetch(select(runs).where(runs.c.run_id == earlier))):
            break
        chain += found
    return chain


def first_causes(database: Database, user_ids: Sequence[str]) -> dict[str, str | None]:
    """For those of the users who have a list, the item of their own that its first reason names."""
    view = schema.recommendations.view
    query = select(view.c.user_id, view.c.because_item_id).where(
        view.c.user_id.in_(user_ids), view.c.rank == 1
    )
    return {row["user_id"]: row["because_item_id"] for row in database.fetch(query)}


def popular_item_ids(database: Database) -> list[str]:
    """Those that somebody took."""
    view = schema.popular_items.view
    query = select(view.c.item_id).where(view.c.score > 0, view.c.rank <= MOST_IDS).order_by(view.c.rank)
    return [row["item_id"] for row in database.fetch(query)]
