"""The steps of a plan, on tensors that have a line for each value of a register.

The same code runs the static steps, on plain arrays, so that only their results are in the graph.
A register holds probabilities for as long as none of them can underflow, which is known from the
least entry of each table. After that it holds their logs.
"""

import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from skbk._compiler import Op, Plan
from skbk._compiler.plan import NONE, TABLES, Step
from skbk._export.arrays import LOWEST, by_segment, log_sum, sparse_matrix, times
from skbk._export.functions import filled
from skbk._export.graph import ExportError, too_large
from skbk._export.tensor import Array, Tensor, take

#: A graph has an index for each product.
MAX_PRODUCTS = 2**25
#: The log of the least product that keeps all its digits; and the least log of a table's entry.
_SAFE, _LOG_TINY = -660.0, -690.0


class Register(NamedTuple):
    """Values of shape (size, n_rows), or (size, 1) if they are static.

    Attributes
    ----------
    floor : float
        No value but zero has a lower log. If that is -inf, the values are logs themselves.
    """

    values: Any
    floor: float = -np.inf

    @property
    def logs(self) -> Any:
        return self.values if self.floor == -np.inf else np.log(self.values)


def run_plan(
    plan: Plan,
    tables: np.ndarray,
    codes: Array,
    inputs: Mapping[int, Array],
    in_logs: bool = False,
) -> Array:
    """Give the log of the joint with each class, then of their sum, less a constant for each row.

    `codes` has a line for each column of the query, and `inputs` the logs of each port, by its
    start. With `in_logs`, the operators do not depend on the numbers in the tables.
    """
    if plan.n_products + plan.n_static_products > MAX_PRODUCTS:
        raise too_large(f"over {MAX_PRODUCTS:,} products")
    with np.errstate(divide="ignore"):
        registers = {TABLES: Register(np.log(tables)[:, None])}
    indicators = _indicators(plan, codes)
    for step in plan.steps:
        a, b = (registers.get(number, Register(None)) for number in (step.a, step.b))
        match step.op:
            case Op.SUM:
                found = _sum(step, a, b, in_logs)
            case Op.DOT:
                found = Register(_products(*_terms(step), a.values, b.values))
            case Op.ADD:
                found = Register(_add(step, a.values))
            case Op.MATMUL:
                found = Register(b.values.reshape(step.n_core, -1) @ a.values)
            case Op.INDICATOR:
                found = Register(indicators.pop(), 0.0)
            case Op.FEATURE:
                found = Register((_cells(codes, step.pairs) == step.pairs[:, 1:]).astype(float))
            case Op.GATHER:
                found = _look_up(step, codes, b.values[:, 0], in_logs)
            case Op.INPUT:
                found = Register(take(inputs[step.port], step.extra))
            case Op.EXP:
                logs = a.values if step.b == NONE else np.where(b.values < 0.5, a.values, -np.inf)
                found = Register(logs - np.maximum(logs.max(axis=0), LOWEST))
            case Op.LOG:
                found = Register(np.maximum(a.values, _LOG_TINY))
            case Op.IS_ZERO:
                found = Register(1.0 * (a.values == -np.inf))
            case _:
                raise ExportError(f"The step {step.op.name} has no operator.")
        if len(found.values) < plan.sizes[step.out]:
            whole = registers.get(step.out) or Register(np.empty((plan.sizes[step.out], 1)))
            whole.values[step.at : step.at + len(found.values)], found = found.values, whole
        registers[step.out] = found
    return found.logs


def _cells(codes: Array, pairs: np.ndarray) -> Array:
    """Give the codes in the column of each pair; a column of -1 is always empty."""
    return take(np.concatenate([codes, filled([1, codes.length(1)], -1)]), pairs[:, 0])


