"""Questions about whole rows: posteriors, explanations, likelihoods and samples."""

import functools
import itertools
import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils import check_random_state

from skbk._base.estimator import check_number
from skbk._base.messages import abridged
from skbk._data.columns import read_columns
from skbk._data.partial import split_column
from skbk._inference import joint, sampling
from skbk._inference.continuous import moments
from skbk._inference.continuous import quantiles as quantiles_of
from skbk._inference.evidence import Evidence
from skbk._inference.explanation import most_probable
from skbk._inference.inference import Inference
from skbk._model.cells import as_cells, cell_values, has_no_values
from skbk._network.variables import check_ordered
from skbk.inspection._labels import (
    Askable,
    state_labels,
    unanchored_among,
    warn_unanchored,
    with_intervals,
)
from skbk.inspection._subject import Subject

if TYPE_CHECKING:
    import pandas as pd

Answer = tuple[list[np.ndarray], np.ndarray]

#: The most columns of a joint posterior: 8 MB a row.
_MAX_COMBINATIONS = 2**20


def posterior(
    model: Askable,
    X: Any,
    variables: str | Iterable[str] | None = None,
    *,
    quantiles: float | Iterable[float] = (),
    level: float | None = None,
) -> "pd.DataFrame":
    """Give the posterior of any variables in each row, hidden ones included.

    Parameters
    ----------
    model : estimator or Network
        A fitted `ACClassifier`, `ACRegressor` or `ACDensity`, or a network that has all its values.
    X : data frame, array-like or dict
        The findings: a frame with columns for any of the variables, an array like that of `fit`,
        or a dict for one row. A cell may hold a `OneOf`, a `Range` or `Likelihoods`.
    variables : str or list of str, default=None
        The variables to report; by default all.
    quantiles : float or list of float, default=()
        The quantiles to give of each continuous variable, such as ``[0.05, 0.5, 0.95]``.
    level : float, default=None
        The probability of a central interval around each answer, such as 0.9. This needs a
        classifier with draws. The intervals of an unanchored variable are NaN, with a warning.

    Returns
    -------
    probabilities : DataFrame
        A column for each (variable, state), or for each state if `variables` is one name. A
        continuous variable has the columns "mean" and "sd", and one such as "5%" for each quantile.
        With `level`, all the columns come three times, under "estimate", "low" and "high".

    Examples
    --------
    >>> from skbk import Network, Node
    >>> from skbk.inspection import posterior
    >>> network = Network([
    ...     Node("flu", ["no", "yes"], [], [0.8, 0.2]),
    ...     Node("test", ["-", "+"], ["flu"], [[0.95, 0.05], [0.2, 0.8]]),
    ... ])
    >>> posterior(network, {"test": ["+", "-"]}, "flu")
    state    no   yes
    0      0.20  0.80
    1      0.95  0.05
    """
    import pandas as pd

    subject = Subject(model, X)
    names = subject.variables(subject.network.names if variables is None else variables)
    shares = _read_quantiles(quantiles, subject, names)
    labels = [state_labels(model, name) or ["mean", "sd", *shares] for name in names]
    question = functools.partial(_posteriors, names, list(shares.values()))
    if level is None:
        answers = subject.answer(question)
    else:
        discrete = [not subject.network[name].continuous for name in names]
        marks = np.repeat(discrete, list(map(len, labels)))
        ensemble = subject.ensemble(level)._replace(probabilities=marks)
        answers = subject.answer(functools.partial(ensemble.answer, question))
        if loose := unanchored_among(subject.model, names):
            warn_unanchored(loose)
            for ends in answers[1:]:
                ends[:, np.isin(names, loose).repeat(list(map(len, labels)))] = np.nan
    if isinstance(variables, str):
        columns = pd.Index(labels[0], name="state")
    else:
        # Levels in the order of appearance keep the variables sorted, for quick selection.
        states = pd.factorize(np.array([*itertools.chain(*labels)], dtype=object))
        codes = np.arange(len(names)).repeat(list(map(len, labels))), states[0]
        columns = pd.MultiIndex([names, states[1]], codes, names=["variable", "state"])
    return with_intervals([pd.DataFrame(a, subject.index, columns, copy=False) for a in answers])


def _read_quantiles(quantiles: Any, subject: Subject, names: list[str]) -> dict[str, float]:
    """Check the quantiles, and give each under its label."""
    shares = list(quantiles) if np.iterable(quantiles) else [quantiles]
    for share in shares:
        check_number(share, "Each quantile", min_val=0, max_val=1, include_boundaries="neither")
    if shares and not any(subject.network[name].continuous for name in names):
        raise ValueError(f"quantiles are of continuous variables, and {abridged(names)} has none.")
    return {f"{100 * share:.12g}%": float(share) for share in shares}


