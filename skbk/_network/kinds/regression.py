"""Variables whose log-odds, or whose mean, is a sum of their parents' effects.

A regression keeps its *values* in the user's units, as one matrix. The first rows are intercepts,
and each parent has some of the others. There is one column, or one for each state of a variable
whose states have no order. A continuous variable is *measured*: its last row is its sd.
"""

import functools
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Self

import autograd.numpy as anp
import numpy as np
from scipy.special import logit

from skbk._network.content import frozen
from skbk._network.kinds.effects import LEAST_NOISE, Effect, Form
from skbk._network.kinds.group import (
    Group,
    Grouped,
    Member,
)
from skbk._network.kinds.interpolation import LazyDesign
from skbk._network.kinds.knowledge import TINY, Knowledge, Prior
from skbk._network.kinds.links import Gaps, Inputs, Layout, factor_logs, normal_form
from skbk._network.kinds.listing import NO_ROWS, Seen, Term
from skbk._network.kinds.moments import Moments, robust_units
from skbk._network.kinds.parametric import Parametric
from skbk._network.kinds.reading import Cases, Reader, all_read, shares_of
from skbk._network.kinds.records import known, read_numbers
from skbk._network.kinds.regression_groups import FactorLogs, RegressionGroup, TabulatedGroup
from skbk._network.kinds.warp import STRAIGHT, Warp, read_warp
from skbk._network.variables import Family

#: The prior sd of the log-odds of a typical case, and of the distance between two intercepts.
_INTERCEPT_SPREAD, _GAP_SPREAD = 3.0, 2.0
#: As shares of a measurement's sd: the sd that its parents are expected to leave, and the change
#: that is as strong as one of 1 in log-odds.
_NOISE_SHARE, EFFECT_SHARE = 0.7, 0.55
#: The prior sd of the log of an sd: of an unknown one, and what one row leaves to a given one.
_NOISE_SPREAD, _NOISE_SPREAD_OF_ROW = 1.2, 0.5**0.5
_ROWS_FOR_SPREAD = 500
NO_COLUMN = Moments(0.0, 0.0, 0.0)


