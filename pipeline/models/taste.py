"""How well an item's features match those of the items that a user went for."""

import numpy as np

from nightrec.pipeline.arrays import Floats, Indices, Ragged, entry_rows, with_values
from nightrec.pipeline.compute.kernels import kernel
from nightrec.pipeline.dataset.history import History


class FeatureTaste:
    """Each item is a unit vector in which rare features weigh more, and a user is the sum of theirs."""

    def __init__(self, history: History) -> None:
        outcomes = history.data.features.outcomes
        holders = np.bincount(outcomes.indices, minlength=outcomes.shape[1])
        rarity = np.log((outcomes.shape[0] + 2) / (holders + 1))[outcomes.indices]
        items = entry_rows(outcomes)
        self._vectors = with_values(outcomes, rarity / np.sqrt(np.bincount(items, rarity**2))[items])
        self._interests = history.interests

    def match(self, users: Indices, items: Indices) -> Floats:
        """The dot product of each user with a row of items."""
        tastes, vectors = self._interests[users] @ self._vectors, self._vectors
        return _dots(
            Ragged.of(tastes), tastes.data, Ragged.of(vectors), vectors.data, items, vectors.shape[1]
        )


@kernel
def _dots(
    tastes: Ragged, strengths: Floats, vectors: Ragged, weights: Floats, items: Indices, outcome_count: int
) -> Floats:
    dots, taste = np.zeros(items.shape), np.zeros(outcome_count)
    for row in range(len(items)):
        own = range(tastes.starts[row], tastes.starts[row + 1])
        for entry in own:
            taste[tastes.members[entry]] = strengths[entry]
        for place, item in enumerate(items[row]):
            for entry in range(vectors.starts[item], vectors.starts[item + 1]):
                dots[row, place] += weights[entry] * taste[vectors.members[entry]]
        for entry in own:
            taste[tastes.members[entry]] = 0
    return dots
