"""What a regression remembers of earlier rows: the moments of their designs, state by state.

A parabola around the last estimate would forget a batch that had only one state, since such rows
hardly curve the likelihood there. Moments add up in any order. Normal rows with those moments then
stand in for the real ones, and a slope makes up for the difference at the last estimate.

For a measurement, the last column of the design holds its value, and then nothing is lost.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import scipy.sparse

from skbk._network.kinds.group import Record, Score
from skbk._network.kinds.links import Inputs, Layout, factor_logs

#: Past this many covariances, a regression is remembered by a parabola.
MAX_COVARIANCES = 2**18
#: The fewest pairs of opposite rows that stand in for each state.
_N_PAIRS = 64


@dataclass(frozen=True)
class DesignMoments:
    """The weight of some rows, and the mean and covariance of their designs, for each state."""

    rows: np.ndarray
    mean: np.ndarray
    covariance: np.ndarray

    def __add__(self, other: "DesignMoments") -> "DesignMoments":
        rows, gap = self.rows + other.rows, other.mean - self.mean
        share = np.divide(other.rows, rows, out=np.zeros_like(rows), where=rows > 0)[:, None, None]
        own = self.covariance + share * gap[:, :, None] * gap[:, None]
        covariance = (1 - share) * own + share * other.covariance
        return DesignMoments(rows, self.mean + share[:, 0] * gap, covariance)


def moments_of(
    designs: Iterable[tuple[np.ndarray, np.ndarray]], shape: tuple[int, int]
) -> DesignMoments:
    """Sum up designs, each with a weight for every state and case, as moments of this shape."""
    rows, means, covariances = np.zeros(shape[0]), np.zeros(shape), np.zeros((*shape, shape[1]))
    for design, flows in designs:
        dense = (
            scipy.sparse.csr_array(design).toarray() if scipy.sparse.issparse(design) else design
        )
        for state in np.flatnonzero(flows.sum(axis=1) > 0):
            used = flows[state] > 0
            weights, before = flows[state, used], rows[state]
            rows[state] += weights.sum()
            shift = weights @ (dense[used] - means[state]) / rows[state]
            means[state] += shift
            apart = dense[used] - means[state]
            squares = before * (covariances[state] + np.outer(shift, shift))
            covariances[state] = (squares + (apart.T * weights) @ apart) / rows[state]
    return DesignMoments(rows, means, covariances)


def stand_ins(record: Record, layout: Layout) -> Score:
    """Give the log-likelihood of rows with these moments, as a function of the flattened values."""
    designs = []
    for mean, covariance in zip(record["mean"], record["covariance"]):
        sds = np.sqrt(np.maximum(np.diag(covariance), 0))
        unit = np.where(sds > 0, sds, 1)
        variances, axes = np.linalg.eigh(covariance / unit / unit[:, None])
        # Rounding can turn the axes, but not this symmetric root.
        root = axes * np.sqrt(np.where(variances > 1e-10, variances, 0)) @ axes.T
        size = max(_N_PAIRS, len(root))
        noise = np.linalg.qr(np.random.default_rng(0).normal(size=(size, len(root))))[0]
        apart = np.sqrt(size) * noise @ root * sds
        designs.append(np.vstack([mean + apart, mean - apart]))
    sizes = np.array([len(design) for design in designs])
    flows = np.diag(record["rows"] / sizes).repeat(sizes, axis=1)
    inputs, tilt = Inputs(np.vstack(designs)), record.get("slope", np.zeros(np.prod(layout.shape)))
    if layout.measured:
        value, ones = inputs.design[None, :, -1].copy(), np.ones((1, sizes.sum()))
        inputs.design[:, -1] = 0
        inputs = inputs._replace(response=np.array([value, 0 * ones, ones]))

    def score(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        logs, pull = factor_logs(layout, inputs, values)
        return (logs * flows).sum(axis=(1, 2)) + values @ tilt, pull(flows[None]) + tilt

    return score
