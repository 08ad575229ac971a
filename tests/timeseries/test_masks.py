import copy
import random
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.base import clone
from torch import nn

from iarc_plugin.timeseries import DynaMask, ExtremalMask, IntegratedGradients, Occlusion, metrics
from iarc_plugin.timeseries.masks import perturbations
from iarc_plugin.timeseries.masks.recurrent import UNITS, SeriesGRU

TRUTH = np.zeros((4, 24, 3), dtype=bool)
TRUTH[:, 8:12, 1] = True
X = (np.random.default_rng(0).normal(size=TRUTH.shape) + 4 * TRUTH).astype("float32")


def burst(x):
    return x[:, 8:12, 1].sum(1)


def finds_burst(result):
    return metrics.auprc(result.saliency, TRUTH) > 0.95


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.norm, self.gru, self.drop = nn.BatchNorm1d(3), nn.GRU(3, 4, batch_first=True), nn.Dropout(0.5)

    def forward(self, x):
        return self.drop(self.gru(self.norm(x.mT).mT)[0][:, -1])


@pytest.fixture
def recurrent():
    torch.manual_seed(0)
    return Recurrent()


@pytest.mark.parametrize("game", ["preservation", "deletion"])
@pytest.mark.parametrize("perturbation", ["patterns", "bigru", "gru", "zero", nn.Linear(3, 3)])
def test_higher_means_more_important(game, perturbation):
    result = ExtremalMask(burst, game=game, perturbation=perturbation).explain(X)
    assert finds_burst(result)
    assert result.saliency.shape == X.shape
    assert 0 <= result.saliency.min() <= result.saliency.max() <= 1


@pytest.mark.parametrize("game", ["preservation", "deletion"])
@pytest.mark.parametrize("perturbation", perturbations.FIXED)
def test_dynamask_finds_a_spike(game, perturbation):
    x = np.random.default_rng(0).normal(size=(3, 20, 2))
    x[:, 9, 1] = 6
    saliency = DynaMask(lambda x: x[:, 9, 1], perturbation=perturbation, game=game).explain(x).saliency
    assert (saliency[:, 9, 1] == saliency.max(axis=(1, 2))).all()
    assert saliency.mean() < 0.2


@pytest.mark.parametrize("method", [IntegratedGradients, Occlusion])
def test_captum_baselines_give_a_linear_models_contributions(method):
    pytest.importorskip("captum")
    expected = np.abs(X * TRUTH) / np.abs(X * TRUTH).max(axis=(1, 2), keepdims=True)
    np.testing.assert_allclose(method(burst).explain(X).saliency, expected, atol=1e-4)


@pytest.mark.parametrize(
    "model",
    [
        lambda x: 1e-25 * burst(x),
        lambda x: 1e25 * burst(x),
        lambda x: 1000 + burst(x),
        lambda x: torch.sigmoid(4 * (burst(x) - 8)),
        lambda x: torch.stack([burst(x), -burst(x)], dim=1).div(8).softmax(1),
        lambda x: x[..., 1] * torch.tensor(TRUTH[0, :, 1]),
        lambda x: (x**2).mean((1, 2)),
    ],
    ids=["tiny", "huge", "offset", "saturated", "probabilities", "per step", "anomaly score"],
)
def test_defaults_suit_any_output(model):
    assert metrics.auprc(ExtremalMask(model).explain(X).saliency, TRUTH) > 0.9


def test_cross_entropy_and_target():
    assert finds_burst(ExtremalMask(lambda x: burst(x) / 8, loss="cross-entropy").explain(X))
    both = ExtremalMask(lambda x: torch.stack([100 * x[:, 0, 0], burst(x)], dim=1))
    assert finds_burst(both.explain(X, target=1))
    with pytest.raises(ValueError, match="target=2"):
        both.explain(X, target=2)


def test_unscaled_data():
    scale, offset = torch.tensor([1e-3, 50, 1e4]), torch.tensor([1, 3000, -1e6])
    assert finds_burst(ExtremalMask(lambda x: burst((x - offset) / scale)).explain(torch.tensor(X) * scale + offset))


def test_fit_shows_a_shift_that_lasts_the_whole_series():
    train = np.random.default_rng(0).normal(300, 1, size=(500, 3))
    result = ExtremalMask(lambda x: ((x - 300) ** 2).mean((1, 2))).fit(train).explain(train[:20] + np.array([0, 0, 30]))
    assert result.sensors.iloc[0].idxmax() == 2
    assert result.saliency[0, :, 2].min() > 0.9


