"""Sparse products, sums of logs and ragged copies. The last axis of a tensor is the row."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from skbk._export.functions import filled
from skbk._export.tensor import Array, Tensor, take, tensor_among

#: Stands in for the log of zero where that is subtracted.
LOWEST = -1e300
#: A sparse matrix is stored whole if it is this small, or has at most this many cells for each
#: entry. A matrix product is then the quicker.
_SMALL, _FILLED = 2**10, 16


def arange(n: Any) -> Any:
    """Give `numpy.arange`, also of a length that the graph finds."""
    return n.op("Range", 0, n, 1, shape=[0]) if isinstance(n, Tensor) else np.arange(n)


def whole_quotient(a: Any, b: Any) -> Array:
    """Divide whole numbers that are not negative, and round down."""
    if not (isinstance(a, Tensor) or isinstance(b, Tensor)):
        return a // b
    return tensor_among([a, b]).op("Div", a, b, shape=np.broadcast_shapes(np.shape(a), np.shape(b)))


def reshaped(x: Array, shape: Sequence[Array]) -> Array:
    """Reshape to lengths of which some are tensors."""
    lengths = np.concatenate([n[None] if isinstance(n, Tensor) else [n] for n in shape])
    return x.op("Reshape", x, lengths, shape=[0 if isinstance(n, Tensor) else n for n in shape])


def where_true(marks: Array) -> Array:
    """Give `numpy.flatnonzero`."""
    return marks.op("NonZero", marks, shape=(1, 0), dtype=np.int64)[0]


def scattered(base: Array, positions: Array, values: Any, how: str, axis: int = -1) -> Array:
    """Combine values with some cells of `base` along an axis; `how` is "add", "max" or "none"."""
    positions = (
        positions
        if positions.shape == values.shape
        else np.zeros_like(values).astype(np.int64) + positions
    )
    return base.op("ScatterElements", base, positions, values, axis=axis, reduction=how)


def log_sum(logs: Any, axis: int) -> Any:
    """Add numbers that are given as logs."""
    top = logs.max(axis=axis)
    shifted = logs - np.expand_dims(np.maximum(top, LOWEST), axis)
    with np.errstate(divide="ignore"):
        return np.log(np.exp(shifted).sum(axis=axis)) + top


def by_segment(bounds: np.ndarray, total: Callable[[np.ndarray, Any], Any]) -> Any:
    """Reduce the runs of a list that lie between `bounds`, those of like length together.

    `total` takes positions in the list, with a line for each run, and a mask of the real ones among
    those, or None if all are. It gives a result for each line.
    """
    lengths = np.diff(bounds)
    sizes, parts, order = np.ceil(np.log2(np.maximum(lengths, 1))), [], []
    for size in np.unique(sizes):
        runs = np.flatnonzero(sizes == size)
        steps = np.arange(max(lengths[runs].max(), 1))
        real = steps < lengths[runs, None]
        parts.append(total((bounds[runs, None] + steps) * real, None if real.all() else real))
        order.append(runs)
    return take(np.concatenate(parts), np.argsort(np.concatenate(order)))


def times(matrix: sparse.csr_array, source: Any) -> Any:
    """Give ``matrix @ source``, for a source of finite numbers with two axes."""
    if not isinstance(source, Tensor):
        return matrix @ source
    if matrix.shape[0] * matrix.shape[1] <= max(_SMALL, _FILLED * matrix.nnz) or not matrix.nnz:
        return matrix.toarray() @ source

    def total(places: np.ndarray, real: Any) -> Any:
        weights = matrix.data[places] * (1.0 if real is None else real)
        if places.shape[1] == 1:
            return take(source, matrix.indices[places[:, 0]]) * weights
        return (take(source, matrix.indices[places]) * weights[..., None]).sum(axis=1)

    return by_segment(matrix.indptr, total)


def sparse_matrix(values: Any, rows: Any, columns: Any, shape: tuple[int, int]) -> sparse.csr_array:
    """Make a matrix whose pattern does not depend on which of the values are zero."""
    return sparse.csr_array((np.broadcast_to(values, np.shape(rows)) * 1.0, (rows, columns)), shape)


class Combinations:
    """Each row once for every combination of the states that some of its cells leave open.

    Parameters
    ----------
    counts : Array of int, of shape (n_columns, n_rows)
        The number of states of each open cell, and 1 for the others.

    Attributes
    ----------
    rows : Array
        The row of each copy.
    """

    def __init__(self, counts: Array) -> None:
        logs = np.cumsum(np.log(counts), axis=0)
        self.counts, products = counts, np.rint(np.exp(logs)).astype(np.int64)
        self._strides, totals = whole_quotient(products, counts), products[-1]
        self._firsts = np.cumsum(totals, axis=0) - totals
        marks = scattered(filled([totals.sum()], 0), self._firsts, np.ones_like(totals), "add")
        self.rows = np.cumsum(marks, axis=0) - 1

    def states(self, copies: Array) -> Array:
        """Give the state of each open cell in some of the copies, and 0 for the other cells."""
        rows = take(self.rows, copies)
        numbers = copies - take(self._firsts, rows)
        return whole_quotient(numbers, take(self._strides, rows, 1)) % take(self.counts, rows, 1)

    def log_sum(self, logs: Array) -> Array:
        """Add up each row's copies, in logs."""
        shape, rows = (
            [len(logs), self.counts.length(1)],
            np.zeros_like(logs).astype(np.int64) + self.rows,
        )
        top = scattered(filled(shape, LOWEST), rows, logs, "max")
        powers = np.exp(logs - take(top, self.rows, 1))
        return np.log(scattered(filled(shape, 0.0), rows, powers, "add")) + top


def replaced(table: Any, lines: Any, new: Any) -> Any:
    """Give a table with others in the place of some of its lines."""
    order = np.arange(len(table))
    order[list(lines)] = len(table) + np.arange(len(lines))
    return take(np.concatenate([table, new]), order)


def either(marks: Sequence[Any]) -> Any:
    return functools.reduce(np.bitwise_or, marks)
