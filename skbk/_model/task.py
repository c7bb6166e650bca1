"""From the arguments of `fit` to a task: a complete network, and the means to read its data."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from skbk._data.arguments import Batch, sample_weights
from skbk._data.columns import read_column
from skbk._data.encoder import Encoder, warn_of_lost_states
from skbk._data.labels import Target, check_discrete, describe_target
from skbk._data.soft import check_priors, soft_columns, with_prior
from skbk._inference.evidence import Evidence
from skbk._inference.undecided import check_recorded
from skbk._model.settings import Settings
from skbk._network import Network, Table
from skbk._network.node import closest_variable
from skbk._structure import (
    TrainingData,
    additive_network,
    complete_network,
    read_signs,
    unseen_values,
    unused_columns,
)
from skbk._training.examples import Examples, exact_sums


class Unrecorded(Network):
    """Stands in for the statement of a classifier whose file does not tell what that was."""


class Task(NamedTuple):
    """What stays the same from one batch to the next.

    Attributes
    ----------
    stated : Network or None
        The network as the user gave it.
    network : Network
        The same with all its states, edges and units, before training.
    lenient : frozenset of str
        The variables for which a value that is no state counts as empty.
    unused : tuple of (str, str)
        Each column that cannot affect the targets, and the reason.
    """

    stated: Network | None
    network: Network
    encoder: Encoder
    targets: list[Target]
    lenient: frozenset[str]
    unused: tuple[tuple[str, str], ...] = ()

    def labels(self, batch: Batch) -> list[np.ndarray]:
        """Give the positions of each target's labels among its classes; none for measurements."""
        return [t.encode(column) for t, column in zip(self.targets, batch.labels) if t.states]

    def examples(
        self, batch: Batch, class_weight: Any, n_rows: int, part: bool = False
    ) -> tuple[Examples, np.ndarray]:
        """Encode a batch from a table of `n_rows`, its unlabelled rows last.

        Also gives the position that each example had among the rows that the user passed. A
        `part` of a table is not judged by what it lacks, since the other parts may have that.
        """
        n_kept, n_unlabeled = len(batch.rows), batch.n_unlabeled
        measured = tuple(target.name for target in self.targets if not target.states)
        targets = [] if measured else self.targets
        labels, encoder = self.labels(batch), self.encoder
        weights = batch.weights * _class_weights(class_weight, self, labels, batch.weights, part)
        if part:
            encoder = copy.copy(encoder)
            encoder.unseen = {name: new._replace(rate=1.0) for name, new in encoder.unseen.items()}
        check_variables(self.network, (), (), [column.name for column in batch.side])
        beside = [*(batch.labels if measured else ()), *batch.side]
        names = [column.name for column in beside]
        side = Encoder(self.network, names, self.lenient, unseen=encoder.unseen)
        codes = [t.codes(column) for t, column in zip(targets[1:], batch.labels[1:])]
        others = [target.name for target in targets[1:]]
        extras = Evidence.of_codes(others, np.reshape(codes, (-1, n_kept)))
        extras = extras.beside(side.encode(beside, n_kept))
        features = encoder.encode(batch.features, n_kept)
        if n_unlabeled:
            features = features.then(encoder.encode(batch.unlabeled, n_unlabeled))
            extras = extras.then(extras.take(np.zeros(n_unlabeled, dtype=int)).emptied())
            weights = np.append(weights, np.ones(n_unlabeled))
        examples = Examples(
            features, extras, None, (), np.full(len(weights), -1), weights, measured
        )
        if not part:
            warn_of_lost_states(examples.evidence, self.network)
        if targets:
            examples.labels[:n_kept] = labels[0]
            examples = examples._replace(
                target=self.targets[0].name, classes=self.targets[0].states
            )
        if self.network.decisions:
            check_recorded(self.network, examples.everything(), [t.name for t in self.targets])
        rows = np.append(batch.rows, n_rows + np.arange(n_unlabeled))
        return (
            (examples, rows)
            if (weights > 0).all()
            else (examples.take(weights > 0), rows[weights > 0])
        )


class ClassTotals(NamedTuple):
    """For each target, the `exact_sums` of the weights of its classes, which balance them."""

    sums: list[np.ndarray]

    @classmethod
    def of(cls, targets: list[Target], labels: list[np.ndarray], weights: np.ndarray) -> Self:
        """Add up the weights of some rows."""
        found = []
        for target, codes in zip(targets, labels):
            every = np.arange(len(target.labels) + 1)  # the first is for gaps
            sums = exact_sums(np.append(codes + 1, every), np.append(weights, 0.0 * every))
            found.append(np.array(sums)[:, 1:])
        return cls(found)

    @classmethod
    def joined(cls, parts: Sequence["ClassTotals"]) -> Self:
        """Add up those of the parts of a table."""
        stacks = (np.vstack(some) for some in zip(*(part.sums for part in parts)))
        return cls(
            [np.array(exact_sums(np.indices(s.shape)[1].ravel(), s.ravel())) for s in stacks]
        )


