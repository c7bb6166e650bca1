"""Through ACClassifier, on data that pull against it, every kind of knowledge holds."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import norm

from skbk import (
    ACClassifier,
    Entries,
    Gaussian,
    Logistic,
    Monotone,
    Network,
    Never,
    Node,
    NoisyMAX,
    NoisyOR,
)
from tests.network.helpers import BINARY, LEVELS, build, worst_violation

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")
seeds = pytest.mark.parametrize("seed", range(3))
PARENTS = {"a": range(3), "b": range(2)}


def falling_data(seed, states):
    """Rows in which y falls with a, b and x, with a fifth of the cells empty."""
    rng, n = np.random.default_rng(seed), [20, 200, 2000][seed]
    X = pd.DataFrame({"a": rng.integers(3, size=n), "b": rng.integers(2, size=n)})
    X["x"] = rng.normal(500, 100, size=n)
    risk = expit(2 - 1.5 * X["a"] - X["b"] - (X["x"] - 500) / 100)
    return X.mask(rng.random(X.shape) < 0.2), np.array(states)[rng.binomial(len(states) - 1, risk)]


def trained(knowledge, states, seed):
    """Fit, check the posterior against enumeration, and return the fitted network."""
    X, y = falling_data(seed, states)
    classifier = ACClassifier(build(knowledge, states, **PARENTS), target="y", random_state=seed)
    network = classifier.fit(X[["a", "b"]], y).network_
    expected = network.table("b") @ network.table("y")
    posterior = classifier.predict_proba(pd.DataFrame({"a": range(3), "b": np.nan}))
    assert_allclose(posterior, expected[:, np.argsort(states)], atol=1e-10)
    return network


@seeds
def test_entries(seed):
    known = Entries(
        {(0, 0): {"high": 0.02}}, low={(2, ...): {"high": 0.5}}, high={...: {"low": 0.3}}
    )
    table = trained(known, LEVELS, seed).table("y")
    assert table[0, 0, 2] == 0.02
    assert (table[2, :, 2] >= 0.5).all() and (table[..., 0] <= 0.3).all()


@seeds
@pytest.mark.parametrize("states", [BINARY, LEVELS])
def test_monotone(seed, states):
    assert worst_violation(trained(Monotone(), states, seed).table("y"), [1, 1]) < 1e-10
    table = trained(Monotone("a", fixed={(1, 0): {states[1]: 0.3}}), states, seed).table("y")
    assert worst_violation(table, [1]) < 1e-10 and table[1, 0, 1] == 0.3


@seeds
@pytest.mark.parametrize(
    ("knowledge", "states", "leak"),
    [
        (NoisyOR(leak=0.1, fix_given=True), BINARY, [0.9, 0.1]),
        (NoisyMAX(leak=[0.7, 0.2, 0.1], fix_given=True), LEVELS, [0.7, 0.2, 0.1]),
    ],
)
def test_causes_stay_independent(seed, knowledge, states, leak):
    table = trained(knowledge, states, seed).table("y")
    assert table[0, 0].tolist() == leak
    at_most = table.cumsum(axis=-1)
    assert_allclose(at_most[:, 1] * at_most[0, 0], at_most[:, 0] * at_most[0, 1])


@seeds
@pytest.mark.parametrize("states", [BINARY, LEVELS])
def test_logistic_signs(seed, states):
    table = trained(Logistic(increasing=["a", "b"]), states, seed).table("y")
    assert worst_violation(table, [1, 1]) < 1e-12
    network = build(Logistic(increasing=["a", "x"]), states, **PARENTS, x=float)
    classifier = ACClassifier(network, target="y").fit(*falling_data(seed, states))
    grid = pd.DataFrame([(a, 0, x) for a in range(3) for x in (0, 500, 900)], columns=list("abx"))
    posterior = classifier.predict_proba(grid)[:, np.searchsorted(classifier.classes_, states)]
    assert worst_violation(posterior.reshape(3, 3, -1), [1, 1]) < 1e-12


@seeds
def test_gaussian_leaves_give_bayes_rule(seed):
    X, y = falling_data(seed, BINARY)
    X = pd.DataFrame({"x": X["x"], "trusted": X["x"], "constant": 3.0})
    leaves = [Node(name, float, "y") for name in ("x", "constant")]
    trusted = Node("trusted", float, "y", Gaussian([400, 600], 200), fixed=True)
    network = Network([Node("y", BINARY), *leaves, trusted])
    classifier = ACClassifier(network, target="y").fit(X, y)
    assert classifier.network_["trusted"] == network["trusted"]
    learned = classifier.network_["x"].knowledge
    joint = classifier.network_.table("y") * norm.pdf(450, learned.mean, learned.sd)
    row = pd.DataFrame({"x": [450], "trusted": [np.nan], "constant": [9]})
    assert_allclose(classifier.predict_proba(row)[0], joint / joint.sum())


def test_sixty_hidden_causes():
    causes = [Node(f"c{i}", BINARY, (), [0.98, 0.02], fixed=True) for i in range(60)]
    effect = Node("y", BINARY, [node.name for node in causes], NoisyOR())
    X, y = pd.DataFrame({"c0": BINARY * 200}), ["no", "yes"] * 150 + ["yes", "no"] * 50
    classifier = ACClassifier(Network([*causes, effect]), target="y", random_state=0).fit(X, y)
    found = classifier.network_["y"].knowledge
    quiet = (1 - found.leak) * np.prod(1 - 0.02 * np.array(found.strengths[1:]))
    posterior = classifier.predict_proba(X[:2])[:, 0]
    assert_allclose(posterior, [quiet, quiet * (1 - found.strengths[0])])
    assert_allclose(posterior, [0.75, 0.25], atol=0.07)


def test_a_constraint_holds_where_the_rows_are_silent():
    network = build(None, a=BINARY).constrain(Never(a="yes", y="yes"))
    X = pd.DataFrame({"a": ["no"] * 20 + [None] * 20})
    classifier = ACClassifier(network, target="y").fit(X, ["yes"] * 40)
    assert classifier.predict_proba(pd.DataFrame({"a": ["yes"]})).tolist() == [[1, 0]]
