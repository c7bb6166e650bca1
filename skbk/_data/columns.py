"""Columns as users bring them: pandas, polars, arrays or lists, of any mix of types.

A column is reduced to its few distinct values and an index into them, so that matching values
to states happens once per value and not once per cell.
"""

import functools
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
import scipy.sparse

from skbk._base.messages import abridged, repeated
from skbk._data.matching import EMPTY, UNKNOWN, is_empty, match_states
from skbk._data.rows import index_of
from skbk._network import Bins, Variable

if TYPE_CHECKING:
    import narwhals.stable.v2 as nw
    import pandas as pd

#: What `as_table` gives. Each can be sliced by rows.
Table: TypeAlias = "pd.DataFrame | nw.DataFrame[Any] | np.ndarray"

_FEW_COLUMNS = 16
_FEW_CELLS = 16
_SMALL_INTEGERS = 128
#: polars takes about as long to plan its work on a column as Python takes for this many cells.
_LISTED_CELLS = 8192


class UnreadableCellError(TypeError):
    """A cell that is no plain value: a list, a dict or a partial finding."""

    @classmethod
    def of(cls, name: Any, reason: TypeError) -> "UnreadableCellError":
        return cls(
            f"Column {name!r} has a cell that cannot be read ({reason}): each argument must be a "
            "string or a number. A question or a prediction also takes OneOf(...), Range(...) and "
            "Likelihoods({...}); for training and check_knowledge, put likelihoods in the columns "
            "of soft_likelihoods=."
        )


class Column(NamedTuple):
    """A name and the cells: a NumPy array, a pandas array or a narwhals series.

    Attributes
    ----------
    rows : pandas.Index or None
        The index of the series that it was read from.
    """

    name: Any
    cells: Any
    rows: "pd.Index | None" = None

    @property
    def numeric(self) -> bool:
        """Whether the cells are stored as plain numbers or booleans."""
        return isinstance(self.cells, np.ndarray) and self.cells.dtype.kind in "biuf"

    def factorize(self) -> tuple[np.ndarray, list[Any]]:
        """Give an index for each cell, -1 if it is null, and the values that it points to.

        Some of the values may be unused, and some may be empty strings.
        """
        import pandas as pd

        cells = self.cells
        if isinstance(cells, pd.Categorical):
            return cells.codes, cells.categories.tolist()
        if hasattr(cells, "replace_strict"):
            return _factorize_series(cells)
        if self.numeric and cells.dtype.kind in "iu" and len(cells):
            highest = cells.max()
            if highest < _SMALL_INTEGERS and cells.min() >= 0:
                return cells, list(range(highest + 1))
        try:
            index, values = pd.factorize(cells)
        except TypeError as error:
            raise UnreadableCellError.of(self.name, error) from None
        if values.dtype in (np.float16, np.float32):
            # The shortest decimal is what the user typed; the widened float is not.
            return index, [float(str(value)) for value in values]
        return index, values.tolist()

    def filled(self) -> np.ndarray:
        """Mark the cells that are not empty."""
        index, values = self.factorize()
        return np.array([*(not is_empty(value) for value in values), False])[index]

    def numbers(self, lenient: bool = False) -> np.ndarray:
        """Read the cells as finite floats, with NaN in the empty ones and, if `lenient`, text."""
        if self.numeric:
            numbers = self.cells.astype(float)
        elif not lenient and getattr(self.cells.dtype, "kind", "O") in "mM" and self.filled().any():
            raise ValueError(
                f"Column {self.name!r} holds dates or durations, but it must hold numbers. Choose "
                "a unit, as by dividing a duration by pandas.Timedelta(days=1)."
            )
        else:
            index, values = self.factorize()
            used = np.isin(np.arange(len(values)), index)
            read = [self._number(v, lenient) if use else np.nan for v, use in zip(values, used)]
            numbers = np.array([*read, np.nan])[index]
        if np.isinf(numbers).any():
            raise ValueError(f"Column {self.name!r} contains infinity. Use a number or NaN.")
        return numbers

    def _number(self, value: Any, lenient: bool) -> float:
        try:
            return np.nan if is_empty(value) else float(value)
        except (TypeError, ValueError):
            if lenient:
                return np.nan
            if hasattr(value, "closed") or str(value).lstrip().startswith(tuple("<>≤≥")):
                raise ValueError(
                    f"Column {self.name!r} contains {value!r}, but it must hold numbers. In a "
                    "question, write bounds as Range(above=...) or Range(at_least=..., below=...)."
                    " In training, give a number or NaN."
                ) from None
            raise ValueError(
                f"Column {self.name!r} contains {value!r}, but it must hold numbers. "
                "Correct the cell, or pass NaN to leave it unobserved; pandas.read_csv takes "
                "decimal=, thousands= and na_values=. For values that are names, train on a "
                "column of the type 'category'."
            ) from None


