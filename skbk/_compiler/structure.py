"""A network without its numbers: all that the compiler is allowed to see."""

import math
import weakref
from collections import Counter
from collections.abc import Collection, Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from skbk._base.messages import abridged
from skbk._network import Factor, Network
from skbk._network.constraint import SELECTION
from skbk._network.content import digest

#: A declared variable's name, or (owner, number) for an auxiliary variable.
Name = str | tuple[str, int]

#: The most entries of a factor that each row brings, and of those, for hidden independent parents.
_MAX_SPANNED, _FEW_HIDDEN = 2**14, 2**8


class TooLargeError(ValueError):
    """A network that cannot be compiled within the limits."""


class Query(NamedTuple):
    """What a circuit is given and what it computes.

    Attributes
    ----------
    columns : tuple of str
        Discrete variables that arrive as state codes.
    complete : frozenset of str
        Those of `columns` that are promised to have no gaps.
    continuous : tuple of str
        Continuous variables that arrive as values.
    soft : tuple of str
        Variables that arrive as a likelihood for each state.
    target : str or None
        The variable whose posterior is the output.
    classes : tuple of int
        The positions of the target's states to consider, in the order of the output. Without a
        target, those of combinations of the states of `asked`, of which the last varies fastest.
    asked : tuple of str
        Variables whose posteriors the backward pass reports.
    tallied : tuple of tuple of str
        Groups of `columns`, from `Structure.siblings`, of which only the filled cells are visited.
    maximize : bool
        Whether to maximise over the declared variables in place of summing.
    relaxed : bool
        Whether an upper bound on that maximum will do, so that wide families can stay chains.
    marginal : bool
        Whether to maximise over `asked` alone. The rest are summed in passing, which gives an
        upper bound, and the exact value for a row that has all of `asked`.
    gaps : frozenset of str
        Those of `continuous` that may have gaps. That matters only if they have children.
    wanted : tuple of str
        Continuous variables whose posteriors are to be found.
    relative : bool
        Whether to leave out densities that are positive and the same for all states. The
        log-evidence then tells only whether a row is possible.
    """

    columns: tuple[str, ...] = ()
    complete: frozenset[str] = frozenset()
    continuous: tuple[str, ...] = ()
    soft: tuple[str, ...] = ()
    target: str | None = None
    classes: tuple[int, ...] = ()
    asked: tuple[str, ...] = ()
    tallied: tuple[tuple[str, ...], ...] = ()
    maximize: bool = False
    relaxed: bool = False
    marginal: bool = False
    gaps: frozenset[str] = frozenset()
    wanted: tuple[str, ...] = ()
    relative: bool = False

    @property
    def outputs(self) -> tuple[str, ...]:
        """The variables whose states the classes are."""
        return (self.target,) if self.target is not None else self.asked if self.classes else ()

    @property
    def mentioned(self) -> tuple[str, ...]:
        target = () if self.target is None else (self.target,)
        return (*self.columns, *self.continuous, *self.soft, *self.asked, *self.wanted, *target)


class Slot(NamedTuple):
    """One factor of the distribution, and where its values will be.

    Attributes
    ----------
    owner : str
        The node or constraint that supplies it.
    scope : tuple of Name
        The variables of its axes.
    child : Name or None
        The variable over which it sums to one; None for a constraint or a density.
    possible : ndarray of bool
        Which entries may be above zero.
    start : int
        Its position in the flat vector of probabilities; -1 if each row has its own values.
    inputs : tuple of (str, int)
        Discrete parents that need no axis if they can be read from the rows, with their sizes.
    """

    owner: str
    scope: tuple[Name, ...]
    child: Name | None
    possible: np.ndarray
    start: int
    inputs: tuple[tuple[str, int], ...] = ()

    def spanning(self, names: Collection[object]) -> "Slot":
        """Give some of the inputs an axis."""
        if not (spanned := {name: size for name, size in self.inputs if name in names}):
            return self
        shape = (*spanned.values(), *self.possible.shape)
        if math.prod(shape) > _MAX_SPANNED:
            raise TooLargeError(
                f"{self.owner!r} would need a table over {abridged(list(spanned))} for every row. "
                "Observe those in every row, leave them no other edges, or ask about fewer at once."
            )
        return self._replace(scope=(*spanned, *self.scope), possible=np.ones(shape, bool))

    def without(self, names: Collection[object]) -> "Slot":
        """Take some axes from a density, which is then given for each row's own states alone."""
        kept = {n: size for n, size in zip(self.scope, self.possible.shape) if n not in names}
        return self._replace(scope=tuple(kept), possible=np.ones([*kept.values()], bool))

    @property
    def per_row(self) -> bool:
        return self.start < 0

    @property
    def span(self) -> slice:
        """Its part of the flat vector of probabilities."""
        return slice(0) if self.start < 0 else slice(self.start, self.start + self.possible.size)


