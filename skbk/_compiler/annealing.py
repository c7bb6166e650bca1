"""Simulated annealing on the rotations of a product tree.

A rotation turns (a * b) * c into (a * c) * b. It changes the cost of two steps and no others,
so millions can be tried in a second. Scopes are bit masks, in rows of 64-bit words.
"""

import math
from collections.abc import Callable

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing import Context, Signature

from skbk._base.jit import intrinsic, kernel, subroutine

# What storing a value, and starting a step, cost in products.
_STORE = 1.5
_START = 8.0
# A static product is scalar, but its cost is shared between all the rows of a batch.
_STATIC = 0.05


@subroutine
def step_cost(n_products: float, n_outputs: float, per_row: bool) -> float:
    """Estimate what one step costs each row."""
    return (n_products + _STORE * n_outputs + _START) * (1.0 if per_row else _STATIC)


@intrinsic
def _lowest_bit(typing: Context, word: types.Integer) -> tuple[Signature, Callable[..., ir.Value]]:
    return types.int64(word), lambda _, builder, __, args: builder.cttz(*args, cgutils.true_bit)


@subroutine
def _size(word: np.uint64, at: int, counts: np.ndarray) -> float:
    size = 1.0
    while word:
        size *= counts[64 * at + _lowest_bit(word)]
        word &= word - np.uint64(1)
    return size


@subroutine
def _pair_cost(
    masks: np.ndarray,
    counts: np.ndarray,
    top: int,
    a: int,
    b: int,
    c: int,
    inner: bool,
    outer: bool,
) -> float:
    """Cost the two steps of (a * b) * c, whose result has the scope of `top`."""
    first = kept = second = result = 1.0
    for at in range(masks.shape[1]):
        union = masks[a, at] | masks[b, at]
        if union | masks[c, at]:
            keep = union & (masks[c, at] | masks[top, at])
            first *= _size(union, at, counts)
            kept *= _size(keep, at, counts)
            second *= _size(keep | masks[c, at], at, counts)
            result *= _size(masks[top, at], at, counts)
    return step_cost(first, kept, inner) + step_cost(second, result, outer)


@kernel
def anneal(
    children: np.ndarray,
    masks: np.ndarray,
    per_row: np.ndarray,
    counts: np.ndarray,
    sweeps: int,
    seed: int,
) -> float:
    """Improve the tree in place and return its cost."""
    n_given = len(children) + 1
    random = np.uint64(seed + 1)
    for sweep in range(sweeps):
        left = 1 - 1.05 * sweep / sweeps
        heat = 0.25 * (left * left) if left > 0 else 0.0
        for row in range(len(children)):
            random = random * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            draw = np.int64(random >> np.uint64(32))
            side, turn = draw >> 31, draw >> 30 & 1
            top, middle, c = row + n_given, children[row, side], children[row, 1 - side]
            if middle < n_given:
                continue
            a, b = children[middle - n_given, turn], children[middle - n_given, 1 - turn]
            inner = per_row[a] | per_row[c]
            before = _pair_cost(masks, counts, top, a, b, c, per_row[middle], per_row[top])
            after = _pair_cost(masks, counts, top, a, c, b, inner, per_row[top])
            chance = ((draw & 0xFFFFFF) + 1) / 0x1000000
            if after <= before * math.exp(-heat * math.log(chance)):
                children[middle - n_given, 1 - turn], children[row, 1 - side] = c, b
                per_row[middle] = inner
                for at in range(masks.shape[1]):
                    union = masks[a, at] | masks[c, at]
                    masks[middle, at] = union & (masks[b, at] | masks[top, at])
    total = 0.0
    for row in range(len(children)):
        n_products = n_outputs = 1.0
        for at in range(masks.shape[1]):
            n_products *= _size(
                masks[children[row, 0], at] | masks[children[row, 1], at], at, counts
            )
            n_outputs *= _size(masks[row + n_given, at], at, counts)
        total += step_cost(n_products, n_outputs, per_row[row + n_given])
    return total
