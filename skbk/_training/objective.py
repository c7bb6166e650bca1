"""The training objective, as a function of the free weights.

    sum of w * log P(y, s | x)  +  generative_weight * sum of w * log P(x)  +  log-prior

where s is whatever only training observes. Constraints divide P(x) by their own probability.
"""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, cast

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from skbk._base.caching import cached_property
from skbk._base.spread import Spread
from skbk._circuit import compiled
from skbk._compiler import Query
from skbk._inference.evidence import choose_query, constraint_evidence
from skbk._network import Family, Prior
from skbk._network.kinds.group import Score
from skbk._network.kinds.plain import PlainGroup
from skbk._training.examples import Examples
from skbk._training.likelihood import CircuitTerm, Mapper, Statistics, counted_statistics
from skbk._training.own_class import OwnClassTerm, suits_own_class
from skbk._training.parameters import Parameters
from skbk._training.prior import Imagined, Memory, imagine, pooling
from skbk._training.shards import N_PASSES, Rows, Shards, count_rows, outline
from skbk._training.summed import SummedTerm, families_of_all, summed_statistics, with_families

#: The doubt about a side value or a further target, as of a coin. Without it, rows whose labels are
#: sure would seem to say nothing of those.
_SIDE_DOUBT = 0.5
#: Keeps the threads of several shards from each compiling the plan that they share.
_compiling = threading.Lock()


