"""What `hybrid.linear` does, in the graph: conditioning linear-Gaussian variables on the others.

Here the first axis is the case. Each has a *slot* for every unknown variable, in their order, and
is padded to the most that any case has. So the cost grows with the gaps, and not as the cube of the
variables. As there, nothing is squared on the way.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from skbk._export.arrays import arange, scattered
from skbk._export.functions import filled
from skbk._export.loops import loop
from skbk._export.normals import cells_of, in_each_line, slopes_of
from skbk._export.tensor import Array, take
from skbk._inference.hybrid.linear import NEW
from skbk._inference.hybrid.members import Members, Reader
from skbk._network.kinds.links import FAR


class Conditional(NamedTuple):
    """The unknown variables of each case, as ``means + root @ standard normals``.

    Attributes
    ----------
    logs : Array of shape (n_cases,)
        The log-density of the observed values, less what is the same for all cases of a row.
    slots : Array of int, of shape (n_cases, n_variables)
        Each variable's slot, if it is unknown.
    variables, real : Array of shape (n_cases, n_slots)
        Each slot's variable, and 1 unless it is padding.
    means, root : Array of shape (n_cases, n_slots), and (n_cases, n_slots, n_slots)
        The root is lower triangular.
    """

    logs: Array
    slots: Array
    variables: Array
    real: Array
    means: Array
    root: Array

    def take(self, cases: Array) -> "Conditional":
        return Conditional(*(take(numbers, cases) for numbers in self))

    def of(self, variable: int, by_slot: Array) -> Array:
        """Pick one variable's numbers; zeros where it is known."""
        return (((self.variables == variable) * self.real)[:, None] @ by_slot)[:, 0]


def condition(members: Members, readers: Sequence[Reader], table: Array) -> Conditional:
    """Condition the straight nodes of a block, in each line of a table."""
    own, means, sds = in_each_line(members, readers, table)
    size, residuals = len(readers), np.clip((own - means) / sds, -FAR, FAR).T
    empty = np.isnan(take(table, [reader.column for reader in readers])).T
    counts = np.cumsum(empty, axis=1)
    n_cases, n_slots = table.length(1), np.maximum(counts.max(), 1)
    # What concerns known variables goes to one slot more, which is dropped.
    slots, numbers = np.where(empty, counts - 1, n_slots), arange(n_slots)
    spare = filled([n_cases, n_slots + 1], 0)
    variables = take(scattered(spare, slots, empty * np.arange(size), "add"), numbers, 1)
    real = (numbers < counts[:, -1:]).astype(float)

    parents, children, rates = _edges(readers, table)
    places, rates = take(slots, parents, 1) * size + children, (rates / take(sds, children)).T
    flat = scattered(filled([n_cases, (n_slots + 1) * size], 0.0), places, rates, "add")
    # How each residual moves with each unknown variable.
    moves = take(flat.reshape(0, 0, size), numbers, 1)
    eye = (numbers[:, None] == numbers).astype(float)
    both = np.concatenate([moves, filled([n_cases, n_slots, n_slots], eye)], axis=2)
    both = orthonormal(both, size, backwards=True)
    basis, root = take(both, np.arange(size), 2), take(both, numbers + size, 2).swapaxes(1, 2)

    along = basis @ residuals[..., None]
    left = residuals - (along.swapaxes(1, 2) @ basis)[:, 0]
    diagonal = (root * eye).sum(axis=2) + (1 - real)
    logs = np.log(diagonal).sum(axis=1) - np.log(sds).sum(axis=0) - np.square(left).sum(axis=1) / 2
    origins = np.array([members.warps[reader.column].shift for reader in readers])
    centres = take(origins, variables) - (root @ along)[..., 0]
    return Conditional(logs, slots, variables, real, centres, root)


def _edges(readers: Sequence[Reader], table: Array) -> tuple[np.ndarray, np.ndarray, Any]:
    """List the variables that each residual reads, its own too, with their rates in each line."""
    places = {reader.column: place for place, reader in enumerate(readers)}
    parents, children, rates = [], [], []
    for child, reader in enumerate(readers):
        slopes = slopes_of(reader)
        lines = [] if slopes is None else zip(reader.parents, -slopes.T)
        n_cells = int(np.prod(reader.family.shape))
        for column, by_cell in ((reader.column, np.ones(n_cells)), *lines):
            if column in places:
                parents.append(places[column])
                children.append(child)
                rates.append(by_cell)
    firsts = np.cumsum([0, *map(len, rates[:-1])])[:, None]
    found = take(np.concatenate(rates), firsts + take(cells_of(readers, table), children))
    return np.array(parents), np.array(children), found


def orthonormal(vectors: Array, size: int | None = None, backwards: bool = False) -> Array:
    """Free each of a case's vectors of the earlier ones, and give it the length 1.

    Only their first `size` numbers count, and the others move along. If all count, a vector of
    which next to nothing is left becomes zero.
    """
    count = vectors.length(1)
    numbers = arange(vectors.shape[1] or count)[:, None]

    def counted(some: Array) -> Array:
        return some if size is None else take(some, np.arange(size), -1)

    def lengths(some: Array) -> Array:
        return np.sqrt(np.square(counted(some)).sum(axis=-1, keepdims=True))

    least = NEW * lengths(vectors) if size is None else None

    def step(number: Array, state: Array) -> Array:
        i = count - 1 - number if backwards else number
        vector = take(state, i, 1)
        length = lengths(vector)
        vector = vector / np.where(
            length > (0 if least is None else take(least, i, 1)), length, np.inf
        )
        overlaps = (counted(state) @ counted(vector)[..., None]) * (
            numbers < i if backwards else numbers > i
        )
        return state * (numbers != i) + ((numbers == i) - overlaps) * vector[:, None]

    return loop(count, step, vectors)
