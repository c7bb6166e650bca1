"""A fit on one Dask worker and on two, the cost of a step, and what 100 workers would give.

python -m benchmarks.cluster [--size 24] [--rows 8000] [--repeats 1]

The circuit is that of the rectangles, with default settings. Workers are processes of one thread,
on the loopback address. Each cluster has fitted once before it is timed, so no plan is compiled.
"""

import argparse
import contextlib
import math
import time
from collections import Counter
from unittest import mock

import dask.dataframe as dd
import numpy as np
import pandas as pd
from dask.distributed import Client

from skbk import ACClassifier
from skbk._base.cluster import Cluster, Remote
from skbk._base.spread import Held
from skbk._model import fitting
from skbk.datasets import make_rectangles, rectangle_network

N_PARTITIONS, N_PROBES, MANY = 4, 20, 100


def partition(seed, size, n_rows):
    X, y = make_rectangles(n_rows, size, as_frame=True, random_state=seed)
    return X.assign(shape=y)


@contextlib.contextmanager
def clocked():
    """Give the seconds that the client waits for sums and for starts, and counts of those."""
    spent, total, starmap, train = Counter(), Remote.total, Cluster.starmap, fitting.train

    def timed(name, function, *arguments):
        began, result = time.perf_counter(), function(*arguments)
        spent.update({name: time.perf_counter() - began, f"n_{name}": 1})
        return result

    def timed_total(*arguments):
        return timed("sums" if "n_shards" in spent else "intake", total, *arguments)

    def timed_starts(cluster, function, jobs):
        jobs = list(jobs)
        before = spent["starts"]
        found = timed("starts", list, starmap(cluster, function, jobs))
        spent["one_start"] += (spent["starts"] - before) / len(jobs)
        return iter(found)

    def timed_train(objective, *arguments):
        spent.update(n_shards=objective.rows.n_shards, n_numbers=objective.parameters.n_numbers)
        return timed("training", train, objective, *arguments)

    with (
        mock.patch.object(Remote, "total", timed_total),
        mock.patch.object(Cluster, "starmap", timed_starts),
        mock.patch.object(fitting, "train", timed_train),
    ):
        yield spent


def empty_step(client, n_tasks, n_numbers):
    """Time a step that sends the numbers to `n_tasks` and adds up as many, but computes nothing."""
    cluster = Cluster(client)
    hands = cluster.each(lambda i: Held([0], i), range(n_tasks), "probe")
    remote, numbers, times = Remote(cluster, hands, n_tasks), np.ones(n_numbers), []
    for _ in range(N_PROBES):
        began = time.perf_counter()
        remote.total(lambda _, numbers: numbers, numbers)
        times.append(time.perf_counter() - began)
    return np.median(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=24)
    parser.add_argument("--rows", type=int, default=8000)
    parser.add_argument("--repeats", type=int, default=1)
    options = parser.parse_args()
    shape = {"size": options.size, "n_rows": options.rows // N_PARTITIONS}
    frame = pd.concat([partition(seed, **shape) for seed in range(N_PARTITIONS)])
    classifier = ACClassifier(rectangle_network(options.size), "shape", random_state=0)
    X, y = frame.drop(columns="shape"), frame["shape"]

    def fastest(*arguments, clock=contextlib.nullcontext):
        runs = []
        for _ in range(options.repeats):
            with clock() as spent:
                began = time.perf_counter()
                classifier.fit(*arguments)
                runs.append((time.perf_counter() - began, spent))
        return min(runs, key=lambda run: run[0])

    warm = ACClassifier(classifier.network, "shape", n_init=1, tol=100.0, random_state=0)
    warm.fit(X[:2000], y[:2000])
    in_memory, _ = fastest(X, y)
    expected, runs = classifier.predict_proba(X[:1000]), {}
    print(f"{options.rows:,} rows, {classifier.plan_.n_products:,} products a row")
    print(f"In memory: {in_memory:.1f} s")
    for n_workers in (1, 2):
        where = {"host": "127.0.0.1", "dashboard_address": None}
        with Client(n_workers=n_workers, threads_per_worker=1, **where) as client:
            rows = dd.from_map(partition, range(N_PARTITIONS), meta=frame[:0], **shape).persist()
            warm.fit(rows.partitions[:n_workers], "shape")
            runs[n_workers] = seconds, spent = fastest(rows, "shape", clock=clocked)
            gap = np.abs(classifier.predict_proba(X[:1000]) - expected).max()
            print(f"{n_workers} worker(s): {seconds:.1f} s, differing from that by {gap:.1g}")
            if n_workers == 1:
                few, many = (empty_step(client, n, spent["n_numbers"]) for n in (1, 128))
    (one, spent), (two, other) = runs[1], runs[2]
    print(f"Two workers: {one / two:.2f}x one worker, {in_memory / two:.2f}x the fit in memory")
    print(f"Their steps alone: {spent['sums'] / other['sums']:.2f}x")

    n_steps, each_task = spent["n_sums"], (many - few) / 127
    work, fixed = spent["sums"] - n_steps * few, few - each_task
    intake, on_client = one - spent["training"], spent["training"] - spent["sums"] - spent["starts"]
    # What did not halve with two workers is taken not to fall with any number.
    unshared = np.clip(2 * (two - other["training"]) - intake, 0, intake)
    print(f"\nOn one worker, {n_steps} steps over {spent['n_shards']} shards:")
    print(f"  work of a step       {1e3 * work / n_steps:8.1f} ms")
    print(f"  overhead of a step   {1e3 * fixed:8.1f} ms + {1e3 * each_task:.2f} ms a worker")
    print(f"  intake               {intake:8.2f} s, of which {unshared:.2f} s is not shared")
    print(f"  starts               {spent['starts']:8.2f} s, at best {spent['one_start']:.2f} s")
    print(f"  client alone         {on_client:8.2f} s")

    def projected(n_workers, times):
        n_shards = min(2 ** int(math.log2(spent["n_shards"] * times)), 4096)
        share = math.ceil(n_shards / n_workers) / n_shards
        steps = times * work * share + n_steps * (fixed + each_task * min(n_workers, n_shards))
        starts = max(spent["starts"] / n_workers, spent["one_start"])
        return steps + starts + on_client + unshared + times * (intake - unshared) / n_workers

    print(f"\nWorked out for 2 workers: {projected(2, 1):.1f} s; measured: {two:.1f} s")
    print(f"| Rows | 1 worker | {MANY} workers | Gain |\n|---|---|---|---|")
    for times in (1, 64, 1024):
        alone, shared = projected(1, times), projected(MANY, times)
        n_rows = options.rows * times
        print(f"| {n_rows:,} | {alone:,.0f} s | {shared:,.0f} s | {alone / shared:.0f}× |")


if __name__ == "__main__":
    main()
