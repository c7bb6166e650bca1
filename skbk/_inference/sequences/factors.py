"""Where the factors of all steps lie in one flat vector of logs, and how each step reads them.

The vector begins with the logs of the network's tables. After those come the findings on the axes,
the densities of each row, and the outputs of the compiled pieces. A piece is read at a *base*,
which depends on the row, plus an *offset*, which depends on the states of the axes.
"""

import copy
import math
import threading
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from skbk._circuit.states import with_slack
from skbk._compiler import Query, Structure, TooLargeError, structure_of
from skbk._compiler.plan import Port
from skbk._compiler.slices import Piece, cut_out, grid_offsets, lay_out
from skbk._inference.evidence import Evidence
from skbk._inference.sequences.steps import Steps, only, with_carried
from skbk._network import DynamicNetwork
from skbk._network.dynamic import previous

#: The most numbers in one array over all steps, which is 1 GiB.
MAX_NUMBERS = 2**27


class Lines(NamedTuple):
    """The densities of some rows: an array of shape (n_lines, n_rows) at `span`."""

    evidence: Evidence
    ports: list[Port]
    span: slice

    def of(self, values: np.ndarray) -> np.ndarray:
        return values[..., self.span].reshape(*values.shape[:-1], -1, self.evidence.n_rows)


class Compiled(NamedTuple):
    """A piece that a circuit evaluates on distinct rows, into (n_outputs, n_rows) at `span`."""

    structure: Structure
    members: tuple[str, ...]
    query: Query
    evidence: Evidence
    span: slice

    def store(self, logs: np.ndarray, values: np.ndarray) -> None:
        """Turn a circuit's posteriors and log-evidence into the logs of the factor."""
        joint = logs[:-1] + logs[-1] if len(logs) > 1 else logs
        values[self.span] = np.where(logs[-1] > -np.inf, joint, -np.inf).ravel()

    def seeds(self, flows: np.ndarray) -> np.ndarray:
        """Pass a gradient back through `store`."""
        joint = flows[self.span].reshape(-1, self.evidence.n_rows)
        return np.vstack([joint, joint.sum(axis=0)]) if self.query.classes else joint.copy()


class Product(NamedTuple):
    """Pieces that are multiplied, as `gather` takes them, and which pattern each row has."""

    bases: np.ndarray
    offsets: np.ndarray
    patterns: np.ndarray


class _Read(NamedTuple):
    bases: np.ndarray
    strides: dict[str, int]
    #: Whether no two rows are worth comparing.
    distinct: bool = False


