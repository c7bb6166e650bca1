"""A vector of floats as one numba value, so that kernels for many rows read like scalar code.

numba's own vectoriser keeps no vector in a register across an inner loop, and contractions and
convolutions are little else. Vectors take +, -, * and /, with each other or with a number.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from llvmlite.ir import IRBuilder
from numba import types
from numba.core.base import BaseContext
from numba.core.typing import Signature
from numba.extending import lower_builtin, models, register_model, type_callable

from skbk._base.jit import intrinsic

_LONG, _INT = ir.IntType(64), ir.IntType(32)
_LN2_HIGH, _LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10


class Vector(types.Type):
    """How numba knows a vector."""

    def __init__(self, dtype: types.Float, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Vector({dtype}, {width})")


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Vector) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, kind.width))


def emit_load(
    context: BaseContext, builder: IRBuilder, pointer: Any, stored: Any, kind: Vector
) -> Any:
    """Read a vector from consecutive numbers of the type `stored`."""
    raw = ir.VectorType(context.get_data_type(stored), kind.width)
    value = builder.load(builder.bitcast(pointer, raw.as_pointer()), align=1)
    if stored == kind.dtype:
        return value
    convert = builder.sitofp if stored.signed else builder.uitofp
    return convert(value, context.get_value_type(kind))


def emit_store(builder: IRBuilder, pointer: Any, value: Any) -> None:
    """Write a vector to consecutive floats of its own type."""
    builder.store(value, builder.bitcast(pointer, value.type.as_pointer()), align=1)


def emit_repeat(builder: IRBuilder, number: Any, width: int) -> Any:
    """Put one number in every lane."""
    empty = ir.VectorType(number.type, width)(None)
    first = builder.insert_element(empty, number, _INT(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(_INT, width)(None))


def emit_vectors(
    context: BaseContext, builder: IRBuilder, signature: Signature, args: Any
) -> list[Any]:
    """Give a call's arguments in the type of its result, repeating each number in every lane."""
    result, vectors = signature.return_type, []
    for value, kind in zip(args, signature.args):
        if isinstance(kind, types.Number):
            number = context.cast(builder, value, kind, result.dtype)
            value = emit_repeat(builder, number, result.width)
        vectors.append(value)
    return vectors


def _first_vector(*kinds: Any) -> Vector | None:
    return next((kind for kind in kinds if isinstance(kind, Vector)), None)


def _define(operation: Callable[..., Any], instruction: str) -> None:
    """Give vectors an arithmetic operator, as one LLVM instruction."""

    def emit(context: BaseContext, builder: IRBuilder, signature: Signature, args: Any) -> Any:
        operands = emit_vectors(context, builder, signature, args)
        return getattr(builder, instruction)(*operands, flags=["contract"])

    type_callable(operation)(lambda context: lambda left, right: _first_vector(left, right))
    for kinds in (Vector, Vector), (Vector, types.Number), (types.Number, Vector):
        lower_builtin(operation, *kinds)(emit)


_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


def _selection(comparison: str) -> Any:
    def select(typing: Any, x: Any, y: Any, then: Any, otherwise: Any) -> Any:
        def emit(context: BaseContext, builder: IRBuilder, signature: Signature, args: Any) -> Any:
            vectors = emit_vectors(context, builder, signature, args)
            return builder.select(builder.fcmp_ordered(comparison, *vectors[:2]), *vectors[2:])

        result = _first_vector(x, y, then, otherwise)
        return result and (result(x, y, then, otherwise), emit)

    return intrinsic(select)


#: ``if_less(x, y, then, otherwise)`` chooses lane by lane.
if_less = _selection("<")
if_above = _selection(">")
if_equal = _selection("==")


def emit_total(builder: IRBuilder, vector: Any) -> Any:
    """Add up the lanes."""
    while half := vector.type.count // 2:
        picks = (ir.VectorType(_INT, half)([*range(at, at + half)]) for at in (0, half))
        vector = builder.fadd(*(builder.shuffle_vector(vector, vector, p) for p in picks))
    return builder.extract_element(vector, _INT(0))


def _constant(like: ir.VectorType, value: float) -> Any:
    return ir.Constant(like, [value] * like.count)


def _polynomial(builder: IRBuilder, x: Any, coefficients: list[float]) -> Any:
    result = _constant(x.type, coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        scaled = builder.fmul(result, x, flags=["contract"])
        result = builder.fadd(scaled, _constant(x.type, coefficient), flags=["contract"])
    return result


def emit_exp(builder: IRBuilder, vector: Any) -> Any:
    """Exponentiate float64s below 709. Those below -708, and NaN, give zero.

    Its rounding trick does not survive reordered sums, so an ordinary kernel cannot use it.
    """
    # x = k ln 2 + r with r small. Adding 1.5 * 2^52 rounds k into the last bits of a float.
    floats, longs = vector.type, ir.VectorType(_LONG, vector.type.count)
    rounder = 1.5 * 2**52 + 1023
    shifted = _polynomial(builder, vector, [rounder, 1 / math.log(2)])
    k, r = builder.fsub(shifted, _constant(floats, rounder)), vector
    for part in (_LN2_HIGH, _LN2_LOW):
        multiple = builder.fmul(k, _constant(floats, part), flags=["contract"])
        r = builder.fsub(r, multiple, flags=["contract"])
    power = builder.shl(builder.bitcast(shifted, longs), _constant(longs, 52))
    series = _polynomial(builder, r, [1 / math.factorial(n) for n in range(13)])
    in_range = builder.fcmp_ordered(">", vector, _constant(floats, -708.0))
    power = builder.select(in_range, builder.bitcast(power, floats), _constant(floats, 0.0))
    return builder.select(in_range, builder.fmul(series, power), _constant(floats, 0.0))


def emit_log(builder: IRBuilder, vector: Any) -> Any:
    """Take the log of finite float64s. Those below 1e-307 give -inf."""
    # x = 2^k m with m near 1, and log m = 2 atanh(s) for s = (m - 1) / (m + 1).
    floats, longs = vector.type, ir.VectorType(_LONG, vector.type.count)
    bits, one = builder.bitcast(vector, longs), _constant(floats, 1.0)
    root_half, mantissa = _constant(longs, 0x3FE6A09E667F3BCD), _constant(longs, 52)
    k = builder.ashr(builder.sub(bits, root_half), mantissa)
    m = builder.bitcast(builder.sub(bits, builder.shl(k, mantissa)), floats)
    s = builder.fdiv(builder.fsub(m, one), builder.fadd(m, one))
    series = _polynomial(builder, builder.fmul(s, s), [2 / n for n in range(1, 21, 2)])
    whole = builder.fmul(builder.sitofp(k, floats), _constant(floats, math.log(2)))
    in_range = builder.fcmp_ordered(">", vector, _constant(floats, 1e-307))
    result = builder.fadd(whole, builder.fmul(s, series))
    return builder.select(in_range, result, _constant(floats, -math.inf))


@intrinsic
def total(typing: Any, x: Vector) -> Any:
    """Add up the lanes."""
    return x.dtype(x), lambda _, builder, __, args: emit_total(builder, *args)
