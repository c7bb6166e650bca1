"""Pieces of error messages, and the one way to warn."""

import contextlib
import difflib
import inspect
import traceback
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

#: These call an estimator on the user's behalf, as in a pipeline or a search.
_GO_BETWEENS = {"sklearn", "joblib"}


def warn(message: str | Warning, category: type[Warning] = UserWarning) -> None:
    """Warn at the line where the user's code called skbk, however many frames lie between."""
    frames = traceback.walk_stack(inspect.currentframe())
    packages = [str(frame.f_globals.get("__name__")).partition(".")[0] for frame, _ in frames]
    # The outermost, since skbk also calls itself through decorators and other libraries.
    depth = len(packages) - packages[::-1].index("skbk")
    while depth < len(packages) and packages[depth] in _GO_BETWEENS:
        depth += 1
    warnings.warn(message, category, stacklevel=depth + 1)


@contextlib.contextmanager
def noting(place: str) -> Iterator[None]:
    """Add to an error about some rows where those are in the user's table."""
    try:
        yield
    except (ValueError, TypeError) as error:
        error.add_note(place)
        raise


def closest(name: object, names: Iterable[str]) -> str:
    """Write the sentence of an error message that suggests what `name` was meant to be."""
    names = list(names)
    folded = [other.casefold() for other in names]
    near = difflib.get_close_matches(str(name).strip().casefold(), folded, n=3, cutoff=0.5)
    if near:
        return f"The closest names are {[n for n, f in zip(names, folded) if f in near]}."
    return f"The names are {abridged(names)}."


def abridged(items: Sequence[Any], most: int = 12) -> str:
    """Show a list, cut short if it is long."""
    shown = ", ".join(map(repr, items[:most]))
    return f"[{shown}]" if len(items) <= most else f"[{shown}, ... ({len(items)} in all)]"


def repeated(items: Iterable[Any]) -> list[Any]:
    """List the items that occur more than once."""
    items = tuple(items)
    if len(set(items)) == len(items):
        return []
    return [item for item, count in Counter(items).items() if count > 1]
