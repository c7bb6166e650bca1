import pytest
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

from skbk import ACClassifier, SmallCNNClassifier
from skbk.datasets import make_rectangles
from skbk.plot import TrainingCurveDisplay
from tests.plot.cases import AWKWARD, FLU, drawn_texts, flu_classifier, flu_rows


def test_a_circuits_held_out_loss_has_one_axis_of_its_own():
    classifier = flu_classifier("adam")
    display = TrainingCurveDisplay.from_estimator(classifier)
    training, held_out = display.lines_
    assert list(training.get_ydata()) == classifier.loss_curve_
    assert list(held_out.get_ydata()) == classifier.validation_loss_curve_
    assert training.axes is display.ax_ is not held_out.axes
    assert len(display.plot(display.ax_).figure_.axes) == 2


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_neural_classifier_marks_the_epoch_it_kept():
    cnn = SmallCNNClassifier(image_shape=(10, 10), max_iter=3, validation_fraction=0.2)
    cnn.set_params(random_state=0).fit(*make_rectangles(40, random_state=0))
    display = TrainingCurveDisplay.from_estimator(cnn)
    assert list(display.lines_[1].get_ydata()) == cnn.validation_loss_curve_
    assert f"held out; epoch {cnn.best_iter_} kept" in drawn_texts(display)


def test_several_share_a_legend_and_their_names_stay_text():
    ax = None
    for name in AWKWARD:
        display = TrainingCurveDisplay.from_estimator(flu_classifier(), name=name, ax=ax)
        ax = display.ax_
    assert {f"{name}: training" for name in AWKWARD} <= set(drawn_texts(display))


def test_estimators_without_a_curve():
    fixed = ACClassifier(FLU.fix(), "flu").fit(*flu_rows())
    assert "nothing was left to learn" in drawn_texts(TrainingCurveDisplay.from_estimator(fixed))
    with pytest.raises(NotFittedError):
        TrainingCurveDisplay.from_estimator(ACClassifier())
    with pytest.raises(TypeError, match="its last step"):
        TrainingCurveDisplay.from_estimator(make_pipeline(fixed))
