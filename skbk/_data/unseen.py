"""Values that training did not see, in a column whose states it learned."""

from typing import NamedTuple

import numpy as np

from skbk._base.messages import abridged, warn
from skbk._data.columns import Column, encode_column, used_values
from skbk._network import Variable

#: A column without one known value is refused if rare categories explain that less often than this.
_CHANCE = 1e-4


class Unseen(NamedTuple):
    """What to expect of the values that are none of a variable's states.

    Attributes
    ----------
    nearest : bool
        Whether they are numbers that count as the nearest state does. If not, they are unobserved.
    rate : float
        About how often a cell holds one; 1 for a column that is not used.
    """

    nearest: bool
    rate: float

    def encode(self, column: Column, variable: Variable, lenient: bool) -> np.ndarray:
        """Give `encode_column`. Unless `lenient`, refuse a column that is not like training's."""
        codes = encode_column(column, variable, unknown="ignore")
        if not len(codes) or codes[codes.argmin()] >= 0:  # on one row, quicker than `min`
            return codes
        if self.nearest:
            numbers, states = column.numbers(lenient), np.array(variable.states, dtype=float)
            nearest = np.searchsorted(states[:-1] / 2 + states[1:] / 2, numbers, side="right")
            return np.where(np.isnan(numbers), codes, nearest)
        if self.rate < 1 and not lenient and codes.max() < 0:
            self._report(column, variable)
        return codes

    def _report(self, column: Column, variable: Variable) -> None:
        """Speak up about a column without one known value, unless it is empty or one rare case."""
        # An array of text holds NaN as "nan".
        if not (values := [value for value in used_values(column) if value != "nan"]):
            return
        n_filled = column.filled().sum()
        kinds = set(map(type, variable.states))
        numbers_for_text = kinds == {str} and all(isinstance(v, int | float) for v in values)
        # One new value in every row is a new site or year, as grouped cross-validation brings.
        recoded = len(values) > 1 and self.rate**n_filled < _CHANCE
        message = (
            f"Column {variable.name!r} holds {abridged(values, 4)}, and none of the values that it "
            f"had in training, {abridged(variable.states)}. Write it as in training, or set "
            "handle_unknown='ignore' to leave it unobserved."
        )
        if numbers_for_text or kinds == {bool} or recoded:
            raise ValueError(message)
        if n_filled > 1:
            warn(message)
