import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

from iarc_plugin import IARC, CausalModel, Constraints, Detector
from iarc_plugin.evaluation import Judge, changed, contradiction, distance, evaluate, figures


def flagging(column, above):
    return Detector(lambda rows: rows[column].fillna(0), threshold=above)


@pytest.fixture(scope="module")
def judge(boxes):
    return Judge(flagging("height", 18), boxes.train, boxes.causal)


BOX = {"height": 19, "length": 30.0, "area": 570.0, "weight": 60.0}


@pytest.mark.parametrize(
    ("change", "valid", "faults"),
    [
        ({"height": 18, "area": 540}, True, ()),
        ({}, False, ()),
        ({"height": 18}, True, ("area breaks its law",)),
        ({"height": 18, "area": 540, "weight": 80}, True, ("weight breaks its law",)),
        ({"height": 17.5, "area": 525}, True, ("height is not whole",)),
        ({"height": 4, "area": 120}, True, ("height is out of range",)),
        ({"height": 18, "area": np.nan}, True, ("empties a cell",)),
    ],
)
def test_each_fault_is_named(judge, change, valid, faults):
    score = judge.score(BOX, BOX | change).iloc[0]
    assert (score["valid"], score["faults"], score["usable"]) == (valid, faults, valid and not faults)


def test_an_untouched_cell_out_of_range_is_a_fault(boxes):
    row = BOX | {"weight": 500.0}
    score = Judge(flagging("height", 18), boxes.train).score(row, row | {"height": 18})
    assert score["faults"].item() == ("weight is out of range",)


def test_figures_match_the_arithmetic():
    normal = pd.DataFrame({"x": [0, 4], "y": [0, 2], "kind": ["a", "b"]})  # Standard deviations: 2 and 1.
    row, answer = {"x": 10, "y": 0, "kind": "a"}, {"x": 4, "y": 1, "kind": "b"}
    assert distance(normal, row, answer).item() == pytest.approx((3 + 1 + 1) / 5)
    assert changed(normal, row, answer).item() == 3
    assert contradiction(normal, row, answer, CausalModel([("x", "y", 1)])).item() == pytest.approx((3 + 1) / 2)
    for harmless in ([("x", "y", -1)], [("x", "y")]):
        assert contradiction(normal, row, answer, CausalModel(harmless)).item() == 0
    assert contradiction(normal, row, row | {"x": 4}, CausalModel([("x", "y", 1)])).item() == 0


def test_no_answer_is_invalid_and_means_are_over_valid_answers(judge):
    good = BOX | {"height": 18, "area": 540.0}
    rows = pd.DataFrame([BOX, BOX, BOX, BOX, good], index=list("abcde"))
    answers = pd.DataFrame([BOX | {"weight": 61.0}, good], index=["c", "a"])
    scores = judge.score(rows, answers)
    assert scores["answered"].tolist() == [True, False, True, False, False]
    assert figures(scores)[["valid", "usable", "changed"]].tolist() == [0.25, 0.25, 2]


def test_answers_in_any_form_score_the_same(boxes):
    result = IARC(boxes.detector, boxes.causal).fit(boxes.train).explain(boxes.rows, n=2)
    best = result.counterfactuals.xs(0, level="rank")
    judge = Judge(boxes.detector, boxes.train, boxes.causal)
    expected = judge.score(boxes.rows, result)
    assert expected["usable"].all()
    forms = result.counterfactuals, best.iloc[::-1, ::-1], best.reset_index(drop=True), best.to_numpy(np.float32)
    for answers in forms:
        pd.testing.assert_frame_equal(judge.score(boxes.rows, answers), expected, rtol=1e-4)
    pd.testing.assert_series_equal(
        evaluate(boxes.detector, boxes.train, boxes.rows, best, boxes.causal), figures(expected)
    )


def test_answers_that_match_no_row_are_refused(judge, boxes):
    with pytest.raises(ValueError, match="2 answers for 4 rows"):
        judge.score(boxes.rows, boxes.rows.to_numpy()[:2])
    with pytest.raises(ValueError, match="which no row has"):
        judge.score(boxes.rows, boxes.central)
    with pytest.raises(ValueError, match="labels repeat"):
        judge.score(boxes.rows.set_axis(list("aabb")), boxes.rows.head(1).set_axis(["a"]))


def test_a_curved_law_passes_under_the_boosted_fit_and_a_straight_one_under_the_linear():
    rng = np.random.default_rng(0)
    x = rng.uniform(-3, 3, 1200)
    train = pd.DataFrame({"x": x, "curved": x**3 + rng.normal(0, 0.1, 1200)})
    judge = Judge(flagging("x", 9), train, CausalModel([("x", "curved")]))
    lawful = ~judge.checks[0].broken(train.to_numpy())
    assert lawful.mean() > 0.995
    assert judge.checks[0].broken(np.array([[0, 20.0], [2.5, 15.6]])).tolist() == [True, False]


def test_categorical_effects_and_gaps():
    rng = np.random.default_rng(0)
    age = rng.integers(17, 60, 600).astype(float)
    married = (age > 30) & (rng.random(600) < 0.7)
    train = pd.DataFrame(
        {"id": [f"p{i}" for i in range(600)], "age": age, "status": np.where(married, "wed", "single")}
    )
    train.loc[::20, "age"] = np.nan
    judge = Judge(flagging("age", 58), train, CausalModel([("age", "status")]))
    rows = pd.DataFrame({"id": "p", "age": [59, 59, 59, np.nan], "status": "wed"})
    answers = pd.DataFrame({"age": [17, 17, 50, np.nan], "status": ["wed", "single", "divorced", "single"]})
    scores = judge.score(rows, answers)
    assert scores["usable"].tolist() == [False, True, False, True]
    assert scores["faults"].iloc[0] == ("status breaks its law",)
    assert scores["changed"].tolist() == [1, 2, 2, 1]


def test_constraints_are_judged(boxes):
    limits = Constraints(immutable=["weight"], max_changes=1)
    judge = Judge(flagging("height", 18), boxes.train, boxes.causal, limits)
    good = BOX | {"height": 18, "area": 540.0}
    faults = judge.score([BOX, BOX], [good, good | {"weight": 60.5}])["faults"].tolist()
    assert faults == [(), ("breaks an immutable column", "breaks max_changes")]


def test_classifiers_and_regressors():
    train = pd.DataFrame({"x": np.arange(10.0)})
    rows, answers = {"x": [0.0, 9.0]}, {"x": [7.0, 7.0]}
    classifier = LogisticRegression().fit(train, train["x"] > 4)
    assert Judge(classifier, train).score(rows, answers)["valid"].tolist() == [True, False]
    scores = Judge(LinearRegression().fit(train, train["x"]), train, target=(6.5, None)).score(rows, answers)
    assert scores["flagged"].tolist() == [True, False]
    assert figures(scores)["distance"] == pytest.approx(1)


def test_a_column_with_a_few_halves_need_not_be_whole():
    train = pd.DataFrame({"sulphur": np.r_[np.arange(10.0, 210), 23.5], "acid": np.arange(201.0)})
    judge = Judge(Detector(lambda rows: rows["acid"], 150), train, CausalModel([]))
    scores = judge.score(
        pd.DataFrame({"sulphur": [23.5], "acid": 199.0}), pd.DataFrame({"sulphur": [23.5], "acid": 20.0})
    )
    assert scores["usable"].item() == 1
