"""RP3beta: the chance that a walk from an item, by way of one of its raters, ends at another.

    weight(i → j) = Σ_u 1 / (raters of i × ratings of u) / (raters of j)^β

The last term keeps best-sellers from winning everywhere.
"""

import numpy as np

from nightrec.pipeline.arrays import with_values
from nightrec.pipeline.models.links import LinkModel
from nightrec.pipeline.models.model import Context
from nightrec.pipeline.similarity.engine import AllPairs, Search

BETA = 0.5
# Or a pair of obscure items with one rater in common would outweigh everything else.
SHRINKAGE = 10.0
_NEIGHBORS = 100


class Rp3Beta(LinkModel):
    def __init__(self, context: Context, config: None) -> None:
        history = context.history
        data, touched = history.data, history.touched
        sizes, raters = np.diff(touched.indptr), np.bincount(touched.indices, minlength=data.item_count) * 1.0
        # With these values and norms, the engine's cosine is the weight.
        steps = with_values(touched, np.repeat(sizes, sizes) ** -0.5)
        pairs = AllPairs(
            steps.T,
            [Search("cosine", _NEIGHBORS, shrinkage=SHRINKAGE)],
            data.listable,
            norms=(raters, raters**BETA),
        )
        super().__init__(history, history.interests, pairs.matrix(context.compute))