def _indicators(plan: Plan, codes: Array) -> list[Array]:
    """Work out all the indicators at once, and list them from the last to the first."""
    lists = [step.pairs for step in plan.steps if step.op == Op.INDICATOR]
    if not lists:
        return []
    pairs, ends = np.vstack(lists), np.cumsum([0, *map(len, lists)])
    cells = _cells(codes, pairs)
    marks = ((cells == pairs[:, 1:]) | (cells < 0)).astype(float)
    return [marks[start:stop] for start, stop in itertools.pairwise(ends)][::-1]


def _terms(step: Step) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Spell out a contraction: where each output's terms begin, and their places in a and in b."""
    i, j = (step.outer[:, None].astype(np.int64) + step.pairs.reshape(-1, 2)).reshape(-1, 2).T
    return np.append(0, np.cumsum(np.tile(np.diff(step.bounds), len(step.outer)))), i, j


def _floor(logs: np.ndarray) -> float:
    return logs[logs > -np.inf].min(initial=0.0)


def _sum(step: Step, a: Register, b: Register, in_logs: bool) -> Register:
    bounds, i, j = _terms(step)
    per_row, shared = isinstance(a.values, Tensor), not isinstance(b.values, Tensor)
    if not len(i):
        nothing = np.full((len(bounds) - 1, 1), -np.inf)
        return Register(np.zeros_like(a.values[:1]) + nothing)
    floor = a.floor + (_floor(b.values[j]) if shared else b.floor)
    if per_row and floor > _SAFE and not in_logs:
        right = np.exp(b.values) if shared else b.values
        return Register(_products(bounds, i, j, a.values, right), floor)
    left, right = a.logs, b.logs

    def total(places: np.ndarray, real: Any) -> Any:
        single = places.shape[1] == 1
        at = places[:, 0] if single else places
        others = take(right, j[at])
        if real is not None:
            others = others + np.where(real, 0, -np.inf).reshape(*at.shape, 1)
        terms = take(left, i[at]) + others
        return terms if single else log_sum(terms, axis=1)

    return Register(by_segment(bounds, total))


def _products(bounds: np.ndarray, i: np.ndarray, j: np.ndarray, a: Any, b: Any) -> Any:
    """Give each output's sum of a[i] * b[j]."""
    n_outputs = len(bounds) - 1
    if not isinstance(b, Tensor):
        outputs = np.arange(n_outputs).repeat(np.diff(bounds))
        return times(sparse_matrix(b[j, 0], outputs, i, (n_outputs, len(a))), a)

    def total(places: np.ndarray, real: Any) -> Any:
        single = places.shape[1] == 1
        at = places[:, 0] if single else places
        terms = take(a, i[at]) * take(b, j[at])
        terms = terms if real is None else terms * real.reshape(*at.shape, 1)
        return terms if single else terms.sum(axis=1)

    return by_segment(bounds, total)


def _add(step: Step, a: Any) -> Any:
    """Multiply the slowest axis of a by whole numbers, and put the new axis last."""
    rest, outputs = len(step.outer), np.arange(step.n_core)
    shape, rows = (step.n_core, len(a) // rest), outputs.repeat(np.diff(step.bounds))
    matrix = sparse_matrix(step.pairs[:, 1], rows, step.pairs[:, 0] // rest, shape)
    found = times(matrix, a.reshape(shape[1], -1))
    if step.extra.any():
        starts, sums = np.maximum.accumulate(outputs * (step.extra == 0)), np.cumsum(found, axis=0)
        found = sums - take(sums - found, starts)
    return found.reshape(step.n_core, rest, -1).transpose(1, 0, 2).reshape(rest * step.n_core, -1)


def _look_up(step: Step, codes: Array, log_tables: np.ndarray, in_logs: bool) -> Register:
    """Read each row's entries of a table."""
    places = (take(codes, step.pairs[:, 0]) * step.pairs[:, 1:]).sum(axis=0) + step.extra[:, None]
    if in_logs or (floor := _floor(log_tables)) <= _SAFE:
        return Register(take(log_tables, places))
    return Register(take(np.exp(log_tables), places), floor)
