"""NET, the language of Hugin, for networks of discrete chance nodes."""

import re
from typing import NamedTuple

from skbk._formats.files import located
from skbk._formats.reading import Builder, read_flat_table, unsupported
from skbk._formats.scanner import QUOTED, WORD, Line, Scanner, check_nesting, quote, unquote
from skbk._formats.writing import PROGRAM, check_writable, identifiers, spell_rows
from skbk._network import Network, Table

_BLOCK = re.compile(
    r"(?:(?P<net>net)|(?:discrete\s++)?node\s++(?P<node>[^\s{}()|;]++)"
    r"|potential\s*+\(\s*+(?P<child>[^\s{}()|;]++)\s*+(?:\|(?P<parents>[^{}()|;]*+))?\))\s*+\{"
)
_UNSUPPORTED = re.compile(
    r"(?:discrete\s++)?(continuous|decision|utility|function|temporal|class|instance)"
    r"\s++(?:node\s++)?(\w++)"
)
_ATTRIBUTE = re.compile(rf'(\w++)\s*+=\s*+((?:[^;"{{}}]++|{QUOTED})*+);')
_END = re.compile(r"\}")


class _Block(NamedTuple):
    line: Line
    head: re.Match[str]
    attributes: dict[str, tuple[Line, str]]

    def text(self, attribute: str) -> str | None:
        """Give the value of an optional attribute that is a string."""
        return unquote(self.attributes[attribute][1]) if attribute in self.attributes else None

    def items(self, attribute: str) -> tuple[Line, str]:
        """Give the place of a required list, and what is within its parentheses."""
        if attribute not in self.attributes:
            name = self.head["node"] or self.head["child"]
            raise ValueError(f"{self.line}: {name!r} has no '{attribute} = (...);'. Add it.")
        line, value = self.attributes[attribute]
        if not (value.startswith("(") and value.endswith(")")):
            raise ValueError(f"{line}: Expected '{attribute} = (...);', with its parentheses.")
        return line, value[1:-1]


def parse(data: bytes) -> Network:
    """Read the content of a NET file."""
    scanner, builder, blocks = Scanner(data, "%.*"), Builder(), []
    check_nesting(scanner.text, "(", ")")
    while not scanner.done:
        blocks.append(_scan_block(scanner))
    ours = any(block.head["net"] and block.text("software") == PROGRAM for block in blocks)
    names = {}
    for block in blocks:
        if id_ := block.head["node"]:
            names[id_] = (ours and block.text("label")) or id_
            states = list(map(unquote, WORD.findall(block.items("states")[1])))
            builder.declare(names[id_], states, block.line)
    for block in blocks:
        if block.head["child"]:
            _define(block, names, builder)
    return builder.network()


def render(network: Network) -> str:
    """Write the content of a NET file."""
    ids = identifiers(network.names)
    check_writable(network, "NET", ids)
    blocks = [_render_block("net", software=quote(PROGRAM))]
    for node in network:
        states = " ".join(quote(str(state)) for state in node.variable.states)
        head = f"node {ids[node.name]}"
        blocks.append(_render_block(head, label=quote(node.name), states=f"({states})"))
    for node in network:
        given = "".join(f" {ids[parent]}" for parent in node.parents)
        head = f"potential ({ids[node.name]}{given and ' |'}{given})"
        table = network.table(node.name)
        lists = [f"({row})" for row in spell_rows(table)]
        for size in reversed(table.shape[:-1]):
            groups = (lists[start : start + size] for start in range(0, len(lists), size))
            lists = ["(" + "\n    ".join(group) + ")" for group in groups]
        blocks.append(_render_block(head, data=lists[0]))
    return "\n".join(blocks)


def _render_block(head: str, **attributes: str) -> str:
    body = "".join(f"  {name} = {value};\n" for name, value in attributes.items())
    return f"{head} {{\n{body}}}\n"


def _scan_block(scanner: Scanner) -> _Block:
    line = scanner.line
    if other := scanner.take(_UNSUPPORTED):
        raise ValueError(f"{line}: {unsupported(other[2], other[1])}")
    block = _Block(line, scanner.need(_BLOCK, "a net, node or potential block"), {})
    while not scanner.take(_END):
        line = scanner.line
        name, value = scanner.need(_ATTRIBUTE, "'name = value;' or '}'").groups()
        if name in block.attributes and name in ("states", "data"):
            raise ValueError(f"{line}: The block has {name!r} twice. Keep one.")
        block.attributes[name] = (line, value.rstrip())
    return block


def _define(block: _Block, names: dict[str, str], builder: Builder) -> None:
    ids = [block.head["child"], *(block.head["parents"] or "").replace(",", " ").split()]
    name, *parents = (names.get(id_, id_) for id_ in ids)
    with located(block.line):
        family = builder.family(name, parents)
    line, data = block.items("data")
    with located(line):
        if data.count("(") != data.count(")"):
            raise ValueError(f"The parentheses in the data of {name!r} do not pair up.")
        numbers = data.replace("(", " ").replace(")", " ")
        builder.define(family, Table(read_flat_table(numbers, family)))
