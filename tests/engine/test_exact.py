"""Every way through the compiler and the kernels, against enumeration."""

import numpy as np
import pytest
from scipy.special import logsumexp

from skbk._circuit import Circuit, Rows
from skbk._circuit import circuit as circuit_module
from skbk._circuit.circuit import EXACT, FAST, SIFTED
from skbk._compiler import Op, Query, compile_plan, structure_of
from skbk._inference.evidence import Evidence
from skbk._inference.explanation import most_probable
from skbk._inference.inference import Inference, given_tables
from tests.engine.shapes import SHAPES, crossed_functions, naive_bayes
from tests.oracle import log_joint

N_ROWS = 11


@pytest.fixture(autouse=True)
def small_matrices(monkeypatch):
    """Let networks that can be enumerated take the steps meant for large ones."""
    monkeypatch.setattr("skbk._compiler.leaves._MIN_MATRIX", 1)
    monkeypatch.setattr("skbk._compiler.leaves._MIN_LEAVES", 2)
    monkeypatch.setattr("skbk._circuit.sifting._MIN_ENTRIES", 1)
    monkeypatch.setattr("skbk._circuit.sifting._MOST_TERMS", 1000)
    monkeypatch.setattr("skbk._circuit.tiling._MIN_PRODUCTS", 1)
    monkeypatch.setattr("skbk._circuit.tiling._MIN_TERMS", 1)
    monkeypatch.setattr("skbk._circuit.tiling._MOST_WORK", 16)
    monkeypatch.setattr("skbk._circuit.tiling._MOST_HELD", 1)
    monkeypatch.setattr("skbk._compiler.views.BEYOND_CACHE", 1)


def random_case(shape, seed):
    """Draw a query and rows, some of which are impossible."""
    network, rng = shape(seed), np.random.default_rng(seed)
    leaves = [name for name in network.names if name.startswith("x")]
    target, *others = rng.permutation([n for n in network.names if n not in leaves]).tolist()
    columns = (*leaves, *others[: rng.integers(0, len(others) + 1)])
    share = rng.choice([0, 0.5, 1])
    complete = frozenset(name for name in columns if rng.random() < share)
    codes = [rng.integers(-(n not in complete), len(network[n].states), N_ROWS) for n in columns]
    classes = tuple(rng.permutation(len(network[target].states)).tolist())
    query = Query(columns, complete, target=target, classes=classes)
    return network, query, np.array(codes, dtype=np.int16).reshape(len(columns), N_ROWS)


def restricted(network, columns, codes):
    """Yield the log-joint of each row, with what contradicts the row at -inf."""
    logs, names = log_joint(network)
    for row in codes.T:
        mine = logs.copy()
        for name, code in zip(columns, row):
            axis = np.moveaxis(mine, names.index(name), 0)
            axis[(np.arange(len(axis)) != code) & (code >= 0)] = -np.inf
        yield mine


def marginal(logs, network, name):
    axis = network.names.index(name)
    return logsumexp(np.moveaxis(logs, axis, 0).reshape(logs.shape[axis], -1), axis=1)


@pytest.fixture
def rows():
    return lambda codes, seeds=None: Rows(
        codes, np.zeros((0, N_ROWS)), np.zeros((0, N_ROWS)) if seeds is None else seeds
    )


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("seed", range(12))
def test_posteriors_equal_enumeration(shape, seed, rows, monkeypatch):
    network, query, codes = random_case(shape, seed)
    circuit = Circuit(compile_plan(structure_of(network), query), query)
    joint = [marginal(j, network, query.target) for j in restricted(network, query.columns, codes)]
    joint = np.transpose(joint)[list(query.classes)]
    evidence = logsumexp(joint, axis=0)
    possible = evidence > -np.inf
    for width in (1, 8, 32):
        monkeypatch.setattr(circuit_module.LoadedCircuit, "_width", lambda *_, w=width: w)
        loaded = circuit.with_tables(given_tables(network))
        in_logs = loaded._pass(EXACT, loaded.tapes.predict, rows(codes), (False, True), 1).logs
        for logs in (loaded.run(rows(codes), strict=True).logs, in_logs):
            np.testing.assert_allclose(logs[-1], evidence, rtol=0, atol=1e-11)
            expected = joint[:, possible] - evidence[possible]
            np.testing.assert_allclose(logs[:-1, possible], expected, rtol=0, atol=1e-11)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("tier", [SIFTED[1], FAST, EXACT])
def test_gradient_matches_differences(shape, seed, tier, rows):
    network, query, codes = random_case(shape, seed)
    circuit = Circuit(compile_plan(structure_of(network), query), query)
    tables, rng = given_tables(network), np.random.default_rng(seed)
    usable = np.isfinite(circuit.with_tables(tables).run(rows(codes)).logs)
    seeds = rng.normal(size=usable.shape) * usable
    # Functions are structure, not numbers, so entries at one stay where they are.
    direction = rng.normal(size=len(tables)) * tables * (tables < 1)

    def value(step):
        logs = circuit.with_tables(tables + step * direction).run(rows(codes)).logs
        return (seeds[usable] * logs[usable]).sum()

    loaded = circuit.with_tables(tables)
    gradient = loaded._pass(tier, loaded.tapes.train, rows(codes, seeds), (False, True), 1).gradient
    expected = (value(1e-5) - value(-1e-5)) / 2e-5
    assert gradient @ direction == pytest.approx(expected, rel=1e-6, abs=1e-7)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("seed", range(6))
def test_marginals_and_maxima_equal_enumeration(shape, seed):
    network, query, codes = random_case(shape, seed)
    inference, evidence = Inference(network), Evidence.of_codes(query.columns, codes)
    asked = [name for name in network.names if seed % 2 or not name.startswith("x")]
    marginals, _ = inference.marginals(evidence, asked)
    best, best_logs = most_probable(list(network.names), False, inference, evidence)
    for row, logs in enumerate(restricted(network, query.columns, codes)):
        assert best_logs[row] == pytest.approx(logs.max())
        if logs.max() > -np.inf:
            assert logs[tuple(states[row] for states in best)] == pytest.approx(logs.max())
            for name, found in zip(asked, marginals):
                expected = np.exp(marginal(logs, network, name) - logsumexp(logs))
                np.testing.assert_allclose(found[:, row], expected, atol=1e-12)


def test_the_shapes_reach_every_operation():
    cases = [random_case(shape, seed) for shape in SHAPES for seed in range(12)]
    used = {step.op for n, q, _ in cases for step in compile_plan(structure_of(n), q).steps}
    assert set(Op) - used == {Op.MAX, Op.INPUT}
    for shape, op in ((crossed_functions, Op.DOT), (naive_bayes, Op.MATMUL)):
        plans = (
            compile_plan(structure_of(n), q)
            for n, q, _ in map(random_case, [shape] * 12, range(12))
        )
        assert any(step.op == op for plan in plans for step in plan.steps)
