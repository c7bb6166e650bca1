"""The standard normal distribution, which runtimes have in single precision at best.

Each function is a polynomial in a variable in which it is smooth, fitted to SciPy's.
"""

from collections.abc import Callable

import numpy as np
from numpy.polynomial import chebyshev
from scipy.special import erfcx, ndtri_exp

from skbk._export.tensor import Array
from skbk._network.kinds.links import FAR

#: At these degrees the errors are below 1e-11.
_TAIL_DEGREE, _QUANTILE_DEGREE = 22, 16
#: The least probability that has a quantile.
_LEAST = 2.0**-32


def log_between(low: Array, high: Array) -> Array:
    """Give the log-probability of an interval."""
    # The lower tail is the one that logs resolve.
    flipped = low > -high
    ends = np.stack([np.where(flipped, -high, low), np.where(flipped, -low, high)])
    below, above = _log_cdf(np.clip(ends, -FAR, FAR))
    return np.where(low < high, above + np.log(-np.expm1(below - above)), -np.inf)


def quantile(probabilities: Array) -> Array:
    """Give the values below which these shares lie."""
    tail = np.minimum(probabilities, 1 - probabilities)
    ends = np.log(-np.log([0.5, _LEAST]))
    lower = _fitted(lambda t: ndtri_exp(-np.exp(t)), ends, _QUANTILE_DEGREE, np.log(-np.log(tail)))
    return lower * np.sign(0.5 - probabilities)


def _log_cdf(x: Array) -> Array:
    t = 2 / (2 + abs(x) / np.sqrt(2))
    scaled = _fitted(lambda t: np.log(erfcx(2 / t - 2) / t), (0, 1), _TAIL_DEGREE, t)
    tail = scaled + np.log(t / 2) - np.square(x) / 2
    return np.where(x < 0, tail, np.log1p(-np.exp(tail)))


def _fitted(function: Callable[[np.ndarray], Array], ends: Array, degree: int, x: Array) -> Array:
    """Evaluate the polynomial that interpolates a function between two ends."""
    middle, half = (ends[0] + ends[1]) / 2, (ends[1] - ends[0]) / 2
    series = chebyshev.chebinterpolate(lambda u: function(middle + half * u), degree)
    u, total = (x - middle) / half, 0.0
    for coefficient in chebyshev.cheb2poly(series)[::-1]:
        total = total * u + coefficient
    return total
