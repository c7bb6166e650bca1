"""The log-likelihood of rows as a function of the numbers: through a circuit, or from counts."""

import copy
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from skbk._circuit import Outputs, Rows, compiled
from skbk._circuit.tallies import filled_cells
from skbk._compiler import Block, Plan, Query, find_blocks
from skbk._compiler.plan import Port
from skbk._inference.evidence import Evidence
from skbk._network.kinds.group import Densities, DensityGroup, Use, Weighted, consecutive
from skbk._training.completions import Completions
from skbk._training.examples import Examples
from skbk._training.parameters import Parameters

#: Applies a function to each chain's values, as `map` does.
Mapper = Callable[..., Iterator[Outputs]]
#: Given the flows, adds to the gradient by the numbers.
Pull = Callable[[np.ndarray, np.ndarray], None]


class _Block(NamedTuple):
    """A block whose logs are added to some lines, or taken from them."""

    block: Block
    lines: slice
    sign: int


class Statistics(NamedTuple):
    """What rows say about each node if nothing is hidden, or else what they are expected to.

    Attributes
    ----------
    counts : ndarray
        How often each number that is an entry of a table is used.
    scores : dict of int to Weighted
        For each part with densities, their log-likelihood as a function of its numbers.
    """

    counts: np.ndarray
    scores: dict[int, Weighted]


