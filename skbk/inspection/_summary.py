"""A model's parameters as frames: all of them in a list, or one variable's as a table."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from skbk._model import Model
from skbk._model.intervals import central, check_draws, fewest_draws
from skbk._network import Family, Knowledge, Network
from skbk.inspection._labels import (
    Askable,
    check_given,
    labelled,
    model_of,
    node_of,
    unanchored_among,
    variables_of,
    warn_unanchored,
    with_intervals,
)

if TYPE_CHECKING:
    import pandas as pd

#: The level of the intervals that a model with draws shows unasked.
USUAL_LEVEL = 0.9
_COLUMNS = ["unit", "prior", "estimate", "low", "high", "claim", "fixed", "informed", "unanchored"]


def summary(
    model: Askable, variables: str | Iterable[str] | None = None, *, level: float | None = None
) -> "pd.DataFrame":
    """List each parameter with its prior, its estimate and its interval.

    A table gives its entries, but for structural zeros and ones; a noisy-OR or noisy-MAX its leak
    and strengths; a Gaussian its means and standard deviations; a regression its intercepts, in
    log-odds, and its odds ratios.

    Parameters
    ----------
    model : ACClassifier or Network
        A fitted classifier, or a network that has all its values.
    variables : str or list of str, default=None
        Whose parameters to list; by default those of all variables, and of tied ones the first.
    level : float, default=None
        The probability of the central intervals, which need a classifier with draws. By default
        it is 0.9 if there are enough draws, and otherwise there are no intervals.

    Returns
    -------
    parameters : DataFrame
        Indexed by "variable" and "parameter", with these columns.

        - "unit": what the numbers are, such as "probability" or "odds ratio".
        - "prior": the stated value, or NaN.
        - "estimate": the value in the network that predicts.
        - "low", "high": the interval, if there is one. NaN where "unanchored".
        - "claim": the stated signs and bounds.
        - "fixed": whether training had to keep it.
        - "informed": whether any training row reached it, such as one with its parents' states.
          NA if that is not on record.
        - "unanchored": whether it involves a variable whose states training may have swapped.

    Examples
    --------
    >>> import pandas as pd
    >>> from skbk import ACClassifier, Network, Node
    >>> from skbk.inspection import summary
    >>> network = Network([
    ...     Node("flu", ["no", "yes"], [], [0.8, 0.2], fixed=True),
    ...     Node("test", ["-", "+"], ["flu"]),
    ... ])
    >>> X = pd.DataFrame({"test": ["+", "-", "-"]})
    >>> classifier = ACClassifier(network, "flu").fit(X, ["yes", "no", "no"])
    >>> summary(classifier).loc["flu", ["prior", "estimate", "fixed"]]
                  prior  estimate  fixed
    parameter
    P(flu='no')     0.8       0.8   True
    P(flu='yes')    0.2       0.2   True
    """
    import pandas as pd

    model = model_of(model)
    network, level = model.network, level_of(model, level)
    check_given(network)
    leaders = _leaders(network)
    names = list(dict.fromkeys(leaders.values()))
    names = names if variables is None else variables_of(network, variables)
    ends = intervals(model, names, lambda k, family: k.listing(family).values, level, loose=True)
    rows = []
    for name, interval in zip(names, ends):
        node, family, loose = network[name], network.family(name), loose_in(model, name)
        listing, stated = node.knowledge.listing(family), node.stated.listing(family).values
        seen = (model.memory or {}).get(leaders[name], {})
        interval = np.full((2, len(stated)), np.nan) if interval is None else interval
        for term in listing.terms(labelled(model, family), seen):
            at, fixed = term.position, bool(node.fixed or term.fixed)
            informed = None if model.memory is None else bool(term.informed and not fixed)
            swaps = name in loose or term.parent in loose if term.parent else bool(loose)
            numbers = stated[at], listing.values[at], *np.where(swaps, np.nan, interval[:, at])
            rows.append((name, term.name, term.unit, *numbers, term.claim, fixed, informed, swaps))
    frame = pd.DataFrame(rows, columns=["variable", "parameter", *_COLUMNS])
    frame = frame.astype({"informed": "boolean"}).set_index(["variable", "parameter"])
    return frame.drop(columns=["low", "high"]) if level is None else frame


def table(
    model: Askable, variable: str, *, level: float | None = None
) -> "pd.DataFrame | pd.Series":
    """Give a variable's probabilities as a labelled frame, which a `Node` accepts in turn.

    Parameters
    ----------
    model : ACClassifier or Network
        A fitted classifier, or a network.
    variable : str
        A discrete variable whose parents are discrete.
    level : float, default=None
        The probability of a central interval around each entry, as for `posterior`.

    Returns
    -------
    probabilities : DataFrame or Series
        An index level for each parent, and a column for each state; without parents, a series by
        state. With `level`, it comes three times, side by side under "estimate", "low" and "high".

    Examples
    --------
    >>> from skbk import Network, Node
    >>> from skbk.inspection import table
    >>> network = Network([
    ...     Node("flu", ["no", "yes"], [], [0.8, 0.2]),
    ...     Node("test", ["-", "+"], ["flu"], [[0.95, 0.05], [0.2, 0.8]]),
    ... ])
    >>> table(network, "test")
    test     -     +
    flu
    no    0.95  0.05
    yes   0.20  0.80
    """
    import pandas as pd

    model = model_of(model)
    node = node_of(model.network, variable)
    if continuous := [n for n in (variable, *node.parents) if model.network[n].continuous]:
        raise ValueError(
            f"{variable!r} has no table, because {continuous[0]!r} is continuous. Its parameters "
            f"are in inspection.summary(model, {variable!r})."
        )
    tables, shown = [model.network.table(variable)], labelled(model, model.network.family(variable))
    if level is not None:
        (ends,) = intervals(model, [variable], lambda k, family: k.given_table(family), level)
        tables += [tables[0] * np.nan] * 2 if ends is None else list(ends)
        if loose := loose_in(model, variable):
            warn_unanchored(loose)
    *levels, columns = (pd.Index(v.states, name=v.name) for v in shown.members)
    if not levels:
        return with_intervals(
            [pd.Series(t, columns, name="probability", copy=True) for t in tables]
        )
    index = pd.MultiIndex.from_product(levels) if levels[1:] else levels[0]
    frames = [pd.DataFrame(t.reshape(-1, len(columns)), index, columns, copy=True) for t in tables]
    return with_intervals(frames)


def level_of(model: Model, level: float | None) -> float | None:
    """Check a level that was asked for; otherwise choose the usual one, if the draws allow it."""
    if level is None:
        enough = model.draws is not None and model.draws.n_draws >= fewest_draws(USUAL_LEVEL)
        return USUAL_LEVEL if enough else None
    check_draws(model, level)
    return level


def loose_in(model: Model, name: str) -> list[str]:
    """Name the unanchored members of a variable's family."""
    return unanchored_among(model, (*model.network[name].parents, name))


def intervals(
    model: Model,
    names: Sequence[str],
    read: Callable[[Knowledge, Family], np.ndarray],
    level: float | None,
    loose: bool = False,
) -> list[np.ndarray | None]:
    """Give, for each variable, the two ends of the numbers that `read` takes from its knowledge.

    There are none without a level, nor, unless `loose`, where states may swap between draws.
    """
    if level is None:
        return [None] * len(names)
    network, draws, leaders = model.network, check_draws(model, level), _leaders(model.network)
    families = {name: network.family(name) for name in names if loose or not loose_in(model, name)}
    drawn: dict[str, list[np.ndarray]] = {name: [] for name in families}
    for estimates in map(draws.estimates, range(draws.n_draws)):
        for name, family in families.items():
            if leaders[name] in estimates or not drawn[name]:
                drawn[name].append(
                    read(estimates.get(leaders[name], network[name].knowledge), family)
                )
    return [central(np.array(drawn[name]), level) if name in drawn else None for name in names]


def _leaders(network: Network) -> dict[str, str]:
    """Name, for each variable, the first that is tied to it."""
    tied = {name: group[0] for group in network.ties for name in group}
    return {name: tied.get(name, name) for name in network.names}