class Columns(list[Column]):
    """The columns of a table. If all hold one type of number, `numbers` has them in one array."""

    def __init__(self, columns: Iterable[Column], numbers: np.ndarray | None = None) -> None:
        super().__init__(columns)
        self.numbers = numbers

    def named(self, names: Iterable[Any]) -> "Columns":
        """Give the same cells under other names."""
        return Columns((Column(name, c.cells) for name, c in zip(names, self)), self.numbers)


def used_values(column: Column) -> list[Any]:
    """List the distinct values that occur in a column, apart from empty ones."""
    index, values = column.factorize()
    used = (values[i] for i in np.unique(index[index >= 0]))
    return [value for value in used if not is_empty(value)]


def as_table(X: Any, argument: str = "X", keys: Sequence[str] = ()) -> Any:
    """Give a `Table` for a frame, lazy or not, an array, rows, records or a dict of columns.

    Dicts have no order of their own, so their columns come in that of `keys`. A key that a record
    lacks is an empty cell.
    """
    if _is_pandas(X):
        return X
    if is_dask(X):
        return as_table(X.compute(), argument, keys)
    if scipy.sparse.issparse(X):
        raise TypeError(f"{argument} is sparse, but dense data is required. Use .toarray().")
    if is_frame(X):
        import narwhals.stable.v2 as nw

        frame = nw.from_native(X)
        return as_table(frame.collect().to_native()) if isinstance(frame, nw.LazyFrame) else frame
    if isinstance(X, Mapping) or is_records(X):
        return _from_dicts(X, argument, keys)
    table = as_array(X)
    if table.ndim != 2:
        raise ValueError(
            f"Expected a 2D table for {argument}, with rows of equal length; got the shape "
            f"{table.shape}. Reshape your data: array.reshape(1, -1) for a single row, "
            "array.reshape(len(array), -1) for images or a single column."
        )
    return table


def is_frame(data: object) -> bool:
    """Say whether `data` is a data frame of any library, without making a lazy one work."""
    return hasattr(type(data), "columns")


def is_dask(data: object) -> bool:
    """Say whether `data` is a Dask frame, series or array, without importing Dask."""
    return hasattr(type(data), "to_delayed") and hasattr(type(data), "__dask_graph__")


def is_records(data: object) -> bool:
    """Say whether `data` lists rows that name their cells, as dicts and named tuples do."""
    if isinstance(data, np.ndarray):
        return data.ndim == 1 and bool(data.dtype.names) and len(data) > 0
    rows = data if isinstance(data, list | tuple) else ()
    return bool(rows) and all(_named_cells(row) is not None for row in rows)


def _named_cells(row: Any) -> Mapping[Any, Any] | None:
    """Give a row's cells by name, or None if it has no names."""
    if isinstance(row, Mapping):
        return row
    if isinstance(row, np.void) and row.dtype.names:
        return {name: row[name] for name in row.dtype.names}
    if hasattr(row, "_asdict"):
        return dict(row._asdict())
    if _is_pandas(row, "Series") and row.index.tolist() != [*range(len(row))]:
        return dict(row.items())
    return None


