"""The neural kind: its gradients, its gaps, and learning through what is known."""

import copy
import functools

import autograd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import roots_hermitenorm
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV

from skbk import (
    ACClassifier,
    ACRegressor,
    Logistic,
    Network,
    Neural,
    Node,
    inspection,
    plan_circuit,
)
from skbk._network.kinds import neural_group
from skbk._training import starts

B = [0, 1]


def single(knowledge, n_inputs=2, parents=()):
    names = [f"x{i}" for i in range(n_inputs)]
    nodes = [*(Node(name, float) for name in names), *(Node(name, B) for name in parents)]
    return Network([*nodes, Node("y", B, [*names, *parents], knowledge)], inputs=[*names, *parents])


def ring(n_rows, seed=0):
    X = np.random.default_rng(seed).normal(size=(n_rows, 2))
    return X * [1, 1e4] + [0, 5e6], (np.hypot(*X.T) > 1.2).astype(int)


@functools.cache
def fitted_ring():
    classifier = ACClassifier(
        single(Neural(16)), "y", batch_size=64, n_iter_no_change=3, random_state=0
    )
    return classifier.fit(*ring(300))


def pairs(knowledge, n_inputs, n_states, function=lambda A, B: A + B):
    a, b = ([f"{side}{i}" for i in range(n_inputs)] for side in "ab")
    digits = [Node("A", range(n_states), a, knowledge), Node("B", range(n_states), b, knowledge)]
    total = Node("sum", range(2 * n_states - 1), ["A", "B"], function)
    return Network([*(Node(n, float) for n in a + b), *digits, total], inputs=a + b).tie("A", "B")


@pytest.mark.parametrize("in_pieces", [False, True])
@pytest.mark.parametrize(
    ("knowledge", "step", "tolerance"),
    [
        (Neural([5, 4]), 1e-4, 1e-3),
        (Neural(()), 1e-5, 1e-6),
        (Neural(image_shape=(3, 2, 2), filters=[3, 2]), 3e-4, 2e-2),
        (Neural(4, image_shape=(3, 4), filters=5, kernel_size=2), 3e-4, 2e-2),
    ],
)
def test_gradient_matches_differences(knowledge, step, tolerance, in_pieces, monkeypatch):
    if in_pieces:
        monkeypatch.setattr(neural_group, "_MAX_UNITS", 1)
    network, rng = single(knowledge, 12, ["flag"]), np.random.default_rng(0)
    kind, family = network["y"].knowledge, network.family("y")
    values, counts = rng.normal(size=(37, 12)), rng.random((37, 2, 2))

    def total(weights):
        return (kind.log_density(weights, family, values) * counts).sum()

    weights = 2 * rng.normal(size=kind.n_weights(family))
    logs, gradient = kind.log_density(weights, family, values), autograd.grad(total)(weights)
    assert_allclose(np.exp(logs).sum(axis=-1), 1)
    assert_allclose(kind.log_density(weights, family, values[33:]), logs[33:], rtol=1e-12)
    units = np.eye(len(weights)) * step
    differences = [(total(weights + s) - total(weights - s)) / (2 * step) for s in units]
    assert np.linalg.norm(gradient - differences) < tolerance * np.linalg.norm(gradient)


def test_a_curved_border_is_learned_in_any_units():
    assert fitted_ring().score(*ring(1000, 1)) > 0.93
    assert np.isfinite(fitted_ring().predict_log_proba([[1e300, -1e300]])).all()
    assert_array_equal(*fitted_ring().predict_proba([[10, 5e6], [20, 5e6]]))


def test_noise_is_not_learned():
    X, y = np.random.default_rng(0).normal(size=(600, 10)), np.arange(600) % 2
    classifier = ACClassifier(single(Neural(), 10), "y", random_state=0).fit(X[:150], y[:150])
    assert -classifier.predict_log_proba(X[150:])[np.arange(450), y[150:]].mean() < 0.9


def test_a_gap_is_integrated_out():
    classifier, (points, weights) = fitted_ring(), roots_hermitenorm(200)
    mean, sd = classifier.network_["x0"].knowledge.centre()
    tried = classifier.predict_proba(np.column_stack([mean + sd * points, 0 * points + 5.005e6]))
    expected = weights @ tried / weights.sum()
    assert_allclose(classifier.predict_proba([[np.nan, 5.005e6]])[0], expected, atol=5e-4)


