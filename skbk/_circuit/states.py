"""Short vectors of a step's states, at flat positions of contiguous arrays.

The last vector of a step may reach past its states, into the next step or the array's slack.
"""

import math
from typing import Any

import numpy as np
from numba import types

from skbk._base.jit import intrinsic
from skbk._base.vectors import Vector, emit_exp, emit_load, emit_repeat, emit_store

WIDTH = 4
#: The position of each lane.
LANES = np.arange(float(WIDTH))
_VECTOR = Vector(types.float64, WIDTH)


def padded(n_states: int) -> int:
    """Round up to whole vectors."""
    return -(-n_states // WIDTH) * WIDTH


def with_slack(*shape: int) -> np.ndarray:
    """Give zeros, after the last of which a vector can still be read and written."""
    return np.zeros((size := math.prod(shape)) + WIDTH)[:size].reshape(shape)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    return builder.gep(array.data, [args[1]])


@intrinsic
def load(typing: Any, array: Any, at: Any) -> Any:
    """Read a vector from a flat position of a contiguous array."""

    def emit(context: Any, builder: Any, *call: Any) -> Any:
        return emit_load(context, builder, _address(context, builder, *call), array.dtype, _VECTOR)

    return _VECTOR(array, types.int64), emit


@intrinsic
def store(typing: Any, array: Any, at: Any, vector: Any) -> Any:
    """Write a vector to a flat position."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        emit_store(builder, _address(context, builder, signature, args), args[2])
        return context.get_dummy_value()

    return types.void(array, types.int64, _VECTOR), emit


@intrinsic
def read(typing: Any, array: Any, at: Any) -> Any:
    """Read one number from a flat position."""

    def emit(context: Any, builder: Any, *call: Any) -> Any:
        return builder.load(_address(context, builder, *call))

    return array.dtype(array, types.int64), emit


@intrinsic
def splat(typing: Any, number: Any) -> Any:
    """Put a number in every lane."""
    return _VECTOR(types.float64), lambda _, builder, __, args: emit_repeat(builder, args[0], WIDTH)


@intrinsic
def exp(typing: Any, logs: Any) -> Any:
    """Exponentiate, as `emit_exp` does."""
    return logs(logs), lambda _, builder, __, args: emit_exp(builder, *args)
