"""The public circuit, against the joint table and against differences."""

import pickle
import sys

import autograd
import autograd.numpy as anp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp

from skbk import (
    Constraint,
    DifferentiableCircuit,
    Gaussian,
    Logistic,
    Network,
    Never,
    Node,
    NoisyOR,
    OneOf,
)
from tests import oracle
from tests.networks import random_network

B = [0, 1]
ADDER = Network(
    [Node("a", B), Node("b", B), Node("sum", range(4), ["a", "b"], lambda a, b: a + b)]
).tie("a", "b")


def problem(seed, asks):
    """Give a circuit, findings with gaps, other tables that are not normalised, and likelihoods."""
    rng, network = np.random.default_rng(seed), random_network(seed, 5)
    if seed % 2:
        logs, names = oracle.log_joint(network)
        allowed = rng.random(logs.shape[:2]) < 0.6
        allowed[np.unravel_index(logs.argmax(), logs.shape)[:2]] = True
        network = network.constrain(Constraint(names[:2], allowed))
    circuit = DifferentiableCircuit(network, "v2" if asks else None)
    X = oracle.draw(network, 5, seed, 0.4 * (seed % 3 > 0))[["v4", "twin"]]
    tables = {n: t * rng.uniform(0.5, 2, t.shape) for n, t in circuit.tables.items()}
    soft = {n: rng.normal(size=(5, len(network[n].states))) for n in ("v0", "v2", "v4")}
    return circuit, X, tables, soft


def enumerated(network, target, X, soft):
    found, total = [], logsumexp(oracle.log_joint(network)[0])
    for i, row in enumerate(X.to_dict("records")):
        logs, names = oracle.conditioned(network, row)
        for name, likelihoods in soft.items():
            np.moveaxis(logs, names.index(name), -1)[...] += likelihoods[i]
        joint = logsumexp(logs, axis=tuple(j for j, name in enumerate(names) if name != target))
        found.append(joint - (logsumexp(logs) if target else total))
    return found


def check_gradients(circuit, X, tables, soft):
    rng, logs = np.random.default_rng(0), circuit(X, tables=tables, log_likelihoods=soft)
    weights = rng.normal(size=logs.shape)[used := np.isfinite(logs)]

    def total(both):
        return anp.dot(circuit(X, tables=both[0], log_likelihoods=both[1])[used], weights)

    gradients = autograd.grad(total)((tables, soft))
    for i, arrays in enumerate([tables, soft]):
        for name, array in arrays.items():
            step, ends = 1e-6 * rng.normal(size=array.shape) * (array != 0), []
            for sign in (1, -1):
                both = [tables, soft]
                both[i] = arrays | {name: array + sign * step}
                ends.append(total(both))
            change = np.vdot(gradients[i][name], step)
            assert change == pytest.approx((ends[0] - ends[1]) / 2, rel=1e-5, abs=1e-13), name


@pytest.mark.parametrize("asks", [True, False])
@pytest.mark.parametrize("seed", range(8))
def test_values_match_the_joint_table_and_gradients_match_differences(seed, asks):
    circuit, X, tables, soft = problem(seed, asks)
    expected = enumerated(circuit.to_network(tables), circuit.target, X, soft)
    assert_allclose(circuit(X, tables=tables, log_likelihoods=soft), expected, atol=1e-11)
    check_gradients(circuit, X, tables, soft)


@pytest.mark.parametrize("gap", [0.3, np.nan])
@pytest.mark.parametrize("target", ["b", None])
def test_continuous_findings_take_part(target, gap):
    network = Network(
        [
            Node("x", float, [], Gaussian(0, 1)),
            Node("a", B, ["x"], Logistic([2.0], 0.5)),
            Node("b", B, ["a"], [[0.7, 0.3], [0.1, 0.9]]),
            Node("z", float, ["b"], Gaussian([0, 1], 1)),
        ]
    )
    X, soft = pd.DataFrame({"x": [1, gap], "z": [0.2, -1]}), {"a": np.array([[1, 2.0], [3, 1]])}
    circuit = DifferentiableCircuit(network, target)
    assert_allclose(circuit(X, log_likelihoods=soft), enumerated(network, target, X, soft), 1e-3)
    check_gradients(circuit, X, circuit.tables, soft)
    circuit = DifferentiableCircuit(network.constrain(Never(a=0, b=1)), target)
    if target is None and np.isnan(gap):
        with pytest.raises(ValueError, match=r"constraints hold given \['x'\]"):
            circuit(X)
    else:
        check_gradients(circuit, X, circuit.tables, soft)


def test_gradients_survive_underflow():
    soft = {"a": np.array([[1.0, -2000]]), "b": np.array([[1.0, -2001]])}
    logs, pull = DifferentiableCircuit(ADDER).vjp({"sum": [1]}, log_likelihoods=soft)
    assert logs == pytest.approx(np.logaddexp(-1999, -2000) - np.log(4))
    share = 1 / (1 + np.e)
    assert_allclose(pull(np.ones(1))[1]["a"], [[share, 1 - share]])


def test_what_is_impossible_spoils_no_other_gradient():
    soft = {"a": np.array([[0.0, 1], [-np.inf, -np.inf]])}
    circuit, tables = DifferentiableCircuit(ADDER, "sum"), {"a": np.array([0.3, 0.7])}
    logs, pull = circuit.vjp(tables=tables, log_likelihoods=soft)
    assert logs[0, 3] == -np.inf and np.isnan(logs[1]).all()
    alone = circuit.vjp(tables=tables, log_likelihoods={"a": soft["a"][:1]})[1]([[1, 1, 1, 0]])
    by_table, by_likelihood = pull(np.ones((2, 4)))
    assert by_table["a"].all()
    assert_allclose(by_table["a"], alone[0]["a"])
    assert_allclose(by_likelihood["a"], [alone[1]["a"][0], [0, 0]])


