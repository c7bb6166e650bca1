"""The contract between a kind of knowledge and the engine.

A kind maps free weights to probabilities in `autograd.numpy`. Whatever that map cannot
express cannot be learned, so the knowledge holds by construction. The engine sees only
*factors*: conditional tables with fixed supports, over auxiliary variables where a family
has no table of its own.
"""

import math
from collections.abc import Hashable, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from skbk._network.content import Content, frozen
from skbk._network.kinds.listing import Listing, Term, table_listing
from skbk._network.kinds.records import Record
from skbk._network.kinds.scores import Scores
from skbk._network.kinds.views import Causes, Grid, LinearTerms, table_grid
from skbk._network.kinds.warp import STRAIGHT, Warp
from skbk._network.variables import Family, State, Variable

TINY = 1e-300


class Factor(NamedTuple):
    """The shape of one conditional table.

    Attributes
    ----------
    scope : tuple of str or int
        Discrete parents first and the child last. A string names a variable of the family; an
        integer names an auxiliary variable, which must be the child of an earlier factor.
    possible : ndarray of bool
        Which entries may be above zero, with one axis for each member of `scope`.
    """

    scope: tuple[str | int, ...]
    possible: np.ndarray


class Prior(NamedTuple):
    """How hard training pulls on a table.

    Attributes
    ----------
    strength : float
        Pseudo-rows behind each row of a table whose values were given.
    alpha : float
        The pseudo-count of each possible entry of a table whose values were not.
    """

    strength: float
    alpha: float

    @property
    def vague(self) -> float:
        """The pseudo-rows behind an unknown row of two states, which scale other vague priors."""
        return 2 * self.alpha


