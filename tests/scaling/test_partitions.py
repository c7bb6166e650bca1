"""Fits and predictions on Dask collections, without a cluster."""

import sys

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone

from skbk import ACClassifier, ACDensity, ACRegressor, Network, Neural, Node, SequenceDensity
from tests.classifier.clinic import CLINIC, clinic_rows
from tests.scaling.rows import (
    FINDINGS,
    HIDDEN,
    NAIVE,
    assert_same_fit,
    findings,
    fit_in_memory,
    measurements,
    partitioned,
    shrink,
)


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    shrink(monkeypatch, rows_in_shard=60)
    with dask.config.set(scheduler="synchronous"):
        yield


def both(estimator, frame, y="y", sample_weight=None):
    found = clone(estimator).fit(partitioned(frame), y, sample_weight)
    assert_same_fit(found, fit_in_memory(estimator, frame, y, sample_weight))
    return found


def test_hidden_variables_starts_and_held_out_choices_come_out_as_in_memory():
    frame = findings().assign(w=np.random.default_rng(0).random(150).round(1))
    found = both(ACClassifier(HIDDEN, class_weight="balanced", random_state=0), frame, "y", "w")
    assert found.hidden_alpha_ != found.alpha


def test_the_order_of_the_rows_does_not_matter_even_with_fractional_weights():
    frame = pd.concat([findings()] * 3).assign(w=np.random.default_rng(0).random(450))
    classifier = ACClassifier(NAIVE, class_weight={"a": 0, "b": 0.3})
    shuffled = partitioned(frame.sample(frac=1, random_state=0))
    found = clone(classifier).fit(shuffled[FINDINGS], shuffled["y"], shuffled["w"])
    assert_same_fit(found, fit_in_memory(classifier, frame, "y", "w"))


def test_a_state_and_a_class_of_one_row_are_found_beyond_the_sample():
    frame = measurements().assign(y=lambda rows: np.where(rows["y"] > 0.5, "high", "low"))
    frame.loc[138, "y"] = "rare"
    edges = [("colour", "y"), ("y", "dose"), ("y", "marker")]
    unknown = partitioned(frame).astype({"colour": "category", "y": "category"})
    found = ACClassifier(edges).fit(unknown, "y")
    assert found.network_["colour"].states == ("blue", "red", "teal")
    assert found.classes_.tolist() == ["high", "low", "rare"]
    assert_same_fit(found, fit_in_memory(ACClassifier(edges), unknown.compute()))


@pytest.mark.parametrize("options", [{}, {"structure": "tree"}, {"monotonic_cst": {"dose": 1}}])
def test_a_fit_without_a_network_is_as_in_memory(options):
    frame = measurements().assign(y=lambda rows: rows["y"] > 0.5)
    both(ACClassifier(**options, n_draws=0, tol=0.5), frame)


def test_a_regressor_takes_the_same_units_and_predicts_and_scores_by_partition():
    frame = measurements().dropna()
    edges = [("dose", "y"), ("colour", "y"), ("y", "marker")]
    found = both(ACRegressor(edges, generative_weight=1.0, n_draws=8, random_state=0), frame)
    X, lazy = frame.drop(columns="y"), partitioned(frame)
    assert_allclose(dask.compute(*found.predict(lazy[[*X]], True)), found.predict(X, True))
    weights = frame["dose"].abs()
    score = found.score(lazy, "y", lazy["dose"].abs())
    assert score == pytest.approx(found.score(X, frame["y"], weights))


def test_a_mixture_is_as_in_memory_and_advances_a_generator_alike():
    frame, seeds = measurements(), [np.random.RandomState(0) for _ in range(2)]
    lazy, local = (ACDensity(n_components=2, n_init=2, random_state=s) for s in seeds)
    assert_same_fit(lazy.fit(rows := partitioned(frame)), local.fit(frame))
    assert seeds[0].random() == seeds[1].random()
    assert_array_equal(lazy.predict(rows), local.predict(frame))
    assert_allclose(lazy.score_samples(rows), local.score_samples(frame))
    assert lazy.bic(rows) == pytest.approx(local.bic(frame))
    assert_allclose(lazy.transform(rows)["dose"], local.transform(frame)["dose"])


def test_side_values_unlabelled_rows_and_later_batches_are_as_in_memory():
    frame, more = findings(), findings(seed=1)[FINDINGS[1:]]
    classifier = ACClassifier(NAIVE, generative_weight=0.5)
    X, y, side = frame[FINDINGS[1:]], frame["y"], frame[["f0"]]
    expected = clone(classifier).fit(X, y, side=side, X_unlabeled=more)
    in_memory = clone(classifier).fit(X, y, side=side, X_unlabeled=partitioned(more))
    found = classifier.fit(partitioned(frame), "y", side=["f0"], X_unlabeled=partitioned(more))
    assert_same_fit(found, expected)
    assert_same_fit(in_memory, expected)
    found.partial_fit(partitioned(frame), "y", side="f0")
    assert_same_fit(found, expected.partial_fit(X, y, side=side))


