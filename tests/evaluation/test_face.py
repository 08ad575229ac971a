import numpy as np
import pandas as pd
import pytest

from iarc_plugin import Constraints, Detector
from iarc_plugin.baselines import FACE


def fitted(boxes, **options):
    return FACE(boxes.detector, **options).fit(boxes.train)


def test_answers_are_normal_training_rows(boxes):
    answers = fitted(boxes).explain(boxes.rows, n=2).counterfactuals
    assert len(answers) == 2 * len(boxes.rows)
    assert len(answers.merge(boxes.train.drop_duplicates())) == len(answers)
    assert (boxes.detector.predict(answers) == 1).all()


def test_it_follows_the_data_round_a_gap():
    """The nearest accepted rows lie across a void; a bridge of data leads to further ones."""
    bridge, island = np.linspace(0, 6, 200), np.linspace(-3.3, -3, 30)
    train = pd.DataFrame({"x": np.r_[bridge, island]})
    detector = Detector(lambda rows: rows["x"].between(-2.9, 5) * 1.0, threshold=0.5)

    assert FACE(detector).fit(train).explain({"x": 0.0}).counterfactuals["x"].item() > 5


def test_a_small_radius_connects_nothing(boxes):
    assert (fitted(boxes, radius=0.01).explain(boxes.rows).status["status"] == "not_found").all()


@pytest.mark.parametrize("option", [{"confidence": 0.95}, {"density": 0.8}])
def test_thresholds_move_answers_inwards(boxes, option):
    plain, strict = (fitted(boxes, **options).explain(boxes.rows).scores for options in ({}, option))
    assert len(strict) == len(boxes.rows)
    assert strict.mean() < plain.mean()


def test_messy_tables_and_constraints():
    rng = np.random.default_rng(0)
    train = pd.DataFrame({"x": rng.normal(size=200), "y": rng.normal(size=200), "shop": rng.choice(list("abc"), 200)})
    train.loc[::7, "x"] = np.nan
    train["id"] = [f"r{i}" for i in range(200)]
    limits = Constraints(immutable=["y"], ranges={"shop": ["b"]})
    face = FACE(Detector(lambda rows: rows["x"].abs().fillna(0), 2), constraints=limits, nodes=100).fit(train)
    answer = face.explain({"x": 1e200, "y": 0.123, "shop": "new", "id": "mine"}).counterfactuals.iloc[0]
    assert abs(answer["x"]) <= 2
    assert answer[["y", "shop", "id"]].tolist() == [0.123, "b", "mine"]


def test_a_row_gets_the_same_answer_alone(boxes):
    together = fitted(boxes, nodes=50).explain(boxes.rows).counterfactuals
    pd.testing.assert_frame_equal(fitted(boxes, nodes=50).explain(boxes.rows.tail(1)).counterfactuals, together.tail(1))


@pytest.mark.parametrize("option", [{"radius": 0}, {"confidence": 2}, {"density": -1}, {"neighbours": 0.5}])
def test_bad_options_are_named(boxes, option):
    with pytest.raises(ValueError, match=next(iter(option))):
        fitted(boxes, **option)
