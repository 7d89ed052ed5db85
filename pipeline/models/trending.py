"""The same list for everyone: the items with the most recent likes."""

import numpy as np

from nightrec.pipeline.arrays import Indices
from nightrec.pipeline.models.history import History
from nightrec.pipeline.ranking.scores import SharedScores

# A like counts half once this share of all ratings has come after it.
_HALF_LIFE = 0.02
# With less than half a fresh like, an item is not trending.
_LEAST = 0.5


class Trending:
    bytes_per_user = 0

    def __init__(self, history: History) -> None:
        assert history.timeline
        self._likes = history.timeline.recent_counts(_HALF_LIFE, history.data.liked.astype(np.float32))
        self._likes[self._likes < _LEAST] = 0
        order = np.argsort(-self._likes, kind="stable").astype(np.int32)
        self._order = order[(history.data.listable & (self._likes > 0))[order]]

    def scores(self, users: Indices) -> SharedScores:
        return SharedScores(users, self._likes, self._order)
