import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from benchmarks.timeseries.detectors import fit_detector, scores_of
from benchmarks.timeseries.plants import Fault, Plant
from iarc_plugin import CausalModel, Constraints, Detector, methods
from iarc_plugin.timeseries import WindowRepair

pytestmark = pytest.mark.xdist_group("incidents")

WINDOW, STEPS = 30, 700
PLANT = Plant(3)
TRAIN, CLEAN = PLANT.log(4000, 1), PLANT.log(STEPS, 2)
ROOT = PLANT.columns.tolist().index(0)
NAME = CLEAN.columns[ROOT]
SHIFT, SPREADING = Fault("shift", ROOT, 300, 390, 6), Fault("spreading shift", ROOT, 300, 390, 6)


def strict(name):
    """A detector that is quiet on the clean log, so that every alarm in a test is due to what the test planted."""
    score = fit_detector(name, TRAIN, WINDOW).score
    return Detector(score, 1.1 * max(scores_of(score, log, WINDOW).max() for log in (TRAIN, CLEAN)))


PCA, FORECASTER = strict("PCA"), strict("forecaster")
FITTED = WindowRepair(PCA).fit(TRAIN)


def explainer(**arguments):
    """The fitted explainer under other arguments, none of which needs another fit."""
    other = clone(FITTED).set_params(**arguments)
    vars(other).update({name: value for name, value in vars(FITTED).items() if name not in other.get_params()})
    return other


def spoilt(*faults):
    return PLANT.log(STEPS, 2, faults)


def error_left(found, log):
    return ((found.expected - CLEAN) / TRAIN.std()).abs().sum().sum() / ((log - CLEAN) / TRAIN.std()).abs().sum().sum()


def changed(found, log):
    return log.columns[(found.expected != log).any()].tolist()


@pytest.mark.parametrize("detector", [PCA, FORECASTER, None], ids=["PCA", "forecaster", "none"])
@pytest.mark.parametrize(
    "fault", [Fault("spike", ROOT, 300, 302, -12), SHIFT, Fault("drift", ROOT, 300, 390, 9)], ids=lambda f: f.kind
)
def test_one_fault_is_one_incident_in_one_sensor(detector, fault):
    log = spoilt(fault)
    found = explainer(detector=detector).incidents(log, WINDOW)
    assert found.table[["status", "verdict", "cause"]].to_numpy().tolist() == [["found", "fault", NAME]]
    assert found.faults[["sensor", "kind"]].to_numpy().tolist() == [[NAME, fault.kind]]
    assert abs(found.steps.at[0, "start"] - fault.start) <= (15 if fault.kind == "drift" else 0)
    assert found.table.at[0, "end"] == found.faults.at[0, "end"] == log.index[fault.stop - 1]
    assert changed(found, log) == [NAME] and error_left(found, log) < 0.15
    assert found.blame.loc[0].idxmax() == NAME and found.table.at[0, "severity"] > 1
    if detector:
        assert scores_of(detector.score, found.expected, WINDOW).max() <= detector.threshold


def test_a_stuck_sensor_gets_values_that_its_effects_bear_out():
    log = spoilt(Fault("stuck", ROOT, 300, 390, 0))
    found = explainer(detector=None).incidents(log)
    assert found.faults[["sensor", "kind"]].to_numpy().tolist() == [[NAME, "stuck"]]
    assert f"{NAME} was stuck at" in found.table.at[0, "why"] and error_left(found, log) < 0.7
    truth, low, high = (frame[NAME].iloc[301:390] for frame in (CLEAN, found.low, found.high))
    assert truth.between(low, high).mean() > 0.9 and (high - low).max() < 4.1 * TRAIN[NAME].std()


@pytest.mark.parametrize("kind", ["spreading shift", "spreading push"])
def test_a_spreading_fault_has_one_root_and_its_followers_follow_it_back(kind):
    log = spoilt(Fault(kind, ROOT, 300, 390, 6))
    found = FITTED.incidents(log, WINDOW)
    assert found.faults["sensor"].tolist() == [NAME] == found.blame.idxmax(axis=1).tolist()
    assert set(changed(found, log)) <= set(log.columns[(log != CLEAN).any()]) and len(changed(found, log)) > 2
    assert error_left(found, log) < 0.15 and "followed" in found.table.at[0, "why"]


