"""The arguments of `fit`, named and checked against each other."""

import os
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import check_array
from sklearn.utils.validation import validate_data

from skbk._base.messages import abridged, repeated
from skbk._data.columns import Column, Table, as_table, column_names, read_columns
from skbk._data.labels import read_labels
from skbk._data.rows import check_row_order, index_of
from skbk._data.side import read_side
from skbk._network import Network

if TYPE_CHECKING:
    import pandas as pd


class Batch(NamedTuple):
    """The data of one call to `fit`, split into named columns, without rows of zero weight.

    Attributes
    ----------
    rows : ndarray
        The position in X of each row that is left.
    share : float
        For a pilot, the share of the table's rows that it has.
    """

    features: list[Column]
    labels: list[Column]
    side: list[Column]
    unlabeled: list[Column]
    weights: np.ndarray
    rows: np.ndarray
    share: float = 1.0

    @property
    def n_unlabeled(self) -> int:
        return len(self.unlabeled[0].cells) if self.unlabeled else 0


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
    if hasattr(getattr(network, "network", network), "unroll"):
        raise TypeError(
            "A DynamicNetwork goes with SequenceClassifier or SequenceDensity. Here, pass the "
            "plain network that its unroll(n_steps) gives."
        )
    raise TypeError(
        "network must be a Network, a pgmpy model, a path, a list of (parent, child) edges, a "
        f"networkx.DiGraph or None; got {type(network).__name__}."
    )


def read_table(
    estimator: BaseEstimator,
    X: object,
    *,
    reset: bool,
    network: Network | None = None,
    features: Sequence[str] | None = None,
    rowless: bool = False,
) -> Any:
    """Give X as a `Table`, and record its columns in `estimator` or check them against it.

    In `fit`, `network` and `features` say whether labels that are not text name variables. Those
    that do are turned into text. Later, `features` stands in for names that X lacked in `fit`.
    With `rowless`, X may have no rows.
    """
    fitted = [] if reset else list(getattr(estimator, "feature_names_in_", ()))
    expected = [] if reset else fitted or list(() if features is None else features)
    table = as_table(X, keys=expected)
    if not (len(table) or rowless) or not table.shape[1]:
        what = "feature" if len(table) or rowless else "sample"
        raise ValueError(
            f"Found 0 {what}(s) (shape={tuple(table.shape)}) while a minimum of 1 is required."
        )
    names = _label_names(table, network, features) if reset else text_names(table, fitted)
    if names and names != column_names(table):
        table = table.set_axis(names, axis=1)
    # scikit-learn's check takes as long as a small prediction, so it runs only if it may object.
    as_in_fit = isinstance(table, np.ndarray) and not fitted and table.shape[1] == len(expected)
    if names != expected and not as_in_fit:
        validate_data(estimator, _header(table), reset=reset, skip_check_array=True)
    return table


def _header(table: Table) -> Any:
    """Give the columns in a form whose names every version of scikit-learn sees."""
    if not hasattr(type(table), "to_native"):
        return table
    import pandas as pd

    return pd.DataFrame(columns=column_names(table))


