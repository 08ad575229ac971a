"""Laws of the shapes that real tables have: peaks, cycles, products, and dirt."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import IsolationForest

from iarc_plugin import IARC
from iarc_plugin.laws import CausalModel

HOURS = np.arange(24)


def load(hour, width=0.7):
    """Two sharp peaks a day."""
    return 50 + 80 * np.exp(-(((hour - 9) / width) ** 2)) + 60 * np.exp(-(((hour - 20) / width) ** 2))


def surprise(fitted, effect, **cells):
    law, values = fitted.law(effect), fitted.values(**cells)
    return law.surprise(values[:, law.effect], law.expect(values))


@pytest.mark.parametrize(("days", "per_hour", "width"), [(14, 1, 0.7), (90, 1, 0.3), (14, 12, 0.7), (14, 12, 0.1)])
def test_an_excess_stands_out_at_every_hour_of_a_day_with_sharp_peaks(fit, rng, days, per_hour, width):
    hour = np.tile(np.arange(24 * per_hour) / per_hour, days)
    fitted = fit({"hour": hour, "load": rng.normal(load(hour, width), 1)}, CausalModel([("hour", "load")]))
    assert surprise(fitted, "load", hour=HOURS, load=load(HOURS, width) + 8).min() > 5
    assert surprise(fitted, "load", hour=HOURS, load=load(HOURS, width)).max() < 2


@pytest.mark.parametrize("days", [7, 60])
def test_an_excess_stands_out_at_every_hour_though_a_forest_flags_the_peaks(fit, rng, days):
    hour = np.tile(HOURS, days)
    train = pd.DataFrame({"hour": hour, "load": rng.normal(load(hour), 1), "other": rng.normal(size=len(hour))})
    flagged = IsolationForest(contamination=0.05, random_state=0).fit_predict(train) == -1
    fitted = fit(train, CausalModel([("hour", "load")]), flagged)
    assert surprise(fitted, "load", hour=HOURS, load=load(HOURS) + 8).min() > 4


def test_a_peak_hour_that_the_detector_always_flags_keeps_its_place(fit, rng):
    hour = np.tile(HOURS, 60)
    fitted = fit({"hour": hour, "load": rng.normal(load(hour), 1)}, CausalModel([("hour", "load")]), flagged=hour == 9)
    assert fitted.breaks("load", hour=9, load=[load(9), load(9) + 8, 50]) == [False, True, True]


@pytest.mark.parametrize("unit", [1, 3600])
def test_a_daily_cycle_on_a_running_clock_goes_on_after_the_training_rows(fit, rng, unit):
    hours, later = np.arange(24 * 60), 24 * 70 + HOURS
    train = {"clock": 1e5 + unit * hours, "load": rng.normal(load(hours % 24) + hours / 100, 1)}
    fitted = fit(train, CausalModel([("clock", "load")]))
    np.testing.assert_allclose(fitted.expect("load", clock=1e5 + unit * later), load(HOURS) + later / 100, atol=1)


def test_a_wave_is_followed_where_readings_come_at_uneven_times(fit, rng):
    time, later = rng.uniform(0, 1000, 3000), np.linspace(1000, 1020, 30)
    fitted = fit({"time": time, "y": rng.normal(10 * np.sin(time), 1)}, CausalModel([("time", "y")]))
    np.testing.assert_allclose(fitted.expect("y", time=later), 10 * np.sin(later), atol=1.5)


def test_sizes_multiply_into_a_weight_and_a_small_item_has_a_narrow_band(fit, rng):
    length, width, depth = rng.lognormal(1, 0.4, 3000) * rng.lognormal(0, 0.05, (3, 3000))
    weight = length * width * depth * rng.lognormal(0, 0.02, 3000)
    depth[:5] = 0  # not measured
    train = {"length": length, "width": width, "depth": depth, "weight": weight}
    fitted = fit(train, CausalModel([(size, "weight") for size in ("length", "width", "depth")]))
    assert fitted.expect("weight", length=9, width=2, depth=3) == pytest.approx(54, rel=0.02)
    assert fitted.breaks("weight", length=1.5, width=1.5, depth=1.5, weight=[3.4, 4]) == [False, True]
    assert surprise(fitted, "weight", length=5, width=5, depth=5, weight=128) < 2


@pytest.mark.parametrize("dirty", ["distance", "minutes", "total"])
@pytest.mark.parametrize("stated", [True, False])
def test_laws_survive_sentinels_that_no_detector_set_aside(fit, rng, dirty, stated):
    distance, taxi = rng.uniform(100, 3000, 3000).round(), rng.integers(5, 40, 3000)
    minutes = rng.normal(20 + distance / 8, 5).round()
    train = pd.DataFrame({"distance": distance, "taxi": taxi, "minutes": minutes, "total": minutes + taxi})
    train.loc[:29, dirty] = -999
    model = CausalModel([("distance", "minutes")], {"total": "taxi + minutes"})
    fitted = fit(train, model if stated else None, fixed=["distance"])
    assert fitted.model.formulas == model.formulas
    assert fitted.breaks("minutes", distance=800, taxi=20, minutes=[120, 145, -999]) == [False, True, True]
    assert fitted.breaks("total", minutes=100, taxi=20, total=[120, 122]) == [False, True]


def test_clock_times_give_no_formula_that_most_rows_break(fit, rng):
    hour, minute, delay = rng.integers(5, 21, 3000), rng.integers(0, 60, 3000), rng.exponential(25, 3000).round() - 8
    left = 60 * hour + minute + delay
    train = {"hour": hour, "minute": minute, "delay": delay, "planned": 100 * hour + minute}
    assert fit(train | {"left": 100 * (left // 60) + left % 60}).model.formulas == {"planned": "100 * hour + minute"}


@pytest.fixture
def loans(rng):
    amount, term = 25 * rng.integers(40, 1600, 4000), rng.choice([36, 60], 4000, p=[0.7, 0.3])
    rate = (5 + rng.gamma(3, 2, 4000) + 2 * (term == 60)).round(2)
    status = rng.choice(["Current", "Fully Paid", "Late"], 4000, p=[0.93, 0.05, 0.02])
    repaid = np.where(status == "Fully Paid", amount, amount * rng.uniform(0.02, 0.2, 4000)).round(2)
    columns = {"amount": amount, "term": term, "rate": rate, "instalment": annuity(amount, rate, term).round(2)}
    return pd.DataFrame(columns | {"status": status, "repaid": repaid, "balance": (amount - repaid).round(2)})


def annuity(amount, rate, term):
    return amount * (rate / 1200) / (1 - (1 + rate / 1200) ** -term)


def unlawful(fitted, rows):
    values, laws = fitted.table.read(rows).values, fitted.laws
    breaches = [law.breach(values[:, law.effect], law.expect(values)) for law in laws.mechanisms]
    return np.sum(breaches + [condition.breach(values) for condition in laws.orderings], axis=0) > 0


def test_an_instalment_must_pay_off_its_loan(fit, loans):
    fitted = fit(loans)
    assert unlawful(fitted, loans).mean() < 0.05
    assert unlawful(fitted, loans.assign(instalment=0.95 * loans["instalment"])).mean() > 0.98
    assert unlawful(fitted, loans.assign(term=96 - loans["term"])).all()


@pytest.mark.parametrize("flag_paid", [False, True])
def test_a_current_loan_has_a_balance_and_a_paid_one_has_none(fit, loans, flag_paid):
    paid = loans["status"] == "Fully Paid"
    fitted = fit(loans, flagged=paid & flag_paid)
    assert unlawful(fitted, loans.assign(status=np.where(paid, "Current", "Fully Paid"))).all()
    assert 'status != "Current" or balance > 0' in CausalModel.from_json(fitted.model.to_json()).orderings


def test_a_combination_that_only_the_detector_dislikes_is_no_exclusion(fit, rng):
    kind, fee = rng.choice(["a", "b"], 2000), rng.integers(1, 99, 2000) * (rng.random(2000) < 0.7)
    assert not fit({"kind": kind, "fee": fee}, flagged=(kind == "a") & (fee == 0)).model.orderings


@pytest.fixture
def shells(rng):
    """Four columns that all measure a shell's size."""
    size = 0.05 + 0.75 * rng.beta(4, 2.5, 2000)
    length, width, depth = size * np.array([[1], [0.8], [0.3]]) * rng.lognormal(0, [[0.02], [0.03], [0.08]], (3, 2000))
    weight = 20 * length * width * depth * rng.lognormal(0, 0.05, 2000)
    return pd.DataFrame({"length": length, "width": width, "depth": depth, "weight": weight}).round(4)


def test_answers_without_a_graph_keep_an_item_s_sizes_and_weight_together(shells):
    detector = IsolationForest(n_estimators=50, contamination=0.05, random_state=0).fit(shells)
    rows = shells[detector.predict(shells) == -1].head(40)
    answers = IARC(detector).fit(shells).explain(rows).counterfactuals
    assert len(answers) == len(rows)
    for ratio in ("width / length", "depth / length", "weight / (length * width * depth)"):
        usual = shells.eval(ratio)
        assert answers.eval(ratio).between(usual.min(), usual.max()).mean() >= 0.95, ratio


def test_two_measures_that_the_graph_joins_through_a_third_stay_in_proportion(fit, rng):
    size, errors = rng.uniform(10, 50, 2000), rng.normal(0, 1, (2, 2000))
    train = pd.DataFrame({"size": size, "left": size + errors[0], "right": 2 * (size + errors[1])}).round(2)
    fitted = fit(train, CausalModel([("size", "left"), ("size", "right")], learn=True))
    rows = pd.DataFrame({"size": 30, "left": 32.3, "right": [2 * 32.3, 2 * 27.7]})
    assert unlawful(fitted, rows).tolist() == [False, True]
    assert unlawful(fitted, train).mean() < 0.05
