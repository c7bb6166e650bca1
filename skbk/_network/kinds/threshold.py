"""A discrete variable that says in which range a measurement lies."""

import ast
import math
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, Self

import numpy as np

from skbk._base.messages import abridged
from skbk._network.calls import by_name, on_each_cell
from skbk._network.content import frozen
from skbk._network.expressions import Symbol, paths
from skbk._network.kinds.knowledge import Knowledge
from skbk._network.kinds.logistic import Logistic
from skbk._network.kinds.parametric import Known
from skbk._network.kinds.partial import read_rows
from skbk._network.kinds.records import Record, read_numbers
from skbk._network.kinds.views import Grid, parent_states
from skbk._network.spelling import denies
from skbk._network.variables import Family, Variable

#: For each way to state cuts: whether states rise with the value, and whether a cut is upper.
_SIDES = {"above": (1, False), "at_least": (1, True), "below": (-1, True), "at_most": (-1, False)}
#: A state that only rounding could explain is possible, with too little probability to show.
_LOG_BARELY = math.log(1e-12)


class Threshold(Known):
    """A known cut on one continuous parent, such as "fever if above 38".

    The variable needs no column. If a row has it and lacks the measurement, it bounds that.
    A measurement decides the state as it is written. Yet a row may have another state if rounding
    can explain that, such as a fever beside 38.0; it then counts with a probability of 1e-12.

    Parameters
    ----------
    rule : callable, default=None
        A function of the parents, by name or else in order, that compares the continuous one with
        numbers and returns a state. Each state must be one unbroken range.
    above, at_least, below, at_most : float, sequence or dict, default=None
        In place of a rule, where the higher of two states holds, such as "yes": one number, or a
        dict by the states of the discrete parents. For more states, a list with the cut of each
        but the lowest.

    Attributes
    ----------
    ends : ndarray
        The least and the greatest value in each state, of shape ``(2, *family.shape)``; NaN for a
        state that no value has.

    Examples
    --------
    >>> from skbk import Gaussian, Network, Node, Threshold, inspection
    >>> network = Network([
    ...     Node("temperature", float, [], Gaussian(37, 1)),
    ...     Node("fever", ["no", "yes"], ["temperature"], Threshold(above=38)),
    ... ])
    >>> inspection.posterior(network, {}, "fever").round(3).to_numpy()
    array([[0.841, 0.159]])
    """

    ends: np.ndarray

    def __init__(
        self,
        rule: Callable[..., Any] | None = None,
        *,
        above: Any = None,
        at_least: Any = None,
        below: Any = None,
        at_most: Any = None,
    ) -> None:
        stated = dict(zip(("rule", *_SIDES), (rule, above, at_least, below, at_most)))
        self.arguments = {name: value for name, value in stated.items() if value is not None}
        if len(self.arguments) != 1 or not (rule is None or callable(rule)):
            raise TypeError(
                "A Threshold takes one of above=, at_least=, below= and at_most=, which say on "
                "which side the cut itself lies, or else a function."
            )

    def bind(self, family: Family) -> Self:
        family.check_varies()
        if family.sizes.count(0) != 1:
            raise ValueError(
                f"The threshold {family.name!r} needs exactly one continuous parent. For several, "
                "combine them in a Formula first, or give each a Threshold and join those in a "
                "Function."
            )
        family.check_size("Give it fewer parents.")
        if self.bound:
            self._check_fits(family, self.sizes == family.sizes)
            return self
        ((side, stated),) = self.arguments.items()
        ends = _traced(stated, family) if side == "rule" else _cut(stated, side, family)
        return self._read_as(ends=frozen(ends.reshape(2, *family.shape)), sizes=family.sizes)

    @property
    def is_known_function(self) -> bool:
        return True

    def intervals(self, family: Family) -> np.ndarray:
        return np.nan_to_num(self.ends, nan=np.inf, posinf=np.inf, neginf=-np.inf)

    def rounded_density(self, family: Family, values: np.ndarray, steps: np.ndarray) -> np.ndarray:
        values, steps = (a.reshape(-1, *[1] * len(family.shape)) for a in (values, steps))
        for single, cut in self._single_cuts.items():
            values = np.where(values == single, cut, values)
        low, high = self.ends
        logs = np.where((low <= values) & (values <= high), 0.0, -np.inf)
        if steps.any():
            logs[(low < values + steps) & (values - steps < high) & (logs < 0)] = _LOG_BARELY
        return logs

    @cached_property
    def _single_cuts(self) -> dict[float, float]:
        """The cuts that single precision moves, by where it puts them."""
        ends = np.unique(self.ends[np.abs(self.ends) < np.finfo(np.float32).max])
        singles = zip(ends.astype(np.float32), ends.tolist())
        return {float(one): end for one, end in singles if float(str(one)) == end != float(one)}

    def statements(self, family: Family) -> list[str]:
        def text(lows: np.ndarray) -> str:
            starts = sorted((low, i) for i, low in enumerate(lows.tolist()) if math.isfinite(low))
            return ", ".join(f"{family.child.states[i]} {_start(low)}" for low, i in starts)

        return self._by_cell(family, [*map(text, self.ends[0].reshape(-1, self.sizes[-1]))])

    def forget(self) -> Knowledge:
        return Logistic()

    def labelled_numbers(self, family: Family, shown: Family) -> Grid:
        starts = np.where(np.isinf(self.ends[0]), np.nan, self.ends[0]).reshape(-1, self.sizes[-1])
        states, title = list(map(str, shown.child.states)), "Least value in each state of {given}"
        return Grid(starts, parent_states(shown.with_discrete_parents()), states, title, "normal")

    def record(self, family: Family) -> Record:
        # A file has no infinity. Each range ends where the next begins.
        lows = np.maximum(self.ends[0], -np.finfo(float).max)
        return {"least": lows.reshape(-1, self.sizes[-1])}

    @classmethod
    def from_record(cls, record: Record, family: Family) -> Self:
        family.check_size("Give it fewer parents.")
        lows = read_numbers(record, "least", family.shape).reshape(-1, family.shape[-1]).copy()
        lows[np.arange(len(lows)), np.nan_to_num(lows, nan=np.inf).argmin(axis=1)] = -np.inf
        if (np.diff(np.sort(lows)) == 0).any():
            raise ValueError("No two states of a Threshold can begin at the same value.")
        ends = frozen(_with_highs(lows).reshape(2, *family.shape))
        return super().from_record(record, family).replace(ends=ends, sizes=family.sizes)

    def __repr__(self) -> str:
        if not self.bound:
            return self._describe(**self.arguments)
        return self._describe(cuts=np.unique(self.ends[0][np.isfinite(self.ends[0])]))


