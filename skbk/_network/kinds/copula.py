"""A numeric column as the other columns predict it, where no network is stated."""

import math
from collections.abc import Iterator, Sequence
from typing import Self

import numpy as np

from skbk._network.content import frozen
from skbk._network.kinds.gaussian import Gaussian
from skbk._network.kinds.knowledge import Knowledge
from skbk._network.kinds.listing import Listing, Seen, Term
from skbk._network.kinds.parametric import Known
from skbk._network.kinds.records import Record, read_numbers, read_parents
from skbk._network.kinds.scores import Scores
from skbk._network.kinds.views import Grid
from skbk._network.variables import Family


class Copula(Known):
    """A column whose normal score is linear in those of its parents, which are columns too.

    Together such nodes are a Gaussian copula: each keeps the shape that it has in training. They
    are there to stand in for gaps. `fit` works them out from the columns alone, before training.

    Attributes
    ----------
    scales : tuple of Scores
        The scale of each parent, and then of the variable.
    coefficients, sd : ndarray and float
        The regression on those scales.
    """

    def __init__(self, scales: Sequence[Scores], coefficients: np.ndarray, sd: float) -> None:
        self.scales, self.coefficients, self.sd = tuple(scales), frozen(coefficients), float(sd)

    def bind(self, family: Family) -> Self:
        self._check_fits(family, family.sizes == (0,) * len(self.scales))
        return self

    @property
    def is_in_copula(self) -> bool:
        return True

    def warps(self, family: Family) -> tuple[Scores, ...]:
        return self.scales

    def slopes(self, family: Family) -> np.ndarray:
        return self.coefficients

    def normal(self, family: Family, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        means = np.zeros(len(values))
        for scale, slope, column in zip(self.scales, self.coefficients, values.T):
            means += slope * scale(column)
        return means, np.array(self.sd)

    def given_density(self, family: Family, values: np.ndarray) -> np.ndarray:
        own, column = self.scales[-1], values[:, -1]
        misses = (own(column) - self.normal(family, values)[0]) / self.sd
        logs = own.log_slope(column) - misses**2 / 2 - math.log(self.sd * math.tau**0.5)
        return np.where(np.isnan(column), 0.0, logs)

    def sample(
        self, family: Family, codes: np.ndarray, values: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        return self.scales[-1].inverse(rng.normal(*self.normal(family, values)))

    def forget(self) -> Knowledge:
        return Gaussian()

    def listing(self, family: Family) -> Listing:
        def terms(shown: Family, seen: Seen) -> Iterator[Term]:
            return iter(())

        return Listing(np.zeros(0), terms)

    def labelled_numbers(self, family: Family, shown: Family) -> Grid:
        names = [*(v.name for v in shown.parents), "sd"]
        values, title = np.append(self.coefficients, self.sd)[:, None], "Normal score of {child}"
        return Grid(values, names.__getitem__, ["coefficient"], title, "coefficients")

    def record(self, family: Family) -> Record:
        *others, own = ({k: np.array(v) for k, v in s._asdict().items()} for s in self.scales)
        entries = zip(family.parents, self.coefficients, others)
        parents = {v.name: {"coefficient": slope, **scale} for v, slope, scale in entries}
        return {**own, "sd": self.sd, "parents": parents}

    @classmethod
    def from_record(cls, record: Record, family: Family) -> Self:
        entries = read_parents(record, family)
        slopes = np.array([read_numbers(entry, "coefficient", ()) for entry in entries])
        if not (sd := read_numbers(record, "sd", ()).item()) > 0 or np.isnan(slopes).any():
            raise ValueError("A Copula needs an sd above zero, and a coefficient for each parent.")
        return cls([_read_scale(entry) for entry in (*entries, record)], slopes, sd)

    def __repr__(self) -> str:
        return self._describe(coefficients=self.coefficients, sd=self.sd)


def _read_scale(record: Record) -> Scores:
    size = max(np.size(record.get("values", ())), 2)
    values, scores = (read_numbers(record, key, (size,)) for key in ("values", "scores"))
    tails = read_numbers(record, "tails", (2,))
    if not (np.concatenate([np.diff(values), np.diff(scores), tails]) > 0).all():
        raise ValueError("A Copula needs values and scores that increase, and tails above zero.")
    return Scores(*(tuple(numbers.tolist()) for numbers in (values, scores, tails)))
