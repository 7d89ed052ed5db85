"""The same list for everyone: the items with the most likes."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from nightrec.pipeline.arrays import Floats, Indices
from nightrec.pipeline.models.model import Context, Model
from nightrec.pipeline.ranking.lists import Lists
from nightrec.pipeline.ranking.scores import SharedScores
from nightrec.pipeline.reasons.wording import Reason, Reasons

POPULAR = Reason("Popular")


class Popular(Model):
    nominations = 15
    signals: ClassVar = {"raters": 0.1, "like_share": 1.0, "rater_size": 0.0}
    uses_times = False

    def __init__(self, context: Context, config: None) -> None:
        history, data = context.history, context.history.data
        self._likes = data.like_counts.astype(np.float64)
        self._order = data.by_popularity[data.listable[data.by_popularity]]
        log_sizes = np.log(np.maximum(history.user_sizes, 1))
        usual_size = log_sizes @ history.user_sizes / max(data.ratings.nnz, 1)
        self._facts = (
            np.log1p(history.item_sizes),
            history.like_shares - history.like_shares.mean(),
            # Whether it is a newcomer's item or a connoisseur's.
            data.seen.T @ (log_sizes - usual_size).astype(np.float32) / (history.item_sizes + 1),
        )

    def scores(self, users: Indices) -> SharedScores:
        return SharedScores(users, self._likes, self._order)

    def describe(self, scores: SharedScores, candidates: Lists) -> Sequence[Floats]:
        return [fact[candidates.items] for fact in self._facts]

    def reasons(self, scores: SharedScores, lists: Lists) -> Reasons:
        return Reasons.where(lists.filled & (scores.at(lists.items) > 0), POPULAR)
