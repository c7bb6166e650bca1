import itertools
import subprocess
import sys
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest

from skbk import ACClassifier, Bins, Network, Never, Node
from skbk.datasets import digit_network
from tests.plot.cases import AWKWARD, STATED, random_graph, svg_texts

WORDS = ["".join(letters) for letters in itertools.product("abcdefghij", repeat=3)]


def test_summary_of_a_small_network():
    more = Node("age", Bins([30])), Node("heat", float, ["flu"]), Node("town")
    network = STATED.with_nodes(*more).constrain(Never(flu="no", age=0))
    assert str(network).splitlines() == [
        "Network of 9 variables and 6 edges",
        "Tables: 1 fixed, 2 prior, 6 learned; 2 tied in 1 group",
        "Constraints: never flu='no' and age=0",
        "",
        "variable  states           parents  table",
        "flu       no, yes                   learned",
        "mood      sunny, gloomy    flu      learned",
        "smiles    no, yes          mood     learned",
        "test      neg, pos         flu      fixed",
        "cough     no, yes          flu      prior, tie 1",
        "sneeze    no, yes          flu      prior, tie 1",
        "age       < 30, >= 30               learned",
        "heat      (continuous)     flu      learned, Gaussian",
        "town      (from the data)           learned",
    ]


def test_the_summary_stays_out_of_other_reprs():
    assert repr(STATED) in repr(ACClassifier(STATED))
    printed = []
    for stack in [STATED], [[], STATED]:
        STATED._repr_pretty_(SimpleNamespace(text=printed.append, stack=stack), False)
    assert printed == [str(STATED), repr(STATED)]


@pytest.mark.parametrize(
    "build, expected",
    [
        (lambda: random_graph(0, 1000, 3000), "30 of 1,000 variables"),
        (lambda: Network.from_edges(itertools.pairwise(WORDS)), "8 of 1,000 variables"),
        (lambda: Network.from_edges([("spam", word) for word in WORDS]), "and 999 alike"),
        (lambda: Network.from_edges([(word, "spam") for word in WORDS]), "and 999 alike"),
        (lambda: Network.from_edges(itertools.combinations(WORDS[:60], 2)), "of 60 variables"),
        (lambda: digit_network(12), "and 143 alike"),
        (lambda: Network([Node("long" * 9999, range(9999))]), "long...long"),
    ],
)
def test_large_networks_stay_short(build, expected):
    network = build()
    page, lines = network._repr_html_(), str(network).splitlines()
    assert expected in "".join(svg_texts(page)) + str(network)
    assert len(page) < 100_000
    assert len(lines) < 50 and max(map(len, lines)) < 120
    assert f"{len(network):,} variable" in lines[0]


def test_names_stay_text():
    names = [*AWKWARD, "</svg><script>", "bell\a\x1b[2J\n\ud800"]
    nodes = [Node(name, [name, "b"]) for name in names]
    network = Network(nodes, inputs=names, constraints=[Never({names[2]: "b"})])
    page = network._repr_html_()
    assert {*names[:-1], r"bell\x07\x1b[2J\n\ud800"} <= set(svg_texts(page))
    assert not ElementTree.fromstring(page).findall(".//{*}script") and "<b>" not in page
    assert "mathjax_ignore" in ElementTree.fromstring(page).get("class")
    assert str(network).replace("\n", "").isprintable()


def test_only_the_displays_need_matplotlib():
    script = """
import sys
sys.modules["matplotlib"] = sys.modules["dask"] = None
from skbk import Network
print("<svg" in Network.from_edges([("a", "b")])._repr_html_())
import skbk.plot
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout.strip() == "True"
    assert "ImportError: skbk.plot needs matplotlib. Install it with `pip" in result.stderr
