"""XDSL, the format of GeNIe and SMILE, with its cpt, deterministic and noisymax nodes.

In a noisymax node the effect's levels fall from its first state to its last, which is absence.
``strengths`` ranks each parent's states in turn, its absent one last. ``parameters`` has a
distribution of the effect for each of those, the cause acting alone, and then the leak.
"""

import math
import re
from collections import Counter
from typing import Any
from xml.etree import ElementTree

import numpy as np

from skbk._formats.files import located
from skbk._formats.markup import Element, add, parse_xml, render_xml
from skbk._formats.reading import Builder, read_flat_table, read_numbers, unsupported
from skbk._formats.writing import PROGRAM, check_writable, identifiers, spell_rows
from skbk._network import Family, Function, Knowledge, Network, Node, NoisyMAX, NoisyOR, Table


def parse(data: bytes) -> Network:
    """Read the content of an XDSL file."""
    root, builder = parse_xml(data, "smile"), Builder()
    with located(root.line):
        if root.all("dynamic"):
            raise ValueError("A dynamic network is not supported. Unroll it in GeNIe first.")
        elements = root.one("nodes").all("*")
    program = next((genie.get("app", "") for genie in root.all("extensions/genie")), "")
    labelled = root.all("extensions/genie/node") if program == PROGRAM else []
    names = {node.get("id", ""): node.findtext("name", "") for node in labelled}
    # Parents must come first among the nodes, so the labels keep the network's own order.
    rank = {id_: position for position, id_ in enumerate(names)}
    elements.sort(key=lambda element: rank.get(element.get("id", ""), len(rank)))
    for element in elements:
        id_ = element.get("id", "")
        states = [state.get("id", "") for state in element.all("state")]
        if element.tag not in ("cpt", "deterministic", "noisymax"):
            raise ValueError(f"{element.line}: {unsupported(id_, element.tag)}")
        builder.declare(names.setdefault(id_, id_), states, element.line)
    for element in elements:
        with located(element.line):
            parents = [names.get(id_, id_) for id_ in element.findtext("parents", "").split()]
            family = builder.family(names[element.attrib["id"]], parents, element.tag != "noisymax")
            builder.define(family, _read_knowledge(element, family, program))
    return builder.network()


def _read_knowledge(element: Element, family: Family, program: str) -> Knowledge:
    if element.tag == "noisymax":
        return _read_noisy_max(element, family)
    if element.tag == "deterministic":
        return _read_function(element.one("resultingstates").content, family)
    if len(family.parents) > 1 and program.startswith("aGrUM"):
        return _read_agrum_table(element.one("probabilities").content, family, program)
    return Table(read_flat_table(element.one("probabilities").content, family))


def is_known_agrum(version: str) -> bool:
    """Say whether this aGrUM is one seen to vary the first parent fastest, unlike GeNIe."""
    return tuple(map(int, re.findall(r"\d+", version)[:3])) <= (3, 3, 1)


def _read_agrum_table(text: str, family: Family, program: str) -> Table:
    if not is_known_agrum(program):
        raise ValueError(
            f"The order of the rows of {family.name!r} is not known: earlier versions than "
            f"{program} differ in it from GeNIe. Save the network as .bifxml, .net or .bif."
        )
    table = read_flat_table(text, Family(family.child, family.parents[::-1]))
    return Table(np.moveaxis(table.T, 0, -1))


def _read_function(text: str, family: Family) -> Function:
    n_rows = math.prod(family.shape[:-1])
    if len(results := text.split(None, n_rows)) != n_rows:
        raise ValueError(f"{family.name!r} needs {n_rows} resulting states, one for each row.")
    positions = {state: family.child.position(state) for state in dict.fromkeys(results)}
    chosen = np.array([positions[state] for state in results])
    return Function(chosen[:, None] == np.arange(family.shape[-1]))


