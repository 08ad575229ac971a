"""The exact method agrees with brute force, says what it has proven, and refuses what it cannot express."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.decomposition import PCA
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

from iarc_plugin import CausalModel, Constraints, Target, compare, methods
from iarc_plugin.evaluation.run import _chosen
from iarc_plugin.exact import Exact
from iarc_plugin.search.query import Answers
from tests.trees.small import EVERY_ROW, MODELS, RISK, TRAIN, found_and_least, model_and_target

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")
NUMBERS = TRAIN.drop(columns="site")


@pytest.fixture
def unaided(monkeypatch):
    """The search is nearly always right on such small models, which would hide a fault in the program."""
    monkeypatch.setattr(Exact, "_searched", lambda self, query: Answers.join([], query.rows.values.shape[1]))


def assert_proven(result, found, least):
    assert found == pytest.approx(least, abs=1e-3)
    for reason, length in zip(result.status["reason"], least, strict=True):
        assert reason.startswith("proven nearest" if length < np.inf else "proven to have no answer")


def small_forest(train):
    return IsolationForest(n_estimators=10, max_samples=32, contamination=0.2, random_state=0).fit(train)


@pytest.mark.parametrize("aided", [True, False])
@pytest.mark.parametrize("name", MODELS)
def test_it_proves_what_brute_force_finds(name, aided, request):
    if not aided:
        request.getfixturevalue("unaided")
    model, target, meets = model_and_target(name)
    rows, exact = TRAIN[~meets(TRAIN)].head(6), Exact(model, time_limit=60).fit(TRAIN)
    result = exact.explain(rows, target=target)
    assert_proven(result, *found_and_least(exact, result, rows, EVERY_ROW[meets(EVERY_ROW)]))


def test_a_row_that_scores_exactly_the_threshold_is_an_answer():
    model, _, meets = model_and_target("isolation")
    rows, exact = TRAIN[~meets(TRAIN)].iloc[30:50], Exact(model, time_limit=60).fit(TRAIN)
    result = exact.explain(rows)
    assert (model.decision_function(result.counterfactuals) == 0).any()
    assert_proven(result, *found_and_least(exact, result, rows, EVERY_ROW[meets(EVERY_ROW)]))


@pytest.mark.parametrize(("classes", "target"), [(2, 0), (2, 1), (3, 1)])
def test_a_tied_vote_goes_to_the_earlier_class(classes, target):
    front = model_and_target("forest")[0][0]
    model = make_pipeline(front, RandomForestClassifier(4, random_state=0))
    model.fit(TRAIN[:80], pd.qcut(RISK[:80], classes, labels=False))
    rows, exact = TRAIN[model.predict(TRAIN) != target].head(8), Exact(model, time_limit=60).fit(TRAIN)
    result = exact.explain(rows, target=target)
    assert_proven(result, *found_and_least(exact, result, rows, EVERY_ROW[model.predict(EVERY_ROW) == target]))


def test_it_agrees_with_brute_force_under_every_kind_of_constraint(unaided):
    model, target, meets = model_and_target("forest")
    limits = Constraints(
        increase_only=["shifts"],
        ranges={"load": (0.8, None), "site": ["a", "b", "d"]},
        forbidden_moves={"site": [("c", "a")]},
        rules=["age > 2 * shifts - 4"],
        max_changes=2,
    )

    def allowed(answers, row):
        kept = answers.eval("shifts >= @row.shifts and load >= 0.8 and site != 'c' and age > 2 * shifts - 4")
        kept &= (row["site"] != "c") | (answers["site"] != "a")
        return answers[kept & ((answers != row).sum(axis=1) <= 2)]

    rows, exact = TRAIN[~meets(TRAIN)].head(14), Exact(model, constraints=limits, time_limit=60).fit(TRAIN)
    result = exact.explain(rows, target=target)
    found, least = found_and_least(exact, result, rows, EVERY_ROW[meets(EVERY_ROW)], allowed)
    assert 0 < np.isinf(least).sum() < len(rows)
    assert_proven(result, found, least)


@pytest.mark.parametrize("max_changes", [None, 1])
def test_it_keeps_a_linear_formula_and_counts_its_consequence_as_free(unaided, max_changes):
    every = pd.DataFrame(itertools.product(np.arange(20) / 10, range(15)), columns=["unit price", "fee"])
    every["total"] = (3 * every["unit price"] + every["fee"] / 2 + 1).round(1)
    forest = small_forest(every)
    laws, limits = (
        CausalModel(formulas={"total": "3 * `unit price` + fee / 2 + 1"}),
        Constraints(max_changes=max_changes),
    )
    exact, accepted = Exact(forest, laws, limits, time_limit=60).fit(every), forest.predict(every) == 1
    rows = every[~accepted].sample(5, random_state=0)
    result, moves = exact.explain(rows), every[accepted].to_numpy() - rows.to_numpy()[:, None]
    allowed = (moves[..., :2] != 0).sum(axis=-1) <= (max_changes or 2)
    found = (result.counterfactuals.droplevel("rank").reindex(rows.index) - rows).abs().to_numpy() @ (
        1 / exact.normal_.scale
    )
    least = np.where(allowed, np.abs(moves) @ (1 / exact.normal_.scale), np.inf).min(axis=1)
    assert_proven(result, np.nan_to_num(found, nan=np.inf), least)
    assert set(result.changes.query("feature == 'total'")["kind"]) == {"consequence"}


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_unrounded_numbers_stop_a_hair_past_the_threshold(unaided, dtype):
    train = (
        pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), columns=["a", "b"]).eval("c = a + b").astype(dtype)
    )
    tree = DecisionTreeClassifier(max_depth=1).fit(train, train["c"] > 1)
    for laws in (None, CausalModel(formulas={"c": "a + b"})):
        result = Exact(tree, laws).fit(train).explain(train[train["c"] > 1].head(3))
        assert result.status["reason"].str.startswith("proven nearest").all()
        assert result.counterfactuals["c"].to_numpy() == pytest.approx(tree.tree_.threshold[0], abs=1e-4)


def test_dummies_stay_one_hot_and_dear_columns_are_spared(unaided):
    train = pd.get_dummies(TRAIN[["age", "site"]], dtype=int)
    tree = DecisionTreeClassifier(random_state=0).fit(train, (train["age"] > 20) & (train["site_d"] == 0))
    row, exact = train.query("age == 22 and site_a == 1").head(1), Exact(tree).fit(train)
    assert exact.explain(row).changes["after"].tolist() == [20]
    result = exact.explain(row, constraints=Constraints(costs={"age": 100}, max_changes=1))
    assert result.changes.set_index("feature")["kind"].to_dict() == {"site_a": "consequence", "site_d": "action"}
    assert result.status["reason"].item().startswith("proven nearest")


def test_a_proof_says_that_it_left_the_gaps_alone():
    tree = make_pipeline(SimpleImputer(), DecisionTreeClassifier()).fit(NUMBERS, NUMBERS["age"] > 10)
    status = Exact(tree).fit(NUMBERS).explain(NUMBERS.head(1).assign(age=np.nan)).status
    assert re.fullmatch("proven to have no answer .*; this holds unless a gap is filled", status["reason"].item())


def test_a_row_that_runs_out_of_time_keeps_its_answer_and_claims_no_proof():
    forest = small_forest(NUMBERS)
    status = Exact(forest, time_limit=1e-6).fit(NUMBERS).explain(NUMBERS[forest.predict(NUMBERS) == -1].head(2)).status
    assert set(status["status"]) == {"found"}
    assert status["reason"].str.fullmatch(r"out of time: the answer is at .*, and none is nearer than 0").all()


def test_where_the_program_only_bounds_the_aim_the_bound_is_true():
    model, _, _ = model_and_target("three classes")
    rows, exact = TRAIN[model.predict(TRAIN) == 2].head(4), Exact(model, time_limit=60).fit(TRAIN)
    result = exact.explain(rows, target=Target(1, probability=0.55))
    found, least = found_and_least(exact, result, rows, EVERY_ROW[model.predict_proba(EVERY_ROW)[:, 1] >= 0.55])
    assert result.status["reason"].str.startswith("not proven").any()
    for reason, ours, best in zip(result.status["reason"], found, least, strict=True):
        assert ours == pytest.approx(best) if reason.startswith("proven") else float(reason.split()[-1]) <= best


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (LocalOutlierFactor(novelty=True), {}, "needs a tree"),
        (make_pipeline(PCA(2), IsolationForest(n_estimators=5)), {}, "needs a tree"),
        (make_pipeline(FunctionTransformer(np.negative), IsolationForest(n_estimators=5)), {}, "needs a tree"),
        (None, {"causal_model": CausalModel([("age", "load")])}, "the law of 'load'"),
        (None, {"causal_model": CausalModel(formulas={"area": "age * shifts"})}, "the law of 'area'"),
        (None, {"constraints": Constraints(rules=["age > 3 or load < 1"])}, "'age > 3 or load < 1' is not"),
        (None, {"time_limit": 0}, "time_limit"),
    ],
)
def test_it_refuses_what_it_cannot_express(model, options, message):
    train = NUMBERS.eval("area = age * shifts")
    with pytest.raises(ValueError, match=message):
        Exact(small_forest(train) if model is None else model.fit(train), **options).fit(train)


def test_compare_runs_it_only_when_asked():
    forest = small_forest(NUMBERS)
    rows = NUMBERS[forest.predict(NUMBERS) == -1].head(2)
    table = compare(forest, NUMBERS, rows, methods=["iarc", "exact"], refit=False).table
    assert table.loc["exact", "valid"] == 1
    assert table.loc["exact", "distance"] <= table.loc["iarc", "distance"]
    assert "exact" in methods("table") and "exact" not in _chosen(None)


def test_dice_and_alibi_offer_it():
    import dice_ml

    import iarc_dice  # noqa: F401

    train = NUMBERS.assign(label=(NUMBERS["age"] > 25) * 1)
    forest = RandomForestClassifier(5, max_features=None, random_state=0).fit(NUMBERS, train["label"])
    row = NUMBERS[NUMBERS["age"] == 30].head(1)
    data = dice_ml.Data(dataframe=train, continuous_features=list(NUMBERS), outcome_name="label")
    dice = dice_ml.Dice(data, dice_ml.Model(model=forest, backend="sklearn"), method="exact")
    assert dice.generate_counterfactuals(row, total_CFs=1).cf_examples_list[0].final_cfs_df["age"].item() == 25
    alibi = pytest.importorskip("alibi") and pytest.importorskip("iarc_alibi")
    explanation = alibi.IARCExplainer(forest, method="exact").fit(NUMBERS).explain(row)
    assert np.asarray(explanation.data["cf"]["X"])[0, 2] == 25


def test_a_row_that_ties_with_the_threshold_but_for_the_last_bit_is_an_answer():
    rng = np.random.default_rng(1)
    train = pd.DataFrame({"a": rng.integers(0, 12, 400), "b": rng.integers(-4, 6, 400)})
    train["c"] = rng.integers(0, 16, 400) / 10
    model = IsolationForest(n_estimators=6, max_samples=24, contamination=0.2, random_state=0).fit(train)
    limits = Constraints(immutable=["a"], increase_only=["b"])
    result = Exact(model, constraints=limits).fit(train).explain({"a": 10, "b": 4, "c": 1.5})
    assert model.predict(result.counterfactuals).tolist() == [1]


def test_a_comparison_says_what_was_proven():
    train = pd.DataFrame({"debt": [*range(20)] * 2})
    tree = DecisionTreeClassifier().fit(train, train["debt"] > 12)
    assert "exact, 2 rows: proven nearest" in repr(compare(tree, train, train.tail(2), ["exact"]))
