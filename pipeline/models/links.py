"""What links between items say of a user's candidates. Most models are such links."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from nightrec.pipeline.arrays import Floats, Indices, Ragged
from nightrec.pipeline.compute.kernels import kernel
from nightrec.pipeline.dataset.history import History, Sources, fading
from nightrec.pipeline.models.model import Model
from nightrec.pipeline.ranking.lists import Lists
from nightrec.pipeline.ranking.scores import ProductScores
from nightrec.pipeline.reasons.causes import by_links
from nightrec.pipeline.reasons.wording import Reasons

# In a user's occasions. The ranker weighs all of their history, the recent part and the very last.
_HALF_LIVES = np.inf, 6, 0.7
_FADING = np.array([fading(half_life) for half_life in _HALF_LIVES])


class Evidence(NamedTuple):
    """Sums of the links from a user's items; and the strongest link, for a sum hides one that is decisive."""

    total: Floats
    recent: Floats
    last: Floats
    strongest: Floats


class LinkModel(Model):
    """An item scores the sum of its links from the user's items."""

    bytes_per_user = 4096

    def __init__(self, history: History, sources: csr_array, links: csr_array) -> None:
        self.sources, self.links = sources, links
        self._history = history

    def scores(self, users: Indices) -> ProductScores:
        return ProductScores(users, self.sources[users], self.links)

    def describe(self, scores: ProductScores, candidates: Lists) -> Sequence[Floats]:
        """The evidence of what the user took, then the recent sum over what they viewed."""
        taken, viewed = self._history.taken, self._history.viewed
        of_views = follow(viewed, self.links, candidates).recent if viewed else np.zeros(1)
        return [*follow(taken, self.links, candidates), of_views]

    def reasons(self, scores: ProductScores, lists: Lists) -> Reasons:
        return by_links(scores, self._history.likes, lists)


def link_signals(name: str, weight: float) -> dict[str, float]:
    return {
        name: weight,
        **{f"{name}_{part}": 0.0 for part in Evidence._fields[1:]},
        f"{name}_viewed": weight / 2,
    }


def follow(sources: Sources, links: csr_array, candidates: Lists) -> Evidence:
    return Evidence(*_follow(sources, _FADING, Ragged.of(links), links.data, links.shape[1], candidates))


@kernel
def _follow(
    sources: Sources, fades: Floats, links: Ragged, weights: Floats, width: int, lists: Lists
) -> Floats:
    found = np.zeros((4, len(lists.users), lists.items.shape[1]), np.float32)
    place_of = np.full(width, -1, np.int16)
    for row, user in enumerate(lists.users):
        for place in range(lists.lengths[row]):
            place_of[lists.items[row, place]] = place
        for entry in range(sources.items.starts[user], sources.items.starts[user + 1]):
            source, strength, steps = (
                sources.items.members[entry],
                sources.strengths[entry],
                sources.steps[entry],
            )
            for link in range(links.starts[source], links.starts[source + 1] if strength else 0):
                place = place_of[links.members[link]]
                if place >= 0:
                    weight = strength * weights[link]
                    for part in range(3):
                        found[part, row, place] += weight * fades[part, steps]
                    found[3, row, place] = max(found[3, row, place], weight)
        for place in range(lists.lengths[row]):
            place_of[lists.items[row, place]] = -1
    return found
