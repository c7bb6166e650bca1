"""The design matrix of an additive model: each case as weights on knots, states and grids."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from skbk._base.jit import kernel, subroutine
from skbk._network.kinds.reading import MAX_DENSE_CELLS, packed


class Axes(NamedTuple):
    """Where the parents that are read, and their pairs, lie among the rows of the values.

    Attributes
    ----------
    parents : ndarray of int, of shape (n_parents, 3)
        The first row of each, the end of its rows, and its number of points in a pair's grid.
    pairs : ndarray of int, of shape (n_pairs, 3)
        The two parents of each, and its first row.
    places, on_grid : ndarray of shape (n_rows,)
        The knot or the state's position that a row is for, and where that falls on the grid.
    """

    parents: np.ndarray
    pairs: np.ndarray
    places: np.ndarray
    on_grid: np.ndarray

    def of_pairs(self, pairs: np.ndarray, *others: int) -> tuple["Axes", np.ndarray]:
        """Keep some of the `pairs`, their parents and some `others`; also list who is kept."""
        kept = np.union1d(pairs[:, :2], np.array(others, dtype=int))
        pairs = np.column_stack([np.searchsorted(kept, pairs[:, :2]), pairs[:, 2]])
        return self._replace(parents=self.parents[kept], pairs=pairs), kept


class Terms(NamedTuple):
    """The sums of an additive model, in cases that have a line of values for every parent.

    Attributes
    ----------
    intercepts, matrix : ndarray
        What each sum starts from, and the model's values.
    """

    axes: Axes
    shares: np.ndarray
    intercepts: np.ndarray
    matrix: np.ndarray

    def whole(self, lines: np.ndarray) -> np.ndarray:
        """Give the sums, of shape (n_cases, n_sums)."""
        return self.intercepts + self._sum(self.axes, lines)

    def changes(self, parent: int, lines: np.ndarray, tried: np.ndarray) -> np.ndarray:
        """Give what other values of one parent add to them, of shape (n_cases, n_tried, ...)."""
        pairs = self.axes.pairs
        axes, kept = self.axes.of_pairs(pairs[(pairs[:, :2] == parent).any(axis=1)], parent)
        cases = lines[kept, :, None].repeat(1 + tried.shape[1], axis=2)
        cases[kept == parent, :, 1:] = tried
        sums = self._sum(axes, cases.reshape(len(kept), -1)).reshape(*cases.shape[1:], -1)
        return sums[:, 1:] - sums[:, :1]

    def _sum(self, axes: Axes, lines: np.ndarray) -> np.ndarray:
        return interpolate(axes, lines.T, self.shares) @ self.matrix


def interpolate(axes: Axes, values: np.ndarray, shares: np.ndarray) -> Any:
    """Give the design. An empty cell is spread over its parent's rows by `shares`."""
    is_large = len(values) * len(shares) > MAX_DENSE_CELLS
    return (LazyDesign if is_large else _written)(axes, values, shares)


class LazyDesign:
    """A sparse design that is written out only for a gradient, which a prediction does not need."""

    ndim = 2

    def __init__(self, axes: Axes, values: np.ndarray, shares: np.ndarray) -> None:
        self.shape, self._given = (len(values), len(shares)), (axes, values, shares)

    @cached_property
    def written(self) -> Any:
        return _written(*self._given)

    @cached_property
    def T(self) -> Any:
        return self.written.T

    def __matmul__(self, matrix: np.ndarray) -> np.ndarray:
        if "written" in vars(self):
            return self.written @ matrix
        axes, values, shares = self._given
        product = np.zeros((len(values), matrix.shape[1]))
        if len(axes.pairs):
            some, paired = axes.of_pairs(axes.pairs)
            product += _written(some, values[:, paired], shares) @ matrix
        lines, matrix = (np.require(array, float, ["C", "W"]) for array in (values.T, matrix))
        _add_effects(axes.parents, axes.places, lines, shares, matrix, product)
        return product


def _written(axes: Axes, values: np.ndarray, shares: np.ndarray) -> Any:
    empty, (first, end, n_points) = np.isnan(values), axes.parents.T
    size = 2 * values.size + empty.sum(axis=0) @ (end - first)
    if len(axes.pairs):
        touched = np.maximum(empty * n_points, np.minimum(n_points, 3))
        size += (touched[:, axes.pairs[:, 0]] * touched[:, axes.pairs[:, 1]]).sum()
    weights, rows, starts = (
        np.empty(size),
        np.empty(size, np.int64),
        np.zeros(len(values) + 1, np.int64),
    )
    sides = np.zeros((len(first), n_points.max(initial=0) + 1))
    _fill(*axes, np.array(values, order="C"), shares, sides, weights, rows, starts)
    return packed(weights[: starts[-1]], rows[: starts[-1]], starts, len(shares))


