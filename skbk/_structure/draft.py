"""The steps from what is stated to a network that covers every column."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from skbk._base.messages import closest
from skbk._data.column_types import ColumnType, column_type
from skbk._data.columns import Column, encode_column
from skbk._data.labels import describe_target
from skbk._network import Bins, Knowledge, Logistic, Network, Node, State, Table
from skbk._network.variables import MAX_TABLE_SIZE
from skbk._structure import states, tables
from skbk._structure.dependence import Coded
from skbk._structure.graph import Edges, Graph
from skbk._structure.search import Search
from skbk._structure.tables import MAX_PER_ROW_SIZE

#: The bins of a column that is read through a level.
_N_FINE_BINS = 32
#: The rows of data that each entry of a table should have.
_ROWS_EACH = 5


class TrainingData(NamedTuple):
    """The columns that completion may look at. Rows without weight are already gone.

    Attributes
    ----------
    columns : dict of str to Column
        Features, targets and side values.
    features, targets : tuple of str
        Which of them prediction sees, and which it predicts.
    weights : ndarray
        The weight of each row.
    classes : dict of str to sequence
        The classes that the user listed for a target, if any.
    measured : bool
        Whether the targets are continuous.
    """

    columns: dict[str, Column]
    features: tuple[str, ...]
    targets: tuple[str, ...]
    weights: np.ndarray
    classes: Mapping[str, Sequence[State]]
    measured: bool = False

    @property
    def counts(self) -> np.ndarray:
        """The rows that each row stands for.

        Weights that sum to one, as boosting passes them, would make every column look useless.
        """
        return self.weights / min(self.weights.mean(), 1)


def complete_network(
    stated: Network | None,
    data: TrainingData,
    required: Edges,
    forbidden: Edges,
    counts: np.ndarray | None = None,
) -> Network:
    """Give every variable its states, and attach the columns that `stated` does not cover.

    With `counts`, edges and priors go by those weights of the rows, and states by all the rows.
    """
    covered = all(name in (stated or ()) for name in data.columns)
    if stated and covered and not (required or forbidden or any(map(is_open, stated))):
        return stated
    draft = _Draft(stated, data, Graph(stated, data.columns, required, forbidden))
    if counts is not None:
        draft.weights = counts
    if data.measured:
        draft.keep_measurements()
    for target in () if data.measured else data.targets:
        draft.add_causes(target)
        draft.choose_regression(target)
    draft.coarsen()
    if not covered:
        draft.add_effects()
    return stated.with_nodes(*draft.nodes()) if stated else Network(draft.nodes())


def is_open(node: Node) -> bool:
    """Say whether a node's states or bin edges are left to the data."""
    return node.states is None or (node.bins is not None and node.bins.edges is None)


