"""The check of signs, Us and peaks, and of regressions that read their parents from the rows."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from skbk import ACClassifier, ACRegressor, Additive, Logistic, Network, Never, Node
from skbk.inspection import check_knowledge
from tests.inspection.cases import TWO
from tests.oracle import with_gaps

GRADES = ["high", "medium", "low"]
PARENTS = ["rises", "bends", "grade", "idle"]
RIGHT = {"increasing": ["rises", "grade"], "decreasing": "idle", "u_shaped": "bends"}


def patients(n_rows=1000, seed=0, cuts=(0,)):
    rng = np.random.default_rng(seed)
    rises, bends, idle = rng.normal(size=(3, n_rows))
    grade = rng.integers(3, size=n_rows)
    score = rises + 1.5 * np.abs(bends) - 0.8 * grade + rng.logistic(size=n_rows)
    y = np.digitize(score, cuts)
    X = {"rises": np.exp(rises), "bends": bends, "grade": np.take(GRADES, grade)}
    sensor = np.take(TWO, (y > 0) ^ (rng.random(n_rows) < 0.1))
    return pd.DataFrame(X | {"idle": idle + rises, "y": y, "sensor": sensor})


def network(states=(0, 1), **claims):
    roots = [Node(name, GRADES if name == "grade" else float) for name in PARENTS]
    sensor = [[0.9, 0.1] if state == 0 else [0.1, 0.9] for state in states]
    y = Node("y", states, PARENTS, Additive(**claims))
    return Network([*roots, y, Node("sensor", TWO, ["y"], sensor, fixed=True)])


@pytest.mark.parametrize(
    ("claim", "parent", "relation"),
    [
        ("decreasing", "rises", "<="),
        ("decreasing", "grade", "<="),
        ("increasing", "bends", ">="),
        ("peaked", "bends", None),
    ],
)
@pytest.mark.parametrize("rows", ["complete", "gaps", "hidden", "ordinal"])
def test_a_wrong_claim_is_named_by_its_parent(claim, parent, relation, rows):
    X = patients(1500, cuts=(0, 1.5) if rows == "ordinal" else (0,))
    X = {"gaps": with_gaps(X, 0.1, 0), "hidden": X.drop(columns="y")}.get(rows, X)
    stated = network((2, 1, 0) if rows == "ordinal" else (0, 1), u_shaped="idle", **{claim: parent})
    report = check_knowledge(stated, X, n_init=1)
    assert report.contradicted == [f"{parent} -> y"]
    found = report.claims.loc[f"{parent} -> y"]
    assert found["kind"] == claim and f"odds ratio for {parent}" in str(report)
    assert found["relation"] == ("<=" if found["estimated"] > 1 else ">=")
    assert relation in (None, found["relation"])


@pytest.mark.parametrize("n_rows", [15, 2000])
@pytest.mark.parametrize("pairs", [[], [("rises", "grade")]])
def test_right_claims_pass(n_rows, pairs):
    report = check_knowledge(network(**RIGHT, interactions=pairs), patients(n_rows, 1))
    assert {f"{name} -> y" for name in PARENTS} <= set(report.claims.index)
    assert not report.contradicted


def test_a_constraint_is_divided_out():
    X = patients().query("grade != 'high' or y == 0")
    stated = network(**RIGHT).constrain(Never(grade="high", y=1))
    assert not check_knowledge(stated, X).contradicted


def test_p_values_of_signs_without_an_effect_are_not_too_small():
    rng, found = np.random.default_rng(0), []
    for _ in range(6):
        X = rng.normal(size=(300, 10)) + rng.normal(size=(300, 1))
        y = rng.random(300) < expit(X[:, 0])
        report = check_knowledge(ACClassifier(monotonic_cst=[0] + [-1] * 9), X, y)
        found += [*np.exp(-report.claims.query("kind == 'decreasing'")["log_evidence"])]
    assert len(found) == 54 and np.mean(np.array(found) < 0.1) <= 0.15


def test_a_jump_is_no_evidence_against_its_sign():
    rng = np.random.default_rng(0)
    x = rng.random((10_000, 1))
    y = rng.random(10_000) < np.where(x[:, 0] > 0.42, 0.85, 0.15)
    assert (
        check_knowledge(ACClassifier(monotonic_cst=[1]), x, y).claims["p_value"]["x0 -> target"]
        > 0.05
    )


def test_claims_that_the_rows_cannot_test_are_listed():
    report = check_knowledge(network(**RIGHT), patients(50).assign(idle=1.0))
    assert report.untested == ["idle -> y"] and "too few values" in str(report)
    report = check_knowledge(network(**RIGHT), patients(50).assign(idle=np.nan))
    assert {f"{name} -> y" for name in PARENTS} <= set(report.untested)
    report = check_knowledge(network(**RIGHT), patients(50)[PARENTS])
    assert {f"{name} -> y" for name in PARENTS} <= set(report.untested)


def test_a_classifier_is_checked_and_left_as_it_is():
    data = patients()
    X, y = (
        data[PARENTS].assign(id=[f"p{i}" for i in data.index]),
        data["y"].map(dict(enumerate(TWO))),
    )
    classifier = ACClassifier(monotonic_cst={"rises": -1, "idle": 1}, class_weight="balanced")
    assert check_knowledge(classifier, X, y).contradicted == ["rises -> y"]
    assert not hasattr(classifier, "network_")
    stated = ACClassifier(network(decreasing="rises"), "y")
    assert check_knowledge(stated, data[PARENTS], data["y"]).contradicted == ["rises -> y"]


def related_columns(n_rows=600):
    """Skewed numbers, flags, counts and texts with one cause, and a score that they raise."""
    rng = np.random.default_rng(0)
    cause, *noise = rng.normal(size=(4, n_rows))
    X = pd.DataFrame({"size": np.exp(cause + noise[0] / 2), "flag": (cause + noise[1] > 1.5) * 1.0})
    X["count"] = rng.poisson(np.exp(cause / 2)) * 1.0
    X["site"], X["ward"] = (np.where(cause + k * noise[2] > 0, "a", "b") for k in (0, 0.3))
    return X, (np.log(X["size"]) + X["flag"] + rng.logistic(size=n_rows)).to_numpy()


@pytest.mark.parametrize("empty", [0, 0.1])
@pytest.mark.parametrize("estimator", [ACClassifier, ACRegressor])
def test_signs_claim_nothing_about_how_the_columns_go_together(estimator, empty):
    X, score = related_columns()
    X = X.mask(np.random.default_rng(1).random(X.shape) < empty)
    y = score > 0 if estimator is ACClassifier else score
    report = check_knowledge(estimator(monotonic_cst={"size": 1, "flag": 1}), X, y)
    assert set(report.claims.index) - {"target"} == {"size -> target", "flag -> target"}
    assert report.contradicted == [] and report.missing_edges.empty and report.skipped.empty
    report = check_knowledge(estimator(monotonic_cst={"size": -1, "flag": 1}), X, y)
    assert report.contradicted == ["size -> target"]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("constant", [False, True])
def test_a_pair_with_empty_corners_does_not_hide_a_reversed_sign(constant):
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, 300))
    X = pd.DataFrame({"a": a, "b": 1.0 if constant else a + b / 2, "y": 1000 * (a + noise)})
    for claim, wrong in ("increasing", []), ("decreasing", ["a -> y"]):
        knowledge = Additive(**{claim: "a"}, interactions=[("a", "b")])
        nodes = [Node("a", float), Node("b", float), Node("y", float, ["a", "b"], knowledge)]
        assert check_knowledge(Network(nodes), X).contradicted == wrong


def test_attached_columns_make_no_claims():
    X, score = related_columns(1500)
    stated = Network([Node("y", TWO, [], [0.9, 0.1], fixed=True)])
    classifier = ACClassifier(stated, "y", attach_columns=True)
    report = check_knowledge(classifier, X, np.where(score > 0, *TWO))
    assert list(report.claims.index) == report.contradicted == ["y"]


@pytest.mark.parametrize(
    ("subject", "y", "message"),
    [
        (ACClassifier(), [0, 1], "no knowledge"),
        (ACClassifier(monotonic_cst=[1]), None, "Pass the labels"),
        (network(), [0, 1], "has no target"),
    ],
)
def test_labels_go_with_a_classifier(subject, y, message):
    with pytest.raises(ValueError, match=message):
        check_knowledge(subject, {"rises": [0.5, 1.5]}, y)


def flags(knowledge, n_flags, linked):
    names = [f"f{i}" for i in range(n_flags)]
    roots = [Node(name, TWO, [], [0.6, 0.4], fixed=True) for name in names]
    if linked:
        roots[1] = Node("f1", TWO, ["f0"], [[0.8, 0.2], [0.3, 0.7]], fixed=True)
    return Network([*roots, Node("x", float), Node("y", TWO, [*names, "x"], knowledge)])


@pytest.mark.parametrize(
    ("n_flags", "linked", "gaps"),
    [(5, False, 0), (6, False, 0.2), (6, True, 0), (6, True, 0.2), (24, True, 0.03)],
)
def test_flags_are_tested_at_any_width(n_flags, linked, gaps):
    rng, slopes = np.random.default_rng(0), [-1.2, 1.2, *[0] * (n_flags - 2), 0.5]
    truth = flags(Logistic(slopes, 0, moments={"x": (0, 1)}), n_flags, linked)
    X = pd.DataFrame(rng.random((1000, n_flags)) < 0.4).add_prefix("f")
    if linked:
        X["f1"] = rng.random(1000) < np.where(X["f0"], 0.7, 0.2)
    X["x"] = rng.normal(size=1000)
    X["y"] = rng.random(1000) < expit(X.astype(float) @ slopes)
    X = with_gaps(X.drop(columns="x").map(TWO.__getitem__), gaps, 0).assign(x=X["x"])
    assert not check_knowledge(truth, X).contradicted
    for wrong, estimate in ((Logistic(increasing=["f0", "f1"]), -1.2), (Logistic({"f1": 0}), 1.2)):
        report = check_knowledge(flags(wrong, n_flags, linked), X)
        assert report.contradicted == ["y"]
        assert report.claims.loc["y", "estimated"] == pytest.approx(estimate, abs=0.4)
