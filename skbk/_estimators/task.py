"""From the arguments of `fit` to a task: a complete network, and the means to read its data."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_array

from skbk._estimators.columns import Column, as_table, column_names, read_column, read_columns
from skbk._estimators.completion import TrainingData, complete_network
from skbk._estimators.encoder import Encoder, soft_columns, warn_of_lost_states
from skbk._estimators.labels import Target, check_discrete, describe_target, read_labels
from skbk._inference.evidence import Evidence
from skbk._network import Network
from skbk._network.variables import abridged, closest, repeated
from skbk._training.examples import Examples


class Batch(NamedTuple):
    """The data of one call to `fit`, split into named columns, without rows of zero weight.

    Attributes
    ----------
    rows : ndarray
        The position in X of each row that is left.
    """

    features: list[Column]
    labels: list[Column]
    side: list[Column]
    unlabeled: list[Column]
    weights: np.ndarray
    rows: np.ndarray

    @property
    def n_unlabeled(self) -> int:
        return len(self.unlabeled[0].cells) if self.unlabeled else 0


class Task(NamedTuple):
    """What stays the same from one batch to the next."""

    network: Network
    encoder: Encoder
    targets: list[Target]
    lenient: frozenset[str]

    def examples(self, batch: Batch, class_weight: Any) -> Examples:
        """Encode a batch, its unlabelled rows last."""
        n_rows, (first, *others) = len(batch.rows), self.targets
        labels = np.array([t.encode(column) for t, column in zip(self.targets, batch.labels)])
        weights = batch.weights * _class_weights(class_weight, self, labels, batch.weights)
        check_variables(self.network, (), (), [column.name for column in batch.side])
        side = Encoder(self.network, [column.name for column in batch.side], self.lenient)
        codes = [np.take(target.states, its) for target, its in zip(others, labels[1:])]
        extras = Evidence.of_codes([t.name for t in others], np.reshape(codes, (-1, n_rows)))
        extras = extras.beside(side.encode(batch.side, n_rows))
        features, positions = self.encoder.encode(batch.features, n_rows), labels[0]
        if n := batch.n_unlabeled:
            features = features.then(self.encoder.encode(batch.unlabeled, n))
            extras = extras.then(extras.take(np.zeros(n, dtype=int)).emptied())
            positions, weights = (
                np.append(positions, np.full(n, -1)),
                np.append(weights, np.ones(n)),
            )
        warn_of_lost_states(features.beside(extras), self.network)
        return Examples(features, extras, first.name, first.states, positions, weights)


def as_network(network: Any) -> Network | None:
    """Accept a network in any of the forms that users have."""
    if network is None or isinstance(network, Network):
        return network
    if isinstance(network, str | os.PathLike):
        return Network.read(network)
    if hasattr(network, "get_cpds"):
        return Network.from_pgmpy(network)
    if isinstance(network, Sequence) and network and hasattr(network[0], "knowledge"):
        return Network(network)
    if isinstance(network, Sequence) or hasattr(network, "edges"):
        return Network.from_edges(network) if len(network) else None
    raise TypeError(
        "network must be a Network, a pgmpy model, a path, a list of (parent, child) edges, a "
        f"networkx.DiGraph or None; got {type(network).__name__}."
    )


def feature_names(table: Any, network: Network | None, features: Any) -> list[str]:
    """Name the columns of X: by its own names, or else by `features` or the network's inputs."""
    own = text_names(table)
    given = features if features is not None else network.inputs if network else None
    # Only the placeholders that scikit-learn's transformers invent give way to other names.
    placeholders = own == [f"x{j}" for j in range(table.shape[1])]
    if own and (given is None or not placeholders or set(own) == set(given)):
        return own
    if given is None and network is not None:
        raise ValueError(
            "X has no column names, so its columns cannot be matched to variables. Pass a data "
            "frame, or name them with ACClassifier(features=[...]) or Network(inputs=[...]). "
            "In a Pipeline, call set_output(transform='pandas'), and give any ColumnTransformer "
            "verbose_feature_names_out=False."
        )
    if given is None:
        return [f"x{j}" for j in range(table.shape[1])]
    if isinstance(given, str) or len(given) != table.shape[1] or repeated(given):
        raise ValueError(
            f"X has {table.shape[1]} columns, so it needs as many distinct names; got "
            f"{len(given)}: {abridged(list(given))}. Correct X, features or the network's inputs."
        )
    return [str(name) for name in given]


