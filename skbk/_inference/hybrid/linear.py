"""Conditioning linear-Gaussian variables on those that are observed, in closed form.

The unknown variables' residuals are a triangular system R d. Each observed variable adds a line,
which Givens rotations fold in. Nothing is squared on the way, so a tiny sd costs no accuracy.
"""

import math
from typing import NamedTuple

import numpy as np

from skbk._base.jit import exact_kernel, subroutine

#: A variable's part in the system. The last is a standard normal that stands for its noise.
ABSENT, OBSERVED, UNKNOWN, NOISE = range(4)
#: Why an unknown variable needs a direction of its own; those with bounds come first.
BOUNDED, NEEDED = 1, 2
#: A direction counts as new if this share of its length is outside the earlier ones.
NEW = 1e-7
_FAR = 1e100
_LOG_ROOT = math.log(2 * math.pi) / 2


class System(NamedTuple):
    """Normal variables, parents first, in each of some cases.

    Attributes
    ----------
    roles, values, means, sds : ndarray of shape (n_cases, n_variables)
        Each variable's part, its value, its mean with every unknown parent at its origin, and sd.
    origins : ndarray of shape (n_variables,)
    firsts, parents : ndarray
        Where each variable's edges begin, and each edge's parent.
    slopes : ndarray of shape (n_cases, n_edges)
    """

    roles: np.ndarray
    values: np.ndarray
    means: np.ndarray
    sds: np.ndarray
    origins: np.ndarray
    firsts: np.ndarray
    parents: np.ndarray
    slopes: np.ndarray


class Directions(NamedTuple):
    """What has to vary from point to point: single variables, and sums of them.

    Attributes
    ----------
    singles : ndarray of shape (n_cases, n_variables)
        `BOUNDED`, `NEEDED` or 0.
    sums, used : ndarray of shape (n_sums, n_variables), and of shape (n_cases, n_sums)
    """

    singles: np.ndarray
    sums: np.ndarray
    used: np.ndarray


class Conditional(NamedTuple):
    """The unknown variables of each case, as ``means + loadings @ standard normals + the rest``.

    Attributes
    ----------
    logs : ndarray of shape (n_cases,)
        The log-density of the observed values.
    places, means, rest : ndarray of shape (n_cases, most_unknown)
        Each one's position among the variables, or -1; its mean; and the sd of the rest.
    loadings : ndarray of shape (n_cases, most_unknown, most_directions)
    ranks : ndarray of shape (n_cases,)
        The number of directions.
    """

    logs: np.ndarray
    places: np.ndarray
    means: np.ndarray
    rest: np.ndarray
    loadings: np.ndarray
    ranks: np.ndarray


def condition(system: System, directions: Directions) -> Conditional:
    """Condition every case, and span its directions."""
    n, most = len(system.roles), (system.roles >= UNKNOWN).sum(axis=1).max()
    n_directions = ((directions.singles > 0).sum(axis=1) + directions.used.sum(axis=1)).max()
    found = Conditional(
        np.zeros(n),
        np.full((n, most), -1),
        np.zeros((n, most)),
        np.zeros((n, most)),
        np.zeros((n, most, min(most, n_directions))),
        np.zeros(n, dtype=np.int64),
    )
    # numba takes long to compile allocations, so the kernel is given its room.
    shapes = (most + 1, most + 1), (most, most), (most + 1, most), most
    room = *map(np.zeros, shapes), np.zeros(system.roles.shape[1], dtype=np.int64)
    _condition(*map(np.ascontiguousarray, (*system, *directions)), *found, *room)
    return found


