"""Rules that are conditional tables, and the states that they read from columns."""

from typing import Any

import numpy as np

from skbk._estimators.columns import Column, encode_column
from skbk._estimators.matching import EMPTY, match_states, meaning
from skbk._estimators.rules.rule import Link
from skbk._estimators.rules.step import Input, Step, distinct, one_hot
from skbk._network import Bins, Family, Node, State, Variable
from skbk._network.variables import MAX_STATES, abridged


class TableStep(Step):
    """A table, with one axis for each input and the variable's own last."""

    def __init__(self, link: Link, inputs: list[Input], parents: list[Variable]) -> None:
        self.name, self.inputs, self.states = link.name, inputs, link.model.states
        family = Family(Variable(link.name, self.states), tuple(parents))
        family.check_tabular()
        self.table = link.model.knowledge.bind(family).given_table(family)
        self.n_uniforms = int(np.count_nonzero(self.table) > self.table[..., 0].size)

    def expect(self, inputs: list[np.ndarray], uniforms: np.ndarray, possible: Any) -> np.ndarray:
        return self.table[tuple(inputs)]


class Reading(Step):
    """The state that a column or a numeric rule is in; where it is empty, a random one.

    That state follows the variable's own table if it has one and no parents, and otherwise the
    frequencies in `training`.
    """

    def __init__(
        self,
        name: Any,
        training: Column,
        states: tuple[State, ...],
        node: Node | None,
        unknown: str,
    ) -> None:
        self.name, self.inputs, self.states = (name, "state"), [Input(name)], states
        self.unknown = unknown
        self.bins = node.bins if node else None
        if self.bins and self.bins.edges is None:
            self.bins = _quantile_bins(training, self.bins.n_bins)
        self.variable = Variable(training.name, states)
        if node and node.knowledge.given and not node.parents:
            family = Family(self.variable, ())
            self.prior = node.knowledge.bind(family).given_table(family)
        else:
            codes = self.encode(training)
            counts = np.bincount(codes[codes != EMPTY], minlength=len(states))
            self.prior = (
                counts / counts.sum() if counts.any() else np.ones(len(states)) / len(states)
            )

    def encode(self, column: Column) -> np.ndarray:
        return encode_column(column, self.variable, self.bins, self.unknown)

    def fill(self, codes: np.ndarray) -> np.ndarray:
        """Give the probabilities of the states, for cells that are already encoded."""
        return np.where(codes[..., None] == EMPTY, self.prior, one_hot(codes, len(self.states)))

    def expect(self, inputs: list[np.ndarray], uniforms: np.ndarray, possible: Any) -> np.ndarray:
        (numbers,) = inputs
        return self.fill(self.encode(Column(self.variable.name, numbers.ravel()))).reshape(
            *numbers.shape, -1
        )


def _quantile_bins(column: Column, n_bins: int) -> Bins:
    numbers = column.numbers()
    if np.isnan(numbers).all():
        raise ValueError(f"{column.name!r} is empty, so its bins cannot be learned. Give edges.")
    edges = np.nanquantile(numbers, np.arange(1, n_bins) / n_bins)
    # Equal edges leave a bin empty, so that the others keep their rows of the table.
    return Bins(n_bins).replace(edges=tuple(edges))


def translate(source: Step, parent: Variable, rule: str) -> np.ndarray:
    """Give the position among a table's states for `parent` of each state of `source`."""
    lookup = np.array(match_states(source.states, parent.states))
    if (lookup < 0).any():
        raise ValueError(
            f"The table of {rule!r} gives {parent.name!r} the states {abridged(parent.states)}, "
            f"but elsewhere it has {abridged(source.states)}. Use the same states in both."
        )
    return lookup


def infer_states(link: Link, position: int, column: Column) -> tuple[State, ...]:
    """Find the states of a table's parent from its training values, if their order is plain."""
    seen = distinct(column)
    meant = [meaning(value) for value in seen]
    numbers = [value for value in meant if isinstance(value, int | float)]
    whole = all(float(number).is_integer() for number in numbers)
    table = getattr(link.model.knowledge, "values", None)
    if callable(table) and whole and not set(meant) <= {0, 1}:
        return tuple(int(v) if isinstance(v, float) else v for v in seen)
    if whole and len(numbers) == len(seen) and all(0 <= n < MAX_STATES for n in numbers):
        shape = np.array(table, dtype=object).shape
        if len(shape) == len(link.inputs) + 1:
            return tuple(range(shape[position]))
        return tuple(range(int(max([1, *numbers])) + 1))
    raise ValueError(
        f"The table of {link.name!r} does not say which of its rows is for which value of "
        f"{column.name!r}: {abridged(seen)}. Add Node({column.name!r}, states) to the rules, with "
        "a list of states or Bins([...]); or give the table as a dict by state; or pass network=."
    )
