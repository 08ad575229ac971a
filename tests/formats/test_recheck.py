"""`recheck` agrees with the other model's own `predict`, also after a pickle."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier

from iarc_plugin import IARC, CausalModel, Classifier, Detector, Target

RANDOM = np.random.default_rng(0)
TRAIN = pd.DataFrame(RANDOM.normal(size=(300, 2)).round(2), columns=["a", "b"])
NOISY = TRAIN + RANDOM.normal(0, 0.5, TRAIN.shape)
SIDES = np.array(["left", "middle", "right"])[np.digitize(TRAIN["a"], [-0.5, 0.5])]


def explain(model, rows, train=TRAIN, **options):
    return IARC(model, CausalModel([]), prefer="nearest").fit(train).explain(rows, **options)


def assert_rechecks(result, model, expected):
    assert 0 < np.mean(expected) < 1
    expected = pd.Series(np.asarray(expected), result.counterfactuals.index, name="accepted")
    for each in (result, pickle.loads(pickle.dumps(pickle.loads(pickle.dumps(result))))):
        pd.testing.assert_series_equal(each.recheck(model), expected)


@pytest.mark.parametrize("target", [None, 1])
def test_a_detector(target):
    old, new = (IsolationForest(n_estimators=10, contamination=0.1, random_state=k).fit(TRAIN) for k in (0, 1))
    result = explain(old, TRAIN[(old.predict(TRAIN) == 1) == bool(target)].head(15), n=2, target=target)
    assert result.recheck(old).all()
    assert_rechecks(result, new, new.predict(result.counterfactuals) == (-1 if target else 1))


def test_a_detector_that_depends_on_its_batch_judges_each_answer_alone():
    ecod = pytest.importorskip("pyod.models.ecod").ECOD(contamination=0.1).fit(TRAIN.to_numpy())
    result = explain(Detector(lambda rows: rows["a"], 1.5), pd.DataFrame({"a": 3.0, "b": np.linspace(0, 3, 40)}))
    answers = result.counterfactuals.to_numpy()
    alone = np.array([ecod.predict(answer[None])[0] == 0 for answer in answers])
    assert (alone != (ecod.predict(answers) == 0)).any()
    assert_rechecks(result, ecod, alone)


def test_each_row_of_a_classifier_keeps_its_own_goal():
    old, new = (LogisticRegression().fit(rows, SIDES) for rows in (TRAIN, NOISY))
    result = explain(old, TRAIN.head(20))
    expected = new.predict(result.counterfactuals) != old.predict(TRAIN.head(20))[result.positions]
    assert_rechecks(result, new, expected)
    assert_rechecks(result, Classifier(lambda rows: new.predict_proba(rows)[:, ::-1], new.classes_[::-1]), expected)
    assert_rechecks(result, new.predict_proba, expected)


def test_a_probability_and_a_cutoff_of_the_models_own_count():
    old, new = (LogisticRegression().fit(rows, TRAIN["a"] > 0) for rows in (TRAIN, NOISY))
    result = explain(old, TRAIN[TRAIN["a"] < 0].head(20), target=Target(True, 0.9))
    chances = new.predict_proba(result.counterfactuals)[:, 1]
    assert chances.min() > 0.5 and not result.recheck(new).any()
    strict = FixedThresholdClassifier(new).fit(NOISY, TRAIN["a"] > 0)
    result = explain(old, TRAIN[TRAIN["a"] < 0].head(20), target=True, margin=0.35)
    strict.threshold = float(np.median(new.predict_proba(result.counterfactuals)[:, 1]))
    assert_rechecks(result, strict, strict.predict(result.counterfactuals))


def test_a_regressor():
    old, new = (LinearRegression().fit(TRAIN, TRAIN["a"] + slope * TRAIN["b"]) for slope in (0, 0.3))
    result = explain(old, TRAIN[TRAIN["a"] < 0].head(20), target=(1, 2))
    assert_rechecks(result, new, pd.Series(new.predict(result.counterfactuals)).between(1, 2))


def test_the_model_gets_what_it_got_in_training():
    rows = np.column_stack([np.full(5, 3.0), np.arange(5) - 2])
    result = explain(Detector(lambda batch: batch[:, 0], 1), rows, TRAIN.to_numpy())
    assert_rechecks(result, Detector(lambda batch: batch[:, 1], 0), rows[:, 1] <= 0)
    train = TRAIN.assign(side=pd.Categorical(SIDES, ["right", "left", "middle"]))
    result = explain(
        Detector(lambda batch: batch["a"], 1), {"a": [3, 3], "b": [0, 0], "side": ["left", "right"]}, train
    )
    assert_rechecks(result, Detector(lambda batch: batch["side"].cat.codes, 0), [False, True])


def test_an_answer_on_which_the_model_fails_is_not_accepted():
    def score(rows):
        if (rows["b"] > 0).any():
            raise ValueError("out of range")
        return rows["a"]

    result = explain(Detector(lambda rows: rows["a"], 1), {"a": [3.0, 3.0], "b": [-1.0, 1.0]})
    assert_rechecks(result, Detector(score, 2), [True, False])


def test_no_answers_and_models_of_another_kind():
    detector = Detector(lambda rows: rows["a"], 1)
    assert explain(detector, {"a": 0, "b": 0}).recheck(detector).empty
    with pytest.raises(TypeError, match="for a detector, but the model is a regressor"):
        explain(detector, {"a": 3, "b": 0}).recheck(LinearRegression().fit(TRAIN, TRAIN["a"]))
    result = explain(LogisticRegression().fit(TRAIN, SIDES), TRAIN.head(1))
    with pytest.raises(ValueError, match="for the classes"):
        result.recheck(LogisticRegression().fit(TRAIN, SIDES == "left"))
