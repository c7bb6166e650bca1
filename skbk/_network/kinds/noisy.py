"""Causes that act independently.

The leak and each parent draw a level of the effect, and the highest level wins. Taking the
maximum one parent at a time gives a chain of small factors in place of one exponential table.
"""

import itertools
from collections.abc import Iterator, Mapping
from functools import cached_property
from numbers import Real
from typing import Any, Self

import autograd.numpy as anp
import numpy as np

from skbk._base.messages import abridged
from skbk._network.content import frozen
from skbk._network.kinds.causes import NoisyGroup
from skbk._network.kinds.group import Grouped, for_autograd
from skbk._network.kinds.knowledge import TINY, Factor, Prior
from skbk._network.kinds.listing import NO_ROWS, Listing, Seen, Term
from skbk._network.kinds.parametric import Parametric
from skbk._network.kinds.records import Record, known, read_numbers, read_parents
from skbk._network.kinds.table import read_table
from skbk._network.kinds.views import Causes, Grid, settings
from skbk._network.labelled import labelled_rows
from skbk._network.spelling import NEGATIVE_WORDS
from skbk._network.variables import Family, State, Variable, by_label, check_size, is_labelled

_ABSENT_WORDS = NEGATIVE_WORDS | {"0", "0.0", "normal", "ok", "healthy"}


