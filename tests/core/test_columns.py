"""Tables as `pd.read_csv`, spreadsheets and other libraries deliver them."""

import io
from datetime import time
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from iarc_plugin import IARC, Constraints, Detector
from iarc_plugin.tables import Table, Unreadable
from tests.core.tables import above, best, fitted, people, readings, row

AMOUNTS = np.random.default_rng(0).uniform(1, 9000, 600).round(2)


@pytest.fixture(scope="module")
def by_age():
    """An explainer whose model, like LightGBM, refuses objects where it was trained on numbers or booleans."""

    def age(rows):
        assert rows.age.dtype.kind == "i" and rows.married.dtype == bool and rows.income.dtype.kind == "f"
        return rows.age

    return fitted(Detector(age, 60), people(300))


@pytest.mark.parametrize(
    ("name", "cell"), [("age", "-"), ("age", "<5"), ("income", "?"), ("income", "1,5"), ("married", "maybe")]
)
def test_an_unreadable_cell_costs_its_own_row_alone(by_age, name, cell):
    rows = people(300).head(3).assign(age=[65, 66, 67], income=[40.5, 41.5, 42.5]).astype({name: object})

    def through_csv(frame):
        return by_age.explain(pd.read_csv(io.StringIO(frame.to_csv(index=False))))

    clean = through_csv(rows)
    rows.loc[1, name] = cell
    result = through_csv(rows)
    assert result.status["status"].tolist() == ["found", "not_found", "found"]
    assert f"{name!r} holds {cell!r}" in result.status["reason"][1]
    pd.testing.assert_frame_equal(result.counterfactuals, clean.counterfactuals.drop(index=1, level="row"))


@pytest.mark.parametrize("name", ["age", "job", "home", "married"])
def test_a_list_in_a_cell_costs_its_own_row_alone(by_age, name):
    records = people(300).head(2).assign(age=65).to_dict("records")
    records[0][name] = [1, 2]
    status = by_age.explain(records).status
    assert status["status"].tolist() == ["not_found", "found"] and f"{name!r} holds [1, 2]" in status["reason"][0]


def test_an_adapter_can_mark_a_cell_as_unreadable():
    train, mark = people(300), Unreadable("the code 7 is unknown")
    homes = pd.Categorical([mark, "large"], [*train.home.cat.categories, mark], ordered=True)
    rows = Table(train).read(train.head(2).assign(home=homes))
    assert rows.troubles == {0: "the code 7 is unknown"} and rows.column("home").dtype == train.home.dtype


def test_a_large_constant_leaves_the_other_columns_safe_in_single_precision():
    train = pd.DataFrame({"a": np.random.default_rng(0).normal(20, 1, 300), "plant": 400123})
    explainer = fitted(Detector(lambda rows: rows.a.astype(float), 21.1), train)
    assert explainer.normal_.needs_double.tolist() == [False, True]
    answers = explainer.explain(train[train.a > 21.1]).counterfactuals
    assert len(answers) == (train.a > 21.1).sum() and answers.a.astype("float32").astype(float).max() <= 21.1


def test_a_model_never_gets_the_stand_in_for_an_unreadable_cell():
    rows = Table(readings()).read(pd.concat([row(load="-"), row(load=" "), row(load="nan")]))
    assert list(rows.troubles) == [0] and np.isnan(rows.values[:, 2]).all() and rows.frame()["load"].iloc[0] == "-"
    assert rows.take(np.array([1, 2])).as_trained()["load"].isna().all()
    with pytest.raises(ValueError, match="'load' holds '-'"):
        rows.as_trained()


@pytest.mark.parametrize(
    ("spell", "cause"),
    [
        (lambda x: f"{x % 100:.1f}".replace(".", ","), "decimal comma"),
        ("{:,.2f}".format, "thousands separator"),
        ("{:,.0f}".format, "thousands separator"),
        (lambda x: f"{x:,.2f}".replace(",", "\N{NO-BREAK SPACE}").replace(".", ","), "thousands separator"),
        (lambda x: f"{x / 1e5:.3f}" + "%" * (x < 3000), "a unit"),
        ("${:,.2f}".format, "a unit"),
        ("EUR {:.2f}".format, "a unit"),
        ("{:.0f} kg".format, "a unit"),
        ("({:.2f})".format, "a unit"),
        (lambda x: f"<{x // 100:.0f}" if x < 900 else f"{x:.0f}", "a unit"),
        (lambda x: "n/a" if x < 100 else x, "no number"),
        (str, "stored as strings"),
    ],
)
def test_training_amounts_as_text_are_refused_with_the_cause_unless_declared(spell, cause):
    train = readings().assign(price=[spell(amount) for amount in AMOUNTS.tolist()])
    with pytest.raises(ValueError, match=f"'price' holds numbers, but also text.*{cause}"):
        Table(train)
    assert Table(train, categorical=["price"]).roles["price"] == "categorical"
    assert Table(train, ignore=["price"]).roles["price"] == "ignored"


