"""What the speed benchmarks share: a stopwatch, a process for each measurement, and tables."""

import multiprocessing
import os
import resource
import time
from collections.abc import Callable, Mapping, Sequence
from multiprocessing.connection import Connection
from statistics import geometric_mean
from typing import Any

from threadpoolctl import threadpool_limits

from benchmarks.store import markdown_table

#: A measurement, or a word on why there is none.
Cell = float | str


def timed(call: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    """Give the seconds that one call takes, and its result."""
    start = time.perf_counter()
    result = call(*arguments)
    return time.perf_counter() - start, result


def best_time(call: Callable[..., Any], *arguments: Any, budget: float = 0.3) -> float:
    """Give the least time of as many calls as fit in `budget` seconds, after a first one."""
    seconds = [timed(call, *arguments)[0]]
    while len(seconds) < 2 or sum(seconds[1:]) < budget:
        seconds.append(timed(call, *arguments)[0])
    return min(seconds)


def rows_per_second(answer: Callable[[int], Any], n_rows: int, most: int) -> float:
    """Time `answer` on more and more rows, until a call takes long enough to trust."""
    answer(n_rows)
    while timed(answer, n_rows)[0] < 0.1 and n_rows < most:
        n_rows = min(4 * n_rows, most)
    return n_rows / best_time(answer, n_rows)


def peak_mb() -> float:
    """Give this process's peak memory so far."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def _work(pipe: Connection, n_cores: int, function: Callable[..., Any], *arguments: Any) -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-n_cores:])
    resource.setrlimit(resource.RLIMIT_DATA, (16 << 30, 16 << 30))
    try:
        with threadpool_limits(1):
            pipe.send(function(*arguments))
    except Exception as error:
        pipe.send(type(error).__name__)


def isolated(
    function: Callable[..., Any], *arguments: Any, seconds: float = 300, n_cores: int = 1
) -> Any:
    """Call a function in a new process within 16 GB; give its result, or a word on its failure."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["skbk", "pandas"])
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_work, args=(sender, n_cores, function, *arguments))
    process.start()
    sender.close()
    try:
        if receiver.poll(seconds):
            return receiver.recv()
        process.kill()
        return "out of time"
    except EOFError:
        return "crashed"
    finally:
        process.join()


def ratio(ours: Cell, theirs: Cell) -> Cell:
    """Divide, where both were measured."""
    return theirs if isinstance(theirs, str) else ours if isinstance(ours, str) else ours / theirs


def figure(cell: Cell | None) -> str | None:
    """Write a number to three significant digits."""
    if not isinstance(cell, float):
        return f"{cell:,}" if isinstance(cell, int) else cell
    rounded = float(f"{cell:.3g}")
    return f"{rounded:,.0f}" if abs(rounded) >= 100 else f"{rounded:g}"


def show(header: Sequence[str], rows: Mapping[str, Sequence[Cell]]) -> None:
    """Print a table, with the geometric mean of each column of ratios, which are headed by ×."""
    lines = [[name, *map(figure, row)] for name, row in rows.items()]
    numbers = [[c for c in column if isinstance(c, float)] for column in zip(*rows.values())]
    means = [geometric_mean(n) if n and "×" in h else None for n, h in zip(numbers, header[1:])]
    if any(means) and len(rows) > 2:
        lines.append(["geometric mean", *map(figure, means)])
    print(markdown_table(header, lines), end="\n\n", flush=True)
