"""The tables that the benchmark prints."""

from collections.abc import Sequence
from typing import NamedTuple

from benchmarks.growth.problems import Size
from benchmarks.store import markdown_table
from benchmarks.timing import figure

#: Ten times a size should take at most this many times the time and the memory.
LIMIT = 12
_AXES = [f"10× {axis}" for axis in Size._fields]


class Result(NamedTuple):
    """A case's time, its factors on time and memory for each axis, and its fastest peer's time."""

    name: str
    group: str
    size: str
    seconds: float
    growth: dict[str, tuple[float, float]]
    peer: tuple[float, str] | None


def _worst(results: Sequence[Result]) -> list[str | None]:
    found = ([r.growth[axis] for r in results if axis in r.growth] for axis in Size._fields)
    return [" / ".join(f"{max(some):.1f}" for some in zip(*pairs)) or None for pairs in found]


def of_each(results: Sequence[Result]) -> str:
    rows = ([r.name, r.size, figure(1e3 * r.seconds), *_worst([r])] for r in results)
    return markdown_table(["Call", "Rows × columns", "ms", *_AXES], rows)


def of_groups(results: Sequence[Result]) -> str:
    """Give the greatest factors in each group of calls."""
    groups = {r.group: [other for other in results if other.group == r.group] for r in results}
    rows = ([group, len(some), *_worst(some)] for group, some in groups.items())
    return markdown_table(["Calls", "Cases", *_AXES], rows)


def of_excesses(results: Sequence[Result]) -> str:
    """List whatever grows by more than the limit."""
    rows = (
        [r.name, r.size, axis, *(f"{factor:.0f}" for factor in factors)]
        for r in results
        for axis, factors in r.growth.items()
        if round(max(factors)) > LIMIT
    )
    return markdown_table(["Call", "Rows × columns", "10×", "× time", "× memory"], rows)


def of_peers(results: Sequence[Result]) -> str:
    rows = (
        [r.name, r.size, figure(1e3 * r.seconds), r.peer[1], figure(r.peer[0] / r.seconds)]
        for r in results
        if r.peer
    )
    return markdown_table(["Call", "Rows × columns", "ms", "Fastest peer", "× as fast"], rows)
