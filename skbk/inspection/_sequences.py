"""Questions about sequences: filtering, smoothing, forecasts and the best path."""

from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skbk._base.estimator import check_number
from skbk._base.messages import abridged
from skbk._data.rows import index_of
from skbk._data.timeline import Clock, read_long
from skbk._model import Model
from skbk._model.measurements import discrete_parents, moments
from skbk._model.sequences import Asking, check_names
from skbk._network import DynamicNetwork
from skbk._network.variables import as_names
from skbk.inspection._labels import check_given, state_labels

if TYPE_CHECKING:
    import pandas as pd


def filtered(model: Any, X: Any, variable: str, **clock: Any) -> "pd.DataFrame":
    """Give the posterior of a variable in each row, from that row and the earlier ones alone.

    Parameters
    ----------
    model : SequenceClassifier, SequenceDensity or DynamicNetwork
        A fitted estimator, or a network that has all its values.
    X : data frame, or list of them
        A long table with columns for any of the variables, the target too if it is known.
    variable : str
        Any discrete variable, of the step or static. Or a `Gaussian` or `LinearGaussian` one, where
        its continuous parents are known and its discrete ones are not of the step before.
    **clock
        `id`, `time` and `step`, as for `SequenceClassifier`; by default those of the estimator.

    Returns
    -------
    probabilities : DataFrame
        With the index of X, a column for each state, or the columns "mean" and "sd".

    Examples
    --------
    >>> from skbk import DynamicNetwork, Node
    >>> from skbk.inspection import filtered
    >>> network = DynamicNetwork(
    ...     [Node("worn", ["no", "yes"], ["worn[t-1]"], [[0.8, 0.2], [0, 1]])],
    ...     first=[Node("worn", knowledge=[1, 0])],
    ... )
    >>> filtered(network, {"id": 1, "time": [0, 2, 3], "worn": [None, None, "no"]}, "worn")
    state    no   yes
    0      1.00  0.00
    1      0.64  0.36
    2      1.00  0.00
    """
    fitted, asking, index = _read(model, X, clock)
    return _posterior(fitted, asking, variable, True, asking.timeline.places, index)


def smoothed(model: Any, X: Any, variable: str, **clock: Any) -> "pd.DataFrame":
    """Give the posterior of a variable in each row, from all the rows of its sequence.

    The arguments and the result are those of `filtered`.
    """
    fitted, asking, index = _read(model, X, clock)
    return _posterior(fitted, asking, variable, False, asking.timeline.places, index)


def forecast(model: Any, X: Any, variable: str, horizon: int = 1, **clock: Any) -> "pd.DataFrame":
    """Give the distribution of a variable in the `horizon` steps after each sequence's last row.

    The other arguments and the columns are those of `filtered`. The index is the id and the time.
    To forecast given planned values of some variables, append those rows and ask `smoothed`.
    """
    import pandas as pd

    check_number(horizon, "horizon", integer=True, min_val=1)
    fitted, asking, _ = _read(model, X, clock)
    timeline = asking.timeline.extended(horizon)
    rows = timeline.last_rows.repeat(horizon)
    ahead = np.tile(np.arange(1, horizon + 1), len(timeline.ids))
    ids = [timeline.ids[sequence] for sequence in timeline.sequences[rows]]
    lasts, named = timeline.times.labels[timeline.last_rows], timeline.clock
    first, *others = (timeline.times.after(lasts, k + 1) for k in range(horizon))
    times = first.append(others)[(ahead - 1) * len(lasts) + timeline.sequences[rows]]
    levels = [*zip(*ids)] if len(named.ids) > 1 and isinstance(ids[0], tuple) else [ids]
    names = named.ids if len(named.ids) == len(levels) else ["id"]
    index = pd.MultiIndex.from_arrays([*levels, times], names=[*names, named.time or "time"])
    asking = asking._replace(timeline=timeline)
    return _posterior(fitted, asking, variable, False, timeline.places[rows] + ahead, index)


def best_path(model: Any, X: Any, variables: Any, **clock: Any) -> "pd.Series | pd.DataFrame":
    """Give the most probable course of each sequence, which never breaks the knowledge.

    It is the best combination of `variables` and of all unknown variables that join one step to
    another. Those that matter within a step alone are summed out.

    Parameters
    ----------
    model, X, **clock
        As for `filtered`.
    variables : str or list of str
        Discrete variables, of the step or static.

    Returns
    -------
    states : Series, or DataFrame for a list
        With the index of X.
    """
    import pandas as pd

    fitted, asking, index = _read(model, X, clock)
    names = tuple(dict.fromkeys(as_names(variables)))
    check_names(asking.template, names, "The variable")
    if continuous := [name for name in names if asking.template[name].continuous]:
        raise ValueError(f"A path is made of states, and {abridged(continuous)} has none.")
    with asking.answers(names) as answers:
        path, places = answers.best_path(), asking.timeline.places
    found = {name: pd.Index(state_labels(fitted, name))[path[name][places]] for name in names}
    frame = pd.DataFrame(found).set_axis(index)
    return frame[variables] if isinstance(variables, str) else frame


def _clock(model: Any, given: dict[str, Any]) -> Clock:
    if others := given.keys() - set(Clock._fields):
        raise TypeError(f"Unexpected arguments {sorted(others)}. The others are id, time and step.")
    defaults = zip(Clock._fields, ("id", "time", 1))
    return Clock(*(given.get(name, getattr(model, name, value)) for name, value in defaults))


def _read(model: Any, X: Any, clock: dict[str, Any]) -> tuple[Model, Asking, "pd.Index"]:
    import pandas as pd

    if isinstance(model, DynamicNetwork):
        check_given(model.slices)
        fitted = Model.of_network(model.slices)
    elif all(hasattr(model, name) for name in ("fit", *Clock._fields)):
        check_is_fitted(model)
        fitted = model.slices_model_
    else:
        raise TypeError(
            "This question is put to a SequenceClassifier, a SequenceDensity or a DynamicNetwork; "
            f"got {type(model).__name__}."
        )
    columns, timeline, table = read_long(X, _clock(model, clock))
    index = index_of(table)
    index = pd.RangeIndex(len(table)) if index is None else index
    return fitted, Asking.of(fitted, columns, timeline), index


def _posterior(
    model: Model, asking: Asking, name: str, causal: bool, places: np.ndarray, index: "pd.Index"
) -> "pd.DataFrame":
    import pandas as pd

    check_names(asking.template, [name], "The variable")
    continuous = asking.template[name].continuous
    asked = discrete_parents(asking.template, name) if continuous else (name,)
    if causal:
        found = np.exp(asking.log_filtered(asked))
    else:
        with asking.answers(asked) as answers:
            found = answers.smoothed()[places]
    if not continuous:
        return pd.DataFrame(found, index, pd.Index(state_labels(model, name), name="state"))
    mean, sd = moments(asking, name, causal, places, found.reshape(len(places), -1))
    return pd.DataFrame({"mean": mean, "sd": sd}, index)
