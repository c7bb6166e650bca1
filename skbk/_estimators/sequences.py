"""Estimators of a dynamic network, which take long tables."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, DensityMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skbk._base.estimator import atomic, check_number
from skbk._base.messages import abridged
from skbk._data.arguments import Batch, check_labels, sample_weights
from skbk._data.columns import Column, is_dask, read_column
from skbk._data.matching import EMPTY
from skbk._data.rows import index_of
from skbk._data.timeline import Clock, Timeline, is_listed, read_long, spelt_id
from skbk._data.times import spelt_step
from skbk._estimators.folds import Trained
from skbk._formats import read_document, write_document
from skbk._model import Model, read_settings
from skbk._model.intervals import central, check_draws
from skbk._model.saving import Saved, describe, estimator_of, restore
from skbk._model.sequences import Asking, as_dynamic, fit_sequences
from skbk._network import DynamicNetwork
from skbk._network.dynamic import present


class SequenceEstimator(BaseEstimator):
    """A shell over the `Model` of a dynamic network's first two steps."""

    _saved_as: ClassVar[str]
    network: Any
    id: str | Sequence[str] | None
    time: str | None
    step: Any
    warm_start: bool

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted estimator to a .json or .json.gz file, which holds no training row."""
        check_is_fitted(self)
        parameters = self.get_params(deep=False)
        del parameters["network"]
        parameters["step"] = spelt_step(self.step)
        saved = Saved(self.slices_model_, parameters, self.feature_names_in_)
        write_document(path, self.slices_model_.network, describe(saved, self._saved_as))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read what `save` wrote. It answers and clones as the original does."""
        (network, section), file = read_document(path), repr(os.fspath(path))
        if not section:
            raise ValueError(f"{file} holds no estimator. Open it with DynamicNetwork.read.")
        if (found := estimator_of(section)) != cls._saved_as:
            raise ValueError(f"{file} holds no {cls._saved_as}. Open it with {found}.load.")
        try:
            model, parameters, names = restore(network, section)
            stated = DynamicNetwork.from_slices(model.task.stated or network.stated)
            return cls(**parameters, network=stated)._adopt(model, names, None)
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
            raise ValueError(f"The estimator in {file} is malformed: {error}") from error

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _read(self, X: Any) -> tuple[dict[str, Column], Timeline, Any]:
        if is_dask(X):
            raise TypeError(
                f"{type(self).__name__} takes no Dask frame, since it needs each sequence in one "
                "place. Pass X.compute(), or the part of it that has some of the ids."
            )
        return read_long(X, Clock(self.id, self.time, self.step))

    def _fit(
        self,
        X: Any,
        read: tuple[dict[str, Column], Timeline, Any],
        labels: list[Column],
        sample_weight: Any,
    ) -> Self:
        (columns, timeline, table), parameters = read, self.get_params(deep=False)
        if not columns and not labels:
            raise ValueError("X has no column beside its id and time.")
        weights = _row_weights(X, sample_weight, timeline)
        check_labels(table, labels, None if is_listed(X) else sample_weight)
        check_number(parameters["hidden_alpha"], "hidden_alpha", min_val=0)
        settings = read_settings({"generative_weight": 1.0, "sharpness": 1.0} | parameters)
        batch = Batch([*columns.values()], labels, [], [], weights, np.arange(len(weights)))
        start = getattr(self, "slices_model_", None) if self.warm_start else None
        model = fit_sequences(as_dynamic(self.network), batch, timeline, settings, start)
        names = [name for name in map(str, table.columns) if name not in (c.name for c in labels)]
        known = Trained.of(timeline, X) if self._can_be_split(X) else None
        return self._adopt(model, np.array(names, dtype=object), known)

    def _adopt(self, model: Model, names: Any, trained: Trained | None) -> Self:
        self.slices_model_, self.network_ = model, DynamicNetwork.from_slices(model.network)
        self.features_, self._trained = list(model.task.encoder.names), trained
        self.feature_names_in_, self.n_features_in_ = names, len(names)
        self.unanchored_ = sorted(set(map(present, model.unanchored)))
        self.loss_curve_, self.n_iter_ = model.history.loss_curve, len(model.history.loss_curve)
        self.dropped_rows_ = np.array(model.history.dropped_rows, dtype=int)
        self.n_draws_ = model.draws.n_draws if model.draws else 0
        self.r_hat_ = model.draws.r_hat if model.draws else None
        return self

    def _can_be_split(self, X: Any) -> bool:
        return not (is_listed(X) or self.id is None or (self.time is None and index_of(X) is None))

    def _whole(self, X: Any, timeline: Timeline, scoring: bool = False) -> np.ndarray:
        """Mark the sequences that no splitter has cut; see `Trained.whole`."""
        if self._trained is not None and self._can_be_split(X):
            return self._trained.whole(timeline, X, scoring)
        return np.ones(len(timeline.ids), bool)

    def _asking(self, columns: dict[str, Column], timeline: Timeline) -> Asking:
        """Read the columns of `fit`, in any order."""
        if set(columns) != set(self.features_):
            raise ValueError(
                f"X must have the columns of fit, {abridged(self.features_)}, beside its id and "
                f"time; got {abridged(list(columns))}."
            )
        return Asking.of(self.slices_model_, columns, timeline)


