import json
import pickle

import dice_ml
import numpy as np
import pandas as pd
import pytest
from dice_ml.counterfactual_explanations import CounterfactualExplanations
from dice_ml.diverse_counterfactuals import CounterfactualExamples
from dice_ml.explainer_interfaces.dice_random import DiceRandom
from raiutils.exceptions import UserConfigValidationException
from sklearn.compose import make_column_transformer
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from iarc_plugin import IARC, CausalModel, Detector, Result

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(10, 2, (300, 2)).round(2), columns=["a", "b"]).assign(shop=RNG.choice([1, 2, 3], 300))
TOTAL = X["a"] + X["b"]
LOW = X[TOTAL < 17].head(3)
FOREST = IsolationForest(n_estimators=30, contamination=0.05, random_state=0).fit(X)
FLAGGED = X[FOREST.predict(X) < 0]


def data_of(table=X, **options):
    continuous = [name for name in table if name != "shop"]
    return dice_ml.Data(dataframe=table.assign(y=0), continuous_features=continuous, outcome_name="y", **options)


def dice_for(model, data=None, method="iarc", backend="sklearn", **options):
    """The nearest answers lie at the threshold, which shows whether the model was read rightly."""
    nearest = {"prefer": "nearest"} if method == "iarc" else {}
    return dice_ml.Dice(data or data_of(), dice_ml.Model(model, backend=backend, **options), method=method, **nearest)


def fitted(estimator, y):
    return make_pipeline(make_column_transformer((OneHotEncoder(), ["shop"]), remainder="passthrough"), estimator).fit(
        X, y
    )


def answers_of(found):
    return pd.concat([examples.final_cfs_df for examples in found.cf_examples_list]).drop(columns="y")


@pytest.fixture(scope="module")
def dice():
    return dice_for(FOREST)


def test_a_raw_detector_gives_dices_objects_and_the_plain_answers(dice):
    found = dice.generate_counterfactuals(FLAGGED, total_CFs=3)
    assert type(found) is CounterfactualExplanations and isinstance(found.result, Result)
    plain = IARC(FOREST, prefer="nearest").fit(X, categorical=["shop"]).explain(FLAGGED, n=3).counterfactuals
    pd.testing.assert_frame_equal(answers_of(found).set_axis(plain.index), plain)
    examples = found.cf_examples_list[1]
    assert isinstance(examples, CounterfactualExamples)
    pd.testing.assert_frame_equal(examples.test_instance_df, FLAGGED.iloc[[1]].assign(y=1))
    assert examples.final_cfs_df["y"].tolist() == [0, 0, 0]
    assert examples.final_cfs_df.equals(examples.final_cfs_df_sparse)


def test_json_and_pickle_hold_the_exact_answers(dice):
    found = dice.generate_counterfactuals(FLAGGED, total_CFs=2)
    for copy in (CounterfactualExplanations.from_json(found.to_json()), pickle.loads(pickle.dumps(found))):
        pd.testing.assert_frame_equal(answers_of(copy), answers_of(found))


def test_numbers_that_dices_casts_would_spoil_reach_the_model_whole():
    table = pd.DataFrame({"amount": (5e7 + RNG.normal(0, 1, 300)).round(2), "at": 2**40 + RNG.integers(0, 99, 300)})
    detector = Detector(lambda rows: (rows["amount"] - 5e7).abs() + (rows["at"] < 2**40), 2)
    found = dice_for(detector, data_of(table)).generate_counterfactuals({"amount": 5e7 + 2.5, "at": 2**40 + 1}, 1)
    amount, at, _ = json.loads(found.to_json())["cfs_list"][0][0]
    assert 1.9 < amount - 5e7 <= 2 and at == 2**40 + 1