def test_dask_arrays_are_not_collected_either():
    frame = findings()
    X, y = frame[FINDINGS].to_numpy(), frame["y"].to_numpy("U1")
    classifier, lazy = ACClassifier(NAIVE, features=FINDINGS), da.from_array(X, (40, 3))
    found = clone(classifier).fit(lazy, da.from_array(y, 40))
    assert_same_fit(found, classifier.fit(X, y))
    assert_array_equal(found.predict(lazy), classifier.predict(X))


def test_predictions_are_lazy_and_keep_the_model_that_was_asked():
    frame, read = findings(), []
    classifier = fit_in_memory(ACClassifier(NAIVE), frame)
    rows = partitioned(frame)
    rows = rows.map_partitions(lambda part: read.append(1) or part, meta=rows._meta)
    chances, labels = classifier.predict_proba(rows[FINDINGS]), classifier.predict(rows[FINDINGS])
    assert not read and chances.shape[1] == 3 and chances.npartitions == rows.npartitions
    X, score = frame[FINDINGS], classifier.score(rows, "y")
    expected = classifier.predict_proba(X), classifier.predict(X)
    assert score == pytest.approx(classifier.score(X, frame["y"]))
    classifier.fit(X[::9], frame["y"][::9])
    assert_allclose(chances[:, 1].compute(), expected[0][:, 1])
    assert_array_equal(rows.assign(guess=labels)["guess"].compute(), expected[1])
    with pytest.raises(ValueError, match="feature names"):
        classifier.predict(rows)


def test_impossible_rows_are_named_or_dropped_by_their_place_in_the_whole_table():
    X, y = clinic_rows(300, gaps=0.3)
    frame = X.assign(y=y).set_axis(range(1000, 1300))
    frame.loc[[1070, 1200], ["grade", "scan"]] = "3", "None"
    classifier = ACClassifier(CLINIC, "stage")
    with pytest.raises(ValueError, match=r"Row 70 \(index 1070\) is impossible.*grade='3'"):
        classifier.fit(partitioned(frame), "y")
    found = both(classifier.set_params(on_impossible="drop"), frame)
    assert found.dropped_rows_.tolist() == [70, 200]


@pytest.mark.parametrize("method", ["score_samples", "transform", "score"])
def test_an_error_in_prediction_names_its_partition(method):
    frame = pd.DataFrame({"x": np.arange(30.0)})
    density = ACDensity(n_components=1, n_init=1).fit(frame)
    rows = dd.from_pandas(frame.replace(25, np.inf), npartitions=3)
    with pytest.raises(ValueError, match=r"(?s)contains infinity.*In partition 2 of X"):
        dask.compute(getattr(density, method)(rows))


def test_a_partition_is_not_judged_by_what_it_lacks():
    frame = findings(200)[["f0", "y"]].assign(town=["Ayr", "Ely"] * 100)
    frame["town"] = frame["town"].where(frame["y"] == "a", "Rye")
    frame.loc[50:89, "town"] = [f"hamlet {i}" for i in range(40)]
    both(ACClassifier(structure="tree"), frame)


@pytest.mark.parametrize(
    ("change", "error", "words"),
    [
        (lambda rows: (rows, "Y"), ValueError, "X has no column 'Y'.*closest"),
        (lambda rows: (rows[FINDINGS], ["a"] * 150), ValueError, "X has no column 'a'"),
        (lambda rows: (rows[FINDINGS], np.zeros(150)), TypeError, "y must be one too"),
        (lambda rows: (findings()[FINDINGS], rows["y"]), TypeError, "y is a Dask collection"),
        (
            lambda rows: (rows[FINDINGS], rows["y"].repartition(npartitions=2)),
            ValueError,
            "y has 2",
        ),
        (lambda rows: (rows[FINDINGS], rows["y"][rows["f0"] > 0]), ValueError, "inconsistent"),
        (lambda rows: (rows[rows["f0"] > 9], "y"), ValueError, "Found 0 sample"),
        (lambda rows: (rows.assign(w=0.0), "y", "w"), ValueError, "cannot all be zero"),
        (lambda rows: (rows.assign(y=rows["y"].mask(rows["f0"] > 1)), "y"), ValueError, "NaN"),
    ],
)
def test_arguments_that_do_not_fit_together_are_refused(change, error, words):
    with pytest.raises(error, match=words):
        ACClassifier(NAIVE).fit(*change(partitioned(findings())))


def test_what_needs_all_the_rows_in_one_place_is_refused_before_any_is_read():
    rows = dd.from_map(lambda _: 1 / 0, [0, 1], meta=findings()[:0])
    layers = Network([*(Node(n, float) for n in FINDINGS), Node("y", [*"abc"], FINDINGS, Neural())])
    for options, words in [
        ({"network": NAIVE, "solver": "adam"}, "solver='adam'"),
        ({"network": NAIVE, "add_edges": True}, "add_edges=True"),
        ({"network": layers}, "the Neural of 'y'"),
    ]:
        with pytest.raises(ValueError, match=words):
            ACClassifier(**options).fit(rows, "y")
    with pytest.raises(TypeError, match="SequenceDensity takes no Dask frame"):
        SequenceDensity(None).fit(rows)


