import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes
from sklearn.ensemble import IsolationForest

from benchmarks.causal.networks import Network
from iarc_plugin import IARC
from iarc_plugin.laws import CausalModel

BLOCKS = {"area": "height * length", "shape": "length / height", "share": "ink / area"}


@pytest.fixture
def orders(rng):
    count, price = rng.integers(0, 20, 1500), rng.lognormal(3, 1, 1500).round(2)
    postage, discount = rng.uniform(0, 20, 1500).round(2), rng.choice([0, 0.1, 0.25], 1500)
    total = (count * price * (1 - discount) + postage).round(2)
    return pd.DataFrame({"count": count, "price": price, "postage": postage, "discount": discount, "total": total})


@pytest.mark.parametrize("rows", [150, 1500])
def test_identities_point_the_way_that_can_be_computed(fit, blocks, rows):
    model = fit(blocks.head(rows)).model
    assert model.formulas == BLOCKS
    assert all(map(model.is_learned, BLOCKS))


def test_sums_powers_and_unit_changes_are_found_despite_rounding(fit, rng):
    weight, height, celsius, side = rng.normal([75, 1.7, 15, 20], [12, 0.1, 8, 4], (1000, 4)).T
    parts = pd.DataFrame(rng.poisson(20, (1000, 15))).add_prefix("p")
    measured = {"weight": weight.round(1), "height (m)": height.round(2), "bmi": (weight / height**2).round(1)}
    measured |= {
        "c": celsius.round(1),
        "f": (1.8 * celsius + 32).round(1),
        "side": side.round(),
        "cube": side.round() ** 3,
    }
    assert fit(parts.assign(total=parts.sum(axis=1), **measured)).model.formulas == {
        "total": " + ".join(parts),
        "bmi": "weight / `height (m)` ** 2",
        "f": "1.8 * c + 32",
        "cube": "side ** 3",
    }


@pytest.mark.parametrize("mess", ["none", "gaps", "faults", "float32"])
def test_a_mixed_identity_is_found_in_a_messy_table(fit, orders, rng, mess):
    chance = rng.random(orders.shape)
    tables = {"gaps": orders.mask(chance < 0.05), "faults": orders.mask(chance < 0.001, 3 * orders)}
    train = orders.astype("float32") if mess == "float32" else tables.get(mess, orders)
    assert fit(train).model.formulas == {"total": "postage + count * price - count * price * discount"}


def test_the_blood_tests_law_is_found(fit):
    assert fit(load_diabetes(scaled=False, as_frame=True).data).model.formulas == {"s2": "s1 - s3 - exp(s5) / 5"}


def test_orderings_are_kept_unless_ranges_or_other_laws_force_them(fit, rng):
    low, middle, high = np.sort(rng.uniform(0, 10, (3, 1000)).round(2), axis=0)
    train = {"low": low, "middle": middle, "high": high, "far": high + 20 + rng.random(1000), "sum": low + high}
    assert sorted(fit(train).model.orderings) == ["low <= middle", "middle <= high"]


@pytest.mark.parametrize("rows", [25, 100, 3000])
@pytest.mark.parametrize("seed", range(4))
def test_independent_columns_yield_no_laws(fit, rows, seed):
    rng = np.random.default_rng(seed)
    columns = [
        *rng.lognormal(0, 3, (3, rows)),
        *(rng.normal(mean, 1, rows) for mean in range(4)),
        *(1 * (rng.random(rows) < share) for share in (0.02, 0.1, 0.5)),
        *rng.choice(list("abcdefgh"), (2, rows)),
        rng.exponential(size=rows) * (rng.random(rows) < 0.05),
        np.where(rng.random(rows) < 0.5, rng.poisson(2, rows), np.nan),
        np.ones(rows),
    ]
    assert fit(dict(enumerate(columns))).model == CausalModel()


