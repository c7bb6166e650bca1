"""Learning scikit-learn's digits from the sums of pairs alone, beside other libraries.

    python -m benchmarks.digit_sums [pairs] [numbers] [circuits] [--repeats 3] [--first-seed 0]

"pairs" needs torch, and "circuits" also klaycircuits and deepproblog. Times are of the processor,
with one thread. PyTorch gets the same layers, and a fixed number of epochs with no held-out rows:
about the fewest that reached its best accuracy on other seeds.
"""

import argparse
import itertools
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.datasets import load_digits
from threadpoolctl import threadpool_limits

from benchmarks.store import markdown_table
from skbk import ACClassifier, DifferentiableCircuit, Knowledge, Logistic, Network, Neural, Node

IMAGES, DIGITS = load_digits(return_X_y=True)
N_TRAINING_IMAGES, N_TEST_ROWS = 1200, 3000
IMAGE = Neural(image_shape=(8, 8))
#: For each model: our kind, and PyTorch's epochs, first learning rate and weight decay.
MODELS = {
    "Convolutional": (IMAGE, 20, 0.01, 1e-4),
    "Dense": (Neural(), 10, 0.02, 1e-4),
    "Logistic": (Logistic(), 10, 0.02, 1e-3),
}


def split(seed: int, n_images: int) -> tuple[np.ndarray, np.ndarray]:
    """Give the images of each training row and of each test row. No image is in both."""
    rng = np.random.default_rng(seed)
    training, test = np.split(rng.permutation(len(DIGITS)), [N_TRAINING_IMAGES])
    return training.reshape(-1, n_images), rng.choice(test, (N_TEST_ROWS, n_images))


def pixels(rows: np.ndarray) -> np.ndarray:
    """Put each row's images side by side."""
    return IMAGES[rows].reshape(len(rows), -1)


