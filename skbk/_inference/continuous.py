"""The posterior of a continuous variable that was not observed.

On the variable's own scale it is a mixture of normal distributions: one for each combination of the
discrete states around it and, where there is no closed form, for each point of the integral.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri, roots_hermitenorm, softmax

from skbk._inference.evidence import Evidence
from skbk._inference.findings import copies, including
from skbk._inference.hybrid.integral import Batch, Integral
from skbk._inference.hybrid.points import Points
from skbk._inference.hybrid.search import log_sum
from skbk._inference.inference import Inference
from skbk._network.kinds.scores import Scores
from skbk._network.kinds.warp import Warp

_N_POINTS = 48
#: Across a kink or a step, only close points help. These are in standard deviations.
_EVEN = np.linspace(-6, 6, 480)
#: A value that varies from point to point has a distribution of steps. This many make them small.
_FINE = 2**13
_ROWS_AT_ONCE, _MAX_STEPS = 512, 100


class Mixture(NamedTuple):
    """Normal components, each with its row. The weights of a row's add up to 1."""

    warp: Warp | Scores
    rows: np.ndarray
    weights: np.ndarray
    means: np.ndarray
    sds: np.ndarray

    def cdf(self, values: np.ndarray) -> np.ndarray:
        """Give each row's probability of at most its value."""
        return np.bincount(self.rows, self.weights * ndtr(self._scores(self.warp(values))))

    def quantile(self, level: float) -> np.ndarray:
        """Give each row's quantile, by Newton's method within a bracket."""
        n_rows, each = self.rows.max() + 1, self.means + ndtri(level) * self.sds
        low, high = np.full(n_rows, np.inf), np.full(n_rows, -np.inf)
        np.minimum.at(low, self.rows, each)
        np.maximum.at(high, self.rows, each)
        found, close = np.bincount(self.rows, self.weights * each), 1e-9 * (high - low)
        heights = self.weights / np.sqrt(2 * np.pi) / np.where(self.sds > 0, self.sds, np.inf)
        for _ in range(_MAX_STEPS if close.any() else 0):
            scores = self._scores(found)
            miss = np.bincount(self.rows, self.weights * ndtr(scores)) - level
            low, high = np.where(miss < 0, found, low), np.where(miss < 0, high, found)
            density = np.bincount(self.rows, heights * np.exp(-np.square(scores) / 2))
            newton, last = found - miss / np.maximum(density, 1e-300), found
            found = np.where((low <= newton) & (newton <= high), newton, (low + high) / 2)
            if (np.abs(found - last) <= close + 1e-15 * np.abs(found)).all():
                break
        return self.warp.inverse(found)

    def _scores(self, warped: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.clip(
                np.nan_to_num((warped[self.rows] - self.means) / self.sds, nan=40), -40, 40
            )


def moments(inference: Inference, evidence: Evidence, names: Sequence[str]) -> list[np.ndarray]:
    """Give each variable's posterior mean and standard deviation, of shape (2, n_rows)."""
    if not names:
        return []
    evidence = including(inference.network, evidence, names)
    columns = dict(zip(evidence.continuous, evidence.values))
    results = {name: np.array([columns[name], np.zeros(evidence.n_rows)]) for name in names}
    asked = [name for name in results if np.isnan(columns[name]).any()]
    rows = np.flatnonzero(np.isnan([columns[name] for name in asked]).any(axis=0))
    for integral, batch, shares in _cases(inference, evidence.take(rows), asked) if asked else ():
        cases, members = batch.cases, integral.members
        means, variances = np.zeros((2, len(shares), len(cases.wanted)))
        for points in integral.settled(batch):
            for i, j in enumerate(cases.wanted):
                normal = points.means[..., i], points.sds[..., i]
                points.means[..., i], points.sds[..., i] = members.warps[j].moments(*normal)
            pooled = _pooled(_weights(points), points.means, points.sds)
            means[points.cases], variances[points.cases] = pooled
        firsts = np.flatnonzero(np.diff(batch.rows, prepend=-1))
        mean = np.add.reduceat(shares[:, None] * means, firsts)
        squares = variances + np.square(means - mean[batch.rows - batch.rows[0]])
        sd = np.sqrt(np.add.reduceat(shares[:, None] * squares, firsts))
        for i, j in enumerate(cases.wanted):
            empty = ~cases.given[firsts, j]
            results[members.names[j]][:, rows[batch.rows[firsts[empty]]]] = (
                mean[empty, i],
                sd[empty, i],
            )
    return [results[name] for name in names]


def least_points(inference: Inference, name: str) -> int:
    """Count the points that an integral starts from, to find a variable's whole distribution."""
    steps = name in inference.structure.inner or inference.network[name].knowledge.is_known_function
    return _FINE * steps


def mixtures(
    inference: Inference, evidence: Evidence, name: str
) -> Iterator[tuple[slice, Mixture]]:
    """Give the posterior in rows that lack a variable, a few rows at a time, with their place."""
    least = least_points(inference, name)
    for first in range(0, evidence.n_rows, _ROWS_AT_ONCE):
        place, parts = slice(first, first + _ROWS_AT_ONCE), []
        for integral, batch, shares in _cases(inference, evidence.take(place), [name]):
            warp = integral.members.warps[batch.cases.wanted[0]]
            for points in integral.settled(batch, least):
                weights = (shares[points.cases, None] * _weights(points)).ravel()
                rows = batch.rows[points.cases].repeat(points.logs.shape[1])
                parts.append((rows, weights, points.means.ravel(), points.sds.ravel()))
        yield place, Mixture(warp, *map(np.concatenate, zip(*parts)))


def quantiles(
    inference: Inference, evidence: Evidence, name: str, levels: Sequence[float]
) -> np.ndarray:
    """Give the posterior's quantiles in rows that lack it, of shape (n_levels, n_rows)."""
    found = mixtures(inference, evidence, name)
    return np.hstack([[mixture.quantile(level) for level in levels] for _, mixture in found])


def cdf(inference: Inference, evidence: Evidence, name: str, values: np.ndarray) -> np.ndarray:
    """Give the posterior probability of at most each row's value, in rows that lack it."""
    found = mixtures(inference, evidence, name)
    return np.concatenate([mixture.cdf(values[place]) for place, mixture in found])


def integrate(
    inference: Inference,
    evidence: Evidence,
    name: str,
    function: Callable[[Evidence], np.ndarray],
    smooth: bool,
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Try values of a variable in rows that lack it, a few rows at a time.

    The values are Gauss-Hermite points of normal distributions that are like its posterior in
    each case. Their weights make up for the difference. If the integrand is not `smooth`, or the
    network has thresholds, they are ten times as many, and evenly spaced.

    Yields
    ------
    points, weights : ndarray of shape (n_points, n_rows)
        The values, and their posterior probabilities.
    results : ndarray of shape (n_results, n_points, n_rows)
        What `function` gives with each value filled in.
    """
    evidence = including(inference.network, evidence, [name])
    network = inference.network
    if smooth and all(n.knowledge.intervals(network.family(n.name)) is None for n in network):
        rule = roots_hermitenorm(_N_POINTS)
    else:
        rule = _EVEN, np.exp(-np.square(_EVEN) / 2)
    for _, part in copies(evidence, np.arange(evidence.n_rows), width=_N_POINTS * len(rule[0])):
        points, log_widths = _quadrature(inference, part, name, *rule)
        tried, rows = np.nonzero(log_widths > -np.inf)
        logs, offsets = np.full((2, *points.shape), -1e300)
        found = []
        for place, batch in copies(part, rows):
            at = tried[place], rows[place]
            batch.values[batch.continuous.index(name)] = points[at]
            logs[at], offsets[at] = inference.split_log_likelihood(batch)
            found.append(function(batch))
        results = np.zeros((len(found[0]), *points.shape))
        results[:, tried, rows] = np.hstack(found)
        # The floor keeps the weights of an impossible row finite.
        logs = offsets - offsets.max(axis=0) + np.maximum(logs, -1e300) + log_widths
        yield points, softmax(logs, axis=0), results


def _quadrature(
    inference: Inference, evidence: Evidence, name: str, standard: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Give each row's points, and the log of the width that each stands for."""
    parts = []
    for integral, batch, shares in _cases(inference, evidence, [name]):
        warp = integral.members.warps[batch.cases.wanted[0]]
        for points in integral.settled(batch):
            mean, variance = _pooled(_weights(points), points.means, points.sds**2)
            parts.append((batch.rows[points.cases], shares[points.cases], *mean.T, *variance.T))
    rows, *numbers = map(np.concatenate, zip(*parts))
    order = np.argsort(rows, kind="stable")
    ranks = np.arange(len(rows)) - np.searchsorted(rows[order], rows[order])
    shares, means, variances = padded = np.zeros((3, ranks.max() + 1, evidence.n_rows))
    padded[:, ranks, rows[order]] = np.array(numbers)[:, order]
    sds = np.sqrt(np.maximum(variances, 1e-200))
    warped = means + sds * standard[:, None, None]
    with np.errstate(divide="ignore"):
        heights, logs = np.log(shares / sds), np.log(shares * weights[:, None, None])
    densities = [log_sum(heights - ((rule[:, None] - means) / sds) ** 2 / 2, 1) for rule in warped]
    values = warp.inverse(warped)
    logs = logs - np.where(shares > 0, densities, 0) - warp.log_slope(values)
    return values.reshape(-1, evidence.n_rows), logs.reshape(-1, evidence.n_rows)


def _cases(
    inference: Inference, evidence: Evidence, names: Sequence[str]
) -> Iterator[tuple[Integral, Batch, np.ndarray]]:
    """Yield the cases of the blocks that hold `names`, with the posterior of each in its row."""
    circuit = inference.circuit(evidence, wanted=tuple(names))
    blocks = zip(circuit.plan.blocks, inference.integrals(circuit))
    found = [(port, integral) for (_, port), integral in blocks if set(port.owners) & set(names)]
    if any(port.scope for port, _ in found):
        flows = inference.run(circuit, evidence, np.ones((1, evidence.n_rows))).flows
    for port, integral in found:
        members = integral.members
        wanted = [members.columns[name] for name in names if name in port.owners]
        for batch in integral.batches(members.table(evidence), wanted):
            shares = np.ones(len(batch.rows))
            if port.scope:
                # An impossible row has no posterior, and any weights will do.
                shares = np.fmax(flows[port.rows][batch.entries[:, 0], batch.rows], 0)
                shares[np.bincount(batch.rows, shares)[batch.rows] == 0] = 1
            yield integral, batch, shares


def _weights(points: Points) -> np.ndarray:
    return softmax(np.maximum(points.logs[..., 0], -1e300), axis=1)


def _pooled(
    weights: np.ndarray, means: np.ndarray, variances: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Give the mean and the variance over each case's points."""
    mean = np.einsum("cp,cpw->cw", weights, means)
    return mean, np.einsum("cp,cpw->cw", weights, variances + np.square(means - mean[:, None]))
