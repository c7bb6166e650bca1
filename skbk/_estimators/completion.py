"""Completing a network from the training data: states, bin edges and missing structure."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from skbk._estimators.columns import Column
from skbk._estimators.labels import sort_key, used_values
from skbk._estimators.matching import is_number, meaning
from skbk._network import Bins, Network, Node, State
from skbk._network.variables import closest

#: A numeric column with more distinct values than this is binned.
_MAX_LEVELS = 10

Edges = Sequence[tuple[str, str]]


class TrainingData(NamedTuple):
    """The columns that completion may look at. Rows without weight are already gone.

    Attributes
    ----------
    columns : dict of str to Column
        Features, targets and side values. Those of unlabelled rows are empty.
    features, targets : tuple of str
        Which of them prediction sees, and which it predicts.
    weights : ndarray
        The weight of each row.
    classes : dict of str to sequence
        The classes that the user listed for a target, if any.
    """

    columns: dict[str, Column]
    features: tuple[str, ...]
    targets: tuple[str, ...]
    weights: np.ndarray
    classes: Mapping[str, Sequence[State]]


def complete_network(
    stated: Network | None, data: TrainingData, required: Edges, forbidden: Edges
) -> Network:
    """Give every variable its states, and attach the columns that `stated` does not cover."""
    nodes = list(stated or ())
    known = {node.name for node in nodes}
    nodes += [Node(name) for name in data.targets if name not in known]
    known.update(data.targets)
    nodes += [Node(name, None, data.targets) for name in data.columns if name not in known]
    changed = [
        _with_states(node, data)
        for node in nodes
        if node.states is None or (node.bins and node.bins.edges is None)
    ]
    if stated is None:
        return Network(changed)
    return stated.with_nodes(*changed) if changed else stated


def _with_states(node: Node, data: TrainingData) -> Node:
    if node.name not in data.columns:
        if node.bins:
            return node
        raise ValueError(
            f"{node.name!r} has no states and no column to take them from. If it is hidden, "
            f"declare them, as in Node({node.name!r}, ['a', 'b']). "
            f"{closest(node.name, data.columns)}"
        )
    column = data.columns[node.name]
    if node.bins:
        return node.replace(bins=_quantile_bins(column.numbers(), data.weights, node.bins.n_bins))
    values = data.classes.get(node.name) or used_values(column)
    states = list({meaning(v): v for v in sorted(values, key=sort_key)[::-1]}.values())[::-1]
    if node.name not in data.targets and len(states) > _MAX_LEVELS and all(map(is_number, states)):
        return Node(node.name, _quantile_bins(column.numbers(), data.weights, 5), node.parents)
    return Node(node.name, states or [0], node.parents)


def _quantile_bins(numbers: np.ndarray, weights: np.ndarray, n_bins: int) -> Bins:
    seen = ~np.isnan(numbers)
    levels = np.arange(1, n_bins) / n_bins
    edges = np.quantile(numbers[seen], levels, weights=weights[seen], method="inverted_cdf")
    return Bins(np.unique(edges))
