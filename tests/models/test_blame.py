"""Each cell's share in a model's verdict."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import OneClassSVM

from iarc_plugin import Classifier, Detector, Regressor
from iarc_plugin.models import Scorer, goals_for, wrap
from iarc_plugin.models.blame import Blame
from iarc_plugin.tables import Table


@pytest.fixture(scope="module")
def train():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(600, 4)).round(2), columns=["a", "b", "c", "unread"])
    return table.assign(shop=rng.choice(["north", "south"], 600))


def blame_of(model, train, rows, target=None):
    table = Table(train)
    scorer, read = Scorer(wrap(model), table), table.read(rows)
    outputs = scorer.outputs(read)
    goal, _ = next(goals_for(scorer, target, outputs))
    return pd.DataFrame(Blame(scorer, goal).of(read, outputs), columns=table.feature_names)


@pytest.mark.parametrize(
    "final", [IsolationForest(random_state=0), LocalOutlierFactor(novelty=True), OneClassSVM(nu=0.1)]
)
def test_the_cell_that_raised_the_alarm_comes_first_in_any_company(train, final):
    encoder = make_column_transformer((StandardScaler(), ["a", "b", "c"]), (OneHotEncoder(), ["shop"]))
    detector = make_pipeline(encoder, final).fit(train)
    rows = train.head(20).assign(b=7.0, unread=500.0)
    blame = blame_of(detector, train, rows)
    assert (blame.idxmax(axis=1) == "b").all()
    assert (blame["unread"] == 0).all()
    pd.testing.assert_frame_equal(blame_of(detector, train, rows[7:8]), blame[7:8].reset_index(drop=True))


def test_an_additive_model_gets_its_own_terms(train):
    model = Regressor(lambda rows: 3 * rows["a"] - rows["b"])
    blame = blame_of(model, train, train.head(1).assign(a=20.0, b=10.0), target=(None, 15))
    assert blame.iloc[0].tolist() == pytest.approx([60, -10, 0, 0, 0], abs=1.5)


def test_a_refusal_is_blamed_on_what_the_classifier_reads(train):
    model = Classifier(lambda rows: rows["a"] + 1 - 5.0 * (rows["shop"] == "south"))
    rows = train.head(2).assign(a=[-4.0, 1.0], shop=["north", "south"])
    assert blame_of(model, train, rows, target=1).idxmax(axis=1).tolist() == ["a", "shop"]


def test_a_forest_that_is_sure_gives_no_endless_blame(train):
    numbers = train.drop(columns="shop")
    model = RandomForestClassifier(30, random_state=0).fit(numbers, numbers["c"] > 0)
    blame = blame_of(model, numbers, numbers[numbers["c"] < -0.5], target=True)
    assert (blame.idxmax(axis=1) == "c").all()
    assert blame.abs().max(axis=None) < 10


def test_a_random_model_leaves_unread_columns_without_blame(train):
    rng = np.random.default_rng(0)
    detector = Detector(lambda rows: rows["a"].abs() + rng.normal(0, 0.05, len(rows)), threshold=2)
    blame = blame_of(detector, train, train.head(5).assign(a=6.0))
    assert (blame["a"] > 4).all()
    assert (blame.drop(columns="a") == 0).all(axis=None)


def test_gaps_and_new_categories_can_take_the_blame():
    train = pd.DataFrame({"count": [1, 2, np.nan] * 50, "size": np.arange(150.0) % 7, "shop": ["a", "b"] * 75})
    detector = Detector(
        lambda rows: rows["size"].isna() * 1.0 + ~rows["shop"].isin(["a", "b"]) + rows["count"].gt(5), 0.5
    )
    rows = pd.DataFrame({"count": [1, 1, 9], "size": [np.nan, 3, 3], "shop": ["a", "new", "a"]})
    assert blame_of(detector, train, rows).to_numpy().tolist() == [[0, 1, 0], [0, 0, 1], [1, 0, 0]]


def test_dummies_change_together_and_the_one_that_is_set_takes_the_blame(train):
    city = np.random.default_rng(0).choice(["x", "y", "z"], len(train), p=[0.5, 0.47, 0.03])
    table = pd.get_dummies(train[["a"]].assign(city=city), dtype=int)
    detector = Detector(lambda rows: 1.0 - rows["city_x"] - rows["city_y"] + rows["city_z"], threshold=0.5)
    assert blame_of(detector, table, table[city == "z"].head(1)).iloc[0].tolist() == [0, 0, 0, 2]
