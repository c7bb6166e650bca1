"""What each step of a tape does to one block of rows, forwards and backwards. All of it is traced.

On probabilities an adjoint is the objective's derivative. On logs it is the derivative with
respect to the log, a *flow*, which is an expected count and so cannot overflow.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from skbk._base.tracing import (
    Array,
    Value,
    Variable,
    either,
    exp,
    log,
    loop,
    maximum,
    total,
    when,
    where,
)
from skbk._circuit.lanes import FLOATS_AT_HAND, MAX, Lanes, dgemm

_LOG_TINY = -690.0

#: A record of a tape, with a `Value` for each field.
Record = Any


class Block(NamedTuple):
    """The memory that steps work on. The static steps run as one lane of `values`.

    Attributes
    ----------
    values, d_values : Array of vectors
        The block's registers, and their adjoints.
    static, d_static : Array of floats
        The same for the registers that all rows share.
    codes, inputs, flows : Array of vectors
        The batch's own numbers, with all rows of one column together.
    live, depth : Array of integers, and float
        The entries that were sifted out, and how far below the peak their logs may be.
    """

    lanes: Lanes
    lists: Array
    values: Array
    d_values: Array
    static: Array
    d_static: Array
    codes: Array
    inputs: Array
    flows: Array
    number: Value
    n_blocks: Value
    live: Array
    depth: Value

    def column(self, column: Value | int) -> Value:
        """Locate the block's rows of one column of the batch."""
        return column * self.n_blocks + self.number

    def in_domain(self, domain: int) -> "Block":
        """Use another arithmetic on the same memory."""
        return self._replace(lanes=Lanes(self.lanes.width, domain))

    def pair(self, start: Value, number: Value) -> tuple[Value, Value]:
        """Read one of the pairs of indices that are listed from `start` on."""
        return self.lists[start + 2 * number], self.lists[start + 2 * number + 1]

    def flow(self, step: Record, k: Value) -> Value:
        """Give the derivative by the log of one output."""
        g: Value = self.d_values[step.d_out + k]
        return g if self.lanes.in_logs else g * self.values[step.out + k]

    def terms(self, step: Record, k: Value) -> Iterator[tuple[Value, Value]]:
        """Loop over the pairs of one output."""
        for at in loop(self.lists[step.bounds + k], self.lists[step.bounds + k + 1]):
            yield self.pair(step.pairs, at)


def contract(block: Block, step: Record) -> None:
    """Add up products of two registers."""
    lanes, values = block.lanes, block.values
    # Outer positions that go together share the lists, and hide each other's latency.
    size = 2 if 2 * lanes.width <= FLOATS_AT_HAND and not lanes.in_logs else 1
    split = step.n_outer // size * size
    for shared in either(step.shared > 0):
        second = block.static if shared else values
        for first, last, n in [(0, split, size), (split, step.n_outer, 1)][:size]:
            for o in loop(first, last, n):
                starts = [block.pair(step.outer, o + more) for more in range(n)]
                starts = [(step.a + a, step.b + b) for a, b in starts]
                for k in loop(0, step.n_core):
                    sums = [Variable(lanes.all(lanes.zero)) for _ in starts]
                    for i, j in block.terms(step, k):
                        for found, (a, b) in zip(sums, starts):
                            x, y = values[a + i], second[b + j]
                            found.value = lanes.accumulate(found.value, x, y)
                    for more, found in enumerate(sums):
                        values[step.out + (o + more) * step.n_core + k] = found.value


def contract_back(block: Block, step: Record) -> None:
    """Pass each output's adjoint on to the factors of its products."""
    lanes, values, d_values = block.lanes, block.values, block.d_values
    for shared in either(step.shared > 0):
        second, d_second = (block.static, block.d_static) if shared else (values, d_values)
        for o in loop(0, step.n_outer):
            a, b = block.pair(step.outer, o)
            for k in loop(0, step.n_core):
                at = o * step.n_core + k
                g, result = Variable(d_values[step.d_out + at]), values[step.out + at]
                for i, j in block.terms(step, k):
                    x, y = values[step.a + a + i], second[step.b + b + j]
                    to_a, to_b = lanes.shares(g.value, x, y, result)
                    if lanes.domain == MAX:
                        # The first term that attains the maximum takes the whole flow.
                        g.value -= to_a
                    with when(step.d_a >= 0):
                        d_values[step.d_a + a + i] += to_a
                    with when(step.d_b >= 0):
                        d_second[step.d_b + b + j] += total(to_b) if shared else to_b


def sums(block: Block, step: Record, outer: list[Value]) -> Iterator[tuple[Value, list[Value]]]:
    """Loop over the outputs of an ADD, with the number of each, at some outer positions at once."""
    results = [Variable(block.lanes.all(0.0)) for _ in outer]
    for k in loop(0, step.n_core):
        with when(block.lists[step.extra + k] == 0):
            for result in results:
                result.value = 0.0
        for i, factor in block.terms(step, k):
            for result, o in zip(results, outer):
                result.value += block.values[step.a + o + i] * factor
        yield k, [result.value for result in results]


def add(block: Block, step: Record) -> None:
    """Multiply a register by a sparse matrix of integers."""
    for o in loop(0, step.n_outer):
        for k, (result,) in sums(block, step, [o]):
            block.values[step.out + o * step.n_core + k] = result


