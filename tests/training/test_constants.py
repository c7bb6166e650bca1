"""What the tuned constants of training are for. `benchmarks.constants` takes each away in turn."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from benchmarks.calibration import Lopsided
from benchmarks.public import leaf_rows
from skbk import ACClassifier, ACDensity, Entries, Logistic, Network, Node
from skbk._inference import evidence
from skbk._inference.inference import Inference
from skbk._network.kinds.warp import STRAIGHT
from skbk._training import draws, imitation, smoothing, starts, weighing
from skbk._training.adam import adam
from skbk._training.anchors import unanchored
from skbk._training.curvature import whitening
from skbk._training.folds import deal, folds_of
from skbk._training.hmc import Chains, diagnose
from skbk._training.likelihood import CircuitTerm
from skbk._training.objective import Objective
from skbk._training.quasi_newton import quasi_newton
from skbk._training.residuals import edge_evidence
from skbk._training.sharpening import choose_sharpness
from tests.networks import public_network
from tests.oracle import ancestral
from tests.training import test_extrapolation as mixture
from tests.training.objectives import objective_of_fit
from tests.training.test_choices import naive, readings
from tests.training.test_hierarchy import walked
from tests.training.test_sampler import HIDDEN, ROWS, regression

BITS = [0, 1]


def rng(seed=0):
    return np.random.default_rng(seed)


def objective_of(network, target, X, y, side=None, **options):
    return objective_of_fit(ACClassifier(network, target, **options), X, y, side=side)


def public(name, target, n_rows, seed=0):
    network = public_network(name)
    return objective_of(network.forget(), target, *leaf_rows(network, target, n_rows, seed))


def calls(monkeypatch, owner, name):
    """Record the positional arguments of each call."""
    made, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *a, **k: made.append(a) or original(*a, **k))
    return made


def normal_chains(size, spread=1.0):
    def score(points):
        return -np.square(points / spread).sum(axis=1) / 2, -points / spread**2

    return Chains(score, size, rng(), lambda: None)


def moved(points):
    return (np.diff(points[..., 0], axis=0) != 0).mean()


# The chains


def test_untuned_chains_suit_a_standard_normal():
    assert moved(normal_chains(400).draw(20)) > 0.7


def test_tuning_finds_a_step_that_is_mostly_accepted():
    chains = normal_chains(50, spread=0.1)
    chains.tune(24), chains.tune(48)
    assert moved(chains.draw(50)) > 0.75


def test_tuning_lengthens_a_needlessly_short_step():
    chains = normal_chains(5)
    chains.step, chains.length = 0.05, 0.5
    chains.tune(24)
    assert chains.step > 0.15


def test_paths_do_more_than_mirror_their_starts():
    chains = normal_chains(20)
    chains.step = 0.1
    assert np.median(diagnose(np.square(chains.draw(100)))[1]) > 130


def test_chains_leave_a_place_too_narrow_for_their_step():
    chains = normal_chains(1)
    chains.step, chains.length = 2.4, 30
    assert moved(chains.draw(50)) > 0.1


def test_stuck_chains_disagree_and_keep_finite_scales():
    chains = normal_chains(3)
    chains.step = chains.length = 1e-6
    assert np.ptp(chains.draw(1)[0], axis=0).min() > 0.05
    narrow = normal_chains(3, spread=1e-9)
    narrow.state = narrow._at(np.zeros_like(narrow.state.points))
    with np.errstate(all="ignore"):
        narrow.tune(4)
    assert_allclose(narrow.scales, 1)


def test_a_path_is_never_endless():
    chains, made = normal_chains(2), []
    score, chains.step = chains.score, 1e-3
    chains.score = lambda points: made.append(1) or score(points)
    chains.draw(1)
    assert len(made) < 200


# The draws


def test_chains_that_disagree_run_longer_but_not_for_ever(monkeypatch):
    monkeypatch.setattr(Chains, "tune", lambda c, _: vars(c).update(step=1e-4, length=1e-4))
    paths = calls(monkeypatch, Chains, "_walk")
    with warnings.catch_warnings(action="ignore"):
        ACClassifier(HIDDEN, "y", n_draws=8, generative_weight=1, random_state=0).fit(*ROWS)
    assert 100 <= len(paths) <= 200


def test_a_few_draws_of_a_regression_are_judged_on_enough_paths():
    network, X, y = regression(40)
    fits = [ACClassifier(network, "y", n_draws=4, random_state=s).fit(X, y) for s in range(8)]
    # R-hat is never reported below 1, where any one seed may land.
    assert 1 < np.max([fitted.r_hat_ for fitted in fits]) < 1.1


def test_chains_mix_where_many_states_were_never_seen(monkeypatch):
    network = Network([Node("a", range(40)), Node("y", range(3), ["a"], Entries())])
    X, y = pd.DataFrame({"a": np.arange(80) % 40}), np.arange(80) % 40 % 3
    paths = calls(monkeypatch, Chains, "_walk")
    fitted = ACClassifier(network, "y", n_draws=200, generative_weight=1, random_state=0).fit(X, y)
    assert len(paths) < 100 and fitted.effective_draws_ > 50


def test_draws_recover_from_standard_errors_that_are_far_too_large(monkeypatch):
    monkeypatch.setattr(draws, "whitening", lambda *arguments: 10 * whitening(*arguments))
    network, X, y = regression(40)
    assert ACClassifier(network, "y", n_draws=100, random_state=0).fit(X, y).r_hat_ < 1.3


def test_chains_do_not_leap_at_the_wall_above_a_rare_state(monkeypatch):
    network = Network([Node("a", BITS), Node("y", BITS, ["a"], Entries())])
    X = pd.DataFrame({"a": BITS * 20})
    space, _ = walked(monkeypatch, network, X, BITS * 20, alpha=0.01)
    assert np.abs(space.steps).max() < 3


def test_watching_a_large_fit_is_cheap():
    objective = public("child", "Disease", 100)
    watch = draws._watcher(objective, objective.parameters.network.names, rng())
    numbers, predictions = watch(objective.parameters.start[None])
    assert 0 < numbers.size < 300 and 0 < predictions.shape[-1] < 50


def test_a_small_circuit_is_not_spread_over_threads(monkeypatch):
    monkeypatch.setattr(ThreadPoolExecutor, "map", None)
    objective = objective_of(HIDDEN, "y", *ROWS).replace(n_threads=2)
    start = objective.parameters.start
    monkeypatch.setattr(Chains, "tune", lambda chains, _: setattr(chains, "step", 1e-3))
    stage = draws.Stage(objective, np.ones(len(start), dtype=bool))
    assert draws.sample([stage], start, 4, (), rng(), False, patient=False) is None


def test_many_draws_are_imitated_in_bounded_time_and_memory(monkeypatch):
    objective = objective_of(HIDDEN, "y", *ROWS)
    start, made = objective.parameters.start, calls(monkeypatch, CircuitTerm, "logs")
    imitation.imitate(objective, start, rng().normal(size=(1000, len(start))), rng())
    sizes = [len(numbers) for _, numbers, *_ in made]
    assert max(sizes) < 50 and sum(sizes) < 500


def test_imitation_leaves_alone_what_predictions_do_not_show():
    objective = objective_of(naive(), "y", *readings(40, copies=False))
    peak = starts.best_start(objective, 1, rng(), None, False)
    found = imitation.imitate(objective, peak + rng().normal(0, 0.3, len(peak)), peak[None], rng())
    assert_allclose(*objective.parameters.numbers(np.array([found, peak])), atol=0.045)


def test_few_rows_are_joined_by_new_ones_between_them():
    examples = objective_of(naive(), "y", *readings(4, copies=False)).examples
    rows, _ = imitation._with_mixed_rows(examples.features, examples.weights, rng())
    assert np.unique(rows.codes, axis=1).shape[1] > len(examples.weights)


# The curvature and the optimisers


def test_a_weight_that_nothing_informs_gets_a_finite_step():
    network = Network([Node("a", range(3)), Node("y", BITS, ["a"])])
    objective = objective_of(network, "y", pd.DataFrame({"a": [0, 1, 1]}), [0, 0, 1], alpha=0)
    start = objective.parameters.start
    with np.errstate(all="ignore"):
        assert np.isfinite(whitening(objective, start, objective.statistics(start))).all()


def test_chains_do_not_walk_where_nothing_changes():
    class Redundant(Lopsided):
        def n_weights(self, family):
            return 2

        def table(self, weights, family):
            return super().table(weights[:1] + weights[1:], family)

    network = Network([Node("a", BITS, [], [0.5] * 2, fixed=True)])
    network = network.with_nodes(Node("y", BITS, ["a"], Redundant()))
    objective = objective_of(network, "y", pd.DataFrame({"a": BITS * 4}), BITS * 4)
    start = objective.parameters.start
    assert whitening(objective, start, objective.statistics(start), drop_flat=True).shape == (2, 1)


def test_side_values_count_where_the_label_is_sure():
    sure = Node("y", BITS, ["x"], np.eye(2), fixed=True)
    network = Network([Node("x", BITS), sure, Node("s", BITS, ["x"])])
    X = pd.DataFrame({"x": BITS * 10})
    objective = objective_of(network, "y", X, BITS * 10, X.set_axis(["s"], axis=1))
    found = objective.replace(generative_weight=0.0).statistics(objective.parameters.start)
    assert found.counts[objective.parameters.span("s")].sum() > 5


def test_a_plan_is_chosen_for_all_of_training_and_not_for_one_pass(monkeypatch):
    monkeypatch.setattr(evidence, "_CHEAP_ROW", 0)
    network = public_network("insurance")
    data = ancestral(network, 100, 0)
    objective = objective_of(network.forget(), "Age", data.drop(columns="Age"), data["Age"])
    assert "Accident" in objective.queries[0].complete


def test_a_rough_start_is_climbed_in_few_steps():
    objective = public("child", "Disease", 300)
    start = rng().normal(0, 5, len(objective.parameters.start))
    assert len(quasi_newton(objective, start, 1000, 0.01).loss_curve) < 130


def test_weights_that_act_together_across_nodes_are_climbed_in_few_steps():
    objective = objective_of(naive(), "y", *readings(40, copies=False))
    start = objective.parameters.start
    root = np.linalg.qr(rng().normal(size=(len(start),) * 2))[0] * np.geomspace(1, 30, len(start))

    def score(points):
        return -np.square(points @ root).sum(axis=1) / 2, -points @ root @ root.T

    curve = quasi_newton(objective, start + 0.1, 1000, 1e-3, score=score).loss_curve
    assert len(curve) < 65


def test_weights_that_blow_up_are_an_error_though_the_loss_does_not():
    settings = {"schedule": lambda _: 1e7, "batch_size": 1, "max_iter": 2, "rng": rng()}
    with pytest.raises(ValueError, match="diverged"):
        adam(lambda *_: (0.0, np.ones(1)), np.zeros(1), 1, **settings)


def test_adam_stops_when_epochs_gain_next_to_nothing():
    options = {"solver": "adam", "validation_fraction": 0, "learning_rate_init": 1e-6}
    fitted = ACClassifier(naive(), "y", generative_weight=0, max_iter=50, random_state=0, **options)
    with warnings.catch_warnings(action="ignore"):
        assert fitted.fit(*readings(60, copies=True)).n_iter_ < 30


# The starts


def test_starts_are_ranked_on_few_rows_and_only_the_best_go_on(monkeypatch):
    objective, made = public("child", "Disease", 400), calls(monkeypatch, starts, "_settle")
    passes = calls(monkeypatch, CircuitTerm, "_run")
    found = starts.best_start(objective, "auto", rng(), None, False)
    assert 10 < len(made) < 30 and len(made[0][0].examples.weights) < 200
    assert len(passes) < 250
    peak = quasi_newton(objective, found, 100, 0.1).weights
    assert np.ptp(objective.log_posterior(np.array([found, peak]))[0]) < 18


def test_a_small_model_ranks_its_starts_on_enough_rows(monkeypatch):
    X, y = readings(500, copies=False)
    network = Network([Node("y", BITS), Node("h", BITS, ["y"]), *(Node(x, BITS, ["h"]) for x in X)])
    made = calls(monkeypatch, starts, "_settle")
    starts.best_start(objective_of(network, "y", X, y), 1, rng(), None, False)
    assert made[0][0].examples.weights.sum() == 500


def test_without_labels_starts_are_ranked_on_many_rows_but_not_all(monkeypatch):
    objective = public("child", "Disease", 9000)
    unlabelled = objective.examples._replace(labels=0 * objective.examples.labels - 1)
    objective = objective.replace(examples=unlabelled)
    monkeypatch.setattr(starts, "_leap", lambda _, some, steps: [(0.0, w) for w in some])
    made = calls(monkeypatch, starts, "_leap")
    starts.best_start(objective, 1, rng(), None, False)
    assert 1000 < len(made[0][0].examples.weights) < 5000 < len(unlabelled.weights)


def test_without_labels_starts_leap_close_to_a_peak():
    objective = mixture.problem()[0]
    found = starts.best_start(objective, 8, rng(), None, False)
    peak = quasi_newton(objective, found, 200, 0.01).weights
    assert np.ptp(objective.log_posterior(np.array([found, peak]))[0]) < 0.5


def test_cheap_starts_leap_in_batches_of_bounded_size(monkeypatch):
    monkeypatch.setattr(starts, "_leap", lambda _, some, steps: [(0.0, w) for w in some])
    made = calls(monkeypatch, starts, "_leap")
    starts.best_start(mixture.problem()[0], 2000, rng(), None, False)
    assert 16 <= len(made[0][1]) < 2000


def test_a_costly_circuit_gets_few_starts(monkeypatch):
    objective = public("child", "Disease", 10)
    plan = type(objective.circuits[0].circuit.plan)
    monkeypatch.setattr(plan, "n_static_products", property(lambda _: 10**8), raising=False)
    monkeypatch.setattr(starts, "em_step", lambda _, weights: weights)
    monkeypatch.setattr(starts, "_settle", lambda _, weights, *steps: (0.0, weights))
    made = calls(monkeypatch, starts, "_settle")
    starts.best_start(objective, "auto", rng(), None, False)
    assert len(made) == 2 + 1


def test_a_costly_circuit_runs_its_heats_on_fewer_rows(monkeypatch):
    objective = public("child", "Disease", 400)
    monkeypatch.setattr(starts, "_MIN_ROWS", 10)
    monkeypatch.setattr(starts, "_STATIC_COST", 0)
    monkeypatch.setattr(starts, "_BUDGET", 400 * objective.circuits[0].plan.n_products)
    monkeypatch.setattr(starts, "_settle", lambda _, weights, *steps: (0.0, weights))
    made = calls(monkeypatch, starts, "_settle")
    starts.best_start(objective, "auto", rng(), None, False)
    n_rows = [len(stage.examples.weights) for stage, *_ in made]
    assert n_rows[:8] == [50] * 8 and len(n_rows) == 10 and min(n_rows[8:]) > 100


# What is not worth its cost


@pytest.mark.parametrize(("n_classes", "n_circuits"), [(2, 1), (8, 2)])
def test_with_few_classes_training_and_prediction_share_one_circuit(n_classes, n_circuits):
    nodes = [Node("y", range(n_classes)), Node("h", BITS, ["y"]), Node("x", BITS, ["y", "h"])]
    X, y = pd.DataFrame({"x": rng().integers(2, size=40)}), np.arange(40) % n_classes
    objective = objective_of(Network(nodes), "y", X, y).replace(generative_weight=1.0)
    assert (
        len({id(term.plan) for term in (*objective.circuits, objective.predictions)}) == n_circuits
    )


@pytest.mark.parametrize(("n_inputs", "straight"), [(3, False), (40, True)])
def test_no_warp_is_sought_for_a_crowd_of_inputs(n_inputs, straight):
    X = pd.DataFrame(rng().lognormal(size=(200, n_inputs))).add_prefix("x")
    network = Network([*(Node(x, float) for x in X), Node("y", BITS, list(X), Logistic())])
    found = objective_of(network, "y", X, np.arange(200) % 2).parameters.network
    assert {found[x].knowledge.warps(found.family(x))[-1] == STRAIGHT for x in X} == {straight}


# What held-out rows choose


def test_folds_keep_most_rows_and_stop_when_enough_were_held_out():
    few, many = (objective_of(naive(), "y", *readings(n, False)).examples for n in (300, 6000))
    folds = deal(few, few.weights)
    assert all(kept.weights.sum() > 180 for kept, _ in folds)
    assert sum(held_out.weights.sum() for _, held_out in folds) == pytest.approx(300)
    assert_allclose(folds[0][1].weights, deal(few, few.weights)[0][1].weights)
    assert len(deal(many, many.weights)) == 1
    assert [len(folds_of(few, n_products)) for n_products in (10**4, 10**7)] == [3, 1]


def test_smoothing_is_chosen_without_labels():
    copies = [Node(f"x{j}", BITS, ["h"], np.eye(2)) for j in range(4)]
    truth = Network([Node("h", BITS, [], [0.5, 0.5]), *copies])
    X = ancestral(truth, 40, 0).drop(columns="h")
    network = Network([Node("h", BITS), *(Node(x, BITS, ["h"]) for x in X)])
    assert ACDensity(network, random_state=0).fit(X).hidden_alpha_ < 0.5


def test_choosing_is_cheap_and_is_skipped_on_plenty_of_rows(monkeypatch):
    objective = public("child", "Disease", 100)
    passes = calls(monkeypatch, CircuitTerm, "_run")
    smoothing.choose_hidden_alpha(objective, rng())
    assert len(passes) < 250
    passes.clear()
    weighing.choose_weight(objective, rng().normal(size=len(objective.parameters.start)), False)
    assert len(passes) < 110
    passes.clear()
    plenty = objective.examples._replace(weights=100 * objective.examples.weights)
    assert smoothing.choose_hidden_alpha(objective.replace(examples=plenty), rng()) == 0.5
    assert not passes


def test_one_wrong_label_does_not_decide_the_smoothing():
    y = np.arange(30) % 2
    X = pd.DataFrame({f"x{j}": y for j in range(3)})
    network = Network([Node("y", BITS), Node("h", BITS, ["y"]), *(Node(x, BITS, ["h"]) for x in X)])
    y = np.append(1, y[1:])
    assert (
        smoothing.choose_hidden_alpha(objective_of(network, "y", X, y, alpha=1e-3), rng()) <= 1e-3
    )


def test_a_right_network_keeps_its_weight_though_a_held_out_label_is_impossible(monkeypatch):
    logs = Objective.label_logs
    monkeypatch.setattr(Objective, "label_logs", lambda *a: np.append(-np.inf, logs(*a)[1:]))
    assert ACClassifier(naive(), "y").fit(*readings(600, copies=False)).generative_weight_ == 1


def test_one_odd_row_does_not_blunt_tied_columns():
    y = np.arange(30) % 2
    X = pd.DataFrame(y[:, None] ^ (rng().random((30, 40)) < 0.2)).add_prefix("x")
    network = Network([Node("y", BITS), *(Node(x, BITS, ["y"]) for x in X)], ties=[list(X)])
    objective = objective_of(network, "y", X, np.append(1, y[1:]))
    assert choose_sharpness(objective, starts.best_start(objective, 1, rng(), None, False)) > 0.9


def test_close_scores_move_the_smoothing_little():
    X, y = ROWS[0][:5], ROWS[1][:5]
    assert 0.3 < smoothing.choose_hidden_alpha(objective_of(HIDDEN, "y", X, y), rng()) < 0.6


def test_an_edge_has_finite_evidence_where_no_case_reaches_a_row():
    table = [[0.5, 0.5, 0]] * 3
    nodes = [Node("a", range(3), [], [0.5, 0.5, 0]), Node("b", range(3), ["a"], table)]
    network = Network([*nodes, Node("c", BITS, [], [0.5, 0.5])])
    rows = evidence.Evidence.of_codes(["a", "b", "c"], rng().integers(2, size=(3, 20)))
    with np.errstate(all="ignore"):
        assert np.isfinite(edge_evidence(Inference(network), rows, np.ones(20), ["b"])["c"]).all()


def test_a_known_coefficient_anchors_its_hidden_parent():
    parents = [Node(f"x{j}", BITS) for j in range(20)]
    wide = Node("y", BITS, [parent.name for parent in parents], Logistic([2.0] * 20, 0.0))
    assert not unanchored(Network([*parents, wide]), {"y", *wide.parents[1:]})


def test_a_slope_alone_anchors_a_hidden_child():
    slope = Logistic([2.0], 0.0, moments={"x": (0, 1)})
    network = Network([Node("x", float), Node("h", BITS, ["x"], slope), Node("y", BITS, ["h"])])
    assert not unanchored(network, {"x", "y"})
