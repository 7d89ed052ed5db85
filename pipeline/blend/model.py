"""The blend as a model like any other."""

from dataclasses import dataclass

import numpy as np

from nightrec.pipeline.arrays import Floats, Indices
from nightrec.pipeline.blend.ranker import Ranker
from nightrec.pipeline.blend.signals import NAMES, Candidates, Signals
from nightrec.pipeline.ranking.lists import Lists
from nightrec.pipeline.ranking.rules import Rules
from nightrec.pipeline.ranking.top_k import Picker, pick_from_candidates

_FIXED_WEIGHTS = {
    "ease": 0.6,
    "ease_of_latest": 0.2,
    "ials": 0.2,
    "rp3beta": 0.4,
    "sequels": 0.1,
    "feature_match": 0.2,
    "naive_bayes": 0.1,
    "new_items": 0.1,
    "raters": 0.1,
    "like_share": 1.0,
    "recent_raters": 0.1,
}


class FixedWeights:
    """Stands in for a ranker when there is too little to learn one from."""

    def scores(self, signals: Floats) -> Floats:
        scores: Floats = signals @ np.array([_FIXED_WEIGHTS.get(name, 0) for name in NAMES])
        return scores


@dataclass
class Blend:
    """Candidates are nominated under `rules`, and for lists of up to `length`."""

    signals: Signals
    ranker: Ranker | FixedWeights
    rules: Rules
    length: int

    @property
    def bytes_per_user(self) -> int:
        return self.signals.bytes_per_user + 1000 * self.length

    def scores(self, users: Indices) -> "BlendScores":
        lists, signals = self.signals.of(users, self.rules, self.length)
        raw = np.where(lists.filled, self.ranker.scores(signals), -np.inf)
        odds = np.exp(raw - raw.max(axis=1, keepdims=True, initial=-1e30))
        shares = odds / odds.sum(axis=1, keepdims=True).clip(1)
        return BlendScores(Candidates(lists._replace(scores=shares), signals))


@dataclass
class BlendScores:
    """A score is the chance that, of the user's candidates, this is the next one that they like."""

    candidates: Candidates

    def best(self, length: int, rules: Rules) -> Lists:
        lists = Lists.empty(self.candidates.lists.users, length)
        pick_from_candidates(Picker.of(lists, rules), self.candidates.lists)
        return lists

    def at(self, items: Indices) -> Floats:
        own, places = self.candidates.lists, self.places(items)
        is_candidate = np.take_along_axis(own.items, places, axis=1) == items
        return np.where(is_candidate, np.take_along_axis(own.scores, places, axis=1), 0)

    def places(self, items: Indices) -> Indices:
        """Where these items are among their users' candidates, if they are."""
        places: Indices = (items[:, :, None] == self.candidates.lists.items[:, None, :]).argmax(axis=2)
        return places
