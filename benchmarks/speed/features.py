"""The other things that users call, small and large, to show that cost follows the work."""

import warnings

from sklearn.datasets import make_classification
from sklearn.linear_model import Ridge

from benchmarks.public import exact, leaf_rows
from benchmarks.timing import best_time, isolated, show
from skbk import (
    ACClassifier,
    RelevanceDBNClassifier,
    RelevanceRuleAppender,
    Rule,
    ShapeNoiseGenerator,
    SmallCNNClassifier,
    inspection,
)
from skbk.datasets import make_digits, make_rectangles
from tests.networks import public_network

SIZES = (200, 20_000)
QUESTIONS = [
    *("posterior", "impute", "most_probable_explanation", "log_likelihood", "finding_effects"),
    *("next_observation", "table_sensitivity"),
]


def calls(n_rows):
    alarm = public_network("alarm")
    X, y = leaf_rows(alarm, "HYPOVOLEMIA", n_rows, 0)
    fitted = exact(alarm, "HYPOVOLEMIA", X, y)
    for name in QUESTIONS:
        yield f"{name}, ALARM", lambda name=name: getattr(inspection, name)(fitted, X)
    yield "sample, ALARM", lambda: inspection.sample(alarm, n_samples=n_rows)
    yield "sample given findings, ALARM", lambda: inspection.sample(fitted, given=X)
    yield "check_knowledge, ALARM", lambda: inspection.check_knowledge(alarm.fix(), X)
    yield (
        "fit, ALARM, structure only",
        lambda: ACClassifier(alarm.forget(), "HYPOVOLEMIA", random_state=0).fit(X, y),
    )

    table, labels = make_classification(n_rows, 20, n_informative=8, random_state=0)
    yield "fit without a network, 20 columns", lambda: ACClassifier().fit(table, labels)
    rules = RelevanceRuleAppender(network=alarm, target="HYPOVOLEMIA").fit(X)
    yield "rules from ALARM, transform", lambda: rules.transform(X)
    learned = RelevanceRuleAppender([Rule("s", [0, 1, 2], Ridge())])
    yield (
        "learned rule, fit_transform",
        lambda: learned.fit_transform(table, side={"s": table[:, 3]}),
    )
    dbn = RelevanceDBNClassifier(random_state=0).fit(table, labels)
    yield "DBN, fit", lambda: dbn.fit(table, labels)
    yield "DBN, predict", lambda: dbn.predict(table)

    clean = make_rectangles(n_rows, clean=1.0, random_state=0)[0]
    yield "noise, 10×10", lambda: ShapeNoiseGenerator().fit_transform(clean)
    images, digits = make_digits(n_rows, random_state=0)
    cnn = SmallCNNClassifier(image_shape=(10, 10), max_iter=10, random_state=0)
    yield "CNN, 10 epochs", lambda: cnn.fit(images, digits)
    yield "CNN, predict", lambda: cnn.predict(images)


def measure():
    warnings.simplefilter("ignore")
    small, large = (
        {name: 1e3 * best_time(call, budget=0.1) for name, call in calls(n)} for n in SIZES
    )
    return {name: [small[name], large[name]] for name in small}


def report():
    show(["Call", *(f"{n:,} rows, ms" for n in SIZES)], isolated(measure, seconds=900))
