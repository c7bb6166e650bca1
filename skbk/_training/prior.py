"""What is believed before the rows of a batch: the prior, and what earlier batches said.

Both are imagined rows. A given value is worth `Prior.strength` of them, whatever its kind, and an
unknown one has a few that are spread evenly.
"""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from skbk._network import Prior
from skbk._network.kinds.group import DensityGroup, Record, Score
from skbk._training.examples import Examples
from skbk._training.parameters import Parameters
from skbk._training.shards import Rows, total

#: What earlier batches said about each node that they informed, so that `partial_fit` need not see
#: them again. For a kind with tables, it is the "counts" of the entries of all its factors.
Memory = dict[str, Record]


class Imagined(NamedTuple):
    """The prior and the memory, as terms of an objective.

    Attributes
    ----------
    counts, hidden : ndarray
        For each number that is an entry of a table, all its imagined rows, and those of them
        that each unit of `alpha` gives to the tables of hidden variables.
    priors : list of list of Score
        For each part, the rest of its prior, as a function of its weights.
    recalled : dict of int to Score
        For each part with densities, what is remembered, as a function of its numbers.
    """

    counts: np.ndarray
    hidden: np.ndarray
    priors: list[list[Score]]
    recalled: dict[int, Score]


def imagine(
    parameters: Parameters, prior: Prior, memory: Memory | None, hidden: Collection[str]
) -> Imagined:
    """Work out the prior of some parameters."""
    counts, earlier = np.zeros((2, len(parameters.positions)))
    recalled = {}
    for i, (group, names, _, numbers, _) in enumerate(parameters.parts):
        records = [(memory or {}).get(name) for name in names]
        if not isinstance(group, DensityGroup):
            counts[numbers] = group.pseudo_counts(prior)
            for record, entries, span in zip(records, group.entries, group.spans):
                earlier[numbers][span] = 0 if record is None else record["counts"][entries]
        elif any(records):
            recalled[i] = group.recall(records)
    shares = _shares_of_cases(parameters)[parameters.positions]
    priors = [part.group.log_prior(prior) for part in parameters.parts]
    of_hidden = np.zeros_like(counts)
    for group, names, _, numbers, _ in parameters.parts:
        if marks := [span for name, span in zip(names, group.spans) if name in hidden]:
            each = group.pseudo_counts(prior._replace(alpha=1.0))
            for span in marks:
                of_hidden[numbers][span] = each[span]
    return Imagined(shares * counts + earlier, shares * of_hidden, priors, recalled)


def pooling(
    parameters: Parameters, rows: Rows, memory: Memory | None, hidden: Collection[str]
) -> np.ndarray:
    """Give each entry of the `hidden` tables its share of strong smoothing, 1 on average.

    Strong smoothing should say that the parents matter little, not that a rare symptom is as likely
    as not. So the states of a column share it as they share the rows. A variable that no row shows
    gets none, since blurring each link of a chain would cut the network, unless it has no link to
    lose: it is a root, or its zeros tie it to its parents.
    """
    structure = parameters.structure
    tables = {
        name: (leader, len(parameters.network[name].variable.states))
        for name, leader in structure.leaders.items()
        if leader in hidden
    }
    shown = total(rows, _states_shown, tables) if tables else {}
    pooled = np.zeros(len(parameters.positions))
    for name in hidden:
        span, (slot,) = parameters.span(name), structure.slots[name]
        if name not in shown:
            pooled[span] = slot.possible.ndim == 1 or not slot.possible.all()
        elif slot.possible.ndim > 1:
            counts = shown[name]
            if memory and name in memory:
                counts = counts + memory[name]["counts"].reshape(-1, len(counts)).sum(axis=0)
            pooled[span] = (counts[np.nonzero(slot.possible)[-1]] + 1) / (counts.mean() + 1)
    return pooled


def _states_shown(examples: Examples, tables: dict[str, tuple[str, int]]) -> dict[str, np.ndarray]:
    """Count the states of some columns, each with a table's owner and its number of states."""
    evidence, shown = examples.everything(), dict[str, np.ndarray]()
    for name, codes in zip(evidence.columns, evidence.codes):
        if name in tables and codes.max() >= 0:
            leader, n_states = tables[name]
            rows = np.flatnonzero(codes >= 0)
            counts = np.bincount(codes[rows], examples.weights[rows], n_states)
            shown[leader] = shown.get(leader, 0) + counts
    return shown


def _shares_of_cases(parameters: Parameters) -> np.ndarray:
    """Weigh each entry of an unknown table by the cases that the zeros below it leave possible.

    Knowing nothing then means that all possible cases are about equally likely. If a rectangle
    must fit, say, it starts more often at the top than in the last row. Without zeros, every
    weight is one.
    """
    structure, shares = parameters.structure, np.ones(parameters.structure.n_values)
    n_cases: dict[Any, Any] = {}
    for name, (slot, *others) in reversed(structure.slots.items()):
        learned = structure.leaders[name] in parameters.places and not (others or slot.per_row)
        if not learned or parameters.network[name].knowledge.given:
            continue
        if name in n_cases or not slot.possible.all():
            cases = slot.possible * n_cases.get(name, 1.0)
            shares[slot.span] = cases.ravel() / cases[slot.possible].mean()
            completions = cases.sum(axis=-1)
            for axis, parent in enumerate(slot.scope[:-1] if np.ptp(completions) else ()):
                means = (
                    np.moveaxis(completions, axis, 0).reshape(cases.shape[axis], -1).mean(axis=1)
                )
                n_cases[parent] = n_cases.get(parent, 1.0) * means / means.mean()
    return shares
