"""add_edges finds what a network lacks and keeps what it states; the check names the same."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import dirichlet_multinomial, multinomial
from sklearn.base import clone

from skbk import ACClassifier, Monotone, Network, Never, Node, Table
from skbk._inference.evidence import Evidence
from skbk._inference.inference import Inference
from skbk._model import edges
from skbk._training.residuals import _STRENGTHS, _scatter, column_evidence, edge_evidence
from skbk.inspection import check_knowledge
from skbk.plot import NetworkDisplay
from tests.oracle import ancestral, with_gaps

TWO = [0, 1]
TRUTH = Network(
    [
        Node("ill", TWO, [], [0.6, 0.4]),
        Node("a", TWO, ["ill"], [[0.8, 0.2], [0.3, 0.7]]),
        Node("b", TWO, ["ill"], [[0.9, 0.1], [0.2, 0.8]]),
        Node("noise", TWO, [], [0.5, 0.5]),
    ]
)
RIGHT = TRUTH.forget()
LACKING = RIGHT.with_nodes(Node("b", TWO), Node("ill", TWO, [], [0.6, 0.4], fixed=True))


def rows(n_rows=600, seed=0, network=TRUTH):
    data = ancestral(network, n_rows, seed)
    return with_gaps(data.drop(columns="ill"), 0.1, seed), data["ill"].astype(int)


def fit(network, data=None, **parameters):
    model = ACClassifier(network, "ill", add_edges=True, random_state=0, **parameters)
    return model.fit(*(data or rows()))


def test_the_missing_edge_is_found_and_used():
    model, (X, y) = fit(LACKING), rows()
    assert model.added_edges_ == [("ill", "b")]
    assert list(model.unused_columns_) == ["noise"]
    true = ACClassifier(TRUTH.fix(), "ill").fit(X, y).predict_proba(X)
    assert np.abs(model.predict_proba(X) - true).mean() < 0.03
    np.testing.assert_array_equal(model.network_.table("ill"), [0.6, 0.4])


def test_a_right_network_is_fitted_as_without():
    model, (X, y) = fit(RIGHT), rows()
    plain = clone(model).set_params(add_edges=False).fit(X, y)
    assert model.added_edges_ == plain.added_edges_ == []
    np.testing.assert_array_equal(model.predict_proba(X), plain.predict_proba(X))


def test_a_new_effect_is_shrunk_towards_none():
    X, y = rows(60)
    table = fit(LACKING, (X, y)).network_.table("b")
    shares = X["b"].astype(float).groupby(y).mean()
    assert 0 < table[1, 1] - table[0, 1] < 0.85 * (shares[1] - shares[0])


@pytest.mark.parametrize(
    "network",
    [
        LACKING.with_nodes(Node("b", TWO, [], [0.5, 0.5], fixed=True)),
        LACKING.with_nodes(Node("b", TWO, ["noise"], Monotone({"noise": 1}))),
        LACKING.tie("b", "noise"),
        LACKING.with_nodes(Node("c", TWO)).constrain(Never({"b": 1, "c": 1})),
    ],
    ids=["fixed", "sign", "tie", "constraint"],
)
def test_knowledge_gains_no_parent(network):
    model = fit(network)
    assert model.network_["b"].parents == network["b"].parents
    assert model.network_["b"].stated == network["b"].stated


@pytest.mark.parametrize("table", [Table([0.5, 0.5, 0]), Table(possible=[True, True, False])])
def test_zeros_and_priors_are_kept(table):
    X, y = rows()
    node = fit(LACKING.with_nodes(Node("b", range(3), [], table)), (X, y)).network_["b"]
    assert node.parents == ("ill",)
    assert not node.knowledge.values[:, 2].any()
    assert node.stated.given == table.given
    if table.given:
        np.testing.assert_array_equal(node.stated.values, [[0.5, 0.5, 0]] * 2)


def test_forbidden_edges_are_not_added_and_required_ones_not_listed():
    assert fit(LACKING, forbidden_edges=[("ill", "b")]).added_edges_ == [("a", "b")]
    assert fit(LACKING, required_edges=[("ill", "b")]).added_edges_ == []


def test_the_circuit_stays_within_its_budget(monkeypatch):
    monkeypatch.setattr(edges, "_CHEAP", 0)
    monkeypatch.setattr(edges, "_GROWTH", 1)
    assert fit(LACKING).added_edges_ == []


def test_a_table_tries_only_a_few_parents_that_cost_too_much():
    names = list("abcdefgh")
    network = Network([Node(name, [0, 1]) for name in names])
    ranked, tried = [edges.Candidate(parent, "a", 1.0) for parent in names[1:]], []
    assert edges.compatible(network, ranked, tried.append) == []
    assert len(tried) == 4
    assert edges.compatible(network, ranked, lambda some: some[-1].parent == "e") == [ranked[3]]


def test_edges_survive_saving_later_batches_and_warm_starts(tmp_path):
    model, more = fit(LACKING), rows(seed=1)
    model.save(tmp_path / "model.json")
    loaded = ACClassifier.load(tmp_path / "model.json")
    assert loaded.added_edges_ == model.added_edges_
    assert not loaded.network_["b"].stated.given
    found = [m.partial_fit(*more).predict_proba(more[0]) for m in (model, loaded)]
    np.testing.assert_allclose(*found, atol=1e-6)
    assert model.set_params(warm_start=True).fit(*more).added_edges_ == [("ill", "b")]
    assert ("ill", "b") not in model.set_params(forbidden_edges=[("ill", "b")]).fit(
        *more
    ).added_edges_


def test_draws_cover_the_added_edge():
    model = fit(LACKING, n_draws=100)
    assert np.std([draw.table("b")[1, 1] for draw in model.draws_]) > 0.01


def test_a_known_prevalence_still_holds():
    model = fit(RIGHT.with_nodes(Node("b", TWO)), prevalence={0: 0.9, 1: 0.1})
    empty = pd.DataFrame(np.nan, [0], model.features_)
    assert model.added_edges_
    np.testing.assert_allclose(model.predict_proba(empty), [[0.9, 0.1]], atol=0.01)


def test_added_edges_are_drawn_and_printed_apart():
    import matplotlib.pyplot as plt

    display = NetworkDisplay.from_estimator(fit(LACKING))
    lines = [patch for patch in display.ax_.patches if not patch.get_facecolor()[3]]
    assert sorted(line.get_linestyle() == "solid" for line in lines) == [False, True]
    assert "Added edges:\n  ill -> b" in str(display)
    plt.close(display.figure_)


@pytest.mark.parametrize("b", [Node("b", TWO), Node("b", TWO, [], [0.62, 0.38], fixed=True)])
def test_the_check_names_the_missing_edge(b):
    X, y = rows()
    report = check_knowledge(LACKING.with_nodes(b), X.assign(ill=y))
    assert [{*edge} for edge in report.missing_edges[["parent", "child"]].values] == [{"ill", "b"}]
    assert "The rows show 1 missing edge:" in str(report)


def test_the_check_is_quiet_on_a_right_network():
    samples = (rows(300, seed) for seed in range(20))
    assert sum(len(check_knowledge(RIGHT, X.assign(ill=y)).missing_edges) for X, y in samples) <= 1


def test_the_evidence_is_a_bayes_factor():
    counts, shares = np.array([[5, 1, 0], [2, 7, 3]]), np.array([0.4, 0.4, 0.2])

    def gain(row, strength):
        scattered = dirichlet_multinomial.logpmf(row, strength * shares, row.sum())
        return scattered - multinomial.logpmf(row, row.sum(), shares)

    slow = [sum(gain(r, s) for r in counts) - gain(counts.sum(0), s) for s in _STRENGTHS.ravel()]
    found = _scatter(counts, counts.sum(axis=1, keepdims=True) * shares, np.array([3]))
    np.testing.assert_allclose(found[:, 0], slow, atol=1e-8)


def test_a_hidden_parent_cannot_hide_a_dependence():
    # The hidden parent is sure to be whatever b is, so expected counts leave nothing to explain.
    network = TRUTH.with_nodes(
        Node("h", TWO, [], [0.6, 0.4]), Node("b", TWO, ["h"], [[0.999, 0.001], [0.001, 0.999]])
    )
    data = ancestral(TRUTH, 200, 0).astype(int)
    rows = Inference(network), Evidence.of_codes(data.columns, data.values.T), np.ones(200)
    assert edge_evidence(*rows, ["b"])["ill"][0] < 2
    found = column_evidence(*rows)
    assert found["ill", "b"] > 20
    assert found["noise", "b"] < 2
