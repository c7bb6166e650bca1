"""Small networks and comparisons for the tests of every format."""

import warnings

import numpy as np

from skbk import Network, Node

ENDINGS = ["bif", "xdsl", "xmlbif", "net", "json"]
FOREIGN = ENDINGS[:-1]

#: No two rows are alike and the parents differ in size, so any other order shows.
WET = np.array([0.1, 0.2, 0.3, 0.4, 0.5, 0.6]).reshape(2, 3, 1) * [1, -1] + [0, 1]


def garden():
    """The network that the sample texts in these tests describe."""
    return Network(
        [
            Node("rain", ["yes", "no"], [], [0.25, 0.75]),
            Node("hose", ["on", "drip", "off"], [], [0.1, 0.2, 0.7]),
            Node("wet", ["yes", "no"], ["rain", "hose"], WET),
        ]
    )


def from_pyagrum(model):
    nodes = []
    for name in model.names():
        table = model.cpt(name)
        parents = table.names[:0:-1]
        nodes.append(Node(name, model.variable(name).labels(), parents, table.toarray()))
    return Network(nodes)


def write_quietly(network, path):
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        network.write(path)
    return path


def assert_same_distribution(found, expected, atol=1e-15):
    """Compare by name, whatever the order of nodes and parents; states count as text."""
    assert sorted(found.names) == sorted(expected.names)
    for node in expected:
        other = found[node.name]
        assert list(map(str, other.states)) == list(map(str, node.states))
        assert sorted(other.parents) == sorted(node.parents)
        axes = [*map(other.parents.index, node.parents), -1]
        table = found.table(node.name).transpose(axes)
        np.testing.assert_allclose(table, expected.table(node.name), rtol=0, atol=atol)
