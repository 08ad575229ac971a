import json

import numpy as np
import pandas as pd
import pytest

from iarc_plugin import CausalModel, Detector
from iarc_plugin.timeseries import WindowRepair

LAWS = CausalModel([("current", "heat", 1)], formulas={"power": "voltage * current"})


def plant(steps, seed, surge=0):
    random = np.random.default_rng(seed)
    voltage, current = random.normal(230, 2, steps).round(1), random.normal(10, 0.5, steps).round(2)
    current[6:9] += surge
    heat = (40 + 3 * current + random.uniform(-0.3, 0.3, steps)).round(1)
    columns = {"voltage": voltage, "current": current, "power": (voltage * current).round(3), "heat": heat}
    times = pd.date_range("2024-05-01", periods=steps, freq="s")
    return pd.DataFrame(columns | {"visits": random.integers(0, 50, steps)}, times)


def power_alarm(x):
    return abs(x[..., 2] - 2300) / 120


TRAIN, SURGE = plant(600, 0), plant(16, 1, surge=6)


@pytest.fixture(scope="module")
def explainer():
    return WindowRepair(power_alarm, 3, LAWS).fit(TRAIN)


def test_blames_the_cause_and_lets_its_effects_follow(explainer):
    result = explainer.explain(SURGE)
    repaired, changes = result.window(), result.changes
    assert power_alarm(repaired.to_numpy()).max() <= 3
    assert set(changes["time"]) == set(SURGE.index[6:9])
    kinds = set(zip(changes["feature"], changes["kind"], strict=True))
    assert kinds == {("current", "action"), ("power", "consequence"), ("heat", "consequence")}
    np.testing.assert_allclose(repaired["power"], repaired["voltage"] * repaired["current"], atol=1e-3)
    assert (repaired["heat"] - 40 - 3 * repaired["current"]).abs().max() < 0.4
    np.testing.assert_array_equal(result.blamed[0], repaired != SURGE)
    np.testing.assert_array_equal(result.blamed, result.saliency > 0)
    assert result.sensors.iloc[0].idxmax() == "current"
    assert repaired["current"].between(TRAIN["current"].min(), TRAIN["current"].max()).all()
    assert repaired["current"].equals(repaired["current"].round(2))


def test_an_effect_follows_its_cause_even_within_the_band_of_its_law():
    def noisy(steps, seed, surge=0):
        random = np.random.default_rng(seed)
        current = random.normal(10, 0.1, steps) + surge * (np.arange(steps) // 4 == 2)
        return pd.DataFrame({"current": current, "heat": 8 * current + random.normal(0, 3, steps)})

    window, laws = noisy(16, 3, surge=0.6), CausalModel([("current", "heat", 1)])
    result = WindowRepair(lambda x: abs(x[..., 0] - 10), 0.4, laws).fit(noisy(2000, 0)).explain(window)
    moves = (result.window() - window)[8:12]
    np.testing.assert_allclose(moves["heat"], 8 * moves["current"], rtol=0.2)
    assert (moves["current"] < -0.4).all()


def test_a_function_that_needs_tensors_or_arrays_gets_them():
    pytest.importorskip("torch")
    for detector in (lambda x: (x[..., 2] - 2300).abs() / 120, lambda x: np.abs(x[..., 2] - 2300).astype(float) / 120):
        assert WindowRepair(detector, 3, LAWS).fit(TRAIN).explain(SURGE).status["status"].item() == "found"


def test_a_broken_sensor_is_repaired_alone(explainer):
    window = plant(16, 1)
    window.iloc[4, 2] = 0
    assert explainer.explain(window).changes[["feature", "kind"]].to_numpy().tolist() == [["power", "repair"]]


def test_an_oddity_that_the_detector_ignores_is_not_blamed(explainer):
    assert not explainer.explain(SURGE.assign(visits=5000)).blamed[0, :, 4].any()


def test_statuses_lengths_and_company(explainer):
    normal = plant(16, 2)
    result = explainer.explain({"fine": normal, "long": SURGE, "short": SURGE[:10]})
    assert result.status["status"].tolist() == ["already_normal", "found", "found"]
    np.testing.assert_array_equal(result.window("fine"), normal)
    np.testing.assert_array_equal(result.window("long"), explainer.explain(SURGE[SURGE.columns[::-1]]).window())
    assert len(json.loads(result.to_json())["repaired"][2]) == 10


@pytest.mark.parametrize("seed", range(4))
def test_random_faults_with_learned_laws_in_float32(seed):
    centre, spread = (part.to_numpy("float32") for part in (TRAIN.mean(), TRAIN.std()))

    def detector(x):
        return (((x - centre) / spread) ** 2).mean((1, 2))

    random = np.random.default_rng(seed)
    window = plant(16, 10 + seed).to_numpy(dtype="float32", copy=True)
    start, feature = random.integers(12), random.integers(5)
    window[start : start + 4, feature] += 15 * float(spread[feature])
    result = WindowRepair(detector, 2).fit(TRAIN.astype("float32")).explain(window)
    assert result.repaired.dtype == np.float32 and detector(result.repaired) <= 2
    assert result.sensors.iloc[0].argmax() == feature
    np.testing.assert_array_equal(result.blamed[0], result.repaired[0] != window)
    assert result.laws.mechanisms
    for law in result.laws.mechanisms:
        touched = result.repaired[0, result.blamed[0][:, [law.effect, *law.causes]].any(1)].astype(float)
        assert not law.breach(touched[:, law.effect], law.expect(touched)).any()


def test_black_box_detector():
    detector = Detector(score=lambda windows: np.round(power_alarm(windows).max(axis=1)), threshold=3)
    result = WindowRepair(detector, causal_model=LAWS).fit(TRAIN).explain(SURGE.assign(visits=5000))
    assert detector.score(result.repaired) <= 3
    assert set(result.changes["feature"]) == {"current", "power", "heat"}


def test_no_repair_is_reported_with_its_cause():
    result = WindowRepair(power_alarm, 3, LAWS, immutable=["current"]).fit(TRAIN).explain(SURGE)
    assert result.status["status"].item() == "not_found" and "['current'] stay fixed" in repr(result)
    assert np.isnan(result.repaired).all() and result.changes.empty
    result.plot().canvas.draw()


def test_page(explainer, tmp_path):
    explainer.explain(SURGE).to_html(tmp_path / "page.html")
    assert "consequence" in (tmp_path / "page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("run", "message"),
    [
        (lambda: WindowRepair(power_alarm).fit(TRAIN), "threshold"),
        (lambda: WindowRepair(power_alarm, 3).explain(SURGE), "not fitted"),
        (lambda: WindowRepair(power_alarm, -1, LAWS).fit(TRAIN).explain(SURGE), "accepts no training window"),
        (lambda: WindowRepair(power_alarm, 3, LAWS).fit(TRAIN[:12]).explain(SURGE), "no training series is that long"),
        (lambda: WindowRepair(power_alarm, 3, immutable=["curent"]).fit(TRAIN), "curent"),
    ],
)
def test_clear_errors(run, message):
    with pytest.raises(ValueError, match=message):
        run()


def test_a_reconstruction_is_not_taken_for_a_score():
    with pytest.raises(ValueError, match="one score a window or a step"):
        WindowRepair(lambda x: 0.9 * x, 2500, LAWS).fit(TRAIN).explain(SURGE)