class CircuitTerm:
    """A weighted sum of one circuit's log-outputs.

    Parameters
    ----------
    seeds : ndarray of shape (n_classes + 1, n_rows)
        The weight of each row's log-posterior of each class, and then of its log-evidence.
    tables : ndarray
        The flat vector of probabilities, into which the learned ones go.
    explained : bool
        Whether continuous values are explained, or only given.
    """

    def __init__(
        self,
        parameters: Parameters,
        query: Query,
        evidence: Evidence,
        seeds: np.ndarray,
        tables: np.ndarray,
        explained: bool = True,
    ) -> None:
        self.parameters, self.codes, self.seeds = parameters, evidence.codes, seeds
        self.circuit, self.tables = compiled(parameters.structure, query), tables
        plan, network = self.circuit.plan, parameters.network
        self.cells = filled_cells(plan.tallies, self.codes)
        self.densities = learned_densities(parameters, plan.densities, evidence, explained)
        self.blocks = [_Block(block, port.rows, 1) for block, port in plan.blocks]
        if not explained:
            self.blocks += [
                _of_inputs(block, port.rows) for block, port in plan.blocks if block.inputs
            ]
        self.evidence, self._kept = evidence, dict[int, Completions]()
        self._last: tuple[bytes | None, np.ndarray, list[Outputs]] = None, seeds, []
        self.inputs = np.zeros((plan.n_inputs, evidence.n_rows))
        self.inputs[: len(evidence.log_likelihoods)] = evidence.log_likelihoods
        for port in plan.densities:
            for name in port.owners:
                if parameters.structure.leaders[name] not in parameters.places:
                    family = network.family(name).spanning(port.scope)
                    values = evidence.family_values(family, explained)
                    logs = network[name].knowledge.given_density(family, values)
                    self.inputs[port.rows] += logs.reshape(evidence.n_rows, -1).T

    @property
    def plan(self) -> Plan:
        """What a row costs."""
        return self.circuit.plan

    def __call__(
        self, numbers: np.ndarray, n_threads: int = 1, mapper: Mapper = map
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give the sum for each chain's numbers, and its gradient."""
        outputs, pulls = self._seeded(numbers, n_threads, mapper)
        slopes, positions = np.zeros_like(numbers), self.parameters.positions
        slopes[:, : len(positions)] = [ran.gradient[positions] for ran in outputs]
        if pulls:
            flows = np.array([ran.flows[: len(self.inputs)] for ran in outputs])
            for pull in pulls:
                pull(flows, slopes)
        used = self.seeds != 0
        return np.array([ran.logs[used] for ran in outputs]) @ self.seeds[used], slopes

    def anchored(self, numbers: np.ndarray) -> "CircuitTerm":
        """Give a quicker term for numbers near these, in which the points for gaps stay put.

        A hidden value's posterior may move far with the numbers, so its points always follow.
        """
        term, network = copy.copy(self), self.parameters.network
        term._kept = dict(self._kept)
        for i, (block, _, _) in enumerate(self.blocks):
            lacking = (network[name] for name in block.axes if name not in self.evidence.names)
            if not any(n.continuous and not n.knowledge.is_known_function for n in lacking):
                term._kept[i] = self._completions(i, numbers)
        return term

    def _completions(self, i: int, numbers: np.ndarray) -> Completions:
        if i in self._kept:
            return self._kept[i]
        found = Completions(self.parameters, self.blocks[i].block, self.evidence, numbers)
        if not found.moves:
            self._kept[i] = found
        return found

    def logs(
        self, numbers: np.ndarray, n_threads: int = 1, strict: bool = False, rough: bool = False
    ) -> np.ndarray:
        """Give the outputs, of shape (n_chains, n_classes + 1, n_rows); see `LoadedCircuit.run`."""
        outputs, _ = self._run(numbers, self.seeds[:0], n_threads, map, strict, rough)
        return np.array([ran.logs for ran in outputs])

    def statistics(self, numbers: np.ndarray, n_threads: int = 1) -> Statistics:
        """Give what one set of numbers expects, if the seeds are those of a likelihood."""
        (ran,), _ = self._seeded(numbers[None], n_threads, map)
        positions = self.parameters.positions
        counts = np.maximum(numbers[: len(positions)] * ran.gradient[positions], 0)
        flows = ran.flows[: len(self.inputs)]
        scores = {i: Weighted.of(*found, flows) for i, found in self.densities.items()}
        for i, (_, lines, _) in enumerate(self.blocks):
            points = self._completions(i, numbers)
            by_line = points(numbers[None])[1](flows[None, lines])[1][0]
            for part, score in points.scores(by_line).items():
                scores[part] = scores[part] + score if part in scores else score
        return Statistics(counts, scores)

    def counts_by_row(self, numbers: np.ndarray) -> Iterator[np.ndarray]:
        """Yield each row's part of the counts of `statistics`."""
        positions, tables = self.parameters.positions, self.tables.copy()
        tables[positions] = entries = numbers[: len(positions)]
        rows = Rows(self.codes, self._with_densities(numbers[None])[0][0], self.seeds)
        for ran in self.circuit.with_tables(tables).run_each(rows):
            yield entries * ran.gradient[positions]

    def all_counts(self, numbers: np.ndarray) -> np.ndarray:
        """Give the expected count of every entry of the flat vector, the fixed ones too."""
        (ran,), _ = self._seeded(numbers[None], 1, map)
        return np.maximum(self.tables * ran.gradient, 0)

    def _seeded(
        self, numbers: np.ndarray, n_threads: int, mapper: Mapper
    ) -> tuple[list[Outputs], list[Pull]]:
        """Run with the seeds, once for the statistics and the gradient at one point.

        Inputs have flows for each row, which are too large to keep.
        """
        if len(self.inputs):
            return self._run(numbers, self.seeds, n_threads, mapper)
        key, (last, seeds, outputs) = numbers.tobytes(), self._last
        if key != last or seeds is not self.seeds:
            outputs, _ = self._run(numbers, self.seeds, n_threads, mapper)
            self._last = key, self.seeds, outputs
        return outputs, []

    def _run(
        self,
        numbers: np.ndarray,
        seeds: np.ndarray,
        n_threads: int,
        mapper: Mapper,
        strict: bool = False,
        rough: bool = False,
    ) -> tuple[list[Outputs], list[Pull]]:
        positions, (inputs, pulls) = self.parameters.positions, self._with_densities(numbers)

        def run(entries: np.ndarray, lines: np.ndarray) -> Outputs:
            tables = self.tables.copy()
            tables[positions] = entries
            return self.circuit.with_tables(tables).run(
                Rows(self.codes, lines, seeds),
                gradient=len(seeds) > 0,
                strict=strict,
                rough=rough,
                n_threads=n_threads,
                cells=self.cells,
            )

        return list(mapper(run, numbers[:, : len(positions)], inputs)), pulls

    def _with_densities(self, numbers: np.ndarray) -> tuple[np.ndarray, list[Pull]]:
        """Give each chain's inputs."""
        inputs = np.repeat(self.inputs[None], len(numbers), 0)
        pulls = [self._add_part(i, numbers, inputs) for i in self.densities]
        for i in range(len(self.blocks)):
            first = 0
            while first < len(numbers):
                points = self._completions(i, numbers[first])
                chains = slice(first, len(numbers) if i in self._kept else first + 1)
                pulls.append(self._add_block(self.blocks[i], points, chains, numbers, inputs))
                first = chains.stop
        return inputs, pulls

    def _add_part(self, i: int, numbers: np.ndarray, inputs: np.ndarray) -> Pull:
        span = self.parameters.parts[i].numbers
        pull_part = self.densities[i][0](numbers[:, span], inputs)

        def pull(flows: np.ndarray, slopes: np.ndarray) -> None:
            slopes[:, span] += pull_part(flows)

        return pull

    def _add_block(
        self,
        where: _Block,
        points: Completions,
        chains: slice,
        numbers: np.ndarray,
        inputs: np.ndarray,
    ) -> Pull:
        (_, lines, sign), (logs, pull_points) = where, points(numbers[chains])
        inputs[chains, lines] += sign * logs

        def pull(flows: np.ndarray, slopes: np.ndarray) -> None:
            flows = flows[chains, lines]
            slopes[chains] += pull_points(flows if sign > 0 else -flows.sum(1, keepdims=True))[0]

        return pull


def _of_inputs(block: Block, lines: slice) -> _Block:
    """Take the density of the constraints' inputs out of a block again."""
    axes: dict[str, tuple[str, ...]] = {name: () for name in block.axes if name in block.inputs}
    return _Block(Block(axes, (), (), None, ()), lines, -1)


def shows_all_states(parameters: Parameters, examples: Examples) -> bool:
    """Say whether the rows leave no discrete variable to sum out, and no variable hidden.

    Gaps do no harm in a variable on which no factor of another depends.
    """
    structure, evidence, network = parameters.structure, examples.everything(), parameters.network
    every_class = examples.target and len(network[examples.target].variable.states) == len(
        examples.classes
    )
    partly_known = examples.target and not every_class and examples.labels.min() < 0
    if structure.constraints or evidence.soft or partly_known:
        return False
    names, complete = structure.relevant(evidence.names), evidence.complete()
    hidden = structure.continuous.intersection(names).difference(evidence.continuous)
    slots = [slot for name in names for slot in structure.slots[name]]
    readable = complete | structure.independent.intersection(examples.features.columns)
    return (
        all(network[name].knowledge.is_known_function for name in hidden)
        and all(complete.issuperset(set(slot.scope) - {slot.child}) for slot in slots)
        and all(name in readable for slot in slots for name, _ in slot.inputs)
    )


def counted_statistics(parameters: Parameters, examples: Examples) -> Statistics | None:
    """Count the rows, if their likelihood is a sum over the nodes with nothing to sum out."""
    structure, evidence = parameters.structure, examples.everything()
    if not shows_all_states(parameters, examples):
        return None
    if find_blocks(structure, evidence.query()._replace(complete=evidence.complete())):
        return None
    slots = [slot for name in structure.relevant(evidence.names) for slot in structure.slots[name]]
    codes = dict(zip(evidence.columns, evidence.codes))
    slots = [s for s in slots if structure.leaders[s.owner] in parameters.places]
    slots = [slot for slot in slots if slot.child is None or slot.child in codes]

    def cells(scope: Sequence, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
        """Give each row's entry of a factor, and its weight, which is 0 if the child is empty."""
        if not scope:
            return np.zeros(evidence.n_rows, dtype=int), examples.weights
        entries = np.ravel_multi_index([codes[name] for name in scope], shape, mode="clip")
        return entries, examples.weights * (codes[scope[-1]] >= 0)

    counts = np.zeros(structure.n_values)
    by_scope: dict[tuple, list] = {}
    for slot in slots:
        if slot.per_row:
            by_scope.setdefault((slot.scope, slot.possible.shape), []).append(slot.owner)
        else:
            counts[slot.span] += np.bincount(
                *cells(slot.scope, slot.possible.shape), slot.possible.size
            )
    lines = consecutive(math.prod(shape) for _, shape in by_scope)
    flows = np.zeros((lines[-1].stop if lines else 0, evidence.n_rows))
    for factor, part in zip(by_scope, lines):
        entries, weights = cells(*factor)
        flows[part.start + entries, np.arange(evidence.n_rows)] = weights
    ports = [Port(tuple(by_scope[f]), f[0], part) for f, part in zip(by_scope, lines)]
    densities = learned_densities(parameters, ports, evidence, True)
    scores = {i: Weighted.of(*found, flows) for i, found in densities.items()}
    return Statistics(counts[parameters.positions], scores)


def learned_densities(
    parameters: Parameters, ports: Iterable[Port], evidence: Evidence, explained: bool
) -> dict[int, tuple[Densities, list[Use]]]:
    """Prepare, for each part, the densities that it adds to the lines of `ports`."""
    uses: dict[int, list[Use]] = {}
    for port in ports:
        for name in port.owners:
            if place := parameters.places.get(parameters.structure.leaders[name]):
                family = parameters.network.family(name).over(port.scope)
                values = evidence.family_values(family, explained)
                uses.setdefault(place[0], []).append(Use(place[1], family, values, port.rows))
    groups = {i: parameters.parts[i].group for i in uses}
    return {
        i: (g.densities(uses[i]), uses[i]) for i, g in groups.items() if isinstance(g, DensityGroup)
    }
