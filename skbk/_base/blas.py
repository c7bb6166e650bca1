"""Keeping BLAS to one thread, since with more its sums depend on how many there are."""

import contextlib
import functools
import threading
from collections.abc import Iterator

from threadpoolctl import ThreadpoolController

_lock, _limit, _n_users = threading.Lock(), contextlib.ExitStack(), 0


@functools.cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextlib.contextmanager
def one_blas_thread() -> Iterator[None]:
    """Set the limit, which is the whole process's, until the last thread that wants it is done."""
    global _n_users
    with _lock:
        if not _n_users:
            _limit.enter_context(_libraries().limit(limits=1))
        _n_users += 1
    try:
        yield
    finally:
        with _lock:
            _n_users -= 1
            if not _n_users:
                _limit.close()
