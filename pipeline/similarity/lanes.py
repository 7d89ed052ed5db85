"""A second way to the overlap and the dot product, for dense matrices of ratings that fit a byte.

Many rows are spread out side by side, a lane each. Every other row then takes one vector step per entry
for all of them at once. That is more arithmetic than visiting only the shared columns, but it stays in the
processor's registers.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from nightrec.pipeline.arrays import Indices
from nightrec.pipeline.compute.kernels import inlined
from nightrec.pipeline.similarity.layout import Matrix
from nightrec.pipeline.similarity.measures import Needs
from nightrec.pipeline.similarity.sums import clear, zeroed_sums

LANES = {Needs.OVERLAP: 128, Needs.DOT: 64}
COUNTERS: dict[Needs, Any] = {Needs.OVERLAP: np.uint8, Needs.DOT: np.int16}


class Lanes(NamedTuple):
    # Columns × lanes: 2x + 1 for each entry, so that the lowest bit tells a rating of 0 from none.
    side_by_side: Indices
    counters: Indices
    entries_at_once: int  # as many as the counters can take without overflowing
    totals: Any

    @classmethod
    def of(cls, matrix: Matrix, width: Needs, precision: Any, entries_at_once: int) -> Lanes:
        side_by_side = np.zeros((matrix.starts.shape[1], LANES[width]), np.int8)
        counters = np.zeros((width, LANES[width]), COUNTERS[width])
        return cls(side_by_side, counters, entries_at_once, zeroed_sums(LANES[width], width, precision))


@inlined
def spread(matrix: Matrix, group: Indices, lanes: Lanes, present: bool) -> None:
    for lane, row in enumerate(group):
        for entry in range(matrix.rows.starts[row], matrix.rows.starts[row + 1]):
            lanes.side_by_side[matrix.rows.members[entry], lane] = present * (
                2 * matrix.row_values[entry] + 1
            )


@inlined
def add_other(matrix: Matrix, other: int, lanes: Lanes, sums: Any, place: int) -> None:
    """Set sums[lane, place] to the sums between each lane's row and `other`."""
    side_by_side, counters, at_once, totals = lanes
    end = np.int64(matrix.rows.starts[other + 1])
    for start in range(np.int64(matrix.rows.starts[other]), end, at_once):
        stop = min(start + at_once, end)
        _count(totals, side_by_side, matrix.rows.members[start:stop], matrix.row_values[start:stop], counters)
        for lane in range(len(totals)):
            own = totals[lane].sums
            for number in range(len(own)):
                own[number] += np.float32(counters[number, lane])
    for lane in range(len(totals)):
        own, kept = totals[lane].sums, sums[lane, np.uint64(place)].sums
        for number in range(len(own)):
            kept[number] = own[number]
    for lane in range(len(totals)):
        clear(totals, lane)


@intrinsic  # type: ignore[untyped-decorator]
def _count(_: Any, sums: Any, side_by_side: Any, columns: Any, ys: Any, counters: Any) -> Any:
    """Set counters[0] to each lane's overlap with these entries and, if `sums` has room, [1] to Σxy."""
    width = sums.dtype.typeof("sums").shape[0]
    lanes = LANES[width]

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        _, x_array, column_array, y_array, result = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        vector = ir.VectorType(context.get_value_type(counters.dtype), lanes)
        zero, ones, first_lane = vector(None), vector([1] * lanes), ir.VectorType(ir.IntType(32), lanes)(None)
        totals = [cgutils.alloca_once_value(builder, zero) for _ in range(width)]

        def row_of(array: Any, index: Any) -> Any:
            rows = builder.bitcast(array.data, ir.VectorType(array.data.type.pointee, lanes).as_pointer())
            return builder.gep(rows, [builder.zext(index, cgutils.intp_t)])

        with cgutils.for_range(builder, column_array.nitems) as loop:
            column, y = (
                builder.load(builder.gep(each.data, [loop.index])) for each in (column_array, y_array)
            )
            xs = builder.sext(builder.load(row_of(x_array, column), align=1), vector)
            one_y = builder.insert_element(zero, builder.sext(y, vector.element), ir.IntType(32)(0))
            ys = builder.shuffle_vector(one_y, zero, first_lane)
            terms = builder.and_(xs, ones), builder.mul(builder.ashr(xs, ones), ys)
            for total, term in zip(totals, terms, strict=False):
                builder.store(builder.add(builder.load(total), term), total)
        for number, total in enumerate(totals):
            builder.store(builder.load(total), row_of(result, cgutils.intp_t(number)), align=1)

    return types.void(sums, side_by_side, columns, ys, counters), emit
