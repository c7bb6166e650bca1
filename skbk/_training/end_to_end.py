"""Training a network that has neural layers.

The layers move together with all else that bears on them. Then they are held, and the other
variables are trained around them as in any network.
"""

import itertools
import math
from collections.abc import Callable

import numpy as np

from skbk._base.messages import abridged
from skbk._compiler import structure_of
from skbk._network import Network
from skbk._network.kinds.neural_group import NeuralGroup
from skbk._training.adam import Descent, Schedule, adam, polynomial_decay
from skbk._training.examples import Examples
from skbk._training.fit import Fit, Options, train
from skbk._training.minibatch import BATCH_SIZE, Loss, batch_loss
from skbk._training.objective import Objective
from skbk._training.parameters import Parameters, Part
from skbk._training.prior import Memory
from skbk._training.quasi_newton import Solution, quasi_newton
from skbk._training.starts import best_start, has_symmetry

#: An epoch goes over few rows several times, until it has this many steps. Else patience would run
#: out on the plateau with which training through a circuit begins.
_LEAST_STEPS = 8
#: "auto" cuts the rows into that many batches, as a step costs much besides its rows; but it takes
#: no more rows than this for one, so that many rows need few epochs.
_LARGEST_BATCH = 256
#: Less gain than this in a row's loss is no progress. Layers creep on for long after they are good.
_LEAST_GAIN = 0.005
#: The epochs on all rows, in which the rate falls to zero, for each one that held-out rows chose.
_FINISH = 0.5


def learned_layers(parameters: Parameters) -> Part | None:
    """Find the neural nodes that are to be learned."""
    return next((part for part in parameters.parts if isinstance(part.group, NeuralGroup)), None)


def check_options(layers: Part, options: Options, add_edges: bool) -> None:
    """Refuse what cannot be done while layers are learned."""
    names = abridged(layers.names)
    if options.n_draws not in ("auto", 0):
        raise ValueError(
            f"The weights of the Neural of {names} cannot be drawn, and intervals without them "
            "would be too narrow. Leave n_draws='auto'. For intervals that take the layers as "
            "certain, fit first, fix those variables in network_, and fit that with n_draws."
        )
    if add_edges:
        raise ValueError(
            f"add_edges cannot be used while the Neural of {names} is learned. Fit without it, "
            "fix those variables in network_, and add edges to that."
        )


def train_end_to_end(
    generative: Objective, options: Options, rng: np.random.Generator, previous: Network | None
) -> Fit:
    """Do what `train` does, for parameters that have `learned_layers`."""
    parameters, layers = generative.parameters, learned_layers(generative.parameters)
    assert layers is not None
    for_layers, for_memory, for_others = rng.spawn(3)
    network, others = parameters.network, [n for n in parameters.places if n not in layers.names]
    if previous is not None and not _resumes(parameters, layers, previous):
        previous = None
    if previous is None:
        # A continuous root starts at the moments of its column, and has nothing more to gain here.
        moving = [n for n in others if network[n].parents or not network[n].continuous]
        first = network
    else:
        # The earlier layers bring their units, and the others wait at their earlier values.
        earlier = {name: previous[name].knowledge for name in parameters.places}
        for name, (knowledge, _) in zip(layers.names, layers.group.members):
            earlier[name] = knowledge.in_units_of(earlier[name])
        moving, first = [], network.with_estimates(earlier)
    objective = _restricted(generative, first, [*layers.names, *moving])
    objective = objective.replace(
        queries=tuple(query._replace(relative=True) for query in objective.queries),
        generative_weight=1.0 if options.generative_weight == "auto" else options.generative_weight,
    )
    solution = _solve(objective, options, for_layers, previous)
    memory = _remember(objective, solution.weights, for_memory)

    estimates = objective.parameters.estimates(solution.weights)
    held = network.with_estimates({name: estimates[name] for name in layers.names})
    if moving:
        previous = objective.parameters.fitted(solution.weights)
    options = options._replace(n_draws=0, solver="lbfgs", verbose=False)
    fit = train(_restricted(generative, held, others), options, for_others, previous, set())
    converged = solution.converged and fit.solution.converged
    return fit._replace(solution=solution._replace(converged=converged), memory=fit.memory | memory)