def _posteriors(
    names: Sequence[str], shares: Sequence[float], inference: Inference, evidence: Evidence
) -> Answer:
    continuous = [name for name in names if inference.network[name].continuous]
    discrete = [name for name in names if inference.network[name].states]
    if all(node.knowledge.is_only_lines for node in inference.network):
        # No row is impossible, so nothing need be conditioned to find that out.
        marginals, log_evidence = list[np.ndarray](), np.zeros(evidence.n_rows)
    else:
        marginals, log_evidence = inference.marginals(evidence, discrete)
    if log_evidence.min() == -np.inf:
        return [], log_evidence
    found = dict(zip(discrete + continuous, marginals + moments(inference, evidence, continuous)))
    values = dict(zip(evidence.continuous, evidence.values))
    for name in continuous if shares else ():
        ends = np.tile(values.get(name, np.full(evidence.n_rows, np.nan)), (len(shares), 1))
        if len(rows := np.flatnonzero(np.isnan(ends[0]))):
            ends[:, rows] = quantiles_of(inference, evidence.take(rows), name, shares)
        found[name] = np.vstack([found[name], ends])
    return [np.concatenate([found[name] for name in names])], log_evidence


def joint_posterior(
    model: Askable, X: Any, variables: Iterable[str], *, level: float | None = None
) -> "pd.DataFrame":
    """Give the posterior of each combination of the states of some discrete variables.

    Parameters
    ----------
    model, X
        As for `posterior`.
    variables : list of str
        The variables, with at most 2**20 combinations of states.
    level : float, default=None
        The probability of a central interval around each answer, as for `posterior`.

    Returns
    -------
    probabilities : DataFrame
        The columns are a MultiIndex with a level for each variable, in which the last varies
        fastest. With `level`, they come three times, under "estimate", "low" and "high".

    Examples
    --------
    >>> from skbk import Network, Node
    >>> from skbk.inspection import joint_posterior
    >>> network = Network([
    ...     Node("flu", ["no", "yes"], [], [0.8, 0.2]),
    ...     Node("test", ["-", "+"], ["flu"], [[0.95, 0.05], [0.2, 0.8]]),
    ...     Node("cough", ["no", "yes"], ["flu"], [[0.8, 0.2], [0.4, 0.6]]),
    ... ])
    >>> joint_posterior(network, {"test": "+"}, ["flu", "cough"])
    flu      no         yes
    cough    no   yes    no   yes
    0      0.16  0.04  0.32  0.48
    """
    import pandas as pd

    subject = Subject(model, X)
    names = _discrete(subject, variables)
    labels = [state_labels(model, name) for name in names]
    shape = tuple(map(len, labels))
    if (size := math.prod(shape)) > _MAX_COMBINATIONS:
        raise ValueError(
            f"{abridged(names)} have {size:,} combinations of states; the limit is "
            f"{_MAX_COMBINATIONS:,}. Ask about fewer, or find the best combination with "
            "most_probable_explanation(model, X, variables)."
        )
    question = functools.partial(_joint, names)
    if level is not None:
        ensemble = subject.ensemble(level)._replace(probabilities=True)
        question = functools.partial(ensemble.answer, question)
    answers = subject.answer(question, n_numbers=size)
    if level is not None and (loose := unanchored_among(subject.model, names)):
        warn_unanchored(loose)
        for ends in answers[1:]:
            ends[:] = np.nan
    # Levels in the declared order keep the columns sorted, for quick selection.
    columns = pd.MultiIndex(labels, np.indices(shape).reshape(len(shape), -1), names=names)
    return with_intervals([pd.DataFrame(a, subject.index, columns, copy=False) for a in answers])


def _joint(names: Sequence[str], inference: Inference, evidence: Evidence) -> Answer:
    shares, log_evidence = joint.joint_posterior(inference, evidence, names)
    return [shares.reshape(-1, evidence.n_rows)], log_evidence


def _discrete(subject: Subject, variables: str | Iterable[str]) -> list[str]:
    """Check variables whose states are to be combined."""
    check_ordered(variables, "The variables")
    names = subject.variables(variables)
    if continuous := [name for name in names if subject.network[name].continuous]:
        raise ValueError(
            f"{abridged(continuous)} is continuous, and has no states to combine. Leave it out; "
            "posterior gives its mean and sd, and sample draws it together with the others."
        )
    return names


