"""Reading at once a table of numbers that are already the positions of their states."""

import numpy as np

from skbk._base.jit import kernel
from skbk._data.matching import EMPTY

#: From this many cells on, one sweep by a kernel repays the loading of it.
_MANY_CELLS = 2**18
_HIGHEST = np.iinfo(np.int16).max


def own_codes(table: np.ndarray, n_states: np.ndarray, lenient: bool) -> np.ndarray | None:
    """Give a line of codes for each column, or None unless each cell is a position or NaN.

    If values that are no states count as empty, as `lenient` says, integers may also be -1.
    """
    if table.dtype in (np.float32, np.float64) and table.size >= _MANY_CELLS:
        by_column = abs(table.strides[0]) < abs(table.strides[1])
        lines = table.T if by_column else table
        codes = np.empty(lines.shape, np.int16)
        if _sweep(lines, codes):
            return None
        codes = codes.T if by_column else codes
    else:
        with np.errstate(invalid="ignore"):
            codes = table.astype(np.int16)
        empty, lowest = None, EMPTY if lenient else 0
        if not np.can_cast(table.dtype, np.int16) and (changed := codes != table).any():
            empty = np.isnan(table)
            if (changed != empty).any():
                return None
            codes[empty] = 0
        if codes.min(initial=0) < lowest:
            return None
        if empty is not None:
            codes[empty] = EMPTY
    if codes.max(initial=0) >= n_states.min() and (codes >= n_states).any():
        return None
    return codes.T


@kernel
def _sweep(cells: np.ndarray, codes: np.ndarray) -> bool:
    """Fill in the codes, and say whether any cell is neither a position nor NaN."""
    for i in range(cells.shape[0]):
        n_strange = 0
        for j in range(cells.shape[1]):
            cell = cells[i, j]
            code = np.int32(cell if (cell >= 0) & (cell <= _HIGHEST) else EMPTY)
            n_strange += (cell == cell) & ((code < 0) | (code != cell))
            codes[i, j] = code
        if n_strange:
            return True
    return False
