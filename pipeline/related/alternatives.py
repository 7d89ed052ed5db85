"""`alternative`: what to offer in place of an item.

    score = likeness of text and features × (2 + likeness of audience) / 3 + likeness of audience / 20

So text decides, and the audience breaks its ties. Without text, the audience alone does.
"""

import numpy as np

from nightrec.pipeline.arrays import Indices
from nightrec.pipeline.models.graph_filter import GraphFilter, dots
from nightrec.pipeline.models.links import LinkModel
from nightrec.pipeline.models.model import Context
from nightrec.pipeline.ranking.candidates import CANDIDATES, best_of, nominate, width_for
from nightrec.pipeline.ranking.lists import Lists
from nightrec.pipeline.ranking.rules import Rules
from nightrec.pipeline.ranking.scores import ProductScores

NEEDS = "slim", "graph_filter"


class Alternatives:
    def __init__(self, context: Context, rules: Rules) -> None:
        slim, tastes = (context.fitted[name] for name in NEEDS)
        assert isinstance(slim, LinkModel)
        assert isinstance(tastes, GraphFilter)
        self._links, self._rules = (context.alike, slim.links), rules
        self._vectors = tastes.vectors
        self._lengths = np.sqrt(np.einsum("ij,ij->i", tastes.vectors, tastes.vectors)).clip(1e-6)

    def lists(self, items: Indices, length: int) -> Lists:
        by_text, by_audience = (ProductScores.of_rows(links, items) for links in self._links)
        lists = nominate(
            [(by_text, CANDIDATES), (by_audience, CANDIDATES // 2)], self._rules, width_for(length)
        )
        products = dots(
            self._vectors[items], self._vectors, lists.items, np.array([0, self._vectors.shape[1]])
        )[0]
        audience = (products / self._lengths[items, None] / self._lengths[lists.items]).clip(0, 1)
        scores = by_text.at(lists.items) * (2 + audience) / 3 + audience / 20
        return best_of(lists._replace(scores=scores), length, self._rules)
