"""All the nodes of one kind, evaluated together.

Training sees a kind through a *group*: a map from the weights of all its nodes to their *numbers*,
which are the tables' entries or the parameters of a density. Every array has a first axis for
chains, and every function returns its own backward pass. The two groups here serve any kind, by
running autograd through its methods. A kind names a faster one in `Knowledge.group`.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import autograd.numpy as anp
import numpy as np
from autograd import make_vjp
from autograd.extend import defvjp, primitive
from autograd.tracer import getval

from skbk._base.hessian import hessian_blocks
from skbk._network.kinds.knowledge import TINY, Knowledge, Prior
from skbk._network.variables import Family

#: From the gradient by a function's result to the gradient by its argument.
Pull = Callable[[np.ndarray], np.ndarray]
#: From a point for each chain to a log-probability for each, and its gradient.
Score = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
#: Adds log-densities at some numbers to an array of shape (n_chains, n_lines, n_rows).
Densities = Callable[[np.ndarray, np.ndarray], Pull]
#: What earlier rows said about one node.
Record = dict[str, np.ndarray]

#: Where a kind's prior leaves a weight free, draws keep it within a few of these of its start.
WEIGHT_SPREAD = 3.0


class Member(NamedTuple):
    """One node, or one set of tied nodes."""

    knowledge: Any
    family: Family


class Use(NamedTuple):
    """One node's density: its member, the rows' values, and the lines that it adds to."""

    member: int
    family: Family
    values: np.ndarray
    lines: slice


class Weighted:
    """The sum of some log-densities, each times its flow. As a `Score`, it takes the numbers.

    Each of its `terms` is the densities of some rows, their uses, and the flows of their lines.
    """

    def __init__(
        self, terms: Sequence[tuple[Densities, Sequence[Use], np.ndarray]], scores: Sequence[Score]
    ) -> None:
        self.terms, self.scores = terms, scores

    @classmethod
    def of(cls, add: Densities, uses: Sequence[Use], flows: np.ndarray) -> "Weighted":
        """Make the sum of one term."""
        # Densities that have sufficient statistics give their own sum, which needs no rows.
        score = add.summed(flows) if hasattr(add, "summed") else partial(_summed, add, flows)
        return cls([(add, uses, flows)], [score])

    @classmethod
    def kept(cls, add: Densities, uses: Sequence[Use], flows: np.ndarray) -> "Weighted":
        """Make the same from flows that will be overwritten."""
        if hasattr(add, "summed"):
            return cls([], [add.summed(flows)])
        return cls.of(add, uses, flows.copy())

    def __add__(self, other: "Weighted") -> "Weighted":
        return Weighted([*self.terms, *other.terms], [*self.scores, *other.scores])

    def total(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Give ``function(self, *arguments)``; for rows in shards, the sum of theirs."""
        return function(self, *arguments)

    def flowing(self) -> list[tuple[Use, np.ndarray]]:
        """List each use with the flows of its lines."""
        return [(use, flows[use.lines]) for _, uses, flows in self.terms for use in uses]

    def __call__(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        value, slope = np.zeros(len(numbers)), np.zeros_like(numbers)
        for more, steeper in (score(numbers) for score in self.scores):
            value, slope = value + more, slope + steeper
        return value, slope


def _summed(
    add: Densities, flows: np.ndarray, numbers: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    logs = np.zeros((len(numbers), *flows.shape))
    slope = add(numbers, logs)(flows[None])
    return np.maximum(logs.reshape(len(numbers), -1), -1e300) @ flows.ravel(), slope


class Past(NamedTuple):
    """The log-likelihood of all the rows so far, for a group to sum up.

    Attributes
    ----------
    numbers, slope : ndarray
        The estimate, and the gradient there.
    curved : Score
        A function of the numbers that curves as the log-likelihood does.
    batch, earlier : Weighted or None, and a record or None for each member
        What that is made of.
    """

    numbers: np.ndarray
    slope: np.ndarray
    curved: Score
    batch: Weighted | None
    earlier: Sequence[Record | None]


class Group:
    """Nodes whose numbers are the entries of their tables.

    Attributes
    ----------
    weights, spans : list of slice
        Each member's part of the weights, and of the numbers.
    start : ndarray
        The weights of the given values, and neutral ones where none are given.
    """

    #: Whether averaging over draws predicts better than the most probable weights do.
    averages = False

    def __init__(self, members: Sequence[Member]) -> None:
        self.members = members
        starts = self._starts()
        self.start = np.concatenate(starts)
        self.weights = consecutive(map(len, starts))

    def _starts(self) -> list[np.ndarray]:
        return [knowledge.start(family) for knowledge, family in self.members]

    @cached_property
    def entries(self) -> list[np.ndarray]:
        """For each member, the positions of its numbers among the entries of all its factors."""
        factors = (knowledge.factors(family) for knowledge, family in self.members)
        return [np.arange(sum(factor.possible.size for factor in some)) for some in factors]

    @cached_property
    def spans(self) -> list[slice]:
        return consecutive(map(len, self.entries))

    @property
    def scatter(self) -> np.ndarray:
        """How far random starts move each weight: not at all, if it has a given value."""
        spreads = [
            member.knowledge.scatter * (not member.knowledge.given) for member in self.members
        ]
        return np.repeat(spreads, [part.stop - part.start for part in self.weights])

    @property
    def blocks(self) -> list[np.ndarray]:
        """Sets of weights that act together, and apart from all others."""
        return [np.arange(part.start, part.stop) for part in self.weights]

    def numbers(self, weights: np.ndarray) -> tuple[np.ndarray, Pull]:
        """Compute the numbers."""

        def tables(weights: Any) -> Any:
            found = (k.tables(weights[part], f) for (k, f), part in zip(self.members, self.weights))
            return anp.concatenate([anp.ravel(table) for some in found for table in some])

        return by_autograd(tables, weights)

    def pseudo_counts(self, prior: Prior) -> np.ndarray:
        """Give the imagined count of each number."""
        counts = (k.pseudo_counts(family, prior) for k, family in self.members)
        flat = (np.concatenate(some, axis=None) for some in counts)
        return np.concatenate([some[entries] for some, entries in zip(flat, self.entries)])

    def log_prior(self, prior: Prior) -> list[Score]:
        """Give the part of the prior that is no pseudo-counts, as terms in the weights."""

        def total(weights: Any) -> Any:
            members = zip(self.members, self.weights)
            return sum(k.log_prior(weights[part], family, prior) for (k, family), part in members)

        def score(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            # Adding nothing keeps autograd from warning about a prior that is flat.
            value, pull = by_autograd(lambda w: total(w) + 0 * w[0], weights)
            return value, pull(np.ones(len(weights)))

        return [score]

    def sampled_prior(self, prior: Prior, mode: np.ndarray, counts: np.ndarray) -> list[Score]:
        """Give the terms that replace `log_prior` in a sampler, which needs a proper density.

        `counts` has the real and imagined rows behind each number, at the weights `mode`.
        """
        flat = [type(member.knowledge).log_prior is Knowledge.log_prior for member in self.members]
        precision = np.repeat(flat, [p.stop - p.start for p in self.weights]) / WEIGHT_SPREAD**2

        def score(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            slope = precision * (self.start - weights)
            return (slope * (weights - self.start)).sum(axis=1) / 2, slope

        return [*self.log_prior(prior), score]

    def counted(self, counts: np.ndarray) -> Score:
        """Give the log-likelihood of counts of the entries, as a function of the numbers."""

        def score(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            numbers = np.maximum(numbers, TINY)
            return np.log(numbers) @ counts, counts / numbers

        return score

    def curvature(
        self, score: Score, weights: np.ndarray, counts: np.ndarray
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """Give minus the Hessian of `score`, in blocks as `hessian_blocks` does."""
        return hessian_blocks(lambda points: -score(points)[1], weights, self.blocks)

    def near(self, batch: Weighted, weights: np.ndarray) -> Score:
        """Give a score with the slope and curvature of `batch` at these weights, but quicker."""
        return batch

    def maximise(self, weights: np.ndarray, counts: np.ndarray) -> np.ndarray | None:
        """Give the weights under which `counts` are likeliest, if there is a formula for them."""
        return None

    #: Whether `peak` has a formula.
    has_peak = False

    def peak(self, score: Score, weights: np.ndarray) -> np.ndarray:
        """Give the weights at which `score`, the posterior of certain statistics, is greatest."""
        return weights

    def draw(
        self, score: Score, counts: np.ndarray, n_draws: int, rng: np.random.Generator
    ) -> np.ndarray | None:
        """Draw weights from `score`, the posterior of counted rows, if a formula does that."""
        return None

    def estimates(self, weights: np.ndarray) -> list[Knowledge]:
        """Give each member's knowledge with these weights as its values."""
        return [k.fitted(weights[part], f) for (k, f), part in zip(self.members, self.weights)]


class DensityGroup(Group):
    """Nodes with a continuous member. Unless a subclass knows better, numbers are weights."""

    @cached_property
    def spans(self) -> list[slice]:
        return self.weights

    def numbers(self, weights: np.ndarray) -> tuple[np.ndarray, Pull]:
        return weights, np.asarray

    def given_numbers(self) -> np.ndarray:
        """Give the numbers as they stand."""
        return self.numbers(self.start[None])[0][0]

    def with_numbers(self, numbers: np.ndarray) -> list[Knowledge]:
        """Give each member's knowledge with these numbers as its values."""
        return self.estimates(numbers)

    def pseudo_counts(self, prior: Prior) -> np.ndarray:
        return np.zeros(self.spans[-1].stop)

    def densities(self, uses: Sequence[Use]) -> Densities:
        """Prepare the log-densities of some rows, as a function of the numbers."""

        def stacked(weights: Any) -> Any:
            columns = []
            for member, family, values, _ in uses:
                knowledge, part = self.members[member].knowledge, self.spans[member]
                logs = knowledge.log_density(weights[part], family, values)
                columns.append(anp.reshape(logs, (len(values), -1)))
            return anp.transpose(anp.concatenate(columns, axis=1))

        lines = np.concatenate([np.arange(use.lines.start, use.lines.stop) for use in uses])

        def add(numbers: np.ndarray, out: np.ndarray) -> Pull:
            logs, pull = by_autograd(stacked, numbers)
            np.add.at(out.swapaxes(0, 1), lines, logs.swapaxes(0, 1))
            return lambda flows: pull(np.broadcast_to(flows[:, lines], logs.shape))

        return add

    def remember(self, past: Past) -> list[Record]:
        """Sum up the rows so far, for each member."""
        return [self._parabola(member, past) for member in range(len(self.members))]

    def _parabola(self, member: int, past: Past) -> Record:
        span = self.spans[member]
        block = [np.arange(span.start, span.stop)]
        ((_, found),) = hessian_blocks(
            lambda at: -past.curved(at)[1], past.numbers, block, self._steps()
        )
        curvature = found[0] if len(found) == 1 else found.ravel()
        return {"centre": past.numbers[span], "slope": past.slope[span], "curvature": curvature}

    def _steps(self) -> np.ndarray | float:
        """Give a change in each number that has a moderate effect."""
        return 1.0

    def recall(self, records: Sequence[Record | None]) -> Score:
        """Give the log-likelihood that `remember` summed up, as a function of the numbers."""

        scores = {i: self._recalled(i, record) for i, record in enumerate(records) if record}

        def score(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            value, gradient = np.zeros(len(numbers)), np.zeros_like(numbers)
            for member, recalled in scores.items():
                more, gradient[:, self.spans[member]] = recalled(numbers[:, self.spans[member]])
                value += more
            return value, gradient

        return score

    def _recalled(self, member: int, record: Record) -> Score:
        def parabola(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            move, curvature = numbers - record["centre"], record["curvature"]
            bend = move @ curvature if curvature.ndim == 2 else move * curvature
            return (move * (record["slope"] - bend / 2)).sum(axis=1), record["slope"] - bend

        return parabola


class Grouped(Knowledge):
    """A kind whose mathematics is all in its group. Its methods ask a group of one."""

    def _alone(self, family: Family) -> Any:
        if "_group" not in vars(self):
            self._group = self.group([Member(self, family)])
        return self._group

    def n_weights(self, family: Family) -> int:
        return len(self.start(family))

    def start(self, family: Family) -> np.ndarray:
        return self._alone(family).start

    def log_density(self, weights: Any, family: Family, values: np.ndarray) -> Any:
        numbers, pull_numbers = self._alone(family).numbers(getval(weights)[None])
        logs, pull = self._density(numbers, family, values)
        return _traced(weights, logs, lambda slope: pull_numbers(pull(slope))[0])

    def given_density(self, family: Family, values: np.ndarray) -> np.ndarray:
        return self._density(self._alone(family).given_numbers()[None], family, values)[0]

    def _density(
        self, numbers: np.ndarray, family: Family, values: np.ndarray
    ) -> tuple[np.ndarray, Pull]:
        out = np.zeros((1, math.prod(family.shape), len(values)))
        use = Use(0, family, values, slice(0, out.shape[1]))
        pull = self._alone(family).densities([use])(numbers, out)
        logs = out[0].T.reshape(len(values), *family.shape)
        return logs, lambda slope: pull(slope.reshape(len(values), -1).T[None].copy())

    def log_prior(self, weights: Any, family: Family, prior: Prior) -> Any:
        terms = (score(getval(weights)[None]) for score in self._alone(family).log_prior(prior))
        return sum(
            _traced(weights, value[0], partial(np.multiply, slope[0])) for value, slope in terms
        )

    def fitted(self, weights: np.ndarray, family: Family) -> Any:
        return self._alone(family).estimates(weights)[0]


def group_of(knowledge: Knowledge) -> Callable[[Sequence[Member]], Group]:
    """Give a kind's group. It is not inherited, since a subclass may change the mathematics."""
    if "group" in vars(type(knowledge)):
        return knowledge.group
    return DensityGroup if knowledge.per_row else Group


def consecutive(lengths: Iterable[int]) -> list[slice]:
    """Cut a vector into parts of these lengths."""
    return [slice(*ends) for ends in itertools.pairwise(itertools.accumulate(lengths, initial=0))]


def by_autograd(function: Callable[[Any], Any], points: np.ndarray) -> tuple[np.ndarray, Pull]:
    """Apply a function in `autograd.numpy` to each chain's point."""
    pulls, values = zip(*(make_vjp(function)(point) for point in points))
    return np.array(values), lambda slopes: np.array([p(s) for p, s in zip(pulls, slopes)])


def for_autograd(function: Callable[[np.ndarray], tuple[np.ndarray, Pull]], weights: Any) -> Any:
    """Apply a group's function to one point, so that autograd can differentiate it."""
    values, pull = function(np.asarray(getval(weights), dtype=float)[None])
    return _traced(weights, values[0], lambda slope: pull(slope[None])[0])


@primitive
def _traced(weights: np.ndarray, value: Any, pull: Pull) -> Any:
    """Show autograd a value that was computed, with its backward pass, out of its sight."""
    return value


defvjp(_traced, lambda value, weights, _, pull: pull)
