"""From two rows' ratings to their sums, from the sums to a `Pair`, and from that to a similarity."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pipeline.arrays import Floats, Indices, Mask, Ragged
from pipeline.compute.kernels import inlined
from pipeline.similarity.measures import MEASURES, Measure, Needs, Pair
from pipeline.similarity.sums import add_polynomial, read

# A difference of sums this much smaller than the sums has lost too many digits to be trusted.
_CANCELLATION = 1e-5


class Matrix(NamedTuple):
    """A matrix laid out for the kernel. NaN stands for a missing value."""

    rows: Ragged
    row_values: Floats
    # Column by column, the rows that have it. tile_starts[t, c] is where tile t's rows begin in column c.
    column_rows: Indices
    column_values: Floats
    tile_starts: Indices
    tile_size: int
    has_missing: bool
    sizes: Floats
    norms_as_x: Floats
    norms_as_y: Floats
    eligible: Mask


@inlined
def add_row(matrix: Matrix, row: int, tile: int, sums: Any) -> None:
    """Add up the sums between `row` and each row of the tile."""
    first = tile * matrix.tile_size
    starts, ends = matrix.tile_starts[tile], matrix.tile_starts[tile + 1]
    for entry in range(matrix.rows.starts[row], matrix.rows.starts[row + 1]):
        column = matrix.rows.members[entry]
        if_valued, if_missing = _terms(np.float64(matrix.row_values[entry]))
        others = matrix.column_rows[starts[column] : ends[column]]
        ys = matrix.column_values[starts[column] : ends[column]]
        if matrix.has_missing:
            for n in range(len(others)):
                if np.isnan(ys[n]):
                    add_polynomial(sums, others[n] - first, if_missing, 0.0)
                else:
                    add_polynomial(sums, others[n] - first, if_valued, ys[n])
        else:
            for n in range(len(others)):
                add_polynomial(sums, others[n] - first, if_valued, ys[n])


@inlined
def _terms(rating: Any) -> Any:
    """What a shared column adds to each sum, as coefficients of y², y and 1; and if y is missing."""
    v, x, x_or_1 = (0.0, 0.0, 1.0) if np.isnan(rating) else (1.0, rating, rating)
    o = 0.0
    nothing = (o, o, o, o, o, o, o, o)
    # fmt: off
    #            overlap  dot     valued  Σx  Σx²    Σy  Σy²  Σxy
    if_valued = ((o,      o,      o,      o,  o,     o,  v,   o),
                 (o,      x_or_1, o,      o,  o,     v,  o,   x),
                 (1.0,    o,      v,      x,  x * x, o,  o,   o))
    if_missing = (nothing, nothing, (1.0, x_or_1, o, o, o, o, o, o))
    # fmt: on
    return if_valued, if_missing


@inlined
def quick_pair(sums: Any, place: int, size_x: float, size_y: float, norms: float) -> tuple[Pair, bool]:
    """The pair from its sums alone, and whether rounding makes that doubtful."""
    overlap, dot, n, x, xx, y, yy, xy, rounds = read(sums, place)
    distance, spread_x, spread_y = xx + yy - 2 * xy, n * xx - x * x, n * yy - y * y
    is_flat = (spread_x < _CANCELLATION * n * xx) | (spread_y < _CANCELLATION * n * yy)
    doubtful = (rounds > 0) & ((distance < _CANCELLATION * (xx + yy)) | ((n > 1) & is_flat))
    return Pair(
        overlap, size_x, size_y, dot, norms, n, distance, spread_x, spread_y, n * xy - x * y
    ), doubtful


@inlined
def careful_pair(matrix: Matrix, row: int, other: int, quick: Pair) -> Pair:
    """Walk both rows again, by Welford's method: it subtracts no large sums, and a constant gives 0."""
    starts, columns = matrix.rows
    a, b = np.int64(starts[row]), np.int64(starts[other])
    n = distance = mean_x = mean_y = xx = yy = xy = 0.0
    while a < starts[row + 1] and b < starts[other + 1]:
        x, y = matrix.row_values[a], matrix.row_values[b]
        if columns[a] == columns[b] and not np.isnan(x + y):
            if n == 0:
                origin_x, origin_y = x, y
            n += 1
            distance += (x - y) ** 2
            step_x, step_y = x - origin_x - mean_x, y - origin_y - mean_y
            mean_x, mean_y = mean_x + step_x / n, mean_y + step_y / n
            weight = (n - 1) / n
            xx, yy, xy = xx + weight * step_x**2, yy + weight * step_y**2, xy + weight * step_x * step_y
        a, b = a + (columns[a] <= columns[b]), b + (columns[b] <= columns[a])
    return Pair(*quick[:6], distance, n * xx, n * yy, n * xy)


def _any_measure(measures: Sequence[Measure]) -> Callable[[int, Pair], tuple[float, float, float]]:
    """One compiled function for all the formulas. Unlike a table of functions, it can be inlined."""
    formula, over_values = inlined(measures[0].formula), measures[0].needs is Needs.VALUES

    @inlined
    def first(number: int, pair: Pair) -> tuple[float, float, float]:
        numerator, denominator = formula(pair)
        return numerator, denominator, pair.valued if over_values else pair.overlap

    if len(measures) == 1:
        return first
    later = _any_measure(measures[1:])
    return inlined(lambda number, pair: first(number, pair) if number == 0 else later(number - 1, pair))


# Takes a measure's position in MEASURES, and gives its numerator, its denominator and the overlap.
apply_measure = _any_measure(list(MEASURES.values()))
