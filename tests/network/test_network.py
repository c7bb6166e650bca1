import copy
import os
import pickle
import subprocess
import sys

import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from skbk import Function, Monotone, Network, Never, Node, NoisyOR, Table
from tests.network.helpers import BINARY, LEVELS, build
from tests.networks import random_network


def readings(*tables, fixed=()):
    """A cause and one reading of it, "r0", "r1", ..., for each table."""
    nodes = [Node(f"r{i}", BINARY, "a", table, fixed=i in fixed) for i, table in enumerate(tables)]
    return Network([Node("a", BINARY), *nodes], ties=[[node.name for node in nodes]])


def noise(rate):
    return [[1 - rate, rate], [rate, 1 - rate]]


def test_networks_compare_and_hash_by_content():
    network = random_network(0)
    assert network == random_network(0) and hash(network) == hash(random_network(0))
    assert len({network, network.fix(), network.forget(), random_network(1)}) == 4


def test_the_hash_is_the_same_in_another_process():
    code = "from tests.networks import random_network; print(hash(random_network(0)))"
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    output = subprocess.check_output([sys.executable, "-c", code], env=environment)
    assert int(output) == hash(random_network(0))


def test_lambdas_do_not_stop_pickling_and_copies_are_shared():
    network = build(lambda a: a, a=BINARY).constrain(Never(a="no", y="yes"))
    restored = pickle.loads(pickle.dumps(network))
    assert restored == network and not restored.table("y").flags.writeable
    assert clone(network, safe=False) is network and copy.deepcopy(network) is network


def test_nothing_can_be_changed():
    values = np.array([0.25, 0.75])
    network = build(values)
    values[0] = 0
    assert network.table("y").tolist() == [0.25, 0.75]
    with pytest.raises(ValueError, match="read-only"):
        network.table("y")[0] = 1
    causes = build(NoisyOR(), a=BINARY)["y"].knowledge
    for thing, name in [(network, "nodes"), (network["y"], "fixed"), (causes, "leak")]:
        with pytest.raises(AttributeError, match="cannot be changed"):
            setattr(thing, name, None)


def test_fix_and_forget_return_new_networks():
    network = build([[1, 0], [0.5, 0.5]], a=BINARY)
    assert [node.fixed for node in network.fix()] == [False, True]
    assert not network["y"].fixed
    assert network.fix().forget() == build(None, a=BINARY)
    with pytest.raises(ValueError, match="'a' cannot be fixed"):
        network.fix("a")
    with pytest.raises(ValueError, match=r"closest names are \['y'\]"):
        network.forget("Y")
    with pytest.raises(TypeError, match="Unpack"):
        network.fix(["y"])


def test_nodes_may_come_in_any_order():
    network = Network([Node("c", BINARY, ["b", "a"]), Node("b", BINARY, "a"), Node("a", BINARY)])
    assert network.names == ("c", "b", "a") and network.order == ("a", "b", "c")


def test_edges_and_graphs_give_networks_with_open_states():
    edges = [("a", "b"), ("c", "b")]
    network = Network.from_edges(edges)
    assert network == Network.from_edges(nx.DiGraph(edges))
    assert network["b"].parents == ("a", "c") and network["b"].states is None
    with pytest.raises(TypeError, match="DiGraph"):
        Network.from_edges(nx.Graph(edges))


