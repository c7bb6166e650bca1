"""A warning points at the line of the user's code that led to it."""

import linecache
import re
from pathlib import Path

import pytest
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import cross_validate
from sklearn.pipeline import make_pipeline

import skbk
from skbk import ACClassifier, ACDensity
from tests.scaling.rows import FINDINGS, HIDDEN, findings

HASTY = {"hidden_alpha": 0.5, "n_init": 1, "max_iter": 1, "tol": 0, "random_state": 0}
CLASSIFIER = ACClassifier(HIDDEN, "y", generative_weight=1.0, **HASTY)
ROUTES = {
    "classifier": lambda X, y: CLASSIFIER.fit(X, y),
    "density": lambda X, y: ACDensity(HIDDEN, **HASTY).fit(X),
    "pipeline": lambda X, y: make_pipeline(CLASSIFIER).fit(X, y),
    "folds": lambda X, y: cross_validate(CLASSIFIER, X, y, cv=2),
}


@pytest.mark.parametrize("route", ROUTES)
def test_a_fit_warns_at_the_line_that_asked_for_it(route):
    frame = findings().dropna(subset="y")
    with pytest.warns(ConvergenceWarning) as caught:
        ROUTES[route](frame[FINDINGS], frame["y"])
    for warning in caught:
        assert f'"{route}": lambda' in linecache.getline(warning.filename, warning.lineno)


def test_no_other_module_counts_frames():
    by_hand = re.compile(r"stacklevel|warnings\.warn\b|from warnings import")
    paths = Path(skbk.__file__).parent.rglob("*.py")
    assert [path.name for path in paths if by_hand.search(path.read_text("utf-8"))] == [
        "messages.py"
    ]