def test_a_series_gets_the_same_answer_in_any_company(recurrent):
    explainer = ExtremalMask(recurrent).fit(X)
    together = explainer.explain([X[0], X[1, :15], X[2]]).saliency
    assert [len(cells) for cells in together] == [24, 15, 24]
    np.testing.assert_allclose(together[2], explainer.explain(X[2]).saliency[0], atol=0.01)
    padded = np.where(np.arange(24)[:, None] < 15, X[1:2], np.nan)
    np.testing.assert_array_equal(together[1], explainer.explain(padded, lengths=[15]).saliency[0])


def test_batches_are_bounded():
    sizes = []
    ExtremalMask(lambda x: sizes.append(len(x)) or burst(x), batch_size=3, steps=2).explain(X)
    assert max(sizes) == 3


@pytest.mark.parametrize("wrap", [lambda model: model, lambda model: model.forward, lambda model: lambda x: model(x)])
def test_model_data_and_random_state_are_left_alone(recurrent, wrap):
    recurrent.gru.eval()
    recurrent.gru.bias_hh_l0.requires_grad_(False)
    recurrent.gru.bias_ih_l0.grad = torch.ones(12)
    x, before = torch.tensor(X), copy.deepcopy(recurrent.state_dict())
    states = torch.get_rng_state(), np.random.get_state()[1].copy(), random.getstate()  # noqa: NPY002
    first, second = (ExtremalMask(wrap(recurrent), steps=5).explain(x).saliency for _ in range(2))
    np.testing.assert_array_equal(first, second)
    assert all(torch.equal(before[name], value) for name, value in recurrent.state_dict().items())
    assert [module.training for module in recurrent.modules()] == [True, True, False, True]
    assert [name for name, weight in recurrent.named_parameters() if weight.grad is not None] == ["gru.bias_ih_l0"]
    assert recurrent.gru.bias_ih_l0.grad.eq(1).all() and not recurrent.gru.bias_hh_l0.requires_grad
    assert torch.equal(x, torch.tensor(X)) and torch.equal(states[0], torch.get_rng_state())
    assert (states[1] == np.random.get_state()[1]).all() and states[2] == random.getstate()  # noqa: NPY002


def test_own_perturbation_is_not_trained_in_place():
    module = nn.Linear(3, 3)
    weight = module.weight.detach().clone()
    ExtremalMask(burst, perturbation=module, steps=3).explain(X)
    assert torch.equal(module.weight, weight) and module.weight.grad is None


@pytest.mark.parametrize("context", [torch.no_grad, torch.inference_mode])
def test_works_with_gradients_switched_off(context):
    with context():
        assert finds_burst(ExtremalMask(burst).explain(torch.tensor(X)))


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
def test_follows_the_models_dtype(dtype):
    model = nn.Sequential(nn.Flatten(), nn.Linear(72, 1, bias=False))
    model[1].weight.data = torch.tensor(TRUTH[:1].reshape(1, -1)).to(dtype)
    assert finds_burst(ExtremalMask(model).explain(X))


@pytest.mark.parametrize(
    ("explainer", "status"),
    [
        (ExtremalMask(lambda x: 0 * burst(x)), "empty"),
        (DynaMask(lambda x: 0 * burst(x)), "empty"),
        (ExtremalMask(burst, mask_penalty=1e6), "empty"),
        (ExtremalMask(lambda x: x, mask_penalty=0, perturbation="zero"), "full"),
    ],
)
def test_empty_and_full_masks_are_reported(explainer, status):
    with pytest.warns(UserWarning, match="4 of 4 masks came out empty or full"):
        result = explainer.explain(X)
    assert (result.status["status"] == status).all() and np.isnan(result.saliency).all()


def test_one_empty_mask_spares_the_others():
    with pytest.warns(UserWarning, match="1 of 2"):
        result = ExtremalMask(burst, baseline=0).explain([0 * X[0], X[1]])
    assert result.status["status"].tolist() == ["empty", "found"]


