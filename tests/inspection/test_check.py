"""The check of knowledge against data."""

import itertools

import numpy as np
import pandas as pd
import polars as pl
import pytest

from skbk import (
    Entries,
    Function,
    Gaussian,
    Logistic,
    Monotone,
    Network,
    Never,
    Node,
    NoisyOR,
    Table,
)
from skbk._inference.evidence import Evidence
from skbk.inspection import check_knowledge, log_likelihood, sample
from skbk.inspection._audit import Audit, claims, verdicts
from tests import oracle
from tests.inspection.cases import FLU, TWO, mixed_network
from tests.networks import public_network

COINS = [Node(name, TWO, [], [0.5, 0.5]) for name in "ab"]
SENSOR = [[0.9, 0.1], [0.2, 0.8]]


def changed(network, name, knowledge, fixed=True):
    return network.with_nodes(network[name].replace(knowledge=knowledge, fixed=fixed))


@pytest.mark.parametrize("name", ["HREKG", "LVEDVOLUME", "HYPOVOLEMIA"])
def test_a_corrupted_table_of_alarm_is_the_only_one_contradicted(name):
    truth = public_network("alarm").fix()
    leaves = [n for n in truth.names if all(n not in node.parents for node in truth)]
    X = oracle.with_gaps(oracle.ancestral(truth, 500, 0)[leaves], 0.2, 0)
    wrong = changed(truth, name, Table(np.roll(truth.table(name), 1, axis=-1)))
    assert check_knowledge(wrong, X).contradicted == [name]


@pytest.mark.parametrize("seed", range(4))
def test_true_knowledge_of_every_kind_is_not_contradicted(seed):
    network = mixed_network(seed)
    X = sample(network, 300, random_state=seed).drop(columns=["v0", "or"])
    X = oracle.with_gaps(X, 0.2, seed).assign(dose=X["dose"])
    report = check_knowledge(network, X)
    assert len(report.claims) >= 10
    assert not report.contradicted


@pytest.mark.parametrize("constraints", [[], [Never(a="yes", b="no")]])
def test_e_values_average_one_over_all_data_sets(constraints):
    nodes = [Node("a", TWO, [], [0.3, 0.7]), Node("b", TWO, ["a"], SENSOR)]
    network = Network(nodes, constraints=constraints).fix()
    shares, mean = np.exp(log_likelihood(network, {"b": TWO}).to_numpy()), 0
    for codes in itertools.product([0, 1], repeat=4):
        evidence = Evidence.of_codes(["b"], np.array([codes]))
        audit = Audit(network, evidence, evidence.take(slice(0)), network.names)
        contradicted, others = audit.judge(0.05)
        found = sorted(contradicted + others, key=lambda verdict: verdict.claim)
        mean += shares[list(codes)].prod() * np.exp([verdict.log_e for verdict in found])
    np.testing.assert_allclose(mean, np.ones(2 + len(constraints)), atol=1e-4)


def test_the_entry_at_fault_comes_with_its_frequency():
    rows = [("no", "no")] * 32 + [("no", "yes")] * 48 + [("yes", "no")] * 8 + [("yes", "yes")] * 12
    report = check_knowledge(FLU, pd.DataFrame(rows, columns=["flu", "cough"]))
    worst = report.claims.iloc[0]
    assert report.contradicted == ["cough"]
    assert worst["entry"] == "P(cough='yes' | flu='no')"
    assert list(worst[["stated", "estimated", "n_rows"]]) == pytest.approx([0.2, 0.6, 80])
    assert worst["p_value"] < 1e-6
    assert report.untested == ["test"]


@pytest.mark.parametrize("fixed", [True, False])
def test_a_zero_is_blamed_for_the_rows_that_it_rules_out(fixed):
    X = sample(FLU, 100, random_state=0).set_axis([f"r{i}" for i in range(100)])
    X.loc[["r3", "r7"], ["flu", "test"]] = "no", "+"
    report = check_knowledge(changed(FLU, "test", FLU["test"].knowledge, fixed), X)
    worst = report.claims.iloc[0]
    assert report.contradicted == ["test"]
    assert worst["kind"] == ("fixed table" if fixed else "zeros")
    assert worst["impossible_rows"] == list(report.impossible_rows) == ["r3", "r7"]
    assert (worst["entry"], worst["stated"], worst["p_value"]) == ("P(test='+' | flu='no')", 0, 0)
    assert "rules out 2 rows: ['r3', 'r7']" in str(report)


def test_impossible_rows_are_found_outside_the_sample():
    X = sample(FLU, 2000, random_state=0)
    X.loc[5, ["flu", "test"]] = "no", "+"
    report = check_knowledge(FLU, X, max_rows=20)
    assert (report.contradicted, report.n_tested) == (["test"], 20)
    assert report.claims.loc["test", "impossible_rows"] == [5]


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, dict])
def test_all_rows_may_be_impossible_and_break_two_claims(frame):
    network = FLU.forget("flu").constrain(Never(test="+", cough="no"))
    X = frame({"flu": ["no"] * 3, "test": ["+"] * 3, "cough": ["no"] * 3})
    report = check_knowledge(network, X)
    assert set(report.contradicted) == {"test", "never test='+' and cough='no'"}
    assert list(report.impossible_rows) == [0, 1, 2]


def test_a_constraint_on_hidden_variables_is_contradicted_without_impossible_rows():
    truth = Network([*COINS, Node("x", TWO, ["a"], SENSOR), Node("y", TWO, ["b"], SENSOR)]).fix()
    X = sample(truth, 1000, random_state=0)[["x", "y"]]
    report = check_knowledge(truth.constrain(Never(a="yes", b="yes")), X)
    assert report.contradicted == ["never a='yes' and b='yes'"]
    assert report.claims.iloc[0]["entry"] == "P(a='yes', b='yes')"
    assert report.claims.iloc[0]["estimated"] == pytest.approx(0.25, abs=0.05)
    assert not len(report.impossible_rows)
    assert "suspect" in str(report)


