"""The order in which factors are multiplied, found from their scopes alone.

Greedy elimination gives a first binary tree. Simulated annealing on its rotations then
lowers the cost, with effort in proportion to that cost and a fixed seed.
"""

import heapq
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from skbk._compiler.annealing import anneal, step_cost
from skbk._compiler.plan import too_large
from skbk._compiler.structure import Name

_HUB = 64
_MAX_MOVES = 20_000_000
_SWEEPS = 1000


class Tree(NamedTuple):
    """Products in running order. Nodes are numbered from the given factors on.

    Attributes
    ----------
    joins : list of (int, int, frozenset)
        The two nodes that each further node multiplies, and the variables that it keeps.
    cost : float
        The estimated products for each row, were no entry zero.
    widest : frozenset
        The variables of the largest product.
    """

    joins: list[tuple[int, int, frozenset[Name]]]
    cost: float
    widest: frozenset[Name]


class _MaskTree(NamedTuple):
    """A tree whose scopes are bit masks."""

    children: list[tuple[int, int]]
    masks: list[int]
    per_row: list[bool]
    cost: float


def find_tree(
    scopes: Sequence[Sequence[Name]],
    per_row: Sequence[bool],
    sizes: dict[Name, int],
    keep: Sequence[Name],
    limit: float,
    quick: bool,
) -> Tree:
    """Plan the product of two or more factors, summed over all variables but `keep`.

    Raises TooLargeError as soon as it is plain that a step would pass `limit` products.
    """
    names = list(sizes)
    number = {name: bit for bit, name in enumerate(names)}
    masks = [sum(1 << number[name] for name in scope) for scope in scopes]
    kept = sum(1 << number[name] for name in keep)
    weights = [math.log2(size) for size in sizes.values()]

    order, blocked = _elimination_order(masks, weights, kept, math.log2(limit), None)
    if blocked:
        size = f"a step of about 2^{_weight(blocked, weights):.0f} products"
        raise too_large(size, (names[bit] for bit in _bits(blocked)))
    drafts = [_eliminate(masks, list(per_row), weights, kept, order)]
    if quick:
        return _schedule(drafts[0], names, weights)
    moves = min(max(4 * drafts[0].cost, 100 * len(masks)), _MAX_MOVES)
    rng = np.random.default_rng(0)
    for _ in range(min(int(moves / (_SWEEPS * len(masks))), 16)):
        order, blocked = _elimination_order(masks, weights, kept, math.log2(limit), rng)
        if not blocked:
            drafts.append(_eliminate(masks, list(per_row), weights, kept, order))
    drafts = sorted(drafts, key=lambda draft: draft.cost)[: (len(drafts) + 1) // 2]
    sweeps = int(moves / (len(drafts) * len(masks))) + 1
    improved = [_improve(draft, sizes, sweeps, seed) for seed, draft in enumerate(drafts)]
    return _schedule(min(improved, key=lambda draft: draft.cost), names, weights)


def _bits(mask: int) -> Iterator[int]:
    while mask:
        bit = mask.bit_length() - 1
        yield bit
        mask ^= 1 << bit


def _weight(mask: int, weights: list[float]) -> float:
    return sum(weights[bit] for bit in _bits(mask))


def _elimination_order(
    masks: list[int], weights: list[float], kept: int, limit: float, rng: np.random.Generator | None
) -> tuple[list[int], int]:
    """Order variables by least fill, then least weight, with noise if `rng` is given.

    Also returns the cluster that passed `limit` and ended the search, or 0.
    """
    around = [0] * len(weights)
    for mask in masks:
        for bit in _bits(mask):
            around[bit] |= mask
    noise = np.ones(len(weights)) if rng is None else rng.uniform(1, 1.5, len(weights))
    size_matters = 0.01 if rng is None else rng.choice([0.01, 0.3, 3])

    def score(bit: int) -> float:
        cluster = around[bit]
        if cluster.bit_count() > _HUB:
            return 1e9 + cluster.bit_count()
        fill = sum((cluster & ~around[b]).bit_count() * weights[b] for b in _bits(cluster))
        return float(noise[bit] * (fill + size_matters * _weight(cluster, weights)))

    scores = {bit: score(bit) for bit in range(len(weights)) if not kept >> bit & 1}
    queue = [(value, bit) for bit, value in scores.items()]
    heapq.heapify(queue)
    order: list[int] = []
    while queue:
        value, bit = heapq.heappop(queue)
        if scores.get(bit) != value:
            continue
        if _weight(around[bit], weights) > limit:
            return order, around[bit]
        del scores[bit]
        order.append(bit)
        neighbours = around[bit] ^ 1 << bit
        for other in _bits(neighbours):
            around[other] = (around[other] | neighbours) ^ 1 << bit
        for other in _bits(neighbours & ~kept):
            scores[other] = score(other)
            heapq.heappush(queue, (scores[other], other))
    return order, 0


def _eliminate(
    masks: list[int], per_row: list[bool], weights: list[float], kept: int, order: list[int]
) -> _MaskTree:
    """Multiply each variable's factors in pairs, static and small ones first."""
    masks, children, cost = list(masks), [], 0.0
    holders: list[set[int]] = [set() for _ in weights]
    for node, mask in enumerate(masks):
        for bit in _bits(mask):
            holders[bit].add(node)
    waiting = set(range(len(masks)))
    for nodes in (*(holders[bit] for bit in order), waiting):
        queue = sorted((_weight(masks[node], weights), per_row[node], node) for node in nodes)
        while len(queue) > 1:
            a, b, node = heapq.heappop(queue)[2], heapq.heappop(queue)[2], len(masks)
            mask = union = masks[a] | masks[b]
            for bit in _bits(union):
                holders[bit].difference_update((a, b))
                if holders[bit] or kept >> bit & 1:
                    holders[bit].add(node)
                else:
                    mask ^= 1 << bit
            waiting.symmetric_difference_update((a, b, node))
            children.append((a, b))
            masks.append(mask)
            per_row.append(per_row[a] or per_row[b])
            weight = _weight(mask, weights)
            cost += step_cost(2 ** _weight(union, weights), 2**weight, per_row[node])
            heapq.heappush(queue, (weight, per_row[node], node))
    return _MaskTree(children, masks, per_row, cost)


def _improve(draft: _MaskTree, sizes: dict[Name, int], sweeps: int, seed: int) -> _MaskTree:
    n_bytes = 8 * (len(sizes) // 64 + 1)
    packed = bytearray(b"".join(mask.to_bytes(n_bytes, "little") for mask in draft.masks))
    words = np.frombuffer(packed, dtype=np.uint64).reshape(len(draft.masks), -1)
    children, per_row = np.array(draft.children), np.array(draft.per_row)
    counts = np.array([*sizes.values()], dtype=float)
    cost = anneal(children, words, per_row, counts, sweeps, seed)
    if cost >= draft.cost:
        return draft
    masks = [int.from_bytes(row.tobytes(), "little") for row in words]
    return _MaskTree([(a, b) for a, b in children.tolist()], masks, per_row.tolist(), cost)


def _schedule(draft: _MaskTree, names: list[Name], weights: list[float]) -> Tree:
    """Run the tree depth first, so that a result is used while it is still in the cache."""
    n_given = len(draft.children) + 1
    visited, pending = [], [len(draft.masks) - 1]
    while pending:
        if (node := pending.pop()) >= n_given:
            visited.append(node)
            children = draft.children[node - n_given]
            pending += sorted(children, key=lambda child: _weight(draft.masks[child], weights))
    renamed = {node: node for node in range(n_given)}
    joins, unions = [], []
    for node in reversed(visited):
        a, b = draft.children[node - n_given]
        renamed[node] = len(renamed)
        joins.append(
            (renamed[a], renamed[b], frozenset(names[i] for i in _bits(draft.masks[node])))
        )
        unions.append(draft.masks[a] | draft.masks[b])
    widest = max(unions, key=lambda union: _weight(union, weights))
    return Tree(joins, draft.cost, frozenset(names[bit] for bit in _bits(widest)))
