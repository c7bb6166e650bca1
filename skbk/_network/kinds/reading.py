"""Reading a regression's parents from the cases, with the gaps in discrete ones summed out.

A case counts once for each combination of the states that its gaps may hide. Its other parents are
added up only once, unless a gap interacts with them.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from skbk._network.kinds.copies import Copies, ranges
from skbk._network.kinds.group import Pull
from skbk._network.kinds.links import Inputs, Layout, factor_logs
from skbk._network.kinds.runs import log_sums
from skbk._network.variables import Family

#: A case's gaps are summed out up to this many combinations, and further ones are taken as noise.
MAX_COMBINATIONS = 256
#: With no more combinations than this in all, every gap is summed out.
FEW_PARENTS = 2048
#: What is added to the count of each state that a gap may hide, so that none is ruled out.
UNSEEN = 0.5
#: The numbers that are in memory at once, for the combinations of some cases.
_MAX_CELLS = 2**23
#: Up to this many cells a design is dense, since a sparse product takes longer to start.
MAX_DENSE_CELLS = 2**16


class Cases(NamedTuple):
    """The values of the parents that are read, and the distribution of each discrete one."""

    values: np.ndarray
    shares: dict[int, np.ndarray]


class Reader:
    """Computes one node's factor for some cases, from any values of its regression.

    `levels` has the first row of the values for each discrete column that interacts with no other.
    """

    def __init__(
        self,
        layout: Layout,
        read: Callable[[Cases], Inputs],
        family: Family,
        values: np.ndarray,
        levels: Mapping[int, int],
    ) -> None:
        self.layout, self.read, self.values, self.levels = layout, read, values, levels
        self.shares = shares_of(family, values)
        self._summed = np.zeros_like(values, dtype=bool)
        counts, lines = np.ones((2, len(values)), dtype=int)
        few = math.prod(map(len, self.shares.values())) * family.n_points <= FEW_PARENTS
        for column, shares in self.shares.items():
            if (empty := np.isnan(values[:, column])).any():
                empty &= few or counts * len(shares) * family.n_points <= MAX_COMBINATIONS
                self._summed[:, column] = empty
                counts[empty] *= len(shares)
                lines[empty] *= 1 if column in levels else len(shares)
        sizes = 2 * (lines * values.shape[1] + counts * (2 + math.prod(family.shape)))
        self._pieces = [slice(None)]
        if self._summed.any() and sizes.sum() > _MAX_CELLS:
            firsts = np.flatnonzero(np.diff(np.cumsum(sizes) // _MAX_CELLS, prepend=-1))
            self._pieces = list(map(slice, firsts, [*firsts[1:], len(values)]))
        self._whole = self._prepare(self._pieces[0]) if len(self._pieces) == 1 else None

    def __call__(self, flat: np.ndarray) -> tuple[np.ndarray, Pull]:
        """Give the logs, of shape (n_chains, n_entries, n_cases)."""
        if self._whole is not None:
            return self._logs(flat, *self._whole)

        def piece(rows: slice) -> tuple[np.ndarray, Pull]:
            return self._logs(flat, *self._prepare(rows))

        logs = np.concatenate([piece(rows)[0] for rows in self._pieces], axis=-1)
        return logs, lambda flows: np.sum(
            [piece(r)[1](flows[..., r]) for r in self._pieces], axis=0
        )

    @property
    def stackable(self) -> Inputs | None:
        """The inputs, if they are one dense design with nothing to sum out."""
        inputs, counts, _ = self._whole or (None, None, None)
        plain = inputs and counts is None and inputs.gaps is None and inputs.copies is None
        return inputs if inputs and plain and isinstance(inputs.design, np.ndarray) else None

    def _prepare(self, rows: slice) -> tuple[Inputs, np.ndarray | None, np.ndarray]:
        """Give the inputs; and where gaps interact, each case's number of lines and their logs."""
        values, summed = self.values[rows], self._summed[rows]
        counts, logs, copies = None, np.zeros(0), None
        firsts = np.full(values.shape[1], -1)
        firsts[list(self.levels)] = list(self.levels.values())
        if len(self.levels) < len(self.shares) and (paired := summed & (firsts < 0)).any():
            cases, logs, (lines, columns, states) = _combinations(paired, self.shares)
            values, summed, counts = values[cases], (summed & ~paired)[cases], np.bincount(cases)
            values[lines, columns] = states
        if summed.any():
            copies = _copies(summed, np.isnan(values), self.shares, firsts, self.layout.shape[0])
            values = np.where(summed, 0, values)
        return self.read(Cases(values, self.shares))._replace(copies=copies), counts, logs

    def _logs(
        self, flat: np.ndarray, inputs: Inputs, counts: np.ndarray | None, weights: np.ndarray
    ) -> tuple[np.ndarray, Pull]:
        logs, pull = factor_logs(self.layout, inputs, flat)
        if counts is None:
            return logs, pull
        sums, spread = log_sums(logs, weights, counts)
        return sums, lambda flows: pull(spread(flows))


