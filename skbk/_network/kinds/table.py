"""A full conditional probability table, given or learned, with logical zeros."""

import math
from collections.abc import Callable, Collection, Hashable, Mapping
from typing import Any, Self

import autograd.numpy as anp
import numpy as np

from skbk._network.calls import tabulate
from skbk._network.content import frozen
from skbk._network.kinds.knowledge import TINY, Knowledge, Prior
from skbk._network.kinds.plain import PlainGroup
from skbk._network.kinds.records import Record, as_rows, read_numbers
from skbk._network.kinds.softmax import softmax
from skbk._network.labelled import labelled_rows
from skbk._network.variables import Family, Variable, is_labelled

#: How far a row may miss a sum of 1: three entries typed as 0.33 pass.
ROUNDING = 0.0101


class Table(Knowledge):
    """One probability for each state of a variable and each combination of its parents' states.

    Parameters
    ----------
    values : array-like or dict, default=None
        The probabilities, learned if None. An array has one axis for each parent, then one for
        the variable; or it lists the rows, the last parent varying fastest. A dict maps each
        parent state (a tuple, for several parents) to a row, which is a list or a dict by state.
        The levels of a pandas frame or series are matched to the variables by name.
        Zeros are logical constraints and stay zero.
    possible : callable or array-like of bool, default=None
        Which entries may be above zero. A callable takes the states by name, or else the
        variable's and then those of its parents.

    Examples
    --------
    >>> from skbk import Network, Node, Table
    >>> network = Network([
    ...     Node("start", range(3)),
    ...     Node("end", range(3), ["start"], Table(possible=lambda end, start: end >= start)),
    ... ])
    >>> network["end"].knowledge.support.sum(axis=-1)
    array([3, 2, 1])
    """

    group = PlainGroup

    def __init__(self, values: Any = None, *, possible: Callable[..., Any] | Any = None) -> None:
        self.values = values
        self.support: Any = possible

    def bind(self, family: Family) -> Self:
        family.check_tabular()
        support = None if self.support is None else _read_support(self.support, family)
        if self.values is None:
            return self.replace(support=support)
        values = read_table(self.values, family)
        if support is not None and (clash := np.argwhere((values > 0) & ~support)).size:
            raise ValueError(
                f"In {family.describe_row(clash[0])}, {family.child.states[clash[0][-1]]!r} is "
                "impossible and yet has a probability above zero. Change one of the two."
            )
        return self.replace(values=values, support=None)

    def likeness(self, family: Family) -> Hashable:
        # Only a callable and the labels of a frame can go by the names of the variables.
        if not self.is_plain or self.support is not None or is_labelled(self.values):
            return None
        return id(self.values), *[variable[1:] for variable in family.members]

    @property
    def given(self) -> bool:
        return self.values is not None

    @property
    def is_plain(self) -> bool:
        return type(self) is Table

    def possible(self, family: Family) -> np.ndarray:
        if self.given:
            return self.values > 0
        return super().possible(family) if self.support is None else self.support

    def n_weights(self, family: Family) -> int:
        return math.prod(family.shape)

    def start(self, family: Family) -> np.ndarray:
        if self.given:
            return np.log(np.maximum(self.values, TINY)).ravel()
        return super().start(family)

    def table(self, weights: Any, family: Family) -> Any:
        return softmax(anp.reshape(weights, family.shape), self.possible(family))

    def given_table(self, family: Family) -> np.ndarray:
        if self.given:
            return self.values
        if self.is_plain and self.support is None:
            return np.full(family.shape, 1 / len(family.child.states))
        return super().given_table(family)

    def given_tables(self, family: Family) -> list[np.ndarray]:
        return [self.given_table(family)]

    def pseudo_counts(self, family: Family, prior: Prior) -> list[np.ndarray]:
        if self.given:
            return [prior.strength * self.given_table(family)]
        return [prior.alpha * self.possible(family)]

    def fitted(self, weights: np.ndarray, family: Family) -> Self:
        return self.replace(values=frozen(self.table(weights, family)), support=None)

    def forget(self) -> Knowledge:
        return self.replace(values=None, support=None)

    def record(self, family: Family) -> Record:
        possible = None if self.support is None else self.support.reshape(-1, family.shape[-1])
        return {"probabilities": as_rows(self.values) if self.given else None, "possible": possible}

    @classmethod
    def from_record(cls, record: Record, family: Family) -> Self:
        family.check_tabular()
        values, support = (
            None if record.get(key) is None else read_numbers(record, key, family.shape)
            for key in ("probabilities", "possible")
        )
        support = None if support is None else support > 0
        return super().from_record(record, family).replace(values=values, support=support)

    def merge(self, other: Knowledge, share: float = 0.5) -> Knowledge | None:
        """Average the given values and keep the zeros of both."""
        if self == Table():
            return other
        if not isinstance(other, Table) or type(other) is not type(self):
            return None
        given = [table.values for table in (self, other) if table.given]
        masks = [table.support for table in (self, other) if table.support is not None]
        support = np.all(masks + [values > 0 for values in given], axis=0)
        if not support.any(axis=-1).all():
            return None
        if not given:
            return self.replace(support=support)
        values = ((1 - share) * given[0] + share * given[-1]) * support
        return self.replace(values=values / values.sum(axis=-1, keepdims=True), support=None)


