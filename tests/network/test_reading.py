"""Gaps among an additive model's states, and its curvature, against sums and differences."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp

from skbk import Additive, Network, Node
from skbk._network.kinds.group import Member, Use, Weighted
from skbk._network.kinds.regression_groups import RegressionGroup

SHARES = {"a": [0.2, 0.8], "b": [0.0, 0.3, 0.7], "c": [0.5, 0.1, 0.4], "d": [0.6, 0.4]}
NUMBERS = ["u", "v", "w"]


def model(states, ordinal=False, gaps=0.4, n_rows=12):
    """Give a calibrated additive model with a pair, its family, and rows."""
    rng = np.random.default_rng(0)
    knowledge = Additive(interactions=[("c", "u")], ordinal=ordinal)
    network = Network(
        [
            *(Node(name, range(len(p)), [], p) for name, p in SHARES.items()),
            *(Node(name, float) for name in NUMBERS),
            Node("y", states, [*SHARES, *NUMBERS], knowledge),
        ]
    )
    codes = np.transpose([rng.choice(len(p), n_rows, p=p) for p in SHARES.values()])
    codes = np.where(rng.random(codes.shape) < gaps, np.nan, codes)
    values = np.hstack([codes, rng.normal(size=(n_rows, 3 + (states is float)))])
    family = network.family("y")
    return network["y"].knowledge.calibrate(family, values, np.ones(n_rows)), family, values


@pytest.mark.parametrize("states, ordinal", [([0, 1], 0), (range(3), 0), (range(4), 1), (float, 0)])
def test_gaps_alone_and_in_pairs_are_summed_out_with_their_gradient(states, ordinal):
    knowledge, family, values = model(states, ordinal)
    group, rng = RegressionGroup([Member(knowledge, family)]), np.random.default_rng(1)
    numbers = group.numbers(rng.normal(0, 0.5, (2, len(group.start))))[0]
    logs, pull = knowledge.reader(family, values)(numbers)
    for row, found in zip(values, logs.transpose(2, 0, 1)):
        gaps = np.flatnonzero(np.isnan(row))
        shares = [list(SHARES.values())[j] for j in gaps]
        filled = np.tile(row, (np.prod([len(p) for p in shares], dtype=int), 1))
        filled[:, gaps] = list(itertools.product(*(range(len(p)) for p in shares)))
        weights = [np.prod(chances) for chances in itertools.product(*shares)]
        each = knowledge.reader(family, filled)(numbers)[0]
        assert_allclose(found, logsumexp(each, axis=-1, b=weights))
    flows, move = rng.random(logs.shape), 1e-6 * rng.normal(size=numbers.shape)
    up, down = (knowledge.reader(family, values)(numbers + m)[0] for m in (move, -move))
    assert (pull(flows) * move).sum() == pytest.approx((flows * (up - down)).sum() / 2, rel=1e-5)


def test_points_share_the_limit_on_a_row_s_combinations():
    knowledge, family, values = model([0, 1], gaps=1)
    numbers = np.random.default_rng(1).normal(0, 0.3, (1, knowledge.values.size))
    exact, rough = (knowledge.reader(family._replace(n_points=n), values) for n in (1, 128))
    assert 0 < np.abs(np.exp(exact(numbers)[0]) - np.exp(rough(numbers)[0])).max() < 0.01


@pytest.mark.parametrize("states", [[0, 1], float])
def test_the_parabola_curves_as_the_likelihood_does(states):
    knowledge, family, values = model(states, gaps=0, n_rows=50)
    group, rng = RegressionGroup([Member(knowledge, family)]), np.random.default_rng(1)
    flows = rng.random((1 if states is float else 2, len(values)))
    uses = [Use(0, family, values, slice(0, len(flows)))]
    batch = Weighted.of(group.densities(uses), uses, flows)
    weights = rng.normal(0, 0.5, len(group.start))
    centre = group.numbers(weights[None])[0]
    moves = 1e-5 * np.eye(centre.size)
    exact, near = (
        (score(centre + moves)[1] - score(centre - moves)[1]) / 2e-5
        for score in (batch, group.near(batch, weights))
    )
    assert_allclose(near, exact, rtol=3e-3, atol=1e-6)
    assert (near != exact).any()
