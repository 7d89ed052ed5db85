"""What the engine finds."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from nightrec.pipeline.arrays import Floats, Indices, from_lists, ranks_within
from nightrec.pipeline.compute.heap import PRECISION


class Neighbors(NamedTuple):
    """The neighbours of a block of rows, best first. The last four arrays hold the rows' lists end to end."""

    rows: Indices
    counts: Indices
    others: Indices
    scores: Floats
    similarities: Floats
    overlaps: Indices

    def best(self, count: int | None) -> Neighbors:
        """What a search for only `count` neighbours would have found."""
        if count is None:
            return self
        keep = (ranks_within(self.counts) <= count) & (self.scores > PRECISION / 2)
        owners = np.repeat(np.arange(len(self.rows)), self.counts)
        counts = np.bincount(owners[keep], minlength=len(self.rows))
        return Neighbors(self.rows, counts, *(values[keep] for values in self[2:]))  # type: ignore[arg-type]

    def to_matrix(self, width: int) -> csr_array:
        """The scores, a row for each row of the block."""
        return from_lists(self.counts, self.others, self.scores, width)


def neighbor_matrix(blocks: Iterable[Neighbors], width: int) -> csr_array:
    return vstack([block.to_matrix(width) for block in blocks], format="csr")