def test_a_follower_whose_link_saturates_is_not_at_fault():
    random = np.random.default_rng(0)
    log = pd.DataFrame({"valve": random.normal(0, 1, 2400)})
    log.loc[2200:2259, "valve"] += 5
    log["flow"] = 6 * np.tanh(log["valve"].shift(3, fill_value=0) / 6) + random.normal(0, 0.3, 2400)
    found = WindowRepair(causal_model=CausalModel([])).fit(log[:2000]).incidents(log[2000:])
    assert found.faults["sensor"].tolist() == ["valve"] and abs(found.expected["flow"].loc[2203:2262].mean()) < 1


def test_lags_are_learned_or_stated():
    name = {sensor: CLEAN.columns[column] for column, sensor in enumerate(PLANT.columns)}
    true = {(name[cause], name[effect], lag) for cause, effect, lag, _ in PLANT.links}
    assert set(FITTED.lags_[["cause", "effect", "lag"]].itertuples(index=False, name=None)) == true
    cause, effect, lag = min(true)
    for arguments in ({"lags": {(cause, effect): lag}, "max_lag": 1}, {"causal_model": CausalModel([(cause, effect)])}):
        fitted = WindowRepair(**{"causal_model": CausalModel([])} | arguments).fit(TRAIN)
        assert fitted.lags_.query("not learned")[["cause", "effect", "lag"]].to_numpy().tolist() == [
            [cause, effect, lag]
        ]
        assert not fitted.laws_.mechanisms


def test_a_fault_may_outlast_every_window_and_the_log():
    clean, log = (PLANT.log(2500, 2, faults) for faults in ([], [Fault("shift", ROOT, 300, 2500, 7)]))
    for detector in (PCA, FORECASTER):
        found = explainer(detector=detector).incidents(log, WINDOW)
        assert found.steps.to_numpy().tolist() == [[300, 2499]] and "to the end of the log" in found.table.at[0, "why"]
        assert (found.expected - clean)[NAME].abs().mean() < 0.15 * 7 * TRAIN[NAME].std()


def test_an_old_trouble_does_not_hide_a_new_one():
    other = (ROOT + 1) % 8
    found = FITTED.incidents(spoilt(Fault("shift", ROOT, 100, 690, 6), Fault("spike", other, 400, 403, 25)), WINDOW)
    assert found.table["cause"].tolist() == [NAME, CLEAN.columns[other], NAME]
    assert found.steps.at[1, "start"] == 400 and "still too high" in found.table.at[2, "why"]


def test_a_sensor_is_judged_by_its_recent_level():
    other = (ROOT + 1) % 8
    drifted = spoilt(Fault("shift", other, 0, STEPS, 2.5), Fault("spike", ROOT, 400, 403, 12))
    found = explainer(
        detector=Detector(lambda x: np.abs((x - TRAIN.mean().to_numpy()) / TRAIN.std().to_numpy()).max(axis=(1, 2)), 7)
    ).incidents(drifted, WINDOW)
    assert changed(found, drifted) == [NAME]


def test_a_quiet_log_has_no_incident():
    found = FITTED.incidents(CLEAN, WINDOW)
    assert found.table.empty and found.faults.empty and found.blame.shape == (0, 8) and found.changes.empty
    pd.testing.assert_frame_equal(found.expected, CLEAN)
    assert repr(found) == "0 incidents in 700 steps." and json.loads(found.to_json())["incidents"] == []
    found.plot().canvas.draw()


def test_a_false_alarm_blames_no_sensor_and_changes_little():
    detector = Detector(PCA.score, np.quantile(scores_of(PCA.score, CLEAN, WINDOW), 0.995))
    found = explainer(detector=detector).incidents(CLEAN, WINDOW)
    assert set(found.table["verdict"]) == {"borderline"} and found.faults.empty and found.table["cause"].isna().all()
    assert scores_of(PCA.score, found.expected, WINDOW).max() <= detector.threshold
    assert ((found.expected - CLEAN) / TRAIN.std()).abs().sum().sum() < 3 * len(found.table)


def test_a_gap_is_a_gap():
    log = CLEAN.copy()
    log.iloc[200:220, ROOT] = log.iloc[500, 1] = np.nan
    found = FITTED.incidents(log, WINDOW)
    assert found.faults.drop(columns="incident").to_numpy().tolist() == [
        [NAME, log.index[200], log.index[219], "gap"],
        [log.columns[1], log.index[500], log.index[500], "gap"],
    ]
    assert found.table.at[0, "why"] == f"{NAME} has no reading from 2024-05-01 03:20 to 03:39."
    pd.testing.assert_frame_equal(found.expected.mask(log.isna()), log)
    assert ((found.low <= CLEAN) & (found.high >= CLEAN)).sum().sum() >= 19


