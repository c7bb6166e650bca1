"""Filling the empty cells of a table, in that table's own types and spelling."""

import functools
from typing import Any

import numpy as np

from skbk._estimators.columns import Column, read_columns
from skbk._estimators.labels import spell, used_values
from skbk._estimators.matching import is_empty, match_states
from skbk._training.continuous import moments
from skbk._training.evidence import Evidence
from skbk._training.inference import Inference
from skbk._training.sampling import assign
from skbk.inspection._labels import cell_values
from skbk.inspection._subject import Model, Subject

#: For the position of a column: which cells to fill, and an array of objects or floats to put there.
Fills = dict[int, tuple[np.ndarray, np.ndarray]]


def impute(model: Model, X: Any) -> Any:
    """Fill the empty cells of a table, and keep all the others.

    A cell gets its variable's most probable state, the middle of its most probable bin, or its
    posterior mean if it is continuous. Where those states would be impossible together, they are
    chosen one after another instead. Columns of soft evidence stay as they are.

    Parameters
    ----------
    model, X
        As for `posterior`.

    Returns
    -------
    filled : data frame, array or list
        A copy of X, of the same kind. A column changes its type only if it cannot hold the new
        values.

    Examples
    --------
    >>> import pandas as pd
    >>> from skbk import Network, Node
    >>> from skbk.inspection import impute
    >>> network = Network([
    ...     Node("flu", ["no", "yes"], [], [0.8, 0.2]),
    ...     Node("test", ["-", "+"], ["flu"], [[0.95, 0.05], [0.2, 0.8]]),
    ... ])
    >>> impute(network, pd.DataFrame({"flu": [None, "no"], "test": ["+", None]}))
       flu test
    0  yes    +
    1   no    -
    """
    subject = Subject(model, X)
    encoder, fills = subject.encoder, {}
    codes, means = subject.answer(_best_guesses)
    guesses = dict(zip((*encoder.discrete, *encoder.continuous), (*codes.T, *means.T)))
    for position, (name, column) in enumerate(zip(encoder.names, read_columns(subject.table))):
        if name in guesses and (empty := _empty(column)).any():
            new = guesses[name][empty]
            if name in encoder.discrete:
                new = _spelled(subject, name, column)[new]
            fills[position] = empty, new
    if isinstance(subject.table, np.ndarray):
        array = _fill_array(subject.table, fills)
        return array.tolist() if isinstance(X, list | tuple) else array
    return (_fill_pandas if hasattr(subject.table, "iloc") else _fill_frame)(subject.table, fills)


def _best_guesses(inference: Inference, evidence: Evidence) -> tuple[list[np.ndarray], np.ndarray]:
    gaps = evidence.codes < 0
    lines = np.flatnonzero(gaps.any(axis=1))
    names = [evidence.columns[i] for i in lines]
    marginals, log_evidence = inference.marginals(evidence, names)
    if log_evidence.min() == -np.inf:
        return [], log_evidence
    codes = evidence.codes.astype(np.int16)
    for line, marginal in zip(lines, marginals):
        codes[line] = marginal.argmax(axis=0)
    clash = inference.log_likelihood(evidence._replace(codes=codes)) == -np.inf
    if clash.any():
        choose = functools.partial(np.argmax, axis=0)
        codes[:, clash] = assign(inference, evidence.take(clash), names, choose).codes
    means = [own[0] for own in moments(inference, evidence, evidence.continuous)]
    return [codes, np.reshape(means, (-1, evidence.n_rows))], log_evidence


def _empty(column: Column) -> np.ndarray:
    if column.numeric:
        return np.isnan(column.cells)
    index, values = column.factorize()
    return np.array([*map(is_empty, values), True])[index]


def _spelled(subject: Subject, name: str, column: Column) -> np.ndarray:
    """Write each state as the column writes those that it has."""
    states = cell_values(subject.model, name)
    if not subject.network[name].bins:
        values = used_values(column)
        pairs = [
            (states[i], v) for i, v in zip(match_states(values, tuple(states)), values) if i >= 0
        ]
        if pairs:
            states = spell(states, *map(list, zip(*pairs)))
    return np.array(states, dtype=object)


def _kind(new: np.ndarray) -> str:
    """Give NumPy's letter for the narrowest kind of array that holds `new`."""
    import pandas as pd

    kinds = {"boolean": "b", "integer": "i", "floating": "f", "mixed-integer-float": "f"}
    return (kinds | {"string": "U"}).get(pd.api.types.infer_dtype(new), "O")


def _fill_array(table: np.ndarray, fills: Fills) -> np.ndarray:
    fits = table.dtype.kind == "f" and all(_kind(new) in "bif" for _, new in fills.values())
    array = table.astype(table.dtype if fits or not fills else object)
    for position, (empty, new) in fills.items():
        array[empty, position] = new
    return array.astype(str) if table.dtype.kind == "U" else array


def _fill_pandas(table: Any, fills: Fills) -> Any:
    import pandas as pd

    frame = table.copy()
    for position, (empty, new) in fills.items():
        dtype, kind = frame.dtypes.iloc[position], _kind(new)
        cells = frame.iloc[:, position].to_numpy(dtype=object, copy=True)
        cells[empty] = new
        if isinstance(dtype, pd.CategoricalDtype):
            categories = pd.unique(np.append(dtype.categories.to_numpy(object), new))
            dtype = pd.CategoricalDtype(categories.tolist(), dtype.ordered)
        elif dtype.kind in "iu" and kind == "f":
            dtype = "Float64"
        elif kind not in {"b": "b", "i": "i", "u": "i", "f": "bif"}.get(dtype.kind, "U"):
            dtype = object
        frame.isetitem(position, pd.Series(cells, frame.index, dtype))
    return frame


def _fill_frame(table: Any, fills: Fills) -> Any:
    """Fill a narwhals frame, whose columns hold one type each."""
    import narwhals.stable.v2 as nw

    columns = []
    for position, (empty, new) in fills.items():
        old = table[:, position]
        cells = np.array(old.to_list(), dtype=object)
        cells[empty] = new
        kind = _kind(cells)
        typed = cells.astype(str if kind == "O" else kind)
        series = nw.new_series(old.name, typed.tolist(), backend=table.implementation)
        if old.dtype == nw.Enum:
            series = series.cast(nw.Enum(dict.fromkeys([*old.dtype.categories, *typed.tolist()])))
        elif old.dtype == nw.Categorical or (old.dtype.is_numeric() and kind in "if"):
            series = series if kind == "f" and old.dtype.is_integer() else series.cast(old.dtype)
        columns.append(series)
    return table.with_columns(columns).to_native()
