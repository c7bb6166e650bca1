"""Answering a question for a table of any length, in bounded memory and in parallel."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from skbk._base.parallel import starmap
from skbk._base.progress import progress_bar
from skbk._data.columns import slice_rows
from skbk._data.encoder import Encoder
from skbk._inference.evidence import Evidence
from skbk._inference.inference import Inference

_MAX_CELLS, _MAX_PRODUCTS = 2**21, 2**30
_MIN_ROWS, _MAX_ROWS = 256, 2**16
#: A table with more than this many chunks gets up to so many times their rows, which is little
#: beside its own memory. Threads then wait less for each other's Python.
_MANY_CHUNKS, _MOST_GROWTH = 16, 4
#: pandas takes as long to hand over a column as it takes to encode about this many of its cells.
_ROWS_READ = 2**12

#: From evidence to arrays whose last axis is the row, and each row's log-evidence.
Question = Callable[[Inference, Evidence], tuple[Sequence[np.ndarray], np.ndarray]]


class ImpossibleRowError(ValueError):
    """A row to which the network gives probability zero."""


class Predictor(NamedTuple):
    """A fitted network and the means to read tables for it.

    Attributes
    ----------
    cost : int
        About how many products a row takes.
    """

    inference: Inference
    encoder: Encoder
    cost: int

    def answer(
        self, question: Question, table: Any, n_jobs: int | None, verbose: int | bool = False
    ) -> list[np.ndarray]:
        """Ask `question` chunk by chunk, and give its arrays with the row as first axis."""
        size = min(_MAX_CELLS // len(self.encoder.names), _MAX_ROWS)
        size = min(max(size, len(table) // _MANY_CHUNKS), _MOST_GROWTH * size)
        size = max(min(size, _MAX_PRODUCTS // self.cost), _MIN_ROWS) // 32 * 32
        if len(table) <= size:
            return [array.T for array in self._answer_chunk(question, table, 0)]
        # An even number of equal chunks leaves neither of two threads waiting at the end.
        n_chunks = 2 * math.ceil(len(table) / (2 * size))
        size = 32 * math.ceil(len(table) / (32 * n_chunks))
        starts = range(0, len(table), size)
        jobs = ((question, *chunk) for chunk in self._chunks(table, size))
        chunks = starmap(self._answer_chunk, jobs, n_jobs)
        results: list[np.ndarray] = []
        with progress_bar("Rows", len(table), verbose) as bar:
            for chunk, start in zip(chunks, starts):
                results = results or [np.empty((*a.shape[:-1], len(table)), a.dtype) for a in chunk]
                for result, array in zip(results, chunk):
                    result[..., start : start + size] = array
                bar.update(min(size, len(table) - start))
        return [result.T for result in results]

    def _chunks(self, table: Any, size: int) -> Iterator[tuple[Any, int, Evidence | None]]:
        """Yield each chunk with its first row. Short ones of a pandas frame are read together.

        These then come encoded, and keep only their index.
        """
        step = size * max(_ROWS_READ // size, 1) if hasattr(table, "iloc") else size
        for first in range(0, len(table), step):
            part = table if len(table) <= step else slice_rows(table, slice(first, first + step))
            if step == size:
                yield part, first, None
                continue
            evidence, labels = self.encoder(part), part.iloc[:, :0]
            for start in range(0, len(part), size):
                rows = np.arange(start, min(start + size, len(part)))
                yield labels.iloc[rows], first + start, evidence.take(rows)

    def _answer_chunk(
        self, question: Question, table: Any, start: int, evidence: Evidence | None = None
    ) -> Sequence[np.ndarray]:
        evidence = self.encoder(table) if evidence is None else evidence
        arrays, log_evidence = question(self.inference, evidence)
        if log_evidence.min() == -np.inf:
            row = int(log_evidence.argmin())
            where = describe_row(table, row, start)
            raise impossible_row(self.inference, evidence.take(slice(row, row + 1)), where)
        return arrays


def describe_row(table: Any, row: int, offset: int = 0) -> str:
    """Name a row by its position, and by its index label if that says more."""
    label = table.index[row : row + 1].tolist()[0] if hasattr(table, "iloc") else row + offset
    return f"Row {row + offset}" + ("" if label == row + offset else f" (index {label!r})")


def _broken_formulas(inference: Inference, row: Evidence, names: list[str]) -> Iterator[str]:
    """Say what each exact formula in a conflict makes of its parents, if the row has them."""
    for node in (inference.network[name] for name in names):
        if node.continuous and node.knowledge.is_known_function:
            family = inference.network.family(node.name)
            codes, values = dict(zip(row.columns, row.codes[:, 0])), row.family_values(family)
            states = [codes.get(v.name, -1) for v in family.discrete]
            if node.parents and not np.isnan(values).any() and -1 not in states:
                value = node.knowledge.normal(family, values)[0][0, *states]
                yield (
                    f" From its parents, the formula of {node.name!r} gives {value:.7g}. Check the "
                    "units, drop its column, or allow for noise with Formula(..., sd=...)."
                )


def impossible_row(
    inference: Inference, row: Evidence, where: str, advice: str = ""
) -> ImpossibleRowError:
    """Build the error that names the observations of a row that cannot occur together."""
    states = {
        name: f"{name}={inference.network[name].states[code]!r}"  # type: ignore[index]
        for name, (code,) in zip(row.columns, row.codes)
        if code >= 0
    }
    states |= {name: f"{name}={value:.7g}" for name, (value,) in zip(row.continuous, row.values)}
    names = inference.conflict(row)
    found = ", ".join(states.get(name, f"the soft evidence on {name}") for name in names)
    if inference.log_likelihood(row)[0] > -np.inf:
        found = "these findings together with any of the classes"
    else:
        advice = "".join(_broken_formulas(inference, row, names)) + advice
    return ImpossibleRowError(
        f"{where} is impossible: the network's zeros, functions and constraints rule out "
        f"{found or 'every case'}. Correct the row, empty one of those cells, or relax that "
        f"knowledge, for example with Network.forget.{advice}"
    )