def test_routine_gaps_and_uneven_timestamps_change_nothing():
    def messy(log):
        random = np.random.default_rng(0)
        log = log.mask(random.random(log.shape) < 0.02)
        log.index += pd.to_timedelta(random.uniform(-10, 10, len(log)), "s")
        return log[random.random(len(log)) > 0.03]

    log = messy(spoilt(SPREADING))
    found = WindowRepair(causal_model=CausalModel([])).fit(messy(TRAIN)).incidents(log)
    assert found.faults[["sensor", "kind"]].to_numpy().tolist() == [[NAME, "shift"]]
    assert abs(found.table.at[0, "start"] - CLEAN.index[300]) < pd.Timedelta(minutes=3)
    assert found.expected.index.equals(log.index) and found.expected.notna().all().all()


@pytest.mark.parametrize("lost_in_training", [0, 0.1])
def test_lost_rows_raise_no_alarm_and_hide_no_fault(lost_in_training):
    random = np.random.default_rng(0)
    plant = pd.DataFrame({"valve": random.normal(50, 2, 3000)}, pd.date_range("2024-05-01", periods=3000, freq="min"))
    plant["flow"] = 3 * plant["valve"].shift(4, fill_value=50) + random.normal(0, 0.5, 3000)
    plant.iloc[2500:2560, 1] += 8
    train, log = plant[:2000][random.random(2000) >= lost_in_training], plant[2000:][random.random(1000) > 0.1]
    found = WindowRepair().fit(train).incidents(log)
    assert found.faults[["sensor", "kind"]].to_numpy().tolist() == [["flow", "shift"]]
    assert len(found.table) == 1 and changed(found, log) == ["flow"]


def test_a_silence_of_every_sensor_is_blamed_on_none_of_them(tmp_path):
    log = CLEAN.copy()
    log.iloc[300:320] = np.nan
    found = explainer(detector=None).incidents(log)
    assert found.table[["verdict", "cause"]].to_numpy().tolist() == [["fault", None]]
    assert "1 with a fault" in repr(found)
    found.to_html(tmp_path / "page.html")
    assert "all sensors" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_a_dead_sensor_is_told_with_its_usual_reading_and_a_plain_severity():
    log = pd.DataFrame(np.random.default_rng(0).normal(1450, 0.5, (900, 2)).round(), columns=["pump", "fan"])
    log.loc[700:739, "fan"] = 0
    text = " ".join(repr(WindowRepair().fit(log[:600]).incidents(log[600:])).split())
    assert "fan was stuck at 0 from step 700 to 739; it should have read about 1,450." in text and "e+" not in text


def test_a_lasting_step_is_one_fault_and_hides_no_later_spike():
    random = np.random.default_rng(0)
    log = pd.DataFrame({"disk": np.cumsum(random.normal(0, 0.1, 5000)), "load": random.normal(0, 1, 5000)}).round(2)
    train, log = log[:4000], log[4000:].reset_index(drop=True)
    log.loc[200:, "disk"] += 30
    log.loc[600, "load"] = 12

    def score(x):  # The step raises an alarm, and its level helps the spike to raise another.
        disk, load = x[..., 0], x[..., 1]
        return np.abs(np.diff(disk)).max(axis=1) + 9 * (disk > 15).any(axis=1) + np.abs(load).max(axis=1)

    found = WindowRepair(Detector(score, 18), causal_model=CausalModel([])).fit(train).incidents(log, 20)
    assert found.table["cause"].tolist() == ["disk", "load"] and (found.table["severity"] > 1).all()
    assert found.faults.loc[0, ["start", "kind"]].tolist() == [200, "shift"]


def test_a_window_blames_a_spike_before_a_long_slight_error():
    train = pd.DataFrame(np.random.default_rng(0).normal(0, 1, (2000, 2)).round(1), columns=["drifting", "spiking"])
    window = train[:WINDOW].add([3, 0])
    window.loc[10, "spiking"] = 15
    detector = Detector(lambda x: np.maximum(5 * np.abs(x.mean(axis=1)), np.abs(x).max(axis=1)).max(axis=1), 6)
    result = WindowRepair(detector).fit(train).explain(window)
    assert result.blamed[0].any(axis=0).all() and result.sensors.iloc[0].idxmax() == "spiking"


def test_the_jump_after_an_outage_is_no_fault():
    found = explainer(detector=Detector(lambda x: np.abs(np.diff(x[..., ROOT])), 4.4 * TRAIN[NAME].diff().std()))
    low, high = CLEAN[NAME][:300].argmin(), 400 + CLEAN[NAME][400:].argmax()
    table = found.incidents(CLEAN.drop(CLEAN.index[low + 1 : high]), WINDOW).table
    assert table["cause"].tolist() == [None] and "The log has no rows between" in table.at[0, "why"]


