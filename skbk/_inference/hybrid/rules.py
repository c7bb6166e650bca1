"""Points that stand for a standard normal distribution in any number of dimensions."""

import functools
from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_ndtr, logsumexp, ndtri, ndtri_exp

#: An estimate's error is judged from this many independent parts of its rule.
N_PARTS = 8
#: Beyond this many dimensions, the same sequence serves again in another order.
N_SOBOL = 32
#: Up to this many points, a rule in fewer dimensions has the first coordinates of one in more.
MOST_SHARED = 2**12
#: In k dimensions points are spread 1 + this / k^1.5 times as widely as the distribution, and
#: weighed down. Integrands then fade out towards the edges, which even rules reward.
_WIDENING = 1.2
EDGE = 2.0**-31


class Rule(NamedTuple):
    """Points of shape ([n_cases,] n_points, n_dimensions), and the log of each one's weight."""

    points: np.ndarray
    log_weights: np.ndarray


SINGLE = Rule(np.zeros((1, 0)), np.zeros(1))


@functools.lru_cache(maxsize=32)
def checked_rule(n_points: int, n_dimensions: int) -> Rule:
    """Give `N_PARTS` rules in one. Each is a whole rule, so their spread shows the error."""
    size, width = n_points // N_PARTS, rule_width(n_dimensions)
    if n_dimensions == 1:
        uniforms = ((np.arange(n_points) + 0.5) / n_points).reshape(size, N_PARTS).T[..., None]
    else:
        uniforms = np.array([even_uniforms(size, n_dimensions, part) for part in range(N_PARTS)])
    standard = ndtri(uniforms)
    logs = (1 - width**2) * np.square(standard).sum(axis=-1) / 2
    logs -= logsumexp(logs, axis=1, keepdims=True) + np.log(N_PARTS)
    return Rule(width * standard.reshape(n_points, -1), logs.ravel())


@functools.lru_cache(maxsize=64)
def balanced_rule(n_points: int, n_dimensions: int) -> Rule:
    """Give opposite pairs of equal weight, with exactly the right means and covariances.

    So it is exact for the log-density of normal variables and for its gradient. The points'
    first coordinates do not depend on how many more there are.
    """
    n_pairs = -(-n_points // 2)
    half = ndtri(even_uniforms(n_pairs, n_dimensions, N_PARTS))
    half[:, :1] = -ndtri((np.arange(n_pairs)[:, None] + 0.5) / (2 * n_pairs))
    # Past as many dimensions as pairs, covariances can be right only within each such set.
    sets = (np.linalg.qr(half[:, i : i + n_pairs]) for i in range(0, n_dimensions, n_pairs))
    half = np.sqrt(n_pairs) * np.hstack([q * np.copysign(1, np.diag(r)) for q, r in sets])
    return Rule(np.vstack([half, -half]), np.full(2 * n_pairs, -np.log(2 * n_pairs)))


def recentred(rule: Rule, means: np.ndarray, roots: np.ndarray) -> Rule:
    """Give each case a `checked_rule` twice: as it is, and moved to ``mean + root @ point``.

    The weights are those of their mixture, so a peak that the moved points miss is still counted.
    """
    n_points, n_dimensions = rule.points.shape
    width, parts = rule_width(n_dimensions), rule.points.reshape(N_PARTS, -1, n_dimensions)
    moved = means[:, None, None] + np.einsum("cij,pnj->cpni", roots, parts)
    points = np.concatenate([np.broadcast_to(parts, moved.shape), moved], axis=2)
    points = points.reshape(len(means), -1, n_dimensions)
    back = (points - means[:, None]) @ np.linalg.inv(roots).swapaxes(1, 2)
    squares, moved_squares = (np.square(some).sum(axis=-1) / 2 for some in (points, back))
    heights = -moved_squares / width**2 - np.linalg.slogdet(roots)[1][:, None]
    mixture = np.logaddexp(-squares / width**2, heights) - n_dimensions * np.log(width)
    return Rule(points, -squares - mixture - np.log(n_points))


def rule_width(n_dimensions: Any) -> Any:
    """Give how many times as widely as the distribution a `checked_rule` is spread."""
    return 1 + _WIDENING / n_dimensions**1.5


def random_rule(n_points: int, n_dimensions: int, n_cases: int, rng: np.random.Generator) -> Rule:
    """Give each case even points with a shift of its own, so that any one is a normal draw."""
    shifted = (
        even_uniforms(n_points, n_dimensions, 0) + rng.random((n_cases, 1, n_dimensions))
    ) % 1
    return Rule(ndtri(np.maximum(shifted, EDGE**2)), np.full(n_points, -np.log(n_points)))


def truncated(
    points: np.ndarray, low: np.ndarray, high: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Move standard normal points into intervals, and give the log-probability of each interval."""
    # The lower tail is the one that logs resolve.
    side = np.where(low > -high, -1.0, 1.0)
    below, above = (log_ndtr(end) for end in np.where(side > 0, (low, high), (-high, -low)))
    with np.errstate(divide="ignore", invalid="ignore"):
        logs = np.where(low < high, above + np.log(-np.expm1(below - above)), -np.inf)
        moved = side * ndtri_exp(np.minimum(np.logaddexp(below, logs + log_ndtr(side * points)), 0))
    return np.where(np.isfinite(moved), moved, 0.0), np.nan_to_num(
        logs, nan=-np.inf, neginf=-np.inf
    )


@functools.lru_cache(maxsize=32)
def _sobol(n_points: int, seed: int, n_dimensions: int) -> np.ndarray:
    from scipy.stats import qmc

    engine = qmc.Sobol(n_dimensions, seed=np.random.default_rng(seed))
    return engine.random_base2((n_points - 1).bit_length())[:n_points] + EDGE


def even_uniforms(n_points: int, n_dimensions: int, seed: int) -> np.ndarray:
    """Give the first points of a scrambled Sobol sequence in the unit cube."""
    # Many points are needed only in few dimensions, where the others would waste memory.
    first = _sobol(
        n_points, seed, N_SOBOL if n_points <= MOST_SHARED else min(n_dimensions, N_SOBOL)
    )
    rng = np.random.default_rng(seed)
    more = (rng.permutation(first) for _ in range(N_SOBOL, n_dimensions, N_SOBOL))
    return np.hstack([first, *more])[:, :n_dimensions]
