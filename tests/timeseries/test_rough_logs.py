"""Incidents in logs that the model of normal series does not quite describe, and beside false alarms."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.timeseries.detectors import fit_detector, scores_of
from benchmarks.timeseries.plants import Fault, Plant
from iarc_plugin import CausalModel, Detector
from iarc_plugin.timeseries import WindowRepair

WINDOW = 30


def noise(steps, *names, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(0, 1, (steps, len(names))).round(2), columns=names)


def fitted(train, detector=None):
    return WindowRepair(detector, causal_model=CausalModel([])).fit(train)


def sensors(found):
    return found.faults["sensor"].tolist()


def test_links_that_saturate_all_down_a_chain_are_followed_back_as_far_as_they_went():
    def chain(push):
        log = noise(2400, "valve", "flow", "level") * [1, 0.3, 0.3]
        log.loc[2200:2259, "valve"] += push
        log["flow"] += 6 * np.tanh(log["valve"].shift(3, fill_value=0) / 6)
        log["level"] += 6 * np.tanh(log["flow"].shift(5, fill_value=0) / 6)
        return log

    clean, log = chain(0), chain(12)
    found = fitted(log[:2000]).incidents(log[2000:])
    assert sensors(found) == ["valve"]
    assert ((found.expected - clean).abs().sum() < 0.2 * (log - clean).abs().sum()).all()


@pytest.mark.parametrize("seed", [60, 80])
def test_a_follower_that_remembers_a_cycle_does_not_drive_its_cause(seed):
    plant = Plant(seed, rough=True)
    name = {sensor: f"s{column}" for column, sensor in enumerate(plant.columns)}
    learned = fitted(plant.log(5000, seed + 1)).lags_[["cause", "effect"]].itertuples(index=False, name=None)
    assert set(learned) == {(name[cause], name[effect]) for cause, effect, _, _ in plant.links}


def test_a_forecasters_false_alarm_costs_a_cell_or_two():
    plant = Plant(10)
    train, log = plant.log(4000, 1), plant.log(2000, 2)
    detector = fit_detector("forecaster", train, WINDOW)
    found = fitted(train, detector).incidents(log, WINDOW)
    alarms = (found.scores["score"] > found.threshold).sum()
    assert alarms > 5 and found.faults.empty and len(found.changes) < 3 * alarms
    assert scores_of(detector.score, found.expected, WINDOW).max() <= detector.threshold


def marking(value):
    """A detector that rejects one value of the first sensor, and sees nothing else."""
    return Detector(lambda x: (x[..., 0] == value).any(axis=1) + 0.1 * np.abs(x[:, 0, 0]), 0.9)


def test_a_stuck_sensor_is_named_even_if_the_alarm_is_by_chance():
    log = noise(1500, "flow", "heat")
    log.loc[1200:1259, "heat"], log.loc[1230, "flow"] = 0.5, 0.125
    found = fitted(log[:1000], marking(0.125)).incidents(log[1000:], WINDOW)
    assert found.faults.drop(columns="incident").to_numpy().tolist() == [["heat", 1200, 1259, "stuck"]]


def test_a_brief_alarm_does_not_undo_hours_of_wandering():
    log = noise(3000, "flow", "heat")
    log.loc[1500:, "heat"] += 2
    log.loc[1520, "flow"] = 0.125
    found = fitted(log[:1000], marking(0.125)).incidents(log[1000:], WINDOW)
    assert found.changes[["time", "sensor"]].to_numpy().tolist() == [[1520, "flow"]]


def test_a_fault_does_not_reach_across_a_lull_to_a_later_burst():
    log = noise(1500, "flow", "heat")
    log.loc[1200:1202, "flow"] += [40, -50, 45]
    log.loc[1260:1262, "flow"] += [-30, 35, -40]
    found = fitted(log[:1000]).incidents(log[1000:], 10)
    assert found.faults[["start", "end"]].to_numpy().tolist() == [[1200, 1202], [1260, 1262]]
    assert len(found.changes) == 6


def test_an_event_in_a_permanent_alarm_gets_its_own_incident_even_below_an_earlier_peak():
    log = noise(2000, "drifted", "first", "second")
    log.loc[1200:, "drifted"] += 8
    log.loc[1500, "first"], log.loc[1570, "second"] = 25, 14
    detector = Detector(lambda x: np.square(x).mean(axis=(1, 2)), 5)
    found = fitted(log[:1000], detector).incidents(log[1000:], WINDOW)
    causes = [found.table.query("start <= @step <= end")["cause"].item() for step in (1300, 1500, 1570, 1900)]
    assert causes == ["drifted", "first", "second", "drifted"]


def test_a_lone_window_blames_what_is_sudden_before_what_has_drifted():
    train = noise(1000, "drifted", "spiking", "sound")
    window = train[:WINDOW].add([12, 0, 0])
    window.loc[10, "spiking"] = 10
    result = fitted(train, Detector(lambda x: np.abs(x).max(axis=(1, 2)), 5)).explain(window)
    assert result.sensors.iloc[0].sort_values(ascending=False).index.tolist() == ["spiking", "drifted", "sound"]
    assert "sound" not in repr(result)


def test_a_lone_window_puts_no_ignored_oddity_first():
    train = noise(1000, "watched", "ignored")
    window = train[:WINDOW].copy()
    window.loc[10] = [7, 50]
    result = fitted(train, Detector(lambda x: np.abs(x[..., 0]), 5)).explain(window)
    assert result.sensors.iloc[0].idxmax() == "watched"


@pytest.mark.parametrize(("sensor", "seed"), [("flow", 6), ("flow", 19), ("valve", 1), ("valve", 2), ("valve", 3)])
def test_lost_rows_neither_hide_a_wrong_reading_nor_put_it_on_another_sensor(sensor, seed):
    random = np.random.default_rng(seed)
    log = pd.DataFrame({"valve": random.normal(50, 2, 3000)}, pd.date_range("2024-05-01", periods=3000, freq="min"))
    log["flow"] = 3 * log["valve"].shift(4, fill_value=50) + random.normal(0, 0.5, 3000)
    log.loc[log.index[2500:2560], sensor] += {"flow": 8, "valve": 12}[sensor]
    found = fitted(log[:2000]).incidents(log[2000:][random.random(1000) > 0.25])
    assert sensors(found) == [sensor] and set(found.changes["sensor"]) == {sensor}


def test_followers_are_not_at_fault_for_an_outage_in_the_midst_of_a_spreading_fault():
    plant = Plant(0)
    train, log = plant.log(4000, 1), plant.log(700, 2, [Fault("spreading shift", 4, 300, 380, 8)])
    found = fitted(train, fit_detector("PCA", train, WINDOW)).incidents(log.drop(log.index[340:360]), WINDOW)
    assert sensors(found) == ["s4"]


def timed(steps, *names):
    return noise(steps, *names).set_axis(pd.date_range("2024-03-01 20:00", periods=steps, freq="5min"))


@pytest.mark.parametrize("spelling", ["%Y-%m-%d %H:%M:%S", "%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M"])
def test_timestamps_as_text_show_the_lost_rows_too(spelling):
    log = timed(3000, "valve", "flow")
    log["flow"] = (0.1 * log["flow"] + log["valve"].shift(4, fill_value=0)).round(2)
    log.iloc[2500:2540, 0] += 9
    train, log = log[:2000], log[2000:].drop(log.index[2100::150])
    as_times = fitted(train).incidents(log)
    as_text = fitted(train).incidents(log.set_axis(log.index.strftime(spelling)))
    assert sensors(as_text) == ["valve"] and as_text.steps.equals(as_times.steps)
    assert as_text.table["start"].item() == as_times.table["start"].item().strftime(spelling)


def test_a_stuck_reading_starts_before_a_missing_one():
    log = noise(2500, "a", "b")
    log.loc[2200:2279, "a"] = 0.7
    log.loc[2204, "a"] = np.nan
    assert fitted(log[:2000]).incidents(log[2000:]).faults.query("kind == 'stuck'")["start"].tolist() == [2200]


def test_a_blip_beside_a_dead_sensor_is_no_cause():
    log = noise(3000, "a", "b")
    log.loc[2000:, "a"], log.loc[2600, "b"] = np.nan, 7.0
    detector = Detector(score=lambda windows: np.abs(windows).max(axis=(1, 2)), threshold=10)
    assert fitted(log[:2000], detector).incidents(log[2000:], WINDOW).table["cause"].tolist() == ["a"]


def test_a_blip_during_a_long_drift_does_not_part_it():
    log = noise(3000, "a", "b")
    log.loc[2300:2599, "a"] += np.linspace(0, 150, 300).round(2)
    log.loc[2500, "b"] = 7.0
    detector = Detector(score=lambda windows: np.abs(windows[..., 0].mean(axis=1)), threshold=1.5)
    assert fitted(log[:2000], detector).incidents(log[2000:], WINDOW).table["cause"].tolist() == ["a"]


def test_noise_that_the_detector_accepts_is_no_fault_at_a_chance_alarm():
    log = noise(2000, "flow", "heat")
    log.loc[1000:, "heat"] *= 4
    log.loc[1500, "flow"] = 0.125
    assert fitted(log[:1000], marking(0.125)).incidents(log[1000:], WINDOW).faults.empty


def test_a_fault_that_gets_worse_is_still_one_incident():
    log = noise(1600, "flow", "heat")
    log.loc[1200:, "flow"] += 15
    log.loc[1400:, "flow"] += 25
    assert fitted(log[:1000]).incidents(log[1000:]).table["start"].tolist() == [1200]


def test_sensors_that_move_together_as_usual_are_not_the_cause():
    log = noise(1400, "valve", "a", "b", "c", "d")
    log.loc[1200:1259, ["valve", "a"]] += [8, 11]
    log[["b", "c", "d"]] = (0.2 * log[["b", "c", "d"]]).add(log["a"], axis=0)
    assert fitted(log[:1000]).incidents(log[1000:]).table["cause"].tolist() == ["valve"]


def test_a_slight_earlier_shift_does_not_date_an_upset():
    log = noise(1400, "slight", "a", "b", "c")
    log.loc[1185:1299, "slight"] += 0.5
    log.loc[1200:1299] += [1.5, 20, 12, 12]
    log.loc[1188:1199, "slight"] += 0.7
    found = fitted(log[:1000]).incidents(log[1000:])
    assert "slight" in sensors(found) and found.table["start"].item() >= 1195


def test_a_brief_push_lasts_while_the_sensor_remembers_it():
    pushes = noise(3600, "heat")
    pushes.loc[3200, "heat"] += 200
    log = pushes.ewm(alpha=0.01, adjust=False).mean()
    fault = fitted(log[:3000]).incidents(log[3000:], 10).faults.iloc[0]
    assert fault["start"] == 3200 and fault["end"] > 3230
