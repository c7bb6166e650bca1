"""Small random networks in the shapes that set off each step of the compiler."""

import numpy as np

from skbk import Function, Network, Node, Table
from tests.networks import random_network


def random_table(rng, shape, zeros=0.0):
    table = rng.gamma(1.0, size=shape) * (rng.random(shape) >= zeros)
    table += 0.1 * np.eye(shape[-1])[rng.integers(shape[-1], size=shape[:-1])]
    return table / table.sum(axis=-1, keepdims=True)


class Builder:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        self.zeros = 0.25 * (seed % 2)
        self.nodes = {}

    def add(self, name, size, parents=(), function=False):
        shape = (*(len(self.nodes[parent].states) for parent in parents), size)
        if function:
            knowledge = Function(np.eye(size)[self.rng.integers(size, size=shape[:-1])])
        else:
            knowledge = Table(random_table(self.rng, shape, self.zeros))
        self.nodes[name] = Node(name, list("cab")[:size], parents, knowledge)

    def network(self):
        return Network(self.nodes.values())


def crossed_functions(seed):
    """Leaves under one function of each of two groups of sources."""
    b = Builder(seed)
    b.add("a", 3), b.add("b", 2, ["a"]), b.add("c", 3)
    for i in range(2):
        b.add(f"f{i}", 2, ["b", "a"], function=True)
        b.add(f"g{i}", 2, ["c"], function=True)
    for i in range(9):
        b.add(f"x{i}", 2 + (i == 0), [f"g{i % 2}", f"f{i // 2 % 2}"][:: (-1) ** (i // 4)])
    return b.network()


def overlapping_functions(seed):
    """Leaves whose parents are a source and functions of functions of it."""
    b = Builder(seed)
    b.add("a", 3), b.add("b", 3)
    b.add("f", 3, ["a", "b"], function=True), b.add("g", 2, ["f", "a"], function=True)
    for i in range(9):
        b.add(f"x{i}", 2, [["f", "g"], ["g"], ["a", "f"]][i % 3])
    return b.network()


def function_and_plain_parent(seed):
    """Leaves under a function and under a variable that is no source of it."""
    b = Builder(seed)
    b.add("a", 3), b.add("c", 2, ["a"]), b.add("d", 2, ["c"])
    b.add("f", 2, ["a"], function=True)
    for i in range(9):
        b.add(f"x{i}", 2, ["c", "f"])
    return b.network()


def tangle(seed):
    """Small groups of leaves under random mixes of functions and other variables."""
    b = Builder(seed)

    def some(most):
        return b.rng.permutation(list(b.nodes))[: b.rng.integers(1, most + 1)].tolist()

    for i in range(6):
        b.add(f"v{i}", b.rng.integers(1, 4), some(2), function=i > 1 and b.rng.random() < 0.6)
    families = [some(3) for _ in range(2)]
    for i in range(6):
        b.add(f"x{i}", 2, families[i % 2])
    return b.network()


def naive_bayes(seed):
    """Leaves under the same two parents, some through a hidden variable of their own."""
    b = Builder(seed)
    b.add("a", 3), b.add("b", 2, ["a"])
    for i in range(9):
        if i < 3:
            b.add(f"h{i}", 2, ["a", "b"][: 2 - i % 2])
        b.add(f"x{i}", 2 + (i == 4), [f"h{i}", "b"] if i < 3 else ["b", "a"])
    return b.network()


SHAPES = [
    random_network,
    crossed_functions,
    overlapping_functions,
    function_and_plain_parent,
    naive_bayes,
    tangle,
]


def grid(side, n_states=2):
    """A square grid with unknown tables, whose treewidth is its side."""
    return Network(
        Node(
            f"g{i}_{j}", range(n_states), [f"g{i - 1}_{j}"] * (i > 0) + [f"g{i}_{j - 1}"] * (j > 0)
        )
        for i in range(side)
        for j in range(side)
    )
