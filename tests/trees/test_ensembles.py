"""Every tree model, bare or behind a pipeline, is read as an ensemble that scores exactly as the model does."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, IsolationForest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    RobustScaler,
    StandardScaler,
)
from sklearn.svm import OneClassSVM
from sklearn.utils import all_estimators

from iarc_plugin import IARC, CausalModel
from iarc_plugin.models import Scorer, wrap
from iarc_plugin.models.trees.libraries import READERS
from iarc_plugin.tables import Table

NUMBERS = ["load", "heat", "count", "grade"]


def plant(count=400, seed=0, gaps=False):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "load": rng.normal(size=count).round(1),
            "heat": rng.lognormal(size=count),
            "count": rng.poisson(1, count) * rng.integers(1, 40, count),
            "grade": rng.integers(1, 5, count),
            "site": rng.choice(list("abcdefg"), count),
        }
    )
    risk = frame["load"] + np.log(frame["heat"]) + frame["site"].isin(list("bdg")) + (frame["grade"] == 2)
    risk += frame["count"] == 0
    if gaps:
        frame[["load", "site"]] = frame[["load", "site"]].mask(rng.random((count, 2)) < 0.1)
    return frame, risk


def built(library, name, **options):
    if library == "sklearn":
        model = dict(all_estimators())[name]()
    else:
        model = getattr(pytest.importorskip("pyod.models.iforest" if library == "pyod" else library), name)()
    small = {"n_estimators": 8, "max_iter": 8, "random_state": 0, "n_jobs": 1}
    options |= {"verbose": -1} if library == "lightgbm" else {}
    return model.set_params(**{key: value for key, value in small.items() if key in model.get_params()} | options)


def scorer_of(model, train, risk, classes=2):
    final = model[-1] if hasattr(model, "steps") else model
    labels = pd.qcut(risk, classes, labels=False) if is_classifier(final) else np.exp(risk / 4)
    model.fit(train, None if "Forest" in type(final).__name__ and not hasattr(final, "criterion") else labels)
    return Scorer(wrap(model), Table(train))


def assert_scores_alike(scorer, frame):
    rows = scorer.table.read(frame)
    assert np.allclose(scorer.shortcut(rows), scorer.model.predict(scorer.model.batch(rows)), atol=1e-5)


def columns(scaler=None, encoder=None, coded=("site",), **options):
    numbers = make_pipeline(SimpleImputer(add_indicator=True), scaler or StandardScaler())
    encoder = encoder or OneHotEncoder(handle_unknown="ignore")
    plain = [name for name in NUMBERS if name not in coded]
    return make_column_transformer((numbers, plain), (encoder, list(coded)), **options)


@pytest.mark.parametrize(("library", "name"), [reader for reader in READERS if reader[1] != "Booster"])
def test_every_reader_still_applies_to_its_library(library, name):
    """A shortcut that a new release breaks is dropped in silence, so only this test would tell."""
    train, risk = plant()
    for classes in (2, 3) if "Classifier" in name else (2,):
        scorer = scorer_of(built(library, name), train[NUMBERS], risk, classes)
        assert scorer.trees is not None
        assert_scores_alike(scorer, plant(seed=1)[0][NUMBERS] * [1, 3, 2, 1])


FINALS = [
    ("sklearn", "IsolationForest"),
    ("sklearn", "RandomForestClassifier"),
    ("xgboost", "XGBClassifier"),
    ("lightgbm", "LGBMRegressor"),
]
FRONTS = {
    "one-hot": columns,
    "sparse": lambda: columns(RobustScaler(), sparse_threshold=1),
    "ordinal": lambda: columns(MinMaxScaler(), OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)),
    "coded integers": lambda: columns(coded=("site", "grade")),
    "falling": lambda: columns(FunctionTransformer(np.negative)),
}


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("front", FRONTS)
@pytest.mark.parametrize("final", FINALS)
def test_splits_are_carried_back_through_a_pipeline(final, front):
    scorer = scorer_of(make_pipeline(FRONTS[front](), built(*final)), *plant(gaps=True))
    rows = plant(2000, seed=1, gaps=True)[0]
    rows.loc[:20, "site"], rows.loc[10:30, "heat"] = "new", np.nan
    assert scorer.trees is not None
    assert_scores_alike(scorer, rows)


@pytest.mark.parametrize(
    ("library", "name", "options"),
    [
        ("xgboost", "XGBClassifier", {"enable_categorical": True}),
        ("xgboost", "XGBRegressor", {"enable_categorical": True, "missing": 0, "objective": "count:poisson"}),
        ("lightgbm", "LGBMClassifier", {"min_data_per_group": 5}),
        ("lightgbm", "LGBMClassifier", {"zero_as_missing": True}),
        ("sklearn", "HistGradientBoostingClassifier", {}),
        ("sklearn", "HistGradientBoostingRegressor", {"loss": "poisson"}),
    ],
)
def test_boosters_keep_their_own_ways_with_categories_and_gaps(library, name, options):
    (train, risk), (rows, _) = plant(gaps=True), plant(2000, seed=1, gaps=True)
    scorer = scorer_of(built(library, name, **options), train.astype({"site": "category"}), risk)
    assert scorer.trees is not None
    assert_scores_alike(scorer, rows.assign(heat=rows["heat"].mask(rows.index < 50)))


@pytest.mark.parametrize("labels", [list("abcdefg"), ["é", "ü", "北", "d", "e", "f", "ñ"], [70, 10, 20, 30, 5, 6, 7]])
@pytest.mark.parametrize(
    ("library", "options"), [("xgboost", {"enable_categorical": True}), ("lightgbm", {"min_data_per_group": 5})]
)
def test_boosters_are_read_with_their_own_codes_for_categories(library, options, labels):
    if library == "xgboost":  # Earlier releases go by the codes, or garble such letters.
        pytest.importorskip("xgboost", minversion="3.1" if str(labels).isascii() else "3.5")
    train, risk = plant()
    train["site"] = train["site"].map(dict(zip("abcdefg", labels, strict=True))).astype("category")
    model = built(library, "XGBRegressor" if library == "xgboost" else "LGBMRegressor", **options).fit(train, risk)
    later = train[train["site"] != labels[1]].astype({"site": pd.CategoricalDtype([labels[0], *labels[:1:-1]])})
    scorer = Scorer(wrap(model), Table(later))
    assert scorer.trees is not None
    assert_scores_alike(scorer, later)


@pytest.mark.parametrize("name", ["DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees"])
def test_the_categorical_splits_of_scikit_learn_are_read(name):
    pytest.importorskip("sklearn", minversion="1.10")
    (train, risk), (rows, _) = plant(gaps=True), plant(2000, seed=1, gaps=True)
    rows.loc[:20, "site"] = "new"
    for task in ("Classifier", "Regressor"):
        scorer = scorer_of(built("sklearn", name + task, categorical_features=["site", "grade"]), train, risk)
        assert scorer.trees is not None
        assert_scores_alike(scorer, rows)


def test_a_booster_that_stopped_early_is_read_up_to_its_best_round():
    train, risk = plant()
    model = built("xgboost", "XGBRegressor", n_estimators=50, learning_rate=1, early_stopping_rounds=5)
    model.fit(train[NUMBERS][:300], risk[:300], eval_set=[(train[NUMBERS][300:], risk[300:])], verbose=False)
    assert len(Scorer(wrap(model), Table(train[NUMBERS])).trees.roots) == model.best_iteration + 1 < 45


def test_thresholds_are_in_the_units_of_the_table():
    train = pd.DataFrame({"load": np.arange(1000.0, 1100.0)})
    model = make_pipeline(StandardScaler(), built("sklearn", "DecisionTreeClassifier")).fit(train, train["load"] > 1030)
    assert Scorer(wrap(model), Table(train)).trees.thresholds[0] == pytest.approx([1030.5])


@pytest.mark.parametrize("step", [PCA(2), MinMaxScaler(clip=True), FunctionTransformer(np.arcsinh)])
def test_transformers_that_mix_or_bend_columns_do_their_own_work(step):
    train, risk = plant()
    scorer = scorer_of(make_pipeline(step, IsolationForest(n_estimators=8, random_state=0)), train[NUMBERS], risk)
    assert scorer.trees is None
    assert_scores_alike(scorer, train[NUMBERS] * 3)


@pytest.mark.parametrize(
    ("final", "sparse"),
    [
        (LogisticRegression(), 1),
        (LocalOutlierFactor(novelty=True), 1),
        (OneClassSVM(nu=0.1), 1),
        (HistGradientBoostingClassifier(max_iter=20), 0),
    ],
)
def test_the_search_never_calls_the_transformers_whatever_the_final_step(final, sparse):
    (train, risk), calls = plant(gaps=True), []
    counter = FunctionTransformer(lambda inputs: calls.append(1) or inputs)
    model = make_pipeline(columns(sparse_threshold=sparse), counter, final).fit(train, risk > 2)
    explainer = IARC(model, CausalModel([]), prefer="nearest").fit(train)
    row = train[model.predict(train) == (1 if is_classifier(final) else -1)].head(1)
    calls.clear()
    assert explainer.explain(row).status["status"].item() == "found"
    assert 1 <= len(calls) <= 4  # The model gives its own score and verdict for the row and for the answer.


def test_a_value_that_the_encoding_has_not_seen_is_left_to_the_model():
    train, risk = plant()
    scorer = scorer_of(make_pipeline(columns(coded=("site", "grade")), built(*FINALS[0])), train, risk)
    rows = scorer.table.read(train.head(5).assign(grade=9))
    assert np.allclose(scorer.quick_outputs(rows, rows.values, np.arange(5)), scorer.outputs(rows))


@pytest.mark.parametrize("final", FINALS)
def test_every_value_of_the_grid_lies_between_the_ends_of_its_bin(final):
    train, risk = plant()
    scorer = scorer_of(built(*final), train[NUMBERS], risk)
    values, bins = scorer.table.sample.values, scorer.trees.bins
    least, most = (end[bins.holding(values)] for end in bins.ends(scorer.table.grid))
    assert ((least <= values) & (values <= most)).all()
    assert (bins.holding(least.clip(min=-1e9)) == bins.holding(most.clip(max=1e9))).all()
