"""Questions about continuous targets: their means, their spreads and intervals.

The mean is that of the network that predicts. The spread of a new value is that of all the draws
together, so that it grows where the rows left the model unsure.
"""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from skbk._base.estimator import check_number
from skbk._inference import continuous
from skbk._inference.continuous import Mixture
from skbk._inference.evidence import Evidence
from skbk._inference.findings import including
from skbk._inference.inference import Inference
from skbk._model.intervals import Ensemble
from skbk._model.model import Model

#: Where a row's posterior has more normal components than this, as a numerical integral gives it,
#: the draws are too costly. The network's own sds hold their spread on the average row.
FEW_COMPONENTS = 8
#: Each draw gives a new value a smooth distribution, so few of them make a good mixture.
_ENOUGH_DRAWS = 50

_prepared: WeakKeyDictionary[Model, list[Inference]] = WeakKeyDictionary()


def means(model: Model, table: Any, n_jobs: int | None, verbose: int | bool) -> np.ndarray:
    """Give the posterior mean of each target, of shape (n_rows, n_targets)."""
    question = functools.partial(_means, _names(model))
    return model.predictor.answer(question, table, n_jobs, verbose)[0]


def spreads(model: Model, table: Any, n_jobs: int | None) -> np.ndarray:
    """Give the standard deviation of a new value, in the same shape."""
    return _describe(model, _spread, table, n_jobs)[..., 0]


def value_intervals(model: Model, table: Any, level: float, n_jobs: int | None) -> np.ndarray:
    """Give central intervals for a new value, of shape (2, n_rows, n_targets)."""
    check_number(level, "level", min_val=0, max_val=1, include_boundaries="neither")
    return np.moveaxis(_describe(model, functools.partial(_ends, level), table, n_jobs), -1, 0)


def mean_intervals(model: Model, table: Any, level: float, n_jobs: int | None) -> np.ndarray:
    """Give the same for the mean."""
    predictor = model.predictor
    ensemble = Ensemble.of(model, predictor.inference, level)
    question = functools.partial(ensemble.answer, functools.partial(_means, _names(model)))
    predictor = predictor._replace(cost=predictor.cost * len(ensemble.draws))
    return np.array(predictor.answer(question, table, n_jobs)[1:])


def _names(model: Model) -> list[str]:
    return [target.name for target in model.task.targets]


def _log_evidence(inference: Inference, evidence: Evidence) -> np.ndarray:
    """Give -inf for an impossible row. Only zeros, functions and constraints make one."""
    structure, network = inference.structure, inference.network
    slots = (slot for name in network.names for slot in structure.slots[name])
    strict = structure.constraints or any(node.knowledge.is_known_function for node in network)
    if strict or evidence.soft or not all(slot.possible.all() for slot in slots):
        return inference.log_likelihood(evidence)
    return np.zeros(1)


def _means(
    names: Sequence[str], inference: Inference, evidence: Evidence
) -> tuple[list[np.ndarray], np.ndarray]:
    if (logs := _log_evidence(inference, evidence)).min() == -np.inf:
        return [np.full((len(names), evidence.n_rows), np.nan)], logs
    found = np.empty((len(names), evidence.n_rows))
    for rows in _by_gaps(evidence):
        found[:, rows] = np.array(continuous.moments(inference, evidence.take(rows), names))[:, 0]
    return [found], logs


def _by_gaps(evidence: Evidence) -> list[np.ndarray]:
    """Set apart the rows that have every measurement, so that they pay for no others' gaps."""
    gappy = np.isnan(evidence.values).any(axis=0)
    return [np.flatnonzero(marks) for marks in (gappy, ~gappy) if marks.any()]


def _describe(
    model: Model, read: Callable[[Mixture], list[np.ndarray]], table: Any, n_jobs: int | None
) -> np.ndarray:
    """Give what `read` takes from each target's distribution, as (n_rows, n_targets, n_numbers)."""
    predictor, draws = model.predictor, some_draws(model)
    question = functools.partial(_of_new_values, _names(model), draws, read)
    predictor = predictor._replace(cost=predictor.cost * max(len(draws), 1))
    return predictor.answer(question, table, n_jobs)[0]


def some_draws(model: Model) -> list[Inference]:
    if model.draws is None:
        return []
    if model not in _prepared:
        chosen = range(0, model.draws.n_draws, max(model.draws.n_draws // _ENOUGH_DRAWS, 1))
        inference = model.predictor.inference
        _prepared[model] = [inference.with_estimates(model.draws.estimates(i)) for i in chosen]
    return _prepared[model]


def _of_new_values(
    names: Sequence[str],
    draws: Sequence[Inference],
    read: Callable[[Mixture], list[np.ndarray]],
    inference: Inference,
    evidence: Evidence,
) -> tuple[list[np.ndarray], np.ndarray]:
    if (logs := _log_evidence(inference, evidence)).min() == -np.inf:
        return [], logs
    parts, evidence, found = _by_gaps(evidence), including(inference.network, evidence, names), []
    for name in names:
        places, numbers = [], []
        for part in parts:
            for rows, mixture in _mixtures(name, draws, inference, evidence.take(part)):
                places.append(part[rows])
                numbers.append(read(mixture))
        found.append(np.hstack(numbers)[:, np.argsort(np.concatenate(places))])
    return [np.stack(found, axis=1)], logs


def _mixtures(
    name: str, draws: Sequence[Inference], inference: Inference, evidence: Evidence
) -> Iterator[tuple[np.ndarray, Mixture]]:
    """Yield some rows at a time, with the distribution of a new value in them."""
    every = np.arange(evidence.n_rows)
    for place, alone in continuous.mixtures(inference, evidence, name):
        simple = np.bincount(alone.rows) <= FEW_COMPONENTS * bool(draws)
        if len(rows := every[place][simple]):
            yield rows, _pooled(name, draws, evidence.take(rows))
        if len(rows := every[place][~simple]):
            kept, numbers = ~simple[alone.rows], np.cumsum(~simple) - 1
            owners, *others = (array[kept] for array in alone[1:])
            yield rows, Mixture(alone.warp, numbers[owners], *others)


def _pooled(name: str, draws: Sequence[Inference], evidence: Evidence) -> Mixture:
    parts = []
    for draw in draws:
        for place, found in continuous.mixtures(draw, evidence, name):
            warp, rows, weights, *normal = found
            parts.append((place.start + rows, weights / len(draws), *normal))
    return Mixture(warp, *map(np.concatenate, zip(*parts)))


def _ends(level: float, mixture: Mixture) -> list[np.ndarray]:
    return [mixture.quantile((1 + side * level) / 2) for side in (-1, 1)]


def _spread(mixture: Mixture) -> list[np.ndarray]:
    warp, rows, weights, *normal = mixture
    each, variances = warp.moments(*normal)
    apart = each - np.bincount(rows, weights * each)[rows]
    return [np.sqrt(np.bincount(rows, weights * (variances + np.square(apart))))]
