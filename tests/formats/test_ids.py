"""Ids of every kind are told from amounts and dates, and stay out of a saved file."""

import numpy as np
import pandas as pd
import pytest

from iarc_plugin import IARC, CausalModel
from iarc_plugin.tables import Table
from iarc_plugin.tables.ids import id_features
from tests.formats.test_saving import HEAVY, assert_same, assert_same_but_for_keys, flagged, members, parcels, reloaded

ROWS = 400
random = np.random.default_rng(0)
SPARSE = random.choice(np.arange(10**8, 10**9, 9973), ROWS, replace=False)
DAYS = pd.date_range("2021-03-01", periods=ROWS)

IDS = {
    "shuffled": 5_310_000 + random.permutation(ROWS),
    "sparse": SPARSE,
    "sorted": np.sort(SPARSE),
    "six digits": random.integers(10**5, 10**6, ROWS),
    "every tenth": 731_003 + random.choice(10 * ROWS, ROWS, replace=False),
    "repeated": random.choice(SPARSE[:60], ROWS),
    "four visits each": np.repeat(8_201_001 + np.arange(ROWS // 4), 4),
    "with gaps": np.where(random.random(ROWS) < 0.3, np.nan, SPARSE),
    "nullable": pd.Series(SPARSE, dtype="Int64").where(random.random(ROWS) > 0.1),
    "in blocks": random.choice([21, 55, 56, 97], ROWS, p=[0.05, 0.45, 0.45, 0.05]) * 10**7 + SPARSE % 10**4,
    "cards": 4 * 10**15 + SPARSE * 1_001,
    "repeated text": [f"C-{number}" for number in random.choice(SPARSE[:60], ROWS)],
    "addresses": [f"{'abcdefgh'[k // 8]}.{'stuvwxyz'[k % 8]}@example.org" for k in random.integers(64, size=ROWS)],
}
NO_IDS = {
    "wages": random.integers(20_000, 90_000, ROWS),
    "turnover": random.lognormal(15, 1.5, ROWS).round(),
    "populations": random.normal(5e6, 5e5, ROWS).round(),
    "houses": random.integers(100, 900, ROWS) * 1_000,
    "ages": random.integers(18, 80, ROWS),
    "metres": random.integers(0, 3_000, ROWS),
    "pascals": random.normal(101_300, 60, ROWS).round(),
    "hours": np.arange(ROWS) % 24,
    "years": random.integers(1950, 2025, ROWS),
    "days": DAYS.strftime("%Y%m%d").astype(int),
    "months": DAYS.strftime("%Y%m").astype(int),
    "minutes": (DAYS + pd.to_timedelta(SPARSE % 1440, "min")).strftime("%Y%m%d%H%M").astype("int64"),
    "towns": [f"{'ABCDEFGH'[k // 8]}{'aeiouyäö'[k % 8]}ton" for k in random.integers(64, size=ROWS)],
    "times": [f"{k // 4:02}:{k % 4 * 15:02}" for k in random.integers(96, size=ROWS)],
}


@pytest.mark.parametrize("kind", [*IDS, *NO_IDS])
def test_the_values_alone_tell_ids_from_other_columns(kind):
    found = id_features(Table(parcels(ROWS).assign(x=(IDS | NO_IDS)[kind])))
    assert found.tolist() == [False] * 4 + [kind in IDS]


def test_a_long_measurement_that_takes_every_value_of_its_range_is_no_id():
    pascals = np.random.default_rng(1).normal(101_300, 60, 5_000).round()
    assert not id_features(Table(pd.DataFrame({"x": pascals}))).any()


def test_a_name_settles_what_the_values_leave_open():
    short, long = NO_IDS["wages"], IDS["six digits"]
    table = pd.DataFrame({"patientID": short, "paid": short, "salary": long, "date_id": NO_IDS["days"]})
    table["sku"] = IDS["repeated text"]
    assert id_features(Table(table)).tolist() == [True, False, False, False, False]


@pytest.mark.parametrize("detector", [None, HEAVY], ids=["no detector", "detector"])
def test_no_kind_of_id_is_saved_though_rows_are_repeated(detector, tmp_path):
    ids = pd.DataFrame(dict(enumerate(IDS.values()))).add_prefix("x")
    # One column follows from an id and one drifts with another, which must not keep those in.
    train = parcels(ROWS).join(ids).assign(age=20 + IDS["repeated"] % 61, wear=np.arange(ROWS) // 9 + SPARSE % 5)
    train = pd.concat([train, train.head(30)], ignore_index=True)
    explainer, path = IARC(detector).fit(train), tmp_path / "saved.iarc"
    loaded = reloaded(explainer, path)
    assert loaded.table_.left_out == list(ids)
    stored, numbers = b"".join(members(path).values()), ids.select_dtypes("number").stack().dropna().astype("int64")
    forms = [form for k in numbers[::7] for form in (np.int64(k).tobytes(), np.float64(k).tobytes())]
    assert not [form for form in [*forms, b"C-", b"@example"] if form in stored]
    (assert_same if detector else assert_same_but_for_keys)(explainer, loaded, flagged(train))


def test_an_id_in_a_stated_law_is_kept(tmp_path):
    train = parcels(ROWS).assign(x=SPARSE, next=SPARSE + 1)
    explainer = IARC(HEAVY, CausalModel(formulas={"next": "x + 1"})).fit(train)
    assert reloaded(explainer, tmp_path / "saved.iarc").table_.left_out == []