def read_table(values: Any, family: Family) -> np.ndarray:
    """Validate probabilities in any form that `Table` takes, and normalise their rows."""
    table = _read_whole(values, family)
    if not table.min() >= 0:
        bad = np.argwhere(~(table >= 0))
        raise ValueError(
            f"There is {table[tuple(bad[0])]} in {family.describe_row(bad[0])}. "
            "Probabilities must be numbers between 0 and 1."
        )
    return frozen(normalised(table, family))


def normalised(table: np.ndarray, family: Family) -> np.ndarray:
    """Make each row that has no NaN sum to 1, if it misses by no more than rounding."""
    sums = table.sum(axis=-1, keepdims=True)
    misses, noise = np.abs(sums - 1), 1e-14 * max(1, table.shape[-1] / 32)
    if misses.max() <= noise:
        return table.copy()
    if (misses > ROUNDING).any():
        bad = np.argwhere(misses > ROUNDING)
        raise ValueError(
            f"The probabilities in {family.describe_row(bad[0])} sum to "
            f"{sums[tuple(bad[0])]:.6g}, not 1. Each row lists {list(family.child.states)}."
        )
    # Rows that are already normalised keep their bits, however often they are read.
    return table / np.where(misses > noise, sums, 1.0)


def shaped(values: Any, family: Family, shape: tuple[int, ...], gap: float = 0.0) -> np.ndarray:
    """Read an array of `shape`, or one in which all axes but the last are run together.

    A row may name its states; those that it leaves out get `gap`.
    """
    if type(values) is np.ndarray and values.shape == shape and values.dtype == float:
        return values
    rows = (math.prod(shape[:-1]), math.prod(shape[-1:]))
    axes = [v.name for v in family.discrete[: len(shape)]]
    advice = f"It needs the shape {shape}, for {axes}, or {rows[0]} rows of {rows[1]}."
    last = family.members[len(shape) - 1]
    values = _rows_by_state(values, last, gap)
    try:
        table: np.ndarray = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"The table of {family.name!r} is not a regular array of numbers. {advice}"
        ) from error
    if table.shape not in (shape, rows):
        raise ValueError(f"The table of {family.name!r} has the shape {table.shape}. {advice}")
    return table.reshape(shape)


def _rows_by_state(values: Any, variable: Variable, gap: float) -> Any:
    """Put the entries of each row that names its states in the order of the states."""
    if isinstance(values, Mapping) or is_labelled(values):
        entries = variable.by_state(values)
        return [entries.get(i, gap) for i in range(len(variable.states))]
    if isinstance(values, list | tuple) and values and not isinstance(values[0], int | float):
        return [_rows_by_state(row, variable, gap) for row in values]
    return values


def check_keys(keys: Collection[Any], family: Family) -> None:
    """Refuse keys of rows in which the number of a bin could be a value of its column."""
    rows = [key if isinstance(key, tuple) else (key,) for key in keys]
    for parent, states in zip(family.parents, zip(*(row for row in rows if row != (...,)))):
        if parent.bins:
            parent.positions([state for state in states if state is not ...])


def row_index(key: Any, family: Family, wildcards: bool = False) -> tuple[Any, ...]:
    """Locate the row that a parent state, or a tuple of them, names; or all that ``...`` does."""
    if wildcards and key is ...:
        return (slice(None),) * len(family.parents)
    states = key if isinstance(key, tuple) else (key,)
    if len(states) != len(family.parents):
        raise ValueError(
            f"The table of {family.name!r} has a row for {key!r}, but a row needs one state for "
            f"each of {[v.name for v in family.parents]}."
        )
    return tuple(
        slice(None) if wildcards and state is ... else v.position(state)
        for v, state in zip(family.parents, states)
    )


def _read_whole(values: Any, family: Family) -> np.ndarray:
    if isinstance(values := labelled_rows(values, family), Mapping):
        values = _rows_from_dict(values, family)
    return shaped(values, family, family.shape)


def _rows_from_dict(rows: Mapping[Any, Any], family: Family) -> list[Any]:
    if not family.parents and () not in rows:
        rows = {(): rows}
    found: dict[tuple[int, ...], Any] = {}
    for key, row in rows.items():
        index = row_index(key, family)
        if index in found:
            raise ValueError(f"The table repeats {family.describe_row(index)}. Keep one.")
        found[index] = row
    for index in np.ndindex(family.shape[:-1]):
        if index not in found:
            raise ValueError(
                f"The table lacks {family.describe_row(index)}. Add it, or use Entries(...) to "
                "state some rows and learn the others."
            )
    return [found[index] for index in sorted(found)]


def _read_support(possible: Any, family: Family) -> np.ndarray:
    if callable(possible):
        results = tabulate(possible, (family.child, *family.parents), family.name)
        by_state = np.array(results, dtype=bool).reshape(family.shape[-1], *family.shape[:-1])
        possible = np.moveaxis(by_state, 0, -1)
    answers = _read_whole(possible, family)
    for entry in np.argwhere(np.isnan(answers)):
        raise ValueError(f"possible= has a gap for {family.describe_entry(entry)}. Fill it.")
    support = answers != 0
    if (bad := np.argwhere(~support.any(axis=-1, keepdims=True))).size:
        raise ValueError(f"No state is possible in {family.describe_row(bad[0])}. Allow one.")
    return frozen(support, bool)
