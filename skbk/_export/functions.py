"""NumPy's functions as ONNX operators, of those that runtimes have in double precision."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from skbk._export.tensor import FUNCTIONS, Tensor, take, tensor_among

_LARGEST = np.finfo(float).max


def _operands(inputs: Sequence[Any], least: Any = bool) -> list[Any]:
    """Bring tensors and constants to one type: bool, int64 or float64, and at least `least`."""
    arrays = [x if isinstance(x, Tensor) else np.asarray(x) for x in inputs]
    if not all(isinstance(x, Tensor) or x.size for x in arrays):
        raise TypeError("it makes an array as long as the batch; give that like=values")
    kinds = {np.dtype(least).kind, *(x.dtype.kind for x in arrays)}
    dtype = object if kinds & {"O", "U"} else float if "f" in kinds else np.int64
    return [x.astype(bool if kinds == {"b"} else dtype) for x in arrays]


def _elementwise(op: str, least: Any, dtype: Any, *inputs: Any) -> Tensor:
    operands = _operands(inputs, least)
    shape = np.broadcast_shapes(*(x.shape for x in operands))
    return tensor_among(operands).op(op, *operands, shape=shape, dtype=dtype)


def _logical(op: str, *inputs: Any) -> Tensor:
    if any(x.dtype != bool for x in _operands(inputs)):
        raise TypeError("it works on the bits of numbers")
    return _elementwise(op, bool, None, *inputs)


def _matmul(one: Any, other: Any) -> Tensor:
    a, b = _operands([one, other], float)
    stack = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    shape = (*stack, *a.shape[-2:-1], *(b.shape[-1:] if b.ndim > 1 else ()))
    return tensor_among([a, b]).op("MatMul", a, b, shape=shape)


def _where(condition: Any, one: Any, other: Any) -> Tensor:
    chosen = (condition if isinstance(condition, Tensor) else np.asarray(condition)).astype(bool)
    a, b = _operands([one, other])
    if a.dtype == bool:
        return (chosen & a) | (~chosen & b)
    shape = np.broadcast_shapes(chosen.shape, a.shape, b.shape)
    return tensor_among([chosen, a, b]).op("Where", chosen, a, b, shape=shape, dtype=a.dtype)


def _concatenate(arrays: Sequence[Any], axis: int = 0) -> Tensor:
    parts = _operands(list(arrays))
    if len(parts) == 1:
        return parts[0]
    shape, lengths = list(parts[0].shape), [part.shape[axis] for part in parts]
    shape[axis] = sum(lengths) if all(lengths) else 0
    return tensor_among(parts).op("Concat", *parts, shape=shape, axis=axis)


def _stack(arrays: Sequence[Any], axis: int = 0) -> Tensor:
    return _concatenate([np.expand_dims(array, axis) for array in arrays], axis)


def _expand_dims(x: Tensor, axis: int) -> Tensor:
    return x[(slice(None),) * (axis % (x.ndim + 1)) + (None,)]


def _clip(x: Any, low: Any, high: Any) -> Any:
    x = x if low is None else np.maximum(x, low)
    return x if high is None else np.minimum(x, high)


def _hypot(one: Any, other: Any) -> Any:
    one, other = abs(one), abs(other)
    longer = np.maximum(np.maximum(one, other), 1e-300)
    return longer * np.sqrt(np.square(one / longer) + np.square(other / longer))


def _logaddexp(one: Any, other: Any) -> Any:
    high = np.maximum(one, other)
    return high + np.log1p(np.exp(np.minimum(one, other) - np.maximum(high, -_LARGEST)))


def _nan_to_num(
    x: Tensor, nan: float = 0.0, posinf: Any = _LARGEST, neginf: Any = -_LARGEST
) -> Any:
    x = _where(np.isnan(x), nan, x)
    return _where(x == np.inf, posinf, _where(x == -np.inf, neginf, x))


def _round(x: Tensor, decimals: int = 0) -> Tensor:
    return np.rint(x * 10.0**decimals) / 10.0**decimals


def _diff(x: Tensor, axis: int = -1) -> Tensor:
    lead = (slice(None),) * (axis % x.ndim)
    return x[*lead, 1:] - x[*lead, :-1]


def _pad(x: Tensor, widths: Sequence[tuple[int, int]]) -> Tensor:
    shape = [n + sum(both) for n, both in zip(x.shape, widths, strict=True)]
    return x.op("Pad", x, np.transpose(widths).ravel(), shape=shape)


def _argmax(x: Tensor, axis: int) -> Tensor:
    shape = np.delete(x.shape, axis)
    return x.op("ArgMax", x, shape=shape, dtype=np.int64, axis=axis, keepdims=0)


def _take_along_axis(x: Tensor, positions: Tensor, axis: int) -> Tensor:
    return x.op("GatherElements", x, positions, shape=positions.shape, axis=axis)


def filled(shape: Sequence[int | Tensor], value: Any) -> Any:
    """Give `numpy.full`, for a shape of which some lengths are tensors."""
    lengths = _concatenate([n[None] if isinstance(n, Tensor) else [n] for n in shape])
    known = [0 if isinstance(n, Tensor) else n for n in shape]
    value = value if isinstance(value, Tensor) else np.asarray(value)
    return lengths.op("Expand", value, lengths, shape=known, dtype=value.dtype)


def _full(shape: Any, value: Any, dtype: Any = None, *, like: Tensor, **_: Any) -> Tensor:
    rows = like.length(like.shape.index(0))
    return filled([n or rows for n in np.atleast_1d(shape).tolist()], np.asarray(value, dtype))


def _full_like(x: Tensor, value: Any) -> Tensor:
    return filled([n or x.length(i) for i, n in enumerate(x.shape)], np.asarray(value, x.dtype))


def _method(name: str) -> Callable[..., Any]:
    return lambda x, *arguments, **options: getattr(x, name)(*arguments, **options)


_ARITHMETIC = {np.add: "Add", np.subtract: "Sub", np.multiply: "Mul", np.negative: "Neg"}
_ARITHMETIC |= {np.maximum: "Max", np.minimum: "Min", np.absolute: "Abs", np.sign: "Sign"}
_ARITHMETIC |= {np.remainder: "Mod", np.bitwise_xor: "BitwiseXor"}
_REAL = {np.divide: "Div", np.power: "Pow", np.exp: "Exp", np.log: "Log", np.sqrt: "Sqrt"}
_REAL |= {np.sin: "Sin", np.cos: "Cos", np.tanh: "Tanh", np.rint: "Round", np.floor: "Floor"}
_TESTS = {np.less: "Less", np.less_equal: "LessOrEqual", np.equal: "Equal", np.isnan: "IsNaN"}
_TESTS |= {np.greater: "Greater", np.greater_equal: "GreaterOrEqual"}
_LOGIC = {np.bitwise_and: "And", np.bitwise_or: "Or", np.invert: "Not"}
_METHODS = ("sum", "max", "min", "any", "all", "reshape", "transpose", "swapaxes", "copy")

FUNCTIONS.update(
    {f: functools.partial(_elementwise, op, int, None) for f, op in _ARITHMETIC.items()}
    | {f: functools.partial(_elementwise, op, float, None) for f, op in _REAL.items()}
    | {f: functools.partial(_elementwise, op, int, bool) for f, op in _TESTS.items()}
    | {f: functools.partial(_logical, op) for f, op in _LOGIC.items()}
    | {getattr(np, name): _method(name) for name in _METHODS}
)
FUNCTIONS |= {
    np.not_equal: lambda a, b: ~np.equal(a, b),
    np.isinf: lambda x: abs(x) == np.inf,
    np.isfinite: lambda x: abs(x) < np.inf,
    np.square: lambda x: x * x,
    np.fmax: lambda a, b: _where(np.isnan(a), b, _where(b > a, b, a)),
    np.log1p: lambda x: np.log(1.0 + x),
    np.log2: lambda x: np.log(x) / math.log(2),
    np.log10: lambda x: np.log(x) / math.log(10),
    np.expm1: lambda x: np.tanh(x / 2) * (np.exp(x) + 1),
    np.cosh: lambda x: (np.exp(x) + np.exp(-x)) / 2,
    np.sinh: lambda x: np.tanh(x) * np.cosh(x),
    np.arcsinh: lambda x: np.sign(x) * np.log(abs(x) + _hypot(x, 1.0)),
    np.hypot: _hypot,
    np.logaddexp: _logaddexp,
    np.matmul: _matmul,
    np.where: _where,
    np.clip: _clip,
    np.round: _round,
    np.nan_to_num: _nan_to_num,
    np.concatenate: _concatenate,
    np.stack: _stack,
    np.expand_dims: _expand_dims,
    np.diff: _diff,
    np.pad: _pad,
    np.argmax: _argmax,
    np.take: take,
    np.take_along_axis: _take_along_axis,
    np.cumsum: lambda x, axis: (y := _operands([x], int)[0]).op("CumSum", y, axis),
    np.shape: lambda x: x.shape,
    np.ndim: lambda x: x.ndim,
    np.full: _full,
    np.zeros: lambda shape, dtype=float, *, like: _full(shape, 0, dtype, like=like),
    np.full_like: _full_like,
    np.zeros_like: lambda x: _full_like(x, 0),
    np.ones_like: lambda x: _full_like(x, 1),
}
