"""A score may say first which rows are flagged, but the model's verdict has the last word."""

import numpy as np
import pytest
from sklearn.ensemble import IsolationForest
from sklearn.svm import OneClassSVM

from tests.core.tables import fitted, readings

ODD_SPEED = 123.4


def explained(rows, own_verdict=None):
    """The result under an SVM, which has a shortcut, and the sizes of the batches that it was asked to predict."""
    model, batches = OneClassSVM(nu=0.05).fit(readings()), []

    def predict(batch):
        batches.append(len(batch))
        labels = OneClassSVM.predict(model, batch)
        return (
            np.where(batch["speed"] == ODD_SPEED, own_verdict(), labels) if ODD_SPEED in set(batch["speed"]) else labels
        )

    model.predict = predict
    explainer = fitted(model)
    assert explainer.scorer_.shortcut is not None
    batches.clear()
    return explainer.explain(rows), batches


def test_flagged_rows_and_their_answers_share_one_call():
    result, batches = explained(readings(3).assign(speed=120.0))
    assert result.status["status"].tolist() == ["found"] * 3
    assert len(batches) == 1


@pytest.mark.parametrize(("own_verdict", "status"), [(lambda: 1, "already_normal"), (lambda: 1 / 0, "not_found")])
def test_the_model_overrules_its_shortcut(own_verdict, status):
    result, _ = explained(readings(2).assign(speed=[120.0, ODD_SPEED]), own_verdict)
    assert result.status["status"].tolist() == ["found", status]
    assert result.positions.tolist() == [0]


def test_a_plain_library_detector_is_called_once_and_gives_every_number(monkeypatch):
    model, rows = IsolationForest(contamination=0.05, random_state=0).fit(readings()), readings(3).assign(speed=120.0)
    explainer, calls, score = fitted(model, prefer="nearest"), [], IsolationForest.score_samples
    # The model now differs from its shortcut, so a number from there would show.
    monkeypatch.setattr(IsolationForest, "score_samples", lambda *args: calls.append(1) or score(*args) + 1e-5)
    result = explainer.explain(rows[model.predict(rows) == -1])
    assert len(calls) == 2  # The first was the test's own.
    assert result.status["score"].tolist() == (-model.decision_function(rows.loc[result.status.index])).tolist()
    assert len(result.counterfactuals) == len(result.status) > 0
    assert (model.predict(result.counterfactuals) == 1).all()


def test_a_score_that_accepts_a_row_overrules_the_shortcut(monkeypatch):
    model = OneClassSVM(nu=0.05).fit(readings())
    explainer = fitted(model)
    monkeypatch.setattr(OneClassSVM, "decision_function", lambda _, batch: np.ones(len(batch)))
    assert explainer.explain(readings(1).assign(speed=120.0)).status["status"].tolist() == ["already_normal"]
