"""Other programs on the same problems. Each is imported when it is asked for."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import CategoricalNB, GaussianNB

from benchmarks.growth import problems as p
from benchmarks.peers import code_rows, pyagrum_answers, pyagrum_model

_ENGINES = "LazyPropagation", "ShaferShenoyInference"


def _codes(X):
    return np.column_stack([X[name].cat.codes for name in X])


def _counting(size):
    _, X, y = p.tables(size, False)
    return lambda: CategoricalNB().fit(_codes(X), y)


def _logistic(size):
    X, y, _ = p.plain(size)
    return lambda: LogisticRegression().fit(pd.get_dummies(X), y)


def _lightgbm():
    from lightgbm import LGBMClassifier

    return LGBMClassifier(n_jobs=1, verbose=-1)


_BOOSTERS = {"LightGBM": _lightgbm, "scikit-learn": HistGradientBoostingClassifier}


def boosting(gaps=False):
    def make(booster, size):
        return partial(booster().fit, *p.plain(size, gaps)[:2])

    return {name: partial(make, booster) for name, booster in _BOOSTERS.items()}


def boosted(gaps):
    def make(booster, size):
        fitted = booster().fit(*p.plain(size._replace(rows=200))[:2])
        return partial(fitted.predict_proba, p.plain(size, gaps)[0])

    return {name: partial(make, booster) for name, booster in _BOOSTERS.items()}


def _regression(size):
    from lightgbm import LGBMRegressor

    return partial(LGBMRegressor(n_jobs=1, verbose=-1).fit, *p.plain(size)[::2])


def _raters(size):
    from crowdkit.aggregation import DawidSkene

    votes = p.raters(size)[1].stack().dropna().rename_axis(["task", "worker"])
    return partial(DawidSkene().fit, votes.rename("label").reset_index())


def _exact(engine, size):
    network, X, _ = p.tables(size)
    return partial(pyagrum_answers(network, "y", X, engine), size.rows)


def _marginals(name, size):
    import pyagrum

    network, X, _ = p.tables(size)
    engine, rows = getattr(pyagrum, name)(model := pyagrum_model(network)), code_rows(X)

    def answer():
        for row in rows:
            engine.setEvidence(row)
            engine.makeInference()
            [engine.posterior(i) for i in range(model.size())]

    return answer


def _sample(size):
    import pyagrum

    generator = pyagrum.BNDatabaseGenerator(model := pyagrum_model(p.tables(size).network))
    return lambda _keep_alive=model: generator.drawSamples(size.rows)


def _lines(size):
    from benchmarks.linear_gaussian import pgmpy_means

    network, X, _ = p.lines(size)
    return partial(pgmpy_means, network.to_pgmpy(), X.assign(y=np.nan))


def _shapley(size):
    """shap draws as many orders as skbk does, and asks skbk's classifier with cells emptied."""
    import shap

    classifier, X = p.known(size), p.tables(size).X

    def predict(codes):
        cells = zip(X, codes.T.astype(int))
        columns = {n: pd.Categorical.from_codes(c, dtype=X[n].dtype) for n, c in cells}
        return classifier.predict_proba(pd.DataFrame(columns))[:, 1]

    explainer = shap.PermutationExplainer(predict, np.full((1, size.columns), -1.0))
    return partial(explainer, _codes(X).astype(float), max_evals=128 * size.columns, silent=True)


COUNTING = {"scikit-learn": _counting}
NORMAL = {"scikit-learn": lambda size: partial(GaussianNB().fit, *p.normals(size)[1:])}
LOGISTIC = {"scikit-learn": _logistic}
EXACT = {f"pyAgrum {engine}": partial(_exact, engine) for engine in _ENGINES}
MARGINALS = {f"pyAgrum {engine}": partial(_marginals, engine) for engine in _ENGINES}
SAMPLE, LINES, SHAPLEY = {"pyAgrum": _sample}, {"pgmpy": _lines}, {"shap": _shapley}
REGRESSION, RATERS = {"LightGBM": _regression}, {"crowd-kit": _raters}
