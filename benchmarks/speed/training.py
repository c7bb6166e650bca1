"""Whole fits, compilation included, and a race with pyAgrum's EM."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss

from benchmarks import peers
from benchmarks.public import leaf_rows, leaves
from benchmarks.speed.images import MODELS
from benchmarks.timing import isolated, peak_mb, show, timed
from skbk import ACClassifier
from tests.networks import public_network
from tests.oracle import ancestral, with_gaps


def warm_up():
    """Load the kernels, which a process does once."""
    network = public_network("asia")
    ACClassifier(network.forget(), "lung").fit(*leaf_rows(network, "lung", 50, 0))


def image_fit(target, size, knowledge):
    warm_up()
    network, make = MODELS[target]
    data = make(1000, size, random_state=0)
    seconds, fitted = timed(
        lambda: ACClassifier(network(size, knowledge), target, random_state=0).fit(*data)
    )
    return [1000, seconds, peak_mb(), 100 * fitted.score(*make(3000, size, random_state=1))]


def network_fit(name):
    warm_up()
    network = public_network(name)
    target = network.order[0]
    seconds, fitted = timed(ACClassifier(network, target).fit, *leaf_rows(network, target, 50, 0))
    accuracy = 100 * fitted.score(*leaf_rows(network, target, 200, 1))
    return [50, seconds, peak_mb(), accuracy]


def fits():
    cases = [("shape", 10), ("digit", 10), ("shape", 30), ("digit", 22), ("digit", 28)]
    rows = {f"{t}, {size}×{size}": isolated(image_fit, t, size, True) for t, size in cases}
    rows |= {f"{t}, 10×10, no knowledge": isolated(image_fit, t, 10, False) for t in MODELS}
    rows |= {
        f"{n}, tables as priors": isolated(network_fit, n, seconds=900) for n in ("munin1", "link")
    }
    show(["Model", "Rows", "Compile and fit, s", "Peak memory, MB", "Accuracy, %"], rows)


def em_race(n_rows, seed, target="HYPOVOLEMIA"):
    """Both learn every table of ALARM; a third of the inner variables are hidden."""
    import pyagrum

    warm_up()
    network = public_network("alarm")
    inner = [name for name in network.names if name not in (*leaves(network), target)]
    hidden = np.random.default_rng(seed).permutation(inner)[: len(inner) // 3]
    train, test = (ancestral(network, n, s) for n, s in ((n_rows, seed), (2000, 1000 + seed)))
    X, X_test = (with_gaps(d.drop(columns=[*hidden, target]), 0.2, seed) for d in (train, test))
    classifier = ACClassifier(network.forget(), target, random_state=seed)
    our_seconds, _ = timed(classifier.fit, X, train[target])
    our_loss = log_loss(test[target], classifier.predict_proba(X_test))

    codes = pd.DataFrame({n: X[n].cat.codes if n in X else -1 for n in network.names})
    codes[target] = train[target].cat.codes
    template = peers.pyagrum_model(network)
    with tempfile.TemporaryDirectory() as folder:
        codes.astype(str).replace("-1", "?").to_csv(path := Path(folder) / "rows.csv", index=False)
        learner = pyagrum.BNLearner(str(path), template, ["?"])
        pyagrum.initRandom(seed + 1)
        learner.useEM(1e-4)
        learner.useSmoothingPrior(0.5)
        their_seconds, model = timed(learner.learnParameters, template.dag())
    engine, found = pyagrum.LazyPropagation(model), []
    engine.addTarget(target)
    for row in peers.code_rows(X_test):
        engine.setEvidence(row)
        found.append(engine.posterior(target).toarray())
    their_loss = log_loss(test[target].cat.codes, found)
    return [our_seconds, their_seconds, their_seconds / our_seconds, our_loss, their_loss]


def against_em():
    cases = [(200, 0), (200, 1)]
    rows = {
        f"{n:,} rows, seed {seed}": isolated(em_race, n, seed, seconds=900) for n, seed in cases
    }
    show(["ALARM", "Fit, s", "EM, s", "× pyAgrum", "Log loss", "EM's log loss"], rows)
