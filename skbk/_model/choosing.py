"""Letting the rows choose a model where no network is stated.

The additive model comes first: it learns most from few rows. It gets the pairs that its residuals
call for. The tree takes its place if held-out rows clearly favour that. Edges, priors and pairs
are all learned anew without those rows, which would otherwise flatter the more flexible model.
"""

from collections.abc import Iterator

import numpy as np

from skbk._data.arguments import Batch
from skbk._inference.inference import Inference
from skbk._model.settings import Settings
from skbk._model.task import Task, make_task, training_data
from skbk._network import Network
from skbk._network.kinds.additive import MAX_VALUES
from skbk._structure import complete_network, with_borrowing, with_pairs
from skbk._training.completions import POINTS_FOR_SMOOTH
from skbk._training.examples import Examples
from skbk._training.fit import Options, calibrated, make_objective, train
from skbk._training.folds import deal, total_gain

#: With fewer rows than these, neither pairs nor a tree are sought.
FEW_ROWS = 50
#: The standard errors by which the tree must win. Trials take no draws, which would help its rival.
_MARGIN = 2.0
#: A lead of the tree outside these, in standard errors, makes further folds needless.
_HOPELESS, _DECISIVE = -1.0, 4.0
#: The generative weight of a trial, where choosing it would take folds within folds.
_TRIAL_WEIGHT = 0.1
#: No row counts as less likely than this, in logs, so that no single one decides.
_FLOOR = -10.0
#: Beyond this many products for one pass over the rows, only the tree is fitted.
_MAX_COST = 5e7


def choose_task(stated: Network | None, batch: Batch, settings: Settings) -> Task:
    """Complete the network, with the structure and the pairs that the rows call for."""
    task = make_task(stated, batch, settings)
    # Weights that sum to one, as boosting passes them, say nothing of how many rows there are.
    few = max(batch.weights.sum(), len(batch.weights)) < FEW_ROWS
    if not settings.additive:
        if settings.structure == "tree" or not _could_be_additive(task, batch, settings):
            return task
        tree, task = task, make_task(None, batch, settings._replace(structure="additive"))
    examples = task.examples(batch, settings.class_weight, 0)[0].merged()[0]
    task = task._replace(network=with_borrowing(task.network, examples.features, examples.weights))
    if few:
        return task
    if not settings.additive and _tree_wins(tree, task, batch, settings):
        return tree
    first = _fit(task.network, examples, settings.training)
    return task._replace(network=_paired(task.network, first, examples))


def _could_be_additive(tree: Task, batch: Batch, settings: Settings) -> bool:
    """Say whether an additive model would use all that the user gave, at a bearable cost."""
    soft = settings.soft_likelihoods or settings.soft_probabilities
    edges = settings.required_edges or settings.forbidden_edges
    if tree.stated or soft or edges or batch.side or batch.n_unlabeled or len(tree.targets) != 1:
        return False
    n_classes, columns = len(tree.targets[0].states), [tree.network[c.name] for c in batch.features]
    n_values = n_classes * sum(len(node.variable.states) for node in columns)
    cost = n_classes * len(columns) * len(batch.rows) / batch.share
    return n_classes > 1 and n_values <= MAX_VALUES and cost <= _MAX_COST


def _paired(network: Network, fitted: Network, examples: Examples) -> Network:
    """Give each target of an additive `network` the pairs whose effects `fitted` misses."""
    seen = examples.everything()
    for name in examples.measured:
        family, knowledge = fitted.family(name), fitted[name].knowledge
        values = seen.family_values(family)
        # A curve takes an empty parent as its mean effect, which is near enough for a search.
        if len(rows := np.flatnonzero(~np.isnan(values[:, -1]))) and family.parents:
            normal = np.array(knowledge.normal(family, values[rows]))
            warped = knowledge.warps(family)[-1](values[rows, -1])
            features, weights = examples.features.take(rows), examples.weights[rows]
            network = with_pairs(network, name, features, warped, normal, weights)
    for name, codes in zip(seen.columns, seen.codes) if not examples.measured else ():
        if network[name].parents:
            rows, classes = np.flatnonzero(codes >= 0), range(len(network[name].variable.states))
            features = examples.features.take(rows)
            chances = np.exp(Inference(fitted).log_posterior(features, name, classes)[0])
            network = with_pairs(
                network, name, features, codes[rows], chances, examples.weights[rows]
            )
    return network


