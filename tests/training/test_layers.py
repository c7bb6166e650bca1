"""What the tuned constants of neural layers, and of columns' units, are for."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks import digit_sums
from skbk import ACClassifier, Neural
from skbk._network.kinds import neural_group
from skbk._network.kinds.moments import coefficient_units, robust_units, usual_change
from skbk._training import end_to_end
from tests.network.test_neural import fitted_ring, ring, single


def log_loss(network, X, y, n_rows, **options):
    classifier = ACClassifier(network, "y", random_state=0, **options).fit(X[:n_rows], y[:n_rows])
    return -np.choose(y[n_rows:], classifier.predict_log_proba(X[n_rows:]).T).mean()


@pytest.mark.parametrize("seed", [202, 210])
def test_hidden_digits_do_not_settle_on_a_wrong_reading(seed):
    rows, new = digit_sums.split(seed, 2)
    X, y = digit_sums.pixels(both := np.r_[rows[:150], new[:200]]), digit_sums.DIGITS[both].sum(1)
    classifier = ACClassifier(
        digit_sums.adder(1, Neural()), "sum0", n_iter_no_change=4, random_state=seed
    )
    assert classifier.fit(X[:150], y[:150]).score(X[150:], y[150:]) > 0.75


def test_input_noise_keeps_a_weak_effect_from_being_overfitted():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 1)) + 0.3 * rng.normal(size=(900, 30))
    y = (X.mean(axis=1) > rng.logistic(size=900)).astype(int)
    options = {"validation_fraction": 0, "max_iter": 25, "n_iter_no_change": 25}
    with pytest.warns(match="did not converge"):
        noisy, clean = (
            log_loss(single(kind, 30), X, y, 60, **options)
            for kind in (Neural(), Neural(input_noise=0))
        )
    assert noisy < clean - 0.3


def test_input_noise_fades_with_the_rows_and_never_drowns_the_inputs():
    kind = single(Neural(), 50)["y"].knowledge
    assert kind.noise_for(10**6) < 0.02 and kind.noise_for(1) < 1
    assert fitted_ring().network_["y"].knowledge.noise_for(10) == 0


def test_flags_that_mean_nothing_cost_little():
    (X, y), flags = ring(700), np.random.default_rng(1).integers(2, size=(700, 5))
    network = single(Neural(16), 2, [f"flag{i}" for i in range(5)])
    assert log_loss(network, np.c_[X, flags], y, 200, n_iter_no_change=3) < 0.3


def test_a_flag_can_turn_an_effect_round():
    rng = np.random.default_rng(0)
    x, flag = rng.normal(size=400), rng.integers(2, size=400)
    network = single(Neural(8), 1, ["flag"])
    assert log_loss(network, np.c_[x, flag], (x > 0) ^ flag, 200, n_iter_no_change=3) < 0.2


def test_the_coordinates_of_weights_are_undone_and_transposed():
    network, rng = single(Neural([3, 2]), 2, ["a", "b"]), np.random.default_rng(0)
    (coordinates,) = network["y"].knowledge._alone(network.family("y"))._coordinates
    weights, slope = rng.normal(size=(2, coordinates.stack.size))
    assert_allclose(coordinates.weights(coordinates.moves(weights)), weights)
    assert_allclose(coordinates.push(coordinates.pull(slope)), slope)
    assert_allclose(coordinates.moves(weights) @ slope, weights @ coordinates.pull(slope))


def test_a_larger_image_has_more_stages_and_hardly_more_weights():
    small, large = (single(Neural(image_shape=(n, n)), n * n)["y"].knowledge for n in (12, 24))
    assert (small.filters, large.filters) == ((32,), (16, 32))
    assert large.stack.size < small.stack.size + 5000


def test_many_rows_go_through_wide_layers_in_pieces():
    kind = single(Neural(1000))["y"].knowledge
    tracemalloc.start()
    logs, pull = neural_group._logs(kind, kind.stack.neutral(), np.ones((5000, 2)), None)
    pull(logs)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 5000 * 1000 * 8 / 2


def test_the_information_of_each_weight_is_probed_often_enough():
    network, rng = single(Neural(()), 20), np.random.default_rng(0)
    kind, X = network["y"].knowledge, rng.normal(size=(1024, 20))
    group = kind._alone(network.family("y"))
    found = group.summed_up(0, kind.stack.neutral(), [X], np.ones(1024), None, rng)["curvature"]
    # At even odds, a row tells p (1 - p) x² about the weight of x.
    assert np.abs(np.log(found / (1024 / 4))).mean() < 0.4


@pytest.fixture
def descents(monkeypatch):
    """The batches of each run of Adam, and its outcome."""
    runs, adam = [], end_to_end.adam

    def watched(loss, start, n_batches, **options):
        runs.append((n_batches, adam(loss, start, n_batches, **options)))
        return runs[-1][1]

    monkeypatch.setattr(end_to_end, "adam", watched)
    return runs


def test_few_rows_have_enough_steps_and_do_not_creep_on(descents):
    X = np.linspace(-1, 1, 30)[:, None]
    network = single(Neural(4, input_noise=0, penalty=0), 1)
    ACClassifier(network, "y", validation_fraction=0, random_state=0).fit(X, X[:, 0] > 0)
    (n_batches, search), (_, finish) = descents
    assert n_batches >= 8 and len(search.loss_curve) < 100
    assert len(finish.loss_curve) > search.best_epoch / 3


def test_many_rows_have_many_steps_in_an_epoch(descents):
    ACClassifier(single(Neural(())), "y", n_iter_no_change=1, random_state=0).fit(*ring(8000))
    assert descents[0][0] > 20


def test_a_rarely_lit_pixel_has_the_unit_of_its_light():
    rng, ones = np.random.default_rng(0), np.ones(1000)
    pixel = (rng.random(1000) < 0.03) * rng.choice([1.0, 1, 2, 9], 1000)
    assert usual_change(pixel, ones)[1] > 2 * pixel.std()
    assert coefficient_units(pixel, ones)[1] > 2 * robust_units(pixel, ones)[1]
    assert coefficient_units(1.0 * (pixel > 0), ones) == (0, 0.5)
    skewed = rng.lognormal(size=1000)
    assert coefficient_units(skewed, ones) == robust_units(skewed, ones)


def test_a_wild_cell_sets_no_unit_but_a_far_group_does():
    column, ones = np.random.default_rng(0).normal(size=100), np.ones(100)
    assert usual_change(np.r_[1e300, column[1:]], ones)[1] < 2
    column[:30] = 1e4 + 3e3 * column[:30]
    assert usual_change(column, ones)[1] == pytest.approx(column.std(), rel=0.1)
