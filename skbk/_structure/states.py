"""The states and bins that a column gives its variable."""

import itertools
import math
from collections import Counter
from collections.abc import Hashable

import numpy as np

from skbk._base.messages import warn
from skbk._data.column_types import common, distribution, spellings
from skbk._data.columns import Column
from skbk._data.matching import sort_key
from skbk._network import Bins, State

#: The one state of a column that gives none.
UNUSED = "unused"


def categories(column: Column, weights: np.ndarray, common_only: bool = False) -> list[State]:
    """List a feature's states, each in its commonest spelling. Numbers become numbers."""
    groups = spellings(column, weights)
    kept = common(groups) if common_only else groups
    return [_as_state(key, _commonest(group)) for key, group in kept.items()] or [UNUSED]


def classes(column: Column, weights: np.ndarray) -> list[State]:
    """List a target's states, spelled as its labels are."""
    groups = list(spellings(column, weights).values())
    if not groups:
        raise ValueError(f"The labels of {column.name!r} are dates or times. Convert them to text.")
    if merged := [sorted(group, key=sort_key) for group in groups if len(group) > 1]:
        warn(
            f"The labels {merged[0]} of {column.name!r} are read as one class. To keep them "
            "apart, list all the classes in classes=."
        )
    return [_commonest(group) for group in groups]


def quantile_bins(column: Column, weights: np.ndarray, n_bins: int, exact: bool = False) -> Bins:
    """Cut a column into bins of about equal weight, halfway between neighbouring values.

    Fewer distinct values give fewer bins or, if `exact`, empty bins between them.
    """
    values, totals = distribution(column, weights)
    if exact and len(values) < n_bins:
        return Bins(_spread_edges(values, n_bins))
    cuts = _equal_cuts(totals, min(n_bins, len(values)))
    below, above = values[cuts - 1], values[cuts]
    return Bins(np.maximum(below / 2 + above / 2, np.nextafter(below, above)).tolist())


def _equal_cuts(totals: np.ndarray, n_bins: int) -> np.ndarray:
    """Give the position of the first value of each bin but the lowest."""
    # A value that would fill several bins, such as the zero of a sparse column, takes only one.
    heaviest = np.append(0, np.cumsum(-np.sort(-totals)[: n_bins - 1]))
    one_bin = np.min((totals.sum() - heaviest) / np.arange(n_bins, 0, -1))
    shares = totals / np.maximum(totals, one_bin)
    steps = np.arange(1, n_bins)
    cuts = np.searchsorted(np.cumsum(shares) - shares / 2, steps)
    return np.clip(np.maximum.accumulate(cuts - steps), 0, len(totals) - n_bins) + steps


def _spread_edges(values: np.ndarray, n_bins: int) -> list[float]:
    """Part every two neighbours among fewer than `n_bins` values."""
    if len(values) < 2:
        values = values.sum() + np.array([0, max(abs(values.sum()), 1)])
    places = np.linspace(0, len(values) - 1, n_bins + 1)[1:-1]
    edges = np.interp(places, np.arange(len(values)), values).tolist()
    return list(
        itertools.accumulate(edges, lambda last, edge: max(edge, math.nextafter(last, math.inf)))
    )


def _commonest(group: Counter[State]) -> State:
    return max(sorted(group, key=sort_key), key=group.__getitem__)


def _as_state(key: Hashable, spelling: State) -> State:
    if isinstance(key, float):
        return int(key) if key.is_integer() else key
    return key if isinstance(key, int) else str(spelling).strip()
