"""
A rule in a Pipeline
====================

A variable that matters is never observed, but we know how it follows from the inputs. Appending its
mean gives a plain logistic regression the feature that it would otherwise need many rows to find.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LearningCurveDisplay, ShuffleSplit
from sklearn.pipeline import make_pipeline

from skbk import RelevanceRuleAppender, Rule
from skbk.datasets import make_ten_nodes


def x6(x4, x5, rng):
    """Draw x6: above zero if the mean of x4 and x5 passes 0.1, and below it otherwise."""
    low = np.where((x4 + x5) / 2 > 0.1, 0, -1)
    return rng.uniform(low, low + 1)


X, y = make_ten_nodes(2000, as_frame=True, random_state=0)
appender = RelevanceRuleAppender([Rule("x6", ["x4", "x5"], x6)], random_state=0)
models = {
    "without": LogisticRegression(),
    "with the rule": make_pipeline(appender, LogisticRegression()),
}

_, ax = plt.subplots(layout="constrained")
splits = ShuffleSplit(20, test_size=0.5, random_state=0)
for model in models.values():
    LearningCurveDisplay.from_estimator(
        model, X, y, train_sizes=[20, 40, 80, 160, 320], cv=splits, score_type="test", ax=ax
    )
ax.legend(ax.lines, models)
ax.set(ylabel="accuracy", xscale="linear")
plt.show()
