"""From one row's sums with many others to its best neighbours."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from nightrec.pipeline.arrays import Floats, Indices
from nightrec.pipeline.compute.heap import Heap, bar, offer
from nightrec.pipeline.compute.kernels import inlined
from nightrec.pipeline.similarity.layout import Matrix
from nightrec.pipeline.similarity.measures import MEASURES, Measure, Needs
from nightrec.pipeline.similarity.pairs import careful_pair, quick_pair, width

# Pairs are screened this many at a time, a bit each. Arrays of pairs are padded to match.
BATCH = 64

# A search, for the kernels. `measure` is a position in MEASURES.
CRITERIA = np.dtype(
    [("measure", "i8"), ("keeps_all", "?"), ("min_overlap", "f8"), ("shrinkage", "f8")], align=True
)


class Others(NamedTuple):
    """The rows `first + offsets`, and their sums with the row in hand."""

    first: int
    offsets: Indices
    sums: Any
    sizes: Floats
    norms: Floats


def _compile(measure: Measure) -> Callable[..., int]:
    """Each measure gets a loop of its own, with its formula inside."""
    formula, needs, over_values = inlined(measure.formula), int(measure.needs), measure.needs is Needs.VALUES

    @inlined
    def screen(others: Others, start: int, size: float, norm: float, search: Any, least: float) -> Any:
        """A bit for each pair that may beat `least`. With no branch or division, this vectorises."""
        too_few, shrinkage = search.min_overlap - 0.5, search.shrinkage
        allowance = np.inf if search.keeps_all else 0.0
        hopeful = np.uint64(0)
        for bit in range(BATCH):
            place = np.uint64(start + bit)
            pair, doubtful = quick_pair(
                others.sums, place, size, others.sizes[place], norm * others.norms[place]
            )
            numerator, denominator = (1.0, 1.0) if over_values and doubtful else formula(pair)
            overlap = pair.valued if over_values else pair.overlap
            lead = numerator * overlap - least * (overlap + shrinkage) * denominator + allowance
            spare = overlap - too_few
            hopeful |= np.uint64((lead if lead < spare else spare) > 0) << np.uint64(bit)
        return hopeful

    @inlined
    def keep_best(
        matrix: Matrix, row: int, others: Others, count: int, search: Any, heap: Heap, kept: int, floor: float
    ) -> int:
        if width(others.sums) < needs:
            return kept  # never so; this spares the compiler the loop
        size, norm, least = matrix.sizes[row], matrix.norms_as_x[row], bar(heap, kept, floor)
        for start in range(0, count, BATCH):
            hopeful = screen(others, start, size, norm, search, least)
            while hopeful:
                place = np.uint64(start) + trailing_zeros(hopeful)
                hopeful &= hopeful - np.uint64(1)
                other = others.first + others.offsets[place]
                if other == row or not matrix.eligible[other]:
                    continue
                pair, doubtful = quick_pair(
                    others.sums, place, size, others.sizes[place], norm * others.norms[place]
                )
                if over_values and doubtful:
                    pair = careful_pair(matrix, row, other, pair)
                numerator, denominator = formula(pair)
                overlap = pair.valued if over_values else pair.overlap
                similarity = numerator / denominator if denominator > 0 else 0.0
                score = similarity * (overlap / (overlap + search.shrinkage))
                if score > least or search.keeps_all:
                    kept = offer(heap, kept, score, other, similarity, int(overlap))
                    least = bar(heap, kept, least)
        return kept

    return keep_best


def _by_position(functions: Sequence[Callable[..., int]]) -> Callable[..., int]:
    """A function whose first argument picks one of these. Unlike a table of functions, Numba can cache it."""
    first = functions[0]
    if len(functions) == 1:
        return inlined(lambda position, *rest: first(*rest))
    later = _by_position(functions[1:])
    return inlined(lambda position, *rest: later(position - 1, *rest) if position else first(*rest))


# Offers those of the first `count` others that beat `floor` to a heap of `kept` entries; gives its new size.
keep_best = _by_position([_compile(measure) for measure in MEASURES.values()])
