"""One of some states, ranges and likelihoods in the cells of a question."""

from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.special import logsumexp

from skbk import ACClassifier, Bins, Likelihoods, Network, Node, OneOf, Range, inspection
from tests import oracle
from tests.inspection.cases import FLU, TWO, make_case

SCALES = Network(
    [
        Node("pain", ["none", "mild", "severe"], [], [0.5, 0.3, 0.2]),
        Node("risk", ["high", "medium", "low"], [], [0.5, 0.3, 0.2]),
        Node("muddled", ["high", "low", "medium"], [], [0.5, 0.3, 0.2]),
        Node("count", [10, 2, 5], [], [0.5, 0.3, 0.2]),
        Node("place", [1, 2, 3], [], [0.5, 0.3, 0.2], order="descending"),
        Node("age", Bins([30, 50]), [], [0.5, 0.3, 0.2]),
    ]
)


@cache
def blurred(seed):
    """Give a case, its rows with some cells made partial, and each row's joint by enumeration."""
    case, rng = make_case(seed), np.random.default_rng([seed, 3])
    X, joints = case.X.astype(object), []
    for label, row in zip(X.index, case.rows):
        weights = {}
        for name in [
            n for n in ("v1", "max", "entries", "cured") if n in row and rng.random() < 0.7
        ]:
            states, seen = case.network[name].states, row.pop(name)
            if name == "max":
                cell, weights[name] = Range(at_most=seen), [s <= seen for s in states]
            elif rng.random() < 0.5:
                cell = {seen, states[0]} if name == "v1" else OneOf(seen, states[0])
                weights[name] = [s in (seen, states[0]) for s in states]
            else:
                weights[name] = rng.random(len(states))
                cell = Likelihoods(dict(reversed([*zip(states, weights[name])])))
            X.at[label, name] = cell
        logs, names = case.logs(row)
        joint = np.exp(logs)
        for name, factor in weights.items():
            np.moveaxis(joint, names.index(name), -1)[...] *= factor
        joints.append(joint)
    return case, X, joints, names


def shares(joint, names, *kept):
    return np.einsum(joint / joint.sum(), range(len(names)), [names.index(n) for n in kept])


@pytest.mark.parametrize("seed", range(4))
def test_questions_match_enumeration(seed):
    case, X, joints, names = blurred(seed)
    model, asked = case.classifier, ["max", "v0", "v1"]
    each = [np.hstack([shares(joint, names, name) for name in asked]) for joint in joints]
    np.testing.assert_allclose(inspection.posterior(model, X, asked), each, atol=1e-12)
    together = [shares(joint, names, *asked).ravel() for joint in joints]
    np.testing.assert_allclose(inspection.joint_posterior(model, X, asked), together, atol=1e-12)
    _, best = inspection.most_probable_explanation(model, X, return_probability=True)
    np.testing.assert_allclose(best, [joint.max() / joint.sum() for joint in joints])
    order = [case.network["v0"].states.index(state) for state in model.classes_]
    predicted = [shares(joint, names, "v0")[order] for joint in joints]
    np.testing.assert_allclose(model.predict_proba(X), predicted, atol=1e-12)
    total = logsumexp(oracle.log_joint(case.network)[0])
    expected = [np.log(joint.sum()) - total for joint in joints]
    np.testing.assert_allclose(inspection.log_likelihood(model, X), expected)


def test_a_column_has_one_effect_whatever_its_cells_hold():
    case, X, _, _ = blurred(1)
    model, state = case.classifier, case.classifier.classes_[0]
    effects = inspection.finding_effects(model, X, state=state)
    assert list(effects) == list(inspection.finding_effects(model, case.X, state=state))
    for name in ("v1", "max", "entries"):
        change = model.predict_proba(X) - model.predict_proba(X.assign(**{name: None}))
        expected = np.where(X[name].isna(), np.nan, change[:, 0])
        # A finding that leaves every state equally likely counts as an empty cell.
        np.testing.assert_allclose(effects[name].fillna(0), np.nan_to_num(expected), atol=1e-12)
        assert effects[name][X[name].isna()].isna().all()


def test_questions_about_a_prediction_ignore_a_partial_finding_on_its_target():
    X = {"cough": "yes", "flu": Likelihoods({"no": 1, "yes": 9})}
    for ask in (inspection.finding_effects, inspection.information_gain):
        expected = ask(FLU, {"cough": "yes"}, target="flu")
        pd.testing.assert_frame_equal(ask(FLU, X, target="flu"), expected)


def test_a_partly_known_variable_is_still_worth_observing():
    X = {"cough": ["yes", Likelihoods({"no": 1, "yes": 2})]}
    gains = inspection.information_gain(FLU, X, ["cough"], target="flu")["cough"]
    assert np.isnan(gains[0]) and gains[1] > 0.05


def test_imputed_and_sampled_values_agree_with_the_finding():
    X = pd.DataFrame({"pain": [Range(above="none"), "none"], "age": [Range(at_least=30), 7]})
    assert inspection.impute(SCALES, X).to_numpy().tolist() == [["mild", 40], ["none", 7]]
    drawn = inspection.sample(SCALES, 2000, given=X, random_state=0)
    counts = drawn.loc[0, "pain"].value_counts(normalize=True).to_dict()
    assert counts == pytest.approx({"none": 0, "mild": 0.6, "severe": 0.4}, abs=0.04)
    assert set(drawn.loc[0, "age"]) == {40, 60} and set(drawn.loc[1, "age"]) == {7}


