"""Time every public call at a usual size, and at ten times each of its sizes.

    python -m benchmarks.growth                     # all, in about four minutes
    python -m benchmarks.growth "fit noisy*" sample --axes columns

Time is CPU time. Memory is how far a call raises the resident memory, which needs Linux.
"""

import argparse
import contextlib
import ctypes
import fnmatch
import gc
import re
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from threadpoolctl import threadpool_limits

from benchmarks.growth import questions  # noqa: F401
from benchmarks.growth.case import CASES, Case
from benchmarks.growth.problems import Size
from benchmarks.store import markdown_table
from benchmarks.timing import figure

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


def fastest_peer(case: Case, ours: float) -> str | None:
    """Say how many times as fast as the fastest installed peer skbk is, at the usual size."""
    seconds = {}
    for name, make in case.peers.items():
        with contextlib.suppress(ImportError):
            seconds[name.split()[0], name] = measure(make(case.usual)).seconds
    if not seconds:
        return None
    best = min(seconds, key=seconds.__getitem__)
    return f"{figure(seconds[best] / ours)} {best[0]}"


def line(name: str, case: Case, axes: list[str], peers: bool) -> list[Any]:
    """Measure one case."""
    if case.once:
        # A slightly other size loads the kernels, and leaves the circuits to be compiled.
        case.make(case.usual._replace(columns=case.usual.columns + 1))()
    usual, cells = measure(case.make(case.usual), case.once), dict.fromkeys(Size._fields)
    for axis in (axis for axis in case.axes if axis in axes):
        larger = case.usual._replace(**{axis: 10 * getattr(case.usual, axis)})
        cost = measure(case.make(larger), case.once)
        cells[axis] = f"{cost.seconds / usual.seconds:.1f} / {cost.mb / usual.mb:.1f}"
    size = "×".join(f"{getattr(case.usual, axis):,}" for axis in Size._fields[:2])
    peer = fastest_peer(case, usual.seconds) if peers else None
    return [name, size, figure(1e3 * usual.seconds), *cells.values(), peer]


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
    header = ["Call", "Usual size", "ms", *(f"10× {axis}" for axis in Size._fields), "× peer"]
    print(markdown_table(header, []))
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for name in names:
            usual = CASES[name].usual
            case = CASES[name]._replace(
                usual=usual._replace(columns=options.columns or usual.columns)
            )
            cells = line(name, case, options.axes, not options.no_peers)
            print(markdown_table(cells, []).splitlines()[0], flush=True)
        if "fit float" in names:
            print(f"\n{floats_against_bins()}")


if __name__ == "__main__":
    main()
