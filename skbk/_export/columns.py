"""What `Encoder` does, in the graph: from the inputs to evidence, and a mark for refused rows."""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from skbk._base.messages import abridged, warn
from skbk._data.columns import as_stored
from skbk._data.encoder import Encoder
from skbk._data.matching import EMPTY, UNKNOWN, is_number, match_states, meaning
from skbk._data.soft import SoftColumns
from skbk._export.arrays import either, reshaped
from skbk._export.functions import filled
from skbk._export.graph import ExportError
from skbk._export.tensor import Array, take
from skbk._export.text import match_text
from skbk._network import Network

#: A larger measurement is refused. Densities are cut off far out, and would take it for a gap.
_LARGEST = 1e50
#: A column's share of new categories that is worth a warning. From 20 rows on, one without any rare
#: category is expected to have fewer.
_OFTEN = 0.05


class Findings(NamedTuple):
    """Some rows. The last axis of each tensor is the row.

    Attributes
    ----------
    names : tuple of str
        The discrete columns, then the continuous ones.
    codes : Array
        A line for each discrete one: the position of its state, or -1. Then a line of -1.
    table : Array
        A line for each of `names` as floats, with NaN in gaps. Then a line of NaN.
    soft : dict of str to Array
        The log-likelihoods of each variable that has soft evidence.
    """

    names: tuple[str, ...]
    codes: Array
    table: Array
    soft: dict[str, Array]

    def lines(self, names: Sequence[str]) -> Array:
        """Give some lines of the table. A variable that has no column is empty."""
        places = {name: line for line, name in enumerate(self.names)}
        return take(self.table, [places.get(name, -1) for name in names])


def is_text(encoder: Encoder, name: str) -> bool:
    """Say whether a column comes as text unless the user says otherwise."""
    variable, bins = encoder.discrete.get(name, (None, True))
    if variable is None or bins:
        return False
    return any(isinstance(s, str) for s in variable.states) or _has_long_codes(encoder, name)


def is_ignored(encoder: Encoder, name: str) -> bool:
    """Say whether no value of a column counts, as for identifiers and dates."""
    return name in encoder.unseen and encoder.unseen[name].rate == 1


def _has_long_codes(encoder: Encoder, name: str) -> bool:
    """Say whether some categories are whole numbers that a float cannot tell from the next."""
    if is_ignored(encoder, name) or (name in encoder.unseen and encoder.unseen[name].nearest):
        return False
    keys = map(meaning, encoder.discrete[name][0].states)
    return any(isinstance(key, int) and abs(key) >= 2**53 for key in keys)


class Cells:
    """The inputs, with those of one type side by side. Each has the shape (n_rows, n_columns)."""

    def __init__(self, names: Sequence[str], inputs: Sequence[Array]) -> None:
        owners = [tensor for tensor in inputs for _ in range(tensor.shape[1])]
        self.types = {name: tensor.dtype for name, tensor in zip(names, owners, strict=True)}
        self.n_rows, self._sides = inputs[0].length(0), {}
        for text in (False, True):
            if some := [name for name in names if (self.types[name].kind == "O") == text]:
                side: Array = np.concatenate([x for x in inputs if x.is_text == text], axis=1)
                # This fails if the text and the numbers differ in their number of rows.
                side = reshaped(side, [self.n_rows, len(some)])
                places = {name: line for line, name in enumerate(some)}
                self._sides[text] = places, side if text else side.astype(float)

    def read(self, rows: Array, names: Sequence[str]) -> Array:
        """Give a line for each of some columns, which are all text or all numbers."""
        places, side = self._sides[self.types[names[0]].kind == "O"]
        lines = np.array([places[name] for name in names])
        if side.is_text:
            # onnxruntime gathers text only cell by cell, and would leave the rest of a row blank.
            return take(side.reshape(-1), rows * len(places) + lines[:, None])
        return take(take(side, rows).T, lines)


