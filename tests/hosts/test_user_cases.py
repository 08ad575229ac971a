"""What goes wrong for the users of counterfactual tools, tried through DiCE and through Alibi."""

import io
import pickle
import random
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import IsolationForest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import OneClassSVM

from iarc_plugin import CausalModel, Constraints, Detector

NO_LAWS = CausalModel([])


def table(rows=400, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.normal(10, 2, (rows, 3)).round(2), columns=["a", "b", "c"])


def total(rows):
    return rows["a"] + rows["b"]


SUM = Detector(score=total, threshold=25)
HIGH = pd.DataFrame({"a": [14.0, 15.0], "b": [13.5, 12.0], "c": [10.0, 9.0]})


def all_answers(answers):
    assert all(frame is not None for frame in answers)
    return pd.concat(answers)


def test_an_impossible_request_gets_a_reason_and_costs_other_rows_nothing(Host):
    host = Host(SUM, table(), constraints=Constraints(immutable=["a"]))
    stuck, helped = host.ask(HIGH.assign(a=[24.0, 15.0]))
    assert stuck is None
    assert "immutable" in host.reasons[0]
    assert total(helped).item() <= 25


def test_an_unreadable_cell_costs_its_row_alone(Host):
    host = Host(SUM, table())
    unread, helped = host.ask(HIGH.assign(b=["<5", 12.0]))
    assert unread is None and "'b' holds '<5'" in host.reasons[0]
    assert total(helped.astype(float)).item() <= 25


def test_fit_scores_only_a_sample_of_a_million_rows(Host):
    scored = []
    detector = Detector(score=lambda rows: scored.append(len(rows)) or total(rows), threshold=25)
    host = Host(detector, table(1_000_000), causal_model=NO_LAWS)
    assert sum(scored) < 100_000
    assert (total(all_answers(host.ask(HIGH))) <= 25).all()


def test_answers_stay_normal_in_float32_and_through_csv(Host):
    train = table()
    forest = IsolationForest(n_estimators=30, contamination=0.05, random_state=0).fit(train)
    answers = all_answers(Host(forest, train).ask(train[forest.predict(train) < 0], n=2))
    for stored in (answers, answers.astype("float32"), pd.read_csv(io.StringIO(answers.to_csv(index=False)))):
        assert (forest.predict(stored) == 1).all()


def test_the_users_tables_and_random_state_are_untouched(Host):
    def states():
        return pickle.dumps((random.getstate(), np.random.get_state()))  # noqa: NPY002

    train, rows, before = table(), HIGH.copy(), states()
    Host(SUM, train).ask(rows)
    pd.testing.assert_frame_equal(train, table())
    pd.testing.assert_frame_equal(rows, HIGH)
    assert states() == before


def test_another_process_gives_the_same_answer_and_only_wachter_needs_tensorflow(Host, request):
    script = (
        "import sys; sys.modules['tensorflow'] = None;"
        f"from tests.hosts.conftest import {Host.__name__} as Host; from tests.hosts.test_user_cases import *;"
        "print(all_answers(Host(SUM, table(), random_state=3).ask(HIGH, n=2)).to_csv(), flush=True);"
        "import iarc_plugin; iarc_plugin.methods()['wachter'].load()"
    )
    there = subprocess.run([sys.executable, "-c", script], cwd=request.config.rootpath, capture_output=True, text=True)
    here = all_answers(Host(SUM, table(), random_state=3).ask(HIGH, n=2)).to_csv()
    assert there.stdout.split() == here.split(), there.stderr
    assert "install iarc-plugin[alibi]" in there.stderr


@pytest.mark.parametrize("limits", [Constraints(immutable=["c"]), Constraints(ranges={"c": (13.5, 20)})])
def test_limits_hold_even_against_a_consequence(Host, limits):
    train = table().assign(c=lambda t: t["a"])
    host = Host(SUM, train, causal_model=CausalModel(formulas={"c": "a"}), constraints=limits)
    answers = all_answers(host.ask(HIGH.assign(c=HIGH["a"]), n=3))
    assert (answers["c"] >= 13.5).all()
    assert (answers["c"] == answers["a"]).all()
    assert (total(answers) <= 25).all()


def test_a_rule_holds_in_every_answer(Host):
    host = Host(SUM, table(), constraints=Constraints(rules=["b <= a - 4"]))
    answers = all_answers(host.ask(HIGH, n=3))
    assert (answers["b"] <= answers["a"] - 4 + 1e-9).all()