def test_rows_without_an_answer_raise_nothing(dice, capsys):
    rows = pd.concat([X[FOREST.predict(X) > 0].head(1), FLAGGED.head(1).assign(a=99.0, b=99.0)])
    found = dice.generate_counterfactuals(rows, 1, features_to_vary=["shop"])
    assert [examples.status for examples in found.cf_examples_list] == ["already_normal", "not_found"]
    assert json.loads(found.to_json())["cfs_list"] == [None, None]
    found.visualize_as_list()
    assert found.cf_examples_list[1].reason in capsys.readouterr().out


def test_features_to_vary_and_both_kinds_of_permitted_range():
    dice = dice_for(FOREST, data_of(permitted_range={"a": [9, 11]}))
    free = pd.Index(["a", "shop"])
    rows = X.head(2).assign(a=20.0, b=[12.5, 13.0], shop=3)
    answers = answers_of(dice.generate_counterfactuals(rows, 1, permitted_range={"shop": [2]}, features_to_vary=free))
    assert answers["a"].between(9, 11).all()
    assert answers[["b", "shop"]].to_numpy().tolist() == [[12.5, 2], [13.0, 2]]


def test_declared_precision_is_kept():
    dice = dice_for(Detector(lambda rows: rows["a"], 12.77), data_of(continuous_features_precision={"a": 1}))
    assert answers_of(dice.generate_counterfactuals(X.head(1).assign(a=15.0), 1))["a"].item() == 12.7


@pytest.mark.parametrize("labels", [("no", "yes"), (False, True), (0.0, 1.0)])
def test_a_binary_classifier_flips_each_row(labels):
    model = fitted(LogisticRegression(), np.array(labels)[(TOTAL > 20) * 1])
    rows = pd.concat([LOW, X[TOTAL > 23].head(2)])
    found = dice_for(model).generate_counterfactuals(rows, 1, stopping_threshold=0.9)
    flipped = [labels[1]] * 3 + [labels[0]] * 2
    assert model.predict(answers_of(found)).tolist() == flipped
    assert [examples.final_cfs_df["y"].item() for examples in found.cf_examples_list] == flipped
    assert (model.predict_proba(answers_of(found)).max(axis=1) >= 0.9).all()
    assert found.to_json()


def test_a_multi_class_classifier_needs_a_desired_class():
    model = fitted(LogisticRegression(max_iter=999), pd.cut(TOTAL, [0, 18, 22, 99], labels=["p", "q", "r"]))
    dice = dice_for(model)
    assert set(model.predict(answers_of(dice.generate_counterfactuals(LOW, 2, desired_class=2)))) == {"r"}
    with pytest.raises(UserConfigValidationException, match="cannot be opposite"):
        dice.generate_counterfactuals(LOW, 2)


def test_a_row_that_is_there_already_is_its_own_first_answer():
    model, rows = fitted(LogisticRegression(), (TOTAL > 20) * 1), pd.concat([X[TOTAL > 23].head(1), LOW.head(1)])
    dice = dice_for(model)
    found = dice.generate_counterfactuals(rows, 10, desired_class=1)
    assert [examples.status for examples in found.cf_examples_list] == ["already_normal", "found"]
    assert answers_of(found).iloc[0].equals(rows.iloc[0]) and model.predict(answers_of(found)).all()
    assert not answers_of(found).duplicated().any() and len(answers_of(found)) == 20
    shares = dice.local_feature_importance(rows, found.cf_examples_list).local_importance[0]
    assert round(10 * sum(shares.values())) >= 9  # Nine of the ten answers change something.
    ranged = dice.generate_counterfactuals(rows.head(1), 1, desired_class=1, permitted_range={"a": [9, 9.5]})
    assert 9 <= answers_of(ranged)["a"].item() <= 9.5
    regressor = dice_for(fitted(LinearRegression(), TOTAL), model_type="regressor")
    assert answers_of(regressor.generate_counterfactuals(LOW, 1, desired_range=[0, 18])).set_axis(LOW.index).equals(LOW)


