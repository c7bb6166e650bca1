"""A variable whose log-odds, or whose mean, is a sum of smooth curves, levels and pairs."""

import itertools
import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.optimize import nnls

from skbk._base.messages import repeated
from skbk._network.content import frozen
from skbk._network.kinds.curves import Knots
from skbk._network.kinds.effects import Effect, Form
from skbk._network.kinds.group import Pull, consecutive
from skbk._network.kinds.interpolation import Axes, Terms, interpolate, interpolate_densely
from skbk._network.kinds.links import Gaps, Inputs
from skbk._network.kinds.listing import Curves, Listing, Seen, Term
from skbk._network.kinds.reading import Cases, all_read, shares_of
from skbk._network.kinds.records import Record, known, read_numbers, read_parents
from skbk._network.kinds.regression import NO_COLUMN, Regression
from skbk._network.kinds.regression_groups import FactorLogs
from skbk._network.kinds.shapes import CLAIMS, UNCLAIMED, Side, main_shapes, pair_shapes
from skbk._network.kinds.views import Grid, coefficient_grid
from skbk._network.kinds.warp import STRAIGHT, Warp
from skbk._network.kinds.warping import choose_warp, choose_warps
from skbk._network.variables import Family, Variable, as_names

MAX_VALUES = 200_000


