"""BIF, the Bayesian Interchange Format, as JavaBayes, bnlearn, pgmpy and pyAgrum write it.

The grammar is matched a statement at a time, and NumPy converts a whole table's numbers at once.
"""

import itertools
import re
from typing import NamedTuple

import numpy as np

from skbk._formats.files import located
from skbk._formats.reading import Builder, read_numbers, split_numbers
from skbk._formats.scanner import QUOTED, Line, Scanner, quote, unquote
from skbk._network import Family, Network, Table
from skbk._network.table import row_index

# Two slashes with a word on both sides, as in a URL, start no comment.
_COMMENT = r"//(?:(?<![^\s;,{}()]//)|(?!\S)).*|/\*(?s:.*?)(?:\*/|\Z)"
_NAMES = rf'\(((?:[^"();]++|{QUOTED}|\([^"();]*+\))*+)\)'
_NUMBERS = r"([^;(){}]*+);"

_BLOCK = re.compile(
    rf'(network|variable)\b\s*+({QUOTED}|[^"{{}};\n]*+)\s*+\{{|probability\s*+{_NAMES}\s*+\{{'
)
_END = re.compile(r"\}(?:\s*+;)?")
_PROPERTIES = re.compile(
    rf"(?:property\b(?:{QUOTED}|[^;\n]|\n(?!\s*+(?:type|table|default)\b))*+;\s*+)*+"
)
_TYPE = re.compile(
    rf'type\s++discrete\s*+\[\s*+(\d{{1,9}})\s*+\]\s*+\{{((?:[^"{{}}]++|{QUOTED})*+)\}}\s*+;'
)
_ENTRY = re.compile(rf"(?:{_NAMES}|(table|default)\b){_NUMBERS}")
_WORD = re.compile(rf'{QUOTED}|[^\s",]++')
_PHRASE = re.compile(rf'{QUOTED}|[^\s",]++(?:[ \t]++[^\s",]++)*+')
_HEAD = re.compile(rf'((?:[^"|]++|{QUOTED})*+)\|?(.*)', re.DOTALL)


class _Probability(NamedTuple):
    """A probability block, kept unread until every variable is declared."""

    line: Line
    head: str
    entries: list[re.Match[str]]


def parse(data: bytes) -> Network:
    """Read the content of a BIF file."""
    scanner, builder, blocks = Scanner(data, _COMMENT), Builder(), []
    while not scanner.done:
        line = scanner.line
        keyword, name, head = scanner.need(
            _BLOCK, "a network, variable or probability block"
        ).groups()
        scanner.take(_PROPERTIES)
        if keyword == "variable":
            builder.declare(unquote(name.strip()), _scan_states(scanner), line)
        if keyword is None:
            blocks.append(_Probability(line, head, _scan_entries(scanner)))
        else:
            scanner.need(_END, "a property that ends in ';', or '}'")
    for block in blocks:
        with located(block.line):
            family = builder.family(*_read_head(block.head, builder))
            builder.reserve(family)
        table = _read_table(block, family)
        with located(block.line):
            builder.define(family, Table(table))
    return builder.network()


def _scan_states(scanner: Scanner) -> list[str]:
    line = scanner.line
    count, text = scanner.need(_TYPE, "a type such as 'type discrete [ 2 ] { no, yes };'").groups()
    states = _split_names(text, int(count))
    if len(states) != int(count):
        raise ValueError(f"{line}: The type announces {count} states, but lists {len(states)}.")
    scanner.take(_PROPERTIES)
    return states


def _scan_entries(scanner: Scanner) -> list[re.Match[str]]:
    entries = []
    while True:
        while entry := scanner.take(_ENTRY):
            entries.append(entry)
        if not scanner.take(_PROPERTIES)[0]:
            scanner.need(_END, "a row, table or default that ends in ';', or '}'")
            return entries


def _split_names(text: str, count: int) -> list[str]:
    """Split at commas, where names may hold spaces, or else at spaces, to get `count` names."""
    names = _PHRASE.findall(text)
    return list(map(unquote, names if len(names) >= count else _WORD.findall(text)))


def _read_head(text: str, builder: Builder) -> tuple[str, list[str]]:
    """Read ``child | parent, parent``, in which the bar and the commas are optional."""
    phrases = [name for side in _HEAD.findall(text)[0] for name in _PHRASE.findall(side)]
    names = []
    for phrase in phrases:
        names += map(unquote, [phrase] if phrase in builder else _WORD.findall(phrase))
    if not names:
        raise ValueError("The probability block names no variable.")
    return names[0], names[1:]


def _read_table(block: _Probability, family: Family) -> np.ndarray:
    *parent_shape, n_states = family.shape
    table = np.empty((int(np.prod(parent_shape)), n_states))
    filled = np.zeros(len(table), dtype=bool)
    rows = [entry for entry in block.entries if not entry[2]]
    keywords = {}
    for entry in block.entries:
        if entry[2]:
            with located(Line(entry.string, entry.start())):
                if entry[2] in keywords or (entry[2] == "table" and rows):
                    raise ValueError(f"The probabilities of {family.name!r} are given twice.")
                shape = (n_states, len(table) if entry[2] == "table" else 1)
                keywords[entry[2]] = read_numbers(entry[3], shape, family.name).T
    if keywords:
        table[:] = keywords.get("table", keywords.get("default"))
        filled[:] = True
    usual = dict(zip(map(", ".join, family.rows()), range(len(rows))))
    seen = {}
    for entry in rows:
        with located(Line(entry.string, entry.start())):
            index = usual.get(entry[1])
            if index is None:
                key = tuple(_split_names(entry[1], len(family.parents)))
                index = int(np.ravel_multi_index(row_index(key, family), parent_shape))
            seen[index] = split_numbers(entry[3], n_states, "The row")
    if seen:
        table[list(seen)] = np.array(list(seen.values()), dtype=float)
        filled[list(seen)] = True
    if not filled.all():
        raise ValueError(f"{block.line}: A row of {family.name!r} is missing.")
    return table
