"""What holds for input rows, whether they come from a file or from the database."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

LARGEST_RATING = 1e12


@dataclass(frozen=True)
class Inputs:
    """What a run reads. All is text but `rating` and `rated_at`, which are infinite where unreadable."""

    ratings: pa.Table  # user_id, item_id, rating, rated_at (a number that counts from an epoch)
    items: pa.Table | None  # item_id, title, available; None when there is no catalogue
    item_features: pa.Table  # item_id, feature, value
    exclusions: pa.Table  # user_id, item_id

    def row_counts(self) -> dict[str, int]:
        return {name: 0 if rows is None else len(rows) for name, rows in vars(self).items()}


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
