"""Time an epoch of the neural classifiers beside PyTorch and scikit-learn, on one core.

All sides train the same network on the same float32 rows, in batches of the same size, and none
validates. An epoch's time is that of a long fit less that of a short one, which takes out set-up
and compilation. A peer is credited with the fastest of its variants. Needs torch.
"""

import argparse
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import BernoulliRBM, MLPClassifier
from threadpoolctl import threadpool_limits
from torch import nn

from benchmarks.store import markdown_table
from benchmarks.timing import timed
from skbk import RelevanceDBNClassifier, SmallCNNClassifier
from skbk.datasets import make_digits

#: Trains for the given number of epochs.
Trainer = Callable[[int], object]
#: (columns, hidden layers, batch size): the three networks of the paper, and a wide one.
DBNS = [(2, (5, 5), 20), (2, (10, 10, 10), 50), (18, (50, 50, 50), 50), (784, (256, 256), 50)]


class Race(NamedTuple):
    task: str
    ours: Trainer
    peer: str
    variants: list[Trainer]


def train_cnn(images: np.ndarray, y: np.ndarray, n_epochs: int) -> None:
    SmallCNNClassifier(
        max_iter=n_epochs, n_iter_no_change=n_epochs, validation_fraction=None, random_state=0
    ).fit(images, y)


def train_torch(
    images: np.ndarray, y: np.ndarray, layout: torch.memory_format, n_epochs: int
) -> None:
    layers: list[nn.Module] = []
    side = images.shape[1]
    for n_channels, n_filters, kernel_size in (1, 8, 4), (8, 16, 3):
        layers += [
            nn.Conv2d(n_channels, n_filters, kernel_size, padding="same"),
            nn.BatchNorm2d(n_filters),
            # The ReLU commutes with the pooling, and is cheaper after it.
            nn.MaxPool2d(2, ceil_mode=True),
            nn.ReLU(inplace=True),
            nn.Dropout(0.2),
        ]
        side = (side + 1) // 2
    model = nn.Sequential(*layers, nn.Flatten(), nn.Linear(16 * side**2, 10))
    model.to(memory_format=layout)
    optimiser = torch.optim.Adam(model.parameters(), lr=0.01, fused=True)
    inputs, labels = torch.from_numpy(images[:, None]), torch.from_numpy(y)
    for _ in range(n_epochs):
        for rows in torch.randperm(len(y)).split(64):
            optimiser.zero_grad()
            logits = model(inputs[rows].contiguous(memory_format=layout))
            nn.functional.cross_entropy(logits, labels[rows]).backward()
            optimiser.step()


def dbn_races(n_rows: int, n_columns: int, hidden: tuple[int, ...], batch: int) -> Iterator[Race]:
    X = np.random.default_rng(0).random((n_rows, n_columns), np.float32)
    y = X[:, 0] > X[:, 1]
    shared = {"batch_size": batch, "random_state": 0}
    dbn = partial(RelevanceDBNClassifier, None, hidden, validation_fraction=None, **shared)
    mlp = partial(MLPClassifier, hidden, activation="logistic", **shared)

    def stack_rbms(n_epochs: int) -> None:
        units = X
        for size in hidden:
            units = BernoulliRBM(size, n_iter=n_epochs, **shared).fit_transform(units)

    sizes = f"{'-'.join(map(str, [n_columns, *hidden]))}, batches of {batch}"
    yield Race(
        f"Pretraining {sizes}",
        lambda n: dbn(pretrain_iter=n, max_iter=1).fit(X, y),
        "BernoulliRBM",
        [stack_rbms],
    )
    yield Race(
        f"Fine-tuning {sizes}",
        lambda n: dbn(pretrain_iter=0, max_iter=n, n_iter_no_change=n).fit(X, y),
        "MLPClassifier",
        [lambda n: mlp(max_iter=n, n_iter_no_change=n).fit(X, y)],
    )


def races(n_rows: int) -> Iterator[Race]:
    for side in 10, 28:
        X, y = make_digits(n_rows, side, random_state=0)
        images = X.reshape(-1, side, side).astype(np.float32)
        layouts = torch.contiguous_format, torch.channels_last
        variants: list[Trainer] = [partial(train_torch, images, y, layout) for layout in layouts]
        yield Race(f"CNN {side}×{side}", partial(train_cnn, images, y), "PyTorch", variants)
    for sizes in DBNS:
        yield from dbn_races(n_rows, *sizes)


def result_row(race: Race, n_epochs: int, repeats: int) -> list[str]:
    trainers = [race.ours, *race.variants]
    # The sides take turns, so a slow spell hits all; the best run of each is the least disturbed.
    runs = [
        [[timed(train, n)[0] for n in (1, 1 + n_epochs)] for train in trainers]
        for _ in range(repeats)
    ]
    ours, *variants = np.diff(np.min(runs, axis=0)).ravel() / n_epochs * 1000
    peer = min(variants)
    return [race.task, f"{ours:.2f}", race.peer, f"{peer:.2f}", f"{peer / ours:.1f}×"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.neural_speed", description=__doc__)
    parser.add_argument("--rows", type=int, default=3200)
    parser.add_argument("--epochs", type=int, default=5)
    parser.add_argument("--repeats", type=int, default=5, help="at least 2: the first compiles")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)
    warnings.filterwarnings("ignore", "Using padding='same'")
    torch.set_num_threads(1)
    with threadpool_limits(1):
        rows = [
            result_row(race, arguments.epochs, arguments.repeats) for race in races(arguments.rows)
        ]
    print(markdown_table(["Task", "skbk, ms", "Peer", "Peer, ms", "Speed-up"], rows))


if __name__ == "__main__":
    main()
