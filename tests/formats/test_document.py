import json

import numpy as np
import pytest

from skbk import Bins, Function, Network, Never, Node, Table
from skbk._formats import read_document, write_document
from skbk._formats.document import network_from_record, network_record
from skbk._network import Entries, Gaussian, Knowledge, Logistic, Monotone, NoisyMAX, NoisyOR
from skbk._network.kinds.softmax import softmax
from tests.formats.helpers import garden
from tests.formats.version_1.kinds import Cited
from tests.networks import random_network

BINARY = ["no", "yes"]


class Uniform(Knowledge):
    """A user's own kind, which carries any attribute along."""

    def __init__(self, note=None):
        self.note = note

    def n_weights(self, family):
        return family.shape[-1]

    def table(self, weights, family):
        return np.broadcast_to(softmax(weights), family.shape)


def everything():
    """A network with each kind of variable and knowledge, tied where that takes special care."""
    nodes = [
        Node("flag", [False, True], [], [1 / 3, 2 / 3], fixed=True),
        Node("mixed", [1, 2.5, "1", -np.inf]),
        Node("age", Bins([0.1, 1 / 3])),
        Node("quantiles", Bins(4)),
        Node("open"),
        Node("pain", ["severe", "mild"], order="descending"),
        Node("ordinal", range(3), ["pain"], Logistic([0.5], [1, -1], increasing="pain")),
        Node("nominal", range(3), ["x1", "pain"], Logistic({"x1": [0, 1, 2]})),
        Node("infinite", [0, np.inf], ["flag"], lambda flag: np.inf if flag else 0),
        Node("cited", BINARY, ["flag"], Cited("a survey", [0.4], -1)),
        Node("loose", float, ["open"]),
        Node("zeros", range(3), ["age"], Table(possible=lambda zeros, age: zeros >= age.number)),
        Node("known", BINARY, ["flag"], lambda flag: BINARY[flag]),
        Node("unknown", BINARY, ["flag"], Function()),
        Node("entries", BINARY, ["flag"], Entries({True: {"yes": 0.3}}, low=0.1)),
        Node("rising", range(3), ["age"], Monotone()),
        Node("max", range(3), ["age", "flag"], NoisyMAX(leak=[0.9, 0.1, 0], fix_given=True)),
        Node("own", BINARY, ["flag"], Uniform()),
    ]
    for copy in "12":
        nodes += [
            Node(f"or{copy}", BINARY, ["flag", "known"], NoisyOR([0.8, None])),
            Node(f"x{copy}", float, ["flag"], Gaussian([1, None], 2)),
            Node(f"y{copy}", BINARY, ["x1", "age"], Logistic({"x1": 0.7}, increasing="age")),
        ]
    ties = [[f"{name}1", f"{name}2"] for name in ("or", "x", "y")]
    return Network(
        nodes, inputs=["x1", "age"], ties=ties, constraints=[Never(age="< 0.1", zeros=2)]
    )


def trained(network):
    """Give every variable whose states are known values as arbitrary as training leaves them."""
    rng, estimates = np.random.default_rng(0), {}
    followers = {name for group in network.ties for name in group[1:]}
    for name in sorted(set(network.names) - {"open", "loose", "flag", *followers}):
        knowledge, family = network[name].knowledge, network.family(name)
        if knowledge.per_row:
            knowledge = knowledge.calibrate(family, rng.normal(size=(9, 1)), np.ones(9))
        fitted = knowledge.fitted(rng.normal(size=knowledge.n_weights(family)), family)
        estimates[name] = fitted
    return network.with_estimates(estimates)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "network.json"


@pytest.mark.parametrize(
    "change", [lambda n: n, trained, lambda n: trained(n).fix(), Network.forget]
)
def test_everything_comes_back_from_strict_json(path, change):
    network = change(everything())
    network.write(path)
    json.loads(path.read_text(), parse_constant=pytest.fail)
    found = Network.read(path)
    assert [node for node in found if node != network[node.name]] == []
    assert found == network and found.stated == network.stated
    assert network_from_record(json.loads(json.dumps(network_record(network)))) == network
    assert list(map(type, found["mixed"].states)) == [int, float, str, float]
    assert found["flag"].states[1] is True


@pytest.mark.parametrize("seed", range(10))
def test_random_networks_come_back(path, seed):
    network = random_network(seed).fix("twin").forget("v0")
    network.write(path)
    assert Network.read(path) == network


def test_odd_numbers_keep_their_bits(path):
    odd = np.array([np.nan, -np.nan, np.inf, -np.inf, -0.0, 5e-324, 0.1 + 0.2])
    note = (odd, np.float32(0.1), np.array(2), np.zeros((0, 2), bool), (np.nan, None, "nan"))
    network = Network([Node("a", BINARY, [], Uniform(note))])
    network.write(path)
    found = Network.read(path)
    assert found == network
    assert found["a"].knowledge.note[0].tobytes() == odd.tobytes()


def test_any_text_is_a_name(path):
    network = Network([Node(" \ud800\x00\né ", ["\t"])])
    network.write(path)
    assert Network.read(path) == network


def test_a_tied_table_is_written_once(path):
    table = np.random.default_rng(0).dirichlet(np.ones(2), size=100)
    pixels = [Node(f"p{i}", [0, 1], ["class"], table) for i in range(1000)]
    network = Network([Node("class", range(100)), *pixels], ties=[[p.name for p in pixels]]).fix()
    network.write(path)
    assert path.stat().st_size < 80 * len(pixels)
    assert Network.read(path) == network


