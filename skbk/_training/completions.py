"""A block's factor as a function of the learned numbers.

The integral at one set of numbers leaves each case with weighted points that complete it. At other
numbers the same points serve, each weighed by how much likelier it has become. At the first set,
this gives the integral and, by Fisher's identity, its gradient. Since the points have exactly the
right means and covariances, both are exact wherever the block is linear-Gaussian.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np
import scipy.sparse

from skbk._compiler import Block
from skbk._inference.evidence import Evidence
from skbk._inference.hybrid.cases import Cases
from skbk._inference.hybrid.integral import Integral
from skbk._inference.hybrid.members import Members, Reader
from skbk._inference.hybrid.points import Points, place
from skbk._inference.hybrid.rules import SINGLE, balanced_rule
from skbk._network.kinds.group import DensityGroup, Use, Weighted, consecutive
from skbk._network.kinds.runs import log_sums
from skbk._training.parameters import Parameters

#: The points of a case for each discrete factor, and for each sharper one: a density or a
#: threshold. A row's error is then far below what tells rows apart, and averages out over them.
POINTS_FOR_SMOOTH, POINTS_FOR_SHARP, MOST_POINTS = 16, 64, 256
#: A lone row stands for all, as that of the constraints does, so its error does not average out.
_POINTS_FOR_LONE = 2**11

#: From the gradient by a block's lines to that by the numbers, and to the flows of its densities.
Pull = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


class Completions:
    """The points of one block in some rows, placed for the numbers `anchor`."""

    def __init__(
        self, parameters: Parameters, block: Block, evidence: Evidence, anchor: np.ndarray
    ) -> None:
        self.parameters, leaders = parameters, parameters.structure.leaders
        network = parameters.with_numbers(anchor, block.axes)
        integral = Integral(network, block)
        members, table = integral.members, integral.members.table(evidence)
        readers = (*members.continuous, *members.discrete)
        learned = [r for r in readers if leaders[r.family.name] in parameters.places]
        #: Whether the points would lie elsewhere for other numbers.
        self.moves = any(reader.continuous for reader in learned)
        self.shape = (math.prod(block.shape), evidence.n_rows)
        columns, found = [reader.column for reader in learned], []
        for cases, rows, entries in integral.batches(table, whole=True):
            drawn = (cases.parts.straight | cases.parts.derived)[:, columns]
            used = drawn | cases.parts.factor[:, columns]
            for points in _points(integral, cases, columns, evidence.n_rows == 1):
                at, n_points = points.cases, points.logs.shape[1]
                offsets = cases.logs[at] + integral.unread(cases.table[at])
                logs = points.logs + offsets[:, None, None]
                logs = np.broadcast_to(logs, (len(at), n_points, entries.shape[1]))
                masks = (mask[at].repeat(n_points, axis=0) for mask in (used, drawn))
                of_points = (array.reshape(-1, array.shape[-1]) for array in (points.table, logs))
                found.append(
                    (*of_points, *masks, rows[at], entries[at], np.full(len(at), n_points))
                )
        table, logs, used, drawn, self._rows, entries, self._counts = map(
            np.concatenate, zip(*found)
        )
        self._entries, self._logs = entries.T, np.maximum(logs.T, -1e300)
        # What a case does not use may be empty. Only a discrete input's gap is read as such.
        inputs = {members.columns[name] for r in learned for name, _ in r.family.inputs}
        others = [j for j in np.flatnonzero(np.isnan(table).any(axis=0)) if j not in inputs]
        table[:, others] = np.nan_to_num(table[:, others])
        self._lay_out(members, learned, table, used)
        if drawn.any():
            picks = self._picks(members, learned, table, drawn)
            self._logs = self._logs - self._densities(anchor[None], picks)[0][0]

    def _lay_out(
        self, members: Members, learned: list[Reader], table: np.ndarray, used: np.ndarray
    ) -> None:
        """Prepare the learned densities at all points, and the choice among their lines."""
        parameters = self.parameters
        self._lines = consecutive(math.prod(reader.family.shape) for reader in learned)
        self._uses: dict[int, list[Use]] = {}
        for reader, lines in zip(learned, self._lines):
            part, member = parameters.places[parameters.structure.leaders[reader.family.name]]
            family = reader.family._replace(n_points=POINTS_FOR_SMOOTH)
            self._uses.setdefault(part, []).append(
                Use(member, family, table[:, reader.read], lines)
            )
        groups = {i: parameters.parts[i].group for i in self._uses}
        self._adds = {
            i: g.densities(self._uses[i]) for i, g in groups.items() if isinstance(g, DensityGroup)
        }
        self._used = self._picks(members, learned, table, used)
        self._back = self._used.T

    def _picks(
        self, members: Members, learned: list[Reader], table: np.ndarray, mask: np.ndarray
    ) -> scipy.sparse.csr_array:
        """Give the matrix that adds up, for each output state and point, the lines that count."""
        n_outputs, n_points = self._logs.shape
        lines = np.zeros((n_outputs, n_points, len(learned)), dtype=np.int64)
        for i, reader in enumerate(learned):
            states: np.ndarray | int = 0
            if reader is members.output:
                states = np.arange(n_outputs)[:, None]
            elif not reader.continuous:
                states = table[:, reader.column].astype(int)
            n_states = len(reader.family.child.states) or 1
            lines[..., i] = self._lines[i].start + reader.cells(table) * n_states + states
        columns = (lines * n_points + np.arange(n_points)[:, None])[:, mask].ravel()
        starts = np.append(0, np.tile(mask.sum(axis=1), n_outputs).cumsum())
        shape = n_outputs * n_points, (self._lines[-1].stop if learned else 0) * n_points
        return scipy.sparse.csr_array((np.ones(len(columns)), columns, starts), shape)

    def _densities(
        self, numbers: np.ndarray, picks: scipy.sparse.csr_array
    ) -> tuple[np.ndarray, dict[int, Callable[[np.ndarray], np.ndarray]]]:
        parts, n_points = self.parameters.parts, self._logs.shape[1]
        lines = np.zeros((len(numbers), picks.shape[1] // n_points, n_points))
        pulls = {i: add(numbers[:, parts[i].numbers], lines) for i, add in self._adds.items()}
        sums = np.array([picks @ chain.ravel() for chain in lines])
        return sums.reshape(len(numbers), *self._logs.shape), pulls

    def __call__(self, numbers: np.ndarray) -> tuple[np.ndarray, Pull]:
        """Give the logs, of shape (n_chains, n_entries, n_rows)."""
        terms, pulls = self._densities(numbers, self._used)
        sums, spread = log_sums(terms, self._logs, self._counts)
        logs = np.full((len(numbers), *self.shape), -np.inf)
        logs[:, self._entries, self._rows] = sums

        def pull(flows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            by_point = spread(flows[:, self._entries, self._rows])
            by_line = np.array([self._back @ chain.ravel() for chain in by_point])
            by_line, slopes = by_line.reshape(len(flows), -1, terms.shape[-1]), 0 * numbers
            for i, pull_part in pulls.items():
                slopes[:, self.parameters.parts[i].numbers] = pull_part(by_line)
            return slopes, by_line

        return logs, pull

    def scores(self, by_line: np.ndarray) -> dict[int, Weighted]:
        """Give each part's log-likelihood of the points, if they have these flows."""
        return {i: Weighted.of(add, self._uses[i], by_line) for i, add in self._adds.items()}