@pytest.mark.parametrize("cutoff", [0.2, 0.8])
def test_a_models_own_cutoff_decides_the_answers_and_the_outcome_column(cutoff):
    model = FixedThresholdClassifier(LogisticRegression(C=0.01), threshold=cutoff).fit(X, (TOTAL > 20) * 1)
    rows = X.iloc[np.argsort(np.abs(model.predict_proba(X)[:, 1] - (0.5 + cutoff) / 2))[:3]]
    found, own = dice_for(model).generate_counterfactuals(rows, 1, stopping_threshold=0.5), model.predict(rows)
    assert [examples.test_instance_df["y"].item() for examples in found.cf_examples_list] == own.tolist()
    assert [examples.final_cfs_df["y"].item() for examples in found.cf_examples_list] == (1 - own).tolist()
    assert model.predict(answers_of(found)).tolist() == (1 - own).tolist()
    assert model.predict_proba(answers_of(found))[:, 1] == pytest.approx(cutoff, abs=0.02)


def test_a_low_threshold_is_reached_while_another_class_still_wins():
    model = fitted(LogisticRegression(max_iter=999), pd.cut(TOTAL, [0, 18, 22, 99], labels=["p", "q", "r"]))
    found = dice_for(model).generate_counterfactuals(LOW, 1, desired_class=2, stopping_threshold=0.2)
    assert pd.Series(model.predict_proba(answers_of(found))[:, 2]).between(0.2, 0.3).all()
    assert [examples.final_cfs_df["y"].item() for examples in found.cf_examples_list] == ["q"] * 3


def test_more_than_a_hundred_answers(dice):
    answers = answers_of(dice.generate_counterfactuals(FLAGGED.head(1), 101))
    assert len(answers.drop_duplicates()) == 101 and (FOREST.predict(answers) == 1).all()


def test_a_regressor_reaches_the_desired_range():
    model = fitted(LinearRegression(), TOTAL)
    found = dice_for(model, model_type="regressor").generate_counterfactuals(LOW, 2, desired_range=[22, 23])
    values = pd.Series(model.predict(answers_of(found)))
    assert values.between(22, 23).all()
    assert found.cf_examples_list[0].final_cfs_df["y"].iat[0] == pytest.approx(values[0])
    assert json.loads(found.to_json())["desired_range"] == [22, 23]
    with pytest.raises(UserConfigValidationException, match="model_type='regressor'"):
        dice_for(model)


def test_a_stricter_threshold_puts_a_detectors_answers_further_inside(dice):
    usual, strict, again = (
        FOREST.decision_function(answers_of(dice.generate_counterfactuals(FLAGGED, 1, stopping_threshold=threshold)))
        for threshold in (0.5, 0.9, 0.5)
    )
    assert strict.min() > usual.mean()
    assert (again == usual).all()


def test_any_object_with_predict_proba_will_do():
    class Rule:
        def predict_proba(self, rows):
            return np.column_stack([rows["a"] <= 12, rows["a"] > 12])

    assert (answers_of(dice_for(Rule()).generate_counterfactuals(LOW, 1))["a"] > 12).all()


def test_the_outcome_column_follows_a_detectors_stricter_predict():
    class Strict(IsolationForest):
        def predict(self, rows):
            return np.where(self.decision_function(rows) < 0.05, -1, 1)

    forest = Strict(n_estimators=10, random_state=0).fit(X)
    rows = X[pd.Series(forest.decision_function(X)).between(0.01, 0.04)].head(2)
    found = dice_for(forest).generate_counterfactuals(rows, 1).cf_examples_list
    assert [(each.test_instance_df["y"].item(), each.final_cfs_df["y"].item()) for each in found] == [(1, 0)] * 2


def test_a_pyod_detector():
    detector = pytest.importorskip("pyod.models.knn").KNN(contamination=0.05).fit(X.to_numpy())
    found = dice_for(detector).generate_counterfactuals(X[detector.predict(X.to_numpy()) == 1], 1)
    assert not detector.predict(answers_of(found).to_numpy()).any()


def logarithms(rows, data_interface):
    return np.log(rows[data_interface.continuous_feature_names].to_numpy())


