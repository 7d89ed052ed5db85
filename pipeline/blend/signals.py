"""What the ranker knows of a candidate: the models' scores, and facts about the item and the user."""

from typing import NamedTuple

import numpy as np

from nightrec.pipeline.arrays import Floats, Indices, entry_rows
from nightrec.pipeline.blend.candidates import CANDIDATES, NOMINATIONS, nominate
from nightrec.pipeline.blend.links import LINK_SIGNALS, Links
from nightrec.pipeline.blend.taste import FeatureTaste
from nightrec.pipeline.models.history import History
from nightrec.pipeline.models.registry import Models
from nightrec.pipeline.ranking.lists import Lists
from nightrec.pipeline.ranking.rules import Rules

# In shares of all ratings.
_TREND_HALF_LIFE = 0.025
_YOUNGEST = 0.01

PERSONAL = ("ease", *LINK_SIGNALS, "ials", "rp3beta", "sequels", "feature_match", "naive_bayes", "new_items")
NAMES = (
    *PERSONAL,
    *("raters", "like_share", "rater_size", "recent_raters", "item_age"),
    *("user_size", "user_like_share", "user_absence"),
)


class Candidates(NamedTuple):
    lists: Lists
    signals: Floats  # users × candidates × signals


class Signals:
    def __init__(self, models: Models) -> None:
        history = models.history
        self.models = {name: models[name] for name in NOMINATIONS if not models.obstacle(name)}
        self._links = Links(history, models.ease)
        self._taste = FeatureTaste(history) if models.data.features.exist else None
        self._naive_bayes = models["naive_bayes"] if self._taste and models.data.dislikes.nnz else None
        self._of_items, self._of_users = _item_facts(history), _user_facts(history)
        self.bytes_per_user = sum(model.bytes_per_user for model in self.models.values()) + 800 * CANDIDATES
        self.bytes_per_user += self._naive_bayes.bytes_per_user if self._naive_bayes else 0

    def of(self, users: Indices, rules: Rules, length: int = 1) -> Candidates:
        """Every signal in `NAMES` is there. One that this data cannot give is 0."""
        scores = {name: model.scores(users) for name, model in self.models.items()}
        lists = nominate(scores, rules, length)
        items = lists.items
        personal = {name: scores[name].at(items) for name in PERSONAL if name in scores}
        personal |= self._links.signals(users, items)
        if self._taste:
            personal["feature_match"] = self._taste.match(users, items)
        if self._naive_bayes:
            personal["naive_bayes"] = self._naive_bayes.scores(users).at(items)
        signals = np.zeros((len(NAMES), *items.shape), np.float32)
        for name, values in personal.items():
            signals[NAMES.index(name)] = _relative(values * lists.filled, lists.lengths)
        for name, values in self._of_items.items():
            signals[NAMES.index(name)] = values[items]
        for name, values in self._of_users.items():
            signals[NAMES.index(name)] = values[users, None]
        return Candidates(lists, np.ascontiguousarray(np.moveaxis(signals, 0, -1)))


def _relative(scores: Floats, lengths: Indices) -> Floats:
    """Comparable between users with long and short histories, and with no outliers."""
    usual = scores[:, :CANDIDATES].astype(np.float32)  # so that longer lists do not shift the scale
    size = np.sqrt((usual**2).sum(axis=1) / lengths.clip(1, CANDIDATES))
    relative: Floats = np.arcsinh(scores * (3 / (size[:, None] + 1e-6)), dtype=np.float32)
    return relative


def _item_facts(history: History) -> dict[str, Floats]:
    data, timeline = history.data, history.timeline
    log_sizes = np.log(np.maximum(history.user_sizes, 1))
    usual_size = log_sizes @ history.user_sizes / max(data.ratings.nnz, 1)
    facts = {
        "raters": np.log1p(history.item_sizes),
        "like_share": history.like_shares - history.like_shares.mean(),
        # Whether it is a newcomer's item or a connoisseur's.
        "rater_size": data.seen.T @ (log_sizes - usual_size).astype(np.float32) / (history.item_sizes + 1),
    }
    if timeline:
        facts["recent_raters"] = np.log1p(timeline.recent_counts(_TREND_HALF_LIFE))
        first_rated = np.zeros(data.item_count, np.float32)
        np.maximum.at(first_rated, data.ratings.indices, timeline.ages)
        facts["item_age"] = np.log(first_rated + _YOUNGEST)
    return facts


def _user_facts(history: History) -> dict[str, Floats]:
    """They cannot order a list, but they tell the ranker which of the other signals to trust."""
    data, sizes = history.data, history.user_sizes
    facts = {"user_size": np.log1p(sizes)}
    if data.dislikes.nnz:
        facts["user_like_share"] = (np.diff(data.likes.indptr) + 1) / (sizes + 2)
    if history.timeline:
        last_active = np.ones(data.user_count, np.float32)
        np.minimum.at(last_active, entry_rows(data.ratings), history.timeline.ages)
        facts["user_absence"] = np.log(last_active + _YOUNGEST)
    return facts