def feature_names(
    table: Table, network: Network | None, features: Sequence[str] | None
) -> list[str]:
    """Name the columns of X: by their labels, or else by `features` or the network's inputs."""
    names, given = _label_names(table, network, features), _given_names(network, features)
    # Only the placeholders that scikit-learn's transformers invent give way to other names.
    placeholders = names == [f"x{j}" for j in range(table.shape[1])]
    if names and (given is None or not placeholders or set(names) == set(given)):
        return names
    if given is None and network is not None:
        raise ValueError(
            "X has no column names, so its columns cannot be matched to variables. Pass a data "
            "frame, or name them with features=[...] or Network(inputs=[...]). "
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


def text_names(table: Table, variables: Collection[str] = ()) -> list[str] | None:
    """Give a frame's column labels as text, if all are text or some spell one of `variables`."""
    labels = column_names(table) or []
    if all(isinstance(label, str) for label in labels):
        return labels or None
    names = [str(label) for label in labels]
    return None if set(names).isdisjoint(variables) else names


def _given_names(network: Network | None, features: Sequence[str] | None) -> Sequence[str] | None:
    return features if features is not None else network.inputs if network else None


def _label_names(
    table: Table, network: Network | None, features: Sequence[str] | None
) -> list[str] | None:
    """Give `text_names` in `fit`. The labels 0, 1, ... give way to names that the user listed."""
    listed = _given_names(network, features) is not None
    labels = column_names(table) or []
    counted = labels == [*range(len(labels))]
    if network is not None and not (listed and counted):
        return text_names(table, network.names)
    return text_names(table, () if listed or counted else [*map(str, labels)])


def read_batch(
    table: Table,
    names: Sequence[str],
    labels: list[Column],
    weights: object,
    side: object,
    unlabeled: object,
) -> Batch:
    """Check that the arguments of `fit` agree with each other.

    If X has no rows, the unlabelled ones take their place, with empty labels.
    """
    n_rows = len(table)
    features: list[Column] = read_columns(table).named(names)
    index = check_labels(table, labels, weights)
    side_columns = read_side(side, table, rows=index)
    if twice := repeated(column.name for column in (*features, *labels, *side_columns)):
        raise ValueError(
            f"{twice} is in more than one of X, y and side. Drop the target and side values from "
            "X: a prediction must not see them."
        )
    more = _unlabeled_columns(unlabeled, table, names)
    if not n_rows:
        n_rows, features, side_columns, more, weights = len(more[0].cells), more, [], [], None
        if not n_rows:
            raise ValueError("Neither X nor X_unlabeled has a row, and a minimum of 1 is required.")
        labels = [Column(column.name, np.full(n_rows, None)) for column in labels]
    weights = sample_weights(weights, n_rows)
    rows = np.flatnonzero(weights)

    def kept(columns: list[Column]) -> list[Column]:
        return [Column(c.name, c.cells[rows]) for c in columns] if len(rows) < n_rows else columns

    for labelled, other in zip(features, more):
        check_same_units(labelled, other)
    return Batch(kept(features), kept(labels), kept(side_columns), more, weights[rows], rows)


def check_labels(table: Table, labels: Sequence[Column], weights: object) -> "pd.Index | None":
    """Check that y and the weights are for the rows of X, and give the index of those rows.

    That of y stands in where a Pipeline has dropped that of X.
    """
    index = index_of(table)
    for column in labels:
        if (shape := tuple(column.cells.shape)) != (len(table),):
            raise ValueError(
                f"Found inconsistent numbers of samples: X has {len(table)} rows, but y has a "
                f"column of shape {shape}. They need one value for each row."
            )
        index = column.rows if index is None else index
        check_row_order(column.rows, index, "y")
    check_row_order(index_of(weights), index, "sample_weight")
    return index


def name_targets(
    y: object, target: str | Sequence[str] | None, network: Network | None, taken: list[str]
) -> list[Column]:
    """Read y, and work out which variables it holds if `target` does not say."""
    labels = read_labels(y, target)
    if target is not None:
        return labels
    # A label that is no text may be a mere position, so it cannot claim the name of a feature.
    named = [c._replace(name=str(c.name)) for c in labels if c.name is not None]
    free = [c for c, label in zip(named, labels) if c.name == label.name or c.name not in taken]
    if network and sum(column.name in network for column in free) == len(labels):
        return named
    if network is None:
        default = "target"
        while default in taken:
            default += "_"
        if len(labels) > 1 or (isinstance(labels[0].name, str) and labels[0].name):
            return named
        return [labels[0]._replace(name=default)]
    unseen = [name for name in network.names if name not in taken]
    if len(unseen) != 1 or len(labels) != 1:
        raise ValueError(
            "Say which variable y holds, with the parameter target=. The variables that are "
            f"not columns of X are {abridged(unseen)}."
        )
    return [labels[0]._replace(name=unseen[0])]


def _unlabeled_columns(unlabeled: object, table: Table, names: Sequence[str]) -> list[Column]:
    if unlabeled is None:
        return []
    expected = text_names(table) or list(names)
    other = as_table(unlabeled, "X_unlabeled", expected)
    alike = column_names(other) == column_names(table)
    found = text_names(other, () if alike else expected)
    if other.shape[1] != len(names) or (found and set(found) != set(expected)):
        raise ValueError(f"X_unlabeled must have the columns of X, {abridged(expected)}.")
    by_name = dict(zip(found or expected, read_columns(other)))
    return [Column(name, by_name[key].cells) for name, key in zip(names, expected)]


def check_same_units(labelled: Column, unlabeled: Column) -> None:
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


def sample_weights(weights: Any, n_rows: int, part: bool = False) -> np.ndarray:
    """Read the weights of a table's rows. Those of a `part` of one may all be zero."""
    if part and not n_rows:
        return np.zeros(0)
    if weights is None or np.isscalar(weights):
        weights = np.full(n_rows, 1.0 if weights is None else weights)
    weights = check_array(weights, ensure_2d=False, dtype=float, input_name="sample_weight")
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight needs the shape {(n_rows,)}; got {weights.shape}.")
    if weights.min() < 0 or not (part or weights.any()):
        raise ValueError("Sample weights cannot be negative, and cannot all be zero.")
    return weights
