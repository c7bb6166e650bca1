"""A block's factor, to the stated tolerance, and the distribution of its unknown values."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from skbk._base.messages import abridged
from skbk._compiler import Block, TooLargeError
from skbk._inference.evidence import Evidence
from skbk._inference.hybrid.cases import Cases
from skbk._inference.hybrid.members import Members
from skbk._inference.hybrid.points import Normaliser, Points, place
from skbk._inference.hybrid.rules import (
    SINGLE,
    balanced_rule,
    random_rule,
)
from skbk._inference.hybrid.search import JUMP_POINTS, Search, log_sum
from skbk._network import Network

FIRST_POINTS, GROWTH, MAX_POINTS = 2**7, 4, 2**21
#: A draw is picked among points whose weights are worth this many equal ones.
_LEAST_EFFECTIVE = 24
#: The numbers that are in memory at once.
_MAX_CELLS = 2**21


class Batch(NamedTuple):
    """Cases, with the row of each and its entries of the block's factor."""

    cases: Cases
    rows: np.ndarray
    entries: np.ndarray


class Integral:
    """Integrates one block of a network that has all its values."""

    def __init__(
        self, network: Network, block: Block, normaliser: Normaliser | None = None
    ) -> None:
        self.members, self.n_points = Members(network, block), network.n_points
        self.normaliser = normaliser if block.inputs else None

    def logs(self, evidence: Evidence) -> tuple[np.ndarray, np.ndarray]:
        """Give the factor's logs, of shape (n_entries, n_rows), less an offset, and that.

        Entries that contradict a row are -inf.
        """
        table, places = self.distinct(evidence)
        logs = np.full((math.prod(self.members.block.shape), len(table)), -np.inf)
        offsets = np.full(len(table), -np.inf)
        for batch in self.batches(table):
            np.maximum.at(offsets, batch.rows, batch.cases.logs)
            closed = batch.cases.logs - offsets[batch.rows]
            for points in self.settled(batch):
                at = batch.entries[points.cases], batch.rows[points.cases, None]
                logs[at] = closed[points.cases, None] + log_sum(points.logs, axis=1)
        return (logs + self.unread(table))[:, places], offsets[places]

    def distinct(self, evidence: Evidence) -> tuple[np.ndarray, np.ndarray | slice]:
        """Give the table of the rows, without repeats if points may be spent on them."""
        table = self.members.table(evidence)
        if not self.members.discrete or len(table) == 1:
            return table, slice(None)
        keys = table.view(f"V{table[0].nbytes}").ravel()
        _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
        return table[firsts], places

    def unread(self, table: np.ndarray) -> np.ndarray:
        """Make up for the circuit's sum over the states of empty members that have no axis."""
        read = [r for r in self.members.discrete if r.family.name not in self.members.block.scope]
        sizes = [len(reader.family.child.states) for reader in read]
        return -(np.isnan(table[:, [reader.column for reader in read]]) @ np.log(sizes))

    def batches(
        self, table: np.ndarray, wanted: Sequence[int] = (), whole: bool = False
    ) -> Iterator[Batch]:
        """Condition the cases of a few rows at a time."""
        members, empty = self.members, np.isnan(table)
        scope = [members.columns[name] for name in members.block.scope]
        n_cases = np.where(empty[:, scope], members.block.shape, 1).prod(axis=1)
        n_edges = sum(len(reader.parents) for reader in members.continuous)
        most = empty[:, : len(members.continuous)].sum(axis=1).max()
        piece = np.cumsum(n_cases) * (table.shape[1] + n_edges + most**2) // _MAX_CELLS
        firsts = np.flatnonzero(np.diff(piece, prepend=-1))
        for first, stop in zip(firsts, [*firsts[1:], len(table)]):
            lines, rows, entries = members.expand(table[first:stop])
            yield Batch(Cases(members, lines, wanted, whole), rows + first, entries)

    def pieces(self, chosen: np.ndarray, n_points: int) -> Iterator[np.ndarray]:
        """Cut a list of cases into pieces whose points stay in the cache."""
        size = max(_MAX_CELLS // 8 // (n_points * len(self.members.names)), 1)
        return (chosen[first : first + size] for first in range(0, len(chosen), size))

    def settled(self, batch: Batch, least: int = 0) -> Iterator[Points]:
        """Yield every case once, with points that are enough for it."""
        cases, ranks = batch.cases, batch.cases.conditional.ranks
        for chosen in self.pieces(np.flatnonzero(ranks == 0), 1):
            yield place(cases, chosen, SINGLE, self.normaliser)
        if self.n_points and ranks.any():
            rule = balanced_rule(self.n_points, int(ranks.max()))
            for chosen in self.pieces(np.flatnonzero(ranks), self.n_points):
                yield place(cases, chosen, rule, self.normaliser)
            return
        self._check_gaps(cases)
        search = Search(cases, batch.rows, self.normaliser)
        rounds = [(np.flatnonzero(ranks), max(least, FIRST_POINTS))]
        while rounds:
            pending, n_points = rounds.pop()
            if not len(pending):
                continue
            if n_points > MAX_POINTS:
                raise self._unsettled(cases, pending[0])
            if n_points > JUMP_POINTS and len(pending) > 1:
                # One case goes to the end first, so that a refusal does not wait for all.
                rounds += [(pending[1:], n_points), (pending[:1], n_points)]
                continue
            later, kinds = [], 2 * ranks[pending] + search.is_peaked[pending]
            for kind in np.unique(kinds):
                for chosen in self.pieces(pending[kinds == kind], n_points):
                    points, done = search.attempt(chosen, n_points)
                    later.append(chosen[~done])
                    yield points if done.all() else Points(*(array[done] for array in points))
            rounds.append((np.sort(np.concatenate(later)), n_points * GROWTH))

    def draw(
        self, evidence: Evidence, names: Sequence[str], rng: np.random.Generator
    ) -> np.ndarray:
        """Draw a line of values for each name, in rows that have all the block's states."""
        table, wanted = self.members.table(evidence), [self.members.columns[n] for n in names]
        for cases, rows, _ in self.batches(table, wanted, whole=True):
            rank = int(cases.conditional.ranks.max())
            weighed = cases.parts.factor.any(axis=1) | (self.normaliser is not None)
            for pending, n_points in ((np.flatnonzero(~weighed), 1), (np.flatnonzero(weighed), 32)):
                while len(pending):
                    if n_points > MAX_POINTS:
                        raise self._unsettled(cases, pending[0])
                    later = []
                    for chosen in self.pieces(pending, n_points):
                        rule = random_rule(n_points, rank, len(chosen), rng)
                        points = place(cases, chosen, rule, self.normaliser)
                        picks, n_effective = _pick(points.logs[..., 0], rng)
                        table[rows[chosen]] = points.table[np.arange(len(chosen)), picks]
                        later.append(chosen[n_effective < min(_LEAST_EFFECTIVE, n_points / 2)])
                    pending, n_points = np.concatenate(later), n_points * GROWTH
        return table[:, wanted].T

    def _check_gaps(self, cases: Cases) -> None:
        for reader in self.members.discrete:
            if len(reader.parents) > (most := reader.knowledge.most_gaps):
                empty = cases.empty[cases.parts.factor[:, reader.column]][:, reader.parents]
                for row in empty[empty.sum(axis=1) > most]:
                    names = [self.members.names[parent] for parent in reader.parents[row]]
                    raise TooLargeError(
                        f"A row lacks {abridged(names)}, but the {type(reader.knowledge).__name__} "
                        f"of {reader.family.name!r} can integrate out only {most} to the "
                        "tolerance. Fill those cells, or settle for a number of points with "
                        "Network(..., n_points=256)."
                    )

    def _unsettled(self, cases: Cases, case: int) -> ValueError:
        names = np.array(self.members.names)
        unknown = (cases.parts.straight | cases.parts.derived)[case] & cases.empty[case]
        return ValueError(
            f"The empty or hidden values of {abridged(names[unknown].tolist())} cannot be "
            f"integrated out to the tolerance within {MAX_POINTS:,} points, given "
            f"{abridged(names[cases.parts.factor[case]].tolist())}. Fill some of those cells, look "
            "for a far-out value in the row, or settle for a number of points with "
            "Network(..., n_points=)."
        )


def _pick(logs: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Choose a point in each case by its weight; also give how many equal ones all are worth."""
    weights = np.exp(logs - np.maximum(logs.max(axis=1, keepdims=True), -1e300))
    sums = weights.cumsum(axis=1)
    picks = (sums[:, :-1] <= rng.random((len(sums), 1)) * sums[:, -1:]).sum(axis=1)
    return picks, sums[:, -1] ** 2 / np.maximum(np.square(weights).sum(axis=1), 1e-300)
