"""A continuous variable that is a known formula of its parents."""

import math
import re
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from skbk._network.calls import by_name, on_each_cell
from skbk._network.expressions import is_linear, read, runnable, spelled, trace
from skbk._network.kinds.gaussian import Gaussian
from skbk._network.kinds.knowledge import Knowledge
from skbk._network.kinds.parametric import Known
from skbk._network.kinds.records import Record
from skbk._network.kinds.rounding import carried
from skbk._network.variables import Family

#: Text is read once for each branch in each case. This many characters in all take some seconds.
_MAX_READ = 10**6


class Formula(Known):
    """A known formula for a continuous variable, such as BMI from weight and height.

    The variable needs no column. If a row has it and lacks a parent, the formula is solved for
    that. If a row has all of them, they must agree as far as their written digits can tell.

    Parameters
    ----------
    formula : str, callable or float
        Text in the parents' names, with backticks around those that have spaces; or a function of
        the parents, by name or else in order. It may use ``+ - * / **``, comparisons, if-else,
        the states of discrete parents, and NumPy's `exp`, `log`, `sqrt`, `abs`, `minimum`,
        `maximum` and the like. A function is traced once and kept as text, so it can be saved.
    sd : float, default=0
        The standard deviation of normal noise around the formula.

    Examples
    --------
    >>> from skbk import Formula, Network, Node
    >>> network = Network([
    ...     Node("weight", float),
    ...     Node("height", float),
    ...     Node("bmi", float, ["weight", "height"], Formula("weight / height**2")),
    ... ])
    >>> network["bmi"].knowledge.texts(network.family("bmi"))
    ['weight / height ** 2']
    """

    #: For each combination of the discrete parents' states, the formula, by position.
    expressions: tuple[str, ...]

    def __init__(self, formula: str | Callable[..., Any] | float, sd: float = 0.0) -> None:
        if not 0 <= sd < math.inf:
            raise ValueError(f"The sd of a Formula must be 0 or more; got {sd!r}.")
        self.arguments, self.sd = {"formula": formula}, float(sd)

    def bind(self, family: Family) -> Self:
        if not family.child.continuous:
            raise ValueError(
                f"A Formula gives a number. Give {family.name!r} the states float, or use "
                "Threshold or Function."
            )
        if self.bound:
            self._check_fits(family, self.sizes == family.sizes)
            return self
        stated, names = self.arguments["formula"], [v.name for v in family.parents]

        n_read = 0

        def expression(cell: int, arguments: list[Any]) -> str:
            formula = stated[cell] if isinstance(stated, list) else stated
            if not isinstance(formula, str):
                function = by_name(formula, names) if callable(formula) else lambda *_: formula
                return trace(function, arguments)
            interpreted = read(formula, names)

            def counted(*values: Any) -> Any:
                nonlocal n_read
                if (n_read := n_read + len(formula)) > _MAX_READ:
                    raise ValueError("it has too many branches and cases; split it among nodes")
                return interpreted(*values)

            return trace(counted, arguments)

        self._check_fits(
            family, not isinstance(stated, list) or len(stated) == math.prod(family.shape)
        )
        expressions = tuple(on_each_cell(expression, family, "formula"))
        return self._read_as(expressions=expressions, sizes=family.sizes)

    @property
    def is_known_function(self) -> bool:
        return not self.sd

    def texts(self, family: Family) -> list[str]:
        """Write the formula for each combination of the discrete parents' states."""
        return [spelled(e, [v.name for v in family.parents]) for e in self.expressions]

    def statements(self, family: Family) -> list[str]:
        noise = f", with sd {self.sd:g}" if self.sd else ""
        return self._by_cell(family, [text + noise for text in self.texts(family)])

    def normal(self, family: Family, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        columns = iter(values.T)
        arguments = [None if size else next(columns) for size in self.sizes[:-1]]
        with np.errstate(all="ignore"):
            found = {e: runnable(e, len(arguments))(*arguments) for e in set(self.expressions)}
        blank = np.zeros(len(values), like=values)
        means = np.stack([blank + found[expression] for expression in self.expressions], axis=1)
        return means.reshape(len(values), *family.shape), np.array(self.sd)

    def slopes(self, family: Family) -> np.ndarray | None:
        if not all(map(is_linear, self.expressions)):
            return None
        n = self.sizes[:-1].count(0)
        means = self.normal(family, np.eye(n + 1)[:, 1:])[0]
        return np.moveaxis(means[1:] - means[0], 0, -1)

    def reads(self, family: Family) -> np.ndarray:
        continuous = [str(i) for i, size in enumerate(self.sizes[:-1]) if not size]
        named = (re.findall(r"\b_(\d+)", expression) for expression in self.expressions)
        return np.array([[i in some for i in continuous] for some in named], dtype=bool)

    def rounded_density(self, family: Family, values: np.ndarray, steps: np.ndarray) -> np.ndarray:
        with np.errstate(all="ignore"):
            misses = np.abs(self.normal(family, values)[0].T - values[:, -1]).T
            if self.sd:
                logs = -((misses / self.sd) ** 2) / 2 - math.log(self.sd * math.tau**0.5)
            else:
                logs = np.log(1.0 * (misses <= self._slack(family, values, steps)))
        return np.where(np.isnan(values).any(axis=1), 0.0, np.fmax(logs, -np.inf).T).T

    def _slack(self, family: Family, values: np.ndarray, steps: np.ndarray) -> np.ndarray:
        """Give how far rounding may have put the value and the formula apart."""
        if values.shape[1] == 1:
            # Nothing was measured, so nothing was rounded, but for single precision.
            return np.abs(self.normal(family, values)[0]) * 2.0**-23
        moves = carried(lambda some: self.normal(family, some)[0], values[:, :-1], steps[:, :-1])
        return (moves.T + steps[:, -1]).T * (1 + 1e-9)

    def sample(
        self, family: Family, codes: np.ndarray, values: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        means = self.normal(family, values)[0][np.arange(len(codes)), *codes.T]
        if not np.isfinite(means).all():
            raise ValueError(
                f"The formula of {family.name!r} has no value where its continuous parents are "
                f"{values[~np.isfinite(means)][0].tolist()}. Keep them in its range, as with "
                "max(x, 0.1)."
            )
        return means + self.sd * rng.standard_normal(len(means))

    def forget(self) -> Knowledge:
        return Gaussian()

    def record(self, family: Family) -> Record:
        texts = self.texts(family)
        return {"formula": texts if len(set(texts)) > 1 else texts[0], "sd": self.sd or None}

    @classmethod
    def from_record(cls, record: Record, family: Family) -> Self:
        return cls(record.get("formula", ""), record.get("sd") or 0.0).bind(family)

    def __repr__(self) -> str:
        alone = self.bound and len(self.sizes) == 1
        noise = f", sd={self.sd:.3g}" if self.sd else ""
        return f"Formula({self.expressions[0] if alone else '...'}{noise})"
