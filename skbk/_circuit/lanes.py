"""A vector of rows as one numba value, so that kernels read like scalar code.

Every number of a circuit is stored as `width` consecutive floats, one for each row of a block.
The width, and whether those floats are probabilities or their logs, are part of the *type* of a
kernel's first argument: the kernel is written once and specialised by the compiler.

numba's cache does not watch this file. After changing it, touch kernels.py.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import llvmlite.binding
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import (
    NativeValue,
    get_cython_function_address,
    lower_builtin,
    models,
    register_model,
    type_callable,
    typeof_impl,
    unbox,
)

from skbk._jit import intrinsic

LINEAR, LOG, MAX = range(3)

_DOUBLE, _LONG, _INT = ir.DoubleType(), ir.IntType(64), ir.IntType(32)
_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10


class Lanes:
    """How many rows run side by side, and the domain of their arithmetic."""

    def __init__(self, width: int, domain: int) -> None:
        self.width, self.domain = width, domain
        self._numba_type_ = _LanesType(width, domain)


class _LanesType(types.Dummy):
    def __init__(self, width: int, domain: int) -> None:
        self.width, self.domain = width, domain
        super().__init__(f"Lanes({width}, {domain})")


class _VectorType(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Vector({width})")


register_model(_LanesType)(models.OpaqueModel)
typeof_impl.register(Lanes)(lambda lanes, context: lanes._numba_type_)
unbox(_LanesType)(lambda kind, lanes, c: NativeValue(c.context.get_dummy_value()))


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        super().__init__(manager, kind, ir.VectorType(_DOUBLE, kind.width))


def _operator(function: Callable[..., Any], instruction: str) -> None:
    type_callable(function)(lambda _: lambda x, y: x if x == y and type(x) is _VectorType else None)
    lower_builtin(function, _VectorType, _VectorType)(
        lambda context, builder, signature, xy: getattr(builder, instruction)(
            *xy, flags=["contract"]
        )
    )


_operator(operator.add, "fadd")
_operator(operator.sub, "fsub")
_operator(operator.mul, "fmul")
_operator(operator.truediv, "fdiv")


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any, count: int) -> Any:
    """Point at `count` items of a flat array, honouring numba's bounds checks."""
    array = context.make_array(kind)(context, builder, array)
    for offset in (0, count - 1) if context.enable_boundscheck else ():
        item = builder.add(index, _LONG(offset))
        cgutils.do_boundscheck(context, builder, item, array.nitems)
    return builder.gep(array.data, [index], inbounds=True)


def _vector_at(context: Any, builder: Any, kind: Any, array: Any, slot: Any, width: int) -> Any:
    pointer = _address(context, builder, kind, array, builder.mul(slot, _LONG(width)), width)
    vector = ir.VectorType(context.get_data_type(kind.dtype), width)
    return builder.bitcast(pointer, vector.as_pointer())


def _constant(like: Any, value: float) -> Any:
    return ir.Constant(like, [value] * like.count)


@intrinsic
def width(typing: Any, lanes: Any) -> Any:
    """Give the number of lanes, as a constant."""
    return types.int64(lanes), lambda *_: _LONG(lanes.width)


@intrinsic
def domain(typing: Any, lanes: Any) -> Any:
    """Give the domain, as a constant, so that branches on it vanish."""
    return types.int64(lanes), lambda *_: _LONG(lanes.domain)


@intrinsic
def plain(typing: Any, lanes: Any) -> Any:
    """Give the same lanes with ordinary arithmetic."""
    return _LanesType(lanes.width, LINEAR)(lanes), lambda c, *_: c.get_dummy_value()


@intrinsic
def maximizing(typing: Any, lanes: Any) -> Any:
    """Give log-domain lanes whose sums are maxima. Only the log domain has them."""
    kind = _LanesType(lanes.width, MAX) if lanes.domain == LOG else lanes
    return kind(lanes), lambda c, *_: c.get_dummy_value()


