"""
Serving a model without skbk
============================

A classifier with signs becomes an ONNX graph, and onnxruntime answers from that alone. The graph
integrates over empty cells as skbk does, so the two agree for a patient of whom little is known.

The rows are scikit-learn's copy of the diabetes data (Efron, Hastie, Johnstone and Tibshirani).
"""

import matplotlib.pyplot as plt
import numpy as np
import onnxruntime
import pandas as pd
from sklearn.datasets import load_diabetes

from skbk import ACClassifier

X, progression = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
X = X[["bmi", "bp", "s5"]]
classifier = ACClassifier(monotonic_cst={"bmi": 1, "bp": 1}, random_state=0)
classifier.fit(X, progression > 140)
session = onnxruntime.InferenceSession(classifier.to_onnx().SerializeToString())

_, ax = plt.subplots(figsize=(6, 3.5), layout="constrained")
for name, pressure in {"115": 115.0, "unknown": np.nan, "80": 80.0}.items():
    rows = pd.DataFrame({"bmi": np.linspace(19, 40, 22), "bp": pressure, "s5": np.nan})
    _, served = session.run(None, {column: rows[[column]].to_numpy() for column in rows})
    (line,) = ax.plot(rows["bmi"], classifier.predict_proba(rows)[:, 1], label=name)
    ax.plot(rows["bmi"], served[:, 1], "o", color=line.get_color(), markersize=4)
ax.set(xlabel="body mass index", ylabel="risk", title="Lines from skbk, dots from onnxruntime")
ax.legend(title="blood pressure")
plt.show()
