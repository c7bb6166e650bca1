"""Where training begins: an earlier fit, or the best of a few short generative runs.

The generative objective settles what hidden states mean without needing many labels.
"""

import math

import numpy as np
from scipy.spatial.distance import pdist

from skbk._base.parallel import starmap
from skbk._base.progress import progress_bar
from skbk._compiler import structure_of
from skbk._network import Network
from skbk._network.kinds.group import DensityGroup
from skbk._training.by_class import best_of_each_class
from skbk._training.extrapolation import leap, suits_em
from skbk._training.likelihood import Statistics
from skbk._training.objective import Objective
from skbk._training.own_class import splits_by_class
from skbk._training.parameters import Parameters
from skbk._training.quasi_newton import em_step, quasi_newton
from skbk._training.shards import at_hand, some_rows

#: Starts are compared on a sample of the rows: this many, or one for every two weights.
_MIN_ROWS = 100
#: Steps of EM and of L-BFGS for all the starts, then for the best quarter of them. Most poor
#: starts show early, but the good ones can be ranked only near their peaks.
_HEATS, _FINAL = (4, 1), (6, 30)
#: The same in leaps of EM, which serve where there are no labels and EM has formulas.
_LEAPS = (2,), (5,)
#: Starts that leap go in batches of about this many products, for which the calls cost little.
_BATCH = 1_000_000
#: In standard errors: close enough to tell starts apart.
_ROUGH = 0.2
#: "auto" takes as many starts as fit in this many products for one pass over the sample.
_BUDGET = 1e9
#: Without labels, peaks differ in little but the fit to these very rows, so the sample is as large
#: as this many products allow, up to this many rows.
_CHEAP, _MANY_ROWS = 4_000_000, 4096
#: It takes at least two, to have a choice, and no more than still find better peaks.
_N_AUTO = (2, 16)
#: Two starts may well both be poor. To afford this many, the heats take down to `_MIN_ROWS`.
_N_WANTED = 8
#: A product of tables alone is not run on many rows at once, so it costs this many times more.
_STATIC_COST = 30

#: A loss, and the weights that reached it.
Run = tuple[float, np.ndarray]


