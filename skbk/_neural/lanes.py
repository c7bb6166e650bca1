"""A vector type for numba kernels: one float32 for each of `LANES` images.

Feature maps have the shape (blocks, height, width, channels, LANES), so a kernel reads as the
loops for one image and works on a block of them. numba's own vectoriser cannot do this, because it
keeps no vector in a register across an inner loop, and a convolution is little else.

Vectors take `+`, `-` and `*`, with each other or with a number.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from skbk._jit import kernel

LANES = 32
_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_CACHE_LINE = 64
# Kernels call an intrinsic without its first argument, which a type checker cannot know.
intrinsic: Any = extending.intrinsic


class _VectorType(types.Type):
    """How numba knows a vector."""


vector = _VectorType("skbk.vector")
register_model(_VectorType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


@kernel
def empty_maps(n_blocks: int, height: int, width: int, n_channels: int) -> np.ndarray:
    """Allocate maps that start on a cache line: a load that straddles two costs double."""
    size = n_blocks * height * width * n_channels * LANES
    memory = np.empty(size + _CACHE_LINE // 4, np.float32)
    start = -np.int64(memory.ctypes.data) % _CACHE_LINE // 4
    return memory[start : start + size].reshape(n_blocks, height, width, n_channels, LANES)


def to_lanes(images: np.ndarray) -> np.ndarray:
    """Turn (a multiple of LANES, height, width, channels) into maps."""
    blocks = images.reshape(-1, LANES, *images.shape[1:])
    maps = empty_maps(len(blocks), *images.shape[1:])
    maps[...] = blocks.transpose(0, 2, 3, 4, 1)
    return maps


def from_lanes(maps: np.ndarray) -> np.ndarray:
    """Turn maps into one flat row per image."""
    return maps.transpose(0, 4, 1, 2, 3).reshape(len(maps) * LANES, -1)


@intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """Read `array[index]` from a C-ordered array of float32 or of unsigned integers."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value = builder.load(_pointer(context, builder, signature, arguments), align=1)
        return value if array.dtype == types.float32 else builder.uitofp(value, _VECTOR)

    return (vector(array, index), emit) if array.layout == "C" else None


@intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """Write a vector to `array[index]`, in a C-ordered array of float32."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _pointer(context, builder, signature, arguments), align=1)

    return (types.void(array, index, vector), emit) if array.layout == "C" else None


@intrinsic
def splat(typing: Any, number: Any) -> Any:
    """Put a number in every lane."""
    return vector(number), lambda *call: _vectors(*call)[0]


@intrinsic
def if_above(typing: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """Compute `then if left > right else otherwise` in each lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right, then, otherwise = _vectors(context, builder, signature, arguments)
        return builder.select(builder.fcmp_ordered(">", left, right), then, otherwise)

    return vector(left, right, then, otherwise), emit


@intrinsic
def total(typing: Any, value: Any) -> Any:
    """Add up the lanes."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        real = _VECTOR.element
        name = f"llvm.vector.reduce.fadd.v{LANES}f32"
        add = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(real, [real, _VECTOR]), name
        )
        return builder.call(add, [real(0), arguments[0]], fastmath=["reassoc", "nsz"])

    return types.float32(vector), emit


def _pointer(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Locate the vector `array[index]`, from its last lane so that bounds checks cover it all."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, arguments[0])
    index = [
        context.cast(builder, value, kind, types.intp)
        for value, kind in zip(cgutils.unpack_tuple(builder, arguments[1]), index_type)
    ]
    index.append(cgutils.intp_t(LANES - 1))
    last = cgutils.get_item_pointer(
        context, builder, array_type, array, index, boundscheck=context.enable_boundscheck
    )
    stored = ir.VectorType(context.get_data_type(array_type.dtype), LANES)
    return builder.bitcast(builder.gep(last, [cgutils.intp_t(1 - LANES)]), stored.as_pointer())


def _vectors(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """List a call's arguments as vectors, repeating each number in every lane."""
    vectors = []
    for value, kind in zip(arguments, signature.args):
        if kind != vector:
            number = context.cast(builder, value, kind, types.float32)
            first = builder.insert_element(_VECTOR(None), number, cgutils.int32_t(0))
            value = builder.shuffle_vector(
                first, first, ir.VectorType(cgutils.int32_t, LANES)(None)
            )
        vectors.append(value)
    return vectors


def _define(operation: Callable[..., Any], instruction: str) -> None:
    """Give vectors an arithmetic operator, as one LLVM instruction."""

    def infer(left: Any, right: Any) -> Any:
        return vector if vector in (left, right) else None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = _vectors(context, builder, signature, arguments)
        return getattr(builder, instruction)(*operands, flags=["contract"])

    type_callable(operation)(lambda context: infer)
    for kinds in (vector, vector), (vector, types.Number), (types.Number, vector):
        lower_builtin(operation, *kinds)(emit)


_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
