"""A plan: steps over numbered registers, with its cost known before any value is stored."""

import enum
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from skbk._base.messages import abridged
from skbk._compiler.blocks import Block
from skbk._compiler.structure import Name, TooLargeError

MAX_VALUES = 2**28
MAX_INDICES = 2**28
MAX_PRODUCTS = 2**33
#: A register with this many entries, of 64 bytes for 8 rows, outgrows the second-level cache.
BEYOND_CACHE = 2**14

#: The register that holds the flat vector of probabilities.
TABLES = 0
NONE = -1

_NO_LIST = np.zeros(0, dtype=np.int32)
_ONE_PASS = np.zeros((1, 2), dtype=np.int32)


class Op(enum.IntEnum):
    """What a step does. For the first four, see `Step`."""

    SUM = 0  # out = sum of a[i] * b[j], on probabilities or on their logs
    MAX = 1  # out = max of a[i] * b[j]
    DOT = 2  # out = sum of a[i] * b[j], on plain numbers
    ADD = 3  # out = sum of a[i] * j, plus the previous output where `extra` says so
    MATMUL = 4  # out = b @ a, for a static matrix b
    INDICATOR = 5  # out = 1 for each (column, state) pair that the row does not rule out
    FEATURE = 6  # out = 1 for each (column, code) pair that the row has, as a plain number
    GATHER = 7  # out = b[extra + sum of code * stride], over (column, stride) pairs
    INPUT = 8  # out = the row's own log-values, from position `port`
    EXP = 9  # in place, from logs to probabilities; zero where b counts any zeros
    LOG = 10  # out = the log of a, as a plain number
    IS_ZERO = 11  # out = 1 where a is zero, as a plain number


class Step(NamedTuple):
    """One operation on whole registers.

    A contraction writes ``len(outer) * n_core`` outputs, from position `at` on. Output
    ``(o, k)`` runs over the index pairs ``outer[o] + pairs[bounds[k]:bounds[k + 1]]``. A dense
    step therefore has one short list that all its outputs share, a sparse step has a list for
    each output, and most steps are something between.

    `port` is the step's position among a row's inputs, and among the flows reported for it.
    """

    op: Op
    out: int
    n_core: int
    a: int = NONE
    b: int = NONE
    outer: np.ndarray = _ONE_PASS
    bounds: np.ndarray = _NO_LIST
    pairs: np.ndarray = _NO_LIST
    extra: np.ndarray = _NO_LIST
    at: int = 0
    port: int = NONE


class Port(NamedTuple):
    """A block of per-row numbers, with one for each combination of the states of `scope`."""

    owners: tuple[str, ...]
    scope: tuple[Name, ...]
    rows: slice


class Tally(NamedTuple):
    """A port that the circuit fills itself, with the log-product of some leaves' filled cells.

    Attributes
    ----------
    starts, sizes : ndarray of int
        For each of the query's columns, where its table lies in the flat vector, and its number of
        states; 0 for a column that is none of the leaves.
    """

    port: Port
    starts: np.ndarray
    sizes: np.ndarray


def _declared(variables: Iterable[Name]) -> list[str]:
    """Name variables as the user knows them: an auxiliary one by its owner."""
    return sorted({name if isinstance(name, str) else name[0] for name in variables})


def too_large(size: str, variables: Iterable[Name]) -> TooLargeError:
    """Build the error for a step over `variables` that needs `size`."""
    names = _declared(variables)
    return TooLargeError(
        f"The network is too large to compile: it needs {size}, past the limits of "
        f"{MAX_VALUES:,} stored values and {MAX_PRODUCTS:,} products a row. The largest step "
        f"joins the variables {abridged(names, 30)}. Observe some of them in every row, remove "
        "edges between them, give them fewer states, or state their zeros and functions."
    )


@dataclass
class Plan:
    """The steps that answer one question about a network. Print it to see what it costs.

    Attributes
    ----------
    n_products : int
        Multiplications, or operations as cheap, for each row.
    n_static_products : int
        Those that depend on the tables alone, and so run once for all rows.
    n_values : int
        Numbers that are stored for each row in flight while training.
    n_static_values : int
        Numbers that are stored once.
    widest : tuple of str
        The variables of the costliest step.
    """

    sizes: list[int]
    per_row: list[bool]
    steps: list[Step] = field(default_factory=list)
    soft: list[Port] = field(default_factory=list)
    densities: list[Port] = field(default_factory=list)
    blocks: list[tuple[Block, Port]] = field(default_factory=list)
    asked: list[Port] = field(default_factory=list)
    tallies: list[Tally] = field(default_factory=list)
    n_inputs: int = 0
    n_flows: int = 0
    n_steps: int = 0
    n_static_steps: int = 0
    n_products: int = 0
    n_static_products: int = 0
    n_values: int = 0
    n_static_values: int = 0
    n_indices: int = 0
    widest: tuple[Name, ...] = ()
    _most: int = 0

    def register(self, size: int, per_row: bool, scope: Iterable[Name] = ()) -> int:
        """Reserve `size` values, refusing if they do not fit."""
        self.check(scope, values=size)
        self.n_values += size * per_row
        self.n_static_values += size * (not per_row)
        self.sizes.append(size)
        self.per_row.append(per_row)
        return len(self.sizes) - 1

    def add(self, step: Step, scope: Iterable[Name] = ()) -> int:
        """Append a step over the variables `scope`, and return its output register."""
        products = len(step.outer) * max(len(step.pairs), step.n_core)
        if step.op == Op.MATMUL:
            products = self.sizes[step.b]
        self.check(scope, products=products)
        self.n_indices += step.outer.size + step.bounds.size + step.pairs.size + step.extra.size
        if not self.per_row[step.out]:
            self.n_static_steps += 1
            self.n_static_products += products
        else:
            self.n_steps += 1
            self.n_products += products
            if scope and products > self._most:
                self._most, self.widest = products, tuple(scope)
        self.steps.append(step)
        return step.out

    def check(
        self, scope: Iterable[Name], values: int = 0, products: int = 0, indices: int = 0
    ) -> None:
        """Refuse a step that would take the plan past a limit."""
        if (total := self.n_values + self.n_static_values + values) > MAX_VALUES:
            raise too_large(f"over {total:,} stored values", scope or self.widest)
        if (total := self.n_products + self.n_static_products + products) > MAX_PRODUCTS:
            raise too_large(f"over {total:,} products", scope or self.widest)
        if (total := self.n_indices + indices) > MAX_INDICES:
            raise too_large(f"over {total:,} stored indices", scope or self.widest)

    @property
    def density_rows(self) -> dict[str, slice]:
        """Where the factor of each variable that depends on the row lies among the inputs."""
        return {owner: port.rows for port in self.densities for owner in port.owners}

    def summary(self) -> "Plan":
        """Give the same figures without the steps and their index lists."""
        return replace(self, steps=[])

    def __repr__(self) -> str:
        lines = [
            ("", "for each row", "once"),
            ("steps", f"{self.n_steps:,}", f"{self.n_static_steps:,}"),
            ("products", f"{self.n_products:,}", f"{self.n_static_products:,}"),
            ("values", f"{self.n_values:,}", f"{self.n_static_values:,}"),
        ]
        widest = _declared(self.widest)
        table = "\n".join(f"{label:<9}{row:>14}{once:>14}" for label, row, once in lines)
        notes = f"index lists: {4 * self.n_indices:,} bytes\nwidest step: {abridged(widest)}"
        return f"Plan{table[4:]}\n{notes}"
