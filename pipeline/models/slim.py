"""SLIM: each item is predicted from its nearest items, by a ridge regression with no negative weights.

It is EASE for the whole catalogue: time and memory grow with the items, not with their square.
"""

from functools import partial
from typing import ClassVar

import numpy as np
from scipy.sparse import csr_array

from nightrec.pipeline.arrays import Floats, Indices, Ragged, keep_entries, with_values
from nightrec.pipeline.compute.blocks import Compute
from nightrec.pipeline.compute.kernels import kernel
from nightrec.pipeline.dataset.history import pair_weights
from nightrec.pipeline.models.links import LinkModel, link_signals
from nightrec.pipeline.models.model import Context
from nightrec.pipeline.similarity.engine import AllPairs, Search

# More neighbours explain more, in time that grows with their square.
_NEIGHBORS = 120
# The penalty is this, plus this share of the item's count. More gives smoother weights.
_PENALTY, _DROPOUT = 60.0, 1.0
# Favours weights from well-known items to less known ones.
_POPULARITY_POWER = 0.1
# The weights hardly change after this many rounds.
_SWEEPS = 4


class Slim(LinkModel):
    nominations = 70
    signals: ClassVar = link_signals("slim", 0.8)

    def __init__(self, context: Context, config: None) -> None:
        history, touched = context.history, context.history.touched
        weights = pair_weights(np.diff(touched.indptr))
        counts = touched.T @ weights
        penalised = counts * (1 + _DROPOUT) + _PENALTY
        # With these values and norms the engine's cosine is XᵀX + Λ, scaled to have ones on its diagonal.
        norms = np.sqrt(penalised)
        rooted = with_values(touched, np.repeat(np.sqrt(weights), np.diff(touched.indptr)))
        near = AllPairs(rooted.T, [Search("cosine", _NEIGHBORS)], norms=(norms, norms)).matrix(
            context.compute
        )
        into = regress(near, near, context.compute)
        popularity = np.bincount(touched.indices, minlength=len(counts)).clip(1) ** _POPULARITY_POWER
        into.data *= (popularity / norms)[into.indices]
        into.data *= np.repeat(
            norms / popularity * history.like_shares * history.data.listable, np.diff(into.indptr)
        )
        links = keep_entries(into, into.data > 0).T.tocsr()
        super().__init__(history, history.ever, links)


def regress(near: csr_array, among: csr_array, compute: Compute) -> csr_array:
    """A weight for each entry of `near`, so that each row's neighbours together predict it.

    Both hold entries of a Gram matrix whose diagonal is 1. Items that `among` does not link are unrelated.
    """
    solve = partial(
        _solve,
        int(np.diff(near.indptr).max()),
        Ragged.of(near),
        near.data,
        Ragged.of(among),
        among.data.astype(np.float32),
    )
    weights = np.concatenate(list(compute.map_rows(solve, np.arange(near.shape[0]), 4 * _NEIGHBORS)))
    return keep_entries(with_values(near, weights.astype(np.float64)), weights > 0)


@kernel
def _solve(
    most: int, near: Ragged, cosines: Floats, among: Ragged, products: Floats, targets: Indices
) -> Floats:
    """By coordinate descent. No row of `near` is longer than `most`."""
    first = np.int64(near.starts[targets[0]])
    weights = np.zeros(near.starts[targets[-1] + 1] - first, np.float32)
    place_of = np.full(len(near.starts) - 1, most, np.uint16)  # other items go to a spare column
    gram, residuals = np.empty((most, most + 1), np.float32), np.empty(most, np.float32)
    for target in targets:
        start, stop = np.int64(near.starts[target]), np.int64(near.starts[target + 1])
        own, solved, size = near.members[start:stop], weights[start - first : stop - first], stop - start
        for place in range(size):
            place_of[own[place]], residuals[place] = place, cosines[start + place]
        for place in range(size):
            row = gram[place]
            for other in range(size):
                row[other] = 0
            for entry in range(among.starts[own[place]], among.starts[own[place] + 1]):
                row[place_of[among.members[entry]]] = products[entry]
            row[place] = 1
        for place in range(size):
            for other in range(place):
                gram[place, other] = gram[other, place] = max(gram[place, other], gram[other, place])
        for _ in range(_SWEEPS):
            for place in range(size):
                step = max(residuals[place], -solved[place])
                if step != 0:
                    solved[place] += step
                    row = gram[place]
                    for other in range(size):
                        residuals[other] -= step * row[other]
        for item in own:
            place_of[item] = most
    return weights
