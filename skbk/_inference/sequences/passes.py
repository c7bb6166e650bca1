"""Running along sequences, given the values of their factors."""

import math
from typing import NamedTuple

import numpy as np

from skbk._circuit import chains
from skbk._circuit.states import padded
from skbk._inference.sequences.factors import Factors

#: A chain with no more of its sequence's probability is lost in rounding, so it is not run back.
_NEGLIGIBLE = 1e-17


class Tables(NamedTuple):
    """The factors as kernels take them, each divided by its greatest entry.

    Attributes
    ----------
    emit_shifts, move_shifts : ndarray of shape (n_patterns, n_static)
        The logs of those entries.
    """

    emit: np.ndarray
    move: np.ndarray
    emit_shifts: np.ndarray
    move_shifts: np.ndarray

    @classmethod
    def of(cls, factors: Factors, values: np.ndarray, linear: bool) -> "Tables":
        first, emission, transition = factors.first, factors.emission, factors.transition
        n, floor = first.bases.shape[1], math.log(chains.FLOOR) if linear else -np.inf
        shape = (factors.n_static, factors.n_states)
        emit = factors.scratch(f"emit {linear}", n + emission.bases.shape[1], *shape)
        move = factors.scratch(f"move {linear}", transition.bases.shape[1], shape[0], shape[1] ** 2)
        shifts = np.empty(emit.shape[:2]), np.empty(move.shape[:2])
        chains.gather(values, *first[:2], floor, emit[:n], shifts[0][:n])
        chains.gather(values, *emission[:2], floor, emit[n:], shifts[0][n:])
        chains.gather(values, *transition[:2], floor, move, shifts[1])
        if linear:
            chains.exponentiate(emit.ravel())
            chains.exponentiate(move.ravel())
        return cls(emit, move.reshape(len(move), *shape, shape[1]), *shifts)

    def shifts(self, factors: Factors) -> np.ndarray:
        """Give what was taken out of each step, of shape (n_steps, n_static)."""
        shifts = self.emit_shifts.take(factors.emits, axis=0)
        if len(self.move):
            more = self.move_shifts.take(factors.moves, axis=0)
            more[factors.bounds[:-1]] = 0
            shifts += more
        return shifts


class LogPass:
    """The forward pass on logs, of all chains or the `chosen` ones.

    Attributes
    ----------
    beliefs : ndarray of shape (n_steps, n_static, n_states)
        The log-posterior of each step's state, given the static states and the steps so far.
    totals : ndarray of shape (n_steps, n_static)
        The log-probability of each step given those before. The first has the static states too.
    logs : ndarray of shape (n_sequences, n_static)
        Their sum for each chain.
    """

    def __init__(
        self,
        factors: Factors,
        values: np.ndarray,
        chosen: np.ndarray | None = None,
        maximize: bool = False,
    ) -> None:
        self.factors, self.tables = factors, Tables.of(factors, values, linear=False)
        bounds, shape = factors.bounds, (factors.bounds[-1], factors.n_static, factors.n_states)
        self.beliefs, self.predicted = np.empty(shape), np.empty(shape)
        self.totals = np.zeros(shape[:2])
        chosen = np.ones((len(bounds) - 1, shape[1]), bool) if chosen is None else chosen
        chains.log_forward(
            *(bounds, factors.emits, factors.moves, *self.tables[:2], chosen, maximize),
            *(self.beliefs, self.predicted, self.totals),
        )
        self.totals += self.tables.shifts(factors)
        self.logs = np.add.reduceat(self.totals, bounds[:-1])

    def backward(
        self, weights: np.ndarray, emits: np.ndarray, emitted: np.ndarray, moved: np.ndarray
    ) -> None:
        """Add the chains' weighted posteriors to the rows `emits` of `emitted`, and to `moved`."""
        chains.log_backward(
            *(self.factors.bounds, emits, self.factors.moves, self.tables.move),
            *(self.beliefs, self.predicted, weights, emitted, moved),
        )


class Likelihood:
    """The forward pass on probabilities. Chains in which underflow could matter run on logs.

    It holds until the same thread runs the same factors again.

    Attributes
    ----------
    logs : ndarray of shape (n_sequences, n_static)
        The log-probability of each sequence with each combination of the static states.
    totals : ndarray of shape (n_sequences, n_copies)
        That of each sequence, for each of the vectors that are side by side.
    """

    def __init__(self, factors: Factors, values: np.ndarray) -> None:
        self.factors, self._tables = factors, Tables.of(factors, values, linear=True)
        bounds, shape = factors.bounds, (factors.bounds[-1], factors.n_static, factors.n_states)
        self._kept = factors.scratch("beliefs", *shape), factors.scratch("predicted", *shape)
        self.logs = np.empty((len(bounds) - 1, shape[1]))
        chains.forward(
            *(bounds, factors.emits, factors.moves, *self._tables),
            *(*self._kept, *np.empty((2, shape[1])), self.logs),
        )
        self._again, self._exact = np.isnan(self.logs), None
        if self._again.any():
            self._exact = LogPass(factors, values, self._again)
            self.logs[self._again] = self._exact.logs[self._again]
        self._by_copy = self.logs.reshape(len(self.logs), factors.n_copies, -1)
        self.totals = np.logaddexp.reduce(self._by_copy, axis=2)

    def flows(self, seeds: np.ndarray, out: np.ndarray) -> np.ndarray:
        """Give the gradient of ``seeds @ totals`` by the flat vector of logs, in `out`."""
        factors, tables = self.factors, self._tables
        weights = shares(self._by_copy, self.totals).reshape(len(seeds), -1)
        weights *= seeds[:, None] * (weights > _NEGLIGIBLE)
        # The backward pass reads no emission, so their flows take their place.
        emitted, flows, n_lanes = tables.emit, out, padded(factors.n_states)
        moved = np.zeros((*tables.move.shape[:3], n_lanes))
        emitted[:], flows[:] = 0, 0
        if self._exact:
            self._exact.backward(weights * self._again, factors.emits, emitted, moved)
            weights[self._again] = 0
        chains.backward(
            *(factors.bounds, factors.emits, factors.moves, tables.move),
            *(*self._kept, weights, np.zeros((factors.n_static, n_lanes)), np.empty(n_lanes)),
            *(emitted, moved),
        )
        n = factors.first.bases.shape[1]
        moved = np.ascontiguousarray(moved[..., : factors.n_states])
        by_pair = moved.reshape(len(moved), factors.n_static, factors.n_states**2)
        chains.scatter(emitted[:n], *factors.first[:2], flows)
        chains.scatter(emitted[n:], *factors.emission[:2], flows)
        chains.scatter(by_pair, *factors.transition[:2], flows)
        return flows


def shares(logs: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Give the posterior of each sequence's chains, or zeros if it is impossible."""
    return np.exp(logs - np.where(totals > -np.inf, totals, 0)[..., None])
