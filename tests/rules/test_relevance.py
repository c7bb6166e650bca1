"""Choosing rules from a network."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression

from skbk import Network, Never, Node, RelevanceRuleAppender, Rule
from skbk.datasets import make_student, make_ten_nodes, student_network
from tests.networks import public_network

TABLE = [[0.9, 0.1], [0.3, 0.7]]
X = pd.DataFrame({"x": [0, 1]})


def binary(name, *parents, known=True):
    table = np.resize(TABLE, (2,) * (len(parents) + 1)) if known else None
    return Node(name, [0, 1], parents, table)


def test_each_variable_is_kept_or_dropped_with_its_reason():
    network = Network([
        binary("x"),
        binary("cause", "x"),
        binary("aside", "x"),
        binary("secret", "x", known=False),
        binary("beyond", "secret"),
        binary("root"),
        binary("y", "cause", "beyond", "root"),
        binary("effect", "y"),
    ])  # fmt: skip
    appender = RelevanceRuleAppender(network=network, target="y").fit(X)
    assert list(appender.kept_) == ["cause"]
    assert "d-connected" in appender.kept_["cause"]
    reasons = {
        "x": "column of X",
        "aside": "d-separated",
        "secret": "table is not known",
        "beyond": "needs ['secret']",
        "root": "same for every row",
        "y": "is the target",
        "effect": "needs the target",
    }
    assert appender.dropped_.keys() == reasons.keys()
    assert all(reason in appender.dropped_[name] for name, reason in reasons.items())
    assert_allclose(appender.transform(X)[:, 1:], TABLE)


def test_an_observed_collider_or_a_constraint_makes_a_variable_relevant():
    network = Network([binary("x"), binary("s", "x"), binary("y"), binary("both", "s", "y")])
    appender = RelevanceRuleAppender(network=network, target="y")
    with pytest.warns(UserWarning, match="No variable is appended"):
        assert not appender.fit(X).kept_
    assert list(appender.fit(X.assign(both=1)).kept_) == ["s"]
    assert list(appender.set_params(network=network.constrain(Never(s=1, y=1))).fit(X).kept_) == [
        "s"
    ]


def test_an_irrelevant_parent_is_summed_over_but_not_appended():
    nodes = [binary("x"), binary("h"), binary("p", "x"), binary("s", "h", "p"), binary("y", "h")]
    appender = RelevanceRuleAppender(network=Network(nodes), target="y").fit(X)
    assert list(appender.kept_) == ["s"]
    assert_allclose(appender.transform(X)[:, 1:], np.array(TABLE) @ TABLE)


@pytest.mark.filterwarnings("ignore:BIF keeps")
def test_the_student_network_in_every_form(tmp_path):
    network = student_network()
    network.write(tmp_path / "student.bif")
    X, _ = make_student(20, as_frame=True, random_state=0)
    grade = network.table("grade")[X.intelligence, X.difficulty]
    expected = np.c_[X, grade, network.table("sat")[X.intelligence]]
    for form in (network, network.to_pgmpy(), tmp_path / "student.bif"):
        out = RelevanceRuleAppender(network=form, target="letter").fit_transform(X)
        assert_allclose(out, expected)
    out = RelevanceRuleAppender(network=network, target="letter").fit_transform(X.to_numpy())
    assert_allclose(out, expected)


@pytest.mark.parametrize("graph", [list, nx.DiGraph])
def test_a_bare_graph_sifts_the_rules_that_are_given(graph):
    edges = [("x", "s"), ("s", "y"), ("x", "aside"), ("x", "unknown"), ("unknown", "y")]
    rules = [Rule("s", ["x"], np.exp), Rule("aside", ["x"], LogisticRegression())]
    appender = RelevanceRuleAppender(rules, network=graph(edges), target="y").fit(X)
    assert list(appender.get_feature_names_out()) == ["x", "s"]
    assert appender.dropped_.keys() == {"x", "aside", "unknown", "y"}


def test_alarm_agrees_with_pgmpy():
    from pgmpy.inference import VariableElimination

    network = public_network("alarm")
    row = {name: network[name].states[-1] for name in ("INTUBATION", "MINVOLSET", "HYPOVOLEMIA")}
    appender = RelevanceRuleAppender(network=network, target="BP").set_output(transform="pandas")
    out = appender.fit_transform(pd.DataFrame([row]))
    model = network.to_pgmpy()
    trails = model.active_trail_nodes("BP", observed=list(row))["BP"]
    assert {"CO", "VENTLUNG", "HR"} <= appender.kept_.keys() <= trails
    for name in appender.kept_:
        expected = VariableElimination(model).query([name], row, show_progress=False).values
        assert_allclose(out[[f"{name}_{s}" for s in network[name].states]], [expected], atol=1e-7)


def test_the_mean_helps_more_than_a_sample_on_twenty_rows_of_ten_nodes():
    def x6(x4, x5, rng):
        return rng.random(len(x4)) - ((x4 + x5) / 2 <= 0.1)

    X, y = make_ten_nodes(3000, random_state=0)

    def error(**params):
        out = RelevanceRuleAppender(random_state=0, **params).fit_transform(X)
        folds = np.arange(400).reshape(20, 20)
        models = (LogisticRegression().fit(out[rows], y[rows]) for rows in folds)
        return np.mean([1 - model.score(out[400:], y[400:]) for model in models])

    rules = [Rule("x6", [0, 1], x6)]
    assert error(rules=rules) < error(rules=rules, output="sample") < error()


@pytest.mark.parametrize(
    ("target", "table", "message"),
    [
        (None, X, "target must name"),
        ("Y", X, r"closest names are \['y'\]"),
        ("y", X.assign(y=0), "target 'y' is a column"),
        ("y", X.assign(S=0), "spells it 's'"),
        ("y", X.rename(columns={"x": "other"}), "No column of X is a variable"),
        ("y", X.to_numpy(), "set_output"),
    ],
)
def test_faulty_columns_and_targets(target, table, message):
    network = Network([binary("x"), binary("s", "x"), binary("y", "s")])
    with pytest.raises(ValueError, match=message):
        RelevanceRuleAppender(network=network, target=target).fit(table)
