"""A compiled circuit: exact probabilities and their gradients for batches of rows.

Rows run as probabilities with one scale each. The few on which underflow could have mattered
run again as logs, and only that pass may call a row impossible.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from skbk._base.parallel import in_threads
from skbk._circuit.kernels import run_static, run_tape
from skbk._circuit.lanes import LINEAR, LOG, Lanes
from skbk._circuit.sifting import MOST_LANES
from skbk._circuit.tallies import Cells, filled_cells
from skbk._circuit.tape import Tape, pack
from skbk._compiler import Plan, Query

_WIDTHS = (32, 8, 1)
_LANES = {(width, domain): Lanes(width, domain) for width in _WIDTHS for domain in (LINEAR, LOG)}
#: The bytes that a thread may fill with its lanes: of cache for the widest, and else of memory.
_BYTE_LIMITS = (2**24, 2**30)
#: The products in a kernel call: enough that threads seldom wait for the GIL, and few enough that
#: Ctrl-C is heard.
_CHUNK_PRODUCTS = (10**7, 10**8)
_MAX_CHUNK = 2**16

_NO_FLOATS = np.zeros(0)


class Tier(NamedTuple):
    """A way to run rows. Those with a result that is not above `safe` go on to the next.

    Attributes
    ----------
    depth : float
        How far the log of a sifted entry may lie below the largest, before it counts as zero.
    """

    domain: int
    depth: float
    safe: float


#: For training. What each drops adds up to about e^-depth, so it leaves ten digits or more. Most
#: rows that the first fails have sharp peaks, of which the second too lists few entries.
SIFTED = (Tier(LINEAR, 46.0, 1e-10), Tier(LINEAR, 184.0, 1e-70))
#: What underflow can have lost is below 1e-290.
FAST = Tier(LINEAR, np.inf, 1e-250)
EXACT = Tier(LOG, np.inf, -np.inf)


class Rows(NamedTuple):
    """A batch as a circuit takes it. In all of its arrays, the last axis is the row.

    Attributes
    ----------
    codes : ndarray of int16
        For each of the query's columns, the position of the state, or -1.
    inputs : ndarray
        The log-values of the plan's soft and density ports.
    seeds : ndarray
        The weight of each output in the objective; without rows if there is no objective.
    """

    codes: np.ndarray
    inputs: np.ndarray
    seeds: np.ndarray


class Outputs(NamedTuple):
    """What a circuit computes for a batch.

    Attributes
    ----------
    logs : ndarray of shape (n_classes + 1, n_rows)
        The log-posterior of each class, then the log-probability of the evidence. For an
        impossible row the latter is -inf and the former are NaN.
    flows : ndarray of shape (n_flows, n_rows)
        The objective's gradient by each input, then the seeded posteriors of asked variables.
    gradient : ndarray
        The objective's gradient by the flat vector of probabilities, if that was asked for.
    """

    logs: np.ndarray
    flows: np.ndarray
    gradient: np.ndarray


class Circuit:
    """The executable form of a plan. It holds no values and can be shared between threads."""

    def __init__(self, plan: Plan, query: Query) -> None:
        self.query = query
        self.tapes = pack(plan)
        self.plan = plan.summary()

    def with_tables(self, tables: np.ndarray) -> "LoadedCircuit":
        """Pair the circuit with a flat vector of probabilities."""
        return LoadedCircuit(self, tables)


class LoadedCircuit:
    """A circuit with its tables, and the static values that follow from them."""

    def __init__(self, circuit: Circuit, tables: np.ndarray) -> None:
        self.query, self.plan, self.tapes = circuit.query, circuit.plan, circuit.tapes
        self.tables = tables
        self._static: dict[int, np.ndarray] = {}

    def run(
        self,
        rows: Rows,
        *,
        gradient: bool = False,
        strict: bool = False,
        rough: bool = False,
        as_logs: bool = True,
        n_threads: int = 1,
        cells: list[Cells] | None = None,
    ) -> Outputs:
        """Evaluate a batch, and differentiate it if it has seeds.

        With `strict`, even vanishingly small posteriors keep their relative accuracy. With
        `rough` or `gradient`, those without a seed may be off by 1e-10. Without `as_logs` they are
        probabilities, and the log-evidence tells only what is impossible. A caller that runs the
        same codes again and again can pass their `filled_cells`.
        """
        tape = self.tapes.train if gradient else self.tapes.explain
        tape = tape if len(rows.seeds) else self.tapes.predict
        sifts = tape.sifted and (rough or gradient) and not strict
        tiers = (EXACT,) if self.query.maximize else (*(SIFTED if sifts else ()), FAST, EXACT)
        if not (tallies := self.plan.tallies):
            return self._run(tiers, tape, rows, (strict, as_logs), n_threads)
        cells = cells or filled_cells(tallies, rows.codes)
        with np.errstate(divide="ignore"):
            log_tables = np.log(self.tables)
        inputs = [rows.inputs, *(some.logs(log_tables, rows.codes.shape[1]) for some in cells)]
        on_tape = sum(tally.sizes for tally in tallies) == 0
        rest = Rows(rows.codes[on_tape], np.vstack(inputs), rows.seeds)
        result = self._run(tiers, tape, rest, (strict, as_logs), n_threads)
        for tally, some in zip(tallies, cells) if len(result.gradient) else ():
            result.gradient[:] += some.gradient(self.tables, result.flows[tally.port.rows])
        return result

    def run_each(self, rows: Rows) -> Iterator[Outputs]:
        """Give each row's outputs with its own gradient, which `run` adds up over the rows."""
        tape, static = self.tapes.train, self._static_values(LINEAR)
        program = _LANES[1, LINEAR], tape.steps, tape.lists
        memory = np.empty(tape.n_values), static, np.empty(tape.n_adjoints)
        options = np.zeros(0, np.int32), 1, FAST.depth, FAST.safe, False, True
        is_plain = not self.plan.tallies
        for row in zip(*(np.array(array.T, order="C") for array in rows)):
            logs, flows = np.empty(len(row[2])), np.zeros(self.plan.n_flows)
            if is_plain:
                slopes = np.zeros(len(static))
                run_tape(*program, *memory, slopes, *row, logs, flows, *options)
            if is_plain and not math.isnan(logs[-1]):
                yield Outputs(logs[:, None], flows[:, None], self._table_gradient(LINEAR, slopes))
            else:
                yield self.run(Rows(*(array[:, None] for array in row)), gradient=True)

    def _run(
        self, tiers: Sequence[Tier], tape: Tape, rows: Rows, form: tuple[bool, bool], n_threads: int
    ) -> Outputs:
        result = self._pass(tiers[0], tape, rows, form, n_threads)
        for tier in tiers[1:]:
            if not (again := np.isnan(result.logs[-1]).nonzero()[0]).size:
                break
            better = self._pass(tier, tape, Rows(*(a[:, again] for a in rows)), form, n_threads)
            result.logs[:, again], result.flows[:, again] = better.logs, better.flows
            result.gradient[:] += better.gradient
        return result

    def _pass(
        self, tier: Tier, tape: Tape, rows: Rows, form: tuple[bool, bool], n_threads: int
    ) -> Outputs:
        n_rows, static = rows.codes.shape[1], self._static_values(tier.domain)
        n_static = len(static) if tape is self.tapes.train else 0
        tape = tape.sifted if tape.sifted and tier in SIFTED else tape
        width, n_live = self._width(tape, n_rows), tape.n_live
        width = min(width, MOST_LANES) if n_live else width
        n_logs, n_flows = len(self.query.classes) + 1, self.plan.n_flows if tape.n_adjoints else 0
        spare: list[np.ndarray] = []
        n_values = tape.n_values * width

        def run_chunk(some: Rows) -> Outputs:
            try:
                memory = spare.pop()
            except IndexError:
                memory = _aligned(n_values + tape.n_adjoints * width)
            n = some.codes.shape[1]
            padded = -(-n // width) * width
            logs, flows = np.empty((n_logs, padded)), np.zeros((n_flows, padded))
            d_static = np.zeros(n_static)
            run_tape(
                *(_LANES[width, tier.domain], tape.steps, tape.lists),
                *(memory[:n_values], static, memory[n_values:], d_static),
                _pad(some.codes, padded),
                _pad(some.inputs, padded) if len(some.inputs) else _NO_FLOATS,
                _pad(some.seeds, padded) if len(some.seeds) else _NO_FLOATS,
                *(logs.ravel(), flows.ravel(), np.empty(n_live, np.int32), padded // width),
                *(tier.depth, tier.safe, *form),
            )
            spare.append(memory)
            return Outputs(logs[:, :n], flows[:, :n], d_static)

        # Where chunks are added up, they and their order never depend on the number of threads.
        least, most = _CHUNK_PRODUCTS
        least = most if n_threads == 1 and not n_static else least
        products = max(least, min(most, n_rows * self.plan.n_products // 8), 200 * n_static)
        size = products // self.plan.n_products
        size = (min(size, _MAX_CHUNK - 1) // width + 1) * width
        if n_rows <= size:
            result = run_chunk(rows)
        else:
            result = Outputs(
                np.empty((n_logs, n_rows)), np.empty((n_flows, n_rows)), np.zeros(n_static)
            )

            def fill(chunk: slice) -> np.ndarray:
                part = run_chunk(Rows(*(array[:, chunk] for array in rows)))
                result.logs[:, chunk], result.flows[:, chunk] = part.logs, part.flows
                return part.gradient

            chunks = [(slice(start, start + size),) for start in range(0, n_rows, size)]
            for d_static in in_threads(fill, chunks, n_threads):
                result.gradient[:] += d_static
        if not n_static:
            return result
        return result._replace(gradient=self._table_gradient(tier.domain, result.gradient))

    def _width(self, tape: Tape, n_rows: int) -> int:
        """Choose the most lanes that the rows are worth and that fit."""
        small, n_bytes = self.plan.n_products < 20_000, 8 * (tape.n_values + tape.n_adjoints)
        for width, limit in zip(_WIDTHS, _BYTE_LIMITS):
            if (small or 4 * n_rows > width) and width * n_bytes <= limit:
                return width
        return 1

    def _static_values(self, domain: int) -> np.ndarray:
        if domain not in self._static:
            static = np.empty(self.tapes.static.n_values)
            with np.errstate(divide="ignore"):
                static[: len(self.tables)] = np.log(self.tables) if domain == LOG else self.tables
            self._run_static(domain, static, _NO_FLOATS)
            self._static[domain] = static
        return self._static[domain]

    def _table_gradient(self, domain: int, d_static: np.ndarray) -> np.ndarray:
        self._run_static(domain, self._static[domain], d_static)
        gradient = d_static[: len(self.tables)]
        if domain == LOG:
            gradient = np.where(self.tables > 0, gradient / np.maximum(self.tables, 1e-300), 0)
        return gradient

    def _run_static(self, domain: int, static: np.ndarray, d_static: np.ndarray) -> None:
        """Run the static steps forwards, or backwards if there are adjoints."""
        if len(steps := self.tapes.static.steps):
            run_static(_LANES[1, domain], steps, self.tapes.static.lists, static, d_static)


def _aligned(size: int) -> np.ndarray:
    """Allocate floats that start on a cache line."""
    if not size:
        return _NO_FLOATS
    memory = np.empty(size + 8)
    start = -memory.__array_interface__["data"][0] // 8 % 8
    return memory[start : start + size]


def _pad(array: np.ndarray, n_rows: int) -> np.ndarray:
    """Give a flat array with whole blocks. Any added rows are valid and have no seeds."""
    # A read-only array is another type to numba, which would compile the kernel again.
    if array.shape[1] == n_rows and array.flags.writeable:
        return array.ravel()
    padded = np.zeros((len(array), n_rows), dtype=array.dtype)
    padded[:, : array.shape[1]] = array
    return padded.ravel()
