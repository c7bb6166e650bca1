"""A test of stated tables against rows that may have gaps and hidden variables.

A row's probability is linear in each table. So one gradient for each row gives its probability
under any other values of any one table, as a ratio to that under the stated values.

Rows are taken in turn, each predicted by a table estimated from those before it. The product of
their ratios is an *e-value*: if the stated tables are right its mean is one, whatever the estimate
and however few the rows, so it passes 1/p with probability at most p. The mean of several
e-values is another.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from skbk._base.jit import kernel

#: The estimates are renewed whenever the rows have grown by this factor, by this many EM steps.
_GROWTH = 1.2
_N_STEPS = 4


class Usage(NamedTuple):
    """How each row of data uses each table entry, listed by row and then by table row.

    Attributes
    ----------
    row, entry : ndarray of int
        Which row and which entry.
    flow : ndarray
        The posterior probability that the row uses the entry.
    slope : ndarray
        The derivative, by the entry, of the row's ratio.
    """

    row: np.ndarray
    entry: np.ndarray
    flow: np.ndarray
    slope: np.ndarray

    @classmethod
    def empty(cls) -> "Usage":
        """List nothing."""
        return cls(*np.zeros((2, 0), dtype=int), *np.zeros((2, 0)))

    def take(self, chosen: np.ndarray) -> "Usage":
        """Keep some of the list."""
        return Usage(*(array[chosen] for array in self))


class Outcome(NamedTuple):
    """The log e-value of each unit; for each entry its estimate and expected count.

    Attributes
    ----------
    counts, rejected : ndarray
        The counts among the rows, and among the imagined cases that the constraints ruled out.
    """

    log_e: np.ndarray
    estimates: np.ndarray
    counts: np.ndarray
    rejected: np.ndarray


def sequential_test(
    data: Usage,
    normaliser: Usage,
    n_rows: int,
    table_row: np.ndarray,
    unit: np.ndarray,
    pseudo_counts: np.ndarray,
) -> Outcome:
    """Test each unit on its own, with all others as stated.

    Parameters
    ----------
    data, normaliser : Usage
        For the probability of each row, and for that of the constraints, which divides it.
    table_row, unit : ndarray of int
        For each entry, the rising numbers of its row and of the rows that are freed with it.
    pseudo_counts : ndarray
        The Dirichlet prior of the estimates.
    """
    starts = np.flatnonzero(np.diff(table_row, prepend=-1))

    def normalised(counts: np.ndarray) -> np.ndarray:
        return counts / np.add.reduceat(counts, starts)[table_row]

    above, below = _Ratios.of(data, unit), _Ratios.of(normaliser, unit)
    log_e, estimates = np.zeros(unit[-1] + 1), normalised(pseudo_counts)
    counts = rejected = np.zeros_like(estimates)
    for start, stop in _blocks(n_rows):
        for ratios, sign in ((above.rows(start, stop), 1), (below.rows(start, stop), -1)):
            log_e += sign * np.bincount(ratios.unit, np.log(ratios.at(estimates)[0]), len(log_e))
        seen, constraints = above.rows(0, stop), below.rows(0, stop)
        for _ in range(_N_STEPS):
            counts = estimates * seen.at(estimates)[1]
            if len(constraints.row):
                slopes = constraints.at(estimates)[1]
                rejected = estimates * (np.maximum.reduceat(slopes, starts)[table_row] - slopes)
            estimates = normalised(counts + rejected + pseudo_counts)
    return Outcome(log_e, estimates, counts, rejected)


class _Ratios(NamedTuple):
    """The ratio of each row of data under each unit that it uses, as a linear function.

    `bounds` has the range of each among the entries and slopes of `usage`.
    """

    usage: Usage
    row: np.ndarray
    unit: np.ndarray
    constants: np.ndarray
    bounds: np.ndarray

    @classmethod
    def of(cls, usage: Usage, unit: np.ndarray) -> "_Ratios":
        units = unit[usage.entry]
        firsts = np.flatnonzero(np.diff(usage.row, prepend=-1) | np.diff(units, prepend=-1))
        constants = np.maximum(1 - np.add.reduceat(usage.flow, firsts), 0)
        bounds = np.column_stack([firsts, np.append(firsts, len(units))[1:]])
        return cls(usage, usage.row[firsts], units[firsts], constants, bounds)

    def rows(self, start: int, stop: int) -> "_Ratios":
        part = slice(*self.row.searchsorted([start, stop]))
        return _Ratios(self.usage, *(array[part] for array in self[1:]))

    def at(self, estimates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the ratios, and the gradient of the sum of their logs."""
        found = self.constants.copy(), np.zeros(len(estimates))
        _add_terms(self.bounds, self.usage.entry, self.usage.slope, estimates, *found)
        return found


@kernel
def _add_terms(
    bounds: np.ndarray,
    entries: np.ndarray,
    slopes: np.ndarray,
    estimates: np.ndarray,
    ratios: np.ndarray,
    gradient: np.ndarray,
) -> None:
    for i in range(len(ratios)):
        for term in range(bounds[i, 0], bounds[i, 1]):
            ratios[i] += slopes[term] * estimates[entries[term]]
        inverse = 1 / ratios[i]
        for term in range(bounds[i, 0], bounds[i, 1]):
            gradient[entries[term]] += slopes[term] * inverse


def _blocks(n_rows: int) -> Iterator[tuple[int, int]]:
    start = 0
    while start < n_rows:
        yield start, (start := min(int(start * _GROWTH) + 1, n_rows))
