"""What results call the states of a variable."""

import functools
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from skbk._base.messages import abridged, repeated, warn
from skbk._model import Model
from skbk._model.cells import shown_states
from skbk._network import Family, Network, Node, State, Variable
from skbk._network.node import closest_variable

if TYPE_CHECKING:
    import pandas as pd

#: What a question can be put to. An estimator keeps its `Model` as `model_`.
Askable: TypeAlias = BaseEstimator | Network | Model

# A model keeps its circuits, so that the next question to the same network finds them loaded.
_network_model = functools.lru_cache(maxsize=4)(Model.of_network)


def state_labels(model: Askable, name: str) -> list[State]:
    """Give the names under which results show a variable's states, in their declared order.

    These are the declared states, or the intervals of a binned variable. But training can swap
    the states of a hidden variable that nothing anchors, and then they are only numbered.

    Parameters
    ----------
    model : estimator or Network
        A fitted `ACClassifier`, `ACRegressor` or `ACDensity`, or a network.
    name : str
        A variable.

    Returns
    -------
    labels : list
        One for each state; none for a continuous variable.

    Examples
    --------
    >>> import pandas as pd
    >>> from skbk import ACClassifier, Network, Node
    >>> from skbk.inspection import state_labels
    >>> network = Network([
    ...     Node("flu", ["no", "yes"]),
    ...     Node("mood", ["good", "bad"], ["flu"]),
    ...     Node("smiles", ["no", "yes"], ["mood"]),
    ... ])
    >>> X = pd.DataFrame({"smiles": ["yes", "no"]})
    >>> classifier = ACClassifier(network, "flu").fit(X, ["no", "yes"])
    >>> state_labels(classifier, "flu"), state_labels(classifier, "mood")
    (['no', 'yes'], ['latent 1', 'latent 2'])
    """
    model = model_of(model)
    return shown_states(model, node_of(model.network, name).name)


def labelled(model: Model, family: Family) -> Family:
    """Give a family with labels for states. Members that the network lacks stay as they are."""

    def relabel(variable: Variable) -> Variable:
        name = variable.name
        declared = name in model.network and model.network[name].variable == variable
        return Variable(name, tuple(state_labels(model, name))) if declared else variable

    return Family(relabel(family.child), tuple(map(relabel, family.parents)))


def with_intervals(frames: list["pd.DataFrame"]) -> "pd.DataFrame":
    """Put an estimate and the ends of its intervals, if it has any, side by side."""
    import pandas as pd

    if len(frames) == 1:
        return frames[0]
    return pd.concat(frames, axis=1, keys=["estimate", "low", "high"], names=["statistic"])


def unanchored_among(model: Model, names: Iterable[str]) -> list[str]:
    """Keep the variables whose states may mean something else in each draw."""
    return [name for name in names if name in model.unanchored]


def warn_unanchored(names: list[str]) -> None:
    """Say why some intervals are NaN."""
    warn(
        f"Nothing anchors the states of {abridged(names)}, so they may swap between draws, and "
        "their intervals are NaN. Anchor them with a sign, a prior or some labels."
    )


def model_of(model: Askable) -> Model:
    """Give the fitted model behind what the user passed, or refuse it."""
    if isinstance(model, Model | Network):
        return model if isinstance(model, Model) else _network_model(model)
    if isinstance(fitted := getattr(model, "model_", None), Model):
        return fitted
    if isinstance(model, BaseEstimator) and hasattr(model, "network"):
        check_is_fitted(model)
    if hasattr(getattr(model, "network_", model), "unroll"):
        raise TypeError(
            "This question is about single rows. About sequences, ask filtered, smoothed, forecast "
            "or best_path, or pass the plain network that unroll(n_steps) gives."
        )
    raise TypeError(
        "model must be a fitted ACClassifier, ACRegressor or ACDensity, or a Network; got "
        f"{type(model).__name__}. From a search, pass its best_estimator_; from a pipeline, its "
        "last step and transformed rows. Convert a pgmpy model with Network.from_pgmpy."
    )


def check_given(network: Network) -> None:
    """Refuse a network that lacks some values."""
    lacking = [
        n.name for n in network if not n.knowledge.given or (n.bins and n.bins.edges is None)
    ]
    if lacking:
        raise ValueError(
            f"The network lacks the probabilities or bin edges of {abridged(lacking)}. Give them, "
            "or fit an ACClassifier or ACDensity and pass that."
        )


def node_of(network: Network, name: Any, advice: str = "") -> Node:
    """Look up a name that the user gave."""
    if not isinstance(name, str) or name not in network:
        raise ValueError(
            f"{name!r} is no variable of the network. {closest_variable(name, network)}{advice}"
        )
    return network[name]


def variables_of(network: Network, names: str | Iterable[str]) -> list[str]:
    """Look up one or more names that the user gave."""
    listed = [names] if isinstance(names, str) or not np.iterable(names) else list(names)
    listed = [node_of(network, name).name for name in listed]
    if not listed or repeated(listed):
        raise ValueError(f"Name one or more variables, each once; got {abridged(listed)}.")
    return listed