def _from_dicts(X: Any, argument: str, keys: Sequence[str]) -> "pd.DataFrame":
    import pandas as pd

    if isinstance(X, Mapping) and not any(np.ndim(c) or isinstance(c, Mapping) for c in X.values()):
        X = [X]
    if isinstance(X, Mapping):
        columns = dict(X)
        # A set is one cell, which pandas would not repeat as it does other single values.
        for label in [label for label, cells in X.items() if isinstance(cells, set)]:
            columns[label] = [X[label]] * max(np.size(cells) for cells in X.values())
    else:
        records = [_named_cells(row) or {} for row in X]
        labels = dict.fromkeys(label for record in records for label in record)
        labels |= dict.fromkeys(set(keys).difference(map(str, labels)))
        columns = {label: [record.get(label) for record in records] for label in labels}
    places = {key: place for place, key in enumerate(keys)}
    order = sorted(columns, key=lambda label: places.get(str(label), len(places)))
    try:
        return pd.DataFrame({label: columns[label] for label in order})
    except ValueError as error:
        raise ValueError(
            f"{argument} is a dict, so it needs a column of equal length under each name ({error})."
        ) from None


def as_array(cells: Any) -> np.ndarray:
    """Convert to an array without turning numbers or NaN into text, or unmasking cells."""
    if isinstance(cells, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(cells), None, cells.data)  # type: ignore[call-overload]
    if not isinstance(cells, list | tuple):
        array = np.asarray(cells)
    else:
        array = np.asarray(cells, dtype=object)
        if set(map(type, array.flat)) <= {int, float}:
            array = np.asarray(cells)
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported.")
    return array


def column_names(table: Any) -> list[Any] | None:
    """Give the names of a frame's columns, or None for an array."""
    if isinstance(table, np.ndarray):
        return None
    return table.columns.tolist() if _is_pandas(table) else table.columns


def slice_rows(table: Any, rows: slice) -> Any:
    """Take some rows of what `as_table` returns."""
    return table.iloc[rows] if _is_pandas(table) else table[rows]


def read_columns(X: object) -> Columns:
    """Split a table into columns. Those of an array are named by their positions."""
    table = as_table(X)
    names = column_names(table)
    if names is None:
        return Columns((Column(j, cells) for j, cells in enumerate(table.T)), plain_numbers(table))
    if len(set(names)) < len(names):
        raise ValueError(f"Several columns are named {repeated(names)}. Keep one of each.")
    if _is_pandas(table):
        index = table.index
        if (numbers := plain_numbers(table)) is not None:
            return Columns((Column(n, cells, index) for n, cells in zip(names, numbers.T)), numbers)
        return Columns(Column(name, _pandas_cells(series), index) for name, series in table.items())
    return Columns(read_column(series, series.name) for series in table.iter_columns())


def plain_numbers(table: Any) -> np.ndarray | None:
    """Give the cells of an array or a wide pandas frame, if they are all one type of number."""
    if isinstance(table, np.ndarray):
        return table if table.dtype.kind in "biuf" else None
    # Asking pandas for its types takes as long as reading a few columns, and so does comparing
    # categorical ones.
    types = list(table.dtypes) if _is_pandas(table) and table.shape[1] > _FEW_COLUMNS else []
    plain = all(isinstance(t, np.dtype) and t.kind in "biuf" for t in types)
    return table.to_numpy() if plain and len(set(types)) == 1 else None


def read_column(cells: Any, name: Any) -> Column:
    """Wrap a series, index, categorical, array or list."""
    if _is_pandas(cells, "Categorical"):
        return Column(name, cells)
    if _is_pandas(cells, "Series") or _is_pandas(cells, "CategoricalIndex"):
        return Column(name, _pandas_cells(cells), index_of(cells))
    if hasattr(cells, "replace_strict"):
        import narwhals.stable.v2 as nw

        series = nw.from_native(cells, series_only=True)
        if series.dtype.is_integer() or series.dtype.is_float():
            return Column(name, series.to_numpy())
        if series.dtype == nw.Object:
            return Column(name, np.fromiter(series.to_list(), object))
        return Column(name, series)
    return Column(name, as_array(cells))


