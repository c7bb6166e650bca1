"""Networks that several test files share."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from skbk import Function, Network, Node, Table

PUBLIC = Path(find_spec("pgmpy").origin).parent / "utils" / "example_models"


@cache
def public_network(name):
    """Read one of the bnlearn repository's networks from pgmpy's installation."""
    return Network.read(PUBLIC / f"{name}.bif.gz")


def random_network(seed, n_nodes=8, zeros=0.25, functions=0.25):
    """Draw a small network with given tables, zeros, functions, a tie and unsorted states."""
    rng = np.random.default_rng(seed)
    nodes = []
    for i in range(n_nodes):
        states = rng.permutation(list("abc")[: rng.integers(2, 4)]).tolist()
        parents = [nodes[j] for j in rng.permutation(i)[: rng.integers(0, 4)]]
        shape = (*(len(parent.states) for parent in parents), len(states))
        table = np.eye(len(states))[rng.integers(len(states), size=shape[:-1])]
        if parents and rng.random() < functions:
            knowledge = Function(table)
        else:
            table = table + rng.gamma(1.0, size=shape) * (rng.random(shape) > zeros)
            knowledge = Table(table / table.sum(axis=-1, keepdims=True))
        nodes.append(Node(f"v{i}", states, [parent.name for parent in parents], knowledge))
    twin = nodes[rng.integers(n_nodes)]
    nodes.append(twin.replace(name="twin"))
    return Network([nodes[i] for i in rng.permutation(len(nodes))], ties=[[twin.name, "twin"]])
