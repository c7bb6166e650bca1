"""One whole training run: start, weigh, optimise, sharpen, draw, and write the values back."""

from typing import NamedTuple

import numpy as np
from joblib import cpu_count, effective_n_jobs

from skbk._base.progress import progress_bar
from skbk._compiler import structure_of
from skbk._network import Network, Prior
from skbk._training.draws import Sample, Stage, count_draws, sample
from skbk._training.imitation import averaged, imitate
from skbk._training.memory import remember
from skbk._training.minibatch import descend
from skbk._training.objective import Objective
from skbk._training.parameters import Parameters
from skbk._training.prior import Memory
from skbk._training.quasi_newton import Solution, quasi_newton
from skbk._training.shards import Rows, outline
from skbk._training.sharpening import choose_sharpness, sharpened, tied_columns
from skbk._training.smoothing import choose_hidden_alpha
from skbk._training.starts import best_start, resumed
from skbk._training.units import calibrated as calibrated
from skbk._training.weighing import choose_weight, matters, repeats_by_class, weighed


class Options(NamedTuple):
    """The choices of a training run, named as `ACClassifier` names them."""

    prior_strength: float
    alpha: float
    hidden_alpha: float | str
    generative_weight: float | str
    sharpness: float | str
    n_draws: int | str
    solver: str
    n_init: int | str
    max_iter: int
    tol: float
    batch_size: int | str
    learning_rate_init: float
    validation_fraction: float
    n_iter_no_change: int
    n_jobs: int | None
    verbose: int | bool


class Choices(NamedTuple):
    """What the rows choose, where an option is "auto". Stating these gives the same fit."""

    generative_weight: float = 1.0
    sharpness: float = 1.0
    hidden_alpha: float = 0.5


class Fit(NamedTuple):
    """The outcome of a training run. The weights in `sample` are those of `parameters`."""

    network: Network
    solution: Solution
    choices: Choices
    memory: Memory
    parameters: Parameters
    sample: Sample | None


def make_objective(
    network: Network, rows: Rows, options: Options, memory: Memory | None
) -> Objective:
    """Set up the generative objective, over the nodes that any rows can inform."""
    prior = Prior(options.prior_strength, options.alpha)
    names = [*structure_of(network).relevant(outline(rows).everything().names), *(memory or ())]
    objective = Objective.of(Parameters(network, names), rows, prior, memory)
    if len(set(names)) < len(network) and count_draws(objective, options.n_draws):
        # The other nodes are drawn from their priors.
        objective = Objective.of(Parameters(network, network.names), rows, prior, memory)
    return objective.replace(n_threads=count_threads(options))


def count_threads(options: Options) -> int:
    """Give the threads that a run has in this process."""
    return min(effective_n_jobs(options.n_jobs), cpu_count())


def train(
    generative: Objective,
    options: Options,
    rng: np.random.Generator,
    previous: Network | None,
    anchored: set[str],
    remembers: bool = True,
) -> Fit:
    """Optimise from the values of `previous`, or else from the best of a few starts.

    Each stage has random numbers of its own, so stating a choice gives the fit that made it.
    """
    parameters, (for_smoothing, *others) = generative.parameters, rng.spawn(3)
    start, hidden_alpha = resumed(generative, previous), options.hidden_alpha
    n_draws = count_draws(generative, options.n_draws)
    if isinstance(hidden_alpha, str):
        hidden_alpha = options.alpha
        # Draws vary the smoothing themselves; choosing its centre too would use the rows twice.
        if generative.hidden and options.alpha and not n_draws:
            hidden_alpha = choose_hidden_alpha(generative, for_smoothing)
    generative = generative.replace(hidden_alpha=hidden_alpha)
    stages, solution, weight = _find_peak(generative, start, options, others[0])
    objective, weights, sharpness = stages[-1].objective, solution.weights, options.sharpness
    if isinstance(sharpness, str):
        sharpness = choose_sharpness(objective, weights)

    informed = parameters.structure.relevant(generative.rows.observed())
    leaders = {parameters.structure.leaders[n] for n in informed}.union(generative.memory or ())
    memory = remember(generative, weights, leaders) if remembers else {}
    if remembers and objective is not generative:
        memory |= remember(objective, weights, leaders & objective.decisive)
    drawn = None
    if n_draws:
        drawn = sample(
            stages,
            weights,
            n_draws,
            anchored,
            others[1],
            options.verbose,
            options.n_draws != "auto",
        )
    if drawn is not None:
        weights = imitate(objective, weights, drawn.weights, others[1])
        drawn = drawn._replace(weights=sharpened(objective, drawn.weights, sharpness))
    network = parameters.fitted(sharpened(objective, weights, sharpness))
    if drawn is not None:
        network = averaged(objective, network, drawn.weights)
    return Fit(
        network, solution, Choices(weight, sharpness, hidden_alpha), memory, parameters, drawn
    )


def _find_peak(
    generative: Objective, start: np.ndarray | None, options: Options, rng: np.random.Generator
) -> tuple[list[Stage], Solution, float]:
    """Fit all the weights generatively, and then the decisive ones under the generative weight."""
    parameters, weight = generative.parameters, options.generative_weight
    for_starts, for_steps = rng.spawn(2)
    everything = first = np.ones(len(parameters.start), dtype=bool)
    decisive = parameters.weights_of(generative.decisive) & matters(generative)
    if start is None:
        start = best_start(generative, options.n_init, for_starts, options.n_jobs, options.verbose)
    elif weight not in ("auto", 1):
        first = ~decisive
    solution = _optimise(generative, start, first, options, for_steps)
    if isinstance(weight, str):
        doubted = bool(tied_columns(generative)) or repeats_by_class(generative)
        weight = choose_weight(generative, solution.weights, doubted) if decisive.any() else 1.0
    if weight == 1 or not decisive.any():
        return [Stage(generative, everything)], solution, weight
    objective = weighed(generative, solution.weights, weight)
    solution = _optimise(objective, solution.weights, decisive, options, for_steps)
    return [Stage(generative, ~decisive), Stage(objective, decisive)], solution, weight


def _optimise(
    objective: Objective,
    start: np.ndarray,
    free: np.ndarray,
    options: Options,
    rng: np.random.Generator,
) -> Solution:
    if not free.any():
        return Solution(start, [], True)
    # Earlier batches leave a batch too little to do for minibatches to pay.
    if options.solver == "adam" and objective.memory is None:
        return descend(
            objective,
            start,
            free,
            rng,
            max_iter=options.max_iter,
            batch_size=options.batch_size,
            learning_rate=options.learning_rate_init,
            validation_fraction=options.validation_fraction,
            patience=options.n_iter_no_change,
            verbose=options.verbose,
        )
    with progress_bar("Training", options.max_iter, options.verbose) as bar:
        return quasi_newton(
            objective, start, options.max_iter, options.tol, free, on_iteration=bar.update
        )
