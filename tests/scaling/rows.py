"""Tables in awkward partitions, and shards small enough for quick tests."""

import itertools

import dask.dataframe as dd
import numpy as np
import pandas as pd
from sklearn.base import clone

from skbk import Network, Node
from skbk._data import pilot
from skbk._training import shards

FINDINGS = [f"f{i}" for i in range(7)]
#: The findings depend on the class through two hidden variables, so there are many peaks.
HIDDEN = Network(
    [
        Node("y", ["a", "b", "c"]),
        Node("h", range(3), ["y"]),
        Node("g", range(2), ["h"]),
        *(Node(name, range(3), ["hg"[i % 2]]) for i, name in enumerate(FINDINGS)),
    ]
)
NAIVE = Network([HIDDEN["y"], *(Node(name, range(3), ["y"]) for name in FINDINGS)])


def shrink(monkeypatch, rows_in_shard=32, rows_in_pilot=60):
    monkeypatch.setattr(shards, "_SHARD_ROWS", (rows_in_shard, rows_in_shard))
    monkeypatch.setattr(pilot, "_ROWS", (rows_in_pilot, rows_in_pilot))


def findings(n_rows=150, seed=0):
    """Give rows for `HIDDEN` with gaps and repeats, sorted by class."""
    rng = np.random.default_rng(seed)
    y = np.sort(rng.integers(3, size=n_rows))
    cells = np.where(rng.random((7, n_rows)) < 0.6, y, rng.integers(3, size=(7, n_rows))).T
    frame = pd.DataFrame(np.where(rng.random(cells.shape) < 0.03, np.nan, cells), columns=FINDINGS)
    return frame.assign(y=np.array(list("abc"))[y])


def measurements(n_rows=140, seed=0):
    """Give numbers and text. One row alone has the colour "teal", and one alone lacks "dose"."""
    rng = np.random.default_rng(seed)
    dose, colour = rng.normal(size=n_rows), rng.choice(["red", "blue"], n_rows).astype(object)
    y = dose + (colour == "red") + rng.normal(size=n_rows) / 2
    frame = pd.DataFrame({"dose": dose, "colour": colour, "y": y})
    frame["marker"] = np.exp(y + rng.normal(size=n_rows) / 2)
    frame.loc[n_rows - 3, "colour"], frame.loc[n_rows - 2, "dose"] = "teal", np.nan
    return frame


def partitioned(frame, cuts=(0, 1, 50, 50, 90)):
    """Cut a frame into partitions, of which two are empty and one has a single row."""
    parts = [frame.iloc[a:b] for a, b in itertools.pairwise([0, *cuts, len(frame)])]
    return dd.from_map(pd.DataFrame.copy, parts, meta=frame.iloc[:0])


def fit_in_memory(estimator, frame, y="y", sample_weight=None, **more):
    columns = [frame[name] if name else None for name in (y, sample_weight)]
    X = frame.drop(columns=[name for name in (y, sample_weight) if name])
    return clone(estimator).fit(X, *columns, **more)


def assert_same_fit(found, expected):
    """Demand every bit, since the optimiser would make much of the least difference."""
    assert found.loss_curve_ == expected.loss_curve_
    assert found.network_ == expected.network_
    assert found.model_.history[:3] == expected.model_.history[:3]
    assert found.dropped_rows_.tolist() == expected.dropped_rows_.tolist()
    assert found.unused_columns_ == expected.unused_columns_
