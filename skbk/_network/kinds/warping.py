"""Choosing the scales on which a family's measurements are read.

A few dozen warps are tried, and each is judged by how probable it makes the column in the user's
units, given the parents. So a column that is skewed only because its parents are stays straight.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtr

from skbk._network.kinds.moments import Moments, quantiles, robust_units
from skbk._network.kinds.reading import design_matrix
from skbk._network.kinds.warp import STRAIGHT, Warp
from skbk._network.variables import Family

#: A warp must gain this much in log-probability, and this much more for each row. Normal columns
#: then stay straight about 99 times in 100, and so do large ones that are only slightly off.
_LEAST_GAIN, _LEAST_GAIN_OF_ROW = 5.0, 0.01
_MIN_ROWS, _MIN_VALUES, _MAX_ROWS = 12, 6, 2000
#: In spreads: how far beyond the column's end a logarithm starts, and where a tail does.
_BEYOND, _WIDTHS = (0.02, 0.1, 0.3, 1.0, 3.0), (0.3, 1.0, 3.0)
#: The ranks around which tails are tried.
_MIDDLES = np.array([0.1, 0.5, 0.9])
#: No start or width is below this over the number of rows. A sharper warp would follow single
#: rows, and magnify every error in the tail.
_SHARPEST = 12.0
#: A warp must keep the column's mean to within a standard error, or this many sds. A pile of zeros
#: would otherwise pass for a sign of long tails, and halve or double it.
_LEAST_SLACK = 0.02
#: Values need not count in that mean beyond this many times the range of the middle nine tenths.
_WILD = 3.0
#: The prior variances that are tried for standardised coefficients, in units of the noise's.
_RIDGES = 10.0 ** np.arange(-2, 7)
#: Each combination of states has this many imagined rows with the variance of all.
_POOLING = 4.0
#: With more continuous parents than this, all are warped or none.
_MAX_TRIED = 8
_MAX_COLUMNS = 300


class Rows(NamedTuple):
    """A measurement in rising order, with what explains it.

    Attributes
    ----------
    design : ndarray of shape (n_rows, n_columns)
        Columns that add to its mean.
    cells : ndarray of int
        Rows with different numbers have a mean, coefficients and an sd of their own.
    """

    column: np.ndarray
    weights: np.ndarray
    design: np.ndarray
    cells: np.ndarray


def choose_warp(column: np.ndarray, sample_weight: np.ndarray) -> Warp:
    """Give the scale on which a column with gaps is most nearly normal."""
    rows = _usable(column[:, None], sample_weight)
    nothing = np.zeros((len(rows), 0))
    return _best(Rows(column[rows], sample_weight[rows], nothing, 0 * rows))[0]


def choose_warps(
    family: Family,
    columns: np.ndarray,
    sample_weight: np.ndarray,
    by_cell: bool,
    offered: Sequence[Warp] | None = None,
) -> tuple[Warp, ...]:
    """Give the scale of each continuous parent, and then of the variable.

    `columns` has one for each member, with the positions of states. If `by_cell`, each combination
    of states has its own regression. If scales are `offered` for the parents, each may be read on
    that one, or where it is straight, on that of its own column. A warped variable must take every
    offer that is not straight: the exponential of a long tail has no mean.
    """
    continuous = [j for j, v in enumerate(family.parents) if v.continuous]
    straight = (STRAIGHT,) * len(continuous)
    needed = tuple(offered or straight)
    if len(rows := _usable(columns, sample_weight)) < _MIN_ROWS:
        # A hidden state may be what makes a column look skewed, but a normal value cannot be.
        if not continuous:
            return (STRAIGHT,)
        rest = family.with_discrete_parents()
        (own,) = choose_warps(rest, np.delete(columns, continuous, 1), sample_weight, True)
        return (*(needed if own.width else straight), own)
    columns_of_states = [j for j, v in enumerate(family.parents) if v.states]
    states, weights = columns[rows][:, columns_of_states].astype(int).T, sample_weight[rows]
    if by_cell and states.size:
        cells = np.ravel_multi_index(states, states.max(axis=1) + 1)
        cells, levels = (np.bincount(cells) > 0).cumsum()[cells] - 1, []
    else:
        cells, levels = 0 * rows, [codes[:, None] == np.unique(codes) for codes in states]

    def judge(warps: tuple[Warp, ...]) -> tuple[float, tuple[Warp, ...]]:
        read = [warp(columns[rows, j])[:, None] for warp, j in zip(warps, continuous)]
        design = np.hstack([np.zeros((len(rows), 0)), *read, *levels])[:, :_MAX_COLUMNS]
        tame = all(warp.width or not need.width for warp, need in zip(warps, needed))
        warp, score = _best(Rows(columns[rows, -1], weights, design, cells), tame)
        n_chosen = sum(w != free for w, free in zip(warps, needed if warp.width else straight))
        cost = _least_gain(weights) * n_chosen**0.5
        return score - cost, (*warps, warp)

    others = (
        tuple(
            warp if warp.width else choose_warp(columns[:, j], sample_weight)
            for warp, j in zip(offered or (), continuous)
        )
        or straight
    )
    best = max(map(judge, dict.fromkeys([straight, needed, others])), key=lambda found: found[0])
    bent = [i for i, warp in enumerate(others) if warp.width]
    for i in bent if 1 < len(bent) <= _MAX_TRIED else ():
        *warps, _ = best[1]
        warps[i] = STRAIGHT if warps[i].width else others[i]
        best = max(best, judge(tuple(warps)), key=lambda found: found[0])
    return best[1]


def gentle_warp(column: np.ndarray, sample_weight: np.ndarray) -> Warp:
    """Give a scale that bends only in the tails of a column with gaps."""
    median, spread = robust_units(column, sample_weight)
    return Warp.through(median, median, max(_WIDTHS) * spread) if spread else STRAIGHT


def suits_bounds(warp: Warp, column: np.ndarray, bounds: np.ndarray, weights: np.ndarray) -> bool:
    """Say whether a warp still gains once the empty cells count that have a low and a high bound.

    What is left of a column that was cut off at a limit looks skewed, whether or not the whole is.
    """
    there = ~np.isnan(column)
    bounded = ~there & np.isfinite(bounds).any(axis=0)
    if not weights[bounded].any():
        return True

    def score(scale: Warp) -> float:
        mean, sd, _ = Moments.of(scale(column), weights)
        values, ends = ((scale(a) - mean) / sd for a in (column[there], bounds[:, bounded]))

        def loss(point: np.ndarray) -> float:
            shift, log_sd = point
            exact = np.square((values - shift) / np.exp(log_sd)) / 2 + log_sd
            low, high = ndtr((ends - shift) / np.exp(log_sd))
            return weights[there] @ exact - weights[bounded] @ np.log(high - low + 1e-300)

        slopes = weights[there] @ (scale.log_slope(column[there]) - np.log(sd) + 0 * values)
        simplex = {"initial_simplex": np.eye(3, 2)}
        return slopes - minimize(loss, [0, 0], method="Nelder-Mead", options=simplex).fun

    return bool(score(warp) - score(STRAIGHT) > _LEAST_GAIN)


def _usable(columns: np.ndarray, sample_weight: np.ndarray) -> np.ndarray:
    """Give the complete rows, or evenly many of them from the lowest value to the highest."""
    rows = np.flatnonzero(~np.isnan(columns.T.copy()).any(axis=0) & (sample_weight > 0))
    column = columns[rows, -1]
    order = np.argsort(column)
    if (np.diff(column[order]) == 0).any():
        # Only a stable sort, which is slower, orders ties alike on every machine.
        order = np.argsort(column, kind="stable")
    if len(rows) > _MAX_ROWS:
        order = order[np.linspace(0, len(rows) - 1, _MAX_ROWS).round().astype(int)]
    return rows[order]


def _least_gain(weights: np.ndarray) -> float:
    return _LEAST_GAIN + _LEAST_GAIN_OF_ROW * weights.sum()


def _best(rows: Rows, may_warp: bool = True) -> tuple[Warp, float]:
    """Give the best warp, and the log-probability of the column up to a constant."""
    column, weights = rows.column, rows.weights
    median, spread = robust_units(column, weights)
    if not spread:
        return STRAIGHT, 0.0
    standard = np.minimum(np.maximum((column - median) / spread, -1e50), 1e50)
    steps, total = standard[1:] - standard[:-1], weights.sum()
    gaps, places = steps[steps > 0], np.append(0, (steps > 0).cumsum())
    if not may_warp or len(gaps) + 1 < _MIN_VALUES or total < _MIN_ROWS:
        return STRAIGHT, float(_regress(rows, standard[None])[0][0])
    least, ends = _SHARPEST / total, ((standard[0], -1), (standard[-1], 1))
    starts = [(end + side * b, b / 4) for end, side in ends for b in _BEYOND if b >= least]
    middles = dict.fromkeys(quantiles(standard, weights, _MIDDLES).tolist())
    tails = [(middle, width) for middle in middles for width in _WIDTHS if width >= least]
    centres, widths = np.array([*starts, *tails]).T[..., None]
    # A value stands for all that round to it, or a narrow warp would gain without end on ties.
    gaps = np.minimum(np.concatenate([[1], gaps, [1]]), 1)
    halves = np.minimum(gaps[1:], gaps[:-1]) / 2
    warped = np.empty((1 + len(centres), len(column)))
    warped[0], apart = standard, warped[1:]
    np.subtract(standard, centres, out=apart)
    squares = np.maximum(np.square(apart), np.square(halves)[places])
    squares += np.square(widths)
    apart /= widths
    np.arcsinh(apart, out=apart)
    scores, fit = _regress(rows, warped)
    scores[1:] -= np.log(squares, out=squares) @ weights / 2 + _least_gain(weights)
    if len(better := np.flatnonzero(scores > scores[0])):
        fitted, variances = fit(better)
        rises = np.exp(np.minimum(variances, 100) / 2).take(rows.cells, axis=1)
        means = np.sinh(fitted) * rises @ weights / total
        implied = centres[better - 1, 0] + widths[better - 1, 0] * means
        scores[better[~_keeps_mean(implied, standard, weights)]] = -np.inf
    if not (best := int(scores.argmax())):
        return STRAIGHT, float(scores[0])
    centre, width = median + spread * centres[best - 1, 0], spread * widths[best - 1, 0]
    return Warp.through(median, centre, width), float(scores[best])


def _keeps_mean(implied: np.ndarray, column: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Mark the means that are near a rising column's, whether or not its wild values count."""
    distinct, shares = column[np.append(True, column[1:] > column[:-1])], weights / weights.sum()
    places = np.arange(len(distinct))
    (low, high), mean = np.interp([0.05, 0.95] * places[-1:], places, distinct), shares @ column
    reach, sd = _WILD * (high - low), np.sqrt(shares @ np.square(column - mean))
    slack = sd * max(weights.sum() ** -0.5, _LEAST_SLACK)
    tamed = shares @ np.minimum(np.maximum(column, low - reach), high + reach)
    return (min(mean, tamed) - slack <= implied) & (implied <= max(mean, tamed) + slack)


