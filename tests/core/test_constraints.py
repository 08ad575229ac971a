import numpy as np
import pandas as pd
import pytest

from iarc_plugin import CausalModel, Constraints, Detector
from iarc_plugin.tables import Expression
from tests.core.tables import above, best, fitted, kinds, people, readings, row


def explained(detector, rows, train=None, causal_model=None, **limits):
    return fitted(detector, train, causal_model or CausalModel([]), constraints=Constraints(**limits)).explain(rows)


def test_an_impossible_request_names_what_blocked_it_and_costs_other_rows_nothing():
    rows = pd.concat([row(speed=75.0), row(load=95)], ignore_index=True)
    result = explained(above("(speed > 60) * 1 + (load > 90) * 1", 0.5), rows, immutable=["speed"])
    assert result.status["status"].tolist() == ["not_found", "found"]
    assert "'speed' is immutable" in result.status["reason"][0]


def test_a_fixed_impossible_value_stays_and_is_named():
    result = explained(above("speed", 80), row(speed=1000.0), immutable=["speed"])
    assert "'speed' is immutable and its value is impossible" in result.status["reason"][0]
    assert best(explained(above("load", 80), row(speed=1000.0, load=95), immutable=["speed"])).speed == 1000


@pytest.mark.parametrize(
    ("limits", "named"),
    [
        ({"increase_only": ["speed"]}, "'speed' may only increase"),
        ({"ranges": {"speed": (70, 80)}}, "'speed' must stay in its range"),
        ({"rules": ["speed > 70"]}, "speed > 70"),
        ({"ranges": {"load": (0, 10)}, "increase_only": ["load"]}, "'load' cannot reach its range"),
        ({"ranges": {"load": (0, 10)}, "max_changes": 1}, "max_changes=1"),
    ],
)
def test_each_kind_of_obstacle_is_named(limits, named):
    assert named in explained(above("speed", 60), row(speed=75.0), **limits).status["reason"][0]


@pytest.mark.parametrize("limits", [{"immutable": ["heat"]}, {"ranges": {"heat": (135, 200)}}])
def test_limits_hold_through_a_consequence(limits):
    train = readings().eval("heat = 2 * speed")
    laws = CausalModel(formulas={"heat": "2 * speed"})
    answer = best(explained(above("speed + load / 10", 72), row(speed=70.0, heat=140.0), train, laws, **limits))
    assert answer.heat >= 135 and answer.heat == 2 * answer.speed


def test_a_value_outside_its_range_is_brought_in():
    assert best(explained(above("speed", 60), row(speed=75.0), ranges={"load": (None, 20)})).load == 20


def test_a_rule_drags_its_other_side_along():
    answer = best(explained(above("speed", 45), row(speed=60.0, load=58), rules=["load <= speed"]))
    assert 43 <= answer.load <= answer.speed <= 45


def test_max_changes_trades_many_small_changes_for_few():
    train = pd.DataFrame(np.random.default_rng(0).normal(size=(800, 6))).add_prefix("x")
    detector, flagged = Detector(lambda rows: (rows**2).sum(axis=1), 10), dict.fromkeys(train, 1.55)
    assert len(explained(detector, flagged, train).changes) > 2
    assert len(explained(detector, flagged, train, max_changes=2).changes) == 2


def test_categories_obey_ranges_moves_and_order():
    train = people()
    flagged = train.query("job == 'pilot' and home == 'medium'").head(1)
    pilots, medium = (Detector(lambda rows, q=q: rows.eval(q), 0.5) for q in ("job == 'pilot'", "home == 'medium'"))
    assert best(explained(pilots, flagged, train, ranges={"job": ["pilot", "driver"]})).job == "driver"
    moves = {"job": [("pilot", "driver"), ("pilot", "clerk")]}
    assert best(explained(pilots, flagged, train, forbidden_moves=moves)).job == "manager"
    assert best(explained(pilots, flagged, train, rules=["job == 'clerk' or age > 200"])).job == "clerk"
    assert best(explained(medium, flagged, train, increase_only=["home"])).home == "large"
    assert best(explained(medium, flagged, train, decrease_only=["home"])).home == "small"


