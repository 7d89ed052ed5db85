"""From rows in any order to a log, which does not depend on that order."""

from typing import NamedTuple

import numpy as np

from nightrec.pipeline.arrays import Floats, Indices
from nightrec.pipeline.compute.kernels import kernel
from nightrec.pipeline.dataset.log import Clock, Log
from nightrec.pipeline.dataset.times import DAY, without_strays

# Times are used when at least this share of the rows have one that is not a bulk import's.
_LEAST_TIMED_SHARE = 0.2
# When this share of the users start at the very same time, each has a count of their own.
_SHARED_START, _ENOUGH_TO_TELL = 0.8, 10
# As seconds, smaller numbers would be before 1974.
_EARLIEST_DATE = 1e8
_SAMPLE = 200_000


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
    values = None if rows.values is None else rows.values[order]
    return Log(
        starts, rows.items[order], rows.kinds[order], values, days_ago, occasions, clock, len(orders) > 0
    )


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
    order, free = np.empty(len(users), np.int32), starts.copy()
    for row, user in enumerate(users):
        order[free[user]] = row
        free[user] += 1
    occasions, occasion = np.empty(len(users), np.int32), 0
    for user in range(len(starts) - 1):
        own = order[starts[user] : starts[user + 1]]
        keys, is_sorted = np.empty(len(own)), not shuffles
        for place, row in enumerate(own):
            # Equal times are shuffled: in the order of the ids they would show a sequence that never was.
            luck = ((items[row] + 1) * (2 * user + 0x9E3779B1) * 0x85EBCA6B >> 29) & 0x3FFFF
            rank = (abs(orders[row] + 1) if len(orders) else 0) * 2.0**18 + (luck if shuffles else 0)
            keys[place] = (kinds[row] < 0) * 2.0**52 + rank * 8 + abs(kinds[row])
            is_sorted &= place == 0 or keys[place - 1] <= keys[place]
        by_item = np.empty(len(own))
        for place, row in enumerate(own):
            by_item[place] = items[row]
            is_sorted &= place == 0 or by_item[place - 1] <= by_item[place]
        if not is_sorted:
            _sort_by(own, times, keys, by_item)
        for place, row in enumerate(own):
            before = own[place - 1]
            if place == 0 or (len(orders) and orders[row] != orders[before]):
                occasion += 1
            elif not (len(orders) and orders[row] != -1):
                occasion += times[row] != times[before] or not shuffles or user == len(starts) - 2
            occasions[starts[user] + place] = occasion
    return order, occasions


@kernel
def _sort_by(rows: Indices, times: Floats, keys: Floats, last_resort: Floats) -> None:
    """Sort in place by time, then by the keys. Only runs of equal times need the keys."""
    own = np.empty(len(rows))
    for place, row in enumerate(rows):
        own[place] = times[row]
    places, start = np.argsort(own, kind="mergesort"), 0
    for stop in range(1, len(rows) + 1):
        if stop == len(rows) or own[places[stop]] != own[places[start]]:
            if stop - start > 1:
                for key in (last_resort, keys):
                    tied = places[start:stop].copy()
                    for place, rank in enumerate(np.argsort(key[tied], kind="mergesort")):
                        places[start + place] = tied[rank]
            start = stop
    before = rows.copy()
    for place in range(len(rows)):
        rows[place] = before[places[place]]
