"""Draws from the posterior over the free weights."""

import math
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from skbk._base.progress import progress_bar
from skbk._network.kinds.group import Score
from skbk._training.curvature import total_counts, whitening
from skbk._training.examples import Examples
from skbk._training.hierarchy import Hierarchy
from skbk._training.hmc import N_CHAINS, Chains, diagnose
from skbk._training.likelihood import shows_all_states
from skbk._training.objective import LogPosterior, Objective
from skbk._training.shards import at_hand, count_rows, total

#: Chains have mixed if the watched quantities have a split R-hat below this.
MAX_R_HAT = 1.1
#: The share of them that is excused, since among hundreds some look unmixed by chance.
_EXCUSED = 0.05
#: The paths of each stage of tuning, where the rows are simply counted; else twice as many. The
#: second stage fits the step to the scales that the first has found.
_TUNING = (12, 24)
#: However few draws are wanted, R-hat needs this many paths.
_MIN_PATHS = 25
#: Chains that have not mixed run twice as long, up to this many times.
_MAX_DOUBLINGS = 2
#: The most rows whose predictions are watched, and the most parameters, so that watching is cheap.
_WATCHED_ROWS, _WATCHED_NUMBERS = 32, 256
#: The log of a tiny probability may spread far downwards, but it meets a wall on the way up.
_LEAST_CURVATURE = 0.15
#: "auto" takes this many draws, if the rows times the weights are no more than the budget.
_AUTO_DRAWS, _AUTO_BUDGET = 200, 200_000
#: A row that lacks a continuous parent is averaged over points, and costs as much as these.
_ROWS_FOR_GAP = 5
#: It gives up if paths take more steps than this, as when one wild cell walls a coefficient in.
_AUTO_STEPS = 40
#: A thread pays for itself from about this many products in a pass over the rows.
_THREAD_PRODUCTS = 2e6


class Sample(NamedTuple):
    """A row of weights for each draw, and how well the chains mixed."""

    weights: np.ndarray
    r_hat: float
    n_effective: float


class Stage(NamedTuple):
    """Some of the weights, and their objective. It is independent of that of any other stage."""

    objective: Objective
    free: np.ndarray