def most_probable_explanation(
    model: Askable,
    X: Any,
    variables: str | Iterable[str] | None = None,
    *,
    return_probability: bool = False,
) -> "pd.DataFrame | tuple[pd.DataFrame, pd.Series]":
    """Find the most probable states of discrete variables together, in each row.

    These can differ from the most probable state of each variable alone, and those of a few
    variables from their part in the best explanation of all.

    Parameters
    ----------
    model, X
        As for `posterior`.
    variables : list of str, default=None
        The variables to explain with; by default all discrete ones. The others are summed out.
    return_probability : bool, default=False
        Whether to give the posterior probability of each explanation too.

    Returns
    -------
    explanations : DataFrame of shape (n_rows, n_variables)
        The states, as `state_labels` names them.
    probabilities : Series
        Only with `return_probability`.

    Examples
    --------
    >>> from skbk import Network, Node
    >>> from skbk.inspection import most_probable_explanation
    >>> network = Network([
    ...     Node("flu", ["no", "yes"], [], [0.8, 0.2]),
    ...     Node("test", ["-", "+"], ["flu"], [[0.95, 0.05], [0.2, 0.8]]),
    ...     Node("cough", ["no", "yes"], ["flu"], [[0.8, 0.2], [0.4, 0.6]]),
    ... ])
    >>> most_probable_explanation(network, {"test": "+"})
       flu test cough
    0  yes    +   yes
    """
    import pandas as pd

    subject = Subject(model, X)
    every = [node.name for node in subject.network if node.states]
    names = every if variables is None else _discrete(subject, variables)
    if not names:
        raise ValueError("The network has no discrete variable to explain with. Ask posterior.")
    found = subject.answer(functools.partial(most_probable, names, return_probability))
    columns = {
        name: as_cells(
            codes, [np.nan] if has_no_values(subject.model, name) else state_labels(model, name)
        )
        for name, codes in zip(names, found)
    }
    frame = pd.DataFrame(columns, subject.index, copy=False)
    if return_probability:
        return frame, pd.Series(np.exp(found[-1]), subject.index, name="probability")
    return frame


def log_likelihood(model: Askable, X: Any) -> "pd.Series":
    """Give the natural log of the probability of each row's findings, to find odd rows.

    An impossible row gets -inf, and is no error. Rows with more gaps are more probable, so
    compare rows with like gaps. Continuous findings count with their densities.

    Parameters
    ----------
    model, X
        As for `posterior`.

    Returns
    -------
    logs : Series of shape (n_rows,)

    Examples
    --------
    >>> from skbk import Network, Node
    >>> from skbk.inspection import log_likelihood
    >>> network = Network([
    ...     Node("flu", ["no", "yes"], [], [0.8, 0.2]),
    ...     Node("test", ["-", "+"], ["flu"], [[1, 0], [0.2, 0.8]]),
    ... ])
    >>> log_likelihood(network, {"flu": ["yes", "no"], "test": ["+", "+"]}).round(2).tolist()
    [-1.83, -inf]
    """
    import pandas as pd

    subject = Subject(model, X)
    return pd.Series(subject.answer(_log_likelihood)[0], subject.index, name="log_likelihood")


def _log_likelihood(inference: Inference, evidence: Evidence) -> Answer:
    return [inference.log_likelihood(evidence)], np.zeros(1)


def sample(
    model: Askable, n_samples: int = 1, *, given: Any = None, random_state: Any = None
) -> "pd.DataFrame":
    """Draw independent cases from the network, with or without findings.

    The draws meet the findings and the constraints. They are exact, but for an empty continuous
    value that only a numerical integral can find, which is picked among weighted points.

    Parameters
    ----------
    model : estimator or Network
        A fitted `ACClassifier`, `ACRegressor` or `ACDensity`, or a network that has all its values.
    n_samples : int, default=1
        The number of cases, for each row of `given`.
    given : data frame, array-like or dict, default=None
        Findings, as for `posterior`.
    random_state : int, RandomState or None, default=None
        Seeds the draws.

    Returns
    -------
    cases : DataFrame with a column for each variable
        A binned variable is drawn as the middle of its bin. If `given` is a table, its index is
        repeated.

    Examples
    --------
    >>> from skbk import Network, Node
    >>> from skbk.inspection import sample
    >>> network = Network([
    ...     Node("flu", ["no", "yes"], [], [0.8, 0.2]),
    ...     Node("test", ["-", "+"], ["flu"], [[0.95, 0.05], [0.2, 0.8]]),
    ... ])
    >>> cases = sample(network, 10_000, given={"test": "+"}, random_state=0)
    >>> cases["flu"].value_counts(normalize=True).round(1).to_dict()
    {'yes': 0.8, 'no': 0.2}
    """
    import pandas as pd

    check_number(n_samples, "n_samples", integer=True, min_val=1)
    subject = Subject(model, {} if given is None else given)
    rng = np.random.default_rng(check_random_state(random_state).randint(2**31 - 1, size=4))
    drawn = subject.answer(functools.partial(sampling.sample, n_samples, rng), serial=True)
    columns = {
        node.name: as_cells(cells.ravel(), cell_values(subject.model, node.name))
        if node.states
        else cells.ravel()
        for node, cells in zip(subject.network, drawn)
    }
    for name, column in zip(subject.encoder.names, read_columns(subject.X)):
        if name in subject.encoder.discrete and subject.encoder.discrete[name][1]:
            numbers = split_column(column)[0].numbers().repeat(n_samples)
            columns[name] = np.where(np.isnan(numbers), columns[name], numbers)
    one_row = len(subject.X) == 1 and not isinstance(given, pd.DataFrame)
    return pd.DataFrame(columns, None if one_row else subject.index.repeat(n_samples), copy=False)
