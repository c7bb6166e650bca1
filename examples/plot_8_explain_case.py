"""
Explaining one case
===================

Why does the classifier think that this patient has flu, and what should be looked at next? The
numbers in this network are made up.
"""

import matplotlib.pyplot as plt

from skbk import ACClassifier, Network, Node, NoisyOR
from skbk.inspection import next_observation, posterior, sample
from skbk.plot import ExplanationDisplay, TableDisplay

NO_YES = ["no", "yes"]
believed = Network(
    [
        Node("vaccinated", NO_YES, [], [0.6, 0.4]),
        Node("flu", NO_YES, ["vaccinated"], [[0.8, 0.2], [0.93, 0.07]]),
        Node("cold", NO_YES, [], [0.7, 0.3]),
        Node("fever", NO_YES, ["flu", "cold"], NoisyOR([0.85, 0.15], leak=0.03)),
        Node("cough", NO_YES, ["flu", "cold"], NoisyOR([0.7, 0.6], leak=0.1)),
        Node("sneezing", NO_YES, ["cold"], [[0.9, 0.1], [0.2, 0.8]]),
        Node("swab", ["negative", "positive"], ["flu"], [[0.97, 0.03], [0.3, 0.7]], fixed=True),
    ]
)
bad_season = believed.with_nodes(Node("flu", NO_YES, ["vaccinated"], [[0.55, 0.45], [0.85, 0.15]]))
cases = sample(bad_season, 150, random_state=0)
classifier = ACClassifier(believed, target="flu").fit(
    cases.drop(columns=["flu", "cold"]), cases["flu"]
)

patient = {"vaccinated": "yes", "fever": "yes", "cough": "yes", "sneezing": "no"}
ExplanationDisplay.from_estimator(classifier, patient, state="yes")

# %%
# Hidden variables can be asked about too, and so can the value of looking further.

print(posterior(classifier, patient, "cold"))
print(next_observation(classifier, patient))

# %%
# The beliefs were a prior, and this season's cases have moved it.

TableDisplay.from_estimator(classifier, "flu")
plt.show()
