"""The blend: its members nominate candidates and describe them, and the ranker scores them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from nightrec.pipeline.arrays import Floats, Indices
from nightrec.pipeline.compute.kernels import kernel
from nightrec.pipeline.dataset.history import History
from nightrec.pipeline.dataset.log import Clock
from nightrec.pipeline.models.model import Model
from nightrec.pipeline.models.registry import MODELS
from nightrec.pipeline.ranking.candidates import CANDIDATES, best_of, nominate
from nightrec.pipeline.ranking.lists import Lists
from nightrec.pipeline.ranking.ranker import Ranker
from nightrec.pipeline.ranking.rules import Rules
from nightrec.pipeline.ranking.scores import Scores
from nightrec.pipeline.reasons.wording import SIMILAR_TASTE, Reasons, Subject

_OF_USERS = ("user_size", "user_like_share", "user_absence")
# The members share this much starting weight, however many they are. More makes the start surer of itself.
_RELATIVE_WEIGHT = 2.5


def signals_of(members: Sequence[str]) -> dict[str, float]:
    """Their names, in order, and the weights that the ranker starts from."""
    relative = [MODELS[member].signals for member in members if not MODELS[member].absolute_signals]
    scale = _RELATIVE_WEIGHT / sum(weight for signals in relative for weight in signals.values())
    return {
        name: weight * (1 if MODELS[member].absolute_signals else scale)
        for member in members
        for name, weight in MODELS[member].signals.items()
    } | dict.fromkeys(_OF_USERS, 0.0)


class Blend:
    def __init__(
        self, members: Sequence[str], models: Mapping[str, Model], history: History, ranker: Ranker
    ) -> None:
        """A member that is not among the `models` has signals of 0."""
        self.members, self.ranker = {name: models[name] for name in members if name in models}, ranker
        names = list(signals_of(members))
        self._places = {name: [names.index(each) for each in MODELS[name].signals] for name in self.members}
        self._of_users = _user_facts(history)
        self.bytes_per_user = (
            max(each.bytes_per_user for each in self.members.values()) + 16 * len(names) * CANDIDATES
        )

    def scores(self, users: Indices) -> "BlendScores":
        return BlendScores(self, users, {name: model.scores(users) for name, model in self.members.items()})

    def describe(self, scores: "BlendScores", candidates: Lists) -> Floats:
        """Users × candidates × signals."""
        signals = np.zeros((len(self.ranker.linear), *candidates.items.shape), np.float32)
        for name, model in self.members.items():
            described = model.describe(scores.parts[name], candidates)
            for place, values in zip(self._places[name], described, strict=True):
                signals[place] = values
                if not model.absolute_signals:
                    _make_relative(signals[place], candidates.lengths)
        signals[-len(_OF_USERS) :] = self._of_users[:, candidates.users, None]
        return np.ascontiguousarray(np.moveaxis(signals, 0, -1))

    def explained(self, scores: "BlendScores", length: int, rules: Rules) -> tuple[Lists, Reasons]:
        """A row's reason is the true one of the member whose signals most lifted it above its rivals."""
        candidates, signals = scores.candidates(length, rules)
        lists = best_of(self.ranker.rank(candidates, signals), length, rules)
        places = (lists.items[:, :, None] == candidates.items[:, None, :]).argmax(axis=2)
        listed = signals[np.arange(len(places))[:, None], places]
        weights = candidates.filled / candidates.lengths.clip(1)[:, None]
        ordinary = weights[:, None, :].astype(np.float32) @ signals
        told, remainders = [], []
        for name, model in self.members.items():
            told.append(model.reasons(scores.parts[name], lists))
            is_own = np.isin(np.arange(signals.shape[-1]), self._places[name])
            remainders.append(self.ranker.scores(np.where(is_own, ordinary, listed)))

        def strongest(allowed: list[Reasons]) -> Reasons:
            best = np.where([each.chosen > 0 for each in allowed], remainders, np.inf).argmin(axis=0)
            return reduce(Reasons.otherwise, (each.only(best == n) for n, each in enumerate(allowed)))

        first = strongest(told)
        is_vague = np.array([reason == SIMILAR_TASTE for reason in first.options])[first.chosen]
        named = strongest([each.only(each.names(Subject.ITEM)) for each in told])
        return lists, named.only(is_vague).otherwise(first)


@dataclass(frozen=True)
class BlendScores:
    blend: Blend
    users: Indices
    parts: Mapping[str, Scores]

    def candidates(self, length: int, rules: Rules) -> tuple[Lists, Floats]:
        """For lists of up to `length`, with their signals."""
        turns = [(self.parts[name], model.nominations) for name, model in self.blend.members.items()]
        lists = nominate(turns, rules, length)
        return lists, self.blend.describe(self, lists)

    def best(self, length: int, rules: Rules) -> Lists:
        return best_of(self.blend.ranker.rank(*self.candidates(length, rules)), length, rules)


@kernel
def _make_relative(scores: Floats, lengths: Indices) -> None:
    """Comparable between users with long and short histories, and with outliers drawn in."""
    for row, length in enumerate(lengths):
        own, squares = scores[row], 0.0
        usual = min(length, CANDIDATES)  # so that longer lists do not shift the scale
        for place in range(usual):
            squares += own[place] ** 2
        scale = np.float32(3 / (np.sqrt(squares / max(usual, 1)) + 1e-9))
        for place in range(len(own)):
            score = own[place] * scale * np.float32(place < length)
            own[place] = score / np.sqrt(np.sqrt(np.float32(1) + score * score * np.sqrt(np.abs(score))))


def _user_facts(history: History) -> Floats:
    """They cannot order a list, but they tell the ranker which of the other signals to trust."""
    data, sizes = history.data, history.user_sizes
    facts = np.zeros((len(_OF_USERS), data.user_count), np.float32)
    facts[0] = np.log1p(sizes)
    if data.dislikes.nnz:
        facts[1] = (np.diff(data.likes.indptr) + 1) / (sizes + 2)
    if history.clock >= Clock.SHARED:
        facts[2] = np.log(history.user_ages + 0.01)
    return facts
