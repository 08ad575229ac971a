"""Rows with no fault are taken safely inside, to values that can exist."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.ensemble import GradientBoostingClassifier, IsolationForest, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.svm import OneClassSVM

from iarc_plugin import IARC, CausalModel, Classifier, Constraints, Detector, Target
from iarc_plugin.evaluation import refitted
from tests.diagnosis.tables import changed, loans, lof, parcels

NO_LAWS = CausalModel([])
CLOUD = pd.DataFrame(np.random.default_rng(0).normal(size=(800, 4)).round(2), columns=list("abcd"))
RADIUS = Detector(lambda rows: np.linalg.norm(rows, axis=1), 3.0)


def test_a_coherent_extreme_is_rare_and_a_row_just_over_is_borderline():
    rows = pd.DataFrame(
        [[2.3, 2.3, -2.3, 2.3], [1.55, 1.5, -1.5, 1.5], [9.5, 0, 0, 0], [0, 0, 0, 0]], columns=list("abcd")
    )
    status = IARC(RADIUS).fit(CLOUD).explain(rows).status
    assert status["verdict"].tolist() == ["rare", "borderline", "fault", ""]
    assert "alarm is weak" in status["why"][1] and "higher than in" in status["why"][0]
    assert status["severity"].rank().tolist() == [3, 2, 4, 1]


def test_likely_answers_outlive_a_retraining_and_nearest_ones_often_do_not():
    forest = IsolationForest(contamination=0.05, random_state=0).fit(CLOUD)
    rows = CLOUD[forest.predict(CLOUD) == -1]
    likely, nearest = (IARC(forest, prefer=prefer).fit(CLOUD).explain(rows) for prefer in ("likely", "nearest"))
    refits = [refitted(forest, CLOUD, random_state=seed) for seed in (1, 2, 3)]
    assert np.mean([likely.recheck(again) for again in refits]) >= 0.85
    assert np.mean([nearest.recheck(again) for again in refits]) < 0.7


def test_a_classifier_has_no_faults_and_its_answers_outlive_a_retraining():
    labels = CLOUD.a + CLOUD.b + np.random.default_rng(1).logistic(0, 0.4, len(CLOUD)) > 0
    model = GradientBoostingClassifier(n_estimators=40, random_state=0).fit(CLOUD, labels)
    rows = CLOUD[~model.predict(CLOUD)].head(50)
    likely, nearest = (IARC(model, prefer=kind).fit(CLOUD).explain(rows, target=True) for kind in ("likely", "nearest"))
    # Many answers share a corner of the trees and fail together, so one retraining says little.
    refits = [refitted(model, CLOUD, labels, seed) for seed in range(10)]
    assert np.mean([likely.recheck(again) for again in refits]) >= 0.8
    assert np.mean([nearest.recheck(again) for again in refits]) < 0.6
    assert (
        set(likely.status["verdict"]) == {""}
        and likely.status["why"].str.contains("is lower than that of").mean() > 0.9
    )


def test_a_margin_or_a_probability_replaces_safely():
    row, model = CLOUD.head(1).assign(a=-1.0, b=-1.0), LogisticRegression().fit(CLOUD, CLOUD.a + CLOUD.b > 0)
    explainer = IARC(model, NO_LAWS).fit(CLOUD)
    assert explainer.explain(row).scores.item() > 0.6
    assert 0.55 <= explainer.explain(row, target=Target(True, 0.55)).scores.item() < 0.6
    assert 0.5 < explainer.explain(row, margin=0).scores.item() < 0.55


def test_a_regressor_s_answer_lies_a_little_inside_its_range():
    explainer = IARC(LinearRegression().fit(CLOUD, CLOUD.a), NO_LAWS).fit(CLOUD)
    assert 0.02 < explainer.explain(CLOUD.head(1).assign(a=-1.0), target=(0, None)).scores.item() < 0.2


def test_where_nothing_safe_is_allowed_the_threshold_will_do():
    limits = Constraints(immutable=["b", "c", "d"], ranges={"a": (1.4, None)})
    result = IARC(RADIUS, NO_LAWS, limits).fit(CLOUD).explain({"a": 1.9, "b": 1.5, "c": 1.5, "d": 1.5})
    assert 1.4 <= result.counterfactuals.a.item() <= 1.5


def test_answers_take_values_that_occur_in_combinations_that_occur():
    train, rows = loans(), loans(1500, seed=1)
    detector = lof(train)
    answers = IARC(detector).fit(train).explain(rows[detector.predict(rows) == -1]).counterfactuals
    assert len(answers) >= 40 and set(answers.term) <= {36, 60}
    assert ((answers.status == "Current") == (answers.balance > 0)).mean() >= 0.95
    due = answers.amount * answers.rate / 1200 / (1 - (1 + answers.rate / 1200) ** -answers.term)
    assert np.isclose(answers.installment, due, rtol=0.05).mean() >= 0.95


def test_columns_that_measure_one_thing_shrink_together():
    train, rows = parcels(), parcels(600, seed=1)
    forest = IsolationForest(contamination=0.05, random_state=0).fit(train)
    result = IARC(forest).fit(train).explain(rows[forest.predict(rows) == -1])
    answers = result.counterfactuals
    assert (result.status["verdict"] == "fault").mean() <= 0.1
    assert np.isclose(answers.weight, answers.length * answers.width * answers.depth / 54, rtol=0.2).mean() >= 0.95


def test_a_fault_in_a_few_of_many_metrics_changes_about_as_few():
    rng = np.random.default_rng(0)
    train = pd.DataFrame(
        (rng.normal(size=(1000, 3)) @ rng.normal(size=(3, 30)) + rng.normal(0, 0.3, (1000, 30))).round(2)
    )
    rows = train.head(20).copy()
    rows.iloc[:, :6] += 5 * train.std()[:6].to_numpy().round(2)
    forest = IsolationForest(contamination=0.2, random_state=0).fit(train)
    cells = changed(IARC(forest).fit(train).explain(rows))
    assert len(cells) >= 10 and np.mean([columns == set(range(6)) for columns in cells]) >= 0.8


def test_prefer_is_checked():
    with pytest.raises(ValueError, match="'likely' or 'nearest'"):
        IARC(RADIUS, prefer="closest").fit(CLOUD)


def test_answers_outlive_a_retraining_where_many_training_rows_lie_on_the_threshold():
    rng = np.random.default_rng(0)
    train, rows = (pd.DataFrame(rng.normal(size=(300, 10)), columns=list("abcdefghij")) for _ in range(2))
    detector = OneClassSVM(nu=0.05).fit(train)
    result = IARC(detector, NO_LAWS).fit(train).explain(rows[detector.predict(rows) == -1])
    assert result.recheck(refitted(detector, train, random_state=1)).mean() >= 0.85


def test_the_answer_moves_the_cell_that_is_blamed_unless_the_user_has_made_it_dear():
    detector = Detector(lambda rows: rows.a + 1.5 * rows.b, 4.0)
    explainer, row = IARC(detector, NO_LAWS).fit(CLOUD), {"a": 2.2, "b": 1.3, "c": 0.0, "d": 0.0}
    assert explainer.root_causes(row).idxmax(axis=1).item() == "a" and changed(explainer.explain(row)) == [{"a"}]
    assert changed(explainer.explain(row, constraints=Constraints(costs={"a": 1.5}))) == [{"b"}]


def test_a_forest_need_not_be_unanimous():
    labels = CLOUD.a + 0.3 * np.random.default_rng(1).normal(size=len(CLOUD)) > -1.3
    forest = RandomForestClassifier(100, random_state=0).fit(CLOUD, labels)
    answers = IARC(forest, NO_LAWS).fit(CLOUD).explain(CLOUD[~labels].head(20), target=True).counterfactuals
    assert 0.95 < np.median(forest.predict_proba(answers)[:, 1]) < 1


def test_a_column_that_the_model_ignores_does_not_hold_back_one_that_is_tied_to_it():
    train = parcels()[["length", "width", "depth"]]
    explainer = IARC(Classifier(lambda rows: expit(rows.length - 24))).fit(train)
    result = explainer.explain(train[train.length < 18].head(20), target=1)
    answers = result.counterfactuals
    assert (result.scores > 0.6).all() and np.allclose(answers.width, 0.9 * answers.length, rtol=0.15)
