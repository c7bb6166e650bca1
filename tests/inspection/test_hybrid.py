"""Questions about a network whose continuous variables have children, against a fine grid."""

import itertools
import math
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import norm, truncnorm

from skbk import (
    ACClassifier,
    Additive,
    Gaussian,
    Logistic,
    Network,
    Node,
    OneOf,
    Range,
    Threshold,
    inspection,
)

B = [0, 1]
DISCRETE = ["ill", "old", "fever", "faints"]
ROWS = [
    {},
    {"pulse": 2.5, "faints": 1},
    {"heat": Range(at_least=0.5), "old": 1},
    {"heat": Range(above=-1, at_most=1.5), "pulse": 0.5, "faints": 0},
    {"pulse": Range(below=0), "fever": 1},
    {"heat": 0.7, "pulse": Range(at_least=1, below=2), "old": 0},
    {"heat": Range(at_least=0.5), "pulse": Range(below=0), "faints": 1},
]
X = pd.DataFrame(ROWS)[["heat", "old", "pulse", "faints", "fever"]]
#: The middles of cells, none of which a cut or a bound divides.
STEP = 0.025
GRID = np.arange(-7 + STEP / 2, 10, STEP)


def network(ill=0.3, old=0.4):
    pulse = Gaussian(coefficients={"heat": 0.6}, intercept=0.2, sd=0.8)
    return Network(
        [
            Node("ill", B, [], [1 - ill, ill]),
            Node("old", B, [], [1 - old, old]),
            Node("heat", float, ["ill"], Gaussian([0, 1.5], [1, 0.8])),
            Node("pulse", float, ["heat"], pulse),
            Node("fever", B, ["heat"], Threshold(above=1)),
            Node("faints", B, ["pulse", "old"], Logistic([0.9, 1.2], -1.5)),
        ]
    ).fix()


def axes(row):
    """Give each variable's values along an axis of its own; a number that the row has is alone."""
    values = [np.array(B)] * 4
    values += [[row[n]] if np.isscalar(row.get(n)) else GRID for n in ("heat", "pulse")]
    return dict(zip([*DISCRETE, "heat", "pulse"], np.meshgrid(*values, indexing="ij", sparse=True)))


def joint(row, ill=0.3, old=0.4):
    v = axes(row)
    heat = norm.pdf(v["heat"], 1.5 * v["ill"], 1 - 0.2 * v["ill"]) * np.where(
        v["ill"], ill, 1 - ill
    )
    heat = heat * (v["fever"] == (v["heat"] > 1))
    faints = expit((2 * v["faints"] - 1) * (0.9 * v["pulse"] + 1.2 * v["old"] - 1.5))
    rest = faints * np.where(v["old"], old, 1 - old)
    for name, cell in row.items():
        bounds = dict(getattr(cell, "terms", ()))
        low = bounds.get("at_least", bounds.get("above", -np.inf))
        high = bounds.get("at_most", bounds.get("below", np.inf))
        kept = (low < v[name]) & (v[name] < high) if bounds else v[name] == cell
        heat, rest = (heat * kept, rest) if name in ("heat", "fever") else (heat, rest * kept)
    cell = STEP ** sum(v[name].size > 1 for name in ("heat", "pulse"))
    return heat * (cell * norm.pdf(v["pulse"], 0.2 + 0.6 * v["heat"], 0.8)) * rest


@cache
def marginals(number, names=None):
    """Give the masses of a row with some of its findings: of the states, and of each grid."""
    row = {name: cell for name, cell in ROWS[number].items() if names is None or name in names}
    table, v = joint(row), axes(row)
    plane = table.sum(axis=(0, 1, 2, 3))
    grids = {"heat": (v["heat"].ravel(), plane.sum(1)), "pulse": (v["pulse"].ravel(), plane.sum(0))}
    return table.sum(axis=(4, 5)), grids


def predicted(number, target, names=None):
    states, grids = marginals(number, names)
    if target == "ill":
        return states[1].sum() / states.sum()
    return np.average(grids[target][0], weights=grids[target][1])


