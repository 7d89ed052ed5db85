"""The blend: its members nominate candidates and describe them, and the ranker scores them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce

import numpy as np

from nightrec.pipeline.arrays import Floats, Indices, entry_rows
from nightrec.pipeline.dataset.history import History
from nightrec.pipeline.models.blend.candidates import nominate
from nightrec.pipeline.models.blend.ranker import Ranker
from nightrec.pipeline.models.model import CANDIDATES, Model
from nightrec.pipeline.models.registry import MEMBERS, MODELS
from nightrec.pipeline.ranking.lists import Lists
from nightrec.pipeline.ranking.rules import Rules
from nightrec.pipeline.ranking.scores import Scores
from nightrec.pipeline.ranking.top_k import Picker, pick_from_candidates
from nightrec.pipeline.reasons.wording import SIMILAR_TASTE, Reasons, Subject

_OF_USERS = ("user_size", "user_like_share", "user_absence")
SIGNALS = {name: weight for member in MEMBERS for name, weight in MODELS[member].signals.items()}
SIGNALS |= dict.fromkeys(_OF_USERS, 0.0)
_PLACES = {member: [list(SIGNALS).index(name) for name in MODELS[member].signals] for member in MEMBERS}


class FixedWeights:
    """Stands in for a ranker when there is too little to learn one from."""

    def scores(self, signals: Floats) -> Floats:
        scores: Floats = signals @ np.array(list(SIGNALS.values()))
        return scores


class Blend:
    def __init__(self, models: Mapping[str, Model], history: History, ranker: Ranker | FixedWeights) -> None:
        self.members, self.ranker = {name: models[name] for name in MEMBERS if name in models}, ranker
        self._of_users = _user_facts(history)
        self.bytes_per_user = sum(each.bytes_per_user for each in self.members.values()) + 800 * CANDIDATES

    def scores(self, users: Indices) -> "BlendScores":
        return BlendScores(self, users, {name: model.scores(users) for name, model in self.members.items()})

    def describe(self, scores: "BlendScores", candidates: Lists) -> Floats:
        """Users × candidates × signals. One that this data cannot give is 0."""
        signals = np.zeros((len(SIGNALS), *candidates.items.shape), np.float32)
        for name, model in self.members.items():
            for place, values in zip(
                _PLACES[name], model.describe(scores.parts[name], candidates), strict=True
            ):
                signals[place] = values
        signals[-len(_OF_USERS) :] = self._of_users[:, candidates.users, None]
        return np.ascontiguousarray(np.moveaxis(signals, 0, -1))

    def explained(self, scores: "BlendScores", length: int, rules: Rules) -> tuple[Lists, Reasons]:
        """A row's reason is the true one of the member whose signals most lifted it above its rivals."""
        candidates, signals = scores.ranked(length, rules)
        lists = _best(candidates, length, rules)
        places = (lists.items[:, :, None] == candidates.items[:, None, :]).argmax(axis=2)
        listed = np.take_along_axis(signals, places[:, :, None], axis=1)
        weights = candidates.filled / candidates.lengths.clip(1)[:, None]
        ordinary = np.minimum(listed, weights[:, None, :].astype(np.float32) @ signals)
        told = [model.reasons(scores.parts[name], lists) for name, model in self.members.items()]
        remainders = np.array([
            self.ranker.scores(np.where(np.isin(np.arange(len(SIGNALS)), _PLACES[name]), ordinary, listed))
            for name in self.members
        ])  # fmt: skip

        def strongest(allowed: list[Reasons]) -> Reasons:
            best = np.where([each.chosen > 0 for each in allowed], remainders, np.inf).argmin(axis=0)
            return reduce(Reasons.otherwise, (each.only(best == n) for n, each in enumerate(allowed)))

        first = strongest(told)
        is_vague = np.array([reason == SIMILAR_TASTE for reason in first.options])[first.chosen]
        named = strongest([each.only(each.names(Subject.ITEM)) for each in told])
        return lists, named.only(is_vague).otherwise(first)


@dataclass(frozen=True)
class BlendScores:
    """A score is the chance that, of the user's candidates, this is the next one that they like."""

    blend: Blend
    users: Indices
    parts: Mapping[str, Scores]

    def candidates(self, length: int, rules: Rules) -> tuple[Lists, Floats]:
        """For lists of up to `length`, with their signals."""
        turns = [(self.parts[name], model.nominations) for name, model in self.blend.members.items()]
        lists = nominate(turns, rules, length)
        return lists, self.blend.describe(self, lists)

    def ranked(self, length: int, rules: Rules) -> tuple[Lists, Floats]:
        lists, signals = self.candidates(length, rules)
        raw = np.where(lists.filled, self.blend.ranker.scores(signals), -np.inf)
        odds = np.exp(raw - raw.max(axis=1, keepdims=True, initial=-1e30))
        return lists._replace(scores=odds / odds.sum(axis=1, keepdims=True).clip(1)), signals

    def best(self, length: int, rules: Rules) -> Lists:
        return _best(self.ranked(length, rules)[0], length, rules)


def _best(candidates: Lists, length: int, rules: Rules) -> Lists:
    lists = Lists.empty(candidates.users, length)
    pick_from_candidates(Picker.of(lists, rules), candidates)
    return lists


def _user_facts(history: History) -> Floats:
    """They cannot order a list, but they tell the ranker which of the other signals to trust."""
    data, sizes = history.data, history.user_sizes
    facts = np.zeros((len(_OF_USERS), data.user_count), np.float32)
    facts[0] = np.log1p(sizes)
    if data.dislikes.nnz:
        facts[1] = (np.diff(data.likes.indptr) + 1) / (sizes + 2)
    if history.timeline:
        last_active = np.ones(data.user_count, np.float32)
        np.minimum.at(last_active, entry_rows(data.ratings), history.timeline.ages)
        facts[2] = np.log(last_active + 0.01)
    return facts
