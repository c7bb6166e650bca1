"""The interpreter: a tape of steps, run forwards and backwards on one block of rows at a time.

Per-row arrays are flat, with all rows of one column together: column c of block k is the slot
``c * n_blocks + k``.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from skbk._base.jit import exact_kernel
from skbk._base.tracing import (
    Array,
    Value,
    Variable,
    either,
    exp,
    log,
    loop,
    maximum,
    minimum,
    traced,
    when,
    where,
)
from skbk._circuit import operations as do
from skbk._circuit import sifting, tiling
from skbk._circuit.lanes import LINEAR, MAX, Lanes
from skbk._circuit.operations import Block, Record
from skbk._compiler import Op

#: A class within this share of the likeliest differs from it by rounding alone. It gets the same
#: posterior, so that the first of them is chosen, whatever the order of the arithmetic.
TIE = 1e-11

#: Traces a step. If it takes a factor out of the rows' values, it gives the log of that.
Operation = Callable[[Block, Record], Value | None]

#: What to trace for each `Op` beyond the products, forwards and backwards. Each adds to the wait
#: for a kernel, so that has only those that its tapes can hold.
Repertoire = dict[int, tuple[Operation, Operation | None]]

_STATIC: Repertoire = {
    Op.ADD: (do.add, do.add_back),
    Op.LOG: (do.take_log, do.take_log_back),
    Op.IS_ZERO: (do.mark_zeros, None),
}
_PER_ROW: Repertoire = {
    Op.ADD: (do.add, do.add_back),
    Op.MATMUL: (do.multiply, do.multiply_back),
    Op.INDICATOR: (do.indicate, do.indicate_back),
    Op.FEATURE: (do.feature, None),
    Op.GATHER: (do.gather, do.gather_back),
    Op.INPUT: (do.take_input, do.take_input_back),
    Op.EXP: (do.exponentiate, do.exponentiate_back),
}
_SIFTING: Repertoire = {
    sifting.SIFT: (sifting.sift, sifting.sift_back),
    sifting.SCATTER: (sifting.scatter, sifting.scatter_back),
}


def _cases(
    block: Block, step: Record, known: Repertoire, back: bool
) -> list[tuple[Value, Operation | None, Block]]:
    """List when to do what, and in which arithmetic."""
    contract = do.contract_back if back else do.contract
    cases = [(step.op == op, both[back], block) for op, both in known.items()]
    if not block.lanes.in_logs:
        if back or known is _STATIC:
            return [(step.op <= Op.DOT, contract, block), *cases]
        plain = (step.op <= Op.DOT) & (step.tiled == 0)
        return [(plain, contract, block), (step.tiled > 0, tiling.contract, block), *cases]
    domains = {Op.SUM: block.lanes.domain, Op.MAX: MAX, Op.DOT: LINEAR}
    return [(step.op == op, contract, block.in_domain(d)) for op, d in domains.items()] + cases


def _forward(block: Block, tape: Array, known: Repertoire) -> Value:
    """Run the tape on one block, and give the log of the factor that was taken out of it."""
    scale = Variable(block.lanes.all(0.0))
    for number in loop(0, tape.size):
        step = tape[number]
        for chosen, operation, memory in _cases(block, step, known, back=False):
            with when(chosen):
                if operation and (peak := operation(memory, step)) is not None:
                    scale.value += peak
    return scale.value


def _backward(block: Block, tape: Array, known: Repertoire) -> None:
    for number in loop(tape.size - 1, -1, -1):
        step = tape[number]
        with when(step.d_out >= 0):
            for start, size in (step.d_a, step.clear_a), (step.d_b, step.clear_b):
                for k in loop(start, start + size):
                    block.d_values[k] = 0.0
            for chosen, operation, memory in _cases(block, step, known, back=True):
                if operation:
                    with when(chosen):
                        operation(memory, step)


def _conclude(
    block: Block,
    last: Record,
    scale: Value,
    seeds: Array,
    outputs: Array,
    safe: Value,
    strict: Value,
    as_logs: Value,
) -> None:
    """Write the log-posteriors and the log-evidence, and start the backward pass from `seeds`.

    The log-evidence is NaN, and nothing flows back, where a result that is needed is not above
    `safe`: the evidence, a class with a seed, or with `strict` any class. Without `as_logs` the
    posteriors are probabilities, and a finite log-evidence means only that the row is possible.
    """
    n_classes, in_logs, seeded = last.n_core - 1, block.lanes.in_logs, seeds.size > 0

    def seed_of(k: Value) -> Value:
        seed = Variable(block.lanes.all(0.0))
        with when(seeded):
            seed.value = seeds[block.column(k)]
        return seed.value

    evidence = block.values[last.out + n_classes]
    # What turns a joint into a posterior: a log to subtract, or else a factor.
    unit = Variable(evidence)
    for logs in () if in_logs else either(as_logs):
        unit.value = log(evidence) if logs else 1.0 / evidence
    top = Variable(block.lanes.all(block.lanes.zero))
    for k in loop(0, n_classes):
        top.value = maximum(block.values[last.out + k], top.value)
    level = top.value - TIE if in_logs else top.value * (1 - TIE)
    lowest, remainder = Variable(evidence), Variable(seed_of(n_classes))
    for k in loop(0, n_classes):
        joint, seed = block.values[last.out + k], seed_of(k)
        joint = where(joint > level, top.value, joint)
        for logs in either(as_logs):
            if in_logs:
                posterior = joint - unit.value if logs else exp(joint - unit.value)
            else:
                posterior = log(joint) - unit.value if logs else minimum(joint * unit.value, 1.0)
            outputs[block.column(k)] = posterior
        needed = where(strict, joint, where(seed == 0, lowest.value, joint))
        lowest.value = minimum(needed, lowest.value)
        remainder.value -= seed
    sound, result = lowest.value > safe, unit.value + scale
    outputs[block.column(n_classes)] = result if in_logs else where(sound, result, math.nan)
    for k in loop(0, where(seeded, n_classes + 1, 0)):
        seed = where(k < n_classes, seeds[block.column(k)], remainder.value)
        g = seed if in_logs else seed / block.values[last.out + k]
        block.d_values[last.d_out + k] = where(sound & ~(seed == 0), g, 0.0)


@traced
def _run(
    lanes: Lanes,
    tape: Array,
    lists: Array,
    static: Array,
    d_static: Array,
    per_row: tuple[Array, ...],
    live: Array,
    n_blocks: Value,
    accuracy: tuple[Value, ...],
) -> None:
    values, d_values, codes, inputs, seeds, outputs, flows = (
        array.in_lanes(lanes.width) for array in per_row
    )
    depth, *conclusion = accuracy
    sifts = lanes.width <= sifting.MOST_LANES and not lanes.in_logs
    known = _PER_ROW | _SIFTING if sifts else _PER_ROW
    for number in loop(0, n_blocks):
        memory = values, d_values, static, d_static, codes, inputs, flows
        block = Block(lanes, lists, *memory, number, n_blocks, live, depth)
        scale = _forward(block, tape, known)
        _conclude(block, tape[tape.size - 1], scale, seeds, outputs, *conclusion)
        with when(d_values.size > 0):
            _backward(block, tape, known)


@exact_kernel
def run_tape(
    lanes: Lanes,
    tape: np.ndarray,
    lists: np.ndarray,
    values: np.ndarray,
    static: np.ndarray,
    d_values: np.ndarray,
    d_static: np.ndarray,
    codes: np.ndarray,
    inputs: np.ndarray,
    seeds: np.ndarray,
    outputs: np.ndarray,
    flows: np.ndarray,
    live: np.ndarray,
    n_blocks: int,
    depth: float,
    safe: float,
    strict: bool,
    as_logs: bool,
) -> None:
    """Run every block forwards, to `outputs`, and then backwards if there are adjoints."""
    per_row = values, d_values, codes, inputs, seeds, outputs, flows
    accuracy = depth, safe, strict, as_logs
    _run(lanes, tape, lists, static, d_static, per_row, live, n_blocks, accuracy)


@traced
def _run_static(lanes: Lanes, tape: Array, lists: Array, values: Array, d_values: Array) -> None:
    # These steps touch nothing that belongs to rows.
    absent: list[Any] = [None] * 7
    block = Block(lanes, lists, values.in_lanes(1), d_values.in_lanes(1), values, d_values, *absent)
    for back in either(d_values.size > 0):
        (_backward if back else _forward)(block, tape, _STATIC)


@exact_kernel
def run_static(
    lanes: Lanes, tape: np.ndarray, lists: np.ndarray, values: np.ndarray, d_values: np.ndarray
) -> None:
    """Run the steps on tables alone, in one lane: forwards, or backwards if there are adjoints."""
    _run_static(lanes, tape, lists, values, d_values)
