"""The means and sds of many normal nodes at once.

Most are straight in their parents. What `normal` gives at the origin, with `slopes` and `warps`,
says all about those, and they share a few operators however many they are.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from skbk._export import factors
from skbk._export.arrays import sparse_matrix, times
from skbk._export.scales import Scales
from skbk._export.tensor import Array, Tensor, take
from skbk._inference.hybrid.members import Members, Reader


def slopes_of(reader: Reader) -> np.ndarray | None:
    """Give a continuous node's slopes, of shape (n_cells, n_continuous_parents)."""
    n_cells, n_parents = math.prod(reader.family.shape), len(reader.parents)
    slopes = reader.knowledge.slopes(reader.family) if n_parents else np.zeros(0)
    if slopes is None:
        return None
    return np.broadcast_to(slopes, (*reader.family.shape, n_parents)).reshape(n_cells, n_parents)


def is_lines(reader: Reader) -> bool:
    """Say whether `Normals` can take a node."""
    return factors.is_normal(reader) and not reader.family.inputs and slopes_of(reader) is not None


def cells_of(readers: Sequence[Reader], table: Array) -> Any:
    """Give `factors.cell_of`, in a line for each node; or in one column of zeros."""
    entries = [
        (math.prod(reader.family.shape[axis + 1 :]), line, column)
        for line, reader in enumerate(readers)
        for axis, column in enumerate(reader.axes)
    ]
    if not entries:
        return np.zeros((len(readers), 1), np.int64)
    values, rows, columns = np.transpose(entries)
    strides = sparse_matrix(values, rows, columns, (len(readers), len(table)))
    return times(strides, np.where(np.isnan(table), 0.0, table)).astype(np.int64)


class Normals:
    """Nodes for which `is_lines` holds.

    Attributes
    ----------
    firsts : ndarray
        Where each node's cells begin, and the last ones end.
    sds : ndarray of shape (n_cells,)
    """

    def __init__(self, readers: Sequence[Reader]) -> None:
        self.readers, self._read = readers, dict[tuple[int, Any], int]()
        self.firsts = np.cumsum([0, *(math.prod(reader.family.shape) for reader in readers)])
        self._own, normals, edges = [], [], []
        for reader, first in zip(readers, self.firsts):
            knowledge, family = reader[:2]
            warps, slopes = knowledge.warps(family), slopes_of(reader)
            assert slopes is not None
            places = [
                self._read.setdefault(key, len(self._read)) for key in zip(reader.read, warps)
            ]
            both = knowledge.normal(family, np.array([[warp.centre for warp in warps]]))
            normals.append([np.broadcast_to(x, (1, *family.shape)).ravel() for x in both])
            cells, parents = np.indices(slopes.shape).reshape(2, -1)
            edges.append((slopes.ravel(), first + cells, np.take(places, parents)))
            self._own.append(places[-1])
        self._intercepts, self.sds = np.hstack(normals)
        values, rows, columns = map(np.concatenate, zip(*edges))
        self._slopes = sparse_matrix(values, rows, columns, (len(self.sds), len(self._read)))

    def __call__(self, table: Array) -> tuple[Array, Any]:
        """Give each node's value on its scale, and each cell's mean. A gap is at its origin."""
        lines, warps = zip(*self._read)
        centres, shifts = np.array([(warp.centre, warp.shift) for warp in warps]).T[..., None]
        values = take(table, lines)
        values = np.where(np.isnan(values), centres, np.clip(values, -1e150, 1e150))
        warped, means = (
            Scales(warps)(values, np.arange(len(warps))[:, None]),
            self._intercepts[:, None],
        )
        if self._slopes.nnz:
            means = means + times(self._slopes, warped - shifts)
        return take(warped, self._own), means

    def cell_logs(self, table: Array) -> Array:
        """Give the log-density in each cell; 0 where the node is empty."""
        (own, means), nodes = self(table), np.arange(len(self.readers)).repeat(np.diff(self.firsts))
        logs = factors.normal_logs(take(own, nodes), means, self.sds[:, None])
        there = ~np.isnan(take(table, [reader.column for reader in self.readers]))
        return logs * take(there.astype(float), nodes)


def in_each_line(members: Members, readers: Sequence[Reader], table: Array) -> list[Any]:
    """Give the values on their scales, the means and the sds, with a line for each node.

    An empty continuous value is at its origin.
    """
    alike = [reader for reader in readers if is_lines(reader)]
    parts, others = [], [reader for reader in readers if not is_lines(reader)]
    if alike:
        normals = Normals(alike)
        (own, means), cells = normals(table), normals.firsts[:-1, None] + cells_of(alike, table)
        if all(isinstance(x, Tensor) for x in (cells, means)):
            means = np.take_along_axis(means, cells, 0)
        elif isinstance(cells, Tensor):
            means = take(means[:, 0], cells)
        blank = np.zeros_like(own)
        parts.append([own, blank + means, blank + take(normals.sds, cells)])
    if others:
        centres = np.full((len(table), 1), np.nan)
        centres[: len(members.warps), 0] = [warp.centre for warp in members.warps]
        table = np.where(np.isnan(table), centres, table)
    for reader in others:
        own = members.warps[reader.column](table[reader.column])
        parts.append([x[None] for x in (own, *factors.normal(members, reader, table))])
    order = np.argsort([reader.column for reader in (*alike, *others)])
    return [take(np.concatenate(some), order) for some in zip(*parts)]
