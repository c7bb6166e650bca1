"""The weight of evidence of all findings, from two backward passes.

A row's probability is linear in the factor that one finding brings. So the derivatives by that
factor add up to the probability without the finding, and one pass gives them for all (Darwiche,
2003). One pass is for the class that is followed, and one for all the others together.
"""

import itertools
from typing import NamedTuple

import numpy as np

from skbk._circuit import LoadedCircuit
from skbk._compiler import estimate_cost, find_blocks
from skbk._inference.evidence import Evidence, choose_query
from skbk._inference.findings import without
from skbk._inference.inference import Inference

#: The circuit reports a factor times its derivative. So a state that a finding rules out keeps
#: this much, in logs, which changes nothing unless the row is all but impossible.
_LOG_TRACE = -345.0
#: Where the traces get more than this share of the posterior, they do change something.
_NEGLIGIBLE = 1e-17
#: A factor whose logs are further apart than this could make up for what underflow has lost.
_MAX_RANGE = 50.0
#: In products of a forward pass: the two passes here, each number that goes into them, and each
#: cell in the copy of a row.
_PASSES, _INPUT_COST, _COPY_COST = 8, 200, 20
#: The numbers that are in memory at once.
_MAX_CELLS = 2**19


class Sweep(NamedTuple):
    """Rows, and the circuit in which their findings are factors.

    Attributes
    ----------
    moved : ndarray of bool
        Which of the discrete columns the circuit takes as soft evidence.
    """

    inference: Inference
    evidence: Evidence
    circuit: LoadedCircuit
    moved: np.ndarray

    @classmethod
    def of(
        cls, inference: Inference, evidence: Evidence, target: str, classes: tuple[int, ...]
    ) -> "Sweep | None":
        """Prepare the sweep, if it costs less than a pass without each finding."""
        structure, question = inference.structure, {"target": target, "classes": classes}
        if find_blocks(structure, evidence.query(**question)):
            return None
        kept = {name for slots in structure.slots.values() for name, _ in slots[0].inputs}
        kept.update(evidence.soft, inference.network.decisions)
        moved = np.array([name not in kept for name in evidence.columns], dtype=bool)
        first = _as_factors(inference, evidence.take(slice(1)), moved)
        n_inputs = len(first.log_likelihoods) + len(classes) * len(evidence.continuous)
        plain = choose_query(structure, evidence, evidence.n_rows, **question)
        n_findings = (evidence.codes[moved] >= 0).sum() / evidence.n_rows + len(evidence.soft)
        n_findings += len(set(evidence.continuous) - structure.inner)
        each = estimate_cost(structure, plain) + _COPY_COST * len(evidence.names)
        together = _PASSES * estimate_cost(structure, first.query(**question))
        if together + _INPUT_COST * n_inputs >= n_findings * each:
            return None
        blank = np.broadcast_to(0.0, (len(first.log_likelihoods), evidence.n_rows))
        whole = first.with_arrays([evidence.codes[~moved], evidence.values, blank])
        return cls(inference, evidence, inference.circuit(whole, **question), moved)

    def weights(self, followed: np.ndarray, log_odds: np.ndarray) -> np.ndarray:
        """Give what each finding adds to the `log_odds` of the class that its row follows.

        The shape is (n_names, n_rows). NaN marks what cannot be told to within rounding.
        """
        size = max(_MAX_CELLS // self.circuit.plan.n_inputs, 32)
        pieces = (slice(i, i + size) for i in range(0, self.evidence.n_rows, size))
        found = np.hstack([self._weights(self.evidence.take(p), followed[p]) for p in pieces])
        return np.where(np.isfinite(log_odds), found, np.nan)

    def _weights(self, evidence: Evidence, followed: np.ndarray) -> np.ndarray:
        inference, circuit = self.inference, self.circuit
        factors = _as_factors(inference, evidence, self.moved)
        rows, far_out = inference.rows(circuit, factors)
        logs = circuit.run(rows, strict=True).logs
        chosen = np.arange(len(logs) - 1)[:, None] == followed
        flows = np.empty((2, circuit.plan.n_flows, evidence.n_rows))
        for found, side in zip(flows, (chosen, ~chosen)):
            shares = np.where(side & np.isfinite(logs[:-1]), logs[:-1], -1e300)
            shares = np.exp(shares - shares.max(axis=0))
            seeds = np.vstack([shares / shares.sum(axis=0), np.ones(evidence.n_rows)])
            found[:] = circuit.run(rows._replace(seeds=seeds)).flows

        weights = np.full((len(evidence.names), evidence.n_rows), np.nan)
        n_columns, n_hard = len(evidence.columns), len(evidence.names) - len(evidence.soft)
        places = [*range(n_hard, len(evidence.names)), *np.flatnonzero(self.moved)]
        soft = factors.log_likelihoods
        for place, port in zip(places, circuit.plan.soft):
            weights[place] = _weigh(flows[:, port.rows], soft[port.rows], place >= n_hard)
        leaves = {name: n_columns + i for i, name in enumerate(evidence.continuous)}
        for port in circuit.plan.densities:
            for name in (leaves.keys() & port.owners) - inference.structure.inner:
                density = inference.log_density(name, evidence, scope=port.scope)
                density = density.reshape(evidence.n_rows, -1).T
                weights[leaves[name]] = _weigh(flows[:, port.rows], density, True)
        traces = np.einsum("sir,ir->r", flows[:, : len(soft)], soft == _LOG_TRACE)
        return np.where((traces < _NEGLIGIBLE) & (far_out == 0), weights, np.nan)


def _as_factors(inference: Inference, evidence: Evidence, moved: np.ndarray) -> Evidence:
    """Turn the marked columns into soft evidence, with a trace for the other states."""
    names = tuple(itertools.compress(evidence.columns, moved))
    sizes = [len(inference.network[name].variable.states) for name in names]
    codes = evidence.codes[moved].repeat(sizes, axis=0)
    states = np.concatenate([np.zeros(0, np.int16), *map(np.arange, sizes)])[:, None]
    logs = np.vstack([evidence.log_likelihoods, _LOG_TRACE * ((codes != states) & (codes >= 0))])
    return without(evidence, set(names))._replace(soft=evidence.soft + names, log_likelihoods=logs)


def _weigh(flows: np.ndarray, logs: np.ndarray, any_size: bool) -> np.ndarray:
    """Give a factor's weight of evidence, from its entries' posteriors on either side."""
    with np.errstate(all="ignore"):
        below = logs.max(axis=0) - logs if any_size else -logs
        inside, outside = np.einsum("sir,ir->sr", flows, np.exp(below))
        weights = np.log(outside / inside)
    return np.where(below.max(axis=0) <= _MAX_RANGE, weights, np.nan) if any_size else weights