def text_names(table: Any) -> list[str] | None:
    """Give a frame's column names, unless they are mere numbers."""
    names = column_names(table)
    return names if names and all(isinstance(name, str) for name in names) else None


def read_batch(
    table: Any, names: Sequence[str], labels: list[Column], weights: Any, side: Any, unlabeled: Any
) -> Batch:
    """Check that the arguments of `fit` agree with each other."""
    n_rows = len(table)
    features = [Column(name, column.cells) for name, column in zip(names, read_columns(table))]
    side_columns = _side_columns(side)
    for what, columns in (("y", labels), ("side", side_columns)):
        if lengths := [c.cells.shape for c in columns if tuple(c.cells.shape) != (n_rows,)]:
            raise ValueError(
                f"Found inconsistent numbers of samples: X has {n_rows} rows, but {what} has a "
                f"column of shape {lengths[0]}. They need one value for each row."
            )
    if twice := repeated(column.name for column in (*features, *labels, *side_columns)):
        raise ValueError(
            f"{twice} is in more than one of X, y and side. Drop the target and side values from "
            "X: a prediction must not see them."
        )
    weights = sample_weights(weights, n_rows)
    rows = np.flatnonzero(weights)

    def kept(columns: list[Column]) -> list[Column]:
        return [Column(c.name, c.cells[rows]) for c in columns] if len(rows) < n_rows else columns

    more = _unlabeled_columns(unlabeled, table, names)
    for labelled, other in zip(features, more):
        _check_same_units(labelled, other)
    return Batch(kept(features), kept(labels), kept(side_columns), more, weights[rows], rows)


def name_targets(y: Any, target: Any, network: Network | None, taken: list[str]) -> list[Column]:
    """Read y, and work out which variables it holds if `target` does not say."""
    labels = read_labels(y, target)
    if target is not None or (network and all(column.name in network for column in labels)):
        return labels
    if network is None:
        default = "target"
        while default in taken:
            default += "_"
        named = all(isinstance(c.name, str) and c.name for c in labels) or len(labels) > 1
        return [c._replace(name=str(c.name) if named else default) for c in labels]
    unseen = [name for name in network.names if name not in taken]
    if len(unseen) != 1 or len(labels) != 1:
        raise ValueError(
            "Say which variable y holds, with ACClassifier(target=...). The variables that are "
            f"not columns of X are {abridged(unseen)}."
        )
    return [labels[0]._replace(name=unseen[0])]


def make_task(stated: Network | None, batch: Batch, settings: Any, classes: Any) -> Task:
    """Complete the network for a first batch. `settings` is the estimator."""
    likelihoods, probabilities = settings.soft_likelihoods or {}, settings.soft_probabilities or {}
    names = [column.name for column in batch.features]
    soft = (*likelihoods.values(), *probabilities.values())
    claimed = {column for its in soft if isinstance(its, Mapping) for column in its.values()}
    features = tuple(name for name in names if name not in claimed)
    targets = tuple(column.name for column in batch.labels)
    columns = {c.name: c for c in (*batch.features, *batch.labels, *batch.side)}
    if stated is not None and not settings.attach_columns:
        check_variables(stated, features, targets, [column.name for column in batch.side])
    declared = {node.name for node in stated or () if node.states is not None}
    for column in batch.labels:
        if column.name not in declared:
            check_discrete(column)

    listed = _classes_by_target(classes, targets)
    used = {name: column for name, column in columns.items() if name not in claimed}
    data = TrainingData(used, features, targets, batch.weights, listed)
    edges = (settings.required_edges or (), settings.forbidden_edges or ())
    network = complete_network(stated, data, *edges)
    ignore = settings.handle_unknown == "ignore"
    lenient = frozenset(name for name in network.names if ignore or name not in declared)
    groups = soft_columns(network, columns, batch.weights, likelihoods, probabilities)
    described = [
        describe_target(column, network[column.name].variable, listed.get(column.name))
        for column in batch.labels
    ]
    return Task(network, Encoder(network, names, lenient, groups), described, lenient)


def check_variables(
    network: Network, features: Sequence[str], targets: Sequence[str], side: Sequence[str]
) -> None:
    """Refuse a name that is no variable."""
    for what, names in (("The target", targets), ("Column", features), ("Side column", side)):
        for name in names:
            if name not in network:
                raise ValueError(
                    f"{what} {name!r} is no variable of the network. "
                    f"{closest(name, network.names)} Rename or drop it, or set "
                    "attach_columns=True to add it to the network."
                )


