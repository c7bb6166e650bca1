"""Bases for the kinds that keep their arguments until they meet their family."""

from typing import Any, Self

import numpy as np

from skbk._network.kinds.knowledge import Knowledge
from skbk._network.kinds.rounding import half_of_last_digit
from skbk._network.variables import Family


class Parametric(Knowledge):
    """A kind whose arguments can be read into arrays only once its family is known."""

    #: The constructor's arguments. Binding replaces them with the kind's other attributes.
    arguments: dict[str, Any]

    @property
    def bound(self) -> bool:
        """Whether the arguments have been read."""
        return "arguments" not in vars(self)

    def _read_as(self, **attributes: Any) -> Self:
        """Return the bound knowledge that has these attributes in place of its arguments."""
        read = self.replace(**attributes)
        del vars(read)["arguments"]
        return read


class Known(Parametric):
    """A kind with continuous members and nothing to learn. It defines `rounded_density`."""

    per_row = True
    learns = False
    #: The number of states of each parent, and then of the variable; 0 if it is continuous.
    sizes: tuple[int, ...]

    @property
    def given(self) -> bool:
        return True

    @property
    def has_prior(self) -> bool:
        return False

    @property
    def calibrates(self) -> bool:
        return False

    def n_weights(self, family: Family) -> int:
        return 0

    def log_density(self, weights: Any, family: Family, values: np.ndarray) -> Any:
        return self.given_density(family, values)

    def given_density(self, family: Family, values: np.ndarray) -> np.ndarray:
        return self.rounded_density(family, values, half_of_last_digit(values))

    def _by_cell(self, family: Family, texts: list[str]) -> list[str]:
        """Say for which states of the discrete parents each text holds, unless all are alike."""
        if len(set(texts)) == 1:
            return texts[:1]
        parents = tuple(v for v in family.parents if v.states)
        rows = (zip(parents, row) for row in family._replace(parents=parents).rows())
        cells = (", ".join(f"{v.name}={state}" for v, state in row) for row in rows)
        return [f"{text} for {cell}" for text, cell in zip(texts, cells)]
