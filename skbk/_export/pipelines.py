"""The last step of a pipeline that skl2onnx converts.

skl2onnx asks any estimator for the functions here, so the user has nothing to register. It takes
options only for a registered class, though, and the first question does the registering.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from skbk._base.messages import abridged
from skbk._export.graph import ML_OPSET, OPSET, ExportError, Graph, Node, messages
from skbk._export.model import Options, label_type, output_names, predict
from skbk._export.tensor import Tensor
from skbk._model.model import Model

_ALIAS = "SkbkEstimator"
#: skl2onnx gives "zipmap" to every classifier in a pipeline. Ours always gives a plain matrix.
_OPTIONS = dict.fromkeys([*Options._fields, "zipmap"])


def register(kind: type) -> None:
    """Let `options=` of `convert_sklearn` hold those of `to_onnx`."""
    from skl2onnx import update_registered_converter

    update_registered_converter(kind, _ALIAS, keep_shapes, convert, parser=_parse, options=_OPTIONS)


def _parse(scope: Any, model: Any, inputs: Sequence[Any], custom_parsers: Any = None) -> Any:
    check_is_fitted(model)
    operator = scope.declare_local_operator(_ALIAS, model)
    operator.inputs = inputs
    operator.outputs.extend(declare_outputs(model, scope, inputs))
    return operator.outputs


def declare_outputs(estimator: Any, scope: Any, inputs: Sequence[Any]) -> list[Any]:
    """Declare the outputs of `to_onnx`."""
    from skl2onnx.common import data_types as types

    model, options = estimator.model_, _options(estimator, scope)
    targets, kind = model.task.targets, label_type(model).kind
    shape = [None, len(targets)] if targets[1:] else [None]
    label = {"O": types.StringTensorType, "i": types.Int64TensorType, "f": types.DoubleTensorType}
    other = types.DoubleTensorType([None, len(targets[0].states)] if targets[0].states else shape)
    if targets[0].states and targets[1:]:
        other = types.SequenceType(types.DoubleTensorType([None, None]))
    both = zip(output_names(model, options), [label[kind](shape), other])
    return [scope.declare_local_variable(name, declared) for name, declared in both]


def keep_shapes(operator: Any) -> None:
    """Leave the outputs as they were declared."""


def convert(scope: Any, operator: Any, container: Any) -> None:
    """Add the operators of the estimator."""
    from onnx import helper

    estimator = operator.raw_operator
    if container.target_opset < OPSET:
        raise ExportError(
            f"skbk needs target_opset={OPSET} or later; got {container.target_opset}."
        )
    _check_last(estimator, scope)
    graph = Graph(scope.get_unique_variable_name("skbk") + "_skbk_")
    inputs = _inputs(graph, estimator.model_, operator.inputs)
    names = [variable.full_name for variable in operator.outputs]
    for name, some in zip(names, predict(estimator.model_, inputs, _options(estimator, scope))):
        op = "SequenceConstruct" if some[1:] else "Identity"
        graph.nodes.append(Node(op, tuple(x.name for x in some), (name,), {}))
    nodes, constants = messages(graph.nodes, names)
    # `add_initializer` would lose the cells of a tensor of text.
    container.initializers.extend(constants)
    container.node_domain_version_pair_sets.add(("ai.onnx.ml", ML_OPSET))
    for node in nodes:
        attributes = {a.name: helper.get_attribute_value(a) for a in node.attribute}
        ends = list(node.input), list(node.output)
        container.add_node(node.op_type, *ends, op_version=OPSET, name=node.output[0], **attributes)


def _check_last(estimator: Any, scope: Any) -> None:
    """Refuse a wrapper that works on the answers, and would make a normal one of a marked row."""
    for outer in (operator.raw_operator for operator in scope.operators.values()):
        passes_on = isinstance(outer, Pipeline) or hasattr(outer, "best_estimator_")
        parts = outer.get_params().values() if isinstance(outer, BaseEstimator) else ()
        if not passes_on and any(isinstance(part, type(estimator)) for part in parts):
            raise ExportError(
                f"{type(estimator).__name__} cannot be exported inside {type(outer).__name__}: "
                "rows without an answer would lose their mark. Export the estimators "
                "one by one, and combine their outputs where you serve."
            )


def _options(estimator: Any, scope: Any) -> Options:
    given = scope.options or {}
    stated = given.get(type(estimator), {}) | given.get(id(estimator), {})
    return Options(**{key: stated[key] for key in Options._fields if key in stated})


def _in_order(variables: Sequence[Any], columns: Sequence[str]) -> Sequence[Any]:
    """Order inputs of one column each by their names, or check that those agree with the order."""
    named = {v.raw_name: v for v in variables}
    if named.keys() == set(columns):
        return [named[name] for name in columns]
    if any(v.raw_name in columns and v.raw_name != name for v, name in zip(variables, columns)):
        raise ExportError(
            f"The model has the columns {abridged(columns)}, but its inputs are "
            f"{abridged(list(named))}. Give initial_types those names, or that order."
        )
    return variables


def _inputs(graph: Graph, model: Model, variables: Sequence[Any]) -> list[Tensor]:
    """Put the inputs in the order of the columns: by name if they have those names."""
    from onnx import helper

    columns = model.task.encoder.names
    if len(variables) == len(columns):
        variables = _in_order(variables, columns)
    shapes = [v.type.shape or [] for v in variables]
    widths = [shape[1] if len(shape) == 2 else None for shape in shapes]
    if len(variables) == 1 and not widths[0]:
        widths = [len(columns)]
    if not all(widths) or sum(widths) != len(columns):  # type: ignore[arg-type]
        raise ExportError(
            f"The model has the {len(columns)} columns {abridged(columns)}, but its inputs have "
            f"the shapes {abridged(shapes)}. Give initial_types of the shape [None, n_columns]."
        )
    types = (v.type.to_onnx_type().tensor_type.elem_type for v in variables)
    return [
        Tensor(graph, v.full_name, (0, width or 0), np.dtype(helper.tensor_dtype_to_np_dtype(t)))
        for v, width, t in zip(variables, widths, types)
    ]