class Factors:
    """The factors of some sequences. It holds no value of the network.

    Attributes
    ----------
    first, emission, transition : Product
        The factor of each first step, and of each later one without and with the step before.
    emits, moves : ndarray of int
        For every step, its pattern among those of `first` and then `emission`, and of `transition`.
    """

    def __init__(self, template: DynamicNetwork, steps: Steps, asked: tuple[str, ...] = ()) -> None:
        self.network, self.bounds = template.slices, steps.bounds
        self.structure = structure = structure_of(template.slices)
        self.layout = layout = lay_out(template, structure, steps.query(asked))
        self.n_static, self.n_states = (math.prod(a.values()) for a in layout[:2])
        self.size, self.lines, self.compiled = structure.n_values, list[Lines](), list[Compiled]()
        self._memory, self.n_copies = threading.local(), 1
        self._copies: dict[int, Factors] = {}
        self._findings: list[tuple[slice, np.ndarray]] = []
        self._check_size(steps.bounds[-1] * self.n_static * self.n_states)

        static, now = list(layout.static.items()), list(layout.state.items())
        before = [(previous(name), size) for name, size in now]
        parents = {n: structure.parents[n] for piece in layout.later for n in piece.members}
        first, later = steps.first(template), steps.later(template)
        reads = self._read(layout.first, first, dict(static + before))
        self.first = self._product(reads, static + before, first.n_rows)
        reads = []
        if later.n_rows:
            reads = self._read(
                layout.later, with_carried(later, layout.carried, parents), dict(now)
            )
        looks_back = [not read.strides.keys().isdisjoint(dict(before)) for read in reads]
        emitting, moving = ([r for r, b in zip(reads, looks_back) if b == it] for it in (0, 1))
        self.emission = self._product(emitting, static + now, later.n_rows)
        self.transition = self._product(moving, static + before + now, later.n_rows)

        self.emits, self.moves = np.zeros((2, steps.bounds[-1]), dtype=np.int64)
        self.emits[steps.bounds[:-1]], rows = self.first.patterns, steps.later_rows
        self.emits[rows] = self.first.bases.shape[1] + self.emission.patterns
        self.moves[rows] = self.transition.patterns

    def side_by_side(self, n: int) -> "Factors":
        """Give the factors of `n` flat vectors laid end to end, which then share every call.

        To the passes, the choice of a vector is one more static variable.
        """
        if n > 1 and n not in self._copies:
            other, shifts = copy.copy(self), self.size * np.arange(n).repeat(self.n_static)[:, None]
            other.first, other.emission, other.transition = (
                product._replace(offsets=np.tile(product.offsets, (1, n, 1)) + shifts)
                for product in (self.first, self.emission, self.transition)
            )
            other.n_copies, other.n_static, other._copies = n, n * self.n_static, {}
            other._memory = threading.local()
            self._copies[n] = other
        return self._copies.get(n, self)

    def known_values(self, tables: np.ndarray, learned: Collection[str] = ()) -> np.ndarray:
        """Give the flat vector without the compiled pieces and the densities of `learned` nodes."""
        values = np.zeros(self.size)
        with np.errstate(divide="ignore"):
            values[: len(tables)] = np.log(tables)
        for span, logs in self._findings:
            values[span] = logs
        for lines in self.lines:
            for port in lines.ports:
                for name in (name for name in port.owners if name not in learned):
                    family = self.network.family(name).over(port.scope)
                    read = lines.evidence.family_values(family)
                    logs = self.network[name].knowledge.given_density(family, read)
                    lines.of(values)[port.rows] += logs.reshape(len(read), -1).T
        return values

    def scratch(self, name: str, *shape: int) -> np.ndarray:
        """Give this thread's array of that name. Fresh pages would cost more than a pass does."""
        if name not in (arrays := vars(self._memory)):
            arrays[name] = with_slack(*shape)
        return arrays[name]

    def _reserve(self, size: int) -> slice:
        self.size += size
        self._check_size(self.size)
        return slice(self.size - size, self.size)

    def _check_size(self, size: int) -> None:
        if size > MAX_NUMBERS:
            raise TooLargeError(
                f"These {self.bounds[-1]:,} steps need an array of {size:,} numbers, and the limit "
                f"is {MAX_NUMBERS:,}. Pass fewer steps at a time, or give fewer states to "
                f"{[*self.layout.static, *self.layout.state]}."
            )

    def _read(self, pieces: list[Piece], rows: Evidence, own: dict[str, int]) -> list[_Read]:
        """Locate the pieces of a step, and the findings on its `own` axes."""
        codes, reads = dict(zip(rows.columns, rows.codes.astype(np.int64))), []
        for name, size in own.items():
            if name in codes:
                span = self._reserve(size**2)
                self._findings.append((span, np.where(np.eye(size), 0, -np.inf).ravel()))
                bases = np.where(codes[name] < 0, -1, span.start + size * codes[name])
                reads.append(_Read(bases, {name: 1}))

        def read(piece: Piece, start: int | np.ndarray, unit: int) -> _Read:
            assert piece.slot is not None
            bases, empty = np.zeros(rows.n_rows, np.int64) + start, np.zeros(rows.n_rows, bool)
            strides = _strides(map(str, piece.slot.scope), piece.slot.possible.shape, unit)
            for name in strides.keys() - piece.axes:
                # Only a leaf can be empty here, and it then sums to one.
                found = codes.get(name, np.full(1, -1))
                bases, empty = bases + found * strides.pop(name), empty | (found < 0)
            return _Read(np.where(empty, -1, bases), strides, piece.slot.per_row)

        by_scope: dict[tuple, list[Piece]] = {}
        for piece in pieces:
            if piece.slot is None:
                reads.append(self._compile(piece, rows))
            elif piece.slot.per_row:
                by_scope.setdefault(piece.slot.scope, []).append(piece)
            else:
                reads.append(read(piece, piece.slot.start, 1))
        ports, start, n_lines = [], self.size, 0
        for scope, alike in by_scope.items():
            assert alike[0].slot is not None
            lines = slice(n_lines, n_lines := n_lines + alike[0].slot.possible.size)
            ports.append(Port(tuple(piece.members[0] for piece in alike), scope, lines))
            span = self._reserve((lines.stop - lines.start) * rows.n_rows)
            reads.append(read(alike[0], span.start + np.arange(rows.n_rows), rows.n_rows))
        if ports:
            self.lines.append(Lines(rows, ports, slice(start, self.size)))
        return reads

    def _compile(self, piece: Piece, rows: Evidence) -> _Read:
        family = [v for name in piece.members for v in self.network.family(name).members]
        sizes = {v.name: len(v.states) for v in family if v.states}
        outside = {name: size for name, size in sizes.items() if name not in piece.members}
        structure = cut_out(self.structure, piece, outside)
        rows = only(rows, {v.name for v in family}.difference(piece.axes))
        patterns = np.arange(rows.n_rows)
        if not rows.continuous:
            firsts, patterns = _distinct(list(rows.codes), rows.n_rows)
            rows = rows.take(firsts)
        shape = [sizes[name] for name in piece.axes]
        query = Query(
            columns=rows.columns,
            complete=rows.complete(),
            continuous=tuple(name for name in rows.continuous if name in piece.members),
            classes=tuple(range(math.prod(shape) if shape else 0)),
            asked=piece.axes,
            gaps=rows.gaps() & structure.inner,
        )
        span = self._reserve(math.prod(shape) * rows.n_rows)
        self.compiled.append(Compiled(structure, piece.members, query, rows, span))
        strides = _strides(piece.axes, shape, rows.n_rows)
        return _Read(span.start + patterns, strides, bool(rows.continuous))

    def _product(self, reads: list[_Read], axes: list[tuple[str, int]], n_rows: int) -> Product:
        firsts = patterns = np.arange(n_rows)
        if not any(read.distinct for read in reads):
            firsts, patterns = _distinct([read.bases for read in reads], n_rows)
        size = math.prod(size for _, size in axes)
        self._check_size(max(len(firsts), len(reads)) * size)
        bases = np.array([read.bases[firsts] for read in reads], dtype=np.int64)
        offsets = np.array([grid_offsets(axes, read.strides) for read in reads], dtype=np.int64)
        return Product(
            bases.reshape(len(reads), len(firsts)),
            offsets.reshape(len(reads), self.n_static, size // self.n_static),
            patterns,
        )


def _strides(names: Iterable[str], shape: Sequence[int], unit: int) -> dict[str, int]:
    return {name: unit * math.prod(shape[axis + 1 :]) for axis, name in enumerate(names)}


def _distinct(columns: list[np.ndarray], n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Give one row for each distinct pattern of some integers, and the pattern of every row."""
    firsts, patterns = np.zeros(min(n_rows, 1), np.int64), np.zeros(n_rows, np.int64)
    for column in columns:
        if (width := int(np.ptp(column)) + 1) > 1:
            keys = patterns * width + column
            _, firsts, patterns = np.unique(keys, return_index=True, return_inverse=True)
    return firsts, patterns
