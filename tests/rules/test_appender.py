"""The appender as a scikit-learn transformer, on tables and rules as users write them."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks

from skbk import Bins, Network, Node, NoisyOR, RelevanceRuleAppender, Rule

ROWS = {"wet": [0.1, 0.9], "dry": [0.8, 0.2]}
SLIP = Node("slip", ["no", "yes"], ["road"], ROWS)
CELLS = {"road": [" DRY", "wet", None, "wet", "", "wet"], "speed": [1, 2, 3, 4, 5, None]}
SLIPS = [0.2, 0.9, 0.725, 0.9, 0.725, 0.9]
X = pd.DataFrame(CELLS)


def framed(rules, **params):
    return RelevanceRuleAppender(rules, **params).set_output(transform="pandas")


class Noisy:
    """A sampler whose repr, and so its tests' names, is the same in every process."""

    def __call__(self, a, rng):
        return rng.normal(a)

    def __repr__(self):
        return "noisy"


noisy = Noisy()


def expected_failures(appender):
    checks = ["check_methods_subset_invariance", "check_methods_sample_order_invariance"]
    return (
        dict.fromkeys(checks, "Each row gets its own draw.") if appender.output == "sample" else {}
    )


@estimator_checks.parametrize_with_checks(
    [
        RelevanceRuleAppender([Rule("s", [0], noisy), Rule("t", ["s"], np.tanh)], n_draws=8),
        RelevanceRuleAppender([Rule("s", [0], noisy)], output="sample"),
    ],
    expected_failed_checks=expected_failures,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def pgmpy_table():
    from pgmpy.factors.discrete import TabularCPD

    states = {"slip": ["no", "yes"], "road": ["wet", "dry"]}
    return TabularCPD("slip", 2, [[0.1, 0.8], [0.9, 0.2]], ["road"], [2], state_names=states)


@pytest.mark.parametrize(
    "make",
    [
        lambda: SLIP,
        lambda: [pgmpy_table()],
        lambda: [Node("road", ["dry", "wet"]), pgmpy_table()],
        lambda: [Node("road", ROWS), Node("slip", ["no", "yes"], ["road"], [*ROWS.values()])],
        lambda: [Network([Node("road", ["dry", "wet"]), SLIP])["slip"]],
        lambda: [Rule("slip", [0], Node("other", ["no", "yes"], ["street"], ROWS))],
    ],
)
def test_a_table_in_any_form_is_matched_by_name(make):
    appender = clone(framed(make())).fit(X)
    assert_allclose(pickle.loads(pickle.dumps(appender)).transform(X)["slip_yes"], SLIPS)


@pytest.mark.parametrize("container", ["default", "pandas", "polars"])
@pytest.mark.parametrize(
    "table",
    [
        X,
        X.astype({"road": "category", "speed": "Int64"}).set_axis(list("uvwxyz")),
        X.astype({"road": "string"}),
        pl.DataFrame(CELLS),
        X.to_numpy(),
        X.to_numpy().tolist(),
    ],
)
def test_any_table_gives_the_same_columns(table, container):
    rules = [SLIP, Rule("risk", ["slip", "speed"], lambda slip, speed: (slip == "yes") * speed)]
    appender = RelevanceRuleAppender(rules, features=list(CELLS)).set_output(transform=container)
    out = appender.fit_transform(table)
    names = ["road", "speed", "slip_no", "slip_yes", "risk"]
    assert list(appender.get_feature_names_out()) == names
    assert isinstance(out, np.ndarray) == (container == "default")
    if container != "default":
        assert type(out).__module__.startswith(container)
        assert list(out.columns) == names
        assert out["risk"].to_numpy().dtype == float
    cells = np.asarray(out)
    assert cells[1, 0] == "wet"
    assert_allclose(cells[:, 4].astype(float), np.multiply(SLIPS, X.speed))


def test_a_frame_with_categories_keeps_its_types_and_index():
    table = X.astype({"road": "category", "speed": "Int64"}).set_axis([5, 5, 3, 2, 1, 0])
    pd.testing.assert_frame_equal(framed(SLIP).fit_transform(table).iloc[:, :2], table)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
def test_functions_get_booleans_text_and_floats(frame):
    table = frame({"a": [True, False, None], "b": ["x", "x", "y"], "c": np.uint8([200, 0, 9])})
    rules = [
        Rule("big", ["c"], lambda c: c + c > 300),
        Rule("f", ["a", "b", "big"], lambda a, b, big: ~a & (b == "x") & ~big),
    ]
    out = framed(rules).fit_transform(table)
    assert_allclose(out[["big", "f"]].to_numpy(), [[1, 0], [0, 1], [0, np.nan]])


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas])
def test_dates_reach_functions_and_are_handed_on(convert):
    table = convert(pd.DataFrame({"day": pd.to_datetime(["1971-01-01", None]), "n": [1, 2]}))
    rule = Rule("age", ["day"], lambda day: day.astype("datetime64[Y]").astype(int))
    out = RelevanceRuleAppender(rule).fit_transform(table)
    assert out[0, 0].year == 1971
    assert_allclose(out[:, 1:].astype(float), [[1, 1], [2, np.nan]])


