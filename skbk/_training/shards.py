"""Training rows in shards, over which every sum is taken. A few rows are one shard: `Examples`.

A row's shard follows from its content, and the number of shards from the distinct rows and their
cost. Neither depends on how the rows arrived or on who holds them, so a fit is the same in memory
and on a cluster. The functions here take rows in either form, and are all that training may ask of
them: an `outline`, a `total`, or a bounded sample.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from skbk._base.caching import cached_property
from skbk._base.spread import Spread
from skbk._circuit import compiled
from skbk._compiler import Plan, Structure
from skbk._inference.evidence import Evidence, choose_query
from skbk._training.examples import Examples, scrambled

#: Roughly how often training runs each row, which is what a faster plan would save on.
N_PASSES = 300
#: A shard has at least this many products, and this many for each product of tables alone, which
#: every shard repeats. Its own overhead is then a few percent.
_SHARD_PRODUCTS, _FOR_EACH_STATIC = 5e7, 600
#: Whatever rows cost, a shard has from the first of these to twice the second, on average.
_SHARD_ROWS = (256, 2**15)
_MAX_SHARDS = 2**12
#: What an integral over a row's continuous gaps costs, in products.
_BLOCK_PRODUCTS = 5000
#: An outline shows the share of filled cells to one part in this many.
_OUTLINE_ROWS = 200


@dataclass(frozen=True, eq=False)
class Shards:
    """Distinct rows, as `Examples` in each of `n_shards`. `blank` has their names and no row."""

    spread: Spread
    n_shards: int
    blank: Examples

    @property
    def target(self) -> str | None:
        return self.blank.target

    @property
    def classes(self) -> tuple[int, ...]:
        return self.blank.classes

    @property
    def measured(self) -> tuple[str, ...]:
        return self.blank.measured

    def observed(self) -> set[str]:
        """Name the variables of which any row says anything."""
        return self.outline.observed()

    def map(self, function: Callable[..., Examples | None], *arguments: Any) -> "Shards":
        """Give the rows that `function` makes of each shard; None for no rows."""
        return Shards(self.spread.map(function, *arguments), self.n_shards, self.blank)

    @cached_property
    def counts(self) -> tuple[Any, ...]:
        """What `census` finds, over all the shards."""
        return self.spread.total(census) or census(self.blank)

    @cached_property
    def outline(self) -> Examples:
        return outline_of(self.blank, self.counts)


#: Training rows in either form.
Rows = Examples | Shards


def outline(rows: Rows) -> Examples:
    """Give rows that tell which labels occur, and which columns have gaps or are empty.

    Those of shards are made up, so their values and weights mean nothing.
    """
    return rows.outline if isinstance(rows, Shards) else rows


def total(rows: Rows, function: Callable[..., Any], *arguments: Any) -> Any:
    """Add up ``function(examples, *arguments)`` over the shards, as `spread.added` does."""
    if isinstance(rows, Shards):
        return rows.spread.total(function, *arguments)
    return function(rows, *arguments)


def count_rows(rows: Rows) -> int:
    """Count the distinct rows."""
    return rows.counts[0] if isinstance(rows, Shards) else len(rows.weights)


def total_weight(rows: Rows) -> float:
    """Add up the weights."""
    return float(rows.counts[1] if isinstance(rows, Shards) else rows.weights.sum())


def some_rows(rows: Rows, size: int, rng: np.random.Generator) -> Examples:
    """Draw at most `size` distinct rows with their weights, the labelled ones before any other."""
    if isinstance(rows, Shards):
        # The lots go first, so that no row travels that is not drawn.
        seed = rng.integers(2**63, dtype=np.uint64)
        last = rows.spread.total(_lowest, seed, size).lots[-1]
        return Examples.joined(rows.spread.total(_drawn, seed, last))
    order = np.lexsort([rng.random(len(rows.labels)), rows.labels < 0])
    return rows.take(np.sort(order[:size]))


def at_hand(rows: Rows, size: int) -> Examples:
    """Give the rows or, if they are in shards, at most `size` that weigh as much as all do."""
    if not isinstance(rows, Shards):
        return rows
    some = some_rows(rows, size, np.random.default_rng(0))
    return some._replace(weights=some.weights * (total_weight(rows) / some.weights.sum()))


def count_shards(structure: Structure, rows: Rows) -> int:
    """Choose the number of shards, a power of two."""
    if (n_rows := count_rows(rows)) < 2 * _SHARD_ROWS[0]:
        return 1
    question = {"target": rows.target, "classes": rows.classes}
    made_up = rows.outline if isinstance(rows, Shards) else outline_of(rows, census(rows))
    query = choose_query(structure, made_up.evidence, N_PASSES * n_rows, **question)
    return shards_for(n_rows, compiled(structure, query).plan)


def shards_for(n_rows: int, plan: Plan) -> int:
    """Give as many shards as leave each enough work."""
    products = max(_SHARD_PRODUCTS, _FOR_EACH_STATIC * plan.n_static_products)
    size = np.clip(products / (plan.n_products + _BLOCK_PRODUCTS * len(plan.blocks)), *_SHARD_ROWS)
    return min(1 << max(int(n_rows / size).bit_length() - 1, 0), _MAX_SHARDS)


def shard_numbers(examples: Examples, n_shards: int) -> np.ndarray:
    """Give each row's shard. With twice as many, shard i falls into 2 i and 2 i + 1."""
    return ((examples.keys() >> 32) * n_shards >> 32).astype(int)


