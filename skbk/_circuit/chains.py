"""Forward, backward and best-path passes along sequences.

A *chain* is one sequence with one combination `c` of the static states. Step `t` has the factor
``emit[emits[t], c, j]`` over its own state, and after the first also ``move[moves[t], c, i, j]``
from the state before. Steps that are alike share a factor. Sequence `s` has the steps from
``bounds[s]`` up to ``bounds[s + 1]``.

The backward pass needs no emission: it shares out each state's posterior among the states before,
as they contributed to its prediction. The linear passes take each step for all of a sequence's
chains in turn, so that memory is read in order and no chain waits for its own last result.

They also take a vector of states at a time, from arrays that `with_slack` gave. Lanes beyond the
last state are masked, or multiplied by zero.
"""

import numpy as np

from skbk._base.jit import exact_kernel, kernel
from skbk._base.vectors import if_above, if_less, total
from skbk._circuit.states import LANES, WIDTH, exp, load, read, splat, store

#: In the linear passes, what is possible is never less than this, so that products keep it apart
#: from what is impossible.
FLOOR = 1e-150
#: The floor could have mattered if a prediction, or a step's total, is below these.
_LEAST_PREDICTED, _LEAST_TOTAL = 1e-100, 1e-30
#: Patterns go in blocks, so that each row of densities is read a few cache lines at a time.
_BLOCK = 32


@exact_kernel
def gather(
    values: np.ndarray,
    bases: np.ndarray,
    offsets: np.ndarray,
    floor: float,
    out: np.ndarray,
    shifts: np.ndarray,
) -> None:
    """Add up the logs of some pieces, less the greatest sum, which goes into `shifts`.

    Piece `q` adds ``values[bases[q, p] + offsets[q, c, j]]`` to ``out[p, c, j]``, unless its base
    is negative.
    """
    n_patterns, n_static, n_states = out.shape
    for first in range(0, n_patterns, _BLOCK):
        block = np.uint64(first), np.uint64(min(first + _BLOCK, n_patterns))
        for c in range(n_static):
            for p in range(*block):
                shifts[p, c] = -np.inf
            for j in range(n_states):
                for p in range(*block):
                    log = 0.0
                    for q in range(len(bases)):
                        if bases[q, p] >= 0:
                            log += read(values, bases[q, p] + offsets[q, c, j])
                    out[p, c, j] = log
                    shifts[p, c] = log if log > shifts[p, c] else shifts[p, c]
            for p in range(*block):
                shifts[p, c] = shifts[p, c] if shifts[p, c] > -np.inf else 0.0
            for j in range(n_states):
                for p in range(*block):
                    log = out[p, c, j] - shifts[p, c]
                    out[p, c, j] = floor if -np.inf < log < floor else log


@exact_kernel
def exponentiate(logs: np.ndarray) -> None:
    """Replace a flat array of logs by their powers, several times as fast as NumPy does."""
    for start in range(0, len(logs), WIDTH):
        powers = exp(load(logs, start))
        store(logs, start, if_less(load(LANES, 0), len(logs) - start, powers, 0.0))


@exact_kernel
def scatter(flows: np.ndarray, bases: np.ndarray, offsets: np.ndarray, out: np.ndarray) -> None:
    """Pass the gradient by the result of `gather` back to its values."""
    n_patterns, n_static, n_states = flows.shape
    for first in range(0, n_patterns, _BLOCK):
        block = np.uint64(first), np.uint64(min(first + _BLOCK, n_patterns))
        for q in range(len(bases)):
            for c in range(n_static):
                for j in range(n_states):
                    offset = offsets[q, c, j]
                    for p in range(*block):
                        if bases[q, p] >= 0:
                            at = np.uint64(bases[q, p] + offset)
                            out[at] = out[at] + flows[p, c, j]


