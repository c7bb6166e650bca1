"""What is known about each row of a batch, and the circuit that suits it."""

import functools
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from skbk._compiler import Plan, Query, Structure, estimate_cost
from skbk._network import Family

#: A plan that allows gaps is used up to this many products a row, or in all.
_CHEAP_ROW, _CHEAP_JOB = 20_000, 50_000_000
#: The same where continuous gaps are integrated out, since each entry of that is an exponential.
_CHEAP_BLOCKS = 2_000
#: Sibling leaves are tallied from this many on, below this share of filled cells, at which a tally
#: costs about what the tape does. A tally holds a number for each cell and state of the parents.
_MANY_SIBLINGS, _MOSTLY_EMPTY, _FEW_PARENT_STATES = 32, 0.1, 64
#: About this many rows tell that share.
_ROWS_LOOKED_AT = 256


class Evidence(NamedTuple):
    """Observations by variable name. In every array the last axis is the row.

    Attributes
    ----------
    columns, codes : tuple of str, and ndarray of int16
        Discrete variables, and the position of each one's state, or -1.
    continuous, values : tuple of str, and ndarray
        Continuous variables, and their values, or NaN.
    soft, log_likelihoods : tuple of str, and ndarray
        Variables with soft evidence, and a log-likelihood for each state of each in turn.
    """

    columns: tuple[str, ...]
    continuous: tuple[str, ...]
    soft: tuple[str, ...]
    codes: np.ndarray
    values: np.ndarray
    log_likelihoods: np.ndarray

    @classmethod
    def of_codes(cls, columns: Sequence[str], codes: np.ndarray) -> "Evidence":
        """Observe discrete variables only."""
        nothing = np.zeros((0, codes.shape[1]))
        return cls(tuple(columns), (), (), codes.astype(np.int16, copy=False), nothing, nothing)

    @classmethod
    def blank(cls, n_rows: int) -> "Evidence":
        """Observe nothing."""
        return cls.of_codes((), np.zeros((0, n_rows)))

    @property
    def n_rows(self) -> int:
        return self.codes.shape[1]

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.columns, *self.continuous, *self.soft)

    @property
    def arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.codes, self.values, self.log_likelihoods

    def with_arrays(self, arrays: Sequence[np.ndarray]) -> "Evidence":
        """Observe the same variables in other rows."""
        return Evidence(self.columns, self.continuous, self.soft, *arrays)

    def take(self, rows: np.ndarray | slice) -> "Evidence":
        """Keep some rows."""
        if isinstance(rows, slice):
            return self.with_arrays([array[:, rows] for array in self.arrays])
        # Indexing would scatter each variable's cells over the whole array.
        rows = np.arange(self.n_rows)[rows]
        return self.with_arrays([array.take(rows, axis=1) for array in self.arrays])

    def then(self, other: "Evidence") -> "Evidence":
        """Append more rows of the same variables."""
        return self.with_arrays([np.hstack(pair) for pair in zip(self.arrays, other.arrays)])

    def beside(self, other: "Evidence") -> "Evidence":
        """Add other variables of the same rows."""
        arrays = (np.vstack(pair) for pair in zip(self.arrays, other.arrays))
        names = (self.columns + other.columns, self.continuous + other.continuous)
        return Evidence(*names, self.soft + other.soft, *arrays)

    def emptied(self) -> "Evidence":
        """Give the same shape with every cell empty."""
        empty = (np.full_like(a, nothing) for a, nothing in zip(self.arrays, (-1, np.nan, 0)))
        return self.with_arrays(list(empty))

    def query(self, **question: Any) -> Query:
        """Ask a question of rows like these, allowing gaps in any discrete column."""
        return Query(
            self.columns, frozenset(), self.continuous, self.soft, gaps=self.gaps(), **question
        )

    def gaps(self) -> frozenset[str]:
        """Name the continuous columns that have gaps."""
        if not self.continuous:
            return frozenset()
        return frozenset(itertools.compress(self.continuous, np.isnan(self.values).any(axis=1)))

    def complete(self) -> frozenset[str]:
        """Name the discrete columns that have no gaps."""
        lowest = self.codes.min(axis=1, initial=0).tolist()
        return frozenset(name for name, code in zip(self.columns, lowest) if code >= 0)

    def family_values(self, family: Family, densities: bool = True) -> np.ndarray:
        """Give a column for each member of a family that is read, parents first.

        Without `densities` a continuous child is left empty, so it explains nothing.
        """
        members = [variable.name for variable in family.read]
        is_given, lines = not densities and family.child.continuous, _lines(self.continuous)
        if not is_given and -1 not in (found := [lines.get(name, -1) for name in members]):
            chosen = slice(found[0], found[0] + 1) if len(found) == 1 else np.array(found, int)
            return np.array(self.values[chosen].T, float, order="C")
        values, discrete = np.full((self.n_rows, len(members)), np.nan), _lines(self.columns)
        for position, name in enumerate(members[: len(members) - is_given]):
            if name in lines:
                values[:, position] = self.values[lines[name]]
            elif name in discrete:
                codes = self.codes[discrete[name]]
                values[:, position] = np.where(codes < 0, np.nan, codes)
        return values


