"""Effects, odds ratios, and the intervals in tables and explanations."""

import warnings
from functools import cache

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning

from skbk import ACClassifier, Additive, Logistic, Network, Node, inspection
from skbk.plot import (
    EffectDisplay,
    ExplanationDisplay,
    NetworkDisplay,
    OddsRatioDisplay,
    TableDisplay,
)
from skbk.plot._effects import Curve
from tests.plot.cases import AWKWARD, FLU, NO_YES, drawn_texts


@cache
def fitted(n_draws=40):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"$a$": rng.normal(50, 9, 60), "site": rng.choice(AWKWARD[:2], 60)})
    X["test"], y = rng.choice(NO_YES, (2, 60))
    network = Network(
        [
            Node("$a$", float),
            Node("site", AWKWARD[:3]),
            Node("ill", NO_YES, ["$a$", "site"], Logistic(increasing="$a$")),
            Node("test", NO_YES, ["ill"]),
        ]
    )
    return ACClassifier(network, "ill", n_draws=n_draws, random_state=0).fit(X, y), X


def test_curves_and_bands_agree_with_the_odds_ratios():
    classifier, X = fitted()
    display = EffectDisplay.from_estimator(classifier, level=0.8)
    ratios = inspection.summary(classifier, "ill", level=0.8)[["estimate", "low", "high"]]
    x, line, band = display.curves["$a$"]
    slopes = np.array([line[-1], *band[:, -1]]).ravel() / (x[-1] - X["$a$"].mean())
    assert_allclose(np.exp(slopes), ratios.iloc[1], rtol=1e-3)
    _, points, bars = display.curves["site"]
    assert_allclose(np.exp([points[1, 0], *bars[:, 1, 0]]), ratios.iloc[2], rtol=0.02)
    assert_allclose(display.axes_[0].lines[0].get_ydata(), line[:, 0])
    title = "Effects on the log-odds of ill = yes, with 80% intervals"
    assert {"$a$", *AWKWARD[:3], title} <= set(drawn_texts(display))


def test_unordered_classes_have_a_curve_each_against_the_first():
    kind = Logistic({"a": {"no": [0] * 3, "yes": [1, 2, 4]}}, [0] * 3)
    network = Network(
        [Node("a", NO_YES, [], [0.5, 0.5]), Node("k", ["$p", "_q$", "r"], ["a"], kind)]
    )
    display = EffectDisplay.from_estimator(network, ax=plt.subplots()[1])
    assert display.curves["a"].log_odds.tolist() == [[0, 0], [1, 3]]
    assert {"_q$ vs $p", "r vs $p"} <= set(drawn_texts(display))


def test_the_forest_plot_draws_and_writes_each_interval():
    display = OddsRatioDisplay.from_estimator(fitted()[0])
    drawn = [segment[:, 0] for segment in display.ax_.collections[0].get_segments()]
    assert_allclose(drawn, display.ratios[["low", "high"]])
    texts = drawn_texts(display)
    assert {"$a$, per unit", "With 90% intervals."} <= set(texts)
    assert sum(text.endswith("), no rows") for text in texts) == 1


def test_a_table_shows_the_intervals_of_its_entries():
    classifier, _ = fitted()
    display = TableDisplay.from_estimator(classifier, "test")
    frame = inspection.table(classifier, "test", level=0.9)
    assert_allclose(display.interval, [frame["low"], frame["high"]])
    assert "{:.3f} to {:.3f}".format(*display.interval[:, 1, 0]) in drawn_texts(display)
    assert "Interval of the mean" in drawn_texts(TableDisplay.from_estimator(classifier, "$a$"))


def test_an_explanation_keeps_each_interval_with_its_bar():
    classifier, X = fitted()
    display = ExplanationDisplay.from_estimator(classifier, X.iloc[:1], state="yes")
    effects = inspection.finding_effects(classifier, X.iloc[:1], state="yes", level=0.9).iloc[0]
    order = effects["estimate"].abs().sort_values(ascending=False).index
    drawn = np.array([segment[:, 0] for segment in display.ax_.collections[0].get_segments()])
    assert_allclose(drawn[1:-1].T, [effects["low"][order], effects["high"][order]])
    ends = np.array(classifier.predict_interval(X.iloc[:1]))[:, 0, 1]
    assert_allclose(drawn[-1], ends, atol=1e-3)


def test_the_network_shows_signs():
    texts = drawn_texts(NetworkDisplay.from_estimator(fitted()[0]))
    assert any(text.endswith("+$a$") for text in texts)


def test_without_draws_there_are_no_intervals_unless_they_are_asked_for():
    classifier, X = fitted(0)
    for display, subject in [
        (EffectDisplay, "ill"),
        (OddsRatioDisplay, "ill"),
        (TableDisplay, "test"),
        (ExplanationDisplay, X.iloc[0]),
    ]:
        assert "interval" not in " ".join(drawn_texts(display.from_estimator(classifier, subject)))
        with pytest.raises(ValueError, match="n_draws"):
            display.from_estimator(classifier, subject, level=0.9)


def test_what_is_no_regression_or_no_parent_is_refused():
    with pytest.raises(ValueError, match="It has none"):
        OddsRatioDisplay.from_estimator(FLU)
    with pytest.raises(ValueError, match=r"Name one of \['ill'\]"):
        EffectDisplay.from_estimator(fitted()[0], "test")
    with pytest.raises(ValueError, match="'test' is no parent"):
        EffectDisplay.from_estimator(fitted()[0], parents="test")
    with pytest.raises(ValueError, match="2 matplotlib Axes"):
        EffectDisplay.from_estimator(fitted()[0], ax=plt.subplots()[1])


def test_a_smooth_curve_spans_the_training_values_and_no_more():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.uniform(20, 60, 80), "visits": rng.poisson(0.7, 80)})
    inputs = [Node(name, float) for name in X]
    network = Network([*inputs, Node("ill", [False, True], list(X), Additive())])
    classifier = ACClassifier(network, "ill", n_draws=20, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        classifier.fit(X, rng.logistic(X["visits"] - 1) > 0)
    for name, (x, line, band) in EffectDisplay.from_estimator(classifier).curves.items():
        assert_allclose(x[[0, -1]], [X[name].min(), X[name].max()])
        logs = classifier.predict_log_proba(X.iloc[[0] * len(x)].assign(**{name: x}))
        assert_allclose(np.diff(line[:, 0]), np.diff(logs[:, 1] - logs[:, 0]), atol=1e-6)
        assert band.shape == (2, *line.shape)


@pytest.mark.parametrize(
    ("x", "scale"),
    [([1, 3, 9, 50, 1e5], "log"), ([0, 3, 9, 50, 1e5], "symlog"), ([1, 3, 9, 20, 99], "linear")],
)
def test_a_very_skewed_parent_gets_a_log_axis(x, scale):
    x, line = np.array(x, float), np.arange(5.0)[:, None]
    (ax,) = EffectDisplay({"dose": Curve(x, line, np.array([line - 1, line + 1]))}).plot().axes_
    assert ax.get_xscale() == scale
    points, heights = ax.lines[0].get_data()
    assert_allclose(heights, np.interp(points, x, line[:, 0]))
    assert (len(points) > len(x)) == (scale != "linear")
