"""Training through continuous gaps: the gradient, and recovering the truth."""

import numpy as np
import pytest

from skbk import ACClassifier, Formula, Gaussian, Logistic, Network, Node, Threshold
from skbk._inference.inference import Inference
from skbk._network import Prior
from skbk._training.examples import Examples
from skbk._training.objective import Objective
from skbk._training.parameters import Parameters
from skbk._training.units import calibrated
from skbk.inspection import sample
from skbk.inspection._subject import Subject
from tests.hybrid.networks import LINEAR, Random

B = ["no", "yes"]


def slopes(random, n_rows=6):
    """Give the slope of the rows' likelihood in one direction: as trained on, and as asked."""
    rows = Subject(random.network, random.rows(n_rows, gaps=0.3, hidden=0.1)).evidence
    examples = Examples(rows, rows.blank(n_rows), None, (), np.full(n_rows, -1), np.ones(n_rows))
    network = calibrated(random.network, examples)
    parameters = Parameters(network, network.names)
    terms = Objective.of(parameters, examples, Prior(3.0, 0.5)).circuits
    step = 1e-4 * random.rng.normal(size=len(parameters.start))
    weights = parameters.start + np.outer([-1, 0, 1], step)
    low, middle, high = parameters.numbers(weights)
    gradient = sum(term(middle[None])[1][0] for term in terms)
    asked = [Inference(parameters.fitted(w)).log_likelihood(rows).sum() for w in weights[::2]]
    return gradient @ (high - low) / 2e-4, (asked[1] - asked[0]) / 2e-4


@pytest.mark.parametrize("seed", range(4))
def test_the_gradient_is_exact_where_all_is_linear(seed):
    trained, asked = slopes(Random(seed, LINEAR, 8))
    assert trained == pytest.approx(asked, rel=1e-5)


@pytest.mark.parametrize("seed", [0, 1, 3, 16, 28, 32, 100])
def test_the_gradient_is_close_elsewhere(seed):
    trained, asked = slopes(Random(seed, constrained=seed >= 100))
    assert trained == pytest.approx(asked, rel=0.02, abs=0.05)


def test_training_averages_a_steep_child_over_enough_points():
    x = Node("x", float, [], Gaussian(0, 2), fixed=True)
    network = Network([x, Node("y", B, ["x"], Logistic([1.5], -3))])
    # A lone row would get more points.
    rows = Subject(network, {"x": np.nan, "y": "yes"}).evidence.take(np.zeros(2, int))
    examples = Examples(rows, rows.blank(2), None, (), np.full(2, -1), np.ones(2))
    parameters = Parameters(calibrated(network, examples), network.names)
    found = Objective.of(parameters, examples, Prior(3.0, 0.5)).row_log_likelihoods(
        parameters.start
    )
    assert found == pytest.approx(Inference(network).log_likelihood(rows), abs=0.05)


def test_a_fit_with_gaps_recovers_the_truth_behind_formulas_and_thresholds():
    def body(height, weight, ill):
        return Network(
            [
                Node("height", float, [], height),
                Node("weight", float, ["height"], weight),
                Node("heavy", B, ["weight"], Threshold(above=85)),
                Node("bmi", float, ["weight", "height"], Formula("weight / height**2")),
                Node("ill", B, ["bmi"], ill),
            ]
        )

    weight = Gaussian(coefficients=[90], intercept=-80, sd=9)
    X = sample(body(Gaussian(1.75, 0.08), weight, Logistic([0.4], -10)), 1000, random_state=0)
    # The heavy are seldom weighed, so the weights that are there mislead.
    rng = np.random.default_rng(0)
    X["weight"] = X["weight"].mask(rng.random(1000) < np.where(X["heavy"] == "yes", 0.8, 0.1))
    X["height"] = X["height"].mask((rng.random(1000) < 0.1) & X["weight"].notna())
    blank = body(Gaussian(warp=False), Gaussian(warp=False), Logistic())
    classifier = ACClassifier(blank, "ill", generative_weight=1.0, n_draws=0)
    found = classifier.fit(X[["height", "weight", "heavy"]], X["ill"]).network_
    line = found["weight"].knowledge
    assert line.intercept + 1.75 * line.coefficients[0] == pytest.approx(77.5, abs=0.8)
    assert (line.coefficients[0], line.sd) == pytest.approx((90, 9), rel=0.1)
    assert found["ill"].knowledge.coefficients[0] == pytest.approx(0.4, abs=0.08)
    # A child of the hidden formula has its units from the computed values.
    assert found["ill"].knowledge.moments[0] == pytest.approx([25, 3], abs=1.5)
