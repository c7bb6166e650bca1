"""Adding the edges that a stated network lacks, by structural EM.

Each round weighs every edge from an observed variable by what the last fit leaves unexplained,
gives each table its best new parent if the evidence outweighs the odds against it, and fits again.

An enlarged table keeps its zeros. Its prior is the stated one, or else the estimate of the smaller
table, so that a new parent has no effect but what the rows insist on.
"""

import functools
import math
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from skbk._compiler import Query, estimate_cost, structure_of
from skbk._inference.evidence import Evidence
from skbk._inference.inference import Inference
from skbk._network import Network, Table
from skbk._network.content import frozen
from skbk._training.examples import Examples
from skbk._training.fit import Options, make_objective, train
from skbk._training.quasi_newton import em_step, quasi_newton
from skbk._training.residuals import column_evidence, edge_evidence, expected_counts
from skbk._training.starts import resumed

if TYPE_CHECKING:
    import networkx as nx

Edge = tuple[str, str]

#: In standard errors: close enough to tell what a fit leaves unexplained.
_ROUGH = 0.2
#: A circuit may grow to this many products a row, or else to this multiple of the stated one.
_CHEAP, _GROWTH = 20_000, 4
#: No table grows beyond this many entries, which few data sets could fill.
_MAX_ENTRIES = 4096
#: The odds against an edge from the target are this power of their number: a few may be missing.
_DIRECT_POWER = 0.7
#: The rounds, in each of which a table may gain one parent, and the iterations after each.
_MAX_ROUNDS, _N_ITERATIONS = 6, 15
#: In a round, a table gives up after this many parents that cost too much. Each test plans the
#: whole circuit, and once that is at its limit, nearly all of the pairs of columns would fail it.
_MAX_REFUSALS = 4


class Candidate(NamedTuple):
    """An edge, and the log of its Bayes factor."""

    parent: str
    child: str
    log_evidence: float


def added_edges(
    stated: Network | None, fitted: Network, required: Iterable[Sequence[str]] | None = None
) -> list[Edge]:
    """List the parents that stated variables gained unasked. They come after the stated ones."""
    nodes = (node for node in stated or () if node.name in fitted)
    gained = [(p, n.name) for n in nodes for p in fitted[n.name].parents[len(n.parents) :]]
    asked = edge_set(required) if gained else ()
    return [edge for edge in gained if edge not in asked]


def edge_set(edges: Iterable[Sequence[str]] | None) -> set[Edge]:
    """Collect the pairs, or a graph's edges, that an argument has been checked to hold."""
    return {(parent, child) for parent, child in getattr(edges, "edges", edges) or ()}


def tabled(network: Network, evidence: Evidence) -> list[str]:
    """Name the variables of whose table the rows give counts.

    Constraints select among cases, which makes their variables and the ancestors of those look
    dependent. Tied variables are counted together.
    """
    structure = structure_of(network)
    excluded = set(structure.relevant(())).union(*network.ties)
    return [
        name
        for name in structure.relevant(evidence.names)
        for slot, *others in [structure.slots[name]]
        if not (name in excluded or others or slot.per_row)
        and slot.possible.shape[-1] > 1
        and slot.possible.size <= _MAX_ENTRIES
    ]


def candidates(
    inference: Inference,
    evidence: Evidence,
    weights: np.ndarray,
    children: Sequence[str],
    forbidden: Collection[Edge],
) -> list[Candidate]:
    """Weigh each new edge into `children` that closes no cycle."""
    import networkx as nx

    if not children:
        return []
    graph = _graph(inference.network)
    return [
        Candidate(parent, child, float(log))
        for parent, logs in edge_evidence(inference, evidence, weights, children).items()
        for closed in [{parent, *nx.ancestors(graph, parent), *graph[parent]}]
        for child, log in zip(children, logs)
        if child not in closed and (parent, child) not in forbidden
    ]


