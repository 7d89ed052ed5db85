"""The ways to hold events out."""

from dataclasses import dataclass
from enum import Enum

import numpy as np
from scipy.sparse import csr_array

from nightrec.pipeline.arrays import Floats, Indices, Mask, entry_rows, keep_entries, with_values
from nightrec.pipeline.compute.kernels import kernel
from nightrec.pipeline.dataset.data import Dataset
from nightrec.pipeline.dataset.log import GOAL, Clock, Log

# Little is held out, so that models fitted on the rest behave like those fitted on everything.
_FUTURE_SHARE = 0.07
_SHARE = 0.1
_MOST_LATEST = 10
_LEAST_RETURNING_USERS = 200
# Lists are made at night, so they know nothing of the day's browsing that leads up to a purchase.
_DAYS_UNSEEN = 1.0


class HoldOut(Enum):
    FUTURE = "everything after a cut in time"
    LATEST = "each user's latest ratings or orders"
    RANDOM = "a random tenth of the ratings or purchases"


@dataclass(frozen=True)
class Split:
    kind: HoldOut
    train: Dataset
    # Users × items: the held-out likes of available items, by users whom the training part knows. Each is 1,
    # or 0 if it counts as a miss whatever the list holds.
    truth: csr_array

    @property
    def users(self) -> Indices:
        """Those who can be scored."""
        return np.flatnonzero(np.diff(self.truth.indptr)).astype(np.int32)


def most_lifelike_split(data: Dataset, allow_repeats: bool = False) -> Split:
    """The one that is most like tomorrow, of those that the data allows."""
    future = split(data, HoldOut.FUTURE, allow_repeats)
    if future.kind is HoldOut.FUTURE and len(future.users) < _LEAST_RETURNING_USERS:
        return split(data, HoldOut.LATEST, allow_repeats)
    return future


def split(data: Dataset, kind: HoldOut, allow_repeats: bool = False, seed: int = 0) -> Split:
    """A kind that needs better times than the data has gives way to the next."""
    log = data.events
    kind = HoldOut.LATEST if kind is HoldOut.FUTURE and log.clock < Clock.SHARED else kind
    kind = kind if log.clock else HoldOut.RANDOM
    if kind is HoldOut.FUTURE:
        held = the_future(log)
    elif kind is HoldOut.LATEST:
        gap = _DAYS_UNSEEN if log.clock is Clock.CALENDAR else 0.0
        held = _latest(log.starts, log.kinds, log.occasions, log.days_ago, gap)
    else:
        held = _at_random(log, data.item_count, allow_repeats, seed)
    train, test = data.keep(~held), data.keep(held)
    return Split(kind, train, _truth(train, test, data.listable, allow_repeats))


def the_future(log: Log) -> Mask:
    held: Mask = log.days_ago < np.quantile(log.days_ago, _FUTURE_SHARE)
    return held


def _at_random(log: Log, item_count: int, allow_repeats: bool, seed: int) -> Mask:
    """Unless repeats are what is predicted, all that a user did with an item is held out together."""
    random = np.random.default_rng(seed)
    if allow_repeats:
        return np.asarray(random.random(int(log.occasions.max(initial=0)) + 1)[log.occasions] < _SHARE)
    of_users, of_items = (
        random.integers(2**32, size=size, dtype=np.uint32) for size in (len(log.starts), item_count)
    )
    luck = (np.repeat(of_users[:-1], np.diff(log.starts)) ^ of_items[log.items]) * np.uint32(0x9E3779B1)
    held: Mask = luck < _SHARE * 2**32
    return held


@kernel
def _latest(starts: Indices, kinds: Indices, occasions: Indices, days_ago: Floats, gap: float) -> Mask:
    """Each user's last ratings and purchases, by whole occasions, and all that came after them."""
    held = np.zeros(len(kinds), np.bool_)
    for user in range(len(starts) - 2):
        first, cut, taken = starts[user], starts[user + 1], 0
        for row in range(first, cut):
            taken += 0 <= kinds[row] <= GOAL
        wanted = min(int(np.ceil(taken * _SHARE)), _MOST_LATEST)
        while wanted or (first < cut < starts[user + 1] and occasions[cut - 1] == occasions[cut]):
            cut -= 1
            wanted -= wanted > 0 and 0 <= kinds[cut] <= GOAL
        if first < cut < starts[user + 1]:
            for row in range(first, starts[user + 1]):
                held[row] = row >= cut or (kinds[row] > GOAL and days_ago[row] < days_ago[cut] + gap)
    return held


def _truth(train: Dataset, test: Dataset, listable: Mask, allow_repeats: bool) -> csr_array:
    likes = test.likes
    users, items = entry_rows(likes), likes.indices
    barred = train.dislikes if allow_repeats else train.seen
    counts = (np.diff(train.events.starts) > 0)[users] & listable[items]
    counts &= barred[users, items] == 0 if len(users) else True
    # An item may be in the catalogue only because somebody took it. So its first taker is no hit.
    is_new = np.bincount(train.events.items, minlength=train.item_count) == 0
    candidates = np.flatnonzero(is_new[items])
    by_age = candidates[
        np.argsort(-test.log.days_ago[test.pairs.latest[test.liked][candidates]], kind="stable")
    ]
    can_be_hit = np.ones(len(items), np.float32)
    can_be_hit[by_age[np.unique(items[by_age], return_index=True)[1]]] = 0
    return keep_entries(with_values(likes, can_be_hit), counts)