def test_a_fixed_impossible_value_stays_and_is_named(Host):
    host = Host(SUM, table(), constraints=Constraints(immutable=["a", "c"]))
    stuck, helped = host.ask(HIGH.assign(a=[1000.0, 15.0], c=[10.0, 1000.0]))
    assert stuck is None
    assert "'a'" in host.reasons[0] or " a " in host.reasons[0]
    assert helped["c"].item() == 1000


def test_a_gap_stays_a_gap_unless_filling_it_is_the_change(Host):
    train = table().mask(np.random.default_rng(0).random((400, 3)) < 0.02)
    detector = Detector(score=lambda rows: rows["a"].fillna(30) + rows["b"].fillna(10), threshold=25)
    host = Host(detector, train, causal_model=NO_LAWS)
    kept, filled = host.ask(HIGH.assign(a=[14.0, np.nan], c=np.nan))
    assert kept["c"].isna().all() and filled["c"].isna().all()
    assert filled["a"].notna().all()
    assert host.result.changes.query("position == 1 and feature == 'a'")["before"].isna().tolist() == [True]


def test_every_kind_of_column_comes_back_in_its_dtype(Host):
    rng = np.random.default_rng(0)
    train = pd.DataFrame(
        {
            "count": rng.integers(0, 20, 400),
            "flagged": rng.random(400) < 0.5,
            "nullable": pd.array(rng.integers(0, 5, 400), dtype="Int64"),
            "text": pd.array(rng.choice(["x", "y", "z"], 400), dtype="string"),
            "size": pd.Categorical(rng.choice(["S", "M", "L"], 400), ["S", "M", "L"], ordered=True),
            "code": rng.choice([10, 20, 70], 400),
        }
    )
    seen = []

    def score(rows):
        seen.append(rows.dtypes)
        odd = [rows["count"] > 16, rows["flagged"], rows["nullable"] > 3, rows["text"] == "z", rows["size"] == "L"]
        return sum(np.asarray(cells, dtype=float) for cells in [*odd, rows["code"] > 30])

    rows = train[score(train) >= 3]
    answers = all_answers(Host(Detector(score, 0.5), train, categorical=["code"], causal_model=NO_LAWS).ask(rows))
    assert all(dtypes.equals(train.dtypes) for dtypes in seen)
    assert answers.dtypes.equals(train.dtypes)
    assert all(answers[name].isin(train[name]).all() for name in train)
    assert (score(answers) == 0).all()


def test_exactly_one_column_of_a_one_hot_group_is_hot(Host):
    colours = pd.get_dummies(np.random.default_rng(0).choice(["red", "green", "blue"], 400), dtype=int)
    train = table().join(colours)
    detector = Detector(score=lambda rows: rows["red"] + 0.01 * rows["a"], threshold=0.9)
    answers = all_answers(Host(detector, train).ask(train[train["red"] == 1].head(3), n=2))
    assert (answers[list(colours)].sum(axis=1) == 1).all()
    assert (answers["red"] == 0).all()


def test_ids_timestamps_and_constants_never_change(Host):
    train = table().assign(
        id=[f"r{i}" for i in range(400)], serial=np.arange(400) + 2**60, at=pd.date_range("2024", periods=400), unit=1.0
    )
    detector = Detector(score=lambda rows: total(rows) - 1e-3 * (rows["serial"] - 2**60), threshold=24)
    rows = train[detector.score(train) > 24].head(4)
    answers = all_answers(Host(detector, train, categorical=["serial"], ignore=["serial"]).ask(rows))
    fixed = ["id", "serial", "at", "unit"]
    pd.testing.assert_frame_equal(answers[fixed].set_axis(rows.index), rows[fixed])


def test_any_form_of_a_row_gets_the_same_answer(Host):
    host, row = Host(SUM, table()), HIGH.head(1)
    expected = host.ask(row)[0]
    for form in (row[["c", "a", "b"]], row.iloc[0], row.iloc[0].to_dict(), row.to_numpy(), row.to_dict("records")):
        pd.testing.assert_frame_equal(host.ask(form)[0][["a", "b", "c"]], expected)


def test_answers_map_back_under_a_repeated_index(Host):
    host = Host(SUM, table(), causal_model=NO_LAWS)
    answers = host.ask(HIGH.set_axis(["same", "same"]))
    assert [frame["c"].item() for frame in answers] == HIGH["c"].tolist()
    assert host.result.counterfactuals.index.tolist() == [("same", 0), ("same", 0)]