def make_task(stated: Network | None, batch: Batch, settings: Settings) -> Task:
    """Complete the network for a first batch."""
    likelihoods, probabilities = settings.soft_likelihoods or {}, settings.soft_probabilities or {}
    names = [column.name for column in batch.features]
    data = training_data(batch, settings)
    features, targets, listed = data.features, data.targets, data.classes
    columns = {c.name: c for c in (*batch.features, *batch.labels, *batch.side)}
    if stated is not None and not settings.attach_columns:
        check_variables(stated, features, targets, [column.name for column in batch.side])
    declared = {node.name for node in stated or () if node.states is not None}
    for column in batch.labels:
        if column.name not in declared:
            if not settings.measured:
                check_discrete(column)
            if not column.filled().any():
                raise unanchored_target(column.name)

    edges = (settings.required_edges or (), settings.forbidden_edges or ())
    if not settings.additive:
        network = complete_network(stated, data, *edges)
    elif stated is not None or any(edges):
        option = "structure='additive'" if settings.monotonic_cst is None else "monotonic_cst"
        raise ValueError(
            f"{option} stands in for a network and its edges, so it cannot be given with them. "
            "In a network, state signs with Additive(...), Gaussian(...), Logistic(...) or "
            "Monotone(...)."
        )
    else:
        signs = {} if settings.monotonic_cst is None else settings.monotonic_cst
        network = additive_network(data, read_signs(signs, features))
    # A prior that was taken from the rows is an estimate, and no statement.
    taken = [
        n for n in network if n.name not in (stated or ()) and n.knowledge.given and not n.fixed
    ]
    if taken:
        network = network.with_nodes(*(node.replace(knowledge=Table()) for node in taken))
        network = network.with_estimates({node.name: node.knowledge for node in taken})
    ignore = settings.handle_unknown == "ignore"
    lenient = frozenset(network.names if ignore else ())
    groups = soft_columns(network, columns, likelihoods, probabilities)
    priors, strength = settings.soft_priors or {}, settings.training.prior_strength
    check_priors(network, priors, probabilities)
    groups = [
        with_prior(group, network, priors.get(group.name), columns, batch.weights, strength)
        if group.name in probabilities
        else group
        for group in groups
    ]
    described = [
        Target.measured(network[column.name].variable)
        if settings.measured
        else describe_target(column, network[column.name].variable, listed.get(column.name))
        for column in batch.labels
    ]
    encoder = Encoder(network, names, lenient, groups, unseen_values(network, data, stated))
    unused = unused_columns(network, data, stated, [g.name for g in groups]) if targets else {}
    return Task(stated, network, encoder, described, lenient, tuple(unused.items()))


def unanchored_target(name: str) -> ValueError:
    """Build the error for a target of which neither labels nor knowledge say what it is."""
    return ValueError(
        f"No row has a label for {name!r}, and nothing that is stated tells its classes apart, so "
        "they would be named at random. Label some rows, or declare its states in a network and "
        "anchor them: with a rough table for a finding, or a sign such as Monotone(increasing="
        f"{name!r}). For classes without names, use ACDensity."
    )


def training_data(batch: Batch, settings: Settings) -> TrainingData:
    """Gather the columns that stand for variables: all but those of soft evidence."""
    soft = (
        *(settings.soft_likelihoods or {}).values(),
        *(settings.soft_probabilities or {}).values(),
    )
    claimed = {column for group in soft if isinstance(group, Mapping) for column in group.values()}
    columns = (*batch.features, *batch.labels, *batch.side)
    used = {column.name: column for column in columns if column.name not in claimed}
    features = tuple(column.name for column in batch.features if column.name in used)
    targets = tuple(column.name for column in batch.labels)
    listed = _classes_by_target(settings.classes, targets)
    return TrainingData(used, features, targets, batch.weights, listed, settings.measured)


def check_variables(
    network: Network, features: Sequence[str], targets: Sequence[str], side: Sequence[str]
) -> None:
    """Refuse a name that is no variable."""
    for what, names in (("The target", targets), ("Column", features), ("Side column", side)):
        for name in names:
            if name not in network:
                how = "set attach_columns=True to add it" if targets else "add it"
                raise ValueError(
                    f"{what} {name!r} is no variable of the network. "
                    f"{closest_variable(name, network)} Rename or drop it, or {how} to the "
                    "network."
                )


def _classes_by_target(classes: Any, targets: Sequence[str]) -> dict[str, list[Any]]:
    if classes is None:
        return {}
    lists = [classes] if len(targets) == 1 and np.ndim(classes) == 1 else classes
    if np.isscalar(lists) or len(lists) != len(targets) or any(map(np.isscalar, lists)):
        raise ValueError(f"classes needs a list of states for each of {list(targets)}.")
    return {name: np.array(states, dtype=object).tolist() for name, states in zip(targets, lists)}


def _class_weights(
    class_weight: Any, task: Task, labels: list[np.ndarray], weights: np.ndarray, part: bool
) -> np.ndarray | float:
    if class_weight is None:
        return 1.0
    if isinstance(class_weight, str) and class_weight == "balanced":
        class_weight = ClassTotals.of(task.targets, labels, weights)
    if isinstance(class_weight, ClassTotals):
        product = np.ones(len(weights))
        for codes, sums in zip(labels, class_weight.sums):
            if not (known := codes >= 0).any():
                continue
            totals = sums.sum(axis=0)
            product[known] *= totals.sum() / np.count_nonzero(totals) / totals[codes[known]]
        return product
    dicts = class_weight if isinstance(class_weight, list) else [class_weight]
    if len(dicts) != len(task.targets) or not all(isinstance(d, Mapping) for d in dicts):
        raise ValueError("class_weight must be 'balanced', a dict, or a dict for each target.")
    product = np.ones(len(weights))
    for given, target, codes in zip(dicts, task.targets, labels):
        by_class = np.ones(len(target.labels) + 1)  # the last is for gaps
        keys = read_column(list(given), "class_weight")
        if target.positions(keys).min(initial=0) < 0:
            # Where a caller has turned the labels into codes, the keys are still states.
            states = np.array(task.network[target.name].states, dtype=object)
            target = target._replace(labels=states[list(target.states)])
        by_class[target.encode(keys, "class_weight")] = list(given.values())
        product *= by_class[codes]
    return sample_weights(product, len(weights), part)