def test_the_log_comes_back_in_its_own_form():
    log = spoilt(SHIFT)
    plain = FITTED.incidents(log, WINDOW)
    given = log[log.columns[::-1]].rename_axis("time").reset_index().assign(site="north")
    before = given.copy()
    found = FITTED.incidents(given, WINDOW)
    pd.testing.assert_frame_equal(given, before)
    pd.testing.assert_frame_equal(found.expected, before.assign(**{NAME: plain.expected[NAME].to_numpy()}))
    assert found.table.loc[0, ["start", "start_time", "why"]].tolist() == [
        300,
        log.index[300],
        plain.table.at[0, "why"],
    ]
    pd.testing.assert_frame_equal(found.changes, plain.changes)
    single = FITTED.incidents(log.to_numpy(dtype="float32"), WINDOW)
    assert set(single.expected.dtypes) == {np.dtype("float32")} and single.table["start"].tolist() == [300]


def test_constraints_hold():
    log, level = spoilt(SHIFT), TRAIN[NAME].mean()
    found = FITTED.incidents(log, WINDOW, constraints=Constraints(ranges={NAME: (level, None)}))
    assert found.table["status"].tolist() == ["found"] and found.changes["after"].min() >= level
    for constraints in (Constraints(immutable=[NAME]), Constraints(increase_only=[NAME])):
        found = explainer(constraints=constraints).incidents(log, WINDOW)
        assert found.table[["status", "cause"]].to_numpy().tolist() == [["not_found", NAME]]
        assert "no lawful" in " ".join(repr(found).split()) and not changed(found, log)
    two = spoilt(SHIFT, Fault("shift", (ROOT + 1) % 8, 310, 380, -6))
    assert len(changed(FITTED.incidents(two, WINDOW), two)) == 2
    assert (
        "max_changes=1" in FITTED.incidents(two, WINDOW, constraints=Constraints(max_changes=1)).table.at[0, "reason"]
    )
    rule = f"{NAME} > {level + 4 * TRAIN[NAME].std()}"
    assert rule in FITTED.incidents(log, WINDOW, constraints=Constraints(rules=[rule])).table.at[0, "reason"]


def test_the_detector_has_the_last_word():
    log, marked = spoilt(SHIFT), (ROOT + 1) % 8
    log.iloc[320, marked] += 0.001

    def fussy(windows):
        """Also rejects one reading, in which the model of normal series sees nothing wrong."""
        return PCA.score(windows) + 1e3 * (windows[..., marked] == log.iloc[320, marked]).any(axis=1)

    fitted = explainer(detector=Detector(fussy, PCA.threshold))
    found = fitted.incidents(log, WINDOW)
    assert scores_of(fussy, found.expected, WINDOW).max() <= PCA.threshold
    assert (
        found.faults["sensor"].tolist() == [NAME] and f"{log.columns[marked]} had to change" in found.table.at[0, "why"]
    )
    found = fitted.incidents(log, WINDOW, constraints=Constraints(immutable=[log.columns[marked]]))
    assert found.table["status"].tolist() == ["not_found"] and not changed(found, log)


