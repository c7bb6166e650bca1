"""An additive target's prediction without each cell of a full row, one term at a time.

Emptying one cell changes only the terms of the sum that read it. Its distribution given the other
cells involves only its neighbours in the copula. So no row is copied, and the work for a finding
does not grow with the number of columns.
"""

from collections.abc import Iterator
from typing import NamedTuple, cast

import numpy as np
import scipy.sparse
from scipy.special import softmax

from skbk._inference.evidence import Evidence
from skbk._inference.hybrid.rules import balanced_rule
from skbk._inference.hybrid.search import log_sum
from skbk._inference.inference import Inference
from skbk._network import Additive, Family, Network
from skbk._network.kinds.copula import Copula
from skbk._network.kinds.links import link_logs
from skbk._network.kinds.reading import MAX_COMBINATIONS

#: The sums that are in memory at once.
_MAX_CELLS = 2**17


class LoneGaps(NamedTuple):
    """An additive target whose numeric parents form a Gaussian copula.

    Attributes
    ----------
    copulas : dict of str to Copula
        The columns of the copula.
    shares : dict of str to tuple of float
        The distribution of each discrete parent whose gaps are simply summed out.
    """

    network: Network
    family: Family
    additive: Additive
    copulas: dict[str, Copula]
    shares: dict[str, tuple[float, ...]]

    @classmethod
    def of(cls, inference: Inference, evidence: Evidence, target: str) -> "LoneGaps | None":
        """Prepare, if the network has that form. The evidence must not hold the target."""
        network, structure = inference.network, inference.structure
        additive, family = cast(Additive, network[target].knowledge), network.family(target)
        if not additive.is_only_terms or network.constraints or evidence.soft:
            return None
        if len(structure.relevant([target, *evidence.names])) > len(evidence.names) + 1:
            return None
        kinds = {name: network[name].knowledge for name in evidence.names}
        copulas = {name: cast(Copula, kind) for name, kind in kinds.items() if kind.is_in_copula}
        for name in kinds:
            scales = copulas[name].scales if name in copulas else ()
            own = [copulas[p].scales[-1] if p in copulas else None for p in network[name].parents]
            if own != list(scales[:-1]):
                return None
        if network.decisions or (copulas and not network.n_points):
            return None
        summed = set(structure.independent)
        if additive.measured:
            # The noise that such a gap adds leaves out its pairs.
            summed -= {family.parents[i].name for pair in additive.pairs for i in pair}
        shares = {
            name: found
            for name, found in family.inputs
            if found and name in summed and len(found) <= MAX_COMBINATIONS
        }
        return cls(network, family, additive, copulas, shares)

    def predictions(
        self, evidence: Evidence, classes: tuple[int, ...]
    ) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Yield the position of a finding, some rows, and what they predict without it.

        That is the log-posterior among the `classes`, or with none the mean. Rows that have a gap
        already are left out, since their gaps move together.
        """
        places = {name: place for place, name in enumerate(evidence.names)}
        table = np.vstack([np.where(evidence.codes < 0, np.nan, evidence.codes), evidence.values])
        parents = [places[v.name] for v in self.family.parents]
        linked = [places[name] for name in self.copulas]
        rows = np.flatnonzero(~np.isnan(table[parents + linked]).any(axis=0))
        if not (len(rows) and parents):
            return
        values, terms = table[parents][:, rows], self.additive.terms(self.family)
        sums, normals = terms.whole(values), self._given_the_rest(table[linked][:, rows])
        for i, name in enumerate(v.name for v in self.family.parents):
            if name in self.copulas:
                rule = balanced_rule(self.network.n_points, 1)
                points, weights = rule.points[:, 0], softmax(rule.log_weights)
            elif name in self.shares:
                points = np.flatnonzero(self.shares[name])
                weights = np.take(self.shares[name], points)
            else:
                continue
            size = max(_MAX_CELLS // (len(points) * sums.shape[1]), 1)
            for piece in (slice(first, first + size) for first in range(0, len(rows), size)):
                tried = np.broadcast_to(points, (len(rows[piece]), len(points)))
                if name in self.copulas:
                    means, sd = normals[name]
                    tried = self.copulas[name].scales[-1].inverse(means[piece, None] + sd * tried)
                moved = sums[piece, None] + terms.changes(i, values[:, piece], tried)
                if classes:
                    yield places[name], rows[piece], self._log_posterior(moved, weights, classes)
                else:
                    yield places[name], rows[piece], self._mean(moved, weights, name in self.shares)

    def _given_the_rest(self, lines: np.ndarray) -> dict[str, tuple[np.ndarray, float]]:
        """Give the means and the sd of each column's score, given the others in its row."""
        if not self.copulas:
            return {}
        number = {name: i for i, name in enumerate(self.copulas)}
        entries = [
            (weight / copula.sd, number[name], number[member])
            for name, copula in self.copulas.items()
            for weight, member in zip(
                (1, *-copula.coefficients), (name, *self.network[name].parents)
            )
        ]
        weights, *where = zip(*entries)
        # This turns the scores into independent standard normal residuals.
        root = scipy.sparse.csr_array((weights, tuple(where)))
        scores = np.array([c.scales[-1](line) for c, line in zip(self.copulas.values(), lines)])
        precisions = np.bincount(where[1], np.square(weights))
        means = scores - root.T @ (root @ scores) / precisions[:, None]
        return dict(zip(self.copulas, zip(means, precisions**-0.5)))

    def _log_posterior(
        self, sums: np.ndarray, weights: np.ndarray, classes: tuple[int, ...]
    ) -> np.ndarray:
        """Average over the points, from sums of shape (n_rows, n_points, n_sums)."""
        order = self.additive.directions[-1] * self.additive.ordinal
        logs = link_logs(sums.reshape(-1, sums.shape[-1]).T, order)[list(classes)]
        logs = log_sum(logs.reshape(len(classes), *sums.shape[:2]) + np.log(weights), axis=2)
        return logs - log_sum(logs, axis=0)

    def _mean(self, sums: np.ndarray, weights: np.ndarray, as_noise: bool) -> np.ndarray:
        """Average a measurement. As in `Regression.normal`, an empty state adds to its noise."""
        means, sd = sums[..., 0], self.additive.standing(self.family)[-1]
        if not as_noise:
            return self.additive.warp.moments(means, sd)[0] @ weights
        mean = means @ weights
        spread = np.sqrt(np.square(means - mean[:, None]) @ weights)
        return self.additive.warp.moments(mean, np.hypot(sd, spread))[0]
