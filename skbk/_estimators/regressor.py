"""ACRegressor: a Bayesian network whose target is a measurement."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import check_array

from skbk._base.estimator import atomic, check_option
from skbk._data.arguments import as_network, check_labels, sample_weights
from skbk._data.columns import is_dask
from skbk._estimators.base import SupervisedEstimator
from skbk._estimators.lazy import by_partition, summed
from skbk._model import regression
from skbk._network.kinds.moments import Moments


def _no_values(regressor: "ACRegressor", pair: bool) -> Any:
    values = regressor._shaped(np.zeros((0, len(regressor.model_.task.targets))))
    return (values, values) if pair else values


class ACRegressor(RegressorMixin, SupervisedEstimator):
    """A regressor that keeps what a Bayesian network states and learns the rest.

    It predicts the mean of a continuous variable given the row, through hidden variables and empty
    cells. The target may have parents, children or both. Training is that of `ACClassifier`.

    Parameters
    ----------
    network : Network, pgmpy model, path, list of edges, networkx.DiGraph or None, default=None
        What is known. Variables that are neither columns nor targets are hidden. The target, and
        numeric columns whose states are not declared, are continuous. If None, the model is an
        `Additive` one of all the columns, with learned pairs.
    target : str or list of str, default=None
        The variable that y holds, or one for each column of y. If None, the name of y, or else
        the only variable that is no column.
    monotonic_cst : dict or array-like of int, default=None
        In place of a network, the sign of each column's effect: 1 if the prediction never falls as
        it rises, -1 if it never rises, 0 or nothing for unknown.
    features : list of str, default=None
        The variables that the columns of an array stand for; by default the network's `inputs`.
    prior_strength : float, default=10.0
        How many rows of data each given number that is not fixed is worth.
    alpha : float, default=0.5
        The pseudo-count of each entry of an unknown table. The prior precision of unknown
        coefficients is proportional to it; 0 gives maximum likelihood.
    generative_weight : float or "auto", default="auto"
        From 0, for the likelihood of y given X alone, to 1, for that of whole rows. It matters
        where the target has children. "auto" lets held-out rows choose it.
    n_draws : int or "auto", default="auto"
        The number of draws from the posterior. They give the intervals of the mean and widen those
        of a new value, and `network_` holds their average. "auto" takes 200 where that is cheap.
    n_init : int or "auto", default="auto"
        The number of random starts, where hidden variables call for them.
    max_iter : int, default=300
        The most iterations.
    tol : float, default=0.05
        Training stops when no parameter is further from its best value than this many of its own
        standard errors.
    soft_likelihoods, soft_probabilities, soft_priors : dict, default=None
        Columns that hold uncertain readings, as for `ACClassifier`.
    handle_unknown : {"error", "ignore"}, default="error"
        Whether a value that is no declared state is an error or counts as empty. Where the states
        were learned from data, it always counts as empty.
    on_impossible : {"error", "drop"}, default="error"
        What to do with training rows that the knowledge rules out.
    warm_start : bool, default=False
        Whether `fit` starts from the last fit, if the network has the same structure.
    n_jobs : int, default=None
        The number of threads, or of workers under a joblib backend. It never changes the result.
    random_state : int, RandomState or None, default=None
        Seeds the starts and the draws.
    verbose : int or bool, default=False
        Whether to show progress bars.

    Attributes
    ----------
    network_ : Network
        The network that predicts, with all its numbers filled in.
    model_ : Model
        All that was fitted, as `skbk.inspection`, `skbk.plot` and `save` use it.
    target_ : str or list of str
        The target variable or variables.
    features_ : list of str
        What each column of X stands for.
    unused_columns_ : dict of str to str
        Each column that cannot affect the prediction, and the reason.
    unanchored_ : list of str
        The hidden variables whose states nothing pins down.
    plan_ : Plan
        The size and cost of the circuit that was trained.
    generative_weight_ : float
        The weight that was used.
    draws_, n_draws_, r_hat_, effective_draws_ : sequence of Network, int, float and float
        The draws from the posterior and how well they mixed, as for `ACClassifier`.
    n_iter_ : int
        The number of iterations; 0 if there was nothing to learn.
    loss_curve_ : list of float
        Minus the objective for each row, after each iteration.
    dropped_rows_ : ndarray of int
        The positions of the impossible rows that were dropped.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    Examples
    --------
    >>> import pandas as pd
    >>> from skbk import ACRegressor
    >>> X = pd.DataFrame({"area": [40, 55, 60, 75, 90, 120], "age": [50, 10, 80, 30, 60, 20]})
    >>> rent = [520, 790, 640, 930, 980, 1450]
    >>> regressor = ACRegressor(monotonic_cst={"area": 1, "age": -1}, random_state=0).fit(X, rent)
    >>> flat = pd.DataFrame({"area": [80], "age": [None]})
    >>> low, high = regressor.predict_interval(flat, level=0.9)
    >>> bool(low[0] < regressor.predict(flat)[0] < high[0])
    True
    """

    _saved_as = "ACRegressor"

    def __init__(
        self,
        network: Any = None,
        target: str | Sequence[str] | None = None,
        monotonic_cst: Mapping[str, int] | Sequence[int] | None = None,
        random_state: Any = None,
        *,
        features: Sequence[str] | None = None,
        prior_strength: float = 10.0,
        alpha: float = 0.5,
        generative_weight: float | str = "auto",
        n_draws: int | str = "auto",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 0.05,
        soft_likelihoods: Mapping[str, Mapping[Any, str]] | None = None,
        soft_probabilities: Mapping[str, Mapping[Any, str]] | None = None,
        soft_priors: Mapping[str, Mapping[Any, float]] | None = None,
        handle_unknown: str = "error",
        on_impossible: str = "error",
        warm_start: bool = False,
        n_jobs: int | None = None,
        verbose: int | bool = False,
    ) -> None:
        self.network = network
        self.target = target
        self.monotonic_cst = monotonic_cst
        self.random_state = random_state
        self.features = features
        self.prior_strength = prior_strength
        self.alpha = alpha
        self.generative_weight = generative_weight
        self.n_draws = n_draws
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.soft_likelihoods = soft_likelihoods
        self.soft_probabilities = soft_probabilities
        self.soft_priors = soft_priors
        self.handle_unknown = handle_unknown
        self.on_impossible = on_impossible
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.verbose = verbose

    @atomic
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        side: Any = None,
        X_unlabeled: Any = None,
    ) -> Self:
        """Compile the network and learn what it leaves open.

        Parameters
        ----------
        X : data frame or array-like of shape (n_rows, n_columns)
            The findings. Empty cells are integrated out. The rows of a Dask frame stay on the
            workers, and the other arguments may then name its columns; see :doc:`/scaling`.
        y : array-like of shape (n_rows,) or (n_rows, n_targets)
            The values of the target. Those of several targets may have gaps.
        sample_weight : array-like of shape (n_rows,), default=None
            How many times each row counts.
        side : data frame, default=None
            Values of other variables in the same rows, which prediction will not see.
        X_unlabeled : data frame or array-like, default=None
            More rows like those of X, without y.

        Returns
        -------
        self : ACRegressor
        """
        structure = "additive" if as_network(self.network) is None else "auto"
        options = {"measured": True, "structure": structure}
        return self._adopt(self._fit_model(X, y, sample_weight, side, X_unlabeled, **options))

    @atomic
    def partial_fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        side: Any = None,
        X_unlabeled: Any = None,
    ) -> Self:
        """Learn from one more batch, with all that was learned so far as the prior.

        The first batch settles categories, the knots of curves, pairs and scales.

        Parameters
        ----------
        X, y, sample_weight, side, X_unlabeled
            As for `fit`.

        Returns
        -------
        self : ACRegressor
        """
        if not hasattr(self, "network_"):
            return self.fit(X, y, sample_weight, side=side, X_unlabeled=X_unlabeled)
        return self._adopt(self._update_model(X, y, sample_weight, side, X_unlabeled))

    @by_partition(lambda self, return_std=False: _no_values(self, return_std))
    def predict(self, X: Any, return_std: bool = False) -> Any:
        """Give the mean of the target in each row.

        Parameters
        ----------
        X : data frame or array-like of shape (n_rows, n_columns)
            The findings.
        return_std : bool, default=False
            Whether to give the standard deviation of a new value too. It covers the noise, the
            empty cells and, if there are draws, the doubt about what was learned.

        Returns
        -------
        mean : ndarray of shape (n_rows,) or (n_rows, n_targets)
        std : ndarray of the same shape
            Only with `return_std`.
        """
        table = self._read(X)
        mean = self._shaped(regression.means(self.model_, table, self.n_jobs, self.verbose))
        if not return_std:
            return mean
        return mean, self._shaped(regression.spreads(self.model_, table, self.n_jobs))

    @by_partition(lambda self, level=None, of=None: _no_values(self, True))
    def predict_interval(
        self, X: Any, level: float = 0.9, *, of: str = "value"
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give a central interval for a new value of the target, or for its mean.

        Parameters
        ----------
        X : data frame or array-like of shape (n_rows, n_columns)
            The findings.
        level : float, default=0.9
            The probability of the interval.
        of : {"value", "mean"}, default="value"
            What it is to hold. That of the mean says how sure `predict` is, and needs draws. That
            of a value is not symmetric if the target is skewed.

        Returns
        -------
        low, high : ndarray
            The ends, each shaped like the result of `predict`.
        """
        check_option(of, "of", ["value", "mean"])
        table = self._read(X)
        intervals = regression.mean_intervals if of == "mean" else regression.value_intervals
        low, high = intervals(self.model_, table, level, self.n_jobs)
        return self._shaped(low), self._shaped(high)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give R², the share of the variance of y that is explained; for several, its mean."""
        if not is_dask(X):
            return super().score(X, y, sample_weight)
        scores = []
        for squares, parts in summed(self, "_errors", X, y, sample_weight):
            _, sd, weight = functools.reduce(Moments.joined, parts)
            if not weight:
                raise ValueError("Sample weights cannot all be zero.")
            scores.append(1 - squares / (weight * sd**2) if sd else float(not squares))
        return float(np.mean(scores))

    def _errors(self, X: Any, y: Any, sample_weight: Any) -> tuple[tuple[float, list], ...]:
        """Give each target's sum of squared errors, and the moments of its values."""
        table, labels = self._read(X), self._later_labels(y)
        check_labels(table, labels, sample_weight)
        weights = sample_weights(sample_weight, len(table), part=True)
        truths = check_array([column.numbers() for column in labels], input_name="y")
        means = regression.means(self.model_, table, self.n_jobs, self.verbose).T
        return tuple(
            (weights @ np.square(truth - mean), [Moments.of(truth, weights)])
            for truth, mean in zip(truths, means)
        )

    def _shaped(self, by_target: np.ndarray) -> np.ndarray:
        return by_target[:, 0] if isinstance(self.target_, str) else by_target
