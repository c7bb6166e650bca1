"""Checking the parts of a network against each other, and binding each to its variables."""

import graphlib
import numbers
from collections.abc import Hashable, Iterable, Sequence

from skbk._base.messages import abridged, repeated, warn
from skbk._network.constraint import Constraint
from skbk._network.kinds.decision import Decision
from skbk._network.kinds.gaussian import Gaussian
from skbk._network.kinds.knowledge import Knowledge
from skbk._network.kinds.table import Table
from skbk._network.node import Node, closest_variable
from skbk._network.utility import Utility
from skbk._network.variables import Family, as_names


def index_nodes(nodes: Iterable[Node], empty: bool = False) -> dict[str, Node]:
    nodes = list(nodes)
    if others := [node for node in nodes if not isinstance(node, Node)]:
        raise TypeError(
            f"A network is made of Node objects; got {others[0]!r}. "
            "For a list of edges, use Network.from_edges."
        )
    if not (nodes or empty):
        raise ValueError("A network needs at least one node.")
    if twice := repeated(node.name for node in nodes):
        raise ValueError(f"Several nodes are named {twice}. Give each its own name.")
    return {node.name: node for node in nodes}


def known_names(names: Iterable[str], nodes: dict[str, Node], where: str) -> tuple[str, ...]:
    names = as_names(names)
    for name in names:
        if not isinstance(name, str):
            raise TypeError(f"{where} takes names one by one; got {name!r}. Unpack a list with *.")
        if name not in nodes:
            raise ValueError(
                f"{where} names {name!r}, which is no variable. "
                + closest_variable(name, nodes.values())
            )
    if twice := repeated(names):
        raise ValueError(f"{where} names {twice} more than once. Remove the repeats.")
    return tuple(map(str, names))


def parents_first(nodes: dict[str, Node]) -> tuple[str, ...]:
    graph = {name: node.parents for name, node in nodes.items()}
    if not nodes.keys() >= set().union(*graph.values()):
        for name, parents in graph.items():
            known_names(parents, nodes, f"The parent list of {name!r}")
    try:
        return tuple(graphlib.TopologicalSorter(graph).static_order())
    except graphlib.CycleError as error:
        cycle = " -> ".join(error.args[1])
        raise ValueError(f"The network has the cycle {cycle}. Remove one of its edges.") from None


def lacking_states(node: Node, nodes: dict[str, Node]) -> list[str]:
    return [name for name in (node.name, *node.parents) if nodes[name].states is None]


def family_of(node: Node, nodes: dict[str, Node]) -> Family:
    if undeclared := lacking_states(node, nodes):
        raise ValueError(
            f"What is stated about {node.name!r} needs the states of {undeclared}. "
            "Declare them, as a list, Bins(...) or float."
        )
    return Family(node.variable, tuple([nodes[name].variable for name in node.parents]))


def rests_on_states(node: Node, by_value: bool = False) -> bool:
    """Say whether knowledge holds anything about particular states, or else only their ranks."""
    knowledge = node.knowledge
    if by_value:
        return knowledge != knowledge.forget()
    return knowledge not in (Table(), Decision())


def in_force(node: Node, knowledge: Knowledge, superseded: Knowledge | None) -> Node:
    """Give a node other knowledge that is already bound to its family."""
    family = vars(node).get("_family")
    return node.replace(knowledge=knowledge, superseded=superseded, _family=family)


