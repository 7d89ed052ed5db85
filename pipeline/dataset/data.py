"""The data as the numeric code sees it: indices and arrays, with the ids kept to one side."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from nightrec.pipeline.arrays import Floats, Indices, Mask, keep_entries, with_values
from nightrec.pipeline.dataset.features import Features


@dataclass(frozen=True, eq=False)
class Dataset:
    """Users and items are numbered in the bytewise order of their ids."""

    ratings: csr_array  # users × items; a stored 0 is a rating, and NaN is a purchase
    liked: Mask  # one per stored rating
    times: Floats | None  # one per stored rating, in seconds; NaN where unknown; None if all are
    features: Features
    listable: Mask  # per item: in the catalogue, and available
    exclusions: csr_array  # users × items

    @property
    def user_count(self) -> int:
        return int(self.ratings.shape[0])

    @property
    def item_count(self) -> int:
        return int(self.ratings.shape[1])

    @cached_property
    def seen(self) -> csr_array:
        """1 for everything that a user rated or bought."""
        return with_values(self.ratings, np.ones(self.ratings.nnz, np.float32))

    @cached_property
    def likes(self) -> csr_array:
        return keep_entries(self.seen, self.liked)

    @cached_property
    def dislikes(self) -> csr_array:
        return keep_entries(self.seen, ~self.liked)

    @cached_property
    def like_counts(self) -> Indices:
        return np.bincount(self.likes.indices, minlength=self.item_count)

    @cached_property
    def by_popularity(self) -> Indices:
        """The items, most liked first, then by id."""
        return np.argsort(-self.like_counts, kind="stable").astype(np.int32)

    @cached_property
    def has_values(self) -> bool:
        """False for purchases, whether they are stored with no rating or as 1."""
        return bool(np.any((self.ratings.data < 1) | (self.ratings.data > 1)))

    def keep(self, ratings: Mask) -> "Dataset":
        """The same users and items, with only some of the stored ratings."""
        times = None if self.times is None else self.times[ratings]
        return replace(
            self, ratings=keep_entries(self.ratings, ratings), liked=self.liked[ratings], times=times
        )


@dataclass(frozen=True, eq=False)
class Names:
    """The text behind each index."""

    users: pa.Array
    items: pa.Array
    titles: pa.Array  # the item's id where it has no title
