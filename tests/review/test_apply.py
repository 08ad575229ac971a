"""`Result.apply` writes what was decided, and nothing else."""

import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from iarc_plugin import IARC, Constraints, Detector
from iarc_plugin.tables.fingerprints import fingerprints
from tests.review.shop import orders

pytestmark = pytest.mark.xdist_group("apply")
CLEAN = orders(40, seed=1)


@pytest.fixture(scope="module")
def explainer():
    return IARC(progress=False).fit(orders())


def spoilt():
    table = CLEAN.copy()
    table.loc[3, "weight"] *= 10
    table.loc[8, "shop"] = table.loc[8, "shop"][:-1]
    table.loc[20, ["price", "total"]] = (table.loc[20, ["price", "total"]].astype(float) * 10).round(2)
    return table


@pytest.mark.parametrize(
    "form",
    [
        lambda table: table,
        lambda table: table.set_axis([7] * len(table)),
        lambda table: table[table.columns[::-1]].rename(columns=str.upper).assign(remark=[[1]] * len(table)),
        lambda table: table.astype({"weight": "Int16", "count": "uint8", "shop": "string"}),
        lambda table: table.astype({"price": "float32", "total": "float32"}),
        lambda table: table.astype({"weight": str}),
        lambda table: table.assign(total=[Decimal(f"{total:.2f}") for total in table["total"]]),
    ],
    ids=["plain", "repeated labels", "other columns", "narrow", "single", "numbers as text", "decimals"],
)
def test_the_faults_and_their_consequences_are_mended_in_the_tables_own_types(explainer, form):
    table = form(spoilt())
    result = explainer.explain(table, n=2)
    assert_frame_equal(result.apply(table), form(CLEAN), check_exact=True)
    assert_frame_equal(table, form(spoilt()))


def test_a_pickled_result_applies_the_same(explainer):
    assert_frame_equal(pickle.loads(pickle.dumps(explainer.explain(spoilt()))).apply(spoilt()), CLEAN)


def test_a_pickled_result_tells_what_only_followed():
    train, rows = orders(), CLEAN.head(1).assign(count=14, total=lambda row: (14 * row["price"]).round(2))
    result = IARC(Detector(lambda rows: rows["total"], 400)).fit(train).explain(rows)
    assert "followed" in pickle.loads(pickle.dumps(result)).status["why"].item()


def test_a_dtype_widens_only_where_it_must(explainer):
    table = spoilt().loc[[8, 20]].astype({"shop": "category"}).assign(price=[41, 405], count=3, total=[123, 1215])
    mended = explainer.explain(table).apply(table)
    assert mended["shop"].dtype == "category" and mended["shop"].tolist() == CLEAN["shop"][[8, 20]].tolist()
    assert mended["price"].tolist() == [41, 40.5] and mended["count"].dtype == table["count"].dtype


def test_labels_of_any_type_stay_labels():
    train = orders().assign(band=lambda table: pd.cut(table["count"], [0, 4, 9]), bulk=lambda table: table["count"] > 4)
    table = train.head(2).copy()
    table.loc[0, "band"] = train["band"][train["band"] != train.loc[0, "band"]].iloc[0]
    table.loc[1, "bulk"] = not table.loc[1, "bulk"]
    assert_frame_equal(IARC().fit(train).explain(table).apply(table, ["accept"] * 2), train.head(2))


def test_a_word_in_another_row_stays(explainer):
    table = spoilt().astype({"weight": object})
    table.loc[5, "weight"] = "?"
    mended = explainer.explain(table).apply(table, {3: "accept"})
    assert mended["weight"].tolist() == CLEAN["weight"].astype(object).mask(CLEAN.index == 5, "?").tolist()


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_other_libraries_get_their_own_kind_back(explainer, library):
    module = pytest.importorskip(library)
    build = module.DataFrame if library == "polars" else module.table
    table, clean = (build(frame.to_dict("list")) for frame in (spoilt(), CLEAN))
    assert explainer.explain(table).apply(table).equals(clean)


@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_an_array_stays_one(dtype):
    train = orders()[["count", "price", "weight"]].to_numpy().astype(dtype)
    table = train[:9].copy()
    table[4, 2] *= 10
    mended = IARC().fit(train).explain(table).apply(table)
    assert mended.dtype == dtype and mended.tobytes() == train[:9].tobytes() != table.tobytes()


