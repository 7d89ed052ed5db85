"""From one row's sums with many others to its best neighbours.

A quick screen in the sums' own precision rules nearly all pairs out. The rest are scored in double precision.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from nightrec.pipeline.arrays import Floats, Indices
from nightrec.pipeline.compute.heap import PRECISION, bar, fetch, offer
from nightrec.pipeline.compute.intrinsics import BATCH, bits_above
from nightrec.pipeline.compute.kernels import inlined
from nightrec.pipeline.similarity.heaps import Heaps
from nightrec.pipeline.similarity.layout import Matrix
from nightrec.pipeline.similarity.measures import MEASURES, Measure, Needs
from nightrec.pipeline.similarity.pairs import careful_pair, quick_pair
from nightrec.pipeline.similarity.sums import ALL_SUMS, STRIP

# A search, for the kernels. `measure` is a position in MEASURES.
CRITERIA = np.dtype(
    [("measure", "i8"), ("over_values", "?"), ("keeps_all", "?"), ("min_overlap", "f8"), ("shrinkage", "f8")],
    align=True,
)
# The screen lowers the bar by far more than it can be out by rounding.
_LENIENCE = 1 - 1e-5
ABOVE_ZERO = PRECISION / 2
_LEADS = ALL_SUMS * STRIP


class Job(NamedTuple):
    searches: Any
    own: Heaps
    # The others are the rows from `first` up to `last`. If the job is mutual, `theirs` keep the best too.
    first: int
    last: int
    is_mutual: bool
    theirs: Heaps
    # Room to work in.
    offsets: Indices
    strips: Floats
    guesses: Floats  # per search
    floors: Floats


class Others(NamedTuple):
    """Some rows of a tile, and their sums with the row in hand."""

    offsets: Indices
    sums: Any
    sizes: Floats
    norms: Floats
    bars: Floats  # a row for each search, in which theirs start at `first_bar`
    first_bar: int


def _screen_of(measure: Measure) -> Callable[..., None]:
    """Each measure gets a loop of its own, with its formula inside."""
    formula, over_values = inlined(measure.formula), measure.needs is Needs.VALUES

    @inlined
    def screen(
        strip: Floats, count: int, sizes: Floats, norms: Floats, bars: Floats, own: Any, search: Any
    ) -> None:
        """Give each pair that may get into a heap a lead above 0. With no branch, this vectorises."""
        number, (size, norm, unit, least, penalty) = strip.dtype.type, own
        too_few, shrinkage, lenient = (
            number(search.min_overlap - 0.5),
            number(search.shrinkage),
            number(least * _LENIENCE),
        )
        allowance, certain = number(np.inf if search.keeps_all else 0), number(np.inf)
        for place in range(np.uint64(count)):
            pair, doubtful = quick_pair(
                strip, place, size, sizes[place], number(norm) * norms[place], unit, number
            )
            numerator, denominator = formula(pair)
            overlap = pair.valued if over_values else pair.overlap
            theirs = bars[place] + number(penalty)
            lead = (
                numerator * overlap
                - (theirs if theirs < lenient else lenient) * (overlap + shrinkage) * denominator
                + allowance
            )
            lead, spare = certain if over_values & doubtful else lead, overlap - too_few
            strip[np.uint64(_LEADS) + place] = lead if lead < spare else spare

    return screen


def _by_position(functions: Sequence[Callable[..., Any]]) -> Callable[..., Any]:
    """A function whose first argument picks one of these. Unlike a table of functions, Numba can cache it."""
    first = functions[0]
    if len(functions) == 1:
        return inlined(lambda position, *rest: first(*rest))
    later = _by_position(functions[1:])
    return inlined(lambda position, *rest: later(position - 1, *rest) if position else first(*rest))


_screen = _by_position([_screen_of(measure) for measure in MEASURES.values()])
_formula = _by_position([inlined(measure.formula) for measure in MEASURES.values()])


@inlined
def keep_best(
    matrix: Matrix,
    job: Job,
    position: int,
    number: int,
    first: int,
    others: Others,
    start: int,
    count: int,
    strip: Floats,
) -> None:
    """Offer the pairs of a strip, which are `count` of the others from `start`, to one search's heaps."""
    own, theirs, search = job.own, job.theirs, job.searches[number]
    row, slot = own.rows[position], position * len(job.searches) + number
    heap, sizes, norms = (
        own.entries[own.starts[slot] : own.starts[slot + 1]],
        others.sizes[start:],
        others.norms[start:],
    )
    size, norm = matrix.sizes[row], matrix.norms_as_x[row]
    least = bar(heap, own.kept[slot], max(job.floors[number], ABOVE_ZERO))
    is_mutual = job.is_mutual and matrix.eligible[row]
    bars = others.bars[number, (others.first_bar + start) * is_mutual :]
    facts = size, norm, matrix.unit, least, 0 if is_mutual else np.inf
    _screen(search.measure, strip, count, sizes, norms, bars, facts, search)
    is_cold = True
    for batch in range(0, count, BATCH):
        hopeful = bits_above(strip, _LEADS + batch, 0.0)
        while hopeful:
            place = np.uint64(batch) + trailing_zeros(hopeful)
            hopeful &= hopeful - np.uint64(1)
            other = first + others.offsets[np.uint64(start) + place]
            pair, doubtful = quick_pair(
                strip, place, size, sizes[place], norm * norms[place], matrix.unit, np.float64
            )
            if search.over_values and doubtful:
                pair = careful_pair(matrix, row, other, pair)
            numerator, denominator = _formula(search.measure, pair)
            overlap = pair.valued if search.over_values else pair.overlap
            similarity = numerator / denominator if denominator > 0 else 0.0
            score = similarity * (overlap / (overlap + search.shrinkage))
            if (score > least or search.keeps_all) and other != row and matrix.eligible[other]:
                if is_cold:
                    fetch(heap)
                    is_cold = False
                own.kept[slot] = offer(heap, own.kept[slot], score, other, similarity, int(overlap))
                least = bar(heap, own.kept[slot], least)
            if is_mutual and score > max(bars[place], ABOVE_ZERO):
                at = (other - job.first) * len(job.searches) + number
                their_heap = theirs.entries[theirs.starts[at] : theirs.starts[at + 1]]
                fetch(their_heap)
                theirs.kept[at] = offer(their_heap, theirs.kept[at], score, row, similarity, int(overlap))
                theirs.bars[number, other - job.first] = _LENIENCE * bar(their_heap, theirs.kept[at], 0.0)
