"""Every kind of knowledge is exported: with its own variable asked, observed, and empty."""

import numpy as np
import pytest

import skbk
from skbk import Formula, Function, Gaussian, Knowledge, Network, Neural, Node, Threshold
from skbk.inspection import sample
from tests.export.serving import as_fitted, assert_same
from tests.network import test_contract
from tests.network.helpers import BINARY, LEVELS
from tests.network.test_contract import DISCRETE, MIXED
from tests.oracle import with_gaps

STATED = {
    "function": (Function(lambda a, b: LEVELS[a if b == "yes" else 0]), LEVELS, DISCRETE),
    "formula": (Formula("x * tanh(z / 4)", sd=2), float, {"x": float, "z": float}),
    "threshold": (
        Threshold(at_least={"yes": 4, "no": 6}),
        BINARY,
        {"b": ["yes", "no"], "x": float},
    ),
    "neural": (Neural(hidden_layer_sizes=(3,)), LEVELS, MIXED),
}
KINDS = test_contract.KINDS | STATED
#: These bend in several directions, and a finding lies at or below them.
BENT = ["multinomial", "additive", "additive pairs", "additive classes", "neural"]
REFUSED = {(name, target) for name in BENT for target in "yc"}
REFUSED |= {("additive gaussian", "c"), ("formula", "c")}


def network_of(name):
    """Put the kind, with random values, below a class `c` and above a finding `d`."""
    (knowledge, states, parents), rng = KINDS[name], np.random.default_rng(0)

    def node(name, states, parent, size):
        if states is float:
            return Node(name, float, [parent], Gaussian(rng.normal(5, 1, size), 1))
        return Node(name, states, [parent], rng.dirichlet([3] * len(states), size))

    nodes = [Node("c", BINARY, [], [0.4, 0.6]), *(node(*x, "c", 2) for x in parents.items())]
    nodes += [] if states is float else [node("d", BINARY, "y", len(states))]
    if name not in STATED:
        knowledge = test_contract.fitted(name)[0].knowledge
    network = Network([*nodes, Node("y", states, list(parents), knowledge)])
    if isinstance(neural := network["y"].knowledge, Neural):
        values = rng.normal(0, 0.2, neural.stack.size)
        return network.with_estimates({"y": neural.replace(values=values)})
    return network


def test_no_kind_is_left_out():
    public = (getattr(skbk, name) for name in skbk.__all__)
    kinds = {kind for kind in public if isinstance(kind, type) and issubclass(kind, Knowledge)}
    tried = {type(network_of(name)["y"].knowledge) for name in KINDS}
    # A decision is a column like any other, and has a test among those.
    assert kinds - tried <= {Knowledge, skbk.Decision}


@pytest.mark.parametrize("target", ["y", "c"])
@pytest.mark.parametrize("name", KINDS)
def test_the_graph_answers_as_skbk_does(name, target):
    network = network_of(name)
    full = sample(network, 8, random_state=0).drop(columns=target)
    X = with_gaps(full, 0.3, 0)
    if (name, target) not in REFUSED:
        assert_same(as_fitted(network, list(X), target), X, 1e-7)
        return
    with pytest.raises(ValueError, match=r"of 'y' cannot be .*n_points=.*complete=\['x', 'z'\]"):
        as_fitted(network, list(X), target).to_onnx()
    # Each target tries one of the two ways out.
    if target == "y":
        filled = X.fillna(full[["x", "z"]])
        assert_same(as_fitted(network, list(X), target), filled, 1e-7, complete=["x", "z"])
    else:
        assert_same(as_fitted(network.replace(n_points=32), list(X), target), X, 1e-7)
