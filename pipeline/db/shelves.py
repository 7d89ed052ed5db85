"""Look-ups in the published shelves."""

from typing import Any

from sqlalchemy import select

from nightrec.pipeline.db import schema
from nightrec.pipeline.db.database import Database


def shelf_rows(database: Database, user_id: str, name: str) -> list[dict[str, Any]]:
    """The name of a shelf with `per` stands for all that the user has of it."""
    view = schema.shelves.view
    query = select(view).where(view.c.user_id == user_id).order_by(view.c.shelf, view.c.rank)
    with database.reading() as connection:
        rows = connection.execute(query).mappings()
        return [dict(row) for row in rows if name in (row["shelf"], row["shelf"].partition(":")[0])]
