"""What `Logistic` and `LinearGaussian` share: straight lines, and a level for each state."""

import itertools
import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.special import expit

from skbk._network.kinds.coefficients import read_moments
from skbk._network.kinds.effects import Effect, Form
from skbk._network.kinds.knowledge import Knowledge
from skbk._network.kinds.links import Gaps, Inputs
from skbk._network.kinds.listing import NO_ROWS, Curves, Listing, Seen, Term
from skbk._network.kinds.moments import Moments, coefficient_units
from skbk._network.kinds.reading import Cases, design_matrix, shares_of, with_means
from skbk._network.kinds.records import (
    SIGN_WORDS,
    Record,
    known,
    read_numbers,
    read_parents,
    read_signs,
)
from skbk._network.kinds.regression import Regression
from skbk._network.kinds.warp import STRAIGHT
from skbk._network.variables import Family, Variable

MAX_COEFFICIENTS = 4096
#: A larger value counts as this, so that its square does not overflow.
FAR_VALUE = 1e150
#: Past this many entries it has no table. With continuous parents every case has a factor of its
#: own, which gets costly sooner. Either way, discrete parents are then read from the cases.
_MAX_TABLE, _MAX_SPANNED = 2**14, 2**6

#: The prior sd of all the unknown effects on the log-odds together, for a usual change of each.
_FREE_SPREAD, _SIGNED_SPREAD = 1.2, 1.5
#: A row is taken to tell no less than one whose rarer outcome has about this probability.
_LEAST_INFORMATION = 0.02
#: Training could never move a signed coefficient from 0, so it starts this many errors above it.
_LEAST_SIGNED = 0.05
#: For what a gap may hide, a cell is at most this many spreads out, if there are enough cells.
_WILD, _FEW_CELLS = 10.0, 10
_COLUMN_KEYS = ("mean", "sd", "median", "spread", "rows")


