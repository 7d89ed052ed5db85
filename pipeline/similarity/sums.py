"""The running sums of a pair, held side by side so that one vector instruction adds to them all.

A pair has the first 1, 2 or 8 of these, as its measures need. A missing value counts as 1 in `dot`.

    overlap, dot, valued, Σx, Σx², Σy, Σy², Σxy

Formulas want them the other way round: a strip holds one sum of many pairs, then the next sum of those pairs.
Numba does not vectorise across a record's fields, so the moves below are written in LLVM's terms.
Their width and precision come from the arrays' types.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

ALL_SUMS = 8
# The pairs in a strip: few enough to stay in the processor's nearest cache.
STRIP = 256
_ALIGNMENT, _PAIRS_AT_ONCE = 64, 8
_INDEX = ir.IntType(32)


def zeroed_sums(pairs: int, width: int, precision: Any) -> Any:
    """Aligned, so that no pair's sums straddle two cache lines."""
    record = np.dtype([("sums", precision, (width,))])
    raw = np.zeros(pairs * record.itemsize + _ALIGNMENT, np.uint8)
    return raw[-raw.ctypes.data % _ALIGNMENT :][: pairs * record.itemsize].view(record)


def zeroed_strips(pairs: int, precision: Any) -> Any:
    """Each has room for one more number per pair, for the screen to work in."""
    count, size = -(-pairs // STRIP), (ALL_SUMS + 1) * STRIP
    return zeroed_sums(count, size, precision)["sums"]


class _Slot:
    """Writes the instructions that reach one pair's sums."""

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        self.context, self.builder = context, builder
        field = signature.args[0].dtype.typeof("sums")
        self.number, self.width = field.dtype, field.shape[0]
        self.vector_type = ir.VectorType(context.get_value_type(self.number), self.width)
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        self.address = builder.gep(builder.bitcast(data, self.vector_type.as_pointer()), [arguments[1]])
        self.is_whole = isinstance(self.number, types.Integer)

    def vector(self, values: Any, kind: Any) -> Any:
        vector = self.vector_type(None)
        for lane, value in enumerate(values[: self.width]):
            number = self.context.cast(self.builder, value, kind, self.number)
            vector = self.builder.insert_element(vector, number, _INDEX(lane))
        return vector

    def add(self, terms: Any) -> None:
        add = self.builder.add if self.is_whole else self.builder.fadd
        self.builder.store(add(self.builder.load(self.address), terms), self.address)

    def multiply_add(self, a: Any, b: Any, c: Any) -> Any:
        if self.is_whole:
            return self.builder.add(self.builder.mul(a, b), c)
        # These let the compiler fuse the steps, and drop those whose coefficients are all 0.
        flags = ("nnan", "nsz", "contract")
        return self.builder.fadd(self.builder.fmul(a, b, flags=flags), c, flags=flags)


@intrinsic  # type: ignore[untyped-decorator]
def add_polynomial(_: Any, sums: Any, pair: Any, coefficients: Any, y: Any) -> Any:
    """sums[pair] += (a·y + b)·y + c, where a, b and c each hold one number per sum."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        slot, (abc, value) = _Slot(context, builder, signature, arguments), arguments[2:]
        a, b, c = (
            slot.vector([builder.extract_value(abc, [power, n]) for n in range(ALL_SUMS)], types.float64)
            for power in range(3)
        )
        ys = slot.vector([value] * ALL_SUMS, y)
        slot.add(slot.multiply_add(slot.multiply_add(a, ys, b), ys, c))

    return types.void(sums, types.intp, coefficients, y), emit


@intrinsic  # type: ignore[untyped-decorator]
def add_record(_: Any, sums: Any, pair: Any, table: Any, place: Any) -> Any:
    """sums[pair] += table[place]"""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        slot, term = (_Slot(context, builder, signature, each) for each in (arguments[:2], arguments[2:]))
        if slot.is_whole and slot.width == 2:  # one plain addition will do: an overlap never carries over
            slot.address, term.address = (
                builder.bitcast(each.address, _INDEX.as_pointer()) for each in (slot, term)
            )
        slot.add(builder.load(term.address))

    return types.void(sums, types.intp, sums, types.intp), emit


@intrinsic  # type: ignore[untyped-decorator]
def clear(_: Any, sums: Any, pair: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        slot = _Slot(context, builder, signature, arguments)
        builder.store(slot.vector_type(None), slot.address)

    return types.void(sums, types.intp), emit


@intrinsic  # type: ignore[untyped-decorator]
def width(_: Any, sums: Any) -> Any:
    """A constant to the compiler, which drops whatever a narrower pass has no use for."""
    count = sums.dtype.typeof("sums").shape[0]
    return types.intp(sums), lambda *_: cgutils.intp_t(count)


@intrinsic  # type: ignore[untyped-decorator]
def transpose(_: Any, sums: Any, first: Any, count: Any, strip: Any, adds: Any) -> Any:
    """Write the sums of `count` pairs, a multiple of 8, into a strip, or add them to it."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        slot = _Slot(context, builder, signature, arguments)
        wide = ir.VectorType(context.get_value_type(strip.dtype), _PAIRS_AT_ONCE)
        several = ir.VectorType(slot.vector_type.element, slot.width * _PAIRS_AT_ONCE)
        source = builder.bitcast(slot.address, several.as_pointer())
        target = builder.bitcast(
            context.make_array(strip)(context, builder, arguments[3]).data, wide.as_pointer()
        )
        with cgutils.for_range(builder, builder.udiv(arguments[2], cgutils.intp_t(_PAIRS_AT_ONCE))) as loop:
            records = builder.load(builder.gep(source, [loop.index]), align=1)
            for number, column in enumerate(_columns(builder, records, slot.width)):
                place = builder.add(loop.index, cgutils.intp_t(number * STRIP // _PAIRS_AT_ONCE))
                address, values = (
                    builder.gep(target, [place]),
                    builder.sitofp(column, wide) if slot.is_whole else column,
                )
                total = builder.select(arguments[4], builder.fadd(builder.load(address), values), values)
                builder.store(total, address)

    return types.void(sums, types.intp, types.intp, strip, types.boolean), emit


def _columns(builder: Any, records: Any, count: int) -> list[Any]:
    lanes = ir.VectorType(_INDEX, _PAIRS_AT_ONCE)
    return [
        builder.shuffle_vector(records, records, lanes(list(range(n, count * _PAIRS_AT_ONCE, count))))
        for n in range(count)
    ]
