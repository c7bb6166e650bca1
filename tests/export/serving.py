"""Running an exported model on a frame, as a user without skbk would."""

import numpy as np
import onnxruntime
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal
from onnx.helper import tensor_dtype_to_np_dtype
from sklearn.base import is_classifier

from skbk import ACClassifier, ACRegressor
from skbk._data.encoder import Encoder
from skbk._data.labels import Target
from skbk._model.model import Model
from skbk._model.task import Task


def as_inputs(graph, X):
    """Give the columns of a frame or an array as a graph takes them."""
    feed = {}
    for given, (_, cells) in zip(graph.graph.input, pd.DataFrame(X).items(), strict=True):
        dtype = tensor_dtype_to_np_dtype(given.type.tensor_type.elem_type)
        if dtype.kind == "O":
            cells = ["" if pd.isna(cell) else str(cell) for cell in cells]
        feed[given.name] = np.array(cells, dtype)[:, None]
    return feed


def session_of(graph):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(graph.SerializeToString(), options)


def serve(graph):
    """Give the function from a frame to the outputs."""
    session = session_of(graph)
    return lambda X: session.run(None, as_inputs(graph, X))


def assert_same(estimator, X, atol=1e-6, **options):
    """Compare all the outputs with skbk's own, and give the served model."""
    if not is_classifier(estimator):
        run = serve(estimator.to_onnx(return_std=True, **options))
        assert_allclose(run(X), estimator.predict(X, return_std=True), rtol=atol, atol=atol)
        return run
    run = serve(estimator.to_onnx(**options))
    labels, probabilities = run(X)
    expected = estimator.predict_proba(X)
    for pair in (
        zip(probabilities, expected) if isinstance(expected, list) else [(probabilities, expected)]
    ):
        assert_allclose(*pair, rtol=0, atol=atol)
    assert_array_equal(labels, estimator.predict(X))
    return run


def assert_marked(outputs, rows):
    """Check that exactly these rows have no answer, in every output."""
    for output in outputs:
        cells = np.reshape(output, (len(output), -1))
        blank = {"O": "", "i": np.iinfo(np.int64).min}.get(cells.dtype.kind)
        marks = np.isnan(cells) if blank is None else cells == blank
        assert marks.all(axis=1).nonzero()[0].tolist() == rows
        assert marks.any(axis=1).nonzero()[0].tolist() == rows


def as_fitted(network, columns, target):
    """Make an estimator of a network that has all its values, without training it."""
    states = network[target].states or ()
    order = sorted(range(len(states)), key=states.__getitem__)
    described = Target(target, tuple(order), np.array([states[i] for i in order]))
    task = Task(network, network, Encoder(network, list(columns)), [described], frozenset())
    estimator = (ACClassifier if states else ACRegressor)(network, target)
    estimator.n_features_in_, estimator.feature_names_in_ = len(columns), np.array(columns, object)
    return estimator._adopt(Model(network, task))


def n_operators(graph):
    bodies = (a.g for node in graph.node for a in node.attribute if a.name == "body")
    return len(graph.node) + sum(map(n_operators, bodies))