def _tree_wins(tree: Task, additive: Task, batch: Batch, settings: Settings) -> bool:
    gains, weights, lead = np.zeros(0), np.zeros(0), 0.0
    for more_gains, more_weights in _gains(tree, additive, batch, settings):
        gains, weights = np.append(gains, more_gains), np.append(weights, more_weights)
        total, error = total_gain(gains, weights)
        lead = total / (error + 1e-9)
        if not _HOPELESS < lead < _DECISIVE:
            break
    return lead > _MARGIN


def _gains(
    tree: Task, additive: Task, batch: Batch, settings: Settings
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Give, for each fold, how much better the tree predicts each held-out row, and its weight."""
    data, options = training_data(batch, settings), settings.training
    for_tree, rows = tree.examples(batch, settings.class_weight, 0)
    for_additive = additive.examples(batch, settings.class_weight, 0)[0]
    positions, unit = np.searchsorted(batch.rows, rows), data.counts.sum() / data.weights.sum()
    for share in _held_out_shares(for_additive, data.counts[positions]):
        kept = _part(for_additive, 1 - share).merged()[0]
        fitted = _fit(additive.network, kept, options)
        if (paired := _paired(additive.network, fitted, kept)) is not additive.network:
            fitted = _fit(paired, kept, options)
        counts = np.bincount(positions, 1 - share, len(batch.rows)) * data.counts
        grown = complete_network(None, data, (), (), counts)
        grown = _fit(grown, _part(for_tree, 1 - share).merged()[0], options)
        held_out = _part(for_tree, share)
        gains = _label_logs(grown, held_out) - _label_logs(fitted, _part(for_additive, share))
        yield gains, unit * held_out.weights


def _held_out_shares(examples: Examples, counts: np.ndarray) -> Iterator[np.ndarray]:
    """Give each row's share in each fold, whatever their order and however repeats are written."""
    merged, places = examples.merged()
    totals = np.bincount(places, counts)
    numbered = merged._replace(labels=np.arange(len(totals)), weights=totals)
    for _, held_out in deal(numbered, totals):
        yield (np.bincount(held_out.labels, held_out.weights, len(totals)) / totals)[places]


def _part(examples: Examples, shares: np.ndarray) -> Examples:
    return examples._replace(weights=examples.weights * shares).take(shares > 0)


def _fit(network: Network, examples: Examples, options: Options) -> Network:
    """Find the peak of the posterior, with no further choices by held-out rows.

    The network is only for trials, so it spends no more points on gaps than training does.
    """
    options = options._replace(n_draws=0, verbose=False)
    if options.generative_weight == "auto":
        options = options._replace(generative_weight=_TRIAL_WEIGHT)
    if options.hidden_alpha == "auto":
        options = options._replace(hidden_alpha=options.alpha)
    objective = make_objective(calibrated(network, examples), examples, options, None)
    fitted = train(
        objective, options, np.random.default_rng(0), None, set(), remembers=False
    ).network
    return fitted.replace(n_points=POINTS_FOR_SMOOTH) if fitted.n_points else fitted


def _label_logs(network: Network, examples: Examples) -> np.ndarray:
    assert examples.target is not None
    logs = Inference(network).log_posterior(examples.features, examples.target, examples.classes)[0]
    return np.fmax(logs[examples.labels, np.arange(len(examples.labels))], _FLOOR)