@exact_kernel
def _condition(
    roles: np.ndarray,
    values: np.ndarray,
    offsets: np.ndarray,
    sds: np.ndarray,
    origins: np.ndarray,
    firsts: np.ndarray,
    parents: np.ndarray,
    slopes: np.ndarray,
    singles: np.ndarray,
    sums: np.ndarray,
    used: np.ndarray,
    logs: np.ndarray,
    places: np.ndarray,
    means: np.ndarray,
    rest: np.ndarray,
    loadings: np.ndarray,
    ranks: np.ndarray,
    lines: np.ndarray,
    root: np.ndarray,
    basis: np.ndarray,
    moves: np.ndarray,
    position: np.ndarray,
) -> None:
    most = places.shape[1]
    # The last column of `lines` is the constant, and its last line the one that is being added.
    for case in range(len(roles)):
        m = np.int64(0)
        for j in range(roles.shape[1]):
            role, position[j] = roles[case, j], -1
            if role == ABSENT:
                continue
            line = most if role == OBSERVED else m
            for i in range(m):
                lines[line, i] = 0.0
            mean, sd = (0.0, 1.0) if role == NOISE else (offsets[case, j], sds[case, j])
            for edge in range(firsts[j], firsts[j] if role == NOISE else firsts[j + 1]):
                i = position[parents[edge]]
                if i >= 0:
                    mean += slopes[case, edge] * (means[case, i] - origins[parents[edge]])
                    lines[line, i] = -slopes[case, edge] / sd
            logs[case] -= math.log(sd)
            if role == OBSERVED:
                miss = (values[case, j] - mean) / sd
                lines[most, most] = _FAR if miss > _FAR else -_FAR if miss < -_FAR else miss
                miss = _fold(lines, m)
                logs[case] -= miss * miss / 2 + _LOG_ROOT
            else:
                lines[m, m], lines[m, most] = 1 / sd, 0.0
                position[j], places[case, m], means[case, m] = m, j, mean
                m += 1
        logs[case] -= _solve(lines, m, root, moves)
        rank = _span(root, m, places[case], singles[case], sums, used[case], basis)
        ranks[case] = abs(rank)
        for i in range(m):
            means[case, i] += moves[i]
            variance = 0.0
            for p in range(i + 1):
                variance += root[i, p] * root[i, p]
            for k in range(abs(rank)):
                loading = root[i, k] if rank < 0 else 0.0
                for p in range(0 if rank < 0 else i + 1):
                    loading += root[i, p] * basis[k, p]
                loadings[case, i, k] = loading
                variance -= loading * loading
            is_settled = singles[case, places[case, i]] != 0 or variance < 0
            rest[case, i] = 0.0 if is_settled else math.sqrt(variance)


@subroutine
def _fold(lines: np.ndarray, m: int) -> float:
    """Rotate the last line into the first `m`, and give what is left of its constant."""
    last = len(lines) - 1
    for i in range(m - 1, -1, -1):
        if lines[last, i] != 0:
            length = math.hypot(lines[i, i], lines[last, i])
            cos, sin = lines[i, i] / length, lines[last, i] / length
            for p in range(-1, i + 1):
                old, new = lines[i, p], lines[last, p]
                lines[i, p], lines[last, p] = cos * old + sin * new, cos * new - sin * old
    return lines[last, last]


@subroutine
def _solve(lines: np.ndarray, m: int, root: np.ndarray, moves: np.ndarray) -> float:
    """Fill in the inverse and the moves that zero the residuals; give the log-determinant."""
    log_determinant = 0.0
    for i in range(m):
        log_determinant += math.log(lines[i, i])
        for q in range(m):
            root[i, q] = 0.0
        root[i, i], moves[i] = 1 / lines[i, i], -lines[i, -1] / lines[i, i]
        for p in range(i):
            share = lines[i, p] / lines[i, i]
            if share != 0:
                moves[i] -= share * moves[p]
                for q in range(p + 1):
                    root[i, q] -= share * root[p, q]
    return log_determinant


@subroutine
def _span(
    root: np.ndarray,
    m: int,
    places: np.ndarray,
    singles: np.ndarray,
    sums: np.ndarray,
    used: np.ndarray,
    basis: np.ndarray,
) -> int:
    """Find an orthonormal basis of the directions, and give its size; negated for the identity."""
    n_needed = 0
    for i in range(m):
        n_needed += singles[places[i]] == NEEDED
    if n_needed == m:
        return -m
    rank = np.int64(0)
    for step in range(2 * m + len(sums)):
        i, line = step if step < m else step - m - len(sums), step - m
        is_sum = 0 <= line < len(sums)
        wanted = used[line] if is_sum else singles[places[i]] == (BOUNDED if step < m else NEEDED)
        if not wanted or rank == m:
            continue
        for p in range(m):
            basis[rank, p] = 0.0 if is_sum else root[i, p]
        for i in range(m if is_sum else 0):
            for p in range(i + 1):
                basis[rank, p] += sums[line, places[i]] * root[i, p]
        rank += _orthonormalise(basis, rank, m, 0.0 if step < m else NEW)
    return int(rank)


@subroutine
def _orthonormalise(basis: np.ndarray, rank: int, m: int, least: float) -> bool:
    """Free one vector of the earlier ones, and say whether enough of it is left."""
    before = after = 0.0
    for p in range(m):
        before += basis[rank, p] * basis[rank, p]
    for k in range(rank):
        overlap = 0.0
        for p in range(m):
            overlap += basis[rank, p] * basis[k, p]
        for p in range(m):
            basis[rank, p] -= overlap * basis[k, p]
    for p in range(m):
        after += basis[rank, p] * basis[rank, p]
    if after <= least * least * before:
        return False
    for p in range(m):
        basis[rank, p] /= math.sqrt(after)
    return True
