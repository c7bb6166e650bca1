"""From a regression's values to the log-probabilities of its factor, and back."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from skbk._network.kinds.copies import MAX_TILT, Copies, tilted
from skbk._network.kinds.group import Pull
from skbk._network.kinds.runs import log_sums

#: A number of standard deviations whose square is still far from overflow.
FAR = 1e100
LOG_ROOT = np.log(2 * np.pi) / 2

#: From the flows to the gradients by the sums, by the variance of the gaps, and by the sds.
_LinkPull = Callable[[np.ndarray], tuple[np.ndarray, Any, Any]]
#: The same, and then to the gradient by the moves of the copies.
_CopiesPull = Callable[[np.ndarray], tuple[np.ndarray, Any, Any, np.ndarray]]


class Layout(NamedTuple):
    """What the rows and columns of a regression's values mean.

    Attributes
    ----------
    spanned : list of slice
        The rows of each parent that has an axis in the factor.
    order : int
        1 or -1 as ordered states are listed upwards or downwards; 0 if they have no order.
    measured : bool
        Whether the variable is continuous. The sums are then its mean, and the last row its sd.
    """

    shape: tuple[int, int]
    intercepts: slice
    spanned: Sequence[slice]
    order: int
    measured: bool = False


class Gaps(NamedTuple):
    """Empty cells of discrete parents, past the limit on summing, as noise on the sums.

    Attributes
    ----------
    empty : ndarray of shape (n_cases, n_parents)
    shares : ndarray of shape (n_parents, n_rows_of_values)
        Each parent's distribution over the rows of the values.
    """

    empty: np.ndarray
    shares: np.ndarray


class Inputs(NamedTuple):
    """The parents that are read from the cases, and so need no axis.

    Attributes
    ----------
    design : array, dense or sparse, of shape (n_cases, n_rows_of_values)
        What each row of the values is multiplied by. A gap has the mean of that. For a *stack* of
        regressions with one layout it has a first axis for those, and they take turns as chains.
    response : ndarray of shape (3, n_regressions, n_cases)
        For a measurement: its value on its own scale, the log of that scale's slope, and 1 if it
        is there. An empty one has three zeros.
    """

    design: Any
    gaps: Gaps | None = None
    response: np.ndarray | None = None
    copies: Copies | None = None


def factor_logs(layout: Layout, inputs: Inputs, flat: np.ndarray) -> tuple[np.ndarray, Pull]:
    """Compute the logs, of shape (n_chains, n_entries, n_cases), from flattened values."""
    values = flat.reshape(len(flat), *layout.shape).transpose(0, 2, 1)
    sums, pull_sums = _sums(layout, inputs.design, values)
    noise, pull_noise = _noise(inputs.gaps, values)
    response, copies = inputs.response, inputs.copies
    pull_link: Callable[[np.ndarray], tuple]
    if copies is None:
        logs, pull_link = _link(layout, sums, noise, values[..., -1], response)
    else:
        moves = (copies.changes @ values.reshape(-1, layout.shape[0]).T).T
        moves = moves.reshape(len(flat), layout.shape[1], -1)
        are_odds = response is None and not (layout.order and sums.shape[2] > 1)
        if are_odds and np.abs(moves).max() < MAX_TILT:
            logs, pull_link = _by_factors(copies, moves, layout.order, sums, noise)
        else:
            logs, pull_link = _by_copy(copies, moves, layout, sums, noise, values, response)

    def pull(flows: np.ndarray) -> np.ndarray:
        by_sum, by_noise, by_sd, *rest = pull_link(flows.reshape(len(flows), *logs.shape[1:]))
        gradient = pull_sums(by_sum)
        if copies is not None:
            by_row = copies.turned @ rest[0].reshape(-1, len(copies.logs)).T
            gradient += by_row.T.reshape(values.shape)
        if noise is not None:
            gradient += pull_noise(by_noise)
        if layout.measured:
            gradient[..., -1] = by_sd
        return gradient.transpose(0, 2, 1).reshape(len(flat), -1)

    return logs.reshape(len(flat), -1, logs.shape[-1]), pull


def link_logs(sums: np.ndarray, order: int) -> np.ndarray:
    """Give each state's log-probability, from sums of shape (n_sums, n_cases)."""
    return _log_odds(sums[None, None], None, order)[0][0, 0]


def _link(
    layout: Layout, sums: np.ndarray, noise: Any, sds: np.ndarray, response: Any
) -> tuple[np.ndarray, _LinkPull]:
    if response is None:
        return _log_odds(sums, noise, layout.order)
    return _normal(sums, sds, noise, response)


