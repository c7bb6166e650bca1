"""One step of a dynamic network, cut into factors over what the steps pass on.

Only unknown variables that a later step depends on, the *axes*, join one step to the next. Given
them, a step falls into *pieces*. Most are one node, whose table or density is read as it is. Nodes
that share a variable which is unknown within the step are one piece, and that is compiled.
"""

import copy
import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from skbk._base.messages import abridged
from skbk._compiler.structure import Query, Slot, Structure, TooLargeError
from skbk._network import DynamicNetwork
from skbk._network.content import digest
from skbk._network.dynamic import present, previous

#: The most entries of the table from one step's axes to the next's, for all static states.
MAX_TRANSITIONS = 2**22


class Piece(NamedTuple):
    """Some nodes, the axes that their product depends on, and their one factor if that is all."""

    members: tuple[str, ...]
    axes: tuple[str, ...]
    slot: Slot | None


class Layout(NamedTuple):
    """How to run sequences of any length that have certain columns.

    Attributes
    ----------
    static, state : dict of str to int
        The axes that hold for the whole sequence, and those of each step, with their sizes.
    first, later : list of Piece
        The pieces of the first step, which has the static variables, and of every other.
    carried : dict of str to list of str
        The continuous variables that a later step reads, each with its readers.
    """

    static: dict[str, int]
    state: dict[str, int]
    first: list[Piece]
    later: list[Piece]
    carried: dict[str, list[str]]


def lay_out(template: DynamicNetwork, structure: Structure, query: Query) -> Layout:
    """Find the axes and the pieces. The query names variables as the repeating step does."""
    repeating = set(template.repeating)

    def in_both(names: Collection[str]) -> set[str]:
        return {*names, *map(previous, repeating.intersection(names))}

    nodes: list[str] = []
    found = structure.relevant(in_both(query.mentioned))
    while found != nodes:
        nodes, found = found, structure.relevant(in_both({*map(present, found)}))
    later = [name for name in nodes if name in repeating]
    passed: dict[str, list[str]] = {}
    for name in later:
        for parent in (p for p in structure.parents[name] if p not in repeating):
            passed.setdefault(parent, []).append(name)
    unknown = {*map(present, passed)} - query.complete - structure.continuous
    sizes = {
        name: len(template[name].variable.states)
        for name in template.names
        if name in unknown or name in query.asked
    }
    state = {name: size for name, size in sizes.items() if name in repeating}
    static = {name: size for name, size in sizes.items() if name not in repeating}
    if (size := math.prod(static.values()) * math.prod(state.values()) ** 2) > MAX_TRANSITIONS:
        raise TooLargeError(
            f"The steps are joined by {abridged(list(sizes), 12)}, which are hidden or have gaps. "
            f"A move from one step to the next has {size:,} cases, and the limit is "
            f"{MAX_TRANSITIONS:,}. Observe some of them in every step, or give them fewer states."
        )
    axes, known = in_both(sizes), in_both({*query.complete, *query.continuous} - query.gaps)
    first = [name for name in nodes if name not in repeating]
    shown = query.complete - repeating

    def narrowed(piece: Piece) -> Piece:
        """Let a Gaussian meet only the cells of its sequence's own static states."""
        if piece.slot and template[piece.members[0]].knowledge.is_plain_normal:
            return piece._replace(slot=piece.slot.without(shown))
        return piece

    pieces = ([*map(narrowed, _pieces(structure, some, axes, known))] for some in (first, later))
    carried = {name: some for name, some in passed.items() if name in structure.continuous}
    return Layout(static, state, next(pieces), next(pieces), carried)


def _pieces(structure: Structure, nodes: list[str], axes: set[str], known: set[str]) -> list[Piece]:
    inner = set(nodes) - axes - known
    groups = DisjointSet(nodes)
    for name in nodes:
        for parent in inner.intersection(structure.parents[name]):
            groups.merge(name, parent)
    members: dict[str, list[str]] = {}
    for name in nodes:
        members.setdefault(groups[name], []).append(name)
    pieces = []
    for names in members.values():
        family = dict.fromkeys(v for name in names for v in (*structure.parents[name], name))
        slot, *others = (slot for name in names for slot in structure.slots[name])
        alone = None if others else slot.spanning(axes)
        pieces.append(Piece(tuple(names), tuple(v for v in family if v in axes), alone))
    return pieces


def cut_out(structure: Structure, piece: Piece, sizes: dict[str, int]) -> Structure:
    """Give the structure of a piece alone, with its values where `structure` has them.

    Its discrete parents, whose `sizes` are given, become roots. Their factors are ones, which
    lengthen the flat vector. Its continuous parents are only read.
    """
    part, kept = copy.copy(structure), {*piece.members, *sizes}
    vars(part).pop("siblings", None)
    ones = structure.n_values
    part.slots = {n: [Slot(n, (n,), n, np.ones(size, bool), ones)] for n, size in sizes.items()}
    part.slots |= {name: structure.slots[name] for name in piece.members}
    part.n_values = ones + max(sizes.values(), default=0)
    part.parents = dict.fromkeys(sizes, ()) | {
        name: tuple(p for p in structure.parents[name] if p in kept) for name in piece.members
    }
    part.inner = {parent for parents in part.parents.values() for parent in parents}
    part.independent = structure.independent.intersection(piece.members).difference(piece.axes)
    part.continuous = structure.continuous & kept
    part.exact = [name for name in structure.exact if name in kept]
    part.key = digest((structure.key, piece.members, piece.axes))
    return part


def grid_offsets(axes: Sequence[tuple[str, int]], strides: dict[str, int]) -> np.ndarray:
    """Give the position of each combination of the axes' states, the last varying fastest."""
    offsets = np.zeros(1, dtype=np.int64)
    for name, size in axes:
        offsets = np.add.outer(offsets, np.arange(size) * strides.get(name, 0)).ravel()
    return offsets
