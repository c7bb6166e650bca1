"""Searches, pickles, files, threads and forks."""

import json
import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow.parquet
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from skbk import ACClassifier, Bins, Gaussian, Monotone, Network, Never, Node
from skbk.datasets import make_rectangles, rectangle_network
from skbk.metrics import log_loss_scorer
from tests.classifier.clinic import CLINIC, clinic_rows

X, y = clinic_rows()


def search(n_jobs):
    pipeline = make_pipeline(FunctionTransformer(), ACClassifier(target="stage", random_state=0))
    grid = {"acclassifier__network": [CLINIC.forget(), CLINIC.fix(), CLINIC]}
    return GridSearchCV(pipeline, grid, scoring=log_loss_scorer, cv=3, n_jobs=n_jobs).fit(X, y)


def test_a_search_over_networks_in_two_processes():
    alone, together = (search(n_jobs).cv_results_["mean_test_score"] for n_jobs in (1, 2))
    np.testing.assert_allclose(together, alone, rtol=1e-9)
    assert alone[1] > alone[0]


def test_clone_shares_the_network_and_pickle_keeps_the_model():
    fitted = ACClassifier(CLINIC, "stage").fit(X, y)
    assert clone(fitted).network is CLINIC
    copy = pickle.loads(pickle.dumps(fitted))
    np.testing.assert_array_equal(copy.predict_proba(X), fitted.predict_proba(X))


def test_a_network_may_be_a_pgmpy_model_or_a_path(tmp_path):
    CLINIC.write(tmp_path / "clinic.bif")
    expected = ACClassifier(CLINIC).fit(X, y).predict_proba(X)
    for network in (CLINIC.to_pgmpy(), tmp_path / "clinic.bif"):
        np.testing.assert_allclose(ACClassifier(network).fit(X, y).predict_proba(X), expected)


@pytest.fixture(scope="module")
def elaborate():
    rng = np.random.default_rng(0)
    network = CLINIC.forget().with_nodes(
        Node("age", Bins(3), ["stage"], Monotone(increasing="stage")),
        Node("mass", float, ["lesion"], Gaussian()),
    )
    table = X.assign(**dict(zip(["age", "mass", "p", "q"], rng.random((4, len(X))))))
    classifier = ACClassifier(
        network.constrain(Never(grade="3", scan="None")),
        "stage",
        class_weight={"a": 2},
        soft_probabilities={"lesion": {"yes": "p", "no": "q"}},
        random_state=np.int64(0),
    )
    return classifier.fit(table, y.str.upper()), table


def test_a_saved_classifier_predicts_and_trains_on_identically(elaborate, tmp_path):
    fitted, table = elaborate
    fitted.save(tmp_path / "model.json")
    loaded = ACClassifier.load(tmp_path / "model.json")
    assert loaded.network_ == fitted.network_ == Network.read(tmp_path / "model.json")
    assert loaded.get_params() == fitted.get_params()
    np.testing.assert_array_equal(loaded.predict(table), fitted.predict(table), strict=True)
    np.testing.assert_array_equal(loaded.predict_proba(table), fitted.predict_proba(table))
    further = (pickle.loads(pickle.dumps(c)).partial_fit(table, y) for c in (loaded, fitted))
    np.testing.assert_array_equal(*(c.predict_proba(table) for c in further))


@pytest.mark.parametrize(
    "damage",
    [
        {"columns": ["nowhere"]},
        {"targets": [{"name": "stage", "states": [0, 7], "labels": ["a", "b"], "dtype": "|O"}]},
        {"targets": []},
        {"soft": [{"name": "lesion", "columns": ["p"], "divisors": [1.0]}]},
        {"parameters": {"shell": "true"}},
        {"history": {"loss_curve": 3}},
        {"memory": {"stage": {"counts": [1]}}},
        {"stated": "other"},
        {"draws": {"r_hat": 1, "effective": 9, "changes": [{"stage": {"probabilities": [2]}}]}},
        {"surplus": 1},
    ],
)
def test_a_damaged_classifier_is_refused(elaborate, tmp_path, damage):
    elaborate[0].save(path := tmp_path / "model.json")
    document = json.loads(path.read_text())
    path.write_text(json.dumps(document | {"classifier": document["classifier"] | damage}))
    with pytest.raises(ValueError, match=r"model\.json.* is malformed"):
        ACClassifier.load(path)


def fitted_images():
    data = make_rectangles(2500, target="height", random_state=0)
    fitted = ACClassifier(rectangle_network(), "height", random_state=0).fit(*data)
    many = np.tile(data[0], (20, 1))
    return data, fitted, many, fitted.predict_proba(many)


@pytest.fixture(scope="module")
def images():
    return fitted_images()


def test_n_jobs_changes_nothing(images):
    data, fitted, many, expected = images
    threaded = clone(fitted).set_params(n_jobs=2).fit(*data)
    assert threaded.network_ == fitted.network_
    np.testing.assert_array_equal(threaded.predict_proba(many), expected)


def test_predictions_from_many_threads(images):
    _, fitted, many, expected = images
    fresh = pickle.loads(pickle.dumps(fitted))
    with ThreadPoolExecutor(8) as pool:
        parts = list(pool.map(fresh.predict_proba, np.array_split(many[:6000], 64)))
    np.testing.assert_array_equal(np.vstack(parts), expected[:6000])


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_predictions_after_a_fork(images):
    data, fitted, many, expected = images
    threaded = clone(fitted).set_params(n_jobs=2).fit(*data)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        found = pool.apply_async(threaded.predict_proba, [many]).get(timeout=120)
    np.testing.assert_array_equal(found, expected)


def test_training_from_parquet_chunks(tmp_path):
    table, labels = clinic_rows(20_000)
    pd.concat([table, labels], axis=1).to_parquet(tmp_path / "cases.parquet")
    streamed = ACClassifier(CLINIC.forget(), "stage", random_state=0)
    for batch in pyarrow.parquet.ParquetFile(tmp_path / "cases.parquet").iter_batches(2000):
        chunk = batch.to_pandas()
        streamed.partial_fit(chunk.drop(columns="stage"), chunk["stage"])
    whole, test = clone(streamed).fit(table, labels), clinic_rows(5000, seed=1)
    assert log_loss_scorer(streamed, *test) == pytest.approx(
        log_loss_scorer(whole, *test), rel=0.003
    )
