"""How every numba kernel is compiled and cached."""

import contextlib
import hashlib
import inspect
import numbers
import pickle
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import numba.extending
import numpy as np
from numba.core import config
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

_PACKAGE = __name__.partition(".")[0]
_OPTIONS = {"nopython": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


class _Compiled(CPUDispatcher):
    """What `numba.njit` gives, but compiled even under NUMBA_DISABLE_JIT.

    People set that to step through their code. Ours is made of instructions that Python lacks.
    """

    def compile(self, sig: Any) -> Any:
        with global_compiler_lock:
            # numba obeys the switch in compiling its library too, so lift it meanwhile. Changes
            # to the environment are read first, or the compiler would read them and set it again.
            config.reload_config()
            settings = vars(config)
            disabled, settings["DISABLE_JIT"] = settings["DISABLE_JIT"], 0
            try:
                return super().compile(sig)
            finally:
                settings["DISABLE_JIT"] = disabled


def kernel(function: Callable[..., Any]) -> Any:
    """Compile `function` on first use, as serial code that releases the GIL, cached on disk.

    Sums may be reordered and fused, but infinities and NaNs keep their meaning.
    """
    return _cached(function, {"fastmath": {"contract", "reassoc", "nsz"}})


def exact_kernel(function: Callable[..., Any]) -> Any:
    """Compile a kernel that allocates nothing, with its arithmetic exactly as written."""
    return _cached(function, {"fastmath": False, "_nrt": False})


def _cached(function: Callable[..., Any], options: dict[str, Any]) -> Any:
    compiled = _Compiled(function, {}, _OPTIONS | options)
    name = function.__qualname__
    # With no source to read or nowhere to write, each process compiles for itself.
    with contextlib.suppress(OSError, RuntimeError):
        # numba watches the kernel's file alone, but names its cache after the function. With a
        # digest of all the sources in that name, another version's cache is never even opened.
        digest = hashlib.sha256(b"".join(_sources(inspect.getmodule(function), set())))
        function.__qualname__ = f"{name}-{digest.hexdigest()[:12]}"
        compiled.enable_caching()
    function.__qualname__ = name
    return compiled


def subroutine(function: Callable[..., Any]) -> Any:
    """Compile a part of a kernel, with its arithmetic exactly as written."""
    return _Compiled(function, {}, _OPTIONS | {"no_cpython_wrapper": True, "fastmath": False})


def intrinsic(function: Callable[..., Any]) -> Any:
    """Define an instruction for kernels; callers leave out the typing context."""
    return numba.extending.intrinsic(function)


def _sources(value: object, seen: set[ModuleType]) -> Iterator[bytes]:
    """Yield all that compiled code can take from `value`.

    That is the value of a constant, and for anything defined in this package, the text of its
    module and the sources of that module's globals.
    """
    if isinstance(value, tuple):
        for item in value:
            yield from _sources(item, seen)
    elif isinstance(value, numbers.Number | str | np.generic | np.ndarray):
        yield pickle.dumps(value)
    module = inspect.getmodule(value if hasattr(value, "__name__") else type(value))
    if module and module not in seen and module.__name__.partition(".")[0] == _PACKAGE:
        seen.add(module)
        yield Path(inspect.getfile(module)).read_bytes()
        for name, member in vars(module).items():
            if not name.startswith("__"):
                yield from _sources(member, seen)
