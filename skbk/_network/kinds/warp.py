"""The scale on which a measurement is normal.

One family serves skew in either direction and heavy tails (Johnson's S_U, 1949). It is straight
within `width` of `centre` and logarithmic beyond, and unlike a logarithm it takes every number.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from skbk._network.kinds.records import read_numbers

#: Past this, the hyperbolic functions and their squares would overflow.
_MAX_ANGLE = 300.0
_CELLS_AT_ONCE = 2**13


class Warp(NamedTuple):
    """The map from x to ``shift + gain * asinh((x - centre) / width)``; to x if `width` is 0."""

    centre: float = 0.0
    width: float = 0.0
    shift: float = 0.0
    gain: float = 0.0

    @classmethod
    def through(cls, typical: float, centre: float, width: float) -> "Warp":
        """Give the warp that leaves a typical value as it is, and has the slope 1 there."""
        gain = np.hypot(width, typical - centre)
        shift = typical - gain * np.arcsinh((typical - centre) / width)
        return cls(*map(float, (centre, width, shift, gain)))

    def record(self, allowed: bool = True) -> dict[str, float] | bool | None:
        """Describe it for a file, with False if training must leave it straight."""
        return self._asdict() if self.width else None if allowed else False

    def __call__(self, values: np.ndarray) -> np.ndarray:
        if not self.width:
            return values
        return self.shift + self.gain * np.arcsinh((values - self.centre) / self.width)

    def inverse(self, warped: np.ndarray) -> np.ndarray:
        """Give the values in the user's units."""
        return self.centre + self.width * np.sinh(self._angle(warped)) if self.width else warped

    def log_slope(self, values: np.ndarray) -> np.ndarray | float:
        """Give what a log-density on this scale gains in the user's units."""
        return np.log(self.gain / np.hypot(self.width, values - self.centre)) if self.width else 0.0

    def moments(self, mean: np.ndarray, sd: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give the mean and variance, in the user's units, of what is normal on this scale."""
        if not self.width:
            return mean, np.square(sd)
        angle, spread = self._angle(mean), np.minimum(np.square(sd / self.gain), _MAX_ANGLE / 8)
        variance = np.expm1(spread) * (np.exp(spread) * np.cosh(2 * angle) + 1) / 2
        return (
            self.centre + self.width * np.exp(spread / 2) * np.sinh(angle),
            self.width**2 * variance,
        )

    def _angle(self, warped: np.ndarray) -> np.ndarray:
        return np.clip((warped - self.shift) / self.gain, -_MAX_ANGLE, _MAX_ANGLE)


STRAIGHT = Warp()


def warp_lines(warps: Sequence[Warp], values: np.ndarray, lines: Sequence[int]) -> np.ndarray:
    """Put some lines of `values` on their scales; give the sum of the filled cells' log-slopes."""
    total, size = np.zeros(values.shape[1]), _CELLS_AT_ONCE // values.shape[1] + 1
    for some in (slice(first, first + size) for first in range(0, len(lines), size)):
        centre, width, shift, gain = np.array(warps[some]).T[..., None]
        apart = (values[lines[some]] - centre) / width
        angles = np.arcsinh(apart)
        values[lines[some]] = shift + gain * angles
        # Where the square would overflow, the angle is the logarithm of twice the size.
        logs = np.log1p(np.square(np.clip(apart, -1e100, 1e100))) / 2
        logs = np.log(gain / width) - np.maximum(logs, np.abs(angles) - np.log(2))
        total += logs.sum(axis=0, where=~np.isnan(logs))
    return total


def read_warp(record: Any) -> Warp:
    """Undo `Warp.record`."""
    if not record:
        return STRAIGHT
    if isinstance(record, dict):
        warp = Warp(*(read_numbers(record, key, ()).item() for key in Warp._fields))
        if np.isfinite(warp).all() and warp.width > 0 and warp.gain > 0:
            return warp
    raise ValueError(
        f"A warp needs a centre and a shift, and a width and a gain above zero; got {record!r}."
    )
