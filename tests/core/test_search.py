"""Cases whose best answer is known."""

import numpy as np
import pandas as pd
import pytest

from iarc_plugin import CausalModel, Constraints, Detector, PaperIARC
from tests.core.tables import NO_LAWS, above, best, fitted, kinds, people, readings, row

HEAT = CausalModel([("speed", "heat", 1)])


def test_only_the_guilty_feature_moves_and_no_further_than_needed():
    result = fitted(above("speed", 60)).explain(row(speed=75.0))
    assert kinds(result) == {"speed": "action"}
    assert 59.7 <= best(result).speed <= 60


def test_an_effect_follows_and_keeps_its_residual():
    result = fitted(above("speed", 60), causal_model=HEAT).explain(row(speed=70.0, heat=143.0))
    assert kinds(result) == {"speed": "action", "heat": "consequence"}
    assert best(result).heat - 2 * best(result).speed == pytest.approx(3, abs=0.4)


def test_a_flagged_effect_is_mended_through_its_cause():
    result = fitted(above("heat", 120), causal_model=HEAT).explain(row(speed=72.0, heat=144.0))
    assert kinds(result)["speed"] == "action"
    assert abs(best(result).heat - 2 * best(result).speed) < 6


def test_an_effect_that_broke_its_law_is_repaired_alone():
    result = fitted(above("abs(heat - 2 * speed)", 8), causal_model=HEAT).explain(row(heat=130.0))
    assert len(kinds(result)) == 1 and abs(best(result).heat - 2 * best(result).speed) < 6


def test_a_corrupted_cause_is_restored_rather_than_its_effects_dragged():
    train = readings().eval("a = 3 * load").eval("b = load + 7").eval("c = 100 - load")
    laws = CausalModel(formulas={"a": "3 * load", "b": "load + 7", "c": "100 - load"})
    result = fitted(above("abs(a - 3 * load)", 1), train, laws).explain(row(load=90, a=60, b=27, c=80))
    assert list(kinds(result)) == ["load"] and best(result).load == 20


def test_an_impossible_value_is_repaired_against_its_direction_and_nothing_else_changes():
    explainer = fitted(above("speed", 85), causal_model=HEAT, constraints=Constraints(increase_only=["speed"]))
    result = explainer.explain(row(speed=1000.0))
    assert kinds(result) == {"speed": "repair"}
    assert best(result).speed == pytest.approx(50, abs=3)


def test_a_high_but_possible_odometer_is_not_wound_back():
    explainer = fitted(above("speed - load", 70), constraints=Constraints(increase_only=["speed"]))
    result = explainer.explain(row(speed=130.0, load=10))
    assert best(result).speed == 130 and best(result).load == 60


def test_costs_steer_the_choice():
    detector, flagged = above("speed / 10 + load / 29", 8), row(speed=65.0, load=70)
    for dear, cheap in [("speed", "load"), ("load", "speed")]:
        assert list(kinds(fitted(detector, constraints=Constraints(costs={dear: 5})).explain(flagged))) == [cheap]


def test_several_answers_change_different_features():
    detector = above("speed / 10 + load / 29 + noise / 0.29", 10.5)
    result = fitted(detector).explain(row(speed=65.0, load=75, noise=0.75), n=3)
    changed = result.changes.groupby("rank")["feature"].apply(frozenset)
    assert set(changed) == {frozenset([name]) for name in ("speed", "load", "noise")}


def test_with_one_way_out_several_answers_still_differ():
    limits = Constraints(immutable=["heat", "load", "noise"])
    speeds = fitted(above("speed", 60), constraints=limits).explain(row(speed=75.0), n=4).counterfactuals.speed
    assert len(speeds) == 4 and np.diff(np.sort(speeds)).min() > 2


def test_a_yes_or_no_model_gets_a_near_answer():
    result = fitted(Detector(lambda rows: rows.speed > 60, 0.5)).explain(row(speed=75.0))
    assert list(kinds(result)) == ["speed"] and 58.5 <= best(result).speed <= 60


def test_one_guilty_feature_among_two_hundred():
    train = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 200))).add_prefix("x")
    rows = train.head(3).assign(x77=2.5)
    for detector in (above("x77", 1.5), Detector(lambda rows: rows.x77 > 1.5, 0.5)):
        assert fitted(detector, train).explain(rows).changes["feature"].tolist() == ["x77"] * 3