class Knowledge(Content):
    """Base class for what is known about one variable given its parents.

    A new kind defines `n_weights` and `table`. The other methods have defaults that follow from
    those two. Public attributes are the kind's content: they are compared, hashed, pickled and
    saved, so they must be numbers, strings, arrays or tuples of those once `bind` has run.
    Tied variables share one bound instance, so it refers to parents by position, not by name.

    Attributes
    ----------
    weights : ndarray or None
        The given or fitted weights, if any.
    """

    weights: np.ndarray | None = None

    #: Whether the kind supplies `log_density` for each row in place of `tables`.
    per_row: bool = False
    #: How far random starts move each weight that has no given value.
    scatter: ClassVar[float] = 1.0
    #: Whether the parents determine the variable, even if it is not yet known how.
    is_function: ClassVar[bool] = False
    #: Whether it has any weights for training to move.
    learns: ClassVar[bool] = True
    #: Makes the `Group` that evaluates nodes of this very class together.
    group: ClassVar[Any]

    def n_weights(self, family: Family) -> int:
        """Count the free weights."""
        raise NotImplementedError

    def table(self, weights: Any, family: Family) -> Any:
        """Compute the probabilities, of shape `family.shape`, in `autograd.numpy`."""
        raise NotImplementedError

    def bind(self, family: Family) -> Self:
        """Check the knowledge against its family and return it as plain data."""
        family.check_tabular()
        weights = None if self.weights is None else frozen(self.weights)
        self._check_fits(family, weights is None or weights.shape == (self.n_weights(family),))
        return self.replace(weights=weights)

    def likeness(self, family: Family) -> Hashable:
        """Give a key that is equal for nodes for which `bind` gives the same, or else None."""
        return None

    def possible(self, family: Family) -> np.ndarray:
        """Mark the entries of `table` that may be above zero."""
        return np.ones(family.shape, dtype=bool)

    def factors(self, family: Family) -> list[Factor]:
        """Describe the tables that `tables` returns; the last is that of the variable itself."""
        return [Factor(tuple([v.name for v in family.discrete]), self.possible(family))]

    def tables(self, weights: Any, family: Family) -> list[Any]:
        """Compute the probabilities of each factor."""
        return [self.table(weights, family)]

    def log_density(self, weights: Any, family: Family, values: np.ndarray) -> Any:
        """Compute a `per_row` kind's factor in logs, of shape ``(n_rows, *family.shape)``.

        `values` has a column for each continuous member of the family, parents first, with NaN
        in empty cells.
        """
        raise NotImplementedError

    def given_density(self, family: Family, values: np.ndarray) -> np.ndarray:
        """Give `log_density` as it stands."""
        return self.log_density(self.start(family), family, values)

    def normal(self, family: Family, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give a continuous variable's mean and sd, on the scale on which it is normal.

        `values` is as for `log_density`, with every continuous parent filled. Both results
        broadcast to ``(n_rows, *family.shape)``. Without this, a gap in it can be integrated out
        only if it has no children.
        """
        raise NotImplementedError

    def traced_density(self, family: Family, values: Any) -> Any:
        """Give `given_density` for `to_onnx`, if that is more than plain NumPy on whole arrays.

        `values` is a stand-in that records what is done with it. Its length reads as 0.
        """
        return self.given_density(family, values)

    def traced_normal(self, family: Family, values: Any) -> tuple[Any, Any]:
        """Give `normal` in the same way."""
        return self.normal(family, values)

    def slopes(self, family: Family) -> np.ndarray | None:
        """Give the coefficients of the continuous parents, if they act through straight lines.

        The last axis is the parent, on its scale in `warps`. For a continuous variable the others
        broadcast to ``family.shape``. For a discrete one there is a row for each sum on which its
        probabilities depend.
        """
        return None

    def intervals(self, family: Family) -> np.ndarray | None:
        """Give the low and the high end for each state, if it says where the one parent lies."""
        return None

    def reads(self, family: Family) -> np.ndarray:
        """Mark the continuous parents on which it depends, in a row for each cell of its factor."""
        return np.ones((math.prod(family.shape), family.sizes[:-1].count(0)), dtype=bool)

    def rounded_density(self, family: Family, values: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Give `given_density`, if rounding may have moved each of the values by its step."""
        return self.given_density(family, values)

    def stated_moments(self, family: Family) -> dict[str, tuple[float, float]]:
        """Give the mean and sd that unbound knowledge states for continuous parents."""
        return {}

    def warps(self, family: Family) -> tuple[Warp | Scores, ...]:
        """Give the scale on which each continuous member is read, parents first."""
        return (STRAIGHT,) * family.sizes.count(0)

    @property
    def most_gaps(self) -> float:
        """The most unknown continuous parents in a row for which an integral is worth trying."""
        return np.inf

    @property
    def reads_states(self) -> bool:
        """Whether a `per_row` kind can take discrete parents as `values`; see `Family.inputs`."""
        return False

    @property
    def calibrates(self) -> bool:
        """Whether training calls `calibrate`."""
        return self.per_row

    @property
    def partly_fixed(self) -> bool:
        """Whether some numbers, zeros apart, are fixed or bounded while others are learned."""
        return False

    def warped(
        self, family: Family, columns: np.ndarray, sample_weight: np.ndarray, own: Sequence[Warp]
    ) -> Self:
        """Choose `warps` from the first batch, before `calibrate`.

        `columns` has one for every member, with the positions of states. `own` has a scale for
        each continuous parent, on which its tails are no longer than normal.
        """
        return self

    def lines(self, family: Family) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
        """Give a linear-Gaussian variable's intercepts, slopes and sds, on the scales of `warps`.

        All have an axis for each discrete parent, and the slopes a last one for the others.
        """
        return None

    def recalibrate(self, family: Family, values: np.ndarray, sample_weight: np.ndarray) -> Self:
        """Take a later batch into the units too, unless the weights' meaning rests on them."""
        return self

    def calibrate(self, family: Family, values: np.ndarray, sample_weight: np.ndarray) -> Self:
        """Let a `per_row` kind take its units from the training `values`, before `start`."""
        return self

    @property
    def given(self) -> bool:
        """Whether every probability has a value, so that the knowledge can be fixed."""
        return self.weights is not None

    def start(self, family: Family) -> np.ndarray:
        """Give the weights of the given values, or neutral weights if there are none."""
        return np.zeros(self.n_weights(family)) if self.weights is None else self.weights

    def given_tables(self, family: Family) -> list[np.ndarray]:
        """Give the probabilities of each factor as they stand."""
        return self.tables(self.start(family), family)

    def given_table(self, family: Family) -> np.ndarray:
        """Give the full table as it stands."""
        return self.table(self.start(family), family)

    def pseudo_counts(self, family: Family, prior: Prior) -> list[np.ndarray]:
        """Give the imagined counts of each factor's entries, which are the Dirichlet prior."""
        if self.given:
            return [prior.strength * table for table in self.given_tables(family)]
        return [prior.alpha * factor.possible for factor in self.factors(family)]

    def log_prior(self, weights: Any, family: Family, prior: Prior) -> Any:
        """Compute any part of the log-prior that `pseudo_counts` cannot express."""
        return 0.0

    def fitted(self, weights: np.ndarray, family: Family) -> Self:
        """Return the same knowledge with `weights` as its given values."""
        return self.replace(weights=frozen(weights))

    def forget(self) -> "Knowledge":
        """Return what is left when the numbers are unknown."""
        return self.replace(weights=None)

    def merge(self, other: "Knowledge", share: float = 0.5) -> "Knowledge | None":
        """Combine with the different knowledge of a tied variable, or return None.

        `share` is the weight of the other's values, if they are averaged.
        """
        if self.forget() == other:
            return self
        return other if other.forget() == self else None

    def sample(
        self, family: Family, codes: np.ndarray, values: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Draw the variable once for each row: a state's position, or a continuous value.

        `codes` has a column of state positions for each discrete parent, and `values` a column
        for each continuous one.
        """
        if self.per_row:
            logs = self.given_density(family, values)
            return _draw(np.exp(logs[np.arange(len(codes)), *codes.T]), len(codes), rng)
        drawn: dict[str | int, np.ndarray] = dict(zip((v.name for v in family.parents), codes.T))
        for (scope, _), table in zip(self.factors(family), self.given_tables(family)):
            drawn[scope[-1]] = _draw(table[*(drawn[name] for name in scope[:-1])], len(codes), rng)
        return drawn[family.name]

    def record(self, family: Family) -> Record:
        """Describe bound knowledge for a file. Attributes that this omits are saved as such."""
        return {}

    @classmethod
    def from_record(cls, record: Record, family: Family) -> Self:
        """Undo `record`. Keys may be missing, arrays are lists, and `bind` checks the result."""
        return object.__new__(cls)

    def listing(self, family: Family) -> Listing:
        """List the parameters for `inspection.summary`: a table's entries, or else the weights."""
        if not self.per_row:
            table = self.given_table(family) if self.given else np.full(family.shape, np.nan)
            return table_listing(table, self.signs_by_name(family))
        size = self.n_weights(family)
        return Listing(
            self.start(family) if self.given else np.full(size, np.nan),
            lambda _, seen: (Term(i, f"weight {i}", "weight", bool(seen)) for i in range(size)),
        )

    def signs_by_name(self, family: Family) -> dict[str, int]:
        """Give 1 for each parent with which the variable must rise, and -1 where it must fall."""
        return {}

    def ordered(self, family: Family) -> list[Variable]:
        """List the members of the family on whose order of states the knowledge rests."""
        signs = self.signs_by_name(family)
        return [v for v in family.discrete if v.name in signs or (signs and v is family.child)]

    def absent_states(self, family: Family) -> dict[str, State]:
        """Give, by name, the state in which each member counts as absent, if the kind has such."""
        return {}

    @property
    def is_plain(self) -> bool:
        """Whether a full table and its zeros say all that the knowledge does."""
        return False

    @property
    def is_only_lines(self) -> bool:
        """Whether `lines` say all that the knowledge does."""
        return False

    @property
    def is_only_terms(self) -> bool:
        """Whether it is an `Additive` whose `terms` say all that it does."""
        return False

    @property
    def is_in_copula(self) -> bool:
        """Whether it is a `Copula`: one line on the normal scores of columns."""
        return False

    @property
    def is_plain_normal(self) -> bool:
        """Whether it is just a normal distribution for each combination of its parents' states."""
        return False

    @property
    def is_known_function(self) -> bool:
        """Whether it is a function whose table is all zeros and ones."""
        return False

    @property
    def is_decision(self) -> bool:
        """Whether someone chooses the state, so that it has no probabilities."""
        return False

    @property
    def has_prior(self) -> bool:
        """Whether it states numbers that training may move."""
        return self.given

    def labelled_numbers(self, family: Family, shown: Family) -> Grid | None:
        """Arrange the numbers for a picture, under the names and states of `shown`."""
        if self.per_row:
            return None
        if self.given:
            return table_grid(self.given_table(family), shown)
        return table_grid(np.where(self.possible(family), np.nan, 0.0), shown)

    def statements(self, family: Family) -> list[str]:
        """Put into a few lines what a network's summary would not show otherwise."""
        return []

    def shape_claims(self, family: Family) -> dict[str, str]:
        """Give, by parent, what is claimed of a curve that the check can fit freely."""
        return {}

    @property
    def fixes_rate(self) -> bool:
        """Whether it fixes numbers that would differ at another prevalence of the variable."""
        return self.partly_fixed

    def normal_components(self) -> tuple[np.ndarray, np.ndarray] | None:
        """Give the mean and sd for each combination of parent states, if the variable is normal."""
        return None

    def independent_causes(self, family: Family) -> Causes | None:
        """Describe the causes, if there is a factor for the leak and then one for each."""
        return None

    def linear_terms(self) -> LinearTerms | None:
        """Describe the log-odds, if they are linear in continuous parents."""
        return None

    def _check_fits(self, family: Family, *conditions: bool) -> None:
        """Refuse bound knowledge whose arrays do not have the shapes that `family` needs."""
        if not all(conditions):
            raise ValueError(
                f"The {type(self).__name__} of {family.name!r} was made for other states or "
                f"parents than {[v.name for v in family.parents]}. State it anew."
            )

    def _describe(self, **arguments: Any) -> str:
        """Write a repr that shows the arguments about which something is known."""
        shown = {name: _brief(value) for name, value in arguments.items()}
        known = (f"{name}={text}" for name, text in shown.items() if text != "None")
        return f"{type(self).__name__}({', '.join(known)})"

    def __repr__(self) -> str:
        return f"{type(self).__name__}({'...' if self.given else ''})"


def _draw(rows: np.ndarray, n_rows: int, rng: np.random.Generator) -> np.ndarray:
    sums = np.cumsum(rows, axis=-1)
    return np.sum(sums <= rng.random((n_rows, 1)) * sums[..., -1:], axis=-1)


def _brief(value: Any) -> str:
    """Show numbers to three digits, unknown ones as None, and long lists cut short."""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, float):
        return "None" if np.isnan(value) else f"{value:.3g}"
    if not isinstance(value, tuple | list):
        return repr(value)
    items = [_brief(item) for item in value]
    if all(item == "None" for item in items):
        return "None"
    return f"[{', '.join(items if len(items) <= 8 else [*items[:8], '...'])}]"
