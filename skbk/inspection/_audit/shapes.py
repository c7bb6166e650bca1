"""Testing what an additive model claims about each parent: a sign, a U or a peak.

The model is fitted once with no claim, under a weak prior, and its error is taken as normal. Each
parent's rows are cut into groups from low to high. If a curve never falls, then neither do its
means over the groups, and if it has no peak then neither have they.
"""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import block_diag, solve_triangular
from scipy.optimize import Bounds, minimize
from scipy.special import log_ndtr

from skbk._network import Additive, Family, Network, Variable
from skbk._network.kinds.effects import Effect
from skbk._network.kinds.shapes import CLAIMS
from skbk.inspection._audit.claims import Claim, Fault
from skbk.inspection._audit.measured import FreeFit
from skbk.inspection._audit.observations import GAP, Observations

#: The error of a larger model is too costly to work out.
MAX_VALUES = 2000
#: The prior sd of each effect, as a multiple of what the model expects of a lone parent. A stronger
#: prior would pass a part of one parent's effect on to those that go with it.
_WIDENING = 2.0
#: The prior sd of an intercept, and of each value by itself, with which a curve can take any shape.
_INTERCEPT_SPREAD, _ROUGHNESS = 10.0, 0.25
_N_GROUPS = 5
#: The step of the differences that give the curvature, and the cells that they take at once.
_STEP, _MAX_CELLS = 1e-5, 2**20


def shape_claims(network: Network) -> dict[Claim, tuple[str, str]]:
    """Give each claim about a parent's curve, with the names of the variable and the parent."""
    return {
        Claim(f"{parent} -> {node.name}", claim): (node.name, parent)
        for node in network
        for parent, claim in node.knowledge.shape_claims(network.family(node.name)).items()
    }


class Groups(NamedTuple):
    """A parent's rows from low to high: each group's name, size, and weights of the curve."""

    names: list[str]
    sizes: np.ndarray
    means: np.ndarray


class FreeCurves:
    """The curves that some rows give an additive model which claims nothing."""

    def __init__(self, knowledge: Additive, family: Family, rows: Observations | FreeFit) -> None:
        self._family, self._evidence = family, rows.evidence
        free = _unclaimed(knowledge)
        if isinstance(rows, FreeFit):
            values = rows.values[:, 0]
        else:
            basis = _prior_basis(free)
            mode, curvature = _fit(rows, basis, free.intercepts.stop)
            errors = solve_triangular(np.linalg.cholesky(curvature), basis.T, lower=True).T
            values = np.column_stack([basis @ mode, errors])
        # Curves are linear in the values, so they can be taken of the mode and the errors at once.
        self._curves = free.replace(values=values).curves(family)

    def test(self, parent: str, claim: str, shown: Family) -> tuple[float, Fault] | None:
        """Give a log p-value, unless the rows have too few values; `shown` names the states."""
        position = [v.name for v in self._family.parents].index(parent)
        groups = self._groups(self._family.parents[position], shown.parents[position])
        (sign, bend), n = CLAIMS[claim], len(groups.names)
        if n < (3 if bend else 2):
            return None
        means = groups.means @ self._curves[parent][1]
        if bend:
            # A U is wrong if some group lies above both a lower and a higher one.
            triples = list(itertools.combinations(range(n), 3))
            sides = [
                max((_log_p(bend * (means[end] - means[middle])), end, middle) for end in ends)
                for middle, *ends in ((b, a, c) for a, b, c in triples)
            ]
            log_p, end, middle = min(sides)
            low, high = sorted((end, middle))
            log_p, sign = log_p + np.log(len(triples)), bend if end > middle else -bend
        else:
            pairs = list(itertools.combinations(range(n), 2))
            log_p, low, high = min((_log_p(sign * (means[j] - means[i])), i, j) for i, j in pairs)
            if n > 2:
                # Half of the risk goes to the trend, which best shows a sign that is reversed.
                ranks = np.cumsum(groups.sizes) - (groups.sizes + groups.sizes.sum()) / 2
                of_trend = _log_p(sign * (groups.sizes * ranks) @ means)
                log_p = min(log_p + np.log(len(pairs)), of_trend) + np.log(2)
        between = f"for {parent} {groups.names[high]} against {groups.names[low]}"
        rise, n_rows = means[high, 0] - means[low, 0], groups.sizes[[low, high]].sum()
        fault = Fault(f"The difference {between}", ">=" if sign > 0 else "<=", 0.0, rise, n_rows)
        if not self._family.child.continuous:
            entry = f"The odds ratio {between}"
            fault = fault._replace(entry=entry, stated=1.0, estimated=np.exp(rise))
        return min(log_p, 0.0), fault

    def _groups(self, parent: Variable, shown: Variable) -> Groups:
        column = self._evidence.family_values(Family(parent, (), ((parent.name, None),)))[:, 0]
        points: Any = range(len(parent.states)) or self._curves[parent.name][0]
        if np.isnan(column).any():
            # Any state may be behind a gap.
            column = np.where(np.isnan(column), np.arange(len(column)) % len(points), column)
        hats = np.transpose([np.interp(column, points, unit) for unit in np.eye(len(points))])
        order = np.arange(len(points))[:: parent.direction if parent.states else 1]
        order = order[hats[:, order].any(axis=0)] if np.ptp(column) else order[:1]
        sizes = hats.sum(axis=0)[order]
        ranks = (np.cumsum(sizes) - sizes / 2) / len(column)
        numbers = (
            (ranks * _N_GROUPS).astype(int) if len(order) > _N_GROUPS else np.arange(len(order))
        )
        members = [order[numbers == number] for number in np.unique(numbers)]
        # A row belongs in part to the knots on either side. With sharp borders, the ripples with
        # which straight pieces follow a jump would count against a sign.
        weights = np.array([hats[:, some].sum(axis=1) for some in members])
        totals = np.maximum(weights.sum(axis=1), GAP)
        names = [
            " to ".join(repr(shown.states[i]) for i in dict.fromkeys(some[[0, -1]]))
            if parent.states
            else f"near {weight @ column / total:.4g}"
            for some, weight, total in zip(members, weights, totals)
        ]
        return Groups(names, totals, weights @ hats / totals[:, None])


