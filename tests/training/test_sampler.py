"""The chains, their diagnosis, and the one network that stands for the draws."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit
from sklearn.exceptions import ConvergenceWarning

import skbk._training.draws
from skbk import ACClassifier, Gaussian, Logistic, Network, Never, Node
from skbk._base.hessian import hessian_blocks
from skbk._training.hmc import Chains, diagnose
from skbk.inspection import posterior

BITS = [0, 1]
HIDDEN = Network([Node("y", BITS), Node("h", BITS, ["y"]), *(Node(x, BITS, ["h"]) for x in "ab")])
ROWS = pd.DataFrame({"a": [0, 1, 1, 0, 1] * 8, "b": [0, 1, 1, 0, 0] * 8}), [0, 1, 1, 0, 0] * 8


def regression(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 6))).add_prefix("x")
    network = Network([*(Node(x, float) for x in X), Node("y", BITS, list(X), Logistic())])
    return network, X, (rng.random(n_rows) < expit(X.sum(axis=1))) * 1


def test_chains_find_a_skewed_density_of_unknown_scales():
    shapes, scales = np.array([1.0, 3.0, 30.0]), np.array([0.3, 1.0, 8.0])

    def log_gamma(points):
        logs = points / scales + np.log(shapes)
        return logs @ shapes - np.exp(logs).sum(axis=1), (shapes - np.exp(logs)) / scales

    chains = Chains(log_gamma, 3, np.random.default_rng(0), lambda: None)
    chains.tune(30), chains.tune(60)
    drawn = np.exp(chains.draw(1500)[::3].reshape(-1, 3) / scales) * shapes
    assert min(stats.kstest(x, "gamma", [k]).pvalue for x, k in zip(drawn.T, shapes)) > 0.01


def test_the_diagnosis_of_autoregressions_is_their_theory():
    rng, rates = np.random.default_rng(0), np.array([0.0, 0.5, 0.9])
    draws = rng.normal(size=(8000, 4, 3))
    for step in range(1, len(draws)):
        draws[step] += rates * draws[step - 1]
    r_hat, effective = diagnose(draws)
    np.testing.assert_allclose(effective, 32_000 * (1 - rates) / (1 + rates), rtol=0.15)
    assert r_hat.max() < 1.01
    assert diagnose(draws + 3 * draws.std(axis=0) * [[1], [0], [0], [0]])[0].min() > 1.3


def test_hessians_of_blocks_equal_the_matrices():
    rng = np.random.default_rng(0)
    blocks = np.split(np.arange(307), [2, 4, 7])
    matrix = np.diag(rng.uniform(1, 2, 307))
    for block in blocks[:3]:
        root = rng.normal(size=(len(block), len(block)))
        matrix[np.ix_(block, block)] = root @ root.T
    found = hessian_blocks(lambda points: points @ matrix, rng.normal(size=307), blocks)
    assert [len(positions) for positions, _ in found] == [2, 1, 300]
    for positions, matrices in found:
        np.testing.assert_allclose(
            matrices, matrix[positions[..., None], positions[:, None]], atol=1e-7
        )


def test_draws_of_an_unknown_gaussian_are_its_conjugate_posterior():
    x = np.random.default_rng(0).normal(20, 3, 6)
    network = Network([Node("y", [0]), Node("x", float, [], Gaussian())])
    fitted = ACClassifier(network, "y", n_draws=1000, random_state=0).fit({"x": x}, [0] * 6)
    mean, sd = np.transpose([(d["x"].knowledge.mean, d["x"].knowledge.sd) for d in fitted.draws_])
    # One imagined row with the column's own mean and variance joins the six.
    assert stats.kstest(7 * x.var() / sd**2, "chi2", [7]).pvalue > 0.01
    assert stats.kstest((mean - x.mean()) * 7**0.5 / sd, "norm").pvalue > 0.01


def test_the_network_predicts_new_rows_as_the_average_of_the_draws():
    network, X, y = regression(20)
    new = regression(300, seed=1)[1]
    fitted = ACClassifier(network, "y", random_state=0).fit(X, y)
    average = np.mean([posterior(d, new, "y").to_numpy() for d in fitted.draws_], axis=0)
    peak = ACClassifier(network, "y", n_draws=0).fit(X, y)
    misses = [np.abs(model.predict_proba(new) - average).mean() for model in (fitted, peak)]
    assert misses[0] < 0.65 * misses[1]


@pytest.mark.parametrize("constraints", [[], [Never(d=1, e=1, f=0, y=0)]])
def test_imitating_hidden_tables_does_not_bend_the_counted_ones(constraints):
    readings = [Node(x, BITS, ["h" if x in "abc" else "y"]) for x in "abcdef"]
    network = HIDDEN.with_nodes(*readings).constrain(*constraints)
    y = np.arange(40) % 2
    X = pd.DataFrame(dict.fromkeys("abcdef", y))
    X.loc[[0, 1], "d"] = X.loc[[2, 3], "e"] = X.loc[[4, 5], "f"] = [1, 0]
    fitted = ACClassifier(network, "y", n_draws=100, generative_weight=1, random_state=0).fit(X, y)
    errors = [fitted.network_.table(x)[[0, 1], [1, 0]] for x in "def"]
    assert np.mean(errors) < 0.17  # 1 row in 20 errs; an unweighted average makes it 0.3
    low, high = fitted.predict_interval(partial := X.assign(a=None, b=None, c=None))
    found = fitted.predict_proba(partial)
    assert np.abs(found - found.clip(low, high)).max() < 0.01


def test_auto_draws_only_where_that_is_cheap():
    counts = [ACClassifier(n, "y").fit(X, y).n_draws_ for n, X, y in map(regression, (50, 20_000))]
    assert counts == [200, 0]
    assert ACClassifier(HIDDEN, "y").fit(*ROWS).n_draws_ == 0


def test_threads_change_no_draw(monkeypatch, capsys):
    monkeypatch.setattr(skbk._training.draws, "_THREAD_PRODUCTS", 0)
    settings = {"n_draws": 8, "random_state": 0, "verbose": True}
    one, two = (ACClassifier(HIDDEN, "y", n_jobs=n, **settings).fit(*ROWS) for n in (1, 2))
    assert list(one.draws_) == list(two.draws_)
    assert "Sampling" in capsys.readouterr().err


def test_chains_that_have_not_mixed_warn(monkeypatch):
    monkeypatch.setattr(
        Chains,
        "tune",
        lambda chains, _: setattr(chains, "step", 1e-4) or setattr(chains, "length", 1e-4),
    )
    with pytest.warns(ConvergenceWarning, match="R-hat"):
        assert ACClassifier(HIDDEN, "y", n_draws=8, random_state=0).fit(*ROWS).r_hat_ > 2
