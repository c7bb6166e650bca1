"""Labels: which state each value of y means, and what to call each class."""

import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import column_or_1d

from skbk._base.messages import abridged, repeated, warn
from skbk._data.columns import (
    Column,
    as_array,
    as_table,
    column_names,
    is_frame,
    is_records,
    read_column,
    read_columns,
    used_values,
)
from skbk._data.matching import EMPTY, UNKNOWN, match_states, meaning, sort_key
from skbk._data.rows import index_of
from skbk._network import State, Variable
from skbk._network.variables import NEGATIVE_WORDS, as_names


class Target(NamedTuple):
    """A target variable's classes. A continuous one has none.

    Attributes
    ----------
    states : tuple of int
        The position of each class among the variable's declared states.
    labels : ndarray
        Each class as y spells it, sorted.
    """

    name: str
    states: tuple[int, ...]
    labels: np.ndarray

    @classmethod
    def measured(cls, variable: Variable) -> "Target":
        """Describe the target of a regressor."""
        if not variable.continuous:
            raise ValueError(
                f"The target {variable.name!r} has the states {abridged(variable.states)}. Use "
                f"ACClassifier, or declare it continuous with Node({variable.name!r}, float, ...)."
            )
        return cls(variable.name, (), np.zeros(0))

    def positions(self, column: Column) -> np.ndarray:
        """Give the position of each label among the classes, or EMPTY, or UNKNOWN."""
        index, values = column.factorize()
        return np.array([*match_states(values, tuple(self.labels.tolist())), EMPTY])[index]

    def truth(self, column: Column) -> np.ndarray:
        """Give `positions` for scoring. A new class is a miss; text for numbers is an error."""
        text = {isinstance(label, str) for label in self.labels.tolist()}
        alike = text & {isinstance(value, str) for value in used_values(column)}
        return self.positions(column) if alike else self.encode(column)

    def encode(self, column: Column, argument: str = "y") -> np.ndarray:
        """Give `positions`, refusing a label that is no class. Only y may have gaps."""
        positions = self.positions(column)
        if positions.min(initial=0) < (EMPTY if argument == "y" else 0):
            raise ValueError(
                f"{argument} contains {column.cells[int(positions.argmin())]!r}, but the classes "
                f"of {self.name!r} are {abridged(self.labels.tolist())}. Use one of those."
            )
        return positions

    def codes(self, column: Column) -> np.ndarray:
        """Give the position of each label among the variable's states, or EMPTY."""
        return np.array([*self.states, EMPTY])[self.encode(column)]


def read_labels(y: Any, target: str | Sequence[str] | None) -> list[Column]:
    """Give a column for each target, named by `target` or else as it is in y.

    Only several targets may have gaps.
    """
    if y is None:
        raise ValueError(
            "This estimator requires y to be passed, but the target y is None. If no row has a "
            "label, write fit(X[:0], [], X_unlabeled=X), with X.head(0) for a Dask frame, or use "
            "ACDensity."
        )
    if isinstance(y, str):
        raise ValueError(
            f"y can name a column only of a Dask frame. Write fit(X.drop(columns={y!r}), X[{y!r}])."
        )
    if np.isscalar(target) and not isinstance(target, str):
        raise TypeError(f"target must be a variable's name, or a list of names; got {target!r}.")
    if is_frame(y) or isinstance(y, Mapping) or is_records(y):
        y = as_table(y, "y")
    y = y if hasattr(y, "shape") else as_array(y)
    several = target is not None and not isinstance(target, str)
    names = [] if target is None else list(as_names(target))
    if len(y.shape) == 1 and len(names) <= 1:
        columns = [read_column(y, getattr(y, "name", None))]
    elif len(y.shape) == 2 and (several or (target is None and hasattr(y, "columns"))):
        columns = read_columns(y)
        found = column_names(y) or []
        if several and any(isinstance(label, str) or str(label) in names for label in found):
            columns = [column for name in names for column in columns if str(column.name) == name]
    else:
        columns = (
            [] if several else [Column(None, column_or_1d(as_array(y), warn=True), index_of(y))]
        )
    if target is not None:
        if len(names) != len(columns) or repeated(names):
            has = getattr(y, "columns", f"the shape {y.shape}")
            raise ValueError(f"y needs one column for each of {names}, but has {has}.")
        columns = [column._replace(name=name) for column, name in zip(columns, names)]
    for column in columns:
        if column.numeric and np.isinf(column.cells).any():
            raise ValueError("Input y contains infinity or a value too large for a label.")
    if len(columns) == 1:
        _check_filled(columns[0])
    return columns


def _check_filled(column: Column) -> None:
    if (empty := ~column.filled()).any():
        raise ValueError(
            f"Input y contains NaN or another empty cell, first in row {empty.argmax()}. Pass rows "
            "without a label as fit(X, y, X_unlabeled=...). If a class is named 'None' or 'NA', "
            "read the file with keep_default_na=False."
        )


def check_discrete(column: Column) -> None:
    """Refuse to take states from what looks like a regression target."""
    if any(isinstance(value, float) and value % 1 for value in used_values(column)):
        raise ValueError(
            "Unknown label type: continuous. A classifier needs discrete classes; use ACRegressor, "
            "bin y, or declare the target's states in the network."
        )


