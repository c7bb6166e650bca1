"""Work on a Dask cluster. Importing this needs Dask.

Whatever a worker holds is the result of a task, and a pure function of other results. So Dask makes
it anew when that worker is lost, and frees it when nothing refers to it.
"""

import functools
import itertools
import os
import pickle
import platform
import uuid
import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import cloudpickle
import dask
from dask.base import get_scheduler

from skbk._base.blas import one_blas_thread
from skbk._base.messages import warn
from skbk._base.spread import Held, Sums, grand_total


class Cluster:
    """The workers of a `distributed.Client`, and what one fit has put on them."""

    def __init__(self, client: Any) -> None:
        self.client, self._futures = client, weakref.WeakSet[Any]()

    @classmethod
    def current(cls) -> "Cluster | None":
        """Give the cluster on which Dask computes, unless it uses a scheduler of one machine."""
        client = getattr(get_scheduler(), "__self__", None)
        return cls(client) if hasattr(client, "nthreads") else None

    def release(self) -> None:
        """Free the workers' memory, even if a traceback still refers to some results."""
        for future in list(self._futures):
            future.release()

    def threads(self) -> dict[str, int]:
        """Give the number of threads of each worker, once there is one."""
        while not (threads := self.client.nthreads()):
            self.client.wait_for_workers(1)
        return dict(sorted(threads.items()))

    def start(self, jobs: Sequence[Any]) -> list[Any]:
        """Compute delayed values, and leave them on the workers."""
        return self._own(self.client.compute(list(jobs), optimize_graph=False))

    def each(self, function: Callable[..., Any], values: Sequence[Any], name: str) -> list[Any]:
        """Start a task for each of `values`. That of a future runs where the future lies."""
        group = f"skbk-{name}-{uuid.uuid4().hex}"
        keys = [(group, i) for i in range(len(values))]
        return self._own(self.client.map(function, values, key=keys))

    def holding(self, futures: Sequence[Any]) -> "Remote":
        """Take each future as a shard, where it lies."""
        group = f"skbk-shard-{uuid.uuid4().hex}"
        keys = [(group, i) for i in range(len(futures))]
        hands = self.client.map(_hold_one, futures, range(len(futures)), key=keys)
        return Remote(self, self._own(hands), len(futures))

    def spread(self, n_shards: int, job: Callable[[range], tuple]) -> "Remote":
        """Share out shards by threads. `job` gives a function and arguments that list some."""
        threads, hands = self.threads(), []
        shares = [0, *itertools.accumulate(threads.values())]
        ends = [share * n_shards // shares[-1] for share in shares]
        for (worker, n_threads), (first, stop) in zip(threads.items(), itertools.pairwise(ends)):
            if first < stop:
                function, *arguments = job(range(first, stop))
                hold = functools.partial(_hold, function, first, n_threads)
                where = {"workers": [worker], "allow_other_workers": True}
                key = f"skbk-shards-{uuid.uuid4().hex}"
                hands.append(self.client.submit(hold, *arguments, key=key, **where))
        return Remote(self, self._own(hands), shares[-1])

    def starmap(self, function: Callable[..., Any], jobs: Iterable[tuple]) -> Iterator[Any]:
        """Yield ``function(*job)`` in order. What the jobs of a thread share is sent once."""
        jobs = list(jobs)
        n_tasks = min(sum(self.threads().values()), len(jobs))
        ends = [i * len(jobs) // n_tasks for i in range(n_tasks + 1)] if jobs else []
        parcels = [cloudpickle.dumps((function, jobs[a:b])) for a, b in itertools.pairwise(ends)]
        for results in self.client.gather(self.each(_starmap, parcels, "jobs")):
            yield from results

    def _own(self, futures: list[Any]) -> list[Any]:
        self._futures.update(futures)
        return futures


class Remote:
    """A `Spread` whose shards lie on workers, so that a sum takes one task on each."""

    def __init__(self, cluster: Cluster, hands: list[Any], n_threads: int) -> None:
        self.cluster, self.hands, self.n_threads = cluster, hands, n_threads

    def map(self, function: Callable[..., Any], *arguments: Any) -> "Remote":
        derive = functools.partial(_derive, cloudpickle.dumps((function, *arguments)))
        return Remote(self.cluster, self.cluster.each(derive, self.hands, "map"), self.n_threads)

    def total(self, function: Callable[..., Any], *arguments: Any) -> Any:
        add_up = functools.partial(_add_up, cloudpickle.dumps((function, *arguments)))
        return grand_total(self.cluster.client.gather(self.cluster.each(add_up, self.hands, "sum")))


def parcel(value: Any) -> Any:
    """Give a value for many tasks, which is sent once and into which Dask does not look."""
    return dask.delayed(pickle.loads)(cloudpickle.dumps(value))


def call(value: Any, function: Callable[..., Any], *arguments: Any) -> Any:
    """Give ``function(value, *arguments)`` from where a delayed value is, and warn as it does."""
    sealed = cloudpickle.dumps((function, *arguments))
    result, caught = dask.delayed(_call)(value, sealed, _process()).compute()
    for warning in caught:
        warn(warning)
    return result


def _process() -> str:
    return f"{platform.node()} {os.getpid()}"


def _call(value: Any, sealed: bytes, caller: str) -> tuple[Any, list[Any]]:
    function, *arguments = pickle.loads(sealed)
    if caller == _process():
        return function(value, *arguments), []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        return function(value, *arguments), [warning.message for warning in caught]


def _hold(function: Callable[..., list], first: int, n_threads: int, *arguments: Any) -> Held:
    return Held(function(*arguments), first, n_threads)


def _hold_one(value: Any, number: int) -> Held:
    return Held([value], number)


def _derive(sealed: bytes, held: Held) -> Held:
    return held.map(*pickle.loads(sealed))


def _add_up(sealed: bytes, held: Held) -> Sums:
    with one_blas_thread():
        return held.sums(*pickle.loads(sealed))


def _starmap(sealed: bytes) -> list[Any]:
    with one_blas_thread():
        return list(itertools.starmap(*pickle.loads(sealed)))
