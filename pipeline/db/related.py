"""The published similarities between one item and some others."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import select

from nightrec.pipeline.db.database import Database
from nightrec.pipeline.db.schema import similar_items

_IDS_PER_QUERY = 500


def related_items(database: Database, item_id: str, others: Sequence[str]) -> list[dict[str, Any]]:
    """Strongest first within each measure. A pair counts whichever of its items lists the other."""
    view = similar_items.view
    pairs: dict[tuple[str, str], dict[str, Any]] = {}
    with database.reading() as connection:
        for start in range(0, len(others), _IDS_PER_QUERY):
            for own, other in (
                (view.c.item_id, view.c.other_item_id),
                (view.c.other_item_id, view.c.item_id),
            ):
                query = select(
                    view.c.measure, other.label("item_id"), view.c.score, view.c.similarity, view.c.overlap
                )
                query = query.where(own == item_id, other.in_(others[start : start + _IDS_PER_QUERY]))
                pairs |= {(row.measure, row.item_id): row._asdict() for row in connection.execute(query)}
    return sorted(pairs.values(), key=lambda row: (row["measure"], -row["score"], row["item_id"]))
