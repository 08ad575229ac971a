import numpy as np
import pandas as pd
import pytest

from benchmarks.causal.networks import Network
from iarc_plugin.laws import CausalModel


@pytest.mark.parametrize("spreads", [True, False])
@pytest.mark.parametrize(("curved", "given"), [(False, True), (True, True), (True, False)])
def test_the_planted_cause_comes_first(fit, curved, given, spreads):
    network = Network(8, curved, 2)
    fitted = fit(network.sample(2000), CausalModel(list(network.graph.edges)) if given else None)
    rows, culprits = network.faulty(200, spreads)
    assert (
        np.mean(fitted.blame(rows).idxmax(axis=1) == culprits) >= 0.92
    )  # From 0.96; 0.88 if no cause excuses its effects.


def test_a_wrong_reading_within_its_range_is_blamed_and_its_effects_are_cleared(fit, rng):
    x = rng.normal(size=2000)
    train = pd.DataFrame({"x": x} | {name: x + rng.normal(0, 0.1, 2000) for name in "yz"})
    blamed = fit(train, CausalModel([("x", "y"), ("x", "z")])).blame({"x": [1.5, -1], "y": [-1, 1.5], "z": [-1, -1]})
    assert (blamed > 3).to_numpy().tolist() == [[True, False, False], [False, True, False]]


def test_a_wrong_reading_is_found_though_its_true_value_would_be_flagged(fit, rng):
    x = rng.normal(size=2000)
    train = pd.DataFrame({"x": x} | {name: x + rng.normal(0, 0.05, 2000) for name in "yz"})
    train.loc[0, "x"] = 1e12
    fitted = fit(train, CausalModel([("x", "y"), ("x", "z")]), flagged=train.x.abs() > 2)
    assert (fitted.blame({"x": [0], "y": [2.6], "z": [2.6]}) > 3).to_numpy().tolist() == [[True, False, False]]


@pytest.mark.parametrize("broken", ["height", "length", "area", "shape"])
def test_the_broken_member_of_a_formula_is_blamed(fit, blocks, broken):
    formulas = {"area": "height * length", "shape": "length / height", "share": "ink / area"}
    rows = blocks.query("height < 18 and length < 140").head(30).copy()
    rows[broken] *= 2
    assert (fit(blocks, CausalModel(formulas=formulas)).blame(rows).idxmax(axis=1) == broken).all()


def test_a_fault_is_found_behind_an_edge_that_was_learned_the_wrong_way(fit, rng):
    x = rng.normal(size=3000)
    train = {"x": x, "y": x + rng.normal(size=3000)}
    backwards = CausalModel([("y", "x", 1)], learned=[("y", "x")])
    assert fit(train, backwards).blame({"x": [7, 0], "y": [7, 7]}).idxmax(axis=1).tolist() == ["x", "y"]


def test_categories_are_blamed_for_being_unseen_or_out_of_place(fit, people):
    rows = {"age": [40, 16, 40], "status": ["betrothed", "married", "married"], "height": [170] * 3}
    blamed = fit(people, CausalModel([("age", "status")])).blame(rows)
    assert (blamed["status"] > 3).tolist() == [True, True, False]
    assert fit(people, CausalModel([])).blame(rows)["status"].clip(upper=6).round().tolist() == [6, 0, 0]


@pytest.mark.parametrize("dtype", [bool, int])
def test_a_one_hot_group_with_two_columns_set_or_none_is_blamed(fit, rng, dtype):
    train = pd.get_dummies(rng.choice(list("abc"), 400), dtype=dtype).assign(x=rng.normal(size=400))
    rows = pd.DataFrame([[1, 1, 0], [0, 0, 0], [0, 1, 0]], columns=list("abc")).astype(dtype).assign(x=2.0)
    blamed = fit(train).blame(rows) > 3
    assert [list(blamed.columns[row]) for row in blamed.to_numpy()] == [["a", "b"], ["a", "b", "c"], []]


@pytest.mark.parametrize("seed", range(4))
def test_a_mismatched_pair_outranks_ordinary_categories(fit, seed):
    rng = np.random.default_rng(seed)
    city, device, flag = rng.integers(0, [[6], [8], [2]], (3, 600))
    train = pd.DataFrame({"city": city, "country": city // 2, "device": device, "flag": flag}).astype(str) + "x"
    rows = train.assign(country=[f"{(k // 2 + 1) % 3}x" for k in city])
    assert fit(train).blame(rows).idxmax(axis=1).isin(["city", "country"]).all()


def test_blame_is_finite_and_does_not_depend_on_the_batch(fit, blocks, rng):
    fitted = fit(blocks)
    odd = rng.choice([np.nan, np.inf, -np.inf, 0, 1e300, 7], (40, 6))
    rows = blocks.head(40).astype(float).mask(rng.random((40, 6)) < 0.3, odd)
    blamed = fitted.blame(rows).to_numpy()
    assert np.isfinite(blamed).all()
    np.testing.assert_array_equal(blamed[:8], [fitted.blame(rows.iloc[[i]]).iloc[0] for i in range(8)])
    assert fitted.blame(rows.head(0)).shape == (0, 6)


def test_a_product_does_not_run_wild_where_a_cause_is_zero(fit):
    rng = np.random.default_rng(0)
    mass, volume = rng.lognormal(3, 0.5, 1000), rng.lognormal(1, 0.5, 1000)
    train = pd.DataFrame({"mass": mass, "volume": volume, "density": mass / volume * rng.lognormal(0, 0.05, 1000)})
    fitted = fit(train, CausalModel([("mass", "density"), ("volume", "density")]))
    assert fitted.expect("density", mass=[20.0], volume=[0.0]).item() < 2 * train["density"].max()


def test_a_cause_comes_before_the_effects_of_its_loose_learned_laws(fit):
    firsts = []
    for seed in range(3):
        network = Network(10, True, seed)
        fitted, (rows, culprits) = fit(network.sample(3000), None), network.faulty(150, True)
        firsts.append(np.mean(fitted.blame(rows).idxmax(axis=1) == culprits))
    assert np.mean(firsts) >= 0.87  # It is 0.92, and 0.82 if no cause excuses its effects.