def _combinations(
    gaps: np.ndarray, shares: Mapping[int, np.ndarray]
) -> tuple[np.ndarray, np.ndarray, tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """List the possible combinations of the states that the marked cells of each line may hide.

    Gives the line and the log-probability of each; and the combination, column and state of every
    cell that is filled.
    """
    used = np.flatnonzero(gaps.any(axis=0)).tolist()
    gaps, possible = gaps[:, used], [np.flatnonzero(shares[column]) for column in used]
    sizes = np.array([len(states) for states in possible])
    strides = np.where(gaps, sizes, 1).cumprod(axis=1)
    owners, numbers = ranges(strides[:, -1])
    filled, columns = np.nonzero(gaps[owners])
    digits = numbers[filled] * sizes[columns] // strides[owners[filled], columns] % sizes[columns]
    places = (sizes.cumsum() - sizes)[columns] + digits
    logs = np.log(np.concatenate([shares[c][states] for c, states in zip(used, possible)]))
    cells = filled, np.take(used, columns), np.concatenate(possible)[places]
    return owners, np.bincount(filled, logs[places], len(owners)), cells


def _copies(
    summed: np.ndarray,
    empty: np.ndarray,
    shares: Mapping[int, np.ndarray],
    firsts: np.ndarray,
    n_rows: int,
) -> Copies:
    """List the changes to cases that have their first states in the cells that are `summed`."""
    keys = summed.view(np.uint8) + empty
    # The points of one row lie side by side, so most cases need no sorting.
    is_new = np.append(True, (keys[1:] != keys[:-1]).any(axis=1))
    words = np.ascontiguousarray(keys[is_new]).view(f"V{keys.shape[1]}").ravel()
    _, examples, patterns = np.unique(words, return_index=True, return_inverse=True)
    owners, logs, (filled, columns, states) = _combinations(summed[is_new][examples], shares)
    rows = np.column_stack([firsts[columns] + states, firsts[columns]])[states > 0].ravel()
    starts = 2 * np.searchsorted(filled[states > 0], np.arange(len(owners) + 1))
    changes = packed(np.tile([1.0, -1.0], len(rows) // 2), rows, starts, n_rows)
    ends = np.append(0, np.bincount(owners).cumsum())
    return Copies(patterns[is_new.cumsum() - 1], ends, changes, logs)


def shares_of(family: Family, values: np.ndarray) -> dict[int, np.ndarray]:
    """Give the distribution of each discrete column: the network's, or else that in the cases."""
    found, inputs = {}, dict(family.inputs)
    for column, variable in enumerate(family.read if family.inputs else ()):
        if not variable.continuous:
            shares = np.array(inputs[variable.name] or ())
            if not len(shares):
                codes = values[~np.isnan(values[:, column]), column].astype(int)
                shares = np.bincount(codes, minlength=len(variable.states)) + UNSEEN
            found[column] = shares / shares.sum()
    return found


def all_read(
    family: Family, values: np.ndarray, combinations: np.ndarray, cases: np.ndarray
) -> tuple[Family, np.ndarray]:
    """Give cases, each with a combination of the parents that have axes, as if all were read."""
    spanned = [v for v in family.discrete if v is not family.child]
    columns = dict(zip(family.read, values[cases].T))
    if spanned:
        columns |= dict(zip(spanned, np.unravel_index(combinations, family.shape[: len(spanned)])))
    whole = family._replace(inputs=(*family.inputs, *((v.name, None) for v in spanned)))
    return whole, np.reshape([columns[v] for v in whole.read], (-1, len(cases))).T.astype(float)


def design_matrix(rows: np.ndarray, weights: np.ndarray, n_rows: int) -> Any:
    """Put each case's `weights` at its `rows` of the values; both have a line for each case."""
    return packed(weights.ravel(), rows.ravel(), np.arange(len(rows) + 1) * rows.shape[1], n_rows)


def packed(weights: np.ndarray, rows: np.ndarray, starts: np.ndarray, n_rows: int) -> Any:
    """Do the same for flat arrays, in which each case's entries begin at its place in `starts`."""
    shape = len(starts) - 1, n_rows
    if math.prod(shape) > MAX_DENSE_CELLS:
        return scipy.sparse.csr_array((weights, rows, starts), shape)
    places = rows + (n_rows * np.arange(shape[0])).repeat(starts[1:] - starts[:-1])
    return np.bincount(places, weights, math.prod(shape)).reshape(shape).astype(float)


def with_means(design: Any, empty: np.ndarray, means: np.ndarray) -> Any:
    """Add, for each empty cell, its parent's line of `means`."""
    if scipy.sparse.issparse(design):
        return design + scipy.sparse.csr_array(empty) @ scipy.sparse.csr_array(means)
    return design + empty @ means
