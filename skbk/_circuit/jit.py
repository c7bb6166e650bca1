"""How every numba kernel is compiled."""

import contextlib
from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any]) -> Any:
    """Compile `function` on first use, as serial code that releases the GIL, cached on disk.

    Sums may be reordered and fused, but infinities and NaNs keep their meaning.
    """
    compiled = numba.njit(nogil=True, error_model="numpy", fastmath={"contract", "reassoc", "nsz"})(
        function
    )
    # With nowhere to write, each process compiles for itself.
    with contextlib.suppress(RuntimeError):
        compiled.enable_caching()
    return compiled