@pytest.mark.parametrize(
    "spell",
    [
        "{:05}".format,
        "{:02}:00".format,
        "{}:30 a.m.".format,
        "{:02}:00-14:00".format,
        time,
        "1.2.{}".format,
        "10.0.0.{}".format,
        "555 123 4{:02}".format,
        "slot {}".format,
        lambda number: f"{number}{'ABCDEF'[number % 6]}",
        lambda number: f"{number}-{number + 4}",
    ],
)
def test_codes_and_times_of_day_are_categories(spell):
    assert Table(readings().assign(code=[spell(i % 20 + 1) for i in range(600)])).roles["code"] == "categorical"


def test_a_wrong_time_of_day_is_mended():
    departures = {f"line {hour}": f"{hour}:10 a.m." for hour in range(1, 12)}
    train = pd.DataFrame({"line": [*departures] * 20, "leaves": [*departures.values()] * 20})
    detector = Detector(lambda rows: rows.leaves != rows.line.map(departures), 0.5)
    explainer = fitted(detector, train, constraints=Constraints(immutable=["line"]))
    assert best(explainer.explain({"line": "line 3", "leaves": "11:59 p.m."})).leaves == "3:10 a.m."


@pytest.mark.parametrize("given", [2139, 2139.0, "2139", " 02139"])
def test_a_code_that_lost_its_leading_zero_is_the_same_category(given):
    train = readings().assign(zip=["02139", "01234", "90210"] * 200)
    explainer = fitted(Detector(lambda rows: rows.speed + 100 * ~rows.zip.isin(train.zip), 60), train)
    result = explainer.explain(row(speed=75.0, zip=given))
    assert result.changes["feature"].tolist() == ["speed"] and best(result).zip == "02139"


def test_codes_that_differ_only_in_leading_zeros_stay_apart():
    table = Table(readings().assign(code=["007", "07", "7"] * 200))
    assert table.read(pd.concat([row(code=code) for code in ("07", 7, "0007")])).values[:, -1].tolist() == [1, 2, -1]


def test_a_polars_time_keeps_its_zone_and_a_decimal_its_type():
    polars = pytest.importorskip("polars")
    times = pd.date_range("2024-01-01", periods=600, freq="h", tz="Asia/Tokyo", unit="us")
    train = polars.DataFrame({"at": times.to_list(), "price": [Decimal(str(x)) for x in AMOUNTS.tolist()]})

    def price(rows):
        assert rows.schema == train.schema and rows["at"].is_in(train["at"].to_list()).all()
        return rows["price"].cast(float)

    rows = train.filter(polars.col("price") > 8000).head(1)
    answer = best(fitted(Detector(price, 8000), train).explain(rows))
    assert answer["at"] == rows["at"][0] and str(answer["at"].tz) == "Asia/Tokyo" and type(answer.price) is Decimal


@pytest.mark.parametrize("trained_as", [Decimal, float])
def test_decimals_come_back_as_decimals(trained_as):
    def price(rows):
        assert all(isinstance(cell, trained_as) for cell in rows.price)
        return rows.price.astype(float)

    train = pd.DataFrame({name: [trained_as(str(x)) for x in AMOUNTS.tolist()] for name in ("price", "tax")})
    rows = pd.DataFrame({"price": [Decimal("8500.10")], "tax": [Decimal("100.10")]})
    answer = best(fitted(Detector(price, 8000), train).explain(rows))
    assert answer.price.as_tuple().exponent == -2 and answer.price <= 8000 and str(answer.tax) == "100.10"


@pytest.mark.parametrize("dtype", [int, bool])
def test_sparse_columns_come_back_sparse(dtype):
    train = pd.get_dummies(people()[["age", "job"]], sparse=True, dtype=dtype)
    rows = train[train.job_pilot.sparse.to_dense() == 1].head(1)
    result = fitted(Detector(lambda rows: rows.job_pilot, 0.5), train).explain(rows)
    assert not best(result).job_pilot and result.counterfactuals.dtypes.equals(rows.dtypes)


@pytest.mark.parametrize("rule", ["a" + ".a" * 2000, "a" + "()" * 2000, "a" + "[0]" * 1500])
def test_a_long_chain_that_is_no_arithmetic_gets_a_message(rule):
    with pytest.raises(ValueError, match=r"is not arithmetic|Cannot read"):
        Constraints(rules=[rule])


