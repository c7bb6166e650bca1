"""ACDensity against enumeration and scikit-learn, and along the routes that users take."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp
from sklearn.base import clone
from sklearn.decomposition import FactorAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import adjusted_rand_score, log_loss
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

from skbk import ACClassifier, ACDensity, Gaussian, Network, Node, OneOf, Range, inspection
from skbk._training import starts
from tests import oracle
from tests.classifier import test_routes

B, TESTS = ["no", "yes"], ["a", "b", "c", "d"]
TRUTH = Network(
    [Node("ill", B, [], [0.7, 0.3])]
    + [Node(name, B, ["ill"], [[0.9, 0.1], [0.15, 0.85]]) for name in TESTS]
)
CASES = oracle.draw(TRUTH, 600, 0)
X, Y = oracle.with_gaps(CASES[TESTS], 0.15, 0), CASES["ill"]
ANCHORED = TRUTH.forget("ill", *TESTS[1:])


@cache
def fitted():
    return ACDensity(ANCHORED, n_draws=40, random_state=0).fit(X)


def test_answers_match_enumeration():
    density, rows = fitted(), X[:20]
    logs = [oracle.conditioned(density.network_, row)[0] for row in rows.to_dict("records")]
    assert_allclose(density.score_samples(rows), list(map(logsumexp, logs)), atol=1e-12)
    assert_allclose(
        density.predict_proba(rows), oracle.posteriors(density.network_, "ill", rows, B)
    )
    assert np.mean(density.predict(X) == Y) > 0.93
    pd.testing.assert_frame_equal(density.transform(rows), inspection.impute(density, rows))


def test_the_fit_is_the_peak_that_plain_em_finds():
    filled = np.dstack([X.eq(state).to_numpy(float) for state in B])
    shares = np.column_stack([filled[..., 0].mean(axis=1), filled[..., 1].mean(axis=1)]) + 0.1
    for _ in range(300):
        counts = np.einsum("rk,rcs->cks", shares, filled)
        logs = np.einsum("rcs,cks->rk", filled, np.log(counts / counts.sum(-1, keepdims=True)))
        logs += np.log(shares.sum(axis=0) / shares.sum())
        shares = np.exp(logs - logsumexp(logs, axis=1, keepdims=True))
    density = ACDensity(TRUTH.forget(*TRUTH.names), alpha=0, random_state=0).fit(X)
    assert density.score(X) == pytest.approx(logsumexp(logs, axis=1).mean(), abs=1e-6)
    assert density.unanchored_ == ["ill"] and density.states_.tolist() == [0, 1]
    assert density.bic(X) == pytest.approx(9 * np.log(600) - 1200 * density.score(X))


def test_given_tables_below_a_root_need_no_random_starts(monkeypatch):
    calls, settle = [], starts._leap
    monkeypatch.setattr(starts, "_leap", lambda *given: calls.extend(given[1]) or settle(*given))
    ACDensity(TRUTH.forget("ill")).fit(X)
    assert not calls
    # Tables that are alike under both states would leave training on a saddle.
    even = [Node(name, B, ["ill"], np.full((2, 2), 0.5)) for name in TESTS]
    found = ACDensity(Network([Node("ill", B), *even]), random_state=0).fit_predict(X)
    assert adjusted_rand_score(found, Y) > 0.7


def test_every_question_takes_it():
    density, rows = fitted(), X[:5].assign(d=[OneOf(B), *X["d"][1:5]])
    about = {"target": "ill"}
    for ask, arguments in [
        (inspection.posterior, {}),
        (inspection.joint_posterior, {"variables": ["ill", "a"]}),
        (inspection.most_probable_explanation, {}),
        (inspection.impute, {}),
        (inspection.finding_effects, about),
        (inspection.information_gain, about | {"candidates": TESTS}),
        (inspection.next_observation, about | {"candidates": TESTS}),
        (inspection.table_sensitivity, about),
        (inspection.best_action, about | {"cost_matrix": [[0, 1], [5, 0]]}),
    ]:
        expected = ask(density.network_, rows, **arguments)
        pd.testing.assert_frame_equal(ask(density, rows, **arguments), expected)
    shapley = inspection.shapley_values(density, X[:5])
    assert_allclose(shapley.predictions, density.predict_proba(X[:5])[:, 1])
    assert_allclose(inspection.log_likelihood(density, X), density.score_samples(X))
    assert list(inspection.sample(density, 2)) == ["ill", *TESTS]
    assert list(density.sample(2)) == TESTS
    found = inspection.posterior(density, X[:5], "ill", level=0.9)
    assert (found["low"] < found["high"]).all(axis=None)
    assert len(inspection.summary(density)) and len(inspection.table(density, "b")) == 2
    assert inspection.check_knowledge(ACDensity(TRUTH.fix()), X).contradicted == []
    wrong = TRUTH.with_nodes(Node("a", B, ["ill"], [[0.5, 0.5], [0.4, 0.6]])).fix()
    assert inspection.check_knowledge(ACDensity(wrong), X).contradicted == ["a"]


@pytest.mark.parametrize("kind", [kind for kind in test_routes.NETWORKS if kind != "none"])
def test_every_kind_fits_saves_and_trains_on(kind, tmp_path):
    features, y = test_routes.rows(kind, 200)
    rows = features.assign(y=np.where(np.arange(200) % 3, y, None))
    original = ACDensity(test_routes.NETWORKS[kind], n_init=2, hidden_alpha=0.5, random_state=0)
    original.fit(rows[:150]).save(tmp_path / "density.json")
    copies = ACDensity.load(tmp_path / "density.json"), pickle.loads(pickle.dumps(original))
    before, after = original.score_samples(rows), original.partial_fit(rows[150:]).network_
    assert np.isfinite(before).all()
    for copy in copies:
        assert_array_equal(copy.score_samples(rows), before)
        assert copy.partial_fit(rows[150:]).network_ == after
    with pytest.raises(ValueError, match=r"ACDensity\.load"):
        ACClassifier.load(tmp_path / "density.json")


def test_pipelines_and_searches():
    features = ACDensity(ANCHORED, output="posterior", n_init=2, random_state=0)
    pipeline = make_pipeline(features, LogisticRegression()).set_output(transform="pandas")
    assert cross_val_score(pipeline, X, Y, cv=2).min() > 0.9
    assert pipeline.fit(X, Y)[-1].feature_names_in_.tolist() == ["ill=no", "ill=yes"]
    apart = Network([Node(name, B) for name in TESTS])
    search = GridSearchCV(ACDensity(n_init=2, random_state=0), {"network": [apart, ANCHORED]}, cv=2)
    assert search.fit(X).best_params_["network"] == ANCHORED


@pytest.mark.parametrize("n_components", [7, "auto"])
def test_groups_that_lie_far_apart_each_get_a_component(n_components):
    rng = np.random.default_rng(0)
    group = rng.integers(7, size=350)
    rows = rng.normal(12 * np.column_stack([group % 3, group // 3]))
    found = ACDensity(n_components=n_components, n_init=2, random_state=0).fit_predict(rows)
    assert adjusted_rand_score(found, group) > 0.99


def test_without_a_network_it_is_a_mixture(tmp_path):
    rng = np.random.default_rng(0)
    group = rng.integers(3, size=400)
    rows = rng.normal(np.array([[0, 0], [5, 1], [1, 6]])[group])
    density = ACDensity(random_state=0).fit(rows)
    assert len(density.states_) == 3 and adjusted_rand_score(density.predict(rows), group) > 0.95
    peer = GaussianMixture(3, covariance_type="diag", random_state=0).fit(rows)
    assert density.score(rows) == pytest.approx(peer.score(rows), abs=0.01)
    density.save(tmp_path / "mixture.json")
    loaded = ACDensity.load(tmp_path / "mixture.json")
    assert_array_equal(loaded.predict(rows), density.predict(rows))
    assert clone(loaded).network is None


@pytest.mark.parametrize("n_factors", [1, 2])
def test_hidden_measurements_are_factor_analysis(n_factors):
    rng, names = np.random.default_rng(n_factors), [f"f{i}" for i in range(n_factors)]
    numbers = rng.normal(size=(500, n_factors)) @ rng.normal(size=(n_factors, 6))
    rows = pd.DataFrame(numbers + rng.normal(3, 0.7, numbers.shape), columns=[*"abcdef"])
    nodes = [Node(name, float, [], Gaussian(0, 1), fixed=True) for name in names]
    nodes += [Node(name, float, names, Gaussian(warp=False)) for name in rows]
    density = ACDensity(Network(nodes), output="posterior", random_state=0).fit(rows)
    peer = FactorAnalysis(n_factors, tol=1e-3, svd_method="lapack").fit(rows)
    assert density.score(rows) == pytest.approx(peer.score(rows), abs=0.003)
    # The factors are the same but for a rotation.
    ours, theirs = density.transform(rows), peer.transform(rows)
    assert density.get_feature_names_out().tolist() == names
    assert_allclose(ours @ np.linalg.lstsq(ours, theirs)[0], theirs, atol=0.2)
    covariance, row = peer.get_covariance(), rows[:1].assign(a=np.nan)
    others = np.linalg.solve(covariance[1:, 1:], rows.iloc[0, 1:] - peer.mean_[1:])
    guess = inspection.impute(density, row).loc[0, "a"]
    assert guess == pytest.approx(peer.mean_[0] + covariance[0, 1:] @ others, abs=0.05)
    assert inspection.impute(density, row.assign(a=[Range(above=9)])).loc[0, "a"] > 9


def test_columns_without_values_keep_their_gaps():
    rows = X[:60].assign(
        name=[None, *(f"p{i}" for i in range(59))],
        day=[None, *pd.date_range("2020", periods=59)],
        empty=np.nan,
        constant=[None] + ["unused"] * 59,
    )
    density, unused = ACDensity(n_components=1).fit(rows), ["name", "day", "empty"]
    for filled in (density.transform(rows), inspection.impute(density, rows)):
        pd.testing.assert_frame_equal(filled[unused], rows[unused])
        assert filled.drop(columns=unused).notna().all(axis=None)
    for drawn in (density.sample(3), inspection.sample(density, 3)):
        assert drawn[unused].isna().all(axis=None)
    assert inspection.most_probable_explanation(density, {})[unused].isna().all(axis=None)
    numbers = np.column_stack([np.linspace(0, 1, 30), np.full(30, np.nan)])
    assert_array_equal(ACDensity().fit_transform(numbers), numbers, strict=True)


def test_probabilities_are_in_the_order_that_metrics_expect():
    raters = [Node(name, B, ["ill"], [[0.3, 0.7], [0.7, 0.3]]) for name in TESTS]
    density = ACDensity(Network([Node("ill", B[::-1]), *raters]))
    assert log_loss(Y, density.fit(X).predict_proba(X)) < 0.3
    assert np.mean(density.fit_predict(X) == Y) > 0.9 and density.states_.tolist() == B


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_new_rows_need_no_column_for_what_is_predicted(library):
    rows = CASES[["a", "ill", "b", "c", "d"]].astype(object)
    density = ACDensity(ANCHORED, latent="ill").fit(rows)
    new = pytest.importorskip(library).DataFrame(rows[TESTS].to_dict("list"))
    assert_allclose(density.predict_proba(new), density.predict_proba(rows.assign(ill=None)))
    assert list(density.transform(new).columns) == list(rows) and list(new.columns) == TESTS
    with pytest.raises(ValueError, match="feature names should match"):
        density.predict(rows.drop(columns="a"))


def test_a_number_is_never_taken_for_a_numbered_state():
    density = ACDensity(n_components=2, random_state=0).fit(X[:40])
    for row in ({"component": 1}, {"component": 1, "a": "no"}):
        with pytest.raises(ValueError, match="predict gives positions"):
            inspection.posterior(density, row, "b")
    with pytest.raises(ValueError, match="predict gives positions"):
        inspection.shapley_values(density, X[:1], state=1)
    found = inspection.posterior(density, {"component": ["latent 2", None]}, "component")
    assert found["latent 2"][0] == 1 > found["latent 2"][1]


@pytest.mark.parametrize("cell", [">38", pd.Interval(38, 39)])
def test_other_spellings_of_a_range_are_told_its_name(cell):
    network = Network([Node("heat", float, [], Gaussian(37, 1))])
    with pytest.raises(ValueError, match=r"Range\(above"):
        inspection.posterior(network, {"heat": cell})
