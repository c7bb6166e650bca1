"""Neural networks as factors of each row. Tied variables go through theirs as one batch."""

import itertools
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from skbk._layers.lanes import LANES
from skbk._layers.noise import jitter
from skbk._network.content import frozen
from skbk._network.kinds.group import Densities, DensityGroup, Pull, Record, Score, Use
from skbk._network.kinds.knowledge import Knowledge, Prior
from skbk._network.kinds.neural_weights import UNIT, Coordinates

#: The most numbers in any layer at once. More rows go in pieces, which the backward pass runs anew.
_MAX_UNITS = 2**19
#: The pieces of the rows, each of which is one random probe of the information.
_N_PROBES = 32


class NeuralGroup(DensityGroup):
    """Neural kinds. Their numbers are the weights of their layers.

    Attributes
    ----------
    rng : Generator or None
        While it is set, outputs drop out.
    noises : sequence of float
        The sd of what it then adds to each member's standardised inputs.
    """

    rng: np.random.Generator | None = None
    noises: Sequence[float] = ()

    def _starts(self) -> list[np.ndarray]:
        return [np.zeros(knowledge.stack.size) for knowledge, _ in self.members]

    @cached_property
    def _centre(self) -> np.ndarray:
        return np.concatenate([k.values if k.given else k.stack.neutral() for k, _ in self.members])

    @cached_property
    def _coordinates(self) -> list[Coordinates]:
        return [Coordinates(k.stack, [n for n in k.sizes if n]) for k, _ in self.members]

    def _mapped(self, method: Callable[..., np.ndarray], vectors: np.ndarray) -> np.ndarray:
        """Apply a method of each member's coordinates to its part of each vector."""
        found = np.empty_like(vectors)
        for out, vector in zip(*np.atleast_2d(found, vectors)):
            for coordinates, span in zip(self._coordinates, self.spans):
                out[span] = method(coordinates, vector[span])
        return found

    def numbers(self, weights: np.ndarray) -> tuple[np.ndarray, Pull]:
        moves = self._mapped(Coordinates.moves, weights)
        return self._centre + moves, lambda slope: self._mapped(Coordinates.pull, slope)

    def given_numbers(self) -> np.ndarray:
        return self._centre

    def first_weights(self, earlier: Sequence[Any], rng: np.random.Generator) -> np.ndarray:
        """Give each member the values of its `earlier` self or its own, or else random ones."""
        kinds = [before or member.knowledge for before, member in zip(earlier, self.members)]
        values = [k.values if k.given else k.stack.start(rng) for k in kinds]
        return self._mapped(Coordinates.weights, np.concatenate(values) - self._centre)

    def with_numbers(self, numbers: np.ndarray) -> list[Knowledge]:
        return [k.replace(values=frozen(numbers[s])) for (k, _), s in zip(self.members, self.spans)]

    def estimates(self, weights: np.ndarray) -> list[Knowledge]:
        return self.with_numbers(self.numbers(weights)[0])

    def log_prior(self, prior: Prior) -> list[Score]:
        precisions = [np.full(k.stack.size, k.penalty * UNIT**2) for k, _ in self.members]
        pull = -np.concatenate(precisions)

        def score(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            slope = pull * weights
            return np.einsum("cw,cw->c", slope, weights) / 2, slope

        return [score]

    def curvature(
        self, score: Score, weights: np.ndarray, counts: np.ndarray
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        # It changes too quickly to be worth measuring.
        return [(np.arange(len(weights))[:, None], np.ones((len(weights), 1, 1)))]

    def densities(self, uses: Sequence[Use]) -> Densities:
        batches = []
        for member, (knowledge, _) in enumerate(self.members):
            if tied := [use for use in uses if use.member == member]:
                inputs = knowledge.standardised(np.concatenate([use.values for use in tied]))
                batches.append((member, inputs, [use.lines for use in tied]))

        def add(numbers: np.ndarray, out: np.ndarray) -> Pull:
            pulls = []
            for chain in range(len(numbers)):
                for member, inputs, lines in batches:
                    knowledge, span = self.members[member].knowledge, self.spans[member]
                    if self.rng is not None and (sd := self.noises[member]):
                        inputs = inputs + jitter(inputs.shape, sd, self.rng)
                    logs, pull_logs = _logs(knowledge, numbers[chain, span], inputs, self.rng)
                    for part, of_use in zip(lines, logs.reshape(len(lines), out.shape[-1], -1)):
                        out[chain, part] += of_use.T
                    pulls.append((chain, span, lines, pull_logs))

            def pull(flows: np.ndarray) -> np.ndarray:
                slope = np.zeros_like(numbers)
                for chain, span, lines, pull_logs in pulls:
                    own = flows[chain % len(flows)]
                    slope[chain, span] = pull_logs(np.concatenate([own[p].T for p in lines]))
                return slope

            return pull

        return add

    def summed_up(
        self,
        member: int,
        numbers: np.ndarray,
        values: Sequence[np.ndarray],
        sample_weight: np.ndarray,
        earlier: Record | None,
        rng: np.random.Generator,
    ) -> Record:
        """Remember the `values` of each tied node as a parabola around one member's `numbers`.

        Its curvature is the diagonal of the Fisher information, as in Kirkpatrick et al. (2017).
        Noise on the logits that has their information as its covariance is carried back to the
        weights, and squared.
        """
        knowledge = self.members[member].knowledge
        curvature, n_rows = np.zeros(len(numbers)), len(sample_weight)
        pieces = _pieces(knowledge, n_rows, -(-n_rows * len(values) // _N_PROBES))
        for inputs, rows in itertools.product(map(knowledge.standardised, values), pieces):
            logs, pull = _logs(knowledge, numbers, inputs[rows], None)
            # The discrete parents' states are taken as equally frequent.
            shares = sample_weight[rows, None] * knowledge.sizes[-1] / logs.shape[1]
            curvature += pull(np.sqrt(shares * np.exp(logs)) * rng.normal(size=logs.shape)) ** 2
        sums = {"curvature": curvature, "rows": np.array(len(values) * sample_weight.sum())}
        return {"centre": numbers} | {k: v + (earlier or {}).get(k, 0) for k, v in sums.items()}

    def _recalled(self, member: int, record: Record) -> Score:
        # At the peak, the rows' slope is what balances the prior's.
        coordinates, penalty = self._coordinates[member], self.members[member].knowledge.penalty
        weights = coordinates.weights(record["centre"] - self._centre[self.spans[member]])
        slope = coordinates.push(penalty * UNIT**2 * weights)
        return super()._recalled(member, record | {"slope": slope})


def _pieces(knowledge: Any, n_rows: int, most: int) -> list[slice]:
    size = max(min(_MAX_UNITS // knowledge.stack.width, most + LANES - 1) // LANES, 1) * LANES
    return [slice(first, first + size) for first in range(0, n_rows, size)]


def _logs(
    knowledge: Any, numbers: np.ndarray, inputs: np.ndarray, rng: np.random.Generator | None
) -> tuple[np.ndarray, Pull]:
    """Give the log-probabilities, of shape (n_rows, n_entries), and the backward pass."""
    if len(pieces := _pieces(knowledge, len(inputs), len(inputs))) > 1:
        seeds = [None] * len(pieces) if rng is None else rng.integers(2**63, size=len(pieces))

        def piece(i: int) -> tuple[np.ndarray, Pull]:
            noise = None if rng is None else np.random.default_rng(seeds[i])
            return _logs(knowledge, numbers, inputs[pieces[i]], noise)

        def pull_pieces(flows: np.ndarray) -> np.ndarray:
            pulled = (piece(i)[1](flows[rows]) for i, rows in enumerate(pieces))
            return sum(pulled, np.zeros(len(numbers)))

        return np.concatenate([piece(i)[0] for i in range(len(pieces))]), pull_pieces
    outputs, pull_outputs = knowledge.stack(numbers, inputs, rng)
    # NumPy is slow along a short last axis, so the states come first.
    logits = outputs.reshape(-1, knowledge.sizes[-1]).T.copy()
    logits -= logits.max(axis=0)
    powers = np.exp(logits)
    sums = powers.sum(axis=0)

    def pull(flows: np.ndarray) -> np.ndarray:
        slope = flows.reshape(-1, len(logits)).T.copy()
        slope -= powers * (slope.sum(axis=0) / sums)
        return pull_outputs(slope.T.reshape(outputs.shape))

    return (logits - np.log(sums)).T.reshape(outputs.shape), pull
