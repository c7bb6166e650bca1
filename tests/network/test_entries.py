import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skbk import Entries
from tests.network.helpers import LEVELS, PRIOR, bind, build

AGES = ["young", "old"]


@pytest.mark.parametrize("seed", range(20))
def test_fixed_and_bounded_entries_hold_for_any_weights(seed):
    rng = np.random.default_rng(seed)
    inner = rng.dirichlet(np.ones(4), size=5)
    fixed, low, high = (
        np.where(rng.random(inner.shape) < 0.3, values, np.nan)
        for values in (inner, inner * rng.random(inner.shape), inner ** rng.random(inner.shape))
    )
    bound = bind(Entries(fixed, low=low, high=high), range(4), a=range(5))
    for scale in (1, 10, 1e9):
        table = bound.table(bound.random_weights(rng, scale))
        assert_array_equal(table[~np.isnan(fixed)], fixed[~np.isnan(fixed)])
        assert not (table < low).any() and not (table > high).any()
        assert_allclose(table.sum(axis=-1), 1, atol=1e-12)


def test_training_reaches_the_constrained_optimum():
    known = Entries({"young": {"high": 0.1}}, high={"old": {"low": 0.2}})
    counts = [[300, 100, 600], [800, 50, 150]]
    table = bind(known, LEVELS, age=AGES).fit(counts, prior=PRIOR._replace(alpha=0)).table()
    assert table[0, 2] == 0.1
    assert_allclose(table, [[0.675, 0.225, 0.1], [0.2, 0.2, 0.6]], atol=1e-4)


def test_each_row_has_its_own_strength():
    known = Entries(prior={...: [0.9, 0.1]}, strength={"young": 990})
    table = bind(known, age=AGES).fit([[0, 10], [0, 10]]).table()
    assert_allclose(table[:, 1], [(99 + 10) / 1000, (1 + 10) / 20], atol=1e-5)


def test_a_guess_at_one_entry_says_nothing_about_the_split_of_the_others():
    bound = bind(Entries(prior={"low": 0.1}, strength=1000), LEVELS)
    assert_allclose(bound.fit([0, 0, 0], noise=1).table(), [0.1, 0.45, 0.45], atol=1e-4)
    table = bound.fit([0, 90, 10]).table()
    assert table[0] == pytest.approx(100 / 1100, abs=1e-4)
    assert table[1] / table[2] == pytest.approx(90.5 / 10.5, abs=0.3)


def test_a_row_without_data_sits_inside_its_bounds():
    table = bind(Entries(low={"yes": 0.1}, high={"yes": 0.2})).fit([0, 0], noise=1).table()
    assert table[1] == pytest.approx(0.15, abs=1e-3)


def test_a_prior_on_a_bound_can_move_off_it():
    bound = bind(Entries(prior={"yes": 0.2}, high={"yes": 0.2}))
    assert bound.fit([990, 0]).table()[1] == pytest.approx(0.002, abs=1e-4)


def test_forms_of_statement_agree():
    forms = [
        {"old": {"yes": 0.3}},
        {("old",): [None, 0.3]},
        [[None, None], [None, 0.3]],
        np.array([[np.nan, np.nan], [np.nan, 0.3]]),
        {...: {"yes": 0.3}, "young": {"yes": None}},
    ]
    assert len({build(Entries(form), age=AGES) for form in forms}) == 1


def test_entries_that_determine_the_table_can_be_fixed_and_keep_their_bits():
    network = build(Entries({"young": {"yes": 0.1}, "old": {"yes": 1 / 3}}), age=AGES).fix("y")
    assert network.table("y")[:, 1].tolist() == [0.1, 1 / 3]


def test_rows_typed_with_rounding_are_normalised():
    assert_allclose(bind(Entries([0.33, 0.33, 0.33]), LEVELS).table(), 1 / 3)


def test_stated_and_implied_zeros_are_impossible():
    known = Entries({0: {"low": 0}, 1: {"low": 0.7, "high": 0.3}}, prior={2: {"high": 1}})
    knowledge, family = bind(known, LEVELS, a=range(3))
    assert knowledge.possible(family).astype(int).tolist() == [[0, 1, 1], [1, 0, 1], [0, 0, 1]]


def test_forget_keeps_only_the_bounds():
    bounds = {"low": {"old": {"yes": 0.1}}}
    known = Entries({"young": {"yes": 0.02}}, prior={"old": {"yes": 0.2}}, strength=5, **bounds)
    assert build(known, age=AGES).forget() == build(Entries(**bounds), age=AGES)


@pytest.mark.parametrize(
    ("stated", "message"),
    [
        (
            {"low": {"old": {"low": 0.6, "high": 0.5}}},
            r"'low' \| age='old'\) is at least 0.6 and P\(y='high'.* at least 0.5.*1.1, not 1",
        ),
        ({"high": 0.3}, r"'low'.* at most 0.3 and .*'medium'.*'high'.*at most 0.9, not 1"),
        (
            {"fixed": {"old": {"low": 0.6}}, "low": {"old": {"high": 0.5}}},
            "is fixed at 0.6 and .* is at least 0.5",
        ),
        ({"prior": {"old": {"low": 0.6, "high": 0.6}}}, "given the prior 0.6 and .*1.2, not 1"),
        ({"low": {"old": {"low": 0.6}}, "high": 0.5}, "at least 0.6 and also at most 0.5"),
        ({"fixed": {"old": {"low": 0.6}}, "high": 0.5}, "fixed at 0.6 and also at most 0.5"),
        ({"prior": {"old": {"low": 0.1}}, "low": 0.2}, "at least 0.2 and also given the prior 0.1"),
        ({"fixed": {"old": {"low": 20}}}, "20.0 for P.*between 0 and 1"),
        ({"fixed": {"old": 0.2}}, "name the states"),
        ({"fixed": {"old": {"low": "2%"}}}, "needs a number"),
        ({"fixed": {"olde": {"low": 0.2}}}, "'olde' is not a state of 'age'"),
        ({"fixed": [[0.2, None]]}, r"shape \(2, 3\)"),
        ({"strength": 5}, "no prior"),
        ({"prior": {"old": {"low": 0.1}}, "strength": -1}, "at least 0"),
    ],
)
def test_contradictions_and_slips_are_refused(stated, message):
    with pytest.raises(ValueError, match=message):
        build(Entries(**stated), LEVELS, age=AGES)
