"""Simulation-based calibration of the draws, for every kind of knowledge (Talts et al., 2018).

A truth is drawn from the prior and a few rows from the truth. If the draws follow the posterior,
the truth's rank among them is uniform. One fit holds many independent variables, each with a truth
of its own. The priors are written out here a second time, and share only constants with skbk.

    python -m benchmarks.calibration [--fits 10] [CASE ...]
"""

import argparse
import itertools
from collections.abc import Callable
from typing import Any, NamedTuple

import autograd.numpy as anp
import numpy as np
import pandas as pd
from numpy.random import Generator
from scipy import stats
from scipy.special import expit, logit, logsumexp, softmax

from skbk import (
    ACClassifier,
    Additive,
    Entries,
    Gaussian,
    Knowledge,
    Logistic,
    Monotone,
    Network,
    Node,
    NoisyMAX,
    NoisyOR,
    Table,
)
from skbk._network import Family
from skbk._network.kinds.effects import SCALE_SPREAD
from skbk._network.kinds.envelope import DECAY, LEVEL, NOISE, SOFTNESS, TAILS, TREND
from skbk._network.kinds.group import WEIGHT_SPREAD
from skbk._network.kinds.linear import _FREE_SPREAD, _SIGNED_SPREAD
from skbk._network.kinds.regression import _GAP_SPREAD, _INTERCEPT_SPREAD
from skbk._network.kinds.shapes import SPREADS

ALPHA, STRENGTH = 0.5, 10.0
#: The numbers of states of the parents, a and b.
SIZES = (3, 2)
N_DRAWS, N_BINS = 99, 10
GIVEN = np.array([[0.7, 0.2, 0.1], [0.1, 0.2, 0.7]])


class Case(NamedTuple):
    """Knowledge about a child of a and b, and a draw from its prior.

    That is a table, or for a continuous child a mean and an sd in place of each row.
    """

    knowledge: Knowledge
    states: Any
    truth: Callable[[Generator], np.ndarray]


class Lopsided(Knowledge):
    """A user's kind: b makes the second state as much likelier as its absence makes the first."""

    def n_weights(self, family: Family) -> int:
        return 1

    def table(self, weights: Any, family: Family) -> Any:
        return np.ones(family.shape) / (1 + anp.exp(weights[0] * (1 - 2 * np.eye(2))))


def _lopsided(rng: Generator) -> np.ndarray:
    grid = np.linspace(-15, 15, 30_001)
    density = stats.norm.pdf(grid, 0, WEIGHT_SPREAD) * (expit(grid) * expit(-grid)) ** (6 * ALPHA)
    p = expit(rng.choice(grid, p=density / density.sum()))
    return np.tile([[p, 1 - p], [1 - p, p]], (3, 1, 1))


def _until(draw: Callable[[], np.ndarray], accept: Callable[[np.ndarray], Any]) -> np.ndarray:
    while not accept(value := draw()):
        pass
    return value


def _zeros(rng: Generator) -> np.ndarray:
    shares = rng.gamma(ALPHA, size=(*SIZES, 3))
    shares[0, :, 2] = 0
    return shares / shares.sum(axis=-1, keepdims=True)


def _given(rng: Generator) -> np.ndarray:
    return np.array([[rng.dirichlet(STRENGTH * row) for row in GIVEN] for _ in range(3)])


ENTRIES = Entries(
    fixed={(0, 1): {0: 0.6}},
    prior={(1, 0): {0: 0.2}, (1, 1): [0.2, 0.3, 0.5], (2, 1): [0.2, 0.3, 0.5]},
    low={(2, 1): {0: 0.15}},
    high={(2, 0): {2: 0.4}, (2, 1): {2: 0.6}},
)


def _entries(rng: Generator) -> np.ndarray:
    guess, counts = rng.beta(0.2 * STRENGTH, 0.8 * STRENGTH), STRENGTH * np.array([0.2, 0.3, 0.5])
    # The unknown entries of a bounded row share their counts in proportion to their ranges.
    ranges = np.array([1, 1, 0.4])
    rows = [
        rng.dirichlet([ALPHA] * 3),
        [0.6, *0.4 * rng.dirichlet([ALPHA] * 2)],
        [guess, *(1 - guess) * rng.dirichlet([ALPHA] * 2)],
        rng.dirichlet(counts),
        _until(lambda: rng.dirichlet(3 * ALPHA * ranges / ranges.sum()), lambda p: p[2] < 0.4),
        _until(lambda: rng.dirichlet(counts), lambda p: p[0] > 0.15 and p[2] < 0.6),
    ]
    return np.reshape(rows, (*SIZES, 3))


