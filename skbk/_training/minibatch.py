"""Training a circuit with Adam, stopped on held-out rows, as in Chen, Choi and Darwiche."""

from collections.abc import Callable
from typing import Any

import numpy as np

from skbk._training.adam import adam, polynomial_decay
from skbk._training.examples import Examples
from skbk._training.objective import Objective
from skbk._training.quasi_newton import Solution

#: From the weights to a loss and its gradient.
Loss = Callable[[np.ndarray], tuple[float, np.ndarray]]

#: An epoch must lower the loss of a row by this much to count as progress.
_LEAST_GAIN = 1e-4
#: What "auto" stands for, as in the paper.
BATCH_SIZE = 32


def batch_loss(
    objective: Objective, batch: Examples, share: float, total: float, free: Any = True
) -> Loss:
    """Prepare minus the objective for each row of a batch, and its gradient.

    The batch is a `share` of some rows whose weights come to `total`.
    """
    posterior = objective.replace(examples=batch).circuit_posterior.replace(share=share)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        (value,), (slope,) = posterior(weights[None])
        return -value / (share * total), slope * (free / (-share * total))

    return loss


def descend(
    objective: Objective,
    weights: np.ndarray,
    free: np.ndarray,
    rng: np.random.Generator,
    *,
    max_iter: int,
    batch_size: int | str,
    learning_rate: float,
    validation_fraction: float,
    patience: int,
    verbose: int | bool,
) -> Solution:
    """Run Adam on the `free` weights, its rate falling to a tenth over the first 100 steps."""
    examples = objective.examples
    labelled = rng.permutation(np.flatnonzero(examples.labels >= 0))
    held_out = labelled[: int(validation_fraction * len(labelled))]
    training = examples.take(np.setdiff1d(np.arange(len(examples.labels)), held_out))
    validation = objective.replace(examples=examples.take(held_out))

    def validation_loss(weights: np.ndarray) -> float:
        logs = validation.predictions.logs(objective.parameters.numbers(weights[None]))[0]
        return -np.average(validation.of_labels(logs), weights=validation.examples.weights)

    n_rows, total = len(training.labels), training.weights.sum()

    def loss(weights: np.ndarray, rows: np.ndarray) -> tuple[float, np.ndarray]:
        return batch_loss(objective, training.take(rows), len(rows) / n_rows, total, free)(weights)

    result = adam(
        loss,
        weights,
        n_rows,
        schedule=polynomial_decay(learning_rate, learning_rate / 10, n_steps=100, power=3),
        batch_size=BATCH_SIZE if isinstance(batch_size, str) else batch_size,
        max_iter=max_iter,
        rng=rng,
        validation_loss=validation_loss if len(held_out) else None,
        patience=patience,
        tol=_LEAST_GAIN,
        verbose=verbose,
    )
    return Solution(
        np.where(free, result.weights, weights),
        result.loss_curve,
        result.converged,
        result.validation_curve or None,
    )