@pytest.mark.parametrize(
    ("name", "cell", "left"),
    [
        ("pain", Range(above="none", at_most=" MILD"), ["mild"]),
        ("pain", Range(below="severe", at_least=np.nan), ["none", "mild"]),
        ("pain", OneOf(["none", "severe"]), ["none", "severe"]),
        ("risk", Range(at_least="medium"), ["high", "medium"]),
        ("count", Range(above=2.5), [10, 5]),
        ("count", OneOf("2", 5.0), [2, 5]),
        ("age", Range(at_least=30), ["30 to 50", ">= 50"]),
        ("age", Range(above=-np.inf, below=50), ["< 30", "30 to 50"]),
        ("age", Range(at_most="30 to 50"), ["< 30", "30 to 50"]),
        ("age", {"< 30", ">= 50"}, ["< 30", ">= 50"]),
        (
            "age",
            Likelihoods(pd.Series([0, 1, 1], [">= 50", "< 30", "30 to 50"])),
            ["< 30", "30 to 50"],
        ),
    ],
)
def test_which_states_a_finding_leaves(name, cell, left):
    found = inspection.posterior(SCALES, {name: cell}, name).iloc[0]
    assert found.index[found > 0].tolist() == left


@pytest.mark.parametrize(
    ("name", "cell", "message"),
    [
        ("age", Range(at_least=40), r"cuts a bin.*\[30.0, 50.0\]"),
        ("age", Range(at_most=50), "cuts a bin"),
        ("age", Range(at_least=50, below=30), "not below its upper"),
        ("age", Range(at_least="old"), "must be numbers"),
        ("age", OneOf(0, 1), "0 does not match"),
        ("pain", OneOf("mild", "awful"), "'awful' does not match"),
        ("pain", Range(at_least=1), "1 does not match"),
        ("pain", Range(above="severe"), "holds none"),
        ("pain", Likelihoods({"none": 1, "mild": 2}), "one number for each"),
        ("pain", {"none": 0.1, "mild": 0.2, "severe": 0.7}, "write Likelihoods"),
        ("muddled", Range(at_least="medium"), "order of .* is not known"),
        ("place", Range(at_least=2), "may compare numbers or follow"),
    ],
)
def test_findings_with_two_readings_or_none_are_refused(name, cell, message):
    with pytest.raises(ValueError, match=message):
        inspection.posterior(SCALES, {name: cell})


@pytest.mark.parametrize("cell", [["none", "mild"], {"none": 1, "mild": 1, "severe": 0}])
def test_a_list_or_dict_in_a_cell_is_refused(cell):
    with pytest.raises(TypeError, match=r"Column 'pain'.*OneOf"):
        inspection.posterior(SCALES, pd.DataFrame({"pain": [cell, OneOf("mild")]}))


@pytest.mark.parametrize(
    "make",
    [
        OneOf,
        lambda: OneOf("a", None),
        lambda: Range(1, 2),
        lambda: Range(at_least=1, above=2),
        lambda: Range(below=[1, 2]),
        lambda: Likelihoods([0.2, 0.8]),
        lambda: Likelihoods({"a": 0, "b": 0}),
        lambda: Likelihoods({"a": -1, "b": 2}),
        lambda: Likelihoods({"a": np.nan, "b": 2}),
    ],
)
def test_malformed_findings_are_refused_when_made(make):
    with pytest.raises((TypeError, ValueError), match=r"OneOf|Range|Likelihoods"):
        make()


def test_every_kind_of_table_takes_them(shorten_chunks):
    cells, ages = [{"mild", "severe"}, "none"], [20, 20]
    expected = [[0, 0.6, 0.4], [1, 0, 0]]
    network = Network(SCALES.nodes, inputs=["pain", "age"])
    for X in (
        {"pain": cells, "age": 20},
        [{"pain": cell} for cell in cells],
        list(zip(cells, ages)),
        pl.DataFrame({"pain": pl.Series(cells, dtype=pl.Object)}),
    ):
        np.testing.assert_allclose(inspection.posterior(network, X, "pain"), expected)
    repeated = inspection.posterior(network, {"pain": cells[0], "age": ages}, "pain")
    np.testing.assert_allclose(repeated, expected[:1] * 2)
    # Only the last chunk has one.
    shorten_chunks()
    X = pd.DataFrame({"cough": ["no"] * 40 + [Likelihoods({"no": 1, "yes": 0})]})
    effects = inspection.finding_effects(FLU, X, target="flu")["cough"]
    assert effects.iloc[-1] == pytest.approx(effects.iloc[0])


def test_learned_categories_have_no_order_and_training_takes_no_partial_findings():
    X = pd.DataFrame({"medal": ["bronze", "silver", "gold"] * 20, "same": "x"})
    y = [0, 1, 1] * 20
    classifier = ACClassifier(handle_unknown="ignore", random_state=0).fit(X, y)
    assert classifier.predict({"medal": OneOf("silver", "gold"), "same": OneOf("y", "z")}) == [1]
    with pytest.raises(ValueError, match="is not known"):
        classifier.predict({"medal": Range(at_least="silver"), "same": "x"})
    X = X.astype(object)
    X.at[0, "medal"] = OneOf("silver", "gold")
    for rows in (slice(6), slice(None)):
        for network in (
            None,
            Network([Node("medal", X["medal"][1:4]), Node("y", [0, 1], "medal")]),
        ):
            with pytest.raises(TypeError, match="for training"):
                ACClassifier(network).fit(X[rows][["medal"]], y[rows])


def test_an_impossible_partial_finding_is_named():
    with pytest.raises(ValueError, match=r"Row 0 is impossible.*test='\+'.*on flu"):
        inspection.posterior(FLU, {"flu": OneOf(TWO[0]), "test": "+", "cough": OneOf(TWO)})
