"""A stack's forward pass in plain NumPy, which an export can trace."""

from typing import Any

import numpy as np

from skbk._layers.pooling import BIAS, GAIN, SHIFT
from skbk._layers.stack import Stack


def plain_outputs(stack: Stack, weights: np.ndarray, inputs: Any) -> Any:
    """Give what the stack gives for flat rows without dropout, all in double precision."""
    if stack.stages:
        maps, single = (
            inputs.reshape(-1, *stack.input_shape),
            weights.astype(np.float32) * np.ones(1),
        )
        for stage in stack.stages.stages:
            channels = stage.channels.of(single)
            maps = _convolved(maps, stage.filters.of(single)) + channels[BIAS]
            maps = _pooled(np.maximum(maps * channels[GAIN] + channels[SHIFT], 0.0))
        inputs = maps.reshape(-1, np.prod(maps.shape[1:]))
    above = weights[stack.size - stack.layers[-1].stop :]
    for layer in stack.layers:
        inputs = inputs @ layer.of(above)[:-1] + layer.of(above)[-1]
        inputs = inputs if layer is stack.layers[-1] else _logistic(inputs)
    return inputs


def _convolved(maps: Any, filters: np.ndarray) -> Any:
    (_, height, width, _), (tall, wide, _, n_filters) = maps.shape, filters.shape
    margins = [((side - 1) // 2, side // 2) for side in (tall, wide)]
    padded = np.pad(maps, [(0, 0), *margins, (0, 0)])
    patches = [padded[:, i : i + height, j : j + width] for i, j in np.ndindex(tall, wide)]
    return np.concatenate(patches, axis=3) @ filters.reshape(-1, n_filters)


def _pooled(maps: Any) -> Any:
    """Take the greatest in each 2x2 window, of numbers that are not negative."""
    maps = np.pad(maps, [(0, 0), (0, maps.shape[1] % 2), (0, maps.shape[2] % 2), (0, 0)])
    maps = np.maximum(maps[:, ::2], maps[:, 1::2])
    return np.maximum(maps[:, :, ::2], maps[:, :, 1::2])


def _logistic(values: Any) -> Any:
    """Give `dense.logistic`, whose series is further from the true function than rounding is."""
    x, power = np.clip(values, -20.0, 20.0) / -32, 1.0
    for order in range(7, 0, -1):
        power = 1 + power * (x / order)
    for _ in range(5):
        power = power * power
    return 1 / (1 + power)