def test_likelihoods_joints_and_explanations():
    tables = np.array([marginals(number)[0] for number in range(len(ROWS))]).reshape(len(X), -1)
    totals = tables.sum(axis=1)
    assert_allclose(inspection.log_likelihood(network(), X), np.log(totals), atol=5e-4)
    shares = tables / totals[:, None]
    assert_allclose(inspection.joint_posterior(network(), X, DISCRETE), shares, atol=3e-4)
    for rows in (slice(None), slice(2)):
        best, found = inspection.most_probable_explanation(
            network(), X[rows], return_probability=True
        )
        assert list(best) == DISCRETE
        assert (best @ [8, 4, 2, 1]).tolist() == shares.argmax(axis=1)[rows].tolist()
        assert_allclose(found, shares.max(axis=1)[rows], atol=3e-4)


@pytest.mark.parametrize("name", ["heat", "pulse"])
def test_moments_quantiles_guesses_and_draws(name):
    rows = X.loc[[3, 5, 6]]
    found = inspection.posterior(network(), rows, name, quantiles=[0.05, 0.5])
    assert list(found) == ["mean", "sd", "5%", "50%"]
    drawn = inspection.sample(network(), 1000, given=rows, random_state=0)
    assert list(drawn) == list(network().names)
    for number, answer in zip(rows.index, found.to_numpy()):
        values, masses = marginals(number)[1][name]
        mean = predicted(number, name)
        sd = np.average((values - mean) ** 2, weights=masses) ** 0.5
        edges = values + (STEP / 2 if sd > 1e-9 else 0)
        ends = np.interp([0.05, 0.5], masses.cumsum() / masses.sum(), edges)
        assert_allclose(answer, [mean, sd, *ends], atol=3e-3)
        assert drawn.loc[number, name].mean() == pytest.approx(mean, abs=0.13 * sd + 1e-9)
    filled = inspection.impute(network(), rows.drop(columns="fever"))
    assert_allclose(filled[name].astype(float), found["mean"], atol=1e-3)
    assert drawn.loc[6, "heat"].min() >= 0.5 and drawn.loc[6, "pulse"].max() < 0


@pytest.mark.parametrize("target", ["ill", "heat"])
def test_effects_and_shapley_values(target):
    about = {"target": target} | ({"state": 1} if target == "ill" else {})
    effects = inspection.finding_effects(network(), X, **about)
    values = inspection.shapley_values(network(), X, **about).values
    assert list(effects) == list(values) == [name for name in X if name != target]
    for number in (3, 4, 5):
        names = frozenset(ROWS[number]) - {target}
        assert set(effects.loc[number].dropna().index) == names
        for name in names:
            gains = []
            for order in itertools.permutations(names):
                before = frozenset(order[: order.index(name)])
                after = predicted(number, target, before | {name})
                gains.append(after - predicted(number, target, before))
            assert values.loc[number, name] == pytest.approx(np.mean(gains), abs=5e-4)
            last = predicted(number, target, names) - predicted(number, target, names - {name})
            assert effects.loc[number, name] == pytest.approx(last, abs=5e-4)


def test_sensitivity_matches_differences():
    found = inspection.table_sensitivity(network(), X, target="ill", state=1, n_entries=None)
    for name, value in (("ill", 0.3), ("old", 0.4)):
        high, low = (
            inspection.posterior(network(**{name: value + step}), X, "ill")[1]
            for step in (0.005, -0.005)
        )
        slopes = found.loc[found["variable"] == name, "derivative"]
        assert_allclose(slopes, (high - low) / 0.01, atol=1e-3)
    with pytest.raises(ValueError, match="'heat' is continuous"):
        inspection.table_sensitivity(network(), X, target="heat")


def test_the_table_of_an_empty_input_of_an_additive_model_has_its_influence():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"flag": rng.integers(2, size=80), "size": rng.normal(size=80)})
    y = (rows["flag"] * 2 + rows["size"] + rng.normal(size=80) > 1).astype(int)
    stated = [Node("flag", B), Node("size", float), Node("y", B, ["flag", "size"], Additive())]
    fitted = ACClassifier(Network(stated), "y", n_draws=0, random_state=0).fit(rows, y).network_
    asked = pd.DataFrame({"flag": [np.nan, 1], "size": 0.0})
    found = inspection.table_sensitivity(fitted, asked, target="y", state=1, n_entries=1)
    low, high = inspection.posterior(fitted, {"flag": B, "size": 0.0}, "y")[1]
    assert high - low > 0.2
    assert_allclose(found["derivative"], [high - low, 0], atol=1e-6)


