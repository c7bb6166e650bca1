"""What a batch leaves behind, so that `partial_fit` need not see its rows again.

Each node keeps a term with the slope and the curvature that the rows gave it: counts for a table,
and for a density whatever its kind makes of the two.
"""

from collections.abc import Collection, Sequence

import numpy as np

from skbk._network.kinds.group import DensityGroup, Past, Score
from skbk._training.likelihood import CircuitTerm
from skbk._training.objective import Objective
from skbk._training.prior import Memory

#: With more leaves that have gaps, a pass for each of them costs more than one for each row.
_MANY_LEAVES = 200


def remember(
    objective: Objective, weights: np.ndarray, names: Collection[str], level: bool = False
) -> Memory:
    """Sum up the rows so far, for some nodes, at the peak `weights`.

    With `level`, the rows give a density its curvature and no slope.
    """
    parameters, statistics = objective.parameters, objective.statistics(weights)
    numbers, recalled = parameters.numbers(weights[None]), objective.imagined.recalled
    # For a plain likelihood the statistics have the right slope, and nothing need be added.
    plain = objective.generative_weight == 1 and not parameters.structure.constraints
    slopes = np.zeros_like(numbers[0])
    for circuit in () if plain or not parameters.parts else objective.circuits:
        slopes += circuit(numbers)[1][0]
    tables = parameters.tables.copy()
    counts, pushes = np.zeros(len(tables)), np.zeros(len(tables))
    entries = slice(len(parameters.positions))
    tables[parameters.positions] = numbers[0, entries]
    counts[parameters.positions] = statistics.counts - _of_gaps(
        objective, weights, statistics.counts, names
    )
    pushes[parameters.positions] = (numbers[0] * slopes)[entries]

    memory: Memory = {}
    for i, (group, members, _, span, _) in enumerate(parameters.parts):
        if isinstance(group, DensityGroup):
            batch, before = statistics.scores.get(i), [recalled[i]] if i in recalled else []
            curved = _total([*before, batch] if batch else before)
            slope = (curved if plain else _total(before))(numbers[:, span])[1][0] + slopes[span]
            earlier = [(objective.memory or {}).get(name) for name in members]
            past = Past(numbers[0, span], slope * (not level), curved, batch, earlier)
            memory.update(zip(members, group.remember(past)))
            continue
        for name in members:
            slots = parameters.structure.slots[name]
            for slot in () if plain else slots:
                found, table, push = (
                    a[slot.span].reshape(slot.possible.shape) for a in (counts, tables, pushes)
                )
                # As many rows as the curvature says, leaning as the gradient does.
                found[...] = table * (found - push).sum(axis=-1, keepdims=True) + push
            # A node's factors lie side by side, and this is a view of them.
            own = counts[slots[0].start : slots[-1].span.stop]
            if objective.memory and name in objective.memory:
                own += objective.memory[name]["counts"]
            memory[name] = {"counts": own}
    np.maximum(counts, 0, out=counts)
    return {name: record for name, record in memory.items() if name in names}


def _of_gaps(
    objective: Objective, weights: np.ndarray, counts: np.ndarray, names: Collection[str]
) -> np.ndarray:
    """Give the expected counts that come from the empty cells of leaves, which tell nothing."""
    parameters, evidence = objective.parameters, objective.outline.evidence
    # A tally never visits a gap.
    names = set(names).difference(*objective.queries[1].tallied, *parameters.network.ties)
    spans = {}
    for name, codes in zip(evidence.columns, evidence.codes) if objective.counted is None else ():
        is_leaf = name not in parameters.structure.inner and name not in evidence.soft
        if is_leaf and name in names and name in parameters.places:
            span = parameters.span(name)
            if codes.min() < 0 <= codes.max() and span.stop <= len(counts):
                spans[name] = span
    if not spans:
        return np.zeros_like(counts)
    return objective.total(_idle, weights, spans, counts if objective.shards is None else None)


def _idle(
    objective: Objective, weights: np.ndarray, spans: dict[str, slice], counts: np.ndarray | None
) -> np.ndarray:
    """Give `_of_gaps` for one shard, from all its expected `counts` if those are at hand."""
    if len(spans) > _MANY_LEAVES:
        numbers = objective.parameters.numbers(weights[None])
        if isinstance(term := objective.expecting(numbers), CircuitTerm):
            return _idle_by_row(term, numbers[0], spans)
    counts = objective.expected_statistics(weights).counts if counts is None else counts
    examples, idle = objective.examples, np.zeros_like(counts)
    evidence = examples.evidence
    for name, codes in zip(evidence.columns, evidence.codes):
        if name in spans:
            # Whichever rows are fewer are run again.
            empty, span, found = codes < 0, spans[name], np.zeros(())
            rerun = empty if 2 * empty.sum() <= len(empty) else ~empty
            if rerun.any():
                some = objective.replace(rows=examples.take(rerun))
                found = some.expected_statistics(weights).counts[span]
            idle[span] = found if rerun is empty else counts[span] - found
    return idle


def _idle_by_row(term: CircuitTerm, numbers: np.ndarray, spans: dict[str, slice]) -> np.ndarray:
    """Give the same from one pass for each row, and not one for each column."""
    evidence, idle = term.evidence, np.zeros(len(term.parameters.positions))
    owners = np.full(len(idle), len(evidence.columns))
    for column, name in enumerate(evidence.columns):
        owners[spans.get(name, slice(0))] = column
    empty = np.pad(evidence.codes.T < 0, [(0, 0), (0, 1)])
    for marks, counts in zip(empty, term.counts_by_row(numbers)):
        idle += counts * marks[owners]
    return idle


def _total(scores: Sequence[Score]) -> Score:
    def total(numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        value, slope = np.zeros(len(numbers)), np.zeros_like(numbers)
        for more, steeper in (score(numbers) for score in scores):
            value, slope = value + more, slope + steeper
        return value, slope

    return total
