"""A low-pass filter on the graph of users and items (GF-CF): the tastes that reach every item.

    R = D_users^-½ X D_items^-½ ≈ U S Vᵀ        scores = x D_items^-½ V Vᵀ D_items^½

The blend's ranker sees the scores of the broad tastes, the middle ones and all, and so learns the filter.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy.linalg import eigh
from scipy.sparse import csr_array

from nightrec.pipeline.arrays import Floats, Indices, slices, with_values
from nightrec.pipeline.compute.blocks import Compute
from nightrec.pipeline.compute.kernels import dot, kernel
from nightrec.pipeline.compute.products import times_dense
from nightrec.pipeline.models.model import Context, Model
from nightrec.pipeline.ranking.lists import Lists
from nightrec.pipeline.ranking.rules import Rules
from nightrec.pipeline.ranking.scores import Columns, DenseScores

# Finer tastes need a higher rank. It is lowered until rank × events, and rank × items, fit these budgets.
_RANKS, _EVENT_BUDGET, _ITEM_BUDGET = (64, 768), 8e8, 3.2e7
# Its own lists cost users × items × rank. They cover as many of the most rated items as the first budget
# allows, or the second if it takes more to hold this share of the events. All items have signals.
_LISTING_BUDGETS, _LISTED_SHARE, _LEAST_LISTED = (1.2e11, 5e11), 0.8, 2000
# Few passes leave the vectors a little blurred, which does the lists good.
_PASSES = 3
# Keeps an item or a user with one rating from being a taste of its own.
_SMOOTHING = 5.0
# In the user's occasions.
_HALF_LIFE = 3
# BLAS rounds the same for every row of a product whose rows come in such multiples.
_ROWS_AT_ONCE = 32
_BLOCK_ROWS, _GRAM_PARTS = 512, 8


class GraphFilter(Model):
    nominations = 90
    signals: ClassVar = {"broad_taste": 0.5, "taste": 0.5, "fine_taste": 2.0} | dict.fromkeys(
        ("recent_broad_taste", "recent_taste", "recent_fine_taste"), 0.0
    )

    def __init__(self, context: Context, config: None) -> None:
        history, touched = context.history, context.history.touched
        user_sizes, item_sizes = (
            np.diff(touched.indptr),
            np.bincount(touched.indices, minlength=touched.shape[1]),
        )
        of_users, self.scale = (
            (sizes + np.float32(_SMOOTHING)).astype(np.float32) ** -0.5 for sizes in (user_sizes, item_sizes)
        )
        affordable = np.clip(min(_EVENT_BUDGET / (touched.nnz + 1), _ITEM_BUDGET / len(item_sizes)), *_RANKS)
        rank = int(min(affordable // 16 * 16, 3 + min(touched.shape) // 20))
        normalised = with_values(touched, np.repeat(of_users, user_sizes) * self.scale[touched.indices])
        self.vectors = _singular_vectors(normalised, min(rank, *touched.shape), context.compute)
        self.bounds = np.array([0, 1 / 8, 1 / 2, 1]) * self.vectors.shape[1]
        self.as_target = (history.like_shares / self.scale).astype(np.float32)
        listed = _worth_listing(item_sizes, rank * len(user_sizes))
        self.columns = Columns.of(listed, len(item_sizes))
        self.listed_vectors = self.vectors[listed] * self.as_target[listed, None]
        self._sources = [history.ever, *([history.lately(_HALF_LIFE)] if history.clock else [])]
        self.bytes_per_user = 4 * len(listed)

    def scores(self, users: Indices) -> FilterScores:
        own = (each[users] for each in self._sources)
        return FilterScores(
            self,
            users,
            [times_dense(with_values(x, x.data * self.scale[x.indices]), self.vectors) for x in own],
        )

    def describe(self, scores: FilterScores, candidates: Lists) -> Sequence[Floats]:
        found = [band for tastes in scores.tastes for band in self.bands(tastes, candidates.items)]
        return found + [np.zeros(1)] * (len(self.signals) - len(found))

    def bands(self, tastes: Floats, items: Indices) -> Floats:
        return dots(tastes, self.vectors, items, self.bounds.astype(np.int64)) * self.as_target[items]


@dataclass
class FilterScores:
    model: GraphFilter
    users: Indices
    tastes: list[Floats]  # from all of each user's items, and from the recent ones

    def at(self, items: Indices) -> Floats:
        scores: Floats = self.model.bands(self.tastes[0], items)[-1]
        return scores

    def best(self, length: int, rules: Rules) -> Lists:
        return self._dense.best(length, rules)

    def add_to(self, sums: DenseScores, weights: Floats) -> None:
        self._dense.add_to(sums, weights)

    @cached_property
    def _dense(self) -> DenseScores:
        padded = np.pad(self.tastes[0], ((0, -len(self.users) % _ROWS_AT_ONCE), (0, 0)))
        values = (padded @ self.model.listed_vectors.T)[: len(self.users)]
        return DenseScores(self.users, values, self.model.columns)


@kernel
def dots(tastes: Floats, vectors: Floats, items: Indices, bounds: Indices) -> Floats:
    """Of each row of `tastes` with a row of items, over the dimensions up to each bound."""
    found = np.empty((len(bounds) - 1, *items.shape), np.float32)
    for row in range(len(items)):
        for place, item in enumerate(items[row]):
            total = np.float32(0)
            for band in range(len(found)):
                start, stop = bounds[band], bounds[band + 1]
                total += dot(tastes[row, start:stop], vectors[item, start:stop])
                found[band, row, place] = total
    return found


def _worth_listing(item_sizes: Indices, cost_per_item: int) -> Indices:
    order = np.argsort(-item_sizes, kind="stable")
    enough = np.searchsorted(np.cumsum(item_sizes[order]), _LISTED_SHARE * item_sizes.sum())
    return order[: max(_LEAST_LISTED, int(np.clip(enough, *np.divide(_LISTING_BUDGETS, cost_per_item))))]


def _singular_vectors(matrix: csr_array, rank: int, compute: Compute) -> Floats:
    """The leading right ones, by subspace iteration."""
    flipped = matrix.T.tocsr()
    vectors: Floats = np.random.default_rng(0).standard_normal((matrix.shape[1], rank), np.float32)
    with compute.team() as each:

        def by_rows(count: int, work: Callable[[slice], Floats]) -> Floats:
            """The blocks do not depend on the number of threads, so neither does the rounding."""
            product = np.empty((count, rank), np.float32)
            each(lambda rows: np.copyto(product[rows], work(rows)), slices(count, _BLOCK_ROWS))
            return product

        def times(left: csr_array, right: Floats) -> Floats:
            return by_rows(left.shape[0], lambda rows: times_dense(left[rows], right))

        def orthonormal(basis: Floats) -> Floats:
            parts = np.array_split(basis, _GRAM_PARTS)
            squares, turn = eigh(
                np.sum(each(lambda part: part.T @ part, parts), axis=0, dtype=np.float64), driver="evd"
            )
            turn = (turn / np.sqrt(squares.clip(squares[-1] * 1e-6 + 1e-30)))[:, ::-1].astype(np.float32)
            return by_rows(len(basis), lambda rows: basis[rows] @ turn)

        for _ in range(_PASSES):
            vectors = orthonormal(times(flipped, times(matrix, vectors)))
    return vectors
