import json
import runpy

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier

from iarc_plugin import IARC, CausalModel, Constraints, Detector, compare

interfaces = pytest.importorskip("alibi.api.interfaces")

from iarc_alibi import IARCExplainer  # noqa: E402

RNG = np.random.default_rng(0)
X = RNG.normal(10, 2, (300, 3)).round(2)
NAMES = ["a", "b", "c"]
TOTAL = X[:, 0] + X[:, 1]
LOW = X[TOTAL < 17]
FOREST = IsolationForest(n_estimators=30, contamination=0.05, random_state=0).fit(X)
FLAGGED = X[FOREST.predict(X) < 0]
CLASSIFIER = LogisticRegression().fit(X, TOTAL > 20)
JOBS = ["clerk", "boss", "cook"]
CODES = RNG.integers(0, 3, 300)


def test_an_explanation_reads_like_counterfactuals():
    from alibi.api.defaults import DEFAULT_DATA_CF

    explainer = IARCExplainer(CLASSIFIER.predict_proba, (1, 3), feature_names=NAMES).fit(X)
    found = explainer.explain(LOW[:1], n=2)
    assert isinstance(explainer, interfaces.Explainer) and isinstance(explainer, interfaces.FitMixin)
    assert type(found) is interfaces.Explanation and found.meta["name"] == "IARCExplainer"
    assert found.data.keys() >= DEFAULT_DATA_CF.keys()
    assert found.cf.keys() == {"X", "distance", "lambda", "index", "class", "proba", "loss"}
    assert (found.success, found.orig_class, found.cf["class"], len(found.all[0])) == (True, 0, 1, 2)
    assert found.orig_proba == pytest.approx(CLASSIFIER.predict_proba(LOW[:1]).max())
    assert found.cf["distance"] == pytest.approx(np.abs(found.cf["X"] - LOW[:1]).sum())
    np.testing.assert_allclose(found.cf["proba"], CLASSIFIER.predict_proba(found.cf["X"]))
    assert interfaces.Explanation.from_json(found.to_json()).cf["X"] == found.cf["X"].tolist()
    assert json.loads(found.to_json(), parse_constant=pytest.fail)["data"]["error_probability"] is None
    assert list(found.result.counterfactuals) == NAMES


def test_a_detector_gives_the_plain_answers_for_a_batch():
    found = IARCExplainer(FOREST).fit(X).explain(FLAGGED)
    np.testing.assert_array_equal(found.cf["X"], IARC(FOREST).fit(X).explain(FLAGGED).counterfactuals)
    assert found.success.all() and (found.orig_class == 1).all() and (found.cf["class"] == 0).all()


def test_a_row_without_an_answer_cannot_pass_for_one():
    limits = Constraints(immutable=["a"])
    explainer = IARCExplainer(Detector(lambda x: x[:, 0] + x[:, 1], 25), feature_names=NAMES, constraints=limits).fit(X)
    rows = np.array([[24.0, 9, 9], [9, 9, 9], [14, 14, 9]])
    found = explainer.explain(rows)
    assert found.status.tolist() == ["not_found", "already_normal", "found"]
    assert np.isnan(found.cf["X"]).all(axis=1).tolist() == [True, True, False]
    assert json.loads(found.to_json(), parse_constant=pytest.fail)["data"]["success"] == [False, False, True]
    alone = explainer.explain(rows[0])
    assert (alone.cf, alone.success, alone.reason) == (None, False, found.reason[0])


@pytest.mark.parametrize("dtype", ["float32", "int64", "object"])
def test_the_predictor_gets_and_gives_arrays_of_the_training_dtype(dtype):
    seen = set()
    detector = Detector(lambda x: seen.add((type(x), x.dtype)) or x[:, 0], 12)
    found = IARCExplainer(detector, feature_names=NAMES).fit(X.astype(dtype)).explain(np.array([[15, 9, 9]], dtype))
    assert seen == {(np.ndarray, np.dtype(dtype))}
    assert found.cf["X"].dtype == dtype and found.cf["X"][0, 0] <= 12


