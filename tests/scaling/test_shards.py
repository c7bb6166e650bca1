"""Rows in shards, in one process."""

import threading

import pytest
from sklearn.base import clone

from skbk import ACClassifier
from skbk._base import spread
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
