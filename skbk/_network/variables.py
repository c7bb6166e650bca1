"""Variables, their states, and the family that a table is about."""

import bisect
import itertools
import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from skbk._base.messages import abridged, closest, repeated
from skbk._network.content import Content
from skbk._network.spelling import NEGATIVE_WORDS as NEGATIVE_WORDS
from skbk._network.spelling import Reading, read_order

State = str | int | float | bool

MAX_STATES = 30_000
MAX_TABLE_SIZE = 2**25

#: The orders that a user can state, and the direction of each.
DIRECTIONS = {"ascending": 1, "descending": -1}


def check_states(name: str, states: Iterable[Any]) -> tuple[State, ...]:
    """Turn what a user typed for the states of `name` into a tuple of plain values."""
    if isinstance(states, str | set | frozenset) or not isinstance(states, Iterable):
        raise TypeError(
            f"The states of {name!r} must be an ordered list such as ['no', 'yes'] or range(3), "
            f"Bins(...), or float for a continuous variable; got {states!r}."
        )
    if isinstance(states, range) and states and not states[MAX_STATES:]:
        return tuple(states)
    head = itertools.islice(states, MAX_STATES + 1)
    plain = tuple([state.item() if isinstance(state, np.generic) else state for state in head])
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
    edge, and the outer two are open. Knowledge can name an interval by its label.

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
        if isinstance(edges, bool | str) or not isinstance(edges, int | np.integer | Iterable):
            raise TypeError(f"Bins takes a number of bins or a list of edges; got {edges!r}.")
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
        spellings = ([f"{edge:.{digits}g}" for edge in self.edges] for digits in range(6, 18))
        edges = next(texts for texts in spellings if not repeated(texts))
        inner = (f"{low} to {high}" for low, high in itertools.pairwise(edges))
        return (f"< {edges[0]}", *inner, f">= {edges[-1]}")

    def __repr__(self) -> str:
        return f"Bins({self.n_bins if self.edges is None else list(self.edges)})"


_FOR_MEASUREMENTS = (
    " As a measurement it takes Gaussian(...) or Additive(...), both with signs, or Formula(...)."
)


class Variable(NamedTuple):
    """A name and its states; a continuous variable has none."""

    name: str
    states: tuple[State, ...]
    #: The order of the states, if it was stated outright.
    order: str | None = None
    bins: Bins | None = None

    @property
    def continuous(self) -> bool:
        return not self.states

    @property
    def words(self) -> list[str]:
        """The states as lower-case text."""
        return [str(state).strip().casefold() for state in self.states]

    @property
    def direction(self) -> int:
        """1 if the states run from low to high, or -1 if they run the other way."""
        return self._reading.direction

    @property
    def doubtful(self) -> bool:
        """Whether the spelling of the states suggests another order than `direction`."""
        return self._reading.doubt is not None

    @property
    def alphabetical(self) -> bool:
        """Whether comparing the states as text follows their order."""
        rising = [state for state in self.states[:: self.direction] if isinstance(state, str)]
        return rising == sorted(rising) and not self.doubtful

    @property
    def _reading(self) -> Reading:
        if self.order or self.continuous:
            return Reading(DIRECTIONS[self.order or "ascending"])
        return read_order(tuple(self.words))

    def check_order(self, owner: str) -> None:
        """Refuse states whose order is doubtful, for knowledge about `owner` that rests on it."""
        if doubt := self._reading.doubt:
            low, high = (self.states[i] for i in doubt[:: self.direction])
            raise ValueError(
                f"What is stated about {owner!r} rests on the order of the states of "
                f"{self.name!r}, but {abridged(self.states)} would put {low!r} below {high!r}. "
                f"List them from low to high, or state the order of your list outright with "
                f"Node({self.name!r}, ..., order='ascending') or order='descending'."
            )

    def reorders(self, other: "Variable") -> bool:
        """Say whether the two have the same states in different orders."""
        return self.states != other.states and set(self.states) == set(other.states)

    def position(self, state: Any) -> int:
        """Find a state or the label of a bin, or say that it is neither."""
        if state in self.states:
            return self.states.index(state)
        names = self.bins.labels if self.bins else self.states
        if state not in names:
            raise ValueError(
                f"{state!r} is not a state of {self.name!r}. Use one of {abridged(names)}."
            )
        return names.index(state)

    def positions(self, states: Collection[Any]) -> list[int]:
        """Find the states that one statement names.

        The number of a bin is refused if it could be a value in another bin, unless all bins are
        named.
        """
        found = [self.position(state) for state in states]
        if self.bins and (edges := self.bins.edges) and len(set(found)) < len(self.states):
            for state in (state for state in states if not isinstance(state, str)):
                if edges[0] <= state <= edges[-1] and bisect.bisect(edges, state) != state:
                    raise ValueError(
                        f"{self.name}={state!r} may be a value or the number of a bin. Name the "
                        f"bin by its label, one of {abridged(self.bins.labels)}."
                    )
        return found

    def by_state(self, items: Any) -> dict[int, Any]:
        """Key a dict or a series by the positions of the states that it names."""
        items = by_label(items)
        if twice := repeated(positions := self.positions(items)):
            raise ValueError(f"{self.name}={self.states[twice[0]]!r} is named twice. Keep one.")
        return dict(zip(positions, items.values()))


