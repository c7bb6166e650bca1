"""Which sequence and which step each row of a long table is."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from skbk._base.messages import closest
from skbk._data.columns import Column, as_table, is_frame, read_column, read_columns
from skbk._data.rows import index_of
from skbk._data.times import Times, read_times
from skbk._inference.evidence import Evidence
from skbk._inference.sequences.steps import Steps

#: More skipped steps than this, and than 100 for each row, mean that `step` is in the wrong unit.
MAX_SKIPPED = 10**6


class Clock(NamedTuple):
    """The names of the id and time columns, or None for each, and the time that a step takes."""

    id: str | Sequence[str] | None
    time: str | None
    step: Any

    @property
    def ids(self) -> list[str]:
        """The columns that together tell sequences apart."""
        return [] if self.id is None else [self.id] if isinstance(self.id, str) else [*self.id]

    @property
    def names(self) -> list[str]:
        """All the columns that are no variables."""
        return [*self.ids, *([] if self.time is None else [self.time])]


class Timeline(NamedTuple):
    """Where the rows of a table go among the steps of all sequences, skipped ones included.

    Attributes
    ----------
    ids : list
        The id of each sequence, in the order of appearance.
    sequences, places : ndarray of int
        For each row, its sequence and its step among all.
    bounds : ndarray of int
        Where each sequence begins among the steps, and where the last one ends.
    times : Times
        The time of each row.
    clock : Clock
        How the table was read.
    """

    ids: list[Any]
    sequences: np.ndarray
    places: np.ndarray
    bounds: np.ndarray
    times: Times
    clock: Clock

    @property
    def last_rows(self) -> np.ndarray:
        """The latest row of each sequence."""
        rows = np.zeros(self.bounds[-1], np.int64)
        rows[self.places] = np.arange(len(self.places))
        latest = np.zeros(len(self.ids), np.int64)
        np.maximum.at(latest, self.sequences, self.places)
        return rows[latest]

    @property
    def stride(self) -> int:
        """The most steps of which every distance between two rows of a sequence is a multiple."""
        return int(np.gcd.reduce(self.places - self.bounds[self.sequences]))

    def extended(self, n_steps: int) -> "Timeline":
        """Let every sequence go on for some steps without rows."""
        bounds = self.bounds + n_steps * np.arange(len(self.bounds))
        return self._replace(places=self.places + n_steps * self.sequences, bounds=bounds)

    def describe(self, step: int) -> str:
        """Name a step by the last row up to it."""
        row = int(np.where(self.places <= step, self.places, -1).argmax())
        id_, time = self.ids[self.sequences[row]], self.times.labels[row]
        return f"Row {row} (sequence {id_!r}, time {time})"

    def per_sequence(self, cells: np.ndarray, filled: np.ndarray, name: str, empty: Any) -> Any:
        """Give the one value that the filled rows of each sequence have."""
        found = np.full(len(self.ids), empty, dtype=cells.dtype)
        found[self.sequences[filled]] = cells[filled]
        if (differs := filled & (found[self.sequences] != cells)).any():
            raise ValueError(
                f"{name!r} holds for a whole sequence, but it changes within the sequence "
                f"{self.ids[self.sequences[differs.argmax()]]!r}. Correct its rows, or if it is a "
                "variable that does change, put it among those of the step."
            )
        return found

    def as_revealed(
        self, rows: Evidence, static: tuple[str, ...]
    ) -> Iterator[tuple[Evidence, np.ndarray]]:
        """Give the rows as known at the start, and after each static value that comes later.

        With each come the rows from which on it holds, until the next takes over.
        """
        found = [*self._static(rows, static)]
        firsts = np.full((len(found), len(self.ids)), self.bounds[-1])
        for first, (kind, line, name, empty, filled) in zip(firsts, found):
            self.per_sequence(rows.arrays[kind][line], filled, name, empty)
            np.minimum.at(first, self.sequences[filled], self.places[filled])
        starts = self.bounds[:-1]
        firsts = np.sort(np.where(firsts == self.bounds[-1], starts, firsts), axis=0)
        for cuts in (starts, *firsts[(firsts > starts).any(axis=1)]):
            arrays, cut = [array.copy() for array in rows.arrays], cuts[self.sequences]
            for kind, line, _, empty, _ in found:
                arrays[kind][line, self.places > cut] = empty
            yield rows.with_arrays(arrays), self.places >= cut

    @staticmethod
    def _static(
        rows: Evidence, static: tuple[str, ...]
    ) -> Iterator[tuple[int, int, str, Any, np.ndarray]]:
        """Give each static column's array, line, name and empty value, and mark its filled rows."""
        for kind, (names, cells) in enumerate(zip(rows[:2], rows.arrays)):
            for line, name in ((line, name) for line, name in enumerate(names) if name in static):
                filled = ~np.isnan(cells[line]) if kind else cells[line] >= 0
                yield kind, line, name, np.nan if kind else -1, filled

    def steps(self, rows: Evidence, static: tuple[str, ...]) -> Steps:
        """Put rows in their places."""
        arrays, lengths = [], np.diff(self.bounds)
        for cells, empty in zip(rows.arrays, (-1, np.nan)):
            arrays.append(placed := np.full((len(cells), self.bounds[-1]), empty, cells.dtype))
            placed[:, self.places] = cells
        for kind, line, name, empty, filled in self._static(rows, static):
            values = self.per_sequence(rows.arrays[kind][line], filled, name, empty)
            arrays[kind][line] = values.repeat(lengths)
        return Steps(rows.with_arrays([*arrays, np.zeros((0, self.bounds[-1]))]), self.bounds)