def test_target_class_and_probability():
    model = LogisticRegression(max_iter=999).fit(X, np.digitize(TOTAL, [18, 22]))
    found = IARCExplainer(model.predict_proba, target_class=2, target_proba=0.9).fit(X).explain(LOW)
    assert (model.predict_proba(found.cf["X"])[:, 2] >= 0.9).all()
    assert set(model.predict(IARCExplainer(model.predict_proba).fit(X).explain(LOW).cf["X"])) == {1}


def test_the_same_class_is_each_rows_own_and_a_row_that_is_there_answers_itself():
    rows = np.array([[10, 9.8, 9], [10, 10.2, 9], [14, 14, 9]])
    found = IARCExplainer(CLASSIFIER.predict_proba, target_class="same").fit(X).explain(rows)
    assert found.cf["class"].tolist() == found.orig_class.tolist() == [0, 1, 1]
    assert (CLASSIFIER.predict_proba(found.cf["X"]).max(axis=1) >= 0.95).all()
    assert found.status.tolist() == ["found", "found", "already_normal"]
    there = IARCExplainer(CLASSIFIER.predict_proba, target_class=1).fit(X).explain(rows[2:])
    assert there.success and there.cf["X"].tolist() == found.cf["X"][2:].tolist() == rows[2:].tolist()


def test_the_classes_are_those_of_a_model_with_its_own_cutoff():
    model = FixedThresholdClassifier(LogisticRegression(C=0.01), threshold=0.2).fit(X, TOTAL > 20)
    row = X[[np.abs(model.predict_proba(X)[:, 1] - 0.35).argmin()]]
    found = IARCExplainer(model).fit(X).explain(row)
    assert (found.orig_class, found.cf["class"], model.predict(found.cf["X"]).item()) == (1, 0, False)
    assert found.orig_proba == pytest.approx(model.predict_proba(row)[0, 1])


def test_a_rule_that_reads_only_the_first_row_of_a_batch():
    def rule(x):
        return np.eye(2)[[int(x[0, 0] + x[0, 1] > 22)]]

    assert rule(IARCExplainer(rule, (1, 3)).fit(X).explain(LOW[:1]).cf["X"]).tolist() == [[0, 1]]


def test_a_regressor_takes_a_range():
    model = LinearRegression().fit(X, TOTAL)
    found = IARCExplainer(model.predict).fit(X).explain(LOW[:1], target=(22, 23))
    assert 22 <= model.predict(found.cf["X"]).item() <= 23


def test_feature_range_and_constraints_both_hold():
    feature_range = np.array([[-1e10, 9, 9]]), np.array([[10, 1e10, 9.5]])
    limits = Constraints(ranges={"c": (9.2, 20)})
    explainer = IARCExplainer(CLASSIFIER, feature_names=NAMES, feature_range=feature_range, constraints=limits)
    answers = explainer.fit(X).explain(LOW).cf["X"]
    assert (answers >= [0, 9, 9.2]).all() and (answers <= [10, X.max(), 9.5]).all()


def test_constraints_that_are_set_after_fit_hold():
    explainer = IARCExplainer(CLASSIFIER, feature_names=NAMES).fit(X)
    for name in "ab":
        explainer.constraints = Constraints(immutable=[name])
        changed = explainer.explain(LOW[:10]).result.changes["feature"]
        assert len(changed) and name not in changed.tolist()


def test_ordinal_categories_go_by_their_names():
    explainer = IARCExplainer(
        Detector(lambda x: x[:, 0] == 0, 0.5),
        feature_names=["job", *NAMES],
        category_map={0: JOBS},
        constraints=Constraints(ranges={"job": ["clerk", "cook"]}),
    ).fit(np.column_stack([CODES, X]))
    found = explainer.explain(np.array([[0, 9.0, 9, 9]]))
    assert found.cf["X"].tolist() == [[2, 9, 9, 9]]
    assert found.result.changes[["before", "after"]].to_numpy().tolist() == [["clerk", "cook"]]


