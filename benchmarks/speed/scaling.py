"""From one row to a million, in each type of table; two threads; and the first call."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import tracemalloc

import pandas as pd
import polars as pl

from benchmarks import peers
from benchmarks.public import exact
from benchmarks.speed.networks import numbered, task
from benchmarks.timing import best_time, isolated, show
from skbk import ACClassifier

SIZES = [1, 100, 10_000, 100_000, 1_000_000]


def by_size():
    network, target, X, y = task("alarm", SIZES[-1])
    classifier = exact(network, target, X, y)
    codes = pd.DataFrame({column: X[column].cat.codes for column in X})
    integers = codes.astype("Int64").mask(codes < 0)
    array = integers.to_numpy(float, na_value=float("nan"))
    by_number = ACClassifier(numbered(network).fix(), target, features=list(X))
    forms = {
        "pandas, categories": (classifier, X),
        "pandas, strings": (classifier, X.astype("string")),
        "polars, strings": (classifier, pl.from_pandas(X.astype("string"))),
        "pandas, integers": (
            ACClassifier(**by_number.get_params()).fit(integers[:1], [0]),
            integers,
        ),
        "array": (by_number.fit(array[:1], [0]), array),
    }
    rows = {
        name: [1e6 * best_time(model.predict_proba, table[:n]) / n for n in SIZES]
        for name, (model, table) in forms.items()
    }
    answer = peers.pyagrum_answers(network, target, X[:200], "LazyPropagation")
    rows["pyAgrum, ready-made evidence"] = [1e6 * best_time(answer, 200) / 200] + [""] * 4
    memory = []
    for n in SIZES:
        table = X[:n]
        tracemalloc.start()
        result = classifier.predict_proba(table)
        memory.append((tracemalloc.get_traced_memory()[1] - result.nbytes) / 2**20)
        tracemalloc.stop()
    return rows | {"working memory for categories, MB": memory}


def inputs():
    show(["ALARM, µs a row", *(f"{n:,} rows" for n in SIZES)], isolated(by_size))


def two_threads(name, n_rows):
    """Give the gain of a second thread, and of a second process, which shares only the hardware."""
    network, target, X, y = task(name, n_rows)
    one, two = (exact(network, target, X, y, n_rows=32).set_params(n_jobs=n) for n in (1, 2))
    assert (one.predict_proba(X) == two.predict_proba(X)).all()
    alone, threaded = (best_time(model.predict_proba, X, budget=3) for model in (one, two))

    def keep_busy():
        while True:
            one.predict_proba(X)

    other = multiprocessing.get_context("fork").Process(target=keep_busy)
    other.start()
    try:
        beside = best_time(one.predict_proba, X, budget=3)
    finally:
        other.kill()
    return [n_rows, alone / threaded, 2 * alone / beside]


def threads():
    cases = {
        "alarm": 16_000_000,
        "hepar2": 3_000_000,
        "insurance": 12_000_000,
        "pigs": 30_000,
        "barley": 1024,
    }
    rows = {name: isolated(two_threads, name, n, n_cores=2) for name, n in cases.items()}
    show(["Network", "Rows", "Two threads, × one", "Two processes, × one"], rows)


FIRST_CALLS = """
import time
import sklearn.base, sklearn.utils.validation
start = time.perf_counter()
from skbk import ACClassifier
from skbk.datasets import make_rectangles, rectangle_network
imported = time.perf_counter() - start
from sklearn.datasets import make_classification
seconds = []
for _ in range(2):
    start = time.perf_counter()
    X, y = {}
    ACClassifier({}, random_state=0).fit(X, y).predict_proba(X)
    seconds.append(time.perf_counter() - start)
print(imported, seconds[0] - seconds[1])
"""
TABLE = "make_classification(200, 12, random_state=0)"
#: The rows of each first fit, and the classifier's arguments.
FIRST_FITS = {
    "the quick start": ("make_rectangles(25, random_state=0)", "rectangle_network(), 'shape'"),
    "no network": (TABLE, "None"),
    "`monotonic_cst`": (TABLE, "monotonic_cst=[1] * 3 + [0] * 9"),
}


def waits(rows, arguments):
    """Give the wait with an empty cache and with a full one, and the time of the import."""
    command = [sys.executable, "-c", FIRST_CALLS.format(rows, arguments)]
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        (_, first), (imported, later) = (
            map(float, subprocess.check_output(command, env=environment).split()) for _ in range(2)
        )
    return [first, later, imported]


def startup():
    header = ["First fit", "Wait after installation, s", "Later, s", "Import, s"]
    show(header, {name: waits(*case) for name, case in FIRST_FITS.items()})
