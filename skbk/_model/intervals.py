"""Asking a question of every draw, for an interval around its answer."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self
from weakref import WeakKeyDictionary

import numpy as np

from skbk._base.estimator import check_number
from skbk._base.messages import abridged, warn
from skbk._data.labels import Target
from skbk._inference.evidence import Evidence
from skbk._inference.inference import Inference
from skbk._model.draws import Draws
from skbk._model.model import Model
from skbk._model.predictor import Question

#: The most answers of draws that a worker holds at once: 32 MB.
_MAX_NUMBERS = 2**22
#: At any level, reaching 0 or 1 adds no more than this share to an interval.
_MAX_REACH = 0.02

#: The draws, ready to be asked, for as long as the model that they vary lives.
_prepared: WeakKeyDictionary[Inference, list[Inference]] = WeakKeyDictionary()


def check_draws(model: Model, level: float) -> Draws:
    """Give a model's draws, or say how to get some."""
    check_number(level, "level", min_val=0, max_val=1, include_boundaries="neither")
    if model.draws is None:
        raise ValueError(
            "An interval needs draws from the posterior, and this model has none. Fit an estimator "
            "with n_draws=200, say, and ask the estimator, not its network_."
        )
    if model.draws.n_draws < (least := fewest_draws(level)):
        raise ValueError(
            f"A {100 * level:g}% interval needs at least {least} draws, and this model has "
            f"{model.draws.n_draws}. Raise n_draws, or lower the level."
        )
    return model.draws


def fewest_draws(level: float) -> int:
    """Count the draws that a level needs: the whole range of n holds (n - 1) / (n + 1)."""
    return math.ceil(round((1 + level) / (1 - level), 6))


def central(drawn: np.ndarray, level: float) -> np.ndarray:
    """Give the two ends of central intervals along the first axis, which may hold infinities.

    On average n draws cut their distribution into n + 1 equal parts. By NumPy's default quantiles,
    a 90% interval from 100 draws would hold 88%.
    """
    places = np.array([1 - level, 1 + level]) / 2 * (len(drawn) + 1) - 1
    places = places.clip(0, len(drawn) - 1)
    ordered, shares = np.sort(drawn, axis=0), (places % 1).reshape(2, *[1] * (drawn.ndim - 1))
    below, above = ordered[np.floor(places).astype(int)], ordered[np.ceil(places).astype(int)]
    with np.errstate(invalid="ignore"):
        return np.where(np.isinf(below), below, below + shares * (above - below))


def to_boundary(ends: np.ndarray, drawn: np.ndarray, level: float) -> np.ndarray:
    """Extend central intervals of probabilities to 0 or 1, where the draws pile up there.

    No draw is exactly 0, so a central interval would shut out the very value that the rows favour
    most. Draws pile up if the ends are further apart, as a ratio, than those of an exponential
    density, the steepest gamma density that is finite at 0. For counted rows this is the usual
    rule of Jeffreys intervals: they start at 0 if the event was never seen.
    """
    tail = (1 - level) / 2
    ratio = min(np.log1p(-tail) / np.log(tail), _MAX_REACH)

    def piled(least: np.ndarray, near: np.ndarray, far: np.ndarray) -> np.ndarray:
        # Draws that stop short of 0 have met a bound, which the interval must keep.
        return (near < ratio * far) & (least <= near / 2)

    low, high = ends
    down, up = piled(drawn.min(axis=0), low, high), piled(1 - drawn.max(axis=0), 1 - high, 1 - low)
    return np.array([np.where(down, 0.0, low), np.where(up, 1.0, high)])


class Ensemble(NamedTuple):
    """The draws of a model, which share its structure and its circuits.

    `probabilities` says which answers are probabilities: all, none, or a mark for each.
    """

    draws: list[Inference]
    level: float
    unanchored: tuple[str, ...]
    probabilities: bool | np.ndarray = False

    @classmethod
    def of(cls, model: Model, inference: Inference, level: float) -> Self:
        """Put the draws into `inference`, which is one of the model's, unless that was done."""
        draws = check_draws(model, level)
        if inference not in _prepared:
            estimates = map(draws.estimates, range(draws.n_draws))
            _prepared[inference] = list(map(inference.with_estimates, estimates))
        return cls(_prepared[inference], level, model.unanchored)

    def answer(
        self, question: Question, inference: Inference, evidence: Evidence
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """Give a question's first array, and then the low and the high ends of its intervals."""
        (estimate, *_), log_evidence = question(inference, evidence)
        if log_evidence.min() == -np.inf:
            return [], log_evidence
        return [estimate, *self.ends(question, evidence, len(estimate))], log_evidence

    def ends(self, question: Question, evidence: Evidence, n_answers: int) -> np.ndarray:
        """Give intervals, of shape (2, n_answers, n_rows), for a question's first array."""
        self._check_findings(evidence)
        ends = np.empty((2, n_answers, evidence.n_rows))
        size = max(_MAX_NUMBERS // (len(self.draws) * max(n_answers, 1)), 1)
        for start in range(0, evidence.n_rows, size):
            block = evidence.take(slice(start, start + size))
            drawn = np.empty((len(self.draws), n_answers, block.n_rows))
            for answers, draw in zip(drawn, self.draws):
                answers[:] = question(draw, block)[0][0]
            found = central(drawn, self.level)
            if np.any(self.probabilities):
                marks = np.reshape(self.probabilities, (-1, 1))
                found = np.where(marks, to_boundary(found, drawn, self.level), found)
            ends[..., start : start + size] = found
        return ends

    def _check_findings(self, evidence: Evidence) -> None:
        found = zip(evidence.columns, evidence.codes)
        if loose := [name for name, codes in found if name in self.unanchored and codes.max() >= 0]:
            warn(
                f"X has findings on {abridged(loose)}, whose states nothing anchors, so they may "
                "mean something else in each draw, and the intervals of those rows are unreliable. "
                "Empty those cells, or anchor the states with a sign, a prior or some labels."
            )


def prediction_intervals(
    model: Model, table: Any, level: float, n_jobs: int | None
) -> list[np.ndarray]:
    """Give each target's central interval, of shape (2, n_rows, n_classes)."""
    predictor, targets = model.predictor, model.task.targets
    ensemble = Ensemble.of(model, predictor.inference, level)._replace(probabilities=True)
    question = functools.partial(ensemble.answer, functools.partial(_probabilities, targets))
    predictor = predictor._replace(cost=predictor.cost * len(ensemble.draws))
    ends = np.array(predictor.answer(question, table, n_jobs)[1:])
    return np.split(ends, np.cumsum([len(target.states) for target in targets[:-1]]), axis=-1)


def _probabilities(
    targets: Sequence[Target], inference: Inference, evidence: Evidence
) -> tuple[list[np.ndarray], np.ndarray]:
    found, totals = zip(*(inference.predict(evidence, t.name, t.states, False) for t in targets))
    return [np.concatenate(found)], functools.reduce(np.minimum, totals)
