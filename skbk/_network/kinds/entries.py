"""A table of which some entries are fixed, bounded or guessed."""

from functools import cached_property
from typing import Any, ClassVar, Self

import autograd.numpy as anp
import numpy as np

from skbk._network.content import frozen
from skbk._network.kinds.bounded import EntriesGroup
from skbk._network.kinds.group import Grouped, for_autograd
from skbk._network.kinds.knowledge import Prior
from skbk._network.kinds.listing import Listing, table_listing
from skbk._network.kinds.parametric import Parametric
from skbk._network.kinds.partial import read_entries, read_rows
from skbk._network.kinds.records import Record, as_rows, known, read_numbers
from skbk._network.kinds.simplex import TOLERANCE, middle, tighten
from skbk._network.kinds.table import normalised
from skbk._network.kinds.views import Grid, table_grid
from skbk._network.variables import Family

#: How far a row's bounds or values may miss a sum of 1 through rounding in earlier training.
_SLACK = 1e-10


class Entries(Grouped, Parametric):
    """What is known about single entries or rows of a table. The rest is learned.

    Each of `fixed`, `low`, `high` and `prior` is a dict that maps a parent state (a tuple, for
    several parents) to a row, which is a dict by state or a list with None for the gaps. In a key,
    ``...`` stands for every state of that parent, and later keys override earlier ones. Without
    parents, give the row itself. A whole table with gaps, or one number for all, also serves.

    Parameters
    ----------
    fixed : dict or array-like, default=None
        Probabilities that training never changes.
    low, high : dict, array-like or float, default=None
        Bounds that training never crosses.
    prior : dict or array-like, default=None
        Probabilities that training starts from and is pulled back to. Zeros stay zero.
    strength : float, array-like or dict, default=None
        The pseudo-rows behind `prior`: one number, or one for each row. Where None, the
        estimator's `prior_strength`.

    Attributes
    ----------
    values : ndarray
        The fixed, prior or fitted probabilities; NaN where unknown.
    low, high : ndarray
        The bounds of every entry. They are equal where it is fixed.

    Examples
    --------
    >>> from skbk import Entries, Network, Node
    >>> known = Entries(fixed={"young": {"yes": 0.02}}, low={"old": {"yes": 0.1}})
    >>> network = Network([
    ...     Node("age", ["young", "old"]),
    ...     Node("ill", ["no", "yes"], ["age"], known),
    ... ])
    >>> network["ill"].knowledge.values
    array([[0.98, 0.02],
           [ nan,  nan]])
    """

    group: ClassVar[Any] = EntriesGroup

    values: np.ndarray
    low: np.ndarray
    high: np.ndarray
    strength: np.ndarray

    def __init__(
        self,
        fixed: Any = None,
        *,
        low: Any = None,
        high: Any = None,
        prior: Any = None,
        strength: Any = None,
    ) -> None:
        self.arguments = {
            "fixed": fixed,
            "low": low,
            "high": high,
            "prior": prior,
            "strength": strength,
        }

    def bind(self, family: Family) -> Self:
        family.check_tabular()
        if not self.bound:
            return self._read(family)
        shapes = {self.values.shape, self.low.shape, self.high.shape}
        self._check_fits(family, shapes == {family.shape}, self.strength.shape == family.shape[:-1])
        _check_agree(family, {"at least": self._pinned[0]}, {"at most": self._pinned[1]})
        self._check_claims(family)
        return self

    def _read(self, family: Family) -> Self:
        fixed, low, high, prior = (
            _read_probabilities(self.arguments[what], family, what)
            for what in ("fixed", "low", "high", "prior")
        )
        fixed, prior = normalised(fixed, family), normalised(prior, family)
        exact = {"fixed at": fixed, "given the prior": prior}
        _check_agree(family, {"at least": low} | exact, exact | {"at most": high})
        read = self._read_as(
            values=np.fmax(fixed, prior),
            low=np.fmax(np.fmax(low, fixed), 0),
            high=np.fmin(np.fmin(high, fixed), 1),
            strength=_read_strength(self.arguments["strength"], prior, family),
        )
        read._check_claims(family)
        least, most = tighten(*read._pinned)
        values = np.where(np.isnan(read.values) & (most - least <= TOLERANCE), least, read.values)
        return read.replace(values=values, high=np.where(values == 0, 0, read.high))

    def _check_claims(self, family: Family) -> None:
        """Refuse bounds and values that no table can meet together."""
        low, high = self._pinned
        for bound, word, excess in [
            (low, "at least", low.sum(axis=-1) - 1),
            (high, "at most", 1 - high.sum(axis=-1)),
        ]:
            for row in np.argwhere(excess > _SLACK):
                entries = [(*row, k) for k in np.flatnonzero((bound[*row] > 0) | (bound is high))]
                claims = " and ".join(self._claim(entry, family, word) for entry in entries)
                raise ValueError(
                    f"{claims}, so {family.describe_row(row)} sums to {word} "
                    f"{bound[*row].sum():.12g}, not 1. Change one of these."
                )

    def _claim(self, entry: tuple[Any, ...], family: Family, word: str) -> str:
        """Put into words what bounds an entry from below ("at least") or above ("at most")."""
        value = (self.low if word == "at least" else self.high)[entry]
        if self.low[entry] == self.high[entry]:
            word = "fixed at"
        elif not np.isnan(self.values[entry]):
            word, value = "given the prior", self.values[entry]
        return f"{family.describe_entry(entry)} is {word} {value:.12g}"

    @property
    def _pinned(self) -> tuple[np.ndarray, np.ndarray]:
        """The bounds if every known value were fixed."""
        return np.fmax(self.low, self.values), np.fmin(self.high, self.values)

    @cached_property
    def _bounds(self) -> tuple[np.ndarray, np.ndarray]:
        return tighten(self.low, self.high)

    @cached_property
    def _centre(self) -> np.ndarray:
        """The known values, and elsewhere a point well inside the bounds."""
        return middle(*tighten(*self._pinned))

    def region(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give the least and the most that each entry can be, and a centre between them."""
        return *self._bounds, self._centre

    @property
    def given(self) -> bool:
        return self.bound and not np.isnan(self.values).any()

    @property
    def partly_fixed(self) -> bool:
        return bool(((self.high - self.low < 1) & (self.high > 0) & (self.low < 1)).any())

    @property
    def has_prior(self) -> bool:
        return bool((~np.isnan(self.values) & (self.low < self.high)).any())

    def labelled_numbers(self, family: Family, shown: Family) -> Grid:
        return table_grid(np.where(self.possible(family), self.values, 0.0), shown)

    def possible(self, family: Family) -> np.ndarray:
        return self._bounds[1] > 0

    def table(self, weights: Any, family: Family) -> Any:
        return anp.reshape(for_autograd(self._alone(family).numbers, weights), family.shape)

    def given_table(self, family: Family) -> np.ndarray:
        return self.values if self.given else super().given_table(family)

    def given_tables(self, family: Family) -> list[np.ndarray]:
        return [self.given_table(family)]

    def _strengths(self, prior: Prior) -> np.ndarray:
        return np.where(np.isnan(self.strength), prior.strength, self.strength)[..., None]

    def pseudo_counts(self, family: Family, prior: Prior) -> list[np.ndarray]:
        # The unknown entries have `alpha` each, shared out so that they peak inside their bounds.
        unknown = np.isnan(self.values) & self.possible(family)
        rest = np.sum(self._centre * unknown, axis=-1, keepdims=True)
        vague = prior.alpha * unknown.sum(axis=-1, keepdims=True) / np.where(rest > 0, rest, 1)
        return [self._centre * np.where(unknown, vague, self._strengths(prior))]

    def rests(self, family: Family, prior: Prior) -> tuple[np.ndarray, np.ndarray]:
        """Mark the unknown entries beside a guess, and give the count that their sum lacks."""
        guessed = ((self.values > 0) & (self.low < self.high)).any(axis=-1, keepdims=True)
        rest = np.isnan(self.values) & self.possible(family) & guessed
        lacking = self._strengths(prior) * self._centre - self.pseudo_counts(family, prior)[0]
        return rest, lacking.sum(axis=-1)

    def fitted(self, weights: np.ndarray, family: Family) -> Self:
        return self.with_table(self.table(weights, family))

    def with_table(self, table: np.ndarray) -> Self:
        """Give the estimate that has these values."""
        # The stated strength was that of the stated values.
        strength = np.full(self.strength.shape, np.nan)
        return self.replace(values=frozen(table.reshape(self.values.shape)), strength=strength)

    def forget(self) -> Self:
        """Keep the bounds, and drop the fixed and the prior values."""
        fixed = self.low == self.high
        low, high = np.where(fixed, 0.0, self.low), np.where(fixed, 1.0, self.high)
        return self.replace(
            values=np.full(low.shape, np.nan),
            low=low,
            high=high,
            strength=np.full(low.shape[:-1], np.nan),
        )

    def listing(self, family: Family) -> Listing:
        low, high = tighten(self.low, self.high)
        values = np.where(np.isnan(self.values) & (low >= high), low, self.values)
        return table_listing(values, self.signs_by_name(family), low, high)

    def record(self, family: Family) -> Record:
        return {
            "probabilities": as_rows(self.values),
            "low": as_rows(self.low, 0),
            "high": as_rows(self.high, 1),
            "strength": known(self.strength.ravel()),
        }

    @classmethod
    def from_record(cls, record: Record, family: Family) -> Self:
        family.check_tabular()
        return (
            super()
            .from_record(record, family)
            .replace(
                values=read_numbers(record, "probabilities", family.shape),
                low=read_numbers(record, "low", family.shape, 0),
                high=read_numbers(record, "high", family.shape, 1),
                strength=read_numbers(record, "strength", family.shape[:-1]),
            )
        )

    def _summary(self) -> list[str]:
        """Count the entries about which each thing is known."""
        if not self.bound:
            stated = ("fixed", "low", "high", "prior", "strength")
            return [f"{what}=..." for what in stated if self.arguments[what] is not None]
        free = self.low < self.high
        counts = {
            "fixed": np.sum(~free),
            "bounded": np.sum(free & (self.high - self.low < 1)),
            "given": np.sum(free & ~np.isnan(self.values)),
        }
        return [f"<{count} {what}>" for what, count in counts.items() if count]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(self._summary())})"


def _read_probabilities(stated: Any, family: Family, what: str) -> np.ndarray:
    entries = read_entries(stated, family, what)
    for entry in np.argwhere((entries < 0) | (entries > 1)):
        raise ValueError(
            f"{what}= gives {entries[*entry]} for {family.describe_entry(entry)}. "
            "Probabilities must be numbers between 0 and 1."
        )
    return entries


def _read_strength(stated: Any, prior: np.ndarray, family: Family) -> np.ndarray:
    strength = read_rows(stated, family, "strength")
    if ((strength < 0) | np.isinf(strength)).any():
        raise ValueError(
            f"The strength of {family.name!r} must be a finite number of pseudo-rows, at least 0. "
            "For certainty, use fixed=."
        )
    if stated is not None and np.isnan(prior).all():
        raise ValueError(f"{family.name!r} has a strength but no prior. Give values in prior=.")
    return strength


def _check_agree(
    family: Family, lower: dict[str, np.ndarray], upper: dict[str, np.ndarray]
) -> None:
    """Refuse an entry for which a statement in `lower` exceeds one in `upper`."""
    for one, least in lower.items():
        for other, most in upper.items():
            for entry in np.argwhere(least > most):
                raise ValueError(
                    f"{family.describe_entry(entry)} is {one} {least[*entry]:.12g} and also "
                    f"{other} {most[*entry]:.12g}. Change one of the two."
                )
