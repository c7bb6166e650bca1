"""The arguments of `fit` as Dask collections: their partitions, side by side. This needs Dask."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import dask
import numpy as np
import pandas as pd
from dask.dataframe.dispatch import concat

from skbk._base.messages import abridged, closest
from skbk._data.arguments import Batch, check_labels, read_batch, sample_weights
from skbk._data.columns import (
    Column,
    as_table,
    column_names,
    is_dask,
    read_column,
)
from skbk._data.labels import read_labels


class Part(NamedTuple):
    """One partition of each argument, as a fit in memory would take them."""

    X: Any
    y: Any
    sample_weight: Any = None
    side: Any = None


def parts_of(arguments: Part) -> list[Any]:
    """Give a delayed `Part` for each partition; if X is in memory, it is the only one."""
    lazy = {name: value for name, value in arguments._asdict().items() if is_dask(value)}
    if "X" not in lazy:
        return [dask.delayed(arguments, traverse=False)]
    n_partitions = _count_partitions(lazy["X"])
    for name, value in arguments._asdict().items():
        if name not in lazy and not (value is None or np.isscalar(value) or _names(value)):
            raise TypeError(
                f"X is a Dask collection, so {name} must be one too, with the same partitions, or "
                f"the name of a column of X; got {type(value).__name__}."
            )
        if name in lazy and (found := _count_partitions(value)) != n_partitions:
            raise ValueError(
                f"X has {n_partitions} partitions, but {name} has {found}. Take both from one "
                "frame, so that their partitions hold the same rows."
            )
    # Optimised one by one, collections from one frame may get other partitions or another order.
    columns = [
        partitions(value, optimise=len(lazy) == 1) if name in lazy else None
        for name, value in arguments._asdict().items()
    ]
    return [
        dask.delayed(_part)(
            *(some[i] if some else value for some, value in zip(columns, arguments))
        )
        for i in range(len(columns[0] or ()))
    ]


def partitions(collection: Any, optimise: bool = False) -> list[Any]:
    """Give a delayed value for each block of whole rows."""
    if hasattr(collection, "chunks"):
        whole_rows = collection.rechunk(dict.fromkeys(range(1, collection.ndim), -1))
        return list(whole_rows.to_delayed(optimize_graph=optimise).ravel())
    return collection.to_delayed(optimize_graph=optimise)


def blank(collection: Any) -> Any:
    """Give a Dask collection's names and types, without any row. Anything else stays as it is."""
    if not is_dask(collection):
        return collection
    if hasattr(collection, "chunks"):
        return np.zeros((0, *collection.shape[1:]), collection.dtype)
    return collection._meta


def blank_part(arguments: Part) -> Part:
    """Give a `Part` with the names and types of the partitions."""
    if is_dask(arguments.X):
        return _part(*map(blank, arguments))
    if lazy := [name for name, value in arguments._asdict().items() if is_dask(value)]:
        raise TypeError(f"{lazy[0]} is a Dask collection, but X is not. Make both so.")
    return arguments


def _count_partitions(collection: Any) -> int:
    return collection.numblocks[0] if hasattr(collection, "chunks") else collection.npartitions


def _names(value: Any) -> list[str]:
    """List the columns of X that an argument names."""
    names = value if isinstance(value, list) else [value]
    return names if all(isinstance(name, str) for name in names) else []


def _part(X: Any, *others: Any) -> Part:
    """Take the columns that the other arguments name out of X."""
    if not isinstance(X, pd.DataFrame):
        return Part(X, *others)
    named = [_names(value) for value in others]
    taken = [name for names in named for name in names]
    if absent := [name for name in taken if name not in X.columns]:
        raise ValueError(
            f"X has no column {absent[0]!r}. {closest(absent[0], map(str, X.columns))}"
        )
    values = (X[value] if names else value for value, names in zip(others, named))
    return Part(X.drop(columns=taken) if taken else X, *values)


class Reader(NamedTuple):
    """Reads any partition as the first was read.

    Attributes
    ----------
    columns : list or None
        The labels of the columns of X.
    features, targets : sequence of str
        The variables that those stand for, and that y does.
    target : str, sequence of str or None
        What picks the columns of y.
    """

    columns: list[Any] | None
    features: Sequence[str]
    targets: Sequence[str]
    target: Any

    def sizes(self, part: Part) -> tuple[int, int]:
        """Count the rows, and those with weight."""
        table = as_table(part.X)
        check_labels(table, [], part.sample_weight)
        weights = sample_weights(part.sample_weight, len(table), part=True)
        return len(table), int(np.count_nonzero(weights))

    def batch(self, part: Part, first: int) -> Batch | None:
        """Read a partition whose first row has this position; None if no row of it has weight."""
        table = as_table(part.X)
        if len(table) and column_names(table) != self.columns:
            raise ValueError(
                f"X has the columns {abridged(self.columns or [])}, but one of its partitions has "
                f"{abridged(column_names(table) or [])}. Correct the meta= that made it."
            )
        found = read_labels(part.y, self.target) if self.targets else []
        labels = [column._replace(name=name) for column, name in zip(found, self.targets)]
        check_labels(table, labels, part.sample_weight)
        if not self.sizes(part)[1]:
            return None
        batch = read_batch(table, self.features, labels, part.sample_weight, part.side, None)
        return batch._replace(rows=batch.rows + first)

    def unlabeled(self, table: Any, side: Sequence[str], first: int) -> Batch | None:
        """Read a partition of `X_unlabeled`, as rows whose labels and side values are empty."""
        like = (
            pd.DataFrame(columns=self.columns)
            if self.columns
            else np.zeros((0, len(self.features)))
        )
        if not len(table := as_table(table, "X_unlabeled", self.features)):
            return None
        batch = read_batch(like, self.features, [], None, None, table)
        labels, beside = (
            [Column(name, np.full(len(table), None)) for name in names]
            for names in (self.targets, side)
        )
        return batch._replace(labels=labels, side=beside, rows=batch.rows + first)


def joined(batches: Sequence[Batch]) -> Batch:
    """Put batches without unlabelled rows one after another."""
    features, labels, side = (
        [_stacked(columns) for columns in zip(*(batch[i] for batch in batches))] for i in range(3)
    )
    weights = np.concatenate([batch.weights for batch in batches])
    return Batch(features, labels, side, [], weights, np.concatenate([b.rows for b in batches]))


def _stacked(columns: Sequence[Column]) -> Column:
    """Join a column's parts as Dask does, which unites their categories."""
    cells, name = [column.cells for column in columns], columns[0].name
    if len(cells) == 1:
        return columns[0]
    if all(isinstance(some, np.ndarray) and some.dtype == cells[0].dtype for some in cells):
        return Column(name, np.concatenate(cells))
    return Column(name, read_column(concat([pd.Series(some) for some in cells]), name).cells)
