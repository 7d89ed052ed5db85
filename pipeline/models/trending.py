"""The same list for everyone: the items with the most recent likes."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from nightrec.pipeline.arrays import Floats, Indices
from nightrec.pipeline.models.model import Context, Model, without_times
from nightrec.pipeline.ranking.lists import Lists
from nightrec.pipeline.ranking.scores import SharedScores
from nightrec.pipeline.reasons.wording import Reason, Reasons

# A like counts half once this share of all ratings has come after it.
_HALF_LIFE, _SIGNAL_HALF_LIFE = 0.02, 0.025
# With less than half a fresh like, an item is not trending.
_LEAST = 0.5


class Trending(Model):
    nominations = 30
    signals: ClassVar = {"recent_raters": 0.1, "item_age": 0.0}

    def __init__(self, context: Context, config: None) -> None:
        data, timeline = context.history.data, context.history.timeline
        assert timeline
        self._likes = timeline.recent_counts(_HALF_LIFE, data.liked.astype(np.float32))
        self._likes[self._likes < _LEAST] = 0
        order = np.argsort(-self._likes, kind="stable").astype(np.int32)
        self._order = order[(data.listable & (self._likes > 0))[order]]
        first_rated = np.zeros(data.item_count, np.float32)
        np.maximum.at(first_rated, data.ratings.indices, timeline.ages)
        self._facts = np.log1p(timeline.recent_counts(_SIGNAL_HALF_LIFE)), np.log(first_rated + 0.01)

    @classmethod
    def obstacle(cls, context: Context, config: None) -> str | None:
        return without_times(context)

    def scores(self, users: Indices) -> SharedScores:
        return SharedScores(users, self._likes, self._order)

    def describe(self, scores: SharedScores, candidates: Lists) -> Sequence[Floats]:
        return [fact[candidates.items] for fact in self._facts]

    def reasons(self, scores: SharedScores, lists: Lists) -> Reasons:
        return Reasons.where(lists.filled & (scores.at(lists.items) > 0), Reason("Popular lately"))