def test_a_table_under_a_constraint_is_estimated_before_the_constraint():
    truth = Network(COINS, constraints=[Never(a="yes", b="yes")]).fix()
    report = check_knowledge(
        changed(truth, "a", Table([0.9, 0.1])), sample(truth, 900, random_state=0)
    )
    assert report.contradicted == ["a"]
    assert report.claims.loc["a", "estimated"] == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("affordable", [True, False])
def test_a_hidden_function_is_blamed_if_it_can_be_doubted(affordable, monkeypatch):
    copy = Function(lambda both: both)
    nodes = [*COINS, Node("both", TWO, ["a", "b"], Function(min))]
    truth = Network([*nodes, Node("x", TWO, ["both"], copy), Node("y", TWO, ["both"], SENSOR)])
    X = sample(truth, 200, random_state=0).drop(columns="both")
    monkeypatch.setattr(claims, "_AFFORDABLE", 10**6 * affordable)
    report = check_knowledge(changed(truth.fix(), "both", Function(max)), X)
    assert report.contradicted[0] == ("both" if affordable else "x")
    assert report.untested == ([] if affordable else ["both"])


@pytest.mark.parametrize(
    "knowledge", [NoisyOR(), Monotone(), Logistic(), Entries({("yes", "yes"): [0.1, 0.9]})]
)
def test_a_kind_of_knowledge_that_cannot_fit_the_rows_is_contradicted(knowledge):
    either = [[0.9, 0.1], [0.1, 0.9], [0.1, 0.9], [0.9, 0.1]]
    truth = Network([*COINS, Node("x", TWO, ["a", "b"], either)]).fix()
    report = check_knowledge(
        changed(truth, "x", knowledge, False), sample(truth, 300, random_state=0)
    )
    assert report.contradicted == ["x"]
    assert report.claims.loc["x", "kind"] == type(knowledge).__name__


def test_a_wide_noisy_or_is_checked_cause_by_cause():
    causes = [Node(f"c{i}", TWO, [], [0.95, 0.05]) for i in range(30)]
    names, strengths = [cause.name for cause in causes], np.full(30, 0.2)
    stated = Network([*causes, Node("x", TWO, names, NoisyOR(strengths.tolist(), 0.05))]).fix()
    assert not check_knowledge(stated, sample(stated, 500, random_state=0)).contradicted
    strengths[7] = 0.99
    truth = changed(stated, "x", NoisyOR(strengths.tolist(), 0.05))
    report = check_knowledge(stated, sample(truth, 500, random_state=0))
    assert report.contradicted == ["x"]
    assert "c7='yes'" in report.claims.loc["x", "entry"]


@pytest.mark.parametrize(
    ("name", "wrong"),
    [("level", Gaussian([0, 1], 1)), ("level", Gaussian([0, 2], 3)), ("ill", Logistic([0.2], 0))],
)
def test_fixed_knowledge_about_continuous_values_is_checked(name, wrong):
    level = Node("level", float, ["a"], Gaussian([0, 2], 1))
    truth = Network([COINS[0], level, Node("ill", TWO, ["level"], Logistic([1.5], -2))]).fix()
    X = sample(truth, 300, random_state=0)
    assert not check_knowledge(truth, X).contradicted
    assert check_knowledge(changed(truth, name, wrong), X).contradicted == [name]


def test_tied_tables_are_one_claim():
    truth = Network([COINS[0], *(Node(name, TWO, ["a"], SENSOR) for name in "xyz")]).fix()
    X = sample(truth, 300, random_state=0)[[*"xyz"]]
    wrong = changed(truth.forget(*"yz"), "x", Table([[0.99, 0.01], [0.01, 0.99]])).tie(*"xyz")
    assert check_knowledge(wrong, X).contradicted == ["x, y, z"]


def test_unknown_tables_are_fitted_and_priors_are_not_accused():
    X = sample(FLU, 300, random_state=0)
    network = changed(FLU.forget("flu"), "cough", Table([[0.01, 0.99], [0.99, 0.01]]), fixed=False)
    report = check_knowledge(network, X)
    assert (list(report.claims.index), report.contradicted) == (["test"], [])
    assert report.priors == ["cough"]
    assert "network.fix()" in str(report)
    assert check_knowledge(network.fix(), X).contradicted == ["cough"]
    assert check_knowledge(Network.from_edges([("flu", "test")]), X[["flu", "test"]]).claims.empty


def test_memory_is_bounded_by_testing_fewer_rows(monkeypatch):
    monkeypatch.setattr(verdicts, "_MAX_USAGE", 300)
    report = check_knowledge(FLU, sample(FLU, 1000, random_state=0))
    assert 50 < report.n_tested <= 100
    assert f"{report.n_tested} of 1,000 rows" in str(report)


def test_settings_say_how_to_read_the_rows():
    X = sample(FLU, 50, random_state=0).to_numpy()
    X[0, 0] = "maybe"
    with pytest.raises(ValueError, match="'maybe'"):
        check_knowledge(FLU, X, features=FLU.names)
    assert check_knowledge(FLU, X, features=FLU.names, handle_unknown="ignore").n_tested == 50
    with pytest.raises(ValueError, match=r"closest names are \['cough'\]"):
        check_knowledge(FLU, {"coughs": ["no"]})
    with pytest.raises(ValueError, match="alpha"):
        check_knowledge(FLU, X, alpha=0)