def _log_p(contrast: np.ndarray) -> float:
    """Test that a contrast is not below 0, from its estimate and then its independent errors."""
    return float(log_ndtr(contrast[0] / np.linalg.norm(contrast[1:])))


def _unclaimed(knowledge: Additive) -> Additive:
    blank = np.full(knowledge.values.shape, np.nan)
    return knowledge.replace(claims=(None,) * len(knowledge.claims), values=blank)


def pair_spreads(knowledge: Additive) -> np.ndarray:
    """Give the prior sd of each value of a mean, which is finite for the pairs alone.

    A curve is averaged over the other parent of a pair. Left free, a corner of their grid that no
    row reaches would make the whole curve unknown.
    """
    free, spreads = _unclaimed(knowledge), np.full(len(knowledge.values) - 1, np.inf)
    for effect in free.effects():
        if effect.rows in free.pair_rows:
            spreads[effect.rows] = np.linalg.norm(_widened(effect, free), axis=1)
    return np.where(spreads > 0, spreads, np.inf)


def _widened(effect: Effect, free: Additive) -> np.ndarray:
    return effect.shapes * effect.spread * _WIDENING * len(free.claims) ** 0.5


def _prior_basis(free: Additive) -> np.ndarray:
    """Give the values that standard normal weights add, the first intercept and its gaps first."""
    covariance, n = _ROUGHNESS**2 * np.eye(len(free.values)), free.intercepts.stop
    for effect in free.effects():
        shapes = _widened(effect, free)
        covariance[effect.rows, effect.rows] += shapes @ shapes.T
    return block_diag(-_INTERCEPT_SPREAD * np.tri(n), np.linalg.cholesky(covariance[n:, n:]))


def _fit(rows: Observations, basis: np.ndarray, n_intercepts: int) -> tuple[np.ndarray, np.ndarray]:
    """Give the most probable weights, and the curvature there."""

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        value, slope = rows.log_likelihood((basis @ weights)[None])
        return weights @ weights / 2 - value[0], weights - slope[0] @ basis

    def slopes(points: np.ndarray) -> Iterator[np.ndarray]:
        size = max(_MAX_CELLS // sum(factor.weights.size for factor in rows.factors), 1)
        for start in range(0, len(points), size):
            yield rows.log_likelihood(points[start : start + size])[1] @ basis

    start, low = np.zeros(len(basis)), np.full(len(basis), -np.inf)
    start[1:n_intercepts], low[1:n_intercepts] = 1 / _INTERCEPT_SPREAD, GAP
    mode = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=Bounds(low, np.inf)).x
    at_mode, *beside = np.vstack([*slopes(basis @ mode + _STEP * np.vstack([0 * mode, basis.T]))])
    curvature = (at_mode - np.array(beside)) / _STEP
    # With hidden values the likelihood can curve upwards, and then tells nothing.
    sizes, axes = np.linalg.eigh((curvature + curvature.T) / 2)
    return mode, (axes * (1 + np.maximum(sizes, 0))) @ axes.T
