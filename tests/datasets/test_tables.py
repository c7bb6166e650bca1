import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skbk.datasets import (
    make_student,
    make_ten_nodes,
    student_network,
    student_posterior,
    ten_nodes_posterior,
)


def test_student_has_the_known_bayes_error_and_majority_class():
    posterior = student_posterior([[0, 0], [0, 1], [1, 0], [1, 1]])
    chances = np.outer([0.6, 0.4], [0.7, 0.3]).ravel()
    assert chances @ posterior.min(axis=1) == pytest.approx(0.359, abs=5e-4)
    assert chances @ posterior[:, 1] == pytest.approx(0.393, abs=5e-4)


def test_student_rows_follow_the_tables():
    X, y, side = make_student(200_000, return_side=True, as_frame=True, random_state=0)
    rows, network = X.join(y).join(side), student_network()
    for node in network:
        counts = rows.value_counts([*node.parents, node.name]).sort_index().to_numpy()
        counts = counts.reshape(network.family(node.name).shape)
        frequencies = counts / counts.sum(axis=-1, keepdims=True)
        assert_allclose(frequencies, network.table(node.name), atol=0.02)


def test_ten_nodes_follow_their_rule():
    X, y, side = make_ten_nodes(20_000, return_side=True, as_frame=True, random_state=0)
    chain = X.join(side).sort_index(axis=1).to_numpy()
    positive = np.column_stack([chain[:, 2:] > 0, y])
    assert_array_equal(positive, chain[:, :-1] + chain[:, 1:] > 0.2)
    assert chain[:, 0].std() == pytest.approx(1, abs=0.02)
    assert (chain[:, 1] > 0).mean() == pytest.approx(0.4, abs=0.015)
    assert_allclose(np.abs(chain[:, 1:]).mean(axis=0), 0.5, atol=0.01)


@pytest.mark.parametrize("start", [(0.9, -0.5), (-0.6, 0.7), (0.2, 0.05), (0.5, 0.9), (-1, -1)])
def test_the_ten_node_posterior_matches_simulation(start):
    rng, (before, last) = np.random.default_rng(0), start
    for _ in range(5):
        before, last = last, rng.random(200_000) * np.where(before + last > 0.2, 1, -1)
    assert ten_nodes_posterior([start])[0, 1] == pytest.approx((last > 0).mean(), abs=0.004)


@pytest.mark.parametrize(
    ("make", "posterior"),
    [(make_student, student_posterior), (make_ten_nodes, ten_nodes_posterior)],
)
def test_posteriors_match_columns_by_name(make, posterior):
    X, _ = make(50, as_frame=True, random_state=0)
    assert_array_equal(posterior(X.iloc[:, ::-1]), posterior(make(50, random_state=0)[0]))
    for wrong in X.add_prefix("other"), np.zeros((2, 3)):
        with pytest.raises(ValueError, match="must have the columns"):
            posterior(wrong)


def test_the_student_posterior_refuses_other_values():
    with pytest.raises(ValueError, match="0 or 1; got -1"):
        student_posterior([[-1, 0]])