class Structure:
    """The scopes, supports and ties of a network's factors.

    Networks that differ only in their values, or in what is fixed, have equal structures and so
    share their plans.

    Attributes
    ----------
    slots : dict of str to list of Slot
        The factors of each node, parents before children.
    constraints : list of Slot
        The factor of each constraint.
    inner : set of str
        The variables that are a parent or in a constraint.
    independent : set of str
        Those of them that have no parent, and only one child or constraint.
    continuous, exogenous : frozenset of str, and tuple of str
        The continuous variables, and the *inputs* given which the constraints hold: those that
        are above a constrained variable and below no discrete one.
    exact : list of str
        The continuous variables that their parents determine.
    leaders : dict of str to str
        For each node, the first node that is tied to it, which holds their values.
    n_values : int
        The length of the flat vector of probabilities. Its first entry is the constant 1.
    """

    def __init__(self, network: Network) -> None:
        self.parents = {node.name: node.parents for node in network}
        self.inner = {parent for node in network for parent in node.parents}
        self.inner.update(name for c in network.constraints for name in c.variables)
        uses = Counter(
            name
            for some in (*self.parents.values(), *(c.variables for c in network.constraints))
            for name in some
        )
        self.independent = {n for n, count in uses.items() if count == 1 and not self.parents[n]}
        self.leaders = {name: name for name in network.names}
        self.leaders.update({name: group[0] for group in network.ties for name in group})
        self.slots: dict[str, list[Slot]] = {}
        self.n_values = 1
        starts: dict[tuple[str, int], int] = {}
        for name in network.order:
            node, family = network[name], network.family(name)
            if node.knowledge.per_row:
                scope = tuple(variable.name for variable in family.discrete)
                inputs = tuple((v.name, len(v.states)) for v in family.read if v.states)
                child = None if node.continuous else name
                self.slots[name] = [
                    Slot(name, scope, child, np.ones(family.shape, bool), -1, inputs)
                ]
                continue
            self.slots[name] = []
            for number, factor in enumerate(node.knowledge.factors(family)):
                key = (self.leaders[name], number)
                if key not in starts:
                    starts[key] = self._reserve(factor.possible.shape)
                self.slots[name].append(_slot(name, factor, starts[key]))
        self.constraints = [
            Slot(c.name, c.variables, None, c.allowed, self._reserve(c.allowed.shape))
            for c in network.constraints
        ]
        self.continuous = frozenset(node.name for node in network if node.continuous)
        self.exogenous = self._exogenous(network) if self.continuous else ()
        self.exact = [n.name for n in network if n.continuous and n.knowledge.is_known_function]
        every = [slot for slots in (*self.slots.values(), self.constraints) for slot in slots]
        labels = repr(
            (self.parents, [(s.owner, s.scope, s.possible.shape, s.start, s.inputs) for s in every])
        )
        labels += repr(self.exact)
        self.key = digest((labels, np.concatenate([[True], *(s.possible.ravel() for s in every)])))

    def for_query(self, slot: Slot, query: Query) -> Slot:
        """Give an axis to those of a factor's inputs that a query cannot read from its rows.

        A gap is no obstacle in a variable about which nothing else in the row can tell.
        """
        if not slot.inputs:
            return slot
        wanted = {query.target, *query.asked, *query.soft}
        wanted |= {name for name, _ in slot.inputs} - query.complete - self.independent
        # A hidden variable's table can be learned only through an axis.
        hidden = {name: size for name, size in slot.inputs if name not in query.columns}
        return slot.spanning(
            wanted | (hidden.keys() if math.prod(hidden.values()) <= _FEW_HIDDEN else set())
        )

    def _exogenous(self, network: Network) -> tuple[str, ...]:
        above = {name for c in network.constraints if c.name != SELECTION for name in c.variables}
        for name in reversed(self.slots):
            above.update(self.parents[name] if name in above else ())
        found: dict[str, None] = {}
        for name in self.slots:
            if name in above and name in self.continuous and found.keys() >= {*self.parents[name]}:
                found[name] = None
        return tuple(found)

    def _reserve(self, shape: tuple[int, ...]) -> int:
        start = self.n_values
        self.n_values += math.prod(shape)
        return start

    @cached_property
    def siblings(self) -> list[list[str]]:
        """The leaves that have one table each, grouped by their parents."""
        groups: dict[tuple[Name, ...], list[str]] = {}
        for name, (slot, *others) in self.slots.items():
            if not (others or slot.per_row or name in self.inner):
                groups.setdefault(slot.scope[:-1], []).append(name)
        return list(groups.values())

    def relevant(self, names: Iterable[str]) -> list[str]:
        """List `names`, the constrained variables and their ancestors: the rest sum to one."""
        found = {*names, *(name for slot in self.constraints for name in slot.scope)}
        for name in reversed(self.slots):
            if name in found:
                found.update(self.parents[name])
        return [name for name in self.slots if name in found]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Structure) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)


_structures: dict[int, Structure] = {}


def structure_of(network: Network, known: Structure | None = None) -> Structure:
    """Give a network's structure, worked out once for as long as the network lives.

    Whoever made the network by changing values alone can say that it has a `known` one.
    """
    if id(network) not in _structures:
        _structures[id(network)] = known or Structure(network)
        weakref.finalize(network, _structures.pop, id(network), None)
    return _structures[id(network)]


def _slot(owner: str, factor: Factor, start: int) -> Slot:
    scope = tuple([name if isinstance(name, str) else (owner, name) for name in factor.scope])
    return Slot(owner, scope, scope[-1], factor.possible, start)
