"""The tables that questions take, and the labels of those that they give."""

import functools
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

from skbk import ACClassifier, Bins, Gaussian, Network, Never, Node, inspection
from skbk._inference import effects, findings
from skbk._model import predictor
from tests.inspection.cases import FLU, TWO, make_case

ROWS = pd.DataFrame({"test": ["+", None, "-"], "cough": [None, "no", "yes"]}, index=[7, 7, 2])
QUESTIONS = [
    inspection.posterior,
    inspection.most_probable_explanation,
    inspection.impute,
    inspection.finding_effects,
    inspection.information_gain,
    inspection.next_observation,
    functools.partial(inspection.table_sensitivity, n_entries=1),
    lambda model, X: inspection.sample(model, given=X, random_state=0),
]
EVEN = [[0.9, 0.1], [0.1, 0.9]]
MIXED = Network(
    [
        Node("flu", TWO, [], [0.5, 0.5]),
        Node("flag", ["FALSE", "TRUE"], ["flu"], EVEN),
        Node("count", [3, 5], ["flu"], EVEN),
        Node("word", ["LOW", "HIGH"], ["flu"], EVEN),
        Node("age", Bins([30, 50]), ["flu"], [[0.8, 0.1, 0.1], [0.1, 0.8, 0.1]]),
        Node("heat", float, ["flu"], Gaussian([36.5, 39.5], 1)),
    ]
)


@pytest.fixture(scope="module")
def classifier():
    return ACClassifier(FLU, "flu").fit(ROWS, ["yes", "no", "no"])


@pytest.mark.parametrize("question", QUESTIONS)
def test_results_keep_the_index_whatever_the_order_of_columns(classifier, question):
    found = question(classifier, ROWS)
    assert list(found.index.get_level_values(0)) == [7, 7, 2]
    if question is not QUESTIONS[-1]:
        assert_frame_equal(question(classifier, ROWS[["cough", "test"]]), found, check_like=True)


@pytest.mark.parametrize("question", QUESTIONS)
def test_an_impossible_row_is_named(classifier, question):
    network = FLU.constrain(Never(test="+", cough="no"))
    X = pd.DataFrame({"test": ["-", "+"], "cough": ["no", "no"]}, index=["Ann", "Bo"])
    model = ACClassifier(network, "flu").fit(X[:1], ["no"])
    with pytest.raises(ValueError, match=r"Row 1 \(index 'Bo'\) is impossible"):
        question(model, X)
    assert np.isneginf(inspection.log_likelihood(model, X)).tolist() == [False, True]


@pytest.mark.parametrize("question", QUESTIONS[:-1])
def test_chunks_and_threads_change_nothing(question, monkeypatch, shorten_chunks):
    model, X = make_case(1)
    expected = pd.concat([question(model, X)] * 12)
    shorten_chunks()
    monkeypatch.setattr(findings, "_MAX_CELLS", 1)
    monkeypatch.setattr(effects, "_COSTLY", 0)
    model = pickle.loads(pickle.dumps(model)).set_params(n_jobs=2)
    assert_frame_equal(question(model, pd.concat([X] * 12)), expected)


def test_short_chunks_of_a_frame_are_read_together(monkeypatch, shorten_chunks):
    X = pd.concat([ROWS] * 50).set_axis(range(1000, 1150))
    expected, lengths, encode = inspection.posterior(FLU, X), [], predictor.Encoder.__call__
    shorten_chunks()
    monkeypatch.setattr(predictor, "_ROWS_READ", 100)
    monkeypatch.setattr(
        predictor.Encoder, "__call__", lambda e, rows: lengths.append(len(rows)) or encode(e, rows)
    )
    assert_frame_equal(inspection.posterior(FLU, X), expected)
    assert lengths == [96, 54]
    X.loc[1140] = "+", "yes"
    with pytest.raises(ValueError, match=r"Row 140 \(index 1140\) is impossible"):
        inspection.posterior(FLU.constrain(Never(test="+", cough="yes")), X)


def test_rows_may_be_any_table_a_dict_or_a_series(classifier):
    expected = classifier.predict_proba(ROWS)
    assert_allclose(inspection.posterior(classifier, pl.from_pandas(ROWS), "flu"), expected)
    assert_allclose(inspection.posterior(FLU, ROWS.to_dict("list"), "flu"), expected)
    assert_allclose(inspection.posterior(FLU, ROWS.iloc[2], "flu"), expected[2:])
    assert_allclose(inspection.posterior(classifier, {"test": "+"}, "flu"), expected[:1])
    assert_allclose(inspection.posterior(classifier, {}, "flu"), [[0.8, 0.2]])
    plain = ACClassifier(FLU, "flu", features=list(ROWS)).fit(ROWS.to_numpy(), ["yes", "no", "no"])
    assert_allclose(inspection.posterior(plain, ROWS.to_numpy(), "flu"), expected)
    assert_allclose(inspection.posterior(plain, ROWS, "flu"), expected)


