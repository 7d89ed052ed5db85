"""An item scores the sum of the scores of the user's neighbours who liked it."""

from collections.abc import Sequence

import numpy as np

from nightrec.pipeline.arrays import Indices, with_values
from nightrec.pipeline.models.item_knn import knn_search, without_values
from nightrec.pipeline.models.model import Context, Model
from nightrec.pipeline.ranking.scores import ProductScores
from nightrec.pipeline.settings import Settings
from nightrec.pipeline.similarity.engine import AllPairs, Search


class UserKnn(Model):
    uses_times = False
    bytes_per_user = 4096

    def __init__(self, context: Context, search: Search) -> None:
        data, known = context.history.data, context.neighbors.get("user_knn")
        # With a search in place of its result, only the users that are scored have neighbours found.
        self._likes, self._neighbors = (
            with_values(data.likes, np.ones(data.likes.nnz)),
            AllPairs(data.ratings, [search]) if known is None else known,
        )

    @classmethod
    def configs(cls, settings: Settings) -> Sequence[Search]:
        return [knn_search(settings.user_knn, settings)]

    @classmethod
    def obstacle(cls, context: Context, search: Search) -> str | None:
        return without_values(context, search) if context.pairs_users else "pairs of users are not computed"

    def scores(self, users: Indices) -> ProductScores:
        if isinstance(self._neighbors, AllPairs):
            neighbors = self._neighbors.block(users)[0].to_matrix(self._likes.shape[0])
        else:
            neighbors = self._neighbors[users]
        return ProductScores(users, neighbors, self._likes)
