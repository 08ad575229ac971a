"""What earlier releases saved opens with all that it held, and works. Its answers may be better than theirs."""

from pathlib import Path

import pandas as pd
import pytest

from iarc_plugin import IARC, PaperIARC
from iarc_plugin.timeseries import WindowRepair
from tests.formats import cases

RELEASE = Path(__file__).parent / "release-d7f07c3"
EITHER_PANDAS = pytest.mark.parametrize("pandas", ["pandas-2", "pandas-3"])


def assert_holds(loaded, train, left_out):
    """Every column is there in its place, with all its cells unless it was left out."""
    stored = loaded.table_.sample.as_trained()
    assert list(stored) == list(train) and loaded.table_.left_out == left_out
    pd.testing.assert_frame_equal(
        stored.drop(columns=left_out), train.drop(columns=left_out), check_dtype=False, check_categorical=False
    )


@pytest.mark.parametrize("folder", [RELEASE.with_name("version-2"), RELEASE], ids=lambda path: path.name)
@EITHER_PANDAS
def test_an_explainer_with_a_detector(folder, pandas):
    loaded, fresh = IARC.load(folder / f"{pandas}.iarc", cases.ORDER_DETECTOR), cases.table_explainer()
    assert loaded.get_params() == fresh.get_params() and loaded.causal_model_ == fresh.causal_model_
    assert_holds(loaded, cases.with_orders(cases.BOARDS), ["tag", "customer"])
    result = loaded.explain(rows := cases.with_orders(cases.ASKED), n=2)
    answers = result.counterfactuals
    assert result.status["status"].tolist() == ["found", "already_normal", "not_found"]
    assert (cases.ORDER_DETECTOR.score(answers) <= 26).all() and answers.eval("area == width * height").all()
    assert answers[["height", "tag", "customer"]].eq(rows.loc["wide", ["height", "tag", "customer"]]).all(axis=None)


@EITHER_PANDAS
def test_an_explainer_without_a_detector(pandas):
    loaded, sales = IARC.load(RELEASE / f"no-detector-{pandas}.iarc"), cases.sales()
    assert (loaded.detector, loaded.random_state) == (None, 5)
    assert_holds(loaded, sales, ["receipt", "buyer", "day", "due"])
    rows = sales.head(20).copy()
    rows.loc[4, "total"] *= 10
    result = loaded.explain(rows)
    assert result.status.query("verdict == 'fault'").index.tolist() == [4]
    pd.testing.assert_series_equal(result.counterfactuals.loc[4, 0], sales.loc[4], check_names=False)


def test_saving_a_released_file_again_drops_the_ids_that_it_held(tmp_path):
    IARC.load(RELEASE / "no-detector-pandas-2.iarc").save(tmp_path / "again.iarc")
    assert {"receipt", "card", "buyer"} <= set(IARC.load(tmp_path / "again.iarc").table_.left_out)


def test_an_explainer_of_another_method():
    loaded = PaperIARC.load(RELEASE / "paper.iarc", cases.BOARD_DETECTOR)
    assert (loaded.alpha, loaded.causal_model) == (0.2, cases.BOARD_LAWS)
    assert_holds(loaded, cases.BOARDS, ["tag"])
    assert cases.BOARD_DETECTOR.score(loaded.explain(cases.ASKED[:1]).counterfactuals).item() <= 26


def test_a_taught_explainer_and_a_file_of_decisions():
    folder, rows = RELEASE.with_name("version-3"), cases.slipped_sales()
    result = IARC.load(folder / "taught.iarc").explain(rows)
    assert result.status["verdict"].tolist() == ["rare", "rare"]
    assert result.apply(rows, folder / "decisions.csv")["total"].tolist() == [rows["total"][0], 12.5]


def test_an_explainer_of_logs():
    loaded = WindowRepair.load(RELEASE.with_name("version-3") / "window-repair.iarc")
    assert (loaded.max_lag, loaded.false_alarms, loaded.machine_) == (4, 1e-5, "pump")
    assert loaded.incidents(cases.pumps()[480:]).faults[["pump", "start"]].to_numpy().tolist() == [["b", 551]]
