"""What people rate soon after the items that a user rated last."""

from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack

from nightrec.pipeline.arrays import Floats, Indices, Ragged, entry_rows, pattern
from nightrec.pipeline.compute.heap import ENTRY, Heap, offer
from nightrec.pipeline.compute.kernels import kernel
from nightrec.pipeline.models.model import Context, LinkModel, without_times

# Two ratings of one user are linked when at most this many steps apart, more weakly for each step.
_REACH, _FADE = 10, 0.85
# "Just before" is evidence too, but less.
_BACKWARDS = 0.5
_NEIGHBORS = 100
_HALF_LIFE = 3
_SMOOTHING, _SOURCE_POWER, _TARGET_POWER = 5, -0.5, -0.3


class _Sequences(NamedTuple):
    """All ratings, user by user, oldest first."""

    users: Indices
    items: Indices
    places_of_item: Ragged
    as_source: Floats
    as_target: Floats


class Sequels(LinkModel):
    nominations = 40
    signals: ClassVar = {"sequels": 0.1}

    def __init__(self, context: Context, config: None) -> None:
        history, compute = context.history, context.compute
        data, timeline = history.data, history.timeline
        assert timeline
        users, items = entry_rows(data.ratings), np.empty_like(data.ratings.indices)
        items[data.ratings.indptr[1:][users] - 1 - timeline.steps_back] = data.ratings.indices
        places = Ragged.of(pattern(items, np.arange(len(items)), (data.item_count, len(items))))
        sizes = history.item_sizes + _SMOOTHING
        sequences = _Sequences(
            users, items, places, sizes**_SOURCE_POWER, sizes**_TARGET_POWER * data.listable
        )
        blocks = compute.split(
            np.arange(data.item_count), _NEIGHBORS * ENTRY.itemsize, history.item_sizes + 1.0
        )
        links = vstack(list(compute.map(partial(_link, sequences), blocks)), format="csr")
        super().__init__(history, history.as_matrix(history.fading_preference(_HALF_LIFE)), links)

    @classmethod
    def obstacle(cls, context: Context, config: None) -> str | None:
        return without_times(context)


def _link(sequences: _Sequences, sources: Indices) -> csr_array:
    heaps = np.empty((len(sources), _NEIGHBORS), ENTRY)
    counts = _find_followers(sequences, sources, heaps)
    kept = heaps[np.arange(_NEIGHBORS) < counts[:, None]]
    parts = kept["value"].copy(), kept["index"].copy(), np.append(0, np.cumsum(counts)).astype(np.int32)
    return csr_array(parts, shape=(len(sources), len(sequences.as_target)))


@kernel
def _find_followers(sequences: _Sequences, sources: Indices, heaps: Heap) -> Indices:
    users, items, (starts, places), as_source, as_target = sequences
    totals, met = np.zeros(len(as_target)), np.empty(len(as_target), np.int64)
    counts = np.zeros(len(sources), np.int64)
    for row, source in enumerate(sources):
        found = 0
        for place in places[starts[source] : starts[source + 1]]:
            for direction, strength in ((1, 1.0), (-1, _BACKWARDS)):
                for step in range(1, _REACH + 1):
                    other = np.int64(place) + direction * step
                    if not 0 <= other < len(users) or users[other] != users[place]:
                        break
                    strength *= _FADE
                    met[found] = items[other]
                    found += totals[items[other]] == 0
                    totals[items[other]] += strength
        for item in met[:found]:
            weight, totals[item] = totals[item] * as_source[source] * as_target[item], 0
            if weight > 0:
                counts[row] = offer(heaps[row], counts[row], weight, item, weight, 0)
    return counts