def test_the_information_in_a_value_that_is_known_to_lie_in_a_range():
    found = inspection.information_gain(network(), X[:3], ["heat"], target="ill")["heat"]
    for number in (0, 2):
        table = joint(ROWS[number]).sum(axis=(1, 2, 3, 5))
        table /= table.sum()
        apart = np.outer(table.sum(axis=1), table.sum(axis=0))
        bits = table[table > 0] @ np.log2(table[table > 0] / apart[table > 0])
        assert found[number] == pytest.approx(bits, abs=2e-3)


def test_a_guess_stays_on_the_side_of_its_threshold():
    spread = Node("size", float, ["kind"], Gaussian([0, 20], 1))
    big = Node("big", B, ["size"], Threshold(above=5))
    lumpy = Network([Node("kind", B, [], [0.6, 0.4]), spread, big]).fix()
    empty = pd.DataFrame({"size": [np.nan], "big": [np.nan]})
    assert inspection.impute(lumpy, empty[["size"]]).loc[0, "size"] == pytest.approx(8)
    assert_allclose(inspection.impute(lumpy, empty), [[0, 0]], atol=1e-4)


def test_every_row_may_have_bounds_of_its_own():
    alone = Network([Node("time", float, [], Gaussian(0, 1))]).fix()
    bounds = np.linspace(-3, 9, 60)
    rows = {"time": [Range(above=bound) for bound in bounds]}
    assert_allclose(inspection.log_likelihood(alone, rows), norm.logsf(bounds), atol=1e-6)
    found = inspection.posterior(alone, rows, "time", quantiles=0.9)
    cut = truncnorm(bounds, math.inf)
    assert_allclose(found, np.transpose([cut.mean(), cut.std(), cut.ppf(0.9)]), atol=2e-3)
    with pytest.raises(ValueError, match="no discrete variable"):
        inspection.most_probable_explanation(alone, {})
    with pytest.raises(ValueError, match="1,001 different ranges"):
        inspection.posterior(alone, {"time": [Range(above=i) for i in range(1001)]})


def test_a_range_on_a_treatment_is_a_fact_about_the_case():
    dose = Node("dose", float, ["frail"], Gaussian([0, 2], 1))
    outcome = Gaussian(coefficients={"dose": 1, "frail": -3}, intercept=0, sd=1)
    frail = Node("frail", B, [], [0.5, 0.5])
    trial = Network([frail, dose, Node("gain", float, ["dose", "frail"], outcome)]).fix()
    case = {"dose": Range(above=2), "gain": Range(below=0)}
    found = inspection.average_effect(trial, case, {"dose": 1}, versus={"dose": 0}, target="gain")
    share = 0.5 / (0.5 + norm.sf(2))
    assert_allclose(found, [[1 - 3 * share, -3 * share, 1]], atol=1e-3)


def test_ranges_reach_the_draws_of_an_estimator():
    cases = inspection.sample(network(), 60, random_state=0)
    stated = Network([network()["ill"], Node("heat", float, ["ill"])])
    classifier = ACClassifier(stated, "ill", n_draws=20, random_state=0)
    classifier.fit(cases[["heat"]], cases["ill"])
    found = inspection.posterior(classifier, {"heat": Range(above=1)}, "ill", level=0.9)
    assert found["low", 1][0] < found["estimate", 1][0] < found["high", 1][0]
    with pytest.raises(ValueError, match=r"only the functions of skbk\.inspection"):
        classifier.predict_proba({"heat": Range(above=1)})


@pytest.mark.parametrize(
    ("row", "arguments", "message"),
    [
        ({"heat": OneOf(1, 2)}, {}, "continuous and has no states"),
        ({"heat": Range(below=0), "fever": 1}, {}, r"fever=1, heat: Range\(below=0\)='inside'"),
        ({}, {"quantiles": [0.5, 1]}, "Each quantile"),
        ({}, {"variables": "ill", "quantiles": 0.5}, "of continuous variables"),
    ],
)
def test_refusals(row, arguments, message):
    with pytest.raises(ValueError, match=message):
        inspection.posterior(network(), row, **arguments)