def _resumes(parameters: Parameters, layers: Part, previous: Network) -> bool:
    """Say whether an earlier fit has the same variables, kinds and layers."""
    if structure_of(previous) != parameters.structure:
        return False
    network, members = parameters.network, zip(layers.names, layers.group.members)
    kinds = ((previous[name].knowledge, network[name].knowledge) for name in parameters.places)
    return all(type(old) is type(new) for old, new in kinds) and all(
        knowledge.can_resume(previous[name].knowledge) for name, (knowledge, _) in members
    )


def _restricted(objective: Objective, network: Network, names: list[str]) -> Objective:
    """Give the objective of some nodes, with the others as they stand in `network`."""
    parameters = Parameters(network, names)
    found = Objective.of(parameters, objective.examples, objective.prior, objective.memory)
    return found.replace(n_threads=objective.n_threads)


def _layers(objective: Objective) -> tuple[Part, NeuralGroup]:
    layers = learned_layers(objective.parameters)
    assert layers is not None and isinstance(layers.group, NeuralGroup)
    return layers, layers.group


def _solve(
    objective: Objective, options: Options, rng: np.random.Generator, previous: Network | None
) -> Solution:
    """Train from each start, and go on from the one that does best."""
    parameters, (layers, group) = objective.parameters, _layers(objective)
    earlier = [previous[name].knowledge if previous else None for name in layers.names]
    first, others = parameters.start.copy(), [n for n in parameters.places if n not in layers.names]
    if others and has_symmetry(objective):
        # Hidden states get their meaning first, or the layers would send every row to one of them.
        around = _restricted(objective, parameters.network, others)
        found = best_start(around, options.n_init, rng, options.n_jobs, options.verbose)
        first[parameters.weights_of(others)] = found
    starts = []
    for _ in range(1 if previous or isinstance(options.n_init, str) else options.n_init):
        starts.append(first.copy())
        starts[-1][layers.weights] = group.first_weights(earlier, rng)
    if options.solver == "lbfgs":
        runs = (quasi_newton(objective, start, options.max_iter, options.tol) for start in starts)
        return min(runs, key=lambda run: run.loss_curve[-1])

    examples = objective.examples
    order = rng.permutation(len(examples.weights))
    held_out, kept = np.split(order, [int(options.validation_fraction * len(order))])
    batches = _batches(objective, kept, options.batch_size, rng)
    rate = options.learning_rate_init
    if options.batch_size == "auto":
        # A batch's gradient is surer by the root of its size.
        rate *= math.sqrt(_size(len(kept), "auto") / BATCH_SIZE)
    judge = _held_out_loss(objective, examples.take(held_out)) if len(held_out) else None
    tried = (_descend(objective, batches, w, options, rng, lambda _: rate, judge) for w in starts)
    search = min(tried, key=lambda run: min(run.validation_curve or run.loss_curve))
    batches.clear()
    batches = _batches(objective, order, options.batch_size, rng)
    n_epochs = math.ceil(_FINISH * (search.best_epoch + 1))
    options = options._replace(max_iter=n_epochs, n_iter_no_change=n_epochs)
    falling = polynomial_decay(rate, 0, n_epochs * len(batches), power=1)
    finish = _descend(objective, batches, search.weights, options, rng, falling, None)
    return Solution(
        finish.weights, search.loss_curve, search.converged, search.validation_curve or None
    )


def _size(n_rows: int, stated: int | str) -> int:
    """Give the most rows in a batch."""
    if isinstance(stated, str):
        return min(max(math.ceil(n_rows / _LEAST_STEPS), BATCH_SIZE), _LARGEST_BATCH)
    return stated


