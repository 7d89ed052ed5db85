"""EASE: item-to-item weights, learned so that each item is predicted from the others that a user rated.

    P = (XᵀX + Λ)⁻¹        weight(i → j) = −P[i, j] / P[j, j], and 0 from an item to itself

The penalty Λ grows with an item's count, as dropping inputs at random would make it. The weights are dense,
so only the most rated items take part.
"""

from functools import partial
from math import isqrt

import numpy as np
from scipy.linalg import lapack
from threadpoolctl import threadpool_limits

from nightrec.pipeline.arrays import Floats, Indices, Ragged
from nightrec.pipeline.compute.blocks import Compute
from nightrec.pipeline.compute.kernels import kernel
from nightrec.pipeline.models.history import History
from nightrec.pipeline.ranking.scores import Columns, DenseScores

MOST_ITEMS = 5000
USUAL_DROPOUT = 0.6
DROPOUTS = (USUAL_DROPOUT, 0.15, 2.4)
# Anything less is rounding, not evidence.
SMALLEST_SCORE = 1e-6
# Four single-precision matrices can be alive at once, and they get two thirds of the spare memory.
_BYTES_PER_PAIR = 24
_PENALTY = 50.0
# Favours weights from well-known items to less known ones.
_POPULARITY_POWER = 0.2


class CoCounts:
    """XᵀX over the most rated items, in which a user who rates a lot counts for less per pair."""

    def __init__(self, history: History, compute: Compute) -> None:
        self.items = history.most_rated(min(MOST_ITEMS, isqrt(compute.memory_limit // _BYTES_PER_PAIR)))
        seen = history.data.seen[:, self.items].sorted_indices()
        sizes = np.maximum(history.user_sizes, 1)
        weights = (sizes**-0.5 * sizes.sum() / np.sqrt(sizes).sum()).astype(np.float32)
        count = partial(_count_pairs, Ragged.of(seen), Ragged.of(seen.tocsc()), weights)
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


class Ease:
    def __init__(self, history: History, counts: CoCounts, dropout: float) -> None:
        """`dropout` is the penalty per count: more gives smoother weights."""
        self.columns = Columns.one_each(counts.items, history.data.item_count)
        self._interests = history.interests
        self.bytes_per_user = 4 * len(counts.items)
        self._items = counts.items
        self.weights = _invert(counts.lower_triangle, dropout)
        as_source = (history.item_sizes[counts.items] ** _POPULARITY_POWER).clip(1)
        # The weights predict a rating of any kind; the share turns that into a like.
        as_target = history.like_shares[counts.items] / as_source / self.weights.diagonal()
        self.weights *= as_source.astype(np.float32)[:, None]
        self.weights *= -as_target.astype(np.float32)
        np.fill_diagonal(self.weights, 0)
        # weights[j, i] = weights[i, j] × skew[i] / skew[j], which spares reading the matrix by columns.
        self.skew = (as_target / as_source).astype(np.float32)

    def scores(self, users: Indices) -> DenseScores:
        values = self._interests[users][:, self._items] @ self.weights
        return DenseScores(users, values, self.columns, SMALLEST_SCORE)


def _invert(lower_triangle: Floats, dropout: float) -> Floats:
    matrix: Floats = lower_triangle.copy()
    np.fill_diagonal(matrix, matrix.diagonal() * (1 + dropout) + _PENALTY)
    # LAPACK reads columns first, so it works in place on the transpose's upper triangle.
    with threadpool_limits(1, "blas"):  # or the rounding would depend on the number of cores
        factor, _ = lapack.spotrf(matrix.T, overwrite_a=True)
        matrix = lapack.spotri(factor, overwrite_c=True)[0].T
    matrix += matrix.T
    np.fill_diagonal(matrix, matrix.diagonal() / 2)
    return matrix
