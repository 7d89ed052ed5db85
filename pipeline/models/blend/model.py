"""The blend: its members nominate candidates and describe them, and the ranker scores them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from nightrec.pipeline.arrays import Floats, Indices
from nightrec.pipeline.compute.kernels import kernel
from nightrec.pipeline.dataset.history import History
from nightrec.pipeline.dataset.log import Clock
from nightrec.pipeline.models.blend.nomination import Nomination
from nightrec.pipeline.models.model import Model
from nightrec.pipeline.models.registry import MODELS
from nightrec.pipeline.ranking.candidates import CANDIDATES, best_of, union, width_for
from nightrec.pipeline.ranking.lists import Lists
from nightrec.pipeline.ranking.ranker import Ranker, as_chances
from nightrec.pipeline.ranking.request import Request
from nightrec.pipeline.ranking.rules import Rules
from nightrec.pipeline.ranking.scores import Scores
from nightrec.pipeline.reasons.wording import SIMILAR_TASTE, Reasons, Subject

_OF_USERS = ("user_size", "user_like_share", "user_absence")
# The members share this much starting weight, however many they are. More makes the start surer of itself.
_RELATIVE_WEIGHT = 2.5
# Naming one of the user's items says most, so that reason needs only this share of the strongest lift.
_PERSONAL_SHARE = 0.6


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

    def scores(self, users: Indices) -> BlendScores:
        return BlendScores(self, {name: model.scores(users) for name, model in self.members.items()})

    def describe(self, scores: BlendScores, candidates: Lists, usual: Indices) -> Floats:
        """Users × candidates × signals. Each user's first `usual` candidates set the scale of the scores."""
        signals = np.zeros((len(self.ranker.linear), *candidates.items.shape), np.float32)
        for name, model in self.members.items():
            described = model.describe(scores.parts[name], candidates)
            for place, values in zip(self._places[name], described, strict=True):
                signals[place] = values
                if not model.absolute_signals:
                    _make_relative(signals[place], candidates.lengths, usual.clip(max=CANDIDATES))
        signals[-len(_OF_USERS) :] = self._of_users[:, candidates.users, None]
        return np.ascontiguousarray(np.moveaxis(signals, 0, -1))

    def lists(self, users: Indices, requests: Sequence[Request]) -> list[tuple[Lists, Reasons]]:
        """All are described and explained in one pass. The first does not depend on the others."""
        scores, first, count = self.scores(users), requests[0], len(requests[0].rules.listable)
        nomination = Nomination(self.members, scores.parts, first.rules, width_for(first.length))
        usual = nomination.usual
        own = union([usual, *nomination.for_requests([] if first.boosts is None else [first])], count)
        candidates = union([own, *nomination.for_requests(requests[1:])], count)
        signals = self.describe(scores, candidates, usual.lengths)
        raw = self.ranker.scores(signals)
        chosen = [first.choose(as_chances(candidates._replace(lengths=own.lengths), raw))]
        if requests[1:]:
            of_all = as_chances(candidates, raw)
            chosen += [each.choose(of_all) for each in requests[1:]]
        listed = union(chosen, count)
        weights = candidates._replace(lengths=usual.lengths).filled / usual.lengths.clip(1)[:, None]
        ordinary = weights[:, None, :].astype(np.float32) @ signals
        reasons = self._reasons(scores, listed, _at(signals, listed, candidates, count), ordinary)
        return [
            (
                each,
                Reasons(reasons.options, *(_at(part, each, listed, count) for part in reasons[1:])).only(
                    each.filled
                ),
            )
            for each in chosen
        ]

    def _reasons(self, scores: BlendScores, lists: Lists, signals: Floats, ordinary: Floats) -> Reasons:
        """A row's reason is the true one of the member whose signals most lifted it above its rivals."""
        by_signal = self.ranker.slopes(signals) * (signals - ordinary)
        lifts = [by_signal[..., places].sum(axis=-1) for places in self._places.values()]
        told = [model.reasons(scores.parts[name], lists) for name, model in self.members.items()]

        def strongest(allowed: list[Reasons]) -> Reasons:
            best = np.where([each.chosen > 0 for each in allowed], lifts, -np.inf).argmax(axis=0)
            return reduce(Reasons.otherwise, (each.only(best == n) for n, each in enumerate(allowed)))

        # Several members may each name an item, and share the credit for one story.
        naming = [each.names(Subject.ITEM) for each in told]
        best_lift = np.where([each.chosen > 0 for each in told], lifts, 0).max(axis=0).clip(0)
        first, is_personal = (
            strongest(told),
            np.sum(lifts, axis=0, where=naming) > _PERSONAL_SHARE * best_lift,
        )
        is_vague = np.array([reason == SIMILAR_TASTE for reason in first.options])[first.chosen]
        named = strongest([each.only(names) for each, names in zip(told, naming, strict=True)])
        return named.only(is_vague | is_personal).otherwise(first)


@dataclass(frozen=True)
class BlendScores:
    blend: Blend
    parts: Mapping[str, Scores]

    def nominate(self, rules: Rules, width: int) -> Lists:
        return Nomination(self.blend.members, self.parts, rules, width).usual

    def best(self, length: int, rules: Rules) -> Lists:
        lists = self.nominate(rules, width_for(length))
        return best_of(
            self.blend.ranker.rank(lists, self.blend.describe(self, lists, lists.lengths)), length, rules
        )


def _at(values: Any, lists: Lists, among: Lists, item_count: int) -> Any:
    """Of values for each place of `among`, those for the items of `lists`."""
    return values[np.arange(len(values))[:, None], _places(lists, among, item_count)]


@kernel
def _places(lists: Lists, among: Lists, item_count: int) -> Indices:
    places, place_of = np.zeros(lists.items.shape, np.int32), np.zeros(item_count, np.int32)
    for row, length in enumerate(lists.lengths):
        for place in range(among.lengths[row]):
            place_of[among.items[row, place]] = place
        for place in range(length):
            places[row, place] = place_of[lists.items[row, place]]
    return places


@kernel
def _make_relative(scores: Floats, lengths: Indices, usual_lengths: Indices) -> None:
    """Comparable between users with long and short histories, and with outliers drawn in."""
    for row, length in enumerate(lengths):
        own, squares = scores[row], 0.0
        usual = usual_lengths[row]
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