def compatible(
    network: Network,
    ranked: Iterable[Candidate],
    affordable: Callable[[list[Candidate]], bool] = lambda _: True,
) -> list[Candidate]:
    """Take the first edge into each variable that closes no cycle with those before it.

    The others may only stand in for these, which shows once these are fitted.
    """
    import networkx as nx

    graph, chosen = _graph(network), dict[str, Candidate]()
    refusals = Counter[str]()
    for edge in ranked:
        settled = edge.child in chosen or refusals[edge.child] >= _MAX_REFUSALS
        if settled or nx.has_path(graph, edge.child, edge.parent):
            continue
        if affordable([*chosen.values(), edge]):
            chosen[edge.child] = edge
            graph.add_edge(edge.parent, edge.child)
        else:
            refusals[edge.child] += 1
    return list(chosen.values())


def grow(
    network: Network,
    stated: Collection[str],
    examples: Examples,
    options: Options,
    forbidden: Collection[Edge],
    previous: Network | None,
    rng: np.random.Generator,
) -> tuple[Network, Network] | None:
    """Give the network with more edges and their priors, and a rough fit of it; or None.

    Only the `stated` variables gain parents. The search goes on from `previous`, if that is a fit
    of the same network with edges that are still allowed.
    """
    evidence, weights = examples.everything(), examples.weights
    children = [
        name
        for name in tabled(network, evidence)
        if name in stated and network[name].knowledge.is_plain and not network[name].fixed
    ]
    if not children:
        return None
    options = options._replace(
        generative_weight=1.0, sharpness=1.0, n_draws=0, solver="lbfgs", tol=_ROUGH, verbose=False
    )
    edges = _inherited(network, previous, children, forbidden)
    objective = make_objective(enlarged(network, edges), examples, options, None)
    pilot = train(objective, options, rng, previous, set())
    fitted, hidden_alpha = pilot.network, pilot.choices.hidden_alpha
    # Beyond `alpha`, smoothing is not even.
    even = min(hidden_alpha, options.alpha)
    alphas = {n: even if n in objective.hidden else options.alpha for n in children}
    affordable = _budget(network, objective.queries[0])
    for _ in range(_MAX_ROUNDS):
        inference = Inference(fitted)
        direct = column_evidence(inference, evidence, weights)
        found = [
            Candidate(parent, child, max(log, direct.get((parent, child), log)))
            for parent, child, log in candidates(inference, evidence, weights, children, forbidden)
        ]
        ranked = _worth_adding(found, examples.target)
        chosen = compatible(fitted, ranked)
        if chosen and not affordable(fitted, chosen):
            chosen = compatible(fitted, ranked, functools.partial(affordable, fitted))
        if not chosen:
            break
        fitted = enlarged(fitted, [(edge.parent, edge.child) for edge in chosen])
        trial = make_objective(_shrunk(network, fitted, examples, alphas), examples, options, None)
        trial = trial.replace(hidden_alpha=hidden_alpha)
        point = resumed(trial, fitted)
        point = em_step(trial, em_step(trial, trial.parameters.start if point is None else point))
        fitted = trial.parameters.fitted(quasi_newton(trial, point, _N_ITERATIONS, _ROUGH).weights)
    if not added_edges(network, fitted):
        return None
    return _shrunk(network, fitted, examples, alphas), fitted


def _shrunk(
    network: Network, fitted: Network, examples: Examples, alphas: Mapping[str, float]
) -> Network:
    """Give a network the edges of a fit, with each unknown smaller table's estimate as a prior."""
    edges, inference, priors = added_edges(network, fitted), Inference(fitted), {}
    counts = expected_counts(inference, examples.everything(), examples.weights)
    for name in dict.fromkeys(child for _, child in edges):
        if not network[name].knowledge.given:
            (slot,), family = inference.structure.slots[name], network.family(name)
            rows = counts[slot.span].reshape(*family.shape[:-1], -1, family.shape[-1]).sum(axis=-2)
            # Even without smoothing, an estimate must bring no zero of its own.
            rows = rows + max(alphas[name], 1e-6) * network[name].knowledge.possible(family)
            table = Table(rows / rows.sum(axis=-1, keepdims=True))
            priors[name] = _repeated(table, slot.possible.shape)
    return enlarged(network, edges).with_estimates(priors)


