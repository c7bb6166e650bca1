import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.datasets import make_circles
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeRegressor

from skbk import Node, RelevanceDBNClassifier, RelevanceRuleAppender, Rule
from skbk.datasets import make_student, make_ten_nodes, student_posterior, ten_nodes_posterior

# A label that is hard to learn from few rows, unless a rule gives the wave.
X = pd.DataFrame(np.random.default_rng(0).random((600, 2)), columns=["a", "b"])
WAVE = np.sin(40 * X["a"]).rename("wave")
Y = WAVE > 0
RULE = Rule("wave", ["a"], lambda a: np.sin(40 * a))


def quick(*arguments, **parameters):
    return RelevanceDBNClassifier(*arguments, tol=0.05, random_state=0, **parameters)


@pytest.mark.parametrize(
    ("make", "posterior", "n_rows"),
    [(make_student, student_posterior, 5000), (make_ten_nodes, ten_nodes_posterior, 8000)],
)
def test_the_plain_network_comes_within_half_a_point_of_the_bayes_error(make, posterior, n_rows):
    model = RelevanceDBNClassifier(random_state=0).fit(*make(n_rows, random_state=0))
    fresh, _ = make(50_000, random_state=1)
    truth = posterior(fresh)
    chosen = truth[np.arange(len(fresh)), model.predict(fresh)]
    assert np.mean(truth.max(axis=1) - chosen) < 0.005


def test_a_problem_without_linear_signal_is_learned_from_few_rows():
    points, labels = make_circles(500, noise=0.1, factor=0.4, random_state=0)
    model = RelevanceDBNClassifier(random_state=0).fit(points[:40], labels[:40])
    assert model.score(points, labels) > 0.9


def test_an_outlier_and_a_constant_column_do_no_harm():
    inputs = np.column_stack([X["a"], np.full(600, 0.1)])
    inputs[0, 0] = 100
    model = RelevanceDBNClassifier(random_state=0).fit(inputs, X["a"] > 0.5)
    assert model.score(inputs + np.array([0, 7]), X["a"] > 0.5) > 0.95


@pytest.mark.parametrize(
    ("layer", "visible", "n_out"), [(0, [3, 6], 4), (1, [2, 7], 4), (2, [2, 6], 5)]
)
def test_rules_enter_at_their_layer(layer, visible, n_out):
    model = quick([RULE], (6, 4), rule_layer=layer).fit(X[:60], Y[:60])
    assert model.score(X[60:], Y[60:]) > 0.9
    assert [len(weights) - 1 for weights in model.rbm_weights_] == visible
    assert model.transform(X).shape == (600, n_out) == (600, len(model.get_feature_names_out()))


def test_without_the_rule_the_wave_is_not_learned():
    assert quick(None, (6, 4)).fit(X[:60], Y[:60]).score(X[60:], Y[60:]) < 0.7


def test_an_appender_is_cloned_and_seeded_and_its_container_does_not_matter():
    noisy = Rule("noisy", ["a"], lambda a, rng: rng.normal(a))
    appender = RelevanceRuleAppender([noisy], output="sample").set_output(transform="pandas")
    expected = quick(appender).fit(X[:60], Y[:60]).predict_proba(X)
    with sklearn.config_context(transform_output="pandas"):
        found = quick(appender).fit(X[:60], Y[:60]).predict_proba(X)
    np.testing.assert_array_equal(found, expected)
    assert appender.random_state is None
    assert not hasattr(appender, "n_features_in_")


@pytest.mark.parametrize("routing", [False, True])
def test_side_values_survive_cross_validation(routing):
    model = quick([Rule("wave", ["a"], DecisionTreeRegressor())])
    with sklearn.config_context(enable_metadata_routing=routing):
        scores = cross_val_score(model, X, Y, cv=2, params={"side": WAVE.to_frame()})
    assert scores.min() > 0.9


def test_a_rule_that_memorises_the_label_misleads_neither_the_network_nor_the_next_step():
    coins = np.random.default_rng(1).integers(2, size=600)
    model = quick([Rule("coin", None, DecisionTreeRegressor())])
    features = model.fit_transform(X, coins, side={"coin": coins})
    assert min(model.loss_curve_) > 0.6
    assert LogisticRegression(C=100).fit(features, coins).score(features, coins) < 0.65


def test_top_features_serve_another_classifier():
    points, labels = make_circles(300, noise=0.1, factor=0.4, random_state=0)
    pipeline = make_pipeline(RelevanceDBNClassifier(random_state=0), LogisticRegression())
    assert pipeline.fit(points[:100], labels[:100]).score(points, labels) > 0.95


def test_a_column_of_text_is_named_with_the_cure():
    frame = pd.DataFrame({"mood": np.where(X["a"] > 0.5, "up", "down"), "b": X["b"]})[:80]
    rule = Node("smile", ["no", "yes"], ["mood"], {"up": [0.1, 0.9], "down": [0.8, 0.2]})
    with pytest.raises(ValueError, match=r"'mood'.*OneHotEncoder"):
        quick([rule]).fit(frame, frame["mood"])


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"hidden_layer_sizes": ()}, "hidden_layer_sizes is empty"),
        ({"hidden_layer_sizes": (10**6, 10**6)}, "Lower hidden_layer_sizes"),
        ({"rule_layer": 3}, "rule_layer"),
        ({"momentum": 0.5}, "momentum must be a pair"),
        ({"momentum": (0.5, 1)}, "momentum"),
        ({"n_gibbs_steps": 0}, "n_gibbs_steps"),
        ({"pretrain_learning_rate": 1e6}, r"diverged.*pretrain_learning_rate"),
        ({"rules": [Rule("r", ["c"], np.sin)]}, "'c'"),
        ({"rules": [Rule("r", ["a"], lambda a: a * np.nan)]}, "(?i)nan"),
        ({"rules": [Rule("r", ["a"], Ridge())]}, "side"),
    ],
)
def test_bad_parameters_and_rules_are_explained(parameters, message):
    with pytest.raises(ValueError, match=message):
        quick(**parameters).fit(X, Y)


def test_side_values_without_rules_are_an_error():
    with pytest.raises(ValueError, match="no rule can learn"):
        quick().fit(X, Y, side=WAVE)