def _start(low: float) -> str:
    """Say where a range begins. One that begins just above a round number leaves that out."""
    before = math.nextafter(low, -math.inf)
    return f"above {before:.10g}" if len(repr(before)) < len(repr(low)) else f"from {low:.10g}"


def _with_highs(lows: np.ndarray) -> np.ndarray:
    """Add where each range ends, to a row of beginnings for each cell."""
    order = np.argsort(lows, axis=1)
    later = np.pad(
        np.take_along_axis(lows, order, 1)[:, 1:], [(0, 0), (0, 1)], constant_values=np.nan
    )
    highs = np.empty_like(lows)
    np.put_along_axis(
        highs, order, np.where(np.isnan(later), np.inf, np.nextafter(later, -np.inf)), 1
    )
    return np.array([lows, np.where(np.isnan(lows), np.nan, highs)])


def _cut(stated: Any, side: str, family: Family) -> np.ndarray:
    child, (way, upper), n_cuts = family.child, _SIDES[side], family.sizes[-1] - 1
    child.check_order(family.name)
    if n_cuts == 1 and not _says_which_holds(child, way):
        low, high = child.states[:: child.direction]
        raise ValueError(
            f"{side}= does not say whether {family.name!r} is {low!r} or {high!r} there. Use the "
            f"states no and yes, or a function, such as lambda x: {high!r} if x > 0 else {low!r}."
        )
    if n_cuts == 1 and not isinstance(stated, list | tuple | np.ndarray):
        cuts = read_rows(stated, family.with_discrete_parents(), side).reshape(-1, 1)
    else:
        cuts = np.tile(np.asarray(stated, dtype=float).ravel(), (math.prod(family.shape[:-1]), 1))
    if cuts.shape[1] != n_cuts or not np.isfinite(cuts).all() or (way * np.diff(cuts) <= 0).any():
        raise ValueError(
            f"The threshold {family.name!r} needs {side}= with {n_cuts} finite "
            f"{'rising' if way > 0 else 'falling'} cut(s) for every state of its discrete parents; "
            f"got {stated!r}. A function can say anything else."
        )
    cuts = cuts if upper else np.nextafter(cuts, np.inf)
    lows = np.pad(cuts[:, ::way], [(0, 0), (1, 0)], constant_values=-np.inf)
    return _with_highs(lows[:, :: way * child.direction])


def _says_which_holds(child: Variable, way: int) -> bool:
    """Say whether it is plain which of two states a cut names: "low" may well be the one below."""
    low, high = child.states[:: child.direction]
    if child.order or not isinstance(low, str) or denies(child.words[:: child.direction][0]):
        return True
    turned = Variable("", (high, low))
    return way > 0 and (turned.direction < 0 or turned.doubtful)


def _traced(rule: Callable[..., Any], family: Family) -> np.ndarray:
    """Find the numbers that a rule compares with, and ask it on each side of each."""
    function, states = by_name(rule, [v.name for v in family.parents]), family.child.states

    def decided(*arguments: Any) -> Any:
        result = function(*arguments)
        return bool(result) if isinstance(result, Symbol) else result

    def lows(_: int, arguments: list[Any]) -> np.ndarray:
        cuts = {_number(symbol.tree) for met, _ in paths(decided, arguments) for symbol, _ in met}
        starts = sorted({-math.inf, *cuts, *(math.nextafter(cut, math.inf) for cut in cuts)})
        found, last = np.full(len(states), np.nan), None
        for start in starts:
            state = function(*(start if value is None else value for value in arguments))
            if not isinstance(state, Hashable) or state not in states:
                raise ValueError(f"it returns {state!r}, but the states are {abridged(states)}")
            if (position := states.index(state)) != last and not np.isnan(found[position]):
                raise ValueError(
                    f"{state!r} holds on two separate ranges. Give each a state of its own, such "
                    "as low and high, and join those in a Function"
                )
            found[position], last = np.fmin(found[position], start), position
        return found

    return _with_highs(np.array(on_each_cell(lows, family, "rule")))


def _number(comparison: Any) -> float:
    match comparison.left, *comparison.comparators:
        case (ast.Name(), other) | (other, ast.Name()) if not any(
            isinstance(part, ast.Name) for part in ast.walk(other)
        ):
            return float(ast.literal_eval(other))
    raise ValueError("it must compare its parent with plain numbers. Put arithmetic in a Formula")
