"""`predict_proba` beside pyAgrum, pgmpy and JAX: leaves as columns, 20% empty, a root as target.

JAX and skbk get the same array of integer codes, each in batches of the size that suits it best.
Against the others skbk reads a categorical data frame.
"""

import contextlib
import functools
import math
import warnings

import numpy as np
from matplotlib.figure import Figure
from tqdm import tqdm

from benchmarks import peers
from benchmarks.public import exact, leaf_rows
from benchmarks.store import RESULTS
from benchmarks.timing import best_time, isolated, peak_mb, ratio, rows_per_second, show, timed
from skbk import ACClassifier, Network, Node
from tests.engine.shapes import random_table
from tests.networks import PUBLIC, public_network

#: Generated networks: nodes, how far back a parent may lie, most states, share of zeros.
GENERATED = {
    "generated, narrow": (300, 6, 4, 0.0),
    "generated, wide": (80, 30, 3, 0.0),
    "generated, sparse": (120, 12, 6, 0.6),
}
PEERS = ("JAX", "pyAgrum", "pgmpy")
#: Beyond this many products, JAX is many times slower with its sums unrolled than with einsums.
MOST_UNROLLED = 500


def generated(n_nodes, reach, most_states, zeros):
    rng, nodes = np.random.default_rng(n_nodes), []
    for i in range(n_nodes):
        parents = [nodes[j] for j in rng.permutation(np.arange(i)[-reach:])[: rng.integers(1, 4)]]
        shape = (*(len(parent.states) for parent in parents), rng.integers(2, most_states + 1))
        states, table = [f"s{k}" for k in range(shape[-1])], random_table(rng, shape, zeros)
        nodes.append(Node(f"v{i}", states, [parent.name for parent in parents], table))
    return Network(nodes)


def task(name, n_rows):
    warnings.filterwarnings("ignore", "Column .* has gaps")
    network = generated(*GENERATED[name]) if name in GENERATED else public_network(name)
    target = network.order[0]
    X, y = leaf_rows(network, target, min(n_rows, 4096), 0)
    return network, target, X.iloc[np.arange(n_rows) % len(X)], y


def numbered(network):
    """Give the same network with positions for states."""
    return Network(node.replace(states=tuple(range(len(node.states)))) for node in network)


def first_rows(codes, n_rows):
    """Give a contiguous line of codes for each column, with -1 for a gap."""
    return codes.take(np.arange(n_rows), axis=1, mode="wrap")


def at_best_batch(answer, codes, n_rows):
    """Give the most rows a second, from `n_rows` up or down for as long as that clearly gains."""

    @functools.cache
    def speed(n):
        batch = first_rows(codes, n)
        with contextlib.suppress(RuntimeError):  # JAX ran out of memory.
            return n / best_time(answer, batch, budget=0.05)
        return 0.0

    best, start = speed(n_rows), n_rows
    for factor in (4, 1 / 4):
        n = start
        while 1 <= (n := int(n * factor)) <= 2**18 and (factor < 1 or n < best):
            gain, best = speed(n) > 1.1 * best, max(best, speed(n))
            if not gain:
                break
        if best > speed(start):
            break
    return best


def batch_for(n_products, work):
    return 4 ** int(np.clip(math.log(work / n_products, 4), 0, 8))


def ours(name):
    network, target, X, y = task(name, 2**18)
    exact(public_network("asia"), "lung", *leaf_rows(public_network("asia"), "lung", 9, 0))
    before = peak_mb()
    seconds, classifier = timed(lambda: exact(network, target, X, y, n_rows=32))
    speed = rows_per_second(lambda n: classifier.predict_proba(X[:n]), 32, len(X))
    figures = [classifier.plan_.n_products, seconds, peak_mb() - before, speed]

    X, states = X[:4096], network[target].states
    codes = np.array([X[column].cat.codes for column in X])
    by_codes = ACClassifier(
        numbered(network).fix(), target, features=list(X), handle_unknown="ignore"
    ).fit(codes.T[:32], [states.index(label) for label in y[:32]])
    expected = by_codes.predict_proba(codes.T[:32])
    order = [classifier.classes_.tolist().index(state) for state in states]
    np.testing.assert_allclose(classifier.predict_proba(X[:32])[:, order], expected, atol=1e-12)
    n_rows = max(batch_for(figures[0], 1e8), 32)
    figures.append(at_best_batch(lambda batch: by_codes.predict_proba(batch.T), codes, n_rows))
    return figures, (network, target, X, expected)


def checked(speed, found, expected):
    n_rows = min(len(found), len(expected))
    return speed if np.allclose(found[:n_rows], expected[:n_rows], atol=1e-7) else "differs"


def row_by_row(peer, options, network, target, X, expected):
    answer = peer(network, target, X[:1024], *options)
    speed = rows_per_second(answer, 2 if peer is peers.pgmpy_answers else 8, 1024)
    return checked(speed, answer(2), expected)


def jitted(n_products, unrolled, network, target, X, expected):
    answer = peers.jax_posterior(network, target, list(X), unrolled)
    codes, n_rows = np.array([X[column].cat.codes for column in X]), batch_for(n_products, 1e7)
    speed = at_best_batch(answer, codes, n_rows)
    return checked(speed, answer(first_rows(codes, n_rows)), expected)


def compare(name, chosen):
    if isinstance(result := isolated(ours, name), str):
        return [result] * (5 + len(chosen))
    (n_products, *_, from_frame, from_codes), case = result
    engines = ("LazyPropagation", "ShaferShenoyInference")
    forms = (False, True) if n_products <= MOST_UNROLLED else (False,)
    # Our speed, the seconds that the peer may take, and each way to set it up.
    races = {
        "JAX": (from_codes, 300, [(jitted, n_products, unrolled) for unrolled in forms]),
        "pyAgrum": (from_frame, 20, [(row_by_row, peers.pyagrum_answers, [e]) for e in engines]),
        "pgmpy": (from_frame, 20, [(row_by_row, peers.pgmpy_answers, [])]),
    }
    ratios = []
    for speed, seconds, setups in map(races.get, chosen):
        found = [isolated(*setup, *case, seconds=seconds) for setup in setups]
        ratios.append(
            ratio(speed, max((f for f in found if isinstance(f, float)), default=found[0]))
        )
    return result[0] + ratios


def report(names=None, chosen=PEERS):
    public = sorted(path.name.removesuffix(".bif.gz") for path in PUBLIC.glob("*.bif.gz"))
    rows = {name: compare(name, chosen) for name in tqdm(names or public, disable=None)}
    rows = dict(sorted(rows.items(), key=lambda row: (isinstance(row[1][0], str), row[1][0])))
    header = ["Network", "Products", "Compile, s", "Memory, MB", "Rows/s, frame", "Rows/s, codes"]
    show([*header, *(f"× {peer}" for peer in chosen)], rows)
    axes = Figure(figsize=(7, 1 + 0.25 * len(rows)), layout="constrained").subplots()
    for column, (peer, marker) in enumerate(zip(chosen, "so^"), 5):
        ratios = [
            row[column] if isinstance(row[column], float) else np.nan for row in rows.values()
        ]
        axes.plot(ratios, list(rows), marker, label=peer)
    axes.axvline(1, color="grey")
    axes.set(xscale="log", xlabel="how many times as fast skbk is, on one core")
    axes.invert_yaxis()
    axes.legend()
    RESULTS.mkdir(exist_ok=True)
    axes.figure.savefig(RESULTS / "speed.png", dpi=120)
