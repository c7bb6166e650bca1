"""What each finding did to a prediction."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logsumexp

from skbk._compiler import estimate_cost
from skbk._inference.continuous import moments
from skbk._inference.evidence import Evidence
from skbk._inference.findings import copies, filled, owners, without
from skbk._inference.inference import Inference
from skbk._inference.lone_gaps import LoneGaps
from skbk._inference.sweep import Sweep
from skbk._network import State

#: Past this many products a row, findings are left out column by column, so that the other
#: columns can still be indexed.
_COSTLY = 1_000_000


class Prediction(NamedTuple):
    """A target, its classes' positions and labels, and which to follow; None for the likeliest.

    A continuous target has no classes, and what is predicted is its posterior mean.
    """

    target: str
    classes: tuple[int, ...]
    labels: tuple[State, ...]
    followed: int | None = None

    def log_posterior(
        self, inference: Inference, evidence: Evidence, strict: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give the log-posterior and the log-evidence. An impossible row gets even odds."""
        logs, log_evidence = inference.log_posterior(evidence, self.target, self.classes, strict)
        return np.where(log_evidence > -np.inf, logs, -np.log(len(logs))), log_evidence

    def follow(self, logs: np.ndarray) -> np.ndarray:
        """Give the position among the classes of the one to follow in each row."""
        if self.followed is None:
            return logs.argmax(axis=0)
        return np.full(logs.shape[1], self.followed)

    def settle(self, inference: Inference, evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
        """Give the class to follow in each row, or 0 for a mean, and the log-evidence."""
        if not self.classes:
            return np.zeros(evidence.n_rows, int), inference.log_likelihood(evidence)
        logs, log_evidence = self.log_posterior(inference, evidence)
        return self.follow(logs), log_evidence


def finding_effects(
    prediction: Prediction, log_odds: bool, inference: Inference, evidence: Evidence
) -> tuple[list[np.ndarray], np.ndarray]:
    """Give the prediction less that without each finding, of shape (n_names, n_rows).

    Also gives the position among the classes of the one that each row follows.
    """
    evidence = without(evidence, [prediction.target])
    followed, log_evidence = prediction.settle(inference, evidence)
    if log_evidence.min() == -np.inf:
        return [], log_evidence

    def measure(batch: Evidence, classes: np.ndarray) -> np.ndarray:
        if not prediction.classes:
            return moments(inference, batch, [prediction.target])[0][0]
        return _measure(prediction.log_posterior(inference, batch, log_odds)[0], classes, log_odds)

    found, lines = filled(inference.network, evidence), owners(inference.network, evidence)
    full, effects = measure(evidence, followed), np.full(found.shape, np.nan)

    def record(left_out: np.ndarray | int, row: np.ndarray, rest: np.ndarray) -> None:
        # A class that is certain with and without a finding has not moved.
        moved = full[row] != rest
        effects[left_out, row] = np.subtract(full[row], rest, np.zeros(len(row)), where=moved)

    if lone := LoneGaps.of(inference, evidence, prediction.target):
        for finding, row, rest in lone.predictions(evidence, prediction.classes):
            rest = _measure(rest, followed[row], log_odds) if prediction.classes else rest
            record(finding, row, rest)
    elif len(prediction.classes) > 1 and (sweep := Sweep.of(inference, evidence, *prediction[:2])):
        odds = _measure(prediction.log_posterior(inference, evidence, True)[0], followed, True)
        effects = sweep.weights(followed, odds)
        effects = effects if log_odds else expit(odds) - expit(odds - effects)
        effects[~found] = np.nan
    found &= np.isnan(effects)
    groups, query = [np.nonzero(found)], evidence.query()
    if prediction.classes:
        query = query._replace(target=prediction.target, classes=prediction.classes)
    if evidence.complete() and estimate_cost(inference.structure, query) > _COSTLY:
        groups = [(np.full(has.sum(), i), np.flatnonzero(has)) for i, has in enumerate(found)]
    for findings, rows in groups:
        for place, batch in copies(evidence, rows):
            left_out, row = findings[place], rows[place]
            for array, owner, nothing in zip(batch.arrays, lines, (-1, np.nan, 0)):
                array[owner[:, None] == left_out] = nothing
            record(left_out, row, measure(batch, followed[row]))
    return [effects, followed], log_evidence


def _measure(logs: np.ndarray, followed: np.ndarray, log_odds: bool) -> np.ndarray:
    chosen = logs[followed, np.arange(len(followed))]
    if not log_odds:
        return np.exp(chosen)
    others = np.where(np.arange(len(logs))[:, None] == followed, -np.inf, logs)
    return chosen - logsumexp(others, axis=0)
