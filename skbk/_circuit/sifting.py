"""A large step over leaves, run so that it keeps only the entries that matter.

Hundreds of leaves make their product very peaked: most of its entries are negligible beside the
largest. Yet to store, exponentiate and multiply them all is most of such a circuit's time. So the
last ADD of the step and its EXP become a SIFT, which lists the entries within some `depth` of the
peak. The product that reads them becomes a SCATTER, which walks that list, as both do backwards.

A list starts at `step.live` in `block.live`: its length, then the position of each entry. The
entries' values are packed at the start of their register.
"""

import functools
import math
from collections.abc import Iterator
from typing import cast

import numpy as np

from skbk._base.tracing import (
    Value,
    Variable,
    either,
    exp,
    loop,
    maximum,
    minimum,
    total,
    when,
    where,
)
from skbk._circuit.operations import Block, Record, sums
from skbk._compiler import Op, Plan
from skbk._compiler.plan import NONE, Step

#: Operations of tapes alone: a plan stays as the compiler wrote it.
SIFT, SCATTER = cast(Op, len(Op)), cast(Op, len(Op) + 1)
#: A smaller register stays in the cache, where sweeping it costs less than a list does.
_MIN_ENTRIES = 4096
#: Sifting sweeps twice, which pays only where an entry is the sum of this few terms on average.
_MOST_TERMS = 4
#: A first sweep only finds the peak of every so many outer positions, which share their lists.
_TILE = 4
#: An entry is kept if any lane needs it, so fewer lanes keep fewer.
MOST_LANES = 8


def sifted(plan: Plan) -> list[Step]:
    """Give the plan's steps, with a SIFT and a SCATTER wherever they can serve."""
    steps: dict[int, Step] = dict(enumerate(plan.steps))
    for number, (add, step) in enumerate(zip(plan.steps, plan.steps[1:])):
        size, fits = plan.sizes[add.out], (add.op, step.op, step.a) == (Op.ADD, Op.EXP, add.out)
        cheap = len(add.pairs) <= _MOST_TERMS * add.n_core
        if not (fits and cheap) or step.b != NONE or size < _MIN_ENTRIES:
            continue
        (later, reader), *others = (
            (i, s) for i, s in steps.items() if i > number + 1 and add.out in (s.a, s.b)
        )
        if others or reader.op != Op.SUM or len(reader.outer) * len(reader.pairs) != size:
            continue
        if (scatter := _as_scatter(reader, add.out)) is not None:
            positions = np.arange(add.n_core)
            carried = positions - np.maximum.accumulate(np.where(add.extra, 0, positions))
            steps[number], steps[later] = add._replace(op=SIFT, extra=carried), scatter
            del steps[number + 1]
    return list(steps.values())


def _as_scatter(step: Step, register: int) -> Step | None:
    """List the output and the other factor of each entry of a register, if it has one of each."""
    mine, other = (0, 1) if step.a == register else (1, 0)
    pairs = (step.outer[:, None] + step.pairs).reshape(-1, 2)
    outputs = np.arange(len(step.outer) * step.n_core)
    targets = np.full_like(pairs, NONE)
    targets[pairs[:, mine], 0] = outputs.repeat(np.tile(np.diff(step.bounds), len(step.outer)))
    targets[pairs[:, mine], 1] = pairs[:, other]
    if targets.min() == NONE:
        return None
    b = (step.a, step.b)[other]
    return Step(SCATTER, step.out, len(outputs), register, b, pairs=targets)


def _listed(block: Block, step: Record) -> Iterator[tuple[Value, Value]]:
    for n in loop(0, block.live[step.live]):
        yield n, block.live[step.live + 1 + n]


def sift(block: Block, step: Record) -> Value:
    """List the entries that matter in any lane, relative to the peak, and give the peak's log."""
    values, count, highest = block.values, Variable(0), Variable(block.lanes.all(-math.inf))
    for o in loop(0, step.n_outer, _TILE):
        top = Variable(block.lanes.all(-math.inf))
        tile = [minimum(o + more, step.n_outer - 1) for more in range(_TILE)]
        for _, found in sums(block, step, tile):
            top.value = maximum(functools.reduce(maximum, found), top.value)
        # The list cannot grow into this place before it has been read.
        values[step.out + o * step.n_core] = top.value
        highest.value = maximum(top.value, highest.value)
    peak = highest.value
    floor = peak - block.depth
    for first in loop(0, step.n_outer, _TILE):
        with when((values[step.out + first * step.n_core] > floor).any()):
            for o in loop(first, minimum(first + _TILE, step.n_outer)):
                for k, (x,) in sums(block, step, [o]):
                    with when((matters := x > floor).any()):
                        values[step.out + count.value] = where(matters, exp(x - peak), 0.0)
                        count.value += 1
                        block.live[step.live + count.value] = o * step.n_core + k
    block.live[step.live] = count.value
    return peak


def sift_back(block: Block, step: Record) -> None:
    """Pass each entry's flow to its own terms, and to those of the entries that it carries on."""
    g, lists = Variable(block.lanes.all(0.0)), block.lists
    for n in loop(block.live[step.live] - 1, -1, -1):
        position = block.live[step.live + 1 + n]
        previous = where(n > 0, block.live[step.live + n], NONE)
        o = position // step.n_core
        k = position - o * step.n_core
        # The terms down to the previous entry are this one's, or down to the start of their run.
        n_skipped, n_carried = position - previous - 1, lists[step.extra + k]
        goes_on = n_skipped < n_carried
        start = k - where(goes_on, n_skipped, n_carried)
        g.value += block.flow(step, n)
        for at in loop(lists[step.bounds + start], lists[step.bounds + k + 1]):
            i, factor = block.pair(step.pairs, at)
            block.d_values[step.d_a + o + i] += g.value * factor
        g.value = where(goes_on, g.value, 0.0)


def scatter(block: Block, step: Record) -> None:
    """Multiply each listed entry by its other factor, and add that to its output."""
    values = block.values
    for k in loop(0, step.n_core):
        values[step.out + k] = block.lanes.zero
    for shared in either(step.shared > 0):
        for n, position in _listed(block, step):
            k, j = block.pair(step.pairs, position)
            x, y = values[step.a + n], (block.static if shared else values)[step.b + j]
            values[step.out + k] = block.lanes.accumulate(values[step.out + k], x, y)


def scatter_back(block: Block, step: Record) -> None:
    """Pass the outputs' adjoints on to the listed entries and their other factors."""
    values, d_values = block.values, block.d_values
    for shared in either(step.shared > 0):
        second, d_second = (block.static, block.d_static) if shared else (values, d_values)
        for n, position in _listed(block, step):
            k, j = block.pair(step.pairs, position)
            g, x, y = d_values[step.d_out + k], values[step.a + n], second[step.b + j]
            to_a, to_b = block.lanes.shares(g, x, y, values[step.out + k])
            with when(step.d_a >= 0):
                d_values[step.d_a + n] = to_a
            with when(step.d_b >= 0):
                d_second[step.d_b + j] += total(to_b) if shared else to_b
