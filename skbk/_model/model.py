"""A fitted model: a network with all its values, and what it takes to ask it and to train on."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from skbk._circuit import compiled
from skbk._compiler import Plan, Query, structure_of
from skbk._data.encoder import Encoder
from skbk._data.labels import Target
from skbk._inference.evidence import Evidence
from skbk._inference.explanation import most_probable_of
from skbk._inference.inference import Inference
from skbk._model.draws import Draws
from skbk._model.predictor import Predictor
from skbk._model.task import Task
from skbk._network import Network, Never
from skbk._training.prior import Memory


class History(NamedTuple):
    """How training went. `ACClassifier` describes each field."""

    generative_weight: float = 1.0
    sharpness: float = 1.0
    hidden_alpha: float = 0.5
    loss_curve: Sequence[float] = ()
    validation_loss_curve: Sequence[float] | None = None
    dropped_rows: Sequence[int] = ()


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """What `fit_model` returns, and what estimators, questions, plots and files work from.

    Attributes
    ----------
    network : Network
        The network that predicts.
    task : Task
        What was stated, and how tables and labels are read.
    query : Query or None
        The question for which training compiled the network.
    unanchored : tuple of str
        The hidden variables whose states training may have swapped.
    memory : Memory or None
        What later batches need to know of the earlier ones.
    draws : Draws or None
        Draws from the posterior, if any were taken.
    class_totals : ndarray or None
        The weight of all labelled rows so far, by class of the first target.
    prevalence, of_sample : ndarray and Model, or None
        If the model was moved to a population: the shares of the classes there, and the model
        that the rows gave, from which training goes on.
    """

    network: Network
    task: Task
    query: Query | None = None
    unanchored: tuple[str, ...] = ()
    history: History = field(default_factory=History)
    memory: Memory | None = None
    draws: Draws | None = None
    class_totals: np.ndarray | None = None
    prevalence: np.ndarray | None = None
    of_sample: "Model | None" = None

    @classmethod
    def of_network(cls, network: Network) -> "Model":
        """Take a network as it stands, with no columns and no target."""
        return cls(network, Task(network, network, Encoder(network, ()), [], frozenset()))

    def __getstate__(self) -> dict[str, Any]:
        # What was worked out for questions is neither state nor worth sending.
        return {part.name: getattr(self, part.name) for part in fields(self)}

    @cached_property
    def inference(self) -> Inference:
        """Answers over all the states of the targets."""
        return Inference(self.network)

    @cached_property
    def restricted(self) -> Inference:
        """Answers given that each target is one of its classes."""
        constraints = []
        for target in self.task.targets:
            states = self.network[target.name].variable.states
            if others := [state for i, state in enumerate(states) if i not in target.states]:
                constraints.append(Never({target.name: others}))
        return Inference(self.network.constrain(*constraints)) if constraints else self.inference

    @cached_property
    def plan(self) -> Plan | None:
        """The size and cost of the circuit that was trained."""
        return self.query and compiled(structure_of(self.network), self.query).plan

    @cached_property
    def predictor(self) -> Predictor:
        """Reads tables like that of training, for questions about the targets."""
        # A circuit sums over the classes of its own target only.
        # Nor does it see how the classes bear on an input that is integrated out.
        whole = len(self.task.targets) > 1 or self.restricted.structure.exogenous
        inference = self.restricted if whole else self.inference
        return Predictor(inference, self.task.encoder, self.plan.n_products if self.plan else 1)

    def drawn(self, draw: int) -> "Model":
        """Give the model that has the values of one of the draws."""
        assert self.draws is not None
        return replace(
            self, network=self.network.with_estimates(self.draws.estimates(draw)), draws=None
        )

    def posteriors(
        self, table: Any, log: bool, n_jobs: int | None = None, verbose: int | bool = False
    ) -> list[np.ndarray]:
        """Give each target's posterior, of shape (n_rows, n_classes)."""
        question = functools.partial(_posteriors, self.task.targets, log)
        return self.predictor.answer(question, table, n_jobs, verbose)

    def decisions(
        self, table: Any, n_jobs: int | None = None, verbose: int | bool = False
    ) -> list[np.ndarray]:
        """Give each target's position among its classes, in the most probable combination."""
        question = functools.partial(_decisions, self.task.targets)
        return self.predictor.answer(question, table, n_jobs, verbose)


class DrawnNetworks(Sequence[Network]):
    """A model's draws as networks, each built when it is asked for."""

    def __init__(self, model: Model) -> None:
        self.model = model

    def __len__(self) -> int:
        return self.model.draws.n_draws if self.model.draws else 0

    def __getitem__(self, index: Any) -> Any:
        chosen = range(len(self))[index]
        if isinstance(chosen, range):
            return [self[draw] for draw in chosen]
        return self.model.drawn(chosen).network

    def __repr__(self) -> str:
        return f"<{len(self)} draws of the network>"


def _decisions(
    targets: list[Target], inference: Inference, evidence: Evidence
) -> tuple[list[np.ndarray], np.ndarray]:
    posteriors, log_evidence = _posteriors(targets, False, inference, evidence)
    positions = [posterior.argmax(axis=0) for posterior in posteriors]
    if len(targets) > 1:
        # The favourites together have at least 1 - sum(doubts), and any other combination has at
        # most max(doubts). Only where that leaves the matter open is there a search.
        doubts = 1 - np.array([posterior.max(axis=0) for posterior in posteriors])
        if len(rows := np.flatnonzero(doubts.sum(axis=0) + doubts.max(axis=0) >= 1)):
            found = most_probable_of([t.name for t in targets], inference, evidence.take(rows))
            for target, chosen, codes in zip(targets, positions, found):
                chosen[rows] = (codes[:, None] == target.states).argmax(axis=1)
    return positions, log_evidence


def _posteriors(
    targets: list[Target], log: bool, inference: Inference, evidence: Evidence
) -> tuple[list[np.ndarray], np.ndarray]:
    answers = [inference.predict(evidence, t.name, t.states, log) for t in targets]
    posteriors = [posterior for posterior, _ in answers]
    return posteriors, functools.reduce(np.minimum, (log_evidence for _, log_evidence in answers))