class Family(NamedTuple):
    """A variable and its parents.

    Tables have one axis for each discrete parent, in order, then one for the variable.

    Attributes
    ----------
    inputs : tuple of (str, tuple of float or None)
        The discrete parents that have no axis, since their states are read from each case as
        continuous values are. Each comes with its distribution, if the network gives one.
    n_points : int
        The cases that stand for one row. They share its limit on summing out the inputs' gaps.
    """

    child: Variable
    parents: tuple[Variable, ...]
    inputs: tuple[tuple[str, tuple[float, ...] | None], ...] = ()
    n_points: int = 1

    @property
    def read(self) -> tuple[Variable, ...]:
        """The members whose values come with each case: the continuous ones and the inputs."""
        inputs = dict(self.inputs) if self.inputs else ()
        return tuple([v for v in (*self.parents, self.child) if not v.states or v.name in inputs])

    def with_discrete_parents(self) -> "Family":
        """Leave out the continuous parents."""
        return self._replace(parents=tuple(v for v in self.parents if v.states))

    def spanning(self, names: Collection[object]) -> "Family":
        """Give some of the inputs their axes back."""
        if not self.inputs:
            return self
        return self._replace(inputs=tuple(pair for pair in self.inputs if pair[0] not in names))

    def over(self, scope: Collection[object]) -> "Family":
        """Give an axis to the discrete parents in `scope`, and make inputs of all the others."""
        shares, names = dict(self.inputs), (v.name for v in self.parents if v.states)
        return self._replace(inputs=tuple((n, shares.get(n)) for n in names if n not in scope))

    @property
    def name(self) -> str:
        return self.child.name

    @property
    def members(self) -> tuple[Variable, ...]:
        """The parents, and then the variable."""
        return (*self.parents, self.child)

    @property
    def sizes(self) -> tuple[int, ...]:
        """The number of states of each member; 0 if it is continuous."""
        return tuple(len(v.states) for v in self.members)

    @property
    def discrete(self) -> tuple[Variable, ...]:
        """The variables that have an axis in the table."""
        inputs = dict(self.inputs) if self.inputs else ()
        return tuple([v for v in (*self.parents, self.child) if v.states and v.name not in inputs])

    @property
    def shape(self) -> tuple[int, ...]:
        members = self.discrete if self.inputs else (*self.parents, self.child)
        return tuple([len(v.states) for v in members if v.states])

    def rows(self) -> Iterator[tuple[State, ...]]:
        """Yield the discrete parents' states in table order: the last parent varies fastest."""
        return itertools.product(*(v.states for v in self.parents if v.states))

    def describe_row(self, index: Iterable[int]) -> str:
        """Name the table row at `index` in an error message."""
        parents = (v for v in self.parents if v.states)
        given = ", ".join(f"{v.name}={v.states[i]!r}" for v, i in zip(parents, index))
        return f"the row of {self.name!r} for {given}" if given else f"the row of {self.name!r}"

    def describe_entry(self, index: Iterable[Any]) -> str:
        """Name the table entry at `index` in an error message."""
        *given, child = (f"{v.name}={v.states[i]!r}" for v, i in zip(self.discrete, index))
        return f"P({child} | {', '.join(given)})" if given else f"P({child})"

    def by_parent(self, items: Any, what: str) -> list[Any]:
        """List one item for each parent, from a list or a dict by name; None where unstated."""
        names = [v.name for v in self.parents]
        if items is None:
            return [None] * len(names)
        if isinstance(items := by_label(items), Mapping):
            if strangers := sorted(set(items) - set(names), key=str):
                raise ValueError(
                    f"The {what} of {self.name!r} name {strangers[0]!r}, which is not one of its "
                    f"parents. {closest(strangers[0], names)}"
                )
            return [items.get(name) for name in names]
        if isinstance(items, str) or not isinstance(items, Iterable):
            return [items] * len(names)
        check_ordered(items, f"The {what} of {self.name!r}")
        if len(items := list(items)) != len(names):
            raise ValueError(
                f"{self.name!r} has {len(items)} {what} for the parents {abridged(names)}. "
                "List one for each, or use a dict by name."
            )
        return items

    @property
    def directions(self) -> np.ndarray:
        """The direction of each parent, and then of the variable."""
        return np.array([v.direction for v in self.members])

    def signs(self, increasing: Iterable[str], decreasing: Iterable[str]) -> np.ndarray:
        """Give each parent 1 if the variable increases with it, -1 if it decreases, or else 0."""
        if both := sorted(set(increasing) & set(decreasing)):
            raise ValueError(
                f"{self.name!r} is said both to increase and to decrease with {both}. "
                "Keep one of the two."
            )
        stated = dict.fromkeys(increasing, 1) | dict.fromkeys(decreasing, -1)
        return np.array([sign or 0 for sign in self.by_parent(stated, "signs")], dtype=int)

    def check_varies(self) -> None:
        """Refuse a variable that is continuous or has one state."""
        if len(self.child.states) < 2:
            raise ValueError(
                f"What is stated about {self.name!r} needs two or more states. Declare them, or "
                "use Bins(...)." + _FOR_MEASUREMENTS * self.child.continuous
            )

    def check_size(self, advice: str, limit: int = MAX_TABLE_SIZE) -> None:
        """Refuse a family whose discrete members have too many combinations of states."""
        check_size(self.name, self.discrete, advice, limit)

    def check_discrete(self) -> None:
        """Refuse a family that has a continuous member."""
        if self.child.continuous:
            raise ValueError(
                f"{self.name!r} cannot have a table, because it is continuous. Give it Bins(...) "
                "in place of float." + _FOR_MEASUREMENTS
            )
        if continuous := [v.name for v in self.parents if not v.states]:
            raise ValueError(
                f"{self.name!r} cannot have a table, because {continuous} is continuous. Give "
                "that variable Bins(...), or use Logistic(), Additive() or Threshold(...)."
            )

    def check_tabular(self) -> None:
        """Refuse a family for which a full table cannot be written down."""
        self.check_discrete()
        self.check_size("Add intermediate variables; NoisyOR() and NoisyMAX() need no full table.")