@intrinsic
def entry(typing: Any, indices: Any, at: Any) -> Any:
    """Read an integer from a flat array, without the test for a negative position."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sext(builder.load(_address(context, builder, indices, *args, 1)), _LONG)

    return types.int64(indices, types.int64), emit


@intrinsic
def load(typing: Any, lanes: Any, array: Any, slot: Any) -> Any:
    """Read the lanes of one slot of a flat array, as floats."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _vector_at(context, builder, array, *args[1:], lanes.width)
        vector = builder.load(pointer, align=array.dtype.bitwidth // 8)
        floats = ir.VectorType(_DOUBLE, lanes.width)
        return vector if array.dtype == types.float64 else builder.sitofp(vector, floats)

    return _VectorType(lanes.width)(lanes, array, types.int64), emit


@intrinsic
def store(typing: Any, array: Any, slot: Any, x: Any) -> Any:
    """Write the lanes of one slot of a flat array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _vector_at(context, builder, array, *args[:2], x.width), align=8)

    return types.void(array, types.int64, x), emit


@intrinsic
def splat(typing: Any, lanes: Any, value: Any) -> Any:
    """Put one number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        empty = ir.Constant(ir.VectorType(_DOUBLE, lanes.width), ir.Undefined)
        first = builder.insert_element(empty, args[1], _INT(0))
        return builder.shuffle_vector(first, empty, _constant(ir.VectorType(_INT, lanes.width), 0))

    return _VectorType(lanes.width)(lanes, types.float64), emit


@intrinsic
def total(typing: Any, x: Any) -> Any:
    """Add up the lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = args[0]
        while half := vector.type.count // 2:
            picks = (ir.VectorType(_INT, half)([*range(at, at + half)]) for at in (0, half))
            vector = builder.fadd(*(builder.shuffle_vector(vector, vector, p) for p in picks))
        return builder.extract_element(vector, _INT(0))

    return types.float64(x), emit


def _selection(comparison: str) -> Any:
    def select(typing: Any, x: Any, y: Any, then: Any, otherwise: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return builder.select(builder.fcmp_ordered(comparison, *args[:2]), *args[2:])

        return x(x, y, then, otherwise), emit

    return intrinsic(select)


#: ``if_less(x, y, then, otherwise)`` chooses lane by lane.
if_less = _selection("<")
if_equal = _selection("==")


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    result = _constant(x.type, coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        scaled = builder.fmul(result, x, flags=["contract"])
        result = builder.fadd(scaled, _constant(x.type, coefficient), flags=["contract"])
    return result


@intrinsic
def exp(typing: Any, x: Any) -> Any:
    """Exponentiate numbers below 709. Those below -708, and NaN, give zero.

    Its rounding trick does not survive reordered sums, so use it in subroutines only.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        # x = k ln 2 + r with r small. Adding 1.5 * 2^52 rounds k into the last bits of a float.
        floats, longs = args[0].type, ir.VectorType(_LONG, x.width)
        rounder = 1.5 * 2**52 + 1023
        shifted = _polynomial(builder, args[0], [rounder, 1 / math.log(2)])
        k, r = builder.fsub(shifted, _constant(floats, rounder)), args[0]
        for part in (_LN2_HIGH, _LN2_LOW):
            multiple = builder.fmul(k, _constant(floats, part), flags=["contract"])
            r = builder.fsub(r, multiple, flags=["contract"])
        power = builder.shl(builder.bitcast(shifted, longs), _constant(longs, 52))
        series = _polynomial(builder, r, [1 / math.factorial(n) for n in range(13)])
        in_range = builder.fcmp_ordered(">", args[0], _constant(floats, -708.0))
        power = builder.select(in_range, builder.bitcast(power, floats), _constant(floats, 0.0))
        return builder.select(in_range, builder.fmul(series, power), _constant(floats, 0.0))

    return x(x), emit


@intrinsic
def log(typing: Any, x: Any) -> Any:
    """Take the log of finite numbers. Those below 1e-307 give -inf."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        # x = 2^k m with m near 1, and log m = 2 atanh(s) for s = (m - 1) / (m + 1).
        floats, longs = args[0].type, ir.VectorType(_LONG, x.width)
        bits, one = builder.bitcast(args[0], longs), _constant(floats, 1.0)
        root_half, mantissa = _constant(longs, 0x3FE6A09E667F3BCD), _constant(longs, 52)
        k = builder.ashr(builder.sub(bits, root_half), mantissa)
        m = builder.bitcast(builder.sub(bits, builder.shl(k, mantissa)), floats)
        s = builder.fdiv(builder.fsub(m, one), builder.fadd(m, one))
        series = _polynomial(builder, builder.fmul(s, s), [2 / n for n in range(1, 21, 2)])
        whole = builder.fmul(builder.sitofp(k, floats), _constant(floats, math.log(2)))
        in_range = builder.fcmp_ordered(">", args[0], _constant(floats, 1e-307))
        result = builder.fadd(whole, builder.fmul(s, series))
        return builder.select(in_range, result, _constant(floats, -math.inf))

    return x(x), emit


llvmlite.binding.add_symbol(
    "skbk_dgemm", get_cython_function_address("scipy.linalg.cython_blas", "dgemm")
)


@intrinsic
def dgemm(
    typing: Any, transposed: Any, m: Any, n: Any, k: Any, a: Any, b: Any, beta: Any, c: Any
) -> Any:
    """Have BLAS compute c = a @ b + beta * c, on packed column-major matrices in flat arrays."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        flag, *sizes, first, second, keep, out = args
        rows, columns, inner = (builder.trunc(size, _INT) for size in sizes)
        data = [context.make_array(a)(context, builder, x).data for x in (first, second, out)]
        yes, no = (ir.IntType(8)(ord(letter)) for letter in "TN")
        values = [builder.select(flag, yes, no), no, rows, columns, inner, _DOUBLE(1), data[0]]
        values += [builder.select(flag, inner, rows), data[1], inner, keep, data[2], rows]
        pointers = [
            v if v.type.is_pointer else cgutils.alloca_once_value(builder, v) for v in values
        ]
        kind = ir.FunctionType(ir.VoidType(), [pointer.type for pointer in pointers])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "skbk_dgemm"), pointers)

    return types.void(types.boolean, *[types.int64] * 3, a, b, types.float64, c), emit
