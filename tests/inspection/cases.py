"""Small random networks with every kind of knowledge, and their answers by enumeration."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import logsumexp

from skbk import (
    ACClassifier,
    Constraint,
    Entries,
    Gaussian,
    Logistic,
    Monotone,
    Network,
    Node,
    NoisyMAX,
    NoisyOR,
)
from tests import oracle
from tests.networks import random_network

TWO = ["no", "yes"]
SEEDS = range(6)

FLU = Network(
    [
        Node("flu", TWO, [], [0.8, 0.2]),
        Node("test", ["-", "+"], ["flu"], [[1, 0], [0.2, 0.8]]),
        Node("cough", TWO, ["flu"], [[0.8, 0.2], [0.4, 0.6]]),
    ]
).fix()


class Case(NamedTuple):
    """A classifier whose tables are all fixed, and rows with gaps and perhaps soft evidence."""

    classifier: ACClassifier
    X: pd.DataFrame

    @property
    def network(self):
        return self.classifier.network_

    @property
    def rows(self):
        return [row.dropna().to_dict() for _, row in self.X.iterrows()]

    def logs(self, row, network=None):
        """Give the log of the joint with a row's findings, and the names of its axes."""
        logs, names = oracle.conditioned(network or self.network, row)
        for name, columns in (self.classifier.soft_likelihoods or {}).items():
            soft = np.log([row.get(columns[state], 1) for state in self.network[name].states])
            np.moveaxis(logs, names.index(name), -1)[...] += soft
        return logs, names

    def posterior(self, row, *kept, network=None):
        """Give the joint posterior of some variables."""
        logs, names = self.logs(row, network)
        joint = np.exp(logs - logsumexp(logs))
        return np.einsum(joint, range(len(names)), [names.index(name) for name in kept])


def mixed_network(seed):
    """Add other kinds of knowledge, and for odd seeds a constraint, to a random network."""
    rng, network = np.random.default_rng(seed), random_network(seed, n_nodes=5)

    def parents(n):
        return [f"v{i}" for i in rng.permutation(5)[:n]]

    def by_state(name):
        return rng.normal(size=len(network[name].states))

    first, second = parents(2)
    graded = NoisyMAX(rng.dirichlet([2] * 3, 2).tolist(), rng.dirichlet([2] * 3))
    rising = Monotone(prior=[[0.8, 0.2], [0.5, 0.5], [0.4, 0.6]])
    network = network.with_nodes(
        Node("or", TWO, parents(3), NoisyOR(rng.random(3).tolist(), 0.1)),
        Node("max", range(3), ["or", first], graded),
        Node("rising", TWO, ["max"], rising),
        Node("entries", TWO, ["or"], Entries({"no": [0.7, 0.3]}, prior={"yes": [0.1, 0.9]})),
        Node("level", float, [second], Gaussian(by_state(second), np.exp(by_state(second) / 3))),
        Node("dose", float, [], Gaussian(0.5, 1.5)),
        Node("cured", TWO, ["dose", "or"], Logistic([0.8, -1], 0.3, moments={"dose": (0.5, 1.5)})),
    )
    if seed % 2:
        allowed = rng.random((len(network[second].states), 3)) < 0.6
        allowed[:, 1] = True
        network = network.constrain(Constraint([second, "max"], allowed))
    return network.fix()


@cache
def make_case(seed, n_rows=6):
    """Draw a case; all but every third has soft evidence."""
    network, rng = mixed_network(seed), np.random.default_rng([seed, 2])
    full = oracle.draw(network, n_rows, seed)
    X = full[["v1", "v3", "twin", "max", "rising", "entries", "cured"]]
    X = X.assign(level=rng.normal(size=n_rows), dose=rng.normal(size=n_rows))
    X = oracle.with_gaps(X, 0.4, seed).assign(entries=full["entries"])
    soft = {"or": {"no": "odds_no", "yes": "odds_yes"}} if seed % 3 else None
    if soft:
        X[["odds_no", "odds_yes"]] = rng.random((n_rows, 2))
        X.loc[0, ["odds_no", "odds_yes"]] = np.nan
    X.index = [f"case {i}" for i in range(n_rows)]
    return Case(ACClassifier(network, "v0", soft_likelihoods=soft).fit(X, full["v0"]), X)
