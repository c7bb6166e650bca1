"""Fitting a network to rows, with or without a target."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state

from skbk._base.blas import one_blas_thread
from skbk._base.messages import abridged, warn
from skbk._compiler import copy_unknown_functions, structure_of
from skbk._data.arguments import Batch
from skbk._data.column_types import ColumnType
from skbk._data.columns import encode_column
from skbk._inference.inference import Inference
from skbk._model.choosing import choose_task
from skbk._model.draws import Draws, FromWeights
from skbk._model.edges import added_edges, edge_set, enlarged, grow
from skbk._model.misreading import check_categories, check_codes
from skbk._model.mixtures import choose_mixture
from skbk._model.model import History, Model
from skbk._model.predictor import impossible_row
from skbk._model.settings import Settings
from skbk._model.source import Found, InMemory, Source, with_keys
from skbk._model.task import Task, unanchored_target
from skbk._network import Network
from skbk._structure.draft import is_open
from skbk._structure.usage import connected
from skbk._training.anchors import unanchored
from skbk._training.draws import MAX_R_HAT
from skbk._training.end_to_end import check_options, learned_layers, train_end_to_end
from skbk._training.examples import Examples
from skbk._training.fit import Choices, Fit, Options, calibrated, make_objective, train
from skbk._training.objective import Objective
from skbk._training.shards import Rows, Shards, total


def fit_model(
    stated: Network | None, source: Source, settings: Settings, start: Network | None = None
) -> Model:
    """Complete the network and learn what it leaves open, from the values of `start` if given.

    The rows have labels for any number of targets, or for none.
    """
    seeds = settings.random_state
    if not isinstance(seeds, Integral):
        # The pilot may be in another process, so a generator travels there and back.
        settings = settings._replace(random_state=(seeds := check_random_state(seeds)))
    decisive = _is_left_to_rows(stated, settings)
    blank, start, used = source.on_pilot(settings, decisive, _settle, stated, settings, start)
    if used is not seeds and not isinstance(seeds, Integral):
        seeds.set_state(used.get_state())
    return _learn(blank, source, settings, start)


def update_model(model: Model, source: Source, settings: Settings) -> Model:
    """Learn from one more batch. The first settled the task, and what hidden states mean."""
    network = source.on_pilot(settings, True, _recalibrated, model.task, settings)
    chosen = {name: getattr(model.history, name) for name in Choices._fields}
    chosen = {
        name: value for name, value in chosen.items() if getattr(settings.training, name) == "auto"
    }
    settings = settings._replace(training=settings.training._replace(**chosen))
    model = replace(model, task=model.task._replace(network=network))
    return _learn(model, source, settings, model.network)


def _is_left_to_rows(stated: Network | None, settings: Settings) -> bool:
    """Say whether the task takes anything from the rows but which values occur."""
    if stated is None or settings.attach_columns or settings.soft_probabilities:
        return True
    edges = settings.required_edges or settings.forbidden_edges
    return bool(edges) or any(is_open(node) or node.knowledge.calibrates for node in stated)


@one_blas_thread()
def _settle(
    pilot: InMemory, stated: Network | None, settings: Settings, start: Network | None
) -> tuple[Model, Network | None, Any]:
    """Give the untrained model, where to start, and the random state as that has left it."""
    _check_something_is_trained(batch := pilot.batch, settings)
    if stated is None and not batch.labels:
        task, rough = choose_mixture(batch, settings)
        if rough and not (start and structure_of(start) == structure_of(rough)):
            start = rough
    else:
        task = choose_task(stated, batch, settings)
    examples = _as_all_rows(pilot, task, settings)
    query = examples.evidence.query(target=examples.target, classes=examples.classes)
    network = calibrated(copy_unknown_functions(task.network, query), examples)
    task = task._replace(network=network)
    if settings.classes is None:
        check_codes(task, batch)
    hidden = tuple(sorted(unanchored(network, examples.observed())))
    for target in task.targets:
        if target.name in hidden:
            raise unanchored_target(target.name)
    return Model(network, task, unanchored=hidden), start, settings.random_state


@one_blas_thread()
def _recalibrated(pilot: InMemory, task: Task, settings: Settings) -> Network:
    check_categories(task, pilot.batch)
    _check_unused(task, pilot.batch)
    _check_something_is_trained(pilot.batch, settings)
    return calibrated(task.network, _as_all_rows(pilot, task, settings), again=True)


def _as_all_rows(pilot: InMemory, task: Task, settings: Settings) -> Examples:
    """Give the pilot's examples, weighing about as much as the whole table."""
    examples = pilot.merged(task, settings)
    return examples._replace(weights=examples.weights / pilot.batch.share)


