"""Circuits by structure and query, so that folds and grid points compile once in a process."""

import os
import threading
from collections import OrderedDict

from skbk._circuit.circuit import Circuit
from skbk._compiler import Query, Structure, TooLargeError, compile_plan

_MAX_CIRCUITS = 64
_MAX_BYTES = 2**30

_circuits: OrderedDict[tuple[bytes, Query], Circuit | str] = OrderedDict()
_lock = threading.Lock()


def compiled(structure: Structure, query: Query) -> Circuit:
    """Give the circuit for a query, compiling it unless it was used lately."""
    key = (structure.key, query)
    with _lock:
        found = _circuits.get(key)
    if found is None:
        try:
            found = Circuit(compile_plan(structure, query), query)
        except TooLargeError as error:
            found = str(error)
    with _lock:
        _circuits[key] = found
        _circuits.move_to_end(key)
        while len(_circuits) > _MAX_CIRCUITS or (len(_circuits) > 1 and _bytes() > _MAX_BYTES):
            _circuits.popitem(last=False)
    if isinstance(found, str):
        raise TooLargeError(found)
    return found


def _bytes() -> int:
    tapes = [c.tapes.predict for c in _circuits.values() if isinstance(c, Circuit)]
    return sum(each.lists.nbytes for tape in tapes for each in (tape, tape.sifted) if each)


if hasattr(os, "register_at_fork"):
    # A child must not inherit the lock from a thread that does not exist in it.
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )
