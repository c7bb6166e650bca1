"""Sifting a peaked product, and looking rows up among their patterns, change no answer."""

import numpy as np
import pytest
from scipy.special import logsumexp

from skbk import ACClassifier, Network, Node
from skbk._circuit import Circuit, Rows
from skbk._circuit.circuit import SIFTED
from skbk._compiler import Query, compile_plan, structure_of
from skbk._inference.evidence import Evidence
from skbk._inference.inference import given_tables
from skbk._inference.patterns import patterns
from skbk.datasets import digit_network, make_rectangles, rectangle_network

SIZE, N_ROWS = 11, 21


@pytest.fixture(scope="module")
def rectangles():
    """A circuit with very sure pixels, images, and each rectangle's log-joint with each class."""
    network = rectangle_network(SIZE)
    query = Query(network.inputs, frozenset(network.inputs), target="shape", classes=(0, 1))
    structure, tables = structure_of(network), given_tables(network)
    on = np.array([[1e-3, 2e-3], [3e-3, 0.999]])
    span = structure.slots[network.inputs[0]][0].span
    tables[span] = np.stack([1 - on, on], axis=-1).ravel()
    images = make_rectangles(N_ROWS, SIZE, random_state=0)[0]

    first, last = np.triu_indices(SIZE)
    covers = ((first[:, None] <= np.arange(SIZE)) & (np.arange(SIZE) <= last[:, None])).astype(int)
    cells = 4 * covers[:, None, :, None] + 2 * covers[None, :, None, :]
    entries = cells.reshape(1, -1, SIZE**2).astype(np.int8) + images[:, None].astype(np.int8)
    counts = np.stack([(entries == entry).sum(axis=2) for entry in range(8)], axis=2)
    prior = np.outer(*[1 / SIZE / (SIZE - first)] * 2).ravel()
    tall = (1 + np.sign(np.subtract.outer(last - first, last - first)).ravel()) / 2
    with np.errstate(divide="ignore"):
        joint = counts @ np.log(tables[span]) + np.log(prior * [tall, 1 - tall])[:, None]
    circuit = Circuit(compile_plan(structure, query), query).with_tables(tables)
    return circuit, images.T.astype(np.int16), span, counts, joint


def test_sifted_gradients_are_exact_even_for_labels_that_are_all_but_impossible(rectangles):
    circuit, codes, span, counts, joint = rectangles
    labels, every = np.arange(N_ROWS) % 2, np.arange(N_ROWS)
    seeds = np.vstack([labels == 0, labels == 1, np.ones(N_ROWS)])
    rows = Rows(codes, np.zeros((0, N_ROWS)), seeds)
    assert circuit.tapes.train.sifted
    first_try = circuit._pass(SIFTED[0], circuit.tapes.train, rows, (False, True), 1)
    assert 0 < np.isnan(first_try.logs[-1]).sum() < N_ROWS

    found, logs = circuit.run(rows, gradient=True), logsumexp(joint[labels, every], axis=1)
    np.testing.assert_allclose(found.logs[labels, every] + found.logs[-1], logs, atol=1e-10, rtol=0)
    expected = np.einsum("nr,nre->e", np.exp(joint[labels, every] - logs[:, None]), counts)
    np.testing.assert_allclose((found.gradient * circuit.tables)[span], expected, rtol=1e-10)


def test_only_rough_answers_lose_their_tiny_posteriors(rectangles):
    circuit, codes, _, _, joint = rectangles
    rows = Rows(codes, *[np.zeros((0, N_ROWS))] * 2)
    expected = np.exp(logsumexp(joint, axis=2) - logsumexp(joint, axis=(0, 2)))
    np.testing.assert_allclose(circuit.run(rows, as_logs=False).logs[:-1], expected, rtol=1e-10)
    rough = circuit.run(rows, rough=True, as_logs=False).logs[:-1]
    np.testing.assert_allclose(rough, expected, atol=1e-12)
    assert rough.min() == 0 < expected.min()


