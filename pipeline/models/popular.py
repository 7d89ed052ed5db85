"""The same list for everyone: the items with the most likes."""

import numpy as np

from nightrec.pipeline.arrays import Indices
from nightrec.pipeline.dataset.data import Dataset
from nightrec.pipeline.ranking.scores import SharedScores


class Popular:
    bytes_per_user = 0

    def __init__(self, data: Dataset) -> None:
        self._likes = data.like_counts.astype(np.float64)
        self._order = data.by_popularity[data.listable[data.by_popularity]]

    def scores(self, users: Indices) -> SharedScores:
        return SharedScores(users, self._likes, self._order)