class Regression(Grouped, Parametric):
    """Base class. A subclass says what its effects are, and how it reads the rows."""

    values: np.ndarray
    ordinal: bool
    signs: Any
    #: For each parent, then the child: how many states (0 if continuous), and their direction.
    sizes: np.ndarray
    directions: np.ndarray
    #: The parents that interact, as pairs of their positions.
    pairs: tuple[tuple[int, int], ...] = ()
    #: The weight of the rows that it was calibrated on.
    n_rows: float = 0.0
    #: If it is measured: the scale on which it is normal, whether training may choose that, and the
    #: moments of the training column there.
    warp: Warp = STRAIGHT
    may_warp: bool = True
    column: Moments = NO_COLUMN

    @property
    def measured(self) -> bool:
        """Whether the variable is continuous."""
        return not self.sizes[-1]

    @property
    def given(self) -> bool:
        return self.bound and not np.isnan(self.values).any()

    @property
    def has_prior(self) -> bool:
        return not np.isnan(self.values).all()

    @property
    def calibrates(self) -> bool:
        return True

    @property
    def intercepts(self) -> slice:
        """The rows of `values` that are intercepts."""
        return slice(0, max(self.sizes[-1] - 1, 1) if self.ordinal else 1)

    def effects(self) -> list[Effect]:
        """Describe the effects, those of the intercepts first."""
        raise NotImplementedError

    @cached_property
    def _parts(self) -> list[slice]:
        """The rows of `values` for the intercepts, for each parent, and for whatever else."""
        raise NotImplementedError

    def inputs(self, family: Family, cases: Cases) -> Inputs:
        """Read the parents that have no axis in the factor."""
        raise NotImplementedError

    def layout(self, family: Family) -> Layout:
        """Say how the values make up a factor with the axes of `family`."""
        axes = {variable.name for variable in family.discrete}
        spanned = [rows for v, rows in zip(family.parents, self._parts[1:]) if v.name in axes]
        order = self.directions[-1] * self.ordinal
        return Layout(self.values.shape, self.intercepts, spanned, order, self.measured)

    def reader(self, family: Family, values: np.ndarray) -> FactorLogs:
        """Prepare a factor for some cases, as a function of the flattened values."""
        firsts = {v.name: rows.start for v, rows in zip(family.parents, self._parts[1:])}
        paired = {family.parents[i].name for pair in self.pairs for i in pair}
        read = enumerate(family.read if family.inputs else ())
        levels = {j: firsts[v.name] for j, v in read if v.states and v.name not in paired}
        cases = functools.partial(self._read_cases, family)
        return Reader(self.layout(family), cases, family, values, levels)

    def _read_cases(self, family: Family, cases: Cases) -> Inputs:
        """Read the parents that have no axis, and the variable itself if it is measured."""
        if not self.measured:
            return self.inputs(family, cases)
        there = ~np.isnan(column := cases.values[:, -1])
        column = np.where(there, column, self.warp.centre)
        response = np.where(
            there, np.broadcast_arrays(self.warp(column), self.warp.log_slope(column), 1), 0
        )
        inputs = self.inputs(family, cases._replace(values=cases.values[:, :-1]))
        return inputs._replace(response=response[:, None])

    def all_read(
        self, family: Family, values: np.ndarray, combinations: np.ndarray, cases: np.ndarray
    ) -> tuple[Family, np.ndarray]:
        """Give cases, each with a combination of the parents that have axes, as if read."""
        return all_read(family, values, combinations, cases)

    def design(self, family: Family, values: np.ndarray) -> Any:
        """Give what multiplies each row of the values in some cases. A gap has the mean of that."""
        return _written(self._read_cases(family, Cases(values, shares_of(family, values))).design)

    def remembered(self, family: Family, values: np.ndarray) -> Any:
        """Give the design of some cases, with a measurement's value in its last column."""
        design, _, response, _ = self._read_cases(family, Cases(values, shares_of(family, values)))
        design = _written(design)
        if response is None:
            return design
        design = design if isinstance(design, np.ndarray) else design.toarray()
        return np.column_stack([design[:, :-1], response[0, 0]])

    def averaged(
        self, family: Family, draws: np.ndarray, values: np.ndarray, sample_weight: np.ndarray
    ) -> Knowledge:
        """Give a measurement's mean values, with an sd that takes in how the draws differ."""
        step = -(-len(values) // _ROWS_FOR_SPREAD)
        values, weights = values[::step].copy(), sample_weight[::step]
        for variable, column in zip(family.read, values.T):
            if variable.continuous:
                column[np.isnan(column)] = robust_units(column, weights)[0]
        design = self.remembered(family, values)
        design[:, 0], design[:, -1] = 1, 0
        draws = draws.reshape(len(draws), *self.values.shape)
        # What is fixed stays so to the last bit.
        mean = draws[0] + (draws - draws[0]).mean(axis=0)
        apart = np.square(design @ (draws - mean) / mean[-1]).mean(axis=0)
        variance = np.square(draws[:, -1] / mean[-1]).mean(axis=0) + weights @ apart / weights.sum()
        mean[-1] *= np.where(np.ptp(draws[:, -1], axis=0) > 0, np.sqrt(variance), 1)
        return self.with_values(mean)

    def standing(self, family: Family) -> np.ndarray:
        """Give the values, with those that training starts from in place of unknown ones."""
        if self.given:
            return self.values
        return self._alone(family).given_numbers().reshape(self.values.shape)

    def normal(self, family: Family, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        inputs = self.inputs(family, Cases(values[:, :-1], shares_of(family, values)))
        both = normal_form(self.layout(family), inputs, self.standing(family))
        mean, sd = both.reshape(2, len(values), *family.shape)
        return mean, sd

    def traced_design(self, family: Family, values: Any) -> Any:
        """Give the design of `inputs`, transposed, from a line of values for each parent read."""
        raise NotImplementedError

    def _traced_inputs(self, family: Family, values: Any) -> Inputs:
        """Give `inputs` in dense arrays. Only discrete parents can have gaps."""
        read = [rows for v, rows in zip(family.parents, self._parts[1:]) if v in family.read]
        lines, means = values.T[: len(read)], np.zeros((len(read), len(self.values)))
        for column, shares in shares_of(family, np.zeros((0, len(family.read)))).items():
            means[column, read[column]] = shares
        design = self.traced_design(family, lines).T
        return Inputs(design, Gaps(np.isnan(lines).T, means) if means.any() else None)

    def traced_density(self, family: Family, values: Any) -> Any:
        inputs, flat = self._traced_inputs(family, values), self.standing(family).reshape(1, -1)
        return factor_logs(self.layout(family), inputs, flat)[0][0].T.reshape(-1, *family.shape)

    def traced_normal(self, family: Family, values: Any) -> tuple[Any, Any]:
        inputs = self._traced_inputs(family, values)
        both = normal_form(self.layout(family), inputs, self.standing(family))
        return both[0].reshape(-1, *family.shape), both[1].reshape(-1, *family.shape)

    def warps(self, family: Family) -> tuple[Warp, ...]:
        return (STRAIGHT,) * family.sizes[:-1].count(0) + (self.warp,) * self.measured

    def sample(
        self, family: Family, codes: np.ndarray, values: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        if not self.measured:
            return super().sample(family, codes, values, rng)
        mean, sd = self.normal(family, np.column_stack([values, np.zeros(len(codes))]))
        chosen = np.arange(len(codes)), *codes.T
        return self.warp.inverse(rng.normal(mean[chosen], sd[chosen]))

    def _with_rows(self, values: np.ndarray, sample_weight: np.ndarray, again: bool) -> Self:
        """Count some rows, alone or with the earlier ones, and take a measurement's units."""
        if not self.measured:
            return self.replace(n_rows=again * self.n_rows + float(sample_weight.sum()))
        column = Moments.of(self.warp(values[:, -1]), sample_weight)
        column = self.column.joined(column) if again else column
        return self.replace(column=Moments(*map(float, column)), n_rows=float(column.rows))

    @property
    def _unit(self) -> float:
        """A usual change in a measurement. One that no row shows is in standard units."""
        stated = self.values[-1].max()
        return float(self.column.sd or np.nan_to_num(stated) or abs(self.column.mean) or 1.0)

    @property
    def _strong(self) -> float:
        """An effect that is as strong as one of 1 in log-odds; none on a constant column."""
        if not self.measured:
            return 1.0
        return EFFECT_SHARE * self._unit * bool(self.column.sd or not self.column.rows)

    @property
    def noise(self) -> np.ndarray:
        """A measurement's sd in each column of values: the given one, or what is expected."""
        expected = self._unit * (_NOISE_SHARE if self.column.sd else 1)
        return np.nan_to_num(self.values[-1], nan=expected)

    def _noise_effect(self, fixed: bool = False) -> Effect:
        """Describe a measurement's sd. Only rows or stated numbers can give it a unit."""
        if np.isnan(self.values[-1]).any():
            spread, trust = _NOISE_SPREAD * bool(self.column.sd or self.has_prior), "vague"
        else:
            spread, trust = _NOISE_SPREAD_OF_ROW * (not fixed), "given"
        first, rows = self.noise.min(), slice(len(self.values) - 1, None)
        centre = np.log1p((self.noise / first - 1) / (1 - LEAST_NOISE))[None]
        return Effect(rows, np.array([[first]]), 0.0, Form.NOISE, centre, spread, trust)

    def _measured_record(self) -> dict[str, Any]:
        """Describe what only a measurement has."""
        return {
            "sd": known(self.values[-1].squeeze()),
            "warp": self.warp.record(self.may_warp),
            "column": self.column._asdict() if self.column.rows else None,
        }

    def _from_measured_record(self, record: dict[str, Any]) -> Self:
        """Undo `_measured_record`, given all the other values."""
        sd = read_numbers(record, "sd", (1, self.values.shape[1]))
        if (sd <= 0).any():
            raise ValueError(f"'sd' must be above zero; got {record['sd']}.")
        column = record.get("column") or {}
        return self.replace(
            values=np.vstack([self.values[: self._parts[-1].stop], sd]),
            warp=read_warp(record.get("warp")),
            may_warp=record.get("warp") is not False,
            column=Moments(*(read_numbers(column, key, (), 0.0).item() for key in Moments._fields)),
        )

    def signs_by_name(self, family: Family) -> dict[str, int]:
        return {v.name: int(sign) for v, sign in zip(family.parents, self.signs) if sign}

    def _rows_seen(self, seen: Seen) -> np.ndarray:
        """Mark the rows of `values` that any training row bore on, where those were read."""
        if "mean" in seen:
            return (
                seen["rows"]
                @ ((seen["mean"] != 0) | (np.einsum("kii->ki", seen["covariance"]) > 0))
                > NO_ROWS
            )
        curvature = seen.get("curvature", np.zeros(self.values.size))
        diagonal = np.diag(curvature) if curvature.ndim == 2 else curvature
        return diagonal.reshape(self.values.shape).sum(axis=1) * self.steps() ** 2 > NO_ROWS

    def _named_terms(
        self, shown: Family, seen: Seen, ratios: dict[int, tuple[str, bool, str]]
    ) -> Iterator[Term]:
        """List the intercepts, and the odds ratios: each row's name, if informed, and claim."""
        states, width = shown.child.states, self.values.shape[1]
        if self.ordinal:
            *lower, highest = states[:: self.directions[-1]]
            cuts = [f"{shown.name} above {state!r}" for state in lower]
            cuts, outcomes = cuts if lower[1:] else [f"{shown.name}={highest!r}"], {0: ""}
        else:
            cuts = [""]
            outcomes = {j: f" ({states[j]!r} vs {states[0]!r})" for j in range(1, width)}
        for j, outcome in outcomes.items():
            for row, cut in enumerate(cuts):
                name = f"intercept ({cut})" if cut else f"intercept{outcome}"
                yield Term(row * width + j, name, "log-odds", bool(seen))
            for row, (name, informed, claim) in ratios.items():
                yield Term(row * width + j, name + outcome, "odds ratio", informed, False, claim)

    def _measured_terms(
        self, shown: Family, seen: Seen, effects: dict[int, tuple[str, bool, str]], last: int
    ) -> Iterator[Term]:
        """List a measurement's intercept, its effects and, in the row `last`, its sd."""
        width = self.values.shape[1]
        scale = "on a warped scale" * any(warp.width > 0 for warp in self.warps(shown))
        named = {0: ("intercept", True, ""), **effects, last: ("sd", True, "")}
        discrete = [v for v in shown.parents if v.states]
        for j, states in zip(range(width), shown.rows()):
            given = ", ".join(f"{v.name}={s!r}" for v, s in zip(discrete, states))
            informed = "rows" not in seen or seen["rows"][j] > NO_ROWS
            for row, (name, varied, claim) in named.items():
                yield Term(
                    row * width + j,
                    name + f" ({given})" * (width > 1),
                    {0: "mean", last: "sd"}.get(row, "difference"),
                    bool(seen and informed and varied),
                    claim="; ".join(filter(None, [claim, scale])),
                )

    def steps(self) -> np.ndarray:
        """Give a change in each row of `values` that has a moderate effect."""
        return np.full(len(self.values), self.noise.min() if self.measured else 1.0)

    def with_values(self, values: np.ndarray) -> Knowledge:
        """Give the estimate that has these values."""
        blank = {"column": NO_COLUMN} if self.measured else {}
        return self.replace(values=frozen(values), n_rows=0.0, **blank)

    def _intercept_effects(self, typical: np.ndarray | float, spread: Any) -> list[Effect]:
        """Describe the intercepts, to which given effects add `typical`, as a level and gaps.

        `spread` is the sd that one row leaves to a given one.
        """
        given, rows = self.values[self.intercepts], self.intercepts
        steps = -np.tri(len(given), len(given) - 1, -1)
        shapes = np.ones((len(given), 1)), steps - steps.mean(axis=0)
        priors: list[tuple[Any, Any, str]]
        if np.isnan(given).any() and self.measured:
            # Where a hidden variable lies is a matter of convention, unless numbers are stated.
            free = self.column.sd > 0 or (self.has_prior and self.column.rows > 0)
            priors = [(self.column.mean, _INTERCEPT_SPREAD * self._unit * free, "vague")]
        elif np.isnan(given).any():
            even = np.diff(logit(np.arange(1, len(given) + 1) / (len(given) + 1)))
            priors = [(0.0, _INTERCEPT_SPREAD, "vague"), (even, _GAP_SPREAD, "vague")]
        else:
            level = given.mean(axis=0, keepdims=True) + typical
            priors = [(level, spread, "given"), (-np.diff(given[:, 0]), spread, "given")]
        forms = (Form.FREE, Form.POSITIVE)[: min(len(given), 2)]
        return [Effect(rows, s, 0.0, form, *prior) for s, form, prior in zip(shapes, forms, priors)]

    def group(self, members: Sequence[Member]) -> Group:
        return RegressionGroup(members) if self.per_row else TabulatedGroup(members)

    def _alone(self, family: Family) -> Any:
        if "_group" not in vars(self):
            self._group = RegressionGroup([Member(self, family)])
        return self._group

    def table(self, weights: Any, family: Family) -> Any:
        family.check_discrete()
        return anp.exp(self.log_density(weights, family, np.empty((1, 0)))[0]) + TINY

    def given_tables(self, family: Family) -> list[np.ndarray]:
        return [self.given_table(family)]

    def given_table(self, family: Family) -> np.ndarray:
        family.check_discrete()
        return np.exp(self.given_density(family, np.empty((1, 0)))[0]) + TINY

    def pseudo_counts(self, family: Family, prior: Prior) -> list[np.ndarray]:
        # A count in each of many rows would drown a small sample; `log_prior` does that job.
        return [np.zeros(family.shape)]


def _written(design: Any) -> Any:
    return design.written if isinstance(design, LazyDesign) else design