def test_partial_findings_multiply_the_likelihoods_and_a_circuit_pickles():
    circuit, soft = DifferentiableCircuit(ADDER), {"sum": np.log([[1, 2, 3, 4]])}
    for copy in (circuit, pickle.loads(pickle.dumps(circuit))):
        found = copy({"sum": [OneOf([0, 1])]}, log_likelihoods=soft)
        assert np.exp(found) == pytest.approx(0.25 + 0.5 * 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"tables": {"b": [1, 1]}}, "tied to 'a'"),
        ({"tables": {"c": [1, 1]}}, "no variable 'c'"),
        ({"tables": {"a": [1, 1, 1]}}, r"shape \(2,\)"),
        ({"tables": {"a": [-1, -2]}}, "not logs"),
        ({"tables": {"sum": np.ones((2, 2, 4))}}, r"P\(sum=1 \| a=0, b=0\) zero"),
        ({"tables": {"or": np.ones((2, 2, 2))}}, "NoisyOR of 'or'"),
        ({"log_likelihoods": {"a": [0, 1]}}, r"\(n_rows, 2\)"),
        ({"log_likelihoods": {"a": [[0, np.nan]]}}, "NaN"),
        ({"X": {"b": [0, 1]}, "log_likelihoods": {"a": [[0, 1]]}}, "same rows"),
        ({"X": {"c": [0]}}, "'c' is no variable"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    circuit = DifferentiableCircuit(ADDER.with_nodes(Node("or", B, ["a", "b"], NoisyOR())))
    with pytest.raises(ValueError, match=message):
        circuit(**arguments)


def test_second_derivatives_are_refused():
    circuit = DifferentiableCircuit(ADDER, "sum")
    with pytest.raises(NotImplementedError, match="second"):
        autograd.hessian(lambda a: circuit(tables={"a": a})[0, 1])(np.array([0.3, 0.7]))


def test_the_bridge_says_that_it_needs_torch(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "skbk._estimators.torch_bridge", raising=False)
    with pytest.raises(ImportError, match="pip install torch"):
        DifferentiableCircuit(ADDER).to_torch()


@pytest.mark.parametrize("asks", [True, False])
def test_the_torch_module_has_the_right_gradients(asks):
    torch = pytest.importorskip("torch")
    circuit, X, _, soft = problem(1, asks)
    module = circuit.to_torch(list(circuit.tables)).double()
    names = [name for name, _ in module.named_parameters()]
    used = np.isfinite(circuit(X, log_likelihoods=soft))

    def logs(v0, *logits):
        given = {"log_likelihoods": soft | {"v0": v0}}
        return torch.func.functional_call(module, dict(zip(names, logits)), (X,), given)[used]

    inputs = torch.tensor(soft["v0"], requires_grad=True), *module.parameters()
    assert_allclose(logs(*inputs).detach(), circuit(X, log_likelihoods=soft)[used], atol=1e-5)
    assert torch.autograd.gradcheck(logs, inputs)


def test_torch_learns_a_table_and_hands_it_back():
    torch = pytest.importorskip("torch")
    module = pickle.loads(pickle.dumps(DifferentiableCircuit(ADDER).to_torch("a")))
    optimiser = torch.optim.SGD(module.parameters(), 1.0)
    for _ in range(30):
        optimiser.zero_grad()
        (loss := -module({"sum": torch.tensor([2, 2, 1, 1])}).mean()).backward()
        optimiser.step()
    assert loss.dtype == torch.float32
    assert_allclose(module.to_network().table("b"), [0.25, 0.75], atol=1e-4)


def test_a_list_of_traced_numbers_has_a_gradient():
    def log_chance(p):
        return DifferentiableCircuit(ADDER)({"sum": [2]}, tables={"a": [1 - p, p]})[0]

    assert autograd.grad(log_chance)(0.25) == pytest.approx(8)


def test_several_targets_are_refused_by_name():
    with pytest.raises(TypeError, match="pass them in X"):
        DifferentiableCircuit(ADDER, ["a", "b"])


@pytest.mark.parametrize(
    "node",
    [
        Node("c", B, ["a"], [[0.9, 0.1], [0.2, 0.8]], fixed=True),
        Node("c", B, ["a"], Logistic(increasing="a")),
    ],
)
def test_torch_learns_no_table_of_which_more_is_stated(node):
    with pytest.raises(ValueError, match="of 'c' states"):
        DifferentiableCircuit(ADDER.with_nodes(node)).to_torch("c")


def test_torch_drops_no_derivative_in_silence():
    torch = pytest.importorskip("torch")
    module, p = DifferentiableCircuit(ADDER).to_torch(), torch.tensor(0.25, requires_grad=True)

    def log_chance(p):
        return module({"sum": [2]}, tables={"a": [1 - p, p]})[0]

    (slope,) = torch.autograd.grad(log_chance(p), p, create_graph=True)
    assert slope.item() == torch.func.grad(log_chance)(p).item() == pytest.approx(8)
    with pytest.raises(NotImplementedError, match="second"):
        (slope + p).backward()


def test_a_state_dict_does_not_depend_on_the_order_of_the_names():
    pytest.importorskip("torch")
    circuit = DifferentiableCircuit(Network([Node("a", B, [], [0.1, 0.9]), Node("b", B)]))
    module = circuit.to_torch(["b", "a"])
    module.load_state_dict(circuit.to_torch(["a", "b"]).state_dict())
    assert_allclose(module.to_network().table("a"), [0.1, 0.9], rtol=1e-6)