def test_a_number_that_training_never_saw_is_read_as_in_prediction():
    X = pd.DataFrame({"level": [1, 2, 4, 5] * 20, "side": ["l", "r"] * 40})
    model = ACClassifier().fit(X, [0, 0, 1, 1] * 20)
    new = pd.DataFrame({"level": [0, 9], "side": "l"})
    found = inspection.posterior(model, new[["side", "level"]], model.target_)
    assert_allclose(found, model.predict_proba(new))
    assert found.iloc[0, 1] < 0.2 < 0.8 < found.iloc[1, 1]


def test_the_target_is_a_finding_except_when_it_is_predicted(classifier):
    labelled = ROWS.assign(flu="yes")
    assert inspection.posterior(classifier, labelled, "cough").iloc[0].tolist() == [0.4, 0.6]
    for question in QUESTIONS[3:7]:
        assert_frame_equal(question(classifier, labelled), question(classifier, ROWS))


def test_restricted_classes_condition_every_answer():
    rows = [[0.9, 0.1], [0.5, 0.5], [0.2, 0.8]]
    network = Network([Node("t", [*"abc"], [], [0.1, 0.8, 0.1]), Node("x", TWO, ["t"], rows)])
    X = pd.DataFrame({"x": TWO})
    model = ACClassifier(network.fix(), "t", classes=["a", "c"]).fit(X, ["a", "c"])
    assert_allclose(inspection.posterior(model, X, "t")[["a", "c"]], model.predict_proba(X))
    assert inspection.most_probable_explanation(model, X)["t"].tolist() == ["a", "c"]
    assert_allclose(np.exp(inspection.log_likelihood(model, X)), [0.55, 0.45])
    assert set(inspection.sample(model, 100, random_state=0)["t"]) == {"a", "c"}
    found = inspection.finding_effects(model, X, state="c")
    assert_allclose(found["x"], model.predict_proba(X)[:, 1] - 0.5)


def test_unanchored_states_never_show_their_declared_names():
    nodes = [Node("t", TWO), Node("mood", ["good", "bad"], ["t"]), Node("x", TWO, ["mood"])]
    X = pd.DataFrame({"x": TWO * 5})
    model = ACClassifier(Network(nodes), "t", random_state=0).fit(X, TWO * 5)
    cases = inspection.sample(model, 20, random_state=0)
    shown = [
        inspection.posterior(model, X),
        inspection.most_probable_explanation(model, X),
        inspection.table_sensitivity(model, X, n_entries=None),
        inspection.impute(model, X.assign(mood=None)),
        cases,
    ]
    for text in (frame.to_csv() for frame in shown):
        assert "latent 2" in text and "good" not in text and "bad" not in text
    assert np.isfinite(inspection.log_likelihood(model, cases)).all()
    with pytest.raises(ValueError, match="latent 1"):
        inspection.posterior(model, {"mood": "good"})


def test_bins_show_as_intervals_and_are_drawn_as_numbers():
    assert list(inspection.posterior(MIXED, {"age": 41}, "age")) == ["< 30", "30 to 50", ">= 50"]
    assert inspection.most_probable_explanation(MIXED, {"age": 41})["age"][0] == "30 to 50"
    assert set(inspection.sample(MIXED, 200, random_state=0)["age"]) == {20, 40, 60}
    assert set(inspection.sample(MIXED, 5, given={"age": 41})["age"]) == {41}


GAPS = {
    "flu": ["no", "yes"],
    "flag": [False, None],
    "count": [3, None],
    "word": ["low", None],
    "age": [22, None],
    "heat": [37, None],
}
FILLED = [["no", False, 3, "low", 22, 37], ["yes", True, 5, "high", 40, 39.5]]


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X,
        lambda X: X.convert_dtypes().astype({"heat": "Float64"}),
        lambda X: X.convert_dtypes(dtype_backend="pyarrow").astype({"heat": "float32"}),
        lambda X: X.astype("category"),
        lambda X: X.astype(object),
    ],
)
def test_impute_keeps_the_types_and_spelling_of_pandas_columns(convert):
    X = convert(pd.DataFrame(GAPS, index=[4, 4]))
    before, found = X.copy(), inspection.impute(MIXED, X)
    assert found.to_numpy().tolist() == FILLED
    assert list(map(str, found.dtypes)) == list(map(str, X.dtypes))
    assert_frame_equal(X, before)


@pytest.mark.parametrize("text", [pl.String, pl.Categorical, pl.Enum(["low", "high"])])
def test_impute_returns_polars_for_polars(text):
    X = pl.DataFrame(GAPS, schema_overrides={"word": text})
    found = inspection.impute(MIXED, X)
    assert [list(row) for row in found.rows()] == FILLED
    assert found.drop("heat", "age").schema == X.drop("heat", "age").schema


