"""Fitting a dynamic network to a long table, and asking it about one.

Its `Model` is that of the network of two steps, so it is saved as any other.
"""

import contextlib
import os
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
from sklearn.utils import check_random_state

from skbk._base.messages import abridged, closest, warn
from skbk._data.arguments import Batch
from skbk._data.columns import Column
from skbk._data.encoder import Encoder
from skbk._data.timeline import Timeline
from skbk._inference.evidence import Evidence
from skbk._inference.sequences.answers import Answers, ImpossibleStepError
from skbk._model.fitting import draws_of
from skbk._model.model import History, Model
from skbk._model.predictor import ImpossibleRowError
from skbk._model.settings import Settings
from skbk._model.task import make_task, unanchored_target
from skbk._network import DynamicNetwork, Prior
from skbk._network.dynamic import present
from skbk._training.anchors import unanchored
from skbk._training.end_to_end import learned_layers
from skbk._training.fit import calibrated, train
from skbk._training.sequences import SequenceObjective, Sequences

#: From this many moves on, it is no chance if they all skip steps alike.
_ENOUGH_MOVES = 10


def as_dynamic(network: Any) -> DynamicNetwork:
    """Accept a dynamic network in any of the forms that users have."""
    if isinstance(network, DynamicNetwork):
        return network
    if isinstance(network, str | os.PathLike):
        return DynamicNetwork.read(network)
    if hasattr(network, "get_inter_edges"):
        return DynamicNetwork.from_pgmpy(network)
    raise TypeError(
        "network must be a DynamicNetwork, a pgmpy DynamicBayesianNetwork or a path; got "
        f"{type(network).__name__}."
    )


def check_names(template: DynamicNetwork, names: Any, what: str) -> None:
    """Refuse a name that is no variable."""
    for name in (name for name in names if name not in template.names):
        if isinstance(name, list | tuple):
            raise TypeError(f"Ask for one variable at a time; got {abridged(name)}.")
        raise ValueError(
            f"{what} {name!r} is no variable of the network. {closest(name, template.names)}"
        )


class Asking(NamedTuple):
    """A template with all its values, and the rows of a long table."""

    template: DynamicNetwork
    rows: Evidence
    timeline: Timeline

    @classmethod
    def of(cls, model: Model, columns: dict[str, Column], timeline: Timeline) -> "Asking":
        """Read columns of any of the variables."""
        template = DynamicNetwork.from_slices(model.network)
        check_names(template, columns, "Column")
        _check_clock(template, timeline)
        encoder = Encoder(model.network, list(columns), model.task.lenient)
        return cls(template, encoder.encode([*columns.values()], len(timeline.places)), timeline)

    @contextlib.contextmanager
    def answers(self, asked: tuple[str, ...] = ()) -> Iterator[Answers]:
        """Prepare a question, and say which row is at fault if a sequence is impossible."""
        steps = self.timeline.steps(self.rows, self.template.static)
        try:
            yield Answers(self.template, steps, asked)
        except ImpossibleStepError as error:
            raise ImpossibleRowError(
                f"{self.timeline.describe(error.args[0])} is impossible: the network's zeros and "
                "functions rule it out after the earlier rows of its sequence. Correct the row, "
                "empty a cell, or relax that knowledge. In training, on_impossible='drop' leaves "
                "such sequences out."
            ) from None

    def log_filtered(self, asked: tuple[str, ...]) -> np.ndarray:
        """Give each row's log-posterior from no later row, not even for a static value."""
        found = np.zeros(0)
        for rows, since in self.timeline.as_revealed(self.rows, self.template.static):
            with self._replace(rows=rows).answers(asked) as answers:
                logs = answers.log_filtered()[self.timeline.places]
            found = found if found.size else logs
            found[since] = logs[since]
        return found


