"""Parameters by name, and tables as frames."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import beta

from skbk import ACClassifier, Entries, Gaussian, Logistic, Monotone, Network, Node, NoisyOR
from skbk.inspection import posterior, summary, table

TWO, SITES = ["no", "yes"], ["north", "south", "east"]
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def fit(*nodes, n_draws=0, ties=()):
    """Fit on rows in which no site is "east" and "flat" never varies."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"site": rng.choice(SITES[:2], 40), "age": rng.normal(50, 9, 40), "flat": 3.0})
    X = X.assign(a=rng.choice(TWO, 40), b=rng.choice(TWO, 40))
    network, y = Network([Node("site", SITES), *nodes], ties=ties), rng.choice(TWO, 40)
    X = X[[name for name in X if name in network]]
    options = {"alpha": 1, "generative_weight": 1, "sharpness": 1, "random_state": 0}
    return ACClassifier(network, "y", n_draws=n_draws, **options).fit(X, y), X, y


def test_a_counted_table_has_the_interval_of_its_beta_distribution():
    classifier, X, y = fit(Node("y", TWO, ["site"]), n_draws=1000)
    found, frame = summary(classifier, level=0.8).loc["y"], table(classifier, "y", level=0.8)
    for site in SITES:
        counts = [np.sum((X["site"] == site) & (y == state)) + 1 for state in ("yes", "no")]
        row = found.loc[f"P(y='yes' | site={site!r})"]
        assert_allclose([row["low"], row["high"]], beta(*counts).interval(0.8), atol=0.04)
        assert row["informed"] == (site != "east")
        assert frame.loc[site].xs("yes", level="y").tolist() == [row.estimate, row.low, row.high]


def test_priors_and_marks_of_every_kind():
    classifier, *_ = fit(
        Node("y", TWO, ["site"], Entries(fixed={"north": [0.7, 0.3]}, high={"south": [1, 0.6]})),
        Node("a", TWO, ["y"], Monotone(increasing="y")),
        Node(
            "b", TWO, ["y", "site"], NoisyOR({"y": 0.4}, absent={"site": "north"}, fix_given=True)
        ),
        Node("age", float, ["site"], Gaussian(45)),
        Node("unseen", TWO, ["y"], [[0.9, 0.1], [0, 1]]),
        Node("known", TWO, ["y"], [[0.9, 0.1], [0.2, 0.8]], fixed=True),
    )
    found = summary(classifier).droplevel("variable")
    expected = {
        "P(y='yes' | site='north')": (0.3, True, False, ""),
        "P(y='yes' | site='south')": (-1, False, True, "0 to 0.6"),
        "P(a='yes' | y='yes')": (-1, False, True, "a rises with y"),
        "P(b='yes' | no cause)": (-1, False, True, ""),
        "P(b='yes' | y='yes' alone)": (0.4, True, False, ""),
        "P(b='yes' | site='south' alone)": (-1, False, True, ""),
        "P(b='yes' | site='east' alone)": (-1, False, False, ""),
        "mean(age | site='south')": (45, False, True, ""),
        "sd(age | site='east')": (-1, False, False, ""),
        "P(unseen='yes' | y='no')": (0.1, False, False, ""),
        "P(known='yes' | y='yes')": (0.8, True, False, ""),
    }
    marks = found[["prior", "fixed", "informed", "claim"]].fillna({"prior": -1}).round(9)
    assert {name: tuple(marks.loc[name]) for name in expected} == expected
    assert {"P(unseen='yes' | y='yes')", "P(b='yes' | y='no' alone)"}.isdisjoint(found.index)
    assert found.loc["P(a='yes' | y='no')", "estimate"] == classifier.network_.table("a")[0, 1]
    assert "low" not in found
    for ask in (summary, table):
        with pytest.raises(ValueError, match="n_draws"):
            ask(classifier, "y", level=0.9)


