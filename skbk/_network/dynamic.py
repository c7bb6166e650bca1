"""A template for time, held as the ordinary network of its first two steps.

In that network a variable of the repeating step has its own name, and the same variable in the
first step, which for the second is also the step before, has the name that `previous` gives.
"""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from skbk._base.messages import abridged, closest, repeated
from skbk._network.content import Content
from skbk._network.kinds.gaussian import Gaussian
from skbk._network.kinds.logistic import Logistic
from skbk._network.kinds.table import Table
from skbk._network.network import Network
from skbk._network.node import Node
from skbk._network.variables import Family

_BEFORE = "[t-1]"
_LAGGED = re.compile(r".*\[t[-+]?\d*\]")


def previous(name: str) -> str:
    """Name a variable as it was one step earlier."""
    return name + _BEFORE


def present(name: str) -> str:
    """Undo `previous`, and leave any other name as it is."""
    return name.removesuffix(_BEFORE)


class DynamicNetwork(Content):
    """A Bayesian network that repeats in time, for sequences of any length.

    It never changes, and networks with the same content are equal. See :doc:`/sequences`.

    Parameters
    ----------
    step : iterable of Node
        The variables of each step, with knowledge of any kind, which all steps share. A parent is
        a variable of the same step, one of the step before, written ``"name[t-1]"``, or a static
        one. States must be declared.
    first : iterable of Node, default=()
        Those variables as they are in the first step, where that differs. One that is left out
        keeps the knowledge of `step`, unless it has a parent in the step before: it then has its
        other parents, and is learned. States may be left out here.
    static : iterable of Node, default=()
        The variables that hold for the whole sequence.
    ties : iterable of sequences of str, default=()
        Groups of variables of `step` or `static` that share one table, as in `Network`.

    Attributes
    ----------
    slices : Network
        The first two steps. The variables of the first are named ``"name[t-1]"``.
    repeating, static : tuple of str
        The names of the variables of each step, and of the others.

    Examples
    --------
    >>> from skbk import DynamicNetwork, Node, Table
    >>> onwards = Table(possible=lambda stage, before: stage >= before)
    >>> network = DynamicNetwork([
    ...     Node("stage", [1, 2, 3], ["stage[t-1]"], onwards),
    ...     Node("marker", float, ["stage"]),
    ... ])
    >>> network.unroll(2).names
    ('stage[0]', 'marker[0]', 'stage[1]', 'marker[1]')
    """

    def __init__(
        self,
        step: Iterable[Node],
        *,
        first: Iterable[Node] = (),
        static: Iterable[Node] = (),
        ties: Iterable[Sequence[str]] = (),
    ) -> None:
        step, first, static = list(step), list(first), list(static)
        _check_names(step, first, static)
        stated = {node.name: node for node in first}
        alike = [n.name for n in step if n.name not in stated and not _looks_back(n)]
        measured = {node.name for node in (*step, *static) if node.continuous}
        # Knowledge may call its parents by name, so it is read before they are renamed.
        opening = [_opening(node, stated.get(node.name), measured) for node in step]
        bound, names = Network([*static, *opening]), {n.name: previous(n.name) for n in step}
        earlier = [_renamed(bound, node.name, names) for node in step]
        over_time = [(name, previous(name)) for name in alike]
        self.slices = Network([*static, *step, *earlier], ties=[*ties, *over_time])
        _check_slices(self.slices)

    @classmethod
    def from_slices(cls, slices: Network) -> Self:
        """Take a network of two steps, named as in the attribute `slices`, as the template."""
        _check_slices(slices)
        return object.__new__(cls).replace(slices=slices)

    @classmethod
    def read(cls, path: str | os.PathLike[str], *, encoding: str = "utf-8") -> "DynamicNetwork":
        """Read a GeNIe .xdsl file with temporal arcs, or a .json file that `write` wrote."""
        from skbk._formats import read_dynamic

        return read_dynamic(path, encoding=encoding)

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write a .json file. For another format, write what `unroll` gives."""
        from skbk._formats import write_dynamic

        write_dynamic(self, path)

    @classmethod
    def from_pgmpy(cls, model: Any) -> "DynamicNetwork":
        """Convert a pgmpy `DynamicBayesianNetwork`. Its numbers become priors."""
        from skbk._formats import dynamic_from_pgmpy

        return dynamic_from_pgmpy(model)

    @cached_property
    def _repeating(self) -> tuple[str, ...]:
        return tuple(name for name in self.slices.names if previous(name) in self.slices)

    @property
    def repeating(self) -> tuple[str, ...]:
        """The names of the variables of each step."""
        return self._repeating

    @property
    def static(self) -> tuple[str, ...]:
        """The names of the variables that hold for the whole sequence."""
        return tuple(name for name in self.names if name not in self.repeating)

    @property
    def names(self) -> tuple[str, ...]:
        """The names of all the variables."""
        return tuple(name for name in self.slices.names if name == present(name))

    def table(self, name: str, *, first: bool = False) -> np.ndarray:
        """Give a variable's probabilities in the repeating step, or in the first."""
        return self.slices.table(previous(name) if first and name in self.repeating else name)

    def fix(self, *names: str) -> Self:
        """Trust these variables' given values, or all, in the first step as in the others."""
        earlier = [previous(name) for name in names if name in self.repeating]
        given = [name for name in earlier if self.slices[name].knowledge.given]
        return self.from_slices(self.slices.fix(*names, *given))

    def forget(self, *names: str) -> Self:
        """Drop these variables' values and zeros, or everyone's, in all steps."""
        earlier = [previous(name) for name in names if name in self.repeating]
        return self.from_slices(self.slices.forget(*names, *earlier))

    def tie(self, *names: str) -> Self:
        """Make these variables share one table, as `Network.tie` does, in all steps.

        One that has knowledge of its own for the first step keeps that.
        """
        return self.from_slices(self.slices.tie(*names))

    def unroll(self, n_steps: int) -> Network:
        """Give the plain, tied network of `n_steps` steps, with names such as ``"stage[0]"``."""
        if n_steps < 1:
            raise ValueError(f"n_steps must be at least 1; got {n_steps}.")
        slices, nodes = self.slices, [self.slices[name] for name in self.static]
        leaders = {name: group[0] for group in slices.ties for name in group}
        copies: dict[str, list[str]] = {}
        for name in self.static:
            copies.setdefault(leaders.get(name, name), []).append(name)
        for t in range(n_steps):
            names = {name: f"{name}[{t}]" for name in self.repeating}
            names |= {previous(name): f"{name}[{max(t - 1, 0)}]" for name in self.repeating}
            for name in self.repeating if t else map(previous, self.repeating):
                nodes.append(_renamed(slices, name, names))
                copies.setdefault(leaders.get(name, name), []).append(names[name])
        return Network(nodes, ties=copies.values(), n_points=slices.n_points)

    def __getitem__(self, name: str) -> Node:
        return self.slices[name]

    def __repr__(self) -> str:
        return f"<DynamicNetwork: {len(self.repeating)} repeating, {len(self.static)} static>"

    def __str__(self) -> str:
        note = f"Dynamic network. The row of 'name{_BEFORE}' is that variable in the first step."
        return f"{note}\n{self.slices}"

    def __sklearn_clone__(self) -> Self:
        return self