def test_a_margin_puts_the_answer_well_inside():
    median = readings().query("speed <= 60").speed.median()
    answer = best(fitted(above("speed", 60), margin=0.5).explain(row(speed=75.0)))
    assert answer.speed == pytest.approx((60 + median) / 2, abs=0.6)


def test_an_answer_stays_in_its_own_segment():
    rng = np.random.default_rng(0)
    train = pd.DataFrame({"site": ["a"] * 900 + ["b"] * 100, "level": rng.normal([0] * 900 + [10] * 100).round(2)})
    detector = Detector(lambda rows: (rows.level - 10 * (rows.site == "b")).abs(), 2.5)
    answer = best(fitted(detector, train, None).explain({"site": "b", "level": 6.0}))
    assert answer.site == "b" and 7.5 <= answer.level < 8.5


def test_a_categorical_effect_follows_its_cause():
    train = people()
    detector = Detector(lambda rows: (rows.job == "pilot") * rows.age, 18)
    limits = Constraints(immutable=["job"])
    flagged = train.query("married and job == 'pilot' and age < 30").head(1)
    result = fitted(detector, train, CausalModel([("age", "married")]), constraints=limits).explain(flagged)
    assert kinds(result) == {"age": "action", "married": "consequence"}
    assert best(result).age == 18 and not best(result).married


def test_the_papers_variant_brings_an_impossible_value_back_and_the_causal_loss_matters():
    def answer(**settings):
        explainer = PaperIARC(above("speed", 60), HEAT, **settings).fit(readings())
        return best(explainer.explain(row(speed=1000.0, heat=60.0)))

    lawful, lawless = answer(), answer(causal_loss=False, stage1=False)
    assert abs(lawful.heat - 2 * lawful.speed) < 10 < abs(lawless.heat - 2 * lawless.speed)
    stuck = PaperIARC(above("speed", 60), NO_LAWS, jitter=0).fit(readings()).explain(row(speed=1000.0))
    assert stuck.status["status"].tolist() == ["not_found"]


def invoices():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"units": rng.integers(1, 20, 500), "price": rng.uniform(1, 50, 500).round(2)})
    table["net"] = (table.units * table.price).round(2)
    table["total"] = (1.2 * table.net).round(2)
    return table, CausalModel(formulas={"net": "units * price", "total": "1.2 * net"})


@pytest.mark.parametrize("column", ["units", "price", "net", "total"])
def test_a_typo_in_a_formula_is_undone_and_nothing_else_changes(column):
    train, laws = invoices()
    rows = train.query("3 < units < 8 and 10 < price < 15")
    detector = above("abs(net - units * price) + abs(total - 1.2 * net)", 1)
    answers = fitted(detector, train, laws).explain(rows.assign(**{column: 10 * rows[column]})).counterfactuals
    assert np.allclose(answers, rows, atol=0.011)


def test_a_gap_is_filled_with_what_its_formula_implies():
    train, laws = invoices()
    detector = Detector(lambda rows: rows.price.isna(), 0.5)
    answers = fitted(detector, train, laws).explain(train.head(10).assign(price=np.nan)).counterfactuals
    assert np.allclose(answers, train.head(10))


def test_causes_trade_off_under_a_fixed_effect():
    train = readings().eval("both = speed + heat").round(1)
    explainer = fitted(above("speed", 60), train, CausalModel(formulas={"both": "speed + heat"}))
    rows = train.query("62 < speed < 68")
    answers = explainer.explain(rows, constraints=Constraints(immutable=["both"])).counterfactuals
    assert np.allclose(answers.speed + answers.heat, rows.both) and answers.speed.between(57, 60).all()


@pytest.mark.parametrize("limits", [{"ranges": {"total": (700, 701)}}, {"rules": ["700 <= total <= 701"]}])
def test_a_narrow_band_at_the_end_of_a_chain_is_hit(limits):
    train, laws = invoices()
    rows = train.query("total > 800")
    result = fitted(above("total", 800), train, laws, constraints=Constraints(max_changes=1, **limits)).explain(rows)
    assert len(result.counterfactuals) == len(rows) and result.counterfactuals.total.between(700, 701).all()


def test_further_answers_are_not_padded_with_irrelevant_changes():
    result = fitted(above("speed", 60)).explain(row(speed=75.0), n=5)
    assert result.changes["feature"].tolist() == ["speed"] * 5
