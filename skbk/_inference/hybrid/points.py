"""Placing a rule's points in some cases, and weighing them by the factors that are not straight."""

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from skbk._base.jit import kernel
from skbk._base.messages import abridged
from skbk._inference.hybrid import linear
from skbk._inference.hybrid.cases import Cases
from skbk._inference.hybrid.roots import crossings
from skbk._inference.hybrid.rules import Rule, truncated
from skbk._network.kinds.warp import STRAIGHT

#: From the values of the constraints' inputs, a column for each, to the log-probability of those.
Normaliser = Callable[[np.ndarray], np.ndarray]

#: A formula may be undefined on this much of the probability, which is then left out.
UNDEFINED = 2e-5
#: Beyond this coordinate lies less than that.
_FAR = 4.5


class Points(NamedTuple):
    """The same number of points in each of some cases. The first two axes are case and point.

    Attributes
    ----------
    table : ndarray
        The case's line at each point. A value that need not vary has its mean there.
    logs : ndarray
        The point's term of the integral, without `Cases.logs`; one for each state of the output.
    means, sds : ndarray
        The normal distribution of each wanted value at the point, on its scale.
    """

    cases: np.ndarray
    table: np.ndarray
    logs: np.ndarray
    means: np.ndarray
    sds: np.ndarray


def place(
    cases: Cases,
    chosen: np.ndarray,
    rule: Rule,
    normaliser: Normaliser | None = None,
    left_out: Collection[int] = (),
) -> Points:
    """Evaluate the `chosen` cases, without the factors of the columns that are `left_out`."""
    members, shape = cases.members, (len(chosen), rule.log_weights.shape[-1])
    standard = np.broadcast_to(rule.points, (*shape, rule.points.shape[-1]))
    logs = np.broadcast_to(rule.log_weights, shape)
    if (cases.singles[chosen] == linear.BOUNDED).any():
        n_solved = cases.formulas.solved[chosen].sum(axis=1).max()
        standard, logs = np.pad(standard, [(0, 0), (0, 0), (0, n_solved)]), logs.copy()
        _meet_findings(cases, chosen, standard, logs)
    table, means, sds = _fill(cases, chosen, standard)
    logs = _defined(cases, chosen, table, logs).ravel()
    lines, outputs = table.reshape(-1, table.shape[-1]), np.zeros((1, 1))
    factors, steps = cases.parts.factor[chosen] & ~cases.formulas.solved[chosen], None
    for reader in (*members.continuous, *members.discrete):
        if reader.column in left_out or not (active := factors[:, reader.column]).any():
            continue
        some = slice(None) if active.all() else active.repeat(shape[1])
        if reader.is_known and steps is None:
            steps = cases.formulas.steps_at(chosen, lines)
        found = reader.logs(lines[some], None if steps is None else steps[some])
        if reader is members.output:
            outputs = found
        else:
            states = 0 if reader.continuous else lines[some, reader.column].astype(int)
            logs[some] += found[np.arange(len(found)), states]
    if normaliser is not None:
        found = normaliser(lines[:, [members.columns[name] for name in members.inputs]])
        logs -= np.where(np.isfinite(found), found, 0)
    return Points(chosen, table, (logs[:, None] + outputs).reshape(*shape, -1), means, sds)


