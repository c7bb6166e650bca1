"""What plans cost, and which networks are refused."""

import numpy as np
import pandas as pd
import pytest

import skbk._circuit.cache
from skbk import ACClassifier, Function, Network, Node, NoisyOR, plan_circuit
from skbk.datasets import digit_network, make_digits, make_rectangles, rectangle_network
from tests.engine.shapes import grid
from tests.networks import public_network
from tests.oracle import ancestral, posteriors, with_gaps


def test_a_chain_of_ors_stays_a_chain():
    nodes = [Node(f"a{i}", [0, 1]) for i in range(40)] + [Node("or0", [0, 1], ["a0"], lambda a: a)]
    nodes += [Node(f"or{i}", [0, 1], [f"or{i - 1}", f"a{i}"], max) for i in range(1, 40)]
    nodes += [Node(f"x{i}", [0, 1], [f"a{i}"]) for i in range(40)]
    assert plan_circuit(Network(nodes), "or39").n_products < 40 * 30


def test_noisy_or_costs_in_proportion_to_its_causes():
    def cost(n):
        causes = [Node(f"c{i}", [0, 1]) for i in range(n)]
        signs = [Node(f"x{i}", [0, 1], [f"c{i}"]) for i in range(n)]
        effect = Node("effect", [0, 1], [cause.name for cause in causes], NoisyOR())
        return plan_circuit(Network([*causes, *signs, effect]), "c0").n_products

    assert cost(60) < 2.2 * cost(30) < 3000


@pytest.mark.parametrize(
    ("network", "target", "most"),
    [(rectangle_network, "shape", 20_000), (digit_network, "digit", 10_000)],
)
def test_functions_are_pushed_whatever_their_names(network, target, most):
    original = network()
    order = np.random.default_rng(0).permutation(len(original))
    new = {name: f"v{number}" for name, number in zip(original.names, order)}
    nodes = (n.replace(name=new[n.name], parents=tuple(map(new.get, n.parents))) for n in original)
    renamed = Network(sorted(nodes, key=lambda node: node.name))
    assert plan_circuit(renamed, new[target], map(new.get, original.inputs)).n_products < most


def test_a_plan_prints_its_size():
    text = str(plan_circuit(public_network("alarm"), "HYPOVOLEMIA"))
    assert all(word in text for word in ("products", "values", "bytes", "widest step"))


@pytest.mark.parametrize("side", [32, 45])
def test_a_large_grid_is_refused_by_name(side):
    X = pd.DataFrame({f"g{side - 1}_{side - 1}": [0, 1]})
    with pytest.raises(ValueError, match=r"too large.*variables \['g\d+_\d+'"):
        ACClassifier(grid(side), "g0_0").fit(X, [0, 1])


def test_a_large_grid_is_cheap_when_observed():
    network = grid(40)
    X = pd.DataFrame(np.random.default_rng(0).integers(2, size=(30, 1600)), columns=network.names)
    y = X.pop("g0_0")
    classifier = ACClassifier(network, "g0_0").fit(X, y)
    corner = Network(classifier.network_[name] for name in ("g0_0", "g0_1", "g1_0"))
    expected = posteriors(corner, "g0_0", X[["g0_1", "g1_0"]], [0, 1])
    np.testing.assert_allclose(classifier.predict_proba(X), expected, atol=1e-9)


def test_networks_that_differ_in_values_share_a_plan(monkeypatch):
    network = public_network("child")
    data = ancestral(network, 60, 0)
    y, X = data["Disease"], with_gaps(data[["LVHreport", "Age", "CO2Report"]], 0.3, 0)
    fitted = ACClassifier(network, "Disease").fit(X, y)
    monkeypatch.setattr(skbk._circuit.cache, "compile_plan", None)
    for other in (network.fix("Age"), fitted.network_):
        assert ACClassifier(other, "Disease", prior_strength=1).fit(X[:50], y[:50]).score(X, y) > 0


@pytest.mark.parametrize(
    ("network", "make", "target"),
    [
        (rectangle_network(8, False), make_rectangles, "shape"),
        (digit_network(7, False), make_digits, "digit"),
    ],
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_network_with_copied_functions_is_the_one_that_predicts(network, make, target):
    X, y = make(30, size=round(len(network.inputs) ** 0.5), random_state=0)
    fitted = ACClassifier(network, target, max_iter=2, n_init=1, random_state=0).fit(X, y)
    assert len(fitted.network_) > len(network)
    again = ACClassifier(fitted.network_.fix(), target).fit(X, y)
    assert again.network_.names == fitted.network_.names
    np.testing.assert_allclose(again.predict_proba(X), fitted.predict_proba(X), atol=1e-12)


def test_a_small_unknown_function_is_learned_without_copies():
    nodes = [Node("a", [0, 1]), Node("b", [0, 1]), Node("f", [0, 1], ["a", "b"], Function())]
    sensors = [Node(name, [0, 1], ["f"], [[0.95, 0.05], [0.05, 0.95]], fixed=True) for name in "yz"]
    a, b = np.random.default_rng(0).integers(2, size=(2, 400))
    X = pd.DataFrame({"a": a, "b": b, "z": a ^ b})
    fitted = ACClassifier(Network(nodes + sensors), "y", random_state=0).fit(X, a ^ b).network_
    assert len(fitted) == 5
    np.testing.assert_allclose(fitted.table("f")[..., 1], [[0, 1], [1, 0]], atol=0.02)
