"""Continuous variables, with and without gaps, give skbk's own answers."""

import functools
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import log_ndtr, ndtri

from skbk import (
    ACClassifier,
    ACRegressor,
    Formula,
    Gaussian,
    Logistic,
    Network,
    Neural,
    Node,
    Threshold,
)
from skbk._export import normal_law
from skbk._inference.hybrid import integral
from tests.export.serving import as_fitted, assert_marked, assert_same, n_operators, serve
from tests.hybrid.networks import ANY, LINEAR, Random
from tests.network.test_new_kind import Rising
from tests.oracle import with_gaps

B = ["no", "yes"]


@functools.cache
def table(n_rows=150):
    """Rows with skew, a count, a flag, categories and a pair."""
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, n_rows))
    X = pd.DataFrame({"a": a, "skewed": np.exp(a + b), "count": rng.poisson(np.exp(b / 2))})
    X = X.assign(flag=rng.random(n_rows) < 0.3, town=rng.choice(["Ayr", "Oban", "Wick"], n_rows))
    return X, a * np.where(X["town"] == "Ayr", 3, -1) + b + X["flag"].to_numpy() + noise / 3


def new_rows(X):
    X = with_gaps(X[:40].astype(dict.fromkeys(X.select_dtypes(bool), float)), 0.3, 0)
    X.iloc[0], X.iloc[1, 0], X.iloc[2, 1] = np.nan, 1e9, -50.0
    return X


def test_the_default_classifier_borrows_from_other_cells():
    X, y = table()
    classifier = ACClassifier(structure="additive", n_draws=0).fit(X, y > 0)
    assert classifier.network_["skewed"].parents or classifier.network_["a"].parents
    assert classifier.network_[classifier.target_].knowledge.pairs
    run = assert_same(classifier, new_rows(X), 1e-9)
    assert_marked(run(X[:2].assign(a=[0, np.inf])), [1])
    assert_same(classifier.with_prevalence({True: 0.01}), new_rows(X), 1e-9)


def test_signs_for_ordered_classes_of_which_one_is_rare_fitted_on_an_array():
    X, y = table()
    X = X.iloc[:, :3].to_numpy()
    classifier = ACClassifier(monotonic_cst=[0, 1, 1], n_draws=0).fit(
        X, np.digitize(y, [0, np.sort(y)[-2]])
    )
    assert [x.name for x in classifier.to_onnx().graph.input] == classifier.features_
    assert_same(classifier, new_rows(pd.DataFrame(X)).to_numpy(), 1e-9)


@pytest.mark.parametrize(
    ("classes", "options"),
    [(["c", "a", "d", "b"], {}), (["b", "a"], {"prevalence": {"a": 0.03}})],
    ids=["one unseen", "prevalence"],
)
def test_stated_classes_keep_their_columns(classes, options):
    X, y = table()
    X, y = X[:45].assign(a=X["a"].where(X["count"] < 3)), np.take(["a", "b"], y[:45] > 0)
    classifier = ACClassifier(classes=classes, structure="tree", n_draws=0, **options).fit(X, y)
    assert_same(classifier, new_rows(X), 1e-9)
    (stated,) = classifier.to_onnx().metadata_props
    assert json.loads(stated.value) == {classifier.target_: classifier.classes_.tolist()}


def test_gaps_in_many_categories_are_summed_out_up_to_the_same_limit():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.choice(list("abcde"), (45, 6)), columns=list("uvwxyz"))
    classifier = ACClassifier(structure="additive", n_draws=0).fit(
        X, X["u"].clip(upper="c").rename("class")
    )
    assert_same(classifier, with_gaps(X, 0.5, 0), 1e-9)


def test_the_default_regressor_has_the_spread_of_its_draws():
    X, y = table()
    regressor = ACRegressor(n_draws=12, random_state=0).fit(X, np.exp(y / 2))
    assert regressor.network_[regressor.target_].knowledge.warp.width
    run = assert_same(regressor, new_rows(X), 1e-9)
    assert_marked(run(X[:2].assign(a=[0, np.inf])), [1])
    assert [x.name for x in regressor.to_onnx().graph.output] == ["label"]


def test_a_regression_on_skewed_columns_for_two_targets():
    X, y = table()
    X, y = X[["a", "skewed"]], pd.DataFrame({"p": X["a"] + X["skewed"] + y / 9, "q": y})
    nodes = [Node(name, float) for name in X] + [Node("p", float, list(X)), Node("q", float, ["a"])]
    regressor = ACRegressor(Network(nodes), ["p", "q"], n_draws=0).fit(X, y)
    assert regressor.network_["skewed"].knowledge.warp.width
    assert_same(regressor, with_gaps(X[:12], 0.3, 0))