def _read_noisy_max(element: Element, family: Family) -> NoisyMAX:
    name, states = family.child
    n_rows = sum(family.shape[:-1]) + 1
    ranks = element.findtext("strengths", "").split()
    numbers = read_numbers(element.one("parameters").content, n_rows * len(states), name)
    rows = np.reshape(numbers, (n_rows, len(states)))
    strengths, absent, start = {}, {name: states[-1]}, 0
    for parent in family.parents:
        ranked = ranks[start : start + len(parent.states)]
        if set(ranked) != set(map(str, range(len(parent.states)))) or len(ranks) != n_rows - 1:
            raise ValueError(f"The strengths of {name!r} must rank each parent's states, from 0.")
        by_strength = [parent.states[int(position)] for position in ranked]
        strengths[parent.name] = dict(zip(by_strength, rows[start:]))
        absent[parent.name] = by_strength[-1]
        start += len(ranked)
    return NoisyMAX(strengths, rows[-1], absent=absent)


def render(network: Network) -> str:
    """Write the content of an XDSL file."""
    ids = identifiers(network.names)
    tags = {node.name: _tag(node) for node in network}
    check_writable(network, "XDSL", ids, {name for name, tag in tags.items() if tag != "cpt"})
    root = ElementTree.Element("smile", version="1.0", id="unknown", numsamples="10000")
    nodes = add(root, "nodes")
    for name in network.order:
        node, element = network[name], add(nodes, tags[name], id=ids[name])
        for state in node.variable.states:
            add(element, "state", id=str(state))
        if node.parents:
            add(element, "parents", " ".join(ids[parent] for parent in node.parents))
        _add_knowledge(element, node.knowledge, network.family(name))
    _add_labels(root, network, ids)
    return render_xml(root)


def _tag(node: Node) -> str:
    """Choose the kind of node that holds this knowledge with the states as they are."""
    knowledge: Any = node.knowledge
    states = node.variable.states
    if isinstance(knowledge, Function) and knowledge.known:
        # Resulting states are separated by spaces.
        return "cpt" if any(re.search(r"\s", str(state)) for state in states) else "deterministic"
    # A user's subclass may combine its causes in another way.
    if type(knowledge) in (NoisyMAX, NoisyOR) and knowledge.absent[-1] == len(states) - 1:
        return "noisymax"
    return "cpt"


def _add_knowledge(element: ElementTree.Element, knowledge: Any, family: Family) -> None:
    if element.tag == "cpt":
        add(element, "probabilities", " ".join(spell_rows(knowledge.given_table(family))))
    elif element.tag == "deterministic":
        results = knowledge.given_table(family).argmax(axis=-1).ravel()
        add(element, "resultingstates", " ".join(str(family.child.states[i]) for i in results))
    else:
        ranks, rows, start = [], [], 1
        for size, absent in zip(family.shape[:-1], knowledge.absent):
            ranked = [*(i for i in range(size) if i != absent), absent]
            ranks += ranked
            rows += [start + i for i in ranked]
            start += size
        add(element, "strengths", " ".join(map(str, ranks)))
        add(element, "parameters", " ".join(spell_rows(knowledge.values[[*rows, 0]])))


def _add_labels(root: ElementTree.Element, network: Network, ids: dict[str, str]) -> None:
    """Add what GeNIe draws: each variable's name, in a row below those of its parents."""
    genie = add(add(root, "extensions"), "genie", version="1.0", app=PROGRAM, name="unknown")
    depths: dict[str, int] = {}
    for name in network.order:
        depths[name] = 1 + max((depths[parent] for parent in network[name].parents), default=-1)
    widths: Counter[int] = Counter()
    for name in network.names:
        left, top = 20 + 130 * widths[depths[name]], 20 + 100 * depths[name]
        widths[depths[name]] += 1
        label = add(genie, "node", id=ids[name])
        add(label, "name", name)
        add(label, "interior", color="ffffff")
        add(label, "outline", color="000000")
        add(label, "font", color="000000", name="Arial", size="8")
        add(label, "position", f"{left} {top} {left + 110} {top + 50}")
