"""RP3beta: the chance that a walk from an item, by way of one of its raters, ends at another.

    weight(i → j) = Σ_u 1 / (raters of i × ratings of u) / (raters of j)^β

The last term keeps best-sellers from winning everywhere.
"""

import numpy as np

from nightrec.pipeline.arrays import with_values
from nightrec.pipeline.compute.blocks import Compute
from nightrec.pipeline.models.history import History
from nightrec.pipeline.models.knn import ItemKnn
from nightrec.pipeline.similarity.engine import AllPairs, Search
from nightrec.pipeline.similarity.neighbors import neighbor_matrix

BETA = 0.5
# Or a pair of obscure items with one rater in common would outweigh everything else.
SHRINKAGE = 10.0
_NEIGHBORS = 100


def rp3beta(history: History, compute: Compute) -> ItemKnn:
    data = history.data
    # With these values and norms, the engine's cosine is the weight.
    steps = with_values(data.ratings, np.repeat(history.user_sizes, history.user_sizes) ** -0.5)
    raters = history.item_sizes.astype(np.float64)
    pairs = AllPairs(
        steps.T,
        [Search("cosine", _NEIGHBORS, shrinkage=SHRINKAGE)],
        data.listable,
        norms=(raters, raters**BETA),
    )
    links = neighbor_matrix((block for (block,) in pairs.run(compute)), data.item_count)
    return ItemKnn(history.interests, links)
