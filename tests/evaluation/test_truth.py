import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from iarc_plugin.evaluation import against_truth, exact, left, refitted, restored

NORMAL = pd.DataFrame({"price": [90.0, 110.0], "rooms": [2.0, 4.0], "city": ["a", "b"]})
CLEAN = {"price": 100.0, "rooms": 3.0, "city": "a"}


@pytest.mark.parametrize(
    ("fault", "answer", "figures"),
    [
        ({"price": 1000}, {"price": 109}, [1, 0.01, 1]),
        ({"price": 1000}, {"price": 118}, [1, 0.02, 0]),
        ({"price": 200}, {"price": 100, "city": "b"}, [0, 0.1, 0]),
        ({"price": 120}, {"price": 900}, [1, 2, 0]),
        ({"price": 200}, {"price": 100, "rooms": 3 + 1e-7}, [1, 0, 1]),
        ({"price": 130, "rooms": 4}, {"price": 100}, [0, 0.25, 0]),
        ({"city": "unknown"}, {"city": "b"}, [1, 1, 0]),
        ({"price": np.nan}, {"price": 100}, [1, 0, 1]),
        ({"price": np.inf}, {"price": 100}, [1, 0, 1]),
        ({}, {"price": 95}, [np.nan] * 3),
    ],
)
def test_the_figures_of_one_answer(fault, answer, figures):
    arguments = NORMAL, CLEAN | fault, CLEAN | fault | answer, CLEAN
    np.testing.assert_allclose([figure(*arguments).item() for figure in (exact, left, restored)], figures)


def test_rows_are_matched_by_label_and_one_without_an_answer_keeps_its_error():
    clean = pd.DataFrame([CLEAN, CLEAN | {"price": 95.0}], index=["x", "y"])
    rows = clean.assign(price=10 * clean["price"])
    assert against_truth(NORMAL, rows, clean.loc[["y"]], clean[::-1]).to_numpy().tolist() == [[0, 1, 0], [1, 0, 1]]
    with pytest.raises(ValueError, match="only 1 of the 2"):
        against_truth(NORMAL, rows, clean, clean.head(1))


def test_a_refit_has_another_seed_and_four_fifths_of_the_rows(boxes):
    train = boxes.train.head(100)
    model = make_pipeline(StandardScaler(), IsolationForest(n_estimators=5, random_state=0)).fit(train)
    again = refitted(model, train)
    assert (again[0].n_samples_seen_, model[0].n_samples_seen_) == (80, 100)
    assert again[-1].random_state != 0
    assert (again.score_samples(train) == refitted(model, train).score_samples(train)).all()


def test_a_refit_keeps_each_label_with_its_row(boxes):
    train, labels = boxes.train[["length"]], boxes.train["length"] > 30
    assert refitted(LogisticRegression().fit(train, labels), train, labels).score(train, labels) > 0.97


def test_a_frozen_model_is_not_passed_off_as_trained_again(boxes):
    frozen = pytest.importorskip("sklearn.frozen").FrozenEstimator(boxes.detector)
    with pytest.raises(TypeError, match="frozen"):
        refitted(make_pipeline(frozen), boxes.train)
