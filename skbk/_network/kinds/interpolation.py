"""The design matrix of an additive model: each case as weights on knots, states and grids."""

from typing import Any, NamedTuple

import numpy as np

from skbk._base.jit import kernel
from skbk._network.kinds.reading import packed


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


def interpolate(axes: Axes, values: np.ndarray, shares: np.ndarray) -> Any:
    """Give the design. An empty cell is spread over its parent's rows by `shares`."""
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
                while last - low > 1:
                    middle = (low + last) // 2
                    low, last = (middle, last) if places[middle] <= value else (low, middle)
                onward = min(max((value - places[low]) / (places[last] - places[low]), 0.0), 1.0)
                rows[n], weights[n], rows[n + 1], weights[n + 1] = low, 1 - onward, last, onward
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
