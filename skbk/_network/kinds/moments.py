"""The centre and the spread of a weighted column with gaps."""

import math
from typing import NamedTuple

import numpy as np


class Moments(NamedTuple):
    """A mean, a standard deviation, and the weight of the rows behind them."""

    mean: float
    sd: float
    rows: float

    @classmethod
    def of(cls, column: np.ndarray, sample_weight: np.ndarray) -> "Moments":
        """Describe the filled cells. Without any, all three numbers are 0."""
        filled = ~np.isnan(column) & (sample_weight > 0)
        column, weights = column[filled], sample_weight[filled]
        # Rounding would give a constant column a tiny spread, and squares could overflow.
        if (column == column[:1]).all():
            return cls(float(column[:1].sum()), 0.0, float(weights.sum()))
        unit, total = np.abs(column).max(), weights.sum()
        mean = column / unit @ weights / total
        sd = np.sqrt((column / unit - mean) ** 2 @ weights / total)
        return cls(float(mean * unit), float(sd * unit), float(total))

    def joined(self, other: "Moments") -> "Moments":
        """Describe the rows of both."""
        if not (self.rows and other.rows):
            return self if self.rows else other
        share, gap = other.rows / (self.rows + other.rows), other.mean - self.mean
        parts = np.sqrt([1 - share, share, share * (1 - share)]) * [self.sd, other.sd, gap]
        return Moments(self.mean + share * gap, math.hypot(*parts), self.rows + other.rows)


UNCALIBRATED = Moments(0.0, 1.0, 0.0)
#: A cell is wild past this many robust spreads, unless this share of the rows lies as far out.
_FARTHEST, _TAIL = 10.0, 0.05
#: From this share of the rows at one value on, the median step says little of the other values.
_HEAP = 0.2


def quantiles(column: np.ndarray, weights: np.ndarray, shares: np.ndarray | float) -> np.ndarray:
    """Give values of a column without gaps, below which lie these shares of the weight."""
    order = np.argsort(column)
    sums = np.cumsum(weights[order])
    return column[order[np.searchsorted(sums[:-1], shares * sums[-1] * (1 - 1e-9))]]


def robust_units(column: np.ndarray, sample_weight: np.ndarray) -> tuple[float, float]:
    """Give the median, and a spread that is the sd of normal values, whatever the outliers.

    For a column that mostly has one value, the spread is half the usual step away from it. So a
    flag has the same unit however rare it is.
    """
    filled = ~np.isnan(column) & (sample_weight > 0)
    if not filled.any():
        return 0.0, 0.0
    column, weights = column[filled], sample_weight[filled]
    median = quantiles(column, weights, 0.5)
    if not (apart := column != median).any():
        return float(median), 0.0
    step = quantiles(np.abs(column[apart] - median), weights[apart], 0.5)
    mostly_one = weights[apart].sum() <= weights.sum() / 2
    return float(median), float(step * (0.5 if mostly_one else 1.4826))


def usual_change(column: np.ndarray, sample_weight: np.ndarray) -> tuple[float, float]:
    """Give the mean, and the sd that pairs of rows show if they differ. Wild cells are tamed.

    That is the sd if all values differ. But where most rows have one value, as in a pixel at the
    edge of an image, it is the size of the other values, however few those are.
    """
    values, weights = _distinct(column, sample_weight)
    median, spread = robust_units(values, weights)
    if not spread:
        return median, 0.0
    low, high = quantiles(values, weights, np.array([_TAIL, 1 - _TAIL]))
    ends = min(low, median - _FARTHEST * spread), max(high, median + _FARTHEST * spread)
    mean, sd, total = Moments.of(np.clip(values, *ends), weights)
    shares = weights / total
    # One less the sum of the squares, which would round to zero if one share had nearly all.
    return mean, sd / math.sqrt(2 * shares[1:] @ shares[:-1].cumsum())


def coefficient_units(column: np.ndarray, sample_weight: np.ndarray) -> tuple[float, float]:
    """Give the `robust_units`, but for a heaped column no less than its `usual_change`.

    Half the range bounds the latter, so a flag keeps its unit.
    """
    values, weights = _distinct(column, sample_weight)
    median, spread = robust_units(values, weights)
    if not spread or weights.max() < _HEAP * weights.sum():
        return median, spread
    return median, max(spread, min(usual_change(values, weights)[1], np.ptp(values / 2)))


def _distinct(column: np.ndarray, sample_weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the values that have weight, and the weight of each."""
    filled = ~np.isnan(column) & (sample_weight > 0)
    values, places = np.unique(column[filled], return_inverse=True)
    return values, np.bincount(places, sample_weight[filled])