def test_switches_whole_numbers_and_formulas():
    random, steps = np.random.default_rng(0), np.arange(1500)
    clean = pd.DataFrame({"volts": random.normal(230, 2, 1500).round(1), "visits": random.poisson(20, 1500)})
    clean = clean.assign(amps=(10 + np.sin(steps / 9)).round(2), on=steps // 50 % 2 == 0, site=7.0)
    clean["watts"] = (clean["volts"] * clean["amps"]).round(1)
    log = clean[1000:].copy()
    log.loc[1100:1139, "visits"] += 40
    log.loc[1300:1302, "volts"] = -999
    found = WindowRepair(causal_model=CausalModel(formulas={"watts": "volts * amps"})).fit(clean[:1000]).incidents(log)
    assert found.faults["sensor"].tolist() == ["visits", "volts"] and found.expected["on"].equals(log["on"])
    assert found.expected.dtypes.equals(log.dtypes)
    np.testing.assert_allclose(found.expected["volts"], clean["volts"][1000:], atol=0.5)


def test_json_words_and_plots():
    found = FITTED.incidents(spoilt(SHIFT), WINDOW)
    content = json.loads(found.to_json(), parse_constant=pytest.fail)
    assert (content["format"], content["version"], content["sensors"]) == ("iarc-incidents", 1, list(CLEAN.columns))
    assert content["incidents"][0]["faults"] == [
        {"sensor": NAME, "start": "2024-05-01T05:00:00", "end": "2024-05-01T06:29:00", "kind": "shift"}
    ]
    assert content["changes"]["after"] == found.expected[NAME].iloc[300:390].tolist()
    assert found.table.at[0, "why"].startswith(f"{NAME} was too high from 2024-05-01 05:00 to 06:29: about ")
    assert repr(found).startswith("1 incident in 700 steps: 1 with a fault, 1 repaired.")
    assert [ax.get_ylabel() for ax in found.plot(0).axes] == [NAME, "score"]
    found.plot().canvas.draw()


def test_windows_use_the_same_engine():
    whole = CLEAN.iloc[100:130].copy()
    whole[NAME] += 6 * TRAIN[NAME].std()
    with_gap = spoilt(SHIFT).iloc[290:320].copy()
    with_gap.iloc[3, ROOT] = np.nan
    result = FITTED.explain([whole, with_gap])
    assert result.status["status"].tolist() == ["found", "found"] and set(result.changes["feature"]) == {NAME}
    assert result.blamed[0, :, ROOT].all() and np.flatnonzero(result.blamed[1, :, ROOT]).tolist() == [3, *range(10, 30)]


def test_a_long_window_changes_only_the_faulty_cells():
    result = explainer(detector=None).explain(spoilt(Fault("shift", ROOT, 300, 340, 6)).iloc[200:440])
    assert np.argwhere(result.blamed[0]).tolist() == [[step, ROOT] for step in range(100, 140)]


def test_a_flat_repair_is_not_taken_for_a_stuck_sensor():
    log = pd.DataFrame({"pressure": np.random.default_rng(0).normal(1000, 2, 900).round()})
    log.iloc[850:862, 0] += np.tile([40, -40], 6)
    result = WindowRepair().fit(log[:800]).explain(log[830:880])
    assert result.changes["time"].tolist() == list(range(850, 862))


def test_an_empty_window_and_another_pace_are_named():
    assert FITTED.explain(CLEAN[:WINDOW] * np.nan).status["reason"].item() == "the window is empty"
    with pytest.warns(UserWarning, match="every 600 s.*every 60 s"):
        FITTED.incidents(CLEAN[:400].set_axis(pd.date_range("2024", periods=400, freq="10min")), WINDOW)


def test_the_detector_gets_batches_of_bounded_size():
    sizes = []

    def score(windows):
        sizes.append(windows.size)
        return windows[:, 0, 0] * 0

    explainer(detector=Detector(score, 1)).incidents(pd.concat([CLEAN] * 20, ignore_index=True), WINDOW)
    assert max(sizes) <= 500_000 < sum(sizes) / 5


def test_it_is_registered_and_needs_no_torch():
    assert methods()["window-repair"].load() is WindowRepair
    code = """if True:
        import sys, numpy as np
        from iarc_plugin.timeseries import WindowRepair
        log = np.random.default_rng(0).normal(size=(600, 2))
        log[500, 1] = 9
        for explainer in WindowRepair(), WindowRepair(lambda x: np.abs(x).max(axis=(1, 2)), 5):
            assert explainer.fit(log[:400]).incidents(log, window=10).table["cause"].tolist() == [1]
            assert explainer.explain(log[495:505]).blamed.sum() == 1
        assert "torch" not in sys.modules"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize(
    ("run", "message"),
    [
        (lambda: FITTED.incidents(CLEAN), "window="),
        (lambda: FITTED.explain(CLEAN), r"incidents\(log, window="),
        (lambda: FITTED.incidents(CLEAN[:10], WINDOW), "less than one window"),
        (lambda: FITTED.incidents([CLEAN, CLEAN], WINDOW), "one series"),
        (lambda: FITTED.incidents(CLEAN.drop(columns=NAME), WINDOW), NAME),
        (lambda: explainer(detector=Detector(lambda x: x[:, 0, 0] * np.nan, 1)).incidents(CLEAN, WINDOW), "NaN"),
        (lambda: WindowRepair().fit(TRAIN.assign(dead=np.nan)), "dead.*no reading"),
        (lambda: WindowRepair(lags={("s0", "s1"): 0}).fit(TRAIN[:50]), "whole number of steps"),
        (lambda: WindowRepair(lags={("s0", "s1"): 40}).fit(TRAIN[:50]), "allow 25 at most"),
        (lambda: WindowRepair().fit(np.zeros((9, 501))), "limit is 500"),
    ],
)
def test_clear_errors(run, message):
    with pytest.raises(ValueError, match=message):
        run()
