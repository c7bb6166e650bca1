"""XMLBIF 0.3, as JavaBayes, Weka, pgmpy and pyAgrum write it."""

from xml.etree.ElementTree import Element

from skbk._formats.files import located
from skbk._formats.markup import add, parse_xml, render_xml
from skbk._formats.reading import Builder, read_flat_table, unsupported
from skbk._formats.writing import check_writable, spell_rows
from skbk._network import Network, Table


def parse(data: bytes) -> Network:
    """Read the content of an XMLBIF file."""
    root, builder = parse_xml(data, "bif"), Builder()
    with located(root.line):
        body = root.one("network")
    for variable in body.all("variable"):
        with located(variable.line):
            name, kind = variable.one("name").content, variable.get("type", "nature")
            if kind.lower() not in ("nature", "chance", "discrete"):
                raise ValueError(unsupported(name, kind))
        builder.declare(name, [state.content for state in variable.all("outcome")], variable.line)
    for definition in body.all("definition"):
        with located(definition.line):
            parents = [parent.content for parent in definition.all("given")]
            family = builder.family(definition.one("for").content, parents)
            builder.define(family, Table(read_flat_table(definition.one("table").content, family)))
    return builder.network()


def render(network: Network) -> str:
    """Write the content of an XMLBIF file."""
    check_writable(network, "XMLBIF")
    root = Element("BIF", VERSION="0.3")
    body = add(root, "NETWORK")
    add(body, "NAME", "unknown")
    for node in network:
        variable = add(body, "VARIABLE", TYPE="nature")
        add(variable, "NAME", node.name)
        for state in node.variable.states:
            add(variable, "OUTCOME", str(state))
    for node in network:
        definition = add(body, "DEFINITION")
        add(definition, "FOR", node.name)
        for parent in node.parents:
            add(definition, "GIVEN", parent)
        add(definition, "TABLE", " ".join(spell_rows(network.table(node.name))))
    return render_xml(root)
