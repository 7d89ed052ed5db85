"""Each user's ratings as weights on items: how much the user liked them, and how long ago."""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from nightrec.pipeline.arrays import Floats, Indices, entry_rows, keep_entries, with_values
from nightrec.pipeline.compute.kernels import kernel
from nightrec.pipeline.dataset.data import Dataset

# Times are used when at least this share of the ratings have one that is not a bulk import's.
_LEAST_TIMED_SHARE = 0.2
RATED, CHOSEN = 1, 2
_TIME_STEPS = 2000
_LUKEWARM = 0.5
_NEGLIGIBLE = 0.02
# Averages start from this many imagined ordinary ratings, so that a few real ones move them little.
_PRIOR_RATINGS = 5


class Timeline:
    """When the stored ratings were made. Those with no time count as the oldest."""

    def __init__(self, data: Dataset, times: Floats) -> None:
        self._data, self.times = data, np.nan_to_num(times, nan=0.0)

    @classmethod
    def of(cls, data: Dataset) -> "Timeline | None":
        if data.times is None or not len(data.times):
            return None
        _, counts = np.unique(data.times[~np.isnan(data.times)], return_counts=True)
        is_usable = counts.sum() - counts.max(initial=0) >= _LEAST_TIMED_SHARE * len(data.times)
        return cls(data, data.times) if is_usable else None

    @cached_property
    def ages(self) -> Floats:
        """The share of all ratings that came later. Unlike days, it means the same on any site."""
        ordered = np.sort(self.times)
        steps = np.unique(ordered[np.linspace(0, len(ordered) - 1, _TIME_STEPS).astype(int)])
        later = 1 - np.searchsorted(ordered, steps, side="right") / len(ordered)
        return np.asarray(np.interp(self.times, steps, later), np.float32)

    @cached_property
    def steps_back(self) -> Indices:
        """0 for each user's latest rating, 1 for the one before, and so on."""
        # Equal times are shuffled: in the order of the ids they would show a sequence that never was.
        luck = np.random.default_rng(0).random(len(self.times), np.float32)
        return _count_back(self._data.ratings.indptr, self.times, luck)

    def recent_counts(self, half_life: float, weights: Floats | float = 1.0) -> Floats:
        """Per item, its ratings, each halved for every `half_life` of age."""
        faded = np.exp2(self.ages / -half_life) * weights
        return np.bincount(self._data.ratings.indices, faded, self._data.item_count).astype(np.float64)


@kernel
def _count_back(starts: Indices, times: Floats, luck: Floats) -> Indices:
    steps = np.empty(len(times), np.int32)
    for user in range(len(starts) - 1):
        shuffled = starts[user] + np.argsort(luck[starts[user] : starts[user + 1]], kind="mergesort")
        for step, place in enumerate(np.argsort(-times[shuffled], kind="mergesort")):
            steps[shuffled[place]] = step
    return steps


class History:
    def __init__(self, data: Dataset) -> None:
        self.data, self.timeline = data, Timeline.of(data)
        self.user_sizes = np.diff(data.ratings.indptr)
        self.item_sizes = np.bincount(data.ratings.indices, minlength=data.item_count)

    @cached_property
    def preference(self) -> Floats:
        """Per rating: 1 for a like, less for another in the upper half of the scale, and 0 for the rest."""
        values = self.data.ratings.data
        valued = values[~np.isnan(values)]
        ends = np.quantile(valued, [0.001, 0.999], method="nearest") if len(valued) else [np.inf]
        is_lukewarm = (values >= np.mean(ends)) & (values > max(ends[0], 0))
        return np.where(self.data.liked, np.float32(1), is_lukewarm * np.float32(_LUKEWARM))

    @cached_property
    def interests(self) -> csr_array:
        """What models start from. A dislike is not in it, so it promotes nothing."""
        return self.as_matrix(self.preference)

    @cached_property
    def likes(self) -> csr_array:
        """RATED or CHOSEN: nobody said that they liked what they only bought or played."""
        is_rated = self.data.has_values & ~np.isnan(self.data.ratings.data[self.data.liked])
        return with_values(self.data.likes, np.where(is_rated, np.int8(RATED), np.int8(CHOSEN)))

    def fading_preference(self, half_life: float) -> Floats:
        """Halved for every `half_life` ratings that the user has made since."""
        assert self.timeline
        faded: Floats = self.preference * np.exp2(self.timeline.steps_back / -half_life, dtype=np.float32)
        return faded * (faded > _NEGLIGIBLE)

    @cached_property
    def opinions(self) -> Floats:
        """How far each rating is above or below its user's usual one. A purchase is neither."""
        values = self.data.ratings.data
        is_valued = ~np.isnan(values)
        if not is_valued.any():
            return np.zeros(len(values), np.float32)
        values = np.clip(values, *np.quantile(values[is_valued], [0.001, 0.999]))
        values = np.where(is_valued, values - values[is_valued].mean(), 0)
        users = entry_rows(self.data.ratings)
        usual = np.bincount(users, values) / (np.bincount(users, is_valued) + _PRIOR_RATINGS)
        return np.asarray((values - usual[users]) * is_valued, np.float32)

    @cached_property
    def like_shares(self) -> Floats:
        """Per item, the share of its raters who liked it."""
        overall = (self.data.liked.sum() + 1) / (len(self.data.liked) + 1)
        shares: Floats = (self.data.like_counts + _PRIOR_RATINGS * overall) / (
            self.item_sizes + _PRIOR_RATINGS
        )
        return shares

    def most_rated(self, count: int) -> Indices:
        """Up to `count` items, and at least one. An item with a single rater teaches next to nothing."""
        return np.argsort(-self.item_sizes, kind="stable")[
            : max(1, min(count, int((self.item_sizes > 1).sum())))
        ]

    def as_matrix(self, weights: Floats) -> csr_array:
        return keep_entries(with_values(self.data.ratings, weights), weights > 0)
