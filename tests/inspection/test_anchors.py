"""Which hidden variables keep the meaning of their states in training."""

import pytest

from skbk import (
    Constraint,
    Entries,
    Function,
    Gaussian,
    Logistic,
    Monotone,
    Network,
    Node,
    NoisyOR,
    Table,
)
from skbk._training.anchors import unanchored
from skbk.datasets import digit_network, rectangle_network
from tests.networks import public_network

TWO, THREE = ["no", "yes"], ["low", "middle", "high"]
EVEN, LOPSIDED, FLAT = [[0.9, 0.1], [0.1, 0.9]], [[0.9, 0.1], [0.3, 0.7]], [[0.2, 0.8]] * 2
XOR = Function(lambda a, b: TWO[a != b])


def node(name, parents="", knowledge=None, states=TWO, fixed=False):
    return Node(name, states, list(parents), knowledge, fixed=fixed)


H, X = node("h"), node("x", "h")
SIGNED = Logistic(increasing="x")

# The variables x, y and z are observed.
CASES = {
    "nothing known": ([H, X], "h"),
    "lopsided prior": ([node("h", "", [0.9, 0.1]), X], ""),
    "even prior": ([node("h", "", [0.5, 0.5], fixed=True), X], "h"),
    "two of three alike": ([node("h", "", [0.25, 0.25, 0.5], THREE), X], "h"),
    "bounded prior": ([node("h", "", Entries(high={"yes": 0.2})), X], ""),
    "known sensor": ([H, node("x", "h", EVEN, fixed=True)], ""),
    "blind sensor": ([H, node("x", "h", FLAT, fixed=True)], "h"),
    "known cause": ([node("y"), node("h", "y", EVEN), X], ""),
    "chain to a sensor": ([node("g"), node("h", "g", EVEN), node("x", "h", EVEN)], ""),
    "table between free variables": ([node("g"), node("h", "g", LOPSIDED), X], "gh"),
    "known distribution": ([node("g", "", [0.5, 0.5]), node("h", "g", LOPSIDED), X], ""),
    "joint symmetry": ([node("g", "", [0.5, 0.5]), node("h", "g", EVEN), X], "gh"),
    "sensor never read": ([H, X, node("s", "h", LOPSIDED, fixed=True)], "hs"),
    "known effect never read": ([node("x"), node("s", "x", FLAT)], ""),
    "unknown effect never read": ([node("x"), node("s", "x")], "s"),
    "monotone effect never read": ([node("x"), node("s", "x", Monotone())], ""),
    "zeros": ([H, node("x", "h", Table(possible=lambda x, h: x <= h))], ""),
    "and": ([node("g"), H, node("x", "gh", Function(min))], ""),
    "exclusive or": ([node("g"), H, node("x", "gh", XOR)], "gh"),
    "exclusive or of fixed coins": (
        [*(node(n, "", [0.5, 0.5], fixed=True) for n in "gh"), node("x", "gh", XOR), node("y")],
        "",
    ),
    "unknown function": ([node("y"), node("h", "y", Function()), X], "h"),
    "noisy-or": ([node("g"), H, node("x", "gh", NoisyOR())], ""),
    "noisy-or of two present states": ([node("h", states=THREE), node("x", "h", NoisyOR())], "h"),
    "monotone in one parent": ([node("g"), H, node("x", "gh", Monotone("h"))], "g"),
    "monotone, all hidden": (
        [node("g", states=THREE), node("h", "g", Monotone(), THREE), X],
        "gh",
    ),
    "logistic with a sign": ([Node("x", float), node("h", "x", SIGNED), node("y", "h")], ""),
    "logistic without": ([Node("x", float), node("h", "x", Logistic()), node("y", "h")], "h"),
    "given means": ([H, Node("x", float, ["h"], Gaussian([1, 2], 1))], ""),
    "unknown means": ([H, Node("x", float, ["h"], Gaussian(sd=1))], "h"),
}


@pytest.mark.parametrize(("nodes", "expected"), CASES.values(), ids=CASES)
def test_knowledge_anchors_only_where_it_breaks_the_symmetry(nodes, expected):
    network = Network(nodes)
    assert unanchored(network, set("xyz") & set(network.names)) == set(expected)


def test_a_tie_to_an_observed_family_anchors():
    network = Network([H, X, node("y"), node("z", "y"), node("s", "y")])
    assert unanchored(network, "xyz") == {"h", "s"}
    assert unanchored(network.tie("x", "z"), "xyz") == {"s"}
    assert unanchored(network.tie("s", "z"), "xyz") == {"h"}
    assert unanchored(network.tie("s", "x"), "xyz") == {"h", "s"}


def test_a_constraint_anchors_only_with_an_anchored_variable():
    network = Network([node("g"), H, X, node("y", "g")])
    assert unanchored(network.constrain(Constraint(["h", "y"], str.__le__)), "xy") == {"g"}
    assert unanchored(network.constrain(Constraint(["h", "g"], str.__eq__)), "xy") == {"g", "h"}


def test_public_networks_are_anchored_by_their_tables():
    network = public_network("alarm")
    leaves = set(network.names) - {parent for parent, _ in network.edges}
    assert not unanchored(network, leaves)
    assert unanchored(network.forget(), leaves) == set(network.names) - leaves


@pytest.mark.parametrize(
    ("make", "target"), [(rectangle_network, "shape"), (digit_network, "digit")]
)
def test_image_networks_are_anchored_by_their_functions(make, target):
    network, blank = make(7), make(7, knowledge=False)
    assert not unanchored(network, [target, *network.inputs])
    assert "col" in unanchored(blank, [target, *network.inputs])
