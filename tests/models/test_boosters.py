"""CatBoost and the native boosters are taken as they are, and every model gets its columns by name."""

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import VotingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression

from iarc_plugin import IARC, CausalModel, Target
from iarc_plugin.exact import Exact

_rng = np.random.default_rng(0)
NUMBERS = pd.DataFrame({"net income": _rng.integers(0, 100, 400), "debt": _rng.integers(0, 100, 400)})
TRAIN = NUMBERS.assign(zone=pd.Categorical(_rng.choice(list("abc"), 400)))
VALUES = (TRAIN["net income"] - 0.3 * TRAIN["debt"] + 10 * (TRAIN["zone"] == "b")) / 40
TRUTHS = {"two": 1 * (VALUES > 1), "three": pd.qcut(VALUES, 3, labels=False), "value": VALUES}
CATBOOST = {"iterations": 20, "depth": 3, "learning_rate": 0.4, "verbose": 0, "thread_count": 1}
CATBOOST |= {"allow_writing_files": False}


def turned(frame):
    return frame[frame.columns[::-1]]


def explained(model, train=TRAIN, target=1, explainer=IARC, **roles):
    """The result for the rows with the lowest values, from a table with its columns in another order."""
    train = turned(train) if isinstance(train, pd.DataFrame) else train
    rows = train.take(VALUES.nsmallest(4).index, axis=0)
    result = explainer(model, CausalModel([])).fit(train, **roles).explain(rows, target=target)
    assert result.status["status"].tolist() == ["found"] * 4
    return result


@pytest.mark.parametrize("zones", [list("abc"), [10, 20, 70]])
def test_catboost_is_given_its_categories_by_name(zones):
    train = TRAIN.assign(zone=TRAIN["zone"].map(dict(zip("abc", zones, strict=True))).tolist())
    model = pytest.importorskip("catboost").CatBoostClassifier(cat_features=["zone"], **CATBOOST)
    model.fit(train, np.where(TRUTHS["two"], "granted", "refused"))
    answers = explained(model, train, Target("granted", 0.8), categorical=["zone"]).counterfactuals
    assert (model.predict_proba(turned(answers))[:, 0] >= 0.8).all() and set(answers["zone"]) <= set(zones)


@pytest.mark.parametrize(
    "wrapper", [CalibratedClassifierCV, lambda model: VotingClassifier([("own", model)], voting="soft")]
)
def test_a_meta_estimator_gets_the_columns_that_only_its_member_can_name(wrapper):
    model = wrapper(pytest.importorskip("catboost").CatBoostClassifier(**CATBOOST)).fit(NUMBERS, TRUTHS["two"])
    assert model.predict(explained(model, NUMBERS).counterfactuals[NUMBERS.columns]).all()


def test_catboost_fitted_on_an_array_gets_its_columns_by_position():
    model = pytest.importorskip("catboost").CatBoostRegressor(**CATBOOST).fit(turned(NUMBERS).to_numpy(), VALUES)
    assert (model.predict(explained(model, NUMBERS, (1, None)).counterfactuals.to_numpy()) >= 1).all()


def test_catboost_must_be_fitted_and_stay_as_it_was():
    model = pytest.importorskip("catboost").CatBoostRegressor(**CATBOOST)
    with pytest.raises(NotFittedError):
        IARC(model).fit(NUMBERS)
    explainer = IARC(model.fit(NUMBERS, VALUES), CausalModel([])).fit(NUMBERS)
    with pytest.raises(ValueError, match="CatBoostRegressor is not one of those"):
        Exact(model).fit(NUMBERS)
    model.fit(NUMBERS, -VALUES)
    with pytest.raises(ValueError, match="has changed"):
        explainer.explain(NUMBERS.head(1), target=(1, None))


def native(library, options, train, truth):
    """A booster, and its own `predict`."""
    module = pytest.importorskip(library)
    if library == "xgboost":
        booster = module.train(options | {"nthread": 1}, module.DMatrix(train, truth, enable_categorical=True), 8)
        return booster, lambda rows: booster.predict(module.DMatrix(rows, enable_categorical=True))
    if library == "lightgbm":
        options = options | {"verbose": -1, "num_threads": 1, "learning_rate": 0.4}
        booster = module.train(options, module.Dataset(train, truth), 8)
    else:
        categories = ["zone"] if isinstance(train, pd.DataFrame) else None
        booster = module.CatBoost(options | CATBOOST).fit(train, truth, cat_features=categories)
    return booster, booster.predict


@pytest.mark.parametrize("on_array", [False, True])
@pytest.mark.parametrize(
    ("library", "options", "truth", "accepts"),
    [
        ("xgboost", {"objective": "binary:logistic"}, "two", lambda said: said > 0.5),
        ("xgboost", {"objective": "binary:logitraw"}, "two", lambda said: said > 0),
        ("xgboost", {"objective": "multi:softmax", "num_class": 3}, "three", lambda said: said == 1),
        ("xgboost", {}, "value", lambda said: said >= 1),
        ("lightgbm", {"objective": "binary"}, "two", lambda said: said > 0.5),
        ("lightgbm", {"objective": "multiclass", "num_class": 3}, "three", lambda said: said.argmax(axis=1) == 1),
        ("lightgbm", {}, "value", lambda said: said >= 1),
        ("catboost", {"loss_function": "Logloss"}, "two", lambda said: said > 0),
        ("catboost", {}, "value", lambda said: said >= 1),
    ],
)
def test_a_native_booster_is_explained(library, options, truth, accepts, on_array):
    train = NUMBERS.to_numpy() if on_array else TRAIN
    booster, predict = native(library, options, train, TRUTHS[truth])
    explainer = IARC if library == "catboost" else Exact
    result = explained(booster, train, (1, None) if truth == "value" else 1, explainer)
    answers = result.counterfactuals
    assert accepts(predict(np.asarray(answers) if on_array else answers[TRAIN.columns])).all()
    assert explainer is IARC or result.status["reason"].str.startswith("proven nearest").all()
    assert np.asarray(result.recheck(booster)).all()


class OwnModel:
    """It has a classifier's methods, and says nothing of what it was fitted on."""

    def __init__(self, columns_of):
        self.columns_of, self.inner = columns_of, LogisticRegression().fit(NUMBERS.to_numpy(), TRUTHS["two"])

    def predict(self, rows):
        return self.inner.predict(self.columns_of(rows))

    def predict_proba(self, rows):
        return self.inner.predict_proba(self.columns_of(rows))


@pytest.mark.parametrize(
    "columns_of",
    [
        lambda rows: rows[NUMBERS.columns].to_numpy(),
        lambda rows: rows[NUMBERS.columns].to_numpy() if isinstance(rows, pd.DataFrame) else rows,
        lambda rows: rows[:, ::-1],
    ],
    ids=["frames", "frames by name or arrays", "arrays"],
)
def test_a_model_that_does_not_say_gets_a_frame_unless_it_takes_only_arrays(columns_of):
    model = OwnModel(columns_of)
    assert model.inner.predict(explained(model, NUMBERS).counterfactuals[NUMBERS.columns].to_numpy()).all()