def test_tied_gates_too_wide_for_a_table_come_back(path):
    causes = [Node(f"c{i}", BINARY) for i in range(40)]
    effects = [Node(name, BINARY, [cause.name for cause in causes], NoisyOR()) for name in "ab"]
    network = Network([*causes, *effects], ties=[["a", "b"]])
    network.write(path)
    assert Network.read(path) == network


def test_a_classifier_section_is_passed_through(path):
    extra = {"target": "wet", "classes": ["no", "yes"], "params": {"tol": 1e-7, "features": None}}
    write_document(path, garden(), extra)
    assert json.loads(path.read_text())["classifier"] == extra
    assert read_document(path) == (garden(), extra)
    assert Network.read(path) == garden()
    garden().write(path)
    assert read_document(path) == (garden(), {})


def test_a_classifier_needs_the_json_ending(tmp_path):
    with pytest.raises(ValueError, match=r"must end in \.json"):
        write_document(tmp_path / "model.bif", garden(), {})


def test_knowledge_that_is_no_plain_data_is_refused(path):
    with pytest.raises(ValueError, match=r"The variable 'a': .* cannot be saved"):
        Network([Node("a", BINARY, [], Uniform(print))]).write(path)


def test_a_kind_is_found_after_its_module_is_renamed(path, read):
    network = Network([Node("a", BINARY, [], Uniform())])
    network.write(path)
    assert read(path.read_text().replace(__name__, "__main__"), "json") == network


def test_a_file_cannot_have_a_module_imported(path, read, monkeypatch):
    (path.parent / "planted.py").write_text("raise SystemExit")
    monkeypatch.syspath_prepend(path.parent)
    garden().write(path)
    with pytest.raises(ValueError, match="'Evil' of module 'planted' is not defined"):
        read(path.read_text().replace('"Table"', '"Evil", "module": "planted"'), "json")


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            '"version": 2',
            '"version": 3, "new": 0',
            "version 3, but this skbk reads up to version 2",
        ),
        ('"skbk"', '"other"', "not a network written by skbk"),
        ('"nodes": [', '"nodes": [,', "line 4: The JSON is malformed"),
        ('"nodes": [', '"nodes": ' + "[" * 9999, "line 4: .* nested past the limit of 64"),
        ('"nodes": [', '"nodes": [7,', r"nodes\[0\]: Expected an object"),
        ('"fixed": true', '"fixed": "no"', r"nodes\[0\]: 'fixed' is 'no'"),
        ('"fixed": true', '"fixd": true', r"'fixd' is not a key here.*\['fixed'\]"),
        ('"fixed": true', '"fixed": true, "fixed": false', r"repeats the keys \['fixed'\]"),
        ('"name": "flag",', "", "'name' is missing"),
        ('"ties": [', '"ties": [3, ', "ties: "),
        ("0.3333333333333333, 0.6", "0.5, 0.6", "'flag' sum to 1.16"),
        ("0.3333333333333333, 0.6", "null, 0.6", "There is nan in the row of 'flag'"),
        ("0.3333333333333333, 0.6", '"1/3", 0.6', "'probabilities' needs numbers"),
        ("0.3333333333333333, 0.6", "0.6", r"nodes\[0\]: 'probabilities' needs .* \(2,\)"),
        ('"probabilities"', '"probability"', r"'probability' is not a key.*'probabilities'"),
        ('"sign": "increasing"', '"sing": "increasing"', "'sing' is not a key"),
        ('"sign": "increasing"', '"sign": "up"', "'increasing' or 'decreasing'"),
        ('"parents": {"pain"', '"parents": {"pian"', "'pian', which is not one of its parents"),
        ('"parents": ["pain"]', '"parents": ["open"]', "needs the states of 'open'"),
        ('"note": null', '"bind": null', "A Uniform cannot have the attribute 'bind'"),
        ('"note": null', '"_hash": null', "A Uniform cannot have the attribute '_hash'"),
        (
            '"note": null',
            '"note": {"dtype": "object", "shape": [], "values": []}',
            "dtype 'object'",
        ),
        ('"bins": [0.1,', '"states": [0], "bins": [0.1,', "only one of"),
        ("[0.9, 0.1, 0.0]", "[0.9, 0.5, 0.0]", "'max'"),
        ('"absent": false', '"absent": 9', "9 is not a state of 'flag'"),
        ("[2.0, 2.0]", "[2.0, -2.0]", "'x1'.* sd above zero"),
        ('"note": null, "weights": null', '"weights": [1, 2, 3]', "'own'"),
        ('"allowed": [true', '"allowed": ["no"', "true or false"),
    ],
    ids=lambda value: value[:24],
)
def test_malformed_content_is_refused(path, read, old, new, message):
    everything().write(path)
    with pytest.raises(ValueError, match=message):
        read(path.read_text().replace(old, new, 1), "json")


def test_records_are_in_the_users_terms():
    nodes = {node["name"]: node for node in network_record(trained(everything()))["nodes"]}
    assert nodes["known"]["stated"] == {"kind": "Function", "outputs": BINARY}
    assert nodes["rising"]["stated"]["parents"] == {"age": {"sign": "increasing"}}
    assert nodes["y1"]["stated"] == {
        "kind": "Logistic",
        "ordinal": True,
        "parents": {"x1": {"coefficients": 0.7}, "age": {"sign": "increasing"}},
    }
    assert nodes["y1"]["estimate"]["parents"]["x1"].keys() == {"coefficients", "mean", "sd"}
    assert nodes["cited"]["stated"]["attributes"] == {"source": "a survey"}
