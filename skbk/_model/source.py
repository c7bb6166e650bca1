"""Where the rows of a fit come from: memory or, in `partitions`, a Dask collection."""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from skbk._base.spread import Held
from skbk._compiler import structure_of
from skbk._data.arguments import Batch
from skbk._data.pilot import Sampling, pilot_of, pilot_size
from skbk._model.predictor import describe_row
from skbk._model.settings import Settings
from skbk._model.task import Task
from skbk._network import Network
from skbk._network.kinds.neural_group import NeuralGroup
from skbk._training.examples import Examples
from skbk._training.fit import count_threads
from skbk._training.shards import Shards, count_shards, split


class Found(NamedTuple):
    """Some of the user's rows: their positions, and the first in words and as an example."""

    positions: list[int]
    where: str
    example: Examples


class Source(Protocol):
    """The rows of one call to `fit`. Functions go to them, and only results come back."""

    def on_pilot(
        self, settings: Settings, decisive: bool, function: Callable[..., Any], *arguments: Any
    ) -> Any:
        """Give ``function(pilot, *arguments)``, the pilot as an `InMemory`.

        Unless it is `decisive` for the fit, any rows that show all the values will do.
        """

    def on_rows(
        self, task: Task, settings: Settings, function: Callable[..., Any], *arguments: Any
    ) -> Any:
        """Give ``function(rows, *arguments)``, for all the distinct rows."""

    def find(self, task: Task, settings: Settings, keys: list[int]) -> Found:
        """Find the rows that have these `Examples.keys`."""


class InMemory:
    """A `Source` for a `batch` that holds the columns of `table`."""

    def __init__(self, batch: Batch, table: Any = ()) -> None:
        self.batch, self.table = batch, table
        self._merged: dict[Any, Examples] = {}

    def merged(self, task: Task, settings: Settings) -> Examples:
        """Give the distinct rows, which are encoded once."""
        if task.encoder not in self._merged:
            examples, _ = task.examples(self.batch, settings.class_weight, len(self.table))
            self._merged[task.encoder] = examples.merged()[0]
        return self._merged[task.encoder]

    def on_pilot(
        self, settings: Settings, decisive: bool, function: Callable[..., Any], *arguments: Any
    ) -> Any:
        pilot = batch = self.batch
        if decisive:
            sizes = pilot_size(len(batch.features)), len(batch.rows), batch.n_unlabeled
            pilot = pilot_of(batch, Sampling.of(*sizes, settings.measured))
        return function(self if pilot is batch else InMemory(pilot), *arguments)

    def on_rows(
        self, task: Task, settings: Settings, function: Callable[..., Any], *arguments: Any
    ) -> Any:
        return function(sharded(self.merged(task, settings), task, settings), *arguments)

    def find(self, task: Task, settings: Settings, keys: list[int]) -> Found:
        examples, rows = task.examples(self.batch, settings.class_weight, n_rows := len(self.table))
        row = rows[(chosen := with_keys(examples, keys))[0]]
        where = (
            describe_row(self.table, row) if row < n_rows else f"Row {row - n_rows} of X_unlabeled"
        )
        return Found(rows[chosen].tolist(), where, examples.take(chosen[:1]))


def with_keys(examples: Examples, keys: list[int]) -> np.ndarray:
    """Locate the examples that have any of these keys."""
    return np.flatnonzero(np.isin(examples.keys(), np.array(keys, dtype=np.uint64), kind="sort"))


def sharded(merged: Examples, task: Task, settings: Settings) -> Examples | Shards:
    """Deal distinct rows to their shards, in this process."""
    if needs_rows_at_hand(task.network, settings):
        return merged
    if (n_shards := count_shards(structure_of(task.network), merged)) == 1:
        return merged
    held = Held(split(merged, n_shards, range(n_shards)), 0, count_threads(settings.training))
    return Shards(held, n_shards, merged.take(np.arange(0)))


def needs_rows_at_hand(network: Network | None, settings: Settings) -> str | None:
    """Name what is asked for that is no matter of sums over all the rows, if anything."""
    if settings.training.solver == "adam":
        return "solver='adam'"
    if settings.add_edges:
        return "add_edges=True"
    for node in network or ():
        if vars(type(node.knowledge)).get("group") is NeuralGroup and not node.fixed:
            return f"learning the Neural of {node.name!r}"
    return None
