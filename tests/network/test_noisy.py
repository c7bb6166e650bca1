import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skbk import Network, Node, NoisyMAX, NoisyOR
from tests.network.helpers import BINARY, LEVELS, PRIOR, bind, build


@pytest.mark.parametrize("quiet", [0, 2])
def test_noisy_max_equals_enumeration(quiet):
    rng = np.random.default_rng(quiet)
    leak, a, b = (rng.dirichlet(np.ones(3), size=n) for n in (1, 3, 2))
    a[1] = b[0] = np.eye(3)[quiet]
    expected = np.zeros((3, 2, 3))
    for levels in itertools.product(range(3), repeat=3):
        top = max(levels, key=lambda level: abs(level - quiet))
        expected[..., top] += leak[0, levels[0]] * np.outer(a[:, levels[1]], b[:, levels[2]])
    causes = NoisyMAX([a, b[1]], leak[0], absent={"a": "q", "y": "rst"[quiet]})
    bound = bind(causes, list("rst"), a=list("pqr"), b=list("uv"))
    assert_allclose(bound.table(), expected)
    assert_array_equal(bound.table()[1, 0], leak[0])
    assert_array_equal(bound.knowledge.strengths[0], a)


@pytest.mark.parametrize(
    ("off", "on"),
    [
        ("no", "yes"),
        ("FALSE", "TRUE"),
        (False, True),
        (0, 1),
        ("0", "1"),
        ("Absent", "Present"),
        ("F", "T"),
        ("normal", "abnormal"),
    ],
)
@pytest.mark.parametrize("step", [1, -1])
def test_the_absent_state_is_recognised_in_either_order(off, on, step):
    states = [off, on][::step]
    table = bind(NoisyOR(0.8, leak=0.1), states, a=states).table()[::step, ::step]
    assert_allclose(table[:, 1], [0.1, 0.82])


def test_other_states_start_from_the_first_unless_told():
    assert bind(NoisyOR(0.8, leak=0), a=["m", "f"]).table()[:, 1].tolist() == [0, 0.8]
    assert bind(NoisyOR(0.8, leak=0, absent="f"), a=["m", "f"]).table()[:, 1].tolist() == [0.8, 0]


def test_forms_of_statement_agree():
    forms = [
        {"a": {"medium": 0.2, "high": 0.7}},
        [[0.2, 0.7], None],
        [np.array([0, 0.2, 0.7]), None],
    ]
    assert len({build(NoisyOR(form), a=LEVELS, b=BINARY) for form in forms}) == 1


def test_sixty_causes_cost_a_chain_and_refuse_a_full_table():
    strengths = np.linspace(0.01, 0.1, 60)
    network = build(NoisyOR(strengths, leak=0.01), **{f"c{i}": BINARY for i in range(60)}).fix()
    knowledge, family = network["y"].knowledge, network.family("y")
    effect, *links = knowledge.given_tables(family)
    assert [f.possible.shape for f in knowledge.factors(family)] == [(2,), *[(2, 2, 2)] * 60]
    for link in links:
        effect = effect @ (0.7 * link[0] + 0.3 * link[1])
    assert effect[0] == pytest.approx(0.99 * np.prod(1 - 0.3 * strengths))
    with pytest.raises(ValueError, match=r"2\^61 entries"):
        network.table("y")


def test_strengths_and_leak_are_learned():
    truth = bind(NoisyOR([0.8, [0.2, 0.5]], leak=0.05), a=BINARY, b=LEVELS).table()
    found = bind(NoisyOR(), a=BINARY, b=LEVELS).fit(1e4 * truth, noise=1).knowledge
    assert_allclose(np.hstack([*found.strengths, found.leak]), [0.8, 0, 0.2, 0.5, 0.05], atol=1e-3)


def test_partly_given_numbers_are_a_prior_or_exact():
    counts = [[0, 10], [0, 0]]
    soft = bind(NoisyOR(leak=0.1), a=BINARY).fit(counts).knowledge
    assert soft.leak == pytest.approx((PRIOR.strength * 0.1 + 10) / (PRIOR.strength + 10))
    exact = bind(NoisyOR(leak=0.1, fix_given=True), a=BINARY).fit([[0, 10], [1, 99]]).knowledge
    assert exact.leak == 0.1 and exact.strengths[0] > 0.95


def test_a_zero_leak_is_a_logical_zero_until_forgotten():
    network = build(NoisyOR(leak=0), a=BINARY)
    assert not network["y"].knowledge.possible(network.family("y"))[0, 1]
    assert network.forget() == build(NoisyOR(), a=BINARY)


def test_without_causes_there_is_only_the_leak():
    assert bind(NoisyOR(leak=0.25)).table().tolist() == [0.75, 0.25]


@pytest.mark.parametrize(
    ("knowledge", "states", "message"),
    [
        (NoisyOR(), LEVELS, "NoisyMAX"),
        (NoisyOR(80), BINARY, "strength in the row of 'y' for a='yes'.*got 80"),
        (NoisyOR(leak="1%"), BINARY, "leak"),
        (NoisyOR([0.1, 0.2]), BINARY, "2 strengths"),
        (NoisyOR([[0.1, 0.2, 0.3]]), BINARY, "3 strengths for the states of 'a'"),
        (NoisyOR({"A": 0.1}), BINARY, r"closest names are \['a'\]"),
        (NoisyOR({"a": {"no": 0.1}}), BINARY, "a='no' counts as absent"),
        (NoisyOR(absent="nope"), BINARY, "absent='nope'"),
        (NoisyMAX(), ["low", "normal", "high"], "first or last"),
        (NoisyMAX([[0.5, 0.2, 0.1]]), LEVELS, "a='yes' sum to 0.8"),
        (NoisyMAX(leak=0.1), LEVELS, "shape"),
        (NoisyMAX(), float, "continuous"),
    ],
)
def test_slips_are_refused(knowledge, states, message):
    with pytest.raises(ValueError, match=message):
        build(knowledge, states, a=BINARY)


def test_a_restored_gate_must_hold_probabilities():
    causes = [Node(name, [0, 1]) for name in "ab"]
    gate = Network([*causes, Node("c", [0, 1], ["a", "b"], NoisyOR([0.8, None]))])["c"].knowledge
    with pytest.raises(ValueError, match="'c' must be probabilities"):
        Network([*causes, Node("c", [0, 1], ["a", "b"], gate.replace(values=2 * gate.values))])
