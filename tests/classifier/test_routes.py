"""Every kind of knowledge takes every route, on rows with a rare class, gaps and skew."""

import functools
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

from skbk import (
    ACClassifier,
    Additive,
    Entries,
    Formula,
    Function,
    Gaussian,
    Logistic,
    Monotone,
    Network,
    Neural,
    Never,
    Node,
    NoisyMAX,
    NoisyOR,
    Table,
    Threshold,
)
from tests.export.serving import assert_same
from tests.formats.version_1.kinds import Sticky
from tests.oracle import with_gaps

B, LEVELS = ["no", "yes"], ["none", "some", "much"]
Y, FLAG = Node("y", B), Node("flag", B, ["y"])


def below(knowledge, name="flag", states=B):
    return Network([Y, Node(name, states, ["y"], knowledge)])


NETWORKS = {
    "table": below([[0.8, 0.2], [0.4, 0.6]]),
    "zeros": Network([Y, FLAG, Node("both", B, ["flag"], Table(possible=[[1, 0], [1, 1]]))]),
    "function": Network([Y, FLAG, Node("copy", B, ["flag"], Function())]),
    "entries": below(Entries(fixed={"no": {"much": 0.05}}), "level", LEVELS),
    "monotone": below(Monotone(increasing="y"), "level", LEVELS),
    "noisy_or": Network([Y, Node("other", B), Node("flag", B, ["y", "other"], NoisyOR())]),
    "noisy_max": below(NoisyMAX(), "level", LEVELS),
    "ordinal": below(Logistic(increasing="y"), "level", LEVELS),
    "regression": Network([Node("size", float), Node("y", B, ["size"], Logistic())]),
    "additive": Network(
        [Node("size", float), Node("flag", B), Node("y", B, ["size", "flag"], Additive("size"))]
    ),
    "additive_child": below(Additive("y"), "level", LEVELS),
    "gaussian": below(None, "size", float),
    "line": Network([Y, Node("age", float), Node("size", float, ["age", "y"])]),
    "lines": Network(
        [Y, Node("age", float), Node("size", float, ["age", "y"], Gaussian(separate=True))]
    ),
    "curve": Network([Y, Node("age", float), Node("size", float, ["age", "y"], Additive("age"))]),
    "formula": Network(
        [
            Node("size", float),
            Node("doubled", float, ["size"], Formula("2 * size + 1")),
            Node("y", B, ["doubled"], Logistic()),
        ]
    ),
    "threshold": Network(
        [Y, Node("size", float, ["y"]), Node("large", B, ["size"], Threshold(above=200))]
    ),
    "neural": Network([Node("size", float), Node("y", B, ["size"], Neural(4))]),
    "users": below(Sticky(0.6)),
    "tied": Network([Y, FLAG, Node("copy", B, ["y"])]).tie("flag", "copy"),
    "constrained": Network([Y, FLAG, Node("both", B, ["y"])]).constrain(
        Never(flag="no", both="yes")
    ),
    "edges": [("y", "flag"), ("y", "level")],
    "none": None,
}
every_kind = pytest.mark.parametrize("kind", NETWORKS)


def rows(kind, n_rows=600):
    rng = np.random.default_rng(0)
    y = rng.random(n_rows) < 0.06
    flag = rng.random(n_rows) < np.where(y, 0.8, 0.15)
    truths = {"flag": flag, "copy": flag, "both": flag & (rng.random(n_rows) < 0.5)}
    truths["other"] = rng.random(n_rows) < 0.3
    X = pd.DataFrame({name: np.take(B, truth) for name, truth in truths.items()})
    X["level"] = np.take(LEVELS, rng.binomial(2, np.where(y, 0.7, 0.2)))
    X["size"] = rng.lognormal(5 + 0.8 * y, 0.6)
    X["age"] = 3 * np.log(X["size"]) - 2.4 * y + rng.normal(35, 3, n_rows)
    X["doubled"], X["large"] = 2 * X["size"] + 1, np.take(B, X["size"] > 200)
    network = NETWORKS[kind]
    names = network.names if isinstance(network, Network) else ["flag", "level"]
    names = ["flag", "size"] if network is None else names
    return with_gaps(X[[name for name in names if name != "y"]], 0.15, 0), np.take(B, y)


