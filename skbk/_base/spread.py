"""Values that lie in numbered shards, and sums over them that do not depend on where they lie.

Sums are taken in one order: neighbours in pairs, then pairs of pairs, and so on. Whoever holds some
shards adds up the pairs that are complete. So the total has the same bits on one thread as on a
hundred machines, and an optimiser has no difference in rounding to amplify.
"""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Protocol

from skbk._base.caching import cached_property

#: Partial sums, by their height in the tree of pairs and their place at that height.
Sums = dict[tuple[int, int], Any]


class Spread(Protocol):
    """A value for each shard. Their number is a power of two, and one that is None is passed over.

    Attributes
    ----------
    n_threads : int
        How many threads work on them, in all.
    """

    n_threads: int

    def map(self, function: Callable[..., Any], *arguments: Any) -> "Spread":
        """Give ``function(value, *arguments)`` for each shard, and keep it where the shard is."""

    def total(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Give the same, `added` up."""


class Held:
    """The shards that one process holds, from number `first` on. With all of them, a `Spread`."""

    def __init__(self, values: Sequence[Any], first: int = 0, n_threads: int = 1) -> None:
        self.values, self.first, self.n_threads = values, first, n_threads

    def map(self, function: Callable[..., Any], *arguments: Any) -> "Held":
        return _Derived(self, function, arguments)

    def total(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return grand_total([self.sums(function, *arguments)])

    def sums(self, function: Callable[..., Any], *arguments: Any) -> Sums:
        """Add up as far as these shards allow."""
        sums: Sums = {}
        for place, value in enumerate(self._apply(function, arguments), self.first):
            _enter(sums, 0, place, value)
        return sums

    def _apply(self, function: Callable[..., Any], arguments: Sequence[Any]) -> Iterable[Any]:
        def apply(value: Any) -> Any:
            return None if value is None else function(value, *arguments)

        if self.n_threads == 1:
            yield from map(apply, self.values)
        else:
            with ThreadPoolExecutor(self.n_threads) as pool:
                yield from pool.map(apply, self.values)


class _Derived(Held):
    """Values that are worked out when they are first needed, and again after being sent."""

    def __init__(self, parent: Held, function: Callable[..., Any], arguments: tuple) -> None:
        self.recipe = parent, function, arguments
        self.first, self.n_threads = parent.first, parent.n_threads

    def __reduce__(self) -> tuple:
        return _Derived, self.recipe

    @cached_property
    def values(self) -> Sequence[Any]:  # type: ignore[override]
        parent, function, arguments = self.recipe
        return list(parent._apply(function, arguments))


def grand_total(parts: Iterable[Sums]) -> Any:
    """Finish the sum from what the holders of all the shards have added up."""
    sums: Sums = {}
    for part in parts:
        for (height, place), value in part.items():
            _enter(sums, height, place, value)
    (total,) = sums.values()
    return total


def added(one: Any, other: Any) -> Any:
    """Add tuples and dicts member by member, and anything else with ``+``. None is nothing."""
    if one is None or other is None:
        return other if one is None else one
    if type(one) is tuple:
        return tuple(map(added, one, other))
    if type(one) is dict:
        return {key: added(one.get(key), other.get(key)) for key in one | other}
    return one + other


def _enter(sums: Sums, height: int, place: int, value: Any) -> None:
    while (height, place ^ 1) in sums:
        other = sums.pop((height, place ^ 1))
        value = added(other, value) if place % 2 else added(value, other)
        height, place = height + 1, place // 2
    sums[height, place] = value
