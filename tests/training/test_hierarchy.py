"""The hierarchical prior of hidden tables, against the same prior written out and weighed."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import softmax

from skbk import ACClassifier, Function, Network, Node, NoisyOR, Table
from skbk._training import draws

BITS = [0, 1]
LINK = np.array([[0.9, 0.1], [0.2, 0.8]])
NETWORK = Network(
    [
        Node("y", BITS),
        Node("h", BITS, ["y"], LINK, fixed=True),
        Node("x", range(3), ["h"]),
        Node("seen", BITS, ["y"]),
    ]
)
#: How often each label came with each state of x.
COUNTS = np.array([[9, 2, 0], [1, 4, 0]])
OPTIONS = {"generative_weight": 1, "random_state": 0}


def rows():
    y, x = np.divmod(np.arange(6).repeat(COUNTS.ravel()), 3)
    return pd.DataFrame({"x": x, "seen": y}), y


@cache
def fitted():
    return ACClassifier(NETWORK, "y", n_draws=1000, **OPTIONS).fit(*rows())


def assert_follows_the_posterior(tables, n=200_000):
    rng, shapes = np.random.default_rng(0), {"shared": (1, 1), "table": (1, 1), "state": (1, 3)}
    effects = sum(rng.normal(0, 1, (n, *shape)) for shape in shapes.values())
    counts = 0.5 * np.exp(effects + rng.normal(0, 0.7, (n, 2, 3)))
    prior = softmax(np.log(rng.gamma(counts + 1)) - rng.exponential(size=counts.shape) / counts, -1)
    weights = ((LINK @ prior) ** COUNTS).prod(axis=(1, 2))
    # The state that was never seen has a long tail, which only the effects can give it.
    for level in (1e-12, 1e-4, 0.03, 0.3, 0.8):
        exact = np.average(prior < level, axis=0, weights=weights)
        assert_allclose((tables < level).mean(axis=0), exact, atol=0.06)


def test_draws_of_a_hidden_table_follow_the_hierarchical_posterior():
    assert fitted().hidden_alpha_ == 0.5
    assert_follows_the_posterior(np.array([d.table("x") for d in fitted().draws_]))


def test_a_table_that_the_rows_show_keeps_its_dirichlet_beside_hidden_ones():
    drawn = [d.table("seen")[1, 0] for d in fitted().draws_][::5]
    assert stats.kstest(drawn, "beta", [0.5, 5.5]).pvalue > 0.01


def test_draws_remember_earlier_batches():
    X, y = rows()
    classifier = ACClassifier(NETWORK, "y", n_draws=40, hidden_alpha=0.5, **OPTIONS)
    classifier.partial_fit(pd.concat([X] * 30), np.tile(y, 30)).partial_fit(X[:1], y[:1])
    drawn = np.array([d.table("x")[0, 0] for d in classifier.draws_])
    assert drawn.min() > 0.8


def walked(monkeypatch, network, X, y, **options):
    """Fit, and give the coordinates of the last chains and their density."""
    found, score = [], draws._Coordinates.score

    def spy(space, *arguments):
        found[:] = space, score(space, *arguments)
        raise StopIteration

    monkeypatch.setattr(draws._Coordinates, "score", spy)
    with pytest.raises(StopIteration):
        ACClassifier(network, "y", n_draws=8, **OPTIONS | options).fit(X, y)
    return found


@pytest.mark.parametrize("options", [{}, {"generative_weight": 0.1, "hidden_alpha": 3}])
def test_the_gradient_holds_with_zeros_ties_and_other_kinds(monkeypatch, options):
    network = Network(
        [
            Node("y", BITS),
            Node("gate", BITS, ["y"], NoisyOR()),
            Node("h", range(3), ["y", "gate"], Table(possible=lambda h, y, gate: h <= y + gate)),
            Node("f", BITS, ["h"], Function()),
            *(Node(name, BITS, ["h"]) for name in "ab"),
            Node("c", BITS, ["f"]),
        ],
        ties=[["a", "b"]],
    )
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(2, size=(30, 3)), columns=list("abc"))
    space, score = walked(monkeypatch, network, X, rng.integers(2, size=30), **options)
    assert space.hierarchy.size and space.steps.shape[1]
    points, direction = 0.7 * rng.normal(size=(2, 6, space.size))
    ahead, behind = (score(points + step * direction)[0] for step in (1e-6, -1e-6))
    assert_allclose((score(points)[1] * direction).sum(axis=1), (ahead - behind) / 2e-6, rtol=1e-4)
    assert np.isfinite(space.weights(points)).all()


def test_many_rows_do_not_make_the_effects_stiff(monkeypatch):
    network = Network([Node("y", range(12)), Node("h", BITS), Node("x", range(6), ["y", "h"])])
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.integers(6, size=3000)})
    space, score = walked(monkeypatch, network, X, rng.integers(12, size=3000))
    steps = 1e-3 * np.eye(space.size)[-space.hierarchy._design.shape[1] :][:5]
    curvatures = ((score(-steps)[1] - score(steps)[1]) * steps).sum(axis=1) / 2e-6
    assert np.abs(curvatures).max() < 5


def test_no_drawn_probability_underflows(monkeypatch):
    space, _ = walked(monkeypatch, NETWORK, *rows())
    logits = space.weights(np.full((1, space.size), -3.0) * (np.arange(space.size) % 3 > 0))
    assert np.ptp(logits[0, space.hierarchy.weights][:3]) < 60
