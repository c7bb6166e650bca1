"""Predictions and scores for Dask collections, partition by partition."""

import functools
import pickle
from collections.abc import Callable
from typing import Any, TypeVar, cast

import cloudpickle
import numpy as np

from skbk._base.messages import noting
from skbk._base.spread import added
from skbk._data.columns import is_dask

Method = TypeVar("Method", bound=Callable[..., Any])
_AS_THEY_COME = {"enforce_metadata": False, "transform_divisions": False}
_PLACE = "In partition {} of X, whose rows are counted from 0."


def by_partition(like: Callable[..., Any]) -> Callable[[Method], Method]:
    """Let a method of X give Dask arrays for a Dask collection, and compute nothing yet.

    `like` takes the method's other arguments, and gives its result for no rows: an array, or lists
    and tuples of them. None stands for a frame like X.
    """

    def decorate(method: Method) -> Method:
        @functools.wraps(method)
        def lazy(self: Any, X: Any, *args: Any, **kwargs: Any) -> Any:
            if not is_dask(X):
                return method(self, X, *args, **kwargs)
            import dask

            from skbk._data.partitioned import blank, partitions

            table = self._read(blank(X), rowless=True)
            empty = table if (nothing := like(self, *args, **kwargs)) is None else nothing
            # Sealed now, so that a later `fit` cannot change what is yet to be computed.
            sealed = cloudpickle.dumps((self, method.__name__, args, kwargs, empty))
            if nothing is None and not hasattr(X, "chunks"):
                return X.map_partitions(_framed, sealed, meta=table, **_AS_THEY_COME)
            # Dask would join the partitions of a file of which few columns are read, and then the
            # answers could not be put beside the other columns.
            answer, sealed = dask.delayed(_answer), dask.delayed(sealed)
            return _arrays([answer(part, sealed, i) for i, part in enumerate(partitions(X))], empty)

        return cast(Method, lazy)

    return decorate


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
    estimator, method, args, kwargs, empty = _unsealed(sealed)
    with noting(_PLACE.format(number)):
        return getattr(estimator, method)(table, *args, **kwargs) if len(table) else empty


def _framed(table: Any, sealed: bytes, partition_info: Any = None) -> Any:
    return _answer(table, sealed, partition_info["number"])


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
