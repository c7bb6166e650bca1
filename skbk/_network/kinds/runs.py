"""Sums, in logs, over runs of unequal lengths: a case's points, or what its gaps may hide."""

import math

import numpy as np

from skbk._base.jit import kernel
from skbk._network.kinds.group import Pull

#: A term at or below this counts as impossible.
_NOTHING = -1e299


def log_sums(logs: np.ndarray, weights: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, Pull]:
    """Add log-`weights` to `logs`, and sum the runs of `counts` terms along the last axis."""
    shares = np.add(logs, weights, order="C")
    totals = np.empty((*shares.shape[:-1], len(counts)))
    _normalise(shares.reshape(-1, shares.shape[-1]), counts, totals.reshape(-1, len(counts)))
    return totals, lambda flows: flows.repeat(counts, axis=-1) * shares


@kernel
def _normalise(terms: np.ndarray, counts: np.ndarray, totals: np.ndarray) -> None:
    """Turn each term into its share of its run."""
    for line in range(len(terms)):
        first, logs = 0, terms[line]
        for run in range(len(counts)):
            end, top, total = first + counts[run], logs[first], 0.0
            for i in range(first + 1, end):
                top = max(top, logs[i])
            for i in range(first, end):
                logs[i] = 1.0 if logs[i] == top else math.exp(logs[i] - top)
                total += logs[i]
            for i in range(first, end):
                logs[i] /= total
            total = top if total == 1 else top + math.log(total)
            totals[line, run], first = -math.inf if top <= _NOTHING else total, end
