"""
Diagnosis from few cases
========================

ALARM (Beinlich and others, 1989) is a network for monitoring patients in intensive care. We trust
five of its 37 tables, forget the rest, and learn to spot low blood volume from 200 cases. Only the
instruments are seen, and 15% of their readings are missing.
"""

from importlib.resources import files

import matplotlib.pyplot as plt
import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from skbk import ACClassifier, Network
from skbk.inspection import sample
from skbk.metrics import log_loss_scorer
from skbk.plot import NetworkDisplay

# pgmpy ships this file up to version 1.2; the bnlearn repository has it too.
alarm = Network.read(files("pgmpy") / "utils" / "example_models" / "alarm.bif.gz")
trusted = ["CVP", "PCWP", "LVEDVOLUME", "HISTORY", "BP"]
network = alarm.fix(*trusted).forget(*(name for name in alarm.names if name not in trusted))

cases = sample(alarm, 200, random_state=0)
X = cases.drop(columns=[parent for parent, _ in alarm.edges])
X, y = X.mask(np.random.default_rng(0).random(X.shape) < 0.15), cases["HYPOVOLEMIA"]

classifier = ACClassifier(network, target="HYPOVOLEMIA", random_state=0)
NetworkDisplay.from_estimator(classifier.fit(X, y))

# %%
# It is an ordinary classifier, so it can be cross-validated beside any other.

encoder = OneHotEncoder(handle_unknown="ignore")
models = {
    "skbk": classifier,
    "logistic regression": make_pipeline(encoder, LogisticRegression()),
    "random forest": make_pipeline(
        encoder, RandomForestClassifier(min_samples_leaf=3, random_state=0)
    ),
}
losses = {
    name: -cross_val_score(m, X, y, scoring=log_loss_scorer).mean() for name, m in models.items()
}

_, ax = plt.subplots(figsize=(6, 2.2), layout="constrained")
ax.bar_label(ax.barh(list(losses), list(losses.values())), fmt="%.3f", padding=3)
ax.set(xlabel="cross-validated log loss (lower is better)", xmargin=0.12)
ax.invert_yaxis()
plt.show()
