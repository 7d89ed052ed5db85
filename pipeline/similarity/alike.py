"""Each item's nearest items by their text and features."""

import numpy as np
from scipy.sparse import csr_array

from nightrec.pipeline.arrays import keep_entries
from nightrec.pipeline.compute.blocks import Compute
from nightrec.pipeline.similarity.engine import AllPairs, Search

# More neighbours reach further, and cost time for every source of every user.
_NEIGHBORS = 100
# The commonest terms say least and cost most, so they are left out until an item meets this many others.
_MEETINGS_PER_ITEM = 20_000


def find_alike(words: csr_array, compute: Compute) -> csr_array:
    """Cosines of TF-IDF vectors."""
    count = words.shape[0]
    if not words.nnz:
        return csr_array((count, count))
    holders = np.bincount(words.indices).astype(np.float64)
    rising = np.sort(holders[holders > 0])
    most = rising[max(np.searchsorted(np.cumsum(rising**2), _MEETINGS_PER_ITEM * count) - 1, 0)]
    rare = keep_entries(words, holders[words.indices] <= most)
    return AllPairs(rare, [Search("cosine", _NEIGHBORS)], norms=(np.ones(count),) * 2).matrix(compute)
