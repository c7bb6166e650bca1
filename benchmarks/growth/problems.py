"""Random networks and tables of any size. Each is made once, outside the timings."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr, softmax

from skbk import (
    ACClassifier,
    ACRegressor,
    Bins,
    DynamicNetwork,
    Gaussian,
    Network,
    Node,
    NoisyOR,
    inspection,
)

#: The share of empty cells, where there are any.
GAPS = 0.2


class Size(NamedTuple):
    """The sizes of a problem. Not every problem has them all."""

    rows: int = 1000
    columns: int = 20
    states: int = 3
    classes: int = 2

    @property
    def names(self) -> list[str]:
        return [f"x{i}" for i in range(self.columns)]


class Problem(NamedTuple):
    """A network with all its numbers, and rows from it. The target is called y."""

    network: Network
    X: pd.DataFrame
    y: pd.Series

    @property
    def blank(self) -> Network:
        """The network without its numbers."""
        return self.network.forget(*self.network.names)


def forget() -> None:
    """Have every problem made anew."""
    for value in globals().values():
        if hasattr(value, "cache_clear"):
            value.cache_clear()


def with_gaps(X: pd.DataFrame) -> pd.DataFrame:
    return X.mask(np.random.default_rng(1).random(X.shape) < GAPS)


def _drawn(nodes: list[Node], size: Size, gaps: bool) -> Problem:
    network = Network(nodes)
    rows = inspection.sample(network, size.rows, random_state=0).reset_index(drop=True)
    return Problem(network, with_gaps(rows[size.names]) if gaps else rows[size.names], rows["y"])


def _random(name: str, n_states: int, parents: dict[str, int], rng: np.random.Generator) -> Node:
    table = softmax(rng.normal(size=(*parents.values(), n_states)), axis=-1)
    return Node(name, [f"s{i:03}" for i in range(n_states)], list(parents), table)


def table_nodes(size: Size, hidden: bool = True) -> list[Node]:
    """The target causes the columns; with `hidden`, through a hidden variable for every five."""
    rng = np.random.default_rng(0)
    nodes, causes = [_random("y", size.classes, {}, rng)], {"y": size.classes}
    for i, name in enumerate(size.names):
        if hidden and i % 5 == 0:
            nodes.append(_random(f"h{i // 5}", 3, {"y": size.classes}, rng))
            causes = {nodes[-1].name: 3}
        nodes.append(_random(name, size.states, causes, rng))
    return nodes


@cache
def tables(size: Size, hidden: bool = True) -> Problem:
    return _drawn(table_nodes(size, hidden), size, gaps=hidden)


@cache
def known(size: Size) -> ACClassifier:
    """A classifier of `tables` with nothing to learn."""
    network, X, y = tables(size)
    return ACClassifier(network.fix(*network.names), "y").fit(X[:50], y[:50])


@cache
def learned(size: Size) -> ACClassifier:
    """A classifier of `tables` without hidden variables, with draws."""
    problem = tables(size, False)
    return ACClassifier(problem.blank, "y", n_draws=100, random_state=0).fit(*problem[1:])


@cache
def normals(size: Size, gaps: bool = False) -> Problem:
    """Each column is normal, given the target."""
    rng = np.random.default_rng(0)
    means = rng.normal(size=(size.columns, size.classes)) / size.columns**0.5
    columns = [Node(n, float, ["y"], Gaussian(m, 1.0)) for n, m in zip(size.names, means)]
    return _drawn([_random("y", size.classes, {}, rng), *columns], size, gaps)


def binned(size: Size) -> Network:
    """The network of `normals`, with bins."""
    columns = [Node(name, Bins(5), ["y"]) for name in size.names]
    return Network([normals(size).blank["y"], *columns])


@cache
def lines(size: Size) -> Problem:
    """Each variable is a regression on up to three earlier ones."""
    rng, nodes, names = np.random.default_rng(0), [], [*size.names, "y"]
    for i, name in enumerate(names):
        parents = rng.permutation(names[:i])[:3].tolist()
        line = Gaussian(coefficients=rng.normal(0, 0.4, len(parents)), intercept=0.0, sd=1.0)
        nodes.append(Node(name, float, parents, line if parents else Gaussian(0.0, 1.0)))
    return _drawn(nodes, size, gaps=True)


@cache
def causes(size: Size, gaps: bool = False) -> Problem:
    """The target is a noisy-OR of the columns, of which two are present in an average row."""
    rate, strengths = 2 / size.columns, np.random.default_rng(0).uniform(0.1, 0.6, size.columns)
    nodes = [Node(name, ["no", "yes"], [], [1 - rate, rate]) for name in size.names]
    effect = Node("y", ["no", "yes"], size.names, NoisyOR(strengths.tolist(), 0.05))
    return _drawn([*nodes, effect], size, gaps)


@cache
def plain(size: Size, gaps: bool = False) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """A table with no network, a quarter of it categories; classes, and a measurement."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(size.rows, size.columns)), columns=size.names)
    sums = np.tanh(X.to_numpy()) @ rng.normal(size=(size.columns, size.classes))
    sums *= 2 / size.columns**0.5
    for name in size.names[3::4]:
        codes = (ndtr(X[name]) * size.states).astype(int)
        X[name] = pd.Categorical(codes, categories=range(size.states))
    classes = (sums + rng.gumbel(size=sums.shape)).argmax(axis=1)
    return with_gaps(X) if gaps else X, classes, sums[:, 0] + rng.normal(size=size.rows)


@cache
def additive(size: Size) -> ACClassifier:
    X, y, _ = plain(size._replace(rows=200))
    return ACClassifier(structure="additive", n_draws=0, random_state=0).fit(X, y)


@cache
def regressor(size: Size) -> ACRegressor:
    X, _, y = plain(size._replace(rows=200))
    return ACRegressor(random_state=0).fit(X, y)


@cache
def raters(size: Size) -> tuple[Network, pd.DataFrame]:
    """Each column is a rater who is mostly right, and each row has about five votes."""
    rng, states = np.random.default_rng(0), range(size.classes)
    shape, truth = (size.rows, size.columns), rng.integers(size.classes, size=(size.rows, 1))
    right = rng.random(shape) < rng.beta(3, 2.5, size.columns)
    votes = pd.DataFrame(np.where(right, truth, rng.choice(states, shape)), columns=size.names)
    network = Network([Node("y", states), *(Node(name, states, ["y"]) for name in size.names)])
    return network, votes.where(rng.random(shape) < 5 / size.columns)


@cache
def sequences(size: Size) -> tuple[DynamicNetwork, pd.DataFrame, np.ndarray]:
    """Ten sequences of a state that seldom changes, read by noisy sensors."""
    rng, n_steps, n = np.random.default_rng(0), size.rows // 10, size.classes
    y = np.cumsum(rng.random(size.rows) < 0.2) % n
    X = pd.DataFrame(y[:, None] + rng.normal(size=(size.rows, size.columns)), columns=size.names)
    X = X.assign(id=np.repeat(range(10), n_steps), time=np.tile(range(n_steps), 10))
    sensors = [Node(name, float, ["y"]) for name in size.names]
    return DynamicNetwork([Node("y", range(n), ["y[t-1]"]), *sensors]), X, y
