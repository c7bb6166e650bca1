"""How much P(x) should count: letting held-out rows choose the generative weight.

If the network is right, all of P(x) helps. If it is wrong, the labels alone know better. The
weight is lowered step by step, for as long as that clearly predicts held-out labels better.
"""

import numpy as np

from skbk._training.folds import folds_of, gain_of, gain_sums
from skbk._training.objective import Objective, decisive_nodes
from skbk._training.own_class import splits_by_class
from skbk._training.parameters import Parameters
from skbk._training.quasi_newton import em_step, quasi_newton
from skbk._training.shards import count_rows

#: Ten times apart, since held-out rows cannot tell closer ones apart.
WEIGHTS = (1.0, 0.1, 0.01)
#: The iterations and tolerance of each trial, which starts where the last one ended.
_TRIAL = (15, 0.2)
#: The standard errors by which a lower weight must win, so that chance seldom discards P(x).
_MARGIN = 2.0
#: The least log-probability of a held-out label, which without smoothing may be impossible.
_WORST_MISS = -100.0
#: Trials take hundreds of passes over all the classes. Past this many products in a pass, they
#: would take many seconds, and several times as long as the fit.
_AFFORDABLE = 1_000_000


def matters(objective: Objective) -> bool:
    """Say whether any learned node bears on both P(y, s | x) and P(x)."""
    structure, examples = objective.parameters.structure, objective.outline
    explaining = {structure.leaders[name] for name in structure.relevant(examples.features.names)}
    return not objective.decisive.isdisjoint(explaining)


def repeats_by_class(objective: Objective) -> bool:
    """Say whether each class explains tied readings with hidden states of its own.

    Repeated readings are seldom as independent as that says, so P(x) is doubted from the outset.
    """
    parameters, examples = objective.parameters, objective.outline
    ties = [tie for tie in parameters.network.ties if not objective.decisive.isdisjoint(tie)]
    return (
        bool(ties)
        and splits_by_class(parameters, examples)
        and any(map(examples.observed().issuperset, ties))
    )


def trials_are_dear(objective: Objective) -> bool:
    """Say whether such a model is so large that the doubt decides, with no held-out rows."""
    if not repeats_by_class(objective):
        return False
    n_runs = count_rows(objective.rows) * len(objective.outline.classes)
    return n_runs * objective.circuits[0].plan.n_products > _AFFORDABLE


def weighed(objective: Objective, weights: np.ndarray, generative_weight: float) -> Objective:
    """Give the objective with another weight, in which no table can make up for a fixed one.

    Rows that disagree with a fixed table, as a case-control sample does with a prevalence, would
    bend the learned tables until the predictions fit the rows again. So while P(y | x) is trained,
    the rows' own frequencies stand in for each fixed table whose variables they show.
    """
    parameters, tables = objective.parameters, objective.parameters.tables.copy()
    if trusted := _trusted(objective):
        term = objective.replace(generative_weight=1.0, tables=parameters.tables).circuits[0]
        counts = term.all_counts(parameters.numbers(weights[None])[0])
        for name in trusted:
            if _is_plain_fixed_table(parameters, name):
                (slot,) = parameters.structure.slots[name]
                rows = counts[slot.span] + max(objective.prior.strength, 1) * tables[slot.span]
                rows = rows.reshape(slot.possible.shape)
                tables[slot.span] = (rows / rows.sum(axis=-1, keepdims=True)).ravel()
    return objective.replace(generative_weight=generative_weight, tables=tables)


def _trusted(objective: Objective) -> list[str]:
    """Name the decisive nodes that have fixed numbers and whose variables the rows show."""
    network, seen = objective.parameters.network, objective.rows.observed()
    nodes = (
        network[name]
        for name in decisive_nodes(objective.parameters, objective.outline)
        if name in network
    )
    return [
        node.name
        for node in nodes
        if (node.fixed or node.knowledge.partly_fixed)
        and seen.issuperset((node.name, *node.parents))
    ]


def _is_plain_fixed_table(parameters: Parameters, name: str) -> bool:
    """Say whether the rows' frequencies can stand in for a node."""
    slot, *others = parameters.structure.slots[name]
    return not (others or slot.per_row or name in parameters.places)


def choose_weight(objective: Objective, weights: np.ndarray, doubted: bool) -> float:
    """Choose among `WEIGHTS`, from the generative optimum `weights`.

    If P(x) is `doubted` from the outset, it is the weight 1 that has to win clearly.
    """
    parameters = objective.parameters
    if not all(_is_plain_fixed_table(parameters, name) for name in _trusted(objective)):
        return 1.0
    if trials_are_dear(objective):
        return WEIGHTS[1]
    folds = folds_of(objective.rows, objective.circuits[0].plan.n_products, labelled=True)
    free, tables = parameters.weights_of(objective.decisive), weighed(objective, weights, 1).tables
    points, best = [weights] * len(folds), 1.0
    tests = [objective.replace(rows=held_out, tables=tables) for _, held_out in folds]
    for weight in WEIGHTS if folds else ():
        before = points.copy()
        for i, (kept, _) in enumerate(folds):
            trial = objective.replace(rows=kept, generative_weight=weight, tables=tables)
            if weight == 1:
                # The start has seen the held-out rows, and must forget them.
                points[i] = em_step(trial, em_step(trial, points[i]))
            points[i] = quasi_newton(trial, points[i], *_TRIAL, free).weights
        if weight < 1:
            sums = [test.total(_gains, *pair) for test, *pair in zip(tests, before, points)]
            total, error = gain_of(np.sum(sums, axis=0))
            margin = -_MARGIN if doubted and best == 1 else _MARGIN
            if total <= margin * error:
                break
        best = weight
    return best


def _gains(test: Objective, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """Sum up how much better held-out labels are predicted by the weights `after`."""
    old, new = (
        np.maximum(test.label_logs(test.parameters.numbers(weights[None])), _WORST_MISS)
        for weights in (before, after)
    )
    return gain_sums(new - old, test.examples.weights)
