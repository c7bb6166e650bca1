"""Steps that are like products of matrices, run as BLAS runs those.

A plain step loads two operands for each product, from places that may all compete for one part of
the cache. Here the operands are first copied into *panels*, in the order of their use. A *tile* of
sums then stays in registers, and each operand that is loaded serves several of them. The sums and
their order stay the same.
"""

from collections.abc import Iterator

import numpy as np

from skbk._base.tracing import Value, Variable, either, loop, minimum, repeat, where
from skbk._circuit.lanes import FLOATS_AT_HAND
from skbk._circuit.operations import Block, Record
from skbk._compiler import Op
from skbk._compiler.plan import BEYOND_CACHE, Step

#: The lanes that go together, which fill a line of the cache.
_LINE = 8
#: The rows, and the columns, of the largest tile that the vector registers hold.
_SIDE = FLOATS_AT_HAND // 16
#: With fewer products, or fewer terms in a sum, the panels cost more than they save.
_MIN_PRODUCTS, _MIN_TERMS = 2048, 4
#: The last row and column are repeated to fill their tiles. This is how much work that may make.
_MOST_WORK = _SIDE / 2 + 0.25
#: Every row meets all the columns' panels, so those should take at most this many lines: 512 kB.
_MOST_HELD = 2**13
#: A result of this many lines, 8 MB, would only push everything else out of the last cache.
_UNCACHED = 2**17
#: The numbers at the head of a step's `extra`: its grids, their rows and columns, and the operand
#: whose positions the rows are.
_HEAD = 4


