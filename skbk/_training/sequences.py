"""Sequences as examples, and their likelihood as a term of the one objective.

The parameters are those of the network of two steps. To the trainer, a sequence is a row.
"""

import copy
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, cast

import numpy as np

from skbk._compiler import Plan
from skbk._compiler.slices import lay_out
from skbk._inference.evidence import Evidence
from skbk._inference.sequences.factors import Compiled, Factors
from skbk._inference.sequences.passes import Likelihood
from skbk._inference.sequences.steps import Steps, only
from skbk._network import DynamicNetwork, Prior
from skbk._network.dynamic import present, previous
from skbk._network.kinds.group import Weighted
from skbk._training.examples import Examples
from skbk._training.likelihood import CircuitTerm, Mapper, Statistics, learned_densities
from skbk._training.objective import Objective
from skbk._training.parameters import Parameters

#: Chains run side by side up to this many products in all, for which the calls cost little.
_SIDE_BY_SIDE = 1_000_000


class Sequences(NamedTuple):
    """Sequences to train on. They stand in for `Examples`, with a label and a weight each.

    Attributes
    ----------
    steps : Steps
        All that training sees, the labels too.
    predicted : str or None
        The variable that prediction will not see.
    target, classes : str or None, and tuple of int
        The same if it is static, and the positions of its states that are classes.
    """

    template: DynamicNetwork
    steps: Steps
    predicted: str | None
    target: str | None
    classes: tuple[int, ...]
    labels: np.ndarray
    weights: np.ndarray
    measured: tuple[str, ...] = ()

    @property
    def labelled(self) -> np.ndarray:
        return self.n_labels > 0

    @property
    def n_labels(self) -> np.ndarray:
        """For each sequence, its labelled steps, or 1 if it has the label of a static target."""
        if self.target or not self.predicted:
            return (self.labels >= 0).astype(int)
        (codes,) = only(self.steps.evidence, {self.predicted}).codes
        return np.add.reduceat(codes >= 0, self.steps.bounds[:-1], dtype=int)

    def take(self, rows: np.ndarray) -> "Sequences":
        """Keep some sequences."""
        kept = {"labels": self.labels[rows], "weights": self.weights[rows]}
        return self._replace(steps=self.steps.take(rows), **kept)

    @property
    def visible(self) -> Steps:
        """What prediction will see."""
        evidence = self.steps.evidence
        return Steps(only(evidence, {*evidence.names} - {self.predicted or ""}), self.steps.bounds)

    def pairs(self) -> Examples:
        """Give a row of the network of two steps for each step, which tells what is observed."""
        rows, lengths = self.steps.paired(self.template), self.steps.lengths
        labels = {self.predicted, previous(self.predicted)} if self.predicted else set()
        features, extras = only(rows, {*rows.names} - labels), only(rows, labels - {self.target})
        by_step = self.labels.repeat(lengths), self.weights.repeat(lengths)
        return Examples(features, extras, self.target, self.classes, *by_step)

    @property
    def features(self) -> Evidence:
        return self.pairs().features

    @property
    def extras(self) -> Evidence:
        return self.pairs().extras

    @property
    def evidence(self) -> Evidence:
        return self.pairs().evidence

    def everything(self) -> Evidence:
        return self.pairs().everything()

    def observed(self) -> set[str]:
        """Name the variables of which any step says anything, in both steps of the network."""
        evidence = self.steps.evidence
        seen = Examples(evidence, evidence.blank(0), None, (), self.labels, self.weights).observed()
        return seen.union(map(previous, seen.intersection(self.template.repeating)))


