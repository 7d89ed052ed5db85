"""A naive Bayes classifier per user, over item features: liked or not.

    P(c)         = (n_c + α) / (n + 2α)
    P(k = v | c) = (n_c(k, v) + α) / (n_c + α·m_k)

The log-odds of an item are those of an item with no features, plus a weight for each value that it has.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import expit, logit

from nightrec.pipeline.arrays import Floats, Indices, Ragged
from nightrec.pipeline.compute.kernels import kernel
from nightrec.pipeline.models.model import Context, Model
from nightrec.pipeline.ranking.lists import Lists
from nightrec.pipeline.ranking.rules import Rules
from nightrec.pipeline.ranking.scores import Groups
from nightrec.pipeline.reasons.causes import by_features
from nightrec.pipeline.reasons.wording import Reason, Reasons
from nightrec.pipeline.settings import NaiveBayesSettings, Settings

# Stands in for infinite log-odds where scores are weighed against others.
_CERTAIN = 50.0


class Working(NamedTuple):
    """The steps of one score. The last axis holds the two classes: liked, then not."""

    priors: Floats
    factors: Floats  # P(variable = the item's value | class), a row per variable
    outcomes: Indices  # per variable, the item's outcome; -1 for "absent" or "no"


class NaiveBayes(Model):
    signals: ClassVar = {"naive_bayes": 0.1}
    uses_times = False

    def __init__(self, context: Context, settings: NaiveBayesSettings) -> None:
        self._history, data = context.history, context.history.data
        self.alpha, self.least_log_odds = settings.alpha, float(logit(settings.threshold))
        self._classes = Ragged.of(data.likes), Ragged.of(data.dislikes)
        self._outcomes = Ragged.of(data.features.outcomes)
        self._variable_of_outcome = data.features.variable_of_outcome.astype(np.uint32)
        self._values_per_variable = data.features.values_per_variable
        self._sizes, self._variables_of_size = np.unique(self._values_per_variable, return_counts=True)
        # Items with the same features are of one kind, and share a score.
        self.kinds, kind_of_item = _distinct_rows(data.features.outcomes)
        self.groups = Groups(kind_of_item, data.by_popularity)
        self.bytes_per_user = 8 * (self.kinds.shape[0] + 3 * self.kinds.shape[1])
        self._counts = np.arange(np.diff(data.ratings.indptr).max() + 1)

    @classmethod
    def configs(cls, settings: Settings) -> Sequence[NaiveBayesSettings]:
        return [settings.naive_bayes]

    @classmethod
    def obstacle(cls, context: Context, config: NaiveBayesSettings) -> str | None:
        return None if context.history.data.features.exist else "there are no item features"

    @classmethod
    def joins_blend(cls, context: Context, config: NaiveBayesSettings) -> bool:
        return context.history.data.dislikes.nnz > 0 and super().joins_blend(context, config)

    def reasons(self, scores: NaiveBayesScores, lists: Lists) -> Reasons:
        return by_features(self._history.data.features, self._history.likes, lists)

    def own_reasons(self, scores: NaiveBayesScores, lists: Lists) -> Reasons:
        named = by_features(self._history.data.features, self._history.likes, lists, scores.weights)
        return named.otherwise(Reasons.where(lists.filled, Reason("Its features fit your ratings")))

    def scores(self, users: Indices) -> NaiveBayesScores:
        liked, other = (self._log_joint(examples, users) for examples in self._classes)
        zeros = None
        if self.alpha == 0:  # log 0 cannot be added and taken away again, so zero factors are counted apart
            zeros = [self._weights(examples, users, self._counts == 0) for examples in self._classes]
        return NaiveBayesScores(self, users, liked - other, zeros)

    def working(self, user: int, item: int) -> Working:
        """One score by the textbook's own steps, for people to read."""
        starts, members = self._outcomes

        def outcomes_of(item: int) -> Indices:
            own, outcomes = (
                members[starts[item] : starts[item + 1]],
                np.full(len(self._values_per_variable), -1),
            )
            outcomes[self._variable_of_outcome[own]] = own
            return outcomes

        outcomes = outcomes_of(item)
        classes = [each.members[each.starts[user] : each.starts[user + 1]] for each in self._classes]
        sizes = np.array([len(examples) for examples in classes])
        matches = [sum((outcomes_of(e) == outcomes for e in own), np.zeros(len(outcomes))) for own in classes]
        totals = sizes + self.alpha * self._values_per_variable[:, None]
        factors = (np.transpose(matches) + self.alpha) / np.where(totals > 0, totals, 1)
        return Working((sizes + self.alpha) / (sizes.sum() + 2 * self.alpha), factors, outcomes)

    def _log_joint(self, examples: Ragged, users: Indices) -> Floats:
        """Without the prior's denominator, which both classes share."""
        weights = self._weights(examples, users, _log_of_positive(self._counts + self.alpha))
        class_sizes = examples.starts[users + 1] - examples.starts[users]
        denominators = _log_of_positive(class_sizes[:, None] + self.alpha * self._sizes)
        weights[:, -1] -= (denominators * self._variables_of_size).sum(axis=1)
        return weights

    def _weights(self, examples: Ragged, users: Indices, term: Floats) -> Floats:
        return _sum_terms(examples, users, self._outcomes, self._variable_of_outcome, term.astype(np.float64))


