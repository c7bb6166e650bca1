"""skl2onnx converts a pipeline that ends in one of the estimators, with nothing to register."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from skl2onnx import convert_sklearn, to_onnx
from skl2onnx.common.data_types import DoubleTensorType, StringTensorType
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import VotingClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from skbk import ACClassifier, ACRegressor
from tests.export.serving import assert_marked

rng = np.random.default_rng(0)
NUMBERS = rng.normal(size=(45, 2))
VALUES = NUMBERS.sum(axis=1) + rng.normal(size=45)
GAPPY = np.where(rng.random((45, 2)) < 0.2, np.nan, NUMBERS)
FRAME = pd.DataFrame(
    {"the size": NUMBERS[:, 0], "town": np.where(NUMBERS[:, 1] > 0, "Ayr", "Wick")}
)


def run(graph, feed):
    return onnxruntime.InferenceSession(graph.SerializeToString()).run(None, feed)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_scaler_and_a_classifier(dtype):
    pipeline = make_pipeline(StandardScaler(), ACClassifier(n_draws=0)).fit(NUMBERS, VALUES > 0)
    X = GAPPY.astype(dtype)
    graph = to_onnx(pipeline, X[:1], options={"zipmap": False} if dtype is np.float32 else None)
    labels, probabilities = run(graph, {"X": X})
    assert [output.name for output in graph.graph.output] == ["label", "probabilities"]
    assert_allclose(probabilities, pipeline.predict_proba(X), atol=1e-6)
    assert_array_equal(labels, pipeline.predict(X))


def test_a_regressor_takes_the_options_of_to_onnx():
    regressor = ACRegressor(n_draws=0)
    pipeline = make_pipeline(
        ColumnTransformer([("a", StandardScaler(), [1]), ("b", "passthrough", [0])]), regressor
    ).fit(NUMBERS, VALUES)
    graph = to_onnx(
        pipeline, NUMBERS[:1], options={id(regressor): {"return_std": True, "complete": True}}
    )
    assert_allclose(
        run(graph, {"X": NUMBERS}), pipeline.predict(NUMBERS, return_std=True), atol=1e-9
    )
    assert_marked(run(graph, {"X": GAPPY}), np.isnan(GAPPY).any(axis=1).nonzero()[0].tolist())


def test_named_inputs_of_text_and_numbers_come_in_any_order():
    pipeline = make_pipeline(ACClassifier(n_draws=0)).fit(FRAME, np.where(VALUES > 0, "hi", "lo"))
    types = [("town", StringTensorType([None, 1])), ("the size", DoubleTensorType([None, 1]))]
    graph = convert_sklearn(pipeline, initial_types=types)
    feed = {x.name: FRAME[[name]].to_numpy() for x, (name, _) in zip(graph.graph.input, types)}
    labels, probabilities = run(graph, feed)
    assert_allclose(probabilities, pipeline.predict_proba(FRAME), atol=1e-9)
    assert_array_equal(labels, pipeline.predict(FRAME))
    with pytest.raises(ValueError, match="has the 2 columns"):
        convert_sklearn(pipeline, initial_types=types[:1])
    with pytest.raises(ValueError, match="those names, or that order"):
        convert_sklearn(pipeline, initial_types=[types[0], ("size", types[1][1])])
    with pytest.raises(ValueError, match="target_opset=20"):
        convert_sklearn(pipeline, initial_types=types, target_opset=17)


def test_a_search_passes_the_mark_on_and_an_ensemble_is_refused():
    classifier, y = ACClassifier(structure="tree"), VALUES > 0
    search = GridSearchCV(classifier, {"prior_strength": [1]}, cv=2).fit(NUMBERS, y)
    graph = to_onnx(search, NUMBERS[:1], options={"zipmap": False})
    assert_marked(run(graph, {"X": NUMBERS[:2] * [[1], [np.inf]]}), [1])
    for inner in (classifier, make_pipeline(StandardScaler(), classifier)):
        voting = VotingClassifier([("one", inner)], voting="soft", flatten_transform=False)
        outer = voting if inner is classifier else CalibratedClassifierCV(inner, cv=2)
        with pytest.raises(ValueError, match=f"cannot be exported inside {type(outer).__name__}"):
            to_onnx(outer.fit(NUMBERS, y), NUMBERS[:1], options={"zipmap": False})
