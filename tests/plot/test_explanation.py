import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.special import logit

from skbk import Bins, Gaussian, Network, Node
from skbk.plot import ExplanationDisplay
from tests.plot.cases import AWKWARD, FLU, NO_YES, drawn_texts, flu_classifier, flu_rows


def bars(display):
    names = (label.get_text() for label in display.ax_.get_yticklabels())
    return dict(zip(names, (bar.get_width() for bar in display.ax_.patches), strict=True))


def test_bars_follow_bayes_rule():
    row = {"cough": "no", "test": "pos", "sneeze": None, "flu": "no"}
    display = ExplanationDisplay.from_estimator(FLU, row, target="flu", scale="log_odds")
    odds = {"Prior": 3 / 7, "test = pos": 16, "cough = no": 0.5, "Posterior": 24 / 7}
    assert list(bars(display)) == list(odds)
    assert_allclose(list(bars(display).values()), np.log(list(odds.values())))
    assert {"Log-odds of flu = yes", "-0.85 (p 0.300)"} <= set(drawn_texts(display))


def test_one_row_in_any_form():
    classifier, row = flu_classifier(), flu_rows()[0].iloc[[3]]
    forms = row, row.iloc[0], row.iloc[0].to_dict(), pl.DataFrame(row.to_dict("list"))
    options = {"state": "yes", "scale": "probability"}
    found = [bars(ExplanationDisplay.from_estimator(classifier, X, **options)) for X in forms]
    with pytest.warns(UserWarning, match="feature names"):
        found.append(bars(ExplanationDisplay.from_estimator(classifier, row.values[0], **options)))
    assert all(other == found[0] for other in found)
    assert_allclose(found[0]["Posterior"], classifier.predict_proba(row)[0, 1])
    assert_allclose(found[0]["Prior"], classifier.network_.table("flu")[1])
    with pytest.raises(ValueError, match="one row, but X has 80"):
        ExplanationDisplay.from_estimator(classifier, flu_rows()[0])


def test_unanchored_states_are_numbered():
    target = ExplanationDisplay.from_estimator(flu_classifier(), {"smiles": "no"}, target="mood")
    finding = ExplanationDisplay.from_estimator(flu_classifier(), {"mood": "latent 2"})
    assert target.title.startswith("mood = latent") and "mood = latent 2" in bars(finding)


def test_near_certainty_the_scale_is_log_odds():
    leaves = [Node(f"x{i}", [0, 1], ["y"], [[0.9, 0.1], [0.1, 0.9]]) for i in range(30)]
    network, row = (
        Network([Node("y", NO_YES, [], [0.5, 0.5]), *leaves]),
        {n.name: 1 for n in leaves},
    )
    display = ExplanationDisplay.from_estimator(network, row, target="y", max_findings=4)
    assert_allclose(list(bars(display).values()), logit(0.9) * np.array([0, 1, 1, 1, 1, 30]))
    assert {"65.92 (p >0.999)", "Not shown: 26 weaker findings."} <= set(drawn_texts(display))


def test_a_decisive_finding_and_none_at_all():
    network = FLU.with_nodes(Node("test", ["neg", "pos"], ["flu"], [[1, 0], [0.2, 0.8]]))
    options = {"target": "flu", "scale": "log_odds"}
    decided = ExplanationDisplay.from_estimator(network, {"test": "pos"}, **options)
    assert {"+∞", "∞ (p 1)"} <= set(drawn_texts(decided))
    blank = ExplanationDisplay.from_estimator(network, {}, target="flu")
    assert bars(blank) == pytest.approx({"Prior": 0.7, "Posterior": 0.7})


def test_numbers_and_awkward_names_are_written_as_read():
    nodes = [
        Node("$y$", ["$a$", "b"], [], [0.9, 0.1]),
        Node("heat", float, ["$y$"], Gaussian([37, 39], sd=2)),
        Node("age", Bins([30]), [], [0.5, 0.5]),
        *(Node(name, [name, "b"], [], [0.5, 0.5]) for name in AWKWARD),
    ]
    row = {"heat": 37.5, "age": 41, **{name: name for name in AWKWARD}}
    texts = drawn_texts(ExplanationDisplay.from_estimator(Network(nodes), row, target="$y$"))
    assert {"Probability of $y$ = $a$", "heat = 37.5", "age: >= 30"} <= set(texts)
    assert {f"{name} = {name}" for name in AWKWARD} <= set(texts)
