"""Fully connected layers and the softmax loss, on arrays with one row per sample."""

import math
from typing import Any

import numpy as np
from autograd.extend import defvjp, primitive

from skbk._circuit.jit import kernel
from skbk._neural.layer import Backward, layer


@layer
def dense(weights: np.ndarray, inputs: np.ndarray, squash: bool) -> tuple[np.ndarray, Backward]:
    """Multiply by `weights`, whose last row is the bias; with `squash`, apply the logistic."""
    matrix = weights[:-1]
    outputs = inputs.dot(matrix)
    outputs += weights[-1]
    if squash:
        logistic(outputs.ravel())

    def backward(gradient: np.ndarray, to_inputs: bool) -> tuple[np.ndarray, np.ndarray | None]:
        if squash:
            gradient = gradient * outputs * (1 - outputs)
        of_weights = np.empty_like(weights)
        inputs.T.dot(gradient, out=of_weights[:-1])
        gradient.sum(axis=0, out=of_weights[-1])
        return of_weights, gradient.dot(matrix.T) if to_inputs else None

    return outputs, backward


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