@pytest.mark.parametrize(
    ("ohe", "bad", "cause"),
    [(False, [7], "holds 7.0"), (False, [0.5], "holds 0.5"), (True, [1, 1, 0], "not one-hot")],
)
def test_an_unknown_code_costs_its_row_alone(ohe, bad, cause):
    train = np.column_stack([np.eye(3)[CODES] if ohe else CODES, X])
    detector = Detector(lambda x: x[:, -1], 13)
    explainer = IARCExplainer(detector, feature_names=["job", *NAMES], category_map={0: JOBS}, ohe=ohe).fit(train)
    good = train[train[:, -1] > 13][:2]
    found = explainer.explain(np.array([good[0], [*bad, 9, 9, 14], good[1]]))
    assert found.success.tolist() == [True, False, True] and "'job'" in found.reason[1] and cause in found.reason[1]
    np.testing.assert_array_equal(found.cf["X"][[0, 2]], explainer.explain(good).cf["X"])
    assert found.to_json() and found.result.to_json()
    with pytest.raises(ValueError, match=f"In the training rows, 'job' .*{cause}"):
        explainer.fit(np.vstack([train, [*bad, 9, 9, 9]]))


def test_rows_with_several_axes_keep_their_shape():
    series = np.random.default_rng(1).normal(size=(200, 4, 3)).round(2)

    def predict(x):
        return softmax(np.column_stack([np.zeros(len(x)), x[:, 2:, 1].sum(axis=1)]), axis=1)

    rows, limits = series[predict(series)[:, 1] < 0.3][:3], Constraints(immutable=["b_2"])
    explainer = IARCExplainer(predict, (1, 4, 3), feature_names=NAMES, constraints=limits, feature_range=(-9, [9] * 3))
    found = explainer.fit(series).explain(rows)
    assert found.cf["X"].shape == rows.shape and (predict(found.cf["X"])[:, 1] > 0.5).all()
    assert set(found.result.changes["feature"]) == {"b_3"}
    np.testing.assert_array_equal(explainer.explain(rows[0]).cf["X"], found.cf["X"][:1])
    with pytest.raises(ValueError, match=r"shape \(rows, 4, 3\)"):
        explainer.explain(rows.swapaxes(1, 2))


def test_the_keywords_of_alibis_own_methods_work():
    expected = IARCExplainer(CLASSIFIER.predict_proba).fit(X).explain(LOW[:1]).cf["X"]
    wachter = IARCExplainer(predict_fn=CLASSIFIER.predict_proba, shape=(1, 3), distance_fn="l1").fit(X, None)
    np.testing.assert_array_equal(wachter.explain(LOW[:1]).cf["X"], expected)
    proto = IARCExplainer(predict=CLASSIFIER.predict_proba, shape=(1, 3), theta=10.0, enc_model=None)
    found = proto.fit(X, d_type="abdm", disc_perc=[25, 50, 75]).explain(LOW[:1], target_class=[1], k=5, verbose=True)
    np.testing.assert_array_equal(found.cf["X"], expected)
    with pytest.raises(TypeError, match="targt"):
        proto.explain(LOW, targt=1)


def test_a_keras_model_works_in_graph_mode():
    tf = pytest.importorskip("tensorflow")
    with tf.Graph().as_default():  # As after `disable_v2_behavior()`, which cannot be undone for the other tests.
        network = tf.keras.Sequential([tf.keras.Input((3,)), tf.keras.layers.Dense(2, "softmax")])
        network.set_weights([np.array([[0, 1], [0, 1], [0, 0]]), np.array([0, -20])])
        answers = IARCExplainer(network, (1, 3)).fit(X).explain(LOW[:2]).cf["X"]
        assert network.predict(answers).argmax(axis=1).tolist() == [1, 1]


@pytest.mark.parametrize(
    "layout",
    [
        {"category_map": {1: JOBS}, "feature_names": ["a", "job", "b"]},
        {"cat_vars": {1: 3}, "feature_range": (np.zeros((1, 3)), np.full((1, 3), 20))},
        {"cat_vars": {1: 3}, "feature_names": ["a", *JOBS, "b"]},
    ],
)
def test_one_hot_input_stays_one_hot(layout):
    train = np.column_stack([X[:, 0], np.eye(3)[CODES], X[:, 1]])
    model = LogisticRegression().fit(train, CODES == 2)
    found = IARCExplainer(model.predict_proba, ohe=True, **layout).fit(train).explain(train[CODES == 0][:4])
    assert found.cf["X"][:, 1:4].tolist() == [[0, 0, 1]] * 4


