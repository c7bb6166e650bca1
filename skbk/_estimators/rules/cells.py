"""The columns of X, as rules take them and as they are handed on."""

from typing import Any

import numpy as np

from skbk._estimators.columns import Column
from skbk._estimators.matching import is_empty
from skbk._estimators.rules.step import as_values, distinct


def cell_type(column: Column) -> np.dtype:
    """Say whether a column holds booleans, floats, times or other objects."""
    kind = column.cells.dtype.kind if isinstance(column.cells, np.ndarray) else "O"
    if kind in "bmM":
        return column.cells.dtype
    if column.numeric or not (values := distinct(column)):
        return np.dtype(float)
    return as_values(values).dtype


def read_cells(column: Column, dtype: np.dtype) -> np.ndarray:
    """Read a column of that `cell_type`. Booleans become floats, so that they can be empty."""
    if dtype.kind in "bf":
        return column.numbers()
    if dtype.kind in "mM":
        return np.asarray(column.cells, dtype=dtype)
    index, values = column.factorize()
    cells = [np.nan if is_empty(value) else value for value in values]
    return np.fromiter([*cells, np.nan], dtype=object)[index]


def is_plain(column: Column) -> bool:
    """Say whether a column loses nothing in an array of floats."""
    categorical = str(column.cells.dtype) == "category"
    return not categorical and cell_type(column).kind in "bf"


def join(table: Any, names: list[str], appended: np.ndarray) -> Any:
    """Append columns to what `as_table` gave, keeping the types of its own."""
    import narwhals.stable.v2 as nw
    import pandas as pd

    new = dict(zip(names, appended.T))
    if isinstance(table, np.ndarray):
        return np.hstack([table, appended], dtype=object)
    if isinstance(table, pd.DataFrame):
        return pd.concat([table, pd.DataFrame(new, index=table.index)], axis=1)
    series = (nw.new_series(n, cells, backend=table.implementation) for n, cells in new.items())
    return table.with_columns(*series).to_native()
