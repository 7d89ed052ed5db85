"""What users did, and when. Times are the events' own, in seconds since 1970."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from nightrec.pipeline.arrays import Floats, Indices, Mask, pattern
from nightrec.pipeline.dataset.data import Dataset
from nightrec.pipeline.dataset.log import DISLIKE, GOAL, RATING
from nightrec.pipeline.dataset.times import DAY

# A stored time is rounded to the microsecond, which must not put an event after its own time.
_ROUNDING = 1e-5


@dataclass(frozen=True)
class Timeline:
    """A log whose clock is the calendar. Guests are left out."""

    data: Dataset
    latest: float  # the time that the log's ages count back from

    def goals_between(self, start: float, end: float) -> tuple[Indices, Indices]:
        """The user and the item of each goal event after `start`, up to and including `end`."""
        log = self.data.log
        ages = log.days_ago[: log.of_guests.start]
        rows = np.flatnonzero((ages < self._days_ago(start)) & (ages >= self._days_ago(end)))
        rows = rows[self._is_goal(rows)]
        return np.searchsorted(log.starts, rows, side="right") - 1, log.items[rows]

    def goals_since(self, starts: Floats) -> Indices:
        """Per user, the goal events after that user's own start."""
        log = self.data.log
        known = slice(log.of_guests.start)
        is_after = log.days_ago[known] < np.repeat(self._days_ago(starts), np.diff(log.starts[:-1]))
        return np.diff(np.searchsorted(np.flatnonzero(is_after & self._is_goal(known)), log.starts[:-1]))

    def barred(self, users: Indices, items: Indices, time: float, allow_repeats: bool) -> Mask:
        """Users × items: what lists made at `time` could not hold, because of what the user had done."""
        log = self.data.log
        sizes = log.starts[users + 1] - log.starts[users]
        owners = np.repeat(np.arange(len(users)), sizes)
        rows = np.arange(sizes.sum()) + (log.starts[users] - np.cumsum(sizes) + sizes)[owners]
        bars = np.isin(log.kinds[rows], (RATING, DISLIKE, GOAL)) & (
            log.days_ago[rows] >= self._days_ago(time)
        )
        if allow_repeats:
            bars &= ~self._is_goal(rows)
        return _among(pattern(owners[bars], log.items[rows[bars]], (len(users), self.data.item_count)), items)

    def _is_goal(self, rows: Indices | slice) -> Mask:
        """A purchase that was not taken back, or a rating that is a like."""
        log = self.data.log
        is_goal: Mask = (log.kinds[rows] == GOAL) | (log.kinds[rows] == RATING)
        if log.values is None:
            return is_goal
        return is_goal & (np.isnan(log.values[rows]) | self.data.scale.likes(log.values[rows]))

    def _days_ago(self, seconds: float | Floats) -> Floats:
        """Rounded just as the log's own are, so that an event at this very time is not after it."""
        before_latest = np.asarray(seconds) + _ROUNDING - self.latest
        return np.asarray(np.multiply(before_latest, -1 / DAY, dtype=np.float32))


def took_one_of_the_first(taken: csr_array, items: Indices, skipped: Mask, length: int) -> Mask:
    """Per user, whether they took one of the first `length` of the items that are not skipped for them."""
    is_shown = ~skipped & (np.cumsum(~skipped, axis=1) <= length)
    return np.asarray((_among(taken, items) & is_shown).any(axis=1))


def _among(matrix: csr_array, items: Indices) -> Mask:
    """An item of -1 has left the data, so nobody has it."""
    return np.asarray((matrix[:, items.clip(0)].toarray() > 0) & (items >= 0))
