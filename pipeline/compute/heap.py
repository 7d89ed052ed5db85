"""The best few of many scores: a bounded heap with its worst entry on top."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nightrec.pipeline.compute.intrinsics import prefetch
from nightrec.pipeline.compute.kernels import inlined

# Scores are ranked to this precision, so that the last bit of a sum cannot break a true tie.
PRECISION = 1e-10
# Infinite scores get this key, or its negative.
_LARGEST_KEY = 2.0**62

# Among equal keys the lower index wins. `value` and `overlap` are only carried along.
ENTRY = np.dtype([("key", "i8"), ("value", "f8"), ("index", "i4"), ("overlap", "i4")], align=True)
type Heap = NDArray[Any]


@inlined
def bar(heap: Heap, size: int, floor: float) -> float:
    """A score below this cannot get in, if none below `floor` is wanted."""
    is_open = size < len(heap) or heap[0].key == -_LARGEST_KEY
    return floor if is_open else max(floor, (heap[0].key - 0.75) * PRECISION)


@inlined
def fetch(heap: Heap) -> None:
    """Ask memory for a heap's top all at once. An offer would wait for it level by level."""
    for place in range(0, min(len(heap), 64), 2):
        prefetch(heap, place)


@inlined
def would_keep(heap: Heap, size: int, score: float, index: int) -> bool:
    return size < len(heap) or not _beats(heap[0], _key(score), index)


@inlined
def offer(heap: Heap, size: int, score: float, index: int, value: float, overlap: int) -> int:
    """Keep the entry if it is among the best so far, and return the heap's new size."""
    key = _key(score)
    if size < len(heap):
        place = size
        size += 1
        while place > 0 and _beats(heap[(place - 1) >> 1], key, index):
            _copy(heap[(place - 1) >> 1], heap[place])
            place = (place - 1) >> 1
    elif would_keep(heap, size, score, index):
        place = _make_room(heap, size, key, index)
    else:
        return size
    _write(heap[place], key, index, value, overlap)
    return size


@inlined
def sort_best_first(heap: Heap, size: int) -> None:
    for last in range(size - 1, 0, -1):
        key, index, value, overlap = heap[last].key, heap[last].index, heap[last].value, heap[last].overlap
        _copy(heap[0], heap[last])
        _write(heap[_make_room(heap, last, key, index)], key, index, value, overlap)


@inlined
def _make_room(heap: Heap, size: int, key: int, index: int) -> int:
    """Drop the top entry, and return the place where a new one belongs."""
    # Unsigned throughout, so that Numba need not allow for negative indices.
    one, last = np.uint64(1), np.uint64(size - 1)
    place, child = np.uint64(0), one
    while child <= last:
        sibling = min(child + one, last)
        child += np.uint64(_beats(heap[child], heap[sibling].key, heap[sibling].index))
        if _beats(heap[child], key, index):
            break
        _copy(heap[child], heap[place])
        place, child = child, child + child + one
    return np.int64(place)  # type: ignore[return-value]


@inlined
def level(score: float) -> float:
    """Scores on one level tie."""
    return np.rint(min(max(score * (1 / PRECISION), -_LARGEST_KEY), _LARGEST_KEY))  # type: ignore[no-any-return]


@inlined
def _key(score: float) -> int:
    return int(level(score))


@inlined
def _beats(entry: Any, key: int, index: int) -> bool:
    # One comparison: a branch here would be mispredicted half of the time.
    return entry.key + (entry.index < index) > key  # type: ignore[no-any-return]


@inlined
def _write(entry: Any, key: int, index: int, value: float, overlap: int) -> None:
    entry.key, entry.index, entry.value, entry.overlap = key, index, value, overlap


@inlined
def _copy(source: Any, target: Any) -> None:
    """Numba assigns a whole record byte by byte."""
    _write(target, source.key, source.index, source.value, source.overlap)
