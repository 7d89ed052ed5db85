"""One list to make for each user: the main one, or a shelf."""

from typing import NamedTuple

import numpy as np

from nightrec.pipeline.arrays import Floats
from nightrec.pipeline.ranking.candidates import best_of
from nightrec.pipeline.ranking.lists import Lists
from nightrec.pipeline.ranking.rules import Rules

# A shelf is chosen from this many candidates a place, besides the main list's. More cost time in proportion.
SPARES = 3


class Request(NamedTuple):
    rules: Rules
    length: int
    # Per item, what its score is multiplied by. None if all are 1.
    boosts: Floats | None = None

    @property
    def bands(self) -> list[Rules]:
        """Lifted, plain and buried items are found apart, or a boost could only reorder the usual few."""
        if self.boosts is None:
            return [self.rules]
        sides = np.sign(self.boosts - 1)
        return [self.rules.without(sides != side) for side in np.unique(sides[self.rules.listable])] or [
            self.rules
        ]

    def choose(self, candidates: Lists) -> Lists:
        if self.boosts is not None:
            candidates = candidates._replace(scores=candidates.scores * self.boosts[candidates.items])
        return best_of(candidates, self.length, self.rules)