def _classes_by_target(classes: Any, targets: Sequence[str]) -> dict[str, list[Any]]:
    if classes is None:
        return {}
    lists = [classes] if len(targets) == 1 and np.ndim(classes) == 1 else classes
    if np.isscalar(lists) or len(lists) != len(targets) or any(map(np.isscalar, lists)):
        raise ValueError(f"classes needs a list of states for each of {list(targets)}.")
    return {name: np.array(its, dtype=object).tolist() for name, its in zip(targets, lists)}


def _side_columns(side: Any) -> list[Column]:
    if side is None:
        return []
    if isinstance(side, Mapping):
        return [read_column(cells, name) for name, cells in side.items()]
    if isinstance(getattr(side, "name", None), str) and len(side.shape) == 1:
        return [read_column(side, side.name)]
    if text_names(table := as_table(side, "side")) is None:
        raise ValueError("side needs the names of its variables. Pass a data frame.")
    return read_columns(table)


def _unlabeled_columns(unlabeled: Any, table: Any, names: Sequence[str]) -> list[Column]:
    if unlabeled is None:
        return []
    other = as_table(unlabeled, "X_unlabeled")
    own, expected = text_names(other), text_names(table) or list(names)
    if other.shape[1] != len(names) or (own and set(own) != set(expected)):
        raise ValueError(f"X_unlabeled must have the columns of X, {abridged(expected)}.")
    by_name = dict(zip(own or expected, read_columns(other)))
    return [Column(name, by_name[key].cells) for name, key in zip(names, expected)]


def _check_same_units(labelled: Column, unlabeled: Column) -> None:
    """Refuse unlabelled numbers that are nowhere near those of X, as when a scaler skips them."""
    if labelled.numeric and unlabeled.numeric:
        seen, others = (n[~np.isnan(n)] for n in (labelled.numbers(), unlabeled.numbers()))
        if len(np.unique(seen)) >= 10 and len(others) >= 10:
            middle = np.median(others)
            if not seen.min() <= middle <= seen.max() or np.ptp(others) < np.ptp(seen) / 100:
                raise ValueError(
                    f"Column {labelled.name!r} runs from {seen.min():g} to {seen.max():g} in X, "
                    f"but from {others.min():g} to {others.max():g} in X_unlabeled. Put both in "
                    "the same units. A Pipeline transforms X_unlabeled only with metadata routing "
                    "and transform_input=['X_unlabeled']."
                )


def sample_weights(weights: Any, n_rows: int) -> np.ndarray:
    if weights is None or np.isscalar(weights):
        weights = np.full(n_rows, 1.0 if weights is None else weights)
    weights = check_array(weights, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight needs the shape {(n_rows,)}; got {weights.shape}.")
    if weights.min() < 0 or not weights.any():
        raise ValueError("Sample weights cannot be negative, and cannot all be zero.")
    return weights


def _class_weights(
    class_weight: Any, task: Task, labels: np.ndarray, weights: np.ndarray
) -> np.ndarray | float:
    if class_weight is None:
        return 1.0
    if isinstance(class_weight, str) and class_weight == "balanced":
        totals = [np.bincount(its, weights) for its in labels]
        shares = [t.sum() / np.count_nonzero(t) / t[its] for t, its in zip(totals, labels)]
        return np.prod(shares, axis=0)
    dicts = class_weight if isinstance(class_weight, list) else [class_weight]
    if len(dicts) != len(task.targets) or not all(isinstance(d, Mapping) for d in dicts):
        raise ValueError("class_weight must be 'balanced', a dict, or a dict for each target.")
    product = np.ones(len(weights))
    for given, target, its in zip(dicts, task.targets, labels):
        by_class = np.ones(len(target.labels))
        keys = read_column(list(given), "class_weight")
        if target.positions(keys).min(initial=0) < 0:
            # Where a caller has turned the labels into codes, the keys are still states.
            states = np.array(task.network[target.name].states, dtype=object)
            target = target._replace(labels=states[list(target.states)])
        by_class[target.encode(keys, "class_weight")] = list(given.values())
        product *= by_class[its]
    return sample_weights(product, len(weights))
