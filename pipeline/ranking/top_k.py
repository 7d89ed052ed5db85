"""The compiled loops that put each user's best items on their list, under the rules.

A cap can close items as a list grows. So each loop gathers the best items that are open, takes them in
order while they stay open, and goes round again if any was turned away.
"""

from typing import NamedTuple

import numpy as np

from nightrec.pipeline.arrays import Floats, Indices, Ragged
from nightrec.pipeline.compute.heap import ENTRY, PRECISION, Heap, bar, offer, sort_best_first, would_keep
from nightrec.pipeline.compute.kernels import inlined, kernel
from nightrec.pipeline.ranking.lists import VISITOR, Lists
from nightrec.pipeline.ranking.rules import Rules


class Picker(NamedTuple):
    """The lists being filled, and what is closed to the one in hand."""

    lists: Lists
    rules: Rules
    # An item is closed to every row of the lists up to this one, so nothing needs reopening between rows.
    closed_until: Indices
    cap_use: Indices
    heap: Heap

    @classmethod
    def of(cls, lists: Lists, rules: Rules) -> Picker:
        closed_until = np.where(rules.listable, np.int32(-1), np.int32(len(lists.users)))
        return cls(
            lists, rules, closed_until, np.zeros_like(rules.caps), np.empty(lists.items.shape[1], ENTRY)
        )


@kernel
def pick_from_candidates(picker: Picker, candidates: Lists) -> None:
    for row, length in enumerate(candidates.lengths):
        begin(picker, row)
        pick_from_items(picker, row, candidates.items[row, :length], candidates.scores[row])


@kernel
def pick_from_groups(
    picker: Picker, scores: Floats, floor: float, groups: Ragged, tie_order: Indices
) -> None:
    """The groups of items are given as rising positions in `tie_order`."""
    for row in range(len(scores)):
        begin(picker, row)
        while not is_full(picker, row):
            heap = picker.heap[picker.lists.lengths[row] :]
            size, least, values = 0, floor - PRECISION / 2, scores[row]
            for group in range(len(values)):
                if values[group] >= least:
                    for position in groups.members[groups.starts[group] : groups.starts[group + 1]]:
                        if _is_open(picker, row, tie_order[position]):
                            if not would_keep(heap, size, values[group], position):
                                break  # nor the rest of the group, which ties with it
                            size = offer(heap, size, values[group], position, values[group], 0)
                    least = bar(heap, size, least)
            sort_best_first(heap, size)
            for entry in heap[:size]:
                _take(picker, row, tie_order[entry.index], entry.value)
            if size < len(heap):
                break


@kernel
def pick_in_order(picker: Picker, orders: Ragged, order_of_row: Indices, scores: Floats) -> None:
    """Everyone has the same scores, and each of the `orders` is sorted by them. Order -1 is empty."""
    for row, order in enumerate(order_of_row):
        if order >= 0 and not is_full(picker, row):
            begin(picker, row)
            for item in orders.members[orders.starts[order] : orders.starts[order + 1]]:
                _take(picker, row, item, scores[item])
                if is_full(picker, row):
                    break


@inlined
def pick_from_items(picker: Picker, row: int, items: Indices, scores: Floats) -> None:
    while not is_full(picker, row):
        heap = picker.heap[picker.lists.lengths[row] :]
        size, least = 0, -np.inf
        for n in range(len(items)):
            if scores[n] >= least and _is_open(picker, row, items[n]):
                size = offer(heap, size, scores[n], items[n], scores[n], 0)
                least = bar(heap, size, least)
        sort_best_first(heap, size)
        for entry in heap[:size]:
            _take(picker, row, entry.index, entry.value)
        if size < len(heap):
            break


@inlined
def is_full(picker: Picker, row: int) -> bool:
    return picker.lists.lengths[row] == len(picker.heap)  # type: ignore[no-any-return]


@inlined
def begin(picker: Picker, row: int) -> None:
    picker.cap_use[:] = 0
    user = picker.lists.users[row]
    if user != VISITOR:
        for barred in (picker.rules.rated, picker.rules.excluded):
            for item in barred.members[barred.starts[user] : barred.starts[user + 1]]:
                picker.closed_until[item] = max(picker.closed_until[item], row)
    for item in picker.lists.items[row, : picker.lists.lengths[row]]:
        _close(picker, row, item)


@inlined
def _is_open(picker: Picker, row: int, item: int) -> bool:
    is_open = picker.closed_until[item] < row
    if len(picker.cap_use):
        starts, values = picker.rules.capped_values
        for value in values[starts[item] : starts[item + 1]]:
            is_open &= picker.cap_use[value] < picker.rules.caps[value]
    if is_open and len(picker.rules.wanted):
        is_open, (starts, values) = False, picker.rules.values
        for value in values[starts[item] : starts[item + 1]]:
            is_open |= value == picker.rules.wanted[picker.lists.users[row]]
    return is_open  # type: ignore[no-any-return]


@inlined
def _take(picker: Picker, row: int, item: int, score: float) -> None:
    if _is_open(picker, row, item):
        place = picker.lists.lengths[row]
        picker.lists.items[row, place], picker.lists.scores[row, place] = item, score
        picker.lists.lengths[row] += 1
        _close(picker, row, item)


@inlined
def _close(picker: Picker, row: int, item: int) -> None:
    picker.closed_until[item] = row
    starts, values = picker.rules.capped_values
    for value in values[starts[item] : starts[item + 1]]:
        picker.cap_use[value] += 1