@pytest.mark.parametrize(
    ("knowledge", "least"), [(Neural(image_shape=(8, 8)), 0.9), (Logistic(), 0.85)]
)
def test_digits_are_learned_from_sums_alone(knowledge, least):
    images, digits = load_digits(return_X_y=True)
    order = np.random.default_rng(0).permutation(len(digits))[:1000]
    X, y = images[order].reshape(-1, 128), digits[order].reshape(-1, 2)
    classifier = ACClassifier(pairs(knowledge, 64, 10), "sum", n_iter_no_change=5, random_state=0)
    classifier.fit(X[:350], y[:350].sum(axis=1))
    assert classifier.score(X[350:], y[350:].sum(axis=1)) > least
    read = inspection.posterior(classifier, X[350:], "B").to_numpy().argmax(axis=1)
    assert np.mean(read == y[350:, 1]) > least
    assert not any(n.knowledge.warp.width for n in classifier.network_ if n.continuous)


@pytest.mark.parametrize(
    ("function", "random"), [(lambda A, B: A + B, False), (lambda A, B: A ^ B, True)]
)
def test_a_hidden_regression_has_random_starts_only_if_it_needs_them(function, random, monkeypatch):
    rng, settled, settle = np.random.default_rng(0), [], starts._settle
    monkeypatch.setattr(starts, "_settle", lambda *given: settled.append(1) or settle(*given))
    X = rng.normal(size=(150, 2))
    y = function(*(X > 0).astype(int).T)
    classifier = ACClassifier(pairs(Logistic(), 1, 2, function), "sum", n_init=2, random_state=0)
    assert classifier.fit(X, y).score(X, y) > 0.9
    assert bool(settled) == random


def test_a_table_below_the_layers_is_learned_with_them():
    (X, truth), rng = ring(400), np.random.default_rng(1)
    label = Node("label", B, ["y"], [[0.9, 0.1], [0.1, 0.9]], fixed=True)
    network = single(Neural(16)).with_nodes(label, Node("sign", B, ["y"]))
    X = pd.DataFrame(X, columns=["x0", "x1"]).assign(sign=truth * (rng.random(400) < 0.6))
    classifier = ACClassifier(network, "label", batch_size=64, n_iter_no_change=5, random_state=0)
    classifier.fit(X, truth ^ (rng.random(400) < 0.1))
    assert_allclose(classifier.network_.table("sign")[:, 1], [0, 0.6], atol=0.06)
    assert np.mean(classifier.predict(X.assign(sign=np.nan)) == truth) > 0.9


def test_layers_choose_between_states_that_only_a_measurement_shows():
    (X, truth), network = ring(200), single(Neural(16)).with_nodes(Node("size", float, ["y"]))
    size = np.random.default_rng(0).normal(3 * truth, 0.3)
    assert ACRegressor(network, "size", random_state=0).fit(X, size).score(X, size) > 0.7


def test_a_warm_start_begins_at_the_earlier_layers():
    warm = copy.copy(fitted_ring()).set_params(warm_start=True, n_iter_no_change=1)
    assert warm.fit(*ring(300, 4)).loss_curve_[0] < fitted_ring().loss_curve_[0] / 2


def test_given_layers_stay_if_fixed_and_are_a_start_otherwise():
    network, (X, y) = fitted_ring().network_.fix(), ring(20, 2)
    assert ACClassifier(network, "y").fit(X, y).network_["y"] == network["y"]
    tuned = single(network["y"].knowledge)
    assert ACClassifier(tuned, "y", random_state=0).fit(X, y).score(*ring(1000, 1)) > 0.9
    assert network.forget("y")["y"].knowledge == single(Neural(16))["y"].knowledge


@pytest.mark.filterwarnings("ignore:Training did not converge")
def test_layers_are_chosen_by_a_grid_search():
    networks = [single(Neural(())), single(Neural(8))]
    classifier = ACClassifier(target="y", solver="lbfgs", max_iter=50, random_state=0)
    search = GridSearchCV(classifier, {"network": networks}, cv=2, refit=False).fit(*ring(200))
    assert search.best_index_ == 1 and search.best_score_ > 0.85


