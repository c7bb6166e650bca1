"""What a fit remembers of many leaves with gaps, against a count over their filled cells."""

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose

from skbk import ACClassifier, Network, Node, inspection
from skbk._training.likelihood import CircuitTerm
from tests.training.test_constants import calls


def test_only_the_filled_cells_of_many_leaves_are_remembered(monkeypatch):
    rng, names = np.random.default_rng(0), [f"x{i}" for i in range(210)]
    hidden = [Node(f"h{j}", [0, 1], ["y"], [[0.8, 0.2], [0.3, 0.7]]) for j in range(42)]
    table = [[0.7, 0.3], [0.2, 0.8]]
    leaves = [Node(name, [0, 1], [f"h{i // 5}"], table) for i, name in enumerate(names)]
    network = Network([Node("y", [0, 1]), *hidden, *leaves])
    X = pd.DataFrame(rng.integers(2, size=(20, 210)), columns=names)
    X, y = X.mask((np.arange(20)[:, None] + np.arange(210)) % 4 == 0), np.arange(20) % 2
    passes = calls(monkeypatch, CircuitTerm, "_run")
    classifier = ACClassifier(network, "y", generative_weight=1, n_draws=0, n_init=1).fit(X, y)
    assert len(passes) < len(leaves)
    for name, parent in ("x0", "h0"), ("x207", "h41"):
        shares = inspection.posterior(classifier.network_, X.assign(y=y), parent).to_numpy()
        expected = shares.T @ (X[[name]].to_numpy() == [0, 1])
        assert_allclose(classifier.model_.memory[name]["counts"], expected.ravel(), atol=1e-6)
