"""What holds for input rows, whether they come from a file or from the database."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

LARGEST_RATING = 1e12

COLUMNS = {
    "ratings": ("user_id", "item_id", "rating", "rated_at", "quantity"),
    "items": ("item_id", "title", "available", "description", "boost"),
    "item_features": ("item_id", "feature", "value"),
    "exclusions": ("user_id", "item_id"),
    "events": ("user_id", "item_id", "kind", "occurred_at", "order_id", "quantity"),
    "shelf_items": ("item_id", "boost"),
    "shelf_users": ("user_id",),
}
INPUTS = ("ratings", "items", "item_features", "exclusions", "events")
NUMBERS, TIMES = ("rating", "quantity", "boost"), ("rated_at", "occurred_at")


def column_type(name: str) -> pa.DataType:
    return pa.float64() if name in NUMBERS + TIMES else pa.string()


def no_rows(name: str) -> pa.Table:
    return pa.schema({column: column_type(column) for column in COLUMNS[name]}).empty_table()


class ShelfRows(NamedTuple):
    """What a shelf's queries gave. None where it has none."""

    items: pa.Table | None = None
    users: pa.Table | None = None


@dataclass(frozen=True)
class Inputs:
    """What a run reads, with the `COLUMNS` of each input. Any cell may be null.

    Numbers and times are doubles, infinite where unreadable, and times are seconds since 1970. The rest is
    text, which the ratings and events may hold dictionary-encoded. `available` is "true" or "false".
    """

    ratings: pa.Table
    items: pa.Table | None  # None when there is no catalogue
    item_features: pa.Table
    exclusions: pa.Table
    mended: Mapping[str, int] = field(default_factory=dict, kw_only=True)  # what was wrong, in how many rows
    shelves: Mapping[str, ShelfRows] = field(default_factory=dict, kw_only=True)
    events: pa.Table = field(default_factory=lambda: no_rows("events"))

    def row_counts(self) -> dict[str, int]:
        return {name: len(getattr(self, name) or ()) for name in INPUTS}


def standing_rows(rows: NDArray[Any], pairs: NDArray[Any], ratings: Any, times: Any) -> NDArray[Any]:
    """Of `rows`, the one that stands for each pair of user and item, in the pairs' order.

    A rating beats a NULL, then the later time wins, then the higher rating.
    """
    rows = rows[np.argsort(pairs[rows])]
    is_last = np.diff(pairs[rows], append=-1) != 0
    repeated = ~is_last | ~np.roll(is_last, 1)
    rivals = rows[repeated]
    rating, time = (np.nan_to_num(np.asarray(each.take(rivals)), nan=-np.inf) for each in (ratings, times))
    rows[repeated] = rivals[np.lexsort((rating, time, np.isfinite(rating), pairs[rivals]))]
    return np.asarray(rows[is_last])
