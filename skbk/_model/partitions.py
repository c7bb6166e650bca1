"""Rows that lie in the partitions of a Dask collection. Importing this needs Dask.

The partitions are visited three times: to count their rows, to draw the pilot, and to be encoded.
Equal rows then meet in buckets, where they are merged, and go on to the shards that a fit in memory
would deal them to. Without a cluster, those shards are in this process.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import dask
import numpy as np
from dask import delayed

from skbk._base.cluster import Cluster, call, parcel
from skbk._base.messages import noting
from skbk._base.parallel import running_on
from skbk._compiler import structure_of
from skbk._data.arguments import Batch, check_same_units, sample_weights
from skbk._data.columns import as_table, is_dask
from skbk._data.partitioned import Part, Reader, blank_part, joined, partitions, parts_of
from skbk._data.pilot import Sampling, pilot_size, sampled
from skbk._data.side import read_side
from skbk._model.predictor import describe_row
from skbk._model.settings import Settings
from skbk._model.source import Found, InMemory, needs_rows_at_hand, sharded, with_keys
from skbk._model.task import ClassTotals, Task
from skbk._network import Network
from skbk._training.examples import Examples, exact_sums
from skbk._training.shards import Shards, count_shards, shard_numbers, split

#: The rows of a pilot that only checks the table, as many as `check_codes` looks at.
_ROWS_TO_CHECK = 1000
#: The pilots that one task joins.
_FAN_IN = 8
#: Each bucket takes rows from as many groups of partitions, so tasks grow with the square of this.
_MAX_BUCKETS = 128


class _Place(NamedTuple):
    """Where a partition lies: its number, and the position of its first row, in X or not."""

    number: int
    first: int
    labelled: bool


class _Merged(NamedTuple):
    """Distinct rows, and what rounding has left out of their weights."""

    examples: Examples
    rest: np.ndarray

    def take(self, rows: np.ndarray) -> "_Merged":
        return _Merged(self.examples.take(rows), self.rest[rows])


def check_options(network: Network | None, settings: Settings) -> None:
    """Refuse what would need all the rows in one place."""
    if what := needs_rows_at_hand(network, settings):
        raise ValueError(
            f"A fit on Dask adds up what all the rows say, and {what} needs them in one place. "
            "Do without it, or fit on X.sample(frac=...).compute() or with partial_fit in memory."
        )


class Partitions:
    """A `Source` for Dask collections. Leaving its context frees the workers' memory."""

    def __init__(self, arguments: Part, unlabeled: Any, reader: Reader) -> None:
        self.reader, self.cluster, self.parts = reader, Cluster.current(), parts_of(arguments)
        self.n_labelled = len(self.parts)
        if unlabeled is not None:
            lazy = is_dask(unlabeled)
            tables = partitions(unlabeled, True) if lazy else [delayed(unlabeled, traverse=False)]
            self.parts += [delayed(_without_labels)(table) for table in tables]
        table, _, _, side = blank_part(arguments)
        self.side = [column.name for column in read_side(side, as_table(table))]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self.cluster:
            self.cluster.release()

    def on_pilot(
        self, settings: Settings, decisive: bool, function: Callable[..., Any], *arguments: Any
    ) -> Any:
        # The workers keep the partitions until those are encoded, so that each is made once.
        self._visited = self.cluster.start(self.parts) if self.cluster else self.parts
        n_rows, n_unlabeled = self._count()
        size = pilot_size(len(self.reader.features)) if decisive else _ROWS_TO_CHECK
        sampling = Sampling.of(size, n_rows, n_unlabeled, settings.measured)
        samples, pilots = self._visit(_sample, sampling), []
        for some, share in zip((samples[: self.n_labelled], samples[self.n_labelled :]), sampling):
            while len(some) > 1:
                groups = (some[i : i + _FAN_IN] for i in range(0, len(some), _FAN_IN))
                some = [delayed(_join_samples)(share, sampling.measured, *g) for g in groups]
            pilots.append(some[0] if some else None)
        return call(delayed(_pilot)(*pilots), function, *arguments)

    def on_rows(
        self, task: Task, settings: Settings, function: Callable[..., Any], *arguments: Any
    ) -> Any:
        self._class_weight = settings.class_weight
        if isinstance(settings.class_weight, str) and settings.class_weight == "balanced":
            found = dask.compute(*self._visit(_class_totals, task))
            self._class_weight = ClassTotals.joined([some for some in found if some is not None])
        encoded = self._visit(_encode, task, self._class_weight)
        self._visited = self.parts
        if (cluster := self.cluster) is None:
            (merged,) = dask.compute(*_buckets(encoded, 1))
            return function(sharded(_together(merged), task, settings), *arguments)
        n_buckets = 1 << (min(sum(cluster.threads().values()), _MAX_BUCKETS) - 1).bit_length()
        buckets = cluster.start(_buckets(encoded, n_buckets))
        del encoded
        rows = _dealt(cluster, buckets, task)
        if rows is None:
            return call(delayed(_together)(*buckets), function, *arguments)
        del buckets
        with running_on(cluster.starmap):
            return function(rows, *arguments)

    def find(self, task: Task, settings: Settings, keys: list[int]) -> Found:
        found = dask.compute(*self._visit(_find, task, self._class_weight, keys, whole=True))
        places = [place for place, some in zip(self._places, found) if some is not None]
        found = [some for some in found if some is not None]
        positions = [
            position + self._n_rows * (not place.labelled)
            for place, some in zip(places, found)
            for position in some.positions
        ]
        return found[0]._replace(positions=positions)

    def _count(self) -> tuple[int, int]:
        """Place the partitions, and count the rows that have weight, in X and beside it."""
        count = functools.partial(_count, self.reader)
        counts = np.array(dask.compute(*map(delayed(count), self._visited)))
        self._places: list[_Place] = []
        for labelled, some in zip((True, False), np.split(counts[:, 0], [self.n_labelled])):
            firsts = enumerate((some.cumsum() - some).tolist())
            self._places += [_Place(number, first, labelled) for number, first in firsts]
        self._n_rows, n_kept = counts[: self.n_labelled].sum(axis=0).tolist()
        if not counts.any():
            raise ValueError("Found 0 sample(s) in X, while a minimum of 1 is required.")
        if self._n_rows and not n_kept:
            sample_weights(0.0, 1)
        return n_kept, int(counts[self.n_labelled :, 0].sum())

    def _visit(self, function: Callable[..., Any], *arguments: Any, whole: bool = False) -> list:
        """Give, delayed, what `function` makes of each partition's batch; None for one without."""
        sealed = parcel((self.reader, self.side, function, arguments, whole))
        visit = delayed(_visit)
        return [visit(part, *place, sealed) for part, place in zip(self._visited, self._places)]


