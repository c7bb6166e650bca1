"""Loops in the graph: over pieces of the rows, over a count, and over models of one shape."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from skbk._export.arrays import arange, scattered, where_true, whole_quotient
from skbk._export.graph import Body, ExportError, Graph, Node
from skbk._export.tensor import Array, Tensor, take

#: A piece has about this many numbers in its largest result, so that it stays near the cache; and
#: at most this many rows.
_PIECE, _MOST_ROWS = 2**18, 2**12


def loop(count: Array, step: Callable[[Array, Array], Array], first: Array) -> Array:
    """Apply `step` to the number of each round and to what the last round gave."""
    graph = count.graph
    with graph.scope() as nodes:
        number, state = _variable(graph), Tensor(graph, graph.name(), first.shape, first.dtype)
        body = _body(nodes, number, [state], step(number, state))
    return first.op("Loop", count, True, first, body=body)


def in_pieces(n_rows: Array, answer: Callable[[Array], Array], width: Array = 1) -> Array:
    """Run rows a piece at a time, so that memory does not grow with their number.

    `answer` takes the positions of some rows, and gives floats of shape (n_results, n_rows). It
    needs at least `width` numbers for each row. Without rows it is not run.
    """
    graph = n_rows.graph
    size = _variable(graph)
    with graph.scope() as nodes:
        number = _variable(graph)
        # The pieces are equally long, so the last may repeat its last row.
        found = answer(np.minimum(number * size + arange(size), n_rows - 1))
        widest = max(graph.widest, _PIECE // _MOST_ROWS)
        body = _body(nodes, number, [], found.T)
    most = np.maximum(whole_quotient(_PIECE, np.maximum(widest, width)), 1)
    count = whole_quotient(n_rows + (most - 1), most)
    needed = whole_quotient(n_rows + count - 1, np.maximum(count, 1))
    graph.nodes.append(Node("Identity", (needed.name,), (size.name,), {}))
    pieces = found.op("Loop", count, True, shape=(0, 0, len(found)), body=body)
    return take(pieces.reshape(-1, len(found)), arange(n_rows)).T


def branch(
    marks: Array,
    table: Array,
    then: Callable[[Array], Array],
    otherwise: Callable[[Array], Array],
    width: int,
) -> Array:
    """Give what one function makes of the marked rows of a table, and another of the others."""

    def side(rows: Array, answer: Callable[[Array], Array], width: int) -> Array:
        return in_pieces(
            rows.length(0), lambda some: answer(take(table, take(rows, some), 1)), width
        )

    some, others = where_true(marks), where_true(~marks)
    found = np.concatenate([side(some, then, width), side(others, otherwise, 1)], axis=1)
    order = np.concatenate([some, others])
    return take(found, scattered(order, order, arange(marks.length(0)), "none"), 1)


def total_over(anchor: Array, traces: Sequence[Callable[[], Array]]) -> Array:
    """Add up results that are computed alike from different constants, with one copy of the code.

    Each is shaped like `anchor`, to which they are added.
    """
    graph = anchor.graph

    def step(number: Array, total: Array) -> Array:
        start, copies = (graph.n_names, graph.n_nodes, graph.n_bytes), []
        for trace in traces:
            graph.n_names, graph.n_nodes, graph.n_bytes = start
            with graph.scope() as nodes:
                found = trace()
            copies.append(nodes)
        graph.nodes += _merged(copies, number)
        return total + found

    return loop(anchor.op("Identity", len(traces), shape=(), dtype=np.int64), step, anchor)


def _merged(copies: Sequence[Sequence[Node]], number: Array) -> list[Node]:
    """Give one list of operators, which looks up each constant that differs among the copies."""
    if len({tuple(node[:3] for node in nodes) for nodes in copies}) > 1:
        raise ExportError("The draws differ in more than their numbers. Drop return_std=True.")
    graph, merged = number.graph, []
    for alike in zip(*copies):
        node = alike[0]
        if body := node.attributes.get("body"):
            inner = _merged([other.attributes["body"].nodes for other in alike], number)
            node = node._replace(attributes={"body": body._replace(nodes=inner)})
        elif node.op == "Constant":
            values = [other.attributes["value"] for other in alike]
            if any(value.tobytes() != values[0].tobytes() for value in values):
                with graph.scope() as constants:
                    stack = graph.constant(np.array(values))
                merged += constants
                node = Node("Gather", (stack, number.name), node.outputs, {})
        merged.append(node)
    return merged


def _variable(graph: Graph) -> Array:
    return Tensor(graph, graph.name(), (), np.int64)


def _body(nodes: list[Node], number: Array, states: Sequence[Array], result: Array) -> Body:
    going = Tensor(number.graph, number.graph.name(), (), bool)
    outputs = [x.op("Identity", x) for x in (going, result)]
    sides: Any = (
        [(x.name, x.dtype, x.ndim) for x in xs] for xs in ([number, going, *states], outputs)
    )
    return Body(nodes, *sides)
