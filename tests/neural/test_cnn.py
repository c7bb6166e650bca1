import numpy as np
import pytest

from skbk import SmallCNNClassifier
from skbk.datasets import make_digits

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
Y = np.arange(10) % 2


def briefly(X, y=Y, **parameters):
    return SmallCNNClassifier(max_iter=2, random_state=0, **parameters).fit(X, y)


@pytest.mark.parametrize(
    ("side", "n_classes", "count"), [(10, 2, 1642), (10, 10, 2802), (20, 2, 2154)]
)
def test_parameter_counts_are_the_papers(side, n_classes, count):
    assert briefly(np.zeros((10, side**2)), np.arange(10) % n_classes).n_parameters_ == count


def test_digits_reach_97_percent_from_2000_images():
    model = SmallCNNClassifier((10, 10), random_state=0).fit(*make_digits(2000, random_state=0))
    assert model.score(*make_digits(5000, random_state=1)) >= 0.97


@pytest.mark.parametrize("shape", [(5, 7), (5, 7, 1), (6, 3, 3)])
def test_flat_and_shaped_images_give_the_same_model(shape):
    images = np.random.default_rng(0).integers(256, size=(10, *shape), dtype=np.uint8)
    flat = images.reshape(10, -1)
    expected = briefly(images).predict_proba(flat)
    np.testing.assert_array_equal(briefly(flat, image_shape=shape).predict_proba(images), expected)


@pytest.mark.parametrize(("n_columns", "shape"), [(16, (4, 4, 1)), (15, (1, 15, 1))])
def test_a_flat_row_is_a_square_or_a_line(n_columns, shape):
    assert briefly(np.ones((10, n_columns), bool)).image_shape_ == shape


def test_any_number_of_stages():
    model = briefly(np.ones((10, 9, 9)), filters=[2, 3, 4], kernel_sizes=[1, (1, 2), 3], dropout=0)
    assert model.n_parameters_ == (2 + 12 + 108) + 3 * (2 + 3 + 4) + (16 + 1) * 2


@pytest.mark.parametrize(
    ("shape", "parameters", "message"),
    [
        ((99,), {"image_shape": (10, 10)}, "needs 100 values per image, but X has 99"),
        ((5, 20), {"image_shape": (10, 10)}, r"images of shape \(5, 20\)"),
        ((4,), {"image_shape": 4}, "image_shape must be"),
        ((2, 2, 2, 2), {}, "X must have the shape"),
        ((3, 0), {}, "none of them 0"),
        ((3, 8, 8), {}, "channels first"),
        ((4,), {"filters": ()}, "filters is empty"),
        ((4,), {"filters": (8, 0)}, "filters"),
        ((4,), {"filters": (8, 10**9)}, "Lower filters"),
        ((4,), {"kernel_sizes": (3, 3, 3)}, "3 entries, but filters has 2"),
        ((4,), {"kernel_sizes": (3, (3, 3, 3))}, "kernel_sizes"),
        ((4,), {"dropout": 1}, "dropout"),
        ((4,), {"learning_rate_decay": 0}, "learning_rate_decay"),
    ],
)
def test_wrong_shapes_and_parameters_are_explained(shape, parameters, message):
    with pytest.raises(ValueError, match=message):
        briefly(np.zeros((10, *shape)), **parameters)


def test_prediction_refuses_another_shape_of_the_same_size():
    with pytest.raises(ValueError, match=r"shape \(6, 4\).*\(4, 6, 1\)"):
        briefly(np.zeros((10, 4, 6))).predict(np.zeros((1, 6, 4)))