@dataclass(frozen=True, eq=False)
class LogPosterior:
    """A sum of terms. Called with a row of weights for each chain, it is a `Score`.

    Attributes
    ----------
    on_weights, on_numbers : list of list of Score
        For each part, the terms that concern it alone.
    circuits : list of CircuitTerm
        The terms that join the parts.
    share : float
        A factor on the former, for a batch that is this share of the rows.
    """

    parameters: Parameters
    on_weights: Sequence[Sequence[Score]]
    on_numbers: Sequence[Sequence[Score]]
    circuits: Sequence[CircuitTerm] = ()
    share: float = 1.0
    n_threads: int = 1
    mapper: Mapper = map

    def __call__(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        parts = self.parameters.parts
        forward = [part.group.numbers(weights[:, part.weights]) for part in parts]
        value, gradient = np.zeros(len(weights)), np.empty_like(weights)
        slopes = np.zeros((len(weights), self.parameters.n_numbers))
        for circuit in self.circuits:
            numbers = np.hstack([found for found, _ in forward])
            more, slope = circuit(numbers, self.n_threads, self.mapper)
            value, slopes = value + more / self.share, slopes + slope / self.share
        for i, part in enumerate(parts):
            more, gradient[:, part.weights] = self._part(
                i, weights[:, part.weights], forward[i], slopes[:, part.numbers]
            )
            value += more
        return self.share * value, self.share * gradient

    def replace(self, **changes: Any) -> "LogPosterior":
        """Give the same with other terms, or run otherwise."""
        return replace(self, **changes)

    def anchored(self, weights: np.ndarray) -> "LogPosterior":
        """Give a quicker form for weights near these; see `CircuitTerm.anchored`."""
        numbers = self.parameters.numbers(weights[None])[0]
        return replace(self, circuits=[term.anchored(numbers) for term in self.circuits])

    def only(self, i: int) -> Score:
        """Give the terms that concern one part alone, as a function of its weights."""
        numbers = self.parameters.parts[i].group.numbers
        return lambda weights: self._part(i, weights, numbers(weights), 0.0)

    def _part(
        self, i: int, weights: np.ndarray, forward: tuple, slope: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        (numbers, pull), value = forward, np.zeros(len(weights))
        for score in self.on_numbers[i]:
            more, steeper = score(numbers)
            value, slope = value + more, slope + steeper
        gradient = pull(slope) if np.ndim(slope) else np.zeros_like(weights)
        for score in self.on_weights[i]:
            more, steeper = score(weights)
            value, gradient = value + more, gradient + steeper
        return value, gradient


@dataclass(frozen=True, eq=False)
class Objective:
    """The objective of some parameters on some examples. It pickles, without its circuits.

    Attributes
    ----------
    rows : Examples or Shards
        For shards, the likelihood is the sum of theirs, and whatever has a value for each row is to
        be had only inside a function that is passed to `total`.
    queries : tuple of Query
        For the features, and for all that is observed. They serve any subset of the rows.
    decisive : frozenset of str
        The learned nodes on which P(y, s | x) depends. The others are informed by P(x) alone, and
        are always fitted with a generative weight of 1.
    tables : ndarray
        The flat vector of probabilities, into which the learned ones go.
    hidden, hidden_alpha : frozenset of str, and float
        The unknown plain tables of hidden variables, their parents and their children, and the
        pseudo-count of those.
    pooled : ndarray
        For each entry of a table, the factor on what `hidden_alpha` has beyond `alpha`.
    """

    #: Whether cells of two rows can be mixed into a third.
    crosses_rows: ClassVar[bool] = True

    parameters: Parameters
    rows: Rows
    prior: Prior
    memory: Memory | None
    queries: tuple[Query, Query]
    decisive: frozenset[str]
    tables: np.ndarray
    hidden: frozenset[str]
    hidden_alpha: float
    pooled: np.ndarray
    generative_weight: float = 1.0
    n_threads: int = 1
    #: Holds the prior once it is worked out, for all the variants of this objective.
    _shared: list[Imagined] = field(default_factory=list)

    @classmethod
    def of(
        cls, parameters: Parameters, rows: Rows, prior: Prior, memory: Memory | None = None
    ) -> "Objective":
        """Set up the generative objective."""
        examples, n_runs = outline(rows), N_PASSES * count_rows(rows)
        question = {"target": examples.target, "classes": examples.classes}
        features, full = (
            choose_query(parameters.structure, evidence, n_runs, **question)
            for evidence in (examples.features, examples.evidence)
        )
        decisive = frozenset(decisive_nodes(parameters, examples) & parameters.places.keys())
        network, seen = parameters.network, examples.observed()
        unseen = set(parameters.structure.relevant(seen)) - seen
        near = unseen.union(*(network[name].parents for name in unseen))
        hidden = frozenset(
            name
            for part in parameters.parts
            for name in (part.names if isinstance(part.group, PlainGroup) else ())
            if not network[name].knowledge.given
            and (name in near or not unseen.isdisjoint(network[name].parents))
        )
        found = (features, full), decisive, parameters.tables, hidden, prior.alpha
        pooled = pooling(parameters, rows, memory, hidden)
        return cls(parameters, rows, prior, memory, *found, pooled)

    def __getstate__(self) -> dict[str, Any]:
        return {part.name: getattr(self, part.name) for part in fields(self)} | {"_shared": []}

    def replace(self, **changes: Any) -> "Objective":
        """Give the same objective on a subset of the rows, or weighed or threaded otherwise."""
        if "examples" in changes:
            changes["rows"] = changes.pop("examples")
        other = replace(self, **changes)
        if changes.keys() <= {"hidden_alpha", "n_threads"}:
            # The likelihood is the same, so it is not prepared again.
            kept = vars(self).keys() & {"counted", "circuits", "predictions", "shards"}
            vars(other).update({name: vars(self)[name] for name in kept})
        return other

    @property
    def examples(self) -> Examples:
        """The rows, which must be one shard."""
        assert not isinstance(self.rows, Shards), "Use `outline`, `total` or `some_rows`."
        return self.rows

    @property
    def outline(self) -> Examples:
        """Rows that tell which labels occur, and which columns have gaps or are empty."""
        return outline(self.rows)

    @cached_property
    def shards(self) -> Spread | None:
        """The same likelihood on each shard, if there are several."""
        if not isinstance(rows := self.rows, Shards):
            return None
        n_threads = max(rows.spread.n_threads // rows.n_shards, 1)
        bare = self.replace(rows=rows.blank, memory=None, n_threads=n_threads)
        return rows.spread.map(_on_shard, bare, families_of_all(self.parameters, rows))

    def total(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Add up ``function(objective, *arguments)`` over the objectives of the shards."""
        if self.shards is None:
            return function(self, *arguments)
        return self.shards.total(function, *arguments)

    @cached_property
    def imagined(self) -> Imagined:
        """The prior, and what earlier batches said."""
        if not self._shared:
            self._shared.append(imagine(self.parameters, self.prior, self.memory, self.hidden))
        imagined = self._shared[0]
        more = self.hidden_alpha - self.prior.alpha
        each = imagined.hidden * self.pooled if more > 0 else imagined.hidden
        return imagined._replace(counts=imagined.counts + more * each)

    @cached_property
    def counted(self) -> Statistics | None:
        """The statistics of the rows, if those are all that the objective depends on."""
        generative = self.generative_weight == 1
        found = counted_statistics(self.parameters, self.outline) if generative else None
        if found is None or self.shards is None:
            return found
        return summed_statistics(self.shards.map(_counted))

    @cached_property
    def log_posterior(self) -> LogPosterior:
        """The objective, which training maximises."""
        return self.circuit_posterior if self.counted is None else self.surrogate(self.counted)

    @property
    def circuit_posterior(self) -> LogPosterior:
        """The same, through the circuit even where the rows could be counted."""
        nothing = Statistics(np.zeros(len(self.parameters.positions)), {})
        return self.surrogate(nothing).replace(circuits=self.circuits, n_threads=self.n_threads)

    def surrogate(self, statistics: Statistics) -> LogPosterior:
        """Give the objective as it would be if the statistics were certain."""
        imagined, counts = self.imagined, self.imagined.counts + statistics.counts
        on_numbers = [
            [scores[i] for scores in (imagined.recalled, statistics.scores) if i in scores]
            if part.per_row
            else [part.group.counted(counts[part.numbers])]
            for i, part in enumerate(self.parameters.parts)
        ]
        return LogPosterior(self.parameters, imagined.priors, on_numbers)

    def statistics(self, weights: np.ndarray) -> Statistics:
        """Give the statistics: counted if they can be, and else expected."""
        return self.counted or self.expected_statistics(weights)

    def expected_statistics(self, weights: np.ndarray) -> Statistics:
        """Give the expected statistics, each row weighed by how much it curves the objective.

        A row counts in P(y | x) only as far as its label is in doubt.
        """
        if self.shards is not None:
            return summed_statistics(self.shards.map(Objective.expected_statistics, weights))
        numbers = self.parameters.numbers(weights[None])
        return self.expecting(numbers).statistics(numbers[0], self.n_threads)

    def expecting(self, numbers: np.ndarray) -> CircuitTerm:
        """Give the term that has the expected statistics, for one shard and one chain's numbers."""
        if (weight := self.generative_weight) == 1:
            return self.circuits[0]
        shares = np.exp(self.predictions.logs(numbers, self.n_threads, rough=True)[0, :-1])
        doubt = (1 - np.square(shares).sum(axis=0)) * (self.examples.labels >= 0)
        # Side values and further targets are predicted too, and nothing says how surely.
        doubt = np.maximum(doubt, _SIDE_DOUBT * bool(self.examples.extras.names))
        return self._joint(1.0, self.examples.weights * (weight + (1 - weight) * doubt))

    def row_log_likelihoods(self, weights: np.ndarray) -> np.ndarray:
        """Give the log-probability of all that is observed in each row, before constraints."""
        logs = self.circuits[0].logs(self.parameters.numbers(weights[None]), self.n_threads, True)[
            0
        ]
        return np.where(np.isfinite(logs[-1]), logs[-1] + self.of_labels(logs), -np.inf)

    def of_labels(self, logs: np.ndarray) -> np.ndarray:
        """Pick each row's label from a circuit's outputs; 0 where there is none."""
        labels = self.examples.labels
        return np.where(labels >= 0, logs[labels, np.arange(len(labels))], 0)

    def label_logs(self, numbers: np.ndarray) -> np.ndarray:
        """Give the log-probability of each row's label, or the log-density of its values."""
        logs = self.predictions.logs(numbers, self.n_threads)[0]
        if not self.examples.measured:
            return self.of_labels(logs)
        return self.circuits[0].logs(numbers, self.n_threads)[0, -1] - logs[-1]

    @cached_property
    def predictions(self) -> CircuitTerm:
        """The circuit that sees the features alone. Its seeds take P(x) down to its weight."""
        seeds = np.zeros((len(self.examples.classes) + 1, len(self.examples.weights)))
        seeds[-1] = (self.generative_weight - 1) * self.examples.weights
        features = self.examples.features
        return CircuitTerm(self.parameters, self.queries[0], features, seeds, self.tables)

    @cached_property
    def circuits(self) -> list[CircuitTerm]:
        """The likelihood. The first term sees all that is observed."""
        if self.shards is not None:
            plan = compiled(self.parameters.structure, self.queries[1]).plan
            return [cast(CircuitTerm, SummedTerm(self.shards.map(_terms), plan))]
        examples, weight = self.examples, self.generative_weight
        if examples.extras.names and weight < 1:
            terms = [self._joint(1.0, examples.weights), self.predictions]
        else:
            terms = [self._joint(weight, examples.weights)]
        if self.parameters.structure.constraints:
            given = constraint_evidence(self.parameters.structure, examples.evidence)
            seeds = -weight * examples.weights.reshape(given.n_rows, -1).sum(axis=1)[None]
            terms.append(
                CircuitTerm(self.parameters, given.query(), given, seeds, self.tables, False)
            )
        return terms

    def _joint(self, evidence_weight: float, weights: np.ndarray) -> CircuitTerm:
        if evidence_weight == 1 and suits_own_class(self.parameters, self.examples):
            return OwnClassTerm(
                self.parameters, self.queries[1], self.examples, weights, self.tables
            )
        seeds = np.zeros((len(self.examples.classes) + 1, len(weights)))
        seeds[self.examples.labels, np.arange(len(weights))] = weights
        seeds[-1] = evidence_weight * weights
        evidence = self.examples.evidence
        return CircuitTerm(self.parameters, self.queries[1], evidence, seeds, self.tables)


def _on_shard(examples: Examples, bare: Objective, families: dict[str, Family]) -> Objective:
    with _compiling:
        for query in bare.queries[bare.generative_weight == 1 :]:
            compiled(bare.parameters.structure, query)
    return bare.replace(rows=examples, parameters=with_families(bare.parameters, families))


def _counted(objective: Objective) -> Statistics | None:
    return objective.counted


def _terms(objective: Objective) -> tuple[list[CircuitTerm], int]:
    return objective.circuits, objective.n_threads


def decisive_nodes(parameters: Parameters, examples: Examples) -> set[str]:
    """Name the nodes that P(y, s | x) depends on: those that complete columns do not cut off."""
    if (target := examples.target or next(iter(examples.measured), None)) is None:
        return set()
    structure, outputs = parameters.structure, (target, *examples.extras.names)
    nodes = structure.relevant((*outputs, *examples.features.names))
    slots = [slot for name in nodes for slot in structure.slots[name]] + structure.constraints
    complete = examples.features.complete()
    read = structure.independent.intersection(examples.features.columns)
    features = examples.features
    unknown = structure.continuous - (set(features.continuous) - features.gaps())
    scopes = [
        (
            *slot.scope,
            *(name for name, _ in slot.inputs if name not in read),
            *unknown.intersection(
                (slot.owner, *structure.parents[slot.owner]) if slot.per_row else ()
            ),
        )
        for slot in slots
    ]
    # Columns that no discrete variable explains are there to stand in for their own gaps.
    inputs: set[str] = set()
    for name in structure.slots:
        if name in features.continuous and inputs.issuperset(structure.parents[name]):
            inputs.add(name)
    scopes = [tuple(name for name in scope if name not in complete) for scope in scopes]
    components = DisjointSet([*outputs, *(name for scope in scopes for name in scope)])
    for scope in (outputs, *scopes):
        for member in scope:
            components.merge(scope[0], member)
    return {
        structure.leaders.get(slot.owner, slot.owner)
        for slot, scope in zip(slots, scopes)
        if slot.owner in outputs
        or (scope and slot.owner not in inputs and components.connected(scope[0], target))
    }