def _pandas_cells(series: Any) -> Any:
    return as_array(series.to_numpy()) if isinstance(series.dtype, np.dtype) else series.array


def encode_column(
    column: Column, variable: Variable, bins: Bins | None = None, unknown: str = "error"
) -> np.ndarray:
    """Give the position of each cell among the variable's states, or -1 if it is empty.

    A value that is no state is an error, or counts as empty if `unknown` is "ignore".
    """
    if bins is not None:
        numbers = column.numbers()
        edges = bins.edges or ()
        if column.numeric and column.cells.dtype.char in "ef":
            edges = as_stored(edges, column.cells.dtype)
        codes = np.searchsorted(edges, numbers, side="right").astype(np.int16)
        codes[np.isnan(numbers)] = EMPTY
        return codes
    values: Any
    if isinstance(column.cells, np.ndarray) and len(column.cells) <= _FEW_CELLS:
        index, values = np.arange(len(column.cells)), column.cells
    else:
        index, values = _small_whole_floats(column) or column.factorize()
    try:
        lookup = match_states(values, variable.states)
    except TypeError as error:
        raise UnreadableCellError.of(column.name, error) from None
    if lookup == [*range(len(lookup))]:
        return index.astype(np.int16)
    codes = np.array([*lookup, EMPTY], dtype=np.int16).take(index)
    if UNKNOWN in lookup and (strange := codes == UNKNOWN).any():
        if unknown == "error":
            raise ValueError(_unknown_message(values[index[strange.argmax()]], variable))
        codes[strange] = EMPTY
    return codes


def _small_whole_floats(column: Column) -> tuple[np.ndarray, list[float]] | None:
    """Factorize without hashing what gaps make of a column of codes; give None for any other."""
    if not (column.numeric and column.cells.dtype.kind == "f"):
        return None
    rows = (column.cells == column.cells).nonzero()[0]
    numbers = column.cells[rows]
    if not (len(rows) and numbers.min() >= 0 and (highest := numbers.max()) < _SMALL_INTEGERS):
        return None
    index = np.full(len(column.cells), EMPTY, np.int16)
    index[rows] = whole = numbers.astype(np.int16)
    return (index, [*map(float, range(int(highest) + 1))]) if (whole == numbers).all() else None


@functools.lru_cache(maxsize=4096)
def as_stored(edges: tuple[float, ...], dtype: np.dtype) -> tuple[float, ...]:
    """Move each edge to the short float that spells it, if one does: as float32, 0.7 is less."""
    with np.errstate(over="ignore"):
        stored = np.array(edges).astype(dtype)
    return tuple(float(s) if float(str(s)) == edge else edge for edge, s in zip(edges, stored))


def _unknown_message(value: object, variable: Variable) -> str:
    value = value.item() if isinstance(value, np.generic) else value
    return (
        f"Column {variable.name!r} contains {value!r}, which does not match exactly one of the "
        f"states that the network declares: {abridged(variable.states)}. Add that state, pass "
        "NaN to leave the variable unobserved, or set handle_unknown='ignore'."
    )


def _is_pandas(data: object, kind: str = "DataFrame") -> bool:
    return "pandas" in sys.modules and isinstance(data, getattr(sys.modules["pandas"], kind))


def _factorize_series(series: Any) -> tuple[np.ndarray, list[Any]]:
    import narwhals.stable.v2 as nw

    if series.dtype == nw.Datetime or series.dtype == nw.Duration:
        # Python's own types stop at microseconds.
        series = series.cast(type(series.dtype)("us"))
    if len(series) <= _LISTED_CELLS:
        return Column(series.name, np.fromiter(series.to_list(), object)).factorize()
    values = series.drop_nulls().unique().to_list()
    if not values:
        return np.full(len(series), EMPTY), []
    index = series.replace_strict(values, range(len(values)), return_dtype=nw.Int32)
    return index.fill_null(EMPTY).to_numpy(), values
