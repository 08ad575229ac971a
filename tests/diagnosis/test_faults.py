"""Faults are found, named and undone, and right cells are left alone."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import IsolationForest

from iarc_plugin import IARC, CausalModel, Constraints, Detector
from tests.diagnosis.tables import SIDES, changed, flights, houses, loans, lof, parcels


@pytest.fixture(scope="module", params=["lof", "no detector"])
def explainer_of(request):
    fitted = {}

    def explainer(table):
        if table not in fitted:
            fitted[table] = IARC(lof(table()) if request.param == "lof" else None).fit(table())
        return fitted[table]

    return explainer


def test_a_price_typed_in_thousands_is_a_slip(explainer_of):
    row = {"city": "Brill", "area": 90.0, "price": 124.0, "sales": 400, "volume": 49_680_000.0}
    result = explainer_of(houses).explain(row)
    (change,) = result.changes.itertuples()
    assert (change.feature, change.after, change.kind, change.fault) == ("price", 124_000, "repair", "slip")
    assert change.low <= 124_200 <= change.high
    assert result.status["verdict"].item() == "fault" and "price (124) is 1/1,000 of" in result.status["why"].item()


def test_swapped_cells_are_swapped_back(explainer_of):
    clean = loans(30, seed=1)
    result = explainer_of(loans).explain(clean.assign(amount=clean.installment, installment=clean.amount))
    assert (result.counterfactuals.droplevel("rank") == clean).all(axis=1).mean() >= 0.9
    assert (result.changes["fault"] == "swap").mean() >= 0.9 and result.status["why"].str.contains(
        "swapped"
    ).mean() >= 0.9


def test_three_zeros_that_mean_unmeasured_are_filled_in(explainer_of):
    clean = parcels(300, seed=1).nlargest(30, "weight").tail(20)
    result = explainer_of(parcels).explain(clean.assign(length=0.0, width=0.0, depth=0.0))
    assert changed(result) == [set(SIDES)] * 20 and set(result.changes["fault"]) == {"sentinel"}
    np.testing.assert_allclose(result.counterfactuals, clean, rtol=0.08)


def test_another_unit_is_named(explainer_of):
    clean = parcels(20, seed=2)
    result = explainer_of(parcels).explain(clean.assign(length=(clean.length / 2.54).round(1)))
    assert changed(result).count({"length"}) >= 18 and (result.changes["fault"] == "unit").mean() >= 0.3
    assert np.isclose(result.counterfactuals.length, clean.length, atol=0.2).mean() >= 0.8
    assert result.status.query("verdict == 'fault'")["why"].str.contains("inches by mistake for centimetres").all()


def test_intervals_hold_the_truth_about_nine_times_in_ten(explainer_of):
    clean = flights(200, seed=3)
    changes = explainer_of(flights).explain(clean.assign(air_time=-999.0)).changes.query("fault == 'sentinel'")
    truth = clean.air_time[changes["row"]].to_numpy()
    assert len(changes) >= 195 and 0.82 <= np.mean((changes["low"] <= truth) & (truth <= changes["high"])) <= 0.97
    assert (changes["high"] - changes["low"]).median() < 30


def test_a_sentinel_is_found_where_it_is_small_beside_the_column_s_spread(explainer_of):
    rows = loans(20, seed=5).assign(income=-999.0)
    assert (explainer_of(loans).root_causes(rows).idxmax(axis=1) == "income").all()


def test_blame_the_sentence_and_the_fix_agree(explainer_of):
    rows, explainer = houses(40, seed=4), explainer_of(houses)
    wrong = np.resize(["area", "sales", "volume"], 40)
    for position, column in enumerate(wrong):
        rows.loc[position, column] *= 25
    result, blamed = explainer.explain(rows), explainer.root_causes(rows).idxmax(axis=1)
    faulty = result.status.query("status == 'found' and verdict == 'fault'")
    assert len(faulty) >= 30 and (blamed == wrong)[faulty.index].mean() >= 0.95
    for row, why in faulty["why"].items():
        assert why.startswith(blamed[row]) and blamed[row] in set(result.changes.query("row == @row")["feature"])


def test_a_column_that_only_tags_the_row_is_never_rewritten():
    train, rows = flights(), flights(40, seed=1).assign(distance=-999.0)
    assert changed(IARC(lof(train, unread=["flight"])).fit(train).explain(rows)) == [{"distance"}] * 40


@pytest.mark.parametrize("has_detector", [True, False])
def test_a_sentinel_in_the_training_table_is_never_normal(has_detector):
    train = flights()
    train.loc[:11, "air_time"] = -999
    detector = IsolationForest(contamination=0.05, random_state=0).fit(train) if has_detector else None
    result = IARC(detector).fit(train).explain(train)
    assert (result.counterfactuals.air_time > 0).all() and (result.status["verdict"][:12] == "fault").all()


def test_without_a_detector_a_dirty_table_is_mended_in_one_call():
    clean, rng = loans(), np.random.default_rng(0)
    table, spoilt = clean.copy(), np.arange(45)
    for row, column in zip(spoilt, rng.choice(["amount", "installment", "balance", "rate"], 45), strict=True):
        table.loc[row, column] = [table.loc[row, column] * 10, -999, table.loc[row, column] * 100][row % 3] or -999
    result = IARC().fit(table).explain(table)
    flagged = (result.status["status"] != "already_normal").to_numpy()
    assert flagged[spoilt].mean() >= 0.95 and flagged[45:].mean() <= 0.02
    mended = result.counterfactuals.droplevel("rank").reindex(spoilt).select_dtypes("number")
    assert np.isclose(mended, clean.loc[spoilt, mended.columns], rtol=0.1, atol=50).all(axis=1).mean() >= 0.9


def test_a_wrong_category_is_one_change():
    rng = np.random.default_rng(0)
    gate_of = {f"route {k}": f"gate {k}" for k in range(80)}
    table = pd.DataFrame(
        {"clerk": rng.choice([f"clerk {k}" for k in range(30)], 1600), "route": rng.choice(list(gate_of), 1600)}
    )
    table["gate"] = table.route.map(gate_of).mask(
        table.index < 25, "smudge " + table.index.astype(str).to_series().values
    )
    detector = Detector(lambda rows: 1.0 * (rows.gate != rows.route.map(gate_of)), 0.5)
    assert changed(IARC(detector).fit(table).explain(table[:25])) == [{"gate"}] * 25


def test_a_row_that_passes_but_breaks_a_law_says_so():
    train, rows = loans(), loans(3, seed=1).assign(status="Current", paid=500.0).eval("balance = amount - paid")
    rows.loc[0, "balance"] *= 10
    status = IARC(Detector(lambda rows: rows.income, 1e6)).fit(train).explain(rows).status
    assert set(status["status"]) == {"already_normal"} and status["verdict"].tolist() == ["fault", "", ""]
    assert "breaks the law" in status["reason"][0] and "balance" in status["reason"][0] and not status["reason"][1]


def test_a_counter_is_named_and_the_spike_is_blamed():
    train, later = flights().assign(ticket=range(1200)), flights(10, seed=1).assign(ticket=range(1400, 1410))
    later["air_time"] += 400
    explainer = IARC(lof(train)).fit(train)
    assert (explainer.root_causes(later).idxmax(axis=1) == "air_time").all()
    why = explainer.explain(later).status.query("status == 'found'")["why"]
    assert len(why) and why.str.startswith("air_time").all() and why.str.contains("ticket is a counter").all()


def test_an_excess_stands_out_at_every_hour_of_a_peaked_day():
    rng = np.random.default_rng(0)
    usual = 20 + 100 * np.isin(np.arange(24), (8, 18))
    train = pd.DataFrame(
        {"hour": np.arange(2400) % 24, "load": (np.tile(usual, 100) + rng.normal(0, 2, 2400)).round(1)}
    )
    explainer = IARC(None, CausalModel([("hour", "load")])).fit(train)
    rows = pd.DataFrame({"hour": range(24), "load": usual + 16.0})
    assert (explainer.root_causes(rows)["load"] > 3).all()
    np.testing.assert_allclose(explainer.explain(rows).counterfactuals.load, usual, atol=3)


@pytest.mark.parametrize("first_shift", [3, 5, 10])
def test_two_faults_in_one_chain_are_both_blamed(first_shift):
    rng = np.random.default_rng(1)

    def chain(count, first=0, second=0):
        feed = rng.normal(20, 1, count) + first
        tank = feed + rng.normal(3, 0.5, count) + second
        return pd.DataFrame({"feed": feed, "tank": tank, "outlet": tank + rng.normal(0, 0.5, count)})

    train = chain(1500)
    explainer = IARC(IsolationForest(random_state=0).fit(train), [("feed", "tank"), ("tank", "outlet")]).fit(train)
    blame = explainer.root_causes(chain(100, first_shift, 4))
    assert ((blame.feed > 2) & (blame.tank > 3) & (blame.outlet < 3)).mean() >= 0.8


def test_effects_follow_a_broken_cause_back_only_if_they_had_followed_it():
    rng = np.random.default_rng(0)
    train = pd.DataFrame({"count": rng.integers(5, 30, 500), "price": rng.uniform(4, 9, 500).round(2)})
    train = train.assign(total=train["count"] * train.price, tip=(train.price + rng.normal(0, 0.1, 500)).round(2))
    laws = CausalModel(formulas={"total": "count * price"})
    rows = pd.DataFrame({"count": 10, "price": 650.0, "total": [6500.0, 65.0], "tip": 6.5})
    result = IARC(lof(train), laws).fit(train).explain(rows)
    assert result.counterfactuals.to_numpy().tolist() == [[10, 6.5, 65, 6.5]] * 2
    assert result.changes["kind"].tolist() == ["repair", "consequence", "repair"]


def test_constraints_outrank_the_likeliest_value():
    train, row = flights(), flights(1, seed=1).assign(distance=1000.0, air_time=1480.0)
    explainer = IARC(lof(train)).fit(train)
    assert explainer.explain(row).counterfactuals.air_time.item() == 148
    capped = explainer.explain(row, constraints=Constraints(ranges={"air_time": (None, 140)}))
    assert capped.counterfactuals.air_time.item() <= 140
    fixed = explainer.explain(row, constraints=Constraints(immutable=["air_time"])).status
    assert (fixed["status"].item(), fixed["verdict"].item()) == ("not_found", "fault")


def test_a_gap_stays_and_a_row_is_diagnosed_alike_in_any_company():
    train = loans()
    train.loc[::7, "income"] = np.nan
    rows = train.head(30).assign(installment=train.installment.head(30) + 2000)
    explainer = IARC(lof(train)).fit(train)
    together = explainer.explain(rows)
    assert together.counterfactuals.income.isna().tolist() == rows.income.isna().tolist()
    for position in (0, 7, 12):
        alone = explainer.explain(rows.iloc[[position]])
        pd.testing.assert_frame_equal(alone.counterfactuals, together.counterfactuals.iloc[[position]])
        assert alone.status["why"].item() == together.status["why"][position]


@pytest.mark.parametrize(
    "errors",
    [
        {"year": [2080]},
        {"year": [9999]},
        {"smokes": [9]},
        {"mass": [9999, 10.4]},
        {"city": ["Lisbonn"]},
        {"country": ["PT"]},
    ],
    ids=str,
)
def test_an_error_in_a_small_table_does_not_vouch_for_itself(errors):
    rng = np.random.default_rng(0)
    city, wing = np.resize(["Berlin", "Berlin", "Lisbon", "Madrid"], 300), rng.normal(200, 12, 300).round()
    clean = pd.DataFrame(
        {"city": city, "country": pd.Series(city).map({"Berlin": "DE", "Lisbon": "PT", "Madrid": "ES"})}
    )
    clean = clean.assign(wing=wing, mass=(21 * wing + rng.normal(0, 200, 300)).round(), smokes=rng.integers(0, 2, 300))
    table = clean.assign(
        year=rng.integers(2007, 2010, 300), rent=rng.normal(900, 30, 300).round() + 200 * (city == "Berlin")
    )
    ((column, values),) = errors.items()
    rows = [2] if column == "city" else list(range(len(values)))
    table.loc[rows, column] = values
    result = IARC().fit(table).explain(table)
    changes = result.changes
    assert (
        changes[changes["row"].isin(rows)]["feature"].tolist() == [column] * len(rows) and len(changes) <= len(rows) + 3
    )
    if column in ("city", "country"):
        assert result.counterfactuals.loc[(rows[0], 0), column] == clean.at[rows[0], column]


def test_without_a_detector_sound_cells_are_not_bent_around_an_immutable_fault():
    explainer = IARC(constraints=Constraints(immutable=["income"])).fit(loans())
    status = explainer.explain(loans(1, seed=1).assign(income=9e8), n=2).status
    assert (status["status"].item(), status["reason"].item()) == ("not_found", "'income' looks wrong, but is immutable")


def test_a_lost_cause_that_hardly_matters_is_not_bent_to_mend_its_law():
    rng = np.random.default_rng(0)
    train = pd.DataFrame({"size": rng.uniform(10, 90, 1000).round(1), "gloss": rng.normal(60, 2, 1000).round(1)})
    train["weight"] = (3 * train["size"] + 0.4 * train.gloss + rng.normal(0, 1, 1000)).round(1)
    explainer = IARC(causal_model=[("size", "weight"), ("gloss", "weight")]).fit(train)
    low_weight = {"size": 50.0, "gloss": -999.0, "weight": 170.8}
    assert explainer.explain(low_weight).changes.set_index("feature").at["gloss", "after"] > 54
