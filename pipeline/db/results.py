"""Look-ups in the published run."""

from typing import Any

from sqlalchemy import Select, select

from nightrec.pipeline.db import schema
from nightrec.pipeline.db.database import Database
from nightrec.pipeline.db.runs import published_run
from nightrec.pipeline.errors import NightrecError

Rows = list[dict[str, Any]]


def recommendations(database: Database, user_id: str, model: str | None = None) -> Rows:
    """The list to show or, given a model, that model's own."""
    view = (schema.model_recommendations if model else schema.recommendations).view
    query = select(view).where(view.c.user_id == user_id).order_by(view.c.rank)
    return _fetch(database, query.where(view.c.model == model) if model else query)


def popular_items(database: Database) -> Rows:
    view = schema.popular_items.view
    return _fetch(database, select(view).order_by(view.c.rank))


def similar(database: Database, kind: str, own_id: str, measure: str | None, length: int) -> Rows:
    """`kind` is "item" or "user"."""
    view = {"item": schema.similar_items, "user": schema.similar_users}[kind].view
    query = select(view).where(view.c[f"{kind}_id"] == own_id, view.c.rank <= length)
    query = query.order_by(view.c.measure, view.c.rank)
    return _fetch(database, query.where(view.c.measure == measure) if measure else query)


def published_settings(database: Database) -> dict[str, Any]:
    if (run := published_run(database)) is None:
        raise NightrecError(f"Nothing is published in {database} yet. Run `nightrec run` first.")
    return dict(run["settings"])


def _fetch(database: Database, query: Select[Any]) -> Rows:
    with database.reading() as connection:
        return [dict(row) for row in connection.execute(query).mappings()]
