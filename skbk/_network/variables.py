"""Variables, their states, and the family that a table is about."""

import difflib
import itertools
import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from skbk._network.content import Content

State = str | int | float | bool

MAX_STATES = 30_000
MAX_TABLE_SIZE = 2**25


def closest(name: object, names: Iterable[str]) -> str:
    """Write the sentence of an error message that suggests what `name` was meant to be."""
    names = list(names)
    folded = [other.casefold() for other in names]
    near = difflib.get_close_matches(str(name).strip().casefold(), folded, n=3, cutoff=0.5)
    if near:
        return f"The closest names are {[n for n, f in zip(names, folded) if f in near]}."
    return f"The names are {abridged(names)}."


def abridged(items: Sequence[Any], most: int = 12) -> str:
    """Show a list, cut short if it is long."""
    shown = ", ".join(map(repr, items[:most]))
    return f"[{shown}]" if len(items) <= most else f"[{shown}, ... ({len(items)} in all)]"


def repeated(items: Iterable[Any]) -> list[Any]:
    """List the items that occur more than once."""
    return [item for item, count in Counter(items).items() if count > 1]


def check_states(name: str, states: Iterable[Any]) -> tuple[State, ...]:
    """Turn what a user typed for the states of `name` into a tuple of plain values."""
    if isinstance(states, str | set | frozenset) or not isinstance(states, Iterable):
        raise TypeError(
            f"The states of {name!r} must be an ordered list such as ['no', 'yes'] or range(3), "
            f"Bins(...), or float for a continuous variable; got {states!r}."
        )
    head = itertools.islice(states, MAX_STATES + 1)
    plain = tuple(state.item() if isinstance(state, np.generic) else state for state in head)
    if not 0 < len(plain) <= MAX_STATES:
        raise ValueError(f"{name!r} must have between 1 and {MAX_STATES:,} states.")
    for state in plain:
        if not isinstance(state, State):
            raise TypeError(f"State {state!r} of {name!r} must be a string, number or boolean.")
        if state != state or state == "":
            raise ValueError(f"{name!r} cannot have the state {state!r}: it marks an empty cell.")
    if twice := repeated(plain):
        raise ValueError(f"{name!r} lists the states {twice} more than once. Remove the repeats.")
    return plain


class Bins(Content):
    """States that are intervals of a numeric column.

    The states are the numbers 0, 1, ... of the intervals. Each interval includes its lower
    edge, and the outer two are open.

    Parameters
    ----------
    edges : int or sequence of float, default=5
        The inner edges in increasing order, or a number of bins whose edges are learned as
        quantiles of the training column.

    Examples
    --------
    >>> from skbk import Bins
    >>> Bins([30, 50]).labels
    ('< 30', '30 to 50', '>= 50')
    """

    def __init__(self, edges: int | Sequence[float] = 5) -> None:
        given = None if isinstance(edges, int | np.integer) else tuple(map(float, edges))
        self.edges = given
        self.n_bins = int(edges) if given is None else len(given) + 1  # type: ignore[arg-type]
        if not 1 <= self.n_bins <= MAX_STATES:
            raise ValueError(f"Bins needs between 1 and {MAX_STATES:,} bins; got {self.n_bins}.")
        if given and not (np.isfinite(given).all() and (np.diff(given) > 0).all()):
            raise ValueError(f"The edges of Bins must be finite and increasing; got {given}.")

    @property
    def labels(self) -> tuple[str, ...]:
        """A description of each interval."""
        if not self.edges:
            return tuple(f"bin {i}" for i in range(self.n_bins))
        inner = (f"{low:g} to {high:g}" for low, high in itertools.pairwise(self.edges))
        return (f"< {self.edges[0]:g}", *inner, f">= {self.edges[-1]:g}")

    def __repr__(self) -> str:
        return f"Bins({self.n_bins if self.edges is None else list(self.edges)})"


class Variable(NamedTuple):
    """A name and its states; a continuous variable has none."""

    name: str
    states: tuple[State, ...]

    @property
    def continuous(self) -> bool:
        return not self.states

    def position(self, state: Any) -> int:
        """Find a state, or say that it is not one."""
        if state not in self.states:
            raise ValueError(
                f"{state!r} is not a state of {self.name!r}. Use one of {abridged(self.states)}."
            )
        return self.states.index(state)


class Family(NamedTuple):
    """A variable and its parents.

    Tables have one axis for each discrete parent, in order, then one for the variable.
    """

    child: Variable
    parents: tuple[Variable, ...]

    @property
    def name(self) -> str:
        return self.child.name

    @property
    def discrete(self) -> tuple[Variable, ...]:
        """The variables that have an axis in the table."""
        return tuple(v for v in (*self.parents, self.child) if v.states)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(v.states) for v in self.discrete)

    def rows(self) -> Iterator[tuple[State, ...]]:
        """Yield the discrete parents' states in table order: the last parent varies fastest."""
        return itertools.product(*(v.states for v in self.parents if v.states))

    def describe_row(self, index: Iterable[int]) -> str:
        """Name the table row at `index` in an error message."""
        parents = (v for v in self.parents if v.states)
        given = ", ".join(f"{v.name}={v.states[i]!r}" for v, i in zip(parents, index))
        return f"the row of {self.name!r} for {given}" if given else f"the row of {self.name!r}"

    def check_tabular(self) -> None:
        """Refuse a family for which a full table cannot be written down."""
        if continuous := [v.name for v in (*self.parents, self.child) if v.continuous]:
            raise ValueError(
                f"{self.name!r} cannot have a table, because {continuous} is continuous. Give "
                "that variable Bins(...), or use Logistic() for a child of a continuous variable "
                "and Gaussian() for a continuous leaf."
            )
        check_size(self.name, self.discrete)


def check_size(owner: str, variables: Sequence[Variable]) -> None:
    """Refuse a table over `variables` before it is allocated."""
    size = math.prod(len(v.states) for v in variables)
    if size > MAX_TABLE_SIZE or len(variables) > 60:
        raise ValueError(
            f"The table of {owner!r} over {abridged([v.name for v in variables])} would have "
            f"2^{math.log2(size):.0f} entries; the limit is {MAX_TABLE_SIZE:,} entries and 60 "
            "variables. Use NoisyOR(), NoisyMAX() or Logistic(), or add intermediate variables."
        )


def call_on_states(
    function: Callable[..., Any], variables: Sequence[Variable], owner: str
) -> list[Any]:
    """Call `function` on every combination of states, the last variable varying fastest."""
    results = []
    for states in itertools.product(*(v.states for v in variables)):
        try:
            results.append(function(*states))
        except Exception as error:
            raise ValueError(
                f"The function of {owner!r} failed on {states}: {error!r}. It must take the "
                f"states of {[v.name for v in variables]}, in that order."
            ) from error
    return results
