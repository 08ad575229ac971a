"""A score may say first which rows are flagged, but the model's verdict has the last word."""

import numpy as np
import pytest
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
