"""Time every public call at a usual size, and at ten times each of its sizes.

    python -m benchmarks.growth                     # all, in about three minutes
    python -m benchmarks.growth "fit noisy*" sample --axes columns

Time is CPU time. Memory is how far a call raises the resident memory, which needs Linux.
Each call's figures go to stderr as they come, and the tables of the manual to stdout.
"""

import argparse
import contextlib
import ctypes
import fnmatch
import gc
import re
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

from threadpoolctl import threadpool_limits

from benchmarks.growth import problems, questions, tables  # noqa: F401
from benchmarks.growth.case import CASES, Case
from benchmarks.growth.problems import Size
from benchmarks.growth.tables import Result
from skbk import inspection
from skbk._circuit import cache, circuit

#: Less memory than this counts as this much, since the allocator's own habits decide it.
LEAST_MB = 1.0
#: A call is repeated for this many seconds, and its best time counts.
BUDGET = 0.1


class Cost(NamedTuple):
    seconds: float
    mb: float


def _resident_mb(field: str) -> float:
    return int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def _cpu_time(call: Callable[[], Any]) -> float:
    start = time.process_time()
    call()
    return time.process_time() - start


def measure(call: Callable[[], Any], once: bool = False) -> Cost:
    """Give the best time of a call, and the memory of its first run."""
    gc.collect()
    gc.freeze()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, seconds = _resident_mb("VmRSS"), [_cpu_time(call)]
    mb = _resident_mb("VmHWM") - before
    while not once and (len(seconds) < 2 or sum(seconds) < BUDGET):
        seconds.append(_cpu_time(call))
    return Cost(min(seconds), max(mb, LEAST_MB))


def fastest_peer(case: Case) -> tuple[float, str] | None:
    """Give the time and the name of the fastest installed peer, at the usual size."""
    found = []
    for name, make in case.peers.items():
        with contextlib.suppress(ImportError):
            found.append((measure(make(case.usual)).seconds, name.split()[0]))
    return min(found, default=None)


def load_log_kernels() -> None:
    """Run rows in logs at every width, since only the larger size of a case may need that."""
    network, X, _ = problems.tables(Size(rows=1))
    with mock.patch.object(circuit, "FAST", circuit.EXACT):
        for width in circuit._WIDTHS:
            with mock.patch.object(circuit.LoadedCircuit, "_width", return_value=width):
                inspection.log_likelihood(network, X)


def run(name: str, case: Case, axes: list[str], peers: bool) -> Result:
    """Measure one case."""
    case.make(case.usual)()  # Loads modules and kernels.
    if case.once:
        problems.forget()
        cache._circuits.clear()
    usual, growth = measure(case.make(case.usual), case.once), {}
    for axis in (axis for axis in case.axes if axis in axes):
        larger = case.usual._replace(**{axis: 10 * getattr(case.usual, axis)})
        cost = measure(case.make(larger), case.once)
        growth[axis] = cost.seconds / usual.seconds, cost.mb / usual.mb
    size = "×".join(f"{getattr(case.usual, axis):,}" for axis in Size._fields[:2])
    peer = fastest_peer(case) if peers else None
    return Result(name, case.group, size, usual.seconds, growth, peer)


def floats_against_bins() -> str:
    """Fit 400 columns of the same rows both ways."""
    cases = CASES["fit float"], CASES["fit binned"]
    floats, bins = (measure(case.make(Size(columns=400))).seconds for case in cases)
    return f"400 `float` columns take {floats / bins:.2f} times as long to fit as binned ones."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", default=["*"], help="names, with * for any text")
    parser.add_argument("--axes", nargs="*", default=Size._fields, choices=Size._fields)
    parser.add_argument("--columns", type=int, help="start from this many, not the usual number")
    parser.add_argument("--no-peers", action="store_true")
    options = parser.parse_args()
    names = [name for name in CASES if any(fnmatch.fnmatch(name, p) for p in options.cases)]
    if not names:
        parser.error(f"No case matches. They are: {'; '.join(CASES)}.")
    results = []
    print(tables.of_each([]), file=sys.stderr)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        load_log_kernels()
        for name in names:
            usual = CASES[name].usual
            case = CASES[name]._replace(
                usual=usual._replace(columns=options.columns or usual.columns)
            )
            results.append(run(name, case, options.axes, not options.no_peers))
            print(tables.of_each(results[-1:]).splitlines()[-1], file=sys.stderr, flush=True)
        for table in tables.of_groups, tables.of_excesses, tables.of_peers:
            print(f"\n{table(results)}")
        if "fit float" in names:
            print(f"\n{floats_against_bins()}")


if __name__ == "__main__":
    main()