def _monotone(rng: Generator) -> np.ndarray:
    """Draw a table of three states that rises with a, and is free in b."""
    cells, free = list(np.ndindex(*SIZES, 2)), np.zeros((*SIZES, 2))
    for waves in cells:
        amplitude = LEVEL * np.prod([DECAY / wave for wave in waves if wave])
        size = np.hypot(amplitude * len(cells) ** 0.5, NOISE)
        size *= rng.standard_t(2 * TAILS - 1) * (TAILS / (2 * TAILS - 1) / ALPHA) ** 0.5
        lines = [np.cos(np.pi * w * (np.arange(n) + 0.5) / n) for w, n in zip(waves, free.shape)]
        pattern = np.einsum("i,j,k", *lines)
        free += size * pattern / np.linalg.norm(pattern)
    free += logit([1 / 3, 2 / 3]) + TREND * np.array([0.5, 0, -0.5])[:, None, None]
    ordered = np.empty_like(free)
    for a, b, k in cells:
        lower, higher = free[a:, b, : k + 1] / SOFTNESS, free[: a + 1, b, k:] / SOFTNESS
        ordered[a, b, k] = SOFTNESS * (logsumexp(lower) - logsumexp(-higher)) / 2
    return np.diff(expit(ordered), prepend=0, append=1)


def _given_monotone(rng: Generator) -> np.ndarray:
    return _until(lambda: _given(rng), lambda t: (np.diff(t.cumsum(axis=-1), axis=1) < 1e-9).all())


def _gate(rng: Generator, leak: np.ndarray, of_b: np.ndarray) -> np.ndarray:
    """Enumerate the highest of three levels, of which those that a causes are unknown."""
    n = len(leak)
    by_a, by_b = [np.eye(n)[0], *rng.dirichlet([ALPHA] * n, size=2)], [np.eye(n)[0], of_b]
    table = np.zeros((*SIZES, n))
    for a, b, *levels in itertools.product(*map(range, (*SIZES, n, n, n))):
        table[a, b, max(levels)] += leak[levels[0]] * by_a[a][levels[1]] * by_b[b][levels[2]]
    return table


def _noisy_or(rng: Generator) -> np.ndarray:
    return _gate(rng, *(rng.dirichlet(STRENGTH * np.array([1 - p, p])) for p in (0.2, 0.6)))


def _noisy_max(rng: Generator) -> np.ndarray:
    return _gate(rng, GIVEN[0], rng.dirichlet([ALPHA] * 3))


def _gaussian(rng: Generator) -> np.ndarray:
    sd = 2 * (STRENGTH / rng.chisquare(STRENGTH, size=SIZES)) ** 0.5
    return np.stack([rng.normal(5, sd / STRENGTH**0.5), sd], axis=-1)


def _log_odds(rng: Generator, signed: bool, width: int = 1) -> np.ndarray:
    """Draw a level, and an effect of each parent that is 0 on average over its states."""
    unit = (2 * ALPHA) ** -0.5
    scale = unit * np.exp(rng.normal(0, SCALE_SPREAD)) / len(SIZES) ** 0.5
    effects = []
    for size in SIZES:
        if signed:
            rise = 2 * abs(rng.normal(0, scale * _SIGNED_SPREAD))
            effect = rise * np.cumsum([0, *softmax(rng.normal(size=size - 1))])[:, None]
        else:
            effect = rng.normal(0, 2**0.5 * scale * _FREE_SPREAD, (size, width))
        effects.append(effect - effect.mean(axis=0))
    return rng.normal(0, unit * _INTERCEPT_SPREAD, width) + effects[0][:, None] + effects[1]


def _ordinal(log_odds: np.ndarray) -> np.ndarray:
    return -np.diff(expit(log_odds), prepend=1, append=0)


def _three_levels(rng: Generator) -> np.ndarray:
    even, spread = 2 * logit(2 / 3), _GAP_SPREAD * (2 * ALPHA) ** -0.5
    gap = _until(lambda: rng.normal(even, spread, 1), lambda gap: gap > 0)
    return _ordinal(_log_odds(rng, signed=True) + gap * [0.5, -0.5])


def _additive(rng: Generator) -> np.ndarray:
    """Draw levels of a that sum to 0, and an effect of b that rises."""
    unit = (2 * ALPHA) ** -0.5
    scale = unit * np.exp(rng.normal(0, SCALE_SPREAD)) / len(SIZES) ** 0.5
    levels = rng.normal(0, scale * SPREADS["level"] * (3 / 2) ** 0.5, (3, 1, 1))
    rise = abs(rng.normal(0, scale * SPREADS["claimed"])) * np.array([[-1], [1]])
    return _ordinal(rng.normal(0, unit * _INTERCEPT_SPREAD) + levels - levels.mean() + rise)