@exact_kernel
def forward(
    bounds: np.ndarray,
    emits: np.ndarray,
    moves: np.ndarray,
    emit: np.ndarray,
    move: np.ndarray,
    emit_shifts: np.ndarray,
    move_shifts: np.ndarray,
    beliefs: np.ndarray,
    predicted: np.ndarray,
    scales: np.ndarray,
    products: np.ndarray,
    logs: np.ndarray,
) -> None:
    """Filter on probabilities. A chain's log-total is NaN if it has to run on logs instead.

    Beliefs are divided by their total only in the next step, which need not wait for it then. So
    `beliefs` and `predicted` have a factor in common, except for a sequence's last beliefs.
    """
    (n_static, n_states), lanes = emit.shape[1:], load(LANES, 0)
    for s in range(len(bounds) - 1):
        for c in range(n_static):
            logs[s, c], products[c], scales[c] = 0.0, 1.0, 1.0
        for t in range(bounds[s], bounds[s + 1]):
            is_later = t > bounds[s]
            for c in range(n_static):
                e, m = read(emits, t) * n_static + c, read(moves, t) * n_static + c
                now = (t * n_static + c) * n_states
                before, sums, doubts = now - n_static * n_states, splat(0.0), splat(0.0)
                for j in range(0, n_states, WIDTH):
                    mass = splat(0.0 if is_later else 1.0)
                    for i in range(n_states if is_later else 0):
                        row = load(move, (m * n_states + i) * n_states + j)
                        mass += read(beliefs, before + i) * row
                    mass = if_less(lanes, n_states - j, mass, 0.0)
                    store(predicted, now + j, mass)
                    mass = mass * scales[c]
                    doubts += if_less(mass, _LEAST_PREDICTED, mass, 0.0)
                    mass = mass * load(emit, e * n_states + j)
                    sums += mass
                    least = if_above(mass, 0.0, FLOOR, 0.0)
                    store(beliefs, now + j, if_above(mass, least, mass, least))
                whole, doubtful = total(sums), total(doubts) > 0
                if doubtful or not whole > _LEAST_TOTAL:
                    logs[s, c] += np.nan if doubtful or whole != 0 else -np.inf
                    whole = 1.0
                scales[c] = 1 / whole
                products[c] *= whole
                logs[s, c] += read(emit_shifts, e) + (read(move_shifts, m) if is_later else 0.0)
                if not FLOOR < products[c] < 1 / FLOOR:
                    logs[s, c], products[c] = logs[s, c] + np.log(products[c]), 1.0
        for c in range(n_static):
            logs[s, c] += np.log(products[c])
            for j in range(n_states):
                beliefs[bounds[s + 1] - 1, c, j] *= scales[c]


@exact_kernel
def backward(
    bounds: np.ndarray,
    emits: np.ndarray,
    moves: np.ndarray,
    move: np.ndarray,
    beliefs: np.ndarray,
    predicted: np.ndarray,
    weights: np.ndarray,
    shares: np.ndarray,
    ratios: np.ndarray,
    emitted: np.ndarray,
    moved: np.ndarray,
) -> None:
    """Add each chain's weight times its posteriors to the entries of the factors that it used.

    The last axes of `shares`, `ratios` and `moved` are `padded`, and `shares` begins as zeros.
    """
    (n_static, n_states), n_lanes = beliefs.shape[1:], len(ratios)
    for s in range(len(bounds) - 1):
        for c in range(n_static):
            for j in range(n_states):
                shares[c, j] = weights[s, c] * beliefs[bounds[s + 1] - 1, c, j]
        for t in range(bounds[s + 1] - 1, bounds[s] - 1, -1):
            for c in range(n_static):
                if weights[s, c] == 0:
                    continue
                e, m = np.uint64(read(emits, t)), (read(moves, t) * n_static + c) * n_states
                now = (t * n_static + c) * n_states
                for j in range(n_states):
                    emitted[e, c, j] += shares[c, j]
                for j in range(0, n_states, WIDTH):
                    mass = load(predicted, now + j)
                    inverse = 1.0 / if_above(mass, FLOOR, mass, FLOOR)
                    store(ratios, j, load(shares, c * n_lanes + j) * inverse)
                for i in range(n_states if t > bounds[s] else 0):
                    sums, belief = splat(0.0), read(beliefs, now - n_static * n_states + i)
                    for j in range(0, n_states, WIDTH):
                        share = belief * load(move, (m + i) * n_states + j) * load(ratios, j)
                        at = (m + i) * n_lanes + j
                        store(moved, at, load(moved, at) + share)
                        sums += share
                    shares[c, i] = total(sums)


