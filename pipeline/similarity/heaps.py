"""The best neighbours so far of a block of rows."""

from typing import NamedTuple

import numpy as np

from nightrec.pipeline.arrays import Floats, Indices
from nightrec.pipeline.compute.heap import ENTRY, Heap, sort_best_first
from nightrec.pipeline.compute.kernels import kernel
from nightrec.pipeline.similarity.neighbors import Neighbors
from nightrec.pipeline.similarity.sums import STRIP


class Heaps(NamedTuple):
    """One for each row and search, laid end to end in that order."""

    rows: Indices
    entries: Heap
    starts: Indices
    kept: Indices
    bars: Floats  # searches × rows: no more than it takes to get in

    @classmethod
    def empty(cls, rows: Indices, room: Indices) -> Heaps:
        """`room` has a row for each search."""
        starts, bars = np.append(0, np.cumsum(room.T)), np.zeros((len(room), len(rows) + STRIP), np.float32)
        kept = np.zeros(room.size, np.int64)
        return cls(rows.astype(np.int32), np.empty(starts[-1], ENTRY), starts, kept, bars)

    def drain(self, number: int, shrinkage: float) -> Neighbors:
        """The result of one search. Its heaps are of no use afterwards."""
        counts = self.kept[number :: len(self.bars)].copy()
        others, overlaps = np.empty((2, counts.sum()), np.int32)
        similarities = np.empty(len(others))
        _drain(self, number, others, similarities, overlaps)
        scores = similarities * (overlaps / (overlaps + shrinkage)) if shrinkage else similarities.copy()
        return Neighbors(self.rows, counts, others, scores, similarities, overlaps)


@kernel
def _drain(heaps: Heaps, number: int, others: Indices, similarities: Floats, overlaps: Indices) -> None:
    written = 0
    for slot in range(number, len(heaps.kept), len(heaps.bars)):
        heap = heaps.entries[heaps.starts[slot] :]
        sort_best_first(heap, heaps.kept[slot])
        for entry in heap[: heaps.kept[slot]]:
            others[written], similarities[written], overlaps[written] = (
                entry.index,
                entry.value,
                entry.overlap,
            )
            written += 1