def tiled(step: Step) -> Step:
    """Arrange the outer positions of a sum in grids, as its `extra`, if that will pay."""
    n_outer, (a, b) = len(step.outer), step.outer.T
    short = len(step.pairs) < _MIN_TERMS * step.n_core
    if step.op != Op.SUM or short or n_outer * len(step.pairs) < _MIN_PRODUCTS:
        return step
    # A row has one position in one operand, and a column one in the other. Columns are the fewer.
    side = int((a == a[0]).sum() > (b == b[0]).sum())
    a, b = (b, a) if side else (a, b)
    n_rows, n_columns = int((b == b[0]).sum()), int((a == a[0]).sum())
    n_parts = -(-n_columns // max(_MOST_HELD // _most_terms(step), _SIDE))
    tall, wide = n_rows + -n_rows % _SIDE, n_columns + -n_columns % (_SIDE * n_parts)
    if n_outer % (n_rows * n_columns) or tall * wide > _MOST_WORK * n_rows * n_columns:
        return step
    rows = np.lexsort((b, a)).reshape(-1, n_columns)
    grids = rows[b[rows[:, 0]].argsort(kind="stable")].reshape(-1, n_rows, n_columns)
    if (a[grids] != a[grids[:, :, :1]]).any() or (b[grids] != b[grids[:, :1]]).any():
        return step
    grids = np.pad(grids, [(0, 0), (0, tall - n_rows), (0, wide - n_columns)], "edge")
    grids = np.concatenate(np.split(grids, n_parts, axis=2))
    return step._replace(extra=np.append([*grids.shape, side], grids))


def is_tiled(step: Step) -> bool:
    """Say whether `tiled` has found grids."""
    return step.op == Op.SUM and len(step.extra) > 0


def room_for_panels(step: Step) -> int:
    """Count the slots that a step needs beside its registers."""
    return (_SIDE + int(step.extra[2])) * _most_terms(step) if is_tiled(step) else 0


def _most_terms(step: Step) -> int:
    return int(np.diff(step.bounds).max())


class _Product:
    """One output `k` of a step, at all outer positions, for one `part` of the lanes."""

    def __init__(self, block: Block, step: Record, k: Value, part: Value) -> None:
        self.block, self.step, self.k, self.part = block, step, k, part
        self.width = min(block.lanes.width, _LINE)
        self.values, self.n_parts = block.values.in_lanes(self.width), _n_parts(block)
        self.first = block.lists[step.bounds + k]
        self.n_terms = block.lists[step.bounds + k + 1] - self.first

    def line(self, slot: Value) -> Value:
        """Locate this part of a slot."""
        return slot * self.n_parts + self.part

    def starts(self, place: Value, stride: Value | int, side: Value) -> list[Value]:
        """Give the origins in one operand of a tile's rows or columns, from a place in a grid."""
        lists, step = self.block.lists, self.step
        outer = (lists[place + i * stride] for i in range(_SIDE))
        return [where(side > 0, step.b, step.a) + lists[step.outer + 2 * o + side] for o in outer]

    def offset(self, term: Value, side: Value) -> Value:
        """Give what a term adds to an origin."""
        return self.block.lists[self.step.pairs + 2 * (self.first + term) + side]

    def pack(self, panel: Value, starts: list[Value], side: Value) -> None:
        """Copy some rows or columns into a panel, term by term."""
        for static in either((side > 0) & (self.step.shared > 0)):
            for term in loop(0, self.n_terms):
                offset = self.offset(term, side)
                for i, at in enumerate(start + offset for start in starts):
                    found = self.block.static[at] if static else self.values[self.line(at)]
                    self.values[panel + term * _SIDE + i] = found

    def multiply(self, rows: Value, columns: Value, sums: list[Variable]) -> Iterator[Value]:
        """Loop over the terms, adding the products of two panels to a tile of sums."""
        for term in loop(0, self.n_terms):
            yield term
            xs, ys = (
                [self.values[p + term * _SIDE + i] for i in range(_SIDE)] for p in (rows, columns)
            )
            for (i, j), found in zip(np.ndindex(_SIDE, _SIDE), sums):
                found.value += xs[i] * ys[j]

    def store(self, place: Value, n_columns: Value, sums: list[Variable]) -> None:
        """Write the tile whose first corner has that place in a grid."""
        step = self.step
        for huge in either(step.n_outer * step.n_core >= _UNCACHED):
            write = self.values.stream if huge and self.width == _LINE else self.values.__setitem__
            for (i, j), found in zip(np.ndindex(_SIDE, _SIDE), sums):
                o = self.block.lists[place + i * n_columns + j]
                write(self.line(step.out + o * step.n_core + self.k), found.value)


def _n_parts(block: Block) -> int:
    return max(block.lanes.width // _LINE, 1)


def contract(block: Block, step: Record) -> None:
    """Add up products of probabilities by tiles."""
    n_grids, n_rows, n_columns, _ = head = [block.lists[step.extra + i] for i in range(_HEAD)]
    first, size = step.extra + _HEAD, n_rows * n_columns
    end = first + n_grids * size
    for grid in loop(first, end, size):
        for k in loop(0, step.n_core):
            for part in loop(0, _n_parts(block)):
                _fill(_Product(block, step, k, part), grid, end, *head)


def _fill(product: _Product, grid: Value, end: Value, *head: Value) -> None:
    """Compute the grid that is listed from `grid` on. The step's last is listed up to `end`."""
    n_grids, n_rows, n_columns, side = head
    step, n_terms, band = product.step, product.n_terms, _SIDE * n_columns
    panel = step.spare * product.n_parts
    held = panel + _SIDE * n_terms
    is_far = (n_grids * n_rows * n_terms >= BEYOND_CACHE) & ((side == 0) | (step.shared == 0))
    for column in loop(0, n_columns, _SIDE):
        product.pack(held + column * n_terms, product.starts(grid + column, 1, 1 - side), 1 - side)
    for row in loop(grid, grid + n_rows * n_columns, band):
        product.pack(panel, product.starts(row, n_columns, side), side)
        for column in loop(0, n_columns, _SIDE):
            sums = [Variable(repeat(0.0, product.width)) for _ in range(_SIDE**2)]
            # While the first tile is at work, memory delivers a later panel.
            for fetches in either(is_far & (column == 0)):
                later = minimum(row + 2 * band, end - band)
                starts = product.starts(later, n_columns, side) if fetches else []
                for term in product.multiply(panel, held + column * n_terms, sums):
                    offset = product.offset(term, side)
                    for start in starts:
                        product.values.prefetch(product.line(start + offset))
            product.store(row + column, n_columns, sums)
