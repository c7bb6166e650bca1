"""The cases of `skbk.inspection`, of networks, of data sets and of displays."""

from functools import cache, partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

from benchmarks.growth import peers
from benchmarks.growth import problems as p
from benchmarks.growth.case import group
from benchmarks.growth.fits import FOLDER, images
from skbk import (
    Network,
    SequenceClassifier,
    ShapeNoiseGenerator,
    datasets,
    inspection,
    plan_circuit,
    plot,
)


def ask(function, *arguments, **options):
    """Put a question to the classifier of `tables`, about its rows."""
    return lambda s: partial(function, p.known(s), p.tables(s).X, *arguments, **options)


def decide(function):
    """The same, with three actions that each have a cost in each class."""
    return lambda s: ask(function, cost_matrix=np.random.default_rng(0).random((s.classes,) * 2))(s)


def ask_of(problem, function, **options):
    return lambda s: partial(function, problem(s).network, problem(s).X, **options)


def check(problem):
    def make(size):
        network, X, y = problem(size)
        return partial(inspection.check_knowledge, network.fix(), X.assign(y=y))

    return make


@cache
def tracker(size):
    network, X, y = p.sequences(size)
    return SequenceClassifier(network, "y").fit(X, y), X


def written(size, ending):
    p.tables(size).network.write(path := Path(FOLDER.name) / f"network.{ending}")
    return path


def drawn(display, *arguments):
    display.from_estimator(*arguments)
    plt.close("all")


ALL = "rcsk"
case = group("Questions")
case("posterior", ALL, ask(inspection.posterior), peers.MARGINALS)
case(
    "posterior lines",
    "rc",
    ask_of(p.lines, inspection.posterior),
    peers.LINES,
    rows=100,
    columns=10,
)
case("posterior noisy-OR", "rc", ask_of(partial(p.causes, gaps=True), inspection.posterior))
case("joint_posterior", ALL, ask(inspection.joint_posterior, ["y", "x0"]))
case("log_likelihood", ALL, ask(inspection.log_likelihood))
case("most_probable_explanation", ALL, ask(inspection.most_probable_explanation))
case("impute", ALL, ask(inspection.impute))
case("finding_effects", ALL, ask(inspection.finding_effects))
case("finding_effects float", "rck", ask_of(p.normals, inspection.finding_effects, target="y"))
case("finding_effects noisy-OR", "rc", ask_of(p.causes, inspection.finding_effects, target="y"))
for name, model, gaps, rows in [
    ("no network", p.additive, False, 100),
    ("regressor", p.regressor, False, 100),
    ("no network, gaps", p.additive, True, 10),
]:
    case(
        f"finding_effects {name}",
        "rc",
        lambda s, m=model, g=gaps: partial(inspection.finding_effects, m(s), p.plain(s, g)[0]),
        rows=rows,
        columns=8,
    )
case("shapley_values", ALL, ask(inspection.shapley_values, random_state=0), peers.SHAPLEY, rows=20)
case("table_sensitivity", ALL, ask(inspection.table_sensitivity), rows=200)
case("information_gain", ALL, ask(inspection.information_gain))
case("next_observation", ALL, ask(inspection.next_observation))
case("value_of_information", ALL, decide(inspection.value_of_information))
case("expected_utility", ALL, decide(inspection.expected_utility))
case("best_action", ALL, decide(inspection.best_action))
case(
    "average_effect",
    ALL,
    lambda s: partial(
        inspection.average_effect,
        p.known(s),
        p.tables(s).X.iloc[:, 5:],
        {"h0": "s000"},
        target="x0",
    ),
)
case("sample", ALL, lambda s: partial(inspection.sample, p.known(s), s.rows), peers.SAMPLE)
case(
    "sample given",
    ALL,
    lambda s: partial(inspection.sample, p.known(s), s.rows, given={"x0": "s000"}),
)
case("summary", "csk", lambda s: partial(inspection.summary, p.learned(s)))
case("table", "csk", lambda s: partial(inspection.table, p.learned(s), "x0"))
case("state_labels", "s", lambda s: partial(inspection.state_labels, p.known(s), "x0"))
case("check_knowledge", ALL, check(p.tables), rows=500, columns=10)
case("check_knowledge float", "rc", check(p.normals), rows=500, columns=10)
case("check_knowledge noisy-OR", "rc", check(p.causes), rows=500)

case = group("Sequences")
case(
    "predict_proba sequences",
    "rck",
    lambda s: partial(tracker(s)[0].predict_proba, tracker(s)[1]),
    columns=3,
)
for function in inspection.filtered, inspection.smoothed, inspection.forecast, inspection.best_path:
    case(function.__name__, "rck", lambda s, f=function: partial(f, *tracker(s), "y"), columns=3)

case = group("Networks and their files")
case("Network", "csk", lambda s: partial(Network, p.table_nodes(s)), columns=100)
case("Network noisy-OR", "c", lambda s: partial(p.causes.__wrapped__, s), rows=1, columns=100)
case("Network.do", "csk", lambda s: partial(p.tables(s).network.do, {"h0": "s000"}), columns=100)
case("Network repr", "csk", lambda s: p.tables(s).network._repr_html_, columns=50)
case(
    "plan_circuit",
    "csk",
    lambda s: partial(plan_circuit, p.tables(s).network, "y", s.names),
    columns=100,
)
for ending in "bif", "xdsl", "json":
    case(f"write {ending}", "csk", lambda s, e=ending: partial(written, s, e), columns=100)
    case(
        f"read {ending}",
        "csk",
        lambda s, e=ending: partial(Network.read, written(s, e)),
        columns=100,
    )

case = group("Data sets and displays")
for make in datasets.make_digits, datasets.make_rectangles:
    case(
        make.__name__,
        "rc",
        lambda s, f=make: partial(f, s.rows, round(s.columns**0.5)),
        columns=100,
    )
for make in datasets.make_student, datasets.make_ten_nodes:
    case(make.__name__, "r", lambda s, f=make: partial(f, s.rows), rows=10_000)
case(
    "ShapeNoiseGenerator",
    "rc",
    lambda s: partial(ShapeNoiseGenerator(random_state=0).fit_transform, images(s)[0]),
    columns=100,
)

case("NetworkDisplay", "c", lambda s: partial(drawn, plot.NetworkDisplay, p.known(s)), columns=5)
case("TableDisplay", "sk", lambda s: partial(drawn, plot.TableDisplay, p.learned(s), "x0"))
case("EffectDisplay", "c", lambda s: partial(drawn, plot.EffectDisplay, p.additive(s)), columns=4)
case(
    "OddsRatioDisplay",
    "c",
    lambda s: partial(drawn, plot.OddsRatioDisplay, p.additive(s)),
    columns=4,
)
case(
    "ExplanationDisplay",
    "c",
    lambda s: partial(drawn, plot.ExplanationDisplay, p.known(s), p.tables(s).X[:1]),
)
case("TrainingCurveDisplay", "c", lambda s: partial(drawn, plot.TrainingCurveDisplay, p.learned(s)))