class Reading(NamedTuple):
    """How a graph reads its inputs.

    Attributes
    ----------
    complete : collection of str
        The columns in which a gap is refused.
    """

    encoder: Encoder
    complete: Collection[str]

    def __call__(self, cells: Cells, rows: Array) -> tuple[Findings, Any]:
        """Give the findings of some rows, and mark those that get no answer."""
        encoder, read = self.encoder, functools.partial(cells.read, rows)
        self._check_types(cells.types)
        nothing = filled([1, rows.length(0)], EMPTY)
        codes, tables, refused, soft = nothing, [], [nothing[0] > 0], {}
        if names := list(encoder.discrete):
            codes = self._codes(read, cells.types)
            complete = np.array([[name in self.complete] for name in names])
            strict = np.array([[self._is_strict(name)] for name in names])
            # A code is refused if it is below this.
            least = np.where(complete, 0, np.where(strict, EMPTY, UNKNOWN))
            refused.append((codes < least).any(axis=0))
            codes = np.maximum(codes, np.where(complete, 0, EMPTY))
            tables.append(np.where(codes < 0, np.nan, codes))
            codes = np.concatenate([codes, nothing])
        if encoder.continuous:
            values = read(encoder.continuous)
            complete = np.array([[name in self.complete] for name in encoder.continuous])
            wrong = (np.abs(values) > _LARGEST) | (np.isnan(values) & complete)
            refused.append(wrong.any(axis=0))
            tables.append(np.where(wrong, 0.0, values))
        for group in encoder.soft:
            soft[group.name], wrong = _soft(group, read(group.columns))
            refused.append(wrong)
        table = np.concatenate([*tables, nothing * np.nan])
        return Findings((*names, *encoder.continuous), codes, table, soft), either(refused)

    def warn_of_rare_values(self) -> None:
        """Name the columns by which, to judge from training, many rows will get no answer."""
        rates = {
            name: unseen.rate
            for name in filter(self._is_strict, self.encoder.discrete)
            if (unseen := self.encoder.unseen.get(name))
            and not unseen.nearest
            and unseen.rate > _OFTEN
        }
        if rates:
            warn(
                f"{abridged(list(rates))} may hold rare or new categories in up to "
                f"{max(rates.values()):.0%} of the rows, and the graph gives such a row no answer. "
                "To have them taken for gaps, fit with handle_unknown='ignore'."
            )

    def _is_strict(self, name: str) -> bool:
        """Say whether a value that is no state is refused.

        skbk judges new categories by the whole column, and warns or raises. A graph can only mark.
        """
        bins, unseen = self.encoder.discrete[name][1], self.encoder.unseen.get(name)
        if bins or (unseen and unseen.nearest):
            return True
        return name not in self.encoder.lenient and not is_ignored(self.encoder, name)

    def _check_types(self, types: Mapping[str, np.dtype]) -> None:
        for name, dtype in types.items():
            variable, bins = self.encoder.discrete.get(name, (None, True))
            unseen = self.encoder.unseen.get(name)
            if variable is None or bins or (unseen and unseen.nearest):
                if dtype.kind == "O":
                    raise ExportError(f"Column {name!r} holds numbers, so it cannot come as text.")
            elif dtype.kind != "O" and (
                (variable.states[1:] and not any(map(is_number, variable.states)))
                or _has_long_codes(self.encoder, name)
            ):
                raise ExportError(
                    f"Column {name!r} has the states {abridged(variable.states)}, so it must come "
                    "as text."
                )
            elif dtype.kind == "b" and not ({0, 1} & set(map(meaning, variable.states))):
                raise ExportError(
                    f"Column {name!r} has the states {abridged(variable.states)}, so it cannot "
                    "come as booleans."
                )

    def _codes(self, read: Callable[[Sequence[str]], Array], types: Mapping[str, Any]) -> Array:
        """Give a line of codes for each discrete column; like columns are matched together."""
        groups: dict[int, list[str]] = {}
        for name, (variable, _) in self.encoder.discrete.items():
            size = 0 if types[name].kind == "O" else len(variable.states).bit_length()
            groups.setdefault(size, []).append(name)
        parts = [
            _match_numbers(read(names), [self._ladder(name, types[name]) for name in names])
            if size
            else self._match_text(read(names), names)
            for size, names in groups.items()
        ]
        places = {name: i for i, name in enumerate(n for names in groups.values() for n in names)}
        return take(np.concatenate(parts), [places[name] for name in self.encoder.discrete])

    def _match_text(self, cells: Array, names: Sequence[str]) -> Any:
        """Match text. Where states were learned, "nan" is a gap, as it was in training."""
        states = {name: self.encoder.discrete[name][0].states for name in names}
        sizes = np.array([[len(some)] for some in states.values()])
        for name in self.encoder.unseen.keys() & names:
            if match_states(["nan"], states[name]) == [UNKNOWN]:
                states[name] += ("nan",)
        codes = match_text(cells, list(states.values()))
        return np.where(codes < sizes, codes, EMPTY)

    def _ladder(self, name: str, dtype: np.dtype) -> "_Ladder":
        variable, bins = self.encoder.discrete[name]
        states, unseen = variable.states, self.encoder.unseen.get(name)

        def stored(numbers: Sequence[float]) -> np.ndarray:
            return np.array(as_stored(tuple(numbers), dtype) if dtype.char in "ef" else numbers)

        if bins:
            return _Ladder(stored(bins.edges or ()), np.arange(len(states)), None)
        keys = sorted({meaning(state) for state in states if is_number(state)})  # type: ignore[type-var]
        numbers = np.array(keys or [np.nan], dtype=float)
        cuts, codes = numbers[:-1] / 2 + numbers[1:] / 2, match_states(keys, states) or [UNKNOWN]
        exact = None if unseen and unseen.nearest else stored(numbers.tolist())
        return _Ladder(cuts, np.array(codes), exact)