_SIGNED = Logistic(increasing=["a", "b"])
CASES = {
    "table with zeros": Case(Table(possible=lambda y, a, b: a > 0 or y < 2), range(3), _zeros),
    "given table": Case(Table([GIVEN] * 3), range(3), _given),
    "entries": Case(ENTRIES, range(3), _entries),
    "monotone": Case(Monotone("a"), range(3), _monotone),
    "given monotone": Case(Monotone("b", prior=[GIVEN] * 3), range(3), _given_monotone),
    "noisy-or": Case(NoisyOR({"b": 0.6}, leak=0.2), range(2), _noisy_or),
    "noisy-max": Case(NoisyMAX(leak=GIVEN[0], fix_given=True), range(3), _noisy_max),
    "gaussian": Case(Gaussian(5, 2), float, _gaussian),
    "free logistic": Case(Logistic(), range(2), lambda rng: _ordinal(_log_odds(rng, False))),
    "signed logistic": Case(_SIGNED, range(2), lambda rng: _ordinal(_log_odds(rng, True))),
    "ordinal": Case(_SIGNED, range(3), _three_levels),
    "multinomial": Case(Logistic(), range(3), lambda rng: softmax(_log_odds(rng, False, 3), -1)),
    "additive": Case(Additive("b"), range(2), _additive),
    "user's kind": Case(Lopsided(), range(2), _lopsided),
}


def ranks(case: Case, rng: Generator, n_variables: int, n_rows: int, gaps: float = 0) -> np.ndarray:
    """Fit once, and give each variable a rank for each number that varies and for its likelihood.

    A share `gaps` of the cells of b is empty.
    """
    a, b = (rng.permutation(n_rows) % size for size in SIZES)
    truths, columns = {f"y{i}": case.truth(rng) for i in range(n_variables)}, {}
    for name, truth in truths.items():
        if case.states is float:
            columns[name] = rng.normal(*truth[a, b].T)
        else:
            columns[name] = (truth[a, b].cumsum(axis=1)[:, :-1] < rng.random((n_rows, 1))).sum(1)
    roots = [Node(name, range(n), (), [1 / n] * n, fixed=True) for name, n in zip("ab", SIZES)]
    children = [Node(name, case.states, ["a", "b"], case.knowledge) for name in truths]
    classifier = ACClassifier(
        Network([*roots, *children]),
        "a",
        prior_strength=STRENGTH,
        alpha=ALPHA,
        generative_weight=1.0,
        sharpness=1.0,
        n_draws=N_DRAWS,
        random_state=int(rng.integers(2**31)),
    )
    classifier.fit(
        pd.DataFrame({"b": np.where(rng.random(n_rows) < gaps, np.nan, b), **columns}), a
    )

    def numbers(network: Network, name: str) -> np.ndarray:
        if case.states is not float:
            return network.table(name)
        knowledge: Any = network[name].knowledge
        return np.stack([knowledge.mean, knowledge.sd], axis=-1)

    networks, found = [classifier.model_.drawn(i).network for i in range(N_DRAWS)], []
    for name, truth in truths.items():
        tables = np.array([truth, *(numbers(network, name) for network in networks)])
        if case.states is float:
            fits = stats.norm.logpdf(columns[name], tables[:, a, b, 0], tables[:, a, b, 1])
        else:
            fits = np.log(tables[:, a, b, columns[name]])
        found.append(np.column_stack([tables.reshape(len(tables), -1), fits.sum(axis=1)]))
    # Probabilities too small to be told apart tie, and ties fall at random.
    quantities = np.round(found, 13)
    quantities = quantities[..., np.ptp(quantities, axis=(0, 1)) > 1e-9]
    below, ties = (test(quantities[:, 1:], quantities[:, :1]) for test in (np.less, np.equal))
    return below.sum(axis=1) + rng.integers(ties.sum(axis=1) + 1)


def p_value(ranks: np.ndarray) -> float:
    """Test the mean and the spread of each column of ranks, with Bonferroni's correction."""
    scores = stats.norm.ppf((np.arange(N_DRAWS + 1) + 0.5) / (N_DRAWS + 1))
    sizes = [stats.zscore(moment)[ranks].sum(axis=0) for moment in (scores, np.abs(scores))]
    return min(1.0, np.size(sizes) * 2 * stats.norm.sf(np.abs(sizes).max() / len(ranks) ** 0.5))


def main() -> None:
    parser = argparse.ArgumentParser(description="Calibrate the draws of each kind of knowledge.")
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"some of {list(CASES)}")
    parser.add_argument("--fits", type=int, default=10, help="for each case and setting")
    parser.add_argument("--variables", type=int, default=50, help="in each fit")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    print("| Kind | Rows | Empty parent cells | Held by 90% intervals | p | Ranks by tenth, % |")
    print("|---|---|---|---|---|---|")
    for name, (n_rows, gaps) in itertools.product(options.cases or CASES, [(12, 0), (100, 0.2)]):
        rng = np.random.default_rng(options.seed)
        fits = [
            ranks(CASES[name], rng, options.variables, n_rows, gaps) for _ in range(options.fits)
        ]
        shares = (np.vstack(fits) + 0.5) / (N_DRAWS + 1)
        bins = np.histogram(shares, N_BINS, (0, 1))[0] / shares.size
        print(
            f"| {name} | {n_rows} | {gaps:.0%} | {np.mean(abs(shares - 0.5) < 0.45):.1%} "
            f"| {p_value(np.vstack(fits)):.2g} | {' '.join(f'{100 * s:.0f}' for s in bins)} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