def classifier(kind, **parameters):
    settings = {"generative_weight": 1.0, "n_draws": 0, "n_init": 2, "random_state": 0}
    if kind == "neural":
        settings |= {
            "n_init": 1,
            "batch_size": 128,
            "n_iter_no_change": 1,
            "learning_rate_init": 0.2,
        }
    return ACClassifier(NETWORKS[kind], "y", **settings | parameters)


@functools.cache
def fitted(kind):
    return classifier(kind).fit(*rows(kind))


def distance(one, other, X):
    return np.abs(one.predict_proba(X) - other.predict_proba(X)).mean()


def reloaded(original, tmp_path):
    original.save(tmp_path / "model.json")
    return ACClassifier.load(tmp_path / "model.json")


@every_kind
def test_batches_come_close_to_one_fit(kind, request):
    if kind == "constrained":
        reason = "Counts for each table cannot remember how a constraint couples the tables."
        request.applymarker(pytest.mark.xfail(reason=reason, strict=True))
    (X, y), stepwise = rows(kind), classifier(kind)
    for start in range(0, len(y), 150):
        stepwise.partial_fit(X[start : start + 150], y[start : start + 150])
    # Bins, knots, warps and edges rest on the first batch, and curves are remembered by moments.
    looser = {"none": 0.03, "neural": 0.02, "additive": 0.01} | dict.fromkeys(
        ["line", "lines", "curve"], 0.015
    )
    assert distance(stepwise, fitted(kind), X) < looser.get(kind, 0.005)


@every_kind
def test_a_warm_start_stays_at_the_fit(kind):
    warm = pickle.loads(pickle.dumps(fitted(kind))).set_params(warm_start=True)
    X, y = rows(kind)
    # Adam's steps are random.
    assert distance(warm.fit(X, y), fitted(kind), X) < (0.02 if kind == "neural" else 0.002)


@every_kind
def test_copies_refit_and_train_on_to_the_last_bit(kind, tmp_path):
    X, y = rows(kind)
    original = classifier(kind, generative_weight=0.5, random_state=np.random.RandomState(0))
    original.fit(X[:300], y[:300])
    copies = reloaded(original, tmp_path), pickle.loads(pickle.dumps(original))
    refitted = clone(original).fit(X[300:], y[300:]).network_
    assert clone(copies[0]).fit(X[300:], y[300:]).network_ == refitted
    before, after = original.predict_proba(X), original.partial_fit(X[300:], y[300:]).network_
    for copy in copies:
        assert (copy.network is None) == (kind == "none")
        assert_array_equal(copy.predict_proba(X), before)
        assert copy.partial_fit(X[300:], y[300:]).network_ == after


@every_kind
def test_draws_keep_the_statement_and_survive_saving(kind, tmp_path):
    X, y = rows(kind)
    if kind == "neural":
        with pytest.raises(ValueError, match="cannot be drawn"):
            classifier(kind, n_draws=20).fit(X, y)
        return
    original = classifier(kind, n_draws=20).fit(X, y)
    loaded = reloaded(original, tmp_path)
    # A chain repeats its draw when it rejects a move.
    assert loaded.n_draws_ == 20 and len(set(loaded.draws_)) > 4
    assert list(loaded.draws_) == original.draws_[:]
    assert loaded.draws_[-1].stated == original.network_.stated
    assert (loaded.r_hat_, loaded.effective_draws_) == (original.r_hat_, original.effective_draws_)
    low, high = loaded.predict_interval(X, 0.9)
    assert_array_equal((low, high), original.predict_interval(X, 0.9))
    best = fitted(kind).predict_proba(X)
    assert np.mean((low <= best) & (best <= high)) > 0.9


def test_without_draws_there_are_no_networks():
    assert (list(fitted("table").draws_), fitted("table").r_hat_) == ([], None)


@every_kind
def test_an_exported_copy_predicts_the_same(kind, tmp_path):
    X, _ = rows(kind)
    # A graph solves no formula, and does not place points by what other findings say.
    complete = {"formula": ["size"], "curve": ["age"]}.get(kind, [])

    assert_same(
        reloaded(fitted(kind), tmp_path), X[:200].dropna(subset=complete), complete=complete
    )