def test_dates_keep_their_type():
    train = orders().assign(day=lambda table: pd.to_datetime(table["day"]).dt.tz_localize("Europe/Zurich"))
    table = train.head(9).copy()
    table.loc[4, "day"] -= pd.DateOffset(years=100)
    assert_frame_equal(IARC().fit(train).explain(table).apply(table), train.head(9))


def test_no_change_is_made_to_please_the_model_unless_it_is_accepted():
    train = orders()
    table = CLEAN.head(4).assign(weight=[1_000, 9_100, 900, 900])
    table.loc[2, "total"] = -999  # The detector does not mind.
    result = IARC(Detector(lambda rows: rows["weight"], 940)).fit(train).explain(table, n=2)
    assert_frame_equal(result.apply(table), CLEAN.head(4).assign(weight=[1_000, 910, 900, 900]))
    mended = result.apply(table, {0: "accept", 1: "dismiss"})
    assert mended.loc[0, "weight"] == result.counterfactuals.loc[(0, 0), "weight"] <= 940
    assert_frame_equal(mended[1:], table[1:])
    assert_frame_equal(result.apply(table, {}), table)


def test_a_fault_that_may_not_change_stays_with_a_warning(explainer):
    result = explainer.explain(spoilt(), constraints=Constraints(immutable=["weight"]))
    with pytest.warns(UserWarning, match="Nothing was written to row 3,"):
        assert_frame_equal(result.apply(spoilt()), CLEAN.assign(weight=spoilt()["weight"]))


def test_another_table_is_refused_by_its_first_difference(explainer):
    result, other = explainer.explain(spoilt()), spoilt()
    other.loc[[30, 11], "order"], other.loc[12, "count"] = "X", 99
    with pytest.raises(ValueError, match=r"position 11, has X in 'order', where the explained row has D-10012"):
        result.apply(other)
    for table, message in ((spoilt()[::-1], "position 0"), (spoilt()[1:], "39 rows"), (CLEAN, "position 3")):
        with pytest.raises(ValueError, match=message):
            result.apply(table)


@pytest.mark.parametrize(
    ("decisions", "message"),
    [({3: "yes"}, "position 3 is 'yes'"), ({40: "real"}, "from 0 to 39"), (["real"], "1 decisions for 40 rows")],
)
def test_bad_decisions_are_named(explainer, decisions, message):
    with pytest.raises(ValueError, match=message):
        explainer.explain(spoilt()).apply(spoilt(), decisions)


@pytest.fixture
def file(explainer, tmp_path):
    """As the page writes it, with a value of the reviewer's own."""
    first, second = fingerprints(explainer.table_.read(spoilt()), np.array([3, 8]))
    path = tmp_path / "decisions.csv"
    path.write_text(
        f'\ufeffRow,decision,note,values,key\r\n3,accept,"café, weighed","{{""weight"": 912.5}}",v1-3-{first}\r\n'
        f"8,dismiss,,,v1-8-{second}\r\n",
        "utf-8",
    )
    return path


@pytest.mark.parametrize("options", [{}, {"sep": ";", "encoding": "cp1252"}, {"sep": "\t"}], ids=str)
def test_a_file_carries_its_values_through_a_spreadsheet(explainer, file, options):
    pd.read_csv(file).rename(columns=str.title).iloc[::-1, ::-1].to_csv(file, **options)
    wanted = spoilt().astype({"weight": float})
    wanted.loc[3, "weight"] = 912.5
    assert_frame_equal(explainer.explain(spoilt()).apply(spoilt(), file), wanted)


def test_a_file_knows_its_rows_in_any_dtype_and_no_others(explainer, file):
    same = spoilt().astype({"count": float, "shop": "category", "day": "datetime64[s]"})
    assert explainer.explain(same).apply(same, file).loc[3, "weight"] == 912.5
    with pytest.raises(ValueError, match="position 3, does not hold the cells that were decided at line 2"):
        explainer.explain(CLEAN).apply(CLEAN, file)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("v1-3", "v2-3", "format version 2"),
        ("912.5", '""heavy""', "'heavy' for position 3 does not fit the column 'weight'"),
        ("912.5", "", "line 2 .* not JSON"),
        (",key", ",", "names the columns"),
    ],
)
def test_a_damaged_file_is_refused(explainer, file, old, new, message):
    file.write_text(file.read_text("utf-8").replace(old, new), "utf-8")
    with pytest.raises(ValueError, match=message):
        explainer.explain(spoilt()).apply(spoilt(), file)
