"""Refusing training rows that would be read otherwise than they were meant."""

import math

import numpy as np
from scipy.optimize import linear_sum_assignment

from skbk._base.messages import abridged
from skbk._compiler import TooLargeError, structure_of
from skbk._data.arguments import Batch
from skbk._data.columns import Column, encode_column, used_values
from skbk._data.labels import Target
from skbk._data.matching import match_states, sort_key
from skbk._inference.evidence import Evidence
from skbk._inference.findings import without
from skbk._inference.inference import Inference
from skbk._model.task import Task
from skbk._network import Network, Node
from skbk._network.variables import NEGATIVE_WORDS
from skbk._structure.draft import is_open

#: Another reading of the codes must win by this log of a Bayes factor, and by this much a row:
#: on many rows, knowledge that is only somewhat wrong would reach any total.
_DECISIVE, _DECISIVE_EACH = math.log(1e9), 0.25
#: No one row counts against a reading by more than this log of a probability.
_WORST_ROW = math.log(1e-4)
_MAX_ROWS = 1000


def _states_values(node: Node, stated: Network) -> bool:
    knowledge = node.knowledge
    if node.continuous and not any(is_open(stated[parent]) for parent in node.parents):
        return knowledge.given or knowledge.has_prior
    return knowledge != knowledge.forget()


def check_codes(task: Task, batch: Batch) -> None:
    """Refuse labels 0, 1, ... if the stated values say that they stand for other states."""
    if not batch.labels:
        return
    stated, n_rows = task.stated, len(batch.rows)
    if stated is None or not any(_states_values(node, stated) for node in stated):
        return
    for target, column in zip(task.targets, batch.labels):
        codes = sorted(used_values(column), key=sort_key)
        declared = target.name in stated and stated[target.name].states
        if (
            not (declared and codes)
            or codes != list(range(len(codes)))
            or isinstance(codes[0], bool)
        ):
            continue
        variable = task.network[target.name].variable
        # Labels that spell their states can only have been renumbered, which keeps their order.
        spelled = min(match_states(codes, variable.states)) >= 0
        ordered = spelled or not NEGATIVE_WORDS.isdisjoint(variable.words)
        if ordered and len(codes) == len(target.states):
            continue
        rows = np.flatnonzero(column.filled())
        rows = rows[:: math.ceil(len(rows) / _MAX_ROWS)]
        evidence = task.encoder.encode(batch.features, n_rows).take(rows)
        evidence = without(evidence, set(evidence.names) - set(stated.names))
        labels = target.encode(column)[rows]
        members = (labels == np.unique(labels)[:, None]) * batch.weights[rows]
        try:
            better = _better_reading(task.network, target, evidence, labels, members, ordered)
        except TooLargeError:
            continue  # without a verdict; training says whether it can afford its own circuit
        if better is not None:
            read, meant = (
                abridged([variable.states[target.states[i]] for i in positions])
                for positions in (np.unique(labels), better)
            )
            raise ValueError(
                f"y holds {abridged(codes)}, read as the states {read} of {target.name!r}. But the "
                f"stated probabilities fit the rows far better if these are codes for {meant}, as "
                "voting, stacking and cross_val_predict make them. Say which with classes=, which "
                "lists the state of code 0, 1, and so on."
            )


def _better_reading(
    network: Network,
    target: Target,
    evidence: Evidence,
    labels: np.ndarray,
    members: np.ndarray,
    ordered: bool,
) -> np.ndarray | None:
    """Give the class for each code that fits decisively better, if any does.

    `members` has each row's weight under its code. The reading must win with the target's prior
    divided out, as rows may have been chosen by their label, and also with it, as they may have
    been chosen by their findings.
    """
    inference = Inference(network)
    logs, prior = (
        inference.log_posterior(rows, target.name, target.states)[0]
        for rows in (evidence, Evidence.blank(1))
    )
    with np.errstate(invalid="ignore"):
        scores = [members @ np.fmax(each, _WORST_ROW).T for each in (logs - prior, logs)]
    best = _best_in_order(scores[0]) if ordered else linear_sum_assignment(-scores[0])[1]
    codes, read = np.arange(len(members)), np.unique(labels)
    gain = min((score[codes, best] - score[codes, read]).sum() for score in scores)
    return best if gain > max(_DECISIVE, _DECISIVE_EACH * members[best != read].sum()) else None


def _best_in_order(scores: np.ndarray) -> np.ndarray:
    """Choose a column for each line, each further right than the last, with the greatest sum."""
    totals = scores.copy()
    for line in range(1, len(totals)):
        totals[line] += np.append(-np.inf, np.maximum.accumulate(totals[line - 1])[:-1])
    chosen = [totals.shape[1]]
    for total in totals[::-1]:
        chosen.append(total[: chosen[-1]].argmax())
    return np.array(chosen[:0:-1])


def check_categories(task: Task, batch: Batch) -> None:
    """Refuse a category that the first batch lacked, if a target descends from its variable.

    As an empty cell, its rows would be shared out among the other states, and bias their effects.
    """
    causes = set(structure_of(task.network).relevant(target.name for target in task.targets))
    columns = zip(task.encoder.names, batch.features)
    for name, column in (*columns, *((column.name, column) for column in batch.side)):
        unseen = task.encoder.unseen.get(name)
        if unseen is None or unseen.nearest or name not in causes or name in task.lenient:
            continue
        variable, column = task.network[name].variable, Column(name, column.cells)
        new = column.filled() & (encode_column(column, variable, unknown="ignore") < 0)
        # An attached column was given no states for its rarest values.
        if new.mean() > (0 if name in (task.stated or ()) else 2 * unseen.rate):
            raise ValueError(
                f"Column {name!r} holds {np.asarray(column.cells)[new].tolist()[0]!r}, but the "
                f"first batch gave it only the states {abridged(variable.states)}. Declare all "
                f"its states, as in Node({name!r}, [...]), or call fit on rows that have them all."
            )
