"""Intervals equal the quantiles of what each draw answers when it is asked alone."""

import pickle
from functools import cache

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skbk import ACClassifier, Gaussian, Logistic, Network, Never, Node, inspection
from skbk._inference import inference
from skbk._model import intervals
from skbk._model.intervals import central

TWO, ENDS = ["no", "yes"], [0.1, 0.9]
TRUTH = Network(
    [
        Node("age", float, [], Gaussian(50, 10)),
        Node("ill", TWO, ["age"], Logistic([0.05], -2.5, moments={"age": (50, 10)})),
        Node("stage", [1, 2, 3], ["ill"], [[0.6, 0.3, 0.1], [0.2, 0.3, 0.5]]),
        Node("test", TWO, ["ill"], [[0.8, 0.2], [0.3, 0.7]]),
        Node("heat", float, ["stage"], Gaussian([37, 38, 39], 1)),
    ]
)
COLUMNS = ["age", "test", "heat"]


@cache
def rows():
    return inspection.sample(TRUTH, 60, random_state=0)


@cache
def fitted(case="plain"):
    network, cases, options = TRUTH.forget(), rows(), {"generative_weight": 1, "random_state": 0}
    X, y, target = cases[[*COLUMNS, "stage"]], cases["ill"], "ill"
    if case == "targets":
        X, y, target = cases[COLUMNS], cases[["ill", "stage"]], ["ill", "stage"]
    if case == "classes":
        cases = cases[cases["stage"] < 3]
        X, y, target, options["classes"] = cases[COLUMNS], cases["stage"], "stage", [1, 2]
    if case == "constraint":
        network = network.constrain(Never({"stage": 3, "test": "no"}))
        allowed = (X["stage"] < 3) | (X["test"] == "yes")
        X, y = X[allowed], y[allowed]
    if case == "soft":
        share = np.where(X["test"] == "yes", 0.9, 0.2)
        X = X.drop(columns="test").assign(says_no=1 - share, says_yes=share)
        options["soft_likelihoods"] = {"test": {"no": "says_no", "yes": "says_yes"}}
    classifier = ACClassifier(network, target, n_draws=24, **options).fit(X, y)
    X = X.iloc[:5].copy()
    X.iloc[0, 0] = X.iloc[1, X.columns.get_loc("heat")] = np.nan
    return classifier, X


def each_draw(classifier):
    return map(classifier.model_.drawn, range(24))


def assert_quantiles(ends, drawn):
    """Each end is a quantile of the draws, unless it went the last little way to 0 or 1."""
    ends, quantiles = np.array(ends), np.quantile(drawn, ENDS, axis=0, method="weibull")
    extended = np.array([ends[0] == 0, ends[1] == 1])
    assert (np.abs(ends - quantiles) <= 1e-11 + 0.021 * extended * np.ptp(quantiles, axis=0)).all()


@pytest.mark.parametrize("case", ["plain", "targets", "classes", "constraint", "soft"])
def test_prediction_intervals_are_quantiles_of_the_draws(case):
    classifier, X = fitted(case)
    drawn = [np.hstack(draw.posteriors(X, False)) for draw in each_draw(classifier)]
    ends = classifier.predict_interval(X, 0.8)
    if case == "targets":
        assert [end.shape for end in ends[0]] == [(5, 2), (5, 3)]
        ends = list(map(np.hstack, ends))
    assert_quantiles(ends, drawn)
    assert (ends[0] < ends[1]).any()


@pytest.mark.parametrize("backend", ["sequential", "threading"])
def test_chunks_and_workers_change_nothing(monkeypatch, shorten_chunks, backend):
    classifier, X = fitted()
    X = pd.concat([X] * 14)
    whole = classifier.predict_interval(X)
    shorten_chunks()
    monkeypatch.setattr(intervals, "_MAX_NUMBERS", 24 * 2 * 20)
    copy = pickle.loads(pickle.dumps(classifier)).set_params(n_jobs=2)
    with joblib.parallel_config(backend):
        assert_allclose(copy.predict_interval(X), whole)


def test_draws_are_prepared_once_and_can_be_sent_to_workers(monkeypatch):
    classifier, X = fitted()
    first = classifier.predict_interval(X)
    model = classifier.model_
    sent = pickle.loads(pickle.dumps(intervals.Ensemble.of(model, model.inference, 0.9)))
    assert len({id(draw.structure) for draw in sent.draws}) == 1
    monkeypatch.delattr(inference, "given_tables")
    assert_allclose(classifier.predict_interval(X), first)


def test_posterior_intervals_cover_any_variable():
    classifier, X = fitted()
    X, names = X.drop(columns="stage"), ["stage", "heat", "ill"]
    found = inspection.posterior(classifier, X, names, level=0.8)
    drawn = [inspection.posterior(draw, X, names) for draw in each_draw(classifier)]
    assert_quantiles([found["low"], found["high"]], drawn)
    pd.testing.assert_frame_equal(found["estimate"], inspection.posterior(classifier, X, names))


