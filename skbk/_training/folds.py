"""Splitting weighted rows for the choices that held-out rows make."""

import numpy as np

from skbk._training.examples import Examples
from skbk._training.shards import Rows, Shards, count_rows, total

#: Each fold keeps two thirds of the rows, so what suits it suits all of them, at twice the cost.
_N_FOLDS = 3
#: Once this many rows have been held out, no further fold is made.
_ENOUGH_ROWS = 900
#: Nor once they take this many products, since the trials on each fold then take seconds.
_ENOUGH_PRODUCTS = 1e8


def folds_of(rows: Rows, n_products: int, labelled: bool = False) -> list[tuple[Rows, Rows]]:
    """Give the rows to keep and to hold out, for each fold; with `labelled`, hold out no others.

    Each row takes `n_products`.
    """
    enough = min(_ENOUGH_ROWS, _ENOUGH_PRODUCTS / n_products)
    if not isinstance(rows, Shards):
        return [*deal(rows, rows.weights * rows.labelled if labelled else rows.weights, enough)]
    folds: list[tuple[Rows, Rows]] = []
    n_held_out = 0
    for fold in range(_N_FOLDS):
        kept, held_out = (rows.map(_dealt, labelled, fold, side) for side in range(2))
        if n_held_out < enough and count_rows(held_out) and count_rows(kept):
            folds.append((kept, held_out))
            n_held_out += total(held_out, _count_copies)
    return folds


def deal(
    examples: Examples, weights: np.ndarray, enough: float | None = None
) -> list[tuple[Examples, Examples]]:
    """Give the rows to keep and to hold out, for each fold, dealing out `weights` of each row.

    A row that stands for several is dealt as those would be, one by one. The same rows always
    fall alike, whatever `random_state` is, so that a model with one optimum has one fit.
    """
    folds, n_held_out, n_copies, enough = [], 0, _copies(weights), enough or _ENOUGH_ROWS
    for share in _shares(n_copies, 0):
        held_out, kept = weights * share, examples.weights * (1 - share)
        if n_held_out < enough and held_out.any() and kept.any():
            parts = [examples._replace(weights=w).take(w > 0) for w in (kept, held_out)]
            folds.append((parts[0], parts[1]))
            n_held_out += n_copies @ share
    return folds


def total_gain(gains: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """Give the weighted sum of what held-out rows gain, and its standard error."""
    return gain_of(gain_sums(gains, weights))


def gain_sums(gains: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Give the sums from which `gain_of` finds `total_gain`. Those of shards add up."""
    return np.array([weights.sum(), weights @ gains, weights @ np.square(gains)])


def gain_of(sums: np.ndarray) -> tuple[float, float]:
    """Give `total_gain` from `gain_sums`."""
    weight, gain, squares = sums
    return gain, np.sqrt(max(squares - gain**2 / weight, 0))


def _copies(weights: np.ndarray) -> np.ndarray:
    return np.ceil(np.minimum(weights, 1e9)).astype(int)


def _count_copies(examples: Examples) -> int:
    return _copies(examples.weights).sum()


def _shares(n_copies: np.ndarray, seed: int) -> np.ndarray:
    """Give the share of each row's copies that falls into each fold."""
    dealt = np.random.default_rng(seed).multinomial(n_copies, np.full(_N_FOLDS, 1 / _N_FOLDS))
    return dealt.T / np.maximum(n_copies, 1)


def _dealt(examples: Examples, labelled: bool, fold: int, held_out: int) -> Examples | None:
    """Give the rows of one shard that a fold keeps, or those that it holds out."""
    weights = examples.weights * examples.labelled if labelled else examples.weights
    share = _shares(_copies(weights), examples.take(np.arange(1)).keys()[0])[fold]
    weights = weights * share if held_out else examples.weights * (1 - share)
    return examples._replace(weights=weights).take(weights > 0) if weights.any() else None
