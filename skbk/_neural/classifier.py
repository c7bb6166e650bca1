"""What the neural classifiers share: labels, held-out rows, the descent and prediction."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import (
    assert_all_finite,
    check_consistent_length,
    check_random_state,
    column_or_1d,
)
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from skbk._base.estimator import check_number
from skbk._base.messages import warn
from skbk._data.matching import is_empty
from skbk._data.rows import check_row_order, index_of
from skbk._layers.dense import cross_entropy
from skbk._layers.lanes import LANES
from skbk._layers.layer import WeightSpan
from skbk._neural.validation import Split, automatic_splits, calibrate, class_log_prior, hold_out
from skbk._training.adam import Objective, Schedule, adam

# The most numbers in any layer for one chunk of predictions, so that it stays in the cache.
CHUNK = 2**17
# An input is cut off at this multiple of the size that this share of the rows stay within.
FENCE, BULK = 2, 0.98
# The most weights, and the most numbers in one layer for one batch.
LARGEST_NETWORK = 2**28


class Learner(NamedTuple):
    """A network in training. Both functions take its weights and the indices of rows."""

    objective: Objective
    logits: Callable[[np.ndarray, np.ndarray], np.ndarray]
    #: What training changes in place besides the weights, and prediction needs.
    moments: np.ndarray = np.zeros(0)


class Checkpoint(NamedTuple):
    """The network that is kept, after an epoch counted from 1."""

    epoch: int
    weights: np.ndarray
    moments: np.ndarray
    trust: float


class NeuralClassifier(ClassifierMixin, BaseEstimator):
    """A classifier that ends in a softmax. Subclasses supply `fit` and `_logits`."""

    #: With n_iter_no_change="auto": the steps to wait, and the least and most epochs.
    _patience: tuple[int, int, int]
    #: With validation_fraction="auto": a later epoch wins unless the log-likelihood of all the
    #: held-out rows has fallen by more than this.
    _tie = 0.0

    learning_rate: float
    batch_size: int
    max_iter: int
    validation_fraction: float | str | None
    n_iter_no_change: int | str
    tol: float
    random_state: int | np.random.RandomState | None
    verbose: int | bool

    def predict_log_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the log-probabilities of `classes_`, of shape (n_samples, n_classes)."""
        check_is_fitted(self)
        return log_softmax(self._logits(X), axis=1)

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return the probabilities of `classes_`, of shape (n_samples, n_classes)."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Return the most probable class of each row."""
        best = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _logits(self, X: ArrayLike) -> np.ndarray:
        raise NotImplementedError

    def _begin(self) -> np.random.Generator:
        """Check the parameters of the descent, and seed the fit."""
        check_number(self.learning_rate, "learning_rate", min_val=0, include_boundaries="neither")
        check_number(self.batch_size, "batch_size", integer=True, min_val=1)
        check_number(self.max_iter, "max_iter", integer=True, min_val=1)
        check_number(self.tol, "tol", min_val=0)
        if self.n_iter_no_change != "auto":
            check_number(self.n_iter_no_change, "n_iter_no_change", integer=True, min_val=1)
        if self.validation_fraction not in ("auto", None):
            check_fraction(self.validation_fraction, "validation_fraction")
        return np.random.default_rng(check_random_state(self.random_state).randint(2**31 - 1))

    def _encode_labels(self, X: object, n_rows: int, y: ArrayLike) -> np.ndarray:
        """Set `classes_`, and return each row's position in it."""
        check_row_order(index_of(y), index_of(X), "y")
        y = np.asarray(column_or_1d(y, warn=True))
        check_consistent_length(range(n_rows), y)
        if y.dtype == object and any(map(is_empty, y)):
            raise ValueError("y has empty labels. Drop those rows.")
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(f"y has only one class, {self.classes_.tolist()}; give two or more.")
        return labels

    def _splits(self, labels: np.ndarray, rng: np.random.Generator) -> list[Split]:
        """Split the rows for the network that is kept, and then for any scouts."""
        if self.validation_fraction == "auto":
            return automatic_splits(labels, rng)
        return [hold_out(labels, float(self.validation_fraction or 0), rng)]

    def _train(
        self,
        learners: list[Learner],
        splits: list[Split],
        labels: np.ndarray,
        start: np.ndarray,
        output: WeightSpan,
        schedule: Schedule,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Train a learner on each split, and keep the first at the best epoch; give its moments.

        Adam treats each weight by itself, so it trains them all as one long vector.
        """
        train, log_prior = splits[0].train, class_log_prior(labels)
        held_labels = np.concatenate([labels[split.held] for split in splits])
        trains_on = [np.isin(np.arange(len(labels)), split.train) for split in splits]
        losses: list[float] = []
        kept: Checkpoint | None = None

        def objective(weights: np.ndarray, batch: np.ndarray) -> tuple[float, np.ndarray]:
            rows, weights = train[batch], weights.reshape(len(splits), -1)
            loss, gradient = learners[0].objective(weights[0], rows)
            gradients = np.zeros_like(weights)
            gradients[0] = gradient
            for k in range(1, len(splits)):
                if len(seen := rows[trains_on[k][rows]]):
                    gradients[k] = learners[k].objective(weights[k], seen)[1]
            return loss, gradients

        def validation_loss(weights: np.ndarray) -> float:
            nonlocal kept
            judged = zip(learners, weights.reshape(len(splits), -1), splits)
            logits = np.concatenate(
                [learner.logits(part, held) for learner, part, (_, held) in judged if len(held)]
            )
            if self.validation_fraction == "auto":
                (trust, loss), tie = calibrate(logits, held_labels, log_prior), self._tie
            else:
                trust, loss, tie = 1.0, cross_entropy(logits, held_labels), 0.0
            losses.append(loss)
            if loss <= min(losses) + tie / len(logits):
                moments = learners[0].moments.copy()
                kept = Checkpoint(len(losses), weights[: len(start)].copy(), moments, trust)
            return loss

        descent = adam(
            objective,
            np.tile(start, len(splits)),
            len(train),
            schedule=schedule,
            batch_size=self.batch_size,
            max_iter=self.max_iter,
            rng=rng,
            validation_loss=validation_loss if len(held_labels) else None,
            patience=self._epochs_to_wait(len(train)),
            tol=self.tol,
            verbose=self.verbose,
        )
        if not descent.converged:
            warn(
                f"{type(self).__name__} had not converged after max_iter={self.max_iter} epochs. "
                "Raise max_iter.",
                ConvergenceWarning,
            )
        last = Checkpoint(len(descent.loss_curve), descent.weights, learners[0].moments, 1.0)
        self.best_iter_, self.weights_, moments, self.trust_ = kept or last
        output.of(self.weights_)[...] *= self.trust_
        output.of(self.weights_)[-1] += (1 - self.trust_) * log_prior
        self.n_parameters_ = len(start)
        self.n_iter_ = len(descent.loss_curve)
        self.loss_curve_ = descent.loss_curve
        self.validation_loss_curve_ = descent.validation_curve
        return moments

    def _epochs_to_wait(self, n_rows: int) -> int:
        if self.n_iter_no_change != "auto":
            return int(self.n_iter_no_change)
        n_steps, least, most = self._patience
        return min(max(n_steps // math.ceil(n_rows / self.batch_size), least), most)


def fence(sizes: np.ndarray) -> float:
    """Find the size beyond which an input is an outlier. Zeros say nothing about that."""
    sizes = sizes[sizes > 0]
    return FENCE * float(np.quantile(sizes, BULK, method="lower")) if len(sizes) else 0.0


def check_fraction(value: Any, name: str) -> None:
    """Refuse a parameter outside [0, 1)."""
    check_number(value, name, min_val=0, max_val=1, include_boundaries="left")


def check_sizes(value: Any, name: str) -> tuple[int, ...]:
    """Read a parameter that is one positive integer, or a sequence of them."""
    sizes = tuple(value) if np.iterable(value) else (value,)
    for size in sizes:
        check_number(size, name, integer=True, min_val=1)
    if not sizes:
        raise ValueError(f"{name} is empty; give at least one positive integer.")
    return tuple(map(int, sizes))


def check_network_size(n_weights: int, n_units: int, causes: str) -> None:
    """Refuse a network before it is allocated, given the most units in a layer for one batch."""
    if max(n_weights, n_units) > LARGEST_NETWORK:
        raise ValueError(
            f"The network has {n_weights:,} weights and up to {n_units:,} units in a layer for "
            f"one batch; the limit for each is {LARGEST_NETWORK:,}. Lower {causes}."
        )


def in_chunks(
    function: Callable[[np.ndarray], np.ndarray], X: np.ndarray, width: int
) -> np.ndarray:
    """Apply a network whose widest layer has `width` numbers per row, a few rows at a time."""
    step = max(CHUNK // width // LANES, 1) * LANES
    return np.concatenate([function(X[start : start + step]) for start in range(0, len(X), step)])
