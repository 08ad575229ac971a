"""A saved check with no detector keeps the dates that it checks, and its voting keys only as hashes."""

import numpy as np
import pandas as pd
import pytest

from iarc_plugin import IARC
from tests.formats.cases import sales
from tests.formats.test_released_files import RELEASE
from tests.formats.test_saving import assert_same, members, reloaded
from tests.review.shop import orders


@pytest.mark.parametrize(
    "form",
    [lambda days: days, lambda days: days.dt.strftime("%d.%m.%Y"), lambda days: days.dt.strftime("%Y%m%d").astype(int)],
    ids=["dates", "text", "numbers"],
)
def test_checked_dates_are_saved_and_others_are_not(form, tmp_path):
    train, path = orders().assign(born=pd.date_range("1961-05-17", periods=600).astype(str)), tmp_path / "saved.iarc"
    days = pd.to_datetime(train["day"])
    train["day"], rows = form(days), train.head(9).copy()
    rows["day"] = form(days.head(9).mask(rows.index == 4, days[4] - pd.DateOffset(years=100)))
    explainer = IARC().fit(train, ignore=["born"])
    loaded = reloaded(reloaded(explainer, path), path)
    assert loaded.roles_["day"] == "date" and loaded.table_.left_out == ["order", "born"]
    assert b"1961-" not in b"".join(members(path).values())
    assert_same(explainer, loaded, rows)
    pd.testing.assert_frame_equal(loaded.explain(rows).apply(rows), train.head(9))


def test_a_hashed_key_still_votes_and_is_in_no_lesson(tmp_path):
    random, path = np.random.default_rng(0), tmp_path / "saved.iarc"
    customer, towns = random.integers(60, size=600), np.array(["Aarau", "Basel", "Chur", "Davos", "Genf"])
    train = orders().assign(customer=[f"secret-{70_001 + 13 * k}" for k in customer], town=towns[customer % 5])
    rows = train.head(9).copy()
    rows.loc[4, "town"], rows.loc[8, "customer"] = towns[(customer[4] + 1) % 5], "secret-new"
    explainer = IARC().fit(train).teach(rows[7:], ["real", "dismiss"])
    loaded = reloaded(reloaded(explainer, path), path)
    assert b"secret" not in b"".join(members(path).values()) and np.isnan(loaded._lessons.written).any(axis=1).all()
    for each in (explainer, loaded):
        changes = each.explain(rows[:7]).changes
        assert changes[["row", "feature", "after"]].to_numpy().tolist() == [[4, "town", train.loc[4, "town"]]]
    assert any("'customer' was not checked" in note for note in loaded.explain(rows).notes)


def test_dates_that_a_version_1_file_left_out_stay_unchecked_with_a_note():
    result = IARC.load(RELEASE / "no-detector-pandas-3.iarc").explain(sales().head(20))
    assert "'day' was not checked, as the saved explainer holds only stand-ins for it" in result.notes
    assert "fault" not in result.status["verdict"].tolist()
