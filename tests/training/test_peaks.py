"""The step of EM for Gaussians, and starts that each class picks for itself."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

from skbk import ACClassifier, Gaussian, Network, Node
from skbk._inference.evidence import Evidence
from skbk._network import Prior
from skbk._training import by_class, starts
from skbk._training.examples import Examples
from skbk._training.objective import Objective
from skbk._training.parameters import Parameters
from skbk._training.quasi_newton import em_step
from skbk._training.units import calibrated
from tests.training.test_constants import objective_of


def test_one_step_takes_gaussians_to_their_peak():
    rng = np.random.default_rng(0)
    network = Network([Node("a", [0, 1]), Node("v", float, ["a"], Gaussian({0: 3.0}))])
    codes, values = rng.integers(2, size=(1, 30)), rng.normal(50, 4, (1, 30))
    values[0, :3] = np.nan
    rows = Evidence.of_codes(["a"], codes)._replace(continuous=("v",), values=values)
    examples = Examples(rows, Evidence.blank(30), None, (), np.full(30, -1), rng.random(30))
    parameters = Parameters(calibrated(network, examples), network.names)
    objective = Objective.of(parameters, examples, Prior(10.0, 0.5))
    point = rng.normal(size=(1, len(parameters.start)))
    for counted, run in zip(objective.log_posterior(point), objective.circuit_posterior(point)):
        assert_allclose(counted, run)
    assert_allclose(
        objective.circuit_posterior(em_step(objective, point[0])[None])[1], 0, atol=1e-8
    )


def clusters():
    """Give a classifier, and rows in which each class has four clusters of its own."""
    rng, y = np.random.default_rng(0), np.arange(6).repeat(40)
    corners = rng.normal(0, 4, (6, 4, 2))[y, np.arange(240) % 4]
    X = pd.DataFrame(corners + rng.normal(0, 0.2, (240, 2)), columns=["u", "v"])
    nodes = [Node("y", range(6)), Node("z", range(4), ["y"])]
    nodes += [Node(name, float, ["y", "z"], Gaussian(warp=False)) for name in X]
    model = ACClassifier(Network(nodes), "y", hidden_alpha=0.5, generative_weight=1, random_state=0)
    return model, X, y


def test_starts_are_compared_once_the_states_have_found_their_places():
    model, X, y = clusters()
    objective = objective_of(model.network, "y", X, y, hidden_alpha=0.5)
    shape = (4, len(objective.parameters.start))
    scatter = np.concatenate([part.group.scatter for part in objective.parameters.parts])
    gains = []
    for start in objective.parameters.start + np.random.default_rng(0).normal(size=shape) * scatter:
        weights, early = by_class._settle(objective, start)
        for _ in range(30):
            weights = em_step(objective, weights)
        gains += list(by_class._settle(objective, weights)[1] - early)
    assert np.median(gains) < 1


def test_each_class_keeps_its_own_best_start(monkeypatch):
    model, X, y = clusters()
    monkeypatch.setattr(starts, "_MIN_ROWS", 240)
    together = model.set_params(n_init=3).fit(X, y).loss_curve_[-1]
    monkeypatch.setattr(by_class, "_owners", lambda _, weights: np.full(len(weights), -1))
    assert together < model.fit(X, y).loss_curve_[-1] - 0.004
