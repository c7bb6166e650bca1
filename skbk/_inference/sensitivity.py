"""The derivative of a prediction by each probability of a network.

When one entry of a row moves, the others change in proportion. The derivative is then the
entry's own partial derivative less the weighted mean of theirs.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from skbk._compiler.structure import Slot
from skbk._inference.effects import Prediction
from skbk._inference.evidence import Evidence
from skbk._inference.findings import without
from skbk._inference.inference import Inference
from skbk._network import Family
from skbk._network.kinds.views import Causes

#: The derivatives of about this many entries are held at a time.
_MAX_CELLS = 2**20
#: A derivative that is this small beside the terms that cancel in it is rounding noise.
_NOISE = 1e-10


class Block(NamedTuple):
    """Probabilities of one variable, with the row's own axis last.

    Attributes
    ----------
    family : Family
        The axes. For a noisy-MAX these are one cause, or none for the leak.
    alone : bool
        Whether the variable's other parents are absent, as in a noisy-MAX.
    slopes : tuple of ndarray
        The derivatives of the flat vector of probabilities that are not zero: by which entry, of
        which position, and how large.
    """

    family: Family
    alone: bool
    values: np.ndarray
    slopes: tuple[np.ndarray, np.ndarray, np.ndarray]


class MovableEntries:
    """The entries of a network that can move: neither zeros nor ones, and one of each pair.

    Attributes
    ----------
    blocks : list of Block
        Their tables; of tied variables, the first's.
    block, position, values : ndarray
        For each entry its block, its flat position there, and its probability.
    """

    def __init__(self, inference: Inference) -> None:
        leaders = dict.fromkeys(inference.structure.leaders.values())
        self.blocks = [block for name in leaders for block in _blocks(inference, name)]
        tables = [block.values.reshape(-1, block.values.shape[-1]) for block in self.blocks]
        positions = [np.flatnonzero(_movable(table)) for table in tables]
        self.block = np.arange(len(tables)).repeat(list(map(len, positions)))
        self.position = np.concatenate([np.zeros(0, int), *positions])
        self.values = np.concatenate([[], *map(np.take, tables, positions)])
        self._tables, self._positions = tables, positions
        firsts = np.cumsum([0, *(table.size for table in tables)])
        listed = [(first + b.slopes[0], *b.slopes[1:]) for first, b in zip(firsts, self.blocks)]
        rows, columns, sizes = map(np.concatenate, zip(np.zeros((3, 0), int), *listed))
        shape = firsts[-1], inference.structure.n_values
        self._slopes = sparse.csr_array((sizes, (rows, columns)), shape)

    def derivatives(self, gradients: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """From gradients by the flat vector to derivatives by the entries; rows come first.

        `sizes` are those of the terms whose differences the gradients are.
        """
        derivatives = np.subtract(*self._partials(gradients))
        noise = _NOISE * np.add(*self._partials(sizes))
        return np.where(np.abs(derivatives) > noise, derivatives, 0.0)

    def _partials(self, gradients: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give each entry's partial derivative, and the weighted mean of the others' in its row."""
        partials, start = (self._slopes @ gradients.T).T, 0
        direct, means = [gradients[:, :0]], [gradients[:, :0]]
        for table, positions in zip(self._tables, self._positions):
            slopes = partials[:, start : (start := start + table.size)]
            sums = _sum_of_others(slopes.reshape(-1, *table.shape) * table).reshape(slopes.shape)
            direct.append(slopes[:, positions])
            means.append(sums[:, positions] / _sum_of_others(table).ravel()[positions])
        return np.hstack(direct), np.hstack(means)


def strongest(
    prediction: Prediction,
    entries: MovableEntries,
    n: int,
    inference: Inference,
    evidence: Evidence,
) -> tuple[list[np.ndarray], np.ndarray]:
    """Give each row's `n` entries of largest derivative, those derivatives, and the class."""
    found, followed, log_evidence = _derivatives(prediction, entries, inference, evidence)
    numbers, values = [], []
    for derivatives in found:
        top = np.argpartition(-np.abs(derivatives), n - 1, axis=1)[:, :n]
        chosen = np.take_along_axis(derivatives, top, axis=1)
        order = np.lexsort([top, -np.abs(chosen)])
        numbers.append(np.take_along_axis(top, order, axis=1))
        values.append(np.take_along_axis(chosen, order, axis=1))
    return [np.vstack(numbers).T, np.vstack(values).T, followed], log_evidence


def add_up(
    prediction: Prediction,
    entries: MovableEntries,
    totals: np.ndarray,
    inference: Inference,
    evidence: Evidence,
) -> tuple[list[np.ndarray], np.ndarray]:
    """Add the rows' derivatives, and their sizes, to `totals`, of shape (2, n_entries)."""
    found, _, log_evidence = _derivatives(prediction, entries, inference, evidence)
    for derivatives in found:
        totals += derivatives.sum(axis=0), np.abs(derivatives).sum(axis=0)
    return [log_evidence], log_evidence


