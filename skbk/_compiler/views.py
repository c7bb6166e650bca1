"""Factors as lists of their possible assignments, and the join that multiplies two of them.

A view lists explicitly only the variables that zeros tie together, its *core*. It is full over
the others, which are strided axes. So zeros shrink the circuit, and dense parts cost no lists.
"""

import math
from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from skbk._compiler.plan import BEYOND_CACHE, TABLES, Op, Plan, Step, too_large
from skbk._compiler.problem import Problem
from skbk._compiler.structure import Name

#: A core that fills more than this share of its table is stored in full.
_NEARLY_FULL = 0.9

Assignments = dict[Name, np.ndarray]


class View(NamedTuple):
    """Where in a register each possible entry of a factor lies.

    Attributes
    ----------
    core : dict of Name to ndarray
        The rank of each core variable in each listed assignment.
    offsets : ndarray
        The position of each listed assignment.
    axes : dict of Name to ndarray
        What each rank of each other variable adds to that position, slowest axis first.
    """

    register: int
    core: Assignments
    offsets: np.ndarray
    axes: Assignments

    @property
    def scope(self) -> tuple[Name, ...]:
        return (*self.axes, *self.core)

    @property
    def size(self) -> int:
        return len(self.offsets) * math.prod(map(len, self.axes.values()))

    def expand(self, names: Collection[Name]) -> "View":
        """Move those axes that are among `names` into the core."""
        moved = {name: axis for name, axis in self.axes.items() if name in names}
        if not moved:
            return self
        grid = every_assignment({name: len(axis) for name, axis in moved.items()})
        shifts = outer_sum(moved.values())
        core = cross(grid, len(shifts), self.core, len(self.offsets))
        axes = {name: axis for name, axis in self.axes.items() if name not in names}
        return View(self.register, core, outer_sum([shifts, self.offsets]), axes)

    def select(self, chosen: np.ndarray) -> "View":
        """Keep some of the listed assignments."""
        core = {name: ranks[chosen] for name, ranks in self.core.items()}
        return self._replace(core=core, offsets=self.offsets[chosen])

    def stored_in(self, register: int) -> "View":
        """Give the same entries, packed into `register` with the core varying fastest."""
        sizes = {name: len(axis) for name, axis in self.axes.items()}
        n_core = len(self.offsets)
        return View(register, self.core, np.arange(n_core), strided(sizes, n_core))


class Use(NamedTuple):
    """The join that will read a result: the scope of its other factor, and what it keeps."""

    other: Collection[Name]
    keep: Collection[Name]

    def depth(self, name: Name) -> int:
        """Say in which of its loops a variable moves: over matrices, their rows, or terms."""
        return 2 if name not in self.keep else name not in self.other


#: The factor with no variables and the value one.
UNIT = View(TABLES, {}, np.zeros(1, dtype=int), {})


def outer_sum(vectors: Iterable[np.ndarray]) -> np.ndarray:
    """Add one entry of each vector in every way, the last vector varying fastest."""
    total = np.zeros(1, dtype=int)
    for vector in vectors:
        total = (total[:, None] + vector).ravel()
    return total


def every_assignment(sizes: dict[Name, int]) -> Assignments:
    """List all combinations of ranks, the last variable varying fastest."""
    grid = np.indices(tuple(sizes.values()), dtype=np.int16)
    return {name: ranks.ravel() for name, ranks in zip(sizes, grid)}


def cross(slow: Assignments, n_slow: int, fast: Assignments, n_fast: int) -> Assignments:
    """Pair every assignment of one list with every assignment of another."""
    return {name: ranks.repeat(n_fast) for name, ranks in slow.items()} | {
        name: np.tile(ranks, n_slow) for name, ranks in fast.items()
    }


def strided(sizes: dict[Name, int], unit: int = 1) -> Assignments:
    """Lay out axes contiguously, the last varying fastest, in steps of `unit`."""
    axes = {}
    for name in reversed(sizes):
        axes[name] = np.arange(sizes[name]) * unit
        unit *= sizes[name]
    return dict(reversed(axes.items()))


