"""One node's factor in each line of a table, from the arithmetic of its kind.

A table has a line for each name of some `Members`, and the row as its last axis.
"""

import contextlib
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from skbk._export.arrays import Combinations, replaced
from skbk._export.graph import ExportError
from skbk._export.loops import in_pieces, loop
from skbk._export.tensor import Array, Tensor, take
from skbk._inference.hybrid.members import Members, Reader
from skbk._network import Family, Knowledge
from skbk._network.kinds.links import FAR
from skbk._network.kinds.reading import FEW_PARENTS, MAX_COMBINATIONS, shares_of


@contextlib.contextmanager
def tracing(reader: Reader) -> Iterator[None]:
    """Refuse, by name, a kind whose code does what no graph can."""
    try:
        with np.errstate(all="ignore"):
            yield
    except ExportError:
        raise
    except Exception as error:
        raise ExportError(
            f"The {type(reader.knowledge).__name__} of {reader.family.name!r} cannot be exported: "
            f"{error}. Give that kind a method traced_density or traced_normal in plain NumPy."
        ) from error


def _is_current(knowledge: Knowledge, method: str, *others: str) -> bool:
    """Say whether a method is still right: no subclass has changed the others since."""
    for kind in type(knowledge).__mro__:
        if method in vars(kind) or not vars(kind).keys().isdisjoint(others):
            return method in vars(kind)
    return False


def is_normal(reader: Reader) -> bool:
    """Say whether the node's density follows from its mean and sd."""
    current = _is_current(reader.knowledge, "normal", "given_density", "log_density")
    return reader.continuous and reader.is_normal and current and not reader.is_exact


def cell_of(reader: Reader, table: Array) -> Any:
    """Number each line's combination of the states of the parents that have axes."""
    shape = reader.family.shape[: len(reader.axes)]
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    return (np.array(strides, float) @ take(table, reader.axes)).astype(np.int64)


def normal_logs(warped: Any, mean: Any, sd: Any) -> Any:
    """Give a normal log-density, less what is the same for any mean and sd."""
    return -np.square(np.clip((warped - mean) / sd, -FAR, FAR)) / 2 - np.log(sd)


def normal(members: Members, reader: Reader, table: Array) -> list[Array]:
    """Give the mean and the sd in each line. A gap in a discrete parent counts as noise."""
    reader = _all_read(members, reader)
    with tracing(reader):
        both = _normal(reader, take(table, reader.read).T)
    return [_own_cell(reader, table, numbers.T[:, None])[0] for numbers in both]


