import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor, RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from iarc_plugin import IARC, CausalModel, Constraints
from iarc_plugin.evaluation import refitted
from iarc_plugin.models import Regressor

NO_LAWS = CausalModel([])


@pytest.fixture(scope="module")
def staff():
    rng, count = np.random.default_rng(0), 1200
    rows = pd.DataFrame({"joy": rng.uniform(0.1, 1, count).round(2), "hours": rng.integers(130, 290, count)})
    rows["salary"], rows["desk"] = rng.normal(52, 11, count).round(), rng.normal(size=count).round(2)
    risk = -6 * (rows["joy"] - 0.4) + (rows["hours"] - 210) / 45 - (rows["salary"] - 52) / 14
    left = (risk + rng.logistic(size=count) > 0).astype(int)[:900]
    model = RandomForestClassifier(40, random_state=0).fit(rows[:900], left)
    leaving = rows[900:][model.predict(rows[900:]) == 1].head(40)
    return model, rows[:900], left, leaving, IARC(model).fit(rows[:900])


@pytest.mark.parametrize("n", [1, 3])
def test_every_change_follows_its_trend_and_helps(staff, n):
    model, _, _, leaving, explainer = staff
    result = explainer.explain(leaving, n)
    answers, before = (
        result.counterfactuals.reset_index(drop=True),
        leaving.iloc[result.positions].reset_index(drop=True),
    )
    moves = answers - before
    assert (result.status["status"] == "found").all()
    assert (moves["joy"] >= 0).all() and (moves["salary"] >= 0).all() and (moves["hours"] <= 0).all()
    for name in leaving:
        undone = model.predict_proba(answers.assign(**{name: before[name]}))[:, 0]
        assert (undone < result.scores.to_numpy())[moves[name] != 0].all()


def test_advice_survives_retraining_and_ignores_its_company(staff):
    model, train, left, leaving, explainer = staff
    result = explainer.explain(leaving)
    assert np.mean([result.recheck(refitted(model, train, left, seed)) for seed in range(3)]) > 0.8
    assert explainer.explain(leaving[5:7]).counterfactuals.equals(result.counterfactuals.iloc[5:7])


def test_a_smooth_model_needs_less_margin_than_a_rough_one(staff):
    _, train, left, leaving, _ = staff
    models = LogisticRegression(max_iter=1000), GradientBoostingClassifier(learning_rate=0.5, random_state=0)
    smooth, rough = (IARC(m.fit(train, left)).fit(train).explain(leaving, target=0).scores.median() for m in models)
    assert 0.55 < smooth < 0.66 and rough > 0.75


@pytest.mark.parametrize("encode", [lambda rows: rows, lambda rows: pd.get_dummies(rows, drop_first=True, dtype=int)])
def test_no_category_is_left_for_a_worse_one(encode):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"grade": pd.Categorical(rng.choice(list("abcd"), 800)), "pay": rng.normal(size=800).round(2)})
    good = rows["grade"].cat.codes + rows["pay"] + rng.logistic(size=800) > 1.5
    forest = RandomForestClassifier(30, random_state=0).fit(pd.get_dummies(rows, drop_first=True), good)
    table = encode(rows)
    explainer = IARC(lambda cells: forest.predict_proba(pd.get_dummies(cells, drop_first=True))).fit(table)
    result = explainer.explain(table.head(60), 3, target=1)
    refused = ~np.isin(result.positions, np.flatnonzero(result.status["status"] == "already_normal"))
    after = pd.get_dummies(result.counterfactuals, drop_first=True).filter(like="grade").to_numpy() @ [1, 2, 3]
    moves = (after - rows["grade"].cat.codes.to_numpy()[result.positions])[refused]
    assert (moves >= 0).all() and (moves > 0).any()


def test_a_move_against_the_trend_is_the_last_resort_and_is_named():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"size": rng.uniform(0, 10, 600).round(1), "odd": (rng.random(600) < 0.1).astype(int)})
    value = Regressor(lambda cells: np.where(cells["odd"] == 1, 10 - cells["size"], cells["size"]))
    explainer = IARC(value, NO_LAWS, Constraints(immutable=["odd"])).fit(rows)
    result = explainer.explain(pd.DataFrame({"size": 5.0, "odd": [0, 1]}), target=(8, None))
    assert (result.counterfactuals["size"] > 5).tolist() == [True, False]
    assert result.status["reason"].tolist()[0] == "" and "overall trend in 'size'" in result.status["reason"].iloc[1]


def test_a_best_value_and_a_band_are_approached_from_either_side():
    rows = pd.DataFrame({"heat": np.linspace(0, 10, 201)})
    for function, target in ((lambda x: -((x["heat"] - 5) ** 2), (-1, None)), (lambda x: x["heat"], (4, 6))):
        result = IARC(Regressor(function)).fit(rows).explain(pd.DataFrame({"heat": [1.0, 9.0]}), target=target)
        assert result.counterfactuals["heat"].between(4, 6).tolist() == [True, True]
        assert (result.status["reason"] == "").all()


def test_a_trend_runs_through_the_laws():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"debt": rng.integers(1, 30, 400), "income": rng.integers(20, 60, 400)})
    rows["burden"] = (rows["debt"] / rows["income"]).round(2)
    explainer = IARC(Regressor(lambda x: x["burden"]), CausalModel(formulas={"burden": "debt / income"})).fit(rows)
    result = explainer.explain(rows.nlargest(5, "burden"), target=(None, 0.5))
    assert result.sentences.str.contains("lower debt|raise income").sum() == 5 and (result.status["reason"] == "").all()