def join(
    problem: Problem,
    plan: Plan,
    a: View,
    b: View,
    keep: Collection[Name],
    op: Op = Op.SUM,
    use: Use | None = None,
) -> View:
    """Multiply two factors and eliminate every variable that is not in `keep`.

    A large result is laid out for its `use`.
    """
    # The larger factor is read in the order in which it is stored.
    scope = tuple(dict.fromkeys(a.scope + b.scope if a.size >= b.size else b.scope + a.scope))
    if plan.per_row[b.register] and not plan.per_row[a.register]:
        a, b = b, a
    listed = dict.fromkeys(n for n in scope if n in a.core or n in b.core or n not in keep)
    kept = [name for name in listed if name in keep]
    full = {name: len(problem.live[name]) for name in scope if name not in listed}
    if plan.per_row[a.register]:
        full = _blocked(full, a, b)
    n_outer = math.prod(full.values())
    if use and plan.per_row[a.register] and n_outer * problem.size(kept) >= BEYOND_CACHE:
        # Memory is quickest when it is read in order.
        full = {name: full[name] for name in sorted(full, key=use.depth)}
    if problem.size(listed) >= 2**62:
        raise too_large(f"a step over 2^{math.log2(problem.size(listed)):.0f} states", scope)
    plan.check(scope, values=n_outer, indices=2 * n_outer)

    a, b = a.expand(listed), b.expand(listed)
    i, j = _matching_pairs(problem, plan, a, b)
    keys = _keys(problem, a.core, kept, len(a.offsets))[i]
    keys += _keys(
        problem, {n: r for n, r in b.core.items() if n not in a.core}, kept, len(b.offsets)
    )[j]
    order = keys.argsort(kind="stable")
    keys, i, j = keys[order], i[order], j[order]
    firsts = np.flatnonzero(np.diff(keys, prepend=-1))
    if len(firsts) >= _NEARLY_FULL * problem.size(kept):
        bounds = keys.searchsorted(np.arange(problem.size(kept) + 1))
        core, inner = {}, {name: len(problem.live[name]) for name in kept}
    else:
        bounds = np.append(firsts, len(keys))
        core = {n: a.core[n][i[firsts]] if n in a.core else b.core[n][j[firsts]] for n in kept}
        inner = {}

    n_core = len(bounds) - 1
    if n_outer * n_core >= BEYOND_CACHE and n_core % 16 == 0:
        # Such a stride would use few of the cache's sets. An output with no terms makes it odd.
        bounds, n_core = np.append(bounds, bounds[-1]), n_core + 1
    out = plan.register(n_outer * n_core, plan.per_row[a.register], scope)
    outer = [
        outer_sum(v.axes.get(n, np.zeros(size, int)) for n, size in full.items()) for v in (a, b)
    ]
    pairs = index_pairs(a.offsets[i], b.offsets[j])
    plan.add(
        Step(op, out, n_core, a.register, b.register, index_pairs(*outer), bounds, pairs), scope
    )
    n_listed = len(firsts) if core or not len(firsts) else 1
    return View(out, core, np.arange(n_listed), strided(full, n_core) | strided(inner))


def _blocked(sizes: dict[Name, int], a: View, b: View) -> dict[Name, int]:
    """Order loops so that a product like a matrix product reuses both operands from the cache.

    Shared axes go outermost. Each operand's own axes take turns, which tiles at every scale.
    """
    private = [[name for name in sizes if name not in other.axes] for other in (b, a)]
    if not private[1]:
        return sizes
    inner: list[Name] = []
    spans = [1, 1]
    while any(private):
        side = int(not private[0] or (bool(private[1]) and spans[1] <= spans[0]))
        inner.append(private[side].pop())
        spans[side] *= sizes[inner[-1]]
    return {name: sizes[name] for name in (*(n for n in sizes if n not in inner), *inner[::-1])}


def index_pairs(
    first: np.ndarray | Iterable[int], second: np.ndarray | Iterable[int]
) -> np.ndarray:
    """Put two index lists side by side, as steps store them."""
    return np.stack([first, second], axis=1, dtype=np.int32, casting="unsafe")  # type: ignore[call-overload]


def locate(problem: Problem, view: View, wanted: Assignments, n_wanted: int) -> np.ndarray:
    """Find the position of each wanted assignment, or -1 if it is impossible.

    `wanted` covers the view's variables, and may use the rank -1 for an impossible state.
    """
    if not len(view.offsets):
        return np.full(n_wanted, -1)
    names = list(view.core)
    listed = _keys(problem, view.core, names, len(view.offsets))
    keys = _keys(problem, wanted, names, n_wanted)
    order = listed.argsort()
    found = order[listed.searchsorted(keys, sorter=order).clip(max=len(order) - 1)]
    positions = view.offsets[found] + sum(axis[wanted[name]] for name, axis in view.axes.items())
    possible = listed[found] == keys
    for ranks in wanted.values():
        possible &= ranks >= 0
    return np.where(possible, positions, -1)


def copy_step(source: int, positions: np.ndarray, out: int, at: int = 0) -> Step:
    """Copy the entries at `positions`, writing zero for the position -1."""
    present = positions[positions >= 0]
    bounds = np.append(0, np.cumsum(positions >= 0))
    pairs = index_pairs(present, np.zeros_like(present))
    return Step(Op.SUM, out, len(positions), source, TABLES, bounds=bounds, pairs=pairs, at=at)


def _keys(problem: Problem, assignments: Assignments, names: list[Name], n: int) -> np.ndarray:
    """Number assignments as a table over `names` would; absent variables count as rank 0."""
    keys = np.zeros(n, dtype=np.int64)
    stride = 1
    for name in reversed(names):
        if name in assignments:
            keys += assignments[name] * np.int64(stride)
        stride *= len(problem.live[name])
    return keys


def _matching_pairs(problem: Problem, plan: Plan, a: View, b: View) -> tuple[np.ndarray, ...]:
    """List the pairs of core assignments that agree on their shared variables."""
    shared = [name for name in a.core if name in b.core]
    keys_a, keys_b = (_keys(problem, view.core, shared, len(view.offsets)) for view in (a, b))
    order = keys_b.argsort(kind="stable")
    keys_b = keys_b[order]
    starts = keys_b.searchsorted(keys_a)
    counts = keys_b.searchsorted(keys_a, side="right") - starts
    n_pairs = int(counts.sum())
    plan.check(a.scope + b.scope, indices=2 * n_pairs)
    j = np.arange(n_pairs) + (starts - (counts.cumsum() - counts)).repeat(counts)
    return np.arange(len(counts)).repeat(counts), order[j]
