"""Lists from nearest neighbours. Scores are sums: an average would put obscure items with one like first."""

from scipy.sparse import csr_array

from nightrec.pipeline.arrays import Indices
from nightrec.pipeline.ranking.scores import ProductScores
from nightrec.pipeline.similarity.engine import AllPairs

_BYTES_PER_USER = 4096


class ItemKnn:
    """An item scores the sum of its scores as a neighbour of each item that the user liked."""

    bytes_per_user = _BYTES_PER_USER

    def __init__(self, likes: csr_array, neighbors: csr_array) -> None:
        self._likes, self._neighbors = likes, neighbors

    def scores(self, users: Indices) -> ProductScores:
        return ProductScores(users, self._likes[users], self._neighbors)


class UserKnn:
    """An item scores the sum of the scores of the user's neighbours who liked it."""

    bytes_per_user = _BYTES_PER_USER

    def __init__(self, likes: csr_array, neighbors: csr_array | AllPairs) -> None:
        """Given a search in place of its result, only the users that are scored have neighbours found."""
        self._likes, self._neighbors = likes, neighbors

    def scores(self, users: Indices) -> ProductScores:
        if isinstance(self._neighbors, AllPairs):
            neighbors = self._neighbors.block(users)[0].to_matrix(self._likes.shape[0])
        else:
            neighbors = self._neighbors[users]
        return ProductScores(users, neighbors, self._likes)