def test_save_load_and_reset_predictor(tmp_path):
    laws = CausalModel([("a", "b")])
    explainer = IARCExplainer(FOREST, feature_names=NAMES, causal_model=laws, random_state=None).fit(X)
    explainer.save(tmp_path)
    loaded = IARCExplainer.load(tmp_path, FOREST)
    np.testing.assert_array_equal(loaded.explain(FLAGGED).cf["X"], explainer.explain(FLAGGED).cf["X"])
    loaded.reset_predictor(CLASSIFIER.predict_proba)
    assert CLASSIFIER.predict(loaded.explain(LOW).cf["X"]).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"feature_names": ["a", "b"]}, "3 different names"),
        ({"category_map": {5: JOBS}}, "does not fit"),
        ({"feature_range": ([0, 0], [1, 1])}, "feature_range is"),
        ({"shape": (1, 4)}, "has 3 columns"),
        ({"target_class": "odd"}, "target_class is"),
        ({"distance_fn": "l2"}, "only be 'l1'"),
        ({"target_class": 2}, "has 2 classes"),
        ({"method": "irac"}, "Did you mean 'iarc'"),
    ],
)
def test_bad_arguments_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        IARCExplainer(FOREST, **options).fit(X).explain(FLAGGED)


def test_explain_needs_fit():
    with pytest.raises(ValueError, match="not fitted"):
        IARCExplainer(FOREST).explain(FLAGGED)


def test_the_side_by_side_example_runs(request):
    pytest.importorskip("tensorflow")
    table = runpy.run_path(request.config.rootpath / "examples" / "alibi_side_by_side.py")["table"]
    assert table["class"].tolist() == [1, 0, 0]
    assert abs(table.loc["IARC", "s1 off its law by"]) < 1.5


def test_the_settings_of_alibis_descent_are_ignored_and_others_refused():
    found = IARCExplainer(FOREST, max_iter=500, lam_init=0.1).fit(X).explain(FLAGGED)
    np.testing.assert_array_equal(found.cf["X"], IARCExplainer(FOREST).fit(X).explain(FLAGGED).cf["X"])
    with pytest.raises(TypeError, match="margn"):
        IARCExplainer(FOREST, margn=0.1).fit(X)


def test_a_change_of_category_costs_the_same_however_its_columns_are_named():
    """Which change is cheaper turns on the distance to the threshold, so the answers are the nearest."""
    train = np.column_stack([X[:, 0], np.eye(3)[CODES]])
    detector = Detector(lambda x: x[:, 0] + 5 * x[:, 1], 14)
    for names in (["a", "job"], ["a", *JOBS]):
        options = {"cat_vars": {1: 3}, "ohe": True, "causal_model": [], "prefer": "nearest"}
        explainer = IARCExplainer(detector, feature_names=names, **options).fit(train)
        assert explainer.explain([[13.0, 1, 0, 0], [9.5, 1, 0, 0]]).cf["X"][:, 1].tolist() == [0, 1]


def test_compare_gives_a_built_explainer_the_target():
    regressor = LinearRegression().fit(X, TOTAL)
    methods = {"built": IARCExplainer(regressor).fit(X)}
    assert compare(regressor, X, LOW[:2], methods, target=(20, None)).table["valid"].item() == 1


def test_log_probabilities_give_the_answers_of_probabilities():
    logs, chances = (
        IARCExplainer(f).fit(X).explain(LOW[:3]) for f in (CLASSIFIER.predict_log_proba, CLASSIFIER.predict_proba)
    )
    np.testing.assert_array_equal(logs.cf["X"], chances.cf["X"])
    np.testing.assert_allclose(logs.cf["proba"], chances.cf["proba"])
