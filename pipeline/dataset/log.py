"""Every rating and event in the order in which it happened. It is split by time, and only then summed."""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from nightrec.pipeline.arrays import Floats, Indices, Mask
from nightrec.pipeline.compute.kernels import kernel

# What a row of the log is. The negative of a kind takes back one earlier event of that kind.
RATING, DISLIKE, GOAL, VIEW, WISH, CART, OTHER_INTEREST = range(7)
INTERESTS = (VIEW, WISH, CART, OTHER_INTEREST)
_KIND_COUNT = OTHER_INTEREST + 1


class Clock(IntEnum):
    """What the times are good for. Each includes those before it."""

    NONE = 0
    SEQUENCE = 1  # they order each user's own events, as positions 1, 2, 3 do
    SHARED = 2  # they order different users' events too, as order numbers do
    CALENDAR = 3  # they are dates


@dataclass(frozen=True, eq=False)
class Log:
    """User by user, oldest first. All guests follow as if they were one more user."""

    starts: Indices
    items: Indices
    kinds: Indices
    values: Floats | None  # NaN for a row that is no rating; None if no row is one
    days_ago: Floats  # before the latest row; a row with no time counts as the oldest
    # A rising number for each order or, for rows with no order, each moment.
    occasions: Indices
    clock: Clock
    has_orders: bool

    @property
    def user_count(self) -> int:
        return len(self.starts) - 2

    @property
    def users(self) -> Indices:
        """`user_count` for a guest."""
        return np.repeat(np.arange(len(self.starts) - 1, dtype=np.int32), np.diff(self.starts))

    @property
    def of_guests(self) -> slice:
        return slice(int(self.starts[-2]), None)

    def keep(self, rows: Mask) -> Log:
        if rows.all():
            return self
        starts = np.append(np.int32(0), np.cumsum(rows, dtype=np.int32))[self.starts]
        values, days_ago = None if self.values is None else self.values[rows], self.days_ago[rows]
        days_ago -= days_ago.min() if len(days_ago) else 0
        return Log(
            starts,
            self.items[rows],
            self.kinds[rows],
            values,
            days_ago,
            self.occasions[rows],
            self.clock,
            self.has_orders,
        )

    def settled(self, item_count: int) -> Log:
        """Each event that was taken back gets the kind of its undo, and so counts for nothing."""
        if self.kinds.min(initial=0) >= 0:
            return self
        return replace(self, kinds=_settle(self.starts, self.items, self.kinds, item_count))


@kernel
def _settle(starts: Indices, items: Indices, kinds: Indices, item_count: int) -> Indices:
    settled, pending = kinds.copy(), np.zeros((item_count, _KIND_COUNT), np.int32)
    for user in range(len(starts) - 1):
        for row in range(starts[user + 1] - 1, starts[user] - 1, -1):
            item, kind = items[row], kinds[row]
            if kind < 0:
                pending[item, -kind] += 1
            elif pending[item, kind]:
                pending[item, kind] -= 1
                settled[row] = -kind
        for row in range(starts[user], starts[user + 1]):
            pending[items[row], abs(kinds[row])] = 0
    return settled


class Pairs(NamedTuple):
    """Each user's distinct items, rising, as in a sparse matrix."""

    starts: Indices
    items: Indices
    values: Floats
    disliked: Mask
    latest: Indices  # the pair's last row in the log


def sum_up(log: Log, first_kind: int, last_kind: int, item_count: int) -> Pairs:
    """Of the rows whose kinds lie in this range. Guests have no pairs."""
    wanted = (log.kinds >= first_kind) & (log.kinds <= last_kind)
    room = np.count_nonzero(wanted)
    items, latest = np.empty(room, np.int32), np.empty(room, np.int32)
    starts = np.zeros(len(log.starts) - 1, np.int32)
    given = np.empty(0, np.float32) if log.values is None else log.values
    pairs = Pairs(starts, items, np.full(room, np.nan, given.dtype), np.zeros(room, bool), latest)
    _find_pairs(log.starts, log.items, log.kinds, given, wanted, np.full(item_count, -1, np.int32), pairs)
    places = np.arange(starts[-1], dtype=np.int32), items[: starts[-1]].copy(), starts
    order = csr_array(places, shape=(log.user_count, item_count))
    order.sort_indices()
    return Pairs(
        starts, order.indices, pairs.values[order.data], pairs.disliked[order.data], latest[order.data]
    )


@kernel
def _find_pairs(
    starts: Indices,
    items: Indices,
    kinds: Indices,
    given: Floats,
    wanted: Mask,
    entry_of: Indices,
    pairs: Pairs,
) -> None:
    """Each user's, in the order in which they first appear."""
    count = 0
    for user in range(len(starts) - 2):
        for row in range(starts[user], starts[user + 1]):
            if wanted[row]:
                if entry_of[items[row]] < pairs.starts[user]:
                    pairs.items[count], entry_of[items[row]] = items[row], count
                    count += 1
                entry = entry_of[items[row]]
                pairs.latest[entry] = row
                pairs.disliked[entry] |= kinds[row] == DISLIKE
                if len(given) and not np.isnan(given[row]):
                    pairs.values[entry] = given[row]
        pairs.starts[user + 1] = count