def split(examples: Examples, n_shards: int, numbers: range) -> list[Examples | None]:
    """Give the rows of some of the shards, in the order that they have."""
    found = shard_numbers(examples, n_shards)
    order = found.argsort(kind="stable")
    ends = np.searchsorted(found[order], [*numbers, numbers.stop])
    return [examples.take(order[a:b]) if a < b else None for a, b in itertools.pairwise(ends)]


def census(examples: Examples) -> tuple[Any, ...]:
    """Count the rows, their weight, each label, and the filled cells of each column."""
    filled = [
        np.count_nonzero(cells, axis=1)
        for evidence in (examples.features, examples.extras)
        for cells in (evidence.codes >= 0, ~np.isnan(evidence.values))
    ]
    labels = np.bincount(examples.labels + 1, minlength=len(examples.classes) + 1)
    return len(examples.weights), examples.weights.sum(), labels, *filled


def outline_of(blank: Examples, counts: tuple[Any, ...]) -> Examples:
    """Make up rows like those of a `census`."""
    n_rows, _, labels, *filled = counts
    size = max(_OUTLINE_ROWS, len(labels))

    def marks(counts: np.ndarray) -> np.ndarray:
        lengths = np.ceil(counts * (size - 1) / n_rows) + (counts == n_rows)
        return np.arange(size) < lengths[:, None]

    def made_up(evidence: Evidence, codes: np.ndarray, values: np.ndarray) -> Evidence:
        cells = marks(codes).astype(np.int16) - 1, np.where(marks(values), 0.0, np.nan)
        return evidence.with_arrays([*cells, np.zeros((len(evidence.log_likelihoods), size))])

    return blank._replace(
        features=made_up(blank.features, *filled[:2]),
        extras=made_up(blank.extras, *filled[2:]),
        labels=np.resize(np.flatnonzero(labels) - 1, size),
        weights=np.ones(size),
    )


@dataclass(frozen=True)
class _Lowest:
    """The `size` lowest of some rows' lots, in order. Two such add up to those of all the rows."""

    lots: np.ndarray
    size: int

    def __add__(self, other: "_Lowest") -> "_Lowest":
        return _Lowest(np.sort(np.append(self.lots, other.lots))[: self.size], self.size)


def _lots(examples: Examples, seed: np.uint64) -> np.ndarray:
    return scrambled(examples.keys() ^ seed) >> 1 | (examples.labels < 0).astype(np.uint64) << 63


def _lowest(examples: Examples, seed: np.uint64, size: int) -> _Lowest:
    return _Lowest(np.sort(_lots(examples, seed))[:size], size)


def _drawn(examples: Examples, seed: np.uint64, last: np.uint64) -> list[Examples]:
    return [examples.take(np.flatnonzero(_lots(examples, seed) <= last))]