def add_back(block: Block, step: Record) -> None:
    """Multiply the adjoints by the transposed matrix."""
    for o in loop(0, step.n_outer):
        g = Variable(block.lanes.all(0.0))
        for k in loop(step.n_core - 1, -1, -1):
            g.value += block.d_values[step.d_out + o * step.n_core + k]
            for i, factor in block.terms(step, k):
                block.d_values[step.d_a + o + i] += g.value * factor
            g.value = where(block.lists[step.extra + k] > 0, g.value, 0.0)


def multiply(block: Block, step: Record) -> None:
    """Multiply a register by a static matrix."""
    a, out = block.values.address(step.a), block.values.address(step.out)
    sizes = block.lanes.width, step.n_core, step.n_a
    dgemm(False, sizes, a, block.static.address(step.b), 0.0, out)


def multiply_back(block: Block, step: Record) -> None:
    """Add to the adjoint of the matrix."""
    a, g = block.values.address(step.a), block.d_values.address(step.d_out)
    sizes = step.n_a, step.n_core, block.lanes.width
    dgemm(True, sizes, a, g, 1.0, block.d_static.address(step.d_b))


def _compare(block: Block, step: Record, yes: float, no: float, empty: float) -> None:
    for k in loop(0, step.n_core):
        column, state = block.pair(step.pairs, k)
        code = Variable(block.lanes.all(-1.0))
        with when(column >= 0):
            code.value = block.codes[block.column(column)]
        otherwise = no if empty == no else where(code.value < 0, empty, no)
        block.values[step.out + k] = where(code.value == state, yes, otherwise)


def indicate(block: Block, step: Record) -> None:
    """Mark the states that the rows do not rule out."""
    _compare(block, step, block.lanes.one, block.lanes.zero, block.lanes.one)


def indicate_back(block: Block, step: Record) -> None:
    """Report each state's posterior."""
    for k in loop(0, step.n_core):
        column = step.port + block.pair(step.pairs, k)[1]
        block.flows[block.column(column)] = block.flow(step, k)


def feature(block: Block, step: Record) -> None:
    """Mark the codes that the rows have."""
    _compare(block, step, 1.0, 0.0, 0.0)


def _entries(block: Block, step: Record) -> Iterator[tuple[Value, Value]]:
    """Loop over a look-up's floats, and the position of each in the table."""
    width, codes = block.lanes.width, block.codes.in_lanes(0)
    for lane in loop(0, width):
        origin = Variable(0)
        for at in loop(step.pairs, step.extra, 2):
            row = block.column(block.lists[at]) * width + lane
            origin.value += codes[row] * block.lists[at + 1]
        for k in loop(0, step.n_core):
            yield k * width + lane, origin.value + block.lists[step.extra + k]


def gather(block: Block, step: Record) -> None:
    """Look up each row's entries of a table."""
    for at, j in _entries(block, step):
        block.values.in_lanes(0)[step.out * block.lanes.width + at] = block.static[step.b + j]


def gather_back(block: Block, step: Record) -> None:
    """Add the adjoints of each row's entries to the table's."""
    floats = block.d_values.in_lanes(0)
    for at, j in _entries(block, step):
        block.d_static[step.d_b + j] += floats[step.d_out * block.lanes.width + at]


def _ports(block: Block, step: Record) -> Iterator[tuple[Value, Value]]:
    for k in loop(0, step.n_core):
        yield k, block.column(step.port + block.lists[step.extra + k])


def take_input(block: Block, step: Record) -> None:
    """Copy the rows' own log-values."""
    for k, column in _ports(block, step):
        block.values[step.out + k] = block.inputs[column]


def take_input_back(block: Block, step: Record) -> None:
    """Report their flows."""
    for k, column in _ports(block, step):
        block.flows[column] = block.d_values[step.d_out + k]


def exponentiate(block: Block, step: Record) -> Value:
    """Leave the log domain with the largest entry at 1, and give the log of that entry."""
    values, highest = block.values, Variable(block.lanes.all(-math.inf))
    for k in loop(0, step.n_core):
        with when(step.b >= 0):
            values[step.out + k] = where(values[step.b + k] < 0.5, values[step.out + k], -math.inf)
        highest.value = maximum(highest.value, values[step.out + k])
    peak = where(highest.value == -math.inf, 0.0, highest.value)
    for at in loop(step.out, step.out + step.n_core):
        values[at] = values[at] - peak if block.lanes.in_logs else exp(values[at] - peak)
    return peak


def exponentiate_back(block: Block, step: Record) -> None:
    """Turn the adjoints into flows."""
    for k in loop(0, step.n_core):
        block.d_values[step.d_out + k] = block.flow(step, k)


def take_log(block: Block, step: Record) -> None:
    """Give logs as plain, finite numbers."""
    for k in loop(0, step.n_core):
        x = block.values[step.a + k]
        x = x if block.lanes.in_logs else log(x)
        block.values[step.out + k] = where(x < _LOG_TINY, _LOG_TINY, x)


def take_log_back(block: Block, step: Record) -> None:
    """Pass the adjoints on, except where the log was cut off."""
    for k in loop(0, step.n_core):
        g = block.d_values[step.d_out + k]
        g = g if block.lanes.in_logs else g / block.values[step.a + k]
        block.d_values[step.d_a + k] += where(block.values[step.out + k] > _LOG_TINY, g, 0.0)


def mark_zeros(block: Block, step: Record) -> None:
    """Give 1 for each probability of zero."""
    for k in loop(0, step.n_core):
        block.values[step.out + k] = where(block.values[step.a + k] == block.lanes.zero, 1.0, 0.0)