@kernel
def log_forward(
    bounds: np.ndarray,
    emits: np.ndarray,
    moves: np.ndarray,
    emit: np.ndarray,
    move: np.ndarray,
    chosen: np.ndarray,
    maximize: bool,
    beliefs: np.ndarray,
    predicted: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Filter the `chosen` chains on logs, or with maxima for sums, noting each step's total."""
    n_static, n_states = emit.shape[1:]
    for s in range(len(bounds) - 1):
        for c in range(n_static):
            for t in range(bounds[s], bounds[s + 1] if chosen[s, c] else 0):
                best = -np.inf
                for j in range(n_states):
                    top = 0.0
                    if t > bounds[s]:
                        top = -np.inf
                        for i in range(n_states):
                            top = max(top, beliefs[t - 1, c, i] + move[moves[t], c, i, j])
                        if top > -np.inf and not maximize:
                            mass = 0.0
                            for i in range(n_states):
                                mass += np.exp(beliefs[t - 1, c, i] + move[moves[t], c, i, j] - top)
                            top += np.log(mass)
                    predicted[t, c, j] = top
                    beliefs[t, c, j] = top + emit[emits[t], c, j]
                    best = max(best, beliefs[t, c, j])
                if best > -np.inf:
                    mass = 0.0
                    for j in range(n_states):
                        mass += np.exp(beliefs[t, c, j] - best)
                    best += np.log(mass)
                    for j in range(n_states):
                        beliefs[t, c, j] -= best
                totals[t, c] = best


@kernel
def log_backward(
    bounds: np.ndarray,
    emits: np.ndarray,
    moves: np.ndarray,
    move: np.ndarray,
    beliefs: np.ndarray,
    predicted: np.ndarray,
    weights: np.ndarray,
    emitted: np.ndarray,
    moved: np.ndarray,
) -> None:
    """Do as `backward` does, after `log_forward`."""
    n_static, n_states = beliefs.shape[1:]
    shares, later = np.empty(n_states), np.empty(n_states)
    for s in range(len(bounds) - 1):
        for c in range(n_static):
            if weights[s, c] == 0:
                continue
            for j in range(n_states):
                shares[j] = weights[s, c] * np.exp(beliefs[bounds[s + 1] - 1, c, j])
            for t in range(bounds[s + 1] - 1, bounds[s] - 1, -1):
                for j in range(n_states):
                    emitted[emits[t], c, j] += shares[j]
                    later[j], shares[j] = shares[j], 0.0
                for j in range(n_states if t > bounds[s] else 0):
                    for i in range(n_states if later[j] != 0 else 0):
                        log = beliefs[t - 1, c, i] + move[moves[t], c, i, j] - predicted[t, c, j]
                        share = later[j] * np.exp(log)
                        moved[moves[t], c, i, j] += share
                        shares[i] += share


@kernel
def trace_back(
    bounds: np.ndarray,
    moves: np.ndarray,
    move: np.ndarray,
    beliefs: np.ndarray,
    static: np.ndarray,
    path: np.ndarray,
) -> None:
    """Follow the best path of one chain of each sequence, after `log_forward` has maximised."""
    for s in range(len(bounds) - 1):
        c, last = static[s], bounds[s + 1] - 1
        for t in range(last, bounds[s] - 1, -1):
            best, path[t] = -np.inf, 0
            for i in range(beliefs.shape[2]):
                log = beliefs[t, c, i] + (move[moves[t + 1], c, i, path[t + 1]] if t < last else 0)
                if log > best:
                    best, path[t] = log, i
