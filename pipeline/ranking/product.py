"""The compiled loops over a product of two sparse matrices, which is made one row at a time."""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from scipy.sparse import csr_array

from nightrec.pipeline.arrays import Floats, Indices, Ragged
from nightrec.pipeline.compute.heap import level
from nightrec.pipeline.compute.intrinsics import PILES, nth_peak, prefetch
from nightrec.pipeline.compute.kernels import inlined, kernel
from nightrec.pipeline.ranking.top_k import Picker, begin, is_full, pick_from_items

# Scores are screened this many at a time, a bit each.
_BATCH = 64
# A right factor with so few cells is quicker to add up with its zeros in place.
_SMALL = 2**16
# Looking at every item beats going over a row's terms again, once they are this share of the items.
_DENSE_SHARE = 0.25
_PER_PART = 20
_LOOK_AHEAD, _LINKS_AHEAD = 4, 64


class Product(NamedTuple):
    """`left @ right`, whose entries must all be positive. Its columns are the items."""

    left: Ragged
    left_values: Floats
    right: Ragged
    right_values: Floats
    small_right: Floats  # dense; it has no rows unless `right` is small

    @classmethod
    def of(cls, left: csr_array, right: csr_array) -> "Product":
        rows, items = right.shape
        small = right.toarray() if rows * items <= _SMALL else np.empty((0, items), right.dtype)
        return cls(Ragged.of(left), left.data.astype(np.float64), Ragged.of(right), right.data, small)


class _Scored(NamedTuple):
    items: Indices
    scores: Floats


@kernel
def product_at(product: Product, items: Indices) -> Floats:
    totals, scores = np.zeros(product.small_right.shape[1]), np.empty(items.shape)
    for row in range(len(items)):
        # Only the wanted items are cleared: what the others gather is never read.
        for item in items[row]:
            totals[item] = 0
        _add_row(product, row, totals)
        for place, item in enumerate(items[row]):
            scores[row, place] = totals[item]
    return scores


@kernel
def pick_from_product(picker: Picker, product: Product) -> None:
    room = len(picker.closed_until) + _BATCH
    every = _Scored(np.arange(room, dtype=np.uint32), np.zeros(room))
    met, hopeful = [_Scored(np.empty(room, np.uint32), np.empty(room)) for _ in range(2)]
    _pick(picker, product, every, met, hopeful)


@inlined
def _pick(picker: Picker, product: Product, every: _Scored, met: _Scored, hopeful: _Scored) -> None:
    """Between rows, all scores in `every` are 0. So are those past a row's end, which a batch may reach."""
    rated, totals, item_count = picker.rules.rated, every.scores, len(picker.closed_until)
    for row, user in enumerate(picker.lists.users):
        steps = _add_row(product, row, totals)
        # They score high, and would set the bar above what is open.
        for item in rated.members[rated.starts[user] : rated.starts[user + 1]]:
            totals[item] = 0
        if steps > _DENSE_SHARE * item_count:
            scored, count = every, item_count
        else:
            scored, count = met, _move_row(product, row, totals, met)
            for n in range(count, count + _BATCH):
                met.scores[n] = 0

        begin(picker, row)
        # The few above a bar nearly always fill the list. If the rules turn too many away, all are tried.
        bar = _bar(scored.scores, count, len(picker.heap))
        while True:
            kept = _screen(scored, count, bar, hopeful)
            pick_from_items(picker, row, hopeful.items[:kept], hopeful.scores)
            if is_full(picker, row) or not bar:
                break
            bar = 0.0
        for n in range(count if count == item_count else 0):
            totals[n] = 0


@inlined
def _bar(scores: Floats, count: int, wanted: int) -> float:
    """At least `wanted` scores reach it, or else it is 0. For a long list, several parts each give some."""
    parts = (wanted + _PER_PART - 1) // _PER_PART
    if parts == 1:
        return nth_peak(scores[: count + PILES - 1], wanted)  # type: ignore[no-any-return]
    bar, size = np.inf, count // parts
    for part in range(parts):
        bar = min(bar, nth_peak(scores[part * size : (part + 1) * size], (wanted + parts - 1) // parts))
    return bar


@inlined
def _add_row(product: Product, row: int, totals: Floats) -> int:
    """Add the row's scores to `totals`, and return how many terms they have."""
    left, right, steps = product.left, product.right, 0
    for entry in range(left.starts[row], left.starts[row + 1]):
        weight, middle = product.left_values[entry], left.members[entry]
        if len(product.small_right):
            values = product.small_right[middle]
            for item in range(len(values)):
                totals[item] += weight * values[item]
        else:
            # The right factor's rows lie all over memory, and the processor cannot guess which come next.
            prefetch(right.starts, left.members[min(entry + 2 * _LOOK_AHEAD, len(left.members) - 1)])
            soon = right.starts[left.members[min(entry + _LOOK_AHEAD, len(left.members) - 1)]]
            for ahead in range(0, _LINKS_AHEAD, 8):
                prefetch(right.members, soon + ahead)
                prefetch(product.right_values, soon + ahead)
            start, stop = right.starts[middle], right.starts[middle + 1]
            items, values = right.members[start:stop], product.right_values[start:stop]
            for n in range(len(items)):
                totals[items[n]] += weight * values[n]
        steps += len(values)
    return steps


@inlined
def _move_row(product: Product, row: int, totals: Floats, met: _Scored) -> int:
    """Move the row's scores to `met`, and return its length. An item met again is listed again, with 0.

    Listing each item once, while adding up, is slower: every write would wait to learn its place.
    """
    left, right, count = product.left, product.right, np.uint64(0)
    for middle in left.members[left.starts[row] : left.starts[row + 1]]:
        for item in right.members[right.starts[middle] : right.starts[middle + 1]]:
            met.items[count], met.scores[count], totals[item] = item, totals[item], 0
            count += np.uint64(1)
    return np.int64(count)  # type: ignore[return-value]


@inlined
def _screen(met: _Scored, count: int, bar: float, hopeful: _Scored) -> int:
    """Copy the items whose score is above 0 and beats or ties with `bar`, and return how many they are."""
    kept, least = np.uint64(0), level(bar)
    for start in range(0, count, _BATCH):
        bits = np.uint64(0)
        for bit in range(_BATCH):
            score = met.scores[np.uint64(start + bit)]
            bits |= np.uint64((level(score) >= least) & (score > 0)) << np.uint64(bit)
        while bits:
            place = np.uint64(start) + trailing_zeros(bits)
            bits &= bits - np.uint64(1)
            hopeful.items[kept], hopeful.scores[kept] = met.items[place], met.scores[place]
            kept += np.uint64(1)
    return np.int64(kept)  # type: ignore[return-value]
