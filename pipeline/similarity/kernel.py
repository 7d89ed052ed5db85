"""The compiled loops: a block of rows in, each row's best neighbours out.

The other rows are taken a tile at a time, so that their sums stay in the processor's cache.
"""

from typing import Any, NamedTuple

import numpy as np

from pipeline.arrays import Indices, Mask
from pipeline.compute.heap import Heap, sort_best_first
from pipeline.compute.kernels import inlined, kernel
from pipeline.similarity.lanes import Lanes, add_other, spread
from pipeline.similarity.layout import Matrix
from pipeline.similarity.pairs import add_row, width
from pipeline.similarity.selection import Others, keep_best
from pipeline.similarity.sums import clear, read


class Job(NamedTuple):
    rows: Indices
    searches: Any
    # One heap per search and row, laid end to end.
    entries: Heap
    starts: Indices
    kept: Indices


@kernel
def find_by_columns(matrix: Matrix, job: Job, meets_most: Mask, sums: Any, met_sums: Any) -> None:
    """`meets_most` marks the rows that overlap so many others that it is quicker to look at them all."""
    offsets = np.arange(len(sums)).astype(np.uint16)
    met_offsets, met_sizes, met_norms = offsets.copy(), np.zeros(len(sums), np.float32), np.zeros(len(sums))
    for tile in range(len(matrix.starts)):
        first = tile * matrix.tile_size
        everyone = Others(first, offsets, sums, matrix.sizes[first:], matrix.norms_as_y[first:])
        met = Others(first, met_offsets, met_sums, met_sizes, met_norms)
        for position, row in enumerate(job.rows):
            add_row(matrix, row, tile, sums)
            others, count = everyone, matrix.tile_size
            if not meets_most[position]:
                others, count = met, _move_met(matrix, row, tile, everyone, met)
            _harvest(matrix, job, position, others, count)
    _sort(job)


@kernel
def find_in_lanes(matrix: Matrix, job: Job, lanes: Lanes, sums: Any) -> None:
    """`sums` has a row for each lane."""
    offsets = np.arange(matrix.tile_size).astype(np.uint16)
    for start in range(0, len(job.rows), len(sums)):
        group = job.rows[start : start + len(sums)]
        spread(matrix, group, lanes, True)
        for first in range(0, len(matrix.eligible), matrix.tile_size):
            count = min(matrix.tile_size, len(matrix.eligible) - first)
            for place in range(count):
                add_other(matrix, first + place, lanes, sums, place)
            for lane in range(len(group)):
                others = Others(first, offsets, sums[lane], matrix.sizes[first:], matrix.norms_as_y[first:])
                _harvest(matrix, job, start + lane, others, count)
        spread(matrix, group, lanes, False)
    _sort(job)


@inlined
def _move_met(matrix: Matrix, row: int, tile: int, everyone: Others, met: Others) -> int:
    """Move the rows that share a column with `row` to `met`, and count them."""
    count = np.uint64(0)
    for column in matrix.rows.members[matrix.rows.starts[row] : matrix.rows.starts[row + 1]]:
        for entry in range(matrix.starts[tile, column], matrix.starts[tile, column + 1]):
            # A row that has moved already is written too, then overwritten: that is quicker than a branch.
            offset = matrix.members[entry]
            is_new = read(everyone.sums, offset)[0] > 0
            met.offsets[count], met.sums[count] = offset, everyone.sums[offset]
            clear(everyone.sums, offset)
            count += np.uint64(is_new)
    for n in range(count):
        met.sizes[n] = everyone.sizes[met.offsets[n]]
        if width(met.sums) > 1:
            met.norms[n] = everyone.norms[met.offsets[n]]
    return np.int64(count)  # type: ignore[return-value]


@inlined
def _harvest(matrix: Matrix, job: Job, position: int, others: Others, count: int) -> None:
    """Offer the first `count` others to each of the row's heaps, and clear their sums."""
    for number, search in enumerate(job.searches):
        slot = number * len(job.rows) + position
        heap = job.entries[job.starts[slot] : job.starts[slot + 1]]
        job.kept[slot] = keep_best(
            search.measure, matrix, job.rows[position], others, count, search, heap, job.kept[slot]
        )
    for place in range(count):
        clear(others.sums, place)


@inlined
def _sort(job: Job) -> None:
    for slot, kept in enumerate(job.kept):
        sort_best_first(job.entries[job.starts[slot] :], kept)
