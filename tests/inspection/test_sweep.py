"""The effects of all findings from two backward passes, against leaving each out in turn."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skbk import Gaussian, Network, Node, inspection
from skbk._inference import effects, sweep
from tests.inspection.cases import TWO, make_case


@pytest.fixture
def copied(monkeypatch):
    """Make every sweep seem cheap, and list how many copies of rows are still made."""
    counts, copies = [], effects.copies
    monkeypatch.setattr(sweep, "_COPY_COST", 1e9)
    monkeypatch.setattr(
        effects, "copies", lambda rows, some: counts.append(len(some)) or copies(rows, some)
    )
    return counts


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_every_kind_of_finding_has_the_effect_that_enumeration_gives(copied, seed):
    case = make_case(seed)
    case = case._replace(X=case.X.fillna({"dose": 0.3}))
    found = inspection.finding_effects(*case)
    assert sum(copied) < found.count().sum() * 0.8
    for row, (_, cells) in zip(case.rows, found.iterrows()):
        full = case.posterior(row, "v0")
        for name, effect in cells.dropna().items():
            rest = {k: v for k, v in row.items() if k != name and (name, k[:4]) != ("or", "odds")}
            before = case.posterior(rest, "v0")[full.argmax()]
            assert effect == pytest.approx(full.max() - before, abs=1e-9)


def test_findings_that_decide_or_lie_far_out_keep_their_weights(copied):
    sure, weak = [[1, 0], [0.5, 0.5], [0.2, 0.8]], [[0.7, 0.3], [0.4, 0.6], [0.5, 0.5]]
    rare = [[1, 1e-200], [1, 1e-190], [0.5, 0.5]]
    network = Network(
        [
            Node("y", range(3), [], [0.5, 0.3, 0.2]),
            *(Node(n, TWO, ["y"], t) for n, t in zip(["sure", "weak", "rare"], [sure, weak, rare])),
            Node("level", float, ["y"], Gaussian([0, 1, 2], 1)),
        ]
    )
    X = pd.DataFrame(
        [
            ["yes", "no", "no", 0.5],
            ["no", "yes", "yes", 0.5],
            ["no", "no", "no", -400.0],
            ["yes", "yes", "no", 1e4],
            ["no", None, "no", 1.0],
        ],
        columns=network.names[1:],
    )
    logs = {name: np.log(np.maximum(network.table(name), 1e-320)) for name in list(X)[:3]}
    for state in range(3):
        found = inspection.finding_effects(network, X, target="y", state=state, scale="log_odds")
        for row, (_, cells) in zip(X.to_numpy(), found.iterrows()):
            terms = [logs[n][:, TWO.index(s)] if s in TWO else [0] * 3 for n, s in zip(logs, row)]
            terms = np.array([*terms, -((row[-1] - np.arange(3)) ** 2) / 2])
            terms[terms == np.log(1e-320)] = -np.inf

            def odds(terms, state=state):
                joint = np.log([0.5, 0.3, 0.2]) + terms.sum(axis=0)
                return joint[state] - np.logaddexp.reduce(np.delete(joint, state))

            full, rests = odds(terms), [odds(np.delete(terms, i, 0)) for i in range(4)]
            expected = [0 if full == rest else full - rest for rest in rests]
            assert_allclose(cells.fillna(0), expected, atol=1e-7)


def test_many_findings_take_no_copies_of_their_rows(monkeypatch):
    monkeypatch.setattr(effects, "copies", lambda rows, some: () if not len(some) else 1 / 0)
    table, names = np.array([[0.6, 0.4], [0.45, 0.55]]), [f"x{i}" for i in range(100)]
    network = Network([Node("y", TWO, [], [0.5, 0.5]), *(Node(n, TWO, "y", table) for n in names)])
    row = dict.fromkeys(names, "yes")
    found = inspection.finding_effects(network, row, target="y", state="yes", scale="log_odds")
    assert_allclose(found, np.log(0.55 / 0.4))