@pytest.mark.parametrize("dtype", [int, bool, float])
@pytest.mark.parametrize("declared", [True, False])
def test_exactly_one_column_of_a_group_stays_hot(dtype, declared):
    train = pd.get_dummies(people()[["age", "job"]], dtype=dtype)
    group = list(train.columns[1:])
    train = train[[group[0], "age", *group[1:]]] if declared else train
    detector, flagged = Detector(lambda rows: rows.job_pilot, 0.5), train[train.job_pilot == 1].head(5)
    result = explained(detector, flagged, train, one_hot=[group] * declared, max_changes=1)
    assert result.counterfactuals[group].sum(axis=1).tolist() == [1] * 5


def test_learned_laws_give_way_and_the_result_says_so():
    train = readings().eval("heat = 2 * speed")
    limits = Constraints(immutable=["heat"])
    result = fitted(above("speed", 60), train, None, constraints=limits).explain(row(speed=70.0, heat=140.0))
    assert list(kinds(result)) == ["speed"] and "learned laws gave way" in result.status["reason"][0]


def test_constraints_for_one_call_add_to_the_explainers():
    explainer = fitted(above("speed + load + heat", 220), constraints=Constraints(immutable=["load"]))
    result = explainer.explain(row(speed=75.0), constraints=Constraints(immutable=["heat"]))
    assert list(kinds(result)) == ["speed"]


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"immutable": ["agee"]}, "Did you mean 'age'"),
        ({"rules": ["agee > 1"]}, "agee"),
        ({"rules": ["job == 'pilots'"]}, "Did you mean 'pilot'"),
        ({"rules": ["age + 1"]}, "not a condition"),
        ({"ranges": {"age": (9, 1)}}, "empty"),
        ({"ranges": {"job": ["astronaut"]}}, "astronaut"),
        ({"increase_only": ["job"]}, "no order"),
        ({"costs": {"age": 0}}, "positive"),
        ({"max_changes": 0}, "max_changes"),
        ({"ranges": {"id": ["p1"]}}, "ignored"),
    ],
)
def test_bad_constraints_are_refused_before_the_model_is_called(limits, message):
    with pytest.raises(ValueError, match=message):
        fitted(Detector(lambda rows: pytest.fail("called"), 0), people(), constraints=Constraints(**limits))


@pytest.mark.parametrize(
    "text",
    ["__import__('os')", "a.real", "a[0]", "(lambda: 1)()", "exp(a, b)", "'x' * 9", "open('f')", "-" * 900 + "a"],
)
def test_an_expression_is_arithmetic_and_nothing_else(text):
    with pytest.raises(ValueError, match=r"not arithmetic|nests|Cannot read"):
        Expression(text)


def test_expressions_compute():
    cells = {"unit price": np.array([2.0, 4.0]), "n": np.array([3.0, 0.0])}
    assert Expression("max(`unit price` * n, 1) + (0 < n <= 3)")(cells).tolist() == [7, 1]
    assert Expression("9 ** 9 ** 9 ** 9")(cells) == np.inf


def test_only_the_learned_law_in_the_way_gives_way():
    train = readings().eval("heat = 2 * speed").eval("twin = 3 * load")
    explainer = fitted(above("heat", 120), train, None, constraints=Constraints(immutable=["load", "twin"]))
    result = explainer.explain(row(speed=70.0, heat=140.0, twin=30))
    assert best(result).heat == pytest.approx(2 * best(result).speed, abs=0.11)
    assert "gave way" in result.status["reason"][0] and "heat" not in result.status["reason"][0]


def test_and_and_or_signs_bind_as_in_pandas():
    cells = {"a": np.array([4, 4, 1]), "b|c": np.array([10, 30, 10]), "d": np.array(["x&y", "z", "z"])}
    assert Expression("a > 3 & `b|c` < 20")(cells).tolist() == [1, 0, 0]
    assert Expression("d == 'x&y' | a < 2")(cells).tolist() == [1, 0, 1]


def test_forbidden_moves_are_pairs_from_any_iterable():
    train = people()
    limits = Constraints(forbidden_moves={"job": (("pilot", job) for job in ("clerk", "driver", "manager"))})
    explainer = fitted(Detector(lambda rows: rows.job == "pilot", 0.5), train, constraints=limits)
    assert explainer.explain(train[train.job == "pilot"].head(1)).status["status"].item() == "not_found"
    with pytest.raises(ValueError, match=r"a list of \(from, to\) pairs"):
        Constraints(forbidden_moves={"job": ("pilot", "clerk")})
