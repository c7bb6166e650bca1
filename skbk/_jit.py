"""How every numba kernel is compiled."""

import contextlib
from collections.abc import Callable
from typing import Any

import numba

# Sums may be reordered and fused, but infinities and NaNs keep their meaning.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}


def kernel(function: Callable[..., Any]) -> Any:
    """Compile `function` on first use, as serial code that releases the GIL, cached on disk."""
    compiled = numba.njit(**_OPTIONS)(function)
    # With nowhere to write, each process compiles for itself.
    with contextlib.suppress(RuntimeError):
        compiled.enable_caching()
    return compiled


def subroutine(function: Callable[..., Any]) -> Any:
    """Compile a part of a kernel. Keep it in the kernel's file: the cache watches no other."""
    return numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
