"""ACDensity: a Bayesian network that is trained on rows without labels."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn import get_config
from sklearn.base import DensityMixin, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from skbk._base.estimator import atomic, check_number, check_option
from skbk._base.messages import abridged, closest
from skbk._data.arguments import check_labels, sample_weights, text_names
from skbk._data.columns import Table, as_table
from skbk._data.matching import sort_key
from skbk._estimators.base import NetworkEstimator
from skbk._estimators.lazy import as_filled, by_partition, summed
from skbk._model import Model
from skbk._model.cells import shown_states
from skbk._model.density import (
    count_parameters,
    learned_parameters,
    log_densities,
    marginals,
    sample_columns,
)
from skbk._model.imputing import best_guesses, fill_in


class ACDensity(OneToOneFeatureMixin, TransformerMixin, DensityMixin, NetworkEstimator):
    """A model of whole rows that keeps what a Bayesian network states and learns the rest.

    It needs no labels. It finds latent classes and the truth behind noisy raters, fills empty
    cells, and scores how odd a row is. Training maximises::

        sum of w log P(x)  +  log-prior

    Parameters
    ----------
    network : Network, pgmpy model, path, list of edges, networkx.DiGraph or None, default=None
        What is known. Variables that are no columns are hidden. If None, the model is a mixture:
        a hidden variable "component", with a Gaussian for each measurement and a table for each
        other column.
    n_components : int or "auto", default="auto"
        The number of components, where there is no network. "auto" learns it, and also edges
        between the discrete columns, by the Bayesian information criterion.
    latent : str, default=None
        The discrete variable that `predict` and `predict_proba` are about; by default the only
        hidden one. It may also be a column that has gaps, and data frames may lack that column
        after `fit`.
    output : {"imputed", "posterior"}, default="imputed"
        What `transform` gives: X with its empty cells filled, or the posterior of `latent`, and
        without that of every hidden variable; for a continuous one, its posterior mean.
    features : list of str, default=None
        The variables that the columns of an array stand for; by default the network's `inputs`.
    prior_strength : float, default=10.0
        How many rows of data each row of a given table that is not fixed is worth.
    alpha : float, default=0.5
        The pseudo-count of each possible entry of an unknown table; 0 for maximum likelihood.
    hidden_alpha : float or "auto", default="auto"
        The same for the tables of hidden variables, their parents and their children. "auto" lets
        held-out rows choose it, from a quarter of `alpha` to 8 times it; see `ACClassifier`.
    n_draws : int, default=0
        The number of draws from the posterior, which give the intervals of `skbk.inspection`.
    n_init : int or "auto", default="auto"
        The number of random starts, where hidden variables call for them. "auto" takes 16, or as
        few as 2 on a costly circuit.
    max_iter : int, default=300
        The most iterations.
    tol : float, default=0.005
        Training stops when no parameter is further from its best value than this many of its own
        standard errors. Hidden variables make for long, flat ridges, hence the small default.
    soft_likelihoods, soft_probabilities, soft_priors : dict, default=None
        Columns that hold uncertain readings, as for `ACClassifier`.
    add_edges : bool, default=False
        Whether the network may lack edges. Those that the rows call for are added, strongly
        shrunk, wherever they weaken no knowledge.
    forbidden_edges : list of (parent, child), default=None
        Edges that must not be learned.
    handle_unknown : {"error", "ignore"}, default="error"
        Whether a value that is no declared state is an error or counts as empty.
    on_impossible : {"error", "drop"}, default="error"
        What to do with training rows that the knowledge rules out.
    warm_start : bool, default=False
        Whether `fit` starts from the last fit's tables, if the network has the same structure.
    n_jobs : int, default=None
        The number of threads, or of workers under a joblib backend. It never changes the result.
    random_state : int, RandomState or None, default=None
        Seeds the starts and the draws.
    verbose : int or bool, default=False
        Whether to show progress bars.

    Attributes
    ----------
    network_ : Network
        The network with all its tables filled in.
    model_ : Model
        All that was fitted, as `skbk.inspection`, `skbk.plot` and `save` use it.
    hidden_ : list of str
        The discrete variables that are no columns.
    latent_ : str or None
        The variable that `predict` is about; None unless it was named or is the only hidden one.
    states_ : ndarray or None
        Its states, sorted as a classifier's classes are, for the columns of `predict_proba`. If it
        is unanchored they are 0, 1, ..., which `skbk.inspection` calls "latent 1", "latent 2", ...
    unanchored_ : list of str
        The hidden variables whose states nothing pins down. In `network_`, their states may have
        swapped meanings.
    features_ : list of str
        What each column of X stands for.
    unused_columns_ : dict of str to str
        Where there is no network, each column that the model leaves out, and the reason.
    added_edges_ : list of (parent, child)
        The edges that `add_edges` added to the stated network.
    plan_ : Plan
        The size and cost of the circuit that was trained.
    hidden_alpha_ : float
        The pseudo-count that was used.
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
    >>> from skbk import ACDensity, Network, Node
    >>> mostly_right = [[0.7, 0.3], [0.3, 0.7]]
    >>> raters = [Node(name, ["cat", "dog"], ["truth"], mostly_right) for name in "abc"]
    >>> votes = pd.DataFrame({"a": ["cat", "dog"], "b": ["cat", None], "c": ["dog", "dog"]})
    >>> density = ACDensity(Network([Node("truth", ["cat", "dog"]), *raters])).fit(votes)
    >>> density.predict(votes).tolist()
    ['cat', 'dog']
    """

    _saved_as = "ACDensity"

    def __init__(
        self,
        network: Any = None,
        *,
        n_components: int | str = "auto",
        latent: str | None = None,
        output: str = "imputed",
        features: Sequence[str] | None = None,
        prior_strength: float = 10.0,
        alpha: float = 0.5,
        hidden_alpha: float | str = "auto",
        n_draws: int = 0,
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 0.005,
        soft_likelihoods: Mapping[str, Mapping[Any, str]] | None = None,
        soft_probabilities: Mapping[str, Mapping[Any, str]] | None = None,
        soft_priors: Mapping[str, Mapping[Any, float]] | None = None,
        add_edges: bool = False,
        forbidden_edges: Sequence[tuple[str, str]] | None = None,
        handle_unknown: str = "error",
        on_impossible: str = "error",
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int | bool = False,
    ) -> None:
        self.network = network
        self.n_components = n_components
        self.latent = latent
        self.output = output
        self.features = features
        self.prior_strength = prior_strength
        self.alpha = alpha
        self.hidden_alpha = hidden_alpha
        self.n_draws = n_draws
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.soft_likelihoods = soft_likelihoods
        self.soft_probabilities = soft_probabilities
        self.soft_priors = soft_priors
        self.add_edges = add_edges
        self.forbidden_edges = forbidden_edges
        self.handle_unknown = handle_unknown
        self.on_impossible = on_impossible
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @atomic
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Compile the network and learn what it leaves open.

        Parameters
        ----------
        X : data frame or array-like of shape (n_rows, n_columns)
            The findings. Empty cells are summed out. The rows of a Dask frame stay on the workers,
            and `sample_weight` may then name a column; see :doc:`/scaling`.
        y : ignored
            Labels that are known for some rows belong in a column of X.
        sample_weight : array-like of shape (n_rows,), default=None
            How many times each row counts.

        Returns
        -------
        self : ACDensity
        """
        if self.network is not None and self.n_components != "auto":
            raise ValueError(
                "n_components stands in for a network, so it cannot be given with one. In a "
                "network, declare the states of the hidden variable."
            )
        return self._adopt(self._fit_model(X, None, sample_weight))

    @atomic
    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn from one more batch, with all that was learned so far as the prior.

        The first batch settles what is left to the data, and what hidden states mean.

        Parameters
        ----------
        X, y, sample_weight
            As for `fit`.

        Returns
        -------
        self : ACDensity
        """
        if not hasattr(self, "network_"):
            return self.fit(X, y, sample_weight)
        return self._adopt(self._update_model(X, None, sample_weight))

    @by_partition(lambda self: np.zeros(0))
    def score_samples(self, X: Any) -> np.ndarray:
        """Give the log-probability of each row: low for an odd one, and -inf if it is impossible.

        Rows with more gaps are more probable, so compare rows with like gaps.
        """
        table = self._read(X)
        return log_densities(self.model_, table, self.n_jobs)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Give the mean log-probability of the rows."""
        log_likelihood, n_rows = self._total(X, sample_weight)
        return log_likelihood / n_rows

    def bic(self, X: Any, sample_weight: Any = None) -> float:
        """Give the Bayesian information criterion on the training rows. Lower is better."""
        log_likelihood, n_rows = self._total(X, sample_weight)
        n_parameters = count_parameters(learned_parameters(self.model_))
        return n_parameters * math.log(n_rows) - 2 * log_likelihood

    def aic(self, X: Any, sample_weight: Any = None) -> float:
        """Give Akaike's information criterion on the training rows. Lower is better."""
        log_likelihood, _ = self._total(X, sample_weight)
        return 2 * count_parameters(learned_parameters(self.model_)) - 2 * log_likelihood

    @by_partition(lambda self: np.zeros((0, len(self._latent_states()))))
    def predict_proba(self, X: Any) -> np.ndarray:
        """Give the posterior of `latent_`, with a column for each of `states_`."""
        table = self._read(X)
        self._latent_states()
        assert self.latent_ is not None
        (marginal,) = marginals(self.model_, [self.latent_], table, self.n_jobs)
        return marginal[:, _order(self.model_, self.latent_)]

    @by_partition(lambda self: self._latent_states()[:0])
    def predict(self, X: Any) -> np.ndarray:
        """Give the most probable of `states_` in each row."""
        positions = self.predict_proba(X).argmax(axis=1)
        return self._latent_states()[positions]

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> np.ndarray:
        """Fit to the rows, and give the most probable of `states_` in each."""
        return self.fit(X, y, sample_weight).predict(X)

    def transform(self, X: Any) -> Any:
        """Fill the empty cells as `skbk.inspection.impute` does, or give posteriors; see `output`.

        A filled frame stays one if `fit` had column names. All else is an array.
        """
        table, model = self._read(X), self.model_
        if self.output == "posterior":
            return np.hstack(marginals(model, self._shown(), table, self.n_jobs))
        answers = model.predictor.answer(best_guesses, table, self.n_jobs)
        filled = fill_in(model, model.task.encoder, table, answers)
        return filled if hasattr(self, "feature_names_in_") else np.asarray(filled)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Name the columns of `transform`: as those of X, or as "variable=state"."""
        names = super().get_feature_names_out(input_features)
        if self.output != "posterior":
            return names
        labels = (
            [f"{name}={state}" for state in shown_states(self.model_, name)] or [name]
            for name in self._shown()
        )
        return np.array([label for some in labels for label in some], dtype=object)

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Any:
        """Draw new rows like those of X. `skbk.inspection.sample` also draws hidden variables.

        Parameters
        ----------
        n_samples : int, default=1
            The number of rows.
        random_state : int, RandomState or None, default=None
            Seeds the rows; by default the estimator's own `random_state` does.

        Returns
        -------
        rows : DataFrame, or ndarray if X had no column names
            Without any columns of soft evidence. A bin is drawn as its middle.
        """
        import pandas as pd

        check_is_fitted(self)
        check_number(n_samples, "n_samples", integer=True, min_val=1)
        seeds = check_random_state(self.random_state if random_state is None else random_state)
        rng = np.random.default_rng(seeds.randint(2**31 - 1, size=4))
        rows = pd.DataFrame(sample_columns(self.model_, n_samples, rng), copy=False)
        return rows if hasattr(self, "feature_names_in_") else rows.to_numpy()

    def _adopt(self, model: Model) -> Self:
        check_option(self.output, "output", ["imputed", "posterior"])
        discrete = [node.name for node in model.network if node.states]
        if self.latent is not None and self.latent not in discrete:
            raise ValueError(
                f"latent={self.latent!r} is no discrete variable of the network. "
                f"{closest(self.latent, discrete)}"
            )
        self.hidden_ = [name for name in discrete if name not in model.task.encoder.discrete]
        self.latent_ = self.latent or (self.hidden_[0] if len(self.hidden_) == 1 else None)
        self.states_ = None if self.latent_ is None else _states(model, self.latent_)
        super()._adopt(model)
        if self.output == "posterior" and not self._shown():
            raise ValueError("output='posterior' needs a hidden variable, or one named by latent=.")
        return self

    def _read(self, X: Any, rowless: bool = False) -> Table:
        """Read X, which may lack the column that is predicted."""
        columns = list(getattr(self, "feature_names_in_", ()))
        if self.latent is not None and self.latent in columns:
            table = as_table(X, keys=columns)
            others = [name for name in columns if name != self.latent]
            if text_names(table, columns) == others:
                X = _with_empty_column(table, self.latent, columns.index(self.latent))
        return super()._read(X, rowless)

    def _latent_states(self) -> np.ndarray:
        """Give `states_`, or say that no variable is there to predict."""
        if self.states_ is None:
            raise ValueError(
                "Say which variable to predict, with the parameter latent=, or ask "
                f"skbk.inspection.posterior. The hidden variables are {abridged(self.hidden_)}."
            )
        return self.states_

    def _nothing_transformed(self, table: Any) -> Any:
        """Give `transform` of a Dask collection's `table` without rows."""
        import pandas as pd

        own = getattr(self, "_sklearn_output_config", {})
        container = own.get("transform", get_config()["transform_output"])
        is_frame = isinstance(table, pd.DataFrame)
        if container != "default" and not (container == "pandas" and is_frame):
            raise ValueError(
                f"The transform of this Dask collection cannot be {container} frames. Use "
                "set_output(transform='default'), or 'pandas' with a Dask data frame."
            )
        if self.output == "imputed" and hasattr(self, "feature_names_in_"):
            return as_filled(self.model_, table) if is_frame else table
        nothing = np.zeros((0, len(names := self.get_feature_names_out())))
        return nothing if container == "default" else pd.DataFrame(nothing, table.index, names)

    def _shown(self) -> list[str]:
        """Name the variables whose posteriors `transform` gives."""
        if self.latent:
            return [self.latent]
        measured = self.model_.task.encoder.continuous
        continuous = (node.name for node in self.network_ if node.continuous)
        return [*self.hidden_, *(name for name in continuous if name not in measured)]

    def _total(self, X: Any, sample_weight: Any) -> tuple[float, float]:
        """Give the weighted sum of the rows' log-probabilities, and that of their weights."""
        log_likelihood, n_rows = summed(self, "_sums", X, None, sample_weight)
        if not n_rows:
            raise ValueError("Sample weights cannot all be zero.")
        return log_likelihood, n_rows

    def _sums(self, X: Any, y: None, sample_weight: Any) -> tuple[float, float]:
        table = self._read(X)
        check_labels(table, [], sample_weight)
        logs = log_densities(self.model_, table, self.n_jobs)
        weights = sample_weights(sample_weight, len(logs), part=True)
        return float(weights @ np.where(weights > 0, logs, 0)), float(weights.sum())


