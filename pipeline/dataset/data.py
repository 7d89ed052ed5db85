"""The data as the numeric code sees it: indices and arrays, with the ids kept to one side."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from nightrec.pipeline.arrays import Floats, Indices, Mask, keep_entries, with_values
from nightrec.pipeline.dataset.features import Features
from nightrec.pipeline.dataset.log import GOAL, RATING, Log, Pairs, sum_up
from nightrec.pipeline.dataset.scale import Scale


@dataclass(frozen=True, eq=False)
class Dataset:
    """Users and items are numbered in the bytewise order of their ids."""

    events: Log  # as they came, so that a split can part an event from its undo
    scale: Scale
    features: Features
    words: csr_array  # items × terms of their text and features, by TF-IDF; each row has length 1
    has_text: bool
    listable: Mask  # per item: in the catalogue, and available
    described: Mask  # per item: known from the catalogue or the features, not from its events alone
    exclusions: csr_array  # users × items

    @property
    def user_count(self) -> int:
        return self.events.user_count

    @property
    def item_count(self) -> int:
        return len(self.listable)

    @cached_property
    def log(self) -> Log:
        return self.events.settled(self.item_count)

    @cached_property
    def pairs(self) -> Pairs:
        return sum_up(self.log, RATING, GOAL, self.item_count)

    @cached_property
    def ratings(self) -> csr_array:
        """Users × items. A stored 0 is a rating, and NaN is a purchase or a dislike with no rating."""
        parts = self.pairs.values, self.pairs.items, self.pairs.starts
        return csr_array(parts, shape=(self.user_count, self.item_count))

    @cached_property
    def liked(self) -> Mask:
        """One per stored rating. A rating outranks a dislike, and that a purchase."""
        values: Floats = self.pairs.values
        return np.where(np.isnan(values), ~self.pairs.disliked, self.scale.likes(values))

    @property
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

    @property
    def has_views(self) -> bool:
        return bool(self.log.kinds.max(initial=0) > GOAL)

    def keep(self, events: Mask) -> Dataset:
        """What was known from only these events: an item that nothing else speaks of cannot be listed."""
        kept = self.events.keep(events)
        is_known = self.described | (np.bincount(kept.items, minlength=self.item_count) > 0)
        return replace(self, events=kept, listable=self.listable & is_known)


@dataclass(frozen=True, eq=False)
class Names:
    """The text behind each index."""

    users: pa.Array
    items: pa.Array
    titles: pa.Array  # the item's id where it has no title
