"""A log is read as it was meant, however its rows and timestamps are written."""

import numpy as np
import pandas as pd
import pytest

from iarc_plugin import CausalModel
from iarc_plugin.timeseries import WindowRepair, stamps


def valve_and_flow(start="2024-05-01", pace="min", zone=None):
    random = np.random.default_rng(1)
    plant = pd.DataFrame({"valve": random.normal(50, 2, 3000)}, pd.date_range(start, periods=3000, freq=pace, tz=zone))
    plant.iloc[2300:2390, 0] += 15
    plant["flow"] = 3 * plant["valve"].shift(4, fill_value=50) + random.normal(0, 1, 3000)
    plant.iloc[2700:2702, 1] = 0
    return plant.round(1)[:2000].copy(), plant.round(1)[2000:].copy()


def explained(train, log):
    return WindowRepair(causal_model=CausalModel([])).fit(train).incidents(log)


PLAIN = explained(*valve_and_flow())
FORMS = {
    "newest first": lambda log: log[::-1],
    "as text": lambda log: log.set_axis(log.index.strftime("%d.%m.%Y %H:%M"))[::-1],
    "in a column of text": lambda log: log.assign(at=log.index.strftime("%m/%d/%Y %H:%M"))[::-1].reset_index(drop=True),
    "shuffled": lambda log: log.sample(frac=1, random_state=0),
}


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_the_order_of_the_rows_does_not_matter(form):
    found = explained(*map(form, valve_and_flow()))
    assert found.table["cause"].tolist() == ["valve", "flow"] and found.steps.equals(PLAIN.steps)
    pd.testing.assert_frame_equal(found.expected, form(PLAIN.expected))


@pytest.mark.parametrize("way", [1, -1])
@pytest.mark.parametrize("start", ["2024-10-25 12:00", "2024-10-26 12:00", "2024-03-29 11:00"])
def test_local_time_may_cross_a_clock_change(start, way):
    found = explained(*(part.tz_localize(None)[::way] for part in valve_and_flow(start, zone="Europe/Berlin")))
    assert found.steps.equals(PLAIN.steps) and np.array_equal(found.expected[::way], PLAIN.expected)


@pytest.mark.parametrize("zone", ["America/New_York", "Europe/London", "Australia/Sydney"])
@pytest.mark.parametrize("pace", ["5min", "30min", "h"])
def test_a_year_of_local_time_passes_evenly(zone, pace):
    times = pd.date_range("2023-01-01", "2024-01-01", freq=pace, tz=zone)
    for written in (times.tz_localize(None), times.tz_localize(None).sort_values()):
        assert set(np.diff(np.sort(stamps.elapsed(written)))) == {(times[1] - times[0]).total_seconds()}


def test_text_with_two_offsets_is_read_by_them():
    times = pd.date_range("2024-10-26", periods=100, freq="30min", tz="Europe/Berlin")
    assert set(np.diff(stamps.elapsed(times.astype(str)))) == {1800}


@pytest.mark.parametrize("placeholder", [-9999, 0, 6553.5, 3.4e38])
def test_placeholders_in_training_hide_no_fault(placeholder):
    train, log = valve_and_flow()
    train.iloc[[100, 900, 901, 1500], 1] = placeholder
    assert explained(train, log).steps.equals(PLAIN.steps)


def test_a_window_that_runs_backwards_and_a_row_without_a_time_are_named():
    train, log = valve_and_flow()
    fitted = WindowRepair(causal_model=CausalModel([])).fit(train)
    with pytest.raises(ValueError, match="earliest row first"):
        fitted.explain(FORMS["as text"](log[:30]))
    with pytest.raises(ValueError, match="Row 5 has no timestamp"):
        fitted.incidents(log.set_axis(log.index.where(np.arange(len(log)) != 5)))
