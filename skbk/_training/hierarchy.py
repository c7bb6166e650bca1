"""The hierarchical prior of unknown tables with a hidden variable, and coordinates to sample it in.

One such table may be nearly a function, the next mostly noise, and a third may favour one state
whatever its parents are. Few rows do not say which, and intervals that assume one answer are too
narrow. So the log of each pseudo-count gets a sum of normal *effects*, drawn with the tables.

A Dirichlet row is gamma variables over their sum. The log of one has a wall above, and below a tail
as long as one over its pseudo-count. The coordinates here undo both for any pseudo-count, so that
chains need not creep through a funnel. They change how fast chains mix, not what they draw.
"""

from collections.abc import Callable

import numpy as np
import scipy.sparse
from scipy.special import digamma, gammaln

from skbk._training.objective import Objective

#: The sd of each effect. One is shared by all tables, and each table has one of its own: machines
#: and bodies differ by about ten times in their noise, and so do the parts of each. One for each
#: state lets rows agree that it is rare, and one for each state under each state of a parent lets
#: rows that no case reached resemble their neighbours.
SPREADS = {"shared": 1.0, "table": 1.0, "state": 1.0, "parent": 0.7}
#: The log of a gamma variable is stretched below this, where its density is nearly a power.
_KNEE = -1.5
#: An effect is pinned down by about this much for each entry that the rows reach.
_INFORMATION = 4.0
#: No drawn probability has a lower log, since products of several would underflow.
_FLOOR = -50.0


class Hierarchy:
    """The `free` tables that have this prior, as a function of a point for each chain.

    `counts` has the real and imagined rows behind each number at the peak.

    Attributes
    ----------
    weights : ndarray of int
        The weights of those tables.
    size : int
        The length of a point: a coordinate for each entry, and then one for each effect.
    """

    def __init__(
        self, objective: Objective, peak: np.ndarray, counts: np.ndarray, free: np.ndarray
    ) -> None:
        parameters, seen = objective.parameters, objective.rows.observed()
        prior = objective.imagined.counts - objective.replace(hidden_alpha=0.0).imagined.counts
        moving = parameters.weights_of(objective.hidden) & free
        names = [
            name
            for part in parameters.parts
            for name, weights in zip(part.names, part.group.weights)
            if moving[part.weights][weights].any()
            and not seen.issuperset((name, *parameters.network[name].parents))
            and prior[parameters.span(name)].min() > 0
        ]
        self.weights, self.size = np.flatnonzero(parameters.weights_of(names)), 0
        if not names:
            return
        numbers = np.r_[tuple(map(parameters.span, names))]
        supports = [parameters.structure.slots[name][0].possible for name in names]
        lengths = np.concatenate([possible.sum(axis=-1) for possible in supports], axis=None)
        self._lengths = lengths[lengths > 0]
        self._firsts = np.cumsum(self._lengths) - self._lengths
        self._prior, self._level = prior[numbers], self._log_sums(peak[None, self.weights])

        # Hidden states are only guessed, so n expected rows pin a row down as √n real ones do.
        expected = np.maximum(counts[numbers] - self._prior, 0)
        worth = self._spread((1 + self._sums(expected)) ** -0.5)
        self._counts, self._knee = worth * expected, _KNEE + np.log(worth)
        self._design = _design(supports)
        self._transposed = self._design.T.tocsr()
        reached = self._transposed.power(2) @ (self._counts / (1 + self._counts))
        self._scales, self.size = (1 + _INFORMATION * reached) ** -0.5, sum(self._design.shape)

    def __call__(
        self, points: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, Callable[[np.ndarray], np.ndarray]]:
        """Give the weights, what to add to the objective there, and the sum's gradient.

        The addition puts this prior in the place of the objective's own. The gradient is a
        function of the objective's slope in the weights.
        """
        if not self.size:
            return points, np.zeros(len(points)), lambda slope: slope
        y, effects = points[:, : len(self._prior)], self._scales * points[:, len(self._prior) :]
        # With pseudo-counts a and counts n, v is about the log of a gamma variable of shape
        # b = a + n + 1. Stretching its lower tail gives x, the log of one of shape a + n.
        a = self._prior * np.exp((self._design @ effects.T).T)
        b = a + self._counts + 1
        root = np.sqrt(b)
        v = np.log(b) + y / root
        tail = np.logaddexp(0, self._knee - v)
        bend = -np.expm1(-tail)
        x, stretch = v - tail / a, 1 + bend / a
        log_sums = self._log_sums(x)
        logs = x - self._spread(log_sums)
        floored = np.maximum(logs, _FLOOR)
        # A row's sum is free, and gets the gamma distribution that makes its entries independent.
        sums, total_a, total_n = np.exp(log_sums), self._sums(a), self._sums(self._counts)
        of_entries = a * x - gammaln(a) + np.log(stretch / root) - self._prior * floored
        of_rows = total_n * log_sums - sums + gammaln(total_a) - gammaln(total_a + total_n)
        value = of_entries.sum(axis=1) + of_rows.sum(axis=1) - np.square(effects).sum(axis=1) / 2

        def pull(slope: np.ndarray) -> np.ndarray:
            slope = (slope - self._prior) * (logs > _FLOOR)
            by_x = slope + a + np.exp(logs) * self._spread(total_n - sums - self._sums(slope))
            by_v = by_x * stretch - bend * (1 - bend) / (a + bend)
            by_a = x - digamma(a) + self._spread(digamma(total_a) - digamma(total_a + total_n))
            by_a += (by_v * (1 - y / root / 2) - 0.5) / b
            by_log_a = a * by_a + by_x * tail / a - bend / (a + bend)
            by_effects = (self._transposed @ by_log_a.T).T - effects
            return np.hstack([by_v / root, self._scales * by_effects])

        return floored + self._spread(self._level), value, pull

    def _sums(self, entries: np.ndarray) -> np.ndarray:
        return np.add.reduceat(entries, self._firsts, axis=-1)

    def _spread(self, rows: np.ndarray) -> np.ndarray:
        return rows.repeat(self._lengths, axis=-1)

    def _log_sums(self, logs: np.ndarray) -> np.ndarray:
        top = np.maximum.reduceat(logs, self._firsts, axis=-1)
        return top + np.log(self._sums(np.exp(logs - self._spread(top))))


def _design(supports: list[np.ndarray]) -> scipy.sparse.csr_array:
    """Give the matrix from standard normal effects to the log-factor of each possible entry."""

    def effect(kind: str, groups: np.ndarray) -> scipy.sparse.coo_array:
        places = np.arange(len(groups)), np.unique(groups, return_inverse=True)[1]
        return scipy.sparse.coo_array((np.full(len(groups), SPREADS[kind]), places))

    blocks = []
    for possible in supports:
        *parents, states = np.nonzero(possible)
        pairs = (effect("parent", parent * possible.shape[-1] + states) for parent in parents)
        own = effect("table", np.zeros_like(states)), effect("state", states)
        blocks.append(scipy.sparse.hstack([*own, *pairs]))
    tables = scipy.sparse.block_diag(blocks)
    shared = effect("shared", np.zeros(tables.shape[0]))
    return scipy.sparse.csr_array(scipy.sparse.hstack([shared, tables]))