@pytest.mark.parametrize("func", ["ohe-min-max", logarithms])
def test_the_func_transformer_is_honoured(func):
    data = data_of()
    encode = data.get_ohe_min_max_normalized_data if func == "ohe-min-max" else lambda rows: func(rows, data)
    forest = IsolationForest(n_estimators=30, contamination=0.02, random_state=0).fit(encode(X))
    dice = dice_for(forest, data, func=func)
    found = dice.generate_counterfactuals(X[forest.predict(encode(X)) < 0], 1)
    assert (forest.predict(encode(answers_of(found))) == 1).all()
    assert dice.explainer.scorer_.shortcut is not None


@pytest.mark.parametrize("outputs", ["probability", "one logit", "logits"])
def test_a_pytorch_network_is_scored_without_its_dropout(outputs):
    torch = pytest.importorskip("torch")
    linear = torch.nn.Linear(2, 2 if outputs == "logits" else 1)
    linear.weight.data[:], linear.bias.data[:] = 0, -5
    linear.weight.data[-1], linear.bias.data[-1] = 1, -25 if outputs == "logits" else -20
    last = torch.nn.Sigmoid() if outputs == "probability" else torch.nn.Identity()
    network = torch.nn.Sequential(torch.nn.Dropout(), linear, last)
    found = dice_for(network, data_of(X[["a", "b"]]), backend="PYT").generate_counterfactuals(LOW[["a", "b"]], 1)
    assert answers_of(found).sum(axis=1).between(20, 20.2).all()
    assert all(module.training for module in network.modules())


def test_a_keras_network():
    keras = pytest.importorskip("tensorflow").keras
    network = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1, "sigmoid")])
    network.set_weights([np.ones((2, 1)), np.array([-20.0])])
    found = dice_for(network, data_of(X[["a", "b"]]), backend="TF2").generate_counterfactuals(LOW[["a", "b"]], 1)
    assert answers_of(found).sum(axis=1).between(20, 20.2).all()


def test_visualizing_shows_only_the_changes(capsys):
    table = X.assign(a=X["a"] * 1e4, note=np.nan)
    dice = dice_for(Detector(lambda rows: rows["a"], 13e4), data_of(table))
    found = dice.generate_counterfactuals(table.head(1).assign(a=14e4), 1)
    found.visualize_as_dataframe(show_only_changes=True)
    answer = answers_of(found)["a"].item()
    assert capsys.readouterr().out.split()[-5:] == [str(answer), "-", "-", "-", "0"]


def test_feature_importance_counts_changes_and_not_gaps():
    table = X.assign(b=X["b"].mask(X["b"] > 13))
    dice = dice_ml.Dice(
        data_of(table),
        dice_ml.Model(Detector(lambda rows: rows["a"], 12), backend="sklearn"),
        method="iarc",
        causal_model=CausalModel([]),
    )
    rows = table[table["a"] > 12].head(10).assign(b=np.nan)
    overall = dice.global_feature_importance(rows, features_to_vary=["a", "shop"])
    assert (overall.summary_importance["a"], overall.summary_importance["b"]) == (1, 0)
    assert isinstance(overall.result, Result) and overall.to_json()
    assert dice.local_feature_importance(rows.head(1).rename(columns={"shop": "Shop"})).local_importance[0]["a"] == 1