def adder(n_digits: int, kind: Knowledge | None) -> Network:
    """Add two numbers as on paper, from the lowest digit on. Without a kind, leave out pixels."""
    nodes, inputs, carry = [], [], []
    for i in range(n_digits):
        for name in (f"a{i}", f"b{i}"):
            inputs += (own := [f"{name} pixel {j}" for j in range(64 if kind else 0)])
            nodes += [*(Node(pixel, float) for pixel in own), Node(name, range(10), own, kind)]
        parents = [f"a{i}", f"b{i}", *carry]
        if i == n_digits - 1:
            nodes.append(Node(f"sum{i}", range(19 + bool(i)), parents, lambda *d: sum(d)))
        else:
            nodes.append(Node(f"sum{i}", range(10), parents, lambda *d: sum(d) % 10))
            nodes.append(Node(f"carry{i}", [0, 1], parents, lambda *d: sum(d) // 10))
            carry = [f"carry{i}"]
    tie = [f"{side}{i}" for i in range(n_digits) for side in "ab"]
    return Network(nodes, inputs=inputs or None, ties=[tie])


def sum_digits(digits: np.ndarray) -> np.ndarray:
    """Give the values of `adder`'s sums, from those of a0, b0, a1, b1 and so on."""
    places = 10 ** np.arange(digits.shape[1] // 2)
    found = (digits @ places.repeat(2))[:, None] // places
    found[:, :-1] %= 10
    return found


def spent(call: Callable[..., Any], *arguments: Any) -> tuple[float, Any]:
    """Give the processor's seconds for one call, and its result."""
    start = time.process_time()
    result = call(*arguments)
    return time.process_time() - start, result


def ours(kind: Knowledge, n_digits: int, seed: int) -> tuple[float, float]:
    """Give the share of sums that are wholly right, and the seconds of the fit."""
    (training, test), targets = split(seed, 2 * n_digits), [f"sum{i}" for i in range(n_digits)]
    target = targets if n_digits > 1 else targets[0]
    classifier = ACClassifier(adder(n_digits, kind), target, random_state=seed)
    seconds, _ = spent(classifier.fit, pixels(training), sum_digits(DIGITS[training]).squeeze())
    return classifier.score(pixels(test), sum_digits(DIGITS[test]).squeeze()), seconds


def by_hand(model: str, n_epochs: int, rate: float, decay: float, seed: int) -> tuple[float, float]:
    """Train PyTorch written for this one problem; give its accuracy and seconds."""
    import torch
    from torch import nn

    torch.manual_seed(seed)
    training, test = split(seed, 2)
    if model == "Convolutional":
        stage = nn.Conv2d(1, 32, 3, padding=1), nn.MaxPool2d(2), nn.ReLU(), nn.Dropout(0.25)
        net = nn.Sequential(nn.Unflatten(1, (1, 8, 8)), *stage, nn.Flatten(), nn.Linear(512, 10))
    elif model == "Dense":
        # With sigmoids and the usual start, some seeds settle on a wrong reading of the digits.
        net = nn.Sequential(nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, 10))
        nn.init.zeros_(net[-1].weight), nn.init.zeros_(net[-1].bias)
    else:
        net = nn.Linear(64, 10)
        nn.init.zeros_(net.weight), nn.init.zeros_(net.bias)
    scaled = (IMAGES - IMAGES[training].mean(axis=(0, 1))) / IMAGES[training].std()
    X, X_test = (torch.tensor(scaled[rows], dtype=torch.float32) for rows in (training, test))
    y = torch.tensor(DIGITS[training].sum(axis=1))
    adds = torch.eye(19)[(torch.arange(10)[:, None] + torch.arange(10)).ravel()]

    def chances(pairs: Any) -> Any:
        a, b = net(pairs.reshape(-1, 64)).softmax(1).reshape(-1, 2, 10).unbind(1)
        return (a[:, :, None] * b[:, None]).flatten(1) @ adds

    def fit() -> None:
        optimiser = torch.optim.Adam(net.parameters(), rate, weight_decay=decay, fused=True)
        for epoch in range(n_epochs):
            optimiser.param_groups[0]["lr"] = rate * min(1, 2 - 2 * epoch / n_epochs)
            for rows in torch.randperm(len(y)).split(32):
                optimiser.zero_grad()
                nn.functional.nll_loss((chances(X[rows]) + 1e-12).log(), y[rows]).backward()
                optimiser.step()

    seconds, _ = spent(fit)
    net.eval()
    return np.mean(chances(X_test).argmax(1).numpy() == DIGITS[test].sum(axis=1)), seconds


def percent(shares: Any) -> str:
    """Write a mean and an sd, and the lowest."""
    shares = 100 * np.array(shares)
    return f"{shares.mean():.1f} ± {shares.std():.1f} ({shares.min():.1f})"


def pairs(seeds: range) -> None:
    """Compare each kind with PyTorch, after a run of each that loads its code."""
    lines = []
    for model, (kind, *settings) in MODELS.items():
        ours(kind, 1, seeds.stop), by_hand(model, 1, *settings[1:], 0)
        runs = [(*ours(kind, 1, s), *by_hand(model, *settings, s)) for s in seeds]
        right, seconds, peer_right, peer_seconds = np.transpose(runs)
        times = seconds.mean(), peer_seconds.mean(), seconds.mean() / peer_seconds.mean()
        lines.append([model, percent(right), percent(peer_right), *(f"{t:.2f}" for t in times)])
    header = ["Model", "Right, %", "PyTorch right, %", "Seconds", "PyTorch seconds", "Time ×"]
    print(markdown_table(header, lines), end="\n\n", flush=True)


def numbers(seeds: range) -> None:
    """Train on longer numbers, made of the same 1,200 images."""
    lines = []
    for n_digits in (1, 2, 3):
        right, seconds = zip(*(ours(IMAGE, n_digits, seed) for seed in seeds))
        sizes = N_TRAINING_IMAGES // (2 * n_digits), 2 * 10**n_digits - 1
        lines.append([n_digits, *sizes, percent(right), f"{np.mean(seconds):.1f}"])
    header = ["Digits", "Rows", "Possible sums", "Right, %", "Seconds"]
    print(markdown_table(header, [list(map(str, line)) for line in lines]), end="\n\n", flush=True)


def klay_module(n_digits: int) -> Any:
    """Compile, for each possible sum, a decision diagram over one-hot digits, and layer them."""
    import klay
    from pysdd.sdd import SddManager, Vtree

    n_variables = 20 * n_digits
    manager = SddManager.from_vtree(Vtree(n_variables, list(range(1, n_variables + 1)), "right"))
    sums = {0: manager.true()}
    for position in range(2 * n_digits):
        later: dict[int, Any] = {}
        for digit in range(10):
            only = manager.true()
            for other in range(10):
                only &= manager.literal((10 * position + other + 1) * (1 if other == digit else -1))
            for total, formula in sums.items():
                total += digit * 10 ** (position // 2)
                later[total] = later.get(total, manager.false()) | (formula & only)
        sums = later
    circuit = klay.Circuit()
    for total in sorted(sums):
        circuit.add_sdd(sums[total])
    # Plain probabilities are its quickest, and these are far from underflow.
    return circuit.to_torch_module(semiring="real", compile=False)


def deepproblog_loss(totals: list[int], logs: Any) -> Callable[[], Any]:
    """State the sum as DeepProbLog's own example does. Its exact engine caches each circuit."""
    import torch
    from deepproblog import engines, model, network, query
    from problog.logic import Constant, Term, list2term

    program = """
        nn(reader, [X], Y, [0,1,2,3,4,5,6,7,8,9]) :: digit(X, Y).
        number([], Sum, Sum).
        number([H|T], Before, Sum) :- digit(H, D), Next is D + 10 * Before, number(T, Next, Sum).
        add(X, Y, Z) :- number(X, 0, A), number(Y, 0, B), Z is A + B.
    """
    solver = model.Model(program, [network.Network(torch.exp, "reader", batching=True)], load=False)
    solver.set_engine(engines.ExactEngine(solver), cache=True)
    holes = [Term(f"p{i}") for i in range(logs.shape[1])]
    terms = list2term(holes[-2::-2]), list2term(holes[::-2])
    queries = [
        query.Query(
            Term("add", *terms, Constant(total)),
            {
                h: Term("tensor", Term("logs", *map(Constant, (row, i))))
                for i, h in enumerate(holes)
            },
        )
        for row, total in enumerate(totals)
    ]

    def loss() -> Any:
        cells = dict(zip(np.ndindex(logs.shape[:2]), logs.flatten(0, 1)))
        solver.add_tensor_source("logs", {tuple(map(Constant, k)): v for k, v in cells.items()})
        return sum(p.log() for found in solver.solve(queries) for p in found.result.values())

    return loss


def circuits(seeds: range) -> None:
    """Time the loss of a batch and its gradient by the digits' log-probabilities, in PyTorch."""
    import torch

    def compare(n_digits: int, n_rows: int) -> list[str]:
        digits = np.random.default_rng(seeds.start).integers(10, size=(n_rows, 2 * n_digits))
        X = {f"sum{i}": column for i, column in enumerate(sum_digits(digits).T)}
        totals = torch.tensor(digits @ (10 ** np.arange(n_digits)).repeat(2))
        logs = torch.randn(n_rows, 2 * n_digits, 10).log_softmax(2).requires_grad_()
        names = [f"{side}{i}" for i in range(n_digits) for side in "ab"]
        module = DifferentiableCircuit(adder(n_digits, None)).to_torch()
        layered = klay_module(n_digits)

        def by_skbk() -> Any:
            return module(X, log_likelihoods=dict(zip(names, logs.unbind(1)))).sum()

        def by_klay() -> Any:
            found = layered(logs.flatten(1).exp(), torch.ones(n_rows, 20 * n_digits))
            return found[torch.arange(n_rows), totals].log().sum()

        def gradient(loss: Callable[[], Any]) -> Any:
            return torch.autograd.grad(loss(), logs)[0]

        def ms(loss: Callable[[], Any], n_runs: int) -> float:
            torch.testing.assert_close(gradient(by_skbk), gradient(loss), atol=1e-3, rtol=0)
            return 1e3 * min(spent(gradient, loss)[0] for _ in range(n_runs))

        own, klay, problog = ms(by_skbk, 5 * len(seeds)), ms(by_klay, 5 * len(seeds)), np.nan
        # It takes one row at a time, so a larger batch would only take longer.
        if n_rows == 32:
            problog = ms(deepproblog_loss(totals.tolist(), logs), len(seeds))
        figures = own, klay, problog, klay / own, problog / own
        return [str(n_digits), str(n_rows), *(f"{x:.2f}" for x in figures)]

    lines = list(itertools.starmap(compare, itertools.product((1, 2), (32, 512))))
    header = ["Digits", "Rows", "ms", "KLay ms", "DeepProbLog ms", "KLay ×", "DeepProbLog ×"]
    print(markdown_table(header, lines), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["pairs", "numbers"])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.repeats)
    if set(options.parts) - {"numbers"}:
        import torch

        torch.set_num_threads(1)
    with threadpool_limits(1):
        for part in options.parts:
            {"pairs": pairs, "numbers": numbers, "circuits": circuits}[part](seeds)
