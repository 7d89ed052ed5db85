"""From rows in any order to a log, which does not depend on that order."""

from typing import Any, NamedTuple

import numpy as np

from nightrec.pipeline.arrays import Floats, Indices
from nightrec.pipeline.compute.kernels import inlined, kernel
from nightrec.pipeline.dataset.log import Clock, Log
from nightrec.pipeline.dataset.times import DAY, without_strays

# Times are used when at least this share of the rows have one that is not a bulk import's.
_LEAST_TIMED_SHARE = 0.2
# When this share of the users start at the very same time, each has a count of their own.
_SHARED_START, _ENOUGH_TO_TELL = 0.8, 10
# As seconds, smaller numbers would be before 1974.
_EARLIEST_DATE = 1e8
_SAMPLE = 200_000
_KEY = np.dtype([("time", "f8"), ("rank", "i8"), ("item", "i4"), ("row", "i4")], align=True)


class Rows(NamedTuple):
    users: Indices  # guests are numbered after the last user
    items: Indices
    kinds: Indices
    values: Floats | None
    seconds: Floats | None
    orders: Indices | None  # rising as order numbers do; -1 for none, and below that if the ids tell no order


def put_in_order(rows: Rows, user_count: int) -> Log:
    """With no times, the orders' numbers stand in for them."""
    times = None if rows.seconds is None else without_strays(rows.seconds)
    clock = Clock.CALENDAR if times is not None and _tell_rows_apart(times) else Clock.NONE
    if not clock and rows.orders is not None:
        times = np.where(rows.orders < 0, np.nan, rows.orders)
        clock = Clock.SHARED if _tell_rows_apart(times) else Clock.NONE
    if times is None or not clock:
        times = np.zeros(len(rows.items))
    else:
        unknown, first = np.isnan(times), np.nanmin(times)
        times[unknown] = np.where(rows.kinds[unknown] < 0, np.nanmax(times), first - 1)
    starts = np.append(0, np.cumsum(np.bincount(rows.users, minlength=user_count + 1))).astype(np.int32)
    orders = np.empty(0, np.int32) if rows.orders is None else rows.orders
    order, occasions = _sort(starts, rows.users, rows.items, rows.kinds, times, orders, bool(clock))
    if clock:
        at_the_start = times[order[starts[:-2][np.diff(starts[:-1]) > 0]]] <= first
        if len(at_the_start) >= _ENOUGH_TO_TELL and at_the_start.mean() >= _SHARED_START:
            clock = Clock.SEQUENCE
        elif times.max() < _EARLIEST_DATE:
            clock = Clock.SHARED
    times -= times.max()
    days_ago = np.multiply(times, -1 / DAY, dtype=np.float32)[order]
    values = None if rows.values is None else _narrowed(rows.values)[order]
    return Log(
        starts, rows.items[order], rows.kinds[order], values, days_ago, occasions, clock, len(orders) > 0
    )


def _narrowed(values: Floats) -> Floats:
    """In single precision, if that loses nothing. Stars then take half the memory."""
    with np.errstate(over="ignore"):
        single = values.astype(np.float32)
    return single if np.array_equal(single, values, equal_nan=True) else values


def _tell_rows_apart(times: Floats) -> bool:
    known = times[~np.isnan(times)]
    if not len(known):
        return False
    # A time that most rows have is also their median.
    commonest = np.count_nonzero(
        known == np.quantile(known[:: 1 + len(known) // _SAMPLE], 0.5, method="lower")
    )
    return bool(len(known) - commonest >= _LEAST_TIMED_SHARE * len(times))


@kernel
def _sort(
    starts: Indices,
    users: Indices,
    items: Indices,
    kinds: Indices,
    times: Floats,
    orders: Indices,
    shuffles: bool,
) -> tuple[Indices, Indices]:
    """The rows by user, time and order, with undos last among equals; and the occasion of each in turn."""
    order, occasions, free = np.empty(len(users), np.int32), np.empty(len(users), np.int32), starts.copy()
    longest, occasion = 0, 0
    for row, user in enumerate(users):
        order[free[user]] = row
        free[user] += 1
        longest = max(longest, free[user] - starts[user])
    keys, spare = np.empty(longest, _KEY), np.empty(longest, _KEY)
    for user in range(len(starts) - 1):
        own = order[starts[user] : starts[user + 1]]
        for place, row in enumerate(own):
            # Equal times are shuffled: in the order of the ids they would show a sequence that never was.
            luck = ((items[row] + 1) * (2 * user + 0x9E3779B1) * 0x85EBCA6B >> 29) & 0x3FFFF
            rank = ((abs(orders[row] + 1) if len(orders) else 0) << 18) + luck * shuffles
            key = keys[place]
            key.time, key.rank = times[row], ((kinds[row] < 0) << 52) + rank * 8 + abs(kinds[row])
            key.item, key.row = items[row], row
        run = 1
        while run < len(own):
            for start in range(0, len(own), 2 * run):
                _merge(keys, spare, start, min(start + run, len(own)), min(start + 2 * run, len(own)))
            keys, spare, run = spare, keys, 2 * run
        for place in range(len(own)):
            row, before = keys[place].row, keys[max(place - 1, 0)].row
            if place == 0 or (len(orders) and orders[row] != orders[before]):
                occasion += 1
            elif not (len(orders) and orders[row] != -1):
                occasion += times[row] != times[before] or not shuffles or user == len(starts) - 2
            own[place], occasions[starts[user] + place] = row, occasion
    return order, occasions


@inlined
def _merge(keys: Any, merged: Any, start: int, middle: int, stop: int) -> None:
    """Two sorted runs into one. Numba's own sorts take one key only."""
    left, right = start, middle
    for place in range(start, stop):
        a, b = keys[min(left, stop - 1)], keys[min(right, stop - 1)]
        breaks_tie = (b.rank < a.rank) | ((b.rank == a.rank) & (b.item < a.item))
        is_ahead = (b.time < a.time) | ((b.time == a.time) & breaks_tie)
        takes_right = (left == middle) | ((right < stop) & is_ahead)
        key, taken = merged[place], keys[left + takes_right * (right - left)]
        # Numba assigns a whole record byte by byte.
        key.time, key.rank, key.item, key.row = taken.time, taken.rank, taken.item, taken.row
        left, right = left + 1 - takes_right, right + takes_right
