"""Rows in shards, in one process."""

import threading

import numpy as np
import pytest
from sklearn.base import clone

from skbk import ACClassifier, Network, Node
from skbk._base import spread
from skbk._compiler import structure_of
from skbk._inference.evidence import Evidence
from skbk._training.examples import Examples
from skbk._training.shards import count_shards
from skbk.datasets import make_rectangles, rectangle_network
from tests.scaling.rows import HIDDEN, NAIVE, assert_same_fit, findings, fit_in_memory, shrink


@pytest.mark.parametrize("network", [NAIVE, HIDDEN], ids=["counted", "hidden"])
def test_threads_share_the_shards_and_change_nothing(network, monkeypatch):
    shrink(monkeypatch)
    monkeypatch.setattr("skbk._training.fit.cpu_count", lambda: 3)
    threads, apply = set(), spread.Held._apply

    def watched(held, function, arguments):
        return apply(held, lambda *a: threads.add(threading.get_ident()) or function(*a), arguments)

    monkeypatch.setattr(spread.Held, "_apply", watched)
    classifier = ACClassifier(network, hidden_alpha=0.5, n_init=1, random_state=0)
    alone = fit_in_memory(classifier, findings())
    assert threads == {threading.get_ident()}
    assert_same_fit(fit_in_memory(clone(classifier).set_params(n_jobs=3), findings()), alone)
    assert len(threads) > 1


@pytest.mark.parametrize(("n_rows", "n_shards"), [(4000, 1), (70_000, 2), (140_000, 4)])
def test_a_cheap_circuit_has_few_and_large_shards(n_rows, n_shards):
    network = Network([Node("y", range(2)), Node("x", float, ["y"])])
    features = Evidence.of_codes([], np.zeros((0, n_rows), int))
    rows = Examples(features, features, "y", (0, 1), np.arange(n_rows) % 2, np.ones(n_rows))
    assert count_shards(structure_of(network), rows) == n_shards


def test_a_costly_circuit_has_many_shards_of_a_few_hundred_rows():
    network, names = rectangle_network(16), make_rectangles(1, 16, as_frame=True)[0].columns
    features = Evidence.of_codes(list(names), np.zeros((256, 8000), int))
    nothing = Evidence.of_codes([], np.zeros((0, 8000), int))
    rows = Examples(features, nothing, "shape", (0, 1), np.arange(8000) % 2, np.ones(8000))
    assert 8 <= count_shards(structure_of(network), rows) <= 16
