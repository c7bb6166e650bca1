"""What `hybrid.Search` does, in the graph: more and more of the same points, until they suffice.

The points are made as they are needed, a *batch* at a time. Point i of a Sobol sequence is the
exclusive or of three others, one for each digit of i, so small tables hold millions.
"""

import math
from collections.abc import Callable

import numpy as np

from skbk._export.arrays import reshaped, scattered, where_true, whole_quotient
from skbk._export.functions import filled
from skbk._export.loops import in_pieces, loop
from skbk._export.normal_law import quantile
from skbk._export.tensor import Array, take
from skbk._inference.hybrid.integral import FIRST_POINTS, GROWTH, MAX_POINTS
from skbk._inference.hybrid.rules import (
    EDGE,
    MOST_SHARED,
    N_PARTS,
    N_SOBOL,
    even_uniforms,
    rule_width,
)
from skbk._inference.hybrid.search import FEW_DIRECTIONS, SURE, TOLERANCE, WIDE_TOLERANCE

#: A batch has `FIRST_POINTS`: this many of each part of the rule. Batches count in this base.
_EACH = FIRST_POINTS // N_PARTS
_BASE = math.isqrt(MAX_POINTS // FIRST_POINTS - 1) + 1
#: A coordinate is a whole number of these, and half of one.
_UNIT = 2 * EDGE

#: From some cases, and standard normal points for each, to results of shape (n_results, n_cases,
#: n_points): the logs of the outputs, then the means of the wanted values, then their sds.
Evaluate = Callable[[Array, Array], Array]
#: From such results and the logs of the points' weights to a line for each final result.
Pool = Callable[[Array, Array], Array]


def search(
    kept: Array, most: int, n_wanted: int, least: int, evaluate: Evaluate, pool: Pool, size: int
) -> Array:
    """Give the `size` final results of each case, or NaN if no number of points was enough.

    `kept` has a 1 for each of a case's directions that counts, and those are at most `most`.
    """
    ranks, n_cases = kept.sum(axis=1), kept.length(0)
    rounds = [FIRST_POINTS * GROWTH**i for i in range(MAX_POINTS.bit_length())]
    counts = np.array([n // FIRST_POINTS for n in rounds if least <= n <= MAX_POINTS])

    def attempt(cases: Array, n_batches: Array) -> Array:
        def batches(items: Array) -> Array:
            own = take(cases, whole_quotient(items, n_batches))
            points, logs = _points(take(kept, own), items % n_batches, n_batches, most)
            found = np.concatenate([evaluate(own, points), logs[None]])
            return found.swapaxes(1, 2).reshape(len(found) * FIRST_POINTS, -1)

        found = in_pieces(cases.length(0) * n_batches, batches, FIRST_POINTS * min(most, 8))
        n_results = len(found) // FIRST_POINTS
        found = reshaped(found, [n_results, N_PARTS, _EACH, cases.length(0), n_batches])
        found = reshaped(
            found.transpose(0, 3, 1, 2, 4), [n_results, cases.length(0), N_PARTS, _EACH * n_batches]
        )
        weights = np.exp(found[-1])
        logs = found[-1] - np.log(N_PARTS * weights.sum(axis=2, keepdims=True))
        tolerance = np.where(take(ranks, cases) <= FEW_DIRECTIONS, TOLERANCE, WIDE_TOLERANCE)
        done = _errors(found[:-1], np.exp(logs), n_wanted) <= tolerance
        flat = [cases.length(0), FIRST_POINTS * n_batches]
        results = pool(reshaped(found[:-1], [n_results - 1, *flat]), reshaped(logs, flat))
        # What has no value will have none with more points.
        done = done | np.isnan(results[0])
        return np.concatenate([np.where(done, results, np.nan), done[None]])

    def step(number: Array, state: Array) -> Array:
        n_batches = take(counts, number)
        limit = np.where(n_batches * _EACH <= MOST_SHARED, N_SOBOL, FEW_DIRECTIONS)
        pending = where_true((state[-1] != 1) & (ranks <= limit))
        found = in_pieces(
            pending.length(0),
            lambda some: attempt(take(pending, some), n_batches),
            n_batches * FIRST_POINTS * size,
        )
        return scattered(state, pending, found, "none")

    return loop(
        ranks.op("Identity", len(counts), shape=()), step, filled([size + 1, n_cases], np.nan)
    )[:-1]


def _errors(results: Array, weights: Array, n_wanted: int) -> Array:
    """Give `search._errors`, from arrays whose last axes are the case, the part and the point."""

    def spread(parts: Array) -> Array:
        apart = parts - parts.sum(axis=-1, keepdims=True) / N_PARTS
        return np.sqrt(np.square(apart).sum(axis=-1) / (N_PARTS - 1))

    defined, n_outputs = ~np.isnan(results[0]), len(results) - 2 * n_wanted
    terms = np.where(defined, np.exp(results[:n_outputs]) * weights, 0.0)
    total = np.maximum(terms.sum(axis=(0, 2, 3)), 1e-300)
    spreads = [spread(terms.sum(axis=3)) / total]
    if n_wanted:
        weights, both = terms[0] / total[:, None, None], np.where(defined, results[n_outputs:], 0.0)
        mean = (weights * both[:n_wanted]).sum(axis=(2, 3))
        apart = both[:n_wanted] - mean[..., None, None]
        squares = (weights * (np.square(apart) + np.square(both[n_wanted:]))).sum(axis=3)
        variances = np.maximum(squares.sum(axis=2) + np.square(1e-9 * mean), 1e-300)
        spreads.append(spread((weights * apart).sum(axis=3)) / np.sqrt(variances))
        spreads.append(spread(squares) / variances / 2)
    return SURE * np.sqrt(N_PARTS) * np.concatenate(spreads).max(axis=0)


def _points(kept: Array, batches: Array, n_batches: Array, most: int) -> tuple[Array, Array]:
    """Give one batch of each case's `checked_rule`: its points, and the logs of their weights.

    The points have the shape (n_cases, n_directions, n_points), with the parts one after another.
    """
    ranks = kept.sum(axis=1)
    parts, steps = np.divmod(np.arange(FIRST_POINTS), _EACH)
    along = (batches[:, None] * FIRST_POINTS + (steps * N_PARTS + parts + 0.5)) / (
        n_batches * FIRST_POINTS
    )
    uniforms = along[:, None]
    if most > 1:
        tables, origins = _tables(min(most, N_SOBOL))
        origin = take(origins, np.minimum(ranks, len(origins) - 1)) * (
            n_batches * _EACH > MOST_SHARED
        )
        lines = origin[:, None] + np.maximum(np.cumsum(kept, axis=1) - 1, 0)
        digits = batches % _BASE, whole_quotient(batches, _BASE)
        low, high = (
            take(table, lines * _BASE + d[:, None]) for table, d in zip(tables[1:], digits)
        )
        whole = take(tables[0], lines) ^ (low ^ high)[..., None]
        sobol = whole.reshape(0, kept.shape[1], FIRST_POINTS) * _UNIT + EDGE
        uniforms = np.where((ranks > 1)[:, None, None], sobol, uniforms)
    standard = quantile(uniforms) * kept[..., None]
    widths: Array = rule_width(np.maximum(ranks, 1)[:, None])
    logs = (1 - np.square(widths)) * np.square(standard).sum(axis=1) / 2
    return widths[..., None] * standard, logs


def _tables(n_dimensions: int) -> tuple[list[np.ndarray], np.ndarray]:
    """Give the points for each digit, with a line for each coordinate of each sequence.

    Long rules have a sequence for each number of dimensions. Also gives where each of those begins.
    """
    own = range(2, min(n_dimensions, FEW_DIRECTIONS) + 1)
    sizes = [(MOST_SHARED, n_dimensions), *((MAX_POINTS // N_PARTS, n) for n in own)]
    tables: list[list[np.ndarray]] = [[], [], []]
    for length, n in sizes:
        places = [np.arange(_EACH), *(np.arange(_BASE) * _EACH * x % length for x in (1, _BASE))]
        by_part = [
            even_uniforms(length, n, part)[np.concatenate(places)] for part in range(N_PARTS)
        ]
        whole = ((np.array(by_part) - EDGE) / _UNIT).round().astype(np.int32).transpose(2, 0, 1)
        first, low, high = np.split(whole, [_EACH, _EACH + _BASE], axis=2)
        tables[0].append(first)
        for table, some in zip(tables[1:], (low, high)):
            table.append((some ^ first[..., :1]).swapaxes(1, 2).reshape(-1, N_PARTS))
    starts = np.cumsum([n for _, n in sizes])[:-1]
    return [np.concatenate(table) for table in tables], np.array([0, 0, *starts])
