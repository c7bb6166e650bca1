"""Sequences answer as their unrolled networks do, and their gradients are the numerical ones."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp
from scipy.stats import norm

from skbk import DynamicNetwork, Gaussian, Node, SequenceClassifier, SequenceDensity, inspection
from skbk._training.extrapolation import leap, suits_em
from skbk._training.quasi_newton import em_step
from skbk._training.sequences import SequenceTerm
from tests.sequences.templates import CASES, draw, hidden_markov, spoil, widen, with_values
from tests.training.objectives import objective_of_fit

LENGTHS = [4, 1, 4, 2, 3, 4]


@pytest.fixture(scope="module", params=CASES)
def case(request):
    build, columns, whole = CASES[request.param]
    template = with_values(build())
    table = draw(template, LENGTHS)
    return template, spoil(template, table, columns, whole), table


def by_sequence(template, X):
    """Give each sequence's rows, its unrolled network, and its row in that."""
    for id_, rows in X.groupby("id", sort=False):
        yield rows, template.unroll(rows["time"].max() + 1), widen(template, rows).loc[[id_]]


def test_likelihoods_are_those_of_the_unrolled_network(case):
    template, X, _ = case
    found = SequenceDensity(template.fix()).fit(X).score_samples(X)
    expected = [inspection.log_likelihood(*it[1:]).item() for it in by_sequence(template, X)]
    assert_allclose(found, expected, atol=1e-9, rtol=0)


def test_smoothing_is_the_posterior_of_the_unrolled_network(case):
    template, X, _ = case
    X = X[X["id"] < 2]
    names = [name for name in template.names if not template[name].continuous]
    found = {name: inspection.smoothed(template, X, name) for name in names}
    for rows, network, row in by_sequence(template, X):
        posterior = inspection.posterior(network, row, [n.name for n in network if n.states])
        for name, (index, t) in itertools.product(names, rows["time"].items()):
            expected = posterior[name if name in template.static else f"{name}[{t}]"]
            assert_allclose(found[name].loc[index], expected.iloc[0], atol=1e-9, rtol=0)


def test_filtering_is_smoothing_without_the_later_rows(case):
    template, X, _ = case
    for name in ("z", *template.static[1:2]):
        found = inspection.filtered(template, X, name)
        for t in (0, 1, 3):
            expected = inspection.smoothed(template, X[X["time"] <= t], name)
            now = X.index[X["time"] == t]
            assert_allclose(found.loc[now], expected.loc[now], atol=1e-9, rtol=0)


def test_forecasts_are_posteriors_of_later_steps(case):
    template, X, _ = case
    if "dose" in X:
        pytest.skip("A future dose is integrated out numerically, to a tolerance of its own.")
    X = X[X["id"] == 3]
    for name in {"z", "x", "v"}.intersection(template.names) - ({"v"} if "echo" in X else set()):
        found = inspection.forecast(template, X, name, 2)
        assert found.index.tolist() == [(3, 2), (3, 3)]
        expected = inspection.posterior(template.unroll(4), widen(template, X), f"{name}[3]")
        assert_allclose(found.iloc[1], expected.iloc[0], atol=1e-9, rtol=0)


@pytest.mark.parametrize("name", ["hidden_markov", "with_static"])
def test_the_best_path_is_the_best_of_all(name):
    build, columns, _ = CASES[name]
    template = with_values(build(), seed=3)
    X = draw(template, [4] * 5)[["id", "time", *columns]]
    hidden = [name for name in template.names if name not in X]
    found = widen(template, X[["id", "time"]].join(inspection.best_path(template, X, hidden)))
    network = template.unroll(4)
    paths = pd.DataFrame(itertools.product(*(network[n].states for n in found)), columns=[*found])
    for id_, row in widen(template, X).iterrows():
        logs = inspection.log_likelihood(network, paths.assign(**row))
        assert found.loc[id_].tolist() == paths.iloc[np.argmax(logs)].tolist()


def objective_of(estimator, X, y):
    return objective_of_fit(estimator, X, y, 1 + X["id"] % 2)


def assert_gradient(objective, rng):
    start = objective.parameters.start
    point, *directions = 0.3 * rng.normal(size=(3, len(start)))
    moves = 1e-5 * np.array([0 * point, *directions, *np.negative(directions)])
    values, slopes = objective.log_posterior(start + point + moves)
    assert_allclose(directions @ slopes[0], (values[1:3] - values[3:]) / 2e-5, rtol=1e-6)


@pytest.mark.parametrize("weight", [1.0, 0.3])
def test_gradients_match_numerical_ones(case, weight):
    template, X, table = case
    target = "kind" if template.static else "z"
    y = table.loc[X.index, target].mask(X["id"] == 2)
    stated = DynamicNetwork.from_slices(template.slices.stated)
    objective = objective_of(SequenceClassifier(stated), X, y)
    assert_gradient(objective.replace(generative_weight=weight), np.random.default_rng(0))