@pytest.fixture(scope="module")
def dummies():
    random = np.random.default_rng(0)
    trades = random.choice(list("abcdefg"), 800, p=[0.4, 0.3, 0.15, 0.08, 0.04, 0.02, 0.01])
    raw = pd.DataFrame({"age": random.integers(20, 60, 800), "trade": trades, "town": random.choice(list("xyz"), 800)})
    return pd.get_dummies(raw, drop_first=True)


@pytest.mark.parametrize("arrange", [lambda frame: frame, lambda frame: frame.to_numpy(dtype=float)])
def test_dummies_without_their_first_level_are_one_category(dummies, arrange):
    assert [group.tolist() for group in Table(arrange(dummies)).at_most_one] in (
        [[1, 2, 3, 4, 5, 6], [7, 8]],
        [[7, 8], [1, 2, 3, 4, 5, 6]],
    )


def test_dummies_are_found_by_name_when_apart_and_rare_flags_are_no_category(dummies):
    table = Table(dummies[["town_y", "age", "town_z"]].assign(ill=dummies.index < 9, new=dummies.index > 790))
    assert [group.tolist() for group in table.at_most_one] == [[0, 2]]


def test_no_answer_sets_two_dummies_of_one_category(dummies):
    trades = dummies.filter(like="trade_")
    model = LogisticRegression(max_iter=500).fit(dummies, trades @ np.arange(6.0) + dummies.age / 10 > 6.5)
    rows = dummies[~model.predict(dummies)].head(20)
    result = IARC(model, constraints=Constraints(mutable=["age"])).fit(dummies).explain(rows, n=3, target=True)
    assert set(result.status["status"]) == {"found"} and result.counterfactuals[list(trades)].sum(axis=1).max() == 1


def test_a_huge_array_is_refused_before_it_is_copied():
    with pytest.raises(ValueError, match="limit is 1,000,000,000"):
        fitted(above("x", 0), np.broadcast_to(1.0, (10**11, 4)))


def test_a_sentinel_in_the_training_table_is_never_normal():
    train = readings()
    train.loc[::100, "heat"] = -999
    explainer = fitted(above("speed + heat / 1000", 60), train)
    assert explainer.normal_.scale[1] < 25 and best(explainer.explain(row(speed=75.0, heat=-999.0))).heat > 0


def test_a_placeholder_that_most_rows_have_is_a_state_and_stays():
    train = readings().assign(load=lambda rows: rows.load.where(rows.index % 5 == 0, 999))
    assert best(fitted(above("speed + load / 1000", 60), train).explain(row(speed=75.0, load=999))).load == 999


@pytest.mark.parametrize("city", ["São\N{NO-BREAK SPACE}Paulo", "Sa\N{COMBINING TILDE}o  paulo"])
def test_a_category_is_known_in_any_unicode_form(city):
    table = Table(readings().assign(city=["Lima", "São Paulo"] * 300))
    assert table.read(row(city=city)).column("city")[0] == "São Paulo"


def test_a_number_in_place_of_a_date_is_read_only_if_it_spells_one():
    table = Table(readings().assign(day=pd.date_range("2020-01-01", periods=600)))
    rows = table.read(pd.concat([row(day=day) for day in (20240210, np.nan, 45292, 1707523200)]))
    assert rows.as_trained()["day"].tolist()[:2] == [pd.Timestamp("2024-02-10"), pd.NaT] and list(rows.troubles) == [
        2,
        3,
    ]


def test_a_date_is_read_alike_in_any_company_or_is_named():
    train = readings().assign(day=pd.date_range("2020-01-01", periods=600))
    explainer = fitted(Detector(lambda rows: rows.speed + rows.day.dt.month, 62), train)
    clear = [pd.Timestamp("2021-02-03"), "2021-02-03", "3 Feb 2021", "25/02/2021", "02/02/2021"]
    unclear = ["03/02/2021", "soon", "2021-02-03T10:00+02:00"]
    rows = pd.concat([row(speed=75.0, day=day) for day in clear + unclear], ignore_index=True)
    for result in (explainer.explain(rows), explainer.explain(rows.iloc[::-1])):
        assert sorted(result.counterfactuals.day.astype(str)) == sorted(map(str, clear))
        assert result.counterfactuals.speed.between(59, 60).all()
        assert result.status["reason"].sort_index()[len(clear) :].str.contains("'day' is unclear").all()


def test_an_unclear_date_costs_nothing_if_the_model_does_not_read_it():
    train = readings().assign(day=pd.date_range("2020-01-01", periods=600))
    explainer = fitted(Detector(lambda rows: rows.speed, 60), train)
    assert best(explainer.explain(row(speed=75.0, day="03/02/2021"))).day == "03/02/2021"
