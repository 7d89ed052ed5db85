"""From two rows' ratings to their sums, and from the sums to a `Pair`."""

from typing import Any

import numpy as np

from nightrec.pipeline.arrays import Indices
from nightrec.pipeline.compute.intrinsics import prefetch
from nightrec.pipeline.compute.kernels import inlined
from nightrec.pipeline.similarity.layout import Matrix
from nightrec.pipeline.similarity.measures import Pair
from nightrec.pipeline.similarity.sums import add_polynomial, read

# A difference of sums this much smaller than the sums has lost too many digits to be trusted.
_CANCELLATION = 1e-5
_LOOK_AHEAD, _MEMBERS_AHEAD = 3, 256


@inlined
def add_row(matrix: Matrix, row: int, tile: int, sums: Any, met: Indices | None) -> int:
    """Add up the sums between `row` and each row of the tile.

    Given `met`, list there the rows that it shares a column with, and return how many they are.
    """
    count = np.uint64(0)
    starts, columns, one = matrix.starts[tile], matrix.rows.members, np.uint32(1)
    for entry in range(matrix.rows.starts[row], matrix.rows.starts[row + 1]):
        # The columns lie all over memory, and the processor cannot guess which come next.
        prefetch(starts, columns[min(entry + 2 * _LOOK_AHEAD, len(columns) - 1)])
        soon = columns[min(entry + _LOOK_AHEAD, len(columns) - 1)]
        first, last = np.int64(starts[soon]), np.int64(starts[soon + one])
        for ahead in range(0, _MEMBERS_AHEAD, 32):
            prefetch(matrix.members, min(first + ahead, last))
            if width(sums) > 1 and ahead % 64 == 0:
                prefetch(matrix.member_values, min(first + ahead, last))
        if_valued, if_missing = _terms(matrix.row_values[entry] * matrix.unit, matrix.unit)
        start, stop = starts[columns[entry]], starts[columns[entry] + one]
        others, ys = matrix.members[start:stop], matrix.member_values[start:stop]
        has_missing = matrix.has_missing
        for n in range(len(others)):
            other, y = others[n], ys[n]
            if met is not None:
                # A row met before is written too, then overwritten: that is quicker than a branch.
                met[count] = other
                count += np.uint64(not read(sums, other)[0] > 0)
            if has_missing and np.isnan(y):
                add_polynomial(sums, other, if_missing, 0.0)
            else:
                add_polynomial(sums, other, if_valued, y)
    return np.int64(count)  # type: ignore[return-value]


@inlined
def width(sums: Any) -> float:
    """A constant to the compiler, which drops whatever a narrower pass has no use for."""
    return read(sums, 0)[-2]  # type: ignore[no-any-return]


@inlined
def _terms(rating: float, u: float) -> Any:
    """What a shared column adds to each sum, as coefficients of y², y and 1, with y in units of `u`."""
    v, x, x_or_1 = (0.0, 0.0, 1.0) if np.isnan(rating) else (1.0, rating, rating)
    o = 0.0
    nothing = (o, o, o, o, o, o, o, o)
    # fmt: off
    #            overlap  dot         valued  Σx  Σx²    Σy     Σy²        Σxy
    if_valued = ((o,      o,          o,      o,  o,     o,     v * u * u, o),
                 (o,      x_or_1 * u, o,      o,  o,     v * u, o,         x * u),
                 (1.0,    o,          v,      x,  x * x, o,     o,         o))
    if_missing = (nothing, nothing, (1.0, x_or_1, o, o, o, o, o, o))
    # fmt: on
    return if_valued, if_missing


@inlined
def quick_pair(sums: Any, place: Any, size_x: float, size_y: float, norms: float) -> tuple[Pair, bool]:
    """The pair from its sums alone, and whether rounding makes that doubtful."""
    size_x, size_y = np.float64(size_x), np.float64(size_y)
    overlap, dot, n, x, xx, y, yy, xy, _, rounds = read(sums, place)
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