class NoisyMAX(Grouped, Parametric):
    """A graded effect whose causes act independently; the highest level that any causes wins.

    Parameters
    ----------
    strengths : dict or list, default=None
        For each parent, by name or in order, the distribution of the effect when that cause acts
        alone: one row of probabilities, or a row for each of the parent's states, as a list or
        a dict. The absent state needs no row. What is None or left out is learned.
    leak : array-like or dict, default=None
        The distribution of the effect when every cause is absent. Learned if None.
    absent : state or dict, default=None
        The state in which a variable is absent: one for all that have it, or a dict by name. By
        default it is a state such as "no", "FALSE", "none", "normal" or 0, or else the lowest.
        The effect's must be its first or last state, and its levels rise from there.
    fix_given : bool, default=False
        Whether the given numbers are exact while the others are learned. If not, they are a prior.

    Attributes
    ----------
    strengths : tuple of ndarray
        For each parent, an array of shape (n_parent_states, n_states), NaN where unknown.
    leak : ndarray of shape (n_states,)
        The leak, NaN if unknown.

    Examples
    --------
    >>> from skbk import Network, Node, NoisyMAX
    >>> causes = NoisyMAX({"flu": [0.2, 0.3, 0.5], "cold": [0.6, 0.4, 0]}, leak=[1, 0, 0])
    >>> network = Network([
    ...     Node("flu", ["no", "yes"]),
    ...     Node("cold", ["no", "yes"]),
    ...     Node("fever", ["none", "mild", "high"], ["flu", "cold"], causes),
    ... ])
    >>> network.table("fever")[1, 1]
    array([0.12, 0.38, 0.5 ])
    """

    group = NoisyGroup

    #: The leak's distribution, then one for each state of each parent; NaN where unknown.
    values: np.ndarray
    #: Which rows of `values` training must keep.
    held: np.ndarray
    #: For each parent and then the effect, the number of states and the position of the absent one.
    sizes: np.ndarray
    absent: np.ndarray

    def __init__(
        self,
        strengths: Any = None,
        leak: Any = None,
        *,
        absent: Any = None,
        fix_given: bool = False,
    ) -> None:
        self.arguments = {
            "strengths": strengths,
            "leak": leak,
            "absent": absent,
            "fix_given": bool(fix_given),
        }

    def bind(self, family: Family) -> Self:
        family.check_discrete()
        for parent in family.parents:
            check_size(family.name, (parent, family.child, family.child), "Use fewer states.")
        if self.bound:
            shape = (1 + sum(family.shape[:-1]), family.shape[-1])
            self._check_fits(family, tuple(self.sizes) == family.shape, self.values.shape == shape)
            rows = self.values[~np.isnan(self.values).all(axis=1)]
            if not ((rows >= 0).all() and np.allclose(rows.sum(axis=1), 1)):
                raise ValueError(f"The strengths of {family.name!r} must be probabilities.")
            return self
        strengths, leak, stated_absent, fix_given = self.arguments.values()
        absent = _read_absent(stated_absent, family)
        rows = [self._read_row(leak, Family(family.child, ()), absent[-1])]
        for parent, off, stated in zip(
            family.parents, absent, family.by_parent(strengths, "strengths")
        ):
            rows += self._read_cause(stated, Family(family.child, (parent,)), off, absent[-1])
        values = frozen(rows)
        return self._read_as(
            values=values,
            held=~np.isnan(values[:, 0]) & fix_given,
            sizes=np.array(family.shape),
            absent=np.array(absent),
        )

    def _read_cause(self, stated: Any, link: Family, off: int, quiet: int) -> list[np.ndarray]:
        """Read a row for each state of the link's parent, which is absent at position `off`."""
        (parent,) = link.parents
        present = [i for i in range(len(parent.states)) if i != off]
        if is_labelled(stated):
            if stated.ndim == 1 and stated.index.names == [link.name]:
                stated = {parent.states[i]: stated for i in present} | {parent.states[off]: None}
            else:
                stated = {state: row for (state,), row in labelled_rows(stated, link).items()}
        if isinstance(stated, Mapping):
            by_state = parent.by_state(stated)
        elif stated is None or self._is_row(stated):
            by_state = dict.fromkeys(present, stated)
        elif len(stated) in (len(present), len(parent.states)):
            by_state = dict(
                zip(present, stated) if len(stated) == len(present) else enumerate(stated)
            )
        else:
            raise ValueError(
                f"{link.name!r} has {len(stated)} strengths for the states of {parent.name!r}, "
                f"{abridged(parent.states)}. Give one for each, or use a dict by state."
            )
        rows = [
            self._read_row(
                by_state.get(i), Family(link.child, (Variable(parent.name, (s,)),)), quiet
            )
            for i, s in enumerate(parent.states)
        ]
        if rows[off][quiet] < 1:
            raise ValueError(
                f"{parent.name}={parent.states[off]!r} counts as absent, and yet is said to cause "
                f"{link.name!r}. Drop that strength, or name the right state with absent=."
            )
        rows[off] = np.eye(link.shape[-1])[quiet]
        return rows

    def _is_row(self, stated: Any) -> bool:
        return isinstance(stated, Real) or all(isinstance(item, Real) for item in stated)

    def _read_row(self, row: Any, one: Family, quiet: int) -> np.ndarray:
        """Read the effect's distribution in a family that has one row."""
        if row is None:
            return np.full(one.shape[-1], np.nan)
        return read_table({next(one.rows()): row}, one).ravel()

    @property
    def strengths(self) -> Any:
        if not self.bound:
            return self.arguments["strengths"]
        return tuple(self.values[rows] for rows in self._slices)

    @property
    def leak(self) -> Any:
        return self.arguments["leak"] if not self.bound else self.values[0]

    @cached_property
    def _slices(self) -> list[slice]:
        """The rows of `values` that belong to each parent."""
        return [slice(*ends) for ends in itertools.pairwise(np.cumsum([1, *self.sizes[:-1]]))]

    @cached_property
    def _lower(self) -> np.ndarray:
        """Whether one state of the effect is a lower level than another."""
        level = np.abs(np.arange(self.sizes[-1]) - self.absent[-1])
        return level[:, None] < level

    @property
    def given(self) -> bool:
        return self.bound and not np.isnan(self.values).any()

    def absent_states(self, family: Family) -> dict[str, State]:
        return {v.name: v.states[position] for v, position in zip(family.members, self.absent)}

    @property
    def partly_fixed(self) -> bool:
        return bool((self.held & (self.values.max(axis=1) < 1)).any())

    @property
    def has_prior(self) -> bool:
        return bool((self._active & ~self.held & ~np.isnan(self.values[:, 0])).any())

    @cached_property
    def _active(self) -> np.ndarray:
        """Which rows of `values` belong to the leak or to a cause that is present."""
        active = np.ones(len(self.values), dtype=bool)
        active[[rows.start + off for rows, off in zip(self._slices, self.absent)]] = False
        return active

    def labelled_numbers(self, family: Family, shown: Family) -> Grid:
        # The full table can be too large to write.
        every = itertools.chain(["no cause (leak)"], *map(settings, shown.parents))
        names, title = [*itertools.compress(every, self._active)], "P({child} | one cause alone)"
        return Grid(self.values[self._active], names.__getitem__, shown.child.states, title)

    def independent_causes(self, family: Family) -> Causes:
        def tables(values: np.ndarray) -> list[np.ndarray]:
            return self.replace(values=values).given_tables(family)

        # A user's subclass may combine its causes in another way.
        return Causes(
            self.values, self.held, self.absent, tables, type(self) in (NoisyMAX, NoisyOR)
        )

    @cached_property
    def _learned(self) -> np.ndarray:
        """Which entries of `values` training moves."""
        possible = self.values != 0
        return possible & (~self.held & (possible.sum(axis=1) > 1))[:, None]

    def learned_rows(self) -> np.ndarray:
        """Give where the entries that training moves start, up to a factor; elsewhere 0."""
        # Unknown causes start weak, or a few dozen of them would make the effect certain.
        neutral = np.full(self.sizes[-1], 2 / (self.sizes[-1] * len(self.sizes)))
        neutral[self.absent[-1]] = 1
        return np.where(np.isnan(self.values), neutral, self.values) * self._learned

    def _rows(self, weights: Any, family: Family) -> Any:
        return self.rows_with(for_autograd(self._alone(family).rows.numbers, weights))

    def rows_with(self, shares: Any) -> Any:
        """Put learned shares among the values that stay."""
        # Only the row of an effect with a single state can be unknown and yet not learned.
        kept = np.nan_to_num(self.values.ravel(), nan=1.0)
        places = np.arange(kept.size)
        places[self._learned.ravel()] = kept.size + np.arange(len(shares))
        return anp.concatenate([kept, shares])[places.reshape(self.values.shape)]

    def links(self, rows: Any) -> Any:
        """Give P(new maximum | maximum so far) for a cause with each of these distributions."""
        same = np.eye(len(self._lower))
        no_higher = anp.dot(rows, self._lower + same)
        return rows[:, None, :] * self._lower + no_higher[:, :, None] * same

    def _chain(self, rows: Any) -> list[Any]:
        """Give the leak, then P(new maximum | parent, maximum so far) for each parent."""
        links = self.links(rows)
        return [rows[0], *(links[part] for part in self._slices)]

    def factors(self, family: Family) -> list[Factor]:
        maxima: list[str | int] = [*range(len(family.parents)), family.name]
        scopes = [(v.name, *pair) for v, pair in zip(family.parents, itertools.pairwise(maxima))]
        supports = self._chain((self.values != 0).astype(float))
        return [Factor(s, table > 0) for s, table in zip([(maxima[0],), *scopes], supports)]

    def tables(self, weights: Any, family: Family) -> list[Any]:
        return self._chain(self._rows(weights, family))

    def given_tables(self, family: Family) -> list[np.ndarray]:
        return self._chain(self.values) if self.given else super().given_tables(family)

    def table(self, weights: Any, family: Family) -> Any:
        return _expand(self.tables(weights, family), family) + TINY * self.possible(family)

    def given_table(self, family: Family) -> np.ndarray:
        return _expand(self.given_tables(family), family)

    def possible(self, family: Family) -> np.ndarray:
        return _expand([factor.possible for factor in self.factors(family)], family)

    def pseudo_counts(self, family: Family, prior: Prior) -> list[np.ndarray]:
        # Where the effect is absent so far, a link shows its cause acting alone.
        counts = np.where(np.isnan(self.values), prior.alpha, prior.strength * self.values)
        alone = np.eye(self.sizes[-1])[self.absent[-1], :, None]
        return [counts[0], *(counts[part, None, :] * alone for part in self._slices)]

    def fitted(self, weights: np.ndarray, family: Family) -> Self:
        return self.replace(values=frozen(self._rows(weights, family)))

    def forget(self) -> Self:
        values = np.where(self._active[:, None], np.nan, self.values)
        return self.replace(values=values, held=np.zeros_like(self.held))

    def listing(self, family: Family) -> Listing:
        n_levels = self.values.shape[1]

        def terms(shown: Family, seen: Seen) -> Iterator[Term]:
            counts = seen.get("counts", np.zeros(n_levels + (len(self.values) - 1) * n_levels**2))
            rows = [
                counts[:n_levels].sum(),
                *counts[n_levels:].reshape(-1, n_levels**2).sum(axis=1),
            ]
            causes = (f"{v.name}={state!r} alone" for v in shown.parents for state in v.states)
            for i, (cause, row) in enumerate(zip(["no cause", *causes], self.values)):
                for j in np.flatnonzero(row) if np.count_nonzero(row) > 1 else ():
                    name = f"P({shown.name}={shown.child.states[j]!r} | {cause})"
                    yield Term(
                        i * n_levels + j, name, "probability", rows[i] > NO_ROWS, self.held[i]
                    )

        return Listing(self.values.ravel(), terms)

    def record(self, family: Family) -> Record:
        absent = self.absent_states(family)
        parents = {
            v.name: {
                "absent": absent[v.name],
                "strengths": self.values[rows],
                "exact": self.held[rows] if self.held[rows].any() else None,
            }
            for v, rows in zip(family.parents, self._slices)
        }
        leak = {"leak": known(self.values[0]), "exact": bool(self.held[0]) or None}
        return {"absent": absent[family.name], **leak, "parents": parents}

    @classmethod
    def from_record(cls, record: Record, family: Family) -> Self:
        family.check_discrete()
        causes, width = read_parents(record, family), family.shape[-1]
        values = [read_numbers(record, "leak", (1, width))]
        held = [read_numbers(record, "exact", (1,), 0)]
        for cause, size in zip(causes, family.shape):
            values.append(read_numbers(cause, "strengths", (size, width)))
            held.append(read_numbers(cause, "exact", (size,), 0))
        absent = [v.position(e.get("absent")) for v, e in zip(family.members, [*causes, record])]
        return (
            super()
            .from_record(record, family)
            .replace(
                values=np.concatenate(values),
                held=np.concatenate(held) > 0,
                sizes=np.array(family.shape),
                absent=np.array(absent),
            )
        )

    def __repr__(self) -> str:
        return self._describe(strengths=self.strengths, leak=self.leak)


