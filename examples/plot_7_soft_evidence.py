"""
Another classifier's output as soft evidence
============================================

A part is stamped with a digit that says which line made it, and we want to know whether it is
faulty. An image classifier reads the stamp, with some doubt. Its probabilities enter the network as
they are, where its best guess would throw that doubt away.

The stamps are scikit-learn's copy of the UCI optical digits (Alpaydin and Kaynak).
"""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict, cross_val_score

from skbk import ACClassifier, Network, Node
from skbk.metrics import log_loss_scorer

rng = np.random.default_rng(0)
images, line = load_digits(return_X_y=True)
smudged = images / 16 + rng.normal(0, 0.6, images.shape)
reading = cross_val_predict(LogisticRegression(C=0.1), smudged, line, method="predict_proba")

fault_rate = np.where(np.isin(np.arange(10), [3, 5, 8]), 0.7, 0.03)
faulty = rng.random(len(line)) < fault_rate[line]
rattles = rng.random(len(line)) < np.where(faulty, 0.6, 0.2)

network = Network(
    [
        Node("line", range(10), [], np.full(10, 0.1), fixed=True),
        Node("faulty", [False, True], ["line"]),
        Node("rattles", [False, True], ["faulty"]),
    ]
)
columns = {digit: f"looks_like_{digit}" for digit in range(10)}
tables = {
    "stamp ignored": (None, pd.DataFrame()),
    "best guess": (None, pd.DataFrame({"line": reading.argmax(axis=1)})),
    "soft evidence": ({"line": columns}, pd.DataFrame(reading).rename(columns=columns)),
}
losses = {}
for name, (soft, X) in tables.items():
    classifier = ACClassifier(network, "faulty", soft_probabilities=soft, random_state=0)
    scores = cross_val_score(classifier, X.assign(rattles=rattles), faulty, scoring=log_loss_scorer)
    losses[name] = -scores.mean()

_, ax = plt.subplots(figsize=(6, 2.2), layout="constrained")
ax.bar_label(ax.barh(list(losses), list(losses.values())), fmt="%.3f", padding=3)
ax.set(xlabel="cross-validated log loss (lower is better)", xmargin=0.12)
plt.show()
