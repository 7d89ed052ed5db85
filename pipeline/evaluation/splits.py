"""Three ways to hold ratings out."""

from dataclasses import dataclass
from enum import Enum

import numpy as np
from scipy.sparse import csr_array

from nightrec.pipeline.arrays import Indices, Mask, entry_rows, keep_entries
from nightrec.pipeline.dataset.data import Dataset
from nightrec.pipeline.dataset.history import Timeline

# Little is held out, so that models fitted on the rest behave like those fitted on everything.
_FUTURE_SHARE = 0.07
_SHARE = 0.1
_MOST_LATEST = 10
_LEAST_RETURNING_USERS = 200


class HoldOut(Enum):
    FUTURE = "everything after a cut in time"
    LATEST = "each user's latest ratings"
    RANDOM = "a random tenth of the ratings"


@dataclass(frozen=True)
class Split:
    kind: HoldOut
    train: Dataset
    # Users × items: the held-out likes that a list could have held, of users who have a training rating.
    truth: csr_array

    @property
    def users(self) -> Indices:
        """Those who can be scored."""
        return np.flatnonzero(np.diff(self.truth.indptr)).astype(np.int32)


def most_lifelike_split(data: Dataset) -> Split:
    """The one that is most like tomorrow, of those that the data allows."""
    future = split(data, HoldOut.FUTURE)
    if future.kind is HoldOut.FUTURE and len(future.users) < _LEAST_RETURNING_USERS:
        return split(data, HoldOut.LATEST)
    return future


def split(data: Dataset, kind: HoldOut, seed: int = 0) -> Split:
    """Without usable times, every kind is random."""
    timeline = None if kind is HoldOut.RANDOM else Timeline.of(data)
    users = entry_rows(data.ratings)
    held: Mask
    if timeline is None:
        kind, held = HoldOut.RANDOM, np.random.default_rng(seed).random(len(users)) < _SHARE
    elif kind is HoldOut.FUTURE:
        held = timeline.times > np.quantile(timeline.times, 1 - _FUTURE_SHARE)
    else:
        sizes = np.diff(data.ratings.indptr)
        held = (
            timeline.steps_back < np.minimum(np.ceil(sizes * _SHARE), sizes - 1).clip(0, _MOST_LATEST)[users]
        )
    train = data.keep(~held)
    is_known = np.diff(train.ratings.indptr) > 0
    counts = held & data.liked & is_known[users] & data.listable[data.ratings.indices]
    return Split(kind, train, keep_entries(data.seen, counts))
