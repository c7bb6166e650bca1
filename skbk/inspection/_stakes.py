"""What the user says is at stake: targets, utilities or a cost matrix, and the decisions."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from skbk._base.messages import abridged, warn
from skbk._inference.actions import Stakes
from skbk._inference.findings import filled
from skbk._inference.folding import Passes
from skbk._network import Cost, State, Utility, Variable
from skbk._network.variables import by_label, check_states, is_labelled
from skbk.inspection._labels import node_of, state_labels, unanchored_among
from skbk.inspection._subject import Subject

Utilities = Utility | Iterable[Utility]

# Case after case is asked about at the same stakes.
_stakes = functools.lru_cache(maxsize=4)(Stakes)


class Problem(NamedTuple):
    """The stakes, what results call each decision's options, and the targets."""

    stakes: Stakes
    options: dict[str, list[State]]
    targets: list[str]


def read_problem(
    subject: Subject,
    utilities: Utilities | None,
    cost_matrix: Any,
    target: str | None,
    decisions: str | Iterable[str] | None,
    passes: Passes | None,
) -> Problem:
    """Work out which actions are compared, and by what."""
    network, targets = subject.network, [t.name for t in subject.model.task.targets]
    bound: tuple[Utility, ...]
    if cost_matrix is not None:
        if utilities is not None or decisions is not None:
            raise ValueError(
                "cost_matrix stands in for a decision and its utility, so it cannot be given with "
                "utilities or decisions. State it as a Cost over a Decision node and the target."
            )
        targets = [one_target(subject, target)]
        action, cost = _read_matrix(subject, cost_matrix, targets[0])
        options, bound = {action.name: list(action.states)}, (cost,)
    else:
        if target is not None:
            raise ValueError("target names the classes of a cost_matrix. With utilities, drop it.")
        names = network.decisions if decisions is None else subject.variables(decisions)
        if others := [name for name in names if name not in network.decisions]:
            raise ValueError(
                f"{others[0]!r} is no decision. Make it one, with Node(..., Decision()), or see "
                "what setting it does with average_effect."
            )
        bound = _read_utilities(subject, utilities)
        options = {name: _labels(network[name].variable) for name in names}
        _warn_of_findings(subject, set(targets).difference(network.consequences(*names)))
    check_anchored(subject, (name for utility in bound for name in utility.variables))
    sizes = tuple((name, len(labels)) for name, labels in options.items())
    subject.ignore([*targets, *options])
    stakes = _stakes(subject.model.restricted.network, sizes, bound, tuple(targets), passes)
    return Problem(stakes, options, targets)


def one_target(subject: Subject, target: str | None) -> str:
    """Give the variable that the user named, or else the model's only target."""
    targets = [t.name for t in subject.model.task.targets]
    target = subject.latent if target is None else target
    if target is None and len(targets) != 1:
        choices = abridged(targets or list(subject.network.names))
        raise ValueError(f"Say which variable is predicted, with target=; one of {choices}.")
    return node_of(subject.network, targets[0] if target is None else target).name


def classes_of(subject: Subject, name: str) -> tuple[tuple[int, ...], list[State]]:
    """Give the positions among a discrete target's states of its classes, and their labels."""
    if subject.network[name].continuous:
        raise ValueError(f"The target {name!r} is continuous. Name a discrete variable.")
    for target in subject.model.task.targets:
        if target.name == name:
            return target.states, target.labels.tolist()
    labels = state_labels(subject.model, name)
    return tuple(range(len(labels))), labels


def check_anchored(subject: Subject, names: Iterable[str]) -> None:
    """Refuse to attach a meaning to states that training may have swapped."""
    if loose := unanchored_among(subject.model, dict.fromkeys(names)):
        raise ValueError(
            f"Nothing anchors the states of {abridged(loose)}, so training may have swapped them. "
            "Anchor them with a sign, a prior or some labels, and fit again."
        )


def _warn_of_findings(subject: Subject, targets: set[str]) -> None:
    """Warn that targets are ignored which could be known in time: labels, or else findings."""
    if targets.isdisjoint(subject.encoder.names):
        return
    evidence = subject.evidence
    found = zip(evidence.names, filled(subject.model.network, evidence))
    if known := [name for name, cells in found if name in targets and cells.any()]:
        warn(
            f"The values of {abridged(known)} in X are ignored, since the estimator predicts them. "
            "Drop those columns or, to act on what they say, ask the estimator's network_."
        )


def _labels(variable: Variable) -> list[State]:
    return list(variable.bins.labels if variable.bins else variable.states)


def _read_utilities(subject: Subject, utilities: Utilities | None) -> tuple[Utility, ...]:
    network = subject.network
    if isinstance(utilities, Mapping | np.ndarray) or is_labelled(utilities):
        raise TypeError(
            "utilities takes Utility and Cost objects. Pass a table of the costs of each action "
            "by class as cost_matrix=."
        )
    if utilities is not None:
        listed = [utilities] if isinstance(utilities, Utility) else utilities
        network = network.rebuilt(utilities=listed)
    if not (network.utilities and network.decisions):
        raise ValueError(
            f"There are no {'decisions' if network.utilities else 'utilities'} to go by. Pass "
            "cost_matrix={action: {class: cost}}, or state a Decision node and a Utility."
        )
    return network.utilities


def _read_matrix(subject: Subject, matrix: Any, target: str) -> tuple[Variable, Utility]:
    """Give the decision that a cost matrix stands for, and its utility over the target's states."""
    classes, labels = classes_of(subject, target)
    if is_labelled(matrix):
        by_class = set(matrix.index) == set(labels) != set(getattr(matrix, "columns", labels))
        matrix = by_label(matrix.T if by_class or matrix.index.name == target else matrix)
    if not isinstance(matrix, Mapping):
        matrix = dict(enumerate(matrix)) if np.iterable(matrix) else {0: matrix}
    by_position = any(np.ndim(row) and not is_labelled(row) for row in matrix.values())
    if by_position and list(classes) != sorted(classes):
        declared = [label for _, label in sorted(zip(classes, labels))]
        raise ValueError(
            f"The rows of cost_matrix could follow the classes {abridged(labels)} or the declared "
            f"states {abridged(declared)}. Label them, as in {{action: {{class: cost}}}}."
        )
    name = "action"
    while name in subject.model.network:
        name += "_"
    action = Variable(name, check_states("cost_matrix", matrix))
    try:
        stated = Cost("cost_matrix", [name, target], matrix)
        cost = stated.bind([action, Variable(target, tuple(labels))])
    except ValueError as error:
        raise ValueError(
            f"cost_matrix needs a row for each action, with a cost for each of the classes "
            f"{abridged(labels)}. {error}"
        ) from None
    values = np.zeros((len(action.states), len(subject.network[target].variable.states)))
    values[:, classes] = cost.values
    return action, cost.replace(values=values)
