"""From a row of many positive scores to a list, by way of the few that reach a bar."""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from nightrec.pipeline.arrays import Floats, Indices, Mask
from nightrec.pipeline.compute.heap import PRECISION, level
from nightrec.pipeline.compute.intrinsics import BATCH, PILES, bits_above, nth_peak
from nightrec.pipeline.compute.kernels import inlined, kernel
from nightrec.pipeline.ranking.top_k import Picker, begin, is_full, pick_from_items

# In a dense row, anything less is rounding, not evidence.
_SMALLEST_SCORE = np.float32(1e-6)
# A bar for so few is found in the processor's registers.
_FEW = 20
_HALVINGS = 7


class Room(NamedTuple):
    """For one row at a time: its items and scores, the hopeful ones among them, and its piles' peaks."""

    items: Indices
    scores: Floats
    hopeful_items: Indices
    hopeful_scores: Floats
    peaks: Floats

    @classmethod
    def of(cls, count: int) -> Room:
        items, scores = np.empty((2, count + BATCH), np.uint32), np.zeros((3, count + BATCH))
        return cls(items[0], scores[0], items[1], scores[1], scores[2])


@kernel
def pick_from_dense(
    picker: Picker, values: Floats, items: Indices, column_of: Indices, listable: Mask, room: Room
) -> None:
    """`items` and `listable` are by column."""
    rated, scores = picker.rules.rated, room.scores
    for row, user in enumerate(picker.lists.users):
        own = values[row]
        for column in range(len(items)):
            scores[column] = own[column] * np.float32((own[column] >= _SMALLEST_SCORE) & listable[column])
        # They score high, and would set the bar above what is open. Column -1 is padding.
        for item in rated.members[rated.starts[user] : rated.starts[user + 1]]:
            scores[column_of[item]] = 0
        pick_from_scores(picker, row, items, scores, len(items), room)


@inlined
def pick_from_scores(
    picker: Picker, row: int, items: Indices, scores: Floats, count: int, room: Room
) -> None:
    """The BATCH of scores after the first `count` must be 0."""
    begin(picker, row)
    # The few above a bar nearly always fill the list. If the rules turn too many away, the bar is lowered.
    wanted = len(picker.heap)
    while True:
        bar, kept = max((level(_bar(scores, count, wanted, room.peaks)) - 0.5) * PRECISION, 0.0), np.uint64(0)
        for start in range(0, count, BATCH):
            bits = bits_above(scores, start, bar)
            while bits:
                place = np.uint64(start) + trailing_zeros(bits)
                bits &= bits - np.uint64(1)
                room.hopeful_items[kept], room.hopeful_scores[kept] = items[place], scores[place]
                kept += np.uint64(1)
        pick_from_items(picker, row, room.hopeful_items[:kept], room.hopeful_scores)
        if is_full(picker, row) or not bar:
            break
        wanted *= 8


@inlined
def _bar(scores: Floats, count: int, wanted: int, peaks: Floats) -> float:
    """At least `wanted` scores reach it, or else it is 0. Only the peaks of piles of them are compared."""
    if wanted <= _FEW:
        return nth_peak(scores[: count + PILES - 1], wanted)  # type: ignore[no-any-return]
    piles = min(3 * wanted + BATCH - 1, count + BATCH - 1) & -BATCH
    if count <= wanted:
        return 0.0
    for pile in range(piles):
        peaks[pile] = 0
    for start in range(0, count, piles):
        dealt = scores[start:count]
        for pile in range(min(piles, len(dealt))):
            peaks[pile] = dealt[pile] if dealt[pile] > peaks[pile] else peaks[pile]
    low, high = 0.0, 0.0
    for pile in range(piles):
        high += peaks[pile] / wanted  # no more than `wanted` peaks can reach this
    for _ in range(_HALVINGS):
        middle, above = (low + high) / 2, 0
        for pile in range(piles):
            above += peaks[pile] > middle
        low, high = (middle, high) if above >= wanted else (low, middle)
    return low