def _by_copy(
    copies: Copies,
    moves: np.ndarray,
    layout: Layout,
    sums: np.ndarray,
    noise: np.ndarray | None,
    values: np.ndarray,
    response: np.ndarray | None,
) -> tuple[np.ndarray, _CopiesPull]:
    """Average any link, by evaluating it for every copy."""
    cases, picks = copies.listed
    noise, response = (a if a is None else a.take(cases, -1) for a in (noise, response))
    sums = sums.take(cases, -1) + moves.take(picks, -1)[:, None]
    logs, pull_link = _link(layout, sums, noise, values[..., -1], response)
    logs, spread = log_sums(logs, copies.logs[picks], copies.counts)

    def pull(flows: np.ndarray) -> tuple[np.ndarray, Any, Any, np.ndarray]:
        by_sum, by_noise, by_sd = pull_link(spread(flows))
        by_move = copies.of_combinations(by_sum.sum(axis=(1, 2) if moves.shape[1] == 1 else 1))
        by_noise = None if noise is None else copies.of_cases(by_noise)
        return copies.of_cases(by_sum), by_noise, by_sd, by_move

    return logs, pull


def _by_factors(
    copies: Copies, moves: np.ndarray, order: int, sums: np.ndarray, noise: np.ndarray | None
) -> tuple[np.ndarray, _CopiesPull]:
    """Average log-odds between two states, or between unordered ones, without any copies."""
    flatten = 1.0 if noise is None else _flattening(noise[:, None, copies.examples])
    of_states = np.hstack([0 * moves, moves])[:, ::order] if order else moves
    logs, pull_link = _log_odds(sums, noise, order)
    logs, pull_tilt = tilted(copies, logs, of_states * flatten)

    def pull(flows: np.ndarray) -> tuple[np.ndarray, Any, Any, np.ndarray]:
        by_log, by_move = pull_tilt(flows)
        by_sum, by_noise, _ = pull_link(by_log)
        by_move = by_move[:, ::order][:, 1:] if order else by_move
        if noise is not None:
            more = -np.pi / 16 * (by_move * moves * flatten**3).sum(axis=1)
            np.add.at(by_noise.T, copies.examples, more.T)
        return by_sum, by_noise, None, by_move * flatten

    return logs, pull


def normal_form(layout: Layout, inputs: Inputs, values: np.ndarray) -> np.ndarray:
    """Give a measurement's mean and sd, each of shape (n_cases, n_entries)."""
    values = values.T[None]
    means, noise = _sums(layout, inputs.design, values)[0], _noise(inputs.gaps, values)[0]
    both = np.stack([means, np.zeros_like(means) + _widened(values[..., -1], noise)])
    return both.reshape(2, math.prod(means.shape[:-1]), -1).transpose(0, 2, 1)


def _sums(layout: Layout, design: Any, values: np.ndarray) -> tuple[np.ndarray, Pull]:
    """Add up the effects, for each chain, combination of spanned states, sum and case."""
    (n_chains, n_out, n_rows), n_cases = values.shape, design.shape[-2]
    if design.ndim == 3:
        read = values.reshape(-1, len(design), n_out, n_rows) @ design.transpose(0, 2, 1)
    else:
        read = (design @ values.reshape(n_chains * n_out, -1).T).T
    levels = values[..., layout.intercepts].reshape(n_chains, -1)
    for rows in layout.spanned:
        effect = values[..., rows].transpose(0, 2, 1)
        effect = effect.reshape(n_chains, *[1] * (levels.ndim - 2), -1, n_out)
        levels = levels[..., None, :] + effect
    read = read.reshape(n_chains, 1, n_out, n_cases)

    def pull(slope: np.ndarray) -> np.ndarray:
        by_read = slope.sum(axis=(1, 2) if n_out == 1 else 1).reshape(-1, n_cases)
        if design.ndim == 3:
            gradient = by_read.reshape(-1, len(design), n_out, n_cases) @ design
        else:
            gradient = (design.T @ by_read.T).T
        gradient = gradient.reshape(values.shape)
        by_level = slope.sum(axis=-1).reshape(levels.shape)
        for rows in reversed(layout.spanned):
            by_state = by_level.reshape(n_chains, -1, *by_level.shape[-2:]).sum(axis=1)
            by_state = by_state.sum(axis=-1, keepdims=True) if n_out == 1 else by_state
            gradient[..., rows] += by_state.transpose(0, 2, 1)
            by_level = by_level.sum(axis=-2)
        gradient[..., layout.intercepts] = by_level.reshape(n_chains, n_out, -1)
        return gradient

    return levels.reshape(n_chains, -1, levels.shape[-1], 1) + read, pull