class SequenceClassifier(ClassifierMixin, SequenceEstimator):
    """A classifier of sequences, or of their steps, that keeps what a dynamic network states.

    X is a long table, with a row for each step that was seen, in any order. Sequences have any
    lengths, empty cells and skipped steps. X may also be a list with a table for each sequence.
    See :doc:`/sequences`.

    Parameters
    ----------
    network : DynamicNetwork, pgmpy DynamicBayesianNetwork or path
        What is known. Variables that are neither columns nor the target are hidden.
    target : str, default=None
        The variable that y holds; if None, the name of y. A static one is predicted from the
        whole sequence. One of the step is predicted from that step and those before it.
    id : str, list of str or None, default="id"
        The column or index level that tells sequences apart; None if X is one sequence.
    time : str or None, default="time"
        The column of times; None if the rows of a sequence are its steps, in order. A sequence
        begins at its earliest row.
    step : number, str or timedelta, default=1
        The time from one step to the next, such as "1D" or "3 months" for dates.
    classes : list, default=None
        If y holds codes 0, 1, ..., the state that each stands for.
    prior_strength : float, default=10.0
        How many steps of data each row of a given table that is not fixed is worth.
    alpha : float, default=0.5
        The pseudo-count of each possible entry of an unknown table.
    hidden_alpha : float, default=0.1
        The same for the unknown table of a hidden variable of the step. It is small because most
        moves between such states never happen, and a few imagined ones would blur their order.
    generative_weight : float or "auto", default="auto"
        From 0, for the probability of the labels given X alone, to 1, for maximum likelihood.
        "auto" chooses as `ACClassifier` does, holding out whole sequences.
    n_draws : int, default=0
        The number of draws from the posterior, for `predict_interval`.
    n_init : int or "auto", default="auto"
        The number of random starts, where hidden variables call for them.
    max_iter : int, default=300
        The most iterations of L-BFGS.
    tol : float, default=0.05
        Training stops when no parameter is further from its best value than this many of its own
        standard errors.
    handle_unknown : {"error", "ignore"}, default="error"
        Whether a value that is no declared state is an error or counts as empty.
    on_impossible : {"error", "drop"}, default="error"
        What to do with training sequences that the knowledge rules out.
    warm_start : bool, default=False
        Whether `fit` starts from the last fit's tables, if the network has the same structure.
    n_jobs : int, default=None
        The number of threads for the starts. It never changes the result.
    random_state : int, RandomState or None, default=None
        Seeds the starts and the draws.
    verbose : int or bool, default=False
        Whether to show progress bars.

    Attributes
    ----------
    network_ : DynamicNetwork
        The network that predicts, with all its tables filled in.
    slices_model_ : Model
        All that was fitted, as `skbk.inspection` and `save` use it.
    classes_ : ndarray
        Every state of the target, sorted, in the type of y.
    target_ : str
        The target variable.
    features_ : list of str
        The variables that are columns of X.
    unanchored_ : list of str
        The hidden variables whose states nothing pins down.
    generative_weight_ : float
        The weight that was used.
    n_draws_, r_hat_ : int, and float or None
        The number of draws, and how far their chains disagree.
    n_iter_, loss_curve_ : int, and list of float
        The iterations, and minus the objective for each sequence after each.
    dropped_rows_ : ndarray of int
        The positions of the rows of the impossible sequences that were dropped.
    n_features_in_, feature_names_in_ : int, and ndarray of str
        The columns of X, with its id and time.

    Examples
    --------
    >>> import pandas as pd
    >>> from skbk import DynamicNetwork, Node, SequenceClassifier
    >>> network = DynamicNetwork([
    ...     Node("worn", ["no", "yes"], ["worn[t-1]"], [[0.8, 0.2], [0, 1]]),
    ...     Node("noisy", ["no", "yes"], ["worn"], [[0.9, 0.1], [0.3, 0.7]]),
    ... ])
    >>> X = pd.DataFrame({"id": 1, "time": [0, 1, 3, 4], "noisy": ["no", "no", "yes", None]})
    >>> classifier = SequenceClassifier(network, "worn").fit(X, ["no", None, "yes", "yes"])
    >>> classifier.predict(X).tolist()
    ['no', 'no', 'yes', 'yes']
    """

    _saved_as = "SequenceClassifier"

    def __init__(
        self,
        network: Any,
        target: str | None = None,
        *,
        id: str | Sequence[str] | None = "id",
        time: str | None = "time",
        step: Any = 1,
        classes: Sequence[Any] | None = None,
        prior_strength: float = 10.0,
        alpha: float = 0.5,
        hidden_alpha: float = 0.1,
        generative_weight: float | str = "auto",
        n_draws: int = 0,
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 0.05,
        handle_unknown: str = "error",
        on_impossible: str = "error",
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int | bool = False,
    ) -> None:
        self.network = network
        self.target = target
        self.id = id
        self.time = time
        self.step = step
        self.classes = classes
        self.prior_strength = prior_strength
        self.alpha = alpha
        self.hidden_alpha = hidden_alpha
        self.generative_weight = generative_weight
        self.n_draws = n_draws
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.handle_unknown = handle_unknown
        self.on_impossible = on_impossible
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @atomic
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn what the network leaves open.

        Parameters
        ----------
        X : data frame, or list of them
            The long table, or a table for each sequence.
        y : array-like, dict or None, default=None
            A label for each row, with gaps where it is not known. With a list of tables, also an
            array for each, or for a static target one label. The latter may be a dict or series by
            id. If None, the target is a column of X, which predictions then ignore.
        sample_weight : array-like, default=None
            How many times each sequence counts: for each of its rows, or for each table of a list.

        Returns
        -------
        self : SequenceClassifier
        """
        name = self.target if self.target is not None else getattr(y, "name", None)
        if not isinstance(name, str):
            raise ValueError(f"Name the one variable to predict with target=; got {name!r}.")
        read, static = self._read(X), name not in as_dynamic(self.network).repeating
        return self._fit(X, read, [_labels(X, y, name, static, *read[:2])], sample_weight)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Give the logs of `predict_proba`, exact even where that underflows to zero."""
        return self._by_sample(X, self._logs(X, self._question(X)))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Give the posterior of each class for each row.

        A step's is filtered: it never depends on a later row. A static target's is that of the
        whole sequence, in each of its rows. A list of tables gets one entry for each: a static
        target's posterior, or an array with those of the table's rows.
        """
        return self._by_sample(X, np.exp(self._logs(X, self._question(X))))

    def predict(self, X: Any) -> np.ndarray:
        """Give the most probable class in each row. For a path, see `inspection.best_path`."""
        chosen = self._logs(X, self._question(X)).argmax(axis=1)
        return self._by_sample(X, self.classes_[chosen])

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        """Give the ends of central intervals around `predict_proba`. This needs `n_draws`."""
        asking = self._question(X)
        drawn = map(self.slices_model_.drawn, range(check_draws(self.slices_model_, level).n_draws))
        templates = (DynamicNetwork.from_slices(model.network) for model in drawn)
        logs = [self._logs(X, asking._replace(template=template)) for template in templates]
        low, high = central(np.exp(logs), level)
        return self._by_sample(X, low), self._by_sample(X, high)

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Give the share of labelled steps, or for a static target sequences, that are right."""
        check_is_fitted(self)
        columns, timeline, table = self._read(X)
        # A stratified split by rows leaves whole just those sequences whose labels seldom change.
        whole = self._whole(X, timeline, static := self.target_ in self.network_.static)
        labels = _labels(X, y, self.target_, static, columns, timeline)
        check_labels(table, [labels], None if is_listed(X) else sample_weight)
        logs = self._logs(table, self._asking(columns, timeline))
        truth, found = self.slices_model_.task.targets[0].truth(labels), logs.argmax(axis=1)
        weights = _row_weights(X, sample_weight, timeline) * whole[timeline.sequences]
        if static:
            truth = timeline.per_sequence(truth, truth != EMPTY, self.target_, EMPTY)
            found, weights = found[timeline.last_rows], weights[timeline.last_rows]
        if not (weights := weights * (truth != EMPTY)).any():
            raise ValueError("y has no label in any row that counts, so there is nothing to score.")
        return float(np.average(found == truth, weights=weights))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        return tags

    def _adopt(self, model: Model, names: Any, trained: Trained | None) -> Self:
        (target,) = model.task.targets
        self.target_, self.classes_ = target.name, target.labels
        self.generative_weight_ = model.history.generative_weight
        return super()._adopt(model, names, trained)

    def _question(self, X: Any) -> Asking:
        check_is_fitted(self)
        columns, timeline, _ = self._read(X)
        columns.pop(self.target_, None)
        self._whole(X, timeline)
        return self._asking(columns, timeline)

    def _by_sample(self, X: Any, answers: np.ndarray) -> np.ndarray:
        """Group the answers for steps by table, since scikit-learn counts on one for each."""
        if not is_listed(X) or self.target_ in self.network_.static:
            return answers
        return np.fromiter(np.split(answers, np.cumsum(list(map(len, X)))[:-1]), object, len(X))

    def _logs(self, X: Any, asking: Asking) -> np.ndarray:
        if self.target_ in self.network_.static:
            with asking.answers((self.target_,)) as answers:
                logs = answers.log_final()
            logs = logs if is_listed(X) else logs[asking.timeline.sequences]
        else:
            logs = asking.log_filtered((self.target_,))
        return logs[:, list(self.slices_model_.task.targets[0].states)]


