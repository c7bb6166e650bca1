"""The likelihood of rows in shards: what `likelihood` gives for each shard, added up."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from skbk._base.spread import Spread, added
from skbk._compiler import Plan
from skbk._network import Family
from skbk._network.kinds.group import Weighted
from skbk._network.kinds.reading import UNSEEN
from skbk._training.examples import Examples
from skbk._training.likelihood import CircuitTerm, Mapper, Statistics
from skbk._training.parameters import Parameters
from skbk._training.shards import Shards, total


class SummedTerm:
    """All the terms of each shard as one, so that a step visits a shard once.

    It answers as a `CircuitTerm` does, but for what has a value for each row. Statistics and the
    plan are those of the first term.
    """

    def __init__(self, terms: Spread, plan: Plan) -> None:
        self.terms, self.plan = terms, plan

    def __call__(
        self, numbers: np.ndarray, n_threads: int = 1, mapper: Mapper = map
    ) -> tuple[np.ndarray, np.ndarray]:
        return self.terms.total(_run, numbers)

    def anchored(self, numbers: np.ndarray) -> "SummedTerm":
        return SummedTerm(self.terms.map(_anchored, numbers), self.plan)

    def statistics(self, numbers: np.ndarray, n_threads: int = 1) -> Statistics:
        return summed_statistics(self.terms.map(_statistics, numbers))

    def all_counts(self, numbers: np.ndarray) -> np.ndarray:
        return self.terms.total(_all_counts, numbers)


class _SummedDensities(Weighted):
    """The log-likelihood of one part's densities, whose rows and flows stay with their shards."""

    def __init__(self, statistics: Spread, part: int) -> None:
        self.statistics, self.part = statistics, part

    def total(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return self.statistics.total(_of_part, self.part, function, *arguments)

    def __call__(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.total(Weighted.__call__, numbers)


def summed_statistics(statistics: Spread) -> Statistics:
    """Add up the `Statistics` of the shards."""
    counts, parts = statistics.total(_counts)
    return Statistics(counts, {i: _SummedDensities(statistics, i) for i in sorted(parts)})


def families_of_all(parameters: Parameters, rows: Shards) -> dict[str, Family]:
    """Give the families whose gaps follow the states in the rows, with those of all the shards."""
    network, features = parameters.network, rows.outline.features
    gaps = parameters.structure.independent.intersection(features.columns) - features.complete()
    families = (network.family(node.name) for node in network if gaps.intersection(node.parents))
    unknown = [(f, {name for name, given in f.inputs if not given} & gaps) for f in families]
    sizes = {name: len(network[name].variable.states) for _, names in unknown for name in names}
    counts = total(rows, _count_states, sizes) if sizes else {}
    shares = {name: tuple((n + UNSEEN) / (n + UNSEEN).sum()) for name, n in counts.items()}
    return {
        family.name: family._replace(inputs=tuple((n, shares.get(n, s)) for n, s in family.inputs))
        for family, names in unknown
        if names
    }


def with_families(parameters: Parameters, families: dict[str, Family]) -> Parameters:
    """Let a shard read its rows with `families_of_all`."""
    if families:
        parameters = copy.copy(parameters)
        parameters.network = parameters.network.replace(_families=dict(families))
    return parameters


def _count_states(examples: Examples, sizes: dict[str, int]) -> dict[str, np.ndarray]:
    codes = dict(zip(examples.features.columns, examples.features.codes))
    return {name: np.bincount(codes[name] + 1, minlength=n + 1)[1:] for name, n in sizes.items()}


#: A shard's terms, and the threads that it has to itself.
_Terms = tuple[Sequence[CircuitTerm], int]


def _run(shard: _Terms, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    (terms, n_threads), found = shard, None
    # A wild trial step may overflow, and the optimiser's own silence does not reach this thread.
    with np.errstate(all="ignore"):
        for term in terms:
            found = added(found, term(numbers, n_threads))
    assert found is not None
    return found


def _anchored(shard: _Terms, numbers: np.ndarray) -> _Terms:
    return [term.anchored(numbers) for term in shard[0]], shard[1]


def _statistics(shard: _Terms, numbers: np.ndarray) -> Statistics:
    return shard[0][0].statistics(numbers, shard[1])


def _all_counts(shard: _Terms, numbers: np.ndarray) -> np.ndarray:
    return shard[0][0].all_counts(numbers)


def _counts(statistics: Statistics) -> tuple[np.ndarray, dict[int, None]]:
    return statistics.counts, dict.fromkeys(statistics.scores)


def _of_part(statistics: Statistics, part: int, function: Callable[..., Any], *others: Any) -> Any:
    with np.errstate(all="ignore"):
        return function(statistics.scores[part], *others) if part in statistics.scores else None