@functools.lru_cache(16)
def _lines(names: tuple[str, ...]) -> dict[str, int]:
    return {name: line for line, name in enumerate(names)}


def choose_query(structure: Structure, evidence: Evidence, n_runs: int, **question: Any) -> Query:
    """Decide which columns to promise complete, for a job of about `n_runs` rows.

    Complete columns are indexed and not summed over, which can make any network cheap. But gaps
    differ from batch to batch, so the plan that allows them is kept while it is affordable.
    """
    query, complete = evidence.query(**question), evidence.complete()
    if query.gaps:
        query = query._replace(gaps=query.gaps & structure.inner)
        anywhere = query._replace(gaps=structure.continuous & structure.inner)
        if query.gaps and estimate_cost(structure, anywhere) <= _CHEAP_BLOCKS:
            query = anywhere
    if not query.maximize:
        query = query._replace(tallied=_mostly_empty(structure, evidence, query))
    if not complete:
        return query
    # Leaves are cheap either way, so they get two plans and not one for each pattern of gaps.
    leaves = frozenset(query.columns) - structure.inner
    general = query._replace(complete=leaves if leaves <= complete else frozenset())
    if complete.isdisjoint(structure.inner):
        return general
    cost = estimate_cost(structure, query)
    if cost <= (_CHEAP_BLOCKS if query.gaps else _CHEAP_ROW) or cost * n_runs <= _CHEAP_JOB:
        return query
    indexed = query._replace(complete=complete)
    return indexed if 2 * estimate_cost(structure, indexed) < cost else general


def _mostly_empty(
    structure: Structure, evidence: Evidence, query: Query
) -> tuple[tuple[str, ...], ...]:
    """Find the large groups of sibling leaves that are cheaper to read cell by cell."""
    found = []
    for group in (group for group in structure.siblings if len(group) >= _MANY_SIBLINGS):
        elsewhere = {query.target, *query.asked, *query.soft}
        lines = {name: line for line, name in enumerate(evidence.columns) if name not in elsewhere}
        names = tuple(name for name in group if name in lines)
        n_parent_states = math.prod(structure.slots[group[0]][0].possible.shape[:-1])
        if len(names) >= _MANY_SIBLINGS and n_parent_states <= _FEW_PARENT_STATES:
            codes = evidence.codes[:, :: evidence.n_rows // _ROWS_LOOKED_AT + 1]
            cells = codes[[lines[name] for name in names]]
            if np.count_nonzero(cells >= 0) < _MOSTLY_EMPTY * cells.size:
                found.append(names)
    return tuple(found)


def row_inputs(plan: Plan, evidence: Evidence, logs: Mapping[str, np.ndarray]) -> np.ndarray:
    """Stack the log-values that a plan takes from each row; `logs` has each node's."""
    blocks = (sum(logs[name] for name in port.owners) for port in plan.densities)
    columns = (np.reshape(block, (evidence.n_rows, -1)).T for block in blocks)
    return np.concatenate([evidence.log_likelihoods, *columns])


def constraint_evidence(structure: Structure, evidence: Evidence) -> Evidence:
    """Give the rows on which to evaluate the probability that the constraints hold.

    That is one blank row, unless a constrained variable descends from continuous inputs: the
    constraints then condition the network given each row's inputs.
    """
    inputs = set(structure.exogenous) & set(evidence.continuous)
    if not inputs:
        return Evidence.blank(1)
    chosen = [i for i, name in enumerate(evidence.continuous) if name in inputs]
    names = tuple(evidence.continuous[i] for i in chosen)
    return Evidence.blank(evidence.n_rows)._replace(
        continuous=names, values=evidence.values[chosen]
    )
