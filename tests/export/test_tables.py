"""The lowered plan gives the posteriors of the joint table."""

import numpy as np
import onnx
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skbk import ACClassifier, Network, Never, Node
from skbk._compiler import Op
from skbk._export import answers, arrays
from skbk.datasets import make_rectangles, rectangle_network
from tests.engine import shapes
from tests.export.serving import as_fitted, assert_marked, assert_same, n_operators, serve
from tests.networks import public_network
from tests.oracle import ancestral, with_gaps

B = ["no", "yes"]


def findings(network, target, n_rows=40, gaps=0.3):
    return with_gaps(ancestral(network, n_rows, 0).drop(columns=target).astype(object), gaps, 0)


def test_every_step_of_the_compiler_is_lowered(monkeypatch):
    monkeypatch.setattr("skbk._compiler.leaves._MIN_MATRIX", 1)
    monkeypatch.setattr("skbk._compiler.leaves._MIN_LEAVES", 2)
    seen, run_plan = set(), answers.run_plan
    monkeypatch.setattr(
        answers,
        "run_plan",
        lambda plan, *rest: seen.update(s.op for s in plan.steps) or run_plan(plan, *rest),
    )
    for seed, shape in enumerate(2 * [*shapes.SHAPES, shapes.naive_bayes]):
        # The second round has sparse products and logs throughout.
        if seed == 7:
            monkeypatch.setattr(arrays, "_SMALL", 0), monkeypatch.setattr(arrays, "_FILLED", 0)
            monkeypatch.setattr("skbk._export.circuit._SAFE", -3)
        network = shape(seed)
        target, leaves = network.order[0], [n for n in network.names if n.startswith("x")]
        X = findings(network, target, gaps=0.3 * bool(leaves or seed))
        X = X[leaves] if leaves else X
        assert_same(as_fitted(network, list(X), target), X, 1e-12, complete=not (leaves or seed))
    # Only a best state takes MAX, and only measurements and soft evidence take INPUT.
    assert seen == set(Op) - {Op.MAX, Op.INPUT}


def test_a_public_network_is_a_valid_graph_for_any_number_of_rows():
    network = public_network("alarm")
    X = findings(network, "HYPOVOLEMIA", 5000)
    classifier = as_fitted(network, list(X), "HYPOVOLEMIA")
    graph, run = classifier.to_onnx(), assert_same(classifier, X, 1e-12)
    onnx.checker.check_model(graph, full_check=True)
    assert [x.name for x in graph.graph.input] == list(X)
    assert [x.name for x in graph.graph.output] == ["label", "probabilities"]
    assert_allclose(run(X[7:8])[1], classifier.predict_proba(X[7:8]))
    assert [output.shape for output in run(X[:0])] == [(0,), (0, 2)]


def test_an_image_network_has_few_operators():
    X, y = make_rectangles(40, size=6, random_state=0)
    X = X.reshape(len(X), -1)
    classifier = ACClassifier(
        rectangle_network(6),
        "shape",
        max_iter=3,
        n_init=1,
        n_draws=0,
        generative_weight=1.0,
        sharpness=1.0,
        hidden_alpha=0.5,
    )
    classifier.fit(X, y)
    assert_same(classifier, np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X))
    assert n_operators(classifier.to_onnx().graph) < 250


@pytest.mark.parametrize("chained", [False, True])
def test_evidence_that_underflows_and_then_reverses_gives_the_exact_posterior(chained):
    table, n = [[0.999, 0.001], [0.001, 0.999]], 240
    nodes = [Node("y", B, [], [0.3, 0.7])]
    for i in range(n):
        # In a chain the findings meet one after another, and not in one matrix product.
        parents, own = ([f"x{i - 1}", "y"], [table, table]) if chained and i else (["y"], table)
        nodes.append(Node(f"x{i}", B, parents, own))
    X = pd.DataFrame(
        [["no"] * (n // 2) + ["yes"] * (n // 2), ["no"] * n], columns=[x.name for x in nodes[1:]]
    )
    labels, probabilities = serve(as_fitted(Network(nodes), list(X), "y").to_onnx())(X)
    assert_allclose(probabilities, [[0.3, 0.7], [1, 0]], atol=1e-9)
    assert labels.tolist() == ["yes", "no"]


@pytest.mark.parametrize("classes", [B, [-1, 1], [0.5, 1.5], [False, True]])
def test_an_impossible_row_is_marked_in_each_output(classes):
    network = Network(
        [
            Node("y", classes, [], [0.5, 0.5]),
            Node("a", B, ["y"], [[0.9, 0.1], [0.2, 0.8]]),
            Node("b", B, ["a"], [[1, 0], [0.5, 0.5]]),
            Node("c", B, ["y"], [[0.7, 0.3], [0.4, 0.6]]),
        ]
    ).constrain(Never(a="yes", c="no"))
    X = pd.DataFrame(
        [["no", "yes", ""], ["yes", "", "yes"], ["", "yes", "no"]], columns=list("abc")
    )
    outputs = assert_same(as_fitted(network, list(X), "y"), X[1:2])(X)
    assert_marked(outputs, [0, 2])


def test_several_targets_get_their_most_probable_combination():
    network = Network(
        [
            Node("a", B, [], [0.6, 0.4], fixed=True),
            Node("b", ["p", "q", "r"], ["a"], [[0.5, 0.45, 0.05], [0, 0.05, 0.95]], fixed=True),
            Node("x", B, ["b"], [[0.5, 0.5], [0.5, 0.5], [0.45, 0.55]], fixed=True),
        ]
    )
    rows = ancestral(network, 60, 0).astype(object)
    classifier = ACClassifier(network, ["a", "b"], n_draws=0).fit(rows[["x"]], rows[["a", "b"]])
    X = pd.DataFrame({"x": [None, "no", "yes"]})
    labels, (first, second) = assert_same(classifier, X)(pd.DataFrame({"x": ["", "maybe"]}))
    assert labels[0].tolist() == ["yes", "r"] and first[0, 0] > 0.5
    assert_marked([labels, first, second], [1])


def test_a_network_that_is_too_large_with_gaps_is_exported_for_complete_columns():
    rng = np.random.default_rng(0)
    nodes = [
        Node(n.name, n.states, n.parents, shapes.random_table(rng, (2,) * (len(n.parents) + 1)))
        for n in shapes.grid(28)
    ]
    network = Network(nodes)
    X = findings(network, "g0_0", 3, 0)
    classifier = as_fitted(network, list(X), "g0_0")
    with pytest.raises(ValueError, match=r"too large.*complete=\["):
        classifier.to_onnx()
    assert classifier.to_onnx(complete=True).ByteSize() < 2**20


@pytest.mark.parametrize("noise", [-3e-16, 0, 3e-16])
def test_of_classes_that_differ_by_rounding_the_first_is_chosen(noise):
    rng, states = np.random.default_rng(0), list(range(20))
    shares = rng.uniform(0.35, 0.5, 20)
    table = np.column_stack([1 - 2 * shares, shares, shares + noise])
    nodes = [Node("x", states, [], np.full(20, 0.05)), Node("y", [0, 1, 2], ["x"], table)]
    X, classifier = pd.DataFrame({"x": [*states, None]}), as_fitted(Network(nodes), ["x"], "y")
    assert_same(classifier, X)
    assert (classifier.predict(X) == 1).all()
    assert (classifier.predict_proba(X).argmax(axis=1) == 1).all()
    assert (classifier.predict_log_proba(X).argmax(axis=1) == 1).all()
