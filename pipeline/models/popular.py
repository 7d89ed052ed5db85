"""The same list for everyone: the items with the most likes, as recent as held-out data supports."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from nightrec.pipeline.arrays import Floats, Indices
from nightrec.pipeline.models.model import Context, Model
from nightrec.pipeline.ranking.lists import Lists
from nightrec.pipeline.ranking.scores import SharedScores
from nightrec.pipeline.reasons.wording import Reason, Reasons
from nightrec.pipeline.settings import Settings

POPULAR = Reason("Popular")
# "Popular" is for rows that follow this list. Where other models had a say, only its head is remarked on.
_HEAD = 100


class Popular(Model):
    nominations = 15
    signals: ClassVar = {"raters": 0.1, "like_share": 1.0, "rater_size": 0}
    absolute_signals = True
    uses_times = False

    def __init__(self, context: Context, half_life: float) -> None:
        """A like counts half once that share of all events has come after it."""
        history, data = context.history, context.history.data
        self.likes = history.recent_likes(half_life) * ~history.shunned
        order = np.lexsort((-data.like_counts, -self.likes, history.shunned)).astype(np.int32)
        self.order = order[data.listable[order]]
        self.is_ahead = np.isin(np.arange(data.item_count), self.order[:_HEAD]) & (self.likes > 0)
        log_sizes = np.log(np.maximum(history.user_sizes, 1))
        usual_size = log_sizes @ history.user_sizes / max(data.ratings.nnz, 1)
        facts = (
            np.log1p(history.item_sizes),
            history.like_shares - history.like_shares.mean(),
            # Whether it is a newcomer's item or a connoisseur's.
            data.seen.T @ (log_sizes - usual_size).astype(np.float32) / (history.item_sizes + 1),
        )
        self._facts = np.array(facts, np.float32)

    @classmethod
    def configs(cls, settings: Settings) -> Sequence[float]:
        return np.inf, 0.3, 0.1, 0.03, 0.01, 0.003

    def scores(self, users: Indices) -> SharedScores:
        return SharedScores(users, self.likes, self.order)

    def describe(self, scores: SharedScores, candidates: Lists) -> Sequence[Floats]:
        return list(self._facts[:, candidates.items])

    def reasons(self, scores: SharedScores, lists: Lists) -> Reasons:
        return Reasons.where(lists.filled & self.is_ahead[lists.items], Reason("Chosen by many"))

    def own_reasons(self, scores: SharedScores, lists: Lists) -> Reasons:
        return Reasons.where(lists.filled & (scores.at(lists.items) > 0), POPULAR)