@pytest.mark.parametrize("numeric", [[], ["age", "flat"]])
def test_odds_ratios_are_those_of_the_predictions_of_each_draw(numeric):
    risk = Node("y", TWO, ["a", "site", *numeric], Logistic({"a": 0.5}, increasing="a"))
    classifier, *_ = fit(Node("a", TWO), *(Node(n, float) for n in numeric), risk, n_draws=20)
    found = summary(classifier, "y").loc["y"]
    base = {"a": "no", "site": "north"} | dict.fromkeys(numeric, 3.0)
    changes = {"a: 'yes' vs 'no'": {"a": "yes"}, "site: 'south' vs 'north'": {"site": "south"}}
    changes |= {"age, per unit": {"age": 4.0}} if numeric else {}
    rows = pd.DataFrame([base, *(base | change for change in changes.values())])

    def ratios(model):
        odds = posterior(model, rows, "y").eval("yes / no").to_numpy()
        return odds[1:] / odds[0]

    drawn = [ratios(classifier.model_.drawn(i)) for i in range(20)]
    expected = [ratios(classifier), *np.quantile(drawn, [0.05, 0.95], axis=0, method="weibull")]
    assert_allclose(found.loc[list(changes), ["estimate", "low", "high"]].T, expected)
    assert found.loc["a: 'yes' vs 'no'", "prior"] == pytest.approx(np.exp(0.5))
    uninformed = ["site: 'east' vs 'north'", *["flat, per unit"] * bool(numeric)]
    assert found.index[~found["informed"]].tolist() == uninformed


def test_odds_ratios_name_their_direction_and_their_classes():
    network = Network(
        [
            Node("a", ["yes", "no"], [], [0.5, 0.5]),
            Node("ill", ["yes", "no"], ["a"], Logistic([1], -2)),
            Node("grade", [1, 2, 3], ["a"], Logistic([1], [2, 0], ordinal=True)),
            Node(
                "kind",
                list("pqr"),
                ["a"],
                Logistic({"a": {"no": [0] * 3, "yes": [1, 2, 4]}}, [1] * 3),
            ),
        ]
    )
    found = summary(network)["estimate"]
    assert found["ill"].to_dict() == {"intercept (ill='yes')": -2, "a: 'yes' vs 'no'": np.e}
    assert found["grade"].iloc[:2].to_dict() == {
        "intercept (grade above 1)": 2,
        "intercept (grade above 2)": 0,
    }
    assert found["kind", "a: 'yes' vs 'no' ('r' vs 'p')"] == pytest.approx(np.exp(3))
    assert summary(network)["informed"].isna().all()


def test_tied_and_unanchored_variables():
    children = (Node(name, TWO, ["mood"]) for name in "ab")
    nodes = Node("y", TWO, ["site"]), Node("mood", TWO, ["y"]), *children
    classifier, *_ = fit(*nodes, n_draws=20, ties=[("a", "b")])
    found = summary(classifier)
    assert found.index.unique("variable").tolist() == ["site", "y", "mood", "a"]
    assert found["low"].isna().equals(found["unanchored"])
    assert found.query("unanchored").index.unique("variable").tolist() == ["mood", "a"]
    assert summary(classifier, "b").loc[("b", "P(b='no' | mood='latent 1')"), "informed"]
    with pytest.warns(UserWarning, match="mood"):
        assert table(classifier, "a", level=0.9)["low"].isna().all(axis=None)


@pytest.mark.parametrize("separate", [False, True])
def test_an_unanchored_parent_leaves_the_other_effects_their_intervals(separate):
    classifier, *_ = fit(
        Node("a", TWO),
        Node("mood", TWO),
        Node("y", TWO, ["mood", "a"], Logistic()),
        Node("flat", float, [], Gaussian(3, 1), fixed=True),
        Node("age", float, ["mood", "flat"], Gaussian(separate=separate)),
        n_draws=20,
    )
    found = summary(classifier, ["y", "age"], level=0.8)
    assert found["low"].isna().equals(found["unanchored"])
    kept = found.query("not unanchored").droplevel("variable")
    assert kept.index.tolist() == ["a: 'yes' vs 'no'", *["flat, per unit"] * (not separate)]
    drawn = [summary(draw, "y").loc["y", "estimate"][kept.index[0]] for draw in classifier.draws_]
    assert_allclose(kept[["low", "high"]].iloc[0], np.quantile(drawn, [0.1, 0.9], method="weibull"))


def test_a_frame_states_the_table_that_it_came_from():
    classifier, *_ = fit(Node("a", TWO), Node("y", TWO, ["site", "a"]), Node("age", float))
    network = classifier.network_
    for name in ("a", "y"):
        node = Node(name, TWO, network[name].parents, table(classifier, name))
        assert_allclose(network.with_nodes(node).table(name), network.table(name))
    with pytest.raises(ValueError, match="summary"):
        table(classifier, "age")
    with pytest.raises(ValueError, match="lacks the probabilities"):
        summary(Network.from_edges([("a", "b")]))
