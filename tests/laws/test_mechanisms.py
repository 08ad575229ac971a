import pickle

import numpy as np
import pandas as pd
import pytest

from iarc_plugin.laws import CausalModel

XY = CausalModel([("x", "y")])


def test_a_line_stays_a_line_and_its_band_holds_99_in_100(fit, rng):
    x = rng.normal(size=5000)
    fitted = fit({"x": x, "y": 2 * x + rng.normal(size=5000)}, XY)
    expected = fitted.expect("y", x=[-50.0, 0, 50])
    np.testing.assert_allclose(expected, [-100, 0, 100], atol=2)
    assert expected[0] + expected[2] == pytest.approx(2 * expected[1])
    assert fitted.breaks("y", x=0, y=[2.4, 2.75, -2.75]) == [False, True, True]


def test_a_curve_is_followed_and_has_straight_tails(fit, rng):
    x = rng.uniform(-2, 2, 3000)
    fitted = fit({"x": x, "y": x**2 + rng.normal(0, 0.1, 3000)}, XY)
    np.testing.assert_allclose(fitted.expect("y", x=[-1.5, 0, 1]), [2.25, 0, 1], atol=0.06)
    np.testing.assert_allclose(np.diff(fitted.expect("y", x=[3, 4, 5])), 3.8, atol=1.2)  # A parabola rises by 7 and 9.


def test_products_and_slopes_by_category_are_found(fit, rng):
    a, b, kind = rng.uniform(1, 9, 2000), rng.uniform(1, 9, 2000), rng.choice(["up", "down"], 2000)
    y = a * b + np.where(kind == "up", 5, -5) * a + rng.normal(0, 0.1, 2000)
    fitted = fit({"a": a, "b": b, "kind": kind, "y": y}, CausalModel([("a", "y"), ("b", "y"), ("kind", "y")]))
    np.testing.assert_allclose(fitted.expect("y", a=8, b=8, kind=["up", "down"]), [104, 24], atol=0.2)
    assert fitted.breaks("y", kind=["sideways", None], y=1e6) == [False, False]


def test_a_declared_sign_is_kept_and_its_contradiction_noted(fit, rng):
    x = rng.normal(size=1000)
    train = {"x": x, "y": x + np.abs(x) + rng.normal(0, 0.3, 1000), "flag": x + rng.normal(size=1000) > 0}
    against = fit(train, CausalModel([("x", "y", -1), ("x", "flag", -1)]))
    assert (np.diff(against.expect("y", x=np.linspace(-5, 5, 50))) <= 1e-9).all()
    assert (np.diff(against.expect("flag", x=np.linspace(-5, 5, 50))[:, 1]) <= 1e-9).all()
    assert ["contradict" in note for note in against.laws.notes] == [True, True]
    assert not fit(train, CausalModel([("x", "y", 1), ("x", "flag", 1)])).laws.notes


def test_gaps_and_entry_errors_do_not_spoil_a_law(fit, rng):
    x = rng.normal(size=2000)
    train = pd.DataFrame({"x": x, "y": 3 * x + rng.normal(0, 0.1, 2000)}).mask(rng.random((2000, 2)) < 0.2)
    train.loc[:3, "y"] = 735
    train.loc[4:7, "x"] = 9999
    fitted = fit(train, XY)
    assert fitted.breaks("y", x=[1, 1, np.nan, 1], y=[3, 3.5, 50, np.nan]) == [False, True, False, False]


def test_too_few_complete_rows_give_a_note_and_no_law(fit):
    laws = fit({"x": [1, 2, np.nan, np.nan] * 9, "y": [np.nan, np.nan, 1, 2] * 9}, XY).laws
    assert not laws.mechanisms
    assert "only 0 normal rows" in laws.notes[0]


