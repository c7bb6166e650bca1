"""The one network that predicts as the average of the draws does.

The mean of the drawn numbers would not: it is too sure, and hidden states swap between draws. So
the network is fitted to the averaged predictions themselves.

Many draws of hidden tables all but rule out a row whose findings disagree, and their answers to it
are extreme and arbitrary. To follow those, the network would bend tables that the rows have
settled. So, as in the posterior predictive, a draw counts by the probability that its hidden tables
give the row's findings. Weighing by the other tables too predicts worse where the network is wrong.
"""

import math

import numpy as np
from scipy.special import softmax

from skbk._inference.evidence import Evidence, constraint_evidence
from skbk._network import Network
from skbk._network.kinds.regression_groups import RegressionGroup
from skbk._training.likelihood import CircuitTerm
from skbk._training.objective import LogPosterior, Objective
from skbk._training.quasi_newton import quasi_newton
from skbk._training.shards import at_hand

#: Few rows would leave the network free between them, so mixed rows make up this many.
_MIN_ROWS = 300
#: Rows in shards are so many that the draws lie close together, and this many of them will do.
_MANY_ROWS = 4096
#: The chance that a cell of a mixed row comes from the second of its two rows.
_CROSSING = 0.3
#: The weight of the objective itself, which settles what the averaged predictions leave open.
_OBJECTIVE_WEIGHT = 1 / 30
#: More draws hardly change the average, and more at once would only take memory.
_MAX_DRAWS, _AT_ONCE = 200, 20
#: The iterations, and the tolerance in standard errors. The average is itself noisy beyond that.
_SEARCH = (20, 0.02)


def imitate(
    objective: Objective, weights: np.ndarray, draws: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Move the decisive weights from their peak until they predict as `draws` do together."""
    parameters, examples = objective.parameters, at_hand(objective.rows, _MANY_ROWS)
    if examples.measured or not objective.crosses_rows:
        return weights
    if not (free := parameters.weights_of(objective.decisive)).any():
        return weights
    rows, counts = _with_mixed_rows(examples.features, examples.weights, rng)
    seeds = np.zeros((len(examples.classes) + 1, rows.n_rows))
    circuit = CircuitTerm(parameters, objective.queries[0], rows, seeds, parameters.tables)
    circuit = circuit.anchored(parameters.numbers(weights[None])[0])
    posterior = objective.log_posterior.anchored(weights)
    draws = draws[:: math.ceil(len(draws) / _MAX_DRAWS)]
    seeds[:-1] = counts * _average(objective, circuit, weights, draws)
    nothing: list[list] = [[]] * len(parameters.parts)
    agreement = LogPosterior(parameters, nothing, nothing, [circuit], n_threads=objective.n_threads)

    def score(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        (value, slope), (fit, steeper) = agreement(points), posterior(points)
        return value + _OBJECTIVE_WEIGHT * fit, slope + _OBJECTIVE_WEIGHT * steeper

    return quasi_newton(objective, weights, *_SEARCH, free, score=score).weights


def _average(
    objective: Objective, circuit: CircuitTerm, peak: np.ndarray, draws: np.ndarray
) -> np.ndarray:
    """Give the draws' average posterior for a circuit's rows, of shape (n_classes, n_rows)."""
    parameters, total = objective.parameters, np.full_like(circuit.seeds[:-1], -np.inf)
    hidden = parameters.weights_of(objective.hidden & objective.decisive)
    # A mixed row that is impossible has no posterior, and gets no weight.
    with np.errstate(invalid="ignore"):
        for some in np.split(draws, range(_AT_ONCE, len(draws), _AT_ONCE)):
            logs = circuit.logs(parameters.numbers(some), objective.n_threads)[:, :-1]
            if hidden.any():
                numbers = parameters.numbers(np.where(hidden, some, peak))
                logs += objective.generative_weight * _log_evidence(objective, circuit, numbers)
            total = np.logaddexp(total, np.logaddexp.reduce(np.fmax(logs, -np.inf)))
        return np.nan_to_num(softmax(total, axis=0))


def _log_evidence(objective: Objective, circuit: CircuitTerm, numbers: np.ndarray) -> np.ndarray:
    """Give log P(x) under the constraints, of shape (n_draws, 1, n_rows)."""
    parameters, logs = objective.parameters, circuit.logs(numbers, objective.n_threads)[:, -1:]
    if not parameters.structure.constraints:
        return logs
    given = constraint_evidence(parameters.structure, circuit.evidence)
    seeds = np.zeros((1, given.n_rows))
    holding = CircuitTerm(parameters, given.query(), given, seeds, circuit.tables, False)
    return logs - holding.logs(numbers, objective.n_threads)


def averaged(objective: Objective, network: Network, draws: np.ndarray) -> Network:
    """Give a regressor's network the mean of the draws, in each regression that the rows show.

    A measurement's mean is linear in those values, so this does predict as the draws do together.
    """
    parameters, examples, found = objective.parameters, at_hand(objective.rows, _MANY_ROWS), {}
    evidence, seen = examples.everything(), examples.observed()
    for group, names, part, _, _ in parameters.parts if examples.measured else ():
        if isinstance(group, RegressionGroup):
            numbers = group.numbers(draws[:, part])[0]
            for name, (knowledge, family), span in zip(names, group.members, group.spans):
                if knowledge.measured and seen.issuperset(v.name for v in family.members):
                    inputs = tuple((v.name, None) for v in family.parents if v.states)
                    family = (
                        family if knowledge.values.shape[1] > 1 else family._replace(inputs=inputs)
                    )
                    rows = evidence.family_values(family), examples.weights
                    found[name] = knowledge.averaged(family, numbers[:, span], *rows)
    return network.with_estimates(found) if found else network


def _with_mixed_rows(
    rows: Evidence, weights: np.ndarray, rng: np.random.Generator
) -> tuple[Evidence, np.ndarray]:
    """Add rows that cross two others, and give every row a share of the total weight."""
    total = weights.sum()
    n_mixed = max(_MIN_ROWS - max(rows.n_rows, int(total)), 0)
    one, other = map(rows.take, rng.choice(rows.n_rows, (2, n_mixed), p=weights / total))
    hard = [
        np.where(rng.random(a.shape) < _CROSSING, b, a)
        for a, b in zip(one.arrays[:2], other.arrays)
    ]
    counts = np.append(weights, np.ones(n_mixed))
    return rows.then(rows.with_arrays([*hard, one.log_likelihoods])), counts * total / counts.sum()