def test_a_function_cannot_change_X():
    table = np.ones((3, 1))
    out = RelevanceRuleAppender(Rule("f", 0, lambda a: np.add(a, 1, out=a))).fit_transform(table)
    assert_allclose(np.c_[table, out], [[1, 1, 2]] * 3)


def test_states_are_inferred_where_their_order_is_plain():
    table = pd.DataFrame({"code": [2, 0], "flag": [True, False], "word": ["b", "a"]})
    rules = [
        Node("s", [0, 1], ["code"], [[1, 0], [1, 0], [0.3, 0.7], [1, 0]]),
        Node("t", [0, 1], ["flag"], NoisyOR([0.6], leak=0)),
        Node("u", [0, 1], ["word", "code"], lambda word, code: word == "b" and code == 2),
    ]
    out = framed(rules).fit_transform(table)
    assert_allclose(out[["s_1", "t_1", "u_1"]], [[0.7, 0.6, 1], [0, 0, 0]])


@pytest.mark.parametrize("bins", [Bins([2.5]), Bins(2)])
def test_a_table_reads_a_column_through_bins(bins):
    table = pd.DataFrame({"speed": [1, 2, 3, 4, None]})
    rules = [Node("speed", bins), Node("s", [0, 1], ["speed"], [[1, 0], [0, 1]])]
    assert_allclose(framed(rules).fit_transform(table).s_1, [0, 0, 1, 1, 0.5])


def test_an_unknown_state_is_an_error_or_empty():
    icy = pd.DataFrame({"road": ["icy"], "speed": [1]})
    with pytest.raises(ValueError, match="'road' contains 'icy'"):
        framed(SLIP).fit(X).transform(icy)
    lenient = framed(SLIP, handle_unknown="ignore").fit(X)
    assert_allclose(lenient.transform(icy).slip_yes, 0.725)


def test_a_failed_fit_changes_nothing():
    appender = framed(SLIP).fit(X)
    for fit in (appender.fit, appender.fit_transform):
        with pytest.raises(ValueError, match="neither a column"):
            fit(X[["speed"]])
    assert_allclose(appender.transform(X).slip_yes, SLIPS)


@pytest.mark.parametrize(
    ("rules", "error", "message"),
    [
        (Rule("f", ["sped"], np.exp), ValueError, r"closest names are \['speed'\]"),
        (Rule("f", [2], np.exp), ValueError, "X has 2 columns"),
        (Rule("f", [1, "speed"], np.add), ValueError, "more than once"),
        (Rule("f", ["y"], np.exp), ValueError, "takes the target"),
        (Rule("f", [], np.exp), ValueError, "no inputs"),
        (Rule("f", {"road", "speed"}, np.add), TypeError, "ordered list"),
        (Rule("f", [1], Ridge), TypeError, r"such as Ridge\(\)"),
        (Rule("f", [1], StandardScaler()), TypeError, "regressor or classifier"),
        (Rule("f", [0, 1], SLIP), ValueError, "one input for each parent"),
        (Rule(np.exp, [1], "f"), TypeError, "text for name"),
        (Rule("speed", [0], Ridge()), ValueError, "take them out of X"),
        (np.exp, TypeError, "list of Rule"),
        ([SLIP, SLIP], ValueError, "Several rules"),
        ([SLIP, Rule("slip_no", [1], np.exp)], ValueError, "several columns"),
        ([Rule("f", ["g"], np.exp), Rule("g", ["f"], np.exp)], ValueError, "cycle"),
        (Node("s", [0, 1], ["road"]), ValueError, "not all given"),
        (Node("s", [0, 1], ["road"], [[1, 0], [0, 1]]), ValueError, "which of its rows"),
        ([Node("road", ["wet", "dry", "icy"]), SLIP], ValueError, "same states in both"),
    ],
)
def test_faulty_rules(rules, error, message):
    with pytest.raises(error, match=message):
        RelevanceRuleAppender(rules, target="y").fit(X)


def test_names_never_match_the_columns_of_an_array_by_accident():
    with pytest.raises(ValueError, match="X has no column names"):
        RelevanceRuleAppender(Rule("f", ["x1"], np.exp)).fit(np.ones((2, 3)))


@pytest.mark.parametrize(
    "params",
    [{"output": "mode"}, {"n_draws": 0}, {"cv": 1}, {"handle_unknown": 1}, {"features": ["a"]}],
)
def test_faulty_parameters(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        RelevanceRuleAppender(**params).fit(np.ones((2, 3)))
