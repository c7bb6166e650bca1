"""A list of operators in nested scopes, and its form as ONNX messages."""

import contextlib
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

OPSET, ML_OPSET, IR_VERSION = 20, 2, 9
ML = "ai.onnx.ml"
#: An ONNX file holds 2 GB, and a runtime takes about a minute to load this many operators.
MAX_BYTES, MAX_NODES = 2**30, 200_000


class ExportError(ValueError):
    """A model that no graph can answer for as skbk does."""


class Node(NamedTuple):
    """One operator. A "Constant" has its array as the attribute "value"."""

    op: str
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    attributes: dict[str, Any]
    domain: str = ""


class Body(NamedTuple):
    """What a loop runs. Its inputs and outputs each have a name, a type and a rank."""

    nodes: list[Node]
    inputs: list[tuple[str, np.dtype, int]]
    outputs: list[tuple[str, np.dtype, int]]


class Graph:
    """Collects operators. All the names that it makes begin with `prefix`.

    Attributes
    ----------
    nodes : list of Node
        Those of the innermost open scope.
    widest : int
        The most numbers for each row in any result of that scope.
    """

    def __init__(self, prefix: str) -> None:
        self.prefix, self.nodes = prefix, list[Node]()
        self.n_names = self.n_nodes = self.n_bytes = self.widest = 0

    def name(self) -> str:
        self.n_names += 1
        return f"{self.prefix}{self.n_names}"

    def add(self, op: str, inputs: Sequence[str], domain: str = "", **attributes: Any) -> str:
        """Append an operator that has one output, and name that."""
        self.n_nodes += 1
        if self.n_nodes > MAX_NODES:
            raise too_large(f"over {MAX_NODES:,} operators")
        self.nodes.append(Node(op, tuple(inputs), (self.name(),), attributes, domain))
        return self.nodes[-1].outputs[0]

    def constant(self, value: np.ndarray) -> str:
        self.n_bytes += value.nbytes
        if self.n_bytes > MAX_BYTES:
            raise too_large(f"over {MAX_BYTES:,} bytes")
        self.nodes.append(Node("Constant", (), (self.name(),), {"value": value}))
        return self.nodes[-1].outputs[0]

    def note(self, shape: Sequence[int]) -> None:
        """Take a result's size into `widest`."""
        if 0 in shape:
            self.widest = max(self.widest, math.prod(filter(None, shape)))

    @contextlib.contextmanager
    def scope(self) -> Iterator[list[Node]]:
        """Collect the next operators in a list of their own."""
        outer, self.nodes, self.widest = (self.nodes, self.widest), [], 1
        try:
            yield self.nodes
        finally:
            self.nodes, self.widest = outer


def too_large(size: str) -> ExportError:
    return ExportError(
        f"The model is too large to export: its graph would have {size}. Name the columns that "
        "never have gaps in complete=[...], or serve it with skbk."
    )


def messages(nodes: Sequence[Node], wanted: Collection[str]) -> tuple[list[Any], list[Any]]:
    """Give the operators that lead to the `wanted` names, and their constants, each once."""
    return _messages(_needed(nodes, set(wanted)), {})


def _needed(nodes: Sequence[Node], wanted: set[str]) -> list[Node]:
    """Drop the operators that nothing reads, and add what the others read to `wanted`."""
    kept = []
    for node in reversed(nodes):
        if not wanted.isdisjoint(node.outputs):
            wanted.update(node.inputs)
            if body := node.attributes.get("body"):
                wanted.update(name for name, *_ in body.outputs)
                body = body._replace(nodes=_needed(body.nodes, wanted))
                node = node._replace(attributes={"body": body})
            kept.append(node)
    return kept[::-1]


def _messages(nodes: Sequence[Node], outer: Mapping[str, str]) -> tuple[list[Any], list[Any]]:
    from onnx import helper, numpy_helper

    operators, constants, names = [], [], dict(outer)
    seen: dict[Any, str] = {}
    for op, inputs, outputs, attributes, domain in nodes:
        if op == "Constant":
            value = attributes["value"]
            cells = tuple(value.flat) if value.dtype == object else value.tobytes()
            names[outputs[0]] = seen.setdefault((value.dtype, value.shape, cells), outputs[0])
            if names[outputs[0]] == outputs[0]:
                constants.append(numpy_helper.from_array(value, outputs[0]))
            continue
        if body := attributes.get("body"):
            inner, own = _messages(body.nodes, names)
            taken, given = (
                [described(n, t, [None] * rank) for n, t, rank in side] for side in body[1:]
            )
            attributes = {"body": helper.make_graph(inner, outputs[0], taken, given, own)}
        if "to" in attributes:
            attributes = {"to": helper.np_dtype_to_tensor_dtype(attributes["to"])}
        read = [names.get(name, name) for name in inputs]
        operators.append(helper.make_node(op, read, outputs, domain=domain or None, **attributes))
    return operators, constants


def described(name: str, dtype: Any, shape: Sequence[int | str | None]) -> Any:
    """Declare an input or an output."""
    from onnx import helper

    element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, element, shape)
