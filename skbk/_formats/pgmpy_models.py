"""Conversion to and from pgmpy's models, aligning parents and states by name."""

from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import numpy as np

from skbk._base.messages import abridged, repeated
from skbk._formats.lines import Lines
from skbk._formats.writing import check_holds, warn_of_losses
from skbk._network import Network, Node, State
from skbk._network.annotation import BLANK

if TYPE_CHECKING:
    from pgmpy.base import DAG
    from pgmpy.factors.continuous import LinearGaussianCPD
    from pgmpy.factors.discrete import TabularCPD

#: The attribute of a node of the graph that holds its label, description and position.
_ANNOTATION = "skbk"


def from_pgmpy(model: "DAG") -> Network:
    """Convert a discrete or linear Gaussian network, or a `DAG`; what has no CPD is learned."""
    cpds, continuous = _cpds(model)
    if twice := repeated(map(str, model.nodes)):
        raise ValueError(f"Several variables read as {twice} once they are text. Rename them.")
    tabular = [] if continuous else list(cpds.values())
    states = {name: cpd.state_names[name] for cpd in tabular for name in cpd.variables}
    # A variable's own CPD has the last word on the order of its states.
    states |= {cpd.variable: cpd.state_names[cpd.variable] for cpd in tabular}
    nodes = []
    for name in model.nodes:
        parents, known = list(model.predecessors(name)), None
        if (cpd := cpds.get(name)) is not None:
            _check_parents(cpd, parents)
            parents = cpd.variables[1:]
            known = _line(cpd) if continuous else _aligned_table(cpd, states)
        plain = [_plain(state) for state in states[name]] if name in states else None
        declared, annotation = float if continuous else plain, model.nodes[name].get(_ANNOTATION)
        nodes.append(Node(str(name), declared, list(map(str, parents)), known, **annotation or {}))
    return Network(nodes)


def to_pgmpy(network: Network) -> "DAG":
    """Convert to a discrete or a linear Gaussian network with the same distribution."""
    lines = check_holds(network, "A pgmpy model", has_decisions=False, has_lines=True)
    if lines and (discrete := [name for name in network.names if name not in lines]):
        raise ValueError(
            f"A pgmpy model cannot hold the continuous variables {abridged(list(lines), 4)} beside "
            f"the discrete {abridged(discrete, 4)}. A .net, .xdsl or .json file can."
        )
    binned = [node.name for node in network if node.bins and node.bins.edges]
    warn_of_losses("A pgmpy model", {"the bin edges of": binned})

    from pgmpy.models import DiscreteBayesianNetwork, LinearGaussianBayesianNetwork

    model = LinearGaussianBayesianNetwork() if lines else DiscreteBayesianNetwork()
    model.add_nodes_from(network.names)
    model.add_edges_from(network.edges)
    for node in network:
        if node.annotation != BLANK:
            model.nodes[node.name][_ANNOTATION] = node.annotation._asdict()
        # add_cpds would search all the earlier tables for each new one.
        model.cpds.append(
            _linear_cpd(node, lines[node.name]) if lines else _table_cpd(network, node)
        )
    return model


def _table_cpd(network: Network, node: Node) -> "TabularCPD":
    from pgmpy.factors.discrete import TabularCPD

    family = network.family(node.name)._replace(inputs=())
    *parent_shape, n_states = family.shape
    return TabularCPD(
        node.name,
        n_states,
        network.table(node.name).reshape(-1, n_states).T.copy(),
        evidence=list(node.parents),
        evidence_card=parent_shape,
        state_names={variable.name: list(variable.states) for variable in family.discrete},
    )


def _linear_cpd(node: Node, lines: Lines) -> "LinearGaussianCPD":
    from pgmpy.factors.continuous import LinearGaussianCPD

    beta = np.append(lines.intercepts, lines.slopes)
    return LinearGaussianCPD(node.name, beta, float(lines.sds), list(node.parents))


def _cpds(model: object) -> tuple[dict[Hashable, Any], bool]:
    """Give the CPDs by variable, and whether the variables are continuous."""
    from pgmpy.base import DAG
    from pgmpy.factors.continuous import LinearGaussianCPD
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.models import LinearGaussianBayesianNetwork

    if not isinstance(model, DAG):
        raise TypeError(
            "Expected a pgmpy DiscreteBayesianNetwork, LinearGaussianBayesianNetwork or DAG; got "
            f"{type(model).__name__}. For a file use Network.read, and for a graph "
            "Network.from_edges."
        )
    if hasattr(model, "get_inter_edges"):
        raise TypeError("This is a dynamic network. Convert it with DynamicNetwork.from_pgmpy.")
    continuous = isinstance(model, LinearGaussianBayesianNetwork)
    kind = LinearGaussianCPD if continuous else TabularCPD
    cpds = {cpd.variable: cpd for cpd in getattr(model, "cpds", ())}
    for name, cpd in cpds.items():
        if not isinstance(cpd, kind):
            raise TypeError(
                f"{name!r} has a {type(cpd).__name__}, but only a {kind.__name__} can be "
                "converted. Write that variable as a Node."
            )
    return cpds, continuous


def _line(cpd: "LinearGaussianCPD") -> Any:
    beta = np.asarray(cpd.beta, dtype=float).ravel()
    if len(beta) != len(cpd.variables):
        raise ValueError(
            f"The CPD of {cpd.variable!r} has {len(beta)} numbers in beta. Give it an intercept "
            f"and one for each of {cpd.variables[1:]}."
        )
    lines = Lines(beta[0], beta[1:], np.asarray(cpd.std, dtype=float).reshape(()))
    return lines.knowledge(list(map(str, cpd.variables[1:])))


def _check_parents(cpd: "TabularCPD | LinearGaussianCPD", parents: list[Hashable]) -> None:
    if set(cpd.variables[1:]) != set(parents):
        raise ValueError(
            f"The CPD of {cpd.variable!r} is given {cpd.variables[1:]}, but its parents in the "
            f"graph are {parents}. Change the edges or the evidence."
        )


def _aligned_table(cpd: "TabularCPD", states: dict[Hashable, list[Hashable]]) -> np.ndarray:
    table = np.moveaxis(np.asarray(cpd.values, dtype=float), 0, -1)
    for axis, parent in enumerate(cpd.variables[1:]):
        listed = {state: i for i, state in enumerate(cpd.state_names[parent])}
        if listed.keys() != set(states[parent]):
            raise ValueError(
                f"The CPD of {cpd.variable!r} gives {parent!r} the states "
                f"{abridged(list(listed))}, but another gives it {abridged(states[parent])}. "
                "Pass the same state_names to both."
            )
        table = table.take([listed[state] for state in states[parent]], axis=axis)
    return table


def _plain(state: object) -> object:
    """Keep a string, number or boolean; turn anything else, such as an interval, into text."""
    return state if isinstance(state, State | np.number | np.bool_) else str(state)