@pytest.mark.parametrize("seed", range(8))
def test_what_the_detector_selects_is_no_law_but_a_weak_dependency_is(fit, seed):
    rng = np.random.default_rng(seed)
    x, flag, a, b = rng.normal(size=1000), rng.random(1000) < 0.33, *rng.normal(size=(2, 1000))
    train = {"x": x, "flag": flag, "a": a, "b": b, "weak": 0.4 * a + rng.normal(size=1000)}
    model = fit(train, flagged=(x - 3 * flag > 0.5) | (a + b > 1.5)).model
    assert list(map(set, model.graph.edges)) == [{"a", "weak"}]


def test_a_fixed_column_is_a_cause_rather_than_an_effect(fit, rng):
    a, b, x = rng.integers(0, 99, (3, 1500))
    train = {"a": a, "b": b, "total": a + b, "x": x, "y": x + rng.uniform(-20, 20, 1500)}
    free, held = fit(train).model, fit(train, fixed=["total", "a", "y"]).model
    assert (free.formulas, held.formulas) == ({"total": "a + b"}, {"b": "total - a"})
    assert ("x", "y") in free.graph.edges
    assert set(held.graph.edges) == {("total", "b"), ("a", "b"), ("y", "x")}


def test_a_fixed_column_stays_the_effect_of_a_stated_edge_or_a_one_way_identity(fit, orders):
    assert list(fit(orders, fixed=["total", "postage"]).model.formulas) == ["total"]
    assert fit(orders, CausalModel([("count", "price")], learn=True), fixed=["price"]).law("price").causes == [0]


@pytest.mark.parametrize(("curved", "noise"), [(True, "normal"), (False, "uniform")])
def test_directed_edges_are_recovered_where_data_can_tell(fit, curved, noise):
    right = most = 0
    for seed in range(4):
        network = Network(8, curved, seed, noise)
        found, true = set(fit(network.sample(2000)).model.graph.edges), set(network.graph.edges)
        right, most = right + len(found & true), most + max(len(found), len(true))
    assert right >= 0.85 * most


def test_a_weak_law_is_only_a_limit_that_every_normal_row_keeps(fit, rng):
    x = rng.uniform(-2, 2, 3000)
    fitted = fit({"x": x, "weak": 0.4 * x + rng.normal(size=3000), "firm": x + rng.normal(0, 0.3, 3000)})
    assert (fitted.law("weak").loose, fitted.law("firm").loose) == (True, False)
    assert np.mean(fitted.breaks("weak", x=x)) < 0.001 < np.mean(fitted.breaks("firm", x=x))


def test_a_segment_sets_the_numbers_and_a_category_its_group(fit, rng):
    city = rng.integers(0, 12, 2000)
    train = {"rent": (rng.normal(size=2000) + 6 * (city % 3)).round(2), "city": [f"city {k}" for k in city]}
    fitted = fit(train | {"country": np.array(["north", "south", "east"])[city % 3]})
    assert fitted.breaks("rent", city="city 1", country="south", rent=[6, 0]) == [False, True]
    assert {"city", "country"} in map(set, fitted.model.graph.edges)


def test_numbered_columns_get_formulas_too(fit, rng):
    parts = rng.integers(0, 50, (300, 2))
    model = fit(np.c_[parts, parts.sum(axis=1)]).model
    assert (model.formulas, model.learned_edges) == ({2: "`0` + `1`"}, [(0, 2), (1, 2)])
    assert len(model.graph) == 3


def test_many_learned_laws_together_leave_most_normal_rows_lawful(fit, rng):
    fitted = fit(rng.uniform(-1, 1, (2000, 1)) + rng.normal(0, 0.1, (2000, 30)) * (np.arange(30) > 0))
    values, laws = fitted.normal.values, fitted.laws.mechanisms
    broken = [law.breach(values[:, law.effect], law.expect(values)) > 0 for law in laws]
    assert len(laws) == 29
    assert 0.02 < np.any(broken, axis=0).mean() < 0.17  # It is 0.10, and 0.26 if each law takes its own share.


def test_one_hot_columns_get_no_laws_of_their_own(fit, rng):
    assert not fit(pd.get_dummies(rng.choice(list("abc"), 500), dtype=int)).laws.mechanisms