def best_start(
    objective: Objective,
    n_init: int | str,
    rng: np.random.Generator,
    n_jobs: int | None,
    verbose: int | bool,
) -> np.ndarray:
    """Give the weights to go on from."""
    parameters, examples = objective.parameters, objective.outline
    if not len(parameters.start):
        return parameters.start
    if objective.counted is not None or not has_symmetry(objective):
        return em_step(objective, em_step(objective, parameters.start))
    plan, unlabelled = objective.circuits[0].plan, examples.labels.max() < 0
    affordable = min(_CHEAP // plan.n_products, _MANY_ROWS) if unlabelled else 0
    # Labelled rows are the ones that can tell the starts apart, so they come first.
    rows = some_rows(objective.rows, max(_MIN_ROWS, len(parameters.start) // 2, affordable), rng)
    sample, n_rows = objective.replace(rows=rows, n_threads=1), len(rows.weights)
    heats, by_class = sample, splits_by_class(parameters, sample.examples)
    if isinstance(n_init, str):
        static = _STATIC_COST * plan.n_static_products
        enough = max((_BUDGET / _N_WANTED - static) / plan.n_products, _MIN_ROWS)
        if enough < n_rows and not by_class:
            n_rows = int(enough)
            heats = sample.replace(rows=some_rows(rows, n_rows, rng))
        n_init = int(np.clip(_BUDGET / (n_rows * plan.n_products + static), *_N_AUTO))
    scatter = np.concatenate([part.group.scatter for part in parameters.parts])
    starts = list(parameters.start + rng.normal(size=(n_init, len(scatter))) * scatter)
    if by_class:
        return em_step(objective, best_of_each_class(sample, starts, n_jobs))
    n_finalists = math.ceil(n_init / 4)
    leaps = unlabelled and suits_em(sample)
    settle, rounds = (_leap, _LEAPS) if leaps else (_one_by_one, (_HEATS, _FINAL))
    size = max(_BATCH // (n_rows * plan.n_products + len(scatter)), 1) if leaps else 1
    with progress_bar("Starts", n_init + n_finalists, verbose) as bar:
        for stage, steps, n_kept in zip((heats, sample), rounds, (n_finalists, 1)):
            runs = []
            jobs = ((stage, starts[i : i + size], steps) for i in range(0, len(starts), size))
            for some in starmap(settle, jobs, n_jobs):
                runs += some
                bar.update(len(some))
            starts = [weights for _, weights in sorted(runs, key=lambda run: run[0])[:n_kept]]
    return em_step(objective, starts[0])


def resumed(objective: Objective, previous: Network | None) -> np.ndarray | None:
    """Give the weights that come closest to an earlier fit, if it has the same structure.

    Units and priors may differ, so its weights mean nothing here. Each node is fitted to what the
    earlier fit makes of the rows, and a plain table is simply copied.
    """
    parameters = objective.parameters
    if previous is None or not parameters.parts or structure_of(previous) != parameters.structure:
        return None
    earlier = Parameters(previous, parameters.places)
    if earlier.places != parameters.places or earlier.n_numbers != parameters.n_numbers:
        return None
    numbers = np.concatenate(
        [
            group.given_numbers() if isinstance(group, DensityGroup) else entries[span]
            for entries in [earlier.tables[earlier.positions]]
            for group, _, _, span, _ in earlier.parts
        ]
    )
    weights, free = parameters.start.copy(), np.ones(len(parameters.start), dtype=bool)
    for group, _, part, span, _ in parameters.parts:
        if (copied := group.maximise(weights[part], numbers[span])) is not None:
            weights[part], free[part] = copied, False
    if not free.any():
        return weights
    generative = objective.replace(generative_weight=1.0)
    statistics: Statistics = generative.counted or generative.circuits[0].statistics(numbers)
    return quasi_newton(generative, weights, 100, _ROUGH, free, certain=statistics).weights


def _leap(objective: Objective, starts: list[np.ndarray], steps: tuple[int, ...]) -> list[Run]:
    values, weights = leap(objective, np.array(starts), steps[0], _ROUGH**2 / 2)
    return list(zip(-values, weights))


def _one_by_one(
    objective: Objective, starts: list[np.ndarray], steps: tuple[int, ...]
) -> list[Run]:
    return [_settle(objective, start, *steps) for start in starts]


def _settle(objective: Objective, weights: np.ndarray, n_em_steps: int, n_iterations: int) -> Run:
    for _ in range(n_em_steps):
        weights = em_step(objective, weights)
    # EM leaves most kinds of knowledge alone, so L-BFGS makes up for it.
    n_iterations += n_em_steps * (len(objective.parameters.parts) > 1)
    solution = quasi_newton(objective, weights, n_iterations, _ROUGH)
    return solution.loss_curve[-1], solution.weights


def has_symmetry(objective: Objective) -> bool:
    """Say whether an unknown table involves states that no row tells apart."""
    network, examples = objective.parameters.network, objective.outline
    seen = observed = examples.observed()
    for node in (network[name] for name in network.order):
        if node.continuous and node.knowledge.is_known_function and seen.issuperset(node.parents):
            seen = seen | {node.name}
    unseen_classes = len(set(range(len(examples.classes))) - set(examples.labels.tolist()))
    told_apart = seen - {examples.target} if unseen_classes > 1 and -1 in examples.labels else seen
    return any(
        not network[name].knowledge.given
        and not told_apart.issuperset((name, *network[name].parents))
        and (network[name].parents or not _split_by_a_table(network, observed, name))
        and not (seen.issuperset(network[name].parents) and _split_by_rows(objective, name))
        for name in objective.parameters.structure.relevant(observed)
    )


def _split_by_rows(objective: Objective, name: str) -> bool:
    """Say whether, at the neutral start, the rows favour each state of a regression differently.

    Then the first steps tell the states apart, and a random start could only mislead them.
    """
    parameters, node = objective.parameters, objective.parameters.network[name]
    leader = parameters.structure.leaders[name]
    if not (node.states and node.knowledge.per_row and leader in parameters.places):
        return False
    if objective.shards is not None:
        objective = objective.replace(rows=at_hand(objective.rows, _MANY_ROWS))
    score = objective.statistics(parameters.start).scores.get(parameters.places[leader][0])
    flows = [f for use, f in (score.flowing() if score else ()) if use.family.name == name]
    if not flows:
        return False
    by_state = np.hstack([part for f in flows for part in np.split(f, len(f) // len(node.states))])
    return bool(pdist(by_state, "chebyshev").min(initial=np.inf) > 1e-6 * np.abs(by_state).max())


def _split_by_a_table(network: Network, seen: set[str], name: str) -> bool:
    """Say whether the given table of an observed child differs between all of a root's states."""
    for node in network:
        if node.parents == (name,) and node.name in seen and node.knowledge.is_plain:
            table = network.table(node.name) if node.knowledge.given else None
            if table is not None and len(np.unique(table, axis=0)) == len(table):
                return True
    return False