@pytest.mark.parametrize("kind", ["classifier", "regressor"])
def test_the_explainer_keeps_the_last_rows_answers_as_dices_own_does(kind):
    is_class = kind == "classifier"
    model = LogisticRegression().fit(X, (TOTAL > 20).astype(int)) if is_class else LinearRegression().fit(X, TOTAL)
    goal = {"desired_class": 1} if is_class else {"desired_range": [20, 24]}
    ours, theirs = (dice_for(model, method=method, model_type=kind) for method in ("iarc", "random"))
    last = ours.generate_counterfactuals(LOW, 2, **goal).cf_examples_list[-1]
    theirs.generate_counterfactuals(LOW, 2, random_seed=0, features_to_vary=["a", "b"], **goal)
    assert ours.final_cfs_df.equals(last.final_cfs_df) and ours.predicted_outcome_name == "y_pred"
    assert (ours.cfs_preds.shape, ours.final_cfs.shape) == (theirs.cfs_preds.shape, theirs.final_cfs.shape)
    np.testing.assert_allclose(ours.cfs_preds[:, 0], model.predict(ours.final_cfs_df[list(X)]))
    ours.generate_counterfactuals(LOW, 2, features_to_vary=["shop"], **goal)
    assert ours.cfs_preds is None and ours.final_cfs_df is None


def test_a_failed_serialisation_leaves_the_earlier_file(tmp_path):
    (path := tmp_path / "dice.pkl").write_bytes(b"earlier")
    with pytest.raises((pickle.PicklingError, AttributeError)):
        dice_for(Detector(lambda rows: rows["a"], 13)).serialize_explainer(path)
    assert path.read_bytes() == b"earlier"


def test_a_serialised_explainer_gives_the_same_answers(dice, tmp_path):
    dice.serialize_explainer(tmp_path / "dice.pkl")
    loaded = dice_ml.Dice.deserialize_explainer(tmp_path / "dice.pkl")
    pd.testing.assert_frame_equal(*(answers_of(d.generate_counterfactuals(FLAGGED, 2)) for d in (dice, loaded)))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"total_CFs": 0}, "positive integer"),
        ({"features_to_vary": []}, "need to be varied"),
        ({"features_to_vary": ["z"]}, "not present in training data"),
        ({"permitted_range": {"z": [0, 1]}}, "not present in training data"),
        ({"permitted_range": {"shop": [9]}}, "does not occur"),
        ({"stopping_threshold": 2}, "should lie between"),
        ({"desired_class": 5}, "not present in training data"),
        ({"desired_class": "odd"}, "could not be identified"),
        ({"desired_range": [0, 1]}, "should not be set"),
    ],
)
def test_bad_arguments_raise_dices_errors(dice, arguments, message):
    with pytest.raises(UserConfigValidationException, match=message):
        dice.generate_counterfactuals(FLAGGED, **{"total_CFs": 1, **arguments})


def test_stray_columns_and_keywords_are_refused(dice):
    with pytest.raises(ValueError, match="Target y"):
        dice.generate_counterfactuals(FLAGGED.assign(y=1), 1)
    with pytest.raises(TypeError, match="features_to_very"):
        dice.generate_counterfactuals(FLAGGED, 1, features_to_very=["a"], proximity_weight=1)


PRIVATE = {"a": [0, 20], "b": [0, 20], "shop": ["north", "south"]}


def test_private_data_works_from_its_declared_ranges_and_learns_no_laws():
    table = X.assign(shop=np.where(X["shop"] > 1, "north", "south"))
    model = make_pipeline(
        make_column_transformer((OneHotEncoder(), ["shop"]), remainder="passthrough"), LogisticRegression()
    ).fit(table, TOTAL > 20)
    dice = dice_for(model, dice_ml.Data(features=PRIVATE, outcome_name="y", type_and_precision={"a": ["float", 1]}))
    answers = answers_of(dice.generate_counterfactuals({"a": 3.0, "b": 4, "shop": "south"}, 4))
    assert len(answers) == 4 and model.predict(answers).all()
    assert answers["a"].equals(answers["a"].round(1)) and answers["b"].dtype.kind == "i"
    assert answers[["a", "b"]].stack().between(0, 20).all()
    assert dice.explainer.causal_model_ == CausalModel([])