def _looks_back(node: Node) -> bool:
    return any(name != present(name) for name in node.parents)


def _opening(node: Node, stated: Node | None, measured: set[str]) -> Node:
    """Give a variable of the repeating step as it is in the first."""
    if stated is None:
        if not _looks_back(node):
            return node
        stated = Node(node.name, None, [name for name in node.parents if name == present(name)])
    if stated.states is not None and stated.variable[:2] != node.variable[:2]:
        raise ValueError(f"{node.name!r} has other states in the first step. Give it the same.")
    blank = stated.knowledge.is_plain and stated.knowledge == Table()
    if blank and not measured.isdisjoint([node.name, *stated.parents]):
        stated = stated.replace(knowledge=Gaussian() if node.continuous else Logistic())
    return stated.replace(
        states=node.states, bins=node.bins, order=node.order, annotation=node.annotation
    )


def _renamed(network: Network, name: str, names: Mapping[str, str]) -> Node:
    """Give a node other names for itself and its parents, keeping its knowledge as it was read."""
    *parents, child = (
        v._replace(name=names.get(v.name, v.name)) for v in network.family(name).members
    )
    return network[name].replace(
        name=child.name,
        parents=tuple(v.name for v in parents),
        _family=Family(child, tuple(parents)),
    )


def _check_names(step: list[Node], first: list[Node], static: list[Node]) -> None:
    for node in (*step, *first, *static):
        if not isinstance(node, Node):
            raise TypeError(f"A dynamic network is made of Node objects; got {node!r}.")
        if _LAGGED.fullmatch(node.name):
            raise ValueError(f"{node.name!r} names a time. Only a parent does; drop the brackets.")
    if twice := repeated(n.name for n in (*step, *static)) + repeated(n.name for n in first):
        raise ValueError(f"Several nodes are named {twice}. Give each its own name.")
    names, lasting = [node.name for node in step], [node.name for node in static]
    for node in first:
        if node.name not in names:
            raise ValueError(
                f"{node.name!r} is in the first step only. Put it in step too, or in static. "
                f"{closest(node.name, names)}"
            )
    for node in (*step, *static):
        _check_declared(node)
    for nodes, allowed, rule in (
        (static, lasting, "A static variable can have static parents only"),
        (first, [*names, *lasting], "The first step has parents in itself, and static ones"),
        (
            step,
            [*names, *lasting, *map(previous, names)],
            "A parent is static, of the same step, or of the step before, as in 'name[t-1]'. To "
            "look further back, copy it into another variable with a Function",
        ),
    ):
        for node in nodes:
            for parent in (parent for parent in node.parents if parent not in allowed):
                raise ValueError(
                    f"{node.name!r} cannot have the parent {parent!r}. {rule}. "
                    f"{closest(parent, allowed)}"
                )


def _check_declared(node: Node) -> None:
    if node.states is None or (node.bins and node.bins.edges is None):
        raise ValueError(
            f"All steps share the states of {node.name!r}, so they are not taken from data. "
            "Declare them, as a list, Bins with edges, or float."
        )


def _check_slices(slices: Network) -> None:
    names = {name for name in slices.names if previous(name) in slices}
    if not names:
        raise ValueError("No variable repeats in time. For such a model, use Network.")
    named = [c.name for c in slices.constraints] + [u.name for u in slices.utilities]
    if others := [*slices.decisions, *named]:
        raise ValueError(
            f"A dynamic network takes no decisions, utilities or constraints; got "
            f"{abridged(others)}. State what cannot happen as zeros in a table."
        )
    for node in slices:
        _check_declared(node)
        own = present(node.name)
        if own != node.name and (own not in names or slices[own].variable[1:] != node.variable[1:]):
            raise ValueError(f"{node.name!r} needs a variable {own!r} with the same states.")
        later = [p for p in node.parents if p in names or (own == node.name and p != present(p))]
        if later and node.name not in names:
            raise ValueError(f"{node.name!r} cannot have the later parent {later[0]!r}.")
