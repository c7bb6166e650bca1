"""What each parent of a regression does: as curves, and as odds ratios."""

import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from skbk._base.messages import abridged, closest
from skbk._display.text import plain
from skbk._model import Model
from skbk._network import Family
from skbk.inspection import state_labels, summary
from skbk.inspection._labels import Askable, check_given, labelled, model_of, node_of, variables_of
from skbk.inspection._summary import intervals, level_of
from skbk.plot._base import (
    BLUE,
    GREY,
    LITERAL,
    Display,
    interval_name,
    number,
    text_inches,
    unanchored_note,
)

_PANELS_ACROSS = 3
#: If half of a curve's points lie in this share of its axis, a linear scale hides their shape.
_SKEWED = 0.02


class Curve(NamedTuple):
    """One parent's effect. `log_odds` is (n_points, n_outcomes), and `band` two of those."""

    x: np.ndarray | list[str]
    log_odds: np.ndarray
    band: np.ndarray | None = None


class EffectDisplay:
    """The effect of each parent of a regression on the log-odds or the mean, with its band.

    A continuous parent has a curve, and a discrete one a point for each state. All panels share
    their vertical scale. Create it with `from_estimator`.

    Parameters
    ----------
    curves : dict of str to (x, log_odds, band)
        For each parent: an array of values or a list of states; the log-odds, of shape
        (n_points, n_outcomes); and the two ends of their intervals, or None.
    outcomes : list of str, default=("",)
        What the log-odds are of.
    title : str, default=""
        Text to go above the panels.
    unit : str, default="log-odds"
        What the effects are changes in.

    Attributes
    ----------
    axes_ : ndarray of matplotlib Axes
        One for each parent.
    figure_ : matplotlib Figure

    Examples
    --------
    >>> from skbk import Logistic, Network, Node
    >>> from skbk.plot import EffectDisplay
    >>> network = Network([
    ...     Node("smoker", ["no", "yes"], [], [0.8, 0.2]),
    ...     Node("ill", ["no", "yes"], ["smoker"], Logistic([0.7], -2)),
    ... ])
    >>> EffectDisplay.from_estimator(network, "ill").curves["smoker"].log_odds.tolist()
    [[0.0], [0.7]]
    """

    def __init__(
        self,
        curves: Mapping[str, Any],
        *,
        outcomes: Sequence[str] = ("",),
        title: str = "",
        unit: str = "log-odds",
    ) -> None:
        self.curves = {name: Curve(*curve) for name, curve in curves.items()}
        self.outcomes, self.title, self.unit = list(outcomes), title, unit

    @classmethod
    def from_estimator(
        cls,
        estimator: Askable,
        variable: str | None = None,
        *,
        parents: str | Iterable[str] | None = None,
        level: float | None = None,
        ax: Axes | Sequence[Axes] | None = None,
    ) -> Self:
        """Draw the effects in a regression.

        Parameters
        ----------
        estimator : ACClassifier or Network
            A fitted classifier, or a network that has all its values.
        variable : str, default=None
            The variable whose knowledge is a regression; needed if there are several.
        parents : str or list of str, default=None
            The parents to show; by default all.
        level : float, default=None
            The probability of the bands, as for `skbk.inspection.summary`.
        ax : matplotlib Axes or list of them, default=None
            Where to draw, one for each parent; by default a new figure.

        Returns
        -------
        display : EffectDisplay
        """
        model = model_of(estimator)
        variable, level = _regression(model, variable), level_of(model, level)
        knowledge: Any = model.network[variable].knowledge
        family = model.network.family(variable)
        found = knowledge.curves(family)
        names = list(found) if parents is None else variables_of(model.network, parents)
        for name in (name for name in names if name not in found):
            raise ValueError(f"{name!r} is no parent of {variable!r}. {closest(name, list(found))}")

        def stacked(knowledge: Any, family: Family) -> np.ndarray:
            curves = knowledge.curves(family)
            values = np.concatenate([curves[name][1] for name in names])
            unordered = values.shape[1] > 1 and not family.child.continuous
            return values[:, 1:] - values[:, :1] if unordered else values

        values, (ends,) = stacked(knowledge, family), intervals(model, [variable], stacked, level)
        curves, start = {}, 0
        for name in names:
            states = [plain(state, 24) for state in state_labels(model, name)]
            x = states or np.asarray(found[name][0])
            part, start = slice(start, start + len(x)), start + len(x)
            curves[name] = x, values[part], None if ends is None else ends[:, part]
        if family.child.continuous:
            cells = [plain(", ".join(map(str, row))) for row in labelled(model, family).rows()]
            outcomes, unit = cells if values.shape[1] > 1 else [""], plain(variable)
            title = f"Effects on {unit}" + " at its median" * bool(knowledge.warp.width)
        else:
            first, *others = (plain(state) for state in state_labels(model, variable))
            outcomes = [f"{other} vs {first}" for other in others] if values.shape[1] > 1 else [""]
            outcome, unit = _outcome(model, variable, values.shape[1] == 1), "log-odds"
            title = f"Effects on the log-odds of {outcome}"
        title += "" if ends is None else f", with {interval_name(level)}s"
        title = "\n".join([title, *unanchored_note(model, variable)])
        return cls(curves, outcomes=outcomes, title=title, unit=unit).plot(ax)

    def plot(self, ax: Axes | Sequence[Axes] | None = None) -> Self:
        """Draw on one Axes for each parent, or on a new figure, and return the display."""
        self.axes_ = self._panels() if ax is None else np.array(ax, dtype=object).ravel()
        if len(self.axes_) != len(self.curves) or not all(isinstance(a, Axes) for a in self.axes_):
            raise ValueError(
                f"ax must hold {len(self.curves)} matplotlib Axes: one for each parent."
            )
        self.figure_ = self.axes_[0].figure
        for panel, (name, curve) in zip(self.axes_, self.curves.items()):
            self._draw(panel, curve)
            panel.axhline(0, color=GREY, linewidth=0.8, zorder=0)
            panel.set_xlabel(plain(name), **LITERAL)
            panel.spines[["top", "right"]].set_visible(False)
        for panel in self.axes_[::_PANELS_ACROSS] if ax is None else self.axes_[:1]:
            panel.set_ylabel(f"Change in {self.unit}", **LITERAL)
        if len(self.outcomes) > 1:
            legend = self.axes_[0].legend(self.axes_[0].lines[: len(self.outcomes)], self.outcomes)
            for text in legend.get_texts():
                text.set(size="small", **LITERAL)
        return self

    def _panels(self) -> np.ndarray:
        import matplotlib.pyplot as plt

        across = min(len(self.curves), _PANELS_ACROSS)
        down, lines = math.ceil(len(self.curves) / across), self.title.splitlines()
        inches = max(3.0 * across + 0.6, text_inches(lines, 12)), 2.5 * down + 0.5
        figure, grid = plt.subplots(
            down, across, figsize=inches, sharey=True, squeeze=False, layout="constrained"
        )
        figure.suptitle(self.title, **LITERAL)
        for unused in grid.flat[len(self.curves) :]:
            unused.remove()
        return grid.ravel()[: len(self.curves)]

    def _draw(self, ax: Axes, curve: Curve) -> None:
        x = curve.x
        if isinstance(x, np.ndarray) and 0 < (bulk := np.median(x) - x[0]) < _SKEWED * np.ptp(x):
            if x[0] > 0:
                ax.set_xscale("log")
            else:
                ax.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(bulk)))
            curve = _subdivided(x, curve)
        x, log_odds, band = curve
        several, discrete = log_odds.shape[1] > 1, not isinstance(x, np.ndarray)
        shifts = np.linspace(-0.3, 0.3, log_odds.shape[1] + 2)[1:-1]
        for j, shift in enumerate(shifts):
            colour, at = f"C{j}" if several else BLUE, np.arange(len(x)) + shift if discrete else x
            ax.plot(at, log_odds[:, j], "o" if discrete else "-", color=colour)
            if band is not None and discrete:
                ax.vlines(at, *band[..., j], color=colour)
            elif band is not None:
                ax.fill_between(at, *band[..., j], color=colour, alpha=0.2, linewidth=0)
        if discrete:
            crowded = len(x) * text_inches(x) > 2.6
            slant: dict[str, Any] = {"rotation": 45, "ha": "right"} if crowded else {}
            ax.set_xticks(range(len(x)), x, **LITERAL, **slant)
            ax.set_xlim(-0.5, len(x) - 0.5)