def test_a_formula_has_the_tolerance_of_normal_rows_but_not_of_gross_faults(fit, rng):
    a, b = rng.integers(0, 100, (2, 2000))
    total = a + b + rng.choice([-1, 0, 1], 2000)
    total[:4] = a[:4] + b[:4] + [3, 80, 90, -70]
    fitted = fit({"a": a, "b": b, "total": total}, CausalModel(formulas={"total": "a + b"}))
    assert fitted.breaks("total", a=5, b=5, total=[7, 13, 14]) == [False, False, True]
    assert "3 of the normal rows" in fitted.laws.notes[0]


def test_an_undefined_formula_is_a_breach_and_a_gap_is_not(fit, blocks):
    fitted = fit(blocks, CausalModel(formulas={"share": "ink / area"}))
    assert fitted.breaks("share", ink=[0, 5, 5, 5], area=[0, 0, np.nan, 10], share=0.5) == [True, True, False, False]


def test_a_formula_may_compute_a_category(fit, people):
    train = people.assign(adult=people.age >= 18, group=np.where(people.age >= 65, "old", "young"))
    formulas = {"adult": "age >= 18", "group": lambda age: np.where(age >= 65, "old", "young")}
    fitted = fit(train, CausalModel(formulas=formulas))
    assert fitted.breaks("adult", age=[17, 18], adult=True) == [True, False]
    assert fitted.breaks("group", age=[64, 65], group="young") == [False, True]


@pytest.mark.parametrize("model", [CausalModel([("age", "status")]), None])
def test_no_married_17_year_old_but_a_rare_category_stays(fit, people, model):
    fitted = fit(people, model)
    assert fitted.breaks("status", age=[17, 18, 60], status="married") == [True, False, False]
    assert not any(fitted.breaks("status", age=np.arange(16, 80), status="other"))


@pytest.mark.parametrize("model", [CausalModel([("age", "group")]), None])
@pytest.mark.parametrize("oldest", [40, 65])
def test_a_category_that_is_nearly_always_flagged_keeps_its_place(fit, rng, model, oldest):
    age = rng.integers(1, 90, 500)
    train = {"age": age, "group": np.select([age < 18, age < 65], ["child", "adult"], "senior")}
    fitted = fit(train, model, flagged=age > oldest, fixed=["age"])
    assert fitted.breaks("group", age=[10, 40, 80], group="senior") == [True, True, False]
    assert fitted.breaks("group", age=[10, 40], group="adult") == [True, False]


def test_a_category_may_depend_on_a_combination(fit, rng):
    a, b = rng.integers(0, 2, (2, 1000))
    fitted = fit({"a": a, "b": b, "odd": a ^ b}, CausalModel([("a", "odd"), ("b", "odd")]))
    assert fitted.breaks("odd", a=[0, 0, 1, 1], b=[0, 1, 0, 1], odd=1) == [True, False, False, True]


@pytest.mark.parametrize("seed", range(6))
def test_mended_values_are_lawful_once_rounded_whatever_the_batch(fit, seed):
    rng = np.random.default_rng(seed)
    x, kind = rng.normal(size=600).round(2), rng.choice(list("abc"), 600)
    y = (np.sin(2 * x) * 9 + (kind == "a") * x * 9 + rng.normal(size=600)).round(seed % 3)
    train = pd.DataFrame({"x": x, "kind": kind, "y": y, "z": (x * y).round(1), "band": pd.cut(y, 12).astype(str)})
    train = train.astype({"y": "float32" if seed % 2 else float})
    model = CausalModel([("x", "y"), ("kind", "y"), ("y", "band"), ("kind", "band")], {"z": "x * y"})
    fitted = fit(train, model)
    values = rng.permuted(fitted.normal.values, axis=0).reshape(20, 30, -1)
    for law in pickle.loads(pickle.dumps(fitted.laws)).mechanisms:
        effect, expected = values[..., law.effect], law.expect(values)
        broken, mended = law.breach(effect, expected) > 0, law.mend(effect, expected)
        assert broken.any()
        np.testing.assert_array_equal(mended != effect, broken)
        assert not law.breach(fitted.table.grid.snap(mended, law.effect), expected).any()
        np.testing.assert_array_equal([law.expect(row[None])[0] for row in values[3]], expected[3])
