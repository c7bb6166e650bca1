"""
Robustness to new noise
=======================

Both classifiers learn a rectangle's height from images whose noise is horizontal pairs of pixels.
They are then tested on noise that they have never seen.
"""

import matplotlib.pyplot as plt
import pandas as pd

from skbk import ACClassifier, ShapeNoiseGenerator, SmallCNNClassifier
from skbk.datasets import make_rectangles, rectangle_network

X, y = make_rectangles(1000, target="height", noise="horizontal", random_state=0)
models = {
    "with knowledge": ACClassifier(rectangle_network(), "height", random_state=0).fit(X, y),
    "CNN": SmallCNNClassifier(image_shape=(10, 10), random_state=0).fit(X, y),
}

clean, heights = make_rectangles(2000, target="height", clean=1, random_state=1)
accuracies = {}
for noise in ("horizontal", "vertical", "medium", "superhard"):
    noisy = ShapeNoiseGenerator(noise, random_state=0).fit_transform(clean)
    accuracies[noise] = {name: 100 * model.score(noisy, heights) for name, model in models.items()}

ax = pd.DataFrame(accuracies).T.plot.bar(rot=0, xlabel="noise in the test", ylabel="accuracy, %")
ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
plt.show()
