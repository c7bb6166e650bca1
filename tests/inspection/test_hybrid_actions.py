"""Interventions and decisions among continuous variables, against closed forms and grids."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import entr, expit

from skbk import (
    ACClassifier,
    ACDensity,
    Cost,
    Decision,
    Formula,
    Gaussian,
    Logistic,
    Network,
    Node,
    Threshold,
    Utility,
)
from skbk.inspection import (
    average_effect,
    expected_utility,
    information_gain,
    posterior,
    sample,
    value_of_information,
)
from tests.inspection.cases import TWO


def line(intercept, coefficients, sd):
    return Gaussian(intercept=intercept, coefficients=coefficients, sd=sd)


CLINIC = Network(
    [
        Node("illness", float, [], Gaussian(0, 1)),
        Node("dose", float, ["illness"], line(0, [1], 1)),
        Node("heat", float, ["illness", "dose"], line(38, [2, -1], 0.5)),
        Node("fever", TWO, ["heat"], Threshold(above=38.5)),
        Node("rash", TWO, ["illness", "dose"], Logistic(intercept=-1, coefficients=[0.5, 1])),
    ]
).fix()
TREATED = Network(
    [
        Node("illness", float, [], Gaussian(0, 1)),
        Node("reading", float, ["illness"], line(0, [1], 1)),
        Node("drug", TWO, ["reading"], Decision()),
        Node("heat", float, ["illness", "drug"], line(38, [1, -1], 0.5)),
        Node("fever", TWO, ["heat"], Threshold(above=38.5)),
    ],
    utilities=[Cost("harm", "fever", [0, 100]), Cost("bill", "drug", [0, 20])],
)
FLU = Node("flu", TWO, [], [0.7, 0.3])
GRID = np.linspace(-9, 9, 18001)
WEIGHTS = stats.norm.pdf(GRID) / stats.norm.pdf(GRID).sum()


def utilities_given(mean, variance):
    """Give the expected utility of no drug and of the drug, for a normal belief about illness."""
    chances = stats.norm.sf([[0.5], [1.5]], mean, np.sqrt(variance + 0.25))
    return -100 * chances - [[0], [20]]


def test_setting_a_continuous_variable_moves_its_effects_and_not_its_causes(tmp_path):
    done = CLINIC.do({"dose": 1.5})
    found = posterior(done, {}).iloc[0]
    np.testing.assert_allclose(found["illness"], [0, 1], atol=1e-9)
    np.testing.assert_allclose(found["dose"], [1.5, 0], atol=1e-9)
    np.testing.assert_allclose(found["heat"], [36.5, 4.25**0.5], rtol=1e-6)
    assert found["fever", "yes"] == pytest.approx(stats.norm.sf(2, 0, 4.25**0.5), abs=1e-4)
    assert found["rash", "yes"] == pytest.approx(WEIGHTS @ expit(0.5 + GRID / 2), abs=1e-4)
    assert (sample(done, 5, random_state=0)["dose"] == 1.5).all()
    done.write(tmp_path / "done.json")
    assert Network.read(tmp_path / "done.json") == done
    with pytest.raises(ValueError, match="impossible"):
        posterior(done, {"dose": 2.0}, "fever")


def test_lines_below_a_setting_keep_their_closed_form():
    found = posterior(CLINIC.do({"dose": 1.5}), {"heat": [37.5]}, "illness").iloc[0]
    np.testing.assert_allclose(found, [2 / 4.25, (0.25 / 4.25) ** 0.5], rtol=1e-13)


def test_a_recorded_dose_tells_about_the_illness_under_any_other_dose():
    X = pd.DataFrame({"dose": [2, np.nan, 0], "illness": [np.nan, np.nan, -1], "heat": [40] * 3})
    means, variances, arms = np.array([1, 0, -1]), np.array([0.5, 1, 0]), ({"dose": 1}, {"dose": 0})
    found = average_effect(CLINIC, X, *arms, target="heat").loc["mean"]
    np.testing.assert_allclose(found, [37, 38, -1], atol=1e-5)
    chances = stats.norm.sf([[1.5], [0.5]], 2 * means, np.sqrt(4 * variances + 0.25)).mean(axis=1)
    found = average_effect(CLINIC, X, *arms, target="fever").loc["yes"]
    np.testing.assert_allclose(found[:2], chances, atol=1e-4)
    found = average_effect(CLINIC, X[:1], arms[0], target="heat").loc["mean"]
    np.testing.assert_allclose(found, [39, 38, 1], atol=1e-5)


def test_a_formula_follows_the_setting():
    network = CLINIC.with_nodes(
        Node("load", float, ["dose", "illness"], Formula("dose**3 + illness"))
    )
    found = average_effect(network, {"illness": 1, "dose": 5}, {"dose": 2}, target="load")
    np.testing.assert_allclose(found, [[9, 126, -117]])


def test_the_effect_of_a_decision_on_a_continuous_outcome():
    found = average_effect(TREATED, {"reading": 2}, {"drug": "yes"}, {"drug": "no"}, target="heat")
    np.testing.assert_allclose(found, [[38, 39, -1]], atol=1e-5)


def test_the_interval_of_a_continuous_setting_comes_from_each_draw():
    X = sample(CLINIC, 200, random_state=0)[["illness", "dose", "rash"]]
    network = Network([Node("illness", float), Node("dose", float), CLINIC["rash"]]).forget()
    model = ACClassifier(network, "rash", n_draws=20, random_state=0).fit(X.iloc[:, :2], X["rash"])
    found = average_effect(model, X, {"dose": 1}, {"dose": 0}, level=0.9).loc["yes"]
    drawn = [
        np.subtract(*(posterior(draw, X.iloc[:, :1].assign(dose=d), "rash")["yes"] for d in (1, 0)))
        for draw in model.draws_
    ]
    ends = np.quantile(np.mean(drawn, axis=1), [0.05, 0.95], method="weibull")
    np.testing.assert_allclose(found[["low", "high"]], ends)


def test_a_decision_with_continuous_circumstances_and_consequences():
    found = expected_utility(TREATED, {"reading": [2, None, -1]})
    right = utilities_given(np.array([1, 0, -0.5]), np.array([0.5, 1, 0.5]))
    np.testing.assert_allclose(found.T, right, atol=1e-3)
    after = utilities_given(GRID * 0.5**0.5, 0.5).max(axis=0) @ WEIGHTS
    found = value_of_information(TREATED, {}, ["reading"])["reading"][0]
    assert found == pytest.approx(after - right[:, 1].max(), rel=1e-3)


def test_a_continuous_consequence_of_discrete_causes():
    network = TREATED.with_nodes(Node("illness", float, ["flu"], Gaussian([0, 1], 1e-9)), FLU)
    heat = Gaussian([[38, 37], [39, 38]], 0.5)
    for same in (network, network.with_nodes(Node("heat", float, ["flu", "drug"], heat))):
        right = utilities_given(np.array([0, 1]), 0) @ [0.7, 0.3]
        np.testing.assert_allclose(expected_utility(same, {}).iloc[0], right, atol=1e-3)


@pytest.mark.parametrize("cut", [37.1, 38.5, 40.3])
def test_a_measurement_tells_all_about_its_threshold(cut):
    network = CLINIC.with_nodes(Node("fever", TWO, ["heat"], Threshold(above=cut)))
    share = stats.norm.sf(cut, 38, 1.5)
    found = information_gain(network, {}, ["heat"], target="fever")["heat"][0]
    assert found == pytest.approx(entr([share, 1 - share]).sum() / np.log(2), abs=0.01)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: TREATED.with_utilities(Utility("ease", "heat", abs)), r"for \['heat'\]"),
        (lambda: expected_utility(TREATED, {"heat": 39}), r"findings on \['heat'\]"),
        (lambda: value_of_information(TREATED, {}, ["heat"]), "cannot be observed before"),
        (lambda: information_gain(CLINIC, {}, target="heat"), "'heat' is continuous"),
        (lambda: posterior(TREATED, {}, "heat"), "'drug' is left open"),
        (lambda: average_effect(TREATED, {}, {"drug": "no"}, target="heat"), "'drug' is left open"),
        (lambda: CLINIC.do({"dose": "high"}), "finite number"),
    ],
)
def test_what_cannot_be_weighed_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_setting_a_skewed_root_is_the_same_as_observing_it():
    dose, noise, more = np.random.default_rng(0).normal(size=(3, 300))
    X = pd.DataFrame({"dose": np.exp(dose), "level": np.exp(dose + noise / 2), "heat": dose + more})
    nodes = [Node("dose", float), Node("level", float, ["dose"])]
    network = Network([*nodes, Node("heat", float, ["dose", "level"])])
    network = ACDensity(network, random_state=0).fit(X).network_
    assert network["level"].knowledge.warps(network.family("level"))[0].width
    rows = pd.DataFrame({"heat": [np.nan, 2.0]})
    found = posterior(network.do({"dose": 3}), rows, ["level", "heat"])
    np.testing.assert_allclose(found, posterior(network, rows.assign(dose=3), ["level", "heat"]))
