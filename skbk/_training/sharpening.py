"""Setting how strongly tied columns count as evidence.

Many columns that share a table, such as pixels, are seldom as alike or as independent as the tie
says. P(x) then gets the table's proportions right and the strength of its evidence wrong, and it
swamps the labels, since every cell informs it. Letting the labels move each entry would fit the
quirks of the training noise. So they get one number, the *sharpness*: an exponent on the table.
"""

import functools
import math

import numpy as np

from skbk._network.kinds.plain import PlainGroup
from skbk._training.objective import Objective
from skbk._training.weighing import weighed

#: The logs of the exponents that are tried, in standard deviations of their prior.
_STEPS = np.linspace(-1.5, 1.5, 21).tolist()
#: The least log-probability that a label counts with, or one odd row would blunt all the others.
_WORST_MISS = -2.0


def tied_columns(objective: Objective) -> list[str]:
    """Name the columns whose plain, unknown table is that of the first of several."""
    parameters, columns = objective.parameters, set(objective.outline.features.columns)
    return [
        name
        for name, *others in parameters.network.ties
        if name in objective.decisive
        and columns.issuperset([name, *others])
        and isinstance(parameters.parts[parameters.places[name][0]].group, PlainGroup)
        and not parameters.network[name].knowledge.given
    ]


def sharpened(objective: Objective, weights: np.ndarray, sharpness: float) -> np.ndarray:
    """Raise the tables of tied columns to a power. Their weights are logits."""
    marks = objective.parameters.weights_of(tied_columns(objective))
    return np.where(marks, sharpness * weights, weights)


def choose_sharpness(objective: Objective, weights: np.ndarray) -> float:
    """Find the power that predicts the labels best."""
    if not (names := tied_columns(objective)):
        return 1.0
    # The log of the exponent has a normal prior, whose spread grows with the size of the tie.
    largest = max(len(tie) for tie in objective.parameters.network.ties if tie[0] in names)
    spread = math.log10(largest) / 2

    weighted = weighed(objective, weights, objective.generative_weight)

    @functools.cache
    def loss(step: int) -> float:
        z = _STEPS[step]
        trial = sharpened(objective, weights, math.exp(z * spread))
        return z**2 / 2 - weighted.total(_fit_of_labels, objective.parameters.numbers(trial[None]))

    # Every fifth step is tried, and then ever closer neighbours of the best.
    steps = range(len(_STEPS))
    best = min(steps[::5], key=loss)
    for reach in (2, 1):
        best = min((step for step in (best - reach, best, best + reach) if step in steps), key=loss)
    return math.exp(spread * _STEPS[best])


def _fit_of_labels(objective: Objective, numbers: np.ndarray) -> float:
    logs = objective.of_labels(
        objective.predictions.logs(numbers, objective.n_threads, rough=True)[0]
    )
    return objective.examples.weights @ np.maximum(logs, _WORST_MISS)
