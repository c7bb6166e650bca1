"""Training rows in canonical form: distinct, sorted and weighted."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from skbk._inference.evidence import Evidence

#: Multipliers that carry each bit of a number into many of the higher ones.
_ODD = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


class Examples(NamedTuple):
    """Rows to train on.

    Attributes
    ----------
    features : Evidence
        What prediction will see.
    extras : Evidence
        What only training sees, apart from the label: side values and further targets.
    target, classes : str or None, and tuple of int
        The first target, if there is one, and the positions of its states that are classes.
    labels : ndarray of int
        The position of each row's label in `classes`, or -1.
    weights : ndarray
        The weight of each row.
    measured : tuple of str
        The targets, if they are continuous. They are among the extras, and `target` is None.
    """

    features: Evidence
    extras: Evidence
    target: str | None
    classes: tuple[int, ...]
    labels: np.ndarray
    weights: np.ndarray
    measured: tuple[str, ...] = ()

    @classmethod
    def joined(cls, parts: Sequence["Examples"]) -> "Examples":
        """Put rows of the same variables one after another."""
        features, extras = (
            some[0].with_arrays([*map(np.hstack, zip(*(each.arrays for each in some)))])
            for some in ([part.features for part in parts], [part.extras for part in parts])
        )
        return parts[0]._replace(
            features=features,
            extras=extras,
            labels=np.concatenate([part.labels for part in parts]),
            weights=np.concatenate([part.weights for part in parts]),
        )

    @property
    def labelled(self) -> np.ndarray:
        """Marks the rows that have a label, or a value of a continuous target."""
        rows = [self.extras.continuous.index(name) for name in self.measured]
        return (self.labels >= 0) | ~np.isnan(self.extras.values[rows]).all(axis=0)

    @property
    def evidence(self) -> Evidence:
        """Everything but the label."""
        return self.features.beside(self.extras) if self.extras.names else self.features

    def everything(self) -> Evidence:
        """Give the evidence, with the label as one more column."""
        if self.target is None:
            return self.evidence
        codes = np.array([*self.classes, -1])[self.labels]
        return self.evidence.beside(Evidence.of_codes([self.target], codes[None]))

    def observed(self) -> set[str]:
        """Name the variables of which any row says anything."""
        evidence = self.everything()
        seen = set(
            itertools.compress(evidence.columns, evidence.codes.max(axis=1, initial=-1) >= 0)
        )
        filled = (n for n, v in zip(evidence.continuous, evidence.values) if not np.isnan(v).all())
        return seen.union(filled, evidence.soft)

    def take(self, rows: np.ndarray) -> "Examples":
        """Keep some rows."""
        return self._replace(
            features=self.features.take(rows),
            extras=self.extras.take(rows),
            labels=self.labels[rows],
            weights=self.weights[rows],
        )

    def keys(self) -> np.ndarray:
        """Give each row 64 bits that look random, and that its content alone decides."""
        keys = scrambled(self.labels.astype(np.uint64) + 2)
        for codes, *numbers in (self.features.arrays, self.extras.arrays):
            for line in itertools.chain(codes, *numbers):
                bits = (line + 0.0).view(np.uint64)
                keys = (keys ^ keys >> 29 ^ bits ^ bits >> 32) * _ODD[0]
        return scrambled(keys)

    def merged(self) -> tuple["Examples", np.ndarray]:
        """Merge and sort equal rows, so that weights equal repeats and order cannot matter.

        Also gives the merged row that each row went into.
        """
        codes, *numbers = self.evidence.arrays
        # Adding zero makes the two zeros equal as bytes.
        parts = [self.labels[None].astype(np.int16), codes, *(array + 0.0 for array in numbers)]
        data = np.hstack([np.ascontiguousarray(p.T).view(np.uint8) for p in parts if len(p)])
        order = data.view(f"V{data.shape[1]}").ravel().argsort(kind="stable")
        # As `numpy.unique` does, but that is slow to copy and compare long rows.
        rows = data.view(np.uint16).take(order, axis=0)
        is_new, places = np.ones(len(order), dtype=bool), np.empty_like(order)
        is_new[1:] = (rows[1:] != rows[:-1]).any(axis=1)
        places[order] = is_new.cumsum() - 1
        merged = self.take(order[is_new])
        if not is_new.all():
            merged = merged._replace(weights=np.add(*exact_sums(places, self.weights)))
        return merged, places


def exact_sums(places: np.ndarray, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Add up the terms at each place, as a sum and what rounding would leave out of it.

    The two together are the same in any order, also if such pairs are added up as terms in turn.
    """
    # On the grid of a number beyond their total, terms add up without any rounding.
    beyond = 2 * np.bincount(places, np.abs(terms))[places]
    coarse = (terms + beyond) - beyond
    return np.bincount(places, coarse), np.bincount(places, terms - coarse)


def scrambled(bits: np.ndarray) -> np.ndarray:
    """Map unsigned integers of 64 bits, one to one, to such as look random."""
    for factor in _ODD:
        bits = (bits ^ bits >> 31) * factor
    return bits ^ bits >> 32