def _regress(
    rows: Rows, columns: np.ndarray
) -> tuple[np.ndarray, Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]]:
    """Fit a normal regression to each line of `columns`, which it overwrites.

    Gives their log-probabilities plus a constant, and a function from the positions of some to
    their means in each row and their variances in each cell.
    """
    weights, cells = rows.weights, rows.cells
    totals = np.bincount(cells, weights)
    members = design_matrix(cells[:, None], weights[:, None], len(totals))
    levels = columns @ members / totals
    columns -= levels.take(cells, axis=1)
    squares, fits = np.square(columns) @ members, []
    least, costs = 1e-9 * squares.sum(axis=1) + 1e-300, np.zeros((len(_RIDGES), 1))
    left = squares[None].repeat(len(_RIDGES) if rows.design.size else 1, axis=0)
    if rows.design.size:
        design = rows.design.T / np.maximum(np.abs(rows.design).max(axis=0), 1e-300)[:, None]
        design = (design - (design @ members / totals)[:, cells]).T
        design /= np.maximum(np.sqrt(weights @ np.square(design) / weights.sum()), 1e-12)
        for cell in range(len(totals)):
            some = cells == cell if len(totals) > 1 else slice(None)
            roots = np.sqrt(weights[some])
            _, sizes, axes = np.linalg.svd(design[some].T * roots, full_matrices=False)
            told = np.outer(_RIDGES, sizes**2)
            kept, along = told / (1 + told), columns[:, some] @ (axes * roots).T
            left[..., cell] -= kept @ np.square(along).T
            fits.append((some, axes / roots, kept, along))
            costs += np.log1p(told).sum(axis=1, keepdims=True) / 2
    left = np.maximum(left, 0)
    pooled = (left.sum(axis=2) + least) / weights.sum()
    variances = (left + _POOLING * pooled[..., None]) / (totals + _POOLING)
    logs = -(totals * np.log(variances) + left / variances).sum(axis=2) / 2 - costs[: len(left)]

    def fit(lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        means, best = levels[lines].take(cells, axis=1), logs[:, lines].argmax(axis=0)
        for some, axes, kept, along in fits:
            means[:, some] += (kept[best] * along[lines]) @ axes
        return means, variances[best, lines]

    return logs.max(axis=0), fit