class _Draft:
    """A network under construction.

    Attributes
    ----------
    variables : dict of str to Node
        Each variable's states and knowledge. Its parents are in `graph`.
    measurements : set of str
        The numeric columns whose bins are ours to choose.
    numeric : set of str
        Those, and the columns of whole numbers that have a state for each.
    coded : dict of str to Coded
        The discrete columns as the search sees them; one that has a level, by its nearest.
    readings : dict of str to ndarray
        For each column that has a level, its table given that level.
    """

    def __init__(self, stated: Network | None, data: TrainingData, graph: Graph) -> None:
        self.data, self.graph, self.weights = data, graph, data.counts
        self.n_levels = tables.count_levels(self.weights.sum())
        self.variables = {node.name: node for node in (*(stated or ()), *map(Node, graph.new))}
        self.measurements: set[str] = set()
        self.numeric: set[str] = set()
        self.coded: dict[str, Coded] = {}
        self.readings: dict[str, np.ndarray] = {}
        for node in filter(is_open, list(self.variables.values())):
            if data.measured and node.name in data.targets and not node.bins:
                self._make_continuous(node.name)
            else:
                self._set_states(node.name, self._find_states(node))

    def add_causes(self, target: str) -> None:
        """Let features that cannot be the target's children be its parents."""
        graph = self.graph
        names = [
            name
            for name in self._discrete(self.data.features)
            if not graph.allows(target, name) and graph.allows(name, target)
        ]
        if names:
            known = self._discrete([target, *graph.parents(target), *names])
            coded = {name: self._encode(name) for name in known}
            for name in self.measurements.intersection(coded):
                coded[name] = tables.nearest_levels(coded[name], self.n_levels)
            free = {name for name in coded if self._can_be_continuous(name, target)}
            Search(graph, coded, self.weights).add_causes(target, names, free)

    def choose_regression(self, target: str) -> None:
        """Make a target logistic if nothing is said of its table and the data cannot fill one."""
        parents = self.graph.parents(target)
        ours = target in self.graph.new or not self.measurements.isdisjoint(parents)
        if not ours or target not in self.graph.blank or self._n_states(target) < 2:
            return
        size = math.prod(map(self._n_states, (target, *parents)))
        if size == 0 or (len(parents) > 2 and size * _ROWS_EACH > self.weights.sum()):
            self.variables[target] = self.variables[target].replace(knowledge=Logistic())
            for name in parents:
                if self._can_be_continuous(name, target):
                    self._make_continuous(name)

    def keep_measurements(self) -> None:
        """Leave numbers continuous wherever no stated table needs states, as regressors do."""
        for name in [name for name in self.variables if name in self.numeric]:
            children = self.graph.children(name)
            tabular = [c for c in children if not self.variables[c].continuous]
            if self._n_states(name) > 2 and self.graph.blank.issuperset([name, *tabular]):
                self._make_continuous(name)
        for name in self.graph.blank:
            sizes = [*map(self._n_states, self.graph.parents(name))]
            if self._n_states(name) > 1 and not all(sizes):
                self.variables[name] = self.variables[name].replace(knowledge=Logistic())

    def _make_continuous(self, name: str) -> None:
        annotation = self.variables[name].annotation
        self.variables[name] = Node(name, float).replace(annotation=annotation)
        self.measurements.discard(name)

    def coarsen(self) -> None:
        """Give each measurement that has edges already as many bins as its tables can bear."""
        for name in self.measurements:
            if self._is_pinned(name):
                most = min(map(self._affordable_bins, (name, *self.graph.children(name))))
                n_bins = int(np.clip(most, 2, self.n_levels))
                column = self.data.columns[name]
                self._set_states(name, states.quantile_bins(column, self.weights, n_bins))

    def add_effects(self) -> None:
        """Attach the new columns below the targets."""
        targets = self.data.targets
        for name in self._discrete(list(self.data.columns)):
            self.coded[name] = coded = self._encode(name)
            if self._wants_level(name):
                self.readings[name] = tables.readings(coded, self.n_levels, self.weights)
                self.coded[name] = tables.nearest_levels(coded, self.n_levels)
        others = [name for name in self.coded if name not in targets]
        Search(self.graph, self.coded, self.weights).add_effects(targets, others)

    def nodes(self) -> Iterator[Node]:
        """Write out the variables, each level taking over the edges of its column."""
        levels, n_used = self._name_levels(), sum(map(self._has_edges, self.data.features)) or 1
        for name, node in self.variables.items():
            parents = tuple(levels.get(parent, parent) for parent in self.graph.parents(name))
            knowledge = self._knowledge(name, n_used)
            if name in levels:
                yield Node(levels[name], range(self.n_levels), parents, knowledge)
                reading = Table(self.readings[name])
                yield node.replace(parents=(levels[name],), knowledge=reading, fixed=True)
            else:
                yield node.replace(parents=parents, knowledge=knowledge)

    def _find_states(self, node: Node) -> Bins | Sequence[State]:
        name, data = node.name, self.data
        if name not in data.columns:
            if node.bins:
                return node.bins
            raise ValueError(
                f"{name!r} has no states and no column to take them from. If it is hidden, "
                f"declare them, as in Node({name!r}, ['a', 'b']). {closest(name, data.columns)}"
            )
        column = data.columns[name]
        if node.bins:
            return states.quantile_bins(column, self.weights, node.bins.n_bins, exact=True)
        if name in data.targets:
            return data.classes.get(name) or states.classes(column, self.weights)
        held = column_type(column, self.weights)
        if held.numeric:
            self.numeric.add(name)
        if held is ColumnType.MEASUREMENT:
            self.measurements.add(name)
            return states.quantile_bins(column, self.weights, _N_FINE_BINS)
        return states.categories(column, self.weights, common_only=name in self.graph.new)

    def _set_states(self, name: str, found: Bins | Sequence[State]) -> None:
        read = Node(name, found)
        self.variables[name] = self.variables[name].replace(states=read.states, bins=read.bins)

    def _discrete(self, names: Sequence[str]) -> list[str]:
        """Keep the columns that can be counted. A continuous target stays, to be refused."""
        return [
            name
            for name in names
            if name in self.data.targets or (name in self.data.columns and self._n_states(name))
        ]

    def _encode(self, name: str) -> Coded:
        node, column = self.variables[name], self.data.columns[name]
        if name in self.data.targets:
            target = describe_target(column, node.variable, self.data.classes.get(name))
            codes = target.codes(column)
        else:
            codes = encode_column(column, node.variable, node.bins, "ignore")
        n_states = len(node.variable.states)
        return Coded(np.where(codes < 0, n_states, codes), n_states)

    def _n_states(self, name: str) -> int:
        """Count the states that a variable brings to a table; 0 if it is continuous."""
        n_states = len(self.variables[name].variable.states)
        return min(n_states, self.n_levels) if name in self.measurements else n_states

    def _can_be_continuous(self, name: str, target: str) -> bool:
        only_target = not self.graph.parents(name) and set(self.graph.children(name)) <= {target}
        return name in self.measurements and only_target

    def _has_edges(self, name: str) -> bool:
        return bool(self.graph.parents(name) or self.graph.children(name))

    def _is_pinned(self, name: str) -> bool:
        """Say whether the user's edges concern a column itself, so that no level can take them."""
        return name not in self.graph.new or self._has_edges(name)

    def _affordable_bins(self, child: str) -> float:
        """Work out the bins that each measurement in a variable's family can have."""
        members = {child, *self.graph.parents(child)}
        if child in self.graph.new:
            members.add(self.data.targets[0])
        # A kind that takes units from the rows has coefficients, and no entries for them to fill.
        compact = self.variables[child].knowledge.calibrates
        n_entries = MAX_PER_ROW_SIZE if compact else self.weights.sum() / _ROWS_EACH
        taken = sum(math.log(self._n_states(name) or 1) for name in members - self.measurements)
        return round(math.exp((math.log(n_entries) - taken) / len(members & self.measurements)), 6)

    def _wants_level(self, name: str) -> bool:
        many = len(self.variables[name].variable.states) > self.n_levels
        return many and name in self.numeric and not self._is_pinned(name)

    def _name_levels(self) -> dict[str, str]:
        levels, taken = {}, set(self.variables)
        for name in filter(self._has_edges, self.readings):
            levels[name] = f"{name}_level"
            while levels[name] in taken:
                levels[name] += "_"
            taken.add(levels[name])
        return levels

    def _knowledge(self, name: str, n_used: int) -> Knowledge:
        """Give a prior to a new table that has edges, if its whole family is observed."""
        knowledge, parents = self.variables[name].knowledge, self.graph.parents(name)
        wanted = parents or (name in self.readings and self._has_edges(name))
        observed = all(member in self.coded for member in (name, *parents))
        if not (name in self.graph.new and wanted and observed and knowledge == Table()):
            return knowledge
        members = [self.coded[member] for member in (name, *parents)]
        if math.prod(member.n_states for member in members) > MAX_TABLE_SIZE:
            return knowledge  # for the network to refuse
        return tables.prior(members[0], members[1:], self.weights, n_used)
