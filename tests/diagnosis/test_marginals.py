"""Columns with hard ends, favourite values and rare categories, as forms and surveys have them."""

import numpy as np
import pandas as pd
import pytest

from iarc_plugin import IARC, CausalModel, Detector
from iarc_plugin.normal.canonical import CanonicalVariates
from tests.diagnosis.tables import changed, lof


def survey(count=1500, seed=0):
    rng = np.random.default_rng(seed)
    hours = np.where(rng.random(count) < 0.45, 40, rng.normal(46, 11, count).clip(2, 90).round())
    gain = np.where(rng.random(count) < 0.9, 0, rng.lognormal(8.5, 0.6, count).round())
    columns = {"age": rng.integers(18, 70, count), "hours": hours, "gain": gain, "month": rng.integers(1, 13, count)}
    return pd.DataFrame(columns | {"band": rng.choice([1, 2, 3, 4], count, p=[0.15, 0.2, 0.15, 0.5])}).astype(float)


@pytest.fixture(scope="module", params=["lof", "no detector"])
def explainer(request):
    return IARC(lof(survey()) if request.param == "lof" else None).fit(survey())


ORDINARY = {"age": 35.0, "hours": 40.0, "gain": 0.0, "month": 6.0, "band": 4.0}


@pytest.mark.parametrize(
    ("wrong", "fault"),
    [
        ({"hours": 400.0}, "slip"),
        ({"band": 40.0}, "slip"),
        ({"hours": -999.0}, "sentinel"),
        ({"band": -999.0}, "sentinel"),
    ],
)
def test_a_column_s_commonest_value_is_restored(explainer, wrong, fault):
    result = explainer.explain(ORDINARY | wrong)
    assert result.counterfactuals.iloc[0].to_dict() == ORDINARY and result.changes["fault"].tolist() == [fault]


def test_a_swap_with_a_column_of_zeros_is_undone(explainer):
    result = explainer.explain(ORDINARY | {"age": 0.0, "gain": 35.0})
    assert result.counterfactuals.iloc[0].to_dict() == ORDINARY


def test_a_value_just_past_a_hard_end_is_a_fault():
    result = IARC().fit(survey()).explain(pd.DataFrame([ORDINARY | {"band": 0.4}, ORDINARY | {"band": 1.0}]))
    assert result.status["status"].tolist() == ["found", "already_normal"]
    assert result.counterfactuals["band"].item() == 4


def test_a_few_slipped_cells_do_not_give_a_count_decimals():
    table = survey()
    table.loc[:4, "age"] /= 10
    table.loc[5:9, "age"] = -999
    changes = IARC().fit(table).explain(table).changes.query("feature == 'age'")
    assert len(changes) >= 10 and (changes["after"] % 1 == 0).all()


@pytest.mark.parametrize("written", [512.0, 130.0])
def test_a_plain_fault_is_the_whole_answer_though_another_cell_sets_a_record(written):
    train = pd.DataFrame(np.random.default_rng(0).normal(50, 5, (300, 3)).round(1), columns=list("abc"))
    train["b"] = train["b"].clip(40, 60)
    detector = Detector(lambda rows: np.abs(rows["a"] - 50) + 0.1 * np.abs(rows["b"] - 50), threshold=14)
    result = IARC(detector, CausalModel([])).fit(train).explain({"a": written, "b": train["b"].max() + 0.3, "c": 50.0})
    assert changed(result) == [{"a"}]


def test_a_rare_or_missing_category_predicts_nothing():
    once, gap, unseen = 20, 22, 23
    places = np.r_[np.arange(400) % 20, once]
    variates = CanonicalVariates.fit((places[:, None] - 10) / 6, places[:, None], [unseen + 1])
    unknown = np.isnan(variates(np.array([[0], [19], [once], [gap], [unseen]])))
    assert unknown.ravel().tolist() == [False] * 2 + [True] * 3


def test_the_rarest_of_many_rare_categories_are_no_faults():
    rng, shares = np.random.default_rng(0), np.r_[90, 1 / np.arange(1, 40) ** 0.5]
    table = survey(2000).assign(country=[f"C{k}" for k in rng.choice(40, 2000, p=shares / shares.sum())])
    assert table["country"].value_counts().min() == 1
    assert "country" not in set(IARC().fit(table).explain(table).changes["feature"])


@pytest.mark.parametrize("stray", ["?", "M", "mael"])
def test_a_stray_category_is_found_in_the_table_that_holds_it(stray):
    table = survey(600).assign(sex=["male", "female"] * 300)
    table.loc[80, "sex"] = stray
    why = IARC().fit(table).explain(table).status["why"]
    assert why.index[why.str.startswith("sex")].tolist() == [80]


def test_a_gap_that_causes_the_alarm_is_named():
    table = survey(600)
    table.loc[:9, "age"] = np.nan
    detector = Detector(lambda rows: rows["age"].isna() + rows["month"] / 100, threshold=0.5)
    assert "age is missing" in IARC(detector).fit(table).explain(ORDINARY | {"age": np.nan}).status["why"].item()


def test_an_alarm_alone_makes_no_fault():
    train = pd.DataFrame(np.random.default_rng(0).normal(50, 5, (500, 3)).round(1), columns=list("abc"))
    explainer = IARC(Detector(lambda rows: rows["a"], threshold=63), CausalModel([])).fit(train)
    status = explainer.explain(pd.DataFrame({"a": [65.0, 195.0], "b": 50.0, "c": 50.0})).status
    assert status["verdict"].tolist() == ["rare", "fault"]
    assert status["why"].str.endswith("may be right as it is").tolist() == [True, False]


def test_a_year_typed_for_an_age_is_no_slip():
    table = survey().assign(age=(17 + np.random.default_rng(0).exponential(10, 1500)).round())
    (change,) = IARC().fit(table).explain(ORDINARY | {"age": 1985.0}).changes.itertuples()
    assert change.fault == "wrong value" and change.high - change.low > 10


@pytest.mark.parametrize(
    ("known", "written", "is_typo"),
    [
        (["auto(l4)", "auto(l5)", "manual(m5)"], "auto(s4)", False),
        (["Married-civ-spouse", "Divorced"], "Married-AF-spouse", False),
        (["V8 Vantage", "Rapide"], "V8 Vantage S", False),
        (["GasA", "Wall"], "GasW", False),
        (["Regular", "Round"], "Irregular", False),
        (["Carrera 4", "Boxster"], "Carrera 4S", False),
        (["Married-civ-spouse", "Divorced"], "Married-civ-spuose", True),
    ],
)
def test_labels_that_differ_in_a_word_or_a_code_are_no_misspelling(known, written, is_typo):
    table = survey(600).assign(label=np.resize(known, 600))
    status = IARC().fit(table).explain(ORDINARY | {"label": written}).status
    assert ("misspelling" in status["why"].item()) == is_typo


def test_no_firm_law_is_learned_from_the_exceptions_of_a_column_that_hardly_moves():
    rng = np.random.default_rng(0)
    is_late = np.arange(2000) < 40
    fee = np.where(np.arange(2000) < 12, rng.uniform(10, 40, 2000).round(2), 0.0)
    table = pd.DataFrame(
        {"status": np.where(is_late, "late", "current"), "fee": fee, "paid": rng.normal(900, 90, 2000)}
    )
    explainer = IARC(causal_model=CausalModel([("status", "fee")], learned=[("status", "fee")])).fit(table)
    assert [law.loose for law in explainer.laws_.mechanisms] == [True]
