"""Which part each node of a block plays, whatever the gaps, and the points that integrate it.

skbk sorts the nodes anew for each case, whereas a graph has one arrangement for all rows. What that
cannot reproduce is refused here.
"""

import math
from collections.abc import Collection, Sequence

import numpy as np
from scipy.special import logsumexp

from skbk._base.messages import abridged
from skbk._export import factors
from skbk._export.graph import ExportError
from skbk._export.normals import slopes_of
from skbk._inference.hybrid.members import Members, Reader
from skbk._inference.hybrid.rules import Rule, balanced_rule
from skbk._network.kinds.warp import STRAIGHT

#: Even points are this far apart, in log-odds and at most in sds. The error is then below 1e-10.
_STEP = 0.7
#: They reach this many sds out. A rare finding draws the weight further, by at most this many.
_REACH, _PULL = 7.0, 30.0
#: The most points along one direction, and the most coordinates in a network's own rule.
_MAX_EVEN, _MAX_COORDINATES = 2**14, 2**22


class Integrand:
    """The nodes of one block.

    Parameters
    ----------
    known, columns : collection of str
        The continuous variables that every row has, and all that some row may have.

    Attributes
    ----------
    straight : list of Reader
        The normal nodes whose means are straight in the unknown values.
    exact : list of Reader
        The formulas without noise.
    weighed : list of Reader
        The other nodes that have factors. Those that read unknown values are taken at points.
    random : dict of int to set of int
        For each column whose value may be unknown, the straight ones behind it.
    sums, singles : list of (Reader, ndarray)
        The nodes that tell directions apart: with their slopes, in a line for each sum of straight
        variables that they read; or with a mark for each one that they read otherwise.
    cuts : list of Reader
        The thresholds on one straight variable, if nothing else tells any direction.
    bends : list of int
        The columns without whose gaps one more node is straight.
    rule : Rule or None
        The points, if they are the same for all rows. If there are directions and no rule, each
        row gets more points until they suffice.
    """

    def __init__(
        self,
        members: Members,
        known: Collection[str],
        columns: Collection[str],
        wanted: Sequence[int],
        n_points: int | None,
    ) -> None:
        self.members, self.wanted, self._n_points = members, wanted, n_points
        self._known, self._columns = known, columns
        self.random: dict[int, set[int]] = {}
        self.straight: list[Reader] = []
        self.exact: list[Reader] = []
        self.weighed: list[Reader] = []
        self.cuts: list[Reader] = []
        self.sums: list[tuple[Reader, np.ndarray]] = []
        self.singles: list[tuple[Reader, np.ndarray]] = []
        self.bends: list[int] = []
        readers = (*members.continuous, *members.discrete)
        self._inner = {parent for reader in readers for parent in reader.parents.tolist()}
        for reader in members.continuous:
            self._sort(reader)
        if members.inputs:
            given = [members.columns[name] for name in members.inputs]
            raise self._refusal(readers[-1], "a constraint holds given those", given)
        self.weighed += members.discrete
        self.places = {reader.column: place for place, reader in enumerate(self.straight)}
        curved = [members.continuous[j] for j in wanted if j not in self.places]
        for reader in (*self.weighed, *curved):
            self._direct(reader)
        self.directed = [reader for reader, _ in (*self.sums, *self.singles)]
        self.rule = self._rule() if self.directed else None

    @property
    def is_always_open(self) -> bool:
        """Whether every row has an unknown straight value."""
        return any(reader.family.name not in self._columns for reader in self.straight)

    def without_bends(self) -> "Integrand":
        """Give the integrand of the rows that have all of `bends`."""
        known = {*self._known, *(self.members.names[j] for j in self.bends)}
        return Integrand(self.members, known, self._columns, self.wanted, self._n_points)

    def is_asked(self, reader: Reader) -> bool:
        """Say whether a node counts in every row, though no row has it."""
        return reader is self.members.output or reader.column in self.wanted

    def bearing(self) -> tuple[list[Reader], np.ndarray]:
        """Give all the nodes, and for each a line that marks the straight ones that it rests on."""
        readers, above = [*self.members.continuous, *self.members.discrete], dict[int, np.ndarray]()
        for reader in readers:
            own = np.equal(list(self.places), reader.column)
            above[reader.column] = np.any(
                [own, *(above.get(p, own) for p in reader.parents)], axis=0
            )
        return readers, np.array(list(above.values()), dtype=float)

    def _behind(self, parents: Collection[int]) -> set[int]:
        return set[int]().union(*(self.random.get(parent, ()) for parent in parents))

    def _split(self, reader: Reader) -> tuple[list[int], list[int]]:
        """Give the parents that may be unknown: those that act through a line, and the others."""
        knowledge, family = reader[:2]
        sloped = len(reader.parents) > 0 and knowledge.slopes(family) is not None
        lines, curves = list[int](), list[int]()
        for parent, warp in zip(reader.parents.tolist(), knowledge.warps(family)):
            if parent in self.random:
                own = self.random[parent] == {parent} and warp == self.members.warps[parent]
                (lines if sloped and own else curves).append(parent)
        return lines, curves

    def _sort(self, reader: Reader) -> None:
        j, name, (lines, curves) = reader.column, reader.family.name, self._split(reader)
        has_column, is_read = name in self._columns, j in self._inner
        if not (has_column or is_read or j in self.wanted):
            return
        if reader.is_exact:
            if behind := self._behind(lines + curves):
                if has_column:
                    raise self._refusal(reader, "its formula would have to be solved")
                self.random[j] = behind
            self.exact.append(reader)
        # A wanted leaf that reads no unknown value needs no conditioning.
        elif factors.is_normal(reader) and not curves and (lines or is_read or has_column):
            self.straight.append(reader)
            self.random |= {} if name in self._known else {j: {j}}
            return
        elif name not in self._known and (is_read or not (has_column or reader.is_normal)):
            reason = "its mean is curved in them" if curves else "it is not normal around a line"
            raise self._refusal(reader, reason, [j, *curves])
        elif lines:
            bends = sorted(self._behind(curves))
            if self.bends and self.bends != bends:
                raise self._refusal(reader, "it is straight in only some of its parents", curves)
            self.bends = bends * all(self.members.names[p] in self._columns for p in bends)
        self.weighed += [reader] * has_column

    def _direct(self, reader: Reader) -> None:
        """Note the directions that a node tells apart."""
        lines, curves = self._split(reader)
        if reader.continuous:
            lines, curves = [], lines + curves
        if curves and reader.intervals is not None:
            alone = all(other.parents[0] == curves[0] for other in self.cuts)
            if curves[0] not in self.places or not alone or self.wanted:
                raise self._refusal(reader, "its threshold has no closed form here")
            self.cuts.append(reader)
            return
        if curves:
            self.singles.append((reader, np.isin(list(self.places), list(self._behind(curves)))))
        if lines:
            slopes = np.asarray(reader.knowledge.slopes(reader.family))
            found = np.zeros((len(slopes), len(self.straight)))
            for parent, column in zip(reader.parents.tolist(), slopes.T):
                if parent in lines:
                    found[:, self.places[parent]] = column
            self.sums.append((reader, found))

    def _rule(self) -> Rule | None:
        if self.cuts:
            raise self._refusal(self.cuts[0], "its threshold has no closed form here")
        n_sums, first = sum(len(slopes) for _, slopes in self.sums), self.directed[0]
        if self._n_points:
            n_dimensions = len(self.straight) if self.singles else n_sums
            if self._n_points * n_dimensions > _MAX_COORDINATES:
                raise self._refusal(first, "the network's n_points are too many")
            return balanced_rule(self._n_points, n_dimensions)
        if n_sums == 1 and not self.singles:
            # Along one smooth direction skbk's error is negligible, and so is that of even points.
            spread = self._spread(self.sums[0][1][0])
            reach = _REACH + min(spread, _PULL) * (not self.is_asked(first))
            if 2 * (n := math.ceil(reach * max(spread, 1) / _STEP)) <= _MAX_EVEN:
                points = np.linspace(-reach, reach, 2 * n + 1)
                return Rule(points[:, None], -(points**2) / 2 - logsumexp(-(points**2) / 2))
        for reader in (reader for reader in self.directed if not self.is_asked(reader)):
            reason = "skbk moves each row's points to where that node puts the weight"
            raise self._refusal(reader, reason, by_points=True)
        return None

    def _spread(self, slopes: np.ndarray) -> float:
        """Bound the sd of a sum of the straight variables, whatever is observed."""
        weights, variance = np.abs(slopes), 0.0
        blank = np.full((1, len(self.members.names)), np.nan)
        for reader in (*self.members.continuous, *self.members.discrete):
            blank[0, reader.parents] = 0
        for reader in (reader for reader in self.straight[::-1] if reader.column in self.random):
            weight = weights[self.places[reader.column]]
            sds = reader.knowledge.normal(reader.family, blank[:, reader.read])[1]
            variance += (weight * np.max(sds)) ** 2
            if (own := slopes_of(reader)) is not None:
                for parent, column in zip(reader.parents.tolist(), own.T):
                    if parent in self.random:
                        weights[self.places[parent]] += weight * np.abs(column).max()
        return math.sqrt(variance)

    def _refusal(
        self, reader: Reader, reason: str, columns: Sequence[int] = (), by_points: bool = False
    ) -> ExportError:
        """Say what cannot be exported, and the ways out. `columns` are at fault, or the parents."""
        at_fault = set(columns or reader.parents.tolist())
        at_fault = self._behind(at_fault) | {reader.column}.intersection(columns)
        unknown = [self.members.names[j] for j in sorted(at_fault)]
        ways = ["fit with Network(..., n_points=256), whose points are fixed"] * by_points
        if gappy := [name for name in unknown if name in self._columns]:
            ways.append(f"pass complete={abridged(gappy)}, which marks the rows with such gaps")
        if (warped := self._warped(reader)) and reader.knowledge.slopes(reader.family) is not None:
            ways.append(f"straighten {abridged(warped)} with warp=False")
        if not ways and at_fault.isdisjoint(self.wanted):
            ways.append("give those Bins(...) in place of float")
        return ExportError(
            f"The {type(reader.knowledge).__name__} of {reader.family.name!r} cannot be exported "
            f"while {abridged(unknown)} may be empty, hidden or predicted: {reason}. "
            f"You can {', or '.join(ways or ['fit without that node'])}."
        )

    def _warped(self, reader: Reader) -> list[str]:
        """Name the unknown parents that a node reads on another scale than their own."""
        curves = self._split(reader)[1]
        return [self.members.names[j] for j in curves if self.members.warps[j] != STRAIGHT]
