"""What the readers of other programs' formats share: declarations in, a network out."""

import math
from collections.abc import Sequence

import numpy as np

from skbk._formats.files import located
from skbk._network import Family, Knowledge, Network, Node, Variable
from skbk._network.variables import MAX_TABLE_SIZE, check_states, closest


class Builder:
    """Collects variables and then their tables; a reader says where each was found."""

    def __init__(self) -> None:
        self._variables: dict[str, Variable] = {}
        self._places: dict[str, object] = {}
        self._nodes: dict[str, Node] = {}
        self._n_entries = 0

    def __contains__(self, name: str) -> bool:
        return name in self._variables

    def declare(self, name: str, states: Sequence[str], place: object) -> None:
        """Add a variable."""
        with located(place):
            if not name:
                raise ValueError("A variable has no name. Give it one.")
            if name in self:
                raise ValueError(f"{name!r} is already declared on {self._places[name]}.")
            self._variables[name] = Variable(name, check_states(name, states))
            self._places[name] = place

    def family(self, name: str, parents: Sequence[str]) -> Family:
        """Look up a variable and its parents."""
        for member in (name, *parents):
            if member not in self:
                raise ValueError(f"{member!r} is not declared. {closest(member, self._variables)}")
        return Family(self._variables[name], tuple(self._variables[p] for p in parents))

    def reserve(self, family: Family) -> int:
        """Give the size of a full table, before allocating it: a few bytes can ask for a huge one."""
        family.check_tabular()
        size = math.prod(family.shape)
        self._n_entries += size
        if self._n_entries > MAX_TABLE_SIZE:
            raise ValueError(f"The tables are over the limit of {MAX_TABLE_SIZE:,} entries in all.")
        return size

    def define(self, family: Family, knowledge: Knowledge) -> None:
        """Say what is known about a variable."""
        name, states = family.child
        if name in self._nodes:
            raise ValueError(f"{name!r} has a second table. Keep one.")
        parents = [parent.name for parent in family.parents]
        self._nodes[name] = Node(name, states, parents, knowledge.bind(family))

    def network(self) -> Network:
        """Build the network, in the order of declaration."""
        for name, place in self._places.items():
            if name not in self._nodes:
                raise ValueError(
                    f"{place}: {name!r} has no table. Add it; the file may have been cut short."
                )
        return Network(self._nodes[name] for name in self._variables)


def split_numbers(text: str, count: int, what: str) -> list[str]:
    """Split exactly `count` numbers at white space or commas."""
    words = text.replace(",", " ").split(None, count)
    if len(words) != count:
        raise ValueError(
            f"{what} needs {count} numbers, but has {len(words) if len(words) < count else 'more'}."
            + (" Decimals take a point." if "," in text and "." not in text else "")
        )
    return words


def read_numbers(text: str, shape: tuple[int, ...], name: str) -> np.ndarray:
    """Read the table of `name`, its last axis varying fastest."""
    words = split_numbers(text, math.prod(shape), f"The table of {name!r}")
    return np.array(words, dtype=float).reshape(shape)