def bind_node(node: Node, nodes: dict[str, Node], alike: dict[Hashable, Knowledge]) -> Node:
    """Validate and tabulate a node's knowledge, once for each family that it finds itself in.

    Nodes that are given the very same table share one reading of it, which `alike` keeps.
    """
    if node.knowledge.is_decision:
        # Whatever is forgotten, there is nothing to learn; nor do its parents need states yet.
        node.knowledge.bind(family_of(node.replace(parents=()), nodes))
        return node if node.fixed else node.replace(fixed=True)
    if lacking_states(node, nodes) and node.knowledge in (Table(), Gaussian()) and not node.fixed:
        return node
    family = family_of(node, nodes)
    if (old := vars(node).get("_family")) == family:
        return _checked(node)
    for before, after in zip(old.members, family.members) if old else ():
        if after.reorders(before) and rests_on_states(node):
            raise ValueError(
                f"What is stated about {node.name!r} follows the order {abridged(before.states)} "
                f"of the states of {after.name!r}. Keep that order, or state it anew."
            )
    superseded = node.stated.bind(family) if node.fitted else None
    if (key := node.knowledge.likeness(family)) is None or key not in alike:
        alike[key] = node.knowledge.bind(family)
    return _checked(node.replace(knowledge=alike[key], superseded=superseded, _family=family))


def state_moments(stated: dict[str, Node], bound: dict[str, Node]) -> None:
    """Give continuous variables the distributions that their children state for them."""
    for node in (
        node for node in stated.values() if node.knowledge is not bound[node.name].knowledge
    ):
        for name, moments in node.knowledge.stated_moments(family_of(node, stated)).items():
            parent, normal = bound[name], Gaussian(*moments)
            if not (parent.parents or parent.knowledge.has_prior or parent.knowledge.given):
                bound[name] = bind_node(parent.replace(knowledge=normal, fixed=True), stated, {})
            elif parent.parents or parent.knowledge != normal.bind(family_of(parent, stated)):
                warn(
                    f"The network says how {name!r} is distributed, so its gaps follow that and "
                    f"not the moments that {node.name!r} states. Drop those."
                )


def _checked(node: Node) -> Node:
    if node.fixed and not node.knowledge.given:
        raise ValueError(f"{node.name!r} cannot be fixed: not all its probabilities are given.")
    return node


def bind_constraint(constraint: Constraint, nodes: dict[str, Node]) -> Constraint:
    if not isinstance(constraint, Constraint):
        raise TypeError(f"A constraint is a Constraint or a Never; got {constraint!r}.")
    names = known_names(constraint.variables, nodes, repr(constraint.name))
    check_no_decision(names, nodes, repr(constraint.name))
    bound = constraint.bind([nodes[name].variable for name in names])
    if not bound.allowed.any():
        raise ValueError(f"{constraint.name!r} allows nothing. Allow at least one combination.")
    return bound


def check_no_decision(names: Sequence[str], nodes: dict[str, Node], where: str) -> None:
    if decisions := [name for name in names if nodes[name].knowledge.is_decision]:
        raise ValueError(
            f"{where} is about probabilities, and the decision {decisions[0]!r} has none. Leave "
            "it out. To rule out an action in some cases, give it a prohibitive Cost there."
        )


def bind_utilities(utilities: Iterable[Utility], nodes: dict[str, Node]) -> tuple[Utility, ...]:
    bound = []
    for utility in utilities:
        if not isinstance(utility, Utility):
            advice = " Unpack a list with *." if isinstance(utility, list | tuple) else ""
            raise TypeError(f"A utility is a Utility or a Cost; got {utility!r}.{advice}")
        names = known_names(utility.variables, nodes, f"The utility {utility.name!r}")
        bound.append(utility.bind([nodes[name].variable for name in names]))
    if twice := repeated([*nodes, *(utility.name for utility in bound)] if bound else ()):
        raise ValueError(f"{twice} name several utilities or variables. Give each its own name.")
    return tuple(bound)


def read_n_points(n_points: object) -> int | None:
    if n_points is None:
        return None
    if isinstance(n_points, bool) or not isinstance(n_points, numbers.Integral):
        raise TypeError(f"n_points must be a positive integer or None; got {n_points!r}.")
    if int(n_points) < 1:
        raise ValueError(f"n_points must be a positive integer or None; got {n_points!r}.")
    return int(n_points)