def test_impute_widens_a_column_that_cannot_hold_the_values():
    X = pd.DataFrame(GAPS).astype({"heat": "Int64"}).assign(word=np.nan)
    found = inspection.impute(MIXED, X)
    assert (found["heat"].tolist(), found["word"].tolist()) == ([37, 39.5], ["LOW", "HIGH"])
    found = inspection.impute(MIXED, pl.DataFrame({"flu": TWO, "word": [None, None]}))
    assert found["word"].to_list() == ["LOW", "HIGH"]


def test_impute_returns_arrays_and_lists():
    rows = pd.DataFrame(GAPS, dtype=object).to_numpy().tolist()
    assert inspection.impute(Network(MIXED, inputs=MIXED.names), rows) == FILLED
    found = inspection.impute(Network(MIXED, inputs=["count", "age"]), np.array([[5, np.nan]]))
    assert found.dtype == float and found.tolist() == [[5, 40]]
    found = inspection.impute(Network(MIXED, inputs=["flu", "word"]), np.array([["yes", ""]]))
    assert found.tolist() == [["yes", "HIGH"]]


def test_impute_keeps_a_value_that_is_no_state():
    model = ACClassifier(FLU, "flu", handle_unknown="ignore").fit(ROWS, ["yes", "no", "no"])
    assert inspection.impute(model, {"test": "?", "cough": None}).iloc[0].tolist() == ["?", "no"]


def test_imputed_rows_are_possible():
    nodes = [Node("a", range(3), [], [0.4, 0.3, 0.3]), Node("b", TWO, ["a"], lambda a: TWO[a > 0])]
    assert inspection.posterior(Network(nodes), {}, "b").idxmax(axis=1)[0] == "yes"
    filled = inspection.impute(Network(nodes), {"a": None, "b": None})
    assert inspection.log_likelihood(Network(nodes), filled)[0] > -np.inf


def test_next_observation_skips_what_is_observed(classifier):
    found = inspection.next_observation(classifier, ROWS.iloc[1:])
    assert found["variable"].iloc[0] == "test"
    assert found["bits"].iloc[0] == inspection.information_gain(classifier, ROWS)["test"].iloc[1]
    assert found.iloc[1].isna().all()


def test_a_finding_that_settles_the_class_has_infinite_weight(classifier):
    found = inspection.finding_effects(classifier, {"test": "+", "cough": "no"}, scale="log_odds")
    assert found.iloc[0].tolist() == [np.inf, 0]


def test_a_network_without_movable_entries_has_no_sensitivities():
    network = Network([Node("a", TWO, [], [1, 0]), Node("x", float, ["a"], Gaussian(0, 1))])
    assert inspection.table_sensitivity(network, {"x": 1}, target="a").empty


def test_samples_are_seeded_and_follow_their_rows():
    found = inspection.sample(FLU, 2, given=ROWS, random_state=0)
    assert_frame_equal(found, inspection.sample(FLU, 2, given=ROWS, random_state=0))
    assert list(found.index) == [7, 7, 7, 7, 2, 2]
    assert list(found["cough"][2:]) == ["no", "no", "yes", "yes"]
    assert list(inspection.sample(FLU, 3).index) == [0, 1, 2]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda c: inspection.posterior(c, {"coughs": "no"}), ValueError, r"closest.*'cough'"),
        (lambda c: inspection.posterior(c, ROWS, "flue"), ValueError, r"closest.*'flu'"),
        (lambda c: inspection.posterior(c, ROWS, ["flu", "flu"]), ValueError, "each once"),
        (lambda c: inspection.posterior(c, ROWS[["test", "test"]]), ValueError, "Several columns"),
        (lambda c: inspection.posterior(c, ROWS[:0]), ValueError, "no rows"),
        (lambda c: inspection.posterior(FLU, ROWS.to_numpy()), ValueError, "no column names"),
        (lambda c: inspection.posterior(ACClassifier(FLU), ROWS), NotFittedError, "not fitted"),
        (lambda c: inspection.posterior(make_pipeline(c), ROWS), TypeError, "last step"),
        (lambda c: inspection.sample(FLU.forget("flu")), ValueError, r"lacks.*\['flu'\]"),
        (lambda c: inspection.sample(c, 0), ValueError, "n_samples"),
        (lambda c: inspection.finding_effects(FLU, ROWS), ValueError, "target="),
        (lambda c: inspection.finding_effects(c, ROWS, state="maybe"), ValueError, "one of"),
        (lambda c: inspection.finding_effects(c, ROWS, scale="bits"), ValueError, "scale"),
        (
            lambda c: inspection.table_sensitivity(MIXED, {}, target="heat"),
            ValueError,
            "continuous",
        ),
        (lambda c: inspection.information_gain(c, ROWS, ["flu"]), ValueError, "candidate"),
        (lambda c: inspection.posterior(make_case(1)[0], {"odds_no": 1}), ValueError, "odds_yes"),
    ],
)
def test_bad_input_is_explained(classifier, call, error, message):
    with pytest.raises(error, match=message):
        call(classifier)
