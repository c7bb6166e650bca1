"""Rows in shards, in one process."""

import threading
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.base import clone

from skbk import ACClassifier, ACRegressor
from skbk._base import spread
from skbk._inference.evidence import Evidence
from skbk._training import shards
from skbk._training.examples import Examples
from tests.scaling.rows import (
    HIDDEN,
    NAIVE,
    assert_same_fit,
    findings,
    fit_in_memory,
    measurements,
    shrink,
)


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


@pytest.mark.parametrize(
    ("n_rows", "products", "static", "n_blocks", "expected"),
    [
        (60_000, 100, 0, 0, 1),
        (10**6, 100, 0, 0, 16),
        (10**5, 10**4, 0, 0, 16),
        (10**5, 10**4, 10**6, 0, 2),
        (10**5, 100, 0, 2, 16),
        (8000, 10**7, 0, 0, 16),
        (10**9, 10**7, 0, 0, 4096),
    ],
)
def test_each_shard_has_enough_work_to_pay_for_itself(n_rows, products, static, n_blocks, expected):
    plan = SimpleNamespace(n_products=products, n_static_products=static, blocks=range(n_blocks))
    assert shards.shards_for(n_rows, plan) == expected


def test_an_outline_has_the_share_of_gaps_and_keeps_a_single_gap_or_value():
    n_filled = np.array([0, 1, 3000, 9999, 10_000])
    features = Evidence.of_codes([*"abcde"], (np.arange(10_000) < n_filled[:, None]) - 1)
    nothing = Evidence.of_codes([], np.zeros((0, 10_000), int))
    rows = Examples(features, nothing, None, (), np.full(10_000, -1), np.ones(10_000))
    outline = shards.outline_of(rows, shards.census(rows))
    assert outline.observed() == {*"bcde"} and outline.features.complete() == {"e"}
    assert (outline.features.codes >= 0).mean(axis=1) == pytest.approx(n_filled / 1e4, abs=0.01)


def test_draws_gather_only_some_of_the_rows(monkeypatch):
    shrink(monkeypatch, rows_in_shard=2000)
    sizes, join = [], Examples.joined
    monkeypatch.setattr(
        Examples,
        "joined",
        lambda some: sizes.append(sum(len(s.labels) for s in some)) or join(some),
    )
    frame = measurements(5000)[["dose", "y"]].dropna()
    fit_in_memory(ACRegressor([("dose", "y")], n_draws=8, random_state=0), frame)
    assert 1000 < max(sizes) < 4500
