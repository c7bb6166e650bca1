"""A whole graph: from the inputs, a piece of the rows at a time, to the outputs."""

import itertools
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from skbk._base.messages import abridged, closest
from skbk._compiler import TooLargeError
from skbk._export.answers import Asker
from skbk._export.arrays import either
from skbk._export.columns import Cells, Reading, is_ignored, is_text, undecided
from skbk._export.graph import (
    IR_VERSION,
    ML,
    ML_OPSET,
    OPSET,
    ExportError,
    Graph,
    Node,
    described,
    messages,
)
from skbk._export.loops import in_pieces
from skbk._export.tensor import Array, Tensor, take
from skbk._model.model import Model

#: The label of a row without an answer, among whole numbers.
NO_LABEL = np.iinfo(np.int64).min
_NUMBERS = (np.float64, np.float32, np.int64, np.int32, np.bool_)


class Options(NamedTuple):
    """The arguments of `to_onnx` that say what a graph computes."""

    complete: bool | str | Iterable[str] = False
    return_std: bool = False


def output_names(model: Model, options: Options) -> list[str]:
    if model.task.targets[0].states:
        if options.return_std:
            raise ValueError("return_std is for a regressor. A classifier has no such output.")
        return ["label", "probabilities"]
    return ["label", "std"][: 1 + bool(options.return_std)]


def label_type(model: Model) -> np.dtype:
    """Give the type that holds the classes of all the targets."""
    labels = [label for target in model.task.targets for label in target.labels.tolist()]
    if not all(isinstance(label, int | float) for label in labels):
        return np.dtype(object)
    return np.dtype(np.int64 if labels and all(isinstance(x, int) for x in labels) else float)


def predict(model: Model, inputs: Sequence[Array], options: Options) -> list[list[Array]]:
    """Trace the answers. Each output is one tensor, or one for each target.

    The inputs hold the model's columns side by side, in their order.
    """
    encoder, targets = model.task.encoder, model.task.targets
    promised = _read_complete(options.complete, encoder.names)
    complete = {name for name in promised if not is_ignored(encoder, name)}
    cells, reading = Cells(encoder.names, inputs), Reading(encoder, complete)

    def answer(rows: Array) -> Array:
        findings, refused = reading(cells, rows)
        asker = Asker(model, findings, complete)
        found = asker.classes() if targets[0].states else asker.measurements(options.return_std)
        open_decisions = undecided(model.network, findings, [target.name for target in targets])
        wrong = ~(found.possible & np.isfinite(found.numbers).all(axis=0))
        return np.where(either([refused, wrong, *open_decisions]), np.nan, found.numbers)

    try:
        numbers, n = in_pieces(cells.n_rows, answer), len(targets)
    except TooLargeError as error:
        raise ExportError(
            f"The model cannot be exported for gaps in all its columns. {error} To promise that "
            "some columns have no gaps, name them in complete=[...]."
        ) from None

    reading.warn_of_rare_values()

    def by_target(lines: Array) -> list[Array]:
        return [lines.T if n > 1 else lines[0]]

    if not targets[0].states:
        return [by_target(numbers[start : start + n]) for start in range(0, len(numbers), n)]
    dtype, ends = label_type(model), np.cumsum([0, *(len(target.states) for target in targets)])
    labels = [label for target in targets for label in target.labels.tolist()]
    labels = (
        [*map(str, labels), ""]
        if dtype.kind == "O"
        else [*labels, NO_LABEL if dtype.kind == "i" else np.nan]
    )
    places = np.where(np.isnan(numbers[:n]), len(labels) - 1.0, numbers[:n] + ends[:-1, None])
    chosen = take(np.array(labels, dtype), by_target(places.astype(np.int64))[0])
    return [[chosen], [numbers[n + start : n + stop].T for start, stop in itertools.pairwise(ends)]]


