"""More that EASE's weights say about a candidate than its score, in one pass over them.

The score is a sum, which cannot tell many weak links from one that is decisive, such as to a sequel.
"""

import numpy as np

from nightrec.pipeline.arrays import Floats, Indices, Ragged
from nightrec.pipeline.compute.kernels import kernel
from nightrec.pipeline.models.ease import Ease
from nightrec.pipeline.models.history import History

LINK_SIGNALS = ("ease_of_opinions", "ease_of_latest", "strongest_link", "strongest_link_back")
# In ratings by the user.
_LATEST_HALF_LIFE = 12


class Links:
    def __init__(self, history: History, ease: Ease) -> None:
        self._ease, self._rated = ease, Ragged.of(history.data.ratings)
        latest = history.fading_keenness(_LATEST_HALF_LIFE) if history.timeline else 0 * history.keenness
        self._strengths = history.opinions, latest, history.keenness

    def signals(self, users: Indices, items: Indices) -> dict[str, Floats]:
        ease = self._ease
        found = _follow(
            self._rated, self._strengths, ease.weights, ease.skew, ease.columns.of_item, users, items
        )
        return dict(zip(LINK_SIGNALS, found, strict=True))


@kernel
def _follow(
    rated: Ragged,
    strengths: tuple[Floats, Floats, Floats],
    weights: Floats,
    skew: Floats,
    column_of: Indices,
    users: Indices,
    items: Indices,
) -> Floats:
    width = items.shape[1]
    found = np.zeros((4, len(users), width), np.float32)
    columns, links = np.empty(width, np.uint32), np.empty(width, np.float32)
    for row, user in enumerate(users):
        of_opinions, of_latest, strongest, back = found[0, row], found[1, row], found[2, row], found[3, row]
        for place in range(width):
            columns[place] = max(column_of[items[row, place]], 0)
        for entry in range(rated.starts[user], rated.starts[user + 1]):
            source = column_of[rated.members[entry]]
            if source < 0:
                continue
            opinion, latest, keenness = strengths[0][entry], strengths[1][entry], strengths[2][entry]
            outgoing, backwards = weights[source], keenness * skew[source]
            for place in range(width):
                links[place] = outgoing[columns[place]]
            for place in range(width):
                of_opinions[place] += opinion * links[place]
                of_latest[place] += latest * links[place]
                strongest[place] = max(strongest[place], keenness * links[place])
                back[place] = max(back[place], backwards * links[place])
        for place in range(width):
            back[place] /= skew[columns[place]]
            if column_of[items[row, place]] < 0:
                found[:, row, place] = 0
    return found
