"""Exact answers from a network whose tables all have values."""

import functools
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from skbk._circuit import LoadedCircuit, Outputs, Rows, compiled
from skbk._compiler import Block, Query, Structure, TooLargeError, structure_of
from skbk._inference.densities import Densities
from skbk._inference.evidence import Evidence, choose_query, constraint_evidence, row_inputs
from skbk._inference.findings import complete_columns, owners
from skbk._inference.hybrid.integral import Integral
from skbk._inference.patterns import look_up, patterns
from skbk._inference.undecided import check_decided
from skbk._network import Knowledge, Network
from skbk._network.constraint import SELECTION

_N_LOADED = 16
#: Rounding at this size of log-density costs the other findings their ninth digit.
_FAR_OUT = -1e6


def given_tables(network: Network, structure: Structure | None = None) -> np.ndarray:
    """Pack a network's probabilities, as they stand, into the flat vector that circuits read."""
    structure = structure or structure_of(network)
    flat = np.ones(structure.n_values)
    pairs = list(zip(structure.constraints, (c.allowed for c in network.constraints)))
    for name in dict.fromkeys(structure.leaders.values()):
        if not (knowledge := network[name].knowledge).per_row:
            pairs += zip(structure.slots[name], knowledge.given_tables(network.family(name)))
    for slot, table in pairs:
        flat[slot.span] = table.ravel()
    return flat


