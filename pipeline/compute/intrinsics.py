"""Moves that Numba has no words for, written in LLVM's terms."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

PILES = 32
# Values are screened this many at a time, a bit each.
BATCH = 64


@intrinsic  # type: ignore[untyped-decorator]
def bits_above(_: Any, values: Any, start: Any, bar: Any) -> Any:
    """A bit for each of the BATCH values from `start` that is above `bar`, in the values' precision."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = ir.VectorType(context.get_value_type(values.dtype), BATCH)
        first = builder.gep(context.make_array(values)(context, builder, arguments[0]).data, [arguments[1]])
        one = builder.insert_element(vector(None), arguments[2], ir.IntType(32)(0))
        bars = builder.shuffle_vector(one, one, ir.VectorType(ir.IntType(32), BATCH)(None))
        batch = builder.load(builder.bitcast(first, vector.as_pointer()), align=1)
        return builder.bitcast(builder.fcmp_ordered(">", batch, bars), ir.IntType(BATCH))

    return types.uint64(values, types.intp, values.dtype), emit


@intrinsic  # type: ignore[untyped-decorator]
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring array[index] into the cache. The index may be out of range."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])
        pointer, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, number, number, number])
        for_reading, into_all_levels, as_data = map(number, (0, 3, 1))
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        builder.call(function, [builder.bitcast(address, pointer), for_reading, into_all_levels, as_data])

    return types.void(array, types.intp), emit


@intrinsic  # type: ignore[untyped-decorator]
def nth_peak(_: Any, scores: Any, nth: Any) -> Any:
    """Deal the scores out to PILES piles, and give the nth highest of the piles' peaks, or else 0.

    At least `nth` scores reach it, and seldom many more. A last, incomplete round is not dealt.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(scores)(context, builder, arguments[0])
        vector, counter = ir.VectorType(ir.DoubleType(), PILES), ir.VectorType(cgutils.intp_t, PILES)
        rounds = builder.bitcast(array.data, vector.as_pointer())

        def lane_everywhere(values: Any, lane: int) -> Any:
            return builder.shuffle_vector(
                values, values, ir.VectorType(ir.IntType(32), PILES)([lane] * PILES)
            )

        def higher(a: Any, b: Any) -> Any:
            return builder.select(builder.fcmp_ordered(">", a, b), a, b)

        so_far = cgutils.alloca_once_value(builder, vector(None))
        with cgutils.for_range(builder, builder.udiv(array.nitems, cgutils.intp_t(PILES))) as loop:
            dealt = builder.load(builder.gep(rounds, [loop.index]), align=8)
            builder.store(higher(dealt, builder.load(so_far)), so_far)
        peaks = builder.load(so_far)
        missing = lane_everywhere(builder.insert_element(counter(None), arguments[1], ir.IntType(32)(0)), 0)
        for lane in range(PILES):
            reaches = builder.fcmp_ordered(">=", lane_everywhere(peaks, lane), peaks)
            missing = builder.sub(missing, builder.zext(reaches, counter))
        reached = builder.select(builder.icmp_signed("<=", missing, counter(None)), peaks, vector(None))
        kind = ir.FunctionType(ir.DoubleType(), [vector])
        highest = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.fmax.v{PILES}f64")
        return builder.call(highest, [reached], fastmath=("nnan",))

    return types.float64(scores, types.intp), emit
