from importlib import import_module

import numpy as np
import pandas as pd
import pytest
from sklearn.cluster import DBSCAN
from sklearn.covariance import EllipticEnvelope
from sklearn.datasets import load_iris
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, RobustScaler, StandardScaler
from sklearn.svm import LinearSVC, OneClassSVM
from sklearn.utils import all_estimators

from iarc_plugin import IARC, Detector, Model, Target
from iarc_plugin.models.arithmetic import _FAST_SCORES
from iarc_plugin.models.model import Shortcut
from tests.core.tables import above, best, fitted, readings, row

PYOD = "abod.ABOD cblof.CBLOF copod.COPOD ecod.ECOD gmm.GMM hbos.HBOS iforest.IForest inne.INNE kde.KDE knn.KNN"
PYOD += " loda.LODA lof.LOF mcd.MCD ocsvm.OCSVM pca.PCA"


@pytest.mark.parametrize("name", PYOD.split())
def test_pyod_detectors_accept_each_answer_alone(name):
    pytest.importorskip("pyod")
    module, detector = name.split(".")
    train = readings(300)
    options = {"CBLOF": {"alpha": 0.7, "beta": 1.1}}.get(detector, {})  # Its defaults may refuse.
    final = getattr(import_module(f"pyod.models.{module}"), detector)(**options)
    if "random_state" in final.get_params():
        final.set_params(random_state=0)
    model = make_pipeline(StandardScaler(), final).fit(train)
    rows = train.iloc[np.argsort(model[-1].decision_scores_)[-3:]]
    explainer = fitted(model, train)
    answers = explainer.explain(rows).counterfactuals
    assert [model.predict(answers.iloc[[k]])[0] for k in range(len(answers))] == [0, 0, 0]
    assert explainer.scorer_.batch_dependent == (detector in ("ECOD", "COPOD"))
    assert (explainer.scorer_.shortcut is None) == (detector == "ABOD")  # Its score of a training row turns on a tie.


@pytest.mark.parametrize(
    "model",
    [
        IsolationForest(max_features=0.5, random_state=0),
        make_pipeline(MinMaxScaler(), IsolationForest(max_samples=500, random_state=0)),
        make_pipeline(RobustScaler(), LocalOutlierFactor(5, novelty=True)),
        LocalOutlierFactor(novelty=True),
        make_pipeline(StandardScaler(), OneClassSVM(nu=0.1)),
    ],
)
def test_a_shortcut_scores_like_its_model_far_from_the_training_rows_too(model):
    train = readings()
    scorer = fitted(model.fit(train), train[train.columns[::-1]]).scorer_
    rows = readings(700, seed=1) * np.random.default_rng(0).lognormal(0, 1, (700, 4))
    quick = scorer.shortcut.predict(scorer.table.read(rows).values)
    assert np.allclose(quick, -model.decision_function(rows), atol=1e-8)


@pytest.mark.parametrize(("library", "name"), _FAST_SCORES)
def test_every_shortcut_still_applies_to_its_library(library, name):
    """A shortcut that a new release breaks is dropped in silence, so only this test would tell."""
    if library == "pyod":
        model = getattr(pytest.importorskip(f"pyod.models.{name.lower()}"), name)()
    else:
        model = dict(all_estimators())[name](**{"novelty": True} if name == "LocalOutlierFactor" else {})
    train = readings(100).to_numpy()
    assert fitted(model.fit(train), train).scorer_.shortcut is not None


@pytest.mark.parametrize("error", [5.0, 0.0])
def test_a_wrong_shortcut_never_makes_a_wrong_answer(error):
    class Speed(Model):
        kind, threshold = "detector", 60

        def predict(self, batch):
            return batch.speed

        def shortcut(self, table):
            seen = table.sample.values[:, 1]  # Without `error` it is right on training rows, so it passes the check.
            return Shortcut(lambda values: values[:, 0] - error - 10 * ~np.isin(values[:, 1], seen))

    explainer = fitted(Speed())
    assert (explainer.scorer_.shortcut is None) == bool(error)
    assert 59.7 <= best(explainer.explain(row(speed=75.0, heat=100.05))).speed <= 60


def test_a_model_that_looks_at_the_whole_batch_is_asked_about_each_row_alone():
    train = readings(100)
    detector = Detector(lambda rows: rows.speed - np.mean([*train.speed, *rows.speed]), 10)
    answer = fitted(detector, train).explain(row(speed=70.0)).counterfactuals
    assert 9.5 < detector.score(answer).item() <= 10


