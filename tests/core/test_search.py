"""Cases whose best answer is known."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from iarc_plugin import IARC, CausalModel, Constraints, Detector, PaperIARC
from iarc_plugin.baselines import FACE
from iarc_plugin.search import settings
from iarc_plugin.search.neighbours import Neighbours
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
    assert best(result).speed == pytest.approx(50, abs=6)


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
    quarter_deviation = readings().query("speed <= 60").speed.std(ddof=0) / 4
    assert len(speeds) == 4 and np.diff(np.sort(speeds)).min() >= quarter_deviation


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


def pairs(**more):
    rng = np.random.default_rng(0)
    return pd.DataFrame({"a": rng.normal(20, 2, 300).round(2), "b": rng.normal(20, 2, 300).round(2), **more})


@pytest.mark.parametrize("formula", ["errors * 9 + a", "errors * 2 + a", "(errors == 3) * 30 + a"])
def test_a_column_that_was_constant_in_training_is_put_back(formula):
    result = fitted(above(formula, 25), pairs(errors=0)).explain({"a": 20.0, "b": 20.0, "errors": 3})
    assert kinds(result) == {"errors": "repair"} and best(result).errors == 0


def test_a_constant_that_the_model_ignores_stays_as_it_came():
    assert kinds(fitted(above("a", 24), pairs(year=2020)).explain({"a": 25.0, "b": 20.0, "year": 2021})) == {
        "a": "action"
    }


def test_distinct_amounts_are_no_serial_number():
    train = pairs(amount=np.random.default_rng(0).choice(9_000, 300, replace=False))
    result = fitted(above("(amount > 10000) * 1", 0.5), train).explain({"a": 20.0, "b": 20.0, "amount": 12_000})
    assert list(kinds(result)) == ["amount"]


def test_the_reason_names_a_fixed_column_that_matters_only_in_this_row():
    limits = Constraints(immutable=["errors", "b"])
    explainer = fitted(above("errors * 90 + a", 25), pairs(errors=0), constraints=limits)
    reason = explainer.explain({"a": 20.0, "b": 20.0, "errors": 3}).status["reason"].item()
    assert "'errors' is immutable" in reason and "'b'" not in reason


def test_a_repair_gives_way_where_it_would_use_up_the_only_change():
    explainer = fitted(above("speed", 60), constraints=Constraints(max_changes=1))
    assert kinds(explainer.explain(row(speed=75.0, load=9_999))) == {"speed": "action"}


def test_ties_of_rank_do_not_cost_a_row_its_answer():
    from pyod.models.ecod import ECOD

    rng = np.random.default_rng(2)
    train = (
        pd.DataFrame(rng.lognormal(0, 1, (500, 3)).round(1)).add_prefix("x").assign(a=rng.normal(20, 2, 500).round(1))
    )
    detector = ECOD().fit(train)
    result = fitted(detector, train).explain(train[detector.labels_ == 1])
    assert "not_found" not in set(result.status["status"]) and len(result.counterfactuals) > 20


def test_dummies_without_their_first_level_are_one_category():
    rng = np.random.default_rng(0)
    jobs = pd.get_dummies(
        pd.Series(rng.choice(list("abcde"), 300), name="job"), prefix="job", drop_first=True, dtype=int
    )
    train, limits = pairs().join(jobs), Constraints(immutable=["a", "b"], max_changes=1)
    rows = train.query("job_b == 1").head(3)
    switched = fitted(above("-job_d - job_e", -0.5), train, constraints=limits).explain(rows, n=3)
    assert switched.counterfactuals[jobs.columns].sum(axis=1).tolist() == [1] * 6
    assert kinds(switched)["job_b"] == "consequence"
    cleared = fitted(above("job_b + job_c + job_d + job_e", 0.5), train, constraints=limits).explain(rows)
    assert kinds(cleared) == {"job_b": "action"}


@pytest.mark.parametrize("speed", [75.0, 50.0])
def test_there_are_as_many_answers_as_were_asked_for(speed):
    answers = fitted(above("speed", 60)).explain(row(speed=speed), n=100, include_normal=True).counterfactuals
    assert len(answers.drop_duplicates()) == 100 and answers.speed.iloc[0] == pytest.approx(min(speed, 60), abs=0.3)


def test_an_interrupted_search_keeps_the_valid_answers_that_it_has():
    calls_left = [np.inf]

    def score(rows):
        calls_left[0] -= 1
        if calls_left[0] == 0:
            raise KeyboardInterrupt
        return rows.speed + rows.sum(axis=1) / 1000

    explainer = fitted(Detector(score, 60))
    calls_left[0] = 4  # The row's status, the seeds and the blends come first.
    with pytest.warns(UserWarning, match="Interrupted"):
        assert best(explainer.explain(row(speed=75.0))).speed <= 60


@pytest.mark.parametrize(("method", "own"), [(IARC, {}), (PaperIARC, {"jitter": 0.2}), (FACE, {"radius": 3.0})])
def test_a_clone_has_the_same_arguments_and_answers(method, own):
    original = method(above("speed", 60), NO_LAWS, random_state=3, **own)
    twin = clone(original)
    assert twin.get_params().items() >= {"random_state": 3, **own}.items()
    first, second = (best(explainer.fit(readings()).explain(row(speed=62.0))) for explainer in (original, twin))
    assert first.equals(second)


def test_neighbours_are_the_nearest_by_the_costs_of_change():
    train = people(300).drop(columns=["id", "seen"])
    explainer = fitted(above("income", 50), train, constraints=Constraints(costs={"job": 3.0, "age": 0.5}))
    near = Neighbours(explainer.usual_aims_[0], explainer.limits_, explainer.normal_)
    rows = explainer.table_.read(people(5, seed=1)).values

    def distances(others):
        gaps = np.abs(others - rows[:, None])
        return (
            np.where(explainer.table_.categorical, gaps > 0, gaps / explainer.normal_.scale) @ explainer.limits_.costs
        )

    assert np.allclose(distances(near.nearest(rows, 4)), np.sort(distances(near.pool))[:, :4])


def test_rows_that_evolve_in_several_runs_get_the_same_answers(monkeypatch):
    explainer, rows = fitted(above("speed + load / 5", 70)), readings(7, seed=1).assign(speed=75.0)
    together = explainer.explain(rows).counterfactuals
    monkeypatch.setattr(settings, "WORKING_CELLS", 3_000)  # This holds two rows.
    pd.testing.assert_frame_equal(explainer.explain(rows).counterfactuals, together)
    assert len(together) == len(rows)
