"""Records, dicts, lazy frames, and column labels that are not text."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import BaseEstimator

from skbk import ACClassifier, Bins, Network, Node, RelevanceDBNClassifier, Rule
from skbk._data.arguments import feature_names, name_targets, read_table
from skbk._data.column_types import is_ordered
from skbk._data.columns import as_table, encode_column, read_column, read_columns
from skbk._data.labels import read_labels, used_values
from skbk._data.side import read_side

COLUMNS = {"a": [1, 2], "b": ["u", None]}
NUMBERED = Network([Node(name, [0, 1]) for name in ("0", "1", "2", "('t', 0)", "w")])


@pytest.mark.parametrize(
    "X", [COLUMNS, [{"a": 1, "b": "u"}, {"a": 2}], pl.LazyFrame(COLUMNS), pl.DataFrame(COLUMNS)]
)
def test_forms_of_a_table(X):
    estimator = BaseEstimator()
    columns = read_columns(read_table(estimator, X, reset=True))
    assert {column.name: used_values(column) for column in columns} == {"a": [1, 2], "b": ["u"]}
    assert estimator.feature_names_in_.tolist() == ["a", "b"]


def test_keys_need_no_order_and_a_record_may_leave_them_out():
    estimator = BaseEstimator()
    read_table(estimator, COLUMNS, reset=True)
    for X in ([{"b": "u", "a": 1}], {"b": ["u"], "a": [1]}, {"b": "u", "a": 1}):
        assert read_table(estimator, X, reset=False).to_numpy().tolist() == [[1, "u"]]
    assert read_table(estimator, [{"b": "u"}], reset=False).to_numpy().tolist() == [[None, "u"]]
    with pytest.raises(ValueError, match="unseen at fit time:\n- B"):
        read_table(estimator, [{"a": 1, "B": "u"}], reset=False)
    with pytest.raises(ValueError, match="equal length"):
        as_table({"a": [1], "b": [1, 2]})


@pytest.mark.parametrize(
    ("labels", "features", "names"),
    [
        ([2, 0], None, ["2", "0"]),
        ([0, 1], None, ["0", "1"]),
        ([("t", 0), "w"], None, ["('t', 0)", "w"]),
        ([2, 0], ["0", "2"], ["2", "0"]),
        ([0, 1], ["1", "w"], ["1", "w"]),
        ([7, 8], ["1", "w"], ["1", "w"]),
    ],
)
def test_labels_that_are_not_text(labels, features, names):
    X = pd.DataFrame([[0, 1]], columns=labels)
    table = read_table(BaseEstimator(), X, reset=True, network=NUMBERED, features=features)
    assert feature_names(X, NUMBERED, features) == feature_names(table, NUMBERED, features) == names


def test_records_follow_the_features_of_an_array():
    estimator = BaseEstimator()
    read_table(estimator, [[1, 2]], reset=True)
    table = read_table(estimator, [{"b": 2, "a": 1}], reset=False, features=["a", "b"])
    assert table.to_numpy().tolist() == [[1, 2]]


def test_numbered_columns_cannot_swap_after_fit():
    estimator, X = BaseEstimator(), pd.DataFrame({1: [0], 0: [1]})
    read_table(estimator, X, reset=True, network=NUMBERED)
    assert read_table(estimator, X, reset=False).columns.tolist() == ["1", "0"]
    with pytest.raises(ValueError, match="same order"):
        read_table(estimator, X[[0, 1]], reset=False)


def test_numbered_targets_are_matched_by_name():
    y = pd.DataFrame({2: ["two"], 1: ["one"]})
    assert [column.cells[0] for column in read_labels(y, ["1", "2"])] == ["one", "two"]
    assert [column.name for column in name_targets(y, None, NUMBERED, ["0"])] == ["2", "1"]


@pytest.mark.parametrize("form", [pd.Categorical, pd.CategoricalIndex, pd.Series])
def test_a_categorical_keeps_its_order_outside_a_series(form):
    X = pd.DataFrame({"dose": [1.5, 2.5, 3.5, 4.5]})
    y = form(pd.Categorical(["stay", "stay", "leave", "leave"], ["stay", "leave"], ordered=True))
    assert is_ordered(read_labels(y, None)[0])
    assert is_ordered(read_side({"choice": y}, X)[0])
    with pytest.raises(ValueError, match=r"classes=\['stay', 'leave'\]"):
        ACClassifier(monotonic_cst={"dose": 1}).fit(X, y)


@pytest.mark.parametrize(
    "rows",
    [
        lambda frame: list(frame.itertuples(index=False)),
        lambda frame: [row for _, row in frame.iterrows()],
        lambda frame: frame.to_records(index=False),
    ],
    ids=["named tuples", "series", "structured array"],
)
def test_rows_that_name_their_cells_are_read_by_name(rows):
    estimator, X = BaseEstimator(), pd.DataFrame({"a": [1, 2], "b": [3, 4]})
    read_table(estimator, rows(X), reset=True)
    assert estimator.feature_names_in_.tolist() == ["a", "b"]
    assert read_table(estimator, rows(X[["b", "a"]]), reset=False).equals(X)


def test_series_without_names_are_plain_rows():
    assert as_table([pd.Series([1, 2])], keys=["a", "b"]).tolist() == [[1, 2]]


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_a_value_on_an_edge_is_in_the_upper_bin_at_any_precision(dtype):
    node = Node("x", Bins([0.1, 0.7, 1.3, 2 + 1e-12, 1e300]))
    column = read_column(np.array([0.09, 0.1, 0.7, 1.3, 2], dtype), "x")
    assert encode_column(column, node.variable, node.bins).tolist() == [0, 1, 2, 3, 3]


@pytest.mark.parametrize("labels", [[20, 10], [1, 0], [("lab", 1), ("lab", 2)], [7, "b"]])
def test_labels_are_names_without_a_network_too(labels):
    X = pd.DataFrame({labels[0]: [1.5, 2.5, 3.5, 4.5], labels[1]: [2.5, 0.5, 1.5, 0.5]})
    classifier = ACClassifier(monotonic_cst={labels[0]: 1}, n_draws=0).fit(X, [0, 0, 1, 1])
    assert classifier.features_ == [*map(str, labels)]
    assert classifier.predict(X).tolist() == [0, 0, 1, 1]
    with pytest.raises(ValueError, match="same order"):
        classifier.predict(X[labels[::-1]])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_belief_network_knows_numbered_columns_by_their_labels():
    X = pd.DataFrame({20: [1.5, 2.5, 3.5, 4.5], 10: [2.5, 0.5, 1.5, 0.5]})
    rules = [Rule("square", [20], np.square)]
    dbn = RelevanceDBNClassifier(rules, max_iter=1, validation_fraction=None, random_state=0)
    assert dbn.fit(X, [0, 0, 1, 1]).predict(X).shape == (4,)
    with pytest.raises(ValueError, match="same order"):
        dbn.predict(X[[10, 20]])


@pytest.mark.parametrize("n_repeats", [10, 3000])
@pytest.mark.parametrize("dtype", [pl.String, pl.Categorical, pl.Enum(["u", "v", "w"])])
def test_short_and_long_polars_columns_are_read_alike(dtype, n_repeats):
    column = read_column(pl.Series(["w", None, "u"] * n_repeats, dtype=dtype), "b")
    codes = encode_column(column, Node("b", ["u", "v", "w"]).variable)
    assert codes.tolist() == [2, -1, 0] * n_repeats
