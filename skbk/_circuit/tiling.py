"""Steps that are like a product of matrices, run two rows by two columns at a time.

A plain step loads two operands for each product, and waits for those loads. In a *tile* of four
outer positions each operand serves two products. The sums and their order stay the same.
"""

import numpy as np

from skbk._base.tracing import Variable, either, loop, repeat
from skbk._circuit.lanes import FLOATS_AT_HAND
from skbk._circuit.operations import Block, Record
from skbk._compiler import Op
from skbk._compiler.plan import Step

#: With fewer products, or fewer terms in a sum, finding a tile costs more than it saves.
_MIN_PRODUCTS, _MIN_TERMS = 2048, 4
#: An odd row or column is computed twice. This is how much work that may make of a step.
_MOST_WORK = 1.25


def tiled(step: Step) -> Step:
    """List the outer positions of each tile as the `extra` of a sum, if that will pay."""
    n_outer, (a, b) = len(step.outer), step.outer.T
    short = len(step.pairs) < _MIN_TERMS * step.n_core
    if step.op != Op.SUM or short or n_outer * len(step.pairs) < _MIN_PRODUCTS:
        return step
    # A row of a matrix has one position in a, and a column one in b.
    n_rows, n_columns = int((b == b[0]).sum()), int((a == a[0]).sum())
    odd, size = (n_rows % 2, n_columns % 2), n_rows * n_columns
    if n_outer % size or (n_rows + odd[0]) * (n_columns + odd[1]) > _MOST_WORK * size:
        return step
    rows = np.lexsort((b, a)).reshape(-1, n_columns)
    grids = rows[b[rows[:, 0]].argsort(kind="stable")].reshape(-1, n_rows, n_columns)
    if (a[grids] != a[grids[:, :, :1]]).any() or (b[grids] != b[grids[:, :1]]).any():
        return step
    grids = np.pad(grids, [(0, 0), (0, odd[0]), (0, odd[1])], "edge")
    tiles = grids.reshape(-1, 2, grids.shape[2] // 2, 2).swapaxes(1, 2).reshape(-1, 4)
    # The compiler's order of the outputs is the one that suits the cache.
    return step._replace(extra=tiles[tiles[:, 0].argsort()])


def contract(block: Block, step: Record) -> None:
    """Add up products of probabilities by tiles, on as many lanes at once as registers hold."""
    width = min(block.lanes.width, FLOATS_AT_HAND // 4)
    values, n_parts = block.values.in_lanes(width), block.lanes.width // width
    for shared in either(step.shared > 0):
        for tile in loop(0, step.n_tiles):
            corners = [block.lists[step.extra + 4 * tile + corner] for corner in range(4)]
            starts = [block.pair(step.outer, o) for o in corners[::3]]
            for k in loop(0, step.n_core):
                for part in loop(0, n_parts):
                    sums = [Variable(repeat(0.0, width)) for _ in corners]
                    for i, j in block.terms(step, k):
                        xs = [
                            values[(step.a + a) * n_parts + part + i * n_parts] for a, _ in starts
                        ]
                        ys = [
                            block.static[step.b + b + j]
                            if shared
                            else values[(step.b + b) * n_parts + part + j * n_parts]
                            for _, b in starts
                        ]
                        for corner, found in enumerate(sums):
                            found.value += xs[corner // 2] * ys[corner % 2]
                    for o, found in zip(corners, sums):
                        values[(step.out + o * step.n_core + k) * n_parts + part] = found.value