class Additive(Regression):
    """An additive model: one effect for each parent, on the log-odds or on a measurement's mean.

    A continuous parent has a smooth curve, and a discrete one a level for each state, shrunk
    towards the others. All effects share one scale, which is learned. Skew, outliers and units need
    no preparation. An empty parent is integrated out, given the rest of its row.

    A claim about a curve holds for all values, also beyond those of training. It asserts no size:
    an increasing effect may turn out to be none at all.

    Parameters
    ----------
    increasing, decreasing : str or sequence of str, default=()
        The parents with which the variable must not fall, and must not rise.
    u_shaped, peaked : str or sequence of str, default=()
        The parents whose effect may turn only once: from falling to rising, or the other way.
    interactions : sequence of (str, str), default=()
        Pairs of parents whose effects may depend on each other. Their signs still hold.
    ordinal : bool, default=False
        Whether three or more states are ordered. Any claim implies that they are.
    warp : bool, default=True
        Whether a continuous variable that is clearly skewed or heavy-tailed may be taken as normal
        on another scale, as for `Gaussian`. The effects then add up on that scale.

    Attributes
    ----------
    knots : tuple of ndarray
        For each parent, the values between which its curve is straight; none if it is discrete.

    Examples
    --------
    >>> from skbk import Additive, Network, Node
    >>> risk = Additive(increasing="age", u_shaped="weight")
    >>> network = Network([
    ...     Node("age", float),
    ...     Node("weight", float),
    ...     Node("clinic", ["north", "south", "west"]),
    ...     Node("ill", ["no", "yes"], ["age", "weight", "clinic"], risk),
    ... ])
    >>> network["ill"].knowledge
    Additive(claims=['increasing', 'u_shaped', None])
    """

    group = Regression.group
    # An export reads every parent, so no pair spans an axis.
    traced_normal = Regression.traced_normal
    per_row = True

    claims: tuple[str | None, ...]
    knots: tuple[np.ndarray, ...]
    #: For each parent, the share of the training rows at each knot, or an even one for each state.
    shares: tuple[np.ndarray, ...]

    def __init__(
        self,
        increasing: str | Iterable[str] = (),
        decreasing: str | Iterable[str] = (),
        *,
        u_shaped: str | Iterable[str] = (),
        peaked: str | Iterable[str] = (),
        interactions: Iterable[Sequence[str]] = (),
        ordinal: bool = False,
        warp: bool = True,
    ) -> None:
        named = map(as_names, (increasing, decreasing, u_shaped, peaked))
        self.arguments = dict(zip(filter(None, CLAIMS), named))
        self.arguments["interactions"] = tuple(map(as_names, interactions))
        self.ordinal = bool(ordinal)
        self.may_warp = bool(warp)

    def bind(self, family: Family) -> Self:
        if not family.child.continuous:
            family.check_varies()
        read = self if self.bound else self._read(family)
        self._check_fits(family, tuple(read.sizes) == family.sizes)
        if not np.array_equal(read.directions, family.directions):
            self._check_fits(family, not read.given)
            read = read.replace(directions=family.directions)
        for variable in read.ordered(family):
            variable.check_order(family.name)
        return read

    def _read(self, family: Family) -> Self:
        listed = [(name, claim) for claim in filter(None, CLAIMS) for name in self.arguments[claim]]
        if twice := repeated(name for name, _ in set(listed)):
            raise ValueError(f"{family.name!r} has several claims about {twice}. Keep one of each.")
        claims = tuple(family.by_parent(dict(listed), "claims"))
        names, pairs = [v.name for v in family.parents], set()
        for pair in self.arguments["interactions"]:
            family.by_parent(dict.fromkeys(pair), "interactions")
            if len(set(pair)) != 2:
                raise ValueError(
                    f"An interaction of {family.name!r} needs two parents; got {pair}."
                )
            i, j = sorted(map(names.index, pair))
            if CLAIMS[claims[i]][1] or CLAIMS[claims[j]][1]:
                raise ValueError(
                    f"A U-shaped or peaked effect on {family.name!r} cannot interact, as {pair} "
                    "would. Drop that claim, or the pair."
                )
            pairs.add((i, j))
        read = self._read_as(
            claims=claims,
            pairs=tuple(sorted(pairs)),
            sizes=np.array(family.sizes),
            directions=family.directions,
            ordinal=bool(self.ordinal or any(claims) or family.sizes[-1] in (0, 2)),
            may_warp=self.may_warp or not family.child.continuous,
        ).forget()
        if read.values.size > MAX_VALUES:
            raise ValueError(
                f"The Additive of {family.name!r} would have {read.values.size:,} values; the "
                f"limit is {MAX_VALUES:,}. Give it fewer parents, pairs or states."
            )
        return read

    @property
    def signs(self) -> np.ndarray:
        return np.array([CLAIMS[claim][0] for claim in self.claims], dtype=int)

    def ordered(self, family: Family) -> list[Variable]:
        child = any(self.claims) or (self.ordinal and self.sizes[-1] > 2)
        return [v for v, rests in zip(family.members, [*self.claims, child]) if rests and v.states]

    def forget(self) -> Self:
        blank = [np.zeros(int(size == 0)) for size in self.sizes[:-1]]
        even = [np.full(max(size, 1), 1 / max(size, 1)) for size in self.sizes[:-1]]
        laid = self._with_knots(blank, even, 0.0)
        return laid.replace(warp=STRAIGHT, column=NO_COLUMN) if self.measured else laid

    def _with_knots(self, knots: Iterable[Any], shares: Iterable[Any], n_rows: float) -> Self:
        """Lay out unknown values."""
        laid = self.replace(knots=tuple(map(frozen, knots)), shares=tuple(map(frozen, shares)))
        shape = laid._parts[-1].stop + self.measured, 1 if self.ordinal else self.sizes[-1]
        return laid.replace(values=np.full(shape, np.nan), n_rows=n_rows)

    @cached_property
    def _parts(self) -> list[slice]:
        """The rows of `values` for the intercepts, each parent and each pair."""
        lengths = [len(shares) for shares in self.shares]
        grids = [self._side(i).hats.shape[1] * self._side(j).hats.shape[1] for i, j in self.pairs]
        return consecutive([self.intercepts.stop, *lengths, *grids])

    @property
    def pair_rows(self) -> list[slice]:
        """The rows of `values` for each pair's grid."""
        return self._parts[1 + len(self.claims) :]

    def warped(
        self, family: Family, columns: np.ndarray, sample_weight: np.ndarray, own: Sequence[Warp]
    ) -> Self:
        if not (self.measured and self.may_warp) or self.given:
            return self
        # Its curves make any parent harmless, and so here does a parent's own scale.
        read = [
            choose_warp(c, sample_weight)(c) if v.continuous else c
            for v, c in zip(family.parents, columns.T)
        ]
        columns = np.column_stack([*read, columns[:, -1]])
        return self.replace(warp=choose_warps(family, columns, sample_weight, False, None)[-1])

    def calibrate(self, family: Family, values: np.ndarray, sample_weight: np.ndarray) -> Self:
        if self.given:
            return self._with_rows(values, sample_weight, False)
        columns = dict(zip((v.name for v in family.read), values.T))
        found = [
            Knots.of(columns[v.name], sample_weight) if v.continuous else unchanged
            for v, unchanged in zip(family.parents, zip(self.knots, self.shares))
        ]
        knots, shares = zip(*found) if found else ((), ())
        return self._with_knots(knots, shares, 0.0)._with_rows(values, sample_weight, False)

    def recalibrate(self, family: Family, values: np.ndarray, sample_weight: np.ndarray) -> Self:
        columns = dict(zip((v.name for v in family.read), values.T))
        for v, knots in zip(family.parents, self.knots):
            if len(knots) == 1 and (np.abs(columns[v.name] - knots) > 0).any():
                raise ValueError(
                    f"Column {v.name!r} did not vary in the first batch, so {family.name!r} has no "
                    "curve for it. Begin with a larger batch, or shuffle the rows."
                )
        return self._with_rows(values, sample_weight, True)

    def _side(self, i: int) -> Side:
        if not self.sizes[i]:
            return Side(Knots(self.knots[i], self.shares[i]), 1, False, self.claims[i])
        states = Knots(np.arange(self.sizes[i], dtype=float), self.shares[i])
        return Side(states, self.directions[i], True, self.claims[i])

    def effects(self) -> list[Effect]:
        share = self._strong * max(len(self.claims), 1) ** -0.5
        # All effects average to zero, so a typical case has the intercepts alone.
        effects = self._intercept_effects(0.0, self._doubt_of_row)
        sides = [*map(self._side, range(len(self.claims)))]
        shaped = [
            *map(main_shapes, sides),
            *(pair_shapes(sides[i], sides[j]) for i, j in self.pairs),
        ]
        for rows, (shapes, form, spread) in zip(self._parts[1:], shaped):
            if shapes.shape[1]:
                spread = (
                    spread * share * (UNCLAIMED if form is Form.FREE and any(self.claims) else 1)
                )
                effect = Effect(rows, shapes, 0.0, form, 0.0, spread, "shared")
                effects.append(self._around_given(effect) if self.given else effect)
        return effects + ([self._noise_effect()] if self.measured else [])

    @property
    def _doubt_of_row(self) -> float:
        """The sd that one row leaves to the sum."""
        return self.noise[0] if self.measured else 2.0

    def _around_given(self, effect: Effect) -> Effect:
        """Make fitted values the prior of another fit, as it does for any kind."""
        given, spread = self.values[effect.rows], self._doubt_of_row / np.sqrt(2)
        if effect.form is Form.FREE:
            centre = np.linalg.lstsq(effect.shapes, given)[0]
            return effect._replace(centre=centre, spread=spread, trust="given")
        centre = nnls(effect.shapes, given[:, 0])[0] + 1e-12 * spread
        return effect._replace(form=Form.POSITIVE, centre=centre, spread=spread, trust="given")

    def _spans_pair(self, family: Family) -> bool:
        axes = family.discrete
        return any(family.parents[i] in axes for i in itertools.chain(*self.pairs))

    def normal(self, family: Family, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not self._spans_pair(family):
            return super().normal(family, values)
        cases, combinations = np.indices((len(values), math.prod(family.shape))).reshape(2, -1)
        mean, sd = super().normal(*all_read(family, values, combinations, cases))
        return mean.reshape(-1, *family.shape), sd.reshape(-1, *family.shape)

    def reader(self, family: Family, values: np.ndarray) -> FactorLogs:
        if not self._spans_pair(family):
            return super().reader(family, values)
        # A pair's effect is no sum of one for each parent, so each case is read once for each
        # combination of the states that have axes.
        n_outcomes = self.sizes[-1] or 1
        n_combinations = math.prod(family.shape) // n_outcomes
        every = np.indices((n_combinations, len(values))).reshape(2, -1)
        factor = super().reader(*all_read(family, values, *every))

        def turned(logs: np.ndarray, first: int) -> np.ndarray:
            return logs.reshape(len(logs), first, -1, len(values)).swapaxes(1, 2)

        def logs_of(flat: np.ndarray) -> tuple[np.ndarray, Pull]:
            logs, pull = factor(flat)
            shape = (-1, *logs.shape[1:])
            logs = turned(logs, n_outcomes).reshape(len(flat), -1, len(values))
            return logs, lambda flows: pull(turned(flows, n_combinations).reshape(shape))

        return logs_of

    def inputs(self, family: Family, cases: Cases) -> Inputs:
        inputs = dict(family.inputs)
        read = tuple(i for i, v in enumerate(family.parents) if v.continuous or v.name in inputs)
        (axes, shares), empty = self._laid_out(read), np.isnan(cases.values)
        shares = shares.copy()
        for column, found in cases.shares.items():
            shares[self._parts[1 + read[column]]] = found
        design = interpolate(axes, cases.values, shares)
        if not empty.any():
            return Inputs(design)
        rows = np.arange(len(shares))
        means = shares * ((axes.parents[:, :1] <= rows) & (rows < axes.parents[:, 1:2]))
        return Inputs(design, Gaps(empty, means))

    @property
    def is_only_terms(self) -> bool:
        return type(self) is Additive

    def terms(self, family: Family) -> Terms:
        """Give the sums in a form in which one parent can change at a time."""
        values, read = self.standing(family), tuple(range(len(family.parents)))
        return Terms(*self._laid_out(read), values[self.intercepts].ravel(), values)

    def traced_design(self, family: Family, values: Any) -> Any:
        read = tuple(i for i, v in enumerate(family.parents) if v in family.read)
        axes, shares = self._lay_out(read)
        for column, found in shares_of(family, np.zeros((0, len(family.read)))).items():
            shares[self._parts[1 + read[column]]] = found
        return interpolate_densely(axes, values, shares if family.inputs else None)

    @cached_property
    def _axes(self) -> dict[tuple[int, ...], tuple[Axes, np.ndarray]]:
        """What `_lay_out` gave, for each choice of the parents that are read."""
        return {}

    def _laid_out(self, read: tuple[int, ...]) -> tuple[Axes, np.ndarray]:
        if read not in self._axes:
            self._axes[read] = self._lay_out(read)
        return self._axes[read]

    def _lay_out(self, read: tuple[int, ...]) -> tuple[Axes, np.ndarray]:
        """Locate some parents among the rows of the values, and give each row's share."""
        places, on_grid, shares = np.zeros((3, len(self.values)))
        parents, paired = np.zeros((len(read), 3), dtype=np.int64), set().union(*self.pairs)
        for line, i in zip(parents, read):
            rows, hats = self._parts[1 + i], self._side(i).hats
            places[rows], shares[rows] = self._side(i).knots
            on_grid[rows] = hats @ np.arange(hats.shape[1])
            line[:] = rows.start, rows.stop, hats.shape[1] * (i in paired)
        grids = zip(self.pairs, self.pair_rows)
        pairs = [(*map(read.index, pair), rows.start) for pair, rows in grids]
        return Axes(parents, np.reshape(pairs, (-1, 3)).astype(np.int64), places, on_grid), shares

    @property
    def reads_states(self) -> bool:
        return bool(self.sizes[:-1].any())

    def shape_claims(self, family: Family) -> dict[str, str]:
        return {v.name: claim for v, claim in zip(family.parents, self.claims) if claim}

    def curves(self, family: Family) -> Curves:
        """Give each parent's effect over the range of the training rows."""
        curves: Curves = {}
        for v, knots, shares, effect in zip(family.parents, self.knots, self.shares, self._effects):
            # The outer knots lie beyond the rows, perhaps at a negative age or count.
            seen = slice(*np.flatnonzero(shares)[[0, -1]] + [0, 1])
            curves[v.name] = v.states or knots[seen], effect[seen]
        return curves

    @property
    def _effects(self) -> list[np.ndarray]:
        """Each parent's effect, with those of its pairs averaged over the other parent."""
        effects = [self.values[rows] for rows in self._parts[1 : 1 + len(self.claims)]]
        for (i, j), rows in zip(self.pairs, self.pair_rows):
            one, other = self._side(i).hats, self._side(j).hats
            grid = self.values[rows].reshape(one.shape[1], other.shape[1], -1)
            effects[i] = effects[i] + np.einsum("ka,abo,b->ko", one, grid, self.shares[j] @ other)
            effects[j] = effects[j] + np.einsum("kb,abo,a->ko", other, grid, self.shares[i] @ one)
        return effects

    def labelled_numbers(self, family: Family, shown: Family) -> Grid | None:
        points = (
            v._replace(states=v.states or tuple(f"{knot:.4g}" for knot in knots))
            for v, knots in zip(shown.parents, self.knots)
        )
        values = np.vstack(
            [self.values[self.intercepts], *self._effects, self.values[self._parts[-1].stop :]]
        )
        shown = shown._replace(parents=tuple(points))
        return coefficient_grid(values, shown, self.ordinal, family.child.direction)

    def listing(self, family: Family) -> Listing:
        """List the odds ratio of each state against the lowest, and of high values against low."""
        contrasts = [self.values[self.intercepts]]
        for i, effect in enumerate(self._effects):
            if self.sizes[i]:
                effect = effect[:: self.directions[i]]
                contrasts.append(effect[1:] - effect[0])
            else:
                ends = [[np.interp(x, self.knots[i], c) for c in effect.T] for x in self._usual(i)]
                contrasts.append(np.diff(ends, axis=0))
        if self.measured:
            return Listing(np.vstack([*contrasts, self.values[-1]]).ravel(), self._terms)
        values = np.vstack(contrasts)
        values = values - (0 if self.ordinal else values[:, :1])
        values[self.intercepts.stop :] = np.exp(np.minimum(values[self.intercepts.stop :], 700))
        return Listing(values.ravel(), self._terms)

    def _usual(self, i: int) -> np.ndarray:
        """Give the knots nearest to the quartiles, or else that one and a usual other."""
        knots, ranks = self.knots[i], np.cumsum(self.shares[i])
        ends = np.minimum(np.searchsorted(ranks, [0.25, 0.75]), len(knots) - 1)
        if not np.ptp(ends):
            others = np.cumsum(self.shares[i] * (np.arange(len(knots)) != ends[0]))
            ends[1] = np.searchsorted(others, others[-1] / 2)
        return knots[np.sort(ends)]

    def _terms(self, shown: Family, seen: Seen) -> Iterator[Term]:
        informed, named = self._rows_seen(seen), []
        for i, (v, rows) in enumerate(zip(shown.parents, self._parts[1:])):
            if v.states:
                (lowest, *others), shows = (
                    x[:: self.directions[i]] for x in (v.states, informed[rows])
                )
                found = [
                    (f"{s!r} vs {lowest!r}", shows[0] and it) for s, it in zip(others, shows[1:])
                ]
            else:
                low, high = self._usual(i)
                found = [(f"{high:.4g} vs {low:.4g}", bool(seen) and high > low)]
            claim = (self.claims[i] or "").replace("_", "-")
            named += [(f"{v.name}: {text}", bool(shows), claim) for text, shows in found]
        effects = dict(enumerate(named, self.intercepts.stop))
        if self.measured:
            return self._measured_terms(shown, seen, effects, len(named) + 1)
        return self._named_terms(shown, seen, effects)

    def record(self, family: Family) -> Record:
        intercept, *blocks = (known(self.values[rows].squeeze()) for rows in self._parts)
        key = _key(family)
        parents = {
            v.name: {"claim": claim, key: block}
            | ({"knots": knots, "shares": shares} if v.continuous else {})
            for v, claim, knots, shares, block in zip(
                family.parents, self.claims, self.knots, self.shares, blocks
            )
        }
        names = list(parents)
        pairs = [
            {"parents": [names[i], names[j]], key: block}
            for (i, j), block in zip(self.pairs, blocks[len(names) :])
        ]
        record = self._measured_record() if self.measured else {"ordinal": self.ordinal}
        record |= {"intercept": intercept, "parents": parents}
        return record | {"pairs": pairs or None, "rows": self.n_rows or None}

    @classmethod
    def from_record(cls, record: Record, family: Family) -> Self:
        entries, pairs = read_parents(record, family), record.get("pairs") or []
        named: dict[str, Any] = {}
        for v, entry in zip(family.parents, entries):
            if claim := entry.get("claim"):
                named.setdefault(claim, []).append(v.name)
        interactions = [pair["parents"] for pair in pairs]
        read = cls(**named, interactions=interactions, ordinal=bool(record.get("ordinal"))).bind(
            family
        )
        knots, shares = list(read.knots), list(read.shares)
        for i, entry in enumerate(entries):
            if entry.get("knots") is not None and not read.sizes[i]:
                shape = (np.size(entry["knots"]),)
                knots[i], shares[i] = (
                    read_numbers(entry, key, shape) for key in ("knots", "shares")
                )
                if not ((np.diff(knots[i]) > 0).all() and np.isclose(shares[i].sum(), 1)):
                    raise ValueError("Knots must increase, and their shares must sum to 1.")
        read = read._with_knots(knots, shares, read_numbers(record, "rows", (), 0.0).item())
        sources = [(record, "intercept"), *((entry, _key(family)) for entry in (*entries, *pairs))]
        shapes = (read.values[rows].shape for rows in read._parts)
        blocks = [read_numbers(*source, shape) for source, shape in zip(sources, shapes)]
        read = read.replace(values=np.concatenate(blocks))
        return read._from_measured_record(record) if read.measured else read

    def __repr__(self) -> str:
        if not self.bound:
            return self._describe(**self.arguments)
        return self._describe(claims=self.claims, pairs=self.pairs)


def _key(family: Family) -> str:
    """Name the effects, as files do."""
    return "effects" if family.child.continuous else "log_odds"
