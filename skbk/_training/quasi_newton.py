"""Full-batch training: L-BFGS in coordinates where each weight has a standard error of one."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from skbk._network.kinds.group import Score
from skbk._training import shards
from skbk._training.curvature import total_counts, whitening
from skbk._training.likelihood import Statistics
from skbk._training.objective import Objective

#: The curvature is measured anew after this many iterations, and four times as many from then on.
#: That of a rough start is soon out of date.
_FIRST_ROUND = 10
#: The steps that L-BFGS remembers. Only they show how weights of different nodes act together.
_HISTORY = 20


class Solution(NamedTuple):
    """Weights, the loss for each unit of row weight after each iteration, and why it ended."""

    weights: np.ndarray
    loss_curve: list[float]
    converged: bool
    validation_curve: list[float] | None = None


def em_step(
    objective: Objective, weights: np.ndarray, statistics: Statistics | None = None
) -> np.ndarray:
    """Fit the kinds that have a formula for it to the expected statistics."""
    statistics = statistics or objective.statistics(weights)
    counts, weights = total_counts(objective, statistics), weights.copy()
    for i, (group, _, part, numbers, _) in enumerate(objective.parameters.parts):
        if group.has_peak:
            weights[part] = group.peak(objective.surrogate(statistics).only(i), weights[part])
        elif (found := group.maximise(weights[part], counts[numbers])) is not None:
            weights[part] = found
    return weights


def quasi_newton(
    objective: Objective,
    weights: np.ndarray,
    max_iter: int,
    tol: float,
    free: np.ndarray | None = None,
    *,
    certain: Statistics | None = None,
    score: Score | None = None,
    on_iteration: Callable[[], object] = lambda: None,
) -> Solution:
    """Climb until no `free` weight is more than `tol` standard errors from where it is heading.

    With `certain`, climb the objective as it would be with those statistics; with `score`, climb
    that, in the objective's coordinates.
    """
    total_weight = shards.total_weight(objective.rows)
    climbed = score or (objective.surrogate(certain) if certain else objective.log_posterior)
    curve: list[float] = []

    def record(intermediate_result: OptimizeResult) -> None:
        curve.append(float(intermediate_result.fun) / total_weight)
        on_iteration()

    def loss(
        step: np.ndarray, origin: np.ndarray, steps: Any, back: Any
    ) -> tuple[float, np.ndarray]:
        (value,), (gradient,) = climbed((origin + steps @ step)[None])
        if not (np.isfinite(value) and np.isfinite(gradient).all()):
            # A wild trial step; a high, flat loss sends the line search back.
            return 1e300, np.zeros_like(step)
        return -value, -(back @ gradient)

    length = _FIRST_ROUND
    while (budget := min(length, max_iter - len(curve))) > 0:
        with np.errstate(all="ignore"):
            steps = whitening(objective, weights, certain or objective.statistics(weights), free)
            options = {"maxiter": budget, "maxcor": _HISTORY, "ftol": 0, "gtol": tol}
            origin = np.zeros(steps.shape[1])
            frame = weights, steps, steps.T
            result = minimize(
                loss, origin, frame, "L-BFGS-B", True, callback=record, options=options
            )
        if result.fun >= 1e300:
            raise ValueError(
                "The training objective is not finite. Check that continuous columns hold no "
                "extreme values, and that any kind of knowledge of your own gives finite tables."
            )
        weights, length = weights + steps @ result.x, 4 * _FIRST_ROUND
        # A long way from where the curvature was measured, the standard errors may be others.
        if result.nit < budget and np.abs(result.x).max() < 1:
            return Solution(weights, curve or [result.fun / total_weight], True)
    return Solution(weights, curve, False)
