"""A column of times as steps: numbers, dates, durations, periods or ordered categories."""

import numbers
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from skbk._data.columns import Column

#: A time may miss a whole number of steps by this much, which is rounding.
_OFF_STEP = 1e-6
_CALENDAR = re.compile(
    r"(\d*) ?(?:(M[SE]?|(?i:mo|months?))|(Q[SE]?|(?i:q|quarters?))|(Y[SE]?|(?i:y|years?)))"
)


class Times(NamedTuple):
    """The times of some rows.

    Attributes
    ----------
    labels : pandas.Index
        The times as the user knows them.
    elapsed : ndarray of float
        The steps since the earliest of them.
    after : callable
        Takes some labels and a number of steps, and gives the labels that much later.
    """

    labels: Any
    elapsed: np.ndarray
    after: Callable[[Any, int], Any]

    @classmethod
    def even(cls, labels: Any, unit: Any) -> "Times":
        """Measure numbers, dates or durations by a unit of constant length."""
        if not unit > unit * 0:
            raise ValueError(f"step must be above zero; got {unit!r}.")
        elapsed = np.asarray((labels - labels.min()) / unit, dtype=float)
        return cls(labels, elapsed, lambda some, n: some + n * unit)

    def since_start(self, sequences: np.ndarray) -> np.ndarray:
        """Count the steps from the earliest row of each row's sequence."""
        starts = np.full(sequences.max() + 1, np.inf)
        np.minimum.at(starts, sequences, self.elapsed)
        return self.elapsed - starts[sequences]

    def off_step(self, sequences: np.ndarray) -> np.ndarray:
        """Mark the rows that fall between two steps."""
        exact = self.since_start(sequences)
        return np.abs(exact - np.rint(exact)) > _OFF_STEP


def read_times(column: Column, step: Any, sequences: np.ndarray) -> Times:
    """Read a column that has no empty cell."""
    labels = _labels(column)
    is_number = isinstance(step, numbers.Real) and not isinstance(step, np.timedelta64)
    if labels.dtype.kind in "mM":
        if is_number:
            raise ValueError(
                f"The time column {column.name!r} holds dates or durations, so say how long a step "
                "is, as in step='1D', step='15min' or step='3 months'."
            )
        return _dated(labels, spelt_step(step), sequences)
    counted = hasattr(labels, "asfreq") or getattr(labels, "ordered", False)
    if not (counted or (labels.dtype.kind in "iuf" and np.isfinite(labels.to_numpy(float)).all())):
        odd = (t for t in labels.tolist() if not (isinstance(t, int | float) and np.isfinite(t)))
        raise ValueError(
            f"The time column {column.name!r} must hold finite numbers, dates, durations or "
            f"ordered categories; got {next(odd, labels[0])!r}. Convert it with pandas.to_numeric, "
            "pandas.to_datetime or pandas.Categorical(..., ordered=True)."
        )
    if not is_number or (counted and not isinstance(step, numbers.Integral)):
        what = "a whole number" if counted else "a number"
        raise ValueError(f"For the times in {column.name!r}, step must be {what}; got {step!r}.")
    if counted:
        return _counted(labels, step)
    return Times.even(labels.astype(float if labels.dtype.kind == "f" else np.int64), step)


def _labels(column: Column) -> Any:
    import pandas as pd

    cells = column.cells
    if hasattr(cells, "replace_strict"):
        ordered = type(cells.dtype).__name__ == "Enum"
        listed = cells.to_list()
        cells = pd.Categorical(listed, cells.dtype.categories, True) if ordered else listed
    elif column.numeric and cells.dtype.char in "ef":
        index, decimals = column.factorize()
        cells = np.array(decimals)[index]
    labels = pd.Index(cells)
    # Categories that are times in their own right are as far apart as they say.
    if hasattr(labels, "categories") and (
        not labels.ordered or labels.categories.dtype.kind in "iufmM"
    ):
        labels = labels.categories.take(labels.codes)
    labels = labels.infer_objects()
    return pd.to_datetime(labels) if labels.inferred_type == "date" else labels


def _counted(labels: Any, step: Any) -> Times:
    """Read periods or ordered categories, which are one apart."""
    import pandas as pd

    if hasattr(labels, "asfreq"):
        return Times(labels, Times.even(labels.asi8, step).elapsed, lambda some, n: some + n * step)

    def after(some: Any, n: int) -> Any:
        *names, last = labels.categories
        names += [last, *(f"{last} + {k + 1}" for k in range(n * step))]
        return pd.Index(names).take(some.codes.astype(int) + n * step)

    return Times(labels, Times.even(labels.codes.astype(int), step).elapsed, after)


def _dated(labels: Any, step: Any, sequences: np.ndarray) -> Times:
    import pandas as pd

    if labels.dtype.kind == "M" and (months := _months(step)) is not None:
        numbered = np.asarray(12 * labels.year + labels.month)
        shift = pd.offsets.MonthEnd if labels.is_month_end.all() else _by_months
        return Times(
            labels, Times.even(numbered, months).elapsed, lambda t, n: t + shift(n * months)
        )
    try:
        spelt = re.sub(r"^(?=[A-Za-z]+$)", "1", step) if isinstance(step, str) else step
        unit = None if _months(step) else pd.Timedelta(spelt)
    except ValueError:
        unit = None
    if not isinstance(unit, pd.Timedelta):
        raise ValueError(
            f"step must be a duration such as '15min', '1D' or '2W', or for dates a number of "
            f"months or years such as '3 months'; got {step!r}."
        )
    times = Times.even(labels, unit)
    days, rest = divmod(unit, pd.Timedelta(days=1))
    if getattr(labels, "tz", None) and not rest and times.off_step(sequences).any():
        # Where the clocks change, a day has 23 or 25 hours.
        elapsed = Times.even(labels.tz_localize(None), unit).elapsed
        return Times(labels, elapsed, lambda some, n: some + pd.DateOffset(days=n * days))
    return times


def _by_months(n: int) -> Any:
    import pandas as pd

    return pd.DateOffset(months=n)


def _months(step: Any) -> int | None:
    """Give the length of a step that is measured on the calendar."""
    if not (isinstance(step, str) and (found := _CALENDAR.fullmatch(step))):
        return None
    return int(found[1] or 1) * (1 if found[2] else 3 if found[3] else 12)


def spelt_step(step: Any) -> Any:
    """Give a step of NumPy or of pandas's offsets as text, which means the same."""
    if isinstance(step, np.timedelta64):
        return str(step)
    if not hasattr(step, "freqstr"):
        return step
    if step.kwds and step.kwds.keys() <= {"months", "years"}:
        return f"{step.n * (step.kwds.get('months', 0) + 12 * step.kwds.get('years', 0))} months"
    if step.kwds and step.kwds.keys() <= {"days", "weeks"}:
        return f"{step.n * (step.kwds.get('days', 0) + 7 * step.kwds.get('weeks', 0))}D"
    return step.freqstr.partition("-")[0]
