"""Models without gradients, with gradients for only some features, or whose series affect each other."""

import numpy as np
import pytest
import torch
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.linear_model import RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from torch import nn

from benchmarks.timeseries.networks import Convolutional, Recurrent, trained
from iarc_plugin import Classifier, Detector
from iarc_plugin.timeseries import DynaMask, ExtremalMask, IntegratedGradients, Occlusion, compare_series, metrics

pytest.importorskip("captum")

TRUTH = np.zeros((24, 3), dtype=bool)
TRUTH[8:12, 1] = True
LABELS = np.arange(80) % 2
TRAIN = np.random.default_rng(0).normal(size=(80, 24, 3)) + 6 * TRUTH * LABELS[:, None, None]
X = TRAIN[1:8:2]


def burst(x):
    return x[:, 8:12, 1].sum(1)


def rows(x):
    return x.reshape(len(x), -1)


def auprc(result, truth=TRUTH):
    return metrics.auprc(result.saliency, [truth] * len(result.saliency))


@pytest.fixture(scope="module")
def forest():
    return RandomForestClassifier(20, max_features=0.5, random_state=0).fit(rows(TRAIN), LABELS)


@pytest.mark.parametrize("game", ["preservation", "deletion"])
@pytest.mark.parametrize(
    "model",
    [
        lambda x: burst(x).detach(),
        lambda x: burst(x.numpy()),
        lambda x: burst(x.round()),
        lambda x: np.sum(x[:, 8:12, 1], axis=1),
        Detector(burst, threshold=10),
    ],
    ids=["detached", "through numpy", "rounded", "numpy", "detector"],
)
def test_masks_need_no_gradients(model, game):
    saliency = ExtremalMask(model, game=game).explain(X).saliency
    assert ((saliency > 0.5) == TRUTH).all()


@pytest.mark.parametrize("method", [ExtremalMask, Occlusion])
@pytest.mark.parametrize("form", ["bare", "pipeline", "classifier", "function"])
def test_a_forest_is_explained_in_both_classes(forest, method, form):
    def chances(x):
        return forest.predict_proba(rows(x))

    pipeline = make_pipeline(FunctionTransformer(rows), forest)
    model = {"bare": forest, "pipeline": pipeline, "classifier": Classifier(chances), "function": chances}[form]
    result = method(model).fit(TRAIN).explain(TRAIN[:4])
    assert (result.status["status"] == "found").all()
    assert auprc(result, forest.feature_importances_.reshape(TRUTH.shape) > 0) > 0.9


def test_other_models_of_scikit_learn():
    pipeline = make_pipeline(FunctionTransformer(lambda x: (x > 3).mean(axis=1)), RidgeClassifier())
    assert auprc(ExtremalMask(pipeline.fit(TRAIN, LABELS)).fit(TRAIN).explain(X)) > 0.9
    detector = IsolationForest(n_estimators=30, random_state=0).fit(rows(TRAIN[::2]))
    table = compare_series(detector, TRAIN, X[:1], ["extremal-mask", "dynamask", "occlusion"]).table
    assert not table["failures"].any() and (table["comprehensiveness"] > 0).all()


def test_occlusion_sees_cells_that_stand_in_for_each_other():
    assert auprc(Occlusion(lambda x: (x[:, 8:12, 1] > 3).any(1).float()).explain(X)) > 0.5


def test_a_long_series_without_gradients_has_a_bounded_cost():
    x, sizes = np.random.default_rng(0).normal(size=(1, 1000, 4)), []
    x[0, 500:530, 2] += 6
    result = ExtremalMask(Detector(lambda x: sizes.append(len(x)) or (x > 4).sum((1, 2)), 0)).explain(x)
    assert sum(sizes) < 2500 and auprc(result, x[0] > 4) > 0.8


def coded(x):
    return nn.functional.embedding(x[..., 0].long(), torch.eye(5)[:, 4:] * 10).sum((1, 2)) + 0.01 * x[..., 1].sum(1)


