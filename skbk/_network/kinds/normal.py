"""Normal densities, all evaluated in one pass.

A *cell* is one node's mean and standard deviation for one combination of its parents' states. Its
two weights are the mean's move from a centre, in the centre's sds, and the log ratio of the sds.
The prior and earlier batches both count as rows, and are kept as their number, mean and variance.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from skbk._base.jit import kernel
from skbk._network.kinds.group import (
    Densities,
    DensityGroup,
    Member,
    Past,
    Pull,
    Record,
    Score,
    Use,
)
from skbk._network.kinds.knowledge import Knowledge, Prior
from skbk._network.kinds.links import FAR, LOG_ROOT
from skbk._network.kinds.warp import warp_lines

#: How far, in logs, training can move a standard deviation from its prior value.
_MAX_LOG_RATIO = 15.0
#: A cell with no more rows than this, real or imagined, has no peak to move to.
_NO_ROWS = 1e-6


class NormalGroup(DensityGroup):
    """Gaussians. Weights and numbers come in pairs, one for the mean and one for the sd."""

    has_peak = True

    def __init__(self, members: Sequence[Member]) -> None:
        super().__init__(members)
        centres = [np.stack(knowledge.centre(), axis=-1).ravel() for knowledge, _ in members]
        self._centre = np.concatenate(centres)

    def _starts(self) -> list[np.ndarray]:
        return [np.zeros(2 * knowledge.mean.size) for knowledge, _ in self.members]

    @cached_property
    def _limits(self) -> np.ndarray:
        """How far each weight can go: nowhere, for a column that never varied."""
        limits = (np.tile([FAR, _MAX_LOG_RATIO], k.mean.size) * k.informed for k, _ in self.members)
        return np.concatenate(list(limits))

    @property
    def blocks(self) -> list[np.ndarray]:
        return list(np.arange(len(self.start)).reshape(-1, 2))

    def numbers(self, weights: np.ndarray) -> tuple[np.ndarray, Pull]:
        moves = np.minimum(np.maximum(weights, -self._limits), self._limits)
        numbers, unit = np.empty_like(weights), self._centre[1::2]
        numbers[:, ::2] = self._centre[::2] + unit * moves[:, ::2]
        numbers[:, 1::2] = unit * np.exp(moves[:, 1::2])
        rates = numbers.copy()
        rates[:, ::2] = unit
        return numbers, lambda slope: slope * rates * (np.abs(weights) < self._limits)

    def given_numbers(self) -> np.ndarray:
        return self._centre

    def log_prior(self, prior: Prior) -> list[Score]:
        stated = [np.stack([k.mean, k.sd], axis=-1).ravel() for k, _ in self.members]
        rows = np.where(np.isnan(np.concatenate(stated)), prior.vague, prior.strength)

        return [lambda weights: _imagined(weights, rows[::2], rows[1::2], 1.0)]

    def sampled_prior(self, prior: Prior, mode: np.ndarray, counts: np.ndarray) -> list[Score]:
        # The prior of a mean is as wide as its sd, so it has to be divided by that.
        slope = np.tile([0.0, -1.0], len(mode) // 2)
        return [*self.log_prior(prior), lambda weights: (weights @ slope, slope)]

    def densities(self, uses: Sequence[Use]) -> Densities:
        values, slopes = np.array([use.values[:, -1] for use in uses]), []
        warped: dict[tuple[int, int], list[int]] = {}
        for i, use in enumerate(uses):
            if self.members[use.member].knowledge.warp.width:
                warped.setdefault((use.lines.start, use.lines.stop), []).append(i)
        for ends, some in warped.items():
            warps = [self.members[uses[i].member].knowledge.warp for i in some]
            slopes.append((slice(*ends), warp_lines(warps, values, some)))
        sizes = [use.lines.stop - use.lines.start for use in uses]
        within = np.arange(sum(sizes)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        firsts = [
            (self.spans[use.member].start, i, use.lines.start, 0, values.shape[1])
            for i, use in enumerate(uses)
        ]
        cells = np.repeat(firsts, sizes, axis=0) + within[:, None] * [2, 0, 1, 0, 0]
        if any(use.family.inputs for use in uses):
            cells = np.vstack([*map(_by_run, uses, np.split(cells, np.cumsum(sizes[:-1])))])
        return _Normals(values, cells, slopes, self._centre)

    def peak(self, score: Score, weights: np.ndarray) -> np.ndarray:
        # Beyond its limit a weight has no slope, so there must be room to double an sd.
        limits = 0.9 * self._limits
        points = np.minimum(np.maximum(weights, -limits), limits)[None].repeat(2, axis=0)
        points[1, ..., ::2] += np.exp(points[0, ..., 1::2])
        points[1, ..., 1::2] += np.log(2)
        slopes = score(points.reshape(-1, len(limits)))[1].reshape(2, -1)
        return _peak(points[0].ravel(), slopes, limits).reshape(weights.shape)

    def remember(self, past: Past) -> list[Record]:
        numbers, slope, score, *_ = past
        # The log-likelihood is a parabola in the mean, and its curvature counts the rows.
        mean, sd, moved = numbers[::2], numbers[1::2], np.array([numbers, numbers])
        moved[1, ::2] += sd
        rows = np.maximum(np.subtract(*score(moved)[1][:, ::2]) * sd, 0)
        share = np.divide(sd, rows, out=np.zeros_like(sd), where=rows > 1e-9)
        shift = slope[::2] * share
        spread = sd * np.sqrt(np.maximum(1 + slope[1::2] * share - shift**2, 0))
        found = {"rows": rows, "mean": mean + sd * shift, "sd": spread}
        cells = (slice(span.start // 2, span.stop // 2) for span in self.spans)
        return [{key: array[part] for key, array in found.items()} for part in cells]

    def recall(self, records: Sequence[Record | None]) -> Score:
        rows, mean, sd = np.zeros((3, len(self.start) // 2))
        for span, record in zip(self.spans, records):
            if record is not None:
                part = slice(span.start // 2, span.stop // 2)
                rows[part], mean[part], sd[part] = record["rows"], record["mean"], record["sd"]
        unit = self._centre[1::2]

        def score(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            moves = np.empty_like(numbers)
            moves[:, ::2] = (numbers[:, ::2] - mean) / unit
            moves[:, 1::2] = np.log(numbers[:, 1::2] / unit)
            value, slope = _imagined(moves, rows, rows, np.square(sd / unit))
            slope[:, ::2] /= unit
            slope[:, 1::2] /= numbers[:, 1::2]
            return value, slope

        return score

    def draw(
        self, score: Score, counts: np.ndarray, n_draws: int, rng: np.random.Generator
    ) -> np.ndarray:
        # The score is -(n + 1) log sd - (squares + rows (mean - centre)^2) / (2 sd^2), whose four
        # constants follow from four gradients. That is a normal-inverse-chi-squared distribution.
        points = np.zeros((2, len(self.start)))
        points[1, ::2] = 1
        at_zero, at_one = score(points)[1][:, ::2]
        rows = np.maximum(at_zero - at_one, 1e-6)
        points[:, ::2], points[1, 1::2] = at_zero / rows, np.log(2)
        narrow, wide = score(points)[1][:, 1::2]
        squares = np.maximum((narrow - wide) * 4 / 3, 1e-300)
        size, draws = (n_draws, len(rows)), np.empty((n_draws, len(self.start)))
        chi_squared = rng.chisquare(np.maximum(squares - narrow - 1, 0.1), size)
        sds = np.sqrt(squares / np.maximum(chi_squared, 1e-300))
        draws[:, ::2] = points[0, ::2] + sds * rng.normal(size=size) / np.sqrt(rows)
        draws[:, 1::2] = np.log(sds)
        return draws

    def estimates(self, weights: np.ndarray) -> list[Knowledge]:
        return self.with_numbers(self.numbers(weights[None])[0][0])

    def with_numbers(self, numbers: np.ndarray) -> list[Knowledge]:
        found: list[Knowledge] = []
        for (knowledge, _), span in zip(self.members, self.spans):
            mean, sd = (numbers[span][i::2].reshape(knowledge.mean.shape).copy() for i in (0, 1))
            found.append(knowledge.with_normal(mean, sd))
        return found


@dataclass(frozen=True, eq=False)
class _Normals:
    """The log-densities of some rows.

    Attributes
    ----------
    cells : ndarray of int
        For each density, the position of its mean among the numbers, its values, its line, and
        the rows at which it begins and ends.
    warps : list of (slice, ndarray)
        What the change of scale adds to some lines.
    """

    values: np.ndarray
    cells: np.ndarray
    warps: list[tuple[slice, np.ndarray]]
    centre: np.ndarray

    def __call__(self, numbers: np.ndarray, out: np.ndarray) -> Pull:
        numbers = np.array(numbers, order="C")
        _add_logs(numbers, self.values, self.cells, out)
        for lines, slope in self.warps:
            out[:, lines] += slope
        return lambda flows: _slopes(numbers, self.values, self.cells, np.ascontiguousarray(flows))

    def summed(self, flows: np.ndarray) -> Score:
        """Give their sum with these weights, from the moments of each density's rows.

        If the flows have an axis for chains, the rows of numbers take turns at them.
        """
        flows = np.ascontiguousarray(flows).reshape(-1, *flows.shape[-2:])
        moments, warped = (
            _moments(self.centre, self.values, self.cells, flows),
            np.zeros(len(flows)),
        )
        for lines, slope in self.warps:
            warped += (flows[:, lines] @ slope).sum(axis=1)
        return lambda numbers: _of_moments(
            np.array(numbers, order="C"), self.centre, moments, warped
        )


def _by_run(use: Use, cells: np.ndarray) -> np.ndarray:
    """Repeat a use's cells for each run of rows that show the same states of its inputs.

    Such a parent has no axis among the lines, so a row meets only the cells of its own state.
    """
    if not (inputs := dict(use.family.inputs)):
        return cells
    parents, states = use.family.parents, use.values[:, :-1]
    read = [axis for axis, parent in enumerate(parents) if parent.name in inputs]
    numbered = 2 * np.arange(math.prod(sizes := use.family.sizes[:-1])).reshape(sizes)
    starts = np.flatnonzero(np.diff(states, axis=0, prepend=-1).any(axis=1))
    own = np.moveaxis(numbered, read, range(len(read)))[*states[starts].T.astype(int)]
    runs = np.tile(cells, (len(starts), 1, 1))
    runs[..., 0] = cells[0, 0] + own.reshape(len(starts), len(cells))
    runs[..., 3], runs[..., 4] = starts[:, None], np.append(starts[1:], len(states))[:, None]
    return runs.reshape(-1, cells.shape[1])


def _imagined(
    moves: np.ndarray, for_mean: np.ndarray, for_sd: np.ndarray, variance: np.ndarray | float
) -> tuple[np.ndarray, np.ndarray]:
    """Give the log-likelihood of rows around zero, and its gradient by mean and log sd."""
    shift = np.minimum(np.maximum(moves[:, ::2], -FAR), FAR)
    log_sd = np.minimum(np.maximum(moves[:, 1::2], -_MAX_LOG_RATIO), _MAX_LOG_RATIO)
    precision, slope = np.exp(-2 * log_sd), np.empty_like(moves)
    squares = (for_sd * variance + for_mean * shift**2) * precision
    slope[:, ::2], slope[:, 1::2] = -for_mean * shift * precision, squares - for_sd
    return -(log_sd @ for_sd) - squares.sum(axis=1) / 2, slope


@kernel
def _add_logs(numbers: np.ndarray, values: np.ndarray, cells: np.ndarray, out: np.ndarray) -> None:
    for chain in range(len(numbers)):
        for i in range(len(cells)):
            mean, sd = numbers[chain, cells[i, 0]], numbers[chain, cells[i, 0] + 1]
            rows = slice(cells[i, 3], cells[i, 4])
            column, line = values[cells[i, 1]][rows], out[chain, cells[i, 2]][rows]
            scale, constant = 1 / sd, np.log(sd)
            for row in range(len(column)):
                z = min(abs(column[row] - mean) * scale, FAR)
                line[row] -= 0.0 if np.isnan(column[row]) else z * z / 2 + constant + LOG_ROOT


@kernel
def _slopes(
    numbers: np.ndarray, values: np.ndarray, cells: np.ndarray, flows: np.ndarray
) -> np.ndarray:
    slopes = np.zeros_like(numbers)
    for chain in range(len(numbers)):
        for i in range(len(cells)):
            mean, sd = numbers[chain, cells[i, 0]], numbers[chain, cells[i, 0] + 1]
            rows = slice(cells[i, 3], cells[i, 4])
            column, line = values[cells[i, 1]][rows], flows[chain % len(flows), cells[i, 2]][rows]
            by_mean, by_sd, scale = 0.0, 0.0, 1 / sd
            for row in range(len(column)):
                z = max(min((column[row] - mean) * scale, FAR), -FAR)
                by_mean += 0.0 if np.isnan(column[row]) else line[row] * z
                by_sd += 0.0 if np.isnan(column[row]) else line[row] * (z * z - 1)
            slopes[chain, cells[i, 0]] += by_mean * scale
            slopes[chain, cells[i, 0] + 1] += by_sd * scale
    return slopes


@kernel
def _moments(
    centre: np.ndarray, values: np.ndarray, cells: np.ndarray, flows: np.ndarray
) -> np.ndarray:
    """Give each cell's weight, and its rows' mean and sum of squares, in the centre's sds."""
    found = np.zeros((len(flows), len(centre) // 2, 3))
    for chain in range(len(flows)):
        for second in range(2):
            for i in range(len(cells)):
                at, rows = cells[i, 0], slice(cells[i, 3], cells[i, 4])
                column, line = values[cells[i, 1]][rows], flows[chain, cells[i, 2]][rows]
                mean, scale, shift = centre[at], 1 / centre[at + 1], found[chain, at // 2, 1]
                weight, total, squares = 0.0, 0.0, 0.0
                for row in range(len(column)):
                    z = max(min((column[row] - mean) * scale, FAR), -FAR)
                    weight += 0.0 if np.isnan(column[row]) else line[row]
                    total += 0.0 if np.isnan(column[row]) else line[row] * z
                    squares += 0.0 if np.isnan(column[row]) else line[row] * (z - shift) ** 2
                if second:
                    found[chain, at // 2, 2] += squares
                else:
                    found[chain, at // 2, 0] += weight
                    found[chain, at // 2, 1] += total
            for cell in range(0 if second else found.shape[1]):
                if found[chain, cell, 0] != 0:
                    found[chain, cell, 1] /= found[chain, cell, 0]
    return found


@kernel
def _of_moments(
    numbers: np.ndarray, centre: np.ndarray, moments: np.ndarray, constants: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    values, slopes = np.zeros(len(numbers)), np.zeros_like(numbers)
    for chain in range(len(numbers)):
        own = moments[chain % len(moments)]
        values[chain] = constants[chain % len(moments)]
        for cell in range(len(own)):
            at, rows = 2 * cell, own[cell, 0]
            if rows != 0:
                mean, sd = centre[at] + centre[at + 1] * own[cell, 1], numbers[chain, at + 1]
                z = max(min((mean - numbers[chain, at]) / sd, FAR), -FAR)
                spread = own[cell, 2] * (centre[at + 1] / sd) ** 2 + rows * z * z
                values[chain] -= rows * (np.log(sd) + LOG_ROOT) + spread / 2
                slopes[chain, at], slopes[chain, at + 1] = rows * z / sd, (spread - rows) / sd
    return values, slopes


@kernel
def _peak(weights: np.ndarray, slopes: np.ndarray, limits: np.ndarray) -> np.ndarray:
    """Solve for each cell's peak, from the gradient here and one sd on, at twice the sd.

    The score is -n log sd - (squares + rows (mean - centre)^2) / (2 sd^2), in units of this sd.
    """
    found = weights.copy()
    for i in range(0, len(weights), 2):
        sd, narrow, wide = np.exp(weights[i + 1]), slopes[0, i + 1], slopes[1, i + 1]
        rows = (slopes[0, i] - 4 * slopes[1, i]) * sd
        shift = slopes[0, i] * sd / rows
        squares = (4 * (narrow - wide) - rows * (4 * shift**2 - (1 - shift) ** 2)) / 3
        log_ratio = np.log(squares / (squares + rows * shift**2 - narrow)) / 2
        if rows > _NO_ROWS and np.isfinite(shift + log_ratio):
            found[i] += sd * shift
            limit = limits[(i + 1) % len(limits)]
            found[i + 1] = min(max(found[i + 1] + log_ratio, -limit), limit)
    return found
