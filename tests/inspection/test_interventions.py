"""`Network.do` and the average effect of an intervention."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from skbk import ACClassifier, Bins, Constraint, Network, Never, Node
from skbk.inspection import average_effect, posterior, sample
from tests.inspection.cases import TWO
from tests.inspection.diagrams import SEEDS, masses, random_rows, with_certain
from tests.networks import random_network

CURED = np.array([[[0.2, 0.8], [0.1, 0.9]], [[0.8, 0.2], [0.5, 0.5]]])
WARD = Network(
    [
        Node("severe", TWO, [], [0.5, 0.5]),
        Node("treated", TWO, ["severe"], [[0.8, 0.2], [0.2, 0.8]], label="Treated"),
        Node("cured", TWO, ["severe", "treated"], CURED),
    ]
)
TREAT, LEAVE = {"treated": "yes"}, {"treated": "no"}


def test_a_label_in_place_of_a_name_leads_to_the_name():
    network = WARD.with_nodes(Node("n7", TWO, [], [0.5, 0.5], label="Blood thinner"))
    for call in (network.do, lambda cells: posterior(network, cells)):
        with pytest.raises(ValueError, match=r"label of \['n7'\]"):
            call({"Blood thinner": "yes"})


def test_a_case_control_sample_gives_the_effect_by_the_route_that_its_refusal_names():
    rows = sample(WARD, 20_000, random_state=0)
    rows = rows[(rows["cured"] == "no") | (rows.index % 5 == 0)]
    X, y = rows[["severe", "treated"]], rows["cured"]
    model = ACClassifier(WARD.forget(), "cured", prevalence={"no": 0.4}).fit(X, y)
    with pytest.raises(ValueError, match=r"has a prevalence.*sample_weight"):
        average_effect(model, X, TREAT, LEAVE)
    weights = np.where(y == "no", 1, 5)
    model.set_params(prevalence=None).fit(X, y, sample_weight=weights)
    effect = average_effect(model, X, TREAT, LEAVE, sample_weight=weights)["effect"]
    assert effect["yes"] == pytest.approx(0.2, abs=0.04)


def test_no_effect_runs_along_the_edges_that_only_fill_gaps():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(150, 1)) + rng.normal(0, 0.5, (150, 3)), columns=[*"abc"])
    model = ACClassifier(monotonic_cst=dict.fromkeys(X, 1), random_state=0)
    model.fit(X, rng.logistic(X.sum(axis=1)) > 0)
    assert any(model.network_[name].parents for name in X)
    for name in X:
        high, low = (model.predict_proba(X.assign(**{name: v})).mean(axis=0) for v in (1, 0))
        effect = average_effect(model, X, {name: 1}, {name: 0})["effect"]
        np.testing.assert_allclose(effect, high - low, atol=1e-9)


def experiment(seed):
    """Give a random network, a variable with causes and effects, and all that is below it."""
    network = random_network(seed, n_nodes=7, functions=0.1)
    graph = nx.DiGraph(network.edges)
    name = max(graph, key=lambda n: (bool(graph.pred[n]), len(graph.succ[n]), n))
    below = sorted(nx.descendants(graph, name))
    if seed % 2:
        first, second = [n for n in network.names if n not in (name, *below)][:2]
        shares = masses(network, {}, [first, second])
        network = network.constrain(Constraint([first, second], shares != shares[shares > 0].min()))
    return network, name, below


@pytest.mark.parametrize("seed", SEEDS)
def test_an_intervention_matches_enumeration(seed):
    network, name, below = experiment(seed)
    settings = {name: "a", below[-1]: "b"}
    right = with_certain(network, settings)
    rows, X = random_rows(right, [n for n in network.names if n not in settings], seed)
    found = posterior(network.do(settings), X)
    for other in network.names:
        joints = np.array([masses(right, row, [other]) for row in rows])
        np.testing.assert_allclose(found[other], joints / joints.sum(1, keepdims=True), atol=1e-12)


@pytest.mark.parametrize("seed", SEEDS)
def test_average_effects_match_enumeration(seed):
    network, name, below = experiment(seed)
    rows, X = random_rows(network, list(network.names), seed)
    above, weights = [n for n in network.names if n not in (name, *below)], np.arange(1.0, 6)

    def average(settings):
        # What lies above is inferred in the world as it was, and carried into the one that is set.
        then = masses(with_certain(network, settings), {}, [*above, below[0]])
        then /= np.maximum(then.sum(axis=-1, keepdims=True), 1e-300)
        now = [masses(network, {n: r[n] for n in r if n not in below}, above) for r in rows]
        return weights @ [np.tensordot(p / p.sum(), then, p.ndim) for p in now] / weights.sum()

    arms = {name: "a"}, {name: "b"}
    found = average_effect(network, X, *arms, target=below[0], sample_weight=weights)
    after, before = map(average, arms)
    np.testing.assert_allclose(found.T, [after, before, after - before], atol=1e-12)
    assert tuple(found.index) == network[below[0]].states


def test_the_effect_over_treated_cases_is_that_on_the_treated():
    found = average_effect(WARD, TREAT | {"cured": "no"}, TREAT, LEAVE, target="cured")
    assert found["effect"]["yes"] == pytest.approx(0.2 * 0.1 + 0.8 * 0.3)


def test_without_a_second_intervention_things_take_their_course():
    found = average_effect(WARD, {"treated": ["no", "yes"]}, TREAT, target="cured")
    assert found["effect"]["yes"] == pytest.approx((0.8 * 0.1 + 0.2 * 0.3) / 2)


def test_the_interval_comes_from_the_effect_in_each_draw():
    X = sample(WARD, 400, random_state=0)
    model = ACClassifier(WARD.forget(), "cured", n_draws=30, random_state=0)
    model.fit(X[["severe", "treated"]], X["cured"])
    found = average_effect(model, X, TREAT, LEAVE, level=0.9).loc["yes"]
    shares = X["severe"].value_counts(normalize=True)[TWO]
    drawn = [shares @ np.diff(draw.table("cured")[..., 1])[:, 0] for draw in model.draws_]
    np.testing.assert_allclose(
        found[["low", "high"]], np.quantile(drawn, [0.05, 0.95], method="weibull")
    )
    assert found["low"] < found["effect"] < found["high"]


def test_a_variable_that_is_set_leaves_its_tie_and_keeps_its_label():
    network = WARD.with_nodes(*(Node(n, TWO, ["severe"]) for n in "ab")).tie("treated", "a", "b")
    done = network.do(TREAT)
    assert done.ties == (("a", "b"),) and not done.do({"a": "no"}).ties
    np.testing.assert_array_equal(done.table("a"), WARD.table("treated"))
    assert (done["treated"].label, done["treated"].fixed, done["a"].fixed) == (
        "Treated",
        True,
        False,
    )


@pytest.mark.parametrize(("value", "position"), [(45, 1), (30, 1), (0, 0), (">= 50", 2), (1.5, 0)])
def test_a_binned_variable_is_set_in_its_units(value, position):
    network = Network([Node("age", Bins([30, 50]))])
    assert network.do({"age": value}).table("age")[position] == 1


def test_learned_edges_that_point_away_from_the_target_give_no_effect():
    X = sample(WARD, 200, random_state=0)
    model = ACClassifier(Network([Node("cured", TWO)]), "cured", attach_columns=True)
    with pytest.raises(ValueError, match="chosen to predict well"):
        average_effect(model.fit(X[["severe"]], X["cured"]), X[["severe"]], {"severe": "no"})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda n: n.do({"treated": "maybe"}), "not a state"),
        (lambda n: n.do({"treated": ["yes"]}), "a single state"),
        (lambda n: n.do({"traeted": "yes"}), "no variable"),
        (lambda n: n.do("treated"), "is a dict"),
        (lambda n: n.with_nodes(Node("age", Bins([30, 50]))).do({"age": 1}), "number of a bin"),
        (lambda n: n.with_nodes(Node("age")).do({"age": 1}), "needs its states"),
        (lambda n: n.with_nodes(Node("age", float)).do({"age": np.nan}), "finite number"),
        (lambda n: n.constrain(Never(cured="no", severe="no")).do(TREAT), "never cured="),
        (lambda n: n.constrain(Never(treated="no", severe="no")).do(TREAT), "never treated="),
        (lambda n: posterior(n.do(TREAT), LEAVE), "impossible"),
        (lambda n: average_effect(n, {}, TREAT, target="treated"), "itself set"),
        (lambda n: average_effect(n, {}, {}, target="cured"), "one or more variables"),
        (lambda n: average_effect(n, {}, TREAT, target="cured", level=0.9), "needs draws"),
    ],
)
def test_a_senseless_intervention_is_refused(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(WARD)
