"""What real tables do on purpose is no fault: price lists, times of day, rare fees and mostly empty columns."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.ensemble import IsolationForest

from iarc_plugin import IARC, CausalModel, Classifier, Constraints, Detector
from tests.diagnosis.tables import as_written, lof, orders, payslips, trips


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
    assert f"with product {table['product'][0]}, suggests {table.price[0]}" in result.status["why"].iloc[0]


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


@pytest.mark.parametrize("prefer", ["likely", "nearest"])
def test_an_answer_s_times_are_on_the_clock(prefer):
    train = trips()
    late = Detector(lambda rows: rows.start + 3.1 * rows.minutes, 2300)
    answers = IARC(late, prefer=prefer).fit(train).explain(train[late.score(train) > 2300].head(60)).counterfactuals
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
    assert not IARC().fit(table)._diagnoser().model.density.categories.links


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


def bills(count=1000):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"quantity": rng.integers(1, 9, count), "price": rng.uniform(5, 90, count).round(2)})
    return table.assign(total=(table.quantity * table.price).round(2))


@pytest.mark.parametrize("laws", [None, CausalModel(formulas={"total": "quantity * price"})], ids=["learned", "stated"])
def test_a_total_that_is_a_little_off_is_flagged(laws):
    rows = bills().head(50)
    result = IARC(causal_model=laws).fit(bills()).explain(rows.assign(total=rows.total + 5))
    answers = result.counterfactuals
    assert flagged(result).all() and np.allclose(answers.total, answers.quantity * answers.price, atol=0.05)


@pytest.mark.parametrize(
    ("extra", "otherwise", "total"),
    [
        (0.2, 0, "total * (1 - extra)"),
        (15, 0, "total * (1 + extra / 100)"),
        (2, 0, "total + extra * quantity"),
        (25, np.nan, "total + extra"),
    ],
    ids=["a discount", "a surcharge", "a fee by the piece", "a fee that is otherwise blank"],
)
def test_rows_with_a_rare_term_are_not_corrected(extra, otherwise, total):
    table = bills().assign(extra=np.where(np.arange(1000) % 70 == 0, extra, otherwise))
    table.loc[::70, "total"] = table.eval(total).round(2)
    assert not flagged(IARC().fit(table).explain(table[::70])).any()


@pytest.mark.parametrize("step", [1, 15])
def test_shifts_that_run_around_the_clock(step):
    rng = np.random.default_rng(0)
    start, minutes = rng.integers(1440 // step, size=1200) * step, rng.integers(30 // step, 240 // step, 1200) * step
    table = pd.DataFrame({"start": as_written(start), "end": as_written(start + minutes), "minutes": minutes})
    explainer, rows = IARC().fit(table), table.head(100)
    result = explainer.explain(rows.assign(end=1275))
    assert not flagged(explainer.explain(table)).any()
    assert np.mean(result.counterfactuals.end.to_numpy() == rows.end) >= 0.95
    assert result.status["why"].str.contains("is no time of day").all()


def test_a_round_amount_is_restored_as_one():
    table = bills().assign(limit=lambda rows: (rows.total / 25).round() * 25 + 25 * (rows.index % 7))
    answers = IARC().fit(table).explain(table.head(50).assign(limit=-999.0)).counterfactuals
    assert len(answers) == 50 and (answers.limit % 25 == 0).all()


def test_a_rare_combination_in_a_small_table_is_no_fault():
    meals = [("Thu", "lunch")] * 60 + [("Thu", "dinner")] + [("Fri", "lunch"), ("Fri", "dinner")] * 10
    table = pd.DataFrame(meals + [("Sat", "dinner"), ("Sun", "dinner")] * 80, columns=["day", "meal"])
    table["bill"] = np.random.default_rng(0).normal(20, 4, len(table)).round(2)
    assert IARC().fit(table).explain(table.iloc[[60]]).status["verdict"].item() != "fault"


def test_a_row_number_that_the_detector_reads_is_not_changed():
    table = bills().assign(case=np.arange(1000))
    forest = IsolationForest(contamination=0.05, random_state=0).fit(table)
    result = IARC(forest).fit(table).explain(table[forest.predict(table) == -1])
    assert "case" not in set(result.changes["feature"])


@pytest.mark.parametrize("garnished", [0.02, 0.12, 0.6])
def test_a_term_that_is_left_blank_counts_as_zero(garnished):
    table = payslips(garnished=garnished)
    explainer, with_term, without = IARC().fit(table), table.dropna().head(30), table[table.garnish.isna()].head(30)
    assert not flagged(explainer.explain(with_term)).any()
    assert flagged(explainer.explain(without.assign(net=without.net + 20))).all()
    answers = explainer.explain(with_term.assign(garnish=-999.0)).counterfactuals.droplevel("rank")
    assert (answers == with_term).all(axis=1).mean() >= 0.95


def test_a_blank_that_hides_a_value_is_no_zero():
    table = payslips(garnished=1)
    table.loc[::7, "tax"] = np.nan
    assert not flagged(IARC().fit(table).explain(table[::7].head(50))).any()


@pytest.mark.parametrize("error", [0.09, 1.0])
def test_a_sum_that_is_off_by_cents_gets_its_total_put_right(error):
    rows = payslips().head(100)
    answers = IARC().fit(payslips()).explain(rows.assign(net=(rows.net + error).round(2))).counterfactuals
    assert (answers.net.droplevel("rank").reindex(rows.index) == rows.net).mean() >= 0.95


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_single_precision_breaks_no_formula(dtype):
    table = payslips()
    assert not flagged(IARC().fit(table).explain(table.astype("float32").astype(dtype))).any()


def test_a_forgotten_term_is_filled_in():
    table = payslips(garnished=0.3)
    rows = table.dropna().head(40)
    result = IARC().fit(table).explain(rows.assign(garnish=np.nan))
    assert (result.counterfactuals.droplevel("rank") == rows).all(axis=1).mean() >= 0.6
    assert result.status["why"].str.contains("garnish").mean() >= 0.7
    assert "was left blank" in result.status["why"].iloc[0]
    assert result.sentences.iloc[0] == f"fill in the missing garnish with {rows.garnish.iloc[0]}"


def test_a_broken_sum_outranks_a_merely_odd_value():
    rows = bills().head(2).assign(price=[40.0, 120.0], quantity=2, total=[85.0, 240.0])
    broken, odd = IARC().fit(bills()).explain(rows).status["severity"]
    assert broken > odd


def test_no_answer_gives_a_misspelt_category():
    table = orders().drop(columns=["price", "total"])
    table["product"] = np.array(["Chair", "Desk", "Monitor"])[np.arange(len(table)) % 3]
    table.loc[:2, "product"], table.loc[:2, "quantity"] = ["Chari", "desk ", "Monitro"], 11
    weights = {"Chair": 1.0, "Desk": 1.1, "Monitor": 1.2}
    load = Detector(lambda rows: rows.quantity * rows["product"].map(weights).fillna(0.3), 8)
    answers = (
        IARC(load, constraints=Constraints(costs={"product": 0.01}))
        .fit(table)
        .explain(table[3:].query("quantity > 9"))
        .counterfactuals
    )
    assert len(answers) > 20 and set(answers["product"]) <= set(weights)


def test_a_total_that_somebody_rounded_is_no_fault():
    rows = bills().head(50)
    assert not flagged(IARC().fit(bills()).explain(rows.assign(total=rows.total.round()))).any()