class SequenceDensity(DensityMixin, SequenceEstimator):
    """Fits a dynamic network to sequences without labels, as for a hidden Markov model.

    Its hidden states are asked for with `skbk.inspection`; see :doc:`/sequences`.

    Parameters
    ----------
    network : DynamicNetwork, pgmpy DynamicBayesianNetwork or path
        What is known. Variables that are no columns are hidden.
    id, time, step, prior_strength, alpha, hidden_alpha, n_init, max_iter, tol
        As for `SequenceClassifier`.
    handle_unknown, on_impossible, warm_start, n_jobs, random_state, verbose
        Likewise.

    Attributes
    ----------
    network_ : DynamicNetwork
        The network with all its tables filled in. The other attributes are those of
        `SequenceClassifier` that do not concern a target.

    Examples
    --------
    >>> import pandas as pd
    >>> from skbk import DynamicNetwork, Node, SequenceDensity
    >>> network = DynamicNetwork([Node("sky", ["sun", "rain"], ["sky[t-1]"])])
    >>> X = pd.DataFrame({"sky": ["sun", "sun", "sun", "rain", "rain"]})
    >>> SequenceDensity(network, id=None, time=None).fit(X).network_.table("sky")
    array([[0.625, 0.375],
           [0.25 , 0.75 ]])
    """

    _saved_as = "SequenceDensity"

    def __init__(
        self,
        network: Any,
        *,
        id: str | Sequence[str] | None = "id",
        time: str | None = "time",
        step: Any = 1,
        prior_strength: float = 10.0,
        alpha: float = 0.5,
        hidden_alpha: float = 0.1,
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 0.05,
        handle_unknown: str = "error",
        on_impossible: str = "error",
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: int | bool = False,
    ) -> None:
        self.network = network
        self.id = id
        self.time = time
        self.step = step
        self.prior_strength = prior_strength
        self.alpha = alpha
        self.hidden_alpha = hidden_alpha
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.handle_unknown = handle_unknown
        self.on_impossible = on_impossible
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    @atomic
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn what the network leaves open, from a long table or a list of tables.

        `y` is ignored, and `sample_weight` is as for `SequenceClassifier.fit`.
        """
        return self._fit(X, self._read(X), [], sample_weight)

    def score_samples(self, X: Any) -> np.ndarray:
        """Give the log-probability of each sequence, in the order in which they first appear."""
        return self._log_likelihoods(X, False)

    def score(self, X: Any, y: Any = None) -> float:
        """Give the mean of `score_samples`."""
        return float(self._log_likelihoods(X, True).mean())

    def _log_likelihoods(self, X: Any, scoring: bool) -> np.ndarray:
        check_is_fitted(self)
        columns, timeline, _ = self._read(X)
        whole = self._whole(X, timeline, scoring)
        with self._asking(columns, timeline).answers() as answers:
            return answers.log_likelihoods()[whole]


def _labels(
    X: Any, y: Any, name: str, static: bool, columns: dict[str, Column], timeline: Timeline
) -> Column:
    """Give a label for each row. The target's own column is taken out of `columns`."""
    own, n_rows = columns.pop(name, None), len(timeline.sequences)
    if y is None:
        if own is None:
            raise ValueError(f"Pass the labels as y, or as the column {name!r} of X.")
        return own
    if is_listed(X) and not static and len(y) == len(X) and all(map(np.ndim, y)):
        y = _joined(X, y)
    index = index_of(y)
    if index is not None and list(index.names) == timeline.clock.ids and index.is_unique:
        y = y.to_dict()
    if isinstance(y, Mapping):
        if y.keys().isdisjoint(timeline.ids):
            raise ValueError(
                f"y has a label for none of the ids of X. It has {abridged(list(y))}, and X has "
                f"{abridged(timeline.ids)}."
            )
        spellings = {spelt_id(key): key for key in y}
        for key in (key for key in timeline.ids if key not in y and spelt_id(key) in spellings):
            raise ValueError(
                f"X has the id {key!r}, and y a label for {spellings[spelt_id(key)]!r}. If they "
                "are one sequence, spell them alike; if not, rename one."
            )
        column = read_column(np.array([y.get(key) for key in timeline.ids], dtype=object), name)
    elif len((column := read_column(y, name)).cells) != len(timeline.ids):
        return column
    elif not is_listed(X):
        if len(timeline.ids) == n_rows or not static:
            return column
        raise ValueError(
            "y has a label for each sequence, but does not say whose each is. Pass a dict by id, "
            "a series whose index is named as the id column, or a label for each row."
        )
    if not static and len(timeline.ids) < n_rows:
        raise ValueError(
            f"{name!r} is a variable of the step, so y needs a label for each row and not one for "
            f"each sequence. The tables may also have the labels in a column {name!r}."
        )
    return Column(name, column.cells[timeline.sequences])


def _joined(X: Any, y: Any) -> Any:
    """Put the labels of each table end to end."""
    import pandas as pd

    if list(map(len, y)) != list(map(len, X)):
        raise ValueError("y must have an array for each table of X, with a label for each row.")
    for table, labels in zip(X, y):
        check_labels(table, [read_column(labels, "y")], None)
    return pd.concat(map(pd.Series, y), ignore_index=True)


def _row_weights(X: Any, weights: Any, timeline: Timeline) -> np.ndarray:
    if is_listed(X):
        return sample_weights(weights, len(X))[timeline.sequences]
    return sample_weights(weights, len(timeline.sequences))