def _subdivided(x: np.ndarray, curve: Curve) -> Curve:
    """Add points between those of a curve, whose straight pieces bend on a log scale."""
    points = np.union1d(x, x[0] + np.geomspace(x[1] - x[0], np.ptp(x), 200)[:-1])
    weights = np.transpose([np.interp(points, x, unit) for unit in np.eye(len(x))])
    band = None if curve.band is None else weights @ curve.band
    return Curve(points, weights @ curve.log_odds, band)


class OddsRatioDisplay(Display):
    """A forest plot of the odds ratios of a regression. Create it with `from_estimator`.

    Parameters
    ----------
    ratios : DataFrame
        Rows of `skbk.inspection.summary`, indexed by name. It needs the column "estimate", and
        shows "low", "high", "prior", "fixed" and "informed" if it has them.
    title : str, default=""
        What the odds are of.
    note : str, default=""
        Text to go below.

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure

    Examples
    --------
    >>> from skbk import Logistic, Network, Node
    >>> from skbk.plot import OddsRatioDisplay
    >>> network = Network([
    ...     Node("smoker", ["no", "yes"], [], [0.8, 0.2]),
    ...     Node("ill", ["no", "yes"], ["smoker"], Logistic([0.7], -2)),
    ... ])
    >>> OddsRatioDisplay.from_estimator(network, "ill").ratios["estimate"].round(2).to_dict()
    {"smoker: 'yes' vs 'no'": 2.01}
    """

    def __init__(self, ratios: pd.DataFrame, *, title: str = "", note: str = "") -> None:
        self.ratios, self.title, self.note = ratios, title, note

    @classmethod
    def from_estimator(
        cls,
        estimator: Askable,
        variable: str | None = None,
        *,
        level: float | None = None,
        ax: Axes | None = None,
    ) -> Self:
        """Draw the odds ratios of a regression.

        Parameters
        ----------
        estimator, variable, level
            As for `EffectDisplay.from_estimator`.
        ax : matplotlib Axes, default=None
            Where to draw; by default a new figure.

        Returns
        -------
        display : OddsRatioDisplay
        """
        model = model_of(estimator)
        variable, level = _regression(model, variable), level_of(model, level)
        if model.network[variable].continuous:
            raise ValueError(f"{variable!r} is continuous, and has no odds. Use EffectDisplay.")
        ratios = summary(model, variable, level=level).loc[variable]
        ratios, notes = ratios[ratios["unit"] == "odds ratio"], unanchored_note(model, variable)
        if level and ratios["low"].notna().any():
            notes.insert(0, f"With {interval_name(level)}s.")
        ordinal = getattr(model.network[variable].knowledge, "ordinal", False)
        title = f"Odds of {_outcome(model, variable, ordinal)}"
        return cls(ratios, title=title, note=" ".join(notes)).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on `ax`, or on a new figure, and return the display."""
        numbers = self.ratios.reindex(columns=["estimate", "low", "high", "prior"])
        estimate, low, high, prior = numbers.to_numpy(float).T
        names, y = [plain(name, 70) for name in numbers.index], np.arange(len(numbers))
        texts = [_ratio_text(row) for row in self.ratios.to_dict("records")]
        ax = self._use(ax, (4.2 + text_inches(names) + text_inches(texts), 1.5 + 0.3 * len(y)))
        ax.hlines(y, low, high, color=BLUE)
        ax.plot(estimate, y, "s", color=BLUE)
        stated = np.isfinite(prior) & (prior != estimate)
        ax.plot(prior[stated], y[stated], "D", color=GREY, fillstyle="none")
        ax.axvline(1, color="black", linewidth=0.8, zorder=0)
        ax.set_xscale("log")
        decades = np.ptp(np.log10(ax.get_xlim()))
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if decades < 3 else (1,)))
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        ax.xaxis.set_minor_formatter(NullFormatter())
        ax.set_yticks(y, names, **LITERAL)
        ax.set_ylim(len(y) - 0.4, -0.6)
        right = ax.secondary_yaxis("right")
        right.set_yticks(y, texts, **LITERAL)
        for side in (ax, right):
            side.tick_params(axis="y", length=0)
            side.spines[["left", "top", "right"]].set_visible(False)
        ax.set_title(self.title, **LITERAL)
        note = " ".join([self.note, *["A diamond is the stated value."] * bool(stated.any())])
        ax.set_xlabel("\n".join(["Odds ratio", *textwrap.wrap(note.strip(), 52)]), **LITERAL)
        return self


def _ratio_text(row: Mapping[str, Any]) -> str:
    text = number(row["estimate"])
    if row.get("fixed"):
        return f"{text}, fixed"
    if not math.isnan(row.get("low", math.nan)):
        text += f" ({number(row['low'])} to {number(row['high'])})"
    return f"{text}, no rows" if row.get("informed") is False else text


def _outcome(model: Model, variable: str, ordinal: bool) -> str:
    """Say what the odds are of."""
    if not ordinal:
        return plain(variable)
    states = state_labels(model, variable)[:: model.network[variable].variable.direction]
    return (
        f"a higher {plain(variable)}" if states[2:] else f"{plain(variable)} = {plain(states[1])}"
    )


def _regression(model: Model, variable: str | None) -> str:
    """Check the variable that the user named, or find the one that can be meant."""
    check_given(model.network)
    found = [n.name for n in model.network if n.parents and hasattr(n.knowledge, "curves")]
    if variable is None:
        targets = [target.name for target in model.task.targets if target.name in found]
        if len(targets or found) == 1:
            return (targets or found)[0]
    elif node_of(model.network, variable).name in found:
        return variable
    choice = f"Name one of {abridged(found)}." if found else "It has none; try TableDisplay."
    raise ValueError(
        f"This picture needs one variable of the model whose knowledge is a regression on its "
        f"parents, such as Logistic. {choice}"
    )
