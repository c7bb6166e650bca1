"""Long tables, labels, folds, files and refusals."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_val_score

from skbk import (
    ACClassifier,
    DynamicNetwork,
    Gaussian,
    Network,
    Neural,
    Node,
    SequenceClassifier,
    SequenceDensity,
    SequenceKFold,
    Table,
    inspection,
)
from tests.sequences.templates import TWO, draw, regressions, with_values

ONWARDS = Table(possible=lambda stage, before: stage >= before)


def staged(known=True):
    moves = [[0.7, 0.3, 0], [0, 0.7, 0.3], [0, 0, 1]] if known else ONWARDS
    marker = Gaussian([0, 1.5, 3], 1.0) if known else None
    return DynamicNetwork(
        [Node("stage", [1, 2, 3], ["stage[t-1]"], moves), Node("marker", float, ["stage"], marker)],
        first=[Node("stage", knowledge=[0.8, 0.1, 0.1])] * known,
    )


def gestures(known=True):
    """Two kinds of sequence that differ only in how often they switch."""
    moves = {("calm", 0): [0.9, 0.1], ("calm", 1): [0.1, 0.9]}
    moves |= {("busy", 0): [0.2, 0.8], ("busy", 1): [0.8, 0.2]}
    step = [
        Node("z", [0, 1], ["kind", "z[t-1]"], moves if known else None),
        Node("v", float, ["z"], Gaussian([0, 4], 1.0) if known else None),
    ]
    first = [Node("z", knowledge=[0.5, 0.5])] * known
    kind = Node("kind", ["calm", "busy"], [], [0.5, 0.5] if known else None)
    return DynamicNetwork(step, first=first, static=[kind])


@pytest.fixture(scope="module")
def panel():
    table = draw(staged(), [3, 5, 6] * 10)
    return table.drop(columns="stage"), table["stage"]


@pytest.fixture(scope="module")
def fitted(panel):
    return SequenceClassifier(staged(False)).fit(*panel)


@pytest.fixture(scope="module")
def movements():
    table = draw(gestures(), [10, 12] * 15)
    return table[["id", "time", "v"]], table["kind"]


def test_predictions_never_see_later_rows(fitted, panel):
    X, y = panel
    early = X["time"] < 3
    changed = X.assign(marker=X["marker"].where(early, -50))
    assert_array_equal(fitted.predict_proba(changed)[early], fitted.predict_proba(X)[early])
    assert_allclose(fitted.predict_proba(X[early]), fitted.predict_proba(X)[early], atol=1e-12)
    assert fitted.score(X, y) > 0.7


def test_no_best_path_goes_back(fitted, panel):
    X = panel[0].assign(marker=np.random.default_rng(0).normal(1.5, 3, len(panel[0])))
    assert inspection.best_path(fitted, X, "stage").groupby(X["id"]).diff().min() == 0
    assert pd.Series(fitted.predict(X)).groupby(X["id"]).diff().min() < 0


def test_spellings_of_a_table_agree(fitted, panel):
    X, expected = panel[0], fitted.predict_proba(panel[0])
    order = np.random.default_rng(0).permutation(len(X))
    assert_allclose(fitted.predict_proba(X.iloc[order, ::-1]), expected[order])
    assert_allclose(fitted.predict_proba(pl.DataFrame(X.to_dict("list"))), expected)
    listed = fitted.predict_proba([rows for _, rows in X.groupby("id")])
    assert_allclose(np.concatenate(listed), expected)
    named = X.assign(id=X["id"].map("p{}".format).astype("category"))
    days = pd.Timestamp("2020-02-27") + pd.to_timedelta(2 * X["time"] + X["id"], unit="D")
    for times, step in ((days, "2D"), (days.dt.date, "48h"), (0.1 * X["time"] + 7, 0.1)):
        found = inspection.filtered(fitted, named.assign(time=times), "stage", step=step)
        assert_allclose(found, expected)
    found = inspection.filtered(fitted, X.drop(columns="time"), "stage", time=None)
    assert_allclose(found, expected)
    ahead = inspection.forecast(fitted, named.assign(time=days), "stage", 2, step="2D")
    assert ahead.index[1] == ("p0", pd.Timestamp("2020-03-06"))


def test_a_skipped_step_is_an_empty_row(panel):
    X, y = panel
    kept = X["time"] != 1
    skipped = SequenceClassifier(staged(False)).fit(X[kept], y[kept])
    empty = SequenceClassifier(staged(False)).fit(X.assign(marker=X["marker"][kept]), y.where(kept))
    assert_allclose(skipped.network_.table("stage"), empty.network_.table("stage"))


def test_weights_are_repeats(panel):
    X, y = panel
    model, twice = SequenceClassifier(staged(False), tol=1e-4), X["id"] < 9
    repeated = pd.concat([X.assign(stage=y), X.assign(stage=y, id=X["id"] + 99)[twice]])
    expected = clone(model).set_params(target="stage").fit(repeated).predict_proba(X)
    assert_allclose(model.fit(X, y, 1 + twice).predict_proba(X), expected, atol=1e-4)


def test_a_label_for_each_sequence(movements):
    X, y = movements
    model = SequenceClassifier(gestures(False), "kind", random_state=0)
    expected = model.fit(X, y).predict_proba(X)
    assert model.score(X, y) > 0.9 and model.unanchored_ == ["z"]
    assert_array_equal(model.classes_, ["busy", "calm"])
    by_id, tables = y.groupby(X["id"]).first(), [rows for _, rows in X.groupby("id")]
    assert_allclose(clone(model).fit(X, by_id.to_dict()).predict_proba(X), expected)
    assert_allclose(clone(model).fit(tables, by_id).predict_proba(tables), expected[X["time"] == 0])
    last = inspection.filtered(model, X, "kind").groupby(X["id"]).last()
    assert_allclose(last[["busy", "calm"]], expected[X["time"] == 0], atol=1e-12)
    for weight in (0.1, "auto"):
        assert clone(model).set_params(generative_weight=weight).fit(X, y).score(X, y) > 0.9


def test_folds_keep_sequences_whole(movements):
    X, y = movements
    for train, test in SequenceKFold(3, shuffle=True, random_state=0).split(X, y):
        assert set(X["id"][train]).isdisjoint(X["id"][test]) and X["id"][test].nunique() == 10
        calm = X["id"][test][y[test] == "calm"].nunique()
        assert abs(calm - X["id"][y == "calm"].nunique() / 3) < 1
    model = SequenceClassifier(gestures().fix("v"), "kind", classes=["busy", "calm"])
    search = GridSearchCV(model, {"alpha": [0.5, 2]}, cv=SequenceKFold(2), scoring="neg_log_loss")
    assert search.fit(X, y).best_score_ > -0.3
    found = cross_val_predict(model, X, y, cv=SequenceKFold(2), method="predict_proba")
    assert (np.array(["busy", "calm"])[found.argmax(axis=1)] == y).mean() > 0.9


def test_any_splitter_keeps_a_list_of_tables_whole(movements, panel):
    X, y = movements
    tables, labels = [rows for _, rows in X.groupby("id")], y.groupby(X["id"]).first()
    assert cross_val_score(SequenceClassifier(gestures()), tables, labels, cv=2).min() > 0.8
    tables = [rows for _, rows in panel[0].assign(stage=panel[1]).groupby("id")]
    assert cross_val_score(SequenceClassifier(staged(), "stage"), tables, cv=2).min() > 0.6


@pytest.mark.parametrize("method", ["predict", "predict_proba", "predict_log_proba"])
def test_each_table_of_a_list_gets_the_answers_for_its_own_steps(panel, method):
    (X, y), model = panel, SequenceClassifier(staged().fix(), "stage")
    tables = [rows for _, rows in X.assign(stage=y).groupby("id")]
    found = cross_val_predict(model, tables, cv=KFold(2, shuffle=True), method=method)
    for table, answers in zip(tables, found, strict=True):
        assert_allclose(answers, getattr(model.fit(X, y), method)(table))


def test_a_list_of_tables_takes_a_list_of_labels(panel):
    (X, y), model = panel, SequenceClassifier(staged(False), "stage", generative_weight=1)
    tables, labels = ([rows for _, rows in both.groupby(X["id"])] for both in (X, y))
    expected = clone(model).fit(X, y).predict_proba(X)
    assert_allclose(model.fit(tables, labels).predict_proba(X), expected)
    assert cross_val_score(model, tables, labels, cv=KFold(2)).min() > 0.6
    with pytest.raises(ValueError, match="an array for each table"):
        model.fit(tables, [rows[1:] for rows in labels])
    with pytest.raises(ValueError, match="order"):
        model.fit(tables, [rows[::-1] for rows in labels])


def test_labels_for_ids_in_another_spelling_are_refused(movements):
    X, y = movements
    labels = {str(key) if key else key: label for key, label in zip(X["id"], y)}
    with pytest.raises(ValueError, match="X has the id 1, and y a label for '1'"):
        SequenceClassifier(gestures(), "kind").fit(X, labels)


@pytest.mark.parametrize(
    "ask", [inspection.filtered, inspection.smoothed, inspection.forecast, inspection.best_path]
)
def test_every_question_refuses_a_static_value_that_changes(movements, ask):
    X = movements[0].assign(kind=np.where(movements[0]["time"] == 2, "busy", "calm"))
    with pytest.raises(ValueError, match="'kind' holds for a whole sequence"):
        ask(gestures(), X, "z")


def test_a_split_by_rows_is_refused(panel):
    with pytest.raises(ValueError, match=r"was split.*SequenceKFold"):
        cross_val_score(
            SequenceClassifier(staged()), *panel, cv=KFold(2, shuffle=True), error_score="raise"
        )


def test_saving_cloning_and_warm_starts(fitted, panel, tmp_path):
    X, y = panel
    fitted.save(tmp_path / "model.json")
    loaded = SequenceClassifier.load(tmp_path / "model.json")
    assert loaded.network == fitted.network and loaded.get_params() == fitted.get_params()
    for other in (loaded, pickle.loads(pickle.dumps(fitted)), clone(loaded).fit(X, y)):
        assert_allclose(other.predict_proba(X), fitted.predict_proba(X), atol=1e-12)
    warm = loaded.set_params(warm_start=True).fit(X, y)
    assert_allclose(warm.predict_proba(X), fitted.predict_proba(X), atol=0.01)
    fitted.network_.write(tmp_path / "network.json")
    assert DynamicNetwork.read(tmp_path / "network.json") == fitted.network_
    with pytest.raises(ValueError, match=r"SequenceClassifier\.load"):
        SequenceDensity.load(tmp_path / "model.json")


def test_hidden_states_are_found_without_labels(movements, tmp_path):
    X = movements[0].assign(time=pd.to_timedelta(movements[0]["time"], unit="h"))
    model = SequenceDensity(gestures(False), step=pd.Timedelta("1h"), random_state=0).fit(X)
    assert_allclose(np.sort(model.network_["v"].knowledge.mean), [0, 4], atol=0.4)
    assert list(inspection.smoothed(model, X, "z")) == ["latent 1", "latent 2"]
    model.save(tmp_path / "model.json")
    assert SequenceDensity.load(tmp_path / "model.json").score(X) == pytest.approx(model.score(X))


def test_draws_give_intervals(panel):
    X, y = panel
    model = SequenceClassifier(staged(False), n_draws=40, random_state=0).fit(X, y)
    low, high = model.predict_interval(X[:14])
    found = model.predict_proba(X[:14])
    assert ((low <= found) & (found <= high)).mean() > 0.95 and 0.02 < (high - low).mean() < 0.3


def test_impossible_sequences_are_named_or_dropped(panel):
    X, y = panel[0], panel[1].copy()
    y[3:8] = [1, 3, 2, 3, 3]
    with pytest.raises(ValueError, match=r"Row 5 \(sequence 1, time 2\) is impossible"):
        SequenceClassifier(staged(False)).fit(X, y)
    model = SequenceClassifier(staged(False), on_impossible="drop").fit(X, y)
    assert model.dropped_rows_.tolist() == [3, 4, 5, 6, 7]
    with pytest.raises(ValueError, match=r"Row 5 \(sequence 1, time 2\) is impossible"):
        inspection.smoothed(model, X.assign(stage=y), "stage")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda X: X.drop(columns="id"), "no column 'id'"),
        (lambda X: X.assign(id=X["id"].mask(X.index == 4)), "'id' is empty in row 4"),
        (lambda X: X.assign(time=X["time"] // 2), "more than once"),
        (lambda X: X.assign(time=X["time"] * 1.5), "no whole number of steps"),
        (lambda X: X.assign(time=X["time"] * 86400), "Pass the time between two steps"),
        (lambda X: X.assign(time=pd.to_datetime(X["time"], unit="D")), "how long a step is"),
        (lambda X: X.assign(time=X["time"].astype(str)), "must hold finite numbers"),
        (lambda X: X.assign(age=1), "'age' is no variable"),
        (lambda X: X[1:], "inconsistent numbers of samples"),
    ],
)
def test_faulty_tables_are_refused(panel, change, message):
    with pytest.raises(ValueError, match=message):
        SequenceClassifier(staged()).fit(change(panel[0]), panel[1])


def test_a_static_variable_has_one_value_in_any_of_the_rows():
    X = {"id": 0, "time": [0, 1], "v": [0.0, 1.0]}
    with pytest.raises(ValueError, match="'kind' holds for a whole sequence"):
        inspection.smoothed(gestures(), X | {"kind": ["calm", "busy"]}, "z")
    found = inspection.smoothed(gestures(), X | {"kind": [None, "busy"]}, "z")
    assert_allclose(found, inspection.smoothed(gestures(), X | {"kind": "busy"}, "z"))


def test_an_unknown_number_is_not_carried_across_steps():
    template = with_values(regressions())
    X = {"id": 0, "time": [0, 1, 2], "dose": 1.0}
    for more in ({"v": [0.0, None, 1.0]}, {"time": [0, 1, 3], "v": 1.0}):
        with pytest.raises(ValueError, match="'v' has a gap or a skipped step"):
            inspection.smoothed(template, X | more, "z")
    # Gaps at the end carry nothing.
    found = inspection.smoothed(template, X | {"v": [0.5, None, None]}, "z")
    row = {"v[0]": 0.5} | {f"dose[{t}]": 1.0 for t in range(3)}
    assert_allclose(found[2:], inspection.posterior(template.unroll(3), row, "z[2]"), atol=1e-9)
    kalman = DynamicNetwork([Node("level", float, ["level[t-1]"]), Node("v", float, ["level"])])
    with pytest.raises(ValueError, match="'level' has no column"):
        SequenceDensity(kalman).fit({"id": 0, "time": [0, 1, 2], "v": [0.0, 1.0, 3.0]})


def test_too_much_between_steps_is_refused():
    chains = [Node(f"z{i}", TWO, [f"z{i}[t-1]"]) for i in range(12)]
    X = {"id": 0, "time": [0, 1]} | {node.name: ["no", None] for node in chains}
    with pytest.raises(ValueError, match="The steps are joined by"):
        SequenceDensity(DynamicNetwork(chains)).fit(X)
    # Variables without gaps are only read.
    X |= {node.name: ["no", "yes"] for node in chains}
    table = SequenceDensity(DynamicNetwork(chains)).fit(X).network_.table("z3")
    assert_allclose(table, [[0.25, 0.75], [0.5, 0.5]])


def test_layers_are_fitted_beforehand(panel):
    X, y = panel
    nodes = [Node("marker", float), Node("level", [1, 2, 3], ["marker"], Neural())]
    stage = Node("stage", [1, 2, 3], ["stage[t-1]", "level"])
    with pytest.raises(ValueError, match=r"Neural of \['level'\] cannot be learned"):
        SequenceClassifier(DynamicNetwork([*nodes, stage])).fit(X, y)
    alone = ACClassifier(Network(nodes), "level", random_state=0).fit(X[["marker"]], y)
    nodes[1] = Node("level", [1, 2, 3], ["marker"], alone.network_["level"].knowledge, fixed=True)
    assert SequenceClassifier(DynamicNetwork([*nodes, stage])).fit(X, y).score(X, y) > 0.7


@pytest.mark.filterwarnings("ignore:The chains that drew")
def test_hidden_states_go_with_threads_and_draws(movements):
    X, y = movements[0][:110], movements[1][:110]
    model = SequenceClassifier(gestures(False), n_init=2, random_state=0)
    expected = model.fit(X, y).predict_proba(X)
    assert_array_equal(model.set_params(n_jobs=2).fit(X, y).predict_proba(X), expected)
    low, high = model.set_params(n_jobs=None, n_draws=20).fit(X, y).predict_interval(X[:2])
    assert (low <= high).all() and (high - low).max() > 0.01


def test_labels_of_steps_lower_the_weight_of_a_wrong_network_alone():
    X = draw(staged(), [6] * 40)
    X, y = X.drop(columns="stage"), X["stage"]
    assert SequenceClassifier(staged(False), "stage").fit(X, y).generative_weight_ == 1
    # Copies of one marker are not the independent readings that this network takes them for.
    copies = dict.fromkeys("abcd", X["marker"])
    step = [Node("stage", [1, 2, 3], ["stage[t-1]"], ONWARDS)]
    step += [Node(name, float, ["stage"]) for name in ("marker", *copies)]
    wrong = SequenceClassifier(DynamicNetwork(step), "stage").fit(X.assign(**copies), y)
    assert wrong.generative_weight_ < 1
