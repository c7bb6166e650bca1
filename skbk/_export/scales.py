"""The scales on which measurements are normal, for many measurements at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from skbk._export.tensor import take
from skbk._network.kinds.scores import Scores
from skbk._network.kinds.warp import Warp


class Scales:
    """Some scales, by number. Each method takes finite values, and the number of each one's scale.

    The numbers may be a tensor, and broadcast to the values.
    """

    def __init__(self, scales: Sequence[Warp | Scores]) -> None:
        self._sorts: list[tuple[np.ndarray, _Warps | _Scores]] = []
        bent = np.array([isinstance(scale, Warp) and scale.width > 0 for scale in scales])
        ranked = np.array([isinstance(scale, Scores) for scale in scales])
        for marks, sort in ((bent, _Warps), (ranked, _Scores)):
            if marks.any():
                # A scale of another sort has the place of the first of this one, and is not read.
                some: Any = [scales[i if it else int(marks.argmax())] for i, it in enumerate(marks)]
                self._sorts.append((marks, sort(some)))

    def __call__(self, values: Any, numbers: Any, inverse: bool = False) -> Any:
        found = values
        for marks, sort in self._sorts:
            moved = sort(values, numbers, inverse)
            found = moved if marks.all() else np.where(take(marks, numbers), moved, found)
        return found


class _Warps:
    def __init__(self, warps: Sequence[Warp]) -> None:
        self.fields = np.transpose(warps)

    def __call__(self, values: Any, numbers: Any, inverse: bool) -> Any:
        centre, width, shift, gain = (take(field, numbers) for field in self.fields)
        # A warp is a standard one between two changes of units.
        standard = Warp(0.0, 1.0, 0.0, 1.0)
        if inverse:
            return centre + width * standard.inverse((values - shift) / gain)
        return shift + gain * standard((values - centre) / width)


class _Scores:
    def __init__(self, scales: Sequence[Scores]) -> None:
        size = max(len(scale.values) for scale in scales)
        both = [np.pad(scale[:2], [(0, 0), (0, size - len(scale[0]))], "edge") for scale in scales]
        self.knots, self.tails = np.transpose(both, (1, 2, 0)), np.transpose([s[2] for s in scales])

    def __call__(self, values: Any, numbers: Any, inverse: bool) -> Any:
        x, y = self.knots[::-1] if inverse else self.knots
        widths = np.diff(x, axis=0)
        slopes = np.diff(y, axis=0) / np.where(widths > 0, widths, 1)
        starts, ends, slopes = (take(part, numbers, 1) for part in (x[:-1], x[1:], slopes))
        inside = ((np.clip(values, starts, ends) - starts) * slopes).sum(axis=0)
        beyond = values - np.clip(values, take(x[0], numbers), take(x[-1], numbers))
        tail = np.where(beyond < 0, *(take(side, numbers) for side in self.tails))
        far = (
            np.expm1(np.minimum(abs(beyond), 100)) * tail
            if inverse
            else np.log1p(abs(beyond) / tail)
        )
        return take(y[0], numbers) + inside + np.sign(beyond) * far
