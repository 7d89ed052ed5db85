"""The compiled loops: each row of a block meets a range of others, and its heaps keep the best.

The others are taken a tile at a time, so that their sums stay in the processor's cache.
"""

from typing import Any

import numpy as np

from nightrec.pipeline.arrays import Indices, Mask
from nightrec.pipeline.compute.heap import PRECISION, bar
from nightrec.pipeline.compute.intrinsics import BATCH
from nightrec.pipeline.compute.kernels import inlined, kernel
from nightrec.pipeline.similarity.lanes import Lanes, add_other, spread
from nightrec.pipeline.similarity.layout import Matrix
from nightrec.pipeline.similarity.pairs import add_entries
from nightrec.pipeline.similarity.selection import ABOVE_ZERO, Job, Others, keep_best
from nightrec.pipeline.similarity.sums import STRIP, clear, transpose

_GUESS = 0.8
_signed: Any = np.int64  # Numba's `int` leaves an unsigned number as it is


@kernel
def find_by_columns(
    matrix: Matrix, job: Job, by_size: Indices, meets_most: Mask, sums: Any, met: Others, table: Any
) -> None:
    """`meets_most` marks the rows that overlap so many others that it is quicker to look at them all.

    The rows are taken `by_size`, largest first: rows of a size have much the same scores, and large ones
    raise the others' bars soonest.
    """
    for first in range(job.first, job.last, matrix.tile_size):
        tile, first_bar = first // matrix.tile_size, (first - job.first) * job.is_mutual
        everyone = Others(
            job.offsets, sums, matrix.sizes[first:], matrix.norms_as_y[first:], job.theirs.bars, first_bar
        )
        for position in by_size:
            row = job.own.rows[position]
            start, end = _signed(matrix.rows.starts[row]), _signed(matrix.rows.starts[row + 1])
            is_long, count = end - start > matrix.entries_at_once, min(matrix.tile_size, job.last - first)
            if meets_most[position] or is_long:
                others = everyone
                for part in range(start, end, matrix.entries_at_once):
                    add_entries(
                        matrix, part, min(part + matrix.entries_at_once, end), tile, sums, table, None
                    )
                    if is_long:
                        _carry(job, sums, count, part > start)
            else:
                others, count = met, add_entries(matrix, start, end, tile, sums, table, met.offsets)
                _move(matrix, job, everyone, met, count)
            _harvest(matrix, job, position, first, others, count, is_long)


@kernel
def find_in_lanes(matrix: Matrix, job: Job, lanes: Lanes, sums: Any) -> None:
    """`sums` has a row for each lane."""
    for start in range(0, len(job.own.rows), len(sums)):
        group = job.own.rows[start : start + len(sums)]
        spread(matrix, group, lanes, True)
        for first in range(job.first, job.last, matrix.tile_size):
            count = min(matrix.tile_size, job.last - first)
            for place in range(count):
                add_other(matrix, first + place, lanes, sums, place)
            facts = (
                matrix.sizes[first:],
                matrix.norms_as_y[first:],
                job.theirs.bars,
                (first - job.first) * job.is_mutual,
            )
            for lane in range(len(group)):
                _harvest(
                    matrix, job, start + lane, first, Others(job.offsets, sums[lane], *facts), count, False
                )
        spread(matrix, group, lanes, False)


@inlined
def _move(matrix: Matrix, job: Job, everyone: Others, met: Others, count: int) -> None:
    """Bring together the first `count` rows that `met` lists."""
    for n in range(count):
        offset = met.offsets[n]
        met.sums[n] = everyone.sums[offset]
        clear(everyone.sums, offset)
        if matrix.reads_sizes:
            met.sizes[n] = everyone.sizes[offset]
        if matrix.reads_norms:
            met.norms[n] = everyone.norms[offset]
    for number in range(len(job.searches) * job.is_mutual):
        gathered, bars = met.bars[number], everyone.bars[number, everyone.first_bar :]
        for n in range(count):
            gathered[n] = bars[met.offsets[n]]


@inlined
def _carry(job: Job, sums: Any, count: int, adds: bool) -> None:
    """Move the sums to the strips before they can overflow."""
    for start in range(0, count, STRIP):
        transpose(sums, start, _strip_size(start, count), job.strips[start // STRIP], adds)
    for place in range(count):
        clear(sums, place)


@inlined
def _strip_size(start: int, count: int) -> int:
    return min(STRIP, (count - start + BATCH - 1) & -BATCH)


@inlined
def _harvest(
    matrix: Matrix, job: Job, position: int, first: int, others: Others, count: int, is_carried: bool
) -> None:
    """Offer the first `count` others to each of the row's heaps, and clear their sums."""
    floors, slot = job.floors, position * len(job.searches)
    starts, kept = job.own.starts[slot:], job.own.kept[slot:]
    for number, search in enumerate(job.searches):
        # Most of what enters an empty heap is thrown out again. So the bar starts a little below where the
        # last row's ended and, if too few get over that, we start again from zero.
        guesses = not (kept[number] or search.keeps_all or job.is_mutual)
        floors[number] = max(job.guesses[number], ABOVE_ZERO) if guesses else 0
    is_unsure = True
    while is_unsure:
        for start in range(0, count, STRIP):
            size, strip = _strip_size(start, count), job.strips[is_carried * start // STRIP]
            if not is_carried:
                transpose(others.sums, start, size, strip, False)
            for number in range(len(floors)):
                if floors[number] < np.inf:
                    keep_best(matrix, job, position, number, first, others, start, size, strip)
        is_unsure = False
        for number, floor in enumerate(floors):
            floors[number] = np.inf
            if 0 < floor < np.inf:
                reached = bar(job.own.entries[starts[number] : starts[number + 1]], kept[number], 0.0)
                job.guesses[number] = _GUESS * reached
                if floor > ABOVE_ZERO and reached <= floor + PRECISION:
                    floors[number], kept[number], is_unsure = ABOVE_ZERO, 0, True
    for place in range(count):
        clear(others.sums, place)