def _budget(network: Network, query: Query) -> Callable[[Network, list[Candidate]], bool]:
    """Give the test of whether a network that grew from this one can afford more edges."""

    def cost(network: Network) -> float:
        return estimate_cost(structure_of(network), query)

    # Rows to predict may have gaps where the training rows have none.
    gappy = query._replace(complete=frozenset())
    if math.isfinite(estimate_cost(structure_of(network), gappy)):
        query = gappy
    limit = max(_CHEAP, _GROWTH * cost(network))

    def affordable(grown: Network, edges: list[Candidate]) -> bool:
        sizes = (
            math.prod(grown.family(child).shape) * len(grown[parent].variable.states)
            for parent, child, _ in edges
        )
        pairs = [(edge.parent, edge.child) for edge in edges]
        return max(sizes) <= _MAX_ENTRIES and cost(enlarged(grown, pairs)) <= limit

    return affordable


def enlarged(network: Network, edges: Iterable[Edge]) -> Network:
    """Give plain tables more parents, which as yet make no difference to them."""
    gained: dict[str, list[str]] = {}
    for parent, child in edges:
        gained.setdefault(child, []).append(parent)
    nodes, estimates = [], {}
    for name, parents in gained.items():
        node, (*sizes, n_states) = network[name], network.family(name).shape
        shape = (*sizes, *(len(network[parent].variable.states) for parent in parents), n_states)
        knowledge = _repeated(node.stated, shape)
        nodes.append(node.replace(parents=(*node.parents, *parents), knowledge=knowledge))
        if node.fitted:
            estimates[name] = _repeated(node.knowledge, shape)
    return network.with_nodes(*nodes).with_estimates(estimates)


def _repeated(table: Any, shape: tuple[int, ...]) -> Table:
    """Repeat a plain table's values or zeros for each state of its added parents."""

    def repeat(array: np.ndarray | None) -> np.ndarray | None:
        if array is None:
            return None
        added = tuple(range(array.ndim - 1, len(shape) - 1))
        return frozen(np.broadcast_to(np.expand_dims(array, added), shape), array.dtype.type)

    return Table(repeat(table.values), possible=repeat(table.support))


def _worth_adding(found: list[Candidate], target: str | None) -> list[Candidate]:
    """Rank the edges whose evidence outweighs the odds against them.

    The odds are the number of edges tried, but never below 3 to 1. Those from the target are
    counted apart, since to miss one of them costs the most.
    """
    n_direct = sum(edge.parent == target for edge in found)
    direct, other = (math.log(max(odds, 3)) for odds in (n_direct**_DIRECT_POWER, len(found)))
    margins = {e: e.log_evidence - (direct if e.parent == target else other) for e in found}
    return sorted((edge for edge in found if margins[edge] > 0), key=lambda edge: -margins[edge])


def _inherited(
    network: Network,
    previous: Network | None,
    children: Collection[str],
    forbidden: Collection[Edge],
) -> list[Edge]:
    """List the edges that an earlier fit added to this network, if all are still allowed."""
    if previous is None or previous.names != network.names:
        return []
    edges = added_edges(network, previous)
    same = set(previous.edges) == {*network.edges, *edges}
    allowed = all(child in children and (p, child) not in forbidden for p, child in edges)
    return edges if same and allowed and all(network[p].states for p, _ in edges) else []


def _graph(network: Network) -> "nx.DiGraph":
    import networkx as nx

    graph = nx.DiGraph(network.edges)
    graph.add_nodes_from(network.names)
    return graph
