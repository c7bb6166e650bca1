"""Keeping each sequence in one fold."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_random_state

from skbk._base.estimator import check_number
from skbk._base.messages import warn
from skbk._data.columns import read_column
from skbk._data.rows import index_of
from skbk._data.timeline import Clock, Timeline, sequence_numbers

#: A score leaves out split sequences only while most rows remain. Otherwise the splitter pays no
#: heed to sequences, and those that happen to be whole are the short ones.
_LEAST_WHOLE = 0.5


class SequenceKFold(BaseCrossValidator):
    """Splits a long table by its id column, so that no `groups` need be passed.

    Folds get equal numbers of sequences. If each sequence has one label, they are stratified.

    Parameters
    ----------
    n_splits : int, default=5
        The number of folds.
    id : str or list of str, default="id"
        The column of X that tells sequences apart.
    shuffle : bool, default=False
        Whether to deal out the sequences at random, and not in the order of appearance.
    random_state : int, RandomState or None, default=None
        Seeds that.

    Examples
    --------
    >>> import pandas as pd
    >>> from skbk import SequenceKFold
    >>> X = pd.DataFrame({"id": ["a", "b", "a", "c", "b"]})
    >>> [test.tolist() for _, test in SequenceKFold(3).split(X)]
    [[0, 2], [1, 4], [3]]
    """

    def __init__(
        self,
        n_splits: int = 5,
        *,
        id: str | Sequence[str] = "id",
        shuffle: bool = False,
        random_state: Any = None,
    ) -> None:
        check_number(n_splits, "n_splits", integer=True, min_val=2)
        self.n_splits = n_splits
        self.id = id
        self.shuffle = shuffle
        self.random_state = random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Give the number of folds."""
        return self.n_splits

    def _iter_test_masks(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[np.ndarray]:
        sequences = sequence_numbers(X, self.id)
        if (n := sequences.max(initial=-1) + 1) < self.n_splits:
            raise ValueError(f"{n} sequences cannot fill {self.n_splits} folds. Lower n_splits.")
        order = (
            check_random_state(self.random_state).permutation(n) if self.shuffle else np.arange(n)
        )
        if y is not None:
            codes, labels = read_column(y, "y").factorize()[0].astype(int), np.full(n, -1)
            np.maximum.at(labels, sequences, codes)
            if ((labels[sequences] == codes) | (codes < 0)).all():
                order = order[np.argsort(labels[order], kind="stable")]
        folds = np.argsort(order) % self.n_splits
        return (folds[sequences] == fold for fold in range(self.n_splits))


class Trained(NamedTuple):
    """Hashes of the ids that training saw, and of its rows: by id and time, or else by index."""

    ids: np.ndarray
    rows: np.ndarray

    @classmethod
    def of(cls, timeline: Timeline, X: Any) -> "Trained":
        from pandas.util import hash_array, hash_pandas_object

        ids = hash_array(np.array(list(map(str, timeline.ids)), dtype=object))
        if timeline.clock.time is None:
            return cls(ids, hash_pandas_object(index_of(X)).to_numpy())
        times = timeline.times.labels
        if times.dtype.kind in "iufmM":
            moments = (
                times.to_numpy(float) if times.dtype.kind in "iuf" else times.as_unit("ns").asi8
            )
        else:
            moments = times.astype(str).to_numpy(object)
        return cls(ids, ids[timeline.sequences] ^ hash_array(moments))

    def whole(self, timeline: Timeline, X: Any, scoring: bool) -> np.ndarray:
        """Mark the sequences that are not the remaining rows of one that training saw.

        A split by rows leaves such. They are refused, unless `scoring` can do without them.
        """
        other, advice = Trained.of(timeline, X), _advice(timeline.clock)
        if (split := np.isin(other.ids, self.ids, kind="sort")).any():
            seen = np.isin(other.rows, self.rows, kind="sort")
            # Without times, only an index that shares no row with training's betrays a splitter.
            split[timeline.sequences[seen if timeline.clock.time else seen | seen.any()]] = False
        if not split.any():
            return ~split
        if not scoring or np.mean(~split[timeline.sequences]) < _LEAST_WHOLE:
            raise ValueError(
                f"The sequence {timeline.ids[split.argmax()]!r} was split: training had some of "
                f"its rows, and X has only others. {advice} To carry a sequence on, pass its "
                "earlier rows too. If it is another sequence, give it another id."
            )
        warn(
            f"The score leaves out {split.sum()} of {len(split)} sequences, since training had "
            f"some of their rows. {advice}"
        )
        return ~split


def _advice(clock: Clock) -> str:
    named = "" if clock.id == "id" else f"id={clock.id!r}"
    return f"To cross-validate, pass cv=SequenceKFold({named}), or a list with a table for each id."
