"""Simulated annealing on the rotations of a product tree.

A rotation turns (a * b) * c into (a * c) * b. It changes the cost of two steps and no others,
so millions can be tried in a second. Scopes are bit masks, in rows of 64-bit words.
"""

from typing import Any

import numpy as np

from skbk._base.jit import exact_kernel
from skbk._base.tracing import (
    Array,
    Value,
    Variable,
    as_long_as,
    exp,
    log,
    loop,
    maximum,
    repeat,
    traced,
    when,
)

# What storing a value, and starting a step, cost in products.
_STORE = 1.5
_START = 8.0
# A static product is scalar, but its cost is shared between all the rows of a batch.
_STATIC = 0.05


def step_cost(n_products: Any, n_outputs: Any, per_row: Any) -> Any:
    """Estimate what one step costs each row, from plain numbers or traced ones."""
    return (n_products + _STORE * n_outputs + _START) * (_STATIC + (1 - _STATIC) * per_row)


def anneal(
    children: np.ndarray,
    masks: np.ndarray,
    per_row: np.ndarray,
    counts: np.ndarray,
    sweeps: int,
    seed: int,
) -> float:
    """Improve the tree in place and return its cost. The arrays are contiguous."""
    cost = np.empty(1)
    _kernel(children.ravel(), masks.ravel(), per_row, counts, sweeps, seed, cost)
    return float(cost[0])


class _Tree:
    """The flat arrays of a tree, while tracing. Row r of `children` makes node r + `n_given`."""

    def __init__(self, children: Array, masks: Array, per_row: Array, counts: Array) -> None:
        self.children, self.masks, self.per_row, self.counts = children, masks, per_row, counts
        self.n_given, self.n_words = children.size // 2 + 1, masks.size // per_row.size

    def words(self, at: Value, *nodes: Value) -> list[Value]:
        return [self.masks[node * self.n_words + at] for node in nodes]

    def grow(self, sizes: list[Variable], at: Value, words: list[Value]) -> None:
        """Multiply each size by the states of the variables in its word."""
        for size, word in zip(sizes, words):
            left = Variable(word)
            for _ in as_long_as(lambda left=left: ~(left.value == 0)):  # type: ignore[misc]
                size.value *= self.counts[64 * at + left.value.lowest_bit()]
                left.value &= left.value - 1

    def pair_cost(self, top: Value, a: Value, b: Value, c: Value, inner: Value) -> Any:
        """Cost the two steps of (a * b) * c, whose result has the scope of `top`."""
        sizes = [Variable(1.0) for _ in range(4)]
        for at in loop(0, self.n_words):
            of_a, of_b, of_c, of_top = self.words(at, a, b, c, top)
            with when(~((of_a | of_b | of_c) == 0)):
                kept = (of_a | of_b) & (of_c | of_top)
                self.grow(sizes, at, [of_a | of_b, kept, kept | of_c, of_top])
        first, kept, second, result = (size.value for size in sizes)
        return step_cost(first, kept, inner) + step_cost(second, result, self.per_row[top])

    def try_rotation(self, row: Value, draw: Value, heat: Value) -> None:
        """Rotate below one node, as 32 random bits say, unless that costs too much more."""
        children, per_row, side, turn = self.children, self.per_row, draw >> 31, draw >> 30 & 1
        top, middle, c = row + self.n_given, children[2 * row + side], children[2 * row + 1 - side]
        with when((below := middle - self.n_given) >= 0):
            a, b = children[2 * below + turn], children[2 * below + 1 - turn]
            inner = per_row[a] | per_row[c]
            before = self.pair_cost(top, a, b, c, per_row[middle])
            after = self.pair_cost(top, a, c, b, inner)
            chance = repeat(((draw & 0xFFFFFF) + 1) / float(0x1000000), 1)
            with when((after <= before * exp(0.0 - heat * log(chance))).any()):
                children[2 * below + 1 - turn], children[2 * row + 1 - side] = c, b
                per_row[middle] = inner
                for at in loop(0, self.n_words):
                    of_a, of_b, of_c, of_top = self.words(at, a, b, c, top)
                    self.masks[middle * self.n_words + at] = (of_a | of_c) & (of_b | of_top)

    def cost(self) -> Value:
        total = Variable(0.0)
        for row in loop(0, self.n_given - 1):
            sizes, node = [Variable(1.0), Variable(1.0)], row + self.n_given
            a, b = self.children[2 * row], self.children[2 * row + 1]
            for at in loop(0, self.n_words):
                of_a, of_b, of_node = self.words(at, a, b, node)
                self.grow(sizes, at, [of_a | of_b, of_node])
            total.value += step_cost(sizes[0].value, sizes[1].value, self.per_row[node])
        return total.value


@traced
def _anneal(
    children: Array,
    masks: Array,
    per_row: Array,
    counts: Array,
    sweeps: Value,
    seed: Value,
    cost: Array,
) -> None:
    tree, random = _Tree(children, masks, per_row, counts), Variable(seed + 1)
    for sweep in loop(0, sweeps):
        left = maximum(1 - 1.05 * sweep / sweeps, 0.0)
        for row in loop(0, tree.n_given - 1):
            random.value = random.value * 6364136223846793005 + 1442695040888963407
            tree.try_rotation(row, random.value >> 32, 0.25 * (left * left))
    cost[0] = tree.cost()


@exact_kernel
def _kernel(*arguments: Any) -> None:
    _anneal(*arguments)
