"""Labelled rows that meet their own class alone give what all the classes do."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skbk import ACClassifier, Gaussian, Network, Node
from skbk._training import by_class, own_class, smoothing, weighing
from tests.training.objectives import objective_of_fit

NETWORK = Network(
    [
        Node("y", range(5)),
        Node("z", range(3), ["y"]),
        Node("u", float, ["z", "y"]),
        Node("again", float, ["z", "y"]),
        Node("v", float, ["y"]),
        Node("w", float, ["y", "z"], Gaussian(np.arange(15.0).reshape(5, 3) / 9, 2), fixed=True),
        Node("x", range(2), ["y", "z"]),
    ]
).tie("u", "again")


def table():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(60, 4)), columns=["u", "again", "v", "w"])
    X = X.assign(v=np.exp(2 * X["v"]), x=rng.integers(2, size=60))
    return X.mask(rng.random(X.shape) < 0.1), rng.integers(5, size=60)


@pytest.fixture(scope="module")
def objective():
    return objective_of_fit(ACClassifier(NETWORK, "y"), *table(), 1 + np.arange(60) % 3)


def test_the_likelihood_is_that_of_all_the_classes(objective, monkeypatch):
    points = np.random.default_rng(0).normal(size=(2, len(objective.parameters.start)))

    def answers(own):
        rows = objective.examples.take(np.random.default_rng(1).permutation(60))
        shuffled = objective.replace(rows=rows)
        assert isinstance(shuffled.circuits[0], own_class.OwnClassTerm) == own
        certain = shuffled.surrogate(shuffled.statistics(points[0]))
        logs = shuffled.row_log_likelihoods(points[0])
        return *shuffled.log_posterior(points), *certain(points), logs

    quick = answers(True)
    monkeypatch.setattr(own_class, "_MANY_CLASSES", 6)
    for found, expected in zip(quick, answers(False)):
        assert_allclose(found, expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("own", [True, False])
def test_each_weight_is_traced_to_its_class(objective, own, monkeypatch):
    monkeypatch.setattr("skbk._training.objective.suits_own_class", lambda *_: own)
    objective = objective.replace(rows=objective.examples.take(np.arange(60)))
    assert isinstance(objective.circuits[0], own_class.OwnClassTerm) == own
    parameters = objective.parameters
    owners = by_class._owners(
        objective, np.random.default_rng(0).normal(size=len(parameters.start))
    )
    assert (owners[parameters.weights_of(["y"])] == -1).all()
    assert owners[parameters.weights_of(["z"])].tolist() == np.arange(5).repeat(3).tolist()
    assert owners[parameters.weights_of(["u"])].tolist() == [*np.arange(5).repeat(2)] * 3


def test_doubt_decides_where_trials_would_be_dear(objective, monkeypatch):
    monkeypatch.setattr(weighing, "folds_of", lambda *_, **__: [])
    many = objective.replace(rows=objective.examples.take(np.arange(60).repeat(500)))
    assert weighing.repeats_by_class(objective)
    assert weighing.choose_weight(many, objective.parameters.start, True) == 0.1
    assert weighing.choose_weight(objective, objective.parameters.start, True) == 1
    lightly = many.replace(rows=many.examples._replace(weights=many.examples.weights / 500))
    assert smoothing.choose_hidden_alpha(lightly, np.random.default_rng(0)) == 0.125