def test_an_image_model_survives_its_file(tmp_path):
    X = np.random.default_rng(0).random((40, 12))
    kind = Neural(image_shape=(2, 2, 3), filters=2, input_noise=0.1)
    classifier = ACClassifier(single(kind, 12), "y", n_iter_no_change=1, n_init=2, random_state=0)
    classifier.fit(X, X[:, 0] > 0.5).save(tmp_path / "model.json")
    loaded = ACClassifier.load(tmp_path / "model.json")
    assert loaded.network_ == classifier.network_
    assert_array_equal(loaded.predict_proba(X), classifier.predict_proba(X))
    assert_allclose(loaded.network_["y"].knowledge.mean[3:6], X.reshape(-1, 3).mean(axis=0))
    X[0, :2] = np.nan
    with pytest.raises(ValueError, match=r"lacks \['x0', 'x1'\], but the Neural of 'y'"):
        loaded.predict(X)
    rough = inspection.posterior(loaded.network_.rebuilt(n_points=256), X[:1], "y").to_numpy()
    drawn = [loaded.network_[f"x{i}"].knowledge.centre() for i in range(2)]
    tried = X[:1].repeat(4000, axis=0)
    tried[:, :2] = np.random.default_rng(0).normal(*np.transpose(drawn), (4000, 2))
    assert_allclose(rough[0], loaded.predict_proba(tried).mean(axis=0), atol=0.02)


def test_questions_and_the_check_take_it():
    classifier, (X, y) = fitted_ring(), ring(30, 3)
    X = pd.DataFrame(X, columns=["x0", "x1"])
    assert "Neural" in str(classifier.network_) and classifier.network_._repr_html_()
    assert "y" not in inspection.summary(classifier).index.get_level_values(0)
    drawn = inspection.sample(classifier, 400, random_state=0)
    assert classifier.score(drawn[["x0", "x1"]].to_numpy(), drawn["y"]) > 0.85
    assert inspection.shapley_values(classifier, X[:2]) is not None
    assert inspection.check_knowledge(classifier, X, y) is not None


def test_the_cost_of_adding_numbers_grows_with_their_digits():
    def cost(n_digits):
        nodes = [Node("carry0", [0, 1], [], [1, 0])]
        for i in range(n_digits):
            parents = [f"A{i}", f"B{i}", f"carry{i}"]
            nodes += [Node(f"x{name}", float) for name in parents[:2]]
            nodes += [Node(name, range(10), [f"x{name}"], Neural(2)) for name in parents[:2]]
            nodes.append(Node(f"sum{i}", range(10), parents, lambda a, b, c: (a + b + c) % 10))
            nodes.append(Node(f"carry{i + 1}", B, parents, lambda a, b, c: (a + b + c) // 10))
        seen = [node.name for node in nodes if node.name[0] in "xs"]
        return plan_circuit(Network(nodes), f"carry{n_digits}", seen).n_products

    assert cost(4) < 3 * cost(2)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Neural(0), "hidden_layer_sizes"),
        (lambda: Neural(input_noise=-1), "input_noise"),
        (lambda: Neural(dropout=1), "dropout"),
        (lambda: Neural(penalty=np.nan), "penalty"),
        (lambda: Neural(image_shape=(64,)), "image_shape"),
        (lambda: single(Neural(image_shape=(2, 2))), "4 values, but 'y' has 2"),
        (lambda: single(Neural(), 0, ["flag"]), "'y' needs continuous parents"),
        (lambda: single(Neural([10**5, 10**5])), "the limit is"),
        (lambda: single(fitted_ring().network_["y"].knowledge, 3), "other states or parents"),
        (lambda: Network([Node("x", float), Node("y", float, ["x"], Neural())]), "'y' needs two"),
        (
            lambda: ACClassifier(single(Neural()), "y", n_draws=9).fit(*ring(9)),
            r"\['y'\] cannot be",
        ),
        (lambda: ACClassifier(single(Neural()), "y", add_edges=True).fit(*ring(9)), "add_edges"),
        (lambda: fitted_ring().predict_interval(ring(9)[0]), "needs draws"),
    ],
)
def test_refusals_name_their_cause(make, message):
    with pytest.raises(ValueError, match=message):
        make()
