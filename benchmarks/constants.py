"""Take away each tuned constant of training, and see that a test then fails.

python -m benchmarks.constants [MODULE.NAME ...]
"""

import ast
import importlib
import math
import multiprocessing
import os
import sys
from pathlib import Path

import numpy as np
import pytest

import skbk._training
from benchmarks.speed.training import warm_up

NEVER = 10**9
#: For each constant, a value that undoes it, and words from the name of a test that needs it.
WITHOUT = {
    "adam.LOSS_GROWTH": (math.inf, "divergence_is_an_error"),
    "adam.WEIGHT_GROWTH": (math.inf, "blow_up"),
    "anchors._FEW": (0, "known_coefficient"),
    "anchors._PROBES": (np.zeros(3), "slope_alone"),
    "by_class._N_STEPS": (1, "found_their_places"),
    "completions.POINTS_FOR_SMOOTH": (1, "over_enough_points"),
    "completions.POINTS_FOR_SHARP": (1, "close_elsewhere"),
    "completions.MOST_POINTS": (1, "close_elsewhere"),
    "completions._POINTS_FOR_LONE": (1, "close_elsewhere"),
    "curvature._LEAST_CURVATURE": (0, "finite_step"),
    "curvature._FLAT": (0, "nothing_changes"),
    "draws.MAX_R_HAT": (math.inf, "run_longer"),
    "draws._EXCUSED": (0, "never_seen"),
    "draws._TUNING": ((), "far_too_large"),
    "draws._MIN_PATHS": (1, "enough_paths"),
    "draws._MAX_DOUBLINGS": (0, "run_longer"),
    "draws._WATCHED_ROWS": (NEVER, "watching"),
    "draws._WATCHED_NUMBERS": (NEVER, "watching"),
    "draws._LEAST_CURVATURE": (1e-9, "leap_at"),
    "draws._AUTO_DRAWS": (0, "auto_draws"),
    "draws._AUTO_BUDGET": (NEVER, "auto_draws"),
    "draws._AUTO_STEPS": (NEVER, "over_threads"),
    "draws._ROWS_FOR_GAP": (1, "count_against_the_budget"),
    "draws._THREAD_PRODUCTS": (0, "over_threads"),
    "end_to_end._LEAST_STEPS": (1, "enough_steps"),
    "end_to_end._LARGEST_BATCH": (NEVER, "many_steps_in"),
    "end_to_end._LEAST_GAIN": (0, "creep_on"),
    "end_to_end._FINISH": (1e-9, "creep_on"),
    "extrapolation._LONGEST": (math.inf, "leap_of_bounded_length"),
    "folds._N_FOLDS": (2, "folds_keep"),
    "folds._ENOUGH_PRODUCTS": (math.inf, "folds_keep"),
    "folds._ENOUGH_ROWS": (NEVER, "folds_keep"),
    "hierarchy.SPREADS": (
        dict.fromkeys(["shared", "table", "state", "parent"], 0.0),
        "follow_the_h",
    ),
    "hierarchy._KNEE": (-500.0, "follow_the_h"),
    "hierarchy._INFORMATION": (0, "stiff"),
    "hierarchy._FLOOR": (-math.inf, "underflows"),
    "hmc.N_CHAINS": (1, "stuck_chains"),
    "hmc._ACCEPTANCE": (0.5, "mostly_accepted"),
    "hmc._MAX_STEPS": (NEVER, "endless"),
    "hmc._LENGTHS": ((1, 1), "mirror"),
    "hmc._JITTER": ((1, 1), "too_narrow"),
    "hmc._FIRST_SPREAD": (0, "stuck_chains"),
    "hmc._FIRST_STEP": (4, "untuned"),
    "hmc._ADAPTATION": ((0, 1, 1), "needlessly_short"),
    "hmc._INERTIA": (0, "stuck_chains"),
    "imitation._MIN_ROWS": (0, "between_them"),
    "imitation._CROSSING": (0, "between_them"),
    "imitation._OBJECTIVE_WEIGHT": (0, "leaves_alone"),
    "imitation._MAX_DRAWS": (NEVER, "bounded_time"),
    "imitation._AT_ONCE": (NEVER, "bounded_time"),
    "imitation._MANY_ROWS": (NEVER, "draws_gather"),
    "imitation._SEARCH": ((0, 0), "average_of_the_draws"),
    "memory._MANY_LEAVES": (NEVER, "many_leaves_are_remembered"),
    "minibatch._LEAST_GAIN": (0, "next_to_nothing"),
    "shards.N_PASSES": (1, "one_pass"),
    "shards._SHARD_PRODUCTS": (0, "enough_work"),
    "shards._FOR_EACH_STATIC": (0, "enough_work"),
    "shards._SHARD_ROWS": ((1, NEVER), "enough_work"),
    "shards._MAX_SHARDS": (NEVER, "enough_work"),
    "shards._BLOCK_PRODUCTS": (0, "enough_work"),
    "shards._OUTLINE_ROWS": (2, "an_outline"),
    "objective._SIDE_DOUBT": (0, "label_is_sure"),
    "own_class._MANY_CLASSES": (0, "share_one_circuit"),
    "quasi_newton._FIRST_ROUND": (1000, "rough_start"),
    "quasi_newton._HISTORY": (1, "act_together"),
    "residuals._STRENGTHS": (np.full((1, 1, 1), 1e9), "missing_edge_is_found"),
    "residuals._SMOOTHING": (0, "no_case_reaches"),
    "residuals._TINY": (0, "no_case_reaches"),
    "sequences._SIDE_BY_SIDE": (0, "share_a_pass"),
    "sharpening._STEPS": ([0.0], "reported_values"),
    "sharpening._WORST_MISS": (-math.inf, "odd_row"),
    "smoothing._LOWER": ((), "as_they_are_noisy"),
    "smoothing._HIGHER": ((), "as_they_are_noisy"),
    "smoothing._SPREAD": (math.inf, "close_scores"),
    "smoothing._N_STARTS": ("auto", "choosing_is_cheap"),
    "smoothing._TRIAL": ((500, 0.01), "choosing_is_cheap"),
    "smoothing._EVIDENCE_WEIGHT": (0, "without_labels and smoothing"),
    "smoothing._WORST_MISS": (-math.inf, "one_wrong_label"),
    "smoothing._PLENTY": (NEVER, "choosing_is_cheap"),
    "starts._MIN_ROWS": (0, "enough_rows"),
    "starts._HEATS": ((6, 30), "best_go_on"),
    "starts._FINAL": ((0, 1), "best_go_on"),
    "starts._LEAPS": (((0,), (0,)), "leap_close_to_a_peak"),
    "starts._BATCH": (0, "leap_in_batches"),
    "starts._ROUGH": (0, "best_go_on"),
    "starts._BUDGET": (math.inf, "few_starts"),
    "starts._CHEAP": (0, "but_not_all"),
    "starts._MANY_ROWS": (NEVER, "but_not_all"),
    "starts._N_AUTO": ((1, NEVER), "few_starts"),
    "starts._N_WANTED": (2, "heats_on_fewer_rows"),
    "starts._STATIC_COST": (1, "few_starts"),
    "units._CROWD": (NEVER, "crowd_of_inputs"),
    "weighing.WEIGHTS": ((1.0,), "trained_generatively"),
    "weighing._TRIAL": ((500, 0.01), "choosing_is_cheap"),
    "weighing._AFFORDABLE": (math.inf, "trials_would_be_dear"),
    "weighing._MARGIN": (0, "trained_generatively"),
    "weighing._WORST_MISS": (-math.inf, "label_is_impossible"),
    # Outside training, a module goes by its whole path.
    "_layers.stack._BEND": (0.1, "curved_border"),
    "_layers.stack._FIRST_OPINION": (1, "wrong_reading"),
    "_network.kinds.moments._FARTHEST": (math.inf, "wild_cell_sets"),
    "_network.kinds.moments._HEAP": (0, "rarely_lit"),
    "_network.kinds.moments._TAIL": (0.5, "wild_cell_sets"),
    "_network.kinds.neural._EARLY_FILTERS": (32, "more_stages"),
    "_network.kinds.neural._LAST_FILTERS": (1, "more_stages"),
    "_network.kinds.neural._LAST_SIDE": (NEVER, "more_stages"),
    "_network.kinds.neural._N_HIDDEN": (2, "wrong_reading"),
    "_network.kinds.neural._MOST_NOISE": (math.inf, "input_noise"),
    "_network.kinds.neural._NOISY_CASES": (0, "input_noise"),
    "_network.kinds.neural._REACH": (math.inf, "curved_border"),
    "_network.kinds.neural_group._MAX_UNITS": (NEVER, "wide_layers"),
    "_network.kinds.neural_group._N_PROBES": (1, "probed_often"),
    "_network.kinds.neural_weights.UNIT": (0.01, "curved_border"),
    "_network.kinds.neural_weights._APART": (1, "mean_nothing"),
    "_network.kinds.neural_weights._MIDDLE": (0, "wrong_reading"),
}
#: These are from papers, and were not tuned.
PUBLISHED = {
    "examples._ODD",
    "adam.MEAN_DECAY",
    "adam.SQUARE_DECAY",
    "adam.EPSILON",
    "minibatch.BATCH_SIZE",
}
TESTS = [
    "tests/training",
    "tests/scaling/test_shards.py",
    "tests/sequences/test_exact.py",
    "tests/neural/test_training.py",
    "tests/network/test_neural.py",
    "tests/hybrid/test_training.py",
    "tests/structure/test_borrowing.py",
    "tests/classifier/test_added_edges.py",
]


