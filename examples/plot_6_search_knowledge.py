"""
A grid search over knowledge
============================

Two experts disagree about a test, and one of them is wrong. A network is a parameter like any
other, so cross-validation can say whom to believe, and how firmly.
"""

import matplotlib.pyplot as plt
from sklearn.model_selection import GridSearchCV

from skbk import ACClassifier, Network, Node
from skbk.inspection import check_knowledge, sample
from skbk.metrics import log_loss_scorer


def opinion(false_alarms, detections):
    """Give the network of someone who holds these two rates for the test."""
    test = [[1 - false_alarms, false_alarms], [1 - detections, detections]]
    return Network(
        [
            Node("fault", ["no", "yes"], [], [0.7, 0.3]),
            Node("test", ["pass", "fail"], ["fault"], test),
            Node("noise", ["quiet", "loud"], ["fault"], [[0.8, 0.2], [0.3, 0.7]]),
        ]
    )


cases = sample(opinion(0.1, 0.85), 80, random_state=0)
experts = {"first expert": opinion(0.1, 0.9), "second expert": opinion(0.5, 0.6)}
strengths = [1, 3, 10, 30, 100, 300, 1000]

grid = {"network": list(experts.values()), "prior_strength": strengths}
search = GridSearchCV(ACClassifier(target="fault"), grid, scoring=log_loss_scorer)
search.fit(cases[["test", "noise"]], cases["fault"])

_, ax = plt.subplots(layout="constrained")
for name, scores in zip(experts, search.cv_results_["mean_test_score"].reshape(2, -1)):
    ax.semilogx(strengths, -scores, "o-", label=name)
ax.set(xlabel="prior_strength, in rows", ylabel="cross-validated log loss")
ax.legend()
plt.show()

# %%
# The check of knowledge names the table at fault.

print(check_knowledge(experts["second expert"].fix(), cases))
