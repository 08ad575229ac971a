"""What real tables do on purpose is no fault: price lists, times of day, rare fees and mostly empty columns."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from iarc_plugin import IARC, CausalModel, Classifier, Detector
from tests.normality.tables import lof, orders, trips


def flagged(result):
    return (result.status["status"] != "already_normal").to_numpy()


@pytest.mark.parametrize("has_detector", [False, True])
def test_a_lost_price_comes_back_from_the_price_list(has_detector):
    train, clean = orders().drop(columns="total"), orders(60, seed=1).drop(columns="total")
    result = IARC(lof(train) if has_detector else None).fit(train).explain(clean.assign(price=-999.0))
    assert (result.counterfactuals.droplevel("rank") == clean).all(axis=1).mean() >= 0.95


def test_a_price_that_is_a_little_off_its_list_is_found_in_the_table_itself():
    table = orders().drop(columns="total")
    dearer = (table.price * np.linspace(1.05, 1.15, len(table))).round(2)
    dirty = table.assign(price=np.where(table.index % 100 == 0, dearer, table.price))
    result = IARC().fit(dirty).explain(dirty)
    mended = result.counterfactuals.droplevel("rank").reindex(dirty.index).fillna(dirty)
    assert (mended.price == table.price)[::100].mean() >= 0.9 and flagged(result).mean() < 0.02
    peers = f"rows with product {table['product'][0]}, which have {table.price[0]}"
    assert result.status["why"].iloc[0] == f"price ({dirty.price[0]}) is too high for {peers}"


def test_a_product_with_two_prices_is_no_fault():
    table = orders().drop(columns="total")
    is_dearer = (table["product"] == table["product"].mode()[0]) & (table.index > 1400)
    table.loc[is_dearer, "price"] = (table.price * 1.1).round(2)
    explainer = IARC().fit(table)
    assert ("product", "price") in explainer.causal_model_.learned_edges
    assert not flagged(explainer.explain(table[is_dearer])).any()


def test_two_categories_can_fix_a_number_and_the_saved_laws_keep_that():
    train, clean = trips(), trips(40, seed=1)
    laws = CausalModel.from_json(IARC().fit(train).causal_model_.to_json())
    assert set(laws.graph.pred["distance"]) == {"origin", "destination"}
    result = IARC(causal_model=laws).fit(train).explain(clean.assign(distance=clean.distance + 7))
    assert result.counterfactuals.distance.tolist() == clean.distance.tolist()


def test_a_trip_that_ends_after_midnight_is_no_fault():
    table = trips()
    overnight = table.end < table.start
    assert overnight.sum() >= 20 and flagged(IARC().fit(table).explain(table[overnight])).mean() <= 0.05


@pytest.mark.parametrize("column", ["start", "end", "minutes"])
def test_a_lost_time_is_worked_out_by_the_clock(column):
    clean = trips(100, seed=1)
    result = IARC().fit(trips()).explain(clean.assign(**{column: -999}))
    assert (result.counterfactuals.droplevel("rank") == clean).all(axis=1).mean() >= 0.95


def test_an_answer_s_times_are_on_the_clock():
    train = trips()
    late = Detector(lambda rows: rows.start + 3.1 * rows.minutes, 2300)
    answers = IARC(late).fit(train).explain(train[late.score(train) > 2300].head(60)).counterfactuals
    assert len(answers) == 60 and (answers[["start", "end"]] % 100 < 60).all(axis=None)


@pytest.mark.parametrize(
    "numbers",
    [np.arange(1900, 2030), np.arange(0, 2400, 50), np.arange(2400), np.r_[np.arange(60).repeat(40), 100:2400:37]],
    ids=["years", "round prices", "amounts", "a skewed count"],
)
def test_other_whole_numbers_are_no_times(numbers):
    table = pd.DataFrame({"number": np.tile(numbers, 3), "other": np.arange(3 * len(numbers)) % 7})
    assert not IARC(Detector(lambda rows: rows.number, 3000)).fit(table).normal_.clocks.features


@pytest.mark.parametrize("has_detector", [False, True])
def test_a_rare_fee_is_part_of_the_total_and_no_fault(has_detector):
    rng, table = np.random.default_rng(0), orders()
    fee = np.where(rng.random(len(table)) < 0.007, rng.uniform(10, 45, len(table)).round(2), 0.0)
    table = table.assign(fee=fee, total=(table.total + fee).round(2))
    explainer = IARC(lof(table) if has_detector else None).fit(table)
    result = explainer.explain(table[fee > 0])
    assert "fee" in explainer.causal_model_.formulas["total"] and (result.status["verdict"] == "fault").mean() <= 0.1
    assert not result.sentences.str.contains("correct").any()


def test_a_category_is_not_linked_to_a_column_merely_because_that_is_mostly_empty():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({name: rng.choice(list("abc"), 1500) for name in ("region", "plan", "partner")})
    table["partner"] = table["partner"].where(rng.random(1500) < 0.15)
    assert not IARC().fit(table)._examiner().model.density.categories.links


def test_a_cell_that_keeps_a_formula_is_not_called_unusual_beside_it():
    train = trips()
    explainer = IARC(lof(train)).fit(train)
    why = explainer.explain(trips(1500, seed=1)).status["why"]
    assert (why != "").sum() >= 20 and not why.str.contains(r"distance \(\d+\) is unusual among").any()


def test_advice_that_breaks_a_loose_pattern_says_so():
    rng = np.random.default_rng(0)
    income = rng.uniform(20, 100, 1500).round()
    train = pd.DataFrame({"income": income, "housing": np.where(income + rng.normal(0, 5, 1500) > 60, "own", "rent")})
    laws = CausalModel([("income", "housing")], learned=[("income", "housing")])
    explainer = IARC(Classifier(lambda rows: expit((rows.income - 80) / 3)), laws).fit(train)
    status = explainer.explain(pd.DataFrame({"income": [30.0, 70.0], "housing": ["rent", "own"]}), target=1).status
    assert status["reason"].tolist() == [
        "the answer is unusual by the law of 'housing', which is only a learned pattern",
        "",
    ]


def test_columns_still_tell_on_each_other_where_half_the_cells_are_gaps():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(2200, 3)) @ rng.normal(size=(3, 10)) + rng.normal(0, 0.15, (2200, 10)))
    table = table.round(2).mask(rng.random(table.shape) < 0.5).rename(columns=str)
    rows = table[2000:].dropna(subset="0")
    shifted = rows.assign(**{"0": rows["0"] + round(1.5 * table["0"].std(), 2)})
    assert flagged(IARC().fit(table[:2000]).explain(shifted)).mean() >= 0.6