def _without_labels(table: Any) -> Part:
    return Part(table, None)


def _count(reader: Reader, part: Part) -> tuple[int, int]:
    return reader.sizes(part)


def _visit(part: Part, number: int, first: int, labelled: bool, sealed: tuple) -> Any:
    (reader, side, function, arguments, whole), place = sealed, _Place(number, first, labelled)
    argument = "X" if labelled else "X_unlabeled"
    with noting(f"In partition {number} of {argument}, from row {first} on."):
        batch = reader.batch(part, first) if labelled else reader.unlabeled(part.X, side, first)
        return batch and function(batch, place, *[part.X][:whole], *arguments)


def _sample(batch: Batch, place: _Place, sampling: Sampling) -> Batch:
    share = sampling.share if place.labelled else sampling.unlabeled_share
    return sampled(batch, share, sampling.measured)


def _join_samples(share: float, measured: bool, *samples: Batch | None) -> Batch | None:
    found = [sample for sample in samples if sample is not None]
    return sampled(joined(found), share, measured) if found else None


def _pilot(labelled: Batch | None, unlabeled: Batch | None) -> InMemory:
    if labelled is None:
        assert unlabeled is not None
        return InMemory(unlabeled._replace(side=[]))
    more = [] if unlabeled is None else unlabeled.features
    for column, other in zip(labelled.features, more):
        check_same_units(column, other)
    return InMemory(labelled._replace(unlabeled=more))


