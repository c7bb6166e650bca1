"""A regression with empty discrete parents, against the mean over all that they may hide."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp

from skbk import Additive, Logistic, Network, Node, inspection

SHARES = np.array([0.2, 0.5, 0.3])
CHILDREN = {
    "two": ([0, 1], {}),
    "two downwards": ([1, 0], {}),
    "unordered": (["a", "b", "c"], {}),
    "ordered": ([0, 1, 2], {"ordinal": True}),
    "measured": (float, {}),
}


def problem(child, n_states, n_cases):
    """Give a regression on two numbers and some states, its family, values and cases."""
    rng, (states, options) = np.random.default_rng(0), CHILDREN[child]
    names = ["u", "v", *(f"s{i}" for i in range(n_states))]
    kind = Additive(interactions=[("v", "s0")], **options)
    columns = [Node(name, float) for name in names[:2]] + [Node(n, range(3)) for n in names[2:]]
    network = Network([*columns, Node("y", states, names, kind)])
    family = network.family("y")._replace(inputs=tuple((n, tuple(SHARES)) for n in names[2:]))
    cases = rng.normal(size=(n_cases, len(family.read)))
    cases[:, 2 : len(names)] = rng.integers(3, size=(n_cases, n_states))
    cases[1::2, 0] = cases[::2, 0]
    knowledge = network["y"].knowledge.calibrate(family, cases, np.ones(n_cases))
    values = rng.normal(size=(2, *knowledge.values.shape))
    values[:, knowledge.intercepts] = -np.sort(values[:, knowledge.intercepts], axis=1)
    values[:, -1] = 1 + values[:, -1] ** 2
    return knowledge, family, values.reshape(2, -1), cases


@pytest.mark.parametrize("child", CHILDREN)
def test_gaps_are_averaged_over_their_states(child):
    knowledge, family, values, cases = problem(child, 3, 16)
    empty = np.array(list(itertools.product([False, True], repeat=3))).repeat(2, axis=0)
    terms = []
    for states in itertools.product(range(3), repeat=3):
        filled = cases.copy()
        filled[:, 2:5] = np.where(empty, states, cases[:, 2:5])
        logs = knowledge.reader(family, filled)(values)[0]
        terms.append(logs + np.log(SHARES[list(states)]).sum())
    cases[:, 2:5][empty] = np.nan
    assert_allclose(knowledge.reader(family, cases)(values)[0], logsumexp(terms, axis=0))


@pytest.mark.parametrize("child", CHILDREN)
def test_the_gradient_holds_also_past_the_limit_on_combinations(child):
    knowledge, family, values, cases = problem(child, 8, 8)
    rng = np.random.default_rng(1)
    cases[:, 2:10][rng.random((8, 8)) < np.linspace(0.1, 1, 8)[:, None]] = np.nan
    cases = cases[[*range(8), 7, 2]]
    logs, pull = (reader := knowledge.reader(family, cases))(values)
    flows, step = rng.normal(size=logs.shape), 1e-6 * rng.normal(size=values.shape)
    change = (flows * (reader(values + step)[0] - reader(values - step)[0])).sum(axis=(1, 2)) / 2
    assert_allclose((pull(flows) * step).sum(axis=1), change, rtol=1e-5)


def test_many_cases_get_the_answers_of_few():
    knowledge, family, values, cases = problem("unordered", 2, 3000)
    cases[::7, 0] = cases[::5, 3] = np.nan
    whole = knowledge.reader(family, cases)(values)[0]
    parts = [knowledge.reader(family, part)(values)[0] for part in np.split(cases, 6)]
    assert_allclose(whole, np.concatenate(parts, axis=-1))


def test_huge_effects_of_gaps_do_not_overflow():
    flags = [Node(f"f{i}", [0, 1], [], [0.7, 0.3]) for i in range(20)]
    both = Logistic([2000, 2000, *[0] * 18], -3000)
    network = Network([*flags, Node("y", [0, 1], [flag.name for flag in flags], both)])
    X = pd.DataFrame(np.ones((2, 20)), columns=network.names[:20])
    X.iloc[:, 0] = X.iloc[1, 1] = np.nan
    assert_allclose(inspection.posterior(network, X, "y")[1], [0.3, 0.09])
