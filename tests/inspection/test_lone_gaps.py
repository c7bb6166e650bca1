"""The effects of findings on an additive target, against predicting without each in turn."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import logit

from skbk import ACClassifier, ACRegressor, Additive, Network, Node, inspection
from skbk._inference import effects, lone_gaps


def make_rows(n_rows=300):
    """Columns that depend on each other, of which two pairs interact."""
    rng = np.random.default_rng(0)
    a, b, c, d = rng.normal(size=(4, n_rows)) + rng.normal(size=n_rows)
    kind = rng.integers(3, size=n_rows)
    X = pd.DataFrame({"a": a, "b": -b, "kind": np.take(list("pqr"), kind), "c": np.exp(c)})
    X = X.assign(count=d.round(), flag=rng.choice(["no", "yes"], n_rows))
    return X, a * b + 2 * (kind - 1) * a + c + d / 2 + rng.normal(size=n_rows)


@pytest.fixture
def copied(monkeypatch):
    """List the rows of which copies are made."""
    rows, copies = [], effects.copies
    monkeypatch.setattr(effects, "copies", lambda e, some: rows.extend(some) or copies(e, some))
    monkeypatch.setattr(lone_gaps, "_MAX_CELLS", 1000)
    return rows


def asked(X):
    """Full rows, one of them far out, and two with a gap."""
    X = X[:12].copy()
    X.loc[0, "c"], X.loc[3, "b"], X.loc[5, "kind"] = 1e6, np.nan, None
    return X


def by_leaving_out(predict, X):
    rests = [predict(X.assign(**{name: X[name].mask([True] * len(X))})) for name in X]
    return np.where(X.isna(), np.nan, (predict(X) - np.array(rests)).T)


@pytest.mark.parametrize(("n_classes", "signs"), [(2, None), (3, None), (3, {"c": 1, "count": 1})])
def test_a_class_moves_as_its_probability_does(copied, n_classes, signs):
    X, y = make_rows()
    model = ACClassifier(structure="additive", monotonic_cst=signs, n_draws=0, random_state=0)
    model.fit(X, pd.qcut(y, n_classes, labels=False))
    assert model.network_["target"].knowledge.pairs
    assert any(model.network_[name].parents for name in X)
    X = asked(X)
    for scale, turn in ("probability", np.asarray), ("log_odds", logit):
        found = inspection.finding_effects(model, X, state=1, scale=scale)
        expected = by_leaving_out(lambda X, turn=turn: turn(model.predict_proba(X)[:, 1]), X)
        assert_allclose(found, expected, atol=1e-8)
    assert set(copied) == {3, 5}


@pytest.mark.parametrize("skewed", [False, True])
def test_a_mean_moves_as_its_prediction_does(copied, skewed):
    X, y = make_rows()
    model = ACRegressor(n_draws=0, random_state=0).fit(X, np.exp(y / 4) if skewed else y)
    assert model.network_["target"].knowledge.warp.width or not skewed
    X = asked(X)
    assert_allclose(inspection.finding_effects(model, X), by_leaving_out(model.predict, X), 0, 1e-8)
    # Of the full rows' findings, only a category that interacts takes a copy.
    assert copied.count(0) == 1


def test_a_finding_that_tells_of_another_is_left_out_of_a_copy():
    X, y = make_rows()
    X = X[["kind", "flag"]].assign(flag=X.flag.mask(X.kind == "p", "no"))
    nodes = [Node("kind", list("pqr")), Node("flag", ["no", "yes"], ["kind"])]
    network = Network([*nodes, Node("y", [False, True], list(X), Additive())])
    model = ACClassifier(network, "y", n_draws=0, random_state=0).fit(X, y > 0)
    expected = by_leaving_out(lambda X: model.predict_proba(X)[:, 1], X[:12])
    assert_allclose(inspection.finding_effects(model, X[:12], state=True), expected, atol=1e-8)