def test_reordering_states_under_a_table_is_refused():
    with pytest.raises(ValueError, match=r"'a' are in a new order.*\['y'\]"):
        build(noise(0.1), a=BINARY).with_nodes(Node("a", BINARY[::-1]))
    assert build(None, a=BINARY).with_nodes(Node("a", BINARY[::-1]))["a"].states == ("yes", "no")


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([Node("a", BINARY, "b"), Node("b", BINARY, "a")], "cycle a -> b -> a"),
        ([Node("a", BINARY, "a")], "cycle a -> a"),
        ([Node("flu", BINARY), Node("a", BINARY, "Flu")], r"'Flu'.*\['flu'\]"),
        ([Node("a", BINARY), Node("a", LEVELS)], "Several nodes"),
        ([Node("a"), Node("b", BINARY, "a", Monotone())], r"needs the states of \['a'\]"),
        ([], "at least one"),
    ],
)
def test_bad_graphs_are_refused(nodes, message):
    with pytest.raises(ValueError, match=message):
        Network(nodes)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((1, BINARY), "non-empty string"),
        (("a", "yes"), "ordered list"),
        (("a", {"no", "yes"}), "ordered list"),
        (("a", 2), r"range\(3\)"),
        (("a", []), "between 1 and"),
        (("a", range(10**12)), "between 1 and"),
        (("a", ["x", "x"]), "more than once"),
        (("a", ["x", np.nan]), "empty cell"),
        (("a", ["x", None]), "string, number or boolean"),
        (("a", BINARY, [0.5, 0.5]), "fourth argument"),
        (("a", BINARY, ["b", "b"]), "more than once"),
        (("a", BINARY, ["b"], NoisyOR), r"NoisyOR\(\)"),
    ],
)
def test_bad_nodes_are_refused(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        Node(*arguments)


def test_tied_tables_are_averaged_evenly():
    network = readings(None, noise(0.1), noise(0.1), noise(0.2), noise(0.4))
    for i in range(5):
        assert_allclose(network.table(f"r{i}"), noise(0.2))


def test_a_tie_keeps_the_zeros_of_all():
    network = readings([[1, 0], [0.5, 0.5]], Table(possible=[[1, 1], [0, 1]]))
    assert_array_equal(network.table("r1"), np.eye(2))


def test_a_fixed_table_wins_and_fix_and_forget_reach_the_whole_group():
    network = readings(noise(0.3), noise(0.1), fixed=[1])
    assert network["r0"].fixed and network.table("r0").tolist() == noise(0.1)
    assert not network.forget("r0")["r1"].knowledge.given
    assert readings(noise(0.1), None).fix("r0")["r1"].fixed


def test_a_kind_spreads_to_tied_variables_about_which_nothing_is_stated():
    assert isinstance(readings(None, NoisyOR())["r0"].knowledge, NoisyOR)


def test_overlapping_ties_merge():
    network = Network([Node(name, BINARY) for name in "abcd"])
    assert network.tie("d", "b").tie("a", "d").ties == (("a", "b", "d"),)


@pytest.mark.parametrize(
    ("tables", "fixed"),
    [
        ((noise(0.1), noise(0.2)), [0, 1]),
        ((noise(0), noise(1)), []),
        ((noise(0.1), noise(0)), [0]),
        ((NoisyOR(), Monotone()), []),
        ((noise(0.9), Monotone()), [0]),
        ((Function(), noise(0.1)), []),
    ],
)
def test_conflicting_ties_are_refused(tables, fixed):
    with pytest.raises(ValueError, match="'r0' and 'r1' cannot be tied"):
        readings(*tables, fixed=fixed)


@pytest.mark.parametrize(("states", "message"), [(LEVELS, "shapes"), (BINARY[::-1], "orders")])
def test_ties_need_matching_states(states, message):
    with pytest.raises(ValueError, match=message):
        Network([Node("a", BINARY), Node("b", states)]).tie("a", "b")


def test_a_large_network_tabulates_each_function_once_and_shares_tied_tables():
    calls = []
    copy = Function(lambda previous: calls.append(previous) or previous)
    chain = [Node(f"v{i + 1}", BINARY, f"v{i}", copy) for i in range(6199)]
    leaves = [Node(f"leaf{i}", BINARY, f"v{i}", noise(0.1)) for i in range(800)]
    network = Network([Node("v0", BINARY), *chain, *leaves])
    network = network.tie(*(leaf.name for leaf in leaves)).fix("leaf7")
    assert len(network) == 7000 and len(calls) == 2 * 6199
    assert len({id(network[leaf.name].knowledge) for leaf in leaves}) == 1
