"""
Shapes from 25 images
=====================

The network says what a rectangle is, and nothing about the noise. One fit on 25 images, labelled
only as tall or wide, then finds the rectangle itself.
"""

import matplotlib.pyplot as plt
from matplotlib.patches import Rectangle

from skbk import ACClassifier, SmallCNNClassifier
from skbk.datasets import make_rectangles, rectangle_network
from skbk.inspection import posterior

X, y = make_rectangles(25, random_state=0)
X_test, y_test = make_rectangles(2000, clean=0, random_state=1)

classifier = ACClassifier(rectangle_network(), target="shape", random_state=0).fit(X, y)
cnn = SmallCNNClassifier(image_shape=(10, 10), random_state=0).fit(X, y)

_, axes = plt.subplots(2, 5, figsize=(8, 3.9), layout="constrained")
shown = X_test[: axes.size]
names = ["col", "row", "width", "height"]
boxes = zip(*(posterior(classifier, shown, name).idxmax(axis=1) for name in names))
for ax, image, shape, (col, row, width, height) in zip(
    axes.flat, shown, classifier.predict(shown), boxes
):
    ax.imshow(image.reshape(10, 10), cmap="Greys", extent=(0, 10, 10, 0), vmax=1.3)
    ax.add_patch(Rectangle((col, row), width, height, fill=False, color="tab:orange", lw=3))
    ax.set(title=shape, xticks=[], yticks=[])
scores = [model.score(X_test, y_test) for model in (classifier, cnn)]
plt.suptitle(f"From 25 images: {scores[0]:.1%} right with knowledge, {scores[1]:.1%} with a CNN")
plt.show()
