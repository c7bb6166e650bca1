"""The mean and sd of a continuous variable, against sums that are worked out here."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skbk import DynamicNetwork, Gaussian, LinearGaussian, Node, inspection

CHAIN = Node("z", [0, 1], ["z[t-1]"], [[0.9, 0.1], [0.3, 0.7]])
START = Node("z", knowledge=[0.5, 0.5])
X = {"id": 0, "time": [0, 1], "z": [1, 1]}


def mixed(shares, means, sd):
    mean = np.dot(shares, means)
    return mean, np.sqrt(sd**2 + np.dot(shares, (np.array(means) - mean) ** 2))


def test_a_number_that_follows_its_past_is_forecast_one_step():
    follows = LinearGaussian({"v[t-1]": 0.5, "z": 2.0}, 1.0, 0.4)
    network = DynamicNetwork(
        [CHAIN, Node("v", float, ["z", "v[t-1]"], follows)],
        first=[START, Node("v", None, ["z"], Gaussian([0, 3], 1.0))],
    )
    rows = X | {"v": [2.0, 6.0]}
    assert_allclose(inspection.forecast(network, rows, "v").iloc[0], mixed([0.3, 0.7], [4, 6], 0.4))
    assert_allclose(inspection.smoothed(network, rows, "v"), [[2, 0], [6, 0]])
    alone = {"id": 0, "time": [0], "v": np.nan}
    assert_allclose(inspection.filtered(network, alone, "v").iloc[0], mixed([0.5, 0.5], [0, 3], 1))
    with pytest.raises(ValueError, match=r"depends on the number 'v\[t-1\]', which is unknown"):
        inspection.forecast(network, rows, "v", 2)


def test_a_static_number_moves_the_mean_from_the_row_that_has_it():
    by_age = LinearGaussian({"age": 0.1, "z": 2.0}, 0.0, 1.0)
    network = DynamicNetwork(
        [CHAIN, Node("v", float, ["z", "age"], by_age)],
        first=[START],
        static=[Node("age", float, [], Gaussian(50, 10))],
    )
    rows = X | {"age": [None, 60.0]}
    assert_allclose(inspection.smoothed(network, rows, "v"), [[8, 1], [8, 1]])
    later = inspection.forecast(network, rows, "v", 2).iloc[1]
    assert_allclose(later, mixed([0.48, 0.52], [6, 8], 1))
    with pytest.raises(ValueError, match="depends on the number 'age'"):
        inspection.filtered(network, rows, "v")
    with pytest.raises(ValueError, match="without children in its own step"):
        inspection.smoothed(network, rows, "age")
    with pytest.raises(TypeError, match="one variable at a time"):
        inspection.smoothed(network, rows, ["v", "z"])