def _fit_transform(self: ACDensity, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
    """Fit to the rows, and give their `transform`."""
    self.fit(X, y, sample_weight)
    return self.transform(X.drop(columns=sample_weight) if isinstance(sample_weight, str) else X)


# As a class is made, scikit-learn wraps these two for `set_output`, which would collect a Dask
# frame and lose its index. So they are set afterwards, and each partition is wrapped by itself.
ACDensity.transform = by_partition(lambda self: self._nothing_transformed)(ACDensity.transform)  # type: ignore[method-assign]
ACDensity.fit_transform = _fit_transform


def _with_empty_column(frame: Any, name: str, position: int) -> Any:
    if hasattr(frame, "iloc"):
        frame = frame.copy(deep=False)
        frame.insert(position, name, np.nan)
        return frame
    import narwhals.stable.v2 as nw

    empty = nw.lit(None, nw.Float64()).alias(name)
    return frame.select(*frame.columns[:position], empty, *frame.columns[position:]).to_native()


def _order(model: Model, name: str) -> list[int]:
    """Sort named states, since scikit-learn's metrics take probabilities to be in that order."""
    states = shown_states(model, name)
    if name in model.unanchored or model.network[name].bins:
        return list(range(len(states)))
    return sorted(range(len(states)), key=lambda i: sort_key(states[i]))


def _states(model: Model, name: str) -> np.ndarray:
    """Give a variable's states, or only their numbers if training may have swapped them."""
    shown = shown_states(model, name)
    states = [shown[i] for i in _order(model, name)]
    if name in model.unanchored:
        return np.arange(len(states))
    return np.array(states, dtype=object if any(isinstance(s, str) for s in states) else None)