@dataclass
class NaiveBayesScores:
    """Lists hold P(liked) and are ranked by log-odds; `at` gives the log-odds."""

    model: NaiveBayes
    users: Indices
    weights: Floats  # per user: a weight for each outcome, then the log-odds of an item with none
    zeros: list[Floats] | None

    def best(self, length: int, rules: Rules) -> Lists:
        log_odds = self._log_odds(np.arange(self.model.kinds.shape[0])[None])
        lists = self.model.groups.best(self.users, log_odds, self.model.least_log_odds, length, rules)
        return lists._replace(scores=expit(lists.scores) * lists.filled)

    def at(self, items: Indices) -> Floats:
        log_odds = self._log_odds(self.model.groups.of_item[items])
        return np.nan_to_num(log_odds, posinf=_CERTAIN, neginf=-_CERTAIN)

    def _log_odds(self, wanted: Indices) -> Floats:
        kinds, wanted = Ragged.of(self.model.kinds), wanted.astype(np.uint32, order="C")
        log_odds = _add_up(self.weights, kinds, wanted)
        if self.zeros:
            never_liked, never_other = (_add_up(zeros, kinds, wanted) > 0 for zeros in self.zeros)
            log_odds = np.select(
                [never_liked & never_other, never_liked, never_other], [np.nan, -np.inf, np.inf], log_odds
            )
        return log_odds


@kernel
def _sum_terms(
    examples: Ragged, users: Indices, outcomes: Ragged, variable_of: Indices, term: Floats
) -> Floats:
    """An item's outcomes' weights, plus the last, add up to term[n_c] + Σ_k term[n_c(k, its value)]."""
    weights = np.empty((len(users), len(variable_of) + 1))
    counts, absent = np.empty(len(variable_of), np.uint32), np.empty(variable_of[-1] + 1, np.uint32)
    for row, user in enumerate(users):
        items = examples.members[examples.starts[user] : examples.starts[user + 1]]
        counts[:], absent[:] = 0, len(items)
        for item in items:
            for entry in range(outcomes.starts[item], outcomes.starts[item + 1]):
                counts[outcomes.members[entry]] += 1
        for outcome, variable in enumerate(variable_of):
            absent[variable] -= counts[outcome]
        for outcome, variable in enumerate(variable_of):
            weights[row, outcome] = term[counts[outcome]] - term[absent[variable]]
        base = term[len(items)]
        for count in absent:
            base += term[count]
        weights[row, -1] = base
    return weights


@kernel
def _add_up(weights: Floats, kinds: Ragged, wanted: Indices) -> Floats:
    """`wanted` has a row of kinds for each user, or one row for them all."""
    totals = np.empty((len(weights), wanted.shape[1]))
    for row in range(len(weights)):
        own, asked = weights[row], wanted[row % len(wanted)]
        for place in range(len(asked)):
            total = own[-1]
            for entry in range(kinds.starts[asked[place]], kinds.starts[asked[place] + np.uint32(1)]):
                total += own[kinds.members[entry]]
            totals[row, place] = total
    return totals


def _log_of_positive(values: Floats) -> Floats:
    logs: Floats = np.log(np.where(values > 0, values, 1))
    return logs


def _distinct_rows(matrix: csr_array) -> tuple[csr_array, Indices]:
    """The distinct rows, shortest first so that loops over them are predictable, and each row's place."""
    keys = [matrix.indices[start:stop].tobytes() for start, stop in pairwise(matrix.indptr.tolist())]
    example_of = dict(zip(keys, range(len(keys)), strict=True))
    distinct = sorted(example_of, key=len)
    place_of = dict(zip(distinct, range(len(distinct)), strict=True))
    return matrix[[example_of[key] for key in distinct]], np.array([place_of[key] for key in keys])
