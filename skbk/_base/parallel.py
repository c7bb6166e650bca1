"""The one way in which work is spread over threads, or over joblib's workers."""

import contextlib
import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import ContextVar
from typing import Any, TypeVar

from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import ThreadingBackend, get_active_backend

#: The jobs that each worker may be ahead of the caller.
_AHEAD = 16

Result = TypeVar("Result")
_elsewhere: ContextVar[Callable[..., Iterator[Any]] | None] = ContextVar("starmap", default=None)


@contextlib.contextmanager
def running_on(workers: Callable[..., Iterator[Any]]) -> Iterator[None]:
    """Let a function that takes the first two arguments of `starmap` stand in for it."""
    token = _elsewhere.set(workers)
    try:
        yield
    finally:
        _elsewhere.reset(token)


def starmap(
    function: Callable[..., Result], jobs: Iterable[tuple[Any, ...]], n_jobs: int | None
) -> Iterator[Result]:
    """Yield ``function(*job)`` in order, from threads unless a joblib backend is in force."""
    if elsewhere := _elsewhere.get():
        yield from elsewhere(function, jobs)
        return
    if (n_workers := effective_n_jobs(n_jobs)) == 1 or isinstance(
        get_active_backend(prefer="threads")[0], ThreadingBackend
    ):
        yield from in_threads(function, jobs, n_workers)
        return
    # Jobs go out in waves, since not every backend can hand back results one by one.
    waiting = iter(jobs)
    with Parallel(n_jobs, prefer="threads") as parallel:
        while wave := list(itertools.islice(waiting, _AHEAD * n_workers)):
            yield from parallel(delayed(function)(*job) for job in wave)


def in_threads(
    function: Callable[..., Result], jobs: Iterable[tuple[Any, ...]], n_threads: int
) -> Iterator[Result]:
    """Yield ``function(*job)`` in order. The threads work on while the caller takes a result.

    joblib's own threads would idle between waves, and it looks for results only every 10 ms.
    """
    if n_threads == 1:
        yield from itertools.starmap(function, jobs)
        return
    pool, started = ThreadPoolExecutor(n_threads), deque[Future[Result]]()
    try:
        for job in jobs:
            started.append(pool.submit(function, *job))
            while started and (len(started) > _AHEAD * n_threads or started[0].done()):
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
