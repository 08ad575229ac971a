"""The model's own `predict` decides, however it is wrapped and whatever its habits."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import IsolationForest
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from iarc_plugin import IARC, CausalModel, Classifier, Constraints, Detector, Explainer, Model, Target
from tests.core.tables import above, best, fitted, people, readings, row

TRAIN = pd.DataFrame(np.random.default_rng(0).normal(20, 1, (300, 2)).round(2), columns=["a", "b"])


def pyod(path, **options):
    module, name = path.split(".")
    return getattr(pytest.importorskip(f"pyod.models.{module}"), name)(**options)


def forest(kind=IsolationForest):
    return kind(n_estimators=20, contamination=0.1, random_state=0).fit(TRAIN)


def assert_follows_predict(model, rows=TRAIN, normal=1):
    """Just the rows that `predict` flags get an answer, and it accepts each."""
    result = fitted(model, TRAIN).explain(rows)
    flagged = model.predict(rows) != normal
    assert flagged.any() and result.status["status"].tolist() == np.where(flagged, "found", "already_normal").tolist()
    assert (model.predict(result.counterfactuals) == normal).all()
    return result


@pytest.mark.filterwarnings("ignore:X has feature names")
def test_a_wrapped_detector_gets_the_answers_of_the_bare_one():
    bare = pyod("iforest.IForest", n_estimators=20, random_state=0).fit(TRAIN)
    search = GridSearchCV(bare, {"n_estimators": [20]}, scoring=lambda *_: 0, cv=2).fit(TRAIN)
    expected = assert_follows_predict(bare, normal=0).counterfactuals
    for model in (search, FrozenEstimator(bare)):
        pd.testing.assert_frame_equal(assert_follows_predict(model, normal=0).counterfactuals, expected)


class Stricter(IsolationForest):
    def predict(self, X):
        return np.where(self.decision_function(X) < 0.03, -1, 1)


class Backwards(IsolationForest):
    def decision_function(self, X):
        return 7 - super().decision_function(X)

    def predict(self, X):
        return (self.decision_function(X) > 7).astype(int)


class WithARule(IsolationForest):
    def predict(self, X):
        return np.where(X["a"].between(19, 19.5) | (X["b"] > 21), -1, super().predict(X))


class WithARareRule(IsolationForest):
    """No training row breaks the rule, so `fit` cannot see it."""

    def predict(self, X):
        return np.where(X["a"].isna() | (X["b"] == 20.005), -1, super().predict(X))


@pytest.mark.parametrize(("kind", "normal"), [(Stricter, 1), (Backwards, 0), (WithARule, 1)])
def test_a_predict_of_its_own_overrules_the_score(kind, normal):
    assert_follows_predict(forest(kind), normal=normal)


def test_a_rule_that_no_training_row_shows_is_obeyed_too():
    assert_follows_predict(forest(WithARareRule), pd.DataFrame({"a": [20.0, 20.0, 26.0], "b": [20.005, 20.0, 20.005]}))


def test_a_detector_that_flags_no_training_row_is_still_read_rightly():
    class Distance(Model):
        kind, threshold = "detector", 100.0  # The threshold is wrong.

        def predict(self, batch):
            return (batch.a - 20).abs()

        def decide(self, batch):
            return self.predict(batch) > 4.5

    assert fitted(Distance(), TRAIN).scorer_.threshold == pytest.approx(4.5, abs=0.02)


@pytest.mark.parametrize("cutoff", [0.7, 0.2])
@pytest.mark.parametrize("target", [True, False])
def test_answers_lie_just_beyond_a_classifiers_own_cutoff(cutoff, target):
    labels = TRAIN.a + TRAIN.b + np.random.default_rng(1).normal(size=300) > 40
    bare = FixedThresholdClassifier(LogisticRegression(), threshold=cutoff)
    model = GridSearchCV(bare, {"estimator__C": [1]}, cv=2).fit(TRAIN, labels)
    rows = TRAIN[model.predict(TRAIN) != target].head(20)
    result = fitted(model, TRAIN, margin=0).explain(rows, target=target)
    assert model.predict(result.counterfactuals).tolist() == [target] * 20
    assert np.allclose(result.scores, model.predict_proba(result.counterfactuals)[:, int(target)])
    assert np.median(model.predict_proba(result.counterfactuals)[:, 1]) == pytest.approx(cutoff, abs=0.02)


def test_a_low_probability_is_reached_although_another_class_wins():
    def chances(rows):
        third = (rows.speed / 200).clip(0, 1)
        return np.column_stack([0.9 * (1 - third), 0.1 * (1 - third), third])

    assert 60 <= best(fitted(Classifier(chances)).explain(row(), target=Target(2, 0.3))).speed < 60.5


@pytest.mark.parametrize(
    "function",
    [
        lambda rows: (rows.speed - 60) / 5,
        lambda rows: np.column_stack([np.full(len(rows), 60), rows.speed]) / 5,
        lambda rows: 100 / (1 + np.exp(np.outer(rows.speed - 60, [0.2, -0.2]))),
    ],
    ids=["one logit", "positive logits", "percentages"],
)
def test_numbers_that_are_not_probabilities_are_turned_into_them(function):
    answer = best(fitted(Classifier(function)).explain(row(), target=Target(1, 0.8)))
    assert answer.speed == pytest.approx(60 + 5 * np.log(4), abs=0.2)


def test_class_labels_are_not_taken_for_logits():
    with pytest.raises(ValueError, match="neither a probability nor a logit"):
        fitted(Classifier(lambda rows: rows.load // 40))


@pytest.mark.parametrize(
    ("rule", "target"),
    [
        (lambda x: np.array([[0, 1]] if x[0, 0] > 21 else [[1, 0]]), 0),
        (Detector(lambda x: float(x[0, 0]), 21), None),
    ],
)
def test_a_function_that_reads_only_its_first_row_gets_one_row_a_call(rule, target):
    assert 20.9 < best(fitted(rule, TRAIN.to_numpy()).explain(np.array([22.0, 20.0]), target=target))[0] <= 21


def test_a_model_that_was_fitted_again_is_noticed_but_a_copy_is_not():
    model = pyod("knn.KNN").fit(TRAIN.to_numpy())
    explainer, alert = fitted(model, TRAIN), {"a": 25.0, "b": 20.0}
    assert best(pickle.loads(pickle.dumps(explainer)).explain(alert)).equals(best(explainer.explain(alert)))
    model.set_params(contamination=0.3).fit(TRAIN.to_numpy())
    with pytest.raises(ValueError, match="`fit` again"):
        explainer.explain(alert)
    assert model.predict(explainer.fit(TRAIN).explain(alert).counterfactuals.to_numpy()) == [0]
    explainer = fitted(model := forest(), TRAIN)
    model.fit(TRAIN + 1)
    with pytest.raises(ValueError, match="`fit` again"):
        explainer.explain(alert)


def test_settings_changed_after_fit_hold_or_ask_for_another_fit():
    explainer = fitted(above("speed + load", 120))
    explainer.constraints = Constraints(immutable=["speed"])
    assert best(explainer.explain(row(speed=75.0))).speed == 75
    explainer.constraints = Constraints(immutable=["load"])
    assert best(explainer.explain(row(speed=75.0))).load == 50
    explainer.set_params(detector=above("speed", 60))
    with pytest.raises(ValueError, match="`fit` again"):
        explainer.explain(row())


def test_answers_clear_a_random_models_noise_at_the_usual_number_of_calls():
    rng, calls = np.random.default_rng(0), {0.0: 0, 0.3: 0}
    rows = TRAIN[TRAIN.a > 21.5]
    for noise in calls:

        def score(rows, noise=noise):
            calls[noise] += 1
            return rows.a + rng.normal(0, noise, len(rows))

        explainer = fitted(Detector(score, 21.5), TRAIN)
        calls[noise] = 0
        answers = explainer.explain(rows).counterfactuals
    assert len(answers) == len(rows) and answers.a.max() < 21.5 - 2.3 * 0.3 and answers.a.min() > 19.5
    assert calls[0.3] <= 3 * calls[0.0] + 10


@pytest.mark.filterwarnings("ignore:The model raised")
@pytest.mark.parametrize("good_calls", [0, 1, 2])
def test_a_model_that_goes_down_stops_the_job_with_its_error(good_calls):
    calls, limit = [], [np.inf]

    def score(rows):
        calls.append(1)
        if len(calls) > limit[0]:
            raise ConnectionError("the server is away")
        return rows.a

    explainer = fitted(Detector(score, 21), TRAIN)
    calls.clear()
    limit[0] = good_calls
    status = explainer.explain(pd.concat([TRAIN[TRAIN.a > 21]] * 10)).status
    assert status["reason"].str.contains("ConnectionError: the server is away").all() and len(calls) < 40


@pytest.mark.filterwarnings("ignore:Interrupted")
def test_an_interrupt_in_a_small_job_returns_the_answers_found_so_far():
    calls, limit = [], [np.inf]

    def score(rows):
        calls.append(1)
        if len(calls) == limit[0]:
            raise KeyboardInterrupt
        return np.hypot(rows.a - 20, rows.b - 20)

    explainer, rows = fitted(Detector(score, 2), TRAIN), TRAIN.head(20) + 4
    calls.clear()
    explainer.explain(rows)
    limit[0] = len(calls) - 1
    calls.clear()
    answers = explainer.explain(rows).counterfactuals
    assert len(answers) and (np.hypot(answers.a - 20, answers.b - 20) <= 2).all()


def test_a_call_that_fails_now_and_then_costs_nothing():
    calls = []

    def score(rows):
        calls.append(1)
        if armed and len(calls) % 3 == 0:
            raise TimeoutError
        return rows.a

    armed = False
    explainer, armed = fitted(Detector(score, 21), TRAIN), True
    assert set(explainer.explain(TRAIN[TRAIN.a > 21]).status["status"]) == {"found"}


def test_the_search_never_calls_a_model_that_has_a_shortcut(monkeypatch):
    explainer, calls, real = fitted(forest(), TRAIN), [], IsolationForest.decision_function
    monkeypatch.setattr(IsolationForest, "decision_function", lambda self, X: calls.append(1) or real(self, X))
    assert best(explainer.explain({"a": 25.0, "b": 20.0})).a < 25
    assert len(calls) == 1  # for the row and its answer together


@pytest.mark.parametrize("score", [lambda rows: rows.a - rows.a.mean(), lambda rows: rows.a.diff().fillna(0)])
def test_a_model_that_only_compares_the_rows_of_a_batch_is_refused(score):
    with pytest.raises(ValueError, match="rest of its batch"):
        fitted(Detector(score, 1), TRAIN)


def test_a_predict_that_flags_the_worst_of_each_batch_is_refused():
    class Quota(IsolationForest):
        def predict(self, X):
            scores = self.decision_function(X)
            return np.where(scores < np.quantile(scores, 0.1), -1, 1)

    with pytest.raises(ValueError, match="rest of its batch"):
        fitted(forest(Quota), TRAIN)


def test_a_model_that_raises_for_a_batch_of_one_still_explains_one_row():
    detector = Detector(lambda rows: rows.to_numpy().squeeze()[:, 0], 21)
    assert 20.9 < best(fitted(detector, TRAIN).explain({"a": 25.0, "b": 20.0})).a <= 21


def test_a_row_that_is_flagged_only_in_company_is_told_so():
    detector = Detector(lambda rows: rows.a - np.mean([*TRAIN.a, *rows.a]), 1)
    rows = pd.DataFrame({"a": [20.9] + [10.0] * 30, "b": 20.0})
    status = fitted(detector, TRAIN).explain(rows).status
    assert set(status["status"]) == {"already_normal"}
    assert "only in the company" in status["reason"][0] and status["reason"][1] == ""


def test_a_row_that_only_the_training_labels_flag_is_told_so():
    model = pyod("knn.KNN").fit(TRAIN.to_numpy())
    status = fitted(model, TRAIN).explain(TRAIN).status
    disputed = (model.labels_ == 1) & (model.predict(TRAIN.to_numpy()) == 0)
    assert disputed.any() and status["reason"].str.contains("labels_").tolist() == disputed.tolist()


def test_a_column_name_with_a_space_reaches_lightgbm():
    train = TRAIN.rename(columns={"a": "air speed"})
    model = pytest.importorskip("lightgbm").LGBMClassifier(n_estimators=10, verbose=-1)
    result = fitted(model.fit(train, TRAIN.a > 21), train).explain(train[TRAIN.a < 20].head(3))
    assert model.predict(result.counterfactuals).tolist() == [True] * 3


def test_a_wide_sparse_pipeline_is_not_made_dense():
    train = TRAIN.assign(shop=np.arange(300) % 100)
    encoder = OneHotEncoder(categories=[list(range(50_000))])
    model = make_pipeline(
        make_column_transformer((encoder, ["shop"]), remainder="passthrough"), IsolationForest(n_estimators=5)
    ).fit(train)
    tracemalloc.start()
    fitted(model, train, categorical=["shop"]).explain(train)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300 * 50_000 * 8 / 4


def test_a_column_that_only_the_row_brings_out_is_seen_to_be_read():
    train = TRAIN.assign(errors=0, retries=0, plant=7)
    explainer = fitted(Detector(lambda rows: (rows.errors > 2) | (rows.retries > 2), 0.5), train)
    rows = explainer.table_.read(train.head(3).assign(errors=[3, 3, 1], retries=[0, 5, 0], plant=8))
    assert explainer.scorer_.responds_to(rows)[:, 2:].tolist() == [[1, 0, 0], [1, 1, 0], [0, 0, 0]]
    answers = explainer.explain(rows.frame()).counterfactuals
    assert (answers[["errors", "retries"]].to_numpy() == 0).all() and answers.plant.tolist() == [8, 8]


def test_distinct_amounts_that_the_model_reads_beyond_their_range_are_no_serial_number():
    train = TRAIN.assign(amount=np.random.default_rng(0).permutation(9000)[:300], number=np.arange(300))
    explainer = fitted(Detector(lambda rows: rows.amount > 10_000, 0.5), train)
    alert = train.head(1).assign(amount=12_000, number=301)
    assert best(explainer.explain(alert)).amount <= 10_000 and best(explainer.explain(alert)).number == 301
    assert explainer.normal_.serial.tolist() == [False, False, False, True]


def test_a_large_constant_leaves_the_float32_check_on_for_the_other_columns():
    train = pd.DataFrame({"a": np.random.default_rng(0).normal(20, 1, 300), "plant": 400123})

    class Edge(Explainer):
        def propose(self, query):
            return pd.DataFrame({"a": [21.1, 21.0]})  # In single precision, 21.1 is a little more.

    detector = Detector(lambda rows: rows.a, 21.1)
    assert best(Edge(detector).fit(train).explain({"a": 23.0, "plant": 400123})).a == 21


def test_rank_ties_that_single_precision_breaks_cost_no_answer():
    train = pd.DataFrame(np.random.default_rng(0).lognormal(0, 0.7, (300, 3)).round(1), columns=list("abc"))
    model = pyod("ecod.ECOD").fit(train.to_numpy())
    status = fitted(model, train).explain(train[model.labels_ == 1]).status
    assert "not_found" not in set(status["status"])


def test_an_unreadable_cell_costs_only_its_row():
    rows = pd.concat([row(speed=75.0)] * 3, ignore_index=True).assign(heat=[100, "<5", 100])
    status = fitted(above("speed", 60)).explain(rows).status
    assert status["status"].tolist() == ["found", "not_found", "found"]
    assert "'heat'" in status["reason"][1] and "<5" in status["reason"][1]


def test_an_unclear_date_matters_only_to_a_model_that_reads_it():
    train = people(200)
    rows = train.head(1).assign(age=69, seen="10/02/2024")
    assert best(fitted(above("age", 60), train).explain(rows)).age <= 60
    dated = Detector(lambda rows: rows.age + rows.seen.dt.day, 70)
    assert "10/02/2024" in fitted(dated, train).explain(rows).status["reason"].item()


def test_a_plugin_has_the_laws_that_the_user_states():
    laws = CausalModel([("speed", "heat")])
    explainer, alert = Explainer(above("speed", 60), laws).fit(readings()), row(speed=90.0, heat=180.0)
    assert explainer.causal_model_ == laws
    assert explainer.root_causes(alert).equals(IARC(above("speed", 60), laws).fit(readings()).root_causes(alert))
