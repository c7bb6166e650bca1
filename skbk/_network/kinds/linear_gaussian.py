"""A continuous variable that is normal around a linear function of its parents."""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np

from skbk._network.kinds.coefficients import read_measured
from skbk._network.kinds.knowledge import Knowledge
from skbk._network.kinds.linear import FAR_VALUE, Linear
from skbk._network.kinds.links import Layout
from skbk._network.kinds.records import Record, known, read_numbers, read_parents
from skbk._network.kinds.regression import NO_COLUMN, Regression
from skbk._network.kinds.views import Grid, LinearTerms, coefficient_grid
from skbk._network.kinds.warp import STRAIGHT, Warp, read_warp
from skbk._network.kinds.warping import choose_warps
from skbk._network.variables import Family, as_names

#: The most combinations of states that can each have a regression.
MAX_SEPARATE = 2**10


class LinearGaussian(Linear):
    """The regression that a `Gaussian` becomes in a network. See there for the parameters.

    Attributes
    ----------
    coefficients : tuple
        For each parent: the coefficient of a continuous parent or one with two states; otherwise an
        array by state, 0 at the lowest. NaN where unknown. If it is `separate`, a continuous parent
        has an array with an axis for each discrete parent, and a discrete one has None.
    intercept, sd : float or ndarray
        NaN if unknown; such arrays too, if it is `separate`.
    is_warped : bool
        Whether training chose another scale for the variable or a parent. The numbers are then on
        those scales, which agree with the user's units around the medians of the training rows.

    Examples
    --------
    >>> from skbk import Gaussian, Network, Node
    >>> weight = Gaussian(coefficients={"height": 0.9}, intercept=-85, sd=8)
    >>> network = Network([Node("height", float), Node("weight", float, ["height"], weight)])
    >>> network["weight"].knowledge.coefficients
    (0.9,)
    """

    group = Regression.group
    per_row = True

    #: The scale on which each continuous parent is read.
    scales: tuple[Warp, ...]

    def __init__(
        self,
        coefficients: Any = None,
        intercept: Any = None,
        sd: Any = None,
        *,
        increasing: str | Iterable[str] = (),
        decreasing: str | Iterable[str] = (),
        fixed: str | Iterable[str] = (),
        separate: bool = False,
        warp: bool = True,
    ) -> None:
        self.arguments = {
            "coefficients": coefficients,
            "intercept": intercept,
            "sd": sd,
            "increasing": as_names(increasing),
            "decreasing": as_names(decreasing),
            "fixed": as_names(fixed),
        }
        self.separate, self.may_warp = bool(separate), bool(warp)

    @classmethod
    def of(
        cls, family: Family, intercept: float, slopes: Any, sd: float, warps: Sequence[Warp]
    ) -> Self:
        """Give bound knowledge whose numbers are on the scales `warps`; no parent is discrete."""
        bound = cls().bind(family).replace(scales=tuple(warps[:-1]), warp=warps[-1])
        return bound.replace(values=np.array([intercept, *slopes, sd], dtype=float)[:, None])

    def bind(self, family: Family) -> Self:
        _check_family(family, self.separate)
        return super().bind(family)

    def _read(self, family: Family, signs: np.ndarray) -> Self:
        separate = self.separate and any(family.sizes)
        values, errors = read_measured(self.arguments, family, signs, separate)
        read = self._read_as(values=values, errors=errors, ordinal=True, separate=separate)
        scales = (STRAIGHT,) * family.sizes[:-1].count(0)
        return read.replace(scales=scales, warp=STRAIGHT, column=NO_COLUMN)

    @property
    def sd(self) -> Any:
        return self._plain(self.values[-1:]) if self.bound else self.arguments["sd"]

    @property
    def is_warped(self) -> bool:
        return self.bound and any(warp.width for warp in (*self.scales, self.warp))

    def warps(self, family: Family) -> tuple[Warp, ...]:
        return (*self.scales, self.warp)

    def warped(
        self, family: Family, columns: np.ndarray, sample_weight: np.ndarray, own: Sequence[Warp]
    ) -> Self:
        if self.has_prior or not self.may_warp:
            return self
        *scales, warp = choose_warps(family, columns, sample_weight, self.separate, own)
        return self.replace(scales=tuple(scales), warp=warp)

    def layout(self, family: Family) -> Layout:
        layout = super().layout(family)
        return layout._replace(spanned=[]) if self.separate else layout

    def all_read(
        self, family: Family, values: np.ndarray, combinations: np.ndarray, cases: np.ndarray
    ) -> tuple[Family, np.ndarray]:
        if self.separate:
            return family, values[cases]
        return super().all_read(family, values, combinations, cases)

    def normal(self, family: Family, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if not self.given or self.sizes.any():
            return super().normal(family, values)
        # One line needs no design, and a network may have hundreds of them.
        means = np.full(len(values), self.values[0, 0])
        columns = np.clip(values[:, :-1], -FAR_VALUE, FAR_VALUE)
        for column, scale, (slope,) in zip(columns.T, self.scales, self.values[1:]):
            means += np.where(np.isnan(column), 0, slope * scale(column))
        return means, np.full(len(values), self.values[-1, 0])

    #: The design gives the same as that shortcut.
    traced_normal = Regression.traced_normal

    def slopes(self, family: Family) -> np.ndarray:
        slopes = self.standing(family)[self._slopes].T
        return slopes.reshape(*family.shape, len(self._slopes)) if self.separate else slopes[0]

    @property
    def is_only_lines(self) -> bool:
        claims = self.signs.any() or not np.isnan(self.errors).all()
        return type(self) is LinearGaussian and not claims

    def lines(self, family: Family) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        family = family._replace(inputs=())
        family.check_size("Give it fewer discrete parents.")
        straight = self.replace(scales=(STRAIGHT,) * len(self.scales))
        (intercepts,), (sds,) = straight.normal(family, np.zeros((1, len(self.scales) + 1)))
        slopes = np.broadcast_to(self.slopes(family), (*family.shape, len(self.scales)))
        return np.asarray(intercepts), slopes, np.asarray(sds)

    def linear_terms(self) -> LinearTerms:
        return LinearTerms(self.intercept, self.coefficients, self.signs, True, self.errors)

    def labelled_numbers(self, family: Family, shown: Family) -> Grid:
        grid = coefficient_grid(self.values, shown, True, 1)
        return grid._replace(title=grid.title + ", on warped scales" * self.is_warped)

    def forget(self) -> Knowledge:
        return super().forget().replace(scales=(STRAIGHT,) * len(self.scales), warp=STRAIGHT)

    @property
    def _is_blank(self) -> bool:
        return self.may_warp and not (self.has_prior or self.signs.any() or self.separate)

    def merge(self, other: Knowledge, share: float = 0.5) -> Knowledge | None:
        # A tied node of which nothing was said takes the signs too.
        if isinstance(other, LinearGaussian) and (self._is_blank or other._is_blank):
            return other if self._is_blank else self
        return super().merge(other, share)

    def record(self, family: Family) -> Record:
        record = super().record(family) | self._measured_record()
        del record["ordinal"]
        for v, scale in zip((v for v in family.parents if v.continuous), self.scales):
            record["parents"][v.name]["warp"] = scale.record()
        return {"separate": self.separate or None, **record, "sd_errors": known(self.errors[-1])}

    @classmethod
    def from_record(cls, record: Record, family: Family) -> Self:
        separate = bool(record.get("separate"))
        _check_family(family, separate)
        read = super().from_record(record, family)._from_measured_record(record)
        entries = zip(family.parents, read_parents(record, family))
        scales = tuple(read_warp(entry.get("warp")) for v, entry in entries if v.continuous)
        error = read_numbers(record, "sd_errors", ())
        if not np.isnan(error) and (error or np.isnan(read.values[-1]).any()):
            raise ValueError("'sd_errors' can only be 0, which fixes an sd that is given.")
        return read.replace(errors=np.append(read.errors, error), scales=scales, separate=separate)

    def __repr__(self) -> str:
        warp = None if self.may_warp else False
        more = {"separate": self.separate or None, "is_warped": self.is_warped or None}
        return self._shown(sd=self.sd, warp=warp, **more)


def _check_family(family: Family, separate: bool) -> None:
    if not family.child.continuous:
        raise ValueError(
            f"Gaussian needs a continuous variable. Give {family.name!r} the states float."
        )
    if separate:
        family.check_size("Drop separate=True, or give it fewer discrete parents.", MAX_SEPARATE)
