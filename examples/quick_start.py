"""Learn from 25 noisy images what a rectangle's shape is, with and without knowledge."""

from sklearn.ensemble import RandomForestClassifier

from skbk import ACClassifier
from skbk.datasets import make_rectangles, rectangle_network

X, y = make_rectangles(25, random_state=0)
X_test, y_test = make_rectangles(2000, random_state=1)

classifier = ACClassifier(rectangle_network(), target="shape", random_state=0).fit(X, y)
forest = RandomForestClassifier(random_state=0).fit(X, y)

print("Tall or wide? Accuracy after 25 training images:")
print(f"  skbk, knowing what a rectangle is  {classifier.score(X_test, y_test):.1%}")
print(f"  a random forest                    {forest.score(X_test, y_test):.1%}")
