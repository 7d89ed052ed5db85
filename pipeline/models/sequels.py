"""What people take soon after the items that a user took, or looked at, last."""

from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from nightrec.pipeline.arrays import Floats, Indices, Ragged, from_lists, pattern
from nightrec.pipeline.compute.blocks import Compute
from nightrec.pipeline.compute.heap import ENTRY, Heap, offer
from nightrec.pipeline.compute.intrinsics import prefetch
from nightrec.pipeline.compute.kernels import kernel
from nightrec.pipeline.dataset.history import History
from nightrec.pipeline.dataset.log import DISLIKE
from nightrec.pipeline.models.links import LinkModel, link_signals
from nightrec.pipeline.models.model import Context

# Two events of one user are linked when at most this many steps apart, more weakly for each step. A longer
# reach finds more links, and blurs the order.
_REACH, _FADE = 10, 0.85
# "Just before" is evidence too, but less.
_BACKWARDS = 0.5
# More links reach rarer items, and cost time for every source of every user.
_NEIGHBORS = 100
# In the user's occasions.
_HALF_LIFE = 3
# Best-sellers follow everything, so counts are divided by these powers of the smoothed totals.
_SMOOTHING, _SOURCE_POWER, _TARGET_POWER = 5, -0.5, -0.3
_LOOK_AHEAD = 4


class _Sequences(NamedTuple):
    """Users' events, one user after another, oldest first."""

    users: Indices
    items: Indices
    places_of_item: Ragged
    as_source: Floats
    as_target: Floats


class Sequels(LinkModel):
    nominations = 60
    signals: ClassVar = link_signals("sequels", 0.4)

    def __init__(self, context: Context, config: None) -> None:
        history = context.history
        super().__init__(history, history.lately(_HALF_LIFE), _links(history, context.compute))

    @classmethod
    def obstacle(cls, context: Context, config: None) -> str | None:
        return None if context.history.clock else "too few ratings have a time of their own"


def _links(history: History, compute: Compute) -> csr_array:
    log, data = history.log, history.data
    users = log.users
    counts = (log.kinds >= 0) & (log.kinds != DISLIKE) & (users < data.user_count)
    # Looking at an item again and again, or playing it, is one step.
    counts[1:] &= (log.items[1:] != log.items[:-1]) | (users[1:] != users[:-1])
    users, items = users[counts], log.items[counts]
    places = Ragged.of(pattern(items, np.arange(len(items), dtype=np.int32), (data.item_count, len(items))))
    sizes = np.diff(places.starts) + float(_SMOOTHING)
    sequences = _Sequences(users, items, places, sizes**_SOURCE_POWER, sizes**_TARGET_POWER * data.listable)
    blocks = compute.split(np.arange(data.item_count), _NEIGHBORS * ENTRY.itemsize, 2 * _REACH * sizes)
    return vstack(list(compute.map(partial(_link, sequences), blocks)), format="csr")


def _link(sequences: _Sequences, sources: Indices) -> csr_array:
    heaps = np.empty((len(sources), _NEIGHBORS), ENTRY)
    counts = _find_followers(sequences, sources, heaps)
    kept = heaps[np.arange(_NEIGHBORS) < counts[:, None]]
    return from_lists(counts, kept["index"].copy(), kept["value"].copy(), len(sequences.as_target))


@kernel
def _find_followers(sequences: _Sequences, sources: Indices, heaps: Heap) -> Indices:
    users, items, (starts, places), as_source, as_target = sequences
    totals, met = np.zeros(len(as_target)), np.empty(len(as_target) + 1, np.int64)
    counts = np.zeros(len(sources), np.int64)
    for row, source in enumerate(sources):
        found, turns, user = 0, 0, -1
        for entry in range(starts[source], starts[source + 1]):
            # An item's events lie all over the log, and the processor cannot guess which come next.
            place, soon = places[entry], np.int64(places[min(entry + _LOOK_AHEAD, len(places) - 1)])
            for near in range(soon - _REACH, soon + _REACH + 1, _REACH):
                prefetch(users, near)
                prefetch(items, near)
            # One user's hundredth purchase of it says less than another's first.
            turns, user = turns + 1 if users[place] == user else 1, users[place]
            for direction, strength in ((1, 1.0 / turns), (-1, _BACKWARDS / turns)):
                for step in range(1, _REACH + 1):
                    other = np.int64(place) + direction * step
                    if not 0 <= other < len(users) or users[other] != user:
                        break
                    strength *= _FADE
                    met[found] = items[other]
                    found += totals[items[other]] == 0
                    totals[items[other]] += strength
        for item in met[:found]:
            weight, totals[item] = totals[item] * as_source[source] * as_target[item], 0
            if weight > 0 and item != source:
                counts[row] = offer(heaps[row], counts[row], weight, item, weight, 0)
    return counts
