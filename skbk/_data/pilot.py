"""The pilot: the rows from which states, bins, structure and units are settled.

A table of usual size is its own pilot. Of a larger one, it is a sample and a *witness* of each
value that the sample lacks, so that no rare class or state is lost, and no gap. Each row has a lot
that its position alone decides. So the pilot of the pilots of some parts is that of the whole.
"""

from typing import NamedTuple

import numpy as np

from skbk._data.arguments import Batch
from skbk._data.columns import Column

#: A sample has about this many cells, within these numbers of rows.
_CELLS, _ROWS = 2**25, (2**14, 2**17)
#: The values of a column that get a witness. Numbers with more are measurements; text and labels
#: may have as many as a variable has states.
_NUMBERS, _NAMES = 64, 30_000


class Sampling(NamedTuple):
    """The share of the labelled rows, and of the unlabelled ones, that the sample takes.

    Attributes
    ----------
    measured : bool
        Whether the labels are measurements.
    """

    share: float
    unlabeled_share: float
    measured: bool

    @classmethod
    def of(cls, size: int, n_rows: int, n_unlabeled: int, measured: bool) -> "Sampling":
        """Take about `size` rows of either sort."""
        return cls(size / max(n_rows, size), size / max(n_unlabeled, size), measured)


def pilot_size(n_columns: int) -> int:
    """Give the number of rows up to which a table is its own pilot."""
    return min(max(_CELLS // n_columns, _ROWS[0]), _ROWS[1])


def pilot_of(batch: Batch, sampling: Sampling) -> Batch:
    """Give the pilot of a batch, or the batch itself if it is small."""
    if sampling.share == sampling.unlabeled_share == 1:
        return batch
    pilot = sampled(batch, sampling.share, sampling.measured)
    positions = np.arange(batch.n_unlabeled)
    more = _chosen(batch.unlabeled, [], positions, sampling.unlabeled_share)
    return pilot._replace(unlabeled=_taken(batch.unlabeled, more))


def sampled(batch: Batch, share: float, measured: bool) -> Batch:
    """Give the sample and the witnesses among the rows of X, which may be a part of a table."""
    labels = [] if measured else batch.labels
    others = [*batch.features, *batch.side, *(batch.labels if measured else ())]
    kept = _chosen(others, labels, batch.rows, share)
    features, labels, side = (_taken(some, kept) for some in batch[:3])
    return Batch(features, labels, side, [], batch.weights[kept], batch.rows[kept], share)


def _chosen(
    columns: list[Column], labels: list[Column], positions: np.ndarray, share: float
) -> np.ndarray:
    if share == 1:
        return np.arange(len(positions))
    lots = _lots(positions)
    kept, order = lots < share, lots.argsort(kind="stable")
    for column in columns:
        kept[_witnesses(column, order, _NUMBERS if column.numeric else _NAMES)] = True
    for column in labels:
        kept[_witnesses(column, order, _NAMES)] = True
    return np.flatnonzero(kept)


def _lots(positions: np.ndarray) -> np.ndarray:
    """Give each position a number from 0 to 1, in which no period of the rows shows."""
    import pandas as pd

    return pd.util.hash_array(positions.astype(np.uint64) + 1) / 2.0**64


def _witnesses(column: Column, order: np.ndarray, most: int) -> np.ndarray:
    """Find the first row, in `order`, of each of the first `most` values and of an empty cell."""
    index = column.factorize()[0].astype(np.intp)[order] + 1
    firsts = np.full(index.max(initial=0) + 1, len(order))
    np.minimum.at(firsts, index, np.arange(len(order)))
    firsts = np.append(firsts[0], np.sort(firsts[1:])[:most])
    return order[firsts[firsts < len(order)]]


def _taken(columns: list[Column], rows: np.ndarray) -> list[Column]:
    return [Column(column.name, column.cells[rows]) for column in columns]
