"""The compiled loops: a block of rows in, each row's best neighbours out.

The other rows are taken a tile at a time, so that their sums stay in the processor's cache.
"""

from typing import Any, NamedTuple

import numpy as np

from nightrec.pipeline.arrays import Floats, Indices, Mask
from nightrec.pipeline.compute.heap import PRECISION, Heap, bar, sort_best_first
from nightrec.pipeline.compute.kernels import inlined, kernel
from nightrec.pipeline.similarity.lanes import Lanes, add_other, spread
from nightrec.pipeline.similarity.layout import Matrix
from nightrec.pipeline.similarity.pairs import add_row
from nightrec.pipeline.similarity.selection import Others, keep_best
from nightrec.pipeline.similarity.sums import clear

_ABOVE_ZERO = PRECISION / 2
_GUESS = 0.8


class Job(NamedTuple):
    rows: Indices
    searches: Any
    # One heap per search and row, laid end to end.
    entries: Heap
    starts: Indices
    kept: Indices
    guesses: Floats  # per search


@kernel
def find_by_columns(
    matrix: Matrix, job: Job, by_size: Indices, meets_most: Mask, sums: Any, met_sums: Any
) -> None:
    """`meets_most` marks the rows that overlap so many others that it is quicker to look at them all.

    The rows are taken `by_size`, because rows of a size have much the same scores.
    """
    offsets = np.arange(len(sums)).astype(np.uint16)
    met_offsets, met_sizes, met_norms = offsets.copy(), np.zeros(len(sums), np.float32), np.zeros(len(sums))
    for tile in range(len(matrix.starts)):
        first = tile * matrix.tile_size
        everyone = Others(first, offsets, sums, matrix.sizes[first:], matrix.norms_as_y[first:])
        met = Others(first, met_offsets, met_sums, met_sizes, met_norms)
        for position in by_size:
            row = job.rows[position]
            if meets_most[position]:
                add_row(matrix, row, tile, sums, None)
                others, count = everyone, matrix.tile_size
            else:
                others, count = met, add_row(matrix, row, tile, sums, met_offsets)
                _move(matrix, everyone, met, count)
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
def _move(matrix: Matrix, everyone: Others, met: Others, count: int) -> None:
    """Bring together the first `count` rows that `met` lists."""
    for n in range(count):
        offset = met.offsets[n]
        met.sums[n] = everyone.sums[offset]
        clear(everyone.sums, offset)
        if matrix.reads_sizes:
            met.sizes[n] = everyone.sizes[offset]
        if matrix.reads_norms:
            met.norms[n] = everyone.norms[offset]


@inlined
def _harvest(matrix: Matrix, job: Job, position: int, others: Others, count: int) -> None:
    """Offer the first `count` others to each of the row's heaps, and clear their sums."""
    for number, search in enumerate(job.searches):
        slot = number * len(job.rows) + position
        heap = job.entries[job.starts[slot] : job.starts[slot + 1]]
        row, kept = job.rows[position], job.kept[slot]
        # Most of what enters an empty heap is thrown out again. So the bar starts a little below where the
        # last row's ended and, if too few get over that, we start again from zero.
        floor = _ABOVE_ZERO if kept or search.keeps_all else max(job.guesses[number], _ABOVE_ZERO)
        while True:
            job.kept[slot] = keep_best(search.measure, matrix, row, others, count, search, heap, kept, floor)
            reached = bar(heap, job.kept[slot], 0.0)
            if floor == _ABOVE_ZERO or reached > floor + PRECISION:
                break
            floor = _ABOVE_ZERO
        if not kept:
            job.guesses[number] = _GUESS * reached
    for place in range(count):
        clear(others.sums, place)


@inlined
def _sort(job: Job) -> None:
    for slot, kept in enumerate(job.kept):
        sort_best_first(job.entries[job.starts[slot] :], kept)