def describe_target(column: Column, variable: Variable, classes: Sequence[State] | None) -> Target:
    """Work out what the labels of `column` mean. `classes` restricts the states."""
    if variable.continuous:
        raise ValueError(
            f"The target {variable.name!r} is continuous. Use ACRegressor, or give it states."
        )
    states = variable.states
    chosen = list(range(len(states))) if classes is None else match_states(classes, states)
    if min(chosen, default=UNKNOWN) < 0 or repeated(chosen):
        raise ValueError(
            f"classes must list distinct states of {variable.name!r}, which are "
            f"{abridged(states)}; got {abridged(list(classes))}."  # type: ignore[arg-type]
        )
    values = used_values(column)
    found = match_states(values, states)
    if not values:
        labels = [states[i] for i in chosen]
    elif set(found) <= set(chosen):
        labels = spell([states[i] for i in chosen], [states[i] for i in found], values)
    elif all(isinstance(value, bool) for value in values):
        labels = [*_truths(variable, chosen, explicit=classes is not None)]
    elif all(isinstance(v, numbers.Real) and v in range(len(chosen)) for v in values):
        _check_codes(variable, chosen, values, explicit=classes is not None)
        labels = [type(values[0])(code) for code in range(len(chosen))]
    else:
        stranger = next(value for value, i in zip(values, found) if i not in chosen)
        raise ValueError(
            f"y contains {stranger!r}, but the classes of {variable.name!r} are "
            f"{abridged([states[i] for i in chosen])}. Correct the label, or declare that state."
            + " For a binned target, y holds the numbers of the bins."
            * isinstance(stranger, float)
        )
    order = sorted(range(len(labels)), key=lambda i: sort_key(labels[i]))
    labels = [labels[i] for i in order]
    return Target(variable.name, tuple(chosen[i] for i in order), _as_labels(labels, column))


def _truths(variable: Variable, chosen: list[int], explicit: bool) -> list[bool]:
    """Say which of two states is True, where their names or `classes` leave no doubt."""
    truths = [variable.words[i] not in NEGATIVE_WORDS for i in chosen]
    if sorted(truths) == [False, True]:
        return truths
    if not explicit or len(chosen) != 2:
        raise ValueError(
            f"y holds booleans, and it is ambiguous which of {abridged(variable.states)} "
            f"is True for {variable.name!r}. Say so with classes=[false state, true state]."
        )
    return [False, True]


def _check_codes(variable: Variable, chosen: list[int], codes: list[float], explicit: bool) -> None:
    """Refuse codes 0, 1, ... unless it is clear which states they stand for."""
    if explicit:
        return
    declared = list(variable.states)
    ordered = sorted(declared, key=sort_key)
    # The caller sorted the labels as y spelled them, which may be in another case.
    sorted_anyhow = declared == ordered == sorted(declared, key=lambda s: sort_key(meaning(s)))
    # A code may also be a state's own number, and 1 may mean "present" where "none" comes last.
    numbered = [isinstance(meaning(state), int) for state in declared]
    shifted = any(numbered[i] and meaning(state) != i for i, state in enumerate(declared))
    negated = [word in NEGATIVE_WORDS for word in variable.words] == [False, True]
    if not sorted_anyhow or all(numbered) or shifted or negated:
        raise ValueError(
            f"y holds codes such as {codes[0]!r}, and it is ambiguous which of the states "
            f"{abridged(declared)} of {variable.name!r} each one means. Say so with classes=, "
            "which lists the state of code 0, 1, and so on. cross_val_predict, stacking, voting, "
            f"bagging and calibration number the labels in sorted order: classes={ordered}."
        )
    if max(codes) < len(chosen) - 1:
        warn(
            f"y holds codes up to {max(codes)}, which are read as the first of the states "
            f"{abridged(declared)}. If they stand for others, list those in classes=."
        )


def spell(states: list[State], seen: list[State], values: list[Any]) -> list[Any]:
    """Write every state as y writes those that it has."""
    conversions: list[Callable[[Any], Any]] = [str, str.lower, str.upper, str.title]
    if not all(isinstance(value, str) for value in values):
        kind = type(values[0])
        conversions = [lambda text: kind(meaning(text))] if kind in (bool, int, float) else []
    for convert in conversions:
        try:
            spelled = [convert(str(state)) for state in states]
        except ValueError:
            continue
        faithful = list(map(meaning, spelled)) == list(map(meaning, states))
        if faithful and not repeated(spelled) and set(values) <= set(spelled):
            return spelled
    if repeated(seen):
        return states
    return [dict(zip(seen, values)).get(state, state) for state in states]


def _as_labels(labels: list[Any], column: Column) -> np.ndarray:
    text = [isinstance(label, str) for label in labels]
    if column.numeric and not any(text):
        typed = np.array(labels).astype(column.cells.dtype)
        if match_states(typed, tuple(labels)) == list(range(len(labels))):
            return typed
    fixed_width = isinstance(column.cells, np.ndarray) and column.cells.dtype.kind == "U"
    return np.array(labels, dtype=None if not any(text) or (fixed_width and all(text)) else object)