@pytest.mark.parametrize("seed", range(9))
def test_random_networks_are_exported_exactly_or_refused_by_name(seed):
    kinds = [ANY, LINEAR, ("gaussian", "warped", "logistic", "additive")][seed % 3]
    made = Random(seed, kinds)
    network = made.network.replace(n_points=32) if seed % 2 else made.network
    target, full = network.names[-1], made.rows(10, gaps=0, hidden=0)
    X = with_gaps(full.drop(columns=target), 0.35, seed)
    estimator = as_fitted(network, list(X), target)
    try:
        assert_same(estimator, X, 1e-7)
    except ValueError as error:
        assert kinds is not LINEAR and "cannot be exported while" in str(error)
        measured = [name for name in X if network[name].continuous]
        assert_same(estimator, X.fillna(full[measured]), 1e-7, complete=measured)


def test_points_are_added_as_skbk_adds_them(monkeypatch):
    rounds, attempt = set(), integral.Search.attempt
    monkeypatch.setattr(
        integral.Search, "attempt", lambda s, c, n: rounds.add(n) or attempt(s, c, n)
    )
    names = list("abc")
    nodes = [Node(name, float, [], Gaussian(0, 1)) for name in names]
    formula = Formula("max(a, b) * c + abs(a)", sd=0.5)
    regressor = as_fitted(Network([*nodes, Node("y", float, names, formula)]), names, "y")
    X = pd.DataFrame([[1, 2, 3], [np.nan, 0, 1], [np.nan, np.nan, 1]], columns=names)
    assert_same(regressor, X, 1e-9)
    assert len(rounds) > 3


def test_formulas_and_thresholds_allow_for_rounding():
    network = Network(
        [
            Node("sex", ["f", "m"], [], [0.5, 0.5]),
            Node("height", float, ["sex"], Gaussian([1.64, 1.77], 0.07)),
            Node("weight", float, ["sex"], Gaussian([68, 82], 12)),
            Node("bmi", float, ["weight", "height"], Formula("weight / height**2")),
            Node("obese", B, ["sex", "bmi"], Threshold(at_least={"f": 30, "m": 31})),
            Node("y", B, ["obese", "bmi"], Logistic([1, 0.1], -4)),
        ]
    )
    rows = [
        [1.7, 90, np.nan, ""],
        [1.7, 88, 30.4, "yes"],
        [1.74, 90.8, np.nan, "yes"],
        [1.7, 60, np.nan, "yes"],
    ]
    X = pd.DataFrame(
        [*rows, [1.7, 88, 50, ""], [np.nan, 80, 25, ""]],
        columns=["height", "weight", "bmi", "obese"],
    )
    classifier = as_fitted(network, list(X), "y")
    with pytest.raises(ValueError, match=r"Formula of 'bmi'.*complete=\['height', 'weight'\]"):
        classifier.to_onnx()
    assert_marked(assert_same(classifier, X[:3], complete=["height", "weight"])(X), [3, 4, 5])


def test_a_far_out_reading_rounds_nothing_away():
    nodes = [Node("y", B, [], [0.5, 0.5]), Node("z", B, [], [0.5, 0.5])]
    nodes += [
        Node("far", float, ["z"], Gaussian([0, 1], 1)),
        Node("x", B, ["y", "z"], np.eye(2)[[[0, 0], [0, 1]]] * 0.8 + 0.1),
    ]
    X = pd.DataFrame({"far": [1e8, -1e8, 3.0], "x": "yes"})
    run = assert_same(as_fitted(Network(nodes), list(X), "y"), X, 1e-9)
    assert_marked(run(X.assign(far=[1e200, 3.0, np.finfo(float).min])), [0, 2])


@pytest.mark.parametrize(
    "options",
    [
        {"hidden_layer_sizes": (5, 3)},
        {"image_shape": (5, 3, 2), "filters": (3, 4), "kernel_size": 2},
    ],
)
def test_a_neural_network_on_columns_or_an_image(options):
    rng, names = np.random.default_rng(0), [f"x{i}" for i in range(30)]
    nodes = [Node(name, float, [], Gaussian(0, 1)) for name in names] + [
        Node("side", B, [], [0.4, 0.6])
    ]
    network = Network([*nodes, Node("y", range(3), [*names, "side"], Neural(**options))])
    neural = network["y"].knowledge
    network = network.with_estimates(
        {"y": neural.replace(values=rng.normal(0, 0.4, neural.stack.size))}
    )
    X = pd.DataFrame(rng.normal(size=(6, 30)), columns=names).assign(side=["no", "yes", ""] * 2)
    X.iloc[4, 7], X.iloc[5, :3] = np.nan, np.nan
    assert_marked(assert_same(as_fitted(network, list(X), "y"), X[:5])(X), [5])


