"""Starts for a model in which each class has hidden states of its own.

Its likelihood is a sum over the classes, each with its own weights and its own peaks. One start is
seldom good for all of them, so each class keeps the start that suits its own rows.
"""

import copy

import numpy as np

from skbk._base.parallel import starmap
from skbk._network.kinds.group import Score
from skbk._training.objective import LogPosterior, Objective
from skbk._training.quasi_newton import em_step

#: The steps of EM after which starts are compared. By then the states have found their places.
_N_STEPS = 16


def best_of_each_class(
    objective: Objective, starts: list[np.ndarray], n_jobs: int | None
) -> np.ndarray:
    """Take the weights that one class alone informs from the start that is best for that class."""
    runs = list(starmap(_settle, ((objective, start) for start in starts), n_jobs))
    ends, scores = (np.array(found) for found in zip(*runs))
    owners = _owners(objective, starts[0])
    best = np.where(owners < 0, scores.sum(axis=1).argmax(), scores.argmax(axis=0)[owners])
    return ends[best, np.arange(len(best))]


def _owners(objective: Objective, weights: np.ndarray) -> np.ndarray:
    """Give the one class whose rows bear on each weight, or -1, finding it bit by bit."""
    labels, nothing = objective.examples.labels, [list[Score]()] * len(objective.parameters.parts)

    def informed(rows: np.ndarray) -> np.ndarray:
        term = copy.copy(objective.circuits[0])
        term.seeds = term.seeds * rows
        slope = LogPosterior(objective.parameters, nothing, nothing, [term])(weights[None])[1][0]
        # A row sends exactly nothing to the other classes, so even the least slope counts.
        return np.abs(slope) > 0

    owners, alone = np.zeros(len(weights), int), np.ones(len(weights), bool)
    for bit in 2 ** np.arange(int(labels.max()).bit_length()):
        by_those_with, by_the_others = informed(labels & bit > 0), informed(labels & bit == 0)
        owners += bit * by_those_with
        alone &= by_those_with != by_the_others
    return np.where(alone & (owners <= labels.max()), owners, -1)


def _settle(objective: Objective, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give where a start ends, and the log-likelihood of each class's rows there."""
    for _ in range(_N_STEPS):
        weights = em_step(objective, weights)
    logs = objective.examples.weights * objective.row_log_likelihoods(weights)
    return weights, np.bincount(objective.examples.labels, logs)