class NoisyOR(NoisyMAX):
    """An effect with two states that each present cause, and a leak, can bring about alone.

    Parameters
    ----------
    strengths : dict, list or float, default=None
        For each parent, by name or in order, the probability that it causes the effect: one
        number, or a number for each of the parent's states, as a list or a dict. The absent state
        needs none. What is None or left out is learned.
    leak : float, default=None
        The probability of the effect when every cause is absent. Learned if None.
    absent : state or dict, default=None
        The state in which a variable is absent: one for all that have it, or a dict by name. By
        default it is a state such as "no", "FALSE", "none", "normal" or 0, or else the lowest.
    fix_given : bool, default=False
        Whether the given numbers are exact while the others are learned. If not, they are a prior.

    Attributes
    ----------
    strengths : tuple
        A number for each parent with two states, and an array by state for any other parent.
        NaN where unknown.
    leak : float
        The leak, NaN if unknown.

    Examples
    --------
    >>> from skbk import Network, Node, NoisyOR
    >>> network = Network([
    ...     Node("flu", ["no", "yes"]),
    ...     Node("cold", ["no", "yes"]),
    ...     Node("fever", ["no", "yes"], ["flu", "cold"], NoisyOR([0.8, 0.5], leak=0)),
    ... ])
    >>> network.table("fever")[..., 1]
    array([[0. , 0.5],
           [0.8, 0.9]])
    """

    group = NoisyGroup

    def bind(self, family: Family) -> Self:
        if len(family.child.states) != 2:
            raise ValueError(
                f"NoisyOR needs two states, but {family.name!r} has "
                f"{abridged(family.child.states)}. Use NoisyMAX() for a graded effect."
            )
        return super().bind(family)

    def _is_row(self, stated: Any) -> bool:
        return isinstance(stated, str) or not np.iterable(stated)

    def _read_row(self, row: Any, one: Family, quiet: int) -> np.ndarray:
        if row is None:
            return np.full(2, np.nan)
        if not (isinstance(row, Real) and 0 <= float(row) <= 1):
            raise ValueError(
                f"The {'strength' if one.parents else 'leak'} in {one.describe_row([0])} must be "
                f"a number between 0 and 1; got {row!r}."
            )
        return np.roll([1 - float(row), float(row)], quiet)

    @property
    def strengths(self) -> Any:
        if not self.bound:
            return self.arguments["strengths"]
        present = (self.values[rows, 1 - self.absent[-1]] for rows in self._slices)
        return tuple(float(p.max()) if len(p) == 2 else p for p in present)

    @property
    def leak(self) -> Any:
        return (
            self.arguments["leak"] if not self.bound else float(self.values[0, 1 - self.absent[-1]])
        )


