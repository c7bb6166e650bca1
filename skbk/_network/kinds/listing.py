"""A kind's parameters, named in the user's terms and units."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from skbk._network.variables import Family

#: Fewer expected rows than this are rounding error.
NO_ROWS = 1e-6

#: What training remembers of the rows that informed a node; empty if none did.
Seen = Mapping[str, np.ndarray]
#: For each parent, its values or states, and the log-odds there: (n_points, n_columns).
Curves = dict[str, tuple[np.ndarray | Sequence[object], np.ndarray]]


class Term(NamedTuple):
    """One parameter.

    Attributes
    ----------
    position : int
        Its place among the values of its listing.
    unit : str
        "probability", "odds ratio", "log-odds", "mean" or "sd".
    informed : bool
        Whether any row bore on it directly.
    fixed : bool
        Whether training must keep it, even though it learns the node.
    claim : str
        The signs or bounds that hold it in.
    parent : str or None
        The parent whose effect it is, if it is the same in all states of the others.
    """

    position: int
    name: str
    unit: str
    informed: bool
    fixed: bool = False
    claim: str = ""
    parent: str | None = None


class Listing(NamedTuple):
    """The numbers of one node.

    Attributes
    ----------
    values : ndarray of shape (n_values,)
        NaN where unknown. What was stated, its estimate and its draws have them in the same order.
    terms : callable
        Describes those that are parameters, from the family with its states as results call them
        and from what training saw. It is not called for draws.
    """

    values: np.ndarray
    terms: Callable[[Family, Seen], Iterator[Term]]


def table_listing(
    table: np.ndarray,
    signs: Mapping[str, int],
    low: np.ndarray | float = 0.0,
    high: np.ndarray | float = 1.0,
) -> Listing:
    """List the entries of a table, but for the zeros and ones that make up its structure."""

    def terms(shown: Family, seen: Seen) -> Iterator[Term]:
        # The entries of several factors cannot be matched with those of the table.
        counts = seen.get("counts", np.zeros(1))
        counts = counts.reshape(table.shape) if counts.size == table.size else counts.sum()
        rows = np.broadcast_to(counts, table.shape).sum(axis=-1)
        least, most = np.broadcast_to(low, table.shape), np.broadcast_to(high, table.shape)
        trends = [f"{'rises' if sign > 0 else 'falls'} with {name}" for name, sign in signs.items()]
        free = (table != 0) & (np.count_nonzero(table, axis=-1, keepdims=True) > 1)
        for position, index in zip(np.flatnonzero(free).tolist(), map(tuple, np.argwhere(free))):
            fixed = bool(np.isclose(least[index], most[index], rtol=1e-9, atol=0))
            bounded = not fixed and (least[index] > 0 or most[index] < 1)
            claims = [f"{least[index]:.6g} to {most[index]:.6g}"] * bool(bounded)
            claims += [f"{shown.name} {', '.join(trends)}"] * bool(trends)
            name, informed = shown.describe_entry(index), rows[index[:-1]] > NO_ROWS
            yield Term(position, name, "probability", informed, fixed, "; ".join(claims))

    return Listing(table.ravel(), terms)