class SequenceTerm:
    """A weighted sum of the log-probabilities of sequences. It answers as `CircuitTerm` does.

    Parameters
    ----------
    seeds : ndarray of shape (n_sequences,)
        The weights.
    target, classes : str or None, and tuple of int
        A static variable whose posterior `logs` gives. Without it, the classes' logs are 0.
    """

    def __init__(
        self,
        parameters: Parameters,
        template: DynamicNetwork,
        steps: Steps,
        seeds: np.ndarray,
        tables: np.ndarray,
        target: str | None,
        classes: tuple[int, ...],
    ) -> None:
        self.parameters, self.seeds, self.target, self.classes = parameters, seeds, target, classes
        self.factors = factors = Factors(template, steps, (target,) if target else ())
        leaders = parameters.structure.leaders
        learned = {name for name, leader in leaders.items() if leader in parameters.places}
        self.tables, self.values = tables, factors.known_values(tables, learned)
        self.densities = [
            (lines, i, *found)
            for lines in factors.lines
            for i, found in learned_densities(parameters, lines.ports, lines.evidence, True).items()
        ]
        self.pieces = [(piece, self._term(piece)) for piece in factors.compiled]

    def _term(self, piece: Compiled) -> CircuitTerm:
        parameters = copy.copy(self.parameters)
        parameters.structure = piece.structure
        tables = np.append(self.tables, np.ones(piece.structure.n_values - len(self.tables)))
        seeds = np.zeros((len(piece.query.classes) + 1, piece.evidence.n_rows))
        return CircuitTerm(parameters, piece.query, piece.evidence, seeds, tables)

    @cached_property
    def _n_products(self) -> int:
        factors = self.factors
        size = factors.bounds[-1] * factors.n_static * factors.n_states**2 + factors.size
        return int(size) + sum(t.plan.n_products * p.evidence.n_rows for p, t in self.pieces)

    @property
    def plan(self) -> Plan:
        """What a sequence costs, on average."""
        return Plan([], [], n_products=self._n_products // len(self.seeds) + 1)

    def __call__(
        self, numbers: np.ndarray, n_threads: int = 1, mapper: Mapper = map
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give the sum for each chain's numbers, and its gradient."""
        totals, slopes = np.empty(len(numbers)), np.zeros_like(numbers)
        positions, size = self.parameters.positions, max(_SIDE_BY_SIDE // self._n_products, 1)
        for chains in (slice(first, first + size) for first in range(0, len(numbers), size)):
            ran, pulls = self._run(points := numbers[chains], n_threads)
            flows, slope = self._flows(ran), slopes[chains]
            totals[chains] = self.seeds @ ran.totals
            # The flows are the gradient by the logs of the entries.
            entries, by_entry = points[:, : len(positions)], slope[:, : len(positions)]
            np.divide(flows[:, positions], entries, out=by_entry, where=entries > 0)
            for (lines, i, _, _), pull in zip(self.densities, pulls):
                slope[:, self.parameters.parts[i].numbers] += pull(lines.of(flows))
            for chain in range(len(points) if self.pieces else 0):
                for term in self._seeded(flows[chain]):
                    slope[chain] += term(points[chain, None], n_threads)[1][0]
        return totals, slopes

    def anchored(self, numbers: np.ndarray) -> "SequenceTerm":
        """Give a quicker term for numbers near these; see `CircuitTerm.anchored`."""
        other = copy.copy(self)
        other.pieces = [(piece, term.anchored(numbers)) for piece, term in self.pieces]
        return other

    def logs(
        self, numbers: np.ndarray, n_threads: int = 1, strict: bool = False, rough: bool = False
    ) -> np.ndarray:
        """Give the outputs, of shape (n_chains, n_classes + 1, n_sequences)."""
        logs = np.zeros((len(numbers), len(self.classes) + 1, len(self.seeds)))
        static = self.factors.layout.static
        for found, point in zip(logs, numbers):
            ran = self._run(point[None], n_threads)[0]
            found[-1] = ran.totals[:, 0]
            if self.target:
                joint = ran.logs.T.reshape(*static.values(), -1)
                joint = np.moveaxis(joint, list(static).index(self.target), 0)[[*self.classes]]
                joint = joint.reshape(len(joint), -1, len(self.seeds))
                found[:-1] = np.logaddexp.reduce(joint, axis=1) - found[-1]
        return logs

    def statistics(self, numbers: np.ndarray, n_threads: int = 1) -> Statistics:
        """Give what one set of numbers expects."""
        (flows,) = self._flows(self._run(numbers[None], n_threads)[0])
        counts, scores = self._statistics(flows)
        for term in self._seeded(flows):
            more = term.statistics(numbers, n_threads)
            counts += more.counts
            scores |= {i: scores[i] + s if i in scores else s for i, s in more.scores.items()}
        return Statistics(counts, scores)

    def expectations(self, numbers: np.ndarray) -> tuple[np.ndarray, Statistics]:
        """Give the sum and the statistics of each chain, for tables and Gaussians in no piece."""
        ran = self._run(numbers, 1)[0]
        return self.seeds @ ran.totals, self._statistics(self._flows(ran))

    def _statistics(self, flows: np.ndarray) -> Statistics:
        scores: dict[int, Weighted] = {}
        for lines, i, add, uses in self.densities:
            score = Weighted.kept(add, uses, lines.of(flows))
            scores[i] = scores[i] + score if i in scores else score
        return Statistics(flows[..., self.parameters.positions], scores)

    def all_counts(self, numbers: np.ndarray) -> np.ndarray:
        """Give the expected count of every entry of the tables, the fixed ones too."""
        (flows,), n = self._flows(self._run(numbers[None], 1)[0]), len(self.tables)
        return flows[:n] + sum(term.all_counts(numbers)[:n] for term in self._seeded(flows))

    def _run(self, numbers: np.ndarray, n_threads: int) -> tuple[Likelihood, list[Any]]:
        factors, parameters = self.factors.side_by_side(len(numbers)), self.parameters
        values = factors.scratch("values", len(numbers), factors.size)
        values[:] = self.values
        with np.errstate(divide="ignore"):
            values[:, parameters.positions] = np.log(numbers[:, : len(parameters.positions)])
        pulls = []
        for lines, i, add, _ in self.densities:
            # Kernels want the lines in one block, which those of one chain already are.
            logs = np.ascontiguousarray(view := lines.of(values))
            pulls.append(add(numbers[:, parameters.parts[i].numbers], logs))
            if logs is not view:
                view[:] = logs
        for piece, term in self.pieces:
            for logs, row in zip(term.logs(numbers, n_threads, True), values):
                piece.store(logs, row)
        return Likelihood(factors, values.ravel()), pulls

    def _flows(self, ran: Likelihood) -> np.ndarray:
        flows = ran.factors.scratch("flows", ran.factors.n_copies, ran.factors.size)
        ran.flows(self.seeds, flows.ravel())
        return flows

    def _seeded(self, flows: np.ndarray) -> list[CircuitTerm]:
        terms = [copy.copy(term) for _, term in self.pieces]
        for term, (piece, _) in zip(terms, self.pieces):
            term.seeds = piece.seeds(flows)
        return terms


@dataclass(frozen=True, eq=False)
class SequenceObjective(Objective):
    """The objective in which each row is a sequence."""

    crosses_rows: ClassVar[bool] = False

    @classmethod
    def of_sequences(cls, sequences: Sequences, prior: Prior) -> Objective:
        """Set up the generative objective."""
        template, pairs = sequences.template, sequences.pairs()
        parameters = Parameters(template.slices, template.slices.names)
        plain = Objective.of(parameters, pairs, prior)
        decisive = set[str]()
        if sequences.predicted:
            query = sequences.visible.query((sequences.predicted,))
            layout = lay_out(template, parameters.structure, query)
            for piece in (piece for piece in (*layout.first, *layout.later) if piece.axes):
                decisive.update(parameters.structure.leaders[name] for name in piece.members)
        seen = sequences.observed()
        hidden = (n for n in plain.hidden if n not in seen and present(n) in template.repeating)
        # No gap of a leaf is visited, as if all were tallied.
        query = plain.queries[1]._replace(tallied=(pairs.evidence.columns,))
        return cls(**{part.name: getattr(plain, part.name) for part in fields(plain)}).replace(
            examples=sequences,
            queries=(query, query),
            decisive=frozenset(decisive & parameters.places.keys()),
            hidden=frozenset(hidden),
        )

    @cached_property
    def counted(self) -> None:
        return None

    @cached_property
    def predictions(self) -> CircuitTerm:
        sequences = cast(Sequences, self.examples)
        seeds = (self.generative_weight - 1) * sequences.weights
        return self._term(sequences.visible, seeds, sequences.target)

    def label_logs(self, numbers: np.ndarray) -> np.ndarray:
        """Give the log-probability of each sequence's labels together, for each of them."""
        if (sequences := cast(Sequences, self.examples)).target:
            return super().label_logs(numbers)
        joint, alone = (term.logs(numbers)[0, -1] for term in (self.circuits[0], self.predictions))
        return (joint - alone) / np.maximum(sequences.n_labels, 1)

    @cached_property
    def circuits(self) -> list[CircuitTerm]:
        joint = self._joint(1.0, self.examples.weights)
        return [joint] if self.generative_weight == 1 else [joint, self.predictions]

    def _joint(self, evidence_weight: float, weights: np.ndarray) -> CircuitTerm:
        return self._term(cast(Sequences, self.examples).steps, weights, None)

    def _term(self, steps: Steps, seeds: np.ndarray, target: str | None) -> CircuitTerm:
        sequences = cast(Sequences, self.examples)
        term = SequenceTerm(
            self.parameters,
            sequences.template,
            steps,
            seeds,
            self.tables,
            target,
            sequences.classes,
        )
        return cast(CircuitTerm, term)
