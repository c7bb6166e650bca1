"""The three problems of "Relevance Effect", with the paper's rules, sizes and results."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GroupShuffleSplit, ShuffleSplit

from skbk import Rule
from skbk.datasets import (
    make_student,
    make_ten_nodes,
    student_network,
    student_posterior,
    ten_nodes_posterior,
)

#: Added to a run's seed, so that its test rows are independent of its training rows.
TEST = 1_000_000
KEGG_COLUMNS, KEGG_TEST_SHARE = 21, 8000 / 48827
CONNECTIVITY, BETWEENNESS, CLUSTERING = 9, 14, 19


class Sample(NamedTuple):
    X: pd.DataFrame
    y: pd.Series
    side: pd.DataFrame | None
    X_test: pd.DataFrame
    y_test: pd.Series


class Problem(NamedTuple):
    name: str
    #: From (training rows, test rows, seed); a file may have fewer rows than asked for.
    draw: Callable[[int, int, int], Sample]
    rules: list[Any]
    posterior: Callable[[Any], np.ndarray] | None
    #: The paper's rows for training and validation, its hidden layers, and its errors in percent.
    n_rows: int
    layers: tuple[int, ...]
    paper: dict[str, float]


def simulate(make: Callable[..., Any], n_train: int, n_test: int, seed: int) -> Sample:
    X, y = make(n_train, as_frame=True, random_state=seed)
    return Sample(X, y, None, *make(n_test, as_frame=True, random_state=TEST + seed))


def x6(x4: np.ndarray, x5: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    low = np.where((x4 + x5) / 2 > 0.1, 0, -1)
    return rng.uniform(low, low + 1)


SIMULATED = [
    Problem(
        "Student",
        partial(simulate, make_student),
        [node for node in student_network() if node.name == "sat"],
        student_posterior,
        7000,
        (5, 5),
        {"none": 39.85, "sample": 36.85},
    ),
    Problem(
        "Ten nodes",
        partial(simulate, make_ten_nodes),
        [Rule("x6", ["x4", "x5"], x6)],
        ten_nodes_posterior,
        10_000,
        (10, 10, 10),
        {"none": 2.65, "sample": 2.07},
    ),
]


def kegg_problems(path: Path) -> list[Problem]:
    """Read the KEGG table, and pose it with a random split and with equal rows kept together."""
    table = pd.read_csv(path, header=None)
    if table.shape[1] != KEGG_COLUMNS:
        raise ValueError(f"{path} has {table.shape[1]} columns, not {KEGG_COLUMNS}; see --help.")
    # The columns are centred. Connectivity starts at 1, and 3 itself has been rounded.
    y = table[CONNECTIVITY] - table[CONNECTIVITY].min() + 1 > 3.001
    side = table[[BETWEENNESS, CLUSTERING]].set_axis(["betweenness", "clustering"], axis=1)
    X = table.drop(columns=[CONNECTIVITY, BETWEENNESS, CLUSTERING]).add_prefix("column ")
    groups = X.groupby(list(X)).ngroup()

    def draw(grouped: bool, n_train: int, n_test: int, seed: int) -> Sample:
        kind = GroupShuffleSplit if grouped else ShuffleSplit
        splitter = kind(1, test_size=KEGG_TEST_SHARE, random_state=seed)
        split = next(splitter.split(X, y, groups if grouped else None))
        train, test = map(np.random.default_rng(seed).permutation, split)
        train, test = train[:n_train], test[:n_test]
        # As in the paper, a tenth of the rows have side values; but at least 200 do.
        known = side.iloc[train[: max(len(train) // 10, 200)]].reindex(train)
        return Sample(X.iloc[train], y.iloc[train], known, X.iloc[test], y.iloc[test])

    rules = [Rule(name, slice(10), LinearRegression()) for name in side]
    shared = rules, None, len(X), (50, 50, 50)
    return [
        Problem("KEGG", partial(draw, False), *shared, {"none": 3.23, "mean": 2.89}),
        Problem("KEGG, equal rows together", partial(draw, True), *shared, {}),
    ]
