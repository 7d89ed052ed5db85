"""The running sums of a pair, held side by side so that one vector instruction adds to them all.

A pair has the first 1, 2 or 8 of these, as its measures need. A missing value counts as 1 in `dot`.

    overlap, dot, valued, Σx, Σx², Σy, Σy², Σxy

Numba does not vectorise across a record's fields, so the moves below are written in LLVM's terms.
Their width and precision come from the array's type.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

_ALL_SUMS = 8
_ALIGNMENT = 64


def zeroed_sums(pairs: int, width: int, precision: Any) -> Any:
    """Aligned, so that no pair's sums straddle two cache lines."""
    record = np.dtype([("sums", precision, (width,))])
    raw = np.zeros(pairs * record.itemsize + _ALIGNMENT, np.uint8)
    return raw[-raw.ctypes.data % _ALIGNMENT :][: pairs * record.itemsize].view(record)


class _Slot:
    """Writes the instructions that reach one pair's sums."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.context, self.builder = context, builder
        field = signature.args[0].dtype.typeof("sums")
        self.number, self.width = field.dtype, field.shape[0]
        self.vector_type = ir.VectorType(context.get_value_type(self.number), self.width)
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        self.address = builder.gep(builder.bitcast(data, self.vector_type.as_pointer()), [arguments[1]])

    def vector(self, values: Any, kind: Any) -> Any:
        vector = self.vector_type(None)
        for lane, value in enumerate(values[: self.width]):
            number = self.context.cast(self.builder, value, kind, self.number)
            vector = self.builder.insert_element(vector, number, ir.IntType(32)(lane))
        return vector


@intrinsic  # type: ignore[untyped-decorator]
def add_polynomial(_: Any, sums: Any, pair: Any, coefficients: Any, y: Any) -> Any:
    """sums[pair] += (a·y + b)·y + c, where a, b and c each hold one number per sum."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        slot, (abc, value) = _Slot(context, builder, signature, arguments), arguments[2:]
        a, b, c = (
            slot.vector([builder.extract_value(abc, [power, n]) for n in range(_ALL_SUMS)], types.float64)
            for power in range(3)
        )
        ys = slot.vector([value] * _ALL_SUMS, y)
        # These let the compiler fuse the steps, and drop those whose coefficients are all 0.
        flags = ("nnan", "nsz", "contract")
        total = a
        for coefficient in (b, c):
            total = builder.fadd(builder.fmul(total, ys, flags=flags), coefficient, flags=flags)
        builder.store(builder.fadd(builder.load(slot.address), total), slot.address)

    return types.void(sums, types.intp, coefficients, y), emit


@intrinsic  # type: ignore[untyped-decorator]
def clear(_: Any, sums: Any, pair: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        slot = _Slot(context, builder, signature, arguments)
        builder.store(slot.vector_type(None), slot.address)

    return types.void(sums, types.intp), emit


@intrinsic  # type: ignore[untyped-decorator]
def read(_: Any, sums: Any, pair: Any) -> Any:
    """All eight sums as doubles, 0 for those not kept, then how many are kept, then 1 if they may be rounded.

    Single precision is only chosen for ratings whose sums it holds exactly.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        slot = _Slot(context, builder, signature, arguments)
        first = builder.bitcast(slot.address, slot.vector_type.element.as_pointer())
        kept = [builder.load(builder.gep(first, [ir.IntType(32)(lane)])) for lane in range(slot.width)]
        values = [context.cast(builder, value, slot.number, types.float64) for value in kept]
        rounds = slot.number == types.float64 and slot.width == _ALL_SUMS
        constants = [0.0] * (_ALL_SUMS - slot.width) + [float(slot.width), float(rounds)]
        return context.make_tuple(builder, signature.return_type, [*values, *map(ir.DoubleType(), constants)])

    return types.UniTuple(types.float64, _ALL_SUMS + 2)(sums, types.intp), emit