@pytest.mark.parametrize("method", [ExtremalMask, DynaMask])
@pytest.mark.parametrize(
    ("model", "message"),
    [
        (lambda x: burst(x) * torch.nan, "returned NaN"),
        (lambda x: burst(x) + (0 * x).sqrt().sum((1, 2)), "gradient is NaN"),
        (lambda x: (burst(x), None), "returned a tuple"),
        (lambda x: x.sum(), "series must be first"),
        (object(), "Cannot score"),
    ],
)
def test_unusable_models(method, model, message):
    with pytest.raises((ValueError, TypeError), match=message):
        method(model, steps=3).explain(X)


@pytest.mark.parametrize(
    "setting", [{"game": "keep"}, {"perturbation": "blur"}, {"steps": 0}, {"batch_size": 0}, {"baseline": [1, 2]}]
)
def test_bad_settings_are_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        ExtremalMask(burst, **setting).explain(X)


def test_gru_matches_torchs_in_values_and_gradients():
    torch.manual_seed(0)
    ours, theirs = SeriesGRU(1, 3, bidirectional=True), nn.GRU(3, UNITS, batch_first=True, bidirectional=True)
    names = {"input_weight": "weight_ih", "state_weight": "weight_hh", "input_bias": "bias_ih", "state_bias": "bias_hh"}
    pairs = [
        (getattr(ours, mine), direction, getattr(theirs, f"{name}_l0{suffix}"))
        for mine, name in names.items()
        for direction, suffix in enumerate(["", "_reverse"])
    ]
    for weight, direction, other in pairs:
        other.data = weight.data[direction].T.squeeze().contiguous()
    x, slope = torch.tensor(X[:1]), torch.randn(1, 24, 2 * UNITS)
    outputs = ours.states(x), theirs(x)[0]
    torch.testing.assert_close(*outputs)
    for output in outputs:
        output.backward(slope)
    for weight, direction, other in pairs:
        torch.testing.assert_close(weight.grad[direction].T.squeeze(), other.grad, atol=1e-4, rtol=1e-4)


def test_fixed_perturbations_follow_their_equations():
    x, series = torch.tensor(X[:1]), pd.DataFrame(X[0])
    for kind, rolling in [
        ("moving-average", series.rolling(5, min_periods=1, center=True)),
        ("past-moving-average", series.rolling(3, min_periods=1)),
    ]:
        np.testing.assert_allclose(perturbations.fixed(kind, x, 0 * x, 2, 1)[0], rolling.mean(), atol=1e-5)
    kernel = np.exp(-(np.subtract.outer(range(24), range(24)) ** 2) / (2 * 1.5**2))
    blurred = perturbations.gaussian_blur(x, torch.full_like(x, 0.25), sigma=2)
    np.testing.assert_allclose(blurred[0], kernel @ X[0] / kernel.sum(1, keepdims=True), atol=1e-5)
    torch.testing.assert_close(perturbations.gaussian_blur(x, torch.ones_like(x), sigma=2), x)


def test_without_torch_the_extra_is_named():
    code = "import sys; sys.modules['torch'] = None; from iarc_plugin.timeseries import ExtremalMask"
    assert (
        "install iarc-plugin[timeseries]"
        in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr
    )


def test_cells_that_mattered_only_during_the_search_are_dropped():
    x = np.random.default_rng(0).normal(size=(4, 40, 3))
    saliency = ExtremalMask(lambda x: x[:, 15:30, 1].relu().sum(1)).explain(x).saliency
    assert saliency[x < 0].max() < 0.1


def test_a_spike_just_over_a_threshold_is_kept_beside_a_taller_one():
    x = np.random.default_rng(0).normal(size=(1, 30, 3))
    x[0, 10:14, 1] = 5.5, 5.5, 5.5, 6.5
    saliency = ExtremalMask(lambda x: (x[..., 1] - 3).relu().sum(1)).explain(x).saliency
    assert np.argwhere(saliency[0] > 0.5).tolist() == [[step, 1] for step in range(10, 14)]


@pytest.mark.parametrize("method", [ExtremalMask, DynaMask, IntegratedGradients, Occlusion])
def test_a_clone_has_the_same_model_and_settings_and_is_unfitted(method, recurrent):
    explainer = method(recurrent, 7, batch_size=2).fit(X)
    twin = clone(explainer)
    assert twin.get_params() == explainer.get_params() and twin.model is recurrent
    assert (twin.random_state, twin.batch_size, twin.units_) == (7, 2, None)
