"""Predictions and scores for Dask collections, partition by partition."""

import functools
import pickle
from collections.abc import Callable
from typing import Any, TypeVar, cast

import cloudpickle
import numpy as np
from sklearn import config_context, get_config

from skbk._base.messages import noting
from skbk._base.spread import added
from skbk._data.columns import is_dask
from skbk._data.matching import match_states
from skbk._model import Model

Method = TypeVar("Method", bound=Callable[..., Any])
_AS_THEY_COME = {"enforce_metadata": False, "transform_divisions": False}
_PLACE = "In partition {} of X, whose rows are counted from 0."


def by_partition(like: Callable[..., Any]) -> Callable[[Method], Method]:
    """Let a method of X give Dask arrays for a Dask collection, and compute nothing yet.

    `like` takes the method's other arguments, and gives its result for no rows: an array, or lists
    and tuples of them. For a frame, it gives the function that makes one from X without rows.
    """

    def decorate(method: Method) -> Method:
        @functools.wraps(method)
        def lazy(self: Any, X: Any, *args: Any, **kwargs: Any) -> Any:
            if not is_dask(X):
                return method(self, X, *args, **kwargs)
            import dask

            from skbk._data.partitioned import blank, partitions

            table = self._read(blank(X), rowless=True)
            nothing = like(self, *args, **kwargs)
            empty = nothing(table) if callable(nothing) else nothing
            # Sealed now, so that a later `fit` cannot change what is yet to be computed.
            sealed = cloudpickle.dumps((self, method.__name__, args, kwargs, empty, get_config()))
            if hasattr(empty, "iloc"):
                return X.map_partitions(_framed, sealed, meta=empty, **_AS_THEY_COME)
            # Dask would join the partitions of a file of which few columns are read, and then the
            # answers could not be put beside the other columns.
            answer, sealed = dask.delayed(_answer), dask.delayed(sealed)
            return _arrays([answer(part, sealed, i) for i, part in enumerate(partitions(X))], empty)

        return cast(Method, lazy)

    return decorate


def as_filled(model: Model, frame: Any) -> Any:
    """Give a Dask frame's blank the types that it may need once its gaps are filled."""
    from dask.dataframe.utils import clear_known_categories

    for name, (label, dtype) in zip(model.task.encoder.names, frame.dtypes.items()):
        if name not in model.network:
            continue
        node = model.network[name]
        fractional = node.continuous or node.bins
        if dtype == "category":
            states = node.variable.states
            if fractional or {*range(len(states))} - {*match_states([*dtype.categories], states)}:
                frame = clear_known_categories(frame, [label], index=False)
        elif fractional and dtype.kind in "iu" and not isinstance(dtype, np.dtype):
            frame = frame.astype({label: "Float64"})
    return frame


def summed(estimator: Any, method: str, X: Any, y: Any, sample_weight: Any) -> Any:
    """Add up what a method of X, y and the weights gives for each partition that has rows."""
    if not any(map(is_dask, (X, y, sample_weight))):
        return getattr(estimator, method)(X, y, sample_weight)
    import dask

    from skbk._base.cluster import parcel
    from skbk._data.partitioned import Part, blank_part, parts_of

    estimator._read(blank_part(arguments := Part(X, y, sample_weight)).X, rowless=True)
    parts, sealed = parts_of(arguments), parcel((estimator, method))
    found = dask.compute(*(dask.delayed(_sums)(part, sealed, i) for i, part in enumerate(parts)))
    if (sums := functools.reduce(added, found)) is None:
        raise ValueError("Found 0 sample(s) in X, while a minimum of 1 is required.")
    return sums


@functools.lru_cache(maxsize=2)
def _unsealed(sealed: bytes) -> tuple:
    """Open a model once for all the partitions of a worker."""
    return pickle.loads(sealed)


def _answer(table: Any, sealed: bytes, number: int) -> Any:
    estimator, method, args, kwargs, empty, config = _unsealed(sealed)
    with noting(_PLACE.format(number)), config_context(**config):
        return getattr(estimator, method)(table, *args, **kwargs) if len(table) else empty


def _framed(table: Any, sealed: bytes, partition_info: Any = None) -> Any:
    """Give the answer with the declared floats, also where its whole numbers had no gap."""
    declared = _unsealed(sealed)[4].dtypes
    floats = {name: dtype for name, dtype in declared.items() if dtype.kind == "f"}
    return _answer(table, sealed, partition_info["number"]).astype(floats)


def _sums(part: Any, sealed: tuple, number: int) -> Any:
    with noting(_PLACE.format(number)):
        return getattr(*sealed)(*part[:3]) if len(part.X) else None


def _arrays(answers: list[Any], empty: Any) -> Any:
    """Make Dask arrays of the partitions' delayed answers, in the form of `empty`."""
    import dask.array as da

    if isinstance(empty, list | tuple):
        members = ([answer[i] for answer in answers] for i in range(len(empty)))
        return type(empty)(map(_arrays, members, empty))
    shape = (np.nan, *empty.shape[1:])
    return da.concatenate([da.from_delayed(answer, shape, empty.dtype) for answer in answers])