class Linear(Regression):
    """Base class. A subclass reads the user's arguments."""

    signs: np.ndarray
    #: For each row of `values`, its stated standard error or NaN; 0 if fixed or a reference state.
    errors: np.ndarray
    #: The mean and sd of each continuous parent; NaN until they are known.
    moments: np.ndarray
    #: For each, the median and spread in training, and the weight of the rows behind `moments`.
    units: np.ndarray
    #: Whether each combination of the discrete parents' states has its own column of values.
    separate: bool = False

    def _read(self, family: Family, signs: np.ndarray) -> Self:
        """Put the values and their errors in the place of the arguments."""
        raise NotImplementedError

    def bind(self, family: Family) -> Self:
        sizes = np.array(family.sizes)
        _check_family(family, sizes, type(self))
        if self.bound:
            self._check_fits(family, np.array_equal(self.sizes, sizes))
            self._check_fits(family, len(self.values) == self._parts[-1].stop + self.measured)
            if np.array_equal(self.directions, family.directions):
                read = self
            else:
                self._check_fits(family, np.isnan(self.values).all())
                read = self.replace(directions=family.directions)
        else:
            signs = family.signs(self.arguments["increasing"], self.arguments["decreasing"])
            read = self._read(family, signs).replace(
                sizes=sizes,
                directions=family.directions,
                signs=signs,
                moments=read_moments(self.arguments.get("moments"), family),
                units=np.zeros((family.sizes[:-1].count(0), 3)),
                n_rows=0.0,
                per_row=not sizes.all() or _n_entries(sizes) > _MAX_TABLE,
            )
        for variable, sign in zip(family.parents, read.signs):
            if sign:
                variable.check_order(family.name)
        if read.signs.any() or (read.ordinal and sizes[-1] > 2):
            family.child.check_order(family.name)
        return read

    def ordered(self, family: Family) -> list[Variable]:
        # Coefficients count from each parent's lowest state, and towards the child's highest.
        known = [not np.isnan(self.values[rows]).all() for rows in self._parts]
        child = self.ordinal and (any(known) or self.signs.any() or self.sizes[-1] > 2)
        matters = [*(np.array(known[1:], dtype=bool) | (self.signs != 0)), child]
        return [v for v, rests in zip(family.members, matters) if rests and v.states]

    @property
    def coefficients(self) -> Any:
        if not self.bound:
            return self.arguments["coefficients"]
        blocks = (self.values[rows] for rows in self._parts[1:])
        return tuple(
            self._plain(b[::d][1:] if len(b) == 2 else b) for b, d in zip(blocks, self.directions)
        )

    @property
    def intercept(self) -> Any:
        if not self.bound:
            return self.arguments["intercept"]
        return self._plain(self.values[self._parts[0]])

    def _plain(self, block: np.ndarray) -> Any:
        """Give some rows of the values in the shape in which users state them."""
        if self.separate:
            return block.reshape([n for n in self.sizes if n]) if len(block) else None
        return block.item() if block.size == 1 else block.squeeze()

    @property
    def fixed_rows(self) -> np.ndarray:
        """Marks the rows of `values` that training must keep."""
        blocks = np.split(self.errors, [rows.stop for rows in self._parts])
        return np.concatenate([np.full(len(block), not block.any()) for block in blocks])

    @property
    def partly_fixed(self) -> bool:
        return bool(self.fixed_rows.any())

    @cached_property
    def _parts(self) -> list[slice]:
        """The rows of `values` that belong to the intercept and to each parent."""
        of_parents = self.sizes[:-1] == 0 if self.separate else np.maximum(self.sizes[:-1], 1)
        lengths = [0, self.intercepts.stop, *of_parents]
        return [slice(*ends) for ends in itertools.pairwise(np.cumsum(lengths).tolist())]

    @cached_property
    def _slopes(self) -> np.ndarray:
        """The rows of `values` that belong to continuous parents."""
        return np.array([rows.start for rows in self._parts[1:]], dtype=int)[self.sizes[:-1] == 0]

    def calibrate(self, family: Family, values: np.ndarray, sample_weight: np.ndarray) -> Self:
        blank = self.replace(units=np.zeros_like(self.units))
        return blank._with_units(family, values, sample_weight)._with_rows(
            values, sample_weight, False
        )

    def recalibrate(self, family: Family, values: np.ndarray, sample_weight: np.ndarray) -> Self:
        return self._with_units(family, values, sample_weight)._with_rows(
            values, sample_weight, True
        )

    def _with_units(self, family: Family, values: np.ndarray, sample_weight: np.ndarray) -> Self:
        """Take some rows into the units of the continuous parents."""
        moments, units = self.moments.copy(), self.units.copy()
        columns = (column for v, column in zip(family.read, values.T) if v.continuous)
        for column, warp, pair, unit in zip(columns, self.warps(family), moments, units):
            column = warp(column)
            before = Moments(*np.nan_to_num([*pair, unit[2]]))
            is_new = not unit[1]
            if is_new:
                unit[:2] = coefficient_units(column, sample_weight)
            if unit[1] and len(column) > _FEW_CELLS:
                column = np.clip(column, *(unit[0] + _WILD * unit[1] * np.array([-1, 1])))
            after = before.joined(Moments.of(column, sample_weight))
            if is_new:
                unit[1] = unit[1] or after.sd
            elif before.rows:
                unit[:2] = unit[0] + after.mean - before.mean, unit[1] * after.sd / before.sd
            # Moments that were stated have no rows behind them, and stay.
            if after.rows and (before.rows or np.isnan(pair[0])):
                pair[:], unit[2] = after[:2], after.rows
        return self.replace(moments=moments, units=units)

    def with_values(self, values: np.ndarray) -> Knowledge:
        return super().with_values(values).replace(units=np.zeros_like(self.units))

    def effects(self) -> list[Effect]:
        known = [not np.isnan(self.values[rows]).any() for rows in self._parts]
        typical, changes = np.zeros(len(self.values)), self._changes()
        for rows, size in zip(self._parts[1:], self.sizes):
            typical[rows] = 1 / max(size, 1)
        calibrated = self.units[:, 1] > 0
        typical[self._slopes] = np.where(
            calibrated, self.units[:, 0], np.nan_to_num(self.moments[:, 0])
        )
        # A column that did not vary in training says nothing about its coefficient.
        varies = np.ones(len(self.values), dtype=bool)
        varies[self._slopes] = calibrated | (self.moments[:, 1] > 0)
        if fixed_intercept := self.fixed_rows[0]:
            # It is the log-odds of the reference case, so no coefficient may move that.
            typical[:] = 0
            for rows, size in zip(self._parts[1:], self.sizes):
                typical[rows] = (self.errors[rows] == 0) * self.errors[rows].any() * bool(size)
        level = typical @ np.nan_to_num(self.values)
        one_row = self.noise[None] if self.measured else self._doubt_of_row(level)
        share = self._strong * max(known[1:].count(False), 1) ** -0.5
        # As in a table of two rows, a given effect has imagined rows at both ends, and all of them
        # tell about the level.
        ends = 1 + any(known[1:])
        effects = self._intercept_effects(level, 0 if fixed_intercept else one_row / np.sqrt(ends))
        for rows, size, sign, direction, given in zip(
            self._parts[1:], self.sizes, self.signs, self.directions, known[1:]
        ):
            # One unit of a coefficient is a usual change: half the way between two states.
            if rows.start == rows.stop:
                continue
            if size == 0:
                shapes = np.array([(sign or 1) / changes[rows]])
                centre = self.values[rows] / shapes
            elif sign:
                shapes = 2 * sign * np.tri(size, size - 1, -1)[::direction]
                centre = sign * np.diff(self.values[rows][::direction], axis=0) / 2
            else:
                shapes = np.sqrt(2) * (np.eye(size) - np.eye(size)[0])[::direction]
                centre = self.values[rows][::direction] / np.sqrt(2)
            if not shapes.size:
                continue
            # A given intercept is for parents at 0, whatever unknown coefficients turn out to be.
            shift = typical[rows] @ shapes * (given or not known[0])
            if not np.isnan(errors := self.errors[rows]).any():
                if size and not sign:
                    errors = errors[::direction]
                    centre, spread = centre - centre[errors.argmin()], errors / np.sqrt(2)
                else:
                    spread = errors.max() / np.abs(shapes).max()
                centre = np.maximum(centre, _LEAST_SIGNED * spread) if sign else centre
                prior = (Form.POSITIVE if sign else Form.FREE, centre, spread, "exact")
            elif given:
                spread = one_row / np.sqrt(2) * (centre > 0 if sign else 1)
                prior = (Form.POSITIVE if sign else Form.FREE, centre, spread, "given")
            else:
                spread = share * (_SIGNED_SPREAD if sign else _FREE_SPREAD) * varies[rows.start]
                prior = (Form.MIXTURE if sign else Form.FREE, 0.0, spread, "shared")
            effects.append(Effect(rows, shapes, shift, *prior))
        return effects + ([self._noise_effect(self.fixed_rows[-1])] if self.measured else [])

    def _doubt_of_row(self, level: np.ndarray) -> float:
        """Give the sd that a row leaves to the log-odds. It tells p (1 - p), most at even odds."""
        given = self.values[self.intercepts] + level
        odds = np.abs(given).min() if self.ordinal and not np.isnan(given).any() else 0
        return max(expit(odds) * expit(-odds), _LEAST_INFORMATION) ** -0.5

    def _changes(self) -> np.ndarray:
        """Give a usual change in what each row of the values is multiplied by."""
        changes, (_, spread, _) = np.ones(len(self.values)), self.units.T
        changes[self._slopes] = np.where(
            spread > 0, spread, np.where(self.moments[:, 1] > 0, self.moments[:, 1], 1)
        )
        return changes

    def steps(self) -> np.ndarray:
        return super().steps() / self._changes()

    @property
    def reads_states(self) -> bool:
        return self.per_row and not self.separate and _n_entries(self.sizes) > _MAX_SPANNED

    def inputs(self, family: Family, cases: Cases) -> Inputs:
        read = {v.name for v in family.read}
        parts = [rows for v, rows in zip(family.parents, self._parts[1:]) if v.name in read]
        empty = np.isnan(cases.values)
        continuous = np.array([v.continuous for v in family.read][: len(parts)], dtype=bool)
        values = np.clip(np.where(empty, 0, cases.values), -FAR_VALUE, FAR_VALUE)
        for j, warp in zip(np.flatnonzero(continuous), self.warps(family)):
            if warp.width:
                values[:, j] = warp(values[:, j]) * ~empty[:, j]
        rows = np.where(continuous, 0, values).astype(int) + [part.start for part in parts]
        design = design_matrix(
            rows.astype(int), np.where(continuous, values, ~empty), len(self.values)
        )
        if not empty[:, ~continuous].any():
            return Inputs(design)
        means = np.zeros((len(parts), len(self.values)))
        for column, shares in cases.shares.items():
            means[column, parts[column]] = shares
        return Inputs(with_means(design, empty, means), Gaps(empty, means))

    def traced_design(self, family: Family, values: Any) -> Any:
        parts = [rows for v, rows in zip(family.parents, self._parts[1:]) if v in family.read]
        continuous = [j for j, v in enumerate(family.read[: len(parts)]) if v.continuous]
        owners, states = np.zeros(len(self.values), int), np.full((len(self.values), 1), -1.0)
        numbers, shares = np.zeros((2, len(self.values), 1))
        for j, rows in enumerate(parts):
            owners[rows], numbers[rows] = j, j in continuous
        for j, some in shares_of(family, np.zeros((0, len(family.read)))).items():
            states[parts[j], 0], shares[parts[j], 0] = np.arange(len(some)), some
        values = np.clip(np.where(empty := np.isnan(values), -2.0, values), -1e150, 1e150)
        if warps := {j: w for j, w in zip(continuous, self.warps(family)) if w.width}:
            values = np.stack([warps.get(j, STRAIGHT)(line) for j, line in enumerate(values)])
        cells = values[owners]
        if not shares.any():
            return cells * numbers
        return cells * numbers + (cells == states) * (states >= 0) + empty[owners] * shares

    def forget(self) -> Knowledge:
        values, unknown = np.full(self.values.shape, np.nan), np.full(self.moments.shape, np.nan)
        errors = np.full(len(values), np.nan)
        return self.with_values(values).replace(moments=unknown, errors=errors)

    def listing(self, family: Family) -> Listing:
        # Only differences mean anything: from a parent's lowest state, and the child's first.
        values = self.values - (0 if self.ordinal else self.values[:, :1])
        for rows, size, direction in zip(self._parts[1:], self.sizes, self.directions):
            effects = values[rows] - (values[rows][::direction][:1] if size else 0)
            values[rows] = effects if self.measured else np.exp(np.minimum(effects, 700))
        return Listing(values.ravel(), self._terms)

    def _terms(self, shown: Family, seen: Seen) -> Iterator[Term]:
        informed, ratios = self._informed(seen), {}
        none, of = (0, "") if self.measured else (1, " of the log")
        for v, rows, sign, step in zip(shown.parents, self._parts[1:], self.signs, self.directions):
            if rows.start == rows.stop:
                continue
            lowest, *others = range(rows.start, rows.stop)[::step]
            claim = {1: f"at least {none}", -1: f"at most {none}"}.get(sign, "")
            labels = v.states[::step]
            names = [f"{v.name}: {state!r} vs {labels[0]!r}" for state in labels[1:]]
            for row, name in zip(others, names) if v.states else [(lowest, f"{v.name}, per unit")]:
                error = np.hypot(self.errors[row], self.errors[lowest] if v.states else 0)
                claims = [claim, f"standard error {error:.3g}{of}" * bool(error > 0)]
                ratios[row] = (
                    name,
                    informed[row] and informed[lowest],
                    "; ".join(filter(None, claims)),
                )
        fixed = self.fixed_rows.repeat(self.values.shape[1])
        if self.measured:
            terms = self._measured_terms(shown, seen, ratios, len(self.values) - 1)
        else:
            terms = self._named_terms(shown, seen, ratios)
        parents = np.full(self.values.shape, None)
        if not self.measured or self.values.shape[1] == 1:
            for v, rows in zip(shown.parents, self._parts[1:]):
                parents[rows] = v.name
        return (
            term._replace(fixed=bool(fixed[term.position]), parent=parents.flat[term.position])
            for term in terms
        )

    def _informed(self, seen: Seen) -> np.ndarray:
        """Mark the rows of `values` whose state occurred in training, or whose column varied."""
        informed = np.zeros(len(self.values), dtype=bool)
        if seen and self.per_row:
            informed = self._rows_seen(seen)
            informed[self._slopes] &= self.moments[:, 1] > 0
        elif seen:
            counts = seen["counts"].reshape(self.sizes)
            for axis, rows in enumerate(self._parts[1:]):
                by_state = np.moveaxis(counts, axis, 0).reshape(self.sizes[axis], -1)
                informed[rows] = by_state.sum(axis=1) > NO_ROWS
        return informed

    def curves(self, family: Family) -> Curves:
        """Give each parent's effect: from its lowest state, or within two sds of its mean."""
        curves: Curves = {}
        moments, warps = iter(self.moments), iter(self.warps(family))
        for v, rows, direction in zip(family.parents, self._parts[1:], self.directions):
            if v.continuous:
                mean, sd = np.nan_to_num(next(moments))
                moves = (sd or 1.0) * np.linspace(-2, 2, 41)
                points = next(warps).inverse(mean + moves)
                curves[v.name] = points, moves[:, None] * self.values[rows]
            elif not self.separate:
                curves[v.name] = v.states, self.values[rows] - self.values[rows][::direction][0]
        return curves

    def record(self, family: Family) -> Record:
        intercept, *blocks = (known(self.values[rows].squeeze()) for rows in self._parts)
        parents, moments = {}, zip(self.moments, self.units)
        intercept_errors, *errors = (known(self.errors[rows].squeeze()) for rows in self._parts)
        for v, block, sign, error in zip(family.parents, blocks, self.signs, errors):
            parents[v.name] = {"sign": SIGN_WORDS[sign], "coefficients": block, "errors": error}
            if v.continuous:
                pair, unit = next(moments)
                parents[v.name] |= dict(zip(_COLUMN_KEYS, [*pair, *(u or None for u in unit)]))
        record = {"ordinal": self.ordinal, "intercept": intercept, "parents": parents}
        return record | {"intercept_errors": intercept_errors, "rows": self.n_rows or None}

    @classmethod
    def from_record(cls, record: Record, family: Family) -> Self:
        sizes, signs = np.array(family.sizes), read_signs(record, family)
        _check_family(family, sizes, cls)
        ordinal = bool(record.get("ordinal") or signs.any() or sizes[-1] in (0, 2))
        n_intercepts, width = (max(sizes[-1] - 1, 1), 1) if ordinal else (1, sizes[-1])
        if separate := bool(record.get("separate")):
            width = _n_entries(sizes)
        blocks, moments = [read_numbers(record, "intercept", (n_intercepts, width))], []
        errors = [read_numbers(record, "intercept_errors", (n_intercepts,))]
        for entry, size in zip(read_parents(record, family), sizes):
            length = size * (not separate) if size else 1
            errors.append(read_numbers(entry, "errors", (length,)))
            blocks.append(read_numbers(entry, "coefficients", (length, width)))
            if not size:
                moments.append([read_numbers(entry, key, ()) for key in _COLUMN_KEYS])
        for block, error in zip(blocks, errors):
            if known(error) is not None and (np.isnan(block).any() or not (error >= 0).all()):
                raise ValueError("Errors must be 0 or more, and need values that they belong to.")
        columns = np.reshape(moments, (-1, len(_COLUMN_KEYS)))
        return (
            super()
            .from_record(record, family)
            .replace(
                values=np.concatenate(blocks),
                errors=np.concatenate(errors),
                sizes=sizes,
                directions=family.directions,
                signs=signs,
                ordinal=ordinal,
                moments=columns[:, :2].copy(),
                units=np.nan_to_num(columns[:, 2:]),
                n_rows=read_numbers(record, "rows", (), 0.0).item(),
                per_row=not sizes.all() or _n_entries(sizes) > _MAX_TABLE,
            )
        )

    def __repr__(self) -> str:
        return self._shown()

    def _shown(self, **more: Any) -> str:
        if not self.bound:
            return self._describe(**self.arguments | more)
        signs = self.signs if self.signs.any() else None
        held, *blocks = (self.errors[rows] for rows in self._parts if rows.stop > rows.start)
        return self._describe(
            coefficients=self.coefficients,
            intercept=self.intercept,
            signs=signs,
            errors=[b if len(b) > 2 and b.any() else float(b.max()) for b in blocks],
            intercept_error=float(held[0]),
            **more,
        )


def _n_entries(sizes: np.ndarray) -> int:
    return math.prod(np.maximum(sizes, 1).tolist())


def _check_family(family: Family, sizes: np.ndarray, kind: type) -> None:
    if (count := np.maximum(sizes, 1).sum()) > MAX_COEFFICIENTS:
        raise ValueError(
            f"The {kind.__name__} of {family.name!r} would have {count:,} coefficients; the "
            f"limit is {MAX_COEFFICIENTS:,}. Give it fewer parents or states."
        )