def test_a_partial_graph_is_completed_and_forbidden_edges_stay_out(fit, rng):
    a, b = rng.uniform(-2, 2, (2, 2000))
    c = a + b + rng.uniform(-0.5, 0.5, 2000)
    train = {"a": a, "b": b, "c": c, "d": c + rng.uniform(-1, 1, 2000), "lone": rng.normal(size=2000)}
    assert ("c", "d") in fit(train).model.graph.edges
    fitted = fit(train, CausalModel([("a", "c", 1), ("lone", "a")], learn=True, forbidden=[("c", "d"), ("d", "c")]))
    edges = dict(fitted.model.graph.edges)
    assert ("c", "d") not in edges
    assert [edges[edge]["learned"] for edge in (("a", "c"), ("lone", "a"), ("b", "c"))] == [False, False, True]
    assert [law.causes for law in fitted.laws.stated().mechanisms] == [[4], [0]]


def test_a_stated_edge_turns_an_identity_round_and_outlives_it(fit, rng):
    a, b = rng.integers(0, 99, (2, 500))
    fitted = fit({"a": a, "b": b, "total": a + b}, CausalModel([("total", "b")], learn=True))
    assert fitted.model.formulas == {"b": "total - a"}
    assert fitted.law("b").learned
    assert fitted.model.stated() == CausalModel([("total", "b")])


@pytest.mark.parametrize(
    "train",
    [
        {"a": [1.0, 2.0]},
        {"a": np.arange(100.0)},
        {"a": np.ones(100), "b": np.zeros(100)},
        {"a": ["x", "y"] * 50, "b": [True] * 100},
        {"a": [np.inf, *range(99)], "b": [np.nan] * 98 + [1, 2], "c": np.arange(100) % 7 * 1e150},
        {"a`b": np.arange(100.0) % 9, ("t", 1): np.arange(100.0) % 9 * 2},
    ],
)
def test_odd_tables_give_laws_that_their_rows_mostly_keep(fit, train):
    fitted = fit(train)
    assert np.isfinite(blamed := fitted.blame(fitted.train).to_numpy()).all()
    assert np.mean(blamed > 4) < 0.02


def test_answers_without_a_graph_keep_the_identities(blocks):
    detector = IsolationForest(n_estimators=30, contamination=0.05, random_state=0).fit(blocks)
    rows = blocks[detector.predict(blocks) == -1].head(15)
    answers = IARC(detector, random_state=0).fit(blocks).explain(rows).counterfactuals
    assert len(answers) == len(rows)
    for effect, formula in BLOCKS.items():
        np.testing.assert_allclose(answers[effect], answers.eval(formula), atol=0.00051)


def test_neither_a_power_law_nor_a_tight_dependency_passes_for_an_identity(fit, rng):
    count, price = rng.integers(1, 20, 1500), rng.uniform(5, 50, 1500).round(2)
    weight = rng.normal(1 + count / 2, 0.2).round(2)
    train = pd.DataFrame({"count": count, "price": price, "weight": weight})
    train["postage"] = rng.normal(2 + 0.8 * weight, 0.2).round(2)
    assert fit(train.eval("total = count * price + postage")).model.formulas == {"total": "postage + count * price"}


def test_a_stated_formula_that_is_a_fifth_off_gets_a_note_and_a_noisy_one_none(fit, orders, rng):
    train = orders.assign(price=orders["postage"] + 5).eval("total = count * price")
    train["total"] += rng.normal(0, 15, len(train))
    assert not fit(train, CausalModel(formulas={"total": "count * price"})).laws.notes
    assert "hardly fits" in fit(train, CausalModel(formulas={"total": "1.2 * count * price"})).laws.notes[0]


def test_identities_are_found_among_many_related_columns(fit, rng):
    columns = (20 + rng.normal(size=(600, 4)) @ rng.normal(size=(4, 210)) + rng.normal(size=(600, 210))).round(2)
    train = pd.DataFrame(columns).add_prefix("c").eval("total = c17 + c180").eval("area = c5 * c99")
    assert fit(train).model.formulas == {"total": "c17 + c180", "area": "c5 * c99"}
