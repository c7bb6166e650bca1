"""The methods by which a classifier or a regressor becomes an ONNX graph."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skbk._model import Model


class ExportMixin:
    """`to_onnx`, and what skl2onnx asks of a pipeline's last step. All imports wait for a call."""

    model_: Model

    def to_onnx(
        self,
        *,
        dtype: Any = np.float64,
        complete: bool | Iterable[str] = False,
        return_std: bool = False,
        outputs: Sequence[str] | None = None,
    ) -> Any:
        """Give an ONNX graph that predicts without skbk. See :doc:`/serving`.

        It has an input of shape (n, 1) for each column, under its name: text with "" for a gap, or
        numbers with NaN. Its output "label" is that of `predict`, and a classifier's
        "probabilities" are those of `predict_proba`. In a row that those would refuse, all numbers
        are NaN, and the label is "", NaN or the least int64. The same goes for a row with a
        category that has no state, unless the estimator was fitted with `handle_unknown="ignore"`.

        Parameters
        ----------
        dtype : type or dict, default=numpy.float64
            The type of the numeric inputs; or by column, a type of number or `str`.
        complete : bool or list of str, default=False
            The columns that never have gaps, or True for all. A row with such a gap gets no answer.
            Some models can be exported only with this promise, and say so.
        return_std : bool, default=False
            Whether a regressor has the output "std" too.
        outputs : list of str, default=None
            Other names for the outputs.

        Returns
        -------
        model : onnx.ModelProto

        Raises
        ------
        ValueError
            If no graph can give the same answers. It names the variables at fault.
        """
        from skbk._export.model import Options, to_onnx

        check_is_fitted(self)
        return to_onnx(self.model_, Options(complete, return_std), dtype, outputs)

    def onnx_parser(self) -> Callable[..., Any]:
        """Give the function by which skl2onnx declares the outputs."""
        from skbk._export.pipelines import declare_outputs, register

        check_is_fitted(self)
        register(type(self))
        return functools.partial(declare_outputs, self)

    def onnx_shape_calculator(self) -> Callable[..., Any]:
        """Give the function by which skl2onnx finds their shapes."""
        from skbk._export.pipelines import keep_shapes

        return keep_shapes

    def onnx_converter(self) -> Callable[..., Any]:
        """Give the function by which skl2onnx writes the operators."""
        from skbk._export.pipelines import convert

        return convert
