"""Running an exported model on a frame, as a user without skbk would."""

import numpy as np
import onnxruntime
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import is_classifier

TYPES = {"double": float, "float": np.float32, "int64": np.int64, "bool": bool}


def serve(graph):
    """Give the function from a frame to the outputs."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph.SerializeToString(), options)

    def run(X):
        X, feed = pd.DataFrame(X), {}
        for given, (_, cells) in zip(session.get_inputs(), X.items(), strict=True):
            if given.type == "tensor(string)":
                column = np.array(["" if pd.isna(cell) else str(cell) for cell in cells], object)
            else:
                column = cells.to_numpy().astype(TYPES[given.type[7:-1]])
            feed[given.name] = column[:, None]
        return session.run(None, feed)

    return run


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
