"""What a user has looked at, wished for or put in a cart, and has not bought."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from scipy.sparse import eye_array

from nightrec.pipeline.arrays import Floats, Indices
from nightrec.pipeline.compute.kernels import kernel
from nightrec.pipeline.dataset.log import INTERESTS, VIEW
from nightrec.pipeline.models.model import Context, Model
from nightrec.pipeline.ranking.lists import Lists
from nightrec.pipeline.ranking.scores import ProductScores
from nightrec.pipeline.reasons.wording import UNKNOWN, Reason, Reasons

# In the user's occasions: how far back its own list, and its nominations, look.
_HALF_LIFE = 40
# In the user's occasions, for the ranker's sums.
_SHORT, _LONG = 3.0, 30.0
_REASONS = (
    UNKNOWN,
    *map(
        Reason, ("You looked at this", "You saved this", "You put this in your cart", "This caught your eye")
    ),
)
_KINDS, _FACTS = len(INTERESTS), 5


class Viewed(Model):
    """The blend's ranker learns what each kind of interest is worth."""

    nominations = 100
    signals: ClassVar = {
        "views": 0,
        "views_lately": 1,
        "wishes": 0,
        "wishes_lately": 5,
        "carts": 2,
        "carts_lately": 5,
        "other_interest": 0,
        "other_interest_lately": 1,
        "just_viewed": 5,
        "is_viewed": 4,
        **dict.fromkeys(("steps_since_view", "days_since_view", "days_viewed", "viewers", "conversion"), 0),
    }
    absolute_signals = True
    fills_lists = False
    bytes_per_user = 16_384

    def __init__(self, context: Context, config: None) -> None:
        history, log = context.history, context.history.log
        assert history.viewed
        self._log = log.starts, log.items, log.kinds, log.occasions, log.days_ago
        self._sources = history.viewed.faded(_HALF_LIFE, history.data.item_count)
        self._same = eye_array(history.data.item_count, format="csr")
        viewers = np.bincount(history.viewed.items.members, minlength=history.data.item_count)
        self._facts = np.log1p(viewers), np.log((history.data.like_counts + 0.5) / (viewers + 3))

    @classmethod
    def obstacle(cls, context: Context, config: None) -> str | None:
        return None if context.history.viewed else "there are no views or other signs of interest"

    def scores(self, users: Indices) -> ProductScores:
        return ProductScores(users, self._sources[users], self._same)

    def describe(self, scores: ProductScores, candidates: Lists) -> Sequence[Floats]:
        own = np.log1p(_tally(self._log, candidates, self._same.shape[0]))
        return [*own, *(fact[candidates.items] for fact in self._facts)]

    def reasons(self, scores: ProductScores, lists: Lists) -> Reasons:
        views, wishes, carts, others = _tally(self._log, lists, self._same.shape[0])[: 2 * _KINDS : 2] > 0
        chosen = np.select([carts, wishes, views, others], [3, 2, 1, 4]).astype(np.int16)
        return Reasons(_REASONS, chosen, 0 * lists.items)


@kernel
def _tally(log: tuple[Indices, Indices, Indices, Indices, Floats], lists: Lists, item_count: int) -> Floats:
    """The signals that are about the pair, in their order."""
    starts, items, kinds, occasions, days_ago = log
    found = np.zeros((2 * _KINDS + _FACTS, len(lists.users), lists.items.shape[1]), np.float32)
    just, is_viewed, steps_since, days_since, span = found[2 * _KINDS :]
    place_of = np.full(item_count, -1, np.int16)
    for row, user in enumerate(lists.users):
        for place in range(lists.lengths[row]):
            place_of[lists.items[row, place]] = place
        latest = starts[user + 1] - 1
        for event in range(latest, starts[user] - 1, -1):
            place, kind, steps = (
                place_of[items[event]],
                kinds[event] - VIEW,
                occasions[latest] - occasions[event],
            )
            if place >= 0 and kind >= 0:
                days = days_ago[event] - days_ago[latest]
                if not is_viewed[row, place]:
                    is_viewed[row, place], steps_since[row, place], days_since[row, place] = 1, steps, days
                span[row, place] = days - days_since[row, place]
                just[row, place] += 0.5 ** (steps / _SHORT)
                found[2 * kind, row, place] += 1
                found[2 * kind + 1, row, place] += 0.5 ** (steps / _LONG)
        for place in range(lists.lengths[row]):
            place_of[lists.items[row, place]] = -1
    return found
