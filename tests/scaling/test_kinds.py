"""Every kind of knowledge learns the same from partitions as from all the rows at once."""

import pickle

import cloudpickle
import dask
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from skbk import (
    ACClassifier,
    ACRegressor,
    Bins,
    Formula,
    Function,
    Gaussian,
    Logistic,
    Network,
    Never,
    Node,
    OddsRatio,
    Threshold,
)
from skbk._base.spread import Held
from tests.network.helpers import BINARY, build
from tests.network.test_contract import KINDS
from tests.scaling.rows import assert_same_fit, fit_in_memory, partitioned

ROOTS = [Node("a", range(3)), Node("b", ["yes", "no"]), Node("x", float), Node("z", float)]
OTHERS = {
    "odds ratio": [Node("y", BINARY, ["x", "b"], Logistic({"x": OddsRatio(1.5, 1.25, 1.8)}))],
    "function": [Node("h", range(2), ["b"], Function()), Node("y", BINARY, ["h", "a"])],
    "formula": [
        Node("s", float, ["x", "z"], Formula("x * z")),
        Node("y", BINARY, ["s"], Logistic()),
    ],
    "threshold": [
        Node("s", float, ["x"], Gaussian(sd=1, fixed="sd")),
        Node("y", BINARY, ["s"], Threshold(above=0)),
    ],
}
NETWORKS = {
    **{name: build(kind, states, **parents) for name, (kind, states, parents) in KINDS.items()},
    **{name: Network([*ROOTS, *nodes]) for name, nodes in OTHERS.items()},
    "constraint and tie": Network(
        [*ROOTS[:2], Node("y", BINARY, ["a"]), *(Node(name, Bins([0]), ["y"]) for name in "xz")],
        constraints=[Never(a=2, b="no", y="yes")],
        ties=[("x", "z")],
    ),
}


def rows_for(network, n_rows=60):
    """Give random rows with weights, and with gaps in "b"."""
    rng, states = np.random.default_rng(0), network["y"].states
    frame = pd.DataFrame(rng.normal(size=(n_rows, 3)), columns=["x", "z", "y"])
    frame["a"], frame["b"] = rng.integers(3, size=n_rows), rng.choice(["yes", "no"], n_rows)
    if states:
        frame["y"] = rng.choice(states, n_rows)
        frame["y"] = frame["y"].mask((frame["y"] == "low") & (frame["a"] > 0), "high")
    frame["b"] = frame["b"].mask(frame["a"] == 2, "yes").mask(rng.random(n_rows) < 0.15)
    return frame[[name for name in frame if name in network]].assign(w=rng.random(n_rows) + 0.5)


@pytest.mark.parametrize("name", NETWORKS)
def test_a_fit_and_a_later_batch_are_those_of_all_the_rows_at_once(name, monkeypatch):
    frame, sums, sent = rows_for(network := NETWORKS[name]), Held.sums, []
    X, is_measured = frame.drop(columns=["y", "w"]), network["y"].continuous
    # Folds and random starts fall otherwise in shards, so only the peak can be the same.
    options = {"n_draws": 0, "generative_weight": 0.5, "n_init": 1, "random_state": 0}
    estimator = (ACRegressor if is_measured else ACClassifier)(network, "y", **options)
    atol = 1e-4 if (is_hidden := name in ("function", "threshold")) else 1e-6
    if is_hidden:
        estimator.set_params(hidden_alpha=0.5, tol=1e-4)
    predict = type(estimator).predict if is_measured else ACClassifier.predict_proba
    at_once = fit_in_memory(estimator, frame, "y", "w")

    def far_away(held, *job):
        sent.append(len(held.values))
        return pickle.loads(pickle.dumps(sums(held, *pickle.loads(cloudpickle.dumps(job)))))

    with monkeypatch.context() as patch, dask.config.set(scheduler="synchronous"):
        patch.setattr("skbk._model.source.count_shards", lambda *_: 2)
        in_shards = fit_in_memory(estimator, frame, "y", "w")
        patch.setattr(Held, "sums", far_away)
        found = clone(estimator).fit(partitioned(frame, [20]), "y", "w")
    assert set(sent) == {2}
    assert_same_fit(found, in_shards)
    assert_allclose(predict(found, X), predict(at_once, X), atol=atol)
    later = (predict(each.partial_fit(X[:9], frame["y"][:9]), X) for each in (found, at_once))
    assert_allclose(*later, atol=atol)
