"""The compiled loops over a product of two sparse matrices, which is made one row at a time."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from nightrec.pipeline.arrays import Floats, Indices, Ragged
from nightrec.pipeline.compute.intrinsics import BATCH, prefetch
from nightrec.pipeline.compute.kernels import inlined, kernel
from nightrec.pipeline.ranking.screening import Room, pick_from_scores
from nightrec.pipeline.ranking.top_k import Picker

# A right factor with so few cells is quicker to add up with its zeros in place.
_SMALL = 2**16
# Looking at every item beats going over a row's terms again, once they are this share of the items.
_DENSE_SHARE = 0.25
_LOOK_AHEAD, _LINKS_AHEAD = 4, 64


class Product(NamedTuple):
    """`left @ right`, whose entries must all be positive. Its columns are the items."""

    left: Ragged
    left_values: Floats
    right: Ragged
    right_values: Floats
    small_right: Floats  # dense; it has no rows unless `right` is small

    @classmethod
    def of(cls, left: csr_array, right: csr_array) -> Product:
        rows, items = right.shape
        small = right.toarray() if rows * items <= _SMALL else np.empty((0, items), right.dtype)
        return cls(Ragged.of(left), left.data.astype(np.float64), Ragged.of(right), right.data, small)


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
def add_product(product: Product, weights: Floats, items: Indices, sums: Floats) -> None:
    """To each row of `sums`, which has a column for each of `items`, add its scores times its weight."""
    totals = np.zeros(product.small_right.shape[1])
    for row, own in enumerate(sums):
        for item in items:
            totals[item] = 0
        _add_row(product, row, totals)
        for column, item in enumerate(items):
            own[column] += weights[row] * totals[item]


@kernel
def pick_from_product(
    picker: Picker, product: Product, every_item: Indices, totals: Floats, room: Room
) -> None:
    """Between rows, all `totals` are 0. So are the BATCH past the last item."""
    rated = picker.rules.rated
    for row, user in enumerate(picker.lists.users):
        is_dense = _add_row(product, row, totals) > _DENSE_SHARE * len(every_item)
        # They score high, and would set the bar above what is open.
        for item in rated.members[rated.starts[user] : rated.starts[user + 1]]:
            totals[item] = 0
        if is_dense:
            items, scores, count = every_item, totals, len(every_item)
        else:
            items, scores, count = room.items, room.scores, _move_row(product, row, totals, room)
            for n in range(count, count + BATCH):
                scores[n] = 0
        pick_from_scores(picker, row, items, scores, count, room)
        for n in range(count * is_dense):
            totals[n] = 0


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
def _move_row(product: Product, row: int, totals: Floats, met: Room) -> int:
    """Move the row's scores to `met`, and return its length. An item met again is listed again, with 0.

    Listing each item once, while adding up, is slower: every write would wait to learn its place.
    """
    left, right, count = product.left, product.right, np.uint64(0)
    for middle in left.members[left.starts[row] : left.starts[row + 1]]:
        for item in right.members[right.starts[middle] : right.starts[middle + 1]]:
            met.items[count], met.scores[count], totals[item] = item, totals[item], 0
            count += np.uint64(1)
    return np.int64(count)  # type: ignore[return-value]