def is_listed(X: Any) -> bool:
    """Say whether X is a list of tables, one for each sequence."""
    return isinstance(X, list | tuple) and len(X) > 0 and all(map(is_frame, X))


def read_long(X: Any, clock: Clock) -> tuple[dict[str, Column], Timeline, Any]:
    """Give the columns of the variables, the timeline, and the table as one."""
    import pandas as pd

    parts = None
    if is_listed(X):
        frames = [part if hasattr(part, "iloc") else _as_pandas(part) for part in X]
        parts = np.arange(len(X)).repeat(lengths := list(map(len, frames)))
        if not all(lengths):
            raise ValueError(f"Table {lengths.index(0)} of X has no rows. A sequence needs one.")
        X = pd.concat(frames)
    table = X if isinstance(X, np.ndarray) and X.ndim > 1 else as_table(X)
    if isinstance(table, np.ndarray):
        raise TypeError(
            "X must be a data frame with named columns, or a list with one for each sequence."
        )
    if not (n_rows := len(table)):
        raise ValueError("X has no rows, and a minimum of 1 is required.")
    columns = _columns(table, clock)
    if parts is not None:
        sequences, ids = parts, _ids_of_tables(columns, clock, parts)
    elif not clock.ids:
        sequences, ids = np.zeros(n_rows, np.int64), [0]
    else:
        sequences, ids = _sequences(columns, clock, "X is one sequence")
    if clock.time is None:
        times = Times.even(pd.Index(pd.Series(sequences).groupby(sequences).cumcount()), 1)
    else:
        column = _take(columns, clock.time, "time", "the rows are consecutive steps")
        times = read_times(column, clock.step, sequences)
    return columns, _timeline(ids, sequences, times, clock), table


def sequence_numbers(X: Any, name: str | Sequence[str]) -> np.ndarray:
    """Number the sequence of each row of a long table, or of each table of a list."""
    if is_listed(X):
        return np.arange(len(X))
    clock = Clock(name, None, 1)
    return _sequences(_columns(as_table(X), clock), clock, "")[0]


def _columns(table: Any, clock: Clock) -> dict[str, Column]:
    """Give the columns, and the levels of the index that hold the id or the time."""
    columns = {str(c.name): c._replace(name=str(c.name)) for c in read_columns(table)}
    if (index := index_of(table)) is not None:
        for name in set(clock.names).intersection(index.names).difference(columns):
            columns[name] = read_column(index.get_level_values(name).to_series(), name)
    return columns


def _as_pandas(frame: Any) -> Any:
    import pandas as pd

    return pd.DataFrame(as_table(frame).to_dict(as_series=False))