def _class_totals(batch: Batch, place: _Place, task: Task) -> ClassTotals:
    return ClassTotals.of(task.targets, task.labels(batch), batch.weights)


def _encode(batch: Batch, place: _Place, task: Task, class_weight: Any) -> _Merged | None:
    examples, _ = task.examples(batch, class_weight, 0, part=True)
    return _merge(_Merged(examples, np.zeros(len(examples.weights))))


def _find(
    batch: Batch, place: _Place, table: Any, task: Task, class_weight: Any, keys: list[int]
) -> Found | None:
    examples, rows = task.examples(batch, class_weight, 0, part=True)
    if not len(chosen := with_keys(examples, keys)):
        return None
    row = int(rows[chosen[0]])
    where = f"Row {row} of X_unlabeled"
    if place.labelled:
        where = describe_row(as_table(table), row - place.first, place.first)
    return Found(rows[chosen].tolist(), where, examples.take(chosen[:1]))


def _merge(*parts: _Merged | None) -> _Merged | None:
    """Merge equal rows, to the weights that merging all of them at once would give."""
    if not (found := [part for part in parts if part is not None and len(part.rest)]):
        return None
    examples = Examples.joined([part.examples for part in found])
    merged, places = examples.merged()
    terms = np.concatenate([examples.weights, *(part.rest for part in found)])
    weights, rest = exact_sums(np.tile(places, 2), terms)
    return _Merged(merged._replace(weights=weights), rest)


def _buckets(encoded: Sequence[Any], n_buckets: int) -> list[Any]:
    """Give delayed buckets of distinct rows, each as the shard of its number would be."""
    n_groups = min(len(encoded), 2 * n_buckets)
    ends = [i * len(encoded) // n_groups for i in range(n_groups + 1)]
    groups = [delayed(_deal)(n_buckets, *encoded[a:b]) for a, b in itertools.pairwise(ends)]
    return [delayed(_bucket)(*(group[i] for group in groups)) for i in range(n_buckets)]


def _deal(n_buckets: int, *parts: _Merged | None) -> list[_Merged | None]:
    if (merged := _merge(*parts)) is None:
        return [None] * n_buckets
    numbers = shard_numbers(merged.examples, n_buckets)
    return [merged.take(np.flatnonzero(numbers == i)) for i in range(n_buckets)]


def _bucket(*parts: _Merged | None) -> Examples | None:
    merged = _merge(*parts)
    return merged and merged.examples._replace(weights=merged.examples.weights + merged.rest)


def _together(*buckets: Examples | None) -> Examples:
    return Examples.joined([bucket for bucket in buckets if bucket is not None]).merged()[0]


def _dealt(cluster: Cluster, buckets: list[Any], task: Task) -> Shards | None:
    """Move the rows from their buckets to their shards; None if they make only one."""
    n_buckets = len(buckets)
    held = cluster.holding(buckets)
    blank = held.total(_blank)[0]
    n_shards = count_shards(structure_of(task.network), Shards(held, n_buckets, blank))
    if n_shards == 1:
        return None

    def job(numbers: range) -> tuple:
        first, last = numbers.start * n_buckets, numbers.stop * n_buckets - 1
        some = buckets[first // n_shards : last // n_shards + 1]
        return functools.partial(_shards, n_shards, numbers), *some

    return Shards(cluster.spread(n_shards, job), n_shards, blank)


def _blank(examples: Examples) -> list[Examples]:
    return [examples.take(np.arange(0))]


def _shards(n_shards: int, numbers: range, *buckets: Examples | None) -> list[Examples | None]:
    if all(bucket is None for bucket in buckets):
        return [None] * len(numbers)
    return split(_together(*buckets), n_shards, numbers)