def _expand(chain: list[Any], family: Family) -> Any:
    """Multiply the chain out into the full table."""
    family.check_tabular()
    table = chain[0]
    for link in chain[1:]:
        table = anp.tensordot(table, link, axes=([-1], [1]))
    return table


def _read_absent(stated: Any, family: Family) -> list[int]:
    """Find the absent state of each parent, and then of the effect."""
    if isinstance(stated := by_label(stated), Mapping):
        causes = {name: state for name, state in stated.items() if name != family.name}
        states = [*family.by_parent(causes, "absent states"), stated.get(family.name)]
    else:
        states = [stated if stated in v.states else None for v in family.members]
        if stated is not None and all(state is None for state in states):
            raise ValueError(
                f"absent={stated!r} is a state of neither {family.name!r} nor its parents. "
                "Give one of their states, or a dict of states by name."
            )
    absent = [
        _absent(v, family.name) if state is None else v.positions([state])[0]
        for v, state in zip(family.members, states)
    ]
    if states[-1] is None and family.shape[-1] > 2:
        family.child.check_order(family.name)
    if absent[-1] not in (0, family.shape[-1] - 1):
        raise ValueError(
            f"The states of {family.name!r} must rise from the absent one, "
            f"{family.child.states[absent[-1]]!r}. List it first or last, or change absent=."
        )
    return absent


def _absent(variable: Variable, owner: str) -> int:
    """Find the lowest state whose name says that nothing is there, or else the lowest."""
    rising = range(len(variable.states))[:: variable.direction]
    words = variable.words
    named = [i for i in rising if words[i] in _ABSENT_WORDS and not variable.bins]
    if not named:
        variable.check_order(owner)
    return (named or rising)[0]
