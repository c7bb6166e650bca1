"""Fully connected layers and the softmax loss, on arrays with one row per sample."""

import math
from typing import Any

import numpy as np
from autograd.extend import defvjp, primitive

from skbk._base.jit import kernel
from skbk._layers.layer import Backward, Gradients, layer


def run_dense(
    arrays: list[np.ndarray], inputs: np.ndarray, squash_last: bool
) -> tuple[np.ndarray, Backward]:
    """Run a stack of layers, each an array whose last row is the bias.

    The logistic function follows every layer but the last, and with `squash_last` that one too.
    """
    n_squashed = len(arrays) - 1 + squash_last
    units = [inputs]
    for depth, weights in enumerate(arrays):
        units.append(units[-1].dot(weights[:-1]))
        _activate(units[-1], weights, depth < n_squashed)

    def backward(gradient: Any, to_inputs: bool) -> Gradients:
        of_arrays = [np.zeros(weights.shape, weights.dtype) for weights in arrays]
        gradient = gradient.copy()
        for depth in reversed(range(len(arrays))):
            _deactivate(gradient, units[depth + 1], of_arrays[depth], depth < n_squashed)
            units[depth].T.dot(gradient, out=of_arrays[depth][:-1])
            gradient = gradient.dot(arrays[depth][:-1].T) if depth or to_inputs else None
        return of_arrays, gradient

    return units[-1], backward


dense = layer(run_dense)


@kernel
def _activate(units: np.ndarray, weights: np.ndarray, squash: bool) -> None:
    """Add the bias, and perhaps apply the logistic function, in place."""
    for row in range(units.shape[0]):
        for k in range(units.shape[1]):
            units[row, k] += weights[-1, k]
    if squash:
        logistic(units.reshape(units.size))


@kernel
def _deactivate(
    gradient: np.ndarray, units: np.ndarray, of_weights: np.ndarray, squash: bool
) -> None:
    """Carry `gradient`, in place, back through `_activate`, and add up that of the bias."""
    for row in range(units.shape[0]):
        for k in range(units.shape[1]):
            if squash:
                gradient[row, k] *= units[row, k] - units[row, k] * units[row, k]
            of_weights[-1, k] += gradient[row, k]


@kernel
def logistic(values: np.ndarray) -> None:
    """Replace each x of a flat array by 1 / (1 + exp(-x)), to within 3e-6."""
    real = values.dtype.type
    for i in range(len(values)):
        # numba cannot vectorise exp, so use its series for exp(-x / 32) and square five times.
        x = min(max(values[i], real(-20)), real(20)) * real(-1 / 32)
        power = real(1)
        for order in range(7, 0, -1):
            power = real(1) + power * x * real(1 / order)
        for _ in range(5):
            power *= power
        values[i] = real(1) / (real(1) + power)


def cross_entropy(logits: Any, labels: np.ndarray) -> Any:
    """Average, over the rows, minus the log of the softmax at each row's label."""
    return _cross_entropy(logits, labels, np.empty(logits.shape, logits.dtype))


@primitive
def _cross_entropy(logits: np.ndarray, labels: np.ndarray, slopes: np.ndarray) -> float:
    return _softmax_loss(logits, labels, slopes)


defvjp(_cross_entropy, lambda loss, logits, labels, slopes: lambda scale: slopes * float(scale))


@kernel
def _softmax_loss(logits: np.ndarray, labels: np.ndarray, slopes: np.ndarray) -> float:
    """Return the loss, and write its gradient to `slopes`."""
    n_rows, n_classes = logits.shape
    loss = 0.0
    for row in range(n_rows):
        peak = logits[row, 0]
        for k in range(n_classes):
            peak = max(peak, logits[row, k])
        mass = 0.0
        for k in range(n_classes):
            slopes[row, k] = math.exp(logits[row, k] - peak)
            mass += slopes[row, k]
        for k in range(n_classes):
            slopes[row, k] = (slopes[row, k] / mass - (k == labels[row])) / n_rows
        loss += math.log(mass) + peak - logits[row, labels[row]]
    return loss / n_rows
