"""Fits on a real cluster of two processes, which listens on the loopback address only."""

import os
import signal
import time
import tracemalloc

import dask.dataframe as dd
import joblib
import numpy as np
import pandas as pd
import pytest
from dask.distributed import Client
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning

from skbk import ACClassifier, ACRegressor, Network, Node
from skbk._base.cluster import Cluster
from skbk._circuit import cache
from skbk._compiler import compile_plan
from tests.classifier.test_ecosystem import fitted_images, search
from tests.scaling.rows import (
    FINDINGS,
    HIDDEN,
    assert_same_fit,
    findings,
    fit_in_memory,
    measurements,
    partitioned,
    shrink,
)

CLASSIFIER = ACClassifier(HIDDEN, hidden_alpha=0.5, generative_weight=1.0, n_init=4, random_state=0)


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with Client(**options, dashboard_address=None) as found:
        yield found


def assert_workers_are_empty(client):
    deadline = time.monotonic() + 20
    while (held := client.who_has()) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not held


def count_compilations():
    cache.keys = []

    def counted(structure, query):
        cache.keys.append((structure.key, query))
        return compile_plan(structure, query)

    cache.compile_plan = counted


def test_a_step_is_one_task_a_worker_and_each_compiles_a_plan_once(client, monkeypatch):
    shrink(monkeypatch)
    client.run(count_compilations)
    each, sizes = Cluster.each, []
    monkeypatch.setattr(Cluster, "each", lambda *a: sizes.append(len(a[2])) or each(*a))
    frame = measurements().dropna()
    regressor = ACRegressor([("dose", "y"), ("colour", "y")], n_draws=0, tol=0.5)
    found = clone(regressor).fit(rows := partitioned(frame.drop(columns="marker")), "y")
    assert_same_fit(found, fit_in_memory(regressor, frame.drop(columns="marker")))
    assert set(sizes) == {2}
    for keys in client.run(lambda: cache.keys).values():
        assert 0 < len(keys) == len(set(keys))
    assert_workers_are_empty(client)
    X = rows.drop(columns="y")
    assert_allclose(found.predict(X).compute(), found.predict(X.compute()))


def test_as_a_joblib_backend_it_gives_the_same_results_and_compiles_once_a_worker(client):
    data, fitted, many, expected = fitted_images()
    client.run(count_compilations)
    with joblib.parallel_config("dask"):
        scores = search(-1).cv_results_["mean_test_score"]
        found = clone(fitted).set_params(n_jobs=-1).fit(*data).predict_proba(many)
    compiled = client.run(lambda: cache.keys)
    assert_allclose(scores, search(1).cv_results_["mean_test_score"], rtol=1e-9)
    assert_allclose(found, expected, atol=1e-9)
    assert any(query.target == "height" for keys in compiled.values() for _, query in keys)
    assert all(len(keys) == len(set(keys)) for keys in compiled.values())


def test_a_small_table_is_trained_by_one_worker_whose_warnings_arrive(client):
    classifier, frame = clone(CLASSIFIER).set_params(max_iter=1, tol=0), findings()
    with pytest.warns(ConvergenceWarning, match="did not converge") as caught:
        found = clone(classifier).fit(partitioned(frame), "y")
    assert caught.pop(ConvergenceWarning).filename == __file__
    with pytest.warns(ConvergenceWarning):
        assert_same_fit(found, fit_in_memory(classifier, frame))


def test_an_error_in_a_partition_loses_nothing_and_frees_the_workers(client, monkeypatch):
    shrink(monkeypatch)
    frame = findings()
    classifier = fit_in_memory(CLASSIFIER, frame)
    before = dict(vars(classifier))
    frame.loc[100, "f3"] = 7
    with pytest.raises(ValueError, match=r"Column 'f3' contains 7\.0, which does not") as kept:
        classifier.fit(partitioned(frame), "y")
    assert_workers_are_empty(client)
    # An interrupt in the midst of training, whose traceback refers to all the shards.
    monkeypatch.setattr("skbk._model.fitting.train", lambda *_: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt) as kept:
        classifier.fit(partitioned(findings()), "y")
    assert_workers_are_empty(client)
    assert kept.traceback and all(vars(classifier)[name] is before[name] for name in before)


def test_the_client_holds_less_than_two_partitions(client):
    names = [f"x{i}" for i in range(24)]
    network = Network([Node("y", range(2)), *(Node(name, range(2), ["y"]) for name in names)])

    def partition(seed):
        cells = np.random.default_rng(seed).integers(2, size=(8000, 25))
        return pd.DataFrame(cells, columns=[*names, "y"])

    rows = dd.from_map(partition, range(10), meta=partition(0)[:0])
    classifier = fit_in_memory(ACClassifier(network, generative_weight=1.0), partition(0))
    tracemalloc.start()
    try:
        classifier.fit(rows, "y")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert classifier.model_.class_totals.sum() == 80_000
    # Even the encoded rows would be more than three.
    assert peak < 2 * partition(0).memory_usage().sum()


def test_a_worker_that_is_killed_in_the_midst_of_a_step_changes_nothing(client, monkeypatch):
    shrink(monkeypatch)
    frame, each, steps = findings(), Cluster.each, []
    address, process = min(client.run(os.getpid).items())

    def with_a_kill(cluster, function, values, name):
        steps.append(name)
        futures = each(cluster, function, values, name)
        if "jobs" in steps and steps[steps.index("jobs") :].count("sum") == 3 and name == "sum":
            assert client.has_what()[address]
            os.kill(process, signal.SIGKILL)
        return futures

    monkeypatch.setattr(Cluster, "each", with_a_kill)
    rows = partitioned(frame)
    found = clone(CLASSIFIER).fit(rows[FINDINGS], rows["y"])
    assert address not in client.nthreads()
    assert_same_fit(found, fit_in_memory(CLASSIFIER, frame))
    assert_workers_are_empty(client)
