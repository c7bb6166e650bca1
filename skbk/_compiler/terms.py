"""The factors of a product, each known by its scope until the order has been chosen."""

import math
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from skbk._compiler.functions import Functions
from skbk._compiler.order import Tree, find_tree
from skbk._compiler.plan import NONE, TABLES, Op, Plan, Port, Step
from skbk._compiler.problem import Problem, strides_of
from skbk._compiler.structure import Name, Slot
from skbk._compiler.views import UNIT, Use, View, cross, index_pairs, join, outer_sum, strided

#: Steps that are larger than this, counting zeros too, are not even tried.
MAX_DENSE_STEP = 2.0**42


class LazyFactor(NamedTuple):
    """A factor's scope, the way to emit its steps, and what they cost each row."""

    scope: tuple[Name, ...]
    per_row: bool
    lower: Callable[[Plan], View]
    cost: float = 0.0


def product(
    problem: Problem,
    terms: Sequence[LazyFactor],
    keep: Collection[Name],
    op: Op = Op.SUM,
    limit: float = MAX_DENSE_STEP,
) -> tuple[LazyFactor, Tree]:
    """Plan the product of `terms`, with every variable but `keep` eliminated.

    `op` eliminates the declared variables. Auxiliary ones are always summed, and so are those
    that a marginal query does not ask for.
    """
    query = problem.query

    def is_summed(name: Name) -> bool:
        return name not in query.asked if query.marginal else not isinstance(name, str)

    terms = [*terms, *[LazyFactor((), False, lambda plan: UNIT)] * (2 - len(terms))]
    sizes = {name: len(problem.live[name]) for term in terms for name in term.scope}
    scope = tuple(name for name in sizes if name in keep)
    per_row = [term.per_row for term in terms]
    tree = find_tree([term.scope for term in terms], per_row, sizes, scope, limit, problem.quick)

    def lower(plan: Plan) -> View:
        results: dict[int, View] = {}
        scopes = [*(term.scope for term in terms), *(kept for *_, kept in tree.joins)]
        uses = {
            i: Use(scopes[j], kept) for *both, kept in tree.joins for i, j in (both, both[::-1])
        }
        for node, (*operands, kept) in enumerate(tree.joins, len(terms)):
            a, b = (results.pop(i) if i in results else terms[i].lower(plan) for i in operands)
            if op == Op.MAX and (summed := set(filter(is_summed, a.scope + b.scope)) - kept):
                a, b = join(problem, plan, a, b, {*a.scope, *b.scope} - summed), UNIT
            results[node] = join(problem, plan, a, b, kept, op, uses.get(node))
        return results.popitem()[1]

    return LazyFactor(
        scope, any(per_row), lower, tree.cost + sum(term.cost for term in terms)
    ), tree


def table_term(functions: Functions, slot: Slot, indexed: Collection[Name] = ()) -> LazyFactor:
    """Read a table through its parents' sources, at each row's states of `indexed` variables."""
    sources = (name for position in functions.positions(slot) for name in position.sources)
    child = () if slot.child is None else (slot.child,)
    scope = functions.problem.varying(name for name in (*sources, *child) if name not in indexed)
    looked_up = [name for name in slot.scope if name in indexed]
    return LazyFactor(
        scope, bool(looked_up), partial(_lower_table, functions, slot, looked_up, scope)
    )


def _lower_table(
    functions: Functions, slot: Slot, looked_up: list[Name], scope: tuple[Name, ...], plan: Plan
) -> View:
    problem, strides = functions.problem, strides_of(slot)
    free = {name: problem.live[name] * strides[name] for name in strides if name not in looked_up}
    view = UNIT
    for parents, sources in functions.positions(slot):
        if parents != sources:
            plan.check(scope, indices=len(view.offsets) * problem.size(sources))
            listed, count = functions.configurations(sources)
            shifts = sum(functions.states(p, sources) * np.int64(strides[p]) for p in parents)
            core = cross(view.core, len(view.offsets), listed, count)
            view = View(TABLES, core, outer_sum([view.offsets, np.asarray(shifts)]), {})
            free = {name: axis for name, axis in free.items() if name not in parents}
    origin = sum(axis[0] for axis in free.values() if len(axis) == 1)
    axes = {name: axis for name, axis in free.items() if len(axis) > 1}
    view = view._replace(offsets=view.offsets + origin, axes=axes)

    if not slot.possible.all():
        plan.check(scope, indices=view.size)
        somewhere = slot.possible.any(tuple(map(slot.scope.index, looked_up)), keepdims=True)
        entries = view.expand(axes)
        possible = np.broadcast_to(somewhere, slot.possible.shape).ravel()[entries.offsets]
        view = view if possible.all() else entries.select(possible)
    view = view._replace(offsets=view.offsets + slot.start)
    if not looked_up:
        return view
    out = plan.register(view.size, True, scope)
    pairs = index_pairs(
        [problem.column[str(n)] for n in looked_up], [strides[n] for n in looked_up]
    )
    positions = outer_sum([*view.axes.values(), view.offsets])
    plan.add(Step(Op.GATHER, out, view.size, b=TABLES, pairs=pairs, extra=positions), scope)
    return view.stored_in(out)


def indicator_term(problem: Problem, name: str, port: int) -> LazyFactor:
    """Rule out the states that a row's cell rules out; report the posterior at any `port`."""

    def lower(plan: Plan) -> View:
        states = problem.live[name]
        pairs = index_pairs(np.full(len(states), problem.column.get(name, NONE)), states)
        out = plan.register(len(states), True)
        plan.add(Step(Op.INDICATOR, out, len(states), pairs=pairs, port=port))
        return View(out, {}, UNIT.offsets, strided(dict.fromkeys(scope, len(states))))

    scope = problem.varying([name])
    return LazyFactor(scope, True, lower)


def input_term(problem: Problem, port: Port) -> LazyFactor:
    """Take a factor from the log-values that each row brings."""

    def lower(plan: Plan) -> View:
        shape = [problem.n_states(name) for name in port.scope]
        positions = outer_sum(
            problem.live[name] * math.prod(shape[axis + 1 :])
            for axis, name in enumerate(port.scope)
        )
        out = plan.register(len(positions), True, scope)
        plan.add(Step(Op.INPUT, out, len(positions), extra=positions, port=port.rows.start))
        plan.add(Step(Op.EXP, out, len(positions), out), scope)
        return View(out, {}, UNIT.offsets, strided({n: len(problem.live[n]) for n in scope}))

    scope = problem.varying(port.scope)
    return LazyFactor(scope, True, lower)
