"""Where training begins: the best of a few short runs on the generative objective.

That objective settles what hidden states mean without needing many labels.
"""

import numpy as np
from joblib import Parallel, delayed

from skbk._compiler import structure_of
from skbk._training.objective import Objective
from skbk._training.progress import progress_bar
from skbk._training.quasi_newton import em_step, quasi_newton

_N_EM_STEPS = 10
_N_ITERATIONS = 10
_NOISE = 1.0
#: Starts are compared on a sample of the rows, of this size or 10 for each weight.
_MIN_ROWS = 200


def best_start(
    objective: Objective,
    n_init: int,
    rng: np.random.Generator,
    n_jobs: int | None,
    verbose: int | bool,
) -> np.ndarray:
    """Give the weights to go on from."""
    parameters, examples = objective.parameters, objective.examples
    generative = objective.replace(generative_weight=1.0)
    if not _has_symmetry(objective):
        return _settle(generative, parameters.start, n_steps=2)[1]
    n_rows = max(_MIN_ROWS, len(parameters.start) // 2)
    # Labelled rows are the ones that can tell the starts apart, so they come first.
    order = np.lexsort([rng.random(len(examples.labels)), examples.labels < 0])
    sample = generative.replace(examples=examples.take(np.sort(order[:n_rows])), n_threads=1)
    noise = rng.normal(0, _NOISE, (n_init, len(parameters.start))) * parameters.unknown
    tasks = (delayed(_settle)(sample, parameters.start + shift, _N_EM_STEPS) for shift in noise)
    runs = []
    with progress_bar("Starts", n_init, verbose) as bar:
        for run in Parallel(n_jobs, prefer="threads", return_as="generator")(tasks):
            runs.append(run)
            bar.update()
    return em_step(generative, min(runs, key=lambda run: run[0])[1])


def _settle(objective: Objective, weights: np.ndarray, n_steps: int) -> tuple[float, np.ndarray]:
    for _ in range(n_steps if objective.parameters.n_plain else 0):
        weights = em_step(objective, weights)
    solution = quasi_newton(objective, weights, _N_ITERATIONS, tol=1e-3)
    return solution.loss_curve[-1], solution.weights


def _has_symmetry(objective: Objective) -> bool:
    """Say whether an unknown table involves a variable that no row observes."""
    network, examples = objective.parameters.network, objective.examples
    evidence, structure = examples.evidence, structure_of(network)
    seen = {name for name, codes in zip(evidence.columns, evidence.codes) if codes.max() >= 0}
    seen.update(evidence.continuous, evidence.soft, [examples.target])
    return any(
        not network[name].knowledge.given and not seen.issuperset((name, *network[name].parents))
        for name in structure.relevant(seen)
    )
