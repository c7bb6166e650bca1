"""The cases of the estimators: fitting, predicting, saving and loading."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone

import skbk
from benchmarks.growth import peers
from benchmarks.growth import problems as p
from benchmarks.growth.case import group
from skbk import ACClassifier, ACDensity, ACRegressor, Logistic, Monotone, Network, Node

FOLDER = tempfile.TemporaryDirectory()


def fit(estimator, *data):
    return lambda: clone(estimator).set_params(random_state=0).fit(*data)


def fit_blank(problem, **options):
    return fit(ACClassifier(problem.blank, "y", **options), *problem[1:])


def fit_logistic(size):
    X, y, _ = p.plain(size)
    columns = [Node(name, float if X[name].dtype == float else range(size.states)) for name in X]
    network = Network([*columns, Node("y", range(size.classes), size.names, Logistic())])
    return fit(ACClassifier(network, "y"), X, y)


def fit_monotone(size):
    network, X, y = p.tables(size, False)
    rising = [Node(n, network[n].states, ["y"], Monotone("y"), order="ascending") for n in X]
    target = Node("y", network["y"].states, order="ascending")
    return fit(ACClassifier(Network([target, *rising]), "y"), X, y)


def fit_signs(size):
    return fit(ACClassifier(monotonic_cst={"x0": 1, "x1": -1}), *p.plain(size)[:2])


def next_batch(size):
    problem = p.tables(size)
    classifier = ACClassifier(problem.blank, "y", n_init=1, hidden_alpha=0.5, random_state=0)
    classifier.partial_fit(problem.X[:50], problem.y[:50])
    return partial(classifier.partial_fit, *problem[1:])


def saved(size):
    p.learned(size).save(path := Path(FOLDER.name) / "model.json")
    return path


def density(size):
    network, X, _ = p.tables(size)
    return ACDensity(network.fix(*network.names), latent="y").fit(X[:50])


def rules(size):
    """Append the mean of a hidden child of each column."""
    problem, rng = p.tables(size, False), np.random.default_rng(0)
    tables = rng.dirichlet([1, 1], (size.columns, size.states))
    hidden = [Node(f"r{n}", [0, 1], [n], t) for n, t in zip(size.names, tables)]
    network = problem.network.with_nodes(*hidden)
    appender = skbk.RelevanceRuleAppender([network[node.name] for node in hidden])
    return partial(clone(appender).fit_transform, problem.X)


def images(size):
    side = round(size.columns**0.5)
    return skbk.datasets.make_digits(size.rows, side, random_state=0)


def fit_neural(size):
    X, y, _ = p.plain(size)
    hidden = Node("y", range(size.classes), size.names, skbk.Neural())
    network = Network([*(Node(name, float) for name in X), hidden], inputs=size.names)
    return fit(ACClassifier(network, "y", max_iter=5), X.astype(float), y)


def pulled(size):
    network, X, _ = p.tables(size)
    circuit = skbk.DifferentiableCircuit(network, target="y")
    return lambda: circuit.vjp(X, tables=circuit.tables)[1](np.ones((size.rows, size.classes)))


def from_polars(X):
    import polars

    return polars.DataFrame(X.astype(object).where(X.notna(), None).to_dict("list"))


case = group("Fits of networks")
case("fit tables", "rcsk", lambda s: fit_blank(p.tables(s, False)), peers.COUNTING)
case(
    "fit tables, `generative_weight=1`",
    "",
    lambda s: fit_blank(p.tables(s, False), generative_weight=1),
    peers.COUNTING,
)
case("fit hidden", "rcsk", lambda s: fit_blank(p.tables(s)), rows=300, columns=10)
case("fit float", "rck", lambda s: fit_blank(p.normals(s)), peers.NORMAL, columns=40)
case("fit float, gaps", "rck", lambda s: fit_blank(p.normals(s, True)), columns=40)
case(
    "fit binned",
    "rck",
    lambda s: fit(ACClassifier(p.binned(s), "y"), *p.normals(s)[1:]),
    columns=40,
)
case("fit noisy-OR", "rc", lambda s: fit_blank(p.causes(s)), columns=40)
case("fit noisy-OR, gaps", "rc", lambda s: fit_blank(p.causes(s, True)), rows=300)
case("fit Monotone", "rcs", fit_monotone, columns=10)
case("fit Logistic", "rcsk", fit_logistic, peers.LOGISTIC, rows=500)
case("fit Neural", "rck", fit_neural)
case(
    "fit lines, gaps",
    "rc",
    lambda s: fit(ACRegressor(p.lines(s).blank, "y", n_draws=0), *p.lines(s)[1:]),
    rows=200,
    columns=4,
)
case(
    "fit density",
    "rcsk",
    lambda s: fit(ACDensity(p.tables(s, False).blank), p.tables(s, False).X),
    rows=300,
    columns=10,
)
case(
    "fit raters",
    "rck",
    lambda s: fit(ACDensity(p.raters(s)[0]), p.raters(s)[1]),
    peers.RATERS,
    columns=80,
)
case(
    "fit sequences",
    "rck",
    lambda s: fit(skbk.SequenceClassifier(p.sequences(s)[0], "y"), *p.sequences(s)[1:]),
    columns=3,
)
case("partial_fit", "rcsk", next_batch, rows=300)

case = group("Fits without a network")
case("fit signs", "rcs", fit_signs, peers.boosting(), rows=300, columns=8)
for gaps, suffix in (False, ""), (True, ", gaps"):
    case(
        f"fit no network{suffix}",
        "rc" if gaps else "rcsk",
        lambda s, gaps=gaps: fit(ACClassifier(), *p.plain(s, gaps)[:2]),
        peers.boosting(gaps),
        rows=300,
        columns=8,
    )
case(
    "fit regressor",
    "rcs",
    lambda s: fit(ACRegressor(), *p.plain(s)[::2]),
    peers.REGRESSION,
    rows=300,
    columns=8,
)
case("fit mixture", "rc", lambda s: fit(ACDensity(), p.normals(s).X), rows=200, columns=4)
for name, options in [
    ('`structure="tree"`', {"structure": "tree"}),
    ('`structure="additive", n_draws=0`', {"structure": "additive", "n_draws": 0}),
]:
    case(
        f"fit {name}",
        "rc",
        lambda s, options=options: fit(ACClassifier(**options), *p.plain(s)[:2]),
        peers.boosting(),
        rows=300,
        columns=8,
    )
case(
    "fit CNN",
    "rc",
    lambda s: fit(skbk.SmallCNNClassifier(max_iter=3, validation_fraction=None), *images(s)),
    rows=300,
    columns=100,
)
case(
    "fit DBN",
    "rc",
    lambda s: fit(skbk.RelevanceDBNClassifier(max_iter=3, validation_fraction=None), *images(s)),
    rows=300,
    columns=100,
)
case("fit rules", "rcs", rules)

case = group("Predictions")
case(
    "predict_proba", "rcsk", lambda s: partial(p.known(s).predict_proba, p.tables(s).X), peers.EXACT
)
for name, convert in ("array", pd.DataFrame.to_numpy), ("polars", from_polars):
    case(
        f"predict_proba, {name} of text",
        "rcs",
        lambda s, f=convert: partial(p.known(s).predict_proba, f(p.tables(s).X)),
    )
case("DifferentiableCircuit.vjp", "rcsk", pulled)
case("predict", "rcsk", lambda s: partial(p.known(s).predict, p.tables(s).X))
case(
    "predict_interval",
    "rcsk",
    lambda s: partial(p.learned(s).predict_interval, p.tables(s, False).X),
)
for gaps, suffix in (False, ""), (True, ", gaps"):
    case(
        f"predict no network{suffix}",
        "rcsk",
        lambda s, gaps=gaps: partial(p.additive(s).predict_proba, p.plain(s, gaps)[0]),
        peers.boosted(gaps),
        columns=8,
    )
    case(
        f"predict regressor{suffix}",
        "rcs",
        lambda s, gaps=gaps: partial(p.regressor(s).predict, p.plain(s, gaps)[0]),
        columns=8,
    )
case(
    "predict_interval regressor",
    "rc",
    lambda s: partial(p.regressor(s).predict_interval, p.plain(s)[0]),
    columns=8,
)
case(
    "predict one row, gaps",
    "c",
    lambda s: partial(p.additive(s).predict_proba, p.plain(s, True)[0]),
    peers.boosted(True),
    rows=1,
)
case("with_prevalence", "cs", lambda s: partial(p.learned(s).with_prevalence, {"s001": 0.1}))
case("score_samples", "rcsk", lambda s: partial(density(s).score_samples, p.tables(s).X))
case("transform", "rcsk", lambda s: partial(density(s).transform, p.tables(s).X))

case = group("Saving and exporting")
case("save", "csk", lambda s: partial(saved, s))
case("load", "csk", lambda s: partial(ACClassifier.load, saved(s)))
case("to_onnx", "csk", lambda s: p.known(s).to_onnx)
case("to_onnx no network", "c", lambda s: p.additive(s).to_onnx, columns=8)