def test_csv_files_and_folders_of_parquet_give_the_fit_of_their_rows(tmp_path):
    frame = measurements().assign(y=lambda rows: np.where(rows["y"] > 0.5, "high", "low"))
    frame.loc[:49, "colour"], frame.loc[139, "y"] = None, "rare"
    partitioned(frame, [50, 50]).to_csv(tmp_path / "*.csv", index=False)
    frame.to_parquet(tmp_path / "cases", partition_cols=["y"])
    classifier = ACClassifier([("y", name) for name in ("dose", "colour", "marker")])
    for rows in (
        dd.read_csv(tmp_path / "*.csv", dtype={"colour": "string"}),
        dd.read_parquet(tmp_path / "cases"),
    ):
        found = clone(classifier).fit(rows, "y")
        assert found.classes_.tolist() == ["high", "low", "rare"]
        assert_same_fit(found, fit_in_memory(classifier, rows.compute()))


def test_predictions_from_some_columns_of_parquet_files_can_be_put_beside_the_others(tmp_path):
    frame = findings()
    dd.from_pandas(frame, npartitions=4).to_parquet(tmp_path)
    rows, classifier = (
        dd.read_parquet(tmp_path),
        fit_in_memory(ACClassifier(NAIVE), frame[["f0", "y"]]),
    )
    rows["guess"] = classifier.predict(rows[["f0"]])
    found = rows[["y", "guess"]].compute()
    assert_array_equal(found["guess"], classifier.predict(frame[["f0"]]))
    assert_array_equal(found["y"], frame["y"])


def test_rows_in_memory_need_no_dask(monkeypatch):
    for name in ("dask", "skbk._base.cluster", "skbk._data.partitioned", "skbk._model.partitions"):
        monkeypatch.setitem(sys.modules, name, None)
    frame = findings()
    assert fit_in_memory(ACClassifier(NAIVE), frame).score(frame[FINDINGS], frame["y"]) > 0.8


@pytest.mark.parametrize("output", ["imputed", "posterior"])
@pytest.mark.parametrize("scope", ["own", "global"])
def test_pandas_output_stays_lazy_and_keeps_its_index(output, scope):
    frame = findings(60)[["f0"]].assign(dose=np.arange(60.0) ** 1.5).set_axis(range(200, 140, -1))
    rows = dd.from_pandas(frame, npartitions=3, sort=False)
    density = ACDensity(n_components=2, n_init=1, output=output, random_state=0)
    density.set_output(transform="pandas" if scope == "own" else None)
    with config_context(transform_output="pandas" if scope == "global" else "default"):
        lazy = [density.fit_transform(rows), density.transform(rows)]
        expected = density.transform(frame)
    for found in lazy:
        assert found.npartitions == 3 and list(found.columns) == list(expected.columns)
        pd.testing.assert_frame_equal(found.compute(), expected, check_dtype=False)
    with pytest.raises(ValueError, match="cannot be polars frames"):
        density.set_output(transform="polars").transform(rows)


@pytest.mark.parametrize("dtype", ["Int64", "int64[pyarrow]"])
def test_filled_partitions_have_the_declared_types(dtype, tmp_path):
    counts = pd.Series([*range(59), None], dtype=dtype) ** 2 // 3
    frame = pd.DataFrame({"count": counts, "floor": pd.Categorical([1, 2] * 30)})
    density = ACDensity(n_components=1).fit(frame)
    filled = density.transform(dd.from_pandas(frame, npartitions=3))
    assert {part.compute()["count"].dtype for part in filled.partitions} == {filled["count"].dtype}
    filled.to_parquet(tmp_path)
    pd.testing.assert_series_equal(
        pd.read_parquet(tmp_path)["count"], density.transform(frame)["count"], check_index=False
    )
    assert filled["floor"].cat.known
    fewer = dd.from_pandas(frame.assign(floor=pd.Categorical([1, None] * 30)), npartitions=3)
    assert fewer["floor"].cat.known and not density.transform(fewer)["floor"].cat.known


def test_the_advice_for_no_labels_and_for_a_named_y_holds():
    with pytest.raises(ValueError, match=r"only of a Dask frame.*X\['y'\]"):
        ACClassifier().fit(findings(60), "y")
    raters = [Node(name, ["a", "b"], ["y"], [[0.8, 0.2], [0.2, 0.8]]) for name in "pq"]
    votes = pd.DataFrame({"p": list("aabbab") * 5, "q": list("aabbba") * 5})
    classifier = ACClassifier(Network([Node("y", ["a", "b"]), *raters]), "y", random_state=0)
    fits = [
        clone(classifier).fit(X.head(0), [], X_unlabeled=X)
        for X in (dd.from_pandas(votes, npartitions=2), votes)
    ]
    assert_same_fit(*fits)
