"""iALS, from `implicit`: a short vector per user and item, whose product predicts who takes what."""

from typing import ClassVar

import numpy as np
from scipy.sparse import csr_matrix

from nightrec.pipeline.arrays import Indices, entry_rows
from nightrec.pipeline.compute.blas import serial_blas
from nightrec.pipeline.models.model import Context, Model
from nightrec.pipeline.ranking.scores import Columns, DenseScores

MOST_ITEMS = 20_000
# With more ratings the other models need no help, and this one costs the most time.
_MOST_RATINGS_IN_BLEND = 500_000
# More factors and iterations fit finer tastes, in time that grows with both.
_FACTORS = 64
_ITERATIONS = 10
# How much more a like weighs than an item that was not taken.
_MEAN_CONFIDENCE = 5.0
# Best-sellers and busy users would otherwise take up all the factors.
_ITEM_POWER, _USER_POWER = -0.35, -0.25
# Times the root of the number of ratings.
_PENALTY, _LARGEST_PENALTY = 0.08, 60.0


class Ials(Model):
    nominations = 40
    signals: ClassVar = {"ials": 4.0}

    def __init__(self, context: Context, config: None) -> None:
        from implicit.cpu.als import AlternatingLeastSquares  # slow to import

        history, compute = context.history, context.compute
        items = history.most_rated(MOST_ITEMS)
        self._columns = Columns.of(items, history.data.item_count)
        self.bytes_per_user = 8 * len(items)
        self._users = np.zeros((history.data.user_count, 0))
        self._items = np.zeros((len(items), 0))
        confidence = csr_matrix(history.interests[:, items])
        if not confidence.nnz:
            return
        confidence.data *= (history.item_sizes[items] ** _ITEM_POWER).astype(np.float32)[confidence.indices]
        confidence.data *= history.user_sizes[entry_rows(confidence)] ** _USER_POWER
        confidence.data = 1 + confidence.data * (_MEAN_CONFIDENCE / confidence.data.mean())
        with serial_blas():  # `implicit` runs its own threads
            model = AlternatingLeastSquares(
                factors=min(_FACTORS, 1 + min(confidence.shape) // 8),
                regularization=min(_PENALTY * confidence.nnz**0.5, _LARGEST_PENALTY),
                iterations=_ITERATIONS,
                num_threads=compute.threads,
                random_state=0,
            )
            model.fit(confidence, show_progress=False)
        # In single precision, a product's last digits would depend on the size of the block.
        self._users, self._items = model.user_factors, model.item_factors.astype(np.float64)

    @classmethod
    def joins_blend(cls, context: Context, config: None) -> bool:
        return len(context.history.data.liked) <= _MOST_RATINGS_IN_BLEND

    def scores(self, users: Indices) -> DenseScores:
        return DenseScores(users, (self._users[users] @ self._items.T).astype(np.float32), self._columns)