def _take(columns: dict[str, Column], name: str, role: str, otherwise: str) -> Column:
    if name not in columns:
        raise ValueError(
            f"X has no column {name!r}. Name its {role} column with {role}=..."
            + (f", or pass {role}=None if {otherwise}." if otherwise else ".")
            + f" {closest(name, columns)}"
        )
    column = columns.pop(name)
    if not (filled := column.cells == column.cells if column.numeric else column.filled()).all():
        raise ValueError(f"The {role} column {name!r} is empty in row {filled.argmin()}. Fill it.")
    return column


def _sequences(
    columns: dict[str, Column], clock: Clock, otherwise: str
) -> tuple[np.ndarray, list[Any]]:
    """Take out the id columns, and give each row's sequence and the id of each sequence."""
    import pandas as pd

    found = [_take(columns, name, "id", otherwise).factorize() for name in clock.ids]
    sequences = np.zeros(len(found[0][0]), np.int64)
    for name, (index, values) in zip(clock.ids, found):
        _check_distinct(name, values)
        sequences = pd.factorize(sequences * len(values) + index)[0].astype(np.int64)
    rows = np.zeros(sequences.max(initial=-1) + 1, np.int64)
    rows[sequences] = np.arange(len(sequences))
    parts = [[values[i] for i in index[rows].tolist()] for index, values in found]
    return sequences, parts[0] if len(parts) == 1 else list(zip(*parts))


def spelt_id(value: Any) -> str:
    """Write an id so that 7, 7.0 and "7 " look alike."""
    if isinstance(value, tuple):
        return repr(tuple(map(spelt_id, value)))
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()


def _check_distinct(name: str, values: list[Any]) -> None:
    """Refuse ids such as 7, "7" and "7 ", which may be one sequence or several."""
    seen: dict[str, Any] = {}
    for value in values if any(isinstance(value, str) for value in values) else ():
        if (other := seen.setdefault(spelt_id(value), value)) != value:
            raise ValueError(
                f"The id column {name!r} has both {other!r} and {value!r}. If they are one "
                "sequence, spell them alike, as with .astype(str).str.strip(); if not, rename one."
            )


def _ids_of_tables(columns: dict[str, Column], clock: Clock, parts: np.ndarray) -> list[Any]:
    """Name the tables of a list by their own ids if those differ, and else by their positions."""
    positions = list(range(parts[-1] + 1))
    if not clock.ids or not all(n in columns and columns[n].filled().all() for n in clock.ids):
        for name in clock.ids:
            columns.pop(name, None)
        return positions
    sequences, ids = _sequences(columns, clock, "")
    if (mixed := (np.diff(sequences) != 0) & (np.diff(parts) == 0)).any():
        raise ValueError(
            f"Table {parts[mixed.argmax()]} of X has several ids, but each table of a list is one "
            "sequence. Split it, or pass all the rows as one long table."
        )
    return ids if len(ids) == len(positions) else positions


def _timeline(ids: list[Any], sequences: np.ndarray, times: Times, clock: Clock) -> Timeline:
    steps, ends = np.rint(times.since_start(sequences)), np.zeros(len(ids))
    np.maximum.at(ends, sequences, steps)
    n_rows, unit = len(steps), clock.step

    def where(row: Any) -> str:
        return f"The sequence {ids[sequences[row]]!r} has the time {times.labels[row]}"

    if (off := times.off_step(sequences)).any():
        raise ValueError(
            f"{where(off.argmax())}, which is no whole number of steps of {unit} after its first. "
            "Round the times, or pass a smaller step=."
        )
    if (n_steps := ends.sum() + len(ids)) - n_rows > max(MAX_SKIPPED, 100 * n_rows):
        raise ValueError(
            f"With steps of {unit}, these {n_rows:,} rows span {n_steps:,.0f} steps. Pass the "
            "time between two steps as step=."
        )
    bounds = np.append(0, np.cumsum(ends + 1)).astype(np.int64)
    places = bounds[sequences] + steps.astype(np.int64)
    if (twice := np.bincount(places)[places] > 1).any():
        raise ValueError(f"{where(twice.argmax())} more than once. Keep one row for each step.")
    return Timeline(ids, sequences, places, bounds, times, clock)
