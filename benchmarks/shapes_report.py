"""Markdown and plots that set our accuracies on the image tasks beside the paper's."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.shapes_experiments import Cell, Experiment
from benchmarks.store import markdown_table, mean_sd, sd


class Runs(NamedTuple):
    """A cell's accuracy in percent, for each seed."""

    accuracies: list[float]


def markdown(experiment: Experiment, results: dict[Cell, Runs]) -> str:
    """Write the table, a line on each model's runs and a list of the goals that were missed."""
    texts = {(c.row, _column(c)): _text(c, runs, experiment.spread) for c, runs in results.items()}
    columns = _distinct(column for _, column in texts)
    rows = [
        [row, *(texts.get((row, column)) for column in columns)]
        for row in _distinct(row for row, _ in texts)
    ]
    legend = (
        "Standard deviation of the accuracy, in points; the paper's in brackets."
        if experiment.spread
        else "Accuracy in %, mean ± sd; the paper's best of five, where known, in brackets."
    )
    table = markdown_table([experiment.row_title, *columns], rows)
    parts = [f"## {experiment.title}", legend, table, _effort(results), _goals(results)]
    return "\n\n".join(filter(None, parts)) + "\n"


def plot(experiment: Experiment, results: dict[Cell, Runs], path: Path) -> None:
    """Save one panel for each target, with the paper's figures as dotted lines."""
    from matplotlib.figure import Figure

    targets = _distinct(cell.test.target for cell in results)
    figure = Figure(figsize=(1 + 4 * len(targets), 4.5), layout="constrained")
    for axes, target in zip(figure.subplots(1, len(targets), squeeze=False)[0], targets):
        for series in _distinct(cell.series for cell in results):
            cells = [c for c in results if (c.series, c.test.target) == (series, target)]
            rows = [str(cell.row) for cell in cells]
            means = [np.mean(results[cell].accuracies) for cell in cells]
            sds = [sd(results[cell].accuracies) for cell in cells]
            heights, bars = (sds, None) if experiment.spread else (means, sds)
            color = axes.errorbar(rows, heights, bars, marker="o", label=series)[0].get_color()
            theirs = np.array([cell.paper for cell in cells], dtype=float)
            if not np.isnan(theirs).all():
                axes.plot(rows, theirs, "x:", color=color, label=f"{series}, paper")
        label = "Standard deviation, points" if experiment.spread else "Accuracy, %"
        axes.set(title=target, xlabel=experiment.row_title, ylabel=label)
        axes.legend(fontsize="small")
    figure.autofmt_xdate()
    figure.suptitle(experiment.title)
    figure.savefig(path, dpi=120)


def _distinct(items: Iterable[Any]) -> list[Any]:
    return list(dict.fromkeys(items))


def _column(cell: Cell) -> str:
    return f"{cell.series} {cell.test.target}"


def _misses(cell: Cell, runs: Runs) -> bool:
    return cell.goal is not None and float(np.mean(runs.accuracies)) < cell.goal


def _text(cell: Cell, runs: Runs, spread: bool) -> str:
    ours = f"{sd(runs.accuracies):.2f}" if spread else mean_sd(runs.accuracies)
    ours = "–" if spread and len(runs.accuracies) < 2 else ours
    marked = f"**{ours}** ✗" if _misses(cell, runs) else ours
    return marked if cell.paper is None else f"{marked} ({cell.paper:.2f})"


def _effort(results: dict[Cell, Runs]) -> str:
    notes = []
    for series in _distinct(cell.series for cell in results):
        n_runs = next(len(runs.accuracies) for c, runs in results.items() if c.series == series)
        notes.append(f"{series}: {n_runs} run{'s' * (n_runs > 1)}.")
    return " ".join(notes)


def _goals(results: dict[Cell, Runs]) -> str:
    n_goals = sum(cell.goal is not None for cell in results)
    missed = [
        f"\n- ✗ {cell.row}, {_column(cell)}: the goal is {cell.goal:.2f}"
        for cell, runs in results.items()
        if _misses(cell, runs)
    ]
    return f"Goals met: {n_goals - len(missed)} of {n_goals}.{''.join(missed)}" if n_goals else ""
