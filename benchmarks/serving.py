"""An exported model in onnxruntime, beside the same model in skbk.

A cold start is a new Python process, timed until it prints the answer for one row. Batches run on
one thread, with each side's inputs ready, and a fifth of the cells are empty.

    python -m benchmarks.serving [start] [batch] [growth]
"""

import json
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from statistics import mean
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.datasets import load_diabetes

from benchmarks.public import exact, leaf_rows
from benchmarks.store import markdown_table, mean_sd
from benchmarks.timing import best_time, show, timed
from skbk import ACClassifier, ACRegressor, Network, Node
from tests.export.serving import as_fitted, as_inputs, n_operators, session_of
from tests.networks import public_network
from tests.oracle import with_gaps

N_STARTS, N_ROWS, GAPS = 5, 2000, 0.2
TARGETS = {"alarm": "HYPOVOLEMIA", "hepar2": "Cirrhosis", "pathfinder": "Fault"}

WITH_RUNTIME = """
import numpy as np, onnxruntime
session = onnxruntime.InferenceSession("model.onnx")
feed = {k: np.array([[v]], object if isinstance(v, str) else float) for k, v in row.items()}
answer = session.run(None, feed)[-1]
"""
WITH_SKBK = """
import pandas as pd, skbk
answer = skbk.{kind}.load("model.json").{method}(pd.DataFrame([row]))
"""
# The peak that getrusage gives would include that of the parent process.
PROGRAM = """
import json, sys
row = json.loads(sys.argv[1])
{}
print(answer.ravel()[0], flush=True)
print(next(line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line))
"""


@cache
def models() -> dict[str, tuple[Any, pd.DataFrame]]:
    """Give fitted estimators, each with rows to answer."""
    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    signs = {"monotonic_cst": {"bmi": 1, "bp": 1, "s3": -1}, "random_state": 0}
    rows = with_gaps(X.sample(N_ROWS, replace=True, random_state=0, ignore_index=True), GAPS, 0)
    found = {
        "Classifier with signs": (ACClassifier(**signs).fit(X, y > 140), rows),
        "Regressor with signs": (ACRegressor(**signs).fit(X, y), rows),
    }
    for name, target in TARGETS.items():
        X, y = leaf_rows(public_network(name), target, N_ROWS, 0, GAPS)
        found[name] = exact(public_network(name), target, X, y), X
    return found


def method(estimator: Any) -> str:
    return "predict_proba" if is_classifier(estimator) else "predict"


def cold_start(code: str, row: str, folder: str) -> tuple[float, float, float]:
    """Give the seconds until a new process has answered, its peak in MB, and the answer."""
    command, start = [sys.executable, "-c", PROGRAM.format(code), row], time.perf_counter()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        answer, seconds = float(process.stdout.readline()), time.perf_counter() - start
        return seconds, int(process.stdout.readline()) / 1024, answer


def start() -> None:
    """Time first answers. A first run, which fills the caches of files and kernels, is left out."""
    lines = []
    for name, (estimator, X) in models().items():
        graph, line, answers = estimator.to_onnx(), [name], []
        row = json.dumps({k: v.item() for k, v in as_inputs(graph, X[:1]).items()})
        ours = WITH_SKBK.format(kind=type(estimator).__name__, method=method(estimator))
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "model.onnx").write_bytes(graph.SerializeToString())
            estimator.save(Path(folder, "model.json"))
            for code in (WITH_RUNTIME, ours):
                runs = [cold_start(code, row, folder) for _ in range(N_STARTS + 1)]
                seconds, peaks, found = zip(*runs[1:])
                line += [mean_sd(seconds), f"{mean(peaks):.0f}"]
                answers.append(found[0])
        np.testing.assert_allclose(*answers, rtol=0, atol=1e-6)
        lines.append(line)
    print(
        markdown_table(["Model", "ONNX, s", "ONNX, MB", "skbk, s", "skbk, MB"], lines), end="\n\n"
    )


def batch() -> None:
    """Time one row and many, in a process that is running."""
    rows = {}
    for name, (estimator, X) in models().items():
        graph, ours = estimator.to_onnx(), getattr(estimator, method(estimator))
        run, feeds = session_of(graph).run, [as_inputs(graph, some) for some in (X[:1], X)]
        one = best_time(run, None, feeds[0]), best_time(ours, X[:1])
        many = best_time(run, None, feeds[1]), best_time(ours, X)
        error = np.abs(run(None, feeds[1])[-1] - ours(X)).max()
        rows[name] = [*(1000 * t for t in one), *(len(X) / t for t in many), f"{error:.0e}"]
    header = ["One row: ONNX, ms", "skbk, ms", "Batch: ONNX, rows/s", "skbk, rows/s"]
    show(["Model", *header, "Largest difference"], rows)


def large_models() -> Iterator[tuple[str, Any, pd.DataFrame]]:
    """Give models at one size and at ten times that, and then large public networks."""
    rng = np.random.default_rng(0)
    for n in (40, 400):
        X = pd.DataFrame(rng.normal(size=(200, n))).add_prefix("x")
        y = X.to_numpy().sum(axis=1) > 0
        classifier = ACClassifier(monotonic_cst=[1] * n, n_draws=0, random_state=0).fit(X, y)
        yield f"Signs, {n} columns", classifier, with_gaps(X[:20], GAPS, 0)
    for n in (100, 1000):
        names = [f"x{i}" for i in range(n)]
        nodes = [Node("y", [0, 1], [], [0.5, 0.5])]
        for i, name in enumerate(names):
            parents = ["y", names[(i - 1) // 2]] if i else ["y"]
            table = rng.dirichlet([5] * 3, (2, 3)[: len(parents)])
            nodes.append(Node(name, list("abc"), parents, table))
        X = with_gaps(pd.DataFrame(rng.choice(list("abc"), (20, n)), columns=names), GAPS, 0)
        yield f"Tree of tables, {n:,} columns", as_fitted(Network(nodes), names, "y"), X
    for name in ("andes", "pigs", "munin"):
        network = public_network(name)
        X, _ = leaf_rows(network, network.order[0], 20, 0, GAPS)
        yield f"{name}, {X.shape[1]} columns", as_fitted(network, list(X), network.order[0]), X


def growth() -> None:
    """Time the export and the loading of large models."""
    rows = {}
    for name, classifier, X in large_models():
        exporting, graph = min((timed(classifier.to_onnx) for _ in range(2)), key=lambda x: x[0])
        loading, session = timed(session_of, graph)
        found = session.run(None, as_inputs(graph, X))[1]
        error = np.abs(found - classifier.predict_proba(X)).max()
        sizes = n_operators(graph.graph), graph.ByteSize() / 1e6
        rows[name] = [exporting, *sizes, loading, f"{error:.0e}"]
    show(["Model", "Export, s", "Operators", "File, MB", "Load, s", "Largest difference"], rows)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", ".*never the state 'NA'")
    parts = {"start": start, "batch": batch, "growth": growth}
    for part in sys.argv[1:] or parts:
        parts[part]()