def _derivatives(
    prediction: Prediction, entries: MovableEntries, inference: Inference, evidence: Evidence
) -> tuple[Iterator[np.ndarray], np.ndarray, np.ndarray]:
    """Give the derivatives, for a few rows at a time, the class followed, and the log-evidence."""
    evidence = without(evidence, [prediction.target])
    logs, log_evidence = prediction.log_posterior(inference, evidence, strict=True)
    followed, shares = prediction.follow(logs), np.exp(logs)
    # The circuit differentiates log p, and p times that is the derivative of p. Near certainty that
    # would be lost to rounding, so a likely class is followed through what the others lose.
    chosen = np.arange(len(logs))[:, None] == followed
    likely = (shares * chosen).sum(axis=0) > 0.5
    seeds, on_evidence = np.zeros((2, len(logs) + 1, evidence.n_rows))
    seeds[:-1] = np.where(likely, -shares * ~chosen, shares * chosen)
    on_evidence[-1] = np.abs(seeds).sum(axis=0)
    question = {"target": prediction.target, "classes": prediction.classes}
    circuit, structure = inference.circuit(evidence, **question), inference.structure
    # A node that reads a root from the rows fills its gaps outside the circuit, which then cannot
    # see the root's table. So each such root gets a circuit of its own, in which it has an axis.
    read = {name for slots in structure.slots.values() for name, _ in slots[0].inputs}
    roots = sorted(read.intersection(structure.independent) - evidence.complete())
    own = {name: inference.circuit(evidence, **question, asked=(name,)) for name in roots}

    def gradients_of(rows: Evidence, weights: np.ndarray) -> np.ndarray:
        found = np.array([run.gradient for run in inference.run_each(circuit, rows, weights)])
        empty = dict(zip(rows.columns, rows.codes < 0))
        for name, spanning in own.items():
            some = np.flatnonzero(empty.get(name, np.ones(rows.n_rows, bool)))
            runs = inference.run_each(spanning, rows.take(some), weights[:, some])
            for row, run in zip(some, runs):
                for slot in structure.slots[name]:
                    found[row, slot.span] = run.gradient[slot.span]
        return found

    def of_rows(rows: slice) -> np.ndarray:
        gradients, cancelled = (
            gradients_of(evidence.take(rows), s[:, rows]) for s in (seeds, on_evidence)
        )
        return entries.derivatives(gradients, np.abs(gradients) + cancelled)

    size = _MAX_CELLS // inference.structure.n_values + 1
    batches = (of_rows(slice(i, i + size)) for i in range(0, evidence.n_rows, size))
    return batches, followed, log_evidence


def _blocks(inference: Inference, name: str) -> Iterator[Block]:
    knowledge, family = inference.network[name].knowledge, inference.network.family(name)
    slots = inference.structure.slots[name]
    if causes := knowledge.independent_causes(family):
        yield from _causes(causes, family, slots)
    elif len(slots) == 1 and not slots[0].per_row:
        values = inference.tables[slots[0].span].reshape(family.shape)
        every = np.arange(values.size)
        yield Block(family, False, values, (every, slots[0].start + every, np.ones(values.size)))


def _causes(causes: Causes, family: Family, slots: list[Slot]) -> Iterator[Block]:
    """Give the leak, then each cause. Each factor is linear in its own probabilities."""
    n_states = family.shape[-1]
    units = (np.broadcast_to(unit, causes.values.shape) for unit in np.eye(n_states))
    by_state = [causes.tables(unit) for unit in units]
    tables = np.split(causes.values, np.cumsum([1, *family.shape[:-1]])[:-1])
    alone = [(), *((parent,) for parent in family.parents)]
    for slot, parents, values, *links in zip(slots, alone, tables, *by_state):
        # For each state of the cause: what each of its probabilities adds to its part of the link.
        parts = np.reshape(links, (n_states, len(values), -1)).swapaxes(0, 1)
        cause, state, place = np.nonzero(parts)
        places = cause * n_states + state, slot.start + cause * parts.shape[-1] + place
        link = Family(family.child, parents)
        yield Block(link, True, values.reshape(link.shape), (*places, parts[cause, state, place]))


def _movable(table: np.ndarray) -> np.ndarray:
    """Mark the entries to report. In a row of two, the first only mirrors the second."""
    rank = np.cumsum(table > 0, axis=-1)
    return (table > 0) & ((rank > 1) | (rank[:, -1:] > 2))


def _sum_of_others(values: np.ndarray) -> np.ndarray:
    """Sum each row but for each entry. Subtracting from the total would cancel near 1."""
    sums = np.zeros_like(values)
    sums[..., 1:] = values[..., :-1].cumsum(axis=-1)
    sums[..., :-1] += values[..., :0:-1].cumsum(axis=-1)[..., ::-1]
    return sums
