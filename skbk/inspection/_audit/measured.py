"""Testing what is stated about the regression of a continuous variable.

It is fitted freely by least squares, in the rows that have the variable and all its parents. The
errors allow for noise that is not normal, or not the same in every row.
"""

import itertools
import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_ndtr
from scipy.stats import chi2

from skbk._inference.evidence import Evidence
from skbk._network import Family
from skbk._network.kinds.linear import Linear
from skbk._network.kinds.regression import Regression
from skbk.inspection._audit.claims import Fault
from skbk.inspection._audit.coefficients import N_ERRORS
from skbk.inspection._audit.observations import continuous_values, normal_in_rows

#: The prior sd of each term, in sizes of the variable. It only settles what the rows leave open.
_VAGUE = 100.0
#: Rows are used until the design has taken this many products.
_MAX_PRODUCTS = 2**27


class FreeFit(NamedTuple):
    """A regression that is fitted with nothing held.

    Attributes
    ----------
    values : ndarray of shape (*values.shape, 1 + n_errors)
        Each of its values but the sd: the estimate, and then its independent errors.
    evidence, residuals : Evidence, and ndarray
        The rows that it rests on, and their residuals in the sds that the knowledge has.
    n_free : float
        The residuals' degrees of freedom.
    """

    values: np.ndarray
    evidence: Evidence
    residuals: np.ndarray
    n_free: float


def fit_freely(
    knowledge: Regression, family: Family, rows: Evidence, spreads: np.ndarray | float
) -> FreeFit:
    """Fit the mean, which is linear in the values; `spreads` bounds the prior sd of each."""
    shape = knowledge.values[:-1].shape
    size = math.prod(shape)
    rows = rows.take(slice(max(_MAX_PRODUCTS // size // math.prod(family.shape), 1)))

    def column(unit: np.ndarray) -> np.ndarray:
        values = np.vstack([unit.reshape(shape), knowledge.values[-1:]])
        return normal_in_rows(knowledge.replace(values=values), family, rows)[0]

    sd = normal_in_rows(knowledge, family, rows)[1]
    y = knowledge.warps(family)[-1](continuous_values(family, rows)[:, -1]) / sd
    design = np.transpose([column(unit) / sd for unit in np.eye(size)])
    units = np.sqrt(np.mean(design**2, axis=0))
    units = np.where(units > 0, units, 1 / sd.mean()) / _VAGUE / np.sqrt(np.mean(y**2) + 1)
    units = np.maximum(units, 1 / spreads)
    solver = np.linalg.pinv(np.vstack([design / units, np.eye(size)]), rcond=0)
    estimates = solver[:, : len(y)] @ y
    residuals = y - design / units @ estimates
    # Few rows leave residuals that are too small, so each has at least the fitted sd.
    noise = np.append(np.maximum(np.abs(residuals), 1), np.ones(size))
    errors = np.transpose(np.linalg.qr((solver * noise).T, mode="r"))
    values = np.column_stack([estimates, errors]) / units[:, None]
    n_free = len(y) - np.einsum("pn,np", solver[:, : len(y)], design / units)
    return FreeFit(values.reshape(*shape, -1), rows, residuals, n_free)


def line_tests(stated: Linear, fit: FreeFit, shown: Family) -> Iterator[tuple[float, Fault]]:
    """Give a log p-value for each sign and each given number."""
    n_rows = fit.evidence.n_rows
    for entry, sign, given, error, found in _terms(stated, fit.values, shown):
        spread = np.linalg.norm(found[1:])
        if sign:
            fault = Fault(entry, ">=" if sign > 0 else "<=", 0.0, found[0], n_rows)
            yield float(log_ndtr(sign * found[0] / spread)), fault
        if not np.isnan(given):
            miss = max(abs(found[0] - given) - N_ERRORS * np.nan_to_num(error), 0)
            yield np.log(2) + log_ndtr(-miss / spread), Fault(entry, "=", given, found[0], n_rows)
    if stated.fixed_rows[-1] and fit.n_free > 1:
        squares, sd = fit.residuals**2 * n_rows / fit.n_free, float(np.mean(stated.values[-1]))
        ratio = squares.mean()
        # Heavy tails make the variance less sure than the chi-squared law has it.
        n_free = fit.n_free / max(squares.var() / 2 / max(ratio, 1e-100) ** 2, 1)
        log_p = np.log(2) + min(f(ratio * n_free, n_free) for f in (chi2.logcdf, chi2.logsf))
        log_p = np.nan_to_num(log_p, neginf=-n_free * (ratio - 1 - np.log(ratio + 1e-100)) / 2)
        yield log_p, Fault("The sd", "=", sd, sd * ratio**0.5, n_rows)


def _terms(stated: Linear, values: np.ndarray, shown: Family) -> Iterator[tuple[Any, ...]]:
    """Give each term's name, sign, given value and its error, and what the rows make it."""
    discrete = shown.with_discrete_parents()
    cells = [""]
    if stated.separate:
        named = (zip(discrete.parents, states) for states in discrete.rows())
        cells = [" for " + ", ".join(f"{v.name}={s!r}" for v, s in pairs) for pairs in named]
    for column, cell in enumerate(cells):
        given, found, row = stated.values[:, column], values[:, column], 1
        intercept = found[0].copy()
        for parent, sign, way in zip(shown.parents, stated.signs, stated.directions):
            entry = f"The coefficient of {parent.name}"
            if parent.continuous:
                yield entry + cell, sign, given[row], stated.errors[row], found[row]
            elif stated.separate:
                continue
            places = list(enumerate(parent.states, row))[::way]
            for (before, last), (at, state) in itertools.pairwise(places):
                lowest, first = places[0]
                yield (
                    f"{entry} from {last!r} to {state!r}",
                    sign,
                    np.nan,
                    0,
                    found[at] - found[before],
                )
                number = given[at], stated.errors[at], found[at] - found[lowest]
                yield f"{entry} from {first!r} to {state!r}", 0, *number
            intercept += found[places[0][0]] if places else 0
            row += len(places) or 1
        yield "The intercept" + cell, 0, given[0], stated.errors[0], intercept
