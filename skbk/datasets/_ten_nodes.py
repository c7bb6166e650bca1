"""The ten-node problem: a chain in which two numbers decide the sign of the next."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.integrate import cumulative_trapezoid

from skbk.datasets._base import Seed, read_inputs, split, start_sampling

INPUTS = ("x4", "x5")
#: The probability that x2 is positive.
P = 0.4
#: A variable is positive if the mean of the two before it is above this.
GAMMA = 0.1


def make_ten_nodes(
    n_samples: int = 100,
    *,
    return_side: bool = False,
    as_frame: bool = False,
    random_state: Seed = None,
) -> tuple[Any, ...]:
    """Sample a chain x1, ..., x10, to predict the sign of x10 from x4 and x5.

    x1 is standard normal. The others are uniform on (0, 1) or on (-1, 0): x2 is positive with
    probability 0.4, and each later one if the mean of the two before it is above 0.1. The Bayes
    error is 2.4%.

    Parameters
    ----------
    n_samples : int, default=100
        The number of rows.
    return_side : bool, default=False
        Whether to return the other variables too.
    as_frame : bool, default=False
        Whether `X` and `y` are pandas objects.
    random_state : int, RandomState instance or None, default=None
        An int gives the same rows at every call.

    Returns
    -------
    X : ndarray of shape (n_samples, 2)
        "x4" and "x5".
    y : ndarray of shape (n_samples,)
        1 if x10 is positive, else 0.
    side : DataFrame of shape (n_samples, 7)
        "x1" to "x3" and "x6" to "x9"; only with `return_side`.

    References
    ----------
    A. S. Nobandegani, J. Kabbara and I. N. Psaromiligkos, "Relevance Effect: Exploiting Bayesian
    Networks to Improve Supervised Learning".

    Examples
    --------
    >>> from skbk.datasets import make_ten_nodes
    >>> X, y, side = make_ten_nodes(500, return_side=True, random_state=0)
    >>> bool(((side["x6"] > 0) == (X.mean(axis=1) > 0.1)).all())
    True
    """
    rng = start_sampling(n_samples, random_state)
    chain = [rng.standard_normal(n_samples), rng.rand(n_samples) - (rng.rand(n_samples) >= P)]
    while len(chain) < 9:
        chain.append(rng.rand(n_samples) - ~_next_is_positive(*chain[-2:]))
    columns = {f"x{i}": values for i, values in enumerate(chain, start=1)}
    columns["x10_positive"] = _next_is_positive(*chain[-2:]).astype(int)
    return split(columns, INPUTS, "x10_positive", return_side, as_frame)


def ten_nodes_posterior(X: ArrayLike) -> np.ndarray:
    """Compute the true probabilities of the labels of `make_ten_nodes`, by quadrature.

    Parameters
    ----------
    X : array-like of shape (n_samples, 2)
        "x4" and "x5".

    Returns
    -------
    probabilities : ndarray of shape (n_samples, 2)
        Those of the labels 0 and 1. The mean of the smaller is the Bayes error.

    Examples
    --------
    >>> from skbk.datasets import make_ten_nodes, ten_nodes_posterior
    >>> X, _ = make_ten_nodes(200_000, random_state=0)
    >>> round(float(ten_nodes_posterior(X).min(axis=1).mean()), 3)
    0.024
    """
    x4, x5 = read_inputs(X, INPUTS)
    grid = np.linspace(-1, 1, 4001)
    # P(x10 > 0) given x9 on the grid and that the next variable is negative, or positive.
    chances = [np.zeros_like(grid), np.ones_like(grid)]
    for value in grid, grid, grid, x5:  # x8, x7, x6, x5
        chances = [_step_back(grid, chances, value, low) for low in (-1, 0)]
    positive = np.where(_next_is_positive(x4, x5), chances[1], chances[0]).clip(0, 1)
    return np.column_stack([1 - positive, positive])


def _next_is_positive(before: np.ndarray, last: np.ndarray) -> np.ndarray:
    return (before + last) / 2 > GAMMA


def _step_back(
    grid: np.ndarray, chances: list[np.ndarray], value: np.ndarray, low: int
) -> np.ndarray:
    """Average `chances` over a variable uniform on (low, low + 1) that follows `value`."""
    # Below the cut the variable after that is negative, and above it positive.
    cut = np.clip(2 * GAMMA - value, low, low + 1)
    below, above = (cumulative_trapezoid(chance, grid, initial=0) for chance in chances)
    return (
        np.interp(cut, grid, below)
        - np.interp(low, grid, below)
        + np.interp(low + 1, grid, above)
        - np.interp(cut, grid, above)
    )