def interpolate_densely(axes: Axes, lines: Any, shares: np.ndarray | None) -> Any:
    """Give the same design, transposed, in plain NumPy, from a line of values for each parent.

    Without `shares` there are no gaps. A row's weight rises to 1 at its knot, and falls as the
    next one's rises.
    """
    size, (firsts, ends, n_points) = len(axes.places), axes.parents.T
    owners, used, inner = np.zeros(size, int), np.zeros((size, 1)), np.zeros((size, 1))
    for i, (first, end) in enumerate(zip(firsts, ends)):
        owners[first:end], used[first:end], inner[first + 1 : end] = i, 1, 1
    before = np.roll(axes.places, 1)[:, None]
    widths = np.where(inner, axes.places[:, None] - before, 1)
    empty = np.isnan(lines)
    values = (lines if shares is None else np.where(empty, 0.0, lines))[owners]
    risen = np.clip((values - before) / widths, used - inner, used)
    design = risen - risen[np.roll(np.arange(size), -1)] * np.roll(inner, -1)
    if shares is not None:
        design = design + (empty * 1.0)[owners] * (shares[:, None] * used - design)
    if not len(axes.pairs):
        return design
    hats = [
        np.maximum(1 - np.abs(axes.on_grid - np.arange(n)[:, None]), 0) * used.T * (owners == i)
        for i, n in enumerate(n_points)
    ]
    sides, starts = np.vstack(hats) @ design, np.cumsum(n_points) - n_points
    cells, on_grids = np.zeros((2, size), int), np.zeros((size, 1))
    for i, j, first in axes.pairs:
        grid = np.indices((n_points[i], n_points[j])).reshape(2, -1) + starts[[i, j], None]
        cells[:, first : first + grid.shape[1]], on_grids[first : first + grid.shape[1]] = grid, 1
    return design + sides[cells[0]] * sides[cells[1]] * on_grids


@subroutine
def _locate(places: np.ndarray, first: int, last: int, value: float) -> tuple[int, float]:
    """Give the knot below a value, and how far the value is on the way to the next."""
    low, size = first, last - first
    while size > 1:
        half = size // 2
        low, size = low + half * (places[low + half] <= value), size - half
    return low, min(max((value - places[low]) / (places[low + 1] - places[low]), 0.0), 1.0)


@kernel
def _add_effects(
    parents: np.ndarray,
    places: np.ndarray,
    lines: np.ndarray,
    shares: np.ndarray,
    matrix: np.ndarray,
    product: np.ndarray,
) -> None:
    """Add the effect of each parent that is in no pair."""
    for i in range(len(parents)):
        first, last, line, start = parents[i, 0], parents[i, 1] - 1, lines[i], 0
        while start < len(line) and not parents[i, 2]:
            # The points of one row share most of their values.
            value, end = line[start], start + 1
            while end < len(line) and line[end] == value:
                end += 1
            is_spread = np.isnan(value) or first == last
            low, onward = (first, 0.0) if is_spread else _locate(places, first, last, value)
            for j in range(matrix.shape[1]):
                effect = 0.0
                if is_spread:
                    for row in range(first, last + 1):
                        effect += shares[row] * matrix[row, j]
                else:
                    effect = (1 - onward) * matrix[low, j] + onward * matrix[low + 1, j]
                for case in range(start, end):
                    product[case, j] += effect
            start = end


@kernel
def _fill(
    parents: np.ndarray,
    pairs: np.ndarray,
    places: np.ndarray,
    on_grid: np.ndarray,
    values: np.ndarray,
    shares: np.ndarray,
    sides: np.ndarray,
    weights: np.ndarray,
    rows: np.ndarray,
    starts: np.ndarray,
) -> None:
    n = 0
    for case in range(len(values)):
        for i in range(len(parents)):
            value, low, last, mark = values[case, i], parents[i, 0], parents[i, 1] - 1, n
            if np.isnan(value) or low == last:
                for row in range(low, last + 1):
                    rows[n], weights[n], n = row, shares[row], n + 1
            else:
                low, onward = _locate(places, low, last, value)
                rows[n], weights[n], rows[n + 1], weights[n + 1] = low, 1 - onward, low + 1, onward
                n += 2
            for point in range(parents[i, 2]):
                sides[i, point] = 0
            for entry in range(mark, n if parents[i, 2] else mark):
                point = int(on_grid[rows[entry]])
                onward = on_grid[rows[entry]] - point
                sides[i, point] += weights[entry] * (1 - onward)
                sides[i, point + 1] += weights[entry] * onward
        for pair in range(len(pairs)):
            i, j = pairs[pair, 0], pairs[pair, 1]
            for a in range(parents[i, 2]):
                for b in range(parents[j, 2] if sides[i, a] else 0):
                    if sides[j, b]:
                        rows[n] = pairs[pair, 2] + a * parents[j, 2] + b
                        weights[n], n = sides[i, a] * sides[j, b], n + 1
        starts[case + 1] = n