def test_long_sums_are_not_swept_twice():
    network = digit_network(28)
    query = Query(network.inputs, frozenset(network.inputs), target="digit", classes=(0, 1))
    assert not Circuit(compile_plan(structure_of(network), query), query).tapes.train.sifted


@pytest.mark.parametrize("lowest", [0, -1])
def test_a_long_table_of_few_patterns_gets_the_answers_of_its_rows(lowest):
    a, b = np.array([[0.2, 0.8, 0.0], [0.5, 0.5, 0.0]]), np.array([[0.9, 0.1], [0.3, 0.7]])
    nodes = [Node("a", range(3), ["y"], a), Node("b", range(2), ["y"], b)]
    network = Network([Node("y", range(2), [], [0.4, 0.6]), *nodes]).fix()
    X = np.random.default_rng(0).integers(lowest, 2, (5000, 2), np.int8)
    assert patterns(network, Evidence.of_codes("ab", X.T), ())[0].n_rows == 12
    model = ACClassifier(network, "y", features=["a", "b"], handle_unknown="ignore")
    model.fit(X[:2], [0, 1])
    joint = np.c_[a, [1, 1]].T[X[:, 0]] * np.c_[b, [1, 1]].T[X[:, 1]] * [0.4, 0.6]
    expected = joint / joint.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(model.predict_proba(X), expected, rtol=1e-12)
    np.testing.assert_allclose(model.predict_log_proba(X), np.log(expected), rtol=1e-12)

    X[4321, 0] = 2
    with pytest.raises(ValueError, match="Row 4321 is impossible"):
        model.predict_proba(X)
    with pytest.raises(ValueError, match="contains -1"):
        model.set_params(handle_unknown="error").fit([[0, 0], [1, 1]], [0, 1]).predict([[-1, 0]])


@pytest.mark.parametrize(
    ("sizes", "n_rows"),
    [
        ((12, 12, 16), 40),
        ((11, 13, 31), 5),
        ((30, 28, 29), 1),
        ((400, 350, 5), 9),
        ((48, 32, 64), 33),
    ],
)
def test_tiles_of_odd_and_even_matrices_give_the_sums_of_einsum(sizes, n_rows):
    rng, (i, j, k) = np.random.default_rng(0), sizes
    tables = [rng.dirichlet(np.ones(shape[-1]), shape[:-1]) for shape in [(i,), (j,), (k,)]]
    roots = [Node(name, range(len(table)), [], table) for name, table in zip("ijk", tables)]
    pairs = {"x": "ij", "y": "jk", "z": "ik"}
    given = [rng.dirichlet([1, 1], shape) for shape in [(i, j), (j, k), (i, k)]]
    leaves = [Node(n, range(2), list(pairs[n]), table) for n, table in zip(pairs, given)]
    network = Network([*roots, *leaves]).fix()
    # Soft evidence on the roots keeps the compiler from doing the products once for all rows.
    query = Query(tuple(pairs), frozenset(), soft=tuple("ijk"), target="i", classes=(*range(i),))
    circuit = Circuit(compile_plan(structure_of(network), query), query)
    assert circuit.tapes.predict.steps["tiled"].any()

    codes, soft = rng.integers(2, size=(3, n_rows), dtype=np.int16), rng.random((i + j + k, n_rows))
    rows = Rows(codes, np.log(soft), np.zeros((0, n_rows)))
    found = circuit.with_tables(given_tables(network)).run(rows).logs
    priors = np.split(np.concatenate(tables)[:, None] * soft, [i, i + j])
    seen = [table[..., line] for table, line in zip(given, codes)]
    joint = np.einsum("in,jn,kn,ijn,jkn,ikn->in", *priors, *seen)
    np.testing.assert_allclose(found[:-1] + found[-1], np.log(joint), rtol=1e-12)