def test_changes_are_in_the_raw_columns_of_a_pipeline(Host):
    train = table().assign(shop=np.random.default_rng(0).choice([1, 2, 3], 400))
    encode = make_column_transformer((OneHotEncoder(), ["shop"]), remainder=StandardScaler())
    model = make_pipeline(encode, OneClassSVM(nu=0.05)).fit(train)
    answers = all_answers(Host(model, train, categorical=["shop"]).ask(train[model.predict(train) < 0]))
    assert answers.dtypes.equals(train.dtypes)
    assert (model.predict(answers) == 1).all()


def test_a_reconstruction_error_and_a_threshold_are_enough(Host):
    train = table().assign(b=lambda t: (t["a"] + 0.1 * t["b"]).round(2))
    centre = train.mean().to_numpy()
    axes = np.linalg.svd(train - centre, full_matrices=False)[2][:2]

    def error(rows):
        centred = rows.to_numpy() - centre
        return np.linalg.norm(centred - centred @ axes.T @ axes, axis=1)

    assert (error(all_answers(Host(Detector(error, 0.4), train).ask(HIGH))) <= 0.4).all()


def test_a_yes_or_no_model_still_gets_a_near_answer(Host):
    detector = Detector(score=lambda rows: total(rows) > 25, threshold=0.5)
    answers = all_answers(Host(detector, table(), causal_model=NO_LAWS, prefer="nearest").ask(HIGH))
    assert total(answers).between(24.5, 25).all()


def test_max_changes_and_forbidden_moves_hold(Host):
    train = table().assign(job=np.random.default_rng(0).choice(["clerk", "boss", "cook"], 400))
    detector = Detector(score=lambda rows: total(rows) + 100 * (rows["job"] == "clerk"), threshold=25)
    limits = Constraints(max_changes=2, forbidden_moves={"job": [("clerk", "boss")]})
    row = HIGH.head(1).assign(job="clerk")
    answers = all_answers(Host(detector, train, constraints=limits, causal_model=NO_LAWS).ask(row, n=3))
    assert (answers["job"] == "cook").all()
    assert ((answers.to_numpy() != row.to_numpy()).sum(axis=1) <= 2).all()


@pytest.mark.parametrize("labels", [("single", "married"), (False, True)])
def test_a_categorical_effect_follows_its_cause(Host, labels):
    rng = np.random.default_rng(0)
    age = rng.integers(10, 60, 1500)
    train = pd.DataFrame({"age": age, "status": np.array(labels)[((age > 22) & (rng.random(1500) < 0.7)) * 1]})
    detector = Detector(score=lambda rows: np.where(rows["age"] > 17, rows["age"] % 10 == 0, 0), threshold=0.5)
    limits = Constraints(ranges={"age": (10, 17)})
    host = Host(detector, train, causal_model=CausalModel([("age", "status")]), constraints=limits)
    (answer,) = host.ask(pd.DataFrame({"age": [30], "status": [labels[1]]}))
    assert answer["status"].tolist() == [labels[0]]


def test_an_answer_stays_in_its_segment(Host):
    train = table().assign(site=["north", "south"] * 200)
    train["a"] += 20 * (train["site"] == "south")
    detector = Detector(score=lambda rows: (rows["a"] - 10 - 20 * (rows["site"] == "south")).abs(), threshold=4)
    rows = HIGH.assign(a=[16.0, 24.0], site=["north", "south"])
    assert all_answers(Host(detector, train).ask(rows))["site"].tolist() == ["north", "south"]


def test_root_causes_blames_the_cause_and_not_its_descendant(Host):
    train = table().assign(b=lambda t: (2 * t["a"] + 0.1 * t["b"]).round(2))
    host = Host(Detector(total, 45), train, causal_model=CausalModel([("a", "b")]))
    assert host.root_causes(pd.DataFrame({"a": [20.0], "b": [41.0], "c": [10.0]})).idxmax(axis=1).item() == "a"


def test_mistakes_are_named_before_any_work(Host):
    with pytest.raises(ValueError, match="'aa'"):
        Host(SUM, table(), constraints=Constraints(immutable=["aa"]))
    with pytest.raises(ValueError, match="cycle"):
        Host(SUM, table(), causal_model=[("a", "b"), ("b", "a")])
    with pytest.raises(ValueError, match="IsolationForest is not fitted"):
        Host(IsolationForest(), table())