def line_logs(members: Members, reader: Reader, table: Array, steps: Any = None) -> Array:
    """Give the factor in each line: of each state, or in one line, of the value.

    `steps` says how far rounding may have moved each cell, if the written digits do not.
    """
    whole = _all_read(members, reader)
    values = take(table, whole.read)
    if steps is not None and reader.is_known:
        with tracing(reader):
            rounded = values.T, take(steps, reader.read).T
            logs = _flat(reader.family, reader.knowledge.rounded_density(reader.family, *rounded))
    else:
        logs = _summed(whole, reader.family, values)
    n_states = len(reader.family.child.states) or 1
    return _own_cell(whole, table, logs.reshape(len(logs) // n_states, n_states, -1))


def cell_logs(members: Members, reader: Reader, table: Array) -> Array:
    """Give the factor for every combination of the states that have axes, in a line for each."""
    if not len(reader.read) and not (len(reader.axes) and reader.knowledge.reads_states):
        logs = reader.knowledge.given_density(reader.family, np.zeros((1, 0)))
        return np.zeros_like(table[:1]) + logs.reshape(-1, 1)
    if not (len(reader.axes) and reader.knowledge.reads_states):
        return _summed(reader, reader.family, take(table, reader.read))
    shape = reader.family.shape[: len(reader.axes)]
    states, n_cells = np.indices(shape).reshape(len(shape), -1, 1), math.prod(shape)
    copies = replaced(
        table[:, None] + np.zeros((n_cells, 1)), reader.axes, np.zeros_like(table[0]) + states
    )
    logs = line_logs(members, reader, copies.reshape(len(table), -1))
    return logs.reshape(len(logs), n_cells, -1).transpose(1, 0, 2).reshape(n_cells * len(logs), -1)


def _all_read(members: Members, reader: Reader) -> Reader:
    """Take the axes away from the discrete parents, if the kind can read their states."""
    if not (len(reader.axes) and reader.knowledge.reads_states):
        return reader
    axes = ((members.names[line], None) for line in reader.axes)
    family = reader.family._replace(inputs=(*reader.family.inputs, *axes))
    read = np.array([members.columns[v.name] for v in family.read])
    return reader._replace(family=family, read=read, axes=reader.axes[:0])


def _own_cell(reader: Reader, table: Array, by_cell: Array) -> Array:
    """Pick each line's own from numbers of shape (n_cells, n_numbers, n_lines)."""
    if not len(reader.axes):
        return by_cell[0]
    cells = cell_of(reader, table) + np.zeros((1, by_cell.shape[1], 1), np.int64)
    return np.take_along_axis(by_cell, cells, 0)[0]


def _flat(family: Family, logs: Any) -> Array:
    if not (isinstance(logs, Tensor) and logs.shape == (0, *family.shape)):
        raise TypeError("its result does not follow from the row's values")
    return logs.reshape(0, math.prod(family.shape)).T


def _normal(reader: Reader, values: Array) -> list[Array]:
    """Give the mean and the sd, each of shape (n_lines, n_cells)."""
    knowledge, family = reader[:2]
    current = _is_current(knowledge, "traced_normal", "normal")
    if len(reader.read) == 1:
        both = knowledge.normal(family, np.zeros((1, 1)))
    else:
        both = (knowledge.traced_normal if current else knowledge.normal)(family, values)
    blank = np.zeros((0, *family.shape), like=values)
    return [_flat(family, blank + numbers).T for numbers in both]


def _logs(reader: Reader, values: Array) -> Array:
    """Give the factor from a line for each member that is read."""
    knowledge, family = reader[:2]
    with tracing(reader):
        if is_normal(reader):
            warp, there = knowledge.warps(family)[-1], ~np.isnan(values[-1])
            mean, sd = (numbers.T for numbers in _normal(reader, values.T))
            logs = normal_logs(warp(np.where(there, values[-1], warp.centre)), mean, sd)
            return np.where(there, np.where(np.isnan(logs), -np.inf, logs), 0.0)
        current = _is_current(knowledge, "traced_density", "given_density", "log_density")
        density = knowledge.traced_density if current else knowledge.given_density
        return _flat(family, density(family, values.T))


def _summed(reader: Reader, stated: Family, values: Array) -> Array:
    """Give `_logs`, with the gaps in discrete parents summed out as `reading.Reader` does it.

    Only the inputs of the `stated` family can have gaps.
    """
    family, inputs = reader.family, dict(stated.inputs)
    every = shares_of(family, np.zeros((0, len(family.read))))
    if not (shares := {j: some for j, some in every.items() if family.read[j].name in inputs}):
        return _logs(reader, values)
    lines, sizes = list(shares), np.array([[len(some)] for some in shares.values()])
    counts = np.where(np.isnan(take(values, lines)), sizes, 1)
    if (most := math.prod(sizes.ravel().tolist())) > FEW_PARENTS:
        counts, most = _affordable(counts), MAX_COMBINATIONS
    with np.errstate(divide="ignore"):
        log_shares = np.log(np.concatenate(list(shares.values())))
    origins = np.cumsum(sizes)[:, None] - sizes

    def of_rows(rows: Array) -> Array:
        some, copies = take(values, rows, 1), Combinations(take(counts, rows, 1))

        def of_copies(chosen: Array) -> Array:
            rows, states = take(copies.rows, chosen), copies.states(chosen)
            table, summed = take(some, rows, 1), take(copies.counts, rows, 1) > 1
            weights = np.where(summed, take(log_shares, states + origins), 0.0).sum(axis=0)
            table = replaced(table, lines, np.where(summed, states, take(table, lines)))
            return _logs(reader, table) + weights

        return copies.log_sum(in_pieces(copies.rows.length(0), of_copies))

    # Few rows come near the most combinations.
    return in_pieces(values.length(1), of_rows, most * math.prod(family.shape) // 16)


def _affordable(counts: Array) -> Array:
    """Go through each row's gaps, and keep those with which it stays within the limit."""

    def step(number: Array, kept: Array) -> Array:
        own = take(counts, number)
        own = np.where(kept[-1] * own <= MAX_COMBINATIONS, own, 1)
        # The last line is the product so far.
        lines = np.arange(len(kept))[:, None]
        return kept * np.where((lines == number) | (lines == len(counts)), own, 1)

    first = np.full((len(counts) + 1, 0), 1, like=counts)
    return loop(counts.length(0), step, first)[:-1]