def _check_something_is_trained(batch: Batch, settings: Settings) -> None:
    if settings.training.generative_weight != 0 or not batch.labels:
        return
    if not any(column.filled().any() for column in (*batch.labels, *batch.side)):
        raise ValueError(
            "No row has a label, and generative_weight=0 learns from labels alone. Leave it at "
            "'auto' to learn from the unlabelled rows."
        )


def _check_unused(task: Task, batch: Batch) -> None:
    """Speak up about columns that have come to life since the first batch left them out."""
    idle = {
        name for name, reason in task.unused if reason in (ColumnType.CONSTANT, ColumnType.EMPTY)
    }
    alive = [
        column.name
        for column in batch.features
        if column.name in idle
        and (encode_column(column, task.network[column.name].variable, unknown="ignore") < 0)[
            column.filled()
        ].any()
    ]
    if alive:
        message = (
            f"{abridged(alive)} did not vary in the first batch, so the model cannot use them. "
            "Begin with a larger batch, shuffle the rows, or declare them in a network."
        )
        if len(task.unused) == len(batch.features):
            raise ValueError(message)
        warn(message)


def _learn(model: Model, source: Source, settings: Settings, start: Network | None) -> Model:
    """Train on all the rows, and tell the user of the impossible ones."""
    task, seed = model.task, check_random_state(settings.random_state).randint(2**31 - 1)
    trained, keys = source.on_rows(task, settings, _train, model, settings, start, seed)
    if not keys:
        return trained
    found = source.find(task, settings, keys)
    if trained is None:
        raise _impossible(
            make_objective(task.network, found.example, settings.training, None), found
        )
    return replace(trained, history=trained.history._replace(dropped_rows=found.positions))


def _train(
    rows: Rows, model: Model, settings: Settings, start: Network | None, seed: int
) -> tuple[Model | None, list[int]]:
    """Give the trained model, unless impossible rows forbid that, and the keys of those rows."""
    with one_blas_thread():
        options = settings.training
        objective = make_objective(model.task.network, rows, options, model.memory)
        keys, n_labelled, n_left, n_labelled_left = objective.total(_screen)
        if keys:
            nothing_left = not (n_labelled_left if n_labelled else n_left)
            is_first = model.memory is None and rows.target is not None
            if settings.on_impossible == "error" or (nothing_left and is_first):
                return None, keys
            if nothing_left:
                parameters = objective.parameters
                fitted = model.network if model.memory else parameters.fitted(parameters.start)
                return replace(model, network=fitted), keys
            rows = rows.map(_without, keys) if isinstance(rows, Shards) else _without(rows, keys)
            objective = make_objective(model.task.network, rows, options, model.memory)
        if not learned_layers(objective.parameters):
            return _optimised(model, objective, settings, start, seed), keys
    # Layers are mostly BLAS, and are trained in one place only.
    return _optimised(model, objective, settings, start, seed), keys