def test_private_data_keeps_stated_formulas_and_says_that_it_cannot_fit_edges():
    data = dice_ml.Data(features={"a": [0, 20], "b": [0, 20], "c": [0, 9], "area": [0, 150]}, outcome_name="y")
    model = dice_ml.Model(Detector(lambda rows: 30 - rows["a"] - rows["b"], 5), backend="sklearn")
    laws = CausalModel([("a", "c")], formulas={"area": "a * b"}, learn=True)
    with pytest.warns(UserWarning, match=r"laws of \['c'\]"):
        dice = dice_ml.Dice(data, model, method="iarc", causal_model=laws)
    answers = answers_of(dice.generate_counterfactuals({"a": 11, "b": 11, "c": 1, "area": 121}, 2))
    assert answers.eval("area == a * b and area <= 150 and a + b >= 25").all()


@pytest.mark.parametrize(("cheap", "dear"), ["ab", "ba"])
def test_a_large_declared_mad_or_a_weight_of_zero_makes_a_feature_the_one_to_change(cheap, dear):
    row, detector = {"a": 13, "b": 13, "shop": "north"}, Detector(lambda rows: rows["a"] + rows["b"], 23)
    private = dice_for(detector, dice_ml.Data(features=PRIVATE, outcome_name="y", mad={cheap: 9, dear: 1}))
    assert private.generate_counterfactuals(row, 1).result.changes["feature"].tolist() == [cheap]
    found = dice_for(detector).generate_counterfactuals(row | {"shop": 1}, 1, feature_weights={cheap: 0, dear: 0.001})
    assert found.result.changes["feature"].tolist() == [cheap]


def test_weights_may_name_every_feature_even_an_id():
    table = X.assign(id=[f"row {position}" for position in range(len(X))])
    data = dice_ml.Data(dataframe=table.assign(y=0), continuous_features=["a", "b"], outcome_name="y")
    dice, row = dice_for(Detector(lambda rows: rows["a"], 12), data), table.head(1).assign(a=13.0)
    assert answers_of(dice.generate_counterfactuals(row, 1, feature_weights=dict.fromkeys(table, 2)))["a"].item() <= 12


def test_a_margin_or_probability_reaches_the_method_only_when_it_is_given(monkeypatch):
    dice, asked = dice_for(fitted(LogisticRegression(), TOTAL > 20)), []
    explain = dice.explainer.explain

    def spy(rows, n, target, constraints, margin, **options):
        asked.append((margin, target.probability))
        return explain(rows, n, target, constraints, margin=margin, **options)

    monkeypatch.setattr(dice.explainer, "explain", spy)
    dice.local_feature_importance(LOW.head(1))
    for options in ({}, {"stopping_threshold": 0.5}, {"stopping_threshold": 0.8}):
        dice.generate_counterfactuals(LOW.head(1), 1, **options)
    assert asked == [(None, 0), (None, 0), (0, 0), (None, 0.8)]


def test_data_from_before_the_hook_works_or_says_why_not():
    numbers, coded = data_of(X[["a", "b"]]), data_of()
    del numbers._cast_notes, coded._cast_notes
    sample = dice_for(Detector(lambda rows: rows["a"], 12), numbers).explainer.table_.sample
    pd.testing.assert_frame_equal(sample.frame(), X[["a", "b"]], check_exact=True)
    with pytest.raises(UserConfigValidationException, match="'shop'"):
        dice_for(FOREST, coded)


def test_dices_own_methods_are_unchanged():
    model = LogisticRegression().fit(X[["a", "b"]], (TOTAL > 20) * 1)
    data = data_of(X[["a", "b"]])
    assert type(dice_for(model, data, "random")) is DiceRandom
    assert set(data.data_df.dtypes[:2]) == {np.dtype("float32")}
    for method in ("nonsense", "extremal-mask"):
        with pytest.raises(UserConfigValidationException, match="Unsupported sample strategy"):
            dice_for(model, data, method)


@pytest.mark.parametrize("method", ["iarc-paper", "face", "dice-kdtree"])
def test_any_registered_method_runs(method):
    found = dice_for(FOREST, method=method).generate_counterfactuals(FLAGGED.head(1), 1)
    assert FOREST.predict(answers_of(found)).item() == 1