class _Ladder(NamedTuple):
    """Increasing cuts, the code of each range, and the one number in each that counts, if so."""

    cuts: np.ndarray
    codes: np.ndarray
    exact: np.ndarray | None


def _match_numbers(cells: Array, ladders: Sequence[_Ladder]) -> Array:
    size = max(2, *(len(ladder.codes) for ladder in ladders))
    cuts, codes = np.full((size - 1, len(ladders), 1), np.inf), np.zeros((len(ladders), size), int)
    low, high = np.multiply.outer([-1, 1], np.full(codes.shape, np.finfo(float).max))
    for line, (some, known, exact) in enumerate(ladders):
        cuts[: len(some), line, 0], codes[line, : len(known)] = some, known
        if exact is not None:
            low[line, : len(exact)] = high[line, : len(exact)] = exact
    places = (cells >= cuts).astype(float).sum(axis=0).astype(np.int64)
    places = places + size * np.arange(len(ladders))[:, None]
    inside = (cells >= take(low.ravel(), places)) & (cells <= take(high.ravel(), places))
    return np.where(
        inside, take(codes.ravel(), places), np.isnan(cells) * (EMPTY - UNKNOWN) + UNKNOWN
    )


def _soft(group: SoftColumns, numbers: Array) -> tuple[Any, Array]:
    """Give log-likelihoods as `soft.log_likelihoods` does, and mark the rows that it refuses."""
    valid = ((numbers >= 0) & (numbers < np.inf)).all(axis=0) & (numbers > 0).any(axis=0)
    logs = np.log(np.where(valid, numbers / np.array(group.divisors)[:, None], 1.0))
    return logs, ~(valid | np.isnan(numbers).all(axis=0))


def undecided(network: Network, findings: Findings, asked: Collection[str]) -> list[Any]:
    """Mark the rows that `check_decided` refuses, for each decision."""
    everywhere, marks = {*asked, *(name for c in network.constraints for name in c.variables)}, []
    for decision in network.decisions:
        later, mark = network.consequences(decision), np.isnan(findings.lines([decision])[0])
        if everywhere.isdisjoint(later):
            soft = [(logs != 0).any(axis=0) for n, logs in findings.soft.items() if n in later]
            mark = mark & either([(~np.isnan(findings.lines(later))).any(axis=0), *soft])
        marks.append(mark)
    return marks
