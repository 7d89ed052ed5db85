"""What links between items say of a user's candidates. Most models are such links."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from nightrec.pipeline.arrays import Floats, Indices, Ragged
from nightrec.pipeline.compute.intrinsics import prefetch
from nightrec.pipeline.compute.kernels import kernel
from nightrec.pipeline.dataset.history import History, Sources, fading
from nightrec.pipeline.models.model import Model
from nightrec.pipeline.ranking.lists import Lists
from nightrec.pipeline.ranking.scores import ProductScores
from nightrec.pipeline.reasons.causes import by_links
from nightrec.pipeline.reasons.wording import Reasons

# In a user's occasions. The ranker weighs all of their history, the recent part and the very last.
_HALF_LIVES = np.inf, 6, 0.7
_LOOK_AHEAD = 3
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
    place_of, hits = np.full(width, -1, np.int16), np.empty(width + 1, np.uint32)
    owned, last = sources.items.members, len(sources.items.members) - 1
    for row, user in enumerate(lists.users):
        if not lists.lengths[row]:
            continue
        total, recent, latest, strongest = found[0, row], found[1, row], found[2, row], found[3, row]
        for place in range(lists.lengths[row]):
            place_of[lists.items[row, place]] = place
        for entry in range(sources.items.starts[user], sources.items.starts[user + 1]):
            soon = links.starts[owned[min(entry + _LOOK_AHEAD, last)]]
            for ahead in range(0, 128, 16):
                prefetch(links.members, soon + ahead)
            strength, steps, count = sources.strengths[entry], sources.steps[entry], np.uint64(0)
            if strength == 0:
                continue
            # Few links lead to a candidate. Listing those with no branch is quicker than asking of each.
            for link in range(links.starts[owned[entry]], links.starts[owned[entry] + np.uint32(1)]):
                hits[count] = link
                count += np.uint64(place_of[links.members[link]] >= 0)
            for link in hits[:count]:
                at, weight = np.uint16(place_of[links.members[link]]), strength * weights[link]
                total[at] += weight
                recent[at] += weight * fades[1, steps]
                latest[at] += weight * fades[2, steps]
                strongest[at] = max(strongest[at], weight)
        for place in range(lists.lengths[row]):
            place_of[lists.items[row, place]] = -1
    return found
