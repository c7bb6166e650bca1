"""The one way in which work is spread over joblib's workers."""

import contextlib
import itertools
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from typing import Any, TypeVar

from joblib import Parallel, delayed, effective_n_jobs

#: The jobs that each worker gets between two looks at the results.
_WAVE = 16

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
    """Yield ``function(*job)`` in order, from threads unless a joblib backend is in force.

    Jobs go out in waves, since not every backend can hand back results one by one.
    """
    if elsewhere := _elsewhere.get():
        yield from elsewhere(function, jobs)
        return
    if (n_workers := effective_n_jobs(n_jobs)) == 1:
        yield from itertools.starmap(function, jobs)
        return
    waiting = iter(jobs)
    with Parallel(n_jobs, prefer="threads") as parallel:
        while wave := list(itertools.islice(waiting, _WAVE * n_workers)):
            yield from parallel(delayed(function)(*job) for job in wave)
