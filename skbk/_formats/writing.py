"""What other programs' formats cannot hold, and how their writers say so."""

import itertools
import math
import re
from collections.abc import Callable, Container, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from skbk._base.messages import abridged, repeated, warn
from skbk._formats.annotations import REST, write_rest
from skbk._formats.files import MAX_ENTRIES, STRAY
from skbk._formats.lines import Lines, all_lines
from skbk._formats.names import NOTE, identifiers, write_note
from skbk._network import Network
from skbk._network.annotation import Annotated, Annotation
from skbk._network.kinds.warp import STRAIGHT

#: Marks our files. In those, a variable's label is its name unless it has a note of its names.
PROGRAM = "skbk"

_USE_JSON = "A .json file keeps everything."
_UNWRITABLE = re.compile(rf"^\s|\s$|[\x00-\x1f\ud800-\udfff\ufffe\uffff{STRAY}]")


class Dialect(NamedTuple):
    """What a format holds: legal names and states, and the part of an annotation that it shows."""

    title: str
    name_rule: re.Pattern[str]
    state_rule: re.Pattern[str]
    show: Callable[[Annotation], Annotation]
    has_decisions: bool = True
    has_lines: bool = False


class Spelled(NamedTuple):
    """A variable or a utility as a file has it. From `properties` we get back what changed."""

    id: str
    states: list[str]
    shown: Annotation
    properties: dict[str, str]
    lines: Lines | None = None


def check_holds(
    network: Network, target: str, *, has_decisions: bool, has_lines: bool
) -> dict[str, Lines]:
    """Refuse a network that is not a product of known tables and lines, and give the lines."""
    decisions = [*network.decisions, *(utility.name for utility in network.utilities)]
    lines = all_lines(network) if has_lines else {}
    known = [n for n in network if has_lines and n.knowledge.given and n.name not in decisions]
    others = [n for n in known if n.name not in lines and 0 in network.family(n.name).sizes]
    faults = {
        "the constraints": [constraint.name for constraint in network.constraints],
        "the decisions and utilities": [] if has_decisions else decisions,
        "the continuous variables": [n.name for n in network if n.continuous and not has_lines],
        "the tables still to be learned for": [n.name for n in network if not n.knowledge.given],
        "the warped scales, which Gaussian(warp=False) prevents, of": [
            name
            for name in lines
            if any(warp != STRAIGHT for warp in network[name].knowledge.warps(network.family(name)))
        ],
    }
    for node in others:
        faults.setdefault(f"the {type(node.knowledge).__name__} of", []).append(node.name)
    _refuse(target, faults)
    return lines


def prepare(network: Network, dialect: Dialect, native: Container[str] = ()) -> dict[str, Spelled]:
    """Spell each variable and utility; refuse what would change, and warn of what is lost.

    `native` names the variables for whose knowledge the format has a form; others get full tables.
    """
    target, decisions = dialect.title, set(network.decisions)
    lines = check_holds(
        network, target, has_decisions=dialect.has_decisions, has_lines=dialect.has_lines
    )
    items: list[Annotated] = [*network, *network.utilities]
    states = {utility.name: list[str]() for utility in network.utilities}
    states |= {node.name: list(map(str, node.variable.states)) for node in network}
    _check_names(states, target)
    names = [item.name for item in items]
    ids = dict(zip(names, identifiers(names, dialect.name_rule)))
    chance = [node for node in network if node.name not in decisions]
    tabular = [node for node in chance if node.name not in native and node.name not in lines]
    sizes = {node.name: math.prod(network.family(node.name).sizes) for node in tabular}
    sizes |= {utility.name: utility.values.size for utility in network.utilities}
    sizes |= {name: sum(map(np.size, numbers)) for name, numbers in lines.items()}
    if sum(sizes.values()) > MAX_ENTRIES:
        raise ValueError(
            f"{target} needs full tables, which are over the limit of {MAX_ENTRIES:,} entries in "
            f"all; the largest is that of {max(sizes, key=sizes.__getitem__)!r}. {_USE_JSON}"
        )
    losses = {
        "the fixing of": [n.name for n in chance if n.fixed or _holds_rows(network, n.name)],
        "the ties of": [name for group in network.ties for name in group],
        "the kind of knowledge of": [
            *(node.name for node in tabular if not node.knowledge.is_plain),
            *(name for name in lines if not network[name].knowledge.is_only_lines),
        ],
        "the bin edges of": [node.name for node in network if node.bins],
        "the inputs": network.inputs or (),
        "the types of the states, now text, of": [
            node.name
            for node in network
            if not node.bins and not all(isinstance(s, str) for s in node.variable.states)
        ],
        "(except as labels) the names": [n for n, id_ in ids.items() if n != id_],
    }
    # The frames above are render, write_network, Network.write and the user's.
    warn_of_losses(target, losses)
    return {
        name: _spell(item, ids[name], states[name], dialect)._replace(lines=lines.get(name))
        for name, item in zip(names, items)
    }


def _spell(item: Annotated, id_: str, states: list[str], dialect: Dialect) -> Spelled:
    ids, shown = identifiers(states, dialect.state_rule), dialect.show(item.annotation)
    properties = {}
    if id_ != item.name or ids != states or shown.label:
        properties[NOTE] = write_note(id_, item.name, ids, states)
    # A reader takes a text that only repeats the name for none.
    label, description = ("" if text in (id_, item.name) else text for text in shown[:2])
    if rest := write_rest(item.annotation, Annotation(label, description, *shown[2:]), ids):
        properties[REST] = rest
    return Spelled(id_, ids, shown, properties)


def warn_of_losses(target: str, losses: Mapping[str, Sequence[str]]) -> None:
    """Warn of what is dropped, if anything is; `losses` lists the variables for each thing."""
    if found := _listed(losses):
        message = f"{target} keeps the distribution, but not {found}. {_USE_JSON}"
        warn(message)


def spell_rows(table: np.ndarray, separator: str = " ") -> list[str]:
    """Write each row of a table with the fewest digits that give back the same bits."""
    return [separator.join(map(repr, row)) for row in table.reshape(-1, table.shape[-1]).tolist()]


def spell_values(values: np.ndarray) -> str:
    """Write the values of a utility in one line."""
    return spell_rows(values.reshape(1, -1))[0]


def _holds_rows(network: Network, name: str) -> bool:
    causes = network[name].knowledge.independent_causes(network.family(name))
    return causes is not None and bool(causes.held.any())


def _check_names(states: Mapping[str, list[str]], target: str) -> None:
    words = itertools.chain(states, *states.values())
    _refuse(
        target,
        {
            "the control characters or outer spaces in": list(filter(_UNWRITABLE.search, words)),
            "the states, alike as text, of": [name for name in states if repeated(states[name])],
        },
    )


def _refuse(target: str, faults: Mapping[str, Sequence[str]]) -> None:
    if found := _listed(faults):
        raise ValueError(f"{target} cannot hold {found}. {_USE_JSON}")


def _listed(things: Mapping[str, Sequence[str]]) -> str:
    return "; nor ".join(f"{what} {abridged(names, 4)}" for what, names in things.items() if names)
