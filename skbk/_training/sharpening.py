"""Setting how strongly tied columns count as evidence.

Many columns that share a table, such as pixels, are seldom as alike or as independent as the tie
says. P(x) then gets the table's proportions right and the strength of its evidence wrong, and it
swamps the labels, since every cell informs it. Letting the labels move each entry would fit the
quirks of the training noise. So they get one number: an exponent on the table.
"""

import math

import numpy as np
from scipy.optimize import minimize_scalar

from skbk._training.objective import Objective


def sharpened(objective: Objective, weights: np.ndarray) -> np.ndarray:
    """Raise the unknown tables of tied columns to the power that predicts the labels best."""
    parameters, columns = objective.parameters, set(objective.examples.features.columns)
    # The log of the exponent has a normal prior, whose spread grows with the size of the tie.
    spread = np.zeros(len(weights))
    for leader, *others in parameters.network.ties:
        if leader in parameters.room and leader in objective.decisive and leader in columns:
            spread[parameters.tables[leader]] = math.log10(1 + len(others)) / 2
    if not spread.any():
        return weights
    conditional = objective.replace(generative_weight=0.0)

    def loss(z: float) -> float:
        return conditional.loss_and_gradient(weights * np.exp(z * spread), 0.0)[0] + z**2 / 2

    return weights * np.exp(
        spread * minimize_scalar(loss, bounds=(-1.5, 1.5), options={"xatol": 0.03}).x
    )
