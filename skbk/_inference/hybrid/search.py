"""Judging whether a case's points are enough, and where the next ones should go."""

import numpy as np

from skbk._inference.hybrid.cases import Cases
from skbk._inference.hybrid.points import Normaliser, Points, place
from skbk._inference.hybrid.rules import N_PARTS, checked_rule, recentred

#: The relative error of an integral in a few directions, and in more, where points gain slowly.
TOLERANCE, WIDE_TOLERANCE, FEW_DIRECTIONS = 1e-4, 1e-3, 3
#: An estimate stands when this many of its standard errors are within the tolerance.
SURE = 3.0
#: A case that has less than this share of its row's likeliest is held to the error of that share.
_NEGLIGIBLE = 1e-4
#: A jump that falls between all of a rule's points leaves no trace in their spread. With this
#: many, what it hides is within the tolerance.
JUMP_POINTS = 2**13
#: Points whose weights are worth less than this share of them are next placed around their peak.
_PEAKED = 0.125


class Search:
    """What the points so far have shown about each case of a batch."""

    def __init__(self, cases: Cases, rows: np.ndarray, normaliser: Normaliser | None) -> None:
        self.cases, self.rows, self.normaliser = cases, rows - rows[0], normaliser
        bounded = np.isfinite(cases.bounds).any(axis=0)
        uneven = cases.parts.derived | cases.formulas.solved.any(axis=1, keepdims=True)
        self._may_jump = (uneven[:, : bounded.shape[1]] & bounded).any(axis=1)
        # The constraints' probability jumps at the cuts of other cases too, and leaves no zero.
        self._jumps = normaliser is not None and bool(bounded.any())
        self._best = np.full(self.rows[-1] + 1, -np.inf)
        #: Whether few points had all the weight; and then, where and how widely those lay.
        self.is_peaked = np.zeros(len(self.rows), dtype=bool)
        self._peaks: dict[int, tuple[np.ndarray, np.ndarray]] = {}

    def attempt(self, chosen: np.ndarray, n_points: int) -> tuple[Points, np.ndarray]:
        """Place points in cases that are alike in rank and peak, and say for which they suffice."""
        cases, rows = self.cases, self.rows[chosen]
        rank = int(cases.conditional.ranks[chosen[0]])
        if self.is_peaked[chosen[0]]:
            peaks = map(np.array, zip(*(self._peaks[case] for case in chosen)))
            rule = recentred(checked_rule(n_points // 2, rank), *peaks)
        else:
            rule = checked_rule(n_points, rank)
        points = place(cases, chosen, rule, self.normaliser)
        totals, errors = _errors(points)
        totals += cases.logs[chosen]
        np.maximum.at(self._best, rows, totals)
        with np.errstate(invalid="ignore"):
            shares = np.nan_to_num(np.exp(totals - self._best[rows]))
        tolerance = TOLERANCE if rank <= FEW_DIRECTIONS else WIDE_TOLERANCE
        done = errors * np.minimum(shares / _NEGLIGIBLE, 1) <= tolerance
        if n_points < JUMP_POINTS:
            cut = self._may_jump[chosen] & np.isinf(points.logs).any(axis=(1, 2))
            done &= ~(cut | self._jumps)
        if len(again := np.flatnonzero(~done & np.isfinite(totals))):
            places = np.broadcast_to(rule.points, (len(chosen), n_points, rank))[again]
            self._find_peaks(chosen[again], places, log_sum(points.logs[again], axis=2))
        return points, done

    def _find_peaks(self, chosen: np.ndarray, places: np.ndarray, logs: np.ndarray) -> None:
        weights = np.exp(logs - log_sum(logs, axis=1)[:, None])
        n_effective = 1 / np.square(weights).sum(axis=1)
        self.is_peaked[chosen] |= n_effective < _PEAKED * weights.shape[1]
        for i in np.flatnonzero(self.is_peaked[chosen]):
            mean = weights[i] @ places[i]
            apart = places[i] - mean
            # A few points say little about the spread.
            spread = (apart.T * weights[i]) @ apart + np.eye(len(mean)) / n_effective[i] ** 3
            self._peaks[chosen[i]] = mean, np.linalg.cholesky(spread + 1e-12 * np.eye(len(mean)))


def log_sum(logs: np.ndarray, axis: int | tuple[int, ...]) -> np.ndarray:
    """Add numbers that are given as logs. SciPy's own takes several times as long."""
    top = np.maximum(logs.max(axis=axis, keepdims=True), -1e300)
    with np.errstate(divide="ignore"):
        return np.log(np.exp(logs - top).sum(axis=axis)) + top.squeeze(axis)


def _errors(points: Points) -> tuple[np.ndarray, np.ndarray]:
    """Give each case's log-integral, and a bound on its relative error and that of its moments."""
    top = np.maximum(points.logs.max(axis=(1, 2), keepdims=True), -1e300)
    terms = np.exp(points.logs - top).reshape(len(top), N_PARTS, -1, points.logs.shape[-1])
    parts = np.einsum("cpno->cpo", terms)
    totals = parts.sum(axis=(1, 2))
    scale = np.maximum(totals, 1e-300)[:, None]
    spreads = parts.std(axis=1, ddof=1) / scale
    if points.means.shape[-1]:
        weights = terms.sum(axis=-1) / scale[..., None]
        means, sds = (a.reshape(*weights.shape, -1) for a in (points.means, points.sds))
        mean = np.einsum("cpn,cpnw->cw", weights, means)
        apart = means - mean[:, None, None]
        squares = np.einsum("cpn,cpnw->cpw", weights, apart**2 + sds**2)
        # A value that is known varies by rounding alone.
        variances = squares.sum(axis=1) + np.square(1e-9 * mean) + 1e-300
        moves = np.einsum("cpn,cpnw->cpw", weights, apart).std(axis=1, ddof=1) / np.sqrt(variances)
        # The sd has half the relative error of the variance.
        spreads = np.hstack([spreads, moves, squares.std(axis=1, ddof=1) / variances / 2])
    with np.errstate(divide="ignore"):
        return np.log(totals) + top.ravel(), SURE * np.sqrt(N_PARTS) * spreads.max(axis=1)
