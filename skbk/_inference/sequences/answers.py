"""Filtering, smoothing and best paths, from a template whose tables all have values."""

import copy

import numpy as np
from scipy.special import logsumexp

from skbk._circuit import chains, compiled
from skbk._inference.inference import Inference, given_tables
from skbk._inference.sequences.factors import Factors
from skbk._inference.sequences.passes import Likelihood, LogPass, shares
from skbk._inference.sequences.steps import Steps
from skbk._network import DynamicNetwork


class ImpossibleStepError(ValueError):
    """The first step that cannot follow those before it. Its argument is its position."""


class Answers:
    """Answers about the variables `asked`, jointly, with a row for every step."""

    def __init__(self, template: DynamicNetwork, steps: Steps, asked: tuple[str, ...] = ()) -> None:
        self.asked, self.lengths = asked, steps.lengths
        self.factors = factors = Factors(template, steps, asked)
        self.axes = factors.layout.static | factors.layout.state
        self.values = factors.known_values(given_tables(template.slices))
        for piece in factors.compiled:
            # A member's values are taken from itself, since it may be tied to one of the roots.
            structure = copy.copy(piece.structure)
            structure.leaders = {name: name for name in piece.members}
            inference = Inference(template.slices, structure)
            circuit = compiled(structure, piece.query).with_tables(inference.tables)
            piece.store(inference.run(circuit, piece.evidence, strict=True).logs, self.values)

    def log_likelihoods(self) -> np.ndarray:
        """Give the log-probability of each sequence."""
        return Likelihood(self.factors, self.values).totals[:, 0]

    def log_filtered(self) -> np.ndarray:
        """Give the log-posterior given each step and those before, an axis for each variable."""
        ran = self.forward()
        so_far = _running_sums(ran.totals - ran.totals.max(axis=1, keepdims=True), self.lengths)
        so_far -= logsumexp(so_far, axis=1, keepdims=True)
        joint, others = self._by_variable(ran.beliefs + so_far[:, :, None], self.axes)
        return logsumexp(joint, axis=others) if others else joint

    def log_final(self) -> np.ndarray:
        """Give the log-posterior of static variables for each sequence, given all of it."""
        ran = Likelihood(self.factors, self.values)
        if ran.totals.min() == -np.inf:
            self.forward()
        joint, others = self._by_variable(ran.logs - ran.totals, self.factors.layout.static)
        return logsumexp(joint, axis=others) if others else joint

    def smoothed(self) -> np.ndarray:
        """Give the posterior given the whole sequence, with an axis for each variable."""
        ran = self.forward()
        weights = shares(ran.logs, logsumexp(ran.logs, axis=1))
        posteriors, moved = np.zeros_like(ran.beliefs), np.zeros_like(ran.tables.move)
        ran.backward(weights, np.arange(len(posteriors)), posteriors, moved)
        joint, others = self._by_variable(posteriors, self.axes)
        return joint.sum(axis=others)

    def best_path(self) -> dict[str, np.ndarray]:
        """Give the states of all the axes, in the combination that is most probable as a whole."""
        ran, factors = self.forward(maximize=True), self.factors
        last = ran.beliefs[factors.bounds[1:] - 1].max(axis=2)
        static, path = (ran.logs + last).argmax(axis=1), np.empty(len(ran.beliefs), np.int64)
        chains.trace_back(factors.bounds, factors.moves, ran.tables.move, ran.beliefs, static, path)
        joint = static.repeat(self.lengths) * factors.n_states + path
        return dict(zip(self.axes, np.unravel_index(joint, [*self.axes.values(), 1])))

    def forward(self, maximize: bool = False) -> LogPass:
        """Run forwards, and refuse an impossible sequence."""
        ran = LogPass(self.factors, self.values, maximize=maximize)
        if (ran.logs.max(axis=1) == -np.inf).any():
            dead = _running_sums(ran.totals, self.lengths).max(axis=1) == -np.inf
            raise ImpossibleStepError(int(dead.argmax()))
        return ran

    def _by_variable(
        self, joint: np.ndarray, axes: dict[str, int]
    ) -> tuple[np.ndarray, tuple[int, ...]]:
        """Give each axis a dimension, the asked ones first, and list the other dimensions."""
        places = [1 + list(axes).index(name) for name in self.asked]
        joint = joint.reshape(len(joint), *axes.values())
        joint = np.moveaxis(joint, places, range(1, len(places) + 1))
        return joint, tuple(range(len(places) + 1, joint.ndim))


def _running_sums(logs: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Add up along each sequence. Those of one length go together, and none affects another."""
    sums, starts = np.empty_like(logs), np.cumsum(lengths) - lengths
    for length in np.unique(lengths):
        rows = starts[lengths == length, None] + np.arange(length)
        sums[rows] = logs[rows].cumsum(axis=1)
    return sums