def _points(integral: Integral, cases: Cases, left_out: list[int], lone: bool) -> Iterator[Points]:
    """Complete each case with a number of points that its gaps alone decide."""
    members, ranks, factors = cases.members, cases.conditional.ranks, cases.parts.factor
    sharp = [r.column for r in members.discrete if r.intervals is not None]
    sharp += range(len(members.continuous))
    wished = POINTS_FOR_SMOOTH * factors.sum(axis=1)
    wished += (POINTS_FOR_SHARP - POINTS_FOR_SMOOTH) * factors[:, sharp].sum(axis=1)
    wished = _POINTS_FOR_LONE * (wished > 0) if lone else np.minimum(wished, MOST_POINTS)
    # Learned lines between unknown values need all the covariances right.
    linked = any(len(r.parents) and r.column in left_out for r in members.continuous)
    wished = np.maximum(wished, 2 * ranks if linked else 2)
    sizes = np.where(ranks > 0, 2 ** np.ceil(np.log2(np.maximum(wished, 2))), 1).astype(int)
    for size in np.unique(sizes).tolist():
        some = np.flatnonzero(sizes == size)
        rule = balanced_rule(size, int(ranks[some].max())) if size > 1 else SINGLE
        for chosen in integral.pieces(some, size):
            yield place(cases, chosen, rule, None, left_out)
