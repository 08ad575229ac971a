"""The learned perturbation: it must count, and it must not carry the model's answer."""

import json

import numpy as np
import pytest
import torch

from benchmarks.timeseries import spikes
from iarc_plugin.timeseries import ExtremalMask


def spike_trains(count, period, repeats, noise, seed):
    """Each train has its own phase, and ends on a taller spike. Returns the series and where their spikes are."""
    random = np.random.default_rng(seed)
    peaks = random.integers(period, size=(count, 1)) + period * np.arange(repeats)
    x = random.normal(0, noise, (count, period * repeats, 2))
    x[np.arange(count)[:, None], peaks, 0] += 1
    x[np.arange(count), peaks[:, -1], 0] += random.uniform(1, 2, count)
    return x, peaks


def three_sensors(count, seed):
    random = np.random.default_rng(seed)
    wave = np.sin(np.arange(40) * random.uniform(0.1, 0.5, (count, 1)) + random.uniform(0, 7, (count, 1)))
    return 50 + 10 * wave[..., None] + random.normal(0, 0.3, (count, 40, 3))


def disagreement(x):
    return x.var(2).mean(1)


def test_only_the_last_of_the_repeated_spikes_matters():
    x, train = spikes.simulate(5), spikes.simulate(20, seed=1)
    learned, zero = (
        ExtremalMask(spikes.last_height, perturbation=kind).fit(train).explain(x) for kind in ("patterns", "zero")
    )
    assert learned.saliency[:, spikes.PEAKS[:-1]].max() < 0.1 and learned.saliency[:, spikes.PEAKS[-1]].min() > 0.9
    assert zero.saliency[:, spikes.PEAKS].min() > 0.9
    np.testing.assert_allclose(learned.replacement[:, spikes.PEAKS], 1, atol=0.1)


@pytest.mark.parametrize(("period", "repeats", "noise"), [(7, 4, 0.05), (25, 5, 0.05), (12, 20, 0.02)])
def test_spikes_of_any_period_and_phase(period, repeats, noise):
    def model(x):
        heights = x[..., 0].unflatten(1, (repeats, period)).amax(2)
        return heights[:, -1] * torch.sigmoid(10 * (heights[:, :-1] - 0.5)).prod(1)

    (train, _), (x, peaks) = (spike_trains(count, period, repeats, noise, seed=count) for count in (20, 5))
    saliency = np.take_along_axis(ExtremalMask(model).fit(train).explain(x).saliency[..., 0], peaks, axis=1)
    assert saliency[:, :-1].mean() < 0.1 and saliency[:, -1].min() > 0.9


def test_the_papers_joint_training_learns_a_replacement():
    x = np.random.default_rng(0).normal(size=(2, 8, 1)) + 3
    options = {"baseline": 0, "steps": 60, "perturbation_penalty": 0.01, "sharpness": 1}
    with pytest.warns(UserWarning, match="2 of 2"):  # Trained with the mask, a cheap network does all of its work.
        result = ExtremalMask(lambda x: x.mean((1, 2)), perturbation="bigru", **options).explain(x)
    np.testing.assert_allclose(result.replacement.mean((1, 2)), x.mean((1, 2)), rtol=0.1)


@pytest.mark.parametrize("settings", [{}, {"steps": 500, "learning_rate": 0.01}])
def test_a_rhythm_that_tells_the_class_is_no_replacement(settings):
    random = np.random.default_rng(0)
    wave = np.sin(np.arange(48) * np.pi / 4)
    x = np.resize([1, -1], 20)[:, None, None] * wave[:, None] + random.normal(0, 0.1, (20, 48, 2))

    def model(x):
        evidence = torch.as_tensor(x)[..., 0].float() @ torch.tensor(wave).float()
        return torch.stack([evidence, -evidence], dim=1)

    explainer = ExtremalMask(model, **settings).fit(x)
    result = explainer.explain(x[:4])
    assert explainer.patterns_.periods.tolist() == [8, 8] and not result.replacement.any()
    assert model(x[:4] * (result.saliency > 0.5)).argmax(1).tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize("game", ["preservation", "deletion"])
@pytest.mark.parametrize("stuck", [slice(None), slice(10, 30)], ids=["throughout", "for a while"])
@pytest.mark.parametrize(("sensors", "jitter"), [(3, 0), (3, 0.05), (2, 0)])
def test_a_stuck_sensor_is_blamed_and_not_its_peers(stuck, game, sensors, jitter):
    train, healthy = three_sensors(30, seed=0)[..., :sensors], three_sensors(6, seed=1)[..., :sensors]
    x, culprits = healthy.copy(), np.arange(6) % sensors
    x[range(6), stuck, culprits] = 50 + np.random.default_rng(0).normal(0, jitter, 40)[stuck]
    result = ExtremalMask(disagreement, game=game).fit(train).explain(x)
    totals = result.sensors.to_numpy()
    assert (totals[range(6), culprits] > 0.9 * totals.sum(axis=1)).all()
    assert np.abs(result.replacement - healthy).mean() < 0.5


def test_a_stuck_sensor_among_mixtures_of_slow_rhythms():
    random = np.random.default_rng(0)
    mixing = random.uniform(0.5, 1.5, (2, 6)) * random.choice([-1, 1], (2, 6))
    log = np.sin(np.arange(2000)[:, None] * [0.11, 0.29]) @ mixing + 20 + random.normal(0, 0.1, (2000, 6))
    off_plane = torch.tensor(np.eye(6) - np.linalg.pinv(mixing) @ mixing).float()
    x = log[:240].reshape(6, 40, 6).copy()
    x[range(6), :, range(6)] = 20
    result = ExtremalMask(lambda x: (((x - 20) @ off_plane) ** 2).mean((1, 2))).fit(log[240:]).explain(x)
    assert result.sensors.idxmax(axis=1).tolist() == list(range(6))


def test_peers_are_learned_in_spite_of_the_fault():
    x = three_sensors(6, seed=1)
    x[0, :, 1] = 50
    totals = ExtremalMask(disagreement).explain(x).sensors.loc[0]
    assert totals[1] > 0.9 * totals.sum()


def test_peers_do_not_stand_in_for_what_they_share():
    x = three_sensors(10, seed=0)
    result = ExtremalMask(lambda x: x[:, 20, 0]).fit(x).explain(x[np.abs(x[:, 20, 0] - 50) > 3])
    assert (result.saliency[:, 20, 0] > 0.9).all() and np.ptp(result.replacement, axis=1).max() == 0


def test_noise_and_random_walks_teach_nothing():
    steps = np.random.default_rng(0).normal(size=(20, 60, 2))
    patterns = ExtremalMask(disagreement).fit(np.concatenate([steps, steps[::-1].cumsum(1)], axis=2)).patterns_
    assert not patterns.periods.any() and not patterns.has_peers.any()


def test_the_result_shows_the_replacement():
    result = ExtremalMask(spikes.last_height).explain(spikes.simulate(3))
    np.testing.assert_array_equal(result.replacement_frame(1), result.replacement[1])
    np.testing.assert_array_equal(json.loads(result.to_json())["replacement"], result.replacement)
    curve = result.plot(1).axes[0].lines[1]
    assert curve.get_label() == "replacement" and curve.get_ydata()[spikes.PEAKS[-1]] == pytest.approx(1, abs=0.1)
