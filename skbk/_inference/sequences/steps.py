"""Sequences as evidence: a row for every step, skipped ones too, in order."""

from typing import NamedTuple

import numpy as np

from skbk._base.messages import abridged
from skbk._compiler import Query
from skbk._inference.evidence import Evidence
from skbk._network import DynamicNetwork
from skbk._network.dynamic import present, previous


class Steps(NamedTuple):
    """Sequence `s` has the rows from ``bounds[s]`` up to ``bounds[s + 1]``.

    A static variable has the same value in all the rows of a sequence.
    """

    evidence: Evidence
    bounds: np.ndarray

    @property
    def lengths(self) -> np.ndarray:
        return np.diff(self.bounds)

    @property
    def later_rows(self) -> np.ndarray:
        """The rows that are not the first of their sequence."""
        return np.delete(np.arange(self.bounds[-1]), self.bounds[:-1])

    def take(self, sequences: np.ndarray | slice) -> "Steps":
        """Keep some sequences."""
        lengths = self.lengths[sequences]
        bounds = np.append(0, np.cumsum(lengths))
        shifts = (self.bounds[:-1][sequences] - bounds[:-1]).repeat(lengths)
        return Steps(self.evidence.take(np.arange(bounds[-1]) + shifts), bounds)

    def query(self, asked: tuple[str, ...] = ()) -> Query:
        """Describe the columns. One that is asked about is never simply read."""
        return self.evidence.query(asked=asked)._replace(
            complete=self.evidence.complete().difference(asked)
        )

    def first(self, template: DynamicNetwork) -> Evidence:
        """Give the first steps, named as in the network of two."""
        return _as_earlier(self.evidence.take(self.bounds[:-1]), template, True)

    def later(self, template: DynamicNetwork) -> Evidence:
        """Give the other steps, each beside the one before."""
        rows = self.later_rows
        before = _as_earlier(self.evidence.take(rows - 1), template, False)
        return self.evidence.take(rows).beside(before)

    def paired(self, template: DynamicNetwork) -> Evidence:
        """Give every step beside the one before, and a first step beside itself."""
        rows = np.arange(self.bounds[-1])
        rows[self.later_rows] -= 1
        return self.evidence.beside(_as_earlier(self.evidence.take(rows), template, False))


def only(evidence: Evidence, names: set[str]) -> Evidence:
    """Keep some of the columns."""
    columns, continuous = (
        {name: i for i, name in enumerate(some) if name in names}
        for some in (evidence.columns, evidence.continuous)
    )
    codes, values = evidence.codes[[*columns.values()]], evidence.values[[*continuous.values()]]
    return Evidence(tuple(columns), tuple(continuous), (), codes, values, values[:0])


def _as_earlier(evidence: Evidence, template: DynamicNetwork, static: bool) -> Evidence:
    repeating = set(template.repeating)
    evidence = evidence if static else only(evidence, repeating)
    columns, continuous = (
        tuple(previous(name) if name in repeating else name for name in some)
        for some in (evidence.columns, evidence.continuous)
    )
    return evidence._replace(columns=columns, continuous=continuous)


def with_carried(
    later: Evidence, carried: dict[str, list[str]], parents: dict[str, tuple[str, ...]]
) -> Evidence:
    """Refuse to carry an unknown number into a step, unless nothing there depends on it.

    That is so if its readers are empty measurements. Any number can then stand in for it.
    """
    values = later.values.copy()
    columns = dict(zip(later.continuous, values))
    inner = {parent for some in parents.values() for parent in some}
    for name, readers in carried.items():
        empty = np.isnan(columns[name]) if name in columns else None
        if empty is not None and not empty.any():
            continue
        idle = all(r in columns and r not in inner for r in readers)
        if empty is None or not (idle and np.isnan([columns[r][empty] for r in readers]).all()):
            fault = "has no column" if empty is None else "has a gap or a skipped step"
            raise ValueError(
                f"The continuous variable {present(name)!r} {fault}, and {abridged(readers)} in a "
                "later step depends on it. An unknown number cannot be carried from step to step. "
                "Fill it in, give it Bins([...]), or use the plain network that unroll gives. If "
                "it is static, put it in the first row, since filtering does not look ahead."
            )
        columns[name][empty] = 0
    return later._replace(values=values)
