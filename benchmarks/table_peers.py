"""The classifiers that the benchmarks on public tables compare with, and how all are scored.

Each peer gets the preparation that it needs: gaps filled, text encoded, numbers scaled or binned.
"""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import skbn
from sklearn.base import BaseEstimator
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import CategoricalNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    KBinsDiscretizer,
    OneHotEncoder,
    OrdinalEncoder,
    StandardScaler,
)

#: Probabilities are raised to this, so that one confident miss cannot decide a mean log loss.
FLOOR = 1e-6
_NUMBERS = make_column_selector(dtype_include="number")
_TEXTS = make_column_selector(dtype_exclude="number")


def score(build: Callable[[pd.DataFrame], Any], X: Any, y: Any, train: Any, test: Any) -> Any:
    """Fit on some rows, and give the log loss and the accuracy in percent on others."""
    with warnings.catch_warnings(action="ignore"):
        model = build(X.iloc[train]).fit(X.iloc[train], y[train])
        probabilities = model.predict_proba(X.iloc[test])
    right = probabilities[np.arange(len(test)), y[test]]
    accuracy = 100 * np.mean(probabilities.argmax(axis=1) == y[test])
    return -np.log(np.maximum(right, FLOOR)).mean(), accuracy


def _codes() -> Any:
    encoder = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
    return make_pipeline(encoder, SimpleImputer(strategy="most_frequent"))


def _binned(X: pd.DataFrame, n_bins: int) -> Any:
    """Give every column codes from 0: its values if they are few, or else quantile bins."""
    many = [name for name in _NUMBERS(X) if X[name].nunique() > n_bins]
    bins = make_pipeline(
        SimpleImputer(strategy="median"), KBinsDiscretizer(n_bins, encode="ordinal")
    )
    return make_column_transformer((bins, many), remainder=_codes())


def binned_naive_bayes(X: pd.DataFrame, n_bins: int) -> Any:
    return make_pipeline(_binned(X, n_bins), CategoricalNB(min_categories=2))


def scikit_bayes(X: pd.DataFrame, kind: Any, **settings: Any) -> Any:
    """Declare text, and numbers with two values, as categorical; other numbers as Gaussian."""
    numbers = [name for name in _NUMBERS(X) if X[name].nunique() > 2]
    scaled = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    model = kind(
        gaussian_features=list(range(len(numbers))),
        categorical_features=list(range(len(numbers), X.shape[1])),
        **settings,
    )
    return make_pipeline(make_column_transformer((scaled, numbers), remainder=_codes()), model)


def binned_scikit_bayes(X: pd.DataFrame, kind: Any, **settings: Any) -> Any:
    model = kind(categorical_features=list(range(X.shape[1])), **settings)
    return make_pipeline(_binned(X, 5), model)


class PyAgrum(BaseEstimator):
    """pyAgrum's classifier on codes, of which it must have seen each in training."""

    def __init__(self, method: str) -> None:
        self.method = method

    def fit(self, X: np.ndarray, y: np.ndarray) -> "PyAgrum":
        from pyagrum.skbn import createBNClassifier

        self.varying_ = np.ptp(X, axis=0) > 0
        self.model_ = createBNClassifier(
            learningMethod=self.method, prior="Smoothing", priorWeight=1
        )
        self.model_.fit(self._frame(X), pd.Series(y, name="y"))
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        return self.model_.predict_proba(self._frame(X))

    def _frame(self, X: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(X[:, self.varying_].astype(int)).add_prefix("x")


def pyagrum(X: pd.DataFrame, method: str) -> Any:
    # Its own binning treats a numeric column with few values as categories, and then refuses
    # new ones. Five quantile bins are its default.
    return make_pipeline(_binned(X, 5), _codes(), PyAgrum(method))


def logistic_regression(X: pd.DataFrame) -> Any:
    scaled = make_pipeline(SimpleImputer(strategy="median"), StandardScaler())
    columns = make_column_transformer(
        (scaled, _NUMBERS), (OneHotEncoder(handle_unknown="ignore"), _TEXTS)
    )
    return make_pipeline(columns, LogisticRegression(max_iter=1000))


def boosting(X: pd.DataFrame, **settings: Any) -> Any:
    texts = dict.fromkeys(_TEXTS(X), "category")
    as_categories = FunctionTransformer(lambda frame: frame.astype(texts))
    return make_pipeline(as_categories, HistGradientBoostingClassifier(random_state=0, **settings))


#: Small, slow trees: the defaults are made for far more rows than these tables have.
GENTLE = {"max_depth": 3, "learning_rate": 0.05, "min_samples_leaf": 5, "l2_regularization": 5.0}

#: For each family of peers, its variants. Each takes the training rows and gives an estimator.
PEERS: dict[str, dict[str, Callable[[pd.DataFrame], Any]]] = {
    "Naive Bayes": {
        "Gaussian and categorical": partial(scikit_bayes, kind=skbn.MixedNB, var_prior_weight=1.0),
        "5 bins": partial(binned_naive_bayes, n_bins=5),
        "10 bins": partial(binned_naive_bayes, n_bins=10),
    },
    "pyAgrum": {method: partial(pyagrum, method=method) for method in ("MIIC", "TAN")},
    "scikit-bayes": {
        "AnDE": partial(scikit_bayes, kind=skbn.AnDE),
        "AnDE, 5 bins": partial(binned_scikit_bayes, kind=skbn.AnDE),
        "WeightedAnDE": partial(scikit_bayes, kind=skbn.WeightedAnDE),
        "ALR": partial(scikit_bayes, kind=skbn.ALR),
    },
    "Logistic regression": {"default": logistic_regression},
    "Boosting": {"default": boosting, "gentle": partial(boosting, **GENTLE)},
}
