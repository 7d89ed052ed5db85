"""Items that nobody has rated yet, by the features that they share with what a user liked."""

from scipy.sparse import csr_array

from nightrec.pipeline.compute.blocks import Compute
from nightrec.pipeline.models.history import History
from nightrec.pipeline.models.knn import ItemKnn
from nightrec.pipeline.similarity.engine import AllPairs, Search
from nightrec.pipeline.similarity.neighbors import neighbor_matrix

_NEIGHBORS = 20


def new_items(history: History, compute: Compute) -> ItemKnn:
    data = history.data
    is_new = data.listable & (history.item_sizes == 0)
    if not is_new.any():
        return ItemKnn(data.likes, csr_array((data.item_count, data.item_count)))
    pairs = AllPairs(data.features.sets, [Search("jaccard", _NEIGHBORS)], is_new)
    return ItemKnn(data.likes, neighbor_matrix((block for (block,) in pairs.run(compute)), data.item_count))
