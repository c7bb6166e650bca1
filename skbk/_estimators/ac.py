"""ACClassifier: a Bayesian network, compiled to an arithmetic circuit and trained."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from skbk._base.estimator import atomic
from skbk._data.arguments import check_labels, sample_weights
from skbk._data.matching import EMPTY
from skbk._estimators.base import SupervisedEstimator
from skbk._estimators.lazy import by_partition, summed
from skbk._model import Model
from skbk._model.intervals import prediction_intervals
from skbk._model.prevalence import at_prevalence


def _no_posteriors(classifier: "ACClassifier") -> Any:
    targets = classifier.model_.task.targets
    return classifier._per_target([np.zeros((0, len(target.labels))) for target in targets])


class ACClassifier(ClassifierMixin, SupervisedEstimator):
    """A classifier that keeps what a Bayesian network states and learns the rest.

    The network is compiled to an arithmetic circuit, which gives exact posteriors through hidden
    variables and empty cells. Training maximises::

        sum of w log P(y | x)  +  generative_weight * sum of w log P(x)  +  log-prior

    Parameters
    ----------
    network : Network, pgmpy model, path, list of edges, networkx.DiGraph or None, default=None
        What is known. Variables that are neither columns nor targets are hidden. If None, the
        structure and the states are learned from the data.
    target : str or list of str, default=None
        The variable that y holds, or one for each column of y. If None, the name of y, or else
        the only variable that is no column.
    monotonic_cst : dict or array-like of int, default=None
        In place of a network, the sign of each column's effect: 1 if the second of two classes, or
        a higher one of several, never gets less likely as it rises; -1 for never more likely; 0 or
        nothing for unknown. The model is an `Additive` one of all the columns.
    structure : {"auto", "additive", "tree"}, default="auto"
        The model where there is no network: an `Additive` one with learned pairs, or naive Bayes
        augmented with trees. "auto" takes the first, unless held-out rows favour the second or
        only that can use what was given, such as side values or unlabelled rows.
    features : list of str, default=None
        The variables that the columns of an array stand for; by default the network's `inputs`.
    classes : list, default=None
        The states of the target to consider, or a list of them for each target. If y holds codes
        0, 1, ..., they are positions in this list.
    prior_strength : float, default=10.0
        How many rows of data each row of a given table that is not fixed is worth.
    alpha : float, default=0.5
        The pseudo-count of each possible entry of an unknown table.
    hidden_alpha : float or "auto", default="auto"
        The same for the tables of hidden variables, their parents and their children. "auto" lets
        held-out rows choose it, from a quarter of `alpha` to 8 times it. What lies beyond `alpha`
        is spread as the columns' states are. With draws it is the centre of a hierarchical prior,
        and "auto" is `alpha`.
    generative_weight : float or "auto", default="auto"
        From 0, for purely discriminative training, to 1, for maximum likelihood. "auto" lowers it
        from 1 for as long as held-out rows are clearly predicted better.
    sharpness : float or "auto", default="auto"
        The power to which the unknown table of tied columns is raised after training, since such
        columns are seldom as independent as the network says. "auto" lets the labels choose it.
    n_draws : int or "auto", default="auto"
        The number of draws from the posterior. They give intervals, and `network_` is made to
        predict as their average does. "auto" takes 200 where that is cheap and predicts better,
        as for a regression on few rows, and otherwise none.
    solver : {"auto", "lbfgs", "adam"}, default="auto"
        L-BFGS on all rows, or Adam on minibatches, stopped on held-out rows. "auto" takes Adam
        where a `Neural` is learned, and otherwise L-BFGS.
    n_init : int or "auto", default="auto"
        The number of random starts, where hidden variables call for them. "auto" takes 16, or as
        few as 2 on a costly circuit.
    max_iter : int, default=300
        The most iterations of L-BFGS, or epochs of Adam.
    tol : float, default=0.05
        L-BFGS stops when no parameter is further from its best value than this many of its own
        standard errors.
    batch_size : int or "auto", default="auto"
        The distinct rows in each step of Adam. "auto" takes 32, and for a `Neural` an eighth of the
        rows, from 32 to 256.
    learning_rate_init : float, default=0.05
        Adam's first learning rate. It falls to a tenth over 100 steps; for a `Neural`, see
        :doc:`/neural_knowledge`.
    validation_fraction : float, default=0.2
        The share of the distinct labelled rows that Adam holds out; 0 for none.
    n_iter_no_change : int, default=10
        The epochs without gain after which Adam stops.
    class_weight : dict, list of dict or "balanced", default=None
        Multiplies the weight of each class's rows. Fixed tables stay as they are. Such a model
        keeps no draws; for intervals, use `prevalence`.
    prevalence : dict or float, default=None
        The share of each class in the population, if the rows were sampled by class, as in a
        case-control study. One class may be left out; for the classes 0 and 1, a number is the
        share of 1. The findings given the class must be alike in both; see :doc:`/prevalence`.
    soft_likelihoods : dict, default=None
        For a variable, ``{state: column}``: columns of X that hold the likelihood of an uncertain
        reading under each state.
    soft_probabilities : dict, default=None
        The same for probabilities of the states, such as another classifier's. Their own prior
        is divided out, so that it is not counted twice.
    soft_priors : dict, default=None
        For a variable of `soft_probabilities`, ``{state: probability}``: the prior behind them. By
        default their mean, shrunk towards the network's marginal by `prior_strength` rows.
    attach_columns : bool, default=False
        Whether to add columns that are no variables to the network, and learn their edges.
    add_edges : bool, default=False
        Whether the network may lack edges. Those that the rows call for are added, strongly
        shrunk, wherever they weaken no knowledge.
    required_edges, forbidden_edges : list of (parent, child), default=None
        Edges that a learned structure must have, or must not have.
    handle_unknown : {"error", "ignore"}, default="error"
        Whether a value that is no declared state is an error or counts as empty. Where the states
        were learned from data, it always counts as empty.
    on_impossible : {"error", "drop"}, default="error"
        What to do with training rows that the knowledge rules out.
    warm_start : bool, default=False
        Whether `fit` starts from the last fit's tables, if the network has the same structure.
    n_jobs : int, default=None
        The number of threads, or of workers under a joblib backend. It never changes the result.
    random_state : int, RandomState or None, default=None
        Seeds the starts, the minibatches and the draws.
    verbose : int or bool, default=False
        Whether to show progress bars.

    Attributes
    ----------
    network_ : Network
        The network that predicts, with all its tables filled in.
    model_ : Model
        All that was fitted, as `skbk.inspection`, `skbk.plot` and `save` use it.
    classes_ : ndarray, or a list of them for several targets
        Every declared state of the target, sorted, in the type of y.
    target_ : str or list of str
        The target variable or variables.
    features_ : list of str
        What each column of X stands for.
    added_edges_ : list of (parent, child)
        The edges that `add_edges` added to the stated network.
    unused_columns_ : dict of str to str
        Each column that cannot affect the prediction, and the reason.
    unanchored_ : list of str
        The hidden variables whose states nothing pins down. In `network_`, their states may have
        swapped meanings.
    plan_ : Plan
        The size and cost of the circuit that was trained.
    generative_weight_ : float
        The weight that was used.
    hidden_alpha_ : float
        The pseudo-count that was used.
    sharpness_ : float
        The power that was used.
    draws_ : sequence of Network
        The draws from the posterior, each built when it is asked for; empty if none were taken.
    n_draws_ : int
        Their number.
    r_hat_ : float or None
        How far the chains disagree. Below 1.1, they have mixed.
    effective_draws_ : float or None
        How many independent draws they are worth.
    n_iter_ : int
        The number of iterations or epochs; 0 if there was nothing to learn.
    loss_curve_ : list of float
        Minus the objective for each row, after each iteration.
    validation_loss_curve_ : list of float or None
        Adam's held-out log loss after each epoch.
    dropped_rows_ : ndarray of int
        The positions of the impossible rows that were dropped; those of `X_unlabeled` are
        counted on from the end of X.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of str
        Their names, if X had any.

    References
    ----------
    Y. Chen, A. Choi and A. Darwiche, "Supervised Learning with Background Knowledge", PGM 2020.

    Examples
    --------
    >>> import pandas as pd
    >>> from skbk import ACClassifier, Network, Node
    >>> network = Network([
    ...     Node("flu", ["no", "yes"]),
    ...     Node("test", ["-", "+"], ["flu"], [[0.95, 0.05], [0.2, 0.8]], fixed=True),
    ...     Node("cough", ["no", "yes"], ["flu"]),
    ... ])
    >>> X = pd.DataFrame({"test": ["+", "-", None, "-"], "cough": ["yes", "no", "yes", None]})
    >>> classifier = ACClassifier(network, target="flu").fit(X, ["yes", "no", "yes", "no"])
    >>> classifier.predict(pd.DataFrame({"test": ["+"], "cough": [None]})).tolist()
    ['yes']
    """

    _saved_as = "ACClassifier"

    def __init__(
        self,
        network: Any = None,
        target: str | Sequence[str] | None = None,
        *,
        monotonic_cst: Mapping[str, int] | Sequence[int] | None = None,
        structure: str = "auto",
        features: Sequence[str] | None = None,
        classes: Sequence[Any] | None = None,
        prior_strength: float = 10.0,
        alpha: float = 0.5,
        hidden_alpha: float | str = "auto",
        generative_weight: float | str = "auto",
        sharpness: float | str = "auto",
        n_draws: int | str = "auto",
        solver: str = "auto",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 0.05,
        batch_size: int | str = "auto",
        learning_rate_init: float = 0.05,
        validation_fraction: float = 0.2,
        n_iter_no_change: int = 10,
        class_weight: Any = None,
        prevalence: Mapping[Any, float] | float | None = None,
        soft_likelihoods: Mapping[str, Mapping[Any, str]] | None = None,
        soft_probabilities: Mapping[str, Mapping[Any, str]] | None = None,
        soft_priors: Mapping[str, Mapping[Any, float]] | None = None,
        attach_columns: bool = False,
        add_edges: bool = False,
        required_edges: Sequence[tuple[str, str]] | None = None,
        forbidden_edges: Sequence[tuple[str, str]] | None = None,
        handle_unknown: str = "error",
        on_impossible: str = "error",
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int | bool = False,
    ) -> None:
        self.network = network
        self.target = target
        self.monotonic_cst = monotonic_cst
        self.structure = structure
        self.features = features
        self.classes = classes
        self.prior_strength = prior_strength
        self.alpha = alpha
        self.hidden_alpha = hidden_alpha
        self.generative_weight = generative_weight
        self.sharpness = sharpness
        self.n_draws = n_draws
        self.solver = solver
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.batch_size = batch_size
        self.learning_rate_init = learning_rate_init
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.class_weight = class_weight
        self.prevalence = prevalence
        self.soft_likelihoods = soft_likelihoods
        self.soft_probabilities = soft_probabilities
        self.soft_priors = soft_priors
        self.attach_columns = attach_columns
        self.add_edges = add_edges
        self.required_edges = required_edges
        self.forbidden_edges = forbidden_edges
        self.handle_unknown = handle_unknown
        self.on_impossible = on_impossible
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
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
            The findings. Empty cells are summed out. The rows of a Dask frame stay on the workers,
            and the other arguments may then name its columns; see :doc:`/scaling`.
        y : array-like of shape (n_rows,) or (n_rows, n_targets)
            The labels. Those of several targets may have gaps.
        sample_weight : array-like of shape (n_rows,), default=None
            How many times each row counts.
        side : data frame, default=None
            Values of other variables in the same rows, which prediction will not see.
        X_unlabeled : data frame or array-like, default=None
            More rows like those of X, without labels. X and y may then have no rows, if the
            knowledge tells the classes apart.

        Returns
        -------
        self : ACClassifier
        """
        model = self._fit_model(X, y, sample_weight, side, X_unlabeled)
        return self._adopt(at_prevalence(model, self.prevalence))

    @atomic
    def partial_fit(
        self,
        X: Any,
        y: Any,
        classes: Any = None,
        sample_weight: Any = None,
        *,
        side: Any = None,
        X_unlabeled: Any = None,
    ) -> Self:
        """Learn from one more batch, with all that was learned so far as the prior.

        States, bins and structure that are left to the data are taken from the first batch.
        A later category is refused if a target descends from its variable.

        Parameters
        ----------
        X, y, sample_weight, side, X_unlabeled
            As for `fit`.
        classes : list, default=None
            All the classes, for a first batch that lacks some and a network that declares none.

        Returns
        -------
        self : ACClassifier
        """
        if hasattr(self, "network_"):
            one = isinstance(self.target_, str)
            if classes is not None and one and set(classes) != set(self.classes_):
                raise ValueError(f"classes={classes!r} is not the same as on the first call.")
            model = self._update_model(X, y, sample_weight, side, X_unlabeled)
        else:
            overrides = {"classes": classes} if self.classes is None else {}
            if self.structure == "auto" and self.monotonic_cst is None:
                overrides["structure"] = "tree"  # which takes later categories as empty cells
            model = self._fit_model(X, y, sample_weight, side, X_unlabeled, **overrides)
        return self._adopt(at_prevalence(model, self.prevalence))

    def with_prevalence(self, prevalence: Mapping[Any, float] | float | None) -> Self:
        """Give a fitted copy for a population with other shares of the classes.

        Parameters
        ----------
        prevalence : dict, float or None
            As the parameter of that name. None gives the model of the training rows.

        Returns
        -------
        classifier : ACClassifier
            What fitting with that `prevalence` would have given. No rows are needed.
        """
        check_is_fitted(self)
        moved = copy.copy(self).set_params(prevalence=prevalence)
        return moved._adopt(at_prevalence(self.model_, prevalence))

    @by_partition(_no_posteriors)
    def predict_proba(self, X: Any) -> Any:
        """Give the posterior of each class, of shape (n_rows, n_classes), for each target."""
        return self._per_target(self._posteriors(X, log=False))

    @by_partition(_no_posteriors)
    def predict_log_proba(self, X: Any) -> Any:
        """Give the logs of `predict_proba`, exact even where that underflows to zero."""
        return self._per_target(self._posteriors(X, log=True))

    @by_partition(lambda self, level=None: (_no_posteriors(self), _no_posteriors(self)))
    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[Any, Any]:
        """Say how sure `predict_proba` is. This needs draws; see `n_draws`.

        Parameters
        ----------
        X : data frame or array-like of shape (n_rows, n_columns)
            The findings.
        level : float, default=0.9
            The posterior probability that a class's true probability is within its interval.

        Returns
        -------
        low, high : ndarray
            The ends of central intervals, each shaped like the result of `predict_proba`. An
            interval is extended to 0 or 1 where the draws pile up there.
        """
        table = self._read(X)
        low, high = zip(*prediction_intervals(self.model_, table, level, self.n_jobs))
        return self._per_target(list(low)), self._per_target(list(high))

    @by_partition(lambda self: self._labels([[]] * len(self.model_.task.targets)))
    def predict(self, X: Any) -> np.ndarray:
        """Give the most probable class, or for several targets the most probable combination."""
        table = self._read(X)
        return self._labels(self.model_.decisions(table, self.n_jobs, self.verbose))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give the share of rows in which every target that has a label is predicted right."""
        right, counted = summed(self, "_hits", X, y, sample_weight)
        if not counted:
            raise ValueError("y has no label in any row that counts, so there is nothing to score.")
        return float(right / counted)

    def _labels(self, positions: list[Any]) -> np.ndarray:
        labels = [t.labels[chosen] for t, chosen in zip(self.model_.task.targets, positions)]
        if isinstance(self.target_, str):
            return labels[0]
        alike = len({column.dtype.kind for column in labels}) == 1
        return np.column_stack([column if alike else column.astype(object) for column in labels])

    def _hits(self, X: Any, y: Any, sample_weight: Any) -> tuple[float, float]:
        """Give the weight of the rows that are predicted right, and of all that have a label."""
        table, labels = self._read(X), self._later_labels(y)
        check_labels(table, labels, sample_weight)
        positions = self.model_.decisions(table, self.n_jobs, self.verbose)
        truths = [target.truth(column) for target, column in zip(self.model_.task.targets, labels)]
        known = np.not_equal(truths, EMPTY)
        right = np.all(np.equal(positions, truths) | ~known, axis=0)
        weights = sample_weights(sample_weight, len(right), part=True) * known.any(axis=0)
        return (weights * right).sum(), weights.sum()

    def _adopt(self, model: Model) -> Self:
        super()._adopt(model)
        self.classes_ = self._per_target([target.labels for target in model.task.targets])
        return self

    def _per_target(self, results: list[np.ndarray]) -> Any:
        return results[0] if isinstance(self.target_, str) else results

    def _posteriors(self, X: Any, log: bool) -> list[np.ndarray]:
        table = self._read(X)
        return self.model_.posteriors(table, log, self.n_jobs, self.verbose)