@pytest.mark.parametrize("n_states", [2, 4, 5, 9])
def test_states_need_not_fill_whole_vectors(n_states):
    step = [Node("z", range(n_states), ["z[t-1]"]), Node("x", range(3), ["z"])]
    template, readings = with_values(DynamicNetwork(step)), [[2, 0, 0, 1], [1], [0, 2]]
    X = pd.DataFrame({"id": [0, 0, 0, 0, 1, 2, 2], "x": np.concatenate(readings)})
    found = SequenceDensity(template.fix(), time=None).fit(X).score_samples(X)
    for log, (first, *later) in zip(found, readings):
        joint = template.table("z", first=True) * template.table("x")[:, first]
        for x in later:
            joint = joint @ template.table("z") * template.table("x")[:, x]
        assert log == pytest.approx(np.log(joint.sum()), abs=1e-12)
    objective = objective_of(SequenceDensity(DynamicNetwork(step), time=None), X, None)
    assert_gradient(objective, np.random.default_rng(0))


def wearing(means):
    step = [Node("z", [0, 1], ["z[t-1]"], [[0.9, 0.1], [0, 1]])]
    step.append(Node("v", float, ["z"], Gaussian(means, 1.0)))
    return DynamicNetwork(step, first=[Node("z", knowledge=[0.5, 0.5])])


def test_a_state_that_underflows_can_come_back():
    values = np.repeat([10.0, 0.0], [30, 60])
    X = pd.DataFrame({"id": 0, "time": range(90), "v": values})
    template = wearing([0.0, 10.0])
    # A path is told by the number of steps before the change.
    logs = [
        norm.logpdf(values, 10.0 * (np.arange(90) >= k)).sum()
        + np.log(0.5 * (0.9 ** (k - 1) * (0.1 if k < 90 else 1) if k else 1))
        for k in range(91)
    ]
    found = SequenceDensity(template.fix()).fit(X).score(X)
    assert found == pytest.approx(logsumexp(logs), abs=1e-9)
    assert inspection.smoothed(template, X, "z")[0].min() > 0.999
    objective = objective_of(SequenceDensity(template), X, None)
    assert_gradient(objective, np.random.default_rng(0))


def test_starts_side_by_side_take_the_steps_that_each_would_alone():
    template = with_values(CASES["with_static"][0]())
    X = spoil(template, draw(template, LENGTHS), ["v", "x", "sex"], ["sex"])
    stated = DynamicNetwork.from_slices(template.slices.stated)
    objective = objective_of(SequenceDensity(stated), X, None)
    starts = np.random.default_rng(0).normal(size=(3, len(objective.parameters.start)))
    # A narrow Gaussian sends some chains of one start through the pass on logs.
    starts[1, objective.parameters.parts[1].weights][1::2] = -4
    assert suits_em(objective)
    values, weights = leap(objective, starts, 0, 0)
    assert_allclose(values, [objective.log_posterior(start[None])[0][0] for start in starts])
    assert_allclose(weights, [em_step(objective, start) for start in starts], atol=1e-9)


@pytest.mark.parametrize(("length", "expected"), [(10, [4]), (40_000, [1, 1, 1, 1])])
def test_chains_share_a_pass_unless_the_sequences_are_long(length, expected, monkeypatch):
    template = DynamicNetwork([Node("z", range(4), ["z[t-1]"]), Node("x", range(3), ["z"])])
    X = pd.DataFrame({"id": 0, "time": range(length), "x": np.arange(length) % 3})
    objective = objective_of(SequenceDensity(template), X, None)
    run, sizes = SequenceTerm._run, []
    monkeypatch.setattr(SequenceTerm, "_run", lambda *a: sizes.append(len(a[1])) or run(*a))
    objective.log_posterior(np.tile(objective.parameters.start, (4, 1)))
    assert sizes == expected


def test_a_long_sequence_keeps_its_digits():
    n, template = 100_000, wearing([0.0, 0.0])
    X = pd.DataFrame({"v": np.random.default_rng(0).normal(size=n)})
    found = SequenceDensity(template.fix(), id=None, time=None).fit(X[:5]).score(X)
    assert found == pytest.approx(norm.logpdf(X["v"]).sum(), rel=1e-12)


def test_every_length_shares_one_compiled_step():
    from skbk._circuit import cache

    template = with_values(CASES["coupled"][0]())
    inspection.smoothed(template, {"id": 0, "time": [0, 2], "x": ["yes", "no"]}, "z")
    before = set(cache._circuits)
    inspection.smoothed(template, {"id": 0, "time": [0, 5, 900], "x": ["no", "yes", "no"]}, "z")
    assert set(cache._circuits) == before


def test_training_finds_the_peak_of_the_unrolled_network():
    from skbk import ACDensity

    truth = with_values(hidden_markov())
    X = draw(truth, [4] * 60)[["id", "time", "z", "x"]]
    X["z"] = X["z"].mask(np.random.default_rng(0).random(len(X)) < 0.4)
    stated = hidden_markov().forget("z")
    ours = SequenceDensity(stated, tol=1e-5).fit(X).network_
    plain = ACDensity(stated.unroll(4), tol=1e-5, hidden_alpha=0.5, n_draws=0)
    theirs = plain.fit(widen(stated, X)).network_
    assert_allclose(ours.table("x"), theirs.table("x[2]"), atol=1e-4)
    assert_allclose(ours.table("z"), theirs.table("z[2]"), atol=1e-4)