def _screen(objective: Objective) -> tuple[list[int], int, int, int]:
    """Give the keys of the impossible rows, and count the labelled, the possible, and both."""
    examples = objective.examples
    possible = np.isfinite(objective.row_log_likelihoods(objective.parameters.start))
    labelled, keys = examples.labels >= 0, [] if possible.all() else examples.keys()[~possible]
    return [*map(int, keys)], labelled.sum(), possible.sum(), (labelled & possible).sum()


def _without(examples: Examples, keys: list[int]) -> Any:
    kept = np.delete(np.arange(len(examples.weights)), with_keys(examples, keys))
    return examples.take(kept) if len(kept) else None


def _class_totals(examples: Examples) -> np.ndarray:
    return np.bincount(examples.labels + 1, examples.weights, len(examples.classes) + 1)[1:]


def _optimised(
    model: Model, objective: Objective, settings: Settings, start: Network | None, seed: int
) -> Model:
    options = settings.training
    if layers := learned_layers(objective.parameters):
        check_options(layers, options, settings.add_edges)
    if settings.add_edges and model.memory is None:
        model, start = _add_edges(model, objective.examples, settings, start, seed)
        objective = make_objective(model.task.network, objective.examples, options, None)
    anchored = {n.name for n in model.network if not {n.name, *n.parents} & set(model.unanchored)}
    rng = np.random.default_rng(seed)
    if layers:
        fit = train_end_to_end(objective, options, rng, start)
    else:
        fit = train(objective, options, rng, start, anchored)
    draws = draws_of(fit, options)
    curves = fit.solution.loss_curve, fit.solution.validation_curve
    totals: np.ndarray | None = total(objective.rows, _class_totals)
    if model.memory is not None:
        totals = None if model.class_totals is None else model.class_totals + totals
    return replace(
        model,
        class_totals=totals,
        network=fit.network,
        query=objective.queries[0],
        history=History(*fit.choices, *curves, []),
        memory=fit.memory,
        # Draws from reweighted rows are worth averaging, but too close together for intervals.
        draws=draws if settings.class_weight is None else None,
    )


def draws_of(fit: Fit, options: Options) -> Draws | None:
    """Give the draws of a run, and warn if it did not converge or if they did not mix."""
    if not fit.solution.converged:
        warn(
            f"Training did not converge in {options.max_iter} iterations. Raise max_iter or tol.",
            ConvergenceWarning,
        )
    draws = None
    if fit.sample is not None:
        weights, r_hat, n_effective = fit.sample
        draws = Draws(FromWeights(fit.parameters, weights), len(weights), r_hat, n_effective)
        if r_hat >= MAX_R_HAT:
            warn(
                f"The chains that drew from the posterior disagree (R-hat is {r_hat:.2f}), so "
                "intervals may be too narrow. Raise n_draws, or state more about hidden variables.",
                ConvergenceWarning,
            )
    return draws


def _add_edges(
    model: Model, examples: Examples, settings: Settings, start: Network | None, seed: int
) -> tuple[Model, Network | None]:
    """Give the untrained model with the edges that the rows call for, and where to start."""
    task, rng = model.task, np.random.default_rng(seed)
    stated, forbidden = task.stated.names if task.stated else (), edge_set(settings.forbidden_edges)
    grown = grow(task.network, stated, examples, settings.training, forbidden, start, rng)
    if grown is None:
        return model, start
    network, start = grown
    used = connected(network, [target.name for target in task.targets], examples.features.names)
    unused = tuple((name, reason) for name, reason in task.unused if name not in used)
    # A prior that was taken from the rows anchors no hidden state.
    bare = enlarged(task.network, added_edges(task.network, network))
    hidden = tuple(sorted(unanchored(bare, examples.observed())))
    return Model(network, task._replace(network=network, unused=unused), unanchored=hidden), start


def _impossible(objective: Objective, found: Found) -> Exception:
    advice = " If other rows are possible, on_impossible='drop' trains on those alone."
    inference = Inference(objective.parameters.fitted(objective.parameters.start))
    return impossible_row(inference, found.example.everything(), found.where, advice)