@pytest.mark.parametrize("scale", ["probability", "log_odds"])
def test_every_draw_follows_the_class_of_the_estimate(scale):
    classifier, X = fitted()
    found = inspection.finding_effects(classifier, X, scale=scale, level=0.8)
    assert set(found.index.get_level_values("class")) == set(TWO)
    for i, (_, state) in enumerate(found.index):
        drawn = [
            inspection.finding_effects(draw, X.iloc[[i]], state=state, scale=scale).iloc[0]
            for draw in each_draw(classifier)
        ]
        ends = [found["low"].iloc[i], found["high"].iloc[i]]
        assert_allclose(ends, np.quantile(drawn, ENDS, axis=0, method="weibull"), atol=1e-12)


def test_infinite_answers_keep_their_intervals():
    drawn = np.array([[-np.inf, np.inf, 1], [-np.inf, np.inf, 2], [0, np.inf, np.inf]])
    assert intervals.central(drawn, 0.25).tolist() == [
        [-np.inf, np.inf, 1.5],
        [-np.inf] + [np.inf] * 2,
    ]


def test_an_impossible_row_is_named():
    classifier, X = fitted("constraint")
    with pytest.raises(ValueError, match=r"Row 0.* is impossible"):
        classifier.predict_interval(X.assign(stage=3, test="no"))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_unanchored_variables_get_no_interval_in_silence():
    network = Network([Node("ill", TWO), Node("mood", TWO, ["ill"]), Node("test", TWO, ["mood"])])
    X = rows()[["test"]]
    classifier = ACClassifier(network, "ill", n_draws=20, random_state=0).fit(X, rows()["ill"])
    with pytest.warns(UserWarning, match=r"anchors the states of \['mood'\]"):
        found = inspection.posterior(classifier, X, ["mood", "ill"], level=0.9)
    assert found["low"].isna().all().tolist() == [True, True, False, False]
    with pytest.warns(UserWarning, match="anchors the states"):
        found = inspection.finding_effects(classifier, X, target="mood", level=0.9)
    assert found["high"].isna().all(axis=None)
    with pytest.warns(UserWarning, match="findings on"):
        inspection.posterior(classifier, {"mood": "latent 1"}, "ill", level=0.9)


def test_without_draws_every_interval_says_what_to_set():
    X = rows()[[*COLUMNS, "stage"]]
    classifier = ACClassifier(TRUTH, "ill", n_draws=0).fit(X, rows()["ill"])
    for ask in (inspection.posterior, inspection.finding_effects, ACClassifier.predict_interval):
        with pytest.raises(ValueError, match="n_draws=200"):
            ask(classifier, X, level=0.9)
        with pytest.raises(ValueError, match="level"):
            ask(fitted()[0], X, level=90)


@pytest.mark.parametrize("level", [0.9, 0.99])
def test_only_an_event_that_was_never_seen_has_an_interval_from_zero(level):
    network = Network([Node("a", range(3)), Node("y", TWO, ["a"])])
    X = pd.DataFrame({"a": np.arange(3).repeat(20)})
    y = np.repeat(TWO * 2, [20, 1, 19, 20])
    classifier = ACClassifier(network, "y", n_draws=1000, random_state=0).fit(X, y)
    low, high = classifier.predict_interval(X[::20], level)
    assert (low == 0).tolist() == [[False, True], [False, False], [True, False]]
    assert ((high == 1) == (low == 0)[:, ::-1]).all()
    for ask, name in ((inspection.posterior, "y"), (inspection.joint_posterior, ["y"])):
        assert_allclose(ask(classifier, X[::20], name, level=level)["low"], low)
    assert (inspection.table(classifier, "y", level=level)["low"] > 0).all(axis=None)


def test_draws_that_pile_up_at_a_bound_are_not_extended_past_it():
    drawn = 0.001 + np.random.default_rng(0).beta(0.2, 1.5, (200, 1))
    assert intervals.to_boundary(intervals.central(drawn, 0.9), drawn, 0.9)[0] >= 0.001


def test_a_level_that_the_draws_cannot_reach_is_refused():
    classifier, X = fitted()
    classifier.predict_interval(X, level=23 / 25)
    with pytest.raises(ValueError, match="95% interval needs at least 39 draws"):
        classifier.predict_interval(X, level=0.95)
    one = ACClassifier(TRUTH.forget("test"), "ill", n_draws=1).fit(rows()[["test"]], rows()["ill"])
    assert "low" not in inspection.summary(one)


def test_class_weights_do_not_pass_for_evidence():
    X, y = rows()[["age"]], rows()["ill"]
    weighted = ACClassifier(monotonic_cst={"age": 1}, class_weight={"yes": 20}, random_state=0)
    assert "low" not in inspection.summary(weighted.fit(X, y))
    with pytest.raises(ValueError, match="prevalence="):
        weighted.set_params(n_draws=20).fit(X, y)


@pytest.mark.parametrize("n_draws", [19, 40, 100])
def test_an_interval_holds_its_level_however_few_the_draws(n_draws):
    low, high = central(np.random.default_rng(0).random((n_draws, 20_000)), 0.9)
    assert np.mean(high - low) == pytest.approx(0.9, abs=0.002)
