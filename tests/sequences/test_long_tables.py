"""The spellings of ids, times and labels."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import cross_val_score

from skbk import (
    ACClassifier,
    DynamicNetwork,
    Node,
    SequenceClassifier,
    SequenceDensity,
    SequenceKFold,
    inspection,
)
from tests.sequences.templates import TWO, draw, with_static, with_values

FLIPS = DynamicNetwork(
    [Node("z", TWO, ["z[t-1]"], [[0.75, 0.25], [0, 1]])], first=[Node("z", knowledge=[1, 0])]
)
STEPS, VISITS = np.array([0, 1, 3]), ["before", "start", "middle", "end"]
TEMPLATE = with_values(with_static())


def dates(*some, **options):
    return pd.DatetimeIndex(some, **options)


@pytest.fixture(scope="module")
def panel():
    table = draw(TEMPLATE, [3] * 24)
    return table[["id", "time", "v"]].assign(id=table["id"] + 1), table["kind"]


@pytest.mark.parametrize(
    ("times", "step", "following"),
    [
        (dates("2020-01-01", "2020-02-01", "2020-04-01"), "MS", "2020-05-01"),
        (dates("2020-01-31", "2020-02-29", "2020-04-30"), "1 month", "2020-05-31"),
        (dates("2020-01-09", "2020-04-20", "2020-10-15"), pd.DateOffset(months=3), "2021-01-15"),
        (dates("2019-03-01", "2020-03-01", "2022-03-01"), np.timedelta64(1, "Y"), "2023-03-01"),
        (dates("2020-01-05", "2020-01-12", "2020-01-26"), pd.offsets.Week(), "2020-02-02"),
        (dates("2020-03-28", "2020-03-29", "2020-03-31", tz="Europe/Paris"), "D", "2020-04-01"),
        (pd.period_range("2020Q1", periods=4, freq="Q")[STEPS], 1, "2021Q1"),
        (pd.Categorical.from_codes(STEPS, VISITS, ordered=True), 1, "end + 1"),
        (pd.Categorical(STEPS, ordered=True), 1, "4"),
        (np.float32([20.1, 20.2, 20.4]), 0.1, "20.5"),
    ],
)
def test_times_of_every_type_count_the_same_steps(times, step, following, tmp_path):
    X = pd.DataFrame({"id": 0, "time": times, "z": ["no", None, None]})
    SequenceDensity(FLIPS.fix(), step=step).fit(X).save(tmp_path / "model.json")
    model = SequenceDensity.load(tmp_path / "model.json")
    assert_allclose(inspection.filtered(model, X, "z")["no"], 0.75**STEPS)
    assert str(inspection.forecast(model, X, "z", 2).index[0][1]).startswith(following)


def test_a_polars_enum_is_ordered_too():
    times = pl.Series(["before", "start", "end"], dtype=pl.Enum(VISITS))
    X = pl.DataFrame({"id": 0, "time": times, "z": ["no", None, None]})
    assert_allclose(inspection.filtered(FLIPS, X, "z")["no"], 0.75**STEPS)


@pytest.mark.parametrize(
    ("X", "clock", "message"),
    [
        ({"id": [7, "7"], "time": [0, 1]}, {}, "both 7 and '7'"),
        ({"id": ["a", "a "], "time": [0, 1]}, {}, "both 'a' and 'a '"),
        ({"id": 0, "time": [0, np.inf]}, {}, "got inf"),
        ({"id": 0, "time": dates("2020-01-01", "2020-01-31")}, {"step": "M"}, "more than once"),
        ({"id": 0, "time": dates("2020-01-01")}, {"step": "fortnight"}, "must be a duration"),
        ({"time": [0, 1]}, {"id": "z"}, "and also a variable"),
    ],
)
def test_doubtful_ids_and_times_are_refused(X, clock, message):
    with pytest.raises(ValueError, match=message):
        inspection.smoothed(FLIPS, X | {"z": "no"}, "z", **clock)


def test_rows_that_all_skip_alike_draw_a_warning():
    with pytest.warns(UserWarning, match="multiple of 7 steps apart"):
        SequenceDensity(FLIPS).fit({"id": 0, "time": 7 * np.arange(12), "z": "no"})


def test_ids_may_be_several_columns_or_in_the_index(panel):
    X, expected = panel[0], inspection.smoothed(TEMPLATE, panel[0], "z")
    assert_allclose(inspection.smoothed(TEMPLATE, X.set_index(["id", "time"]), "z"), expected)
    sites, names = X.assign(site=X["id"] % 2, id=X["id"] // 2), ["site", "id"]
    assert_allclose(inspection.smoothed(TEMPLATE, sites, "z", id=names), expected)
    ahead = inspection.forecast(TEMPLATE, sites, "z", 2, id=names)
    assert ahead.index.names == [*names, "time"] and ahead.index[3] == (0, 1, 4)
    assert len(next(SequenceKFold(24, id=names).split(sites))[1]) == 3


def test_labels_go_by_id_and_never_by_a_guess(panel):
    (X, y), model = panel, SequenceClassifier(TEMPLATE.fix(), "kind")
    expected, by_id = model.fit(X, y).score(X, y), y.groupby(X["id"]).first()[::-1]
    tables = [rows for _, rows in X.groupby("id")]
    assert model.score(X, by_id) == model.score(tables, by_id.to_dict()) == expected
    with pytest.raises(ValueError, match="does not say whose"):
        model.fit(X, by_id.to_numpy())
    with pytest.raises(ValueError, match="none of the ids"):
        model.fit(X, by_id.rename(index=str))
    with pytest.raises(ValueError, match="a label for each row and not one for each sequence"):
        SequenceClassifier(TEMPLATE, "x").fit(X, by_id.to_dict())
    with pytest.raises(ValueError, match="Table 1 of X has several ids"):
        model.predict([X[:3], X[3:]])


def test_a_plain_split_scores_the_sequences_that_it_left_whole(panel):
    (X, y), model = panel, SequenceClassifier(TEMPLATE.fix(), "kind")
    rows = np.arange(len(X))
    with pytest.warns(UserWarning, match="leaves out 1 of 14 sequences"):
        (found,) = cross_val_score(model, X, y, cv=[(rows[:31], rows[31:])])
    assert found == model.fit(X, y).score(X[33:], y[33:])
    with pytest.raises(ValueError, match="was split"):
        model.fit(X[1::3], y[1::3]).score(X[2::3], y[2::3])
    with pytest.raises(ValueError, match="was split"):
        model.set_params(target="x").fit(X[:31], y[:31]).score(X[31:], y[31:])


def test_without_times_a_split_shows_in_the_index(panel):
    X, y = panel[0].drop(columns="time").rename(columns={"id": "who"}), panel[1]
    model = SequenceClassifier(TEMPLATE.fix(), "kind", id="who", time=None).fit(X[::2], y[::2])
    with pytest.raises(ValueError, match=r"was split.*cv=SequenceKFold\(id='who'\)"):
        model.predict(X[1::2])
    # Another table may well number its own sequences and rows from the start.
    assert len(model.predict(X[1::2].reset_index(drop=True))) == 36


def test_a_static_value_counts_from_the_row_that_has_it():
    X = pd.DataFrame({"id": np.repeat([0, 1], 3), "time": [0, 1, 2] * 2, "v": np.arange(6.0)})
    X["sex"] = [None, "yes", None, None, None, "no"]
    X["size"] = [None, None, 2.0, -1.0, None, None]
    for name in ("z", "sex", "kind", "size"):
        found = inspection.filtered(TEMPLATE, X, name)
        for t in range(3):
            so_far = inspection.smoothed(TEMPLATE, X[X["time"] <= t], name)
            assert_allclose(found.loc[[t, t + 3]], so_far.loc[[t, t + 3]], atol=1e-12)


def test_ties_hold_in_every_step():
    step = [Node("z", TWO, ["z[t-1]"]), Node("a", TWO, ["z"]), Node("b", TWO, ["z"])]
    (tie,) = DynamicNetwork(step).tie("a", "b").unroll(2).ties
    assert set(tie) == {"a[0]", "b[0]", "a[1]", "b[1]"}


def test_what_takes_single_rows_says_where_a_template_goes():
    with pytest.raises(TypeError, match="goes with SequenceClassifier"):
        ACClassifier(FLIPS, "z").fit([[0]], ["no"])
    with pytest.raises(TypeError, match="ask filtered"):
        inspection.posterior(FLIPS, {}, "z")
