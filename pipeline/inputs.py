"""What a run reads: the form in which the database hands it to the dataset."""

from dataclasses import dataclass

import pyarrow as pa

LARGEST_RATING = 1e12


@dataclass(frozen=True)
class Inputs:
    """Every column is text, but for `rating` and `rated_at`, which are infinite where unreadable."""

    ratings: pa.Table  # user_id, item_id, rating, rated_at (a number that counts from an epoch)
    items: pa.Table | None  # item_id, title, available; None when there is no catalogue
    item_features: pa.Table  # item_id, feature, value
    exclusions: pa.Table  # user_id, item_id

    def row_counts(self) -> dict[str, int]:
        return {name: 0 if rows is None else len(rows) for name, rows in vars(self).items()}
