"""The same list for everyone: the items with the most recent likes."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from scipy.ndimage import convolve1d

from nightrec.pipeline.arrays import Floats, Indices
from nightrec.pipeline.dataset.log import Clock
from nightrec.pipeline.models.model import Context, Model
from nightrec.pipeline.ranking.lists import Lists
from nightrec.pipeline.ranking.scores import SharedScores
from nightrec.pipeline.reasons.wording import Reason, Reasons

# A like counts half once this share of all events has come after it: shorter is fresher, and noisier.
_HALF_LIFE = 0.02
# The ranker sees a shorter and a longer memory too, and so whether an item is rising.
_OTHER_HALF_LIVES = 0.005, 0.1
# More periods follow fashions more closely, from fewer events each.
_PERIODS = 48
# With less than half a fresh like, an item is not trending.
_LEAST = 0.5
# Only the first so many are called "popular lately".
_HEAD = 100


class Trending(Model):
    nominations = 30
    signals: ClassVar = {
        "recent_likes": 0.1,
        "fresh_likes": 0,
        "seasons_likes": 0,
        "item_age": 0,
        "likes_back_then": 0,
    }
    absolute_signals = True

    def __init__(self, context: Context, config: None) -> None:
        history, data = context.history, context.history.data
        recent = [history.recent_likes(half_life) for half_life in (_HALF_LIFE, *_OTHER_HALF_LIVES)]
        self._likes = recent[0] * (recent[0] >= _LEAST)
        order = np.argsort(-self._likes, kind="stable").astype(np.int32)
        self._order = order[(data.listable & (self._likes > 0))[order]]
        first_rated = np.zeros(data.item_count, np.float32)
        np.maximum.at(first_rated, data.ratings.indices, history.rating_ages)
        # How much each item was taken in each period: what was about when the user last came.
        periods = (history.rating_ages * _PERIODS).astype(np.int64).clip(max=_PERIODS - 1)
        counts = np.bincount(
            data.ratings.indices * np.int64(_PERIODS) + periods, minlength=data.item_count * _PERIODS
        )
        self._by_period = np.log1p(
            convolve1d(counts.reshape(-1, _PERIODS).astype(np.float32), [0.5, 1, 0.5], mode="nearest")
        )
        self._periods = (history.user_ages * _PERIODS).astype(np.int64).clip(max=_PERIODS - 1)
        self._facts = np.array([*np.log(np.add(recent, 0.3)), np.log(first_rated + 0.01)], np.float32)

    @classmethod
    def obstacle(cls, context: Context, config: None) -> str | None:
        return None if context.history.clock >= Clock.SHARED else "too few ratings have a time of their own"

    def scores(self, users: Indices) -> SharedScores:
        return SharedScores(users, self._likes, self._order)

    def describe(self, scores: SharedScores, candidates: Lists) -> Sequence[Floats]:
        return [
            *self._facts[:, candidates.items],
            self._by_period[candidates.items, self._periods[candidates.users, None]],
        ]

    def reasons(self, scores: SharedScores, lists: Lists) -> Reasons:
        return Reasons.where(
            lists.filled & np.isin(lists.items, self._order[:_HEAD]), Reason("Popular lately")
        )