def constants():
    """Name every constant that a module of training assigns."""
    return {
        f"{path.stem}.{name.id}"
        for path in Path(skbk._training.__file__).parent.glob("*.py")
        for line in ast.parse(path.read_text()).body
        if isinstance(line, ast.Assign)
        for name in ast.walk(line.targets[0])
        if isinstance(name, ast.Name) and name.id.isupper()
    }


def run_without(constant):
    (module, name), (value, words) = constant.rsplit(".", 1), WITHOUT[constant]
    package = "skbk" if "." in module else "skbk._training"
    usual = getattr(importlib.import_module(f"{package}.{module}"), name)
    for path, holder in list(sys.modules.items()):
        if path.startswith("skbk.") and vars(holder).get(name) is usual:
            setattr(holder, name, value)
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), sys.stdout.fileno())
    sys.exit(pytest.main([*TESTS, "-x", "-k", words, "-p", "no:cacheprovider"]))


def main():
    warm_up()
    # Importing the tests once saves each process from doing so.
    pytest.main([*TESTS, "--collect-only", "-qqq"])
    unguarded = []
    for constant in sys.argv[1:] or sorted(constants().union(WITHOUT) - PUBLISHED):
        sys.stdout.flush()
        if constant in WITHOUT:
            process = multiprocessing.get_context("fork").Process(
                target=run_without, args=[constant]
            )
            process.start(), process.join()
        if constant not in WITHOUT or process.exitcode != pytest.ExitCode.TESTS_FAILED:
            unguarded.append(constant)
    print(f"No test fails without {unguarded}." if unguarded else "A test fails without each.")
    sys.exit(bool(unguarded))


if __name__ == "__main__":
    main()
