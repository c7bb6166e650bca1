"""Forward, backward and best-path passes along sequences.

A *chain* is one sequence with one combination `c` of the static states. Step `t` has the factor
``emit[emits[t], c, j]`` over its own state, and after the first also ``move[moves[t], c, i, j]``
from the state before. Steps that are alike share a factor. Sequence `s` has the steps from
``bounds[s]`` up to ``bounds[s + 1]``.

The backward pass needs no emission: it shares out each state's posterior among the states before,
as they contributed to its prediction. The linear passes take each step for all of a sequence's
chains in turn, so that memory is read in order and no chain waits for its own last result.
"""

from typing import Any

import numpy as np
from numba import types

from skbk._base.jit import exact_kernel, intrinsic, kernel
from skbk._base.vectors import Vector, emit_exp, emit_load, emit_store

#: In the linear passes, what is possible is never less than this, so that products keep it apart
#: from what is impossible.
FLOOR = 1e-150
#: The floor could have mattered if a prediction, or a step's total, is below these.
_LEAST_PREDICTED, _LEAST_TOTAL = 1e-100, 1e-30
_WIDTH = 8


@kernel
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
    for p in range(n_patterns):
        for c in range(n_static):
            top = -np.inf
            for j in range(n_states):
                total = 0.0
                for q in range(len(bases)):
                    if bases[q, p] >= 0:
                        total += values[np.uint64(bases[q, p] + offsets[q, c, j])]
                out[p, c, j] = total
                top = max(top, total)
            shifts[p, c] = top = top if top > -np.inf else 0.0
            for j in range(n_states):
                log = out[p, c, j]
                out[p, c, j] = max(log - top, floor) if log > -np.inf else log


@intrinsic
def _exp_of_vector(typing: Any, array: Any, start: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        at = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        logs = emit_load(context, builder, at, array.dtype, Vector(array.dtype, _WIDTH))
        emit_store(builder, at, emit_exp(builder, logs))
        return context.get_dummy_value()

    return types.void(array, types.int64), emit


@exact_kernel
def exponentiate(logs: np.ndarray) -> None:
    """Replace a flat array of logs by their powers, several times as fast as NumPy does."""
    whole = len(logs) - len(logs) % _WIDTH
    for start in range(0, whole, _WIDTH):
        _exp_of_vector(logs, start)
    for at in range(whole, len(logs)):
        logs[at] = np.exp(logs[at])


@kernel
def scatter(flows: np.ndarray, bases: np.ndarray, offsets: np.ndarray, out: np.ndarray) -> None:
    """Pass the gradient by the result of `gather` back to its values."""
    n_patterns, n_static, n_states = flows.shape
    for q in range(len(bases)):
        for p in range(n_patterns):
            base = bases[q, p]
            for c in range(n_static if base >= 0 else 0):
                for j in range(n_states):
                    at = np.uint64(base + offsets[q, c, j])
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
    products: np.ndarray,
    logs: np.ndarray,
) -> None:
    """Filter on probabilities. A chain's log-total is NaN if it has to run on logs instead."""
    n_static, n_states = emit.shape[1:]
    for s in range(len(bounds) - 1):
        for c in range(n_static):
            logs[s, c], products[c] = 0.0, 1.0
        for t in range(bounds[s], bounds[s + 1]):
            e, m, is_later = np.uint64(emits[t]), np.uint64(moves[t]), t > bounds[s]
            now, before = np.uint64(t), np.uint64(t - 1)
            for c in range(n_static):
                total, doubtful = 0.0, False
                for j in range(n_states):
                    mass = 1.0
                    if is_later:
                        mass = 0.0
                        for i in range(n_states):
                            mass += beliefs[before, c, i] * move[m, c, i, j]
                    doubtful |= (mass > 0) & (mass < _LEAST_PREDICTED)
                    predicted[now, c, j] = mass
                    beliefs[now, c, j] = mass = mass * emit[e, c, j]
                    total += mass
                if doubtful or not total > _LEAST_TOTAL:
                    logs[s, c] += np.nan if doubtful or total != 0 else -np.inf
                    total = 1.0
                scale = 1 / total
                for j in range(n_states):
                    mass = beliefs[now, c, j]
                    beliefs[now, c, j] = max(mass * scale, FLOOR) if mass > 0 else 0.0
                products[c] *= total
                logs[s, c] += emit_shifts[e, c] + (move_shifts[m, c] if is_later else 0.0)
                if not FLOOR < products[c] < 1 / FLOOR:
                    logs[s, c], products[c] = logs[s, c] + np.log(products[c]), 1.0
        for c in range(n_static):
            logs[s, c] += np.log(products[c])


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
    """Add each chain's weight times its posteriors to the entries of the factors that it used."""
    n_static, n_states = shares.shape
    for s in range(len(bounds) - 1):
        for c in range(n_static):
            for j in range(n_states):
                shares[c, j] = weights[s, c] * beliefs[bounds[s + 1] - 1, c, j]
        for t in range(bounds[s + 1] - 1, bounds[s] - 1, -1):
            e, m, now = np.uint64(emits[t]), np.uint64(moves[t]), np.uint64(t)
            for c in range(n_static):
                if weights[s, c] == 0:
                    continue
                for j in range(n_states):
                    emitted[e, c, j] += shares[c, j]
                    ratios[j] = shares[c, j] / max(predicted[now, c, j], FLOOR)
                for i in range(n_states if t > bounds[s] else 0):
                    total, belief = 0.0, beliefs[np.uint64(t - 1), c, i]
                    for j in range(n_states):
                        share = belief * move[m, c, i, j] * ratios[j]
                        moved[m, c, i, j] += share
                        total += share
                    shares[c, i] = total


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
