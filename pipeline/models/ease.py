"""EASE: item-to-item weights, learned so that each item is predicted from the others that a user rated.

    P = (XᵀX + Λ)⁻¹        weight(i → j) = −P[i, j] / P[j, j], and 0 from an item to itself

The penalty Λ grows with an item's count, as dropping inputs at random would make it. The weights are dense,
so only the most rated items take part.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from math import isqrt
from typing import ClassVar, Self

import numpy as np

from nightrec.pipeline.arrays import Floats, Indices, Ragged
from nightrec.pipeline.compute.blocks import Compute
from nightrec.pipeline.compute.intrinsics import prefetch
from nightrec.pipeline.compute.inverse import invert
from nightrec.pipeline.compute.kernels import kernel
from nightrec.pipeline.compute.products import times_dense
from nightrec.pipeline.dataset.history import History, fading, pair_weights
from nightrec.pipeline.models.model import Context, Model
from nightrec.pipeline.ranking.lists import Lists
from nightrec.pipeline.ranking.scores import Columns, DenseScores
from nightrec.pipeline.reasons.causes import because_of
from nightrec.pipeline.reasons.wording import Reasons
from nightrec.pipeline.settings import Settings

# More items reach further into the catalogue, for time that grows with their cube.
MOST_ITEMS = 5000
# With less than this share of the ratings on those items, it adds nothing to the blend.
_LEAST_COVERED = 0.6
# Four single-precision matrices can be alive at once, and they get two thirds of the spare memory.
_BYTES_PER_PAIR = 24
# The part of the penalty that is the same for all: more of it trusts rare items less.
_PENALTY = 50.0
# In ratings by the user: shorter follows a change of taste sooner, from less evidence.
_LATEST_HALF_LIFE = 12
# Favours weights from well-known items to less known ones.
_POPULARITY_POWER = 0.2
_LOOK_AHEAD = 2


class CoCounts:
    """XᵀX over the most rated items, in which a user who rates a lot counts for less per pair."""

    def __init__(self, history: History, compute: Compute) -> None:
        self.items = history.most_rated(min(MOST_ITEMS, isqrt(compute.memory_limit // _BYTES_PER_PAIR)))
        by_item = history.data.seen.astype(bool).tocsc()[:, self.items]
        weights = pair_weights(history.user_sizes).astype(np.float32)
        count = partial(_count_pairs, Ragged.of(by_item.tocsr()), Ragged.of(by_item), weights)
        blocks = compute.split(np.arange(len(self.items)), 4 * len(self.items))
        self.lower_triangle = np.concatenate(list(compute.map(count, blocks)))


@kernel
def _count_pairs(items_of: Ragged, users_of: Ragged, weights: Floats, rows: Indices) -> Floats:
    counts = np.zeros((len(rows), len(users_of.starts) - 1), np.float32)
    for row, item in enumerate(rows):
        totals = np.zeros(item + 1)
        for user in users_of.members[users_of.starts[item] : users_of.starts[item + 1]]:
            weight = weights[user]
            for other in items_of.members[items_of.starts[user] : items_of.starts[user + 1]]:
                if other > item:
                    break
                totals[other] += weight
        for other, total in enumerate(totals):
            counts[row, other] = total
    return counts


class Ease(Model):
    nominations = 80
    # The score is a sum, which cannot tell many weak links from one that is decisive, such as to a sequel.
    signals: ClassVar = {
        "ease": 8.0,
        "ease_of_opinions": 0,
        "ease_of_latest": 0.5,
        "strongest_link": 0,
        "strongest_link_back": 0,
    }

    def __init__(self, context: Context, dropout: float, counts: CoCounts | None = None) -> None:
        """`dropout` is the penalty per count: more gives smoother weights."""
        history = context.history
        counts = counts or CoCounts(history, context.compute)
        latest = history.preference * fading(_LATEST_HALF_LIFE)[history.taken.steps] * bool(history.clock)
        self._rated, self._strengths = (
            Ragged.of(history.data.ratings),
            (history.opinions, latest, history.preference),
        )
        self._likes = history.likes
        self.columns = Columns.of(counts.items, history.data.item_count)
        self._interests = history.interests
        self.bytes_per_user = 4 * len(counts.items)
        self._items = counts.items
        penalised = counts.lower_triangle.diagonal() * (1 + dropout) + _PENALTY
        self.weights = invert(counts.lower_triangle, penalised, context.compute)
        as_source = (history.item_sizes[counts.items] ** _POPULARITY_POWER).clip(1)
        # The weights predict a rating of any kind; the share turns that into a like.
        as_target = history.like_shares[counts.items] / as_source / self.weights.diagonal()
        self.weights *= as_source.astype(np.float32)[:, None]
        self.weights *= -as_target.astype(np.float32)
        np.fill_diagonal(self.weights, 0)
        # weights[j, i] = weights[i, j] × skew[i] / skew[j], which spares reading the matrix by columns.
        self.skew = (as_target / as_source).astype(np.float32)

    @classmethod
    def configs(cls, settings: Settings) -> Sequence[float]:
        return 0.6, 0.15, 2.4

    @classmethod
    def variants(cls, context: Context, configs: Sequence[float]) -> Iterator[Self]:
        counts = CoCounts(context.history, context.compute)
        return (cls(context, dropout, counts) for dropout in configs)

    @classmethod
    def joins_blend(cls, context: Context, config: float) -> bool:
        sizes = context.history.item_sizes
        return bool(
            sizes[context.history.most_rated(MOST_ITEMS)].sum() >= _LEAST_COVERED * sizes[sizes > 1].sum()
        )

    def scores(self, users: Indices) -> DenseScores:
        values = times_dense(self._interests[users][:, self._items], self.weights)
        return DenseScores(users, values, self.columns)

    def describe(self, scores: DenseScores, candidates: Lists) -> Sequence[Floats]:
        links = _follow(
            self._rated, self._strengths, self.weights, self.skew, self.columns.of_item, candidates
        )
        return [scores.at(candidates.items), *links]

    def reasons(self, scores: DenseScores, lists: Lists) -> Reasons:
        likes = self._likes[lists.users]
        named = because_of(
            _strongest_weights(Ragged.of(likes), self.weights, self.columns.of_item, lists), likes
        )
        return named.otherwise(super().reasons(scores, lists)).only(scores.at(lists.items) > 0)


@kernel
def _follow(
    rated: Ragged,
    strengths: tuple[Floats, Floats, Floats],
    weights: Floats,
    skew: Floats,
    column_of: Indices,
    lists: Lists,
) -> Floats:
    items = lists.items
    found = np.zeros((4, len(items), items.shape[1]), np.float32)
    columns, links = np.empty(items.shape[1], np.uint32), np.empty(items.shape[1], np.float32)
    for row, user in enumerate(lists.users):
        width = lists.lengths[row]
        if not width:
            continue
        of_opinions, of_latest, strongest, back = found[0, row], found[1, row], found[2, row], found[3, row]
        for place in range(width):
            columns[place] = max(column_of[items[row, place]], 0)
        for entry in range(rated.starts[user], rated.starts[user + 1]):
            source = column_of[rated.members[entry]]
            if source < 0:
                continue
            opinion, latest, preference = strengths[0][entry], strengths[1][entry], strengths[2][entry]
            outgoing, backwards = weights[source], preference * skew[source]
            soon = weights[column_of[rated.members[min(entry + _LOOK_AHEAD, len(rated.members) - 1)]]]
            for place in range(width):
                links[place] = outgoing[columns[place]]
                prefetch(soon, columns[place])
            for place in range(width):
                of_opinions[place] += opinion * links[place]
                of_latest[place] += latest * links[place]
                strongest[place] = max(strongest[place], preference * links[place])
                back[place] = max(back[place], backwards * links[place])
        for place in range(width):
            back[place] /= skew[columns[place]]
            if column_of[items[row, place]] < 0:
                for signal in range(len(found)):
                    found[signal, row, place] = 0
    return found


@kernel
def _strongest_weights(liked: Ragged, weights: Floats, column_of: Indices, lists: Lists) -> Indices:
    causes, width = np.full(lists.items.shape, -1, np.int32), lists.items.shape[1]
    columns, most = np.empty(width, np.uint32), np.empty(width, np.float32)
    for row, length in enumerate(lists.lengths):
        for place in range(length):
            columns[place] = max(column_of[lists.items[row, place]], 0)
            most[place] = 0 if column_of[lists.items[row, place]] >= 0 else np.inf
        for source in liked.members[liked.starts[row] : liked.starts[row + 1]]:
            outgoing = weights[column_of[source]]
            for place in range(length if column_of[source] >= 0 else 0):
                if outgoing[columns[place]] > most[place]:
                    causes[row, place], most[place] = source, outgoing[columns[place]]
    return causes