def _noise(gaps: Gaps | None, values: np.ndarray) -> tuple[np.ndarray | None, Pull]:
    """Give the variance that gaps add, for each chain and case.

    Between unordered states, it is taken as the mean over all pairs of states.
    """
    if gaps is None:
        return None, np.asarray
    n_out = values.shape[1]
    apart = values - values.mean(axis=1, keepdims=True) if n_out > 1 else values
    means, rate = apart @ gaps.shares.T, 2 / (n_out - 1) if n_out > 1 else 1
    variances = np.maximum((np.square(apart) @ gaps.shares.T - means**2).sum(axis=1), 0)

    def pull(slope: np.ndarray) -> np.ndarray:
        by_parent = (2 * rate * slope @ gaps.empty)[:, None]
        return apart * (by_parent @ gaps.shares) - (means * by_parent) @ gaps.shares

    return rate * variances @ gaps.empty.T, pull


def _widened(sds: np.ndarray, noise: np.ndarray | None) -> np.ndarray:
    sds = sds[:, None, :, None]
    return sds if noise is None else np.hypot(sds, np.sqrt(noise)[:, None, None])


def _normal(
    means: np.ndarray, sds: np.ndarray, noise: np.ndarray | None, response: np.ndarray
) -> tuple[np.ndarray, _LinkPull]:
    """Give the log-density of a measurement."""
    n_stacked = response.shape[1]
    response = np.tile(response, (1, len(means) // n_stacked, 1)) if n_stacked > 1 else response
    (value, log_slope, there), wide = response[:, :, None, None], _widened(sds, noise)
    with np.errstate(over="ignore"):
        scores = np.minimum(np.maximum((value - means) / wide, -FAR), FAR) * there
    squares = np.square(scores)

    def pull(flows: np.ndarray) -> tuple[np.ndarray, Any, Any]:
        by_wide = (flows * (squares - there)).sum(axis=1, keepdims=True) / wide
        by_noise = None if noise is None else (by_wide / wide).sum(axis=(1, 2)) / 2
        by_sd = by_wide if noise is None else by_wide * (sds[:, None, :, None] / wide)
        return flows * scores / wide, by_noise, by_sd.sum(axis=(1, 3))

    return log_slope - (np.log(wide) + LOG_ROOT) * there - squares / 2, pull


def _flattening(noise: np.ndarray) -> np.ndarray:
    """Give the factor by which noise flattens log-odds, by the probit approximation."""
    return (1 + np.pi / 8 * noise) ** -0.5


def _log_odds(
    sums: np.ndarray, noise: np.ndarray | None, order: int
) -> tuple[np.ndarray, _LinkPull]:
    """Give the log-probability of each state."""
    flatten = None if noise is None else _flattening(noise)
    scores = sums if flatten is None else sums * flatten[:, None, None]
    logs, pull_link = _ordinal(scores) if order else _softmax(scores)

    def pull(flows: np.ndarray) -> tuple[np.ndarray, Any, Any]:
        slope = pull_link(flows[:, :, :: order or 1])
        if flatten is None:
            return slope, None, None
        by_noise = -np.pi / 16 * (slope * sums).sum(axis=(1, 2)) * flatten**3
        return slope * flatten[:, None, None], by_noise, None

    return logs[:, :, :: order or 1], pull


def _softmax(scores: np.ndarray) -> tuple[np.ndarray, Pull]:
    """Normalise in logs, along the third axis."""
    scores = scores - scores.max(axis=2, keepdims=True)
    powers = np.exp(scores)
    sums = powers.sum(axis=2, keepdims=True)
    return scores - np.log(sums), lambda f: f - powers * (f.sum(axis=2, keepdims=True) / sums)


def _ordinal(scores: np.ndarray) -> tuple[np.ndarray, Pull]:
    """Give each state's log-probability, from the log-odds of exceeding all but the highest."""
    tail = np.log1p(np.exp(-np.abs(scores)))
    log_above = np.minimum(scores, 0) - tail
    logs = np.zeros((*scores.shape[:2], scores.shape[2] + 1, scores.shape[3]), like=scores)
    logs[:, :, :-1] = -np.maximum(scores, 0) - tail
    logs[:, :, 1:] += log_above
    inner = scores.shape[2] > 1
    if inner:
        # expit(a) - expit(b) is expit(a) expit(-b) (1 - exp(b - a)), in which nothing cancels.
        between = -np.expm1(np.minimum(np.diff(scores, axis=2), -1e-15))
        logs[:, :, 1:-1] += np.log(between)

    def pull(flows: np.ndarray) -> np.ndarray:
        slope = flows[:, :, 1:] - (flows[:, :, 1:] + flows[:, :, :-1]) * np.exp(log_above)
        if inner:
            widening = flows[:, :, 1:-1] * (1 / between - 1)
            slope[:, :, :-1] += widening
            slope[:, :, 1:] -= widening
        return slope

    return logs, pull