class Inference:
    """Runs a network's circuits. It pickles without them, and is safe in threads.

    The answers for an impossible row are meaningless, and its log-evidence is -inf.
    """

    def __init__(self, network: Network, structure: Structure | None = None) -> None:
        self.network = network
        self.structure = structure = structure or structure_of(network)
        self.tables = tables = given_tables(network, structure)

        @functools.lru_cache(_N_LOADED)
        def loaded(query: Query) -> LoadedCircuit:
            return compiled(structure, query).with_tables(tables)

        @functools.lru_cache(_N_LOADED)
        def densities(circuit: LoadedCircuit) -> Densities:
            return Densities(network, circuit.plan, circuit.query.continuous)

        @functools.lru_cache(_N_LOADED)
        def integrals(circuit: LoadedCircuit) -> list[Integral]:
            return [self.integral(block) for block, _ in circuit.plan.blocks]

        self._loaded, self._densities, self.integrals = loaded, densities, integrals

    def __reduce__(self) -> tuple[Any, ...]:
        return Inference, (self.network, self.structure)

    def with_estimates(self, estimates: Mapping[str, Knowledge]) -> "Inference":
        """Answer from other values for the same structure, with the same compiled circuits."""
        return Inference(self.network.with_estimates(estimates), self.structure)

    def circuit(self, evidence: Evidence, **question: Any) -> LoadedCircuit:
        """Give the circuit for a question, as the fields of `Query` spell it."""
        query = choose_query(self.structure, evidence, evidence.n_rows, **question)
        check_decided(self.network, evidence, [query.target, *query.asked, *query.wanted])
        return self._loaded(query)

    def integral(self, block: Block) -> Integral:
        """Prepare to integrate over the unknown continuous values of a block."""

        def normaliser(values: np.ndarray) -> np.ndarray:
            given = Evidence.blank(len(values))._replace(continuous=block.inputs, values=values.T)
            return (self.before_selection or self)._log_constraints(given)

        return Integral(self.network, block, normaliser)

    def run(
        self,
        circuit: LoadedCircuit,
        evidence: Evidence,
        seeds: np.ndarray | None = None,
        *,
        densities: bool = True,
        **options: Any,
    ) -> Outputs:
        """Run a circuit; without `densities`, continuous values are given and not explained."""
        rows, offsets = self.rows(circuit, evidence, seeds, densities)
        outputs = circuit.run(rows, **options)
        if isinstance(offsets, np.ndarray):
            outputs.logs[-1] += offsets
        return outputs

    def run_each(
        self, circuit: LoadedCircuit, evidence: Evidence, seeds: np.ndarray, densities: bool = True
    ) -> Iterator[Outputs]:
        """Give each row's flows and gradient by the tables, which `run` adds up over the rows."""
        return circuit.run_each(self.rows(circuit, evidence, seeds, densities)[0])

    def rows(
        self,
        circuit: LoadedCircuit,
        evidence: Evidence,
        seeds: np.ndarray | None = None,
        densities: bool = True,
    ) -> tuple[Rows, np.ndarray | float]:
        """Give a circuit's inputs, and what to add to the log-evidence that it finds from them.

        Beside the huge log-density of a far-out reading, all else would be lost to rounding. So
        that density is divided by its value at the states that a first pass finds most probable.
        """
        plan = circuit.plan
        seeds = np.zeros((0, evidence.n_rows)) if seeds is None else seeds
        if not (plan.densities or plan.blocks):
            return Rows(evidence.codes, evidence.log_likelihoods, seeds), 0.0
        inputs, offsets = self._densities(circuit)(evidence, densities), np.zeros(evidence.n_rows)
        lowest = inputs[len(evidence.log_likelihoods) :].min()
        for (_, port), integral in zip(plan.blocks, self.integrals(circuit)):
            inputs[port.rows], offset = integral.logs(evidence)
            offsets += offset
        rows = Rows(evidence.codes, inputs, seeds)
        if lowest > _FAR_OUT or not plan.densities:
            return rows, offsets
        ordinary = slice(plan.densities[-1].rows.stop)
        logs = {
            name: self.log_density(name, evidence, densities, port.scope)
            for port in plan.densities
            for name in port.owners
        }
        inputs[ordinary] = row_inputs(plan, evidence, logs)
        on_evidence = np.zeros((len(circuit.query.classes) + 1, evidence.n_rows))
        on_evidence[-1] = 1
        flows = circuit.run(rows._replace(seeds=on_evidence)).flows
        for port in plan.densities:
            likeliest = flows[port.rows].argmax(axis=0)[:, None]
            for name in port.owners:
                block = logs[name].reshape(evidence.n_rows, -1)
                shifts = np.take_along_axis(block, likeliest, axis=1)
                shifts[(shifts > _FAR_OUT) | np.isinf(shifts)] = 0
                # A state that is far denser still was ruled out, and must not set the scale.
                outdone = (block - shifts > -_FAR_OUT) & (flows[port.rows].T == 0)
                logs[name], offsets = np.where(outdone, 0, block - shifts), offsets + shifts[:, 0]
        inputs[ordinary] = row_inputs(plan, evidence, logs)
        return rows, offsets

    def log_density(
        self, name: str, evidence: Evidence, densities: bool = True, scope: Collection[object] = ()
    ) -> np.ndarray:
        """Give the factor of a variable that depends on the row, with the row as first axis."""
        knowledge, family = self.network[name].knowledge, self.network.family(name).spanning(scope)
        values = evidence.family_values(family, densities)
        return knowledge.given_density(family, values)

    def log_posterior(
        self, evidence: Evidence, target: str, classes: Sequence[int], strict: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give the log-posterior, of shape (n_classes, n_rows), and the log-evidence."""
        circuit = self.circuit(evidence, target=target, classes=tuple(classes))
        logs = self.run(circuit, evidence, strict=strict).logs
        return logs[:-1], logs[-1]

    def predict(
        self, evidence: Evidence, target: str, classes: Sequence[int], log: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give the posterior or its exact `log`, and a log-evidence that is -inf if impossible."""
        if not evidence.continuous:
            circuit = self.circuit(evidence, target=target, classes=tuple(classes))
            distinct, places = patterns(self.network, evidence, circuit.query.complete)
            logs = self.run(circuit, distinct, strict=log, as_logs=log).logs
            logs = logs if places is None else look_up(logs, places)
            return logs[:-1], logs[-1]
        logs = np.empty((len(classes) + 1, evidence.n_rows))
        gappy = np.isnan(evidence.values).any(axis=0)
        # Rows that have every measurement need no integral, whatever the others lack.
        for rows in (gappy, ~gappy) if gappy.any() and not gappy.all() else (slice(None),):
            part = evidence.take(rows)
            circuit = self.circuit(part, target=target, classes=tuple(classes), relative=True)
            logs[:, rows] = self.run(circuit, part, strict=log, as_logs=log).logs
        return logs[:-1], logs[-1]

    def log_likelihood(self, evidence: Evidence) -> np.ndarray:
        """Give the log-probability of each row, given that the constraints hold."""
        return np.add(*self.split_log_likelihood(evidence))

    def split_log_likelihood(self, evidence: Evidence) -> tuple[np.ndarray, np.ndarray | float]:
        """Give the same as two terms, of which the second holds any far-out densities."""
        logs, offsets = self._before_selecting(evidence)
        return logs - self._log_selected, offsets

    def _before_selecting(self, evidence: Evidence) -> tuple[np.ndarray, np.ndarray | float]:
        """Give the same, but jointly with any `SELECTION` and not given it."""
        circuit = self.circuit(evidence)
        rows, offsets = self.rows(circuit, evidence)
        logs = circuit.run(rows).logs[-1]
        # A block that integrates over the constraints' inputs has divided by their probability.
        if self.structure.constraints and not any(b.inputs for b, _ in circuit.plan.blocks):
            normaliser = (self.before_selection or self)._log_constraints(evidence)
            logs -= np.where(np.isfinite(normaliser), normaliser, 0)
        return logs, offsets

    @functools.cached_property
    def _log_selected(self) -> float:
        if self.before_selection is None:
            return 0.0
        return np.add(*self._before_selecting(Evidence.blank(1))).item()

    @functools.cached_property
    def before_selection(self) -> "Inference | None":
        """The answers without the constraint `SELECTION`, if the network has it."""
        network = self.network
        others = [c for c in network.constraints if c.name != SELECTION]
        if len(others) == len(network.constraints):
            return None
        return Inference(network.rebuilt(constraints=others))

    def _log_constraints(self, evidence: Evidence) -> np.ndarray:
        """Give the log-probability that the constraints hold, given the continuous inputs."""
        if not self.structure.constraints:
            return np.zeros(1)
        given = constraint_evidence(self.structure, evidence)
        return self.run(self.circuit(given), given, densities=False).logs[-1]

    def marginals(
        self, evidence: Evidence, names: Sequence[str]
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """Give each variable's posterior, of shape (n_states, n_rows), and the log-evidence."""
        # A complete column that is not asked for can still be indexed.
        known = complete_columns(evidence)
        asked = tuple(name for name in names if name not in known)
        try:
            flows, log_evidence = self.flows(evidence, self.circuit(evidence, asked=asked))
        except TooLargeError:
            if len(asked) < 2:
                raise
            # Asking for fewer variables leaves more of them barren or absorbed.
            first, log_evidence = self.marginals(evidence, asked[: len(asked) // 2])
            flows = first + self.marginals(evidence, asked[len(asked) // 2 :])[0]
        found = dict(zip(asked, flows))
        for name in known.keys() & names:
            positions = np.arange(len(self.network[name].variable.states))
            found[name] = (positions[:, None] == known[name]).astype(float)
        return [found[name] for name in names], log_evidence

    def flows(
        self, evidence: Evidence, circuit: LoadedCircuit
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """Give the posteriors that a circuit was asked for, and the log-evidence."""
        outputs = self.run(circuit, evidence, np.ones((1, evidence.n_rows)))
        return [outputs.flows[port.rows] for port in circuit.plan.asked], outputs.logs[-1]

    def conflict(self, row: Evidence) -> list[str]:
        """Find observations of one impossible row that conflict, none of which can be left out."""
        columns, continuous, soft = owners(self.network, row)
        known = (n for n in self.network if n.knowledge.per_row and not n.knowledge.learns)
        # No other continuous value can rule anything out.
        read = {name for node in known for name in (node.name, *node.parents)}
        kept = [name for name in row.continuous if name not in read]

        def impossible(names: list[str]) -> bool:
            part = row.with_arrays([array.copy() for array in row.arrays])
            left_out = ~np.isin(row.names, names + kept)
            part.codes[left_out[columns]] = -1
            part.values[left_out[continuous]] = np.nan
            part.log_likelihoods[left_out[soft]] = 0
            try:
                return self.run(self._loaded(part.query()), part).logs[-1, 0] == -np.inf
            except ValueError:
                # The gaps cannot be integrated out, so the findings stay suspects.
                return False

        suspects = [n for n, (x,) in zip(row.continuous, row.values) if n in read and x == x]
        suspects += [n for n, codes in zip(row.columns, row.codes) if codes[0] >= 0] + [*row.soft]
        try:
            self._loaded(row.query())
        except TooLargeError:
            return self._conflict_in_one_table(row) or suspects
        size = len(suspects)
        while size > 1:
            size = (size + 1) // 2
            for start in reversed(range(0, len(suspects), size)):
                if impossible(rest := suspects[:start] + suspects[start + size :]):
                    suspects = rest
        return suspects

    def _conflict_in_one_table(self, row: Evidence) -> list[str]:
        """Find a zero that the row hits directly, where gaps cannot be afforded."""
        seen: dict[Any, int] = {n: code for n, (code,) in zip(row.columns, row.codes) if code >= 0}
        for slots in (*self.structure.slots.values(), self.structure.constraints):
            for slot in slots:
                if not slot.possible[tuple(seen.get(n, slice(None)) for n in slot.scope)].any():
                    return [name for name in seen if name in slot.scope]
        return []
