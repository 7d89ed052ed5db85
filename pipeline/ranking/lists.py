"""Ranked lists for a block of users."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from nightrec.pipeline.arrays import Floats, Indices, Mask, from_lists

# The user of a list that is meant for everyone.
VISITOR = -1


class Lists(NamedTuple):
    """A row per user, of which the first `lengths[row]` places are filled. The rest hold zeros."""

    users: Indices
    items: Indices
    scores: Floats
    lengths: Indices

    @classmethod
    def empty(cls, users: Indices, length: int) -> Lists:
        shape = len(users), length
        return cls(
            users.astype(np.int32), np.zeros(shape, np.int32), np.zeros(shape), np.zeros(shape[0], np.int64)
        )

    @property
    def filled(self) -> Mask:
        return np.arange(self.items.shape[1]) < self.lengths[:, None]

    def to_matrix(self, width: int) -> csr_array:
        """The scores, a row for each list."""
        return from_lists(self.lengths, self.items[self.filled], self.scores[self.filled], width)

    def copy(self) -> Lists:
        return Lists(self.users, self.items.copy(), self.scores.copy(), self.lengths.copy())