def codes():
    random = np.random.default_rng(0)
    x = np.stack([random.integers(4, size=(5, 18)), random.normal(size=(5, 18))], axis=-1)
    x[:4, 11, 0] = 4
    return x


@pytest.mark.parametrize("method", [ExtremalMask, DynaMask, Occlusion])
def test_an_embedded_code_is_found(method):
    result = method(coded).explain(codes())
    assert (result.saliency[:4, 11, 0] == result.saliency[:4].max(axis=(1, 2))).all()
    assert result.sensors.iloc[4].idxmax() == 1


@pytest.mark.parametrize("model", [coded, lambda x: coded(x).detach(), lambda x: nn.Linear(2, 1)(x.detach())])
def test_integrated_gradients_refuse_what_they_cannot_see(model):
    with pytest.raises(ValueError, match="no gradients for a feature that matters"):
        IntegratedGradients(lambda x: (torch.manual_seed(0), model(x))[1]).explain(codes())


@pytest.mark.parametrize("method", [ExtremalMask, DynaMask, IntegratedGradients, Occlusion])
@pytest.mark.parametrize(("count", "batch_size"), [(4, None), (1, None), (4, 1)])
def test_a_time_first_model_is_refused(method, count, batch_size):
    torch.manual_seed(0)
    gru = nn.GRU(3, 4)
    with pytest.raises(ValueError, match=r"affect each other.*batch_first"):
        method(lambda x: gru(x)[0][:, -1], batch_size=batch_size).explain(X[:count])


def test_batch_statistics_are_refused_but_noise_and_single_series_are_not():
    with pytest.raises(ValueError, match="affect each other"):
        ExtremalMask(lambda x: burst(x - x.mean((0, 1)))).explain(X)
    for seed in range(20):
        torch.manual_seed(seed)
        assert auprc(ExtremalMask(lambda x: burst(x) + 0.01 * torch.randn(len(x))).explain(X)) > 0.9
    assert auprc(ExtremalMask(lambda x: burst(x.view(1, 24, 3)), batch_size=1).explain(X)) > 0.9


def test_dynamask_never_shows_the_model_a_constant_series():
    assert (DynaMask(lambda x: burst(x / x.std(1, keepdim=True))).explain(X).sensors.idxmax(axis=1) == 1).all()


def test_the_top_cells_decide_the_class_as_well_as_signed_integrated_gradients():
    from captum import attr

    random, labels = np.random.default_rng(0), torch.arange(60) % 3
    waves = np.sin(np.arange(40) * (0.3 + 0.3 * labels.numpy()[:, None]) + random.uniform(0, 7, (60, 1)))
    x = torch.tensor(waves[..., None] * [1, 0.5, 0] + random.normal(0, 0.5, (60, 40, 3)), dtype=torch.float32)
    model = trained(lambda: Convolutional(3, classes=3), x, labels, epochs=30, rate=0.01, batch_size=60)
    rival = attr.IntegratedGradients(model).attribute(x, target=model(x).argmax(1), n_steps=10).detach()
    ours, theirs = (
        metrics.faithfulness(model, x, saliency, share=0.1, replacement="zero")["accuracy"]
        for saliency in (ExtremalMask(model).explain(x).saliency, rival)
    )
    assert ours <= theirs < 0.8
    kept = torch.tensor(ExtremalMask(model, mask_penalty=5).explain(x).saliency > 0.5)
    assert torch.equal(model(x * kept).argmax(1), model(x).argmax(1)) and kept.float().mean() < 0.3


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("method", [ExtremalMask, DynaMask, IntegratedGradients, Occlusion])
def test_a_model_on_a_gpu_gets_the_same_map(method):
    torch.manual_seed(0)
    model = Recurrent(3, every_step=False, units=8)
    on_cpu = method(model).explain(X).saliency
    assert np.abs(method(model.cuda()).explain(X).saliency - on_cpu).mean() < 0.01
