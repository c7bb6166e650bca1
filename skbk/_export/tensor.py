"""A stand-in for an array, which turns the NumPy calls that are made on it into operators.

An axis whose length is not known until the graph runs, such as that of the rows, has the length 0
here. So code that passes `len(values)` to `reshape` means the same. Whatever cannot be written
down raises a TypeError, and never gives a graph that computes something else.
"""

import functools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.lib.mixins import NDArrayOperatorsMixin

from skbk._export.graph import Graph

#: What each NumPy function does with tensors. `functions` fills it.
FUNCTIONS: dict[Any, Callable[..., Any]] = {}
_END = np.iinfo(np.int64).max


class Tensor(NDArrayOperatorsMixin):
    """One result in a graph."""

    def __init__(self, graph: Graph, name: str, shape: Sequence[int], dtype: Any) -> None:
        self.graph, self._name, self.dtype = graph, name, np.dtype(dtype)
        self.shape = tuple(map(int, shape))
        # In NumPy a write shows in all views of an array. Here the others go out of use.
        self._writes, self._seen = [self], 1
        graph.note(self.shape)

    @property
    def name(self) -> str:
        if self._seen != len(self._writes):
            raise TypeError("an array was changed through a view of it")
        return self._name

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_text(self) -> bool:
        return self.dtype.kind == "O"

    @property
    def T(self) -> "Tensor":
        return self.transpose()

    def op(
        self, op: str, *inputs: Any, shape: Any = None, dtype: Any = None, **attributes: Any
    ) -> "Tensor":
        """Add an operator to its graph. Unless told, the result has its shape and its type."""
        names = [
            x.name if isinstance(x, Tensor) else self.graph.constant(np.array(x)) for x in inputs
        ]
        return Tensor(
            self.graph,
            self.graph.add(op, names, **attributes),
            self.shape if shape is None else shape,
            self.dtype if dtype is None else dtype,
        )

    def length(self, axis: int) -> "Tensor":
        """Give the length that an axis has when the graph runs."""
        lengths = self.op("Shape", self, shape=[self.ndim], dtype=np.int64)
        return lengths.op("Gather", lengths, axis % self.ndim, shape=())

    def astype(self, dtype: Any, copy: bool = True) -> "Tensor":
        if np.dtype(dtype) == self.dtype:
            return self.copy()
        return self.op("Cast", self, dtype=dtype, to=np.dtype(dtype))

    def copy(self) -> "Tensor":
        return Tensor(self.graph, self.name, self.shape, self.dtype)

    def reshape(self, *shape: Any) -> "Tensor":
        """Reshape. Open axes that keep their place stay, and one more takes up the others."""
        shape = tuple(shape[0]) if len(shape) == 1 and np.iterable(shape[0]) else shape
        if -1 in shape:
            size = math.prod(filter(None, self.shape))
            rest = size // math.prod(n for n in shape if n > 0)
            rest = 0 if 0 in self.shape and 0 not in shape else rest
            shape = tuple(rest if n == -1 else n for n in shape)
        if shape == self.shape:
            return self
        asked, open_axes = list(shape), [axis for axis, n in enumerate(shape) if not n]
        if any(axis >= self.ndim or self.shape[axis] for axis in open_axes[:-1]):
            raise TypeError("a reshape mixes up the rows")
        if open_axes:
            asked[open_axes[-1]] = -1
        return self._view(self.op("Reshape", self, np.array(asked, np.int64), shape=shape))

    def transpose(self, *axes: Any) -> "Tensor":
        axes = tuple(axes[0]) if len(axes) == 1 and np.iterable(axes[0]) else axes
        order = normalize_axis_tuple(axes or tuple(range(self.ndim))[::-1], self.ndim)
        if order == tuple(range(self.ndim)):
            return self
        shape = [self.shape[axis] for axis in order]
        return self._view(self.op("Transpose", self, shape=shape, perm=list(order)))

    def swapaxes(self, one: int, other: int) -> "Tensor":
        order = list(range(self.ndim))
        order[one], order[other] = order[other], order[one]
        return self.transpose(order)

    def _reduce(self, op: str, axis: Any = None, keepdims: bool = False) -> "Tensor":
        axes = normalize_axis_tuple(range(self.ndim) if axis is None else axis, self.ndim)
        shape = [
            1 if i in axes else n for i, n in enumerate(self.shape) if keepdims or i not in axes
        ]
        numbers = self.astype(np.int64) if self.dtype == bool else self
        return numbers.op(op, numbers, list(axes), shape=shape, keepdims=int(keepdims))

    sum = functools.partialmethod(_reduce, "ReduceSum")
    max = functools.partialmethod(_reduce, "ReduceMax")
    min = functools.partialmethod(_reduce, "ReduceMin")

    def any(self, axis: Any = None, keepdims: bool = False) -> Any:
        """Over the rows this is True: a row's result must be the same in any company."""
        axes = normalize_axis_tuple(range(self.ndim) if axis is None else axis, self.ndim)
        if not all(self.shape[i] for i in axes):
            return np.ones([n or 1 for n in self.shape], bool).any(axes, keepdims=keepdims)
        return self.astype(bool).max(axes, keepdims) > 0

    def all(self, axis: Any = None, keepdims: bool = False) -> Any:
        return ~(~self.astype(bool)).any(axis, keepdims)

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator["Tensor"]:
        if not self.shape[0]:
            raise TypeError("it goes through the rows one by one")
        return (self[i] for i in range(self.shape[0]))

    def __bool__(self) -> bool:
        raise TypeError("it branches on a row's values")

    def __array__(self, *_: Any, **__: Any) -> np.ndarray:
        raise TypeError("it needs a row's values as a plain array")

    def __array_ufunc__(self, function: Any, method: str, *inputs: Any, **options: Any) -> Any:
        (out,) = options.pop("out", (None,))
        if method != "__call__" or options:
            raise TypeError(f"there is no operator for this use of numpy.{function.__name__}")
        result = self.__array_function__(function, (), inputs, {})
        if out is not None and out is not inputs[0]:
            raise TypeError(f"numpy.{function.__name__} writes to another array")
        return out._become(result) if isinstance(out, Tensor) else result

    def __array_function__(self, function: Any, _: Any, inputs: Any, options: Any) -> Any:
        if function not in FUNCTIONS:
            raise TypeError(f"there is no operator for {function.__name__}")
        if function in (np.zeros, np.full):
            options = {**options, "like": self}
        return FUNCTIONS[function](*inputs, **options)

    def __getitem__(self, key: Any) -> "Tensor":
        keys = self._each_axis(key)
        lists = [k for k in keys if isinstance(k, np.ndarray | list | Tensor)]
        if len(lists) + (bool(lists) and any(isinstance(k, int | np.integer) for k in keys)) > 1:
            raise TypeError("it indexes by several arrays at once")
        result, axis, new = self, 0, list[int]()
        for part in keys:
            if part is None:
                new.append(axis + len(new))
                continue
            if isinstance(part, slice):
                result, axis = result._slice(axis, part), axis + 1
                continue
            if not isinstance(part, Tensor):
                part = np.flatnonzero(part) if np.asarray(part).dtype == bool else np.asarray(part)
                if not result.shape[axis]:
                    raise TypeError("it picks rows by their position")
            result, axis = take(result, part, axis), axis + part.ndim
        if new:
            shape = list(result.shape)
            for axis in new:
                shape.insert(axis, 1)
            result = result.op("Unsqueeze", result, new, shape=shape)
        return result if lists or result is self else self._view(result)

    def __setitem__(self, key: Any, value: Any) -> None:
        if value is self._writes[-1] and self._seen == len(self._writes) - 1:
            self._seen += 1  # `a[key] += b` has just written to this view
        if isinstance(key, Tensor) and key.dtype == bool and key.shape == self.shape:
            self._become(np.where(key, float(value), self))
            return
        keys = self._each_axis(key)
        if not all(isinstance(part, slice) for part in keys):
            raise TypeError("it assigns to scattered cells")
        cut = [axis for axis, part in enumerate(keys) if part != slice(None)] or [0]
        start, stop, step = keys[cut[0]].indices(self.shape[cut[0]])
        if len(cut) > 1 or step != 1:
            raise TypeError("it assigns to scattered cells")
        place = self[key]
        if not (isinstance(value, Tensor) and value.shape == place.shape):
            value = np.zeros_like(place) + value
        before = [self._slice(cut[0], slice(start))] if start else []
        after = [self._slice(cut[0], slice(stop, None))] if stop < self.shape[cut[0]] else []
        self._become(np.concatenate([*before, value, *after], axis=cut[0]))

    def _each_axis(self, key: Any) -> list[Any]:
        keys = list(key) if isinstance(key, tuple) else [key]
        dots = next((i for i, part in enumerate(keys) if part is ...), len(keys))
        n_named = sum(part is not None and part is not ... for part in keys)
        return [*keys[:dots], *[slice(None)] * (self.ndim - n_named), *keys[dots + 1 :]]

    def _slice(self, axis: int, part: slice) -> "Tensor":
        kept = range(self.shape[axis])[part]
        if part == slice(None) or (kept and kept == range(self.shape[axis])):
            return self
        if not kept:
            raise TypeError("it takes a slice of the rows, or an empty one")
        shape = (*self.shape[:axis], len(kept), *self.shape[axis + 1 :])
        ends = [kept.start], [kept.stop if kept.stop >= 0 else -_END]
        return self.op("Slice", self, *ends, [axis], [kept.step], shape=shape)

    def _view(self, result: "Tensor") -> "Tensor":
        result._writes, result._seen = self._writes, self._seen
        return result

    def _become(self, result: Any) -> "Tensor":
        self._name = result.astype(self.dtype).name
        self._writes.append(self)
        self._seen = len(self._writes)
        return self


#: A tensor; or a plain array, where nothing depends on the rows. NumPy's functions take either.
Array: TypeAlias = Any


def take(source: Any, positions: Any, axis: int = 0) -> Any:
    """Give `numpy.take`, for which NumPy does not look at what the positions are."""
    if not isinstance(positions, Tensor):
        positions = np.asarray(positions, np.int64)
        if not isinstance(source, Tensor):
            return source.take(positions, axis)
        if np.array_equal(positions, np.arange(source.shape[axis] or -1)):
            return source.copy()
        positions = positions.astype(np.int32)
    elif positions.dtype == bool:
        raise TypeError("it selects some of the rows")
    axis = normalize_axis_index(axis, source.ndim)
    shape = (*source.shape[:axis], *positions.shape, *source.shape[axis + 1 :])
    inputs = source, positions
    return tensor_among(inputs).op("Gather", *inputs, shape=shape, dtype=source.dtype, axis=axis)


def tensor_among(inputs: Sequence[Any]) -> Tensor:
    return next(x for x in inputs if isinstance(x, Tensor))
