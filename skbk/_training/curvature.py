"""The one measure of curvature: the information that the rows would hold if nothing were hidden.

It is the Hessian of the objective with the expected statistics taken as certain, so it falls into
a block for each node. Its inverse square root gives coordinates in which every weight has a
standard error of about one. The optimiser steps and stops in those, the sampler moves in them, and
`partial_fit` remembers a batch by the same curvature.
"""

from typing import Any

import numpy as np
import scipy.sparse

from skbk._network.kinds.effects import MAX_DENSE
from skbk._training.likelihood import Statistics
from skbk._training.objective import Objective

#: No weight is taken to be less certain than a standard error of 10, or one that neither
#: rows nor prior inform would get an infinite step.
_LEAST_CURVATURE = 0.01
#: Below this share of a block's greatest curvature, a direction changes nothing at all.
_FLAT = 1e-7


def whitening(
    objective: Objective,
    weights: np.ndarray,
    statistics: Statistics,
    free: np.ndarray | None = None,
    least: float | None = None,
    drop_flat: bool = False,
) -> np.ndarray:
    """Give a matrix whose columns are steps of one standard error in the `free` weights."""
    least = _LEAST_CURVATURE if least is None else least
    free = np.ones(len(weights), dtype=bool) if free is None else free
    scores: dict[int, Any] = dict(statistics.scores)
    for i, (group, _, part, _, _) in enumerate(objective.parameters.parts):
        if i in scores and free[part].any():
            scores[i] = group.near(scores[i], weights[part])
    surrogate = objective.surrogate(statistics._replace(scores=scores))
    counts = total_counts(objective, statistics)
    entries, rows, columns, n_columns = [np.zeros(0)], [np.zeros(0, int)], [np.zeros(0, int)], 0
    for i, (group, _, part, numbers, _) in enumerate(objective.parameters.parts):
        blocks = (
            group.curvature(surrogate.only(i), weights[part], counts[numbers])
            if free[part].any()
            else ()
        )
        for positions, matrices in blocks:
            kept = free[part][positions[:, 0]]
            positions, matrices = part.start + positions[kept], np.nan_to_num(matrices[kept])
            size = positions.shape[1]
            values, vectors = np.linalg.eigh(matrices) if size > 1 else (matrices[:, 0], 1.0)
            # Away from a peak, the objective may curve the wrong way.
            values = np.abs(values)
            steps = vectors / np.sqrt(values + least)[:, None]
            useful = values >= drop_flat * _FLAT * values.max(axis=1, keepdims=True)
            block, direction = np.nonzero(useful)
            entries.append(steps[block, :, direction].ravel())
            rows.append(positions[block].ravel())
            columns.append(np.arange(n_columns, n_columns := n_columns + len(block)).repeat(size))
    places = np.concatenate(rows), np.concatenate(columns)
    shape = len(weights), n_columns
    if len(weights) * n_columns > MAX_DENSE:
        return scipy.sparse.coo_array((np.concatenate(entries), places), shape).tocsc()
    matrix = np.zeros(shape)
    matrix[places] = np.concatenate(entries)
    return matrix


def total_counts(objective: Objective, statistics: Statistics) -> np.ndarray:
    """Add the imagined rows to the real ones, for every number; those of densities have none."""
    counts = np.zeros(objective.parameters.n_numbers)
    counts[: len(statistics.counts)] = objective.imagined.counts + statistics.counts
    return counts
