import numpy as np
import pytest

from skbk import Constraint, Function, Network, Never, Node, NoisyOR
from tests.network.helpers import BINARY, build
from tests.networks import random_network

COINS = Network([Node(name, BINARY) for name in "abc"])


def some_case_is_possible(network, constraints):
    axes = {name: i for i, name in enumerate(network.names)}
    operands = []
    for node in network:
        operands += [network.table(node.name), [axes[n] for n in (*node.parents, node.name)]]
    for constraint in constraints:
        operands += [constraint.allowed, [axes[name] for name in constraint.variables]]
    return np.einsum(*operands, []) > 0


@pytest.mark.parametrize("seed", range(60))
def test_a_network_is_refused_exactly_when_no_case_is_possible(seed):
    network, rng = random_network(seed, zeros=0.5, functions=0.4), np.random.default_rng(seed)
    constraints = []
    for _ in range(3):
        names = rng.choice(network.names, size=2, replace=False).tolist()
        allowed = rng.random([len(network[name].states) for name in names]) < 0.6
        allowed[0, 0] = True
        constraints.append(Constraint(names, allowed))
    if some_case_is_possible(network, constraints):
        assert len(network.constrain(*constraints).constraints) == 3
    else:
        with pytest.raises(ValueError, match="No case is possible under 'constraint on"):
            network.constrain(*constraints)


def test_the_message_names_the_constraints_at_fault_and_no_others():
    differ = [Constraint(list(pair), lambda x, y: x != y, pair) for pair in ("ab", "bc", "ac")]
    with pytest.raises(ValueError, match=r"under 'ab' together with 'bc' together with 'ac'\. "):
        COINS.constrain(Never(a="no", b="no", c="no"), *differ)


def test_a_constraint_against_a_long_chain_of_functions_names_both_sides():
    copy = Function(lambda previous: previous)
    chain = [Node(f"v{i + 1}", BINARY, [f"v{i}"], copy) for i in range(200)]
    network = Network([Node("v0", BINARY), *chain], constraints=[Never(v0="no")])
    with pytest.raises(ValueError, match=r"v0='no'.*v200='yes'.*functions of \['v1', 'v2'"):
        network.constrain(Never(v200="yes"))


def test_a_constraint_against_a_wide_noisy_or():
    causes = {f"c{i}": BINARY for i in range(60)}
    rules = [Never(y="no"), *(Never({name: "yes"}) for name in causes)]
    network = build(NoisyOR(leak=0), **causes)
    assert len(network.constrain(*rules[:-1]).constraints) == 60
    with pytest.raises(ValueError, match=r"y='no'.*c59='yes'.*\['y'\]"):
        network.constrain(*rules)


def test_constraints_too_entangled_to_check_are_accepted():
    names = [f"v{i}" for i in range(30)]
    pairs = [Never({a: "yes", b: "yes"}) for i, a in enumerate(names) for b in names[:i]]
    assert len(Network([Node(n, BINARY) for n in names], constraints=pairs).constraints) == 435


def test_parents_with_open_states_do_not_stop_the_check():
    network = Network([Node("a"), Node("b", BINARY, ["a"])], constraints=[Never(b="no")])
    with pytest.raises(ValueError, match="No case"):
        network.constrain(Never(b="yes"))


def test_never_rules_out_the_listed_combinations():
    network = Network([Node("a", BINARY), Node("n", range(3))])
    (rule,) = network.constrain(Never(n=[0, 2], a="yes")).constraints
    assert rule.allowed.tolist() == [[True, False], [True, True], [True, False]]


def test_never_over_thirty_variables_is_refused_with_a_way_out():
    names = [f"v{i}" for i in range(30)]
    with pytest.raises(ValueError, match=r"2\^30 entries.*Function nodes"):
        Network([Node(n, BINARY) for n in names], constraints=[Never(dict.fromkeys(names, "yes"))])


@pytest.mark.parametrize(
    ("constraint", "message"),
    [
        (Never(a="maybe"), "'maybe' is not a state of 'a'"),
        (Never(aa="yes"), "'aa', which is no variable"),
        (Never(a=BINARY), "allows nothing"),
        (Constraint(["a", "b"], [True]), r"shape \(2, 2\)"),
        (Constraint(["a", "b"], lambda a: True), "must take the states of"),
    ],
)
def test_slips_are_refused(constraint, message):
    with pytest.raises(ValueError, match=message):
        COINS.constrain(constraint)
