"""Models to draw, and ways to read a picture."""

import io
from functools import cache
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np

from skbk import ACClassifier, Network, Node
from skbk.inspection import sample

NO_YES = ["no", "yes"]
FLU = Network(
    [
        Node("flu", NO_YES, [], [0.7, 0.3]),
        Node("mood", ["sunny", "gloomy"], ["flu"], [[0.9, 0.1], [0.2, 0.8]]),
        Node("smiles", NO_YES, ["mood"], [[0.2, 0.8], [0.9, 0.1]]),
        Node("test", ["neg", "pos"], ["flu"], [[0.95, 0.05], [0.2, 0.8]]),
        Node("cough", NO_YES, ["flu"], [[0.8, 0.2], [0.4, 0.6]]),
        Node("sneeze", NO_YES, ["flu"], [[0.8, 0.2], [0.4, 0.6]]),
    ]
)
STATED = FLU.fix("test").forget("flu", "mood", "smiles").tie("cough", "sneeze")
COLUMNS = ["smiles", "test", "cough", "sneeze"]
AWKWARD = ["$x^{$", "$1 or $2", "<b>&amp;</b>", 'it\'s "so"', "_under", r"back\$lash"]


@cache
def flu_rows():
    cases = sample(FLU, 80, random_state=0)
    return cases[COLUMNS], cases["flu"]


@cache
def flu_classifier(solver="lbfgs"):
    return ACClassifier(STATED, "flu", solver=solver, n_init=1, random_state=0).fit(*flu_rows())


def random_graph(seed, n_nodes, n_edges, name="v{}".format):
    pairs = np.random.default_rng(seed).integers(n_nodes, size=(n_edges, 2))
    parents = [sorted({a for a, b in pairs.tolist() if a < b == i}) for i in range(n_nodes)]
    return Network(Node(name(i), None, [name(j) for j in own]) for i, own in enumerate(parents))


def svg_texts(svg):
    return [text.text for text in ElementTree.fromstring(svg).findall(".//{*}text")]


def drawn_texts(display):
    """Render a display and list its lines of text. A formula would arrive in pieces."""
    with mpl.rc_context({"svg.fonttype": "none"}):
        display.figure_.savefig(file := io.StringIO(), format="svg")
    return [text for text in svg_texts(file.getvalue()) if text]
