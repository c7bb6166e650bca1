"""What `hybrid.Integral` does, in the graph: a block's factor, and the moments of wanted values."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from skbk._export import factors
from skbk._export.arrays import (
    LOWEST,
    Combinations,
    arange,
    log_sum,
    replaced,
    scattered,
)
from skbk._export.conditioning import Conditional, condition, orthonormal
from skbk._export.functions import filled
from skbk._export.integrands import Integrand
from skbk._export.loops import branch, in_pieces
from skbk._export.normal_law import log_between
from skbk._export.normals import in_each_line
from skbk._export.scales import Scales
from skbk._export.search import search
from skbk._export.tensor import Array, take
from skbk._inference.hybrid.members import Reader
from skbk._inference.hybrid.points import UNDEFINED
from skbk._inference.hybrid.rules import SINGLE
from skbk._network.kinds.rounding import carried, half_of_last_digit

#: A piece of the rows is sized for cases that have this many gaps.
_USUAL_GAPS = 8


class Integral:
    """Integrates one block.

    The *results* of a line are the log of its factor for each state of the output, then the mean of
    each wanted value, their variances, and the number of points that it took.

    Parameters
    ----------
    least : int
        The fewest points with which a search starts.
    most : float
        Lines that would take more points than this need no right results.
    """

    def __init__(self, integrand: Integrand, least: int = 0, most: float = math.inf) -> None:
        self.integrand, self.members, self.least, self.most = (
            integrand,
            integrand.members,
            least,
            most,
        )
        n_points = len(integrand.rule.points) if integrand.rule else math.inf
        self.takes_points = bool(integrand.directed) and n_points <= most
        output = self.members.output
        self.n_outputs = len(output.family.child.states) if output else 1
        # Unless a row has several cases, its straight values say nothing about any state, and a
        # far-out one would only round away what does.
        self.has_cases = math.prod(self.members.block.shape) > self.n_outputs

    def __call__(self, table: Array) -> tuple[Array, Array]:
        """Give the factor's logs, of shape (n_entries, n_rows), and the other results of each.

        Those have the shape (n_results, n_entries, n_rows), and are 0 where a row rules one out.
        """
        block, output, n_outputs = self.members.block, self.members.output, self.n_outputs
        strides = np.array([math.prod(block.shape[i + 1 :]) for i in range(len(block.shape))])
        spanned = np.array([not output or name != output.family.name for name in block.scope], bool)
        if not spanned.any():
            found = self._results(table)
            return found[:n_outputs], found[n_outputs:][:, None]
        lines = [self.members.columns[name] for name in np.compress(spanned, block.scope)]
        sizes = np.compress(spanned, block.shape)[:, None]
        copies = Combinations(np.where(np.isnan(take(table, lines)), sizes, 1))
        cases = take(table, copies.rows, 1)
        states = take(cases, lines)
        states = np.where(np.isnan(states), copies.states(arange(cases.length(1))), states)
        found = self._results(replaced(cases, lines, states))

        n_rows, n_entries = table.length(1), math.prod(block.shape)
        entries = (strides[spanned] @ states).astype(np.int64)
        onward = np.arange(n_outputs)[:, None] * strides[~spanned].sum()
        places = ((entries + onward) * n_rows + copies.rows).reshape(-1)
        logs = found[:n_outputs].reshape(-1)
        logs = scattered(filled([n_entries * n_rows], -np.inf), places, logs, "none")
        others = found[n_outputs:]
        blank = filled([len(others), n_entries * n_rows], 0.0)
        others = scattered(blank, entries * n_rows + copies.rows, others, "none")
        return logs.reshape(n_entries, -1), others.reshape(len(others), n_entries, -1)

    def _results(self, table: Array) -> Array:
        """Give the results of each line. One that has every straight value needs no integral."""
        integrand, size = self.integrand, len(self.integrand.straight)
        n_points = len(integrand.rule.points) if integrand.rule and self.takes_points else 1
        width, unknown = min(size, _USUAL_GAPS) * max(size, n_points), integrand.bends
        simpler: Callable[[Array], Array] = self._plain
        if unknown:
            simpler = Integral(integrand.without_bends(), self.least, self.most)._results
        elif integrand.is_always_open:
            return in_pieces(
                table.length(1), lambda rows: self._integrated(take(table, rows, 1)), width
            )
        else:
            unknown = [column for column in integrand.places if column in integrand.random]
        if not unknown or (self._needs_all() and not self.takes_points):
            return simpler(table)
        return branch(
            np.isnan(take(table, unknown)).any(axis=0), table, self._integrated, simpler, width
        )

    def _needs_all(self) -> bool:
        """Say whether each gap in a straight value has a direction of its own, in every row."""
        singles = self.integrand.singles
        return any(marks.all() and self.integrand.is_asked(reader) for reader, marks in singles)

    def _active(self, reader: Reader, table: Array) -> Array:
        """Give 1 for the lines in which a node has a factor, or is wanted."""
        return 1.0 * (~np.isnan(table[reader.column]) | self.integrand.is_asked(reader))

    def _plain(self, table: Array) -> Array:
        found, straight = self._weigh(table), self.integrand.straight
        if straight and self.has_cases:
            normal = in_each_line(self.members, straight, self._settled(table)[0])
            found[: self.n_outputs] += factors.normal_logs(*normal).sum(axis=0)
        return np.concatenate(
            [found[: self.n_outputs], *self._moments(found), np.ones_like(found[:1])]
        )

    def _settled(self, table: Array) -> tuple[Array, Any]:
        """Fill in the formulas; also give how far rounding may have moved each number."""
        members, exact = self.members, self.integrand.exact
        rounded = any(reader.is_known for reader in self.integrand.weighed)
        steps = half_of_last_digit(table) if rounded else None
        for reader in exact:
            j, empty = reader.column, np.isnan(table[reader.column])

            def formula(lines: Any, reader: Reader = reader) -> Any:
                return factors.normal(members, reader, lines.T)[0]

            if steps is not None:
                moved = np.zeros_like(table[j])
                if len(reader.parents):
                    read = np.isin(np.arange(len(table)), reader.parents)
                    moved = carried(formula, table.T, steps.T * read)
                steps = replaced(steps, [j], np.where(empty, moved, steps[j])[None])
            table = replaced(table, [j], np.where(empty, formula(table.T), table[j])[None])
        return table, steps

    def _weigh(self, table: Array, left_out: Sequence[Reader] = ()) -> Array:
        """Give the logs of the outputs, then the wanted values' means and sds on their scales.

        The lines have every straight value. The means and sds of those are left for the caller.
        """
        members, integrand, given = self.members, self.integrand, table
        (table, steps), logs = self._settled(table), np.zeros_like(table[:1])
        for reader in integrand.weighed:
            if not any(reader is other for other in left_out):
                found = factors.line_logs(members, reader, table, steps)
                logs = logs + (found if reader is members.output else _own(reader, given, found))
        for reader in integrand.exact:
            logs = np.where(np.isfinite(table[reader.column]), logs, np.nan)
        both = [
            (logs[0], logs[0])
            if j in integrand.places
            else factors.normal(members, members.continuous[j], table)
            for j in integrand.wanted
        ]
        return np.concatenate([logs, *(x[None] for side in zip(*both) for x in side)])

    def _moments(self, weighed: Array) -> list[Array]:
        """Give the wanted values' means, then their variances, in the user's units."""
        members, wanted, found = self.members, self.integrand.wanted, []
        for line, j in enumerate(wanted, self.n_outputs):
            with factors.tracing(members.continuous[j]):
                found.append(members.warps[j].moments(weighed[line], weighed[line + len(wanted)]))
        return [x[None] for side in zip(*found) for x in side]

    def _integrated(self, table: Array) -> Array:
        integrand, rule = self.integrand, self.integrand.rule
        found = condition(self.members, integrand.straight, self._settled(table)[0])
        closed, counts = found.logs * float(self.has_cases), np.ones_like(found.logs)
        if not self.takes_points:
            none = filled([table.length(1), found.means.length(1), 1], 0.0)
            results = self._pooled(
                self._at(found, table, none, np.zeros((1, 1))), SINGLE.log_weights
            )
            closed = closed + (self._within_cuts(found, table) if integrand.cuts else 0.0)
        else:
            loadings, kept = self._directions(found, table)
            counts = np.where(kept.sum(axis=1) > 0, len(rule.points) if rule else 1e9, counts)
            if rule:
                points = take(rule.points.T, np.maximum(np.cumsum(kept, axis=1) - 1, 0))
                results = self._pooled(self._at(found, table, loadings, points), rule.log_weights)
            else:
                results = self._searched(found, table, loadings, kept)
        results[: self.n_outputs] += closed
        return np.concatenate([results, counts[None]])

    def _searched(self, found: Conditional, table: Array, loadings: Array, kept: Array) -> Array:
        integrand, n_wanted = self.integrand, len(self.integrand.wanted)

        def evaluate(cases: Array, points: Array) -> Array:
            return self._at(found.take(cases), take(table, cases, 1), take(loadings, cases), points)

        most = sum(column in integrand.random for column in integrand.places)
        refused = np.isnan(found.logs)
        for reader in integrand.directed:
            if len(reader.parents) > (limit := reader.knowledge.most_gaps):
                # skbk refuses such a row. It gets no directions, and no results.
                allowed = np.isnan(take(table, reader.parents)).sum(axis=0) <= limit
                kept = kept * allowed[:, None]
                refused = refused | ~allowed
        size = self.n_outputs + 2 * n_wanted
        results = search(kept, most, n_wanted, self.least, evaluate, self._pooled, size)
        return np.where(refused, np.nan, results)

    def _at(self, found: Conditional, table: Array, loadings: Array, points: Array) -> Array:
        """Give `_weigh` at standard normal points, in the shape (n_results, n_lines, n_points)."""
        members, integrand, n_points = self.members, self.integrand, points.shape[-1]
        warped, columns = found.means[..., None] + loadings @ points, list(integrand.places)
        scales = Scales([members.warps[column] for column in columns])
        values = scales(warped, found.variables[..., None], inverse=True).reshape(-1, n_points)
        n_slots, known = found.means.length(1), take(table, columns)
        places = np.minimum(found.slots.T, n_slots - 1) + arange(table.length(1)) * n_slots
        unknown = np.isnan(known)
        values = (
            take(values, places) * unknown[..., None] + np.where(unknown, 0.0, known)[..., None]
        )
        lines = replaced(table[..., None] + np.zeros(n_points), columns, values).reshape(
            len(table), -1
        )
        results = in_pieces(
            lines.length(1), lambda rows: self._weigh(take(lines, rows, 1), integrand.cuts)
        )
        results = results.reshape(len(results), -1, n_points)
        for line, j in enumerate(integrand.wanted, self.n_outputs):
            if (place := integrand.places.get(j)) is not None:
                whole, moved = (
                    np.square(found.of(place, x)).sum(axis=1) for x in (found.root, loadings)
                )
                rest = np.sqrt(np.maximum(whole - moved, 0))[:, None] + np.zeros(n_points)
                both = np.stack([found.of(place, warped), rest])
                results = replaced(results, [line, line + len(integrand.wanted)], both)
        return results

    def _pooled(self, weighed: Array, log_weights: Array) -> Array:
        """Add up each line's points, to all its results but the last."""
        terms, moments = weighed[: self.n_outputs] + log_weights, self._moments(weighed)
        spoiled: Array = False
        if self.integrand.exact:
            # Points at which a formula has no value are left out, if they hardly count.
            lost = np.isnan(terms[0])
            spoiled = (lost * np.exp(log_weights)).sum(axis=1) > UNDEFINED
            terms, moments = (
                np.where(lost, -np.inf, terms),
                [np.where(lost, 0.0, x) for x in moments],
            )
        totals = log_sum(terms, axis=2)
        found = [np.where(spoiled, np.nan, totals) if self.integrand.exact else totals]
        if n := len(self.integrand.wanted):
            weights = np.exp(terms[0] - np.maximum(totals[0], LOWEST)[:, None])
            means, variances = np.concatenate(moments[:n]), np.concatenate(moments[n:])
            mean = (weights * means).sum(axis=2)
            found += [
                mean,
                (weights * (variances + np.square(means - mean[..., None]))).sum(axis=2),
            ]
        return np.concatenate(found)

    def _directions(self, found: Conditional, table: Array) -> tuple[Array, Array]:
        """Give the loadings of each case's directions, and 1 for the real ones among those."""
        integrand, vectors = self.integrand, []
        if self._needs_all():
            return found.root, found.real.astype(np.int64)

        def by_slot(marks: Array) -> Array:
            return (np.take_along_axis(marks, found.variables, 1) > 0) * found.real

        if integrand.singles:
            needed = by_slot(sum(self._active(r, table)[:, None] * x for r, x in integrand.singles))
            vectors.append(found.root * needed[..., None])
        if integrand.sums:
            slopes = np.vstack([slopes for _, slopes in integrand.sums])
            used = np.stack([self._active(r, table) for r, x in integrand.sums for _ in x], axis=1)
            if integrand.singles:
                # If all that matters is needed singly, the sums take no directions.
                readers, above = integrand.bearing()
                matters = by_slot(
                    np.stack([self._active(r, table) for r in readers], axis=1) @ above
                )
                used = used * ((matters - needed).sum(axis=1, keepdims=True) > 0)
            sums = take(slopes.T, found.variables).swapaxes(1, 2) @ found.root
            vectors.insert(0, sums * used[..., None])
        basis = orthonormal(np.concatenate(vectors, axis=1))
        kept = (np.square(basis).sum(axis=2) > 0.5).astype(np.int64)
        return found.root @ basis.swapaxes(1, 2), kept

    def _within_cuts(self, found: Conditional, table: Array) -> Any:
        """Give the log-probability of the thresholds' states, with their parent known or not."""
        members, cuts = self.members, self.integrand.cuts
        (parent,), (low, high, logs) = cuts[0].parents, np.array([-np.inf, np.inf, 0.0])
        for reader in cuts:
            intervals, states = np.asarray(reader.intervals), table[reader.column]
            ends, there = members.warps[parent](intervals.reshape(2, -1)), ~np.isnan(states)
            places = np.where(there, states, 0.0).astype(np.int64)
            if len(reader.axes):
                places = places + factors.cell_of(reader, table) * intervals.shape[-1]
            low = np.maximum(low, np.where(there, take(ends[0], places), -np.inf))
            high = np.minimum(high, np.where(there, take(ends[1], places), np.inf))
            logs = logs + _own(reader, table, factors.line_logs(members, reader, table))
        place = self.integrand.places[parent]
        mean = found.of(place, found.means[..., None])[:, 0]
        sd = np.sqrt(np.square(found.of(place, found.root)).sum(axis=1))
        between = log_between((low - mean) / sd, (high - mean) / sd)
        return np.where(np.isnan(table[parent]), between, logs)


def _own(reader: Reader, table: Array, logs: Array) -> Any:
    """Give a factor at each line's own state or value, and 0 where that is empty."""
    cells = table[reader.column][None]
    there = ~np.isnan(cells)
    if not reader.continuous:
        logs = np.take_along_axis(logs, np.where(there, cells, 0.0).astype(np.int64), 0)
    return np.where(there, logs, 0.0)
