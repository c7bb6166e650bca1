"""Averaging a regression over the states that the gaps of its cases may hide.

Each combination of states moves a case's sums. Where those are log-odds, a move multiplies each
state's probability by a factor. So it costs a division, and no logs, to try one more combination.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from skbk._base.jit import kernel

#: Log-odds that move by less than this cannot make a product of two factors overflow.
MAX_TILT = 150.0


@dataclass(frozen=True)
class Copies:
    """The combinations of states with which cases count. Those with like gaps share a *pattern*.

    Attributes
    ----------
    patterns : ndarray of int, of shape (n_cases,)
    firsts : ndarray of int, of shape (n_patterns + 1,)
        Where the combinations of each pattern begin. Each has at least one.
    changes : array, dense or sparse, of shape (n_combinations, n_rows_of_values)
        What each adds to the design of a case.
    logs : ndarray of shape (n_combinations,)
        The log-probability of each.
    """

    patterns: np.ndarray
    firsts: np.ndarray
    changes: Any
    logs: np.ndarray

    @cached_property
    def turned(self) -> Any:
        """The transpose of `changes`, which takes long to make if it is sparse."""
        return self.changes.T

    @cached_property
    def examples(self) -> np.ndarray:
        """For each combination, a case that has it."""
        cases = np.zeros(len(self.firsts) - 1, dtype=int)
        cases[self.patterns] = np.arange(len(self.patterns))
        return cases.repeat(np.diff(self.firsts))

    @cached_property
    def counts(self) -> np.ndarray:
        """The number of copies of each case."""
        return np.diff(self.firsts)[self.patterns]

    @cached_property
    def listed(self) -> tuple[np.ndarray, np.ndarray]:
        """The case and the combination of every copy."""
        cases, numbers = ranges(self.counts)
        return cases, self.firsts[self.patterns][cases] + numbers

    def of_cases(self, array: np.ndarray) -> np.ndarray:
        """Add up the copies of each case, along the last axis."""
        return np.add.reduceat(array, self.counts.cumsum() - self.counts, axis=-1)

    def of_combinations(self, array: np.ndarray) -> np.ndarray:
        """Add up the copies that have each combination, along the last axis."""
        lines = array.reshape(-1, array.shape[-1])
        sums = [np.bincount(self.listed[1], line, len(self.logs)) for line in lines]
        return np.reshape(sums, (*array.shape[:-1], -1))

    @cached_property
    def runs(self) -> np.ndarray:
        """For neighbours with one pattern, the range of their cases and of their combinations."""
        starts = np.flatnonzero(np.diff(self.patterns, prepend=-1, append=-1))
        own = self.patterns[starts[:-1]]
        ends = starts[:-1], starts[1:], self.firsts[own], self.firsts[own + 1]
        # Loops over unsigned indices need no check for negative ones, and so become vectors.
        return np.column_stack(ends).astype(np.uint64)


def ranges(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Count from 0 up to each of `counts`; give the position of the count, and the number."""
    owners = np.arange(len(counts)).repeat(counts)
    return owners, np.arange(len(owners)) - (counts.cumsum() - counts).repeat(counts)


def tilted(
    copies: Copies, logs: np.ndarray, moves: np.ndarray
) -> tuple[np.ndarray, Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]]:
    """Average distributions over the moves of their logs, and pull flows back to both.

    `logs` has the shape (n_chains, n_entries, n_states, n_cases), and `moves` the shape
    (n_chains, n_states, n_combinations).
    """
    shares, factors = (np.exp(array, order="C") for array in (logs, moves))
    given, ratios = (shares, factors, np.exp(copies.logs), copies.runs), np.zeros(logs.shape)
    _tilt(*given, ratios)

    def pull(flows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        by_log, by_move = np.array(flows, order="C"), np.zeros(moves.shape)
        _pull(*given, by_log / ratios, by_log, by_move)
        return by_log, by_move

    return logs + np.log(ratios), pull


@kernel
def _tilt(
    shares: np.ndarray, factors: np.ndarray, weights: np.ndarray, runs: np.ndarray, out: np.ndarray
) -> None:
    """Give the mean factor by which each probability changes."""
    n_chains, n_entries, n_states, n_cases = shares.shape
    sums = np.empty(n_cases)
    for line in range(n_chains * n_entries):
        chain, entry = divmod(line, n_entries)
        old, moved, ratios = shares[chain, entry], factors[chain], out[chain, entry]
        for run in range(len(runs)):
            cases = range(runs[run, 0], runs[run, 1])
            for c in range(runs[run, 2], runs[run, 3]):
                for i in cases:
                    sums[i] = old[0, i] * moved[0, c]
                for k in range(1, n_states):
                    for i in cases:
                        sums[i] += old[k, i] * moved[k, c]
                for i in cases:
                    sums[i] = weights[c] / sums[i]
                for k in range(n_states):
                    for i in cases:
                        ratios[k, i] += sums[i] * moved[k, c]


@kernel
def _pull(
    shares: np.ndarray,
    factors: np.ndarray,
    weights: np.ndarray,
    runs: np.ndarray,
    by_ratio: np.ndarray,
    by_log: np.ndarray,
    by_move: np.ndarray,
) -> None:
    n_chains, n_entries, n_states, n_cases = shares.shape
    inverses, flows = np.empty(n_cases), np.empty(n_cases)
    for line in range(n_chains * n_entries):
        chain, entry = divmod(line, n_entries)
        old, moved = shares[chain, entry], factors[chain]
        slopes, of_logs = by_ratio[chain, entry], by_log[chain, entry]
        for run in range(len(runs)):
            cases = range(runs[run, 0], runs[run, 1])
            for c in range(runs[run, 2], runs[run, 3]):
                for i in cases:
                    inverses[i], flows[i] = old[0, i] * moved[0, c], slopes[0, i] * moved[0, c]
                for k in range(1, n_states):
                    for i in cases:
                        inverses[i] += old[k, i] * moved[k, c]
                        flows[i] += slopes[k, i] * moved[k, c]
                for i in cases:
                    inverses[i] = 1 / inverses[i]
                for k in range(n_states):
                    factor, total = weights[c] * moved[k, c], 0.0
                    for i in cases:
                        part, lost = factor * inverses[i], flows[i] * inverses[i] * old[k, i]
                        of_logs[k, i] -= part * lost
                        total += part * (slopes[k, i] - lost)
                    by_move[chain, k, c] += total
