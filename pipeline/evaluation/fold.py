"""Models fitted on one split's training part, and what they make of its held-out users."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import TypeVar

import numpy as np
from scipy.sparse import csr_array

from nightrec.pipeline.arrays import Indices
from nightrec.pipeline.blend.ranker import Examples
from nightrec.pipeline.blend.signals import Signals
from nightrec.pipeline.evaluation.metrics import hits, ndcg
from nightrec.pipeline.evaluation.splits import Split
from nightrec.pipeline.models.ease import DROPOUTS, CoCounts, Ease
from nightrec.pipeline.models.protocol import Model
from nightrec.pipeline.models.registry import Models
from nightrec.pipeline.ranking.lists import Lists
from nightrec.pipeline.ranking.rules import Rules

Result = TypeVar("Result")


class Fold:
    def __init__(self, split: Split, like: Models, ease_dropout: float) -> None:
        """Only settings are taken from `like`, which has seen the held-out ratings."""
        self.split = split
        self.models = Models(split.train, like.settings, like.compute, like.pairs_users)
        self.models.ease_dropout = ease_dropout
        # Today's exclusions may name the very items that were held out, such as all that a user owns.
        unexcluded = replace(split.train, exclusions=csr_array(split.truth.shape, dtype=np.float32))
        self.rules = Rules.of(unexcluded, like.settings.recommendations.max_per_feature)

    @cached_property
    def signals(self) -> Signals:
        return Signals(self.models)

    def lists(self, model: Model, users: Indices) -> Lists:
        best = partial(_best, model, self.models.settings.recommendations.top_k, self.rules)
        blocks = self._map(best, users, model.bytes_per_user)
        return Lists(*(np.concatenate(each) for each in zip(*blocks, strict=True)))

    def examples(self, users: Indices) -> tuple[Indices, Examples]:
        """The users with a held-out like among their candidates, and what the ranker can learn from them."""
        learn = partial(_examples, self.signals, self.rules, self.split.truth)
        taught, parts = zip(*self._map(learn, users, self.signals.bytes_per_user), strict=True)
        return np.concatenate(taught), Examples.join(parts)

    def tune_ease(self, users: Indices) -> None:
        models, best = self.models, -1.0
        counts = CoCounts(models.history, models.compute)
        for dropout in DROPOUTS:
            ease = Ease(models.history, counts, dropout)
            if (quality := float(ndcg(self.lists(ease, users), self.split.truth).mean())) > best:
                best, models.ease, models.ease_dropout = quality, ease, dropout

    def _map(
        self, function: Callable[[Indices], Result], users: Indices, bytes_per_user: int
    ) -> Iterator[Result]:
        compute = self.models.compute
        return compute.map(function, compute.split(users, bytes_per_user), uses_blas=True)


def _best(model: Model, length: int, rules: Rules, users: Indices) -> Lists:
    return model.scores(users).best(length, rules)


def _examples(signals: Signals, rules: Rules, truth: csr_array, users: Indices) -> tuple[Indices, Examples]:
    lists, values = signals.of(users, rules)
    liked = hits(lists, truth)
    teaches = liked.sum(axis=1) > 0
    return users[teaches], Examples(values, lists.filled, liked).take(teaches)
