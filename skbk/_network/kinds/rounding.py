"""How far the numbers in a table may be from the ones that they were rounded from."""

from collections.abc import Callable

import numpy as np

#: The digits that are trusted in a number that shows no rounding; single precision keeps these.
_DIGITS = 6


def half_of_last_digit(values: np.ndarray) -> np.ndarray:
    """Give each number's greatest rounding error, and 0 for an empty cell."""
    sizes = np.abs(values)
    steps = sizes * 10.0 ** (1 - _DIGITS)
    with np.errstate(over="ignore", invalid="ignore"):
        for decimals in range(_DIGITS, -1, -1):
            shown = np.abs(np.round(values, decimals) - values) <= 2.0**-23 * sizes
            steps = np.where(shown, np.maximum(steps, 10.0**-decimals), steps)
    return np.nan_to_num(steps / 2)


def carried(
    function: Callable[[np.ndarray], np.ndarray], values: np.ndarray, steps: np.ndarray
) -> np.ndarray:
    """Give how far a function of rows may move, if each cell may move by its step."""
    results = function(values)
    total = np.zeros_like(results)
    with np.errstate(invalid="ignore"):
        for unit in np.eye(values.shape[1])[steps.any(axis=0)]:
            moved = (function(values + way * unit * steps) for way in (-1, 1))
            total = total + np.nan_to_num(np.fmax(*(np.abs(some - results) for some in moved)))
    return total
