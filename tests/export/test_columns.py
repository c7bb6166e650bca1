"""A graph reads cells as skbk does, and marks the rows that skbk refuses."""

import functools
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError

from skbk import ACClassifier, Bins, Decision, Network, Node
from tests.export.serving import as_fitted, as_inputs, assert_marked, assert_same, serve, session_of

B = ["no", "yes"]


def reading(states, name="x"):
    """Make a classifier whose posterior tells which state it has read."""
    n = states.n_bins if isinstance(states, Bins) else len(states)
    rising = np.arange(1.0, n + 1) ** 2
    table = [np.full(n, 1 / n), rising / rising.sum()]
    return as_fitted(
        Network([Node("y", B, [], [0.45, 0.55]), Node(name, states, ["y"], table)]), [name], "y"
    )


def assert_read_alike(classifier, cells, dtype=object, **options):
    X, refused, expected = pd.DataFrame({"x": np.array(cells, dtype)}), [], []
    for row in range(len(X)):
        try:
            expected.append(classifier.predict_proba(X[row : row + 1])[0])
        except ValueError:
            refused.append(row)
            expected.append([np.nan, np.nan])
    outputs = serve(classifier.to_onnx(**options))(X)
    assert_allclose(outputs[1], expected, atol=1e-12)
    assert_marked(outputs, refused)
    return refused


def test_text_is_matched_in_any_spelling_that_skbk_takes():
    states = [
        "High",
        "very low",
        "a.b",
        "(x|y)*",
        "TRUE",
        "2",
        "0.5",
        "-3",
        "Ünï",
        "dup",
        "DUP",
        "NA",
        "ß",
    ]
    cells = [
        *states,
        "",
        "  ",
        "\t",
        " HIGH\n",
        "Very \u00a0 LOW",
        "\ufeffhigh",
        "true",
        "1",
        "1.0",
        "2.00",
        "+2",
    ]
    cells += ["02", ".50", "-3.0", "üNÏ", "U\u0308ni\u0308", "na", "SS", "(X|Y)*"]
    wrong = ["maybe", "axb", "Dup", "3", "20", "5", "verylow", "nan", "high low", "x", "false", "."]
    refused = assert_read_alike(reading(states), [*wrong, *cells])
    assert refused == list(range(len(wrong)))


def test_thousands_of_states_are_matched():
    states = [f"Code number {i}" for i in range(1500)]
    assert assert_read_alike(
        reading(states), ["code NUMBER 1499", "Code number 7", "code number 1500"]
    ) == [2]


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize(
    "states", [[3, -1, 0.7], [False, True], [5], Bins([0.1, 0.7, 3]), Bins([])]
)
def test_numbers_find_their_states_and_bins(states, dtype):
    cells = [np.nan, -1, 0, 0.1, 0.7, 0.69999, 1, 3, 5, 1e30, np.inf, -np.inf]
    classifier = reading(states)
    classifier.to_onnx = functools.partial(classifier.to_onnx, dtype=dtype)
    assert {10, 11} <= set(assert_read_alike(classifier, cells, dtype))


def test_a_column_can_be_given_another_type():
    coded, numbered = reading(["0", "1", "2"]), reading([0, 1, 2])
    coded.to_onnx = functools.partial(coded.to_onnx, dtype={"x": np.int64})
    numbered.to_onnx = functools.partial(numbered.to_onnx, dtype={"x": str})
    assert assert_read_alike(coded, [2, 0, 7], int) == [2]
    assert assert_read_alike(numbered, ["2.0", "", "seven", "0"]) == [2]
    with pytest.raises(ValueError, match=r"'x' has the states .* must come as text"):
        reading(B).to_onnx(dtype={"x": float})
    with pytest.raises(ValueError, match="'x' holds numbers"):
        reading(Bins([1])).to_onnx(dtype=str)


@functools.cache
def learned(handle_unknown="error"):
    rng = np.random.default_rng(0)
    y = rng.random(120) < 0.5
    X = pd.DataFrame(
        {
            "town": np.where(y ^ (rng.random(120) < 0.2), "Ayr", "Wick"),
            "count": 2 * rng.binomial(2, 0.2 + 0.6 * y),
            "flag": y ^ (rng.random(120) < 0.2),
            "id": [f"row {i}" for i in range(120)],
        }
    )
    options = {"n_draws": 0, "generative_weight": 1.0, "handle_unknown": handle_unknown}
    return ACClassifier(structure="tree", **options).fit(X, y), X


@pytest.mark.filterwarnings("ignore:.*id")
def test_unseen_categories_are_marked_unless_the_classifier_ignores_them():
    classifier, X = learned()
    X = X[:5].assign(
        town=["Oban", "None", "ayr", "", "nan"], count=[0, 2, 1.2, 9, np.nan], id="new"
    )
    odd = X.assign(flag=[1, 0, 2, np.nan, 1])
    assert_marked(assert_same(classifier, X[2:])(odd), [0, 1, 2])
    lenient, _ = learned("ignore")
    assert_same(lenient, odd)
    assert_marked(serve(lenient.to_onnx(complete=["town"]))(X), [0, 1, 3, 4])


