"""An item scores the sum of its scores as a neighbour of each item that the user liked.

An average would put obscure items with one like first.
"""

from collections.abc import Sequence

from nightrec.pipeline.models.links import LinkModel
from nightrec.pipeline.models.model import Context
from nightrec.pipeline.settings import Knn, Settings
from nightrec.pipeline.similarity.engine import AllPairs, Search
from nightrec.pipeline.similarity.measures import MEASURES, Needs


def knn_search(knn: Knn, settings: Settings) -> Search:
    return Search(knn.measure, knn.neighbors, settings.similarity.min_overlap, settings.similarity.shrinkage)


def without_values(context: Context, search: Search) -> str | None:
    is_idle = MEASURES[search.measure].needs is Needs.VALUES and not context.history.data.has_values
    return f"{search.measure} needs ratings, and the data has only purchases" if is_idle else None


class ItemKnn(LinkModel):
    uses_times = False

    def __init__(self, context: Context, search: Search) -> None:
        data, neighbors = context.history.data, context.neighbors.get("item_knn")
        if neighbors is None:
            neighbors = AllPairs(data.ratings.T, [search], data.listable).matrix(context.compute)
        super().__init__(context.history, data.likes, neighbors)

    @classmethod
    def configs(cls, settings: Settings) -> Sequence[Search]:
        return [knn_search(settings.item_knn, settings)]

    @classmethod
    def obstacle(cls, context: Context, search: Search) -> str | None:
        return without_values(context, search)
