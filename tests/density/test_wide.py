"""What is done at once for many columns, or shared by alike nodes, equals doing each alone."""

import pickle

import numpy as np
import pandas as pd
import pytest

from skbk import ACDensity, Network, Node, Table
from skbk._compiler import Structure, structure_of
from skbk._data import codes
from skbk._data.columns import read_columns
from skbk._data.encoder import Encoder

NAMES = [f"x{j}" for j in range(6)]
SIZES = [2, 3, 3, 4, 2, 3]
NETWORK = Network(
    [Node("z", range(2)), *(Node(name, range(n), ["z"]) for name, n in zip(NAMES, SIZES))]
)


def answers(n_rows=60):
    rng = np.random.default_rng(0)
    cells = rng.integers(SIZES, size=(n_rows, len(SIZES))).astype(float)
    return np.where(rng.random(cells.shape) < 0.3, np.nan, cells)


@pytest.fixture(params=[0, 10**9], ids=["kernel", "numpy"])
def encoder(request, monkeypatch):
    monkeypatch.setattr(codes, "_MANY_CELLS", request.param)
    return Encoder(NETWORK, NAMES)


@pytest.mark.parametrize("order", "CF")
def test_a_table_of_codes_is_read_as_its_columns_are(encoder, order):
    cells = np.asarray(answers(), order=order)
    expected = np.nan_to_num(cells, nan=-1).T
    assert np.array_equal(codes.own_codes(cells, encoder.n_states, False), expected)
    columns = read_columns(pd.DataFrame(cells))
    for form in (columns, list(columns)):
        assert np.array_equal(encoder.encode(form, len(cells)).codes, expected)


@pytest.mark.parametrize("cell", [-1, 0.5, 2, 65536, np.inf, -np.inf])
def test_a_number_that_is_no_state_is_refused_by_its_column(encoder, cell):
    cells = answers()
    cells[-1, 4] = cell
    with pytest.raises(ValueError, match="Column 'x4' contains"):
        encoder.encode(read_columns(cells), len(cells))


def test_one_table_for_many_nodes_is_read_by_the_states_of_each():
    rows = {"a": [0.9, 0.1], "b": [0.2, 0.8]}
    roots = [Node("p", ["a", "b"]), Node("q", ["b", "a"])]
    network = Network([*roots, *(Node(f"{p}{i}", [0, 1], [p], rows) for p in "pq" for i in (1, 2))])
    assert network["p1"].knowledge is network["p2"].knowledge
    assert network.table("p2").tolist() == [[0.9, 0.1], [0.2, 0.8]]
    assert network.table("q2").tolist() == [[0.2, 0.8], [0.9, 0.1]]
    assert network.ties == ()


def test_a_network_keeps_no_hold_on_the_array_that_it_was_given():
    given = np.array([0.25, 0.75])
    network = Network([Node("a", [0, 1], [], given)])
    given[:] = 0.5
    assert network.table("a").tolist() == [0.25, 0.75]


def test_nodes_that_share_a_prior_learn_as_if_each_had_its_own():
    guess, X = np.array([[0.6, 0.3, 0.1], [0.1, 0.3, 0.6]]), pd.DataFrame(answers(), columns=NAMES)

    def fitted(table):
        nodes = [Node(name, range(3), ["z"], table()) for name in ("x1", "x2", "x5")]
        nodes.append(Node("x3", range(4), ["z"], Table(possible=lambda x3, z: x3 != z)))
        return ACDensity(NETWORK.with_nodes(*nodes), random_state=0).fit(X).network_

    shared = fitted(lambda: guess)
    assert shared == fitted(guess.copy) == pickle.loads(pickle.dumps(shared))
    assert not np.allclose(shared.table("x1"), shared.table("x2"))
    assert structure_of(shared) == Structure(shared)