def test_an_ordinary_model_is_called_as_often_for_many_rows_as_for_one():
    calls = []
    explainer = fitted(Detector(lambda rows: calls.append(1) or rows.speed, 60))
    calls.clear()
    explainer.explain(readings().query("speed > 60"))
    assert len(calls) <= 20  # A call for each of the rows would make about a hundred.


def test_errors_and_nan_cost_only_their_own_rows():
    def score(rows):
        if (rows.load == 1000).any() or rows.speed.between(55.01, 55.99).any():
            raise RuntimeError("overload")
        return rows.speed.where(rows.load != 2000)

    rows = pd.concat([row(speed=75.0, load=load) for load in (1000, 50, 2000)], ignore_index=True)
    status = fitted(Detector(score, 60)).explain(rows).status
    assert status["status"].tolist() == ["not_found", "found", "not_found"]
    assert "RuntimeError: overload" in status["reason"][0] and "NaN" in status["reason"][2]


def test_an_interrupt_keeps_the_finished_answers():
    def score(rows):
        if (rows.noise == 0.123).any() and len(rows) != len(flagged):
            raise KeyboardInterrupt
        return rows.speed

    flagged = pd.concat([row(speed=75.0)] * 300 + [row(speed=75.0, noise=0.123)], ignore_index=True)
    with pytest.warns(UserWarning, match="Interrupted"):
        status = fitted(Detector(score, 60)).explain(flagged).status
    assert status["status"][0] == "found" and status["reason"][300] == "interrupted"


@pytest.mark.parametrize(
    "model", [LogisticRegression(max_iter=500), RandomForestClassifier(20, random_state=0), LinearSVC()]
)
def test_classifiers_reach_a_named_class_or_any_other(model):
    iris = load_iris(as_frame=True)
    labels, rows = iris.target_names[iris.target], iris.data.iloc[[0, 60, 120]]
    explainer = IARC(model.fit(iris.data, labels)).fit(iris.data)
    assert (model.predict(explainer.explain(rows).counterfactuals) != model.predict(rows)).all()
    result = explainer.explain(rows, target="virginica")
    assert result.status["status"].tolist() == ["found", "found", "already_normal"]
    assert set(model.predict(result.counterfactuals)) == {"virginica"}


def test_a_classifiers_own_threshold_and_a_wanted_probability():
    train = readings()
    logistic = LogisticRegression(C=0.001, max_iter=500).fit(train, train.speed > 55)
    sure = fitted(logistic).explain(row(), target=Target(True, probability=0.8)).counterfactuals
    assert 0.8 <= logistic.predict_proba(sure)[0, 1] < 0.82
    strict = FixedThresholdClassifier(logistic, threshold=0.8).fit(train, train.speed > 55)
    assert strict.predict(fitted(strict).explain(row()).counterfactuals).tolist() == [True]


def test_a_regressor_reaches_a_range():
    train = readings()
    model = LinearRegression().fit(train, train.speed + train.load)
    assert 120 <= model.predict(fitted(model).explain(row(), target=(120, 121)).counterfactuals)[0] <= 121
    with pytest.raises(ValueError, match="target="):
        fitted(model).explain(row())


def test_a_model_fitted_on_an_array_or_on_fewer_columns():
    train = readings()
    for model in (EllipticEnvelope().fit(train.to_numpy()), EllipticEnvelope().fit(train[["heat", "speed"]])):
        assert best(fitted(model, train.assign(id=train.index.astype(str))).explain(row(heat=130.0, id="x"))).id == "x"


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (IsolationForest(), "IsolationForest is not fitted"),
        (make_pipeline(StandardScaler(), OneClassSVM()), "OneClassSVM is not fitted"),
        (LocalOutlierFactor().fit(readings()), "novelty=True"),
        (DBSCAN().fit(readings()), "DBSCAN"),
        (GaussianMixture().fit(readings()), "GaussianMixture is not a detector"),
        (RandomForestClassifier(2).fit(readings(), readings() > 50), "several targets"),
        (DummyClassifier(strategy="uniform").fit(readings(), readings().load > 50), "`predict` is random"),
        ("forest", "Cannot score"),
        (Detector(lambda rows: rows, 0), "one number a row"),
        (above("speed", -1), "threshold"),
    ],
)
def test_a_model_that_cannot_work_gets_one_clear_error(model, message):
    with pytest.raises((TypeError, ValueError), match=message):
        fitted(model)
