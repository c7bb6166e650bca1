"""A small asymmetric network, and rows from it."""

import numpy as np

from skbk import Network, Node
from tests.oracle import draw, with_gaps

CLINIC = Network(
    [
        Node("smoker", ["TRUE", "FALSE"], [], [0.3, 0.7]),
        Node("stage", ["a", "b", "c"], ["smoker"], [[0.2, 0.3, 0.5], [0.6, 0.3, 0.1]]),
        Node("lesion", ["yes", "no"], ["stage"], [[0.1, 0.9], [0.5, 0.5], [0.85, 0.15]]),
        Node("pressure", ["LOW", "HIGH"], ["stage"], [[0.8, 0.2], [0.55, 0.45], [0.25, 0.75]]),
        Node("grade", ["2", "1", "3"], ["lesion"], [[0.3, 0.1, 0.6], [0.3, 0.7, 0.0]]),
        Node("scan", ["None", "spot"], ["lesion"], [[0.0, 1.0], [0.8, 0.2]]),
    ]
)
COLUMNS = ["smoker", "pressure", "grade", "scan"]


def clinic_rows(n_rows=60, seed=0, gaps=0.2, target="stage"):
    data = draw(CLINIC, n_rows, seed)
    return with_gaps(data[[c for c in COLUMNS if c != target]], gaps, seed), data[target]


def same_tables(one, other, atol=0.0):
    return all(np.allclose(one.table(n), other.table(n), rtol=0, atol=atol) for n in one.names)
