"""What a case is, and the list of them all."""

from collections.abc import Callable
from typing import Any, NamedTuple

from benchmarks.growth.problems import Size

#: From a size to the call that is timed. What it does before that is not counted.
Maker = Callable[[Size], Callable[[], Any]]
_AXES = {"r": "rows", "c": "columns", "s": "states", "k": "classes"}


class Case(NamedTuple):
    """One call, the sizes along which it is made to grow, and other programs that do its job."""

    group: str
    make: Maker
    usual: Size
    axes: tuple[str, ...]
    peers: dict[str, Maker]
    #: Whether only the first call counts, since a second would find its circuits compiled.
    once: bool


CASES: dict[str, Case] = {}


def group(title: str) -> Callable[..., None]:
    """Give the function that lists cases under a title."""

    def case(
        name: str, axes: str, make: Maker, peers: dict[str, Maker] | None = None, **usual: int
    ) -> None:
        """List a case. `axes` has r for rows, c for columns, s for states and k for classes."""
        once, named = name.startswith(("fit", "partial_fit", "check")), map(_AXES.get, axes)
        CASES[name] = Case(title, make, Size(**usual), tuple(named), peers or {}, once)

    return case