class _Coordinates(NamedTuple):
    """What chains move in: `steps` from the `peak`, and then the point of a `hierarchy`."""

    peak: np.ndarray
    steps: np.ndarray
    hierarchy: Hierarchy

    @property
    def size(self) -> int:
        return self.steps.shape[1] + self.hierarchy.size

    def weights(self, points: np.ndarray) -> np.ndarray:
        n_steps = self.steps.shape[1]
        weights = self.peak + (self.steps @ points[:, :n_steps].T).T
        weights[:, self.hierarchy.weights] = self.hierarchy(points[:, n_steps:])[0]
        return weights

    def score(self, density: Score, where: slice) -> Score:
        """Give the density of points, from that of the weights at `where`."""
        origin, forth, back = self.peak[where], self.steps[where], self.steps[where].T
        n_steps, tables = forth.shape[1], self.hierarchy.weights - (where.start or 0)

        def score(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            weights = origin + (forth @ points[:, :n_steps].T).T
            if not self.hierarchy.size:
                values, slopes = density(weights)
                return values, (back @ slopes.T).T
            weights[:, tables], more, pull = self.hierarchy(points[:, n_steps:])
            values, slopes = density(weights)
            return values + more, np.hstack([(back @ slopes.T).T, pull(slopes[:, tables])])

        return score


def count_draws(objective: Objective, n_draws: int | str) -> int:
    """Resolve "auto": draw where that is cheap, and where averaging is known to predict better."""
    if not isinstance(n_draws, str):
        return n_draws
    parameters = objective.parameters
    helps = any(p.group.averages and objective.decisive & set(p.names) for p in parameters.parts)
    parents = [name in parameters.structure.inner for name in objective.outline.evidence.continuous]
    n_rows = total(objective.rows, _cost_in_rows, parents)
    cheap = n_rows * len(parameters.start) <= _AUTO_BUDGET
    proper = objective.prior.alpha > 0
    shown = objective.generative_weight == 1 and shows_all_states(parameters, objective.outline)
    return _AUTO_DRAWS * (helps and cheap and proper and shown)


def _cost_in_rows(examples: Examples, parents: list[bool]) -> int:
    lacking = np.isnan(examples.evidence.values[parents]).any(axis=0)
    return np.where(lacking, _ROWS_FOR_GAP, 1).sum()


def sample(
    stages: Sequence[Stage],
    weights: np.ndarray,
    n_draws: int,
    anchored: Collection[str],
    rng: np.random.Generator,
    verbose: int | bool,
    patient: bool,
) -> Sample | None:
    """Draw all the weights from their peak. Unless `patient`, give up where that is not cheap."""
    draws, r_hat, n_effective = np.tile(weights, (n_draws, 1)), 1.0, float(n_draws)
    for objective, free in stages:
        if not free.any():
            continue
        statistics = objective.statistics(weights)
        counts, parts = total_counts(objective, statistics), objective.parameters.parts
        priors = [
            part.group.sampled_prior(objective.prior, weights[part.weights], counts[part.numbers])
            for part in parts
        ]
        density = objective.log_posterior.anchored(weights).replace(on_weights=priors, n_threads=1)
        # Where the rows were counted, each kind has a posterior of its own.
        blocks: list[tuple[Score, np.ndarray, slice]] = (
            [(density, free, slice(None))] if density.circuits else []
        )
        for i, part in enumerate(() if density.circuits else parts):
            inside = np.zeros_like(free)
            inside[part.weights] = free[part.weights]
            exact = part.group.draw(density.only(i), counts[part.numbers], n_draws, rng)
            if exact is not None:
                draws[:, inside] = exact[:, free[part.weights]]
            elif inside.any():
                blocks.append((density.only(i), inside, part.weights))
        for score, moving, where in blocks:
            hierarchy, others = Hierarchy(objective, weights, counts, moving), moving.copy()
            others[hierarchy.weights] = False
            steps = whitening(objective, weights, statistics, others, _LEAST_CURVATURE, True)
            if (space := _Coordinates(weights, steps, hierarchy)).size:
                watch = _watcher(objective, anchored, rng)
                found = _walk(objective, score, space, where, watch, n_draws, rng, verbose, patient)
                if found is None:
                    return None
                draws[:, moving] = found.weights[:, moving]
                r_hat, n_effective = max(r_hat, found.r_hat), min(n_effective, found.n_effective)
    return Sample(draws, r_hat, n_effective)


def _walk(
    objective: Objective,
    density: Score,
    space: _Coordinates,
    where: slice,
    watch: Callable[[np.ndarray], list[np.ndarray]],
    n_draws: int,
    rng: np.random.Generator,
    verbose: int | bool,
    patient: bool,
) -> Sample | None:
    """Run chains until they have mixed. `density` takes the weights at `where`."""
    tuning = [n * (1 + (objective.counted is None)) for n in _TUNING]
    n_paths = max(math.ceil(n_draws / N_CHAINS), _MIN_PATHS)
    with (
        ThreadPoolExecutor(objective.n_threads) as pool,
        progress_bar("Sampling", sum(tuning) + n_paths, verbose) as bar,
    ):
        if isinstance(density, LogPosterior) and objective.n_threads > 1:
            cost = count_rows(objective.rows) * density.circuits[0].plan.n_products
            density = density.replace(mapper=pool.map) if cost > _THREAD_PRODUCTS else density
        chains = Chains(space.score(density, where), space.size, rng, bar.update)
        for n in tuning:
            chains.tune(n)
            if not patient and chains.n_steps > _AUTO_STEPS:
                return None
        points = chains.draw(n_paths)
        for doubling in range(_MAX_DOUBLINGS + 1):
            drawn = space.weights(points.reshape(n_paths * N_CHAINS, -1))
            found = [diagnose(q.reshape(n_paths, N_CHAINS, -1)) for q in watch(drawn)]
            r_hat = max((np.quantile(r, 1 - _EXCUSED) for r, _ in found if len(r)), default=1.0)
            n_effective = min(
                (np.quantile(n, _EXCUSED) for _, n in found if len(n)), default=math.inf
            )
            if r_hat < MAX_R_HAT or doubling == _MAX_DOUBLINGS:
                break
            bar.reset(n_paths << doubling)
            later = [chains.draw(1 << doubling)[-1] for _ in range(n_paths)]
            points = np.concatenate([points, later])[1::2]
    return Sample(drawn[-n_draws:], float(r_hat), float(n_effective))


def _watcher(
    objective: Objective, anchored: Collection[str], rng: np.random.Generator
) -> Callable[[np.ndarray], list[np.ndarray]]:
    """Choose quantities that mean the same in every chain, however hidden states are named."""
    parameters, examples = objective.parameters, at_hand(objective.rows, _WATCHED_ROWS)
    rows = rng.permutation(len(examples.weights))[:_WATCHED_ROWS]
    few = objective.replace(examples=examples.take(rows))
    every = np.arange(parameters.n_numbers)
    places = [every[parameters.span(name)] for name in parameters.places if name in anchored]
    watched = rng.permutation(np.concatenate([every[:0], *places]))[:_WATCHED_NUMBERS]
    # Without a target, it is the rows' own probabilities that are predicted.
    outputs = slice(-1) if examples.target else slice(None)

    def watch(weights: np.ndarray) -> list[np.ndarray]:
        numbers = parameters.numbers(weights)
        if objective.counted is not None:
            return [numbers[:, watched]]
        return [numbers[:, watched], np.exp(few.predictions.logs(numbers)[:, outputs])]

    return watch
