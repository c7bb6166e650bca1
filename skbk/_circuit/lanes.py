"""The arithmetic of the circuit's kernels: lanes of rows, and BLAS.

Every number of a circuit is stored as `width` consecutive floats, one for each row of a block.
The width, and whether those floats are probabilities or their logs, are part of the *type* of a
kernel's first argument: the kernel is written once and traced for each.
"""

import math
from typing import Any

import llvmlite.binding
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.codegen import get_host_cpu_features
from numba.extending import (
    NativeValue,
    get_cython_function_address,
    models,
    register_model,
    typeof_impl,
    unbox,
)

from skbk._base.tracing import Value, builder, exp, log, maximum, minimum, repeat, where

LINEAR, LOG, MAX = range(3)
#: The running sums that the vector registers hold, beside operands. More would spill to memory.
FLOATS_AT_HAND = 64 if "+avx512f" in get_host_cpu_features() else 32


class Lanes:
    """How many rows run side by side, and the domain of their arithmetic.

    Attributes
    ----------
    zero, one : float
        The probabilities 0 and 1, in that domain.
    """

    def __init__(self, width: int, domain: int) -> None:
        self.width, self.domain, self.in_logs = width, domain, domain != LINEAR
        self.zero, self.one = (-math.inf, 0.0) if self.in_logs else (0.0, 1.0)
        self._numba_type_ = _LanesType(width, domain)

    def all(self, number: Any) -> Value:
        """Put one number in every lane."""
        return repeat(number, self.width)

    def accumulate(self, result: Value, x: Value, y: Value) -> Value:
        """Add x times y to `result`."""
        if self.domain == LINEAR:
            return result + x * y
        low, high = minimum(x + y, result), maximum(result, x + y)
        return high + log(1.0 + exp(low - high)) if self.domain == LOG else high

    def shares(self, g: Value, x: Value, y: Value, result: Value) -> tuple[Value, Value]:
        """Give what x and y get of `g`, the adjoint of a `result` to which their product went."""
        if self.domain == LINEAR:
            return g * y, g * x
        flow = g * exp(x + y - result) if self.domain == LOG else where(x + y == result, g, 0.0)
        return flow, flow


class _LanesType(types.Dummy):
    def __init__(self, width: int, domain: int) -> None:
        self.width, self.domain = width, domain
        super().__init__(f"Lanes({width}, {domain})")

    @property
    def constant(self) -> Lanes:
        return Lanes(self.width, self.domain)


register_model(_LanesType)(models.OpaqueModel)
typeof_impl.register(Lanes)(lambda lanes, context: lanes._numba_type_)
unbox(_LanesType)(lambda kind, lanes, c: NativeValue(c.context.get_dummy_value()))

llvmlite.binding.add_symbol(
    "skbk_dgemm", get_cython_function_address("scipy.linalg.cython_blas", "dgemm")
)


def dgemm(
    transposed: bool, sizes: tuple[Any, ...], a: ir.Value, b: ir.Value, beta: float, c: ir.Value
) -> None:
    """Have BLAS compute c = a @ b + beta * c, on packed column-major matrices at these addresses.

    The `sizes` are the rows of c, its columns, and the terms of each sum.
    """
    emit, int32, letter, double = builder.get(), ir.IntType(32), ir.IntType(8), ir.DoubleType()
    m, n, k = (emit.trunc(s.code, int32) if isinstance(s, Value) else int32(s) for s in sizes)
    values = [letter(ord("T" if transposed else "N")), letter(ord("N")), m, n, k, double(1)]
    values += [a, k if transposed else m, b, k, double(beta), c, m]
    pointers = [v if v.type.is_pointer else cgutils.alloca_once_value(emit, v) for v in values]
    pointers = [emit.bitcast(pointer, letter.as_pointer()) for pointer in pointers]
    kind = ir.FunctionType(ir.VoidType(), [pointer.type for pointer in pointers])
    emit.call(cgutils.get_or_insert_function(emit.module, kind, "skbk_dgemm"), pointers)
