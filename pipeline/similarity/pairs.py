"""From two rows' ratings to their sums, and from the sums to a `Pair`."""

from functools import cache
from itertools import product
from typing import Any

import numpy as np

from nightrec.pipeline.arrays import Floats, Indices
from nightrec.pipeline.compute.intrinsics import prefetch
from nightrec.pipeline.compute.kernels import inlined
from nightrec.pipeline.similarity.layout import Matrix
from nightrec.pipeline.similarity.measures import Pair
from nightrec.pipeline.similarity.sums import STRIP, add_polynomial, add_record, width, zeroed_sums

# A difference of sums this much smaller than the sums has lost too many digits to be trusted.
_CANCELLATION = 1e-5
# Below this, single precision also holds the products and differences of whole sums exactly.
_EXACT_PRODUCTS = np.float32(2**22)
# With ratings of up to this many steps, sums of two bytes last for a hundred entries.
SMALL = 18
_LOOK_AHEAD, _MEMBERS_AHEAD = 3, 128


@inlined
def add_entries(
    matrix: Matrix, first: int, last: int, tile: int, sums: Any, table: Any, met: Indices | None
) -> int:
    """Add up the sums between these entries of a row and each row of the tile.

    Given `met`, list there the rows that they share a column with, and return how many those are.
    """
    count, values_per_line = np.uint64(0), 64 // matrix.member_values.itemsize
    starts, columns, one = matrix.starts[tile], matrix.rows.members, np.uint32(1)
    for entry in range(first, last):
        # The columns lie all over memory, and the processor cannot guess which come next.
        prefetch(starts, columns[min(entry + 2 * _LOOK_AHEAD, len(columns) - 1)])
        soon = starts[columns[min(entry + _LOOK_AHEAD, len(columns) - 1)]]
        for ahead in range(0, _MEMBERS_AHEAD, 32):
            prefetch(matrix.members, soon + ahead)
        for ahead in range(0, _MEMBERS_AHEAD * (width(sums) > 1), values_per_line):
            prefetch(matrix.member_values, soon + ahead)
        if_valued, if_missing = _terms(np.float64(matrix.row_values[entry]), 1 / matrix.unit)
        start, stop = starts[columns[entry]], starts[columns[entry] + one]
        others, ys = matrix.members[start:stop], matrix.member_values[start:stop]
        has_missing, in_table = (
            matrix.has_missing,
            (int(matrix.row_values[entry]) + SMALL) * (2 * SMALL + 1) + SMALL,
        )
        for n in range(len(others)):
            other, y = others[n], ys[n]
            if met is not None:
                # A row met before is written too, then overwritten: that is quicker than a branch.
                met[count] = other
                count += np.uint64(not sums[other].sums[0] > 0)
            if table is not None and width(sums) > 1:
                add_record(sums, other, table, in_table + np.int64(y))
            elif has_missing and np.isnan(y):
                add_polynomial(sums, other, if_missing, 0.0)
            else:
                add_polynomial(sums, other, if_valued, y)
    return np.int64(count)  # type: ignore[return-value]


@cache
def table_of_terms(count: int) -> Any:
    """What each two small whole ratings add to the sums: looking that up is quicker than working it out."""
    table, steps = zeroed_sums((2 * SMALL + 1) ** 2, count, np.int16), range(-SMALL, SMALL + 1)
    for place, (x, y) in enumerate(product(steps, steps)):
        table["sums"][place] = np.polyval(_terms.py_func(x, 1)[0], y)[:count]  # type: ignore[attr-defined]
    return table


@inlined
def _terms(rating: float, one: float) -> Any:
    """What a shared column adds to each sum, as coefficients of y², y and 1. A rating of 1 is `one`."""
    v, x, x_or_1 = (0.0, 0.0, one) if np.isnan(rating) else (1.0, rating, rating)
    o = 0.0
    nothing = (o, o, o, o, o, o, o, o)
    # fmt: off
    #            overlap  dot     valued  Σx  Σx²    Σy  Σy²  Σxy
    if_valued = ((o,      o,      o,      o,  o,     o,  v,   o),
                 (o,      x_or_1, o,      o,  o,     v,  o,   x),
                 (1.0,    o,      v,      x,  x * x, o,  o,   o))
    # fmt: on
    return if_valued, (nothing, nothing, (1.0, x_or_1 * one, o, o, o, o, o, o))


@inlined
def quick_pair(
    strip: Floats, place: Any, size_x: float, size_y: float, norms: float, unit: float, number: Any
) -> tuple[Pair, bool]:
    """The pair from its sums alone, in the precision of `number`, and whether rounding puts it in doubt."""
    square, step = number(unit * unit), np.uint64(STRIP)
    overlap, dot = number(strip[place]), number(strip[place + step])
    n, x = number(strip[place + np.uint64(2 * STRIP)]), number(strip[place + np.uint64(3 * STRIP)])
    xx, y = number(strip[place + np.uint64(4 * STRIP)]), number(strip[place + np.uint64(5 * STRIP)])
    yy, xy = number(strip[place + np.uint64(6 * STRIP)]), number(strip[place + np.uint64(7 * STRIP)])
    distance, spread_x, spread_y = xx + yy - xy - xy, n * xx - x * x, n * yy - y * y
    if np.finfo(strip.dtype).bits == 64:
        is_flat = (spread_x < _CANCELLATION * n * xx) | (spread_y < _CANCELLATION * n * yy)
        doubtful = (distance < _CANCELLATION * (xx + yy)) | ((n > 1) & is_flat)
    else:  # single precision is only chosen for ratings whose sums it holds exactly
        doubtful = (np.finfo(number).bits == 32) & (n * (xx + yy) > _EXACT_PRODUCTS)
    sets = overlap, number(size_x), number(size_y), dot * square, number(norms), n
    return Pair(*sets, distance * square, spread_x, spread_y, n * xy - x * y), doubtful


@inlined
def careful_pair(matrix: Matrix, row: int, other: int, quick: Pair) -> Pair:
    """Walk both rows again, by Welford's method: it subtracts no large sums, and a constant gives 0."""
    starts, columns = matrix.rows
    a, b = np.int64(starts[row]), np.int64(starts[other])
    n = distance = mean_x = mean_y = xx = yy = xy = 0.0
    while a < starts[row + 1] and b < starts[other + 1]:
        x, y = matrix.row_values[a] * matrix.unit, matrix.row_values[b] * matrix.unit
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
