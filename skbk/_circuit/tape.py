"""A plan packed into flat arrays, with a place in memory for each register."""

import bisect
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from skbk._circuit.sifting import SCATTER, SIFT, sifted
from skbk._circuit.tiling import is_tiled, room_for_panels, tiled
from skbk._compiler import Op, Plan
from skbk._compiler.plan import NONE, TABLES, Step

_FIELDS = "op out a b n_core n_outer outer bounds pairs extra port shared n_a live tiled spare"
_ADJOINT_FIELDS = "d_out d_a d_b clear_a clear_b"
_RECORD = np.dtype([(name, np.int64) for name in f"{_FIELDS} {_ADJOINT_FIELDS}".split()])


class Tape(NamedTuple):
    """Steps with their addresses filled in, their index lists, and the slots that they use.

    Attributes
    ----------
    n_live : int
        The integers that the lists of sifted entries may take.
    sifted : Tape or None
        The same tape with steps that drop negligible entries, if any can.
    """

    steps: np.ndarray
    lists: np.ndarray
    n_live: int
    n_values: int
    n_adjoints: int
    sifted: "Tape | None" = None


class Tapes(NamedTuple):
    """The tapes of one plan. They share their index lists.

    Attributes
    ----------
    static : Tape
        The steps that depend on the tables alone.
    predict : Tape
        The other steps, reusing memory as soon as they can, forwards only.
    train : Tape
        The same with every value kept, and adjoints for the tables and the inputs.
    explain : Tape
        The same with adjoints for the inputs and the asked variables only.
    """

    static: Tape
    predict: Tape
    train: Tape
    explain: Tape


def pack(plan: Plan) -> Tapes:
    """Lay out a plan."""
    plan = replace(plan, steps=[tiled(s) if plan.per_row[s.out] else s for s in plan.steps])
    tapes, steps = _lay_out(plan), sifted(plan)
    if len(steps) == len(plan.steps):
        return tapes
    others = _lay_out(replace(plan, steps=steps))
    return Tapes(*(tape._replace(sifted=other) for tape, other in zip(tapes, others)))


def _lay_out(plan: Plan) -> Tapes:
    # Register -1 stands for no operand, so each of these has a last entry for it.
    sizes, per_row = np.array([*plan.sizes, 0]), np.array([*plan.per_row, False])
    records, lists = _records(plan.steps)
    out, a, b = records["out"].copy(), records["a"].copy(), records["b"].copy()
    rows, shifts = per_row[out], np.array([step.at for step in plan.steps])
    records["shared"], records["n_a"] = rows & ~per_row[b], sizes[a]
    n_live, sifts = 0, records["op"] == SIFT
    for register in out[sifts]:
        records["live"][(out == register) | (a == register)] = n_live
        n_live += 1 + int(sizes[register])

    ends = np.where(per_row, np.cumsum(sizes * per_row), np.cumsum(sizes * ~per_row))
    kept = np.append((ends - sizes)[:-1], NONE)
    compact, n_compact = _reuse_memory(plan, kept)

    def tape(chosen: np.ndarray, places: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        steps = records.copy()
        steps["spare"] = n_compact if places is compact else plan.n_values
        for name, register in (("out", out), ("a", a), ("b", b)):
            steps[name] = places[register]
            # An adjoint lives exactly as long as its value does when nothing is kept.
            steps[f"d_{name}"] = np.where(wanted[register], compact[register], NONE)
            if name != "out":
                fresh = wanted[register] & per_row[register] & (register != out)
                steps[f"clear_{name}"] = sizes[register] * fresh
        steps["clear_a"][steps["op"] == SCATTER] = 0
        for name in ("out", "d_out"):
            steps[name] += shifts * (steps[name] != NONE)
        return steps[chosen]

    trained, explained = _wanted(plan, tables=True), _wanted(plan, tables=False)
    n_spare = max(map(room_for_panels, plan.steps))
    return Tapes(
        Tape(tape(~rows, kept, trained), lists, 0, plan.n_static_values, plan.n_static_values),
        Tape(tape(rows, compact, explained), lists, n_live, n_compact + n_spare, 0),
        Tape(tape(rows, kept, trained), lists, n_live, plan.n_values + n_spare, n_compact),
        Tape(tape(rows, kept, explained), lists, n_live, plan.n_values + n_spare, n_compact),
    )


def _records(steps: Sequence[Step]) -> tuple[np.ndarray, np.ndarray]:
    records = np.zeros(len(steps), dtype=_RECORD)
    for name in ("op", "out", "a", "b", "n_core", "port"):
        records[name] = [getattr(step, name) for step in steps]
    records["n_outer"] = [len(step.outer) for step in steps]
    records["tiled"] = list(map(is_tiled, steps))
    names = ("outer", "bounds", "pairs", "extra")
    lists = [getattr(step, name).ravel() for step in steps for name in names]
    starts = np.cumsum([0, *map(len, lists)])[:-1].reshape(len(steps), len(names))
    for name, column in zip(names, starts.T):
        records[name] = column
    return records, np.concatenate(lists, dtype=np.int32, casting="unsafe")


def _wanted(plan: Plan, tables: bool) -> np.ndarray:
    """Mark the registers that lie between the output and something to differentiate by."""
    wanted = np.zeros(len(plan.sizes) + 1, dtype=bool)
    wanted[TABLES] = tables
    for step in plan.steps:
        if step.op != Op.IS_ZERO:
            wanted[step.out] |= wanted[step.a] or wanted[step.b] or step.port != NONE
    wanted[plan.steps[-1].out] = True
    return wanted


def _reuse_memory(plan: Plan, kept: np.ndarray) -> tuple[np.ndarray, int]:
    """Give each per-row register the first gap that fits; static ones stay where they are."""
    last_use = {r: number for number, step in enumerate(plan.steps) for r in (step.a, step.b)}
    places, placed = kept.copy(), set()
    taken: list[tuple[int, int]] = []
    peak = 0
    for number, step in enumerate(plan.steps):
        if plan.per_row[step.out] and step.out not in placed:
            start, size = 0, plan.sizes[step.out]
            for first, last in taken:
                if first - start >= size:
                    break
                start = last
            bisect.insort(taken, (start, start + size))
            places[step.out], peak = start, max(peak, start + size)
            placed.add(step.out)
        for register in {step.a, step.b} & placed:
            if last_use[register] == number:
                taken.remove((places[register], places[register] + plan.sizes[register]))
    return places, peak