def test_identifiers_are_no_gaps_when_all_columns_are_promised():
    classifier, X = learned()
    X = X[:3].assign(id=["new", "", "row 2"], town=["Ayr", "Wick", ""])
    assert_marked(assert_same(classifier, X[:2], complete=True)(X), [2])


def test_codes_too_long_for_floats_come_as_text():
    codes = [2**60 + 1, 2**60 + 2, 2**60 + 3]
    assert assert_read_alike(reading(codes[:2]), codes) == [2]
    with pytest.raises(ValueError, match="must come as text"):
        reading(codes).to_onnx(dtype={"x": np.int64})


def test_labels_that_are_no_numbers_are_text():
    y = pd.cut([1, 2, 8, 9], [0, 5, 10])
    X = pd.DataFrame({"x": ["a", "a", "b", "b"]})
    classifier = ACClassifier(structure="tree", n_draws=0, generative_weight=1.0).fit(X, y)
    assert serve(classifier.to_onnx())(X)[0].tolist() == ["(0, 5]"] * 2 + ["(5, 10]"] * 2


@pytest.mark.parametrize("name", ["town", "count"])
def test_inputs_of_unequal_length_are_an_error(name):
    classifier, X = learned()
    graph = classifier.to_onnx()
    short, long = as_inputs(graph, X[:2]), as_inputs(graph, X[:3])
    alike = {key: cells for key, cells in long.items() if cells.dtype == long[name].dtype}
    with pytest.raises(Exception, match="ONNXRuntimeError"):
        session_of(graph).run(None, short | alike)


def test_unknown_states_are_gaps_if_the_classifier_ignores_them():
    network = reading(B).network
    X, y = pd.DataFrame({"x": ["no", "yes", "maybe", "yes"]}), ["no", "yes", "no", "yes"]
    classifier = ACClassifier(network, "y", handle_unknown="ignore", n_draws=0).fit(X, y)
    assert_same(classifier, X)


def test_soft_evidence_is_read_and_checked():
    X = pd.DataFrame(
        {"p": [0.9, 0.2, np.nan, 0, -1, 0, np.nan], "q": [0.1, 0.5, np.nan, 1, 1, 0, 1]}
    )
    soft = {"soft_probabilities": {"x": {"no": "p", "yes": "q"}}, "n_draws": 0}
    classifier = ACClassifier(reading(B).network, "y", **soft).fit(X[:4], ["no", "yes"] * 2)
    assert_marked(assert_same(classifier, X[:4])(X), [4, 5, 6])


def test_a_row_that_leaves_a_decision_open_is_marked():
    table = [[[0.9, 0.1], [0.3, 0.7]], [[0.6, 0.4], [0.5, 0.5]]]
    nodes = [
        Node("y", B, [], [0.4, 0.6]),
        Node("act", B, [], Decision()),
        Node("x", B, ["act", "y"], table),
    ]
    X = pd.DataFrame({"act": ["yes", "", ""], "x": ["no", "", "no"]})
    assert_marked(assert_same(as_fitted(Network(nodes), list(X), "y"), X[:2])(X), [2])


@pytest.mark.parametrize("name", ["_1", "__2", "größe (m²)", 'a "b"/c:0', "n"])
def test_any_name_can_be_an_input(name):
    classifier = reading(B, name)
    assert [x.name for x in classifier.to_onnx().graph.input] == [name]
    assert_same(classifier, pd.DataFrame({name: B}))


def test_a_column_named_like_an_output_asks_for_other_names():
    with pytest.raises(ValueError, match=r"\['label'\] would be both.*outputs="):
        reading(B, "label").to_onnx()
    assert_same(reading(B, "label"), pd.DataFrame({"label": B}), outputs=["class", "chances"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"complete": ["X"]}, r"'X', which is no column.*\['x'\]"),
        ({"dtype": {"z": float}}, "'z', which is no column"),
        ({"dtype": np.float16}, "dtype must be"),
        ({"outputs": ["a", "a"]}, "a name of its own"),
        ({"return_std": True}, "for a regressor"),
    ],
)
def test_wrong_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        reading(B).to_onnx(**options)


def test_exporting_needs_a_fit_and_the_extra(monkeypatch):
    with pytest.raises(NotFittedError):
        ACClassifier().to_onnx()
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match=r"skbk\[onnx\]"):
        reading(B).to_onnx()


def test_booleans_are_refused_for_other_numbers():
    with pytest.raises(ValueError, match=r"'x' has the states .* cannot come as booleans"):
        reading([2007, 2008]).to_onnx(dtype={"x": bool})


@pytest.mark.filterwarnings("error")
def test_export_warns_if_rare_categories_will_leave_many_rows_unanswered():
    usual = ["Ayr", "Wick"] * 20
    y = np.array(usual) == "Ayr"
    ACClassifier().fit(pd.DataFrame({"town": usual}), y).to_onnx()
    X = pd.DataFrame({"town": [*usual[:36], "Oban", "Perth", "Troon", "Nairn"]})
    ACClassifier(handle_unknown="ignore").fit(X, y).to_onnx()
    with pytest.warns(UserWarning, match=r"\['town'\] may hold rare .* 12% of the rows"):
        ACClassifier().fit(X, y).to_onnx()