def _fill(
    cases: Cases, chosen: np.ndarray, standard: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give the table at standard normal points, and the means and sds of the wanted values."""
    members, found, n_points = cases.members, cases.conditional, standard.shape[1]
    table = np.empty((len(chosen), n_points, len(members.names)))
    shared = standard.strides[0] == 0
    points = np.array(standard[:1] if shared else standard, order="C")
    _spread(cases.table, found.places, found.means, found.loadings, chosen, points, table)
    means, sds = table[..., cases.wanted], np.zeros((*table.shape[:2], len(cases.wanted)))
    if cases.wanted:
        rest = np.zeros((len(chosen), len(members.names) + 1))
        np.put_along_axis(rest, found.places[chosen], found.rest[chosen], axis=1)
        sds[:] = rest[:, None, cases.wanted]
    unknown = (cases.parts.straight & cases.empty)[chosen]
    derived, wanted = cases.parts.derived[chosen], {j: i for i, j in enumerate(cases.wanted)}
    for j, (reader, warp) in enumerate(zip(members.continuous, members.warps)):
        if warp != STRAIGHT and (some := unknown[:, j]).any():
            table[some, :, j] = warp.inverse(table[some, :, j])
        if (some := derived[:, j]).any():
            lines = table[some].reshape(-1, table.shape[-1])
            mean, sd = (numbers.reshape(-1, n_points) for numbers in reader.normal(lines))
            # Where its noise has no direction, it is left a distribution.
            noise = table[some, :, j]
            varies = ~np.isnan(noise)
            mean = mean + sd * np.where(varies, noise, 0)
            table[some, :, j] = warp.inverse(mean)
            if j in wanted:
                means[some, :, wanted[j]], sds[some, :, wanted[j]] = mean, sd * ~varies
    return table, means, sds


@kernel
def _spread(
    lines: np.ndarray,
    places: np.ndarray,
    means: np.ndarray,
    loadings: np.ndarray,
    chosen: np.ndarray,
    points: np.ndarray,
    table: np.ndarray,
) -> None:
    n_directions = min(points.shape[2], loadings.shape[2])
    for c in range(len(chosen)):
        case, rule = chosen[c], c if len(points) > 1 else 0
        for p in range(table.shape[1]):
            for j in range(table.shape[2]):
                table[c, p, j] = lines[case, j]
            for i in range(places.shape[1]):
                if places[case, i] < 0:
                    break
                value = means[case, i]
                for k in range(n_directions):
                    value += loadings[case, i, k] * points[rule, p, k]
                table[c, p, places[case, i]] = value


def _meet_findings(
    cases: Cases, chosen: np.ndarray, standard: np.ndarray, logs: np.ndarray
) -> None:
    """Move points to where formulas are as observed, and values within their thresholds.

    Each direction belongs to one value, and moves no earlier one. So they are settled one after
    another (Genz, 1992): solved for an observed formula, or else confined to an interval.
    """
    first, formulas = cases.singles[chosen] == linear.BOUNDED, cases.formulas
    last = formulas.last[chosen, : first.shape[1]]
    directions = np.where(last < 0, -1, np.take_along_axis(first.cumsum(axis=1) - 1, last, axis=1))
    bounded = np.isfinite(cases.bounds[:, chosen]).any(axis=0) & cases.empty[chosen, : len(last.T)]
    for k in range(first.sum(axis=1).max()):
        solved = formulas.solved[chosen, : len(last.T)] & (directions == k)
        confined = bounded & (directions == k) & ~solved.any(axis=1, keepdims=True)
        # Points differ only in the earlier directions, so for the first, one stands for all.
        unlike = standard if k else standard[:, :1]
        for j in np.flatnonzero(solved.any(axis=0)).tolist():
            at = np.flatnonzero(solved[:, j])
            standard[at, :, k + 1 :] = standard[at, :, k:-1]
            standard[at, :, k], gain = _solve(cases, j, chosen[at], unlike[at], k)
            logs[at] += gain
        if len(some := np.flatnonzero(confined.any(axis=1))):
            low, high = np.full((2, *logs.shape), np.inf) * [[[-1]], [[1]]]
            for j in np.flatnonzero(confined.any(axis=0)).tolist():
                for find, part in zip((_straight_ends, _derived_ends), cases.parts):
                    if len(at := np.flatnonzero(confined[:, j] & part[chosen, j])):
                        ends = find(cases, j, chosen[at], unlike[at], k)
                        low[at], high[at] = np.fmax(low[at], ends[0]), np.fmin(high[at], ends[1])
            standard[some, :, k], gain = truncated(standard[some, :, k], low[some], high[some])
            logs[some] += gain


def _straight_ends(
    cases: Cases, j: int, chosen: np.ndarray, standard: np.ndarray, k: int
) -> np.ndarray:
    """Give the coordinates along direction `k` between which column `j` is within its bounds."""
    found = cases.conditional
    at = chosen, (found.places[chosen] == j).argmax(axis=1)
    loadings = found.loadings[at]
    centre = np.einsum("cpk,ck->cp", standard[..., :k], loadings[:, :k]) + found.means[at][:, None]
    return (cases.bounds[:, chosen, j, None] - centre) / loadings[:, k, None]


def _derived_ends(
    cases: Cases, j: int, chosen: np.ndarray, standard: np.ndarray, k: int
) -> np.ndarray:
    """Give the same for a value that is not straight."""

    def value(coordinates: np.ndarray) -> np.ndarray:
        standard[..., k] = coordinates
        return cases.members.warps[j](_fill(cases, chosen, standard)[0][..., j])

    if not cases.members.continuous[j].is_exact:
        # The direction is that of its own noise.
        mean, one_up = value(np.zeros(1)), value(np.ones(1))
        return (cases.bounds[:, chosen, j, None] - mean) / (one_up - mean)
    # A formula may be flat at a bound, and all of that is inside.
    levels = np.nextafter(cases.bounds[:, chosen, j], [[-np.inf], [np.inf]])
    found = crossings(value, levels[..., None], _usual(standard, k))
    # Where it turns, the threshold's own factor has to cut the points.
    turns = (found.again | found.leaps).any(axis=0)
    return np.where(turns, [[[-np.inf]], [[np.inf]]], np.sort(found.roots, axis=0))


def _solve(
    cases: Cases, j: int, chosen: np.ndarray, standard: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """Give the coordinates along `k` at which formula `j` is as observed, and its log-density."""
    reader = cases.members.continuous[j]

    def formula(coordinates: np.ndarray) -> np.ndarray:
        standard[..., k] = coordinates
        table = _fill(cases, chosen, standard)[0]
        return reader.normal(table.reshape(-1, table.shape[-1]))[0].reshape(coordinates.shape)

    found = crossings(formula, cases.table[None, chosen, j, None], usual := _usual(standard, k))
    (roots,), (slopes,), (hit,), (again,), _ = found
    unclear = (again | (hit & (slopes == 0))) & usual
    if unclear.any():
        case = chosen[unclear.any(axis=1)][0]
        raise cases.formulas.unsolvable(reader, case, "it has several solutions")
    with np.errstate(divide="ignore", invalid="ignore"):
        gain = -(roots**2 + np.log(2 * np.pi)) / 2 - np.log(slopes)
    hit = hit & np.isfinite(gain)
    return np.where(hit, roots, 0), np.where(hit, gain, -np.inf)


def _usual(standard: np.ndarray, k: int) -> np.ndarray:
    """Mark the points that the directions before `k` do not put far out."""
    return (np.abs(standard[..., :k]) < _FAR).all(axis=-1)


def _defined(cases: Cases, chosen: np.ndarray, table: np.ndarray, logs: np.ndarray) -> np.ndarray:
    """Give the logs, less the points at which a formula has no value, if those hardly count."""
    logs = np.array(logs)
    for reader in cases.members.continuous:
        if not (derived := cases.parts.derived[chosen, reader.column]).any():
            continue
        if (undefined := derived[:, None] & ~np.isfinite(table[..., reader.column])).any():
            if (np.exp(logs) * undefined).sum(axis=1).max() > UNDEFINED:
                parents = [cases.members.names[p] for p in reader.parents]
                raise ValueError(
                    f"The formula of {reader.family.name!r} has no value for some of the values "
                    f"that {abridged(parents)} have or may have. Keep them in its range, as with "
                    "max(x, 0.1), or fill their empty cells."
                )
            logs[undefined], table[undefined, reader.column] = -np.inf, 0.0
    return logs