def _check_clock(template: DynamicNetwork, timeline: Timeline) -> None:
    for name in (name for name in timeline.clock.names if name in template.names):
        raise ValueError(
            f"{name!r} is the id or the time column, and also a variable of the network. To use "
            "its values, copy the column, and give the variable the name of the copy."
        )


def fit_sequences(
    stated: DynamicNetwork,
    batch: Batch,
    timeline: Timeline,
    settings: Settings,
    start: Model | None = None,
) -> Model:
    """Learn what a template leaves open, from the values of `start` if given."""
    check_names(stated, [column.name for column in batch.labels], "The target")
    check_names(stated, [column.name for column in batch.features], "Column")
    _check_clock(stated, timeline)
    n_rows = len(timeline.places)
    if (stride := timeline.stride) > 1 and n_rows - len(timeline.ids) >= _ENOUGH_MOVES:
        warn(
            f"All rows are a multiple of {stride} steps apart, so the network moves on {stride} "
            f"times or more between them. If once is meant, pass a step= that is {stride} times "
            f"{timeline.clock.step}."
        )
    task = make_task(stated.slices, batch, settings)._replace(unused=())
    rows = task.encoder.encode(batch.features, n_rows)
    weights = timeline.per_sequence(batch.weights, np.ones(n_rows, bool), "sample_weight", 0)
    labels, predicted, target, classes = np.full(len(weights), -1), None, None, tuple[int, ...]()
    for described, column in zip(task.targets, batch.labels):
        predicted, states = described.name, stated[described.name].variable.states
        if len(described.states) < len(states):
            raise ValueError(
                f"classes must list all the states of {predicted!r}: {abridged(states)}."
            )
        rows = rows.beside(Evidence.of_codes([predicted], described.codes(column)[None]))
        if predicted in stated.static:
            positions, target, classes = described.encode(column), predicted, described.states
            labels = timeline.per_sequence(positions, positions >= 0, predicted, -1)
    steps = timeline.steps(rows, stated.static)
    every = Sequences(stated, steps, predicted, target, classes, labels, weights)
    kept = weights > 0

    options = settings.training
    prior = Prior(options.prior_strength, options.alpha)
    sequences = every.take(kept)
    network = calibrated(stated.slices, sequences.pairs())
    every = every._replace(template=DynamicNetwork.from_slices(network))
    hidden = tuple(sorted(unanchored(network, sequences.observed())))
    if predicted in hidden:
        raise unanchored_target(cast(str, predicted))
    objective = SequenceObjective.of_sequences(every.take(kept), prior)
    possible, parameters = kept.copy(), objective.parameters
    if layers := learned_layers(parameters):
        raise ValueError(
            f"The Neural of {abridged(sorted(set(map(present, layers.names))))} cannot be learned "
            "along sequences. Fit it on single steps with ACClassifier, and put its fitted "
            "knowledge in the step with fixed=True."
        )
    possible[kept] = np.isfinite(objective.row_log_likelihoods(parameters.start))
    if (dropped := kept & ~possible).any():
        if settings.on_impossible == "error" or not possible.any():
            template = DynamicNetwork.from_slices(parameters.fitted(parameters.start))
            first = int(dropped.argmax())
            with Asking(template, rows, timeline).answers():
                try:
                    Answers(template, steps.take(np.array([first]))).forward()
                except ImpossibleStepError as error:
                    raise ImpossibleStepError(steps.bounds[first] + error.args[0]) from None
        objective = objective.replace(examples=every.take(possible))

    rng = np.random.default_rng(check_random_state(settings.random_state).randint(2**31 - 1))
    anchored = {n.name for n in network if not {n.name, *n.parents} & set(hidden)}
    fit = train(objective, options, rng, start.network if start else None, anchored)
    left_out = np.flatnonzero(dropped[timeline.sequences]).tolist()
    history = History(*fit.choices, fit.solution.loss_curve, None, left_out)
    model = Model(fit.network, task._replace(network=network), unanchored=hidden, history=history)
    return replace(model, draws=draws_of(fit, options))