def to_onnx(model: Model, options: Options, dtype: Any, outputs: Sequence[str] | None) -> Any:
    """Give an `onnx.ModelProto` that has an input for each column."""
    try:
        from onnx import helper
    except ImportError:
        raise ImportError("to_onnx needs onnx. Run: pip install 'skbk[onnx]'") from None

    columns, names = model.task.encoder.names, _read_outputs(model, options, outputs)
    prefix = "_"
    while any(name.startswith(prefix) for name in (*columns, *names)):
        prefix += "_"
    graph, types = Graph(prefix), _read_types(model, dtype)
    inputs = [Tensor(graph, name, (0, 1), types[name]) for name in columns]
    declared = []
    for name, (first, *others) in zip(names, predict(model, inputs, options)):
        op = "SequenceConstruct" if others else "Identity"
        graph.nodes.append(Node(op, tuple(x.name for x in (first, *others)), (name,), {}))
        declared.append(
            described(name, first.dtype, ["n", *(first.shape[1:] if not others else [None])])
        )
        if others:
            declared[-1] = helper.make_value_info(
                name, helper.make_sequence_type_proto(declared[-1].type)
            )
    nodes, constants = messages(graph.nodes, names)
    taken = [described(name, types[name], ["n", 1]) for name in columns]
    proto = helper.make_model(
        helper.make_graph(nodes, "skbk", taken, declared, constants),
        opset_imports=[helper.make_opsetid("", OPSET), helper.make_opsetid(ML, ML_OPSET)],
        ir_version=IR_VERSION,
        producer_name="skbk",
    )
    classes = {target.name: target.labels.tolist() for target in model.task.targets}
    helper.set_model_props(proto, {"classes": json.dumps(classes, default=str)})
    return proto


def _read_complete(complete: Any, columns: Sequence[str]) -> frozenset[str]:
    if isinstance(complete, bool | np.bool_) or complete is None:
        return frozenset(columns if complete else ())
    return _known([complete] if isinstance(complete, str) else complete, columns, "complete")


def _known(names: Iterable[Any], columns: Sequence[str], argument: str) -> frozenset[str]:
    found = frozenset(map(str, names))
    if strangers := sorted(found.difference(columns)):
        raise ValueError(
            f"{argument} names {strangers[0]!r}, which is no column. "
            + closest(strangers[0], columns)
        )
    return found


def _read_types(model: Model, dtype: Any) -> dict[str, np.dtype]:
    encoder, by_name = model.task.encoder, isinstance(dtype, Mapping)
    usual = _read_type(np.float64 if by_name else dtype)
    types = {name: np.dtype(object) if is_text(encoder, name) else usual for name in encoder.names}
    _known(dtype if by_name else (), encoder.names, "dtype")
    return types | {str(name): _read_type(t) for name, t in (dtype.items() if by_name else ())}


def _read_type(dtype: Any) -> np.dtype:
    try:
        found = np.dtype(dtype)
    except TypeError:
        found = np.dtype("V")
    if found.kind not in "OU" and found not in _NUMBERS:
        raise ValueError(
            f"dtype must be str, {', '.join(t.__name__ for t in _NUMBERS)}; got {dtype!r}."
        )
    return np.dtype(object) if found.kind in "OU" else found


def _read_outputs(model: Model, options: Options, outputs: Sequence[str] | None) -> list[str]:
    usual, columns = output_names(model, options), model.task.encoder.names
    names = usual if outputs is None else [outputs] if isinstance(outputs, str) else list(outputs)
    if (
        len(set(names)) != len(names)
        or len(names) != len(usual)
        or not all(isinstance(n, str) and n for n in names)
    ):
        raise ValueError(
            f"outputs must give a name of its own to each of {usual}; got {outputs!r}."
        )
    if "" in columns:
        raise ExportError("A column has the name '', which an input cannot have. Rename it.")
    if taken := [name for name in names if name in columns]:
        raise ExportError(
            f"{abridged(taken)} would be both a column and an output, and a graph has each name "
            f"once. Name the outputs otherwise, as with outputs={[f'{n}_out' for n in usual]}."
        )
    return names
