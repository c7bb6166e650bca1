"""Which row of X a value belongs to, when both carry a pandas index.

The index 0, 1, 2, ... may name the rows, or be all that `reset_index` or a transformer left of
their names. So it never moves a value to another row.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import pandas as pd


def index_of(data: object) -> "pd.Index | None":
    """Give the index of a pandas frame or series."""
    return data.index if hasattr(type(data), "iloc") else None  # type: ignore[attr-defined]


def check_row_order(index: "pd.Index | None", rows: "pd.Index | None", argument: str) -> None:
    """Refuse labels or weights whose index is that of X, `rows`, in another order.

    They cannot be aligned, as scikit-learn's splitters and scorers pair them by position. A
    series that merely counts its rows, as one made from an array does, is paired so too.
    """
    if index is None or rows is None or len(index) != len(rows) or index.equals(rows):
        return
    if not _counts_rows(index) and set(index) == set(rows):
        raise ValueError(
            f"{argument} has the index of X in another order. Pass {argument}.loc[X.index] to "
            f"match rows by label, or {argument}.to_numpy() to match them by position. With Dask, "
            "merge it into X and name its column."
        )


def aligned(values: Any, rows: "pd.Index | None", unsplit: bool = False) -> Any:
    """Put a frame or series of side values in the order of `rows`, the index of X.

    `unsplit` values are those that cross-validation passes whole to each fold.
    """
    index = index_of(values)
    if index is None or rows is None or index.equals(rows):
        return values
    shared = set(index).intersection(rows)
    reset = _counts_rows(index) or _counts_rows(rows)
    if reset and not shared:
        return values
    if index.is_unique:
        fold = unsplit and len(index) > len(rows) and shared.issuperset(rows)
        if fold or (not reset and len(shared) == min(len(index), len(rows))):
            return values.reindex(rows)
    how = "the index of X in another order" if shared == set(rows) == set(index) else None
    raise ValueError(
        f"side has {how or 'another index than X'}, so it is unclear which of the {len(rows)} rows "
        "each value belongs to. Pass side.reindex(X.index) to match rows by label, or "
        "side.set_axis(X.index) to match them by position. In a Pipeline, every step must keep "
        "the index, as with set_output(transform='pandas'). With Dask, merge it into X and name "
        "its columns."
    )


def _counts_rows(index: "pd.Index") -> bool:
    return index.dtype.kind in "iu" and np.array_equal(index, np.arange(len(index)))
