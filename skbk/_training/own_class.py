"""The joint likelihood of labelled rows, where each class has hidden states of its own.

A circuit that gives every class's posterior is then one circuit for each class, side by side. But
the joint likelihood needs only a row's own. So the label is read as a column, which picks the
tables and the Gaussians that the row meets.
"""

import copy

import numpy as np

from skbk._compiler import Query, Structure
from skbk._network.content import digest
from skbk._training.examples import Examples
from skbk._training.likelihood import CircuitTerm
from skbk._training.parameters import Parameters

#: With fewer classes, a second circuit saves less than it takes to compile.
_MANY_CLASSES = 4


def splits_by_class(parameters: Parameters, examples: Examples) -> bool:
    """Say whether all rows have labels, and all that is learned of hidden states is by class."""
    network = parameters.network
    if examples.target is None or examples.labels.min() < 0 or network.constraints:
        return False
    seen = examples.observed()
    nodes = (network[name] for name in parameters.places)
    hidden = [node for node in nodes if not seen.issuperset((node.name, *node.parents))]
    return bool(hidden) and all(
        examples.target in node.parents
        and (node.knowledge.is_plain or node.knowledge.is_plain_normal)
        for node in hidden
    )


def suits_own_class(parameters: Parameters, examples: Examples) -> bool:
    """Say whether `OwnClassTerm` is possible, and worth it."""
    structure = parameters.structure
    return (
        len(examples.classes) >= _MANY_CLASSES
        and structure.continuous.isdisjoint(structure.inner)
        and splits_by_class(parameters, examples)
        and examples.target not in examples.evidence.names
    )


class OwnClassTerm(CircuitTerm):
    """The weighted sum of log P(y, x). That is its last output, and those of the classes are 0."""

    def __init__(
        self,
        parameters: Parameters,
        query: Query,
        examples: Examples,
        weights: np.ndarray,
        tables: np.ndarray,
    ) -> None:
        self.n_classes, evidence = len(examples.classes), examples.everything()
        target, parameters = evidence.columns[-1], copy.copy(parameters)
        parameters.structure = _reading(parameters, target)
        query = query._replace(
            columns=evidence.columns, complete=query.complete | {target}, target=None, classes=()
        )
        super().__init__(parameters, query, evidence, weights[None], tables)

    def logs(
        self, numbers: np.ndarray, n_threads: int = 1, strict: bool = False, rough: bool = False
    ) -> np.ndarray:
        joint = super().logs(numbers, n_threads, strict)
        return np.pad(joint, [(0, 0), (self.n_classes, 0), (0, 0)])


def _reading(parameters: Parameters, target: str) -> Structure:
    """Give the structure in which no learned Gaussian has an axis for the target."""
    structure, changed = copy.copy(parameters.structure), {}
    for name, (slot, *_) in structure.slots.items():
        is_normal = parameters.network[name].knowledge.is_plain_normal
        if is_normal and target in slot.scope and structure.leaders[name] in parameters.places:
            changed[name] = [slot.without([target])]
    structure.slots, structure.key = (
        structure.slots | changed,
        digest((structure.key, *changed, target)),
    )
    return structure