def test_operators_do_not_grow_with_the_gaussian_columns():
    def size(n):
        nodes = [Node(f"x{i}", float, ["y"], Gaussian([0, i / n], 1)) for i in range(n)]
        network = Network([Node("y", B, [], [0.5, 0.5]), *nodes])
        return n_operators(as_fitted(network, network.names[1:], "y").to_onnx().graph)

    assert size(200) == size(3)


class Branching(Rising):
    def log_density(self, weights, family, values):
        return np.log([[0.2, 0.8] if value > 0 else [0.6, 0.4] for value in values[:, 0]])


class Told(Branching):
    def traced_density(self, family, values):
        return np.log(np.where(values > 0, [0.2, 0.8], [0.6, 0.4]))


class Aliased(Rising):
    def log_density(self, weights, family, values):
        logs = values * [0.0, 0.0]
        first = logs[:, 0]
        first += 1
        return logs


class Tempered(Logistic):
    def given_density(self, family, values):
        return super().given_density(family, values / 2)


@pytest.mark.parametrize(
    "kind", [Rising(), Told(), Branching(), Aliased(), Tempered([1], 0)], ids=repr
)
def test_a_kind_of_ones_own_is_traced_or_refused_by_name(kind):
    network = Network([Node("x", float, [], Gaussian(0, 1)), Node("y", B, ["x"], kind)])
    X = pd.DataFrame({"x": [-2, 0.5, 3]})
    classifier = as_fitted(network, ["x"], "y")
    if type(kind) in (Rising, Told):
        assert_same(classifier, X, complete=True)
    else:
        with pytest.raises(
            ValueError, match=f"The {type(kind).__name__} of 'y' cannot be exported"
        ):
            classifier.to_onnx(complete=True)


def test_the_normal_law_is_scipys():
    x, shares = np.linspace(-40, 8, 500), np.geomspace(2.0**-31, 0.5, 200)
    assert_allclose(normal_law.log_between(-np.inf + 0 * x, x), log_ndtr(x), rtol=0, atol=1e-10)
    for some in (shares, 1 - shares):
        assert_allclose(normal_law.quantile(some), ndtri(some), rtol=0, atol=1e-10)


@pytest.mark.parametrize("n_parents", [2, 3])
def test_unordered_classes_with_gaps_in_their_continuous_parents(n_parents):
    X, values = table()
    X = X[["a", "skewed", "count"][:n_parents]]
    nodes = [*(Node(name, float) for name in X), Node("y", [0, 1, 2], list(X), Logistic())]
    classifier = ACClassifier(Network(nodes), "y", n_draws=0).fit(X, np.digitize(values, [0, 1]))
    assert_same(classifier, with_gaps(X[:20], 0.4, 0))


@pytest.mark.parametrize("below", [False, True])
@pytest.mark.parametrize("gap", [False, True])
def test_a_far_out_ancestor_gives_the_right_answer_or_none(below, gap):
    """`age` says nothing, as its child is known, but its log-density dwarfs all others."""
    nodes = [
        Node("age", float, [], Gaussian(30, 5)),
        Node("weight", float, ["age"], Gaussian(intercept=50, sd=9, coefficients=[0.5])),
        Node("height", float, ["weight"], Gaussian(intercept=100, sd=9, coefficients=[1])),
        Node("y", B, ["height"], Logistic([0.1], -16)),
        Node("test", B, ["y"], [[0.9, 0.1], [0.2, 0.8]]),
    ]
    X = pd.DataFrame({"age": 10.0 ** np.arange(1, 21), "weight": 60.0})
    X = X.assign(height=np.nan if gap else 165.0, **{"test": "yes"} if below else {})
    classifier = as_fitted(Network(nodes[: 4 + below]), list(X), "y")
    found = serve(classifier.to_onnx())(X)[1]
    answered = ~np.isnan(found[:, 0])
    assert answered[: 5 if below else None].all()
    assert_allclose(found[answered] - classifier.predict_proba(X[:1]), 0, atol=1e-6)


def test_a_refusal_offers_only_ways_that_lead_out():
    X, values = table()
    X = X[["skewed"]].assign(high=values > 0)
    nodes = [Node("y", float), Node("high", [False, True], ["y"], Threshold(above=0))]
    with pytest.raises(ValueError, match=r"'high' cannot .* You can fit without that node"):
        ACRegressor(Network(nodes), "y", n_draws=0).fit(X[["high"]], values).to_onnx()

    def fitted(**options):
        nodes = [
            Node("skewed", float, [], Gaussian(**options)),
            Node("y", float, ["skewed"], Gaussian(warp=False)),
            Node("high", [False, True], ["y"], Logistic()),
        ]
        return ACRegressor(Network(nodes), "y", n_draws=0).fit(X, values)

    with pytest.raises(ValueError, match=r"straighten \['skewed'\] with warp=False"):
        fitted().to_onnx()
    assert_same(fitted(warp=False), with_gaps(X[:10].astype(float), 0.3, 0), 1e-4)
