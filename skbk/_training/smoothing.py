"""How much to smooth the unknown tables of hidden variables: letting held-out rows choose.

No rows show such tables directly. If they are nearly functions, as in a machine, smoothing blurs
them; if they are noisy, as in a body, hidden states are free to fit chance. So they all share one
pseudo-count, which is itself learned. What it has beyond `alpha` is spread by `prior.pooling`.
"""

import math

import numpy as np
from scipy.special import softmax

from skbk._training.folds import folds_of
from skbk._training.objective import Objective
from skbk._training.prior import pooling
from skbk._training.quasi_newton import em_step, quasi_newton
from skbk._training.shards import Rows, total_weight
from skbk._training.starts import best_start
from skbk._training.weighing import trials_are_dear

#: The multiples of `alpha` that are tried, outwards from 1. Each trial goes on from the one before.
_LOWER, _HIGHER = (0.5, 0.25), (2.0, 8.0)
#: The sd of the multiple's log before any row, so that a few held-out rows cannot carry it far.
_SPREAD = math.log(2)
#: The random starts in each fold, and the iterations and tolerance of each trial. They are few,
#: since trials need only rank the multiples, and together should cost about as much as the fit.
_N_STARTS, _TRIAL = 2, (10, 0.1)
#: The weight of held-out P(x) beside P(y | x). It is less to the point, but much less noisy.
_EVIDENCE_WEIGHT = 0.25
#: One confident miss among a few held-out rows must not decide.
_WORST_MISS = -5.0
#: With this many rows for each of their weights, smoothing matters too little to pay for trials.
_PLENTY = 15


def choose_hidden_alpha(objective: Objective, rng: np.random.Generator) -> float:
    """Choose the pseudo-count. Each fold has starts of its own, which have not seen its rows."""
    alpha, rows = objective.prior.alpha, objective.rows
    if total_weight(rows) > _PLENTY * objective.parameters.weights_of(objective.hidden).sum():
        return alpha
    if trials_are_dear(objective):
        # Most moves between such states never happen, and imagined ones would blur their order.
        return alpha * _LOWER[-1]
    folds = [
        (_on(objective, kept), objective.replace(rows=held_out))
        for kept, held_out in folds_of(rows, objective.circuits[0].plan.n_products)
    ]

    def tried(factor: float, points: list[np.ndarray]) -> tuple[float, list[np.ndarray]]:
        score, ends = -((math.log(factor) / _SPREAD) ** 2) / 2, []
        for (kept, test), point in zip(folds, points):
            trial = kept.replace(hidden_alpha=factor * alpha)
            ends.append(quasi_newton(trial, em_step(trial, point), *_TRIAL).weights)
            score += test.total(_held_out_score, test.parameters.numbers(ends[-1][None]))
        return score, ends

    usual = tried(1.0, [best_start(kept, _N_STARTS, rng, None, False) for kept, _ in folds])
    scores = {1.0: usual[0]}
    for factors in (_LOWER, _HIGHER):
        last, points = usual
        for factor in factors:
            scores[factor], points = tried(factor, points)
            if scores[factor] <= last:
                break
            last = scores[factor]
    # Scores that are close differ by chance, so each multiple counts by its probability.
    factor = np.exp(softmax(list(scores.values())) @ np.log(list(scores)))
    return alpha * float(f"{factor:.2g}")


def _held_out_score(test: Objective, numbers: np.ndarray) -> float:
    logs = test.predictions.logs(numbers, test.n_threads, rough=True)[0]
    of_labels = np.maximum(test.of_labels(logs), _WORST_MISS)
    return test.examples.weights @ (of_labels + _EVIDENCE_WEIGHT * logs[-1])


def _on(objective: Objective, rows: Rows) -> Objective:
    """Give the objective on some rows, with a prior that knows nothing of the others."""
    pooled = pooling(objective.parameters, rows, objective.memory, objective.hidden)
    return objective.replace(rows=rows, pooled=pooled)
