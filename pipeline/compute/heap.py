"""The best few of many scores: a bounded heap with its worst entry on top."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pipeline.compute.kernels import inlined

# Scores are ranked to this precision, so that the last bit of a sum cannot break a true tie.
PRECISION = 1e-10

# Among equal keys the lower index wins. `value` and `overlap` are only carried along.
ENTRY = np.dtype([("key", "f8"), ("value", "f8"), ("index", "i4"), ("overlap", "i4")], align=True)
Heap: TypeAlias = NDArray[Any]


@inlined
def rounded(score: float) -> float:
    return np.rint(score * (1 / PRECISION))  # type: ignore[no-any-return]


@inlined
def bar(heap: Heap, size: int, floor: float) -> float:
    """A score below this cannot get in, if none below `floor` is wanted."""
    return floor if size < len(heap) else max(floor, (heap[0].key - 0.75) * PRECISION)


@inlined
def would_keep(heap: Heap, size: int, score: float, index: int) -> bool:
    return size < len(heap) or not _beats(heap[0], rounded(score), index)


@inlined
def offer(heap: Heap, size: int, score: float, index: int, value: float, overlap: int) -> int:
    """Keep the entry if it is among the best so far, and return the heap's new size."""
    key = rounded(score)
    if size < len(heap):
        place = size
        size += 1
        while place > 0 and _beats(heap[(place - 1) >> 1], key, index):
            heap[place] = heap[(place - 1) >> 1]
            place = (place - 1) >> 1
    elif not would_keep(heap, size, score, index):
        return size
    else:
        place = _make_room(heap, size, key, index)
    _write(heap[place], key, index, value, overlap)
    return size


@inlined
def sort_best_first(heap: Heap, size: int) -> None:
    for last in range(size - 1, 0, -1):
        key, index, value, overlap = heap[last].key, heap[last].index, heap[last].value, heap[last].overlap
        heap[last] = heap[0]
        _write(heap[_make_room(heap, last, key, index)], key, index, value, overlap)


@inlined
def _make_room(heap: Heap, size: int, key: float, index: int) -> int:
    """Drop the top entry, and return the place where a new one belongs."""
    place, child = np.uint64(0), np.uint64(1)
    while child < size:
        sibling = min(child + np.uint64(1), np.uint64(size - 1))
        child += np.uint64(_beats(heap[child], heap[sibling].key, heap[sibling].index))
        if _beats(heap[child], key, index):
            break
        heap[place] = heap[child]
        place, child = child, child + child + np.uint64(1)
    return np.int64(place)  # type: ignore[return-value]


@inlined
def _beats(entry: Any, key: float, index: int) -> bool:
    # No short circuit: a branch here would be mispredicted half of the time.
    return (entry.key > key) | ((entry.key == key) & (entry.index < index))  # type: ignore[no-any-return]


@inlined
def _write(entry: Any, key: float, index: int, value: float, overlap: int) -> None:
    entry.key, entry.index, entry.value, entry.overlap = key, index, value, overlap
