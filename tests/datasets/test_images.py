import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.stats import chisquare
from sklearn import config_context

from skbk import Function
from skbk.datasets import digit_network, make_digits, make_rectangles, rectangle_network

GLYPHS = """
#### ...# #### #### #..# #### #### #### #### ####
#..# ...# ...# ...# #..# #... #... ...# #..# #..#
#..# ...# ...# ...# #..# #... #... ...# #..# #..#
#..# ...# #### #### #### #### #### ...# #### ####
#..# ...# #... ...# ...# ...# #..# ...# #..# ...#
#..# ...# #... ...# ...# ...# #..# ...# #..# ...#
#### ...# #### #### ...# #### #### ...# #### ####
"""


def evaluate(network, given):
    """Add the value of every fixed node to the `given` columns, by following the tables."""
    codes = {name: np.searchsorted(network[name].states, given[name]) for name in given}
    for name in network.order:
        if network[name].fixed:
            rows = network.table(name)[tuple(codes[parent] for parent in network[name].parents)]
            assert (rows.max(axis=1) == 1).all()
            codes[name] = rows.argmax(axis=1)
    return {name: np.array(network[name].states)[code] for name, code in codes.items()}


def n_trainable(network):
    copies = {name for group in network.ties for name in group[1:]}
    learned = [node for node in network if not node.fixed and node.name not in copies]
    counts = [node.knowledge.possible(network.family(node.name)).sum(axis=-1) for node in learned]
    return sum(count[count > 1].sum() for count in map(np.atleast_1d, counts))


@pytest.mark.parametrize(
    ("size", "knowledge", "count"), [(10, True, 136), (10, False, 5220), (20, True, 466)]
)
def test_the_rectangle_network_has_the_papers_parameter_count(size, knowledge, count):
    assert n_trainable(rectangle_network(size, knowledge)) == count


@pytest.mark.parametrize("size", [2, 7])
def test_the_rectangle_network_draws_the_clean_images(size):
    targets = ["row", "col", "height", "width", "shape"]
    X, y = make_rectangles(300, size, target=targets, noise="null", as_frame=True, random_state=0)
    network = rectangle_network(size)
    values = evaluate(network, y[targets[:4]])
    assert tuple(X.columns) == network.inputs
    assert_array_equal(values["shape"], y["shape"])
    for name in X:
        assert_array_equal(X[name], np.all([values[p] for p in network[name].parents], axis=0))
    assert_array_equal(network.table("shape")[1, 1], [0.5, 0.5])


@pytest.mark.parametrize("size", [8, 10])
def test_the_digit_network_draws_the_clean_images(size):
    targets = ["digit", "row", "col"]
    X, y = make_digits(300, size, target=targets, noise=0, as_frame=True, random_state=0)
    network = digit_network(size)
    values = evaluate(network, y)
    assert tuple(X.columns) == network.inputs
    assert all(set(y[name]) == set(network[name].states) for name in targets)
    for name in X:
        assert_array_equal(X[name], values[network[name].parents[0]])
    assert n_trainable(network) == 10 + (size - 6) + (size - 3) + 4


@pytest.mark.parametrize("build", [rectangle_network, digit_network])
def test_without_knowledge_functions_are_declared_and_nothing_is_given(build):
    known, unknown = build(7), build(7, knowledge=False)
    assert not any(node.knowledge.given for node in unknown)
    for node in unknown:
        assert isinstance(node.knowledge, Function) == isinstance(
            known[node.name].knowledge, Function
        )
    assert known.ties == build(7, knowledge=False, tied=True).ties == (known.inputs,)
    assert unknown.ties == build(7, tied=False).ties == ()
    assert not known["pixel_0_0"].knowledge.given


def test_rectangles_are_uniform_over_all_that_are_not_square():
    targets = ["row", "col", "height", "width"]
    _, y = make_rectangles(50_000, target=targets, noise="null", random_state=0)
    _, counts = np.unique(y, axis=0, return_counts=True)
    assert len(counts) == 2640
    assert chisquare(counts).pvalue > 0.001


def test_digits_look_like_digits():
    glyphs = np.array([[list(word) for word in line.split()] for line in GLYPHS.split("\n")[1:-1]])
    X, y = make_digits(100, target=["digit", "row", "col"], noise=0, random_state=0)
    for image, (digit, row, col) in zip(X.reshape(-1, 10, 10), y):
        assert_array_equal(image[row : row + 7, col : col + 4], glyphs[:, digit] == "#")


def test_digits_default_to_ten_noisy_pixels_and_one_clean_image_in_a_hundred():
    noisy, clean = make_digits(500, random_state=0)[0], make_digits(500, noise=0, random_state=0)[0]
    assert (noisy >= clean).all()
    assert sorted((noisy - clean).sum(axis=1)) == [0] * 5 + [10] * 495


def test_the_seed_fixes_the_images_whatever_the_target_or_output_setting():
    X, shape = make_rectangles(20, random_state=0)
    with config_context(transform_output="pandas"):
        same, both = make_rectangles(20, target=["shape", "col"], random_state=0)
    assert isinstance(same, np.ndarray)
    assert_array_equal(X, same)
    assert_array_equal(both[:, 0], shape)
    assert_array_equal(both[:, 1], make_rectangles(20, target="col", random_state=0)[1])
    assert not np.array_equal(X, make_rectangles(20, random_state=1)[0])


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (make_rectangles, {"n_samples": 0}, "n_samples"),
        (make_rectangles, {"size": 1}, "size"),
        (make_rectangles, {"size": (10, 10)}, "size"),
        (make_rectangles, {"target": "column"}, "target must be one of .*'col'"),
        (make_rectangles, {"target": []}, "target must be one of"),
        (make_rectangles, {"noise": 5}, "noise must be one of"),
        (make_rectangles, {"clean": 20}, "clean"),
        (make_digits, {"size": 6}, "size"),
        (make_digits, {"noise": "medium"}, "a number of pixels"),
        (make_digits, {"noise": 0.1}, "noise"),
        (rectangle_network, {"size": 10_000}, "size"),
        (digit_network, {"size": 6}, "size"),
    ],
)
def test_bad_arguments_are_named(function, arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        function(**arguments)
