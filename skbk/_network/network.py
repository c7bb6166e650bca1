"""An immutable Bayesian network with knowledge attached."""

import os
from collections.abc import Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from skbk._base.messages import abridged
from skbk._network.binding import (
    bind_constraint,
    bind_node,
    bind_utilities,
    check_no_decision,
    family_of,
    in_force,
    index_nodes,
    known_names,
    lacking_states,
    parents_first,
    read_n_points,
    rests_on_states,
    state_moments,
)
from skbk._network.consistency import find_contradiction
from skbk._network.constraint import SELECTION, Constraint
from skbk._network.content import Content
from skbk._network.intervention import set_to
from skbk._network.kinds.knowledge import Factor, Knowledge
from skbk._network.node import Node, closest_variable
from skbk._network.ties import join_ties, share_knowledge
from skbk._network.utility import Utility
from skbk._network.variables import Family, Variable, by_label, check_ordered


class Network(Content):
    """A Bayesian network in which some things are known and the rest is to be learned.

    A network never changes: `fix`, `forget`, `tie`, `constrain`, `do` and `with_nodes` return a
    new one. Networks with the same content are equal and hash alike.

    Parameters
    ----------
    nodes : iterable of Node
        The variables, in any order.
    inputs : sequence of str, default=None
        The variables that the columns of a plain array stand for.
    constraints : iterable of Constraint, default=()
        Conditions that every case meets.
    ties : iterable of sequences of str, default=()
        Groups of variables that share one table; see `tie`.
    utilities : iterable of Utility, default=()
        What outcomes and the actions of `Decision` nodes are worth. They add up.
    n_points : int, default=None
        The number of points over which empty continuous values are integrated where there is no
        closed form. If None, as many as the tolerance needs; see :doc:`/continuous`.

    Examples
    --------
    >>> from skbk import Network, Node
    >>> network = Network([
    ...     Node("flu", ["no", "yes"]),
    ...     Node("test", ["-", "+"], ["flu"], [[0.95, 0.05], [0.3, 0.7]]),
    ... ]).fix("test")
    >>> network["test"].fixed
    True
    """

    def __init__(
        self,
        nodes: Iterable[Node],
        *,
        inputs: Sequence[str] | None = None,
        constraints: Iterable[Constraint] = (),
        ties: Iterable[Sequence[str]] = (),
        utilities: Iterable[Utility] = (),
        n_points: int | None = None,
    ) -> None:
        by_name = index_nodes(nodes)
        self.__dict__["_order"] = parents_first(by_name)
        check_ordered(inputs, "The inputs")
        self.inputs = None if inputs is None else known_names(inputs, by_name, "inputs")
        self.ties = join_ties(
            [known_names(group, by_name, "A tie") for group in ties], list(by_name)
        )
        alike: dict[Hashable, Knowledge] = {}
        bound = {name: bind_node(node, by_name, alike) for name, node in by_name.items()}
        if any(node.continuous for node in by_name.values()):
            state_moments(by_name, bound)
        for group in self.ties:
            check_no_decision(group, by_name, "A tie")
            families = [family_of(bound[name], bound) for name in group]
            shared = share_knowledge([bound[name] for name in group], families)
            bound.update(zip(group, shared))
        self.nodes = tuple(bound.values())
        self.constraints = tuple(bind_constraint(c, by_name) for c in constraints)
        if self.constraints:
            self._check_constraints()
        self.utilities = bind_utilities(utilities, by_name)
        self.n_points = read_n_points(n_points)

    @classmethod
    def from_edges(cls, edges: Any) -> "Network":
        """Build a network from (parent, child) pairs or a directed networkx graph.

        Its states are taken from the training data and all its tables are learned.
        """
        if hasattr(edges, "is_directed") and not edges.is_directed():
            raise TypeError("The graph has no directions. Pass a networkx.DiGraph.")
        parents: dict[str, dict[str, None]] = {name: {} for name in getattr(edges, "nodes", ())}
        for edge in edges.edges() if hasattr(edges, "edges") else edges:
            if isinstance(edge, str) or not isinstance(edge, Sequence) or len(edge) != 2:
                raise TypeError(f"An edge must be a (parent, child) pair; got {edge!r}.")
            parents.setdefault(edge[0], {})
            parents.setdefault(edge[1], {})[edge[0]] = None
        return cls(Node(name, None, list(names)) for name, names in parents.items())

    @classmethod
    def read(cls, path: str | os.PathLike[str], *, encoding: str = "utf-8") -> "Network":
        """Read a file in the format that its ending names; :doc:`/files` lists the endings.

        `encoding` is that of a file which does not declare one, such as "cp1252".
        """
        from skbk._formats import read_network

        return read_network(path, encoding=encoding)

    def write(self, path: str | os.PathLike[str]) -> None:
        """Write a file, in the format that its ending names. Only .json keeps everything."""
        from skbk._formats import write_network

        write_network(self, path)

    @classmethod
    def from_pgmpy(cls, model: Any) -> "Network":
        """Convert a discrete or linear Gaussian pgmpy network. Its numbers become priors."""
        from skbk._formats import from_pgmpy

        return from_pgmpy(model)

    def to_pgmpy(self) -> Any:
        """Convert to a discrete or linear Gaussian pgmpy network with the same distribution."""
        from skbk._formats import to_pgmpy

        return to_pgmpy(self)

    def fix(self, *names: str) -> "Network":
        """Trust these variables' values, or all given values: training never changes them.

        An estimate that is fixed becomes a statement.
        """
        chosen = self._with_tied(names) or [n for n in self.nodes if n.knowledge.given]
        return self.with_nodes(*(n.replace(knowledge=n.knowledge, fixed=True) for n in chosen))

    def forget(self, *names: str) -> "Network":
        """Drop these variables' values and zeros, or everyone's, to learn them from data.

        A variable keeps its kind of knowledge: a function stays a function.
        """
        chosen = self._with_tied(names) or self.nodes
        return self.with_nodes(
            *(node.replace(knowledge=node.knowledge.forget(), fixed=False) for node in chosen)
        )

    def tie(self, *names: str) -> "Network":
        """Make these variables share one table, their parents corresponding by position.

        If one of the tables is fixed, all take it. Otherwise given values are averaged, and an
        entry that is impossible in one table is impossible in all.
        """
        if len(names) < 2:
            raise ValueError(f"A tie needs two or more names, as in tie('a', 'b'); got {names}.")
        return self.rebuilt(ties=[*self.ties, names])

    def constrain(self, *constraints: Constraint) -> "Network":
        """Add conditions that every case meets."""
        return self.rebuilt(constraints=[*self.constraints, *constraints])

    def with_nodes(self, *nodes: Node) -> "Network":
        """Add nodes, in place of any that have the same names."""
        new = index_nodes(nodes, empty=True)
        for name, node in new.items():
            if name in self and node.variable != self[name].variable:
                self._check_nothing_rests_on(node.variable, new)
        return self.rebuilt(nodes=(self._by_name | new).values())

    def do(self, settings: Mapping[str, Any]) -> "Network":
        """Set variables or decisions from outside, whatever their causes; see :doc:`/decisions`.

        Each loses its parents and leaves its tie, and is fixed at the given state. A continuous or
        binned variable takes a number in its own units, and the latter also the label of a bin. A
        constraint on one of them or on a consequence is refused.
        """
        nodes = {node.name: node for node in self.set_nodes(settings)}
        ties = [[name for name in group if name not in nodes] for group in self.ties]
        return self.rebuilt(nodes=(self._by_name | nodes).values(), ties=ties)

    def set_nodes(self, settings: Mapping[str, Any]) -> tuple[Node, ...]:
        """Give the nodes that `do` puts in, or refuse the intervention."""
        if not isinstance(settings := by_label(settings), Mapping):
            raise TypeError(f"An intervention is a dict such as {{'a': 'yes'}}; got {settings!r}.")
        for name in known_names(settings, self._by_name, "The intervention"):
            self.check_unconstrained(self.consequences(name), f"setting {name!r}")
        return tuple(set_to(self[name], value) for name, value in settings.items())

    def with_utilities(self, *utilities: Utility) -> "Network":
        """Add utilities, in place of any that have the same names."""
        new = bind_utilities(utilities, self._by_name)
        return self.rebuilt(utilities={u.name: u for u in (*self.utilities, *new)}.values())

    def rebuilt(self, **changes: Any) -> "Network":
        """Build the network again, with other values for some arguments of `Network`."""
        return Network(**(self.__getstate__() | changes))

    def with_estimates(self, estimates: Mapping[str, Knowledge]) -> "Network":
        """Put estimates in force, and keep what was stated beside them.

        Each estimate is the result of its node's `Knowledge.fitted`, and is not checked again. A
        group of tied variables goes by its first name.
        """
        estimates = dict(estimates)
        known_names(estimates, self._by_name, "The call")
        for first, *others in self.ties:
            if not estimates.keys().isdisjoint(others):
                raise ValueError(f"Give the estimate of the tied {abridged(others)} as {first!r}.")
            if first in estimates:
                estimates.update(dict.fromkeys(others, estimates[first]))
        return self._with_knowledge(
            in_force(node, estimates[node.name], node.stated) if node.name in estimates else node
            for node in self.nodes
        )

    @property
    def stated(self) -> "Network":
        """The network as it was stated, without any estimate."""
        if not any(node.fitted for node in self.nodes):
            return self
        return self._with_knowledge(in_force(node, node.stated, None) for node in self.nodes)

    def _with_knowledge(self, nodes: Iterable[Node]) -> "Network":
        """Take nodes that differ in knowledge alone, and keep what is known about the graph."""
        nodes = tuple(nodes)
        # A family's inputs come with their distributions, which may have changed.
        families = {
            node.name: family
            for node in nodes
            if (family := self._families.get(node.name))
            and not (family.inputs or node.knowledge.reads_states)
        }
        return self.replace(nodes=nodes, _order=self._order, _families=families)

    @cached_property
    def _by_name(self) -> dict[str, Node]:
        return {node.name: node for node in self.nodes}

    @property
    def names(self) -> tuple[str, ...]:
        """The names of the variables, in the order given."""
        return tuple(self._by_name)

    @cached_property
    def _decisions(self) -> tuple[str, ...]:
        return tuple(node.name for node in self.nodes if node.knowledge.is_decision)

    @property
    def decisions(self) -> tuple[str, ...]:
        """The names of the variables that are decisions, in the order given."""
        return self._decisions

    @property
    def order(self) -> tuple[str, ...]:
        """The names of the variables, parents before children."""
        return self._order

    @cached_property
    def _order(self) -> tuple[str, ...]:
        return parents_first(self._by_name)

    def consequences(self, *names: str) -> list[str]:
        """List variables and their descendants, in `order`. No path runs on into a decision."""
        found = set(known_names(names, self._by_name, "The call"))
        for name in self.order:
            if not found.isdisjoint(self._by_name[name].parents) and name not in self.decisions:
                found.add(name)
        return [name for name in self.order if name in found]

    @property
    def edges(self) -> tuple[tuple[str, str], ...]:
        """The (parent, child) pairs."""
        return tuple((parent, node.name) for node in self.nodes for parent in node.parents)

    def family(self, name: str) -> Family:
        """Give a variable and its parents, with their states."""
        if name not in self._families:
            self._families[name] = self._with_inputs(name)
        return self._families[name]

    @cached_property
    def _families(self) -> dict[str, Family]:
        return {}

    def _with_inputs(self, name: str) -> Family:
        family = family_of(self[name], self._by_name)
        if not self[name].knowledge.reads_states:
            return family
        inputs = [self[v.name] for v in family.parents if v.states]
        given = [not (n.parents or n.name in self.decisions) and n.knowledge.given for n in inputs]
        shares = [
            tuple(self.table(n.name).tolist()) if it else None for n, it in zip(inputs, given)
        ]
        return family._replace(inputs=tuple(zip((node.name for node in inputs), shares)))

    def table(self, name: str) -> np.ndarray:
        """Give a variable's probabilities, with one axis for each parent and its own last."""
        knowledge, family = self[name].knowledge, self.family(name)._replace(inputs=())
        if not knowledge.given:
            raise ValueError(f"{name!r} has no probabilities yet. Give them, or fit the network.")
        if name not in self.decisions:
            family.check_tabular()
        return knowledge.given_table(family)

    def check_unconstrained(self, names: Collection[str], cause: str) -> None:
        """Refuse a constraint on variables that follow from something that is set from outside."""
        for constraint in self.constraints:
            if reached := [name for name in constraint.variables if name in names]:
                if constraint.name == SELECTION:
                    raise ValueError(
                        f"The model has a prevalence for a target that {cause} can change, so its "
                        "tables are the sample's and not the population's. Fit without prevalence, "
                        "with a sample_weight that gives each class its share of the population, "
                        "and average over the cases with the same weights."
                    )
                raise ValueError(
                    f"The constraint {constraint.name!r} is on {abridged(reached)}, which {cause} "
                    "can change. A constraint selects cases, and does not say what happens when "
                    "they are acted upon. State it as zeros in a table instead, or drop it."
                )

    def __getitem__(self, name: str) -> Node:
        if (node := self._by_name.get(name)) is None:
            raise KeyError(f"The network has no variable {name!r}. {closest_variable(name, self)}")
        return node

    def __contains__(self, name: object) -> bool:
        return name in self._by_name

    def __iter__(self) -> Iterator[Node]:
        return iter(self.nodes)

    def __len__(self) -> int:
        return len(self.nodes)

    def __repr__(self) -> str:
        fixed = sum(node.fixed for node in self.nodes) - len(self.decisions)
        extras = {"decisions": self.decisions, "utilities": self.utilities}
        more = "".join(f", {len(some)} {word}" for word, some in extras.items() if some)
        return f"<Network: {len(self)} variables, {len(self.edges)} edges, {fixed} fixed{more}>"

    def __str__(self) -> str:
        from skbk._display.summary import summarise

        return str(summarise(self))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        # Inside a list or a dict, IPython gets the one line.
        printer.text(repr(self) if len(getattr(printer, "stack", ())) > 1 else str(self))

    def _repr_html_(self) -> str:
        from skbk._display.notebook import to_html

        return to_html(self)

    def __sklearn_clone__(self) -> Self:
        return self

    def _with_tied(self, names: Sequence[str]) -> list[Node]:
        chosen = set(known_names(names, self._by_name, "The call"))
        chosen.update(*(group for group in self.ties if not chosen.isdisjoint(group)))
        return [node for node in self.nodes if node.name in chosen]

    def _check_nothing_rests_on(self, new: Variable, replaced: dict[str, Node]) -> None:
        """Refuse to change states for which other tables and constraints were written."""
        name, old = new.name, self[new.name].variable
        moved = old.bins and old.bins.edges and new.bins != old.bins
        if not (new.reorders(old) or moved):
            return
        children = (n for n in self.nodes if name in n.parents and n.name not in replaced)
        users = [n.name for n in children if rests_on_states(n, by_value=bool(moved))]
        users += [c.name for c in self.constraints if name in c.variables]
        users += [u.name for u in self.utilities if name in u.variables]
        if users:
            raise ValueError(
                f"The states of {name!r} are in a new {'set of bins' if moved else 'order'}, but "
                f"what is stated in {users} follows the old one. Keep "
                f"{old.bins or abridged(old.states)}, or state those anew."
            )

    def _check_constraints(self) -> None:
        sources = find_contradiction(self.constraints, self.order, self._supports)
        sides = [repr(constraint.name) for constraint in self.constraints if constraint in sources]
        if tables := [name for name in self.names if name in sources]:
            sides.append(f"the zeros or functions of {abridged(tables)}")
        if sides:
            raise ValueError(
                f"No case is possible under {' together with '.join(sides)}. Drop or change one "
                "of these."
            )

    def _supports(self, name: str) -> list[Factor]:
        """Give a variable's factors, unless its states are open or it depends on the row."""
        node = self[name]
        if node.knowledge.per_row or lacking_states(node, self._by_name):
            return []
        return node.knowledge.factors(self.family(name))