def _batches(
    objective: Objective, rows: np.ndarray, size: int | str, rng: np.random.Generator
) -> list[Loss]:
    """Deal rows into the batches of an epoch. All epochs share them, so each is prepared once."""
    n_batches, examples = math.ceil(len(rows) / _size(len(rows), size)), objective.examples
    total = examples.weights[rows].sum()
    return [
        batch_loss(objective, examples.take(some), len(some) / len(rows), total)
        for _ in range(math.ceil(_LEAST_STEPS / n_batches))
        for some in np.array_split(rng.permutation(rows), n_batches)
    ]


def _held_out_loss(objective: Objective, judges: Examples) -> Callable[[np.ndarray], float]:
    """Prepare minus the log-likelihood of some rows, for each row."""
    terms = objective.replace(examples=judges).circuits

    def loss(weights: np.ndarray) -> float:
        numbers = objective.parameters.numbers(weights[None])
        logs = ((t.logs(numbers, objective.n_threads)[0], t.seeds, t.seeds != 0) for t in terms)
        return -sum(found[used] @ seeds[used] for found, seeds, used in logs) / judges.weights.sum()

    return loss


def _tied(objective: Objective) -> dict[str, list[str]]:
    """Name, for each set of layers, the variables through which the rows bear on it."""
    structure = objective.parameters.structure
    tied: dict[str, list[str]] = {name: [] for name in _layers(objective)[0].names}
    for name in structure.relevant(objective.examples.observed()):
        tied.get(structure.leaders[name], []).append(name)
    return tied


def _noises(objective: Objective) -> np.ndarray:
    """Give the sd of the noise on the inputs of each set of layers."""
    noises, n_rows, (_, group) = [], objective.examples.weights.sum(), _layers(objective)
    for (knowledge, _), (leader, tied) in zip(group.members, _tied(objective).items()):
        n_earlier = (objective.memory or {}).get(leader, {}).get("rows", 0)
        noises.append(knowledge.noise_for(max(len(tied), 1) * n_rows + n_earlier))
    return np.array(noises)


def _descend(
    objective: Objective,
    batches: list[Loss],
    start: np.ndarray,
    options: Options,
    rng: np.random.Generator,
    schedule: Schedule,
    judge: Callable[[np.ndarray], float] | None,
) -> Descent:
    """Run Adam on the batches, in ever new orders, until the `judge` or their own loss stalls."""
    (_, group), noises, steps = _layers(objective), _noises(objective), itertools.count()

    def noisy_loss(weights: np.ndarray, chosen: np.ndarray) -> tuple[float, np.ndarray]:
        # Noise blurs the borders that are learned, so it fades with the rate.
        group.rng, group.noises = rng, list(noises * schedule(next(steps)) / schedule(0))
        try:
            return batches[chosen[0]](weights)
        finally:
            group.rng = None

    return adam(
        noisy_loss,
        start,
        len(batches),
        schedule=schedule,
        batch_size=1,
        max_iter=options.max_iter,
        rng=rng,
        validation_loss=judge,
        patience=options.n_iter_no_change,
        tol=_LEAST_GAIN,
        verbose=options.verbose,
    )


def _remember(objective: Objective, weights: np.ndarray, rng: np.random.Generator) -> Memory:
    """Sum up what the rows so far said about the layers."""
    parameters, examples, memory = objective.parameters, objective.examples, {}
    (_, group), evidence = _layers(objective), examples.everything()
    numbers = parameters.numbers(weights[None])[0]
    for member, (leader, tied) in enumerate(_tied(objective).items()):
        values = [evidence.family_values(parameters.network.family(name)) for name in tied]
        memory[leader] = group.summed_up(
            member,
            numbers[parameters.span(leader)],
            values,
            examples.weights,
            (objective.memory or {}).get(leader),
            rng,
        )
    return memory