def is_labelled(values: Any) -> bool:
    """Say whether this is a pandas series or frame. Other tables with labels are refused."""
    if hasattr(values, "axes") and hasattr(values, "to_dict"):
        return True
    if hasattr(values, "columns") or hasattr(values, "dims"):
        raise TypeError(
            f"The labels of this {type(values).__name__} would be ignored. Pass a dict, or a "
            "pandas frame with the states in its index and columns."
        )
    return False


def by_label(values: Any) -> Any:
    """Turn a pandas series or frame into a dict, so that it is read by label, not by position."""
    if not is_labelled(values):
        return values
    if twice := [label for axis in values.axes for label in repeated(axis)]:
        raise ValueError(f"The labels {twice} occur more than once. Keep one of each.")
    return values.to_dict("index") if values.ndim == 2 else values.to_dict()


def check_ordered(items: Any, what: str) -> None:
    """Refuse a set where position carries meaning."""
    if isinstance(items, set | frozenset):
        raise TypeError(f"{what} are read in order, and a set has none. Use a list.")


def as_names(names: str | Iterable[str]) -> tuple[str, ...]:
    """Read one name, or several."""
    return (names,) if isinstance(names, str) else tuple(names)


def check_size(
    owner: str, variables: Sequence[Variable], advice: str, limit: int = MAX_TABLE_SIZE
) -> None:
    """Refuse a table over `variables` before it is allocated."""
    size = math.prod([len(v.states) for v in variables])
    if size > limit or len(variables) > 60:
        raise ValueError(
            f"The table of {owner!r} over {abridged([v.name for v in variables])} would have "
            f"2^{math.log2(size):.0f} entries; the limit is {limit:,} entries and 60 "
            f"variables. {advice}"
        )
