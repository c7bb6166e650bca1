"""EM for many starts at once, hastened by leaps along the path that two steps trace.

The leap is that of Varadhan and Roland's squared extrapolation. It needs no curvature and no line
search, so all the starts move in step and share each call.
"""

from typing import TypeGuard

import numpy as np

from skbk._network.kinds.plain import PlainGroup
from skbk._training.likelihood import Statistics
from skbk._training.objective import Objective
from skbk._training.sequences import SequenceTerm

#: A path that hardly bends would call for an endless leap, so its length is bounded.
_LONGEST = 8.0


def suits_em(objective: Objective) -> bool:
    """Say whether a step of EM moves all the weights, and never downhill."""
    parameters, with_peaks = objective.parameters, _has_expectations(objective.circuits[0])
    groups = (part.group for part in parameters.parts)
    solved = all(isinstance(g, PlainGroup) or (with_peaks and g.has_peak) for g in groups)
    return solved and objective.generative_weight == 1 and not parameters.structure.constraints


def leap(
    objective: Objective, weights: np.ndarray, n_leaps: int, least_gain: float
) -> tuple[np.ndarray, np.ndarray]:
    """Climb from each row of `weights`, if the objective `suits_em`, while any gains enough.

    Gives the objective as it last stood for each, and the weights one step further.
    """
    values, weights, _ = _step(objective, weights)
    for _ in range(n_leaps):
        before, first, _ = _step(objective, weights)
        values, second, counts = _step(objective, first)
        speed, bend = first - weights, second - 2 * first + weights
        # Entries that no row uses drift for ever, and must not set the pace.
        fast, bent = ((counts * each**2).sum(axis=1, keepdims=True) for each in (speed, bend))
        length = np.sqrt(fast / np.maximum(bent, 1e-300)).clip(1, _LONGEST)
        reached, beyond, _ = _step(objective, weights + 2 * length * speed + length**2 * bend)
        higher = reached >= values
        values = np.where(higher, reached, values)
        weights = np.where(higher[:, None], beyond, second)
        if (values - before).max() < least_gain:
            break
    return values, weights


def _step(objective: Objective, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give the objective at each row of weights, the next weights, and the counts behind them."""
    parameters, term = objective.parameters, objective.circuits[0]
    numbers = parameters.numbers(weights)
    if _has_expectations(term):
        values, statistics = term.expectations(numbers)
    else:
        values, slopes = term(numbers)
        statistics = Statistics(np.maximum(numbers * slopes, 0), {})
    following, counts = np.empty_like(weights), np.zeros_like(weights)
    for i, (group, _, part, span, _) in enumerate(parameters.parts):
        if group.has_peak:
            posterior = objective.surrogate(statistics._replace(counts=np.zeros(1))).only(i)
            following[:, part] = group.peak(posterior, weights[:, part])
            values += sum(prior(weights[:, part])[0] for prior in objective.imagined.priors[i])
        else:
            imagined = objective.imagined.counts
            counts[:, part] = imagined + statistics.counts
            following[:, part] = group.maximise(weights[:, part], counts[:, part])
            values += np.log(numbers[:, span]) @ imagined
    return values, following, counts


def _has_expectations(term: object) -> TypeGuard[SequenceTerm]:
    return isinstance(term, SequenceTerm) and not term.pieces