@pytest.mark.parametrize("as_trees", [False, True])
def test_a_skewed_column_is_not_cheap(as_trees):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"assets": rng.lognormal(7, 2, 1500).round(), "pay": rng.normal(40, 10, 1500).round()})

    def merit(cells):
        return np.minimum(cells["assets"], 6_000) / 3_000 + cells["pay"] / 10

    model = GradientBoostingRegressor(random_state=0).fit(rows, merit(rows)) if as_trees else Regressor(merit)
    row = {"assets": 50.0, "pay": 40.0}
    nearest, likely = (
        IARC(model, NO_LAWS, prefer=kind).fit(rows).explain(row, target=(4.6, None)) for kind in ("nearest", "likely")
    )
    assert nearest.changes["feature"].tolist() == ["assets"] and likely.changes["feature"].tolist() == ["pay"]


@pytest.mark.parametrize("record", ["past_defaults", "phist"])
def test_the_past_changes_only_as_a_named_last_resort_or_once_freed(record):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(500, 2)).round(2), columns=[record, "debt"])
    explainer = IARC(Regressor(lambda x: 6 * x[record] + x["debt"]), NO_LAWS).fit(rows)
    people = pd.DataFrame({record: [0.2, 2.0], "debt": 0.0})
    result = explainer.explain(people, 3, (None, 0))
    assert set(result.changes.query("row == 0")["feature"]) == {"debt"} and (result.status["status"] == "found").all()
    assert result.status["reason"].str.contains(f"record of the past, '{record}'").tolist() == [False, True]
    freed = explainer.explain(people, 1, (None, 0), Constraints(mutable=[record]))
    assert set(freed.changes["feature"]) == {record} and (freed.status["reason"] == "").all()


@pytest.mark.parametrize("n", [1, 3])
def test_hardly_any_step_is_too_small_to_act_on(n):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.uniform(0, 1000, (1000, 4)).round(), columns=list("abcd"))
    good = rows.sum(axis=1) + 150 * rng.logistic(size=1000) > 2000
    model = GradientBoostingClassifier(learning_rate=0.3, random_state=0).fit(rows, good)
    result = IARC(model, NO_LAWS).fit(rows).explain(rows[~model.predict(rows)].head(80), n)
    assert (result.status["status"] == "found").all()
    steps = (result.changes["after"] - result.changes["before"]).abs()
    assert result.changes["row"][steps <= 20].nunique() <= 4


def test_a_tiny_step_is_given_only_where_nothing_else_works():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.uniform(0, 1000, (500, 2)).round(), columns=["pay", "savings"])
    explainer = IARC(Regressor(lambda x: x["pay"] + 0.01 * x["savings"]), NO_LAWS).fit(rows)
    row = {"pay": 500.0, "savings": 0.0}
    assert explainer.explain(row, 1, (502, None), margin=0).counterfactuals["pay"].item() > 520
    assert explainer.explain(row, 1, (502, 506), margin=0).changes["feature"].tolist() == ["savings"]
    narrow = explainer.explain(row, 1, (502, 506), Constraints(immutable=["savings"]), margin=0)
    assert 502 <= narrow.counterfactuals["pay"].item() <= 506


def test_short_answers_come_first_wherever_one_column_would_do(bank):
    result = IARC(bank.model).fit(bank.people).explain(bank.refused, n=3)
    lengths = result.changes.groupby(["row", "rank"]).size()
    could = bank.refused.index[bank.model.predict(bank.refused.assign(debt=0)) == "approved"]
    assert len(could) > 10 and (lengths.xs(0, level="rank")[could] == 1).all()
    assert lengths.groupby("row").is_monotonic_increasing.all()
    is_thin = (result.scores < 0.6).groupby("row").any()
    assert is_thin.any() and result.status["reason"][is_thin].str.contains("little to spare").all()


def test_unusual_facts_are_not_tidied_up():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"price": rng.uniform(10, 20, 600).round(1), "pay": rng.normal(40, 9, 600).round()})
    rows["loan"] = (0.8 * rows["price"] + rng.normal(0, 0.3, 600)).round(1)
    explainer = IARC(Regressor(lambda x: x["pay"] + 0.01 * x["price"] - 0.01 * x["loan"])).fit(rows)
    result = explainer.explain({"price": 500.0, "pay": 30.0, "loan": 9.0}, target=(45, None))
    assert result.changes[["feature", "kind"]].to_numpy().tolist() == [["pay", "action"]]
    assert "only a learned pattern" in result.status["reason"].item()


def test_a_gap_is_filled_with_no_extreme():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"assets": rng.lognormal(8, 1, 600).round(), "pay": rng.normal(40, 9, 600).round()})
    model = Regressor(lambda x: x["pay"] + x["assets"].fillna(-80_000) / 4_000)
    result = IARC(model, NO_LAWS).fit(rows).explain({"assets": np.nan, "pay": 40.0}, target=(46, None))
    assert 0 < result.counterfactuals["assets"].item() < rows["assets"].quantile(0.8)


def test_a_change_that_keeps_a_law_is_not_idle():
    """Undoing it, only for the search to solve for it again, would never end."""
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.integers(0, 30, (400, 3)), columns=["study", "work", "pay"]).eval("age = study + work")
    model = Regressor(lambda x: 3 * x["study"] + x["pay"])
    explainer = IARC(model, CausalModel(formulas={"age": "study + work"})).fit(rows)
    low = rows.query("study < 10 and work > 15").head(8)
    result = explainer.explain(low, 3, (60, None))
    assert set(result.changes["feature"]) == {"study", "work", "pay"}
    assert explainer.explain(low[3:4], 3, (60, None)).counterfactuals.equals(result.counterfactuals.loc[[low.index[3]]])
