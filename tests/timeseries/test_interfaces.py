import json

import numpy as np
import pandas as pd
import pytest
import torch

from iarc_plugin import IARC, CausalModel, Detector, compare
from iarc_plugin.timeseries import ExtremalMask, compare_series, metrics

NAMES = ["flow", "<b>$\\heat$</b>", "speed"]
TRUTH = np.zeros((3, 16, 3), dtype=bool)
TRUTH[:, 5:8, 1] = True
X = np.random.default_rng(0).normal(size=TRUTH.shape) + 4 * TRUTH
TIMES = pd.date_range("2024-05-01", periods=16, freq="min", name="time")
FRAMES = [pd.DataFrame(series, TIMES, NAMES) for series in X]


def burst(x):
    return x[:, 5:8, 1].sum(1)


@pytest.fixture(scope="module")
def result():
    return ExtremalMask(burst).explain(FRAMES)


@pytest.mark.parametrize(
    "x",
    [
        X,
        X.tolist(),
        torch.tensor(X, dtype=torch.float32),
        dict(zip("abc", FRAMES, strict=True)),
        pd.concat(FRAMES, keys=["c", "a", "b"]),
        [FRAMES[0], FRAMES[1][NAMES[::-1]], FRAMES[2].astype("Float64")],
        [frame.reset_index() for frame in FRAMES],
    ],
    ids=["array", "lists", "tensor", "dict", "two-level index", "column order and dtype", "time column"],
)
def test_every_form_gives_the_same_answer(x, result):
    np.testing.assert_allclose(ExtremalMask(burst).explain(x).saliency, result.saliency, atol=1e-3)


def test_polars(result):
    frames = [pytest.importorskip("polars").DataFrame(series, NAMES) for series in X]
    np.testing.assert_array_equal(ExtremalMask(burst).explain(frames).saliency, result.saliency)


def test_columns_follow_the_training_order():
    explainer = ExtremalMask(burst).fit(FRAMES)
    shuffled = FRAMES[0][[NAMES[1], NAMES[2], NAMES[0]]].assign(site="north", label=np.nan)
    pd.testing.assert_frame_equal(explainer.explain(shuffled).to_frame(), explainer.explain(FRAMES[0]).to_frame())
    with pytest.raises(ValueError, match=r"lacks the columns \['flow'\]"):
        explainer.explain(FRAMES[0].drop(columns="flow"))


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (FRAMES[0].assign(flow=np.inf), "infinite.*'flow' at time 2024-05-01 00:00"),
        (FRAMES[0].assign(flow=np.nan), "'flow'.*no reading"),
        (FRAMES[0].assign(site="north"), "'site'.*not numeric"),
        (FRAMES[0][::-1], "out of order"),
        (FRAMES[0][:0], "empty"),
        ([FRAMES[0], FRAMES[1].drop(columns="flow")], "'flow'"),
        ([X[0], X[1, :, :2]], "2 features"),
        ([], "no series"),
        (X[None], r"shape \(time, feature\)"),
        (X[0, :, 0], r"shape \(time, feature\)"),
    ],
)
def test_bad_series_are_named(x, message):
    with pytest.raises(ValueError, match=message):
        ExtremalMask(burst).explain(x)


def test_result_keeps_names_and_times(result):
    top = result.top(1, count=3)
    assert set(top["time"]) == set(TIMES[5:8]) and set(top["feature"]) == {NAMES[1]}
    assert result.to_frame(2).index.equals(TIMES)
    saved = json.loads(result.to_json())
    assert saved["feature_names"] == NAMES and saved["timestamps"][0][0] == "2024-05-01T00:00:00"
    np.testing.assert_array_equal(saved["saliency"], result.saliency)
    assert "explained 3 of 3" in repr(result)


def test_plot_shows_the_saliency_under_the_series(result):
    figure = result.plot(1)
    figure.canvas.draw()
    np.testing.assert_array_equal(figure.axes[1].images[0].get_array()[0], result.saliency[1, :, 1])
    np.testing.assert_array_equal(figure.axes[1].lines[0].get_ydata(), X[1, :, 1])


def test_pages(tmp_path):
    with pytest.warns(UserWarning, match="1 of 2"):
        result = ExtremalMask(burst, baseline=0).explain([FRAMES[0], 0 * FRAMES[1]])
    result.to_html(tmp_path / "alone.html")
    table = pd.concat(FRAMES, ignore_index=True)
    detector = Detector(score=lambda rows: rows[NAMES[1]], threshold=2)
    tabular = IARC(detector, CausalModel([])).fit(table).explain(table.iloc[[6]])
    tabular.to_html(tmp_path / "joint.html", series=[result])
    for name in ("alone.html", "joint.html"):
        page = (tmp_path / name).read_text(encoding="utf-8")
        assert "Series 0" in page and "<svg" in page and "no cell matters" in page
        assert NAMES[1] not in page
    assert json.loads(result.to_json())["saliency"][1] is None


def test_compare_runs_every_registered_method():
    pytest.importorskip("captum")
    methods = ["extremal-mask", "dynamask", "integrated-gradients", "occlusion"]
    comparison = compare(burst, FRAMES, [frame[NAMES[::-1]] for frame in FRAMES], methods=methods, truth=TRUTH)
    assert comparison.table.index.tolist() == methods
    assert (comparison.table["auprc"] > 0.7).all() and not comparison.table["failures"].any()
    assert len(comparison.plot().axes) == comparison.table.shape[1]


def test_compare_counts_failures():
    pytest.importorskip("captum")
    methods = ["integrated-gradients", "occlusion"]
    comparison = compare_series(lambda x: burst(x).detach(), None, X, methods, classifier=True)
    assert comparison.table["failures"].tolist() == [3, 0]
    assert "integrated-gradients, 3 series: ValueError: The model gives no gradients" in repr(comparison)
    comparison.plot().canvas.draw()
    with pytest.raises(ValueError, match="extremal"):
        compare_series(burst, None, X, ["extremal-musk"])


def test_metrics_against_truth_by_hand():
    saliency, truth = [[[10, 6], [8, 2]]], [[[1, 1], [0, 0]]]  # Scaled: 1, 0.5, 0.75, 0.
    expected = {
        "aup": 0.25 * 1 + 0.25 * 1 / 2 + 0.5 * 2 / 3,
        "aur": 0.75,
        "auprc": (1 + 2 / 3) / 2,
        "information": 1 - np.log2(metrics.SATURATION),
        "entropy": 1,
    }
    assert metrics.against_truth(saliency, truth) == pytest.approx(expected)
    with pytest.raises(ValueError, match="shape"):
        metrics.aup(saliency, [[1, 1, 0, 0]])


@pytest.mark.parametrize(
    "head",
    [lambda z: z, torch.sigmoid, lambda z: torch.stack([0 * z, z], 1), lambda z: torch.stack([-z, z], 1).sigmoid()],
)
def test_faithfulness_by_hand(head):
    x = np.array([[[3.0], [-1], [0], [0], [0.5]]])
    whole, removed, kept = 1 / (1 + np.exp(-np.array([2.5, -0.5, 3])))
    figures = metrics.faithfulness(lambda x: head(x.sum((1, 2))), x, x, replacement="zero")
    cross_entropy = -whole * np.log(removed) - (1 - whole) * np.log(1 - removed)
    assert list(figures.values()) == pytest.approx([0, cross_entropy, whole - removed, whole - kept], rel=1e-4)
    shifts = metrics.output_shift(lambda x: x.sum((1, 2)), x, x, replacement="mean")
    assert shifts == pytest.approx({"comprehensiveness": 2.5, "sufficiency": 2.5})


def test_alibi(result, tmp_path):
    interfaces = pytest.importorskip("alibi.api.interfaces")
    from iarc_alibi import MaskExplainer

    explainer = MaskExplainer(burst, feature_names=NAMES, random_state=0).fit(X)
    explanation = explainer.explain(X)
    assert isinstance(explainer, interfaces.Explainer) and isinstance(explanation, interfaces.Explanation)
    np.testing.assert_array_equal(explanation.attributions[0], result.saliency)
    assert explanation.feature_names == explanation.result.feature_names == NAMES
    restored = interfaces.Explanation.from_json(explainer.explain([FRAMES[0], FRAMES[1][:12]]).to_json())
    assert [len(cells) for cells in restored.saliency] == [16, 12] and restored.status == ["found", "found"]
    explainer.save(tmp_path)
    assert explainer.predictor is burst
    np.testing.assert_array_equal(MaskExplainer.load(tmp_path, burst).explain(X).saliency, result.saliency)


def test_compare_takes_labelled_explainers_and_leaves_them_unfitted():
    explainers = {(game, 5): ExtremalMask(burst, game=game, steps=5) for game in ("preservation", "deletion")}
    table = compare_series(burst, X, X, explainers).table
    assert table.index.tolist() == list(explainers) and not table["failures"].any()
    assert all(explainer.units_ is None for explainer in explainers.values())


def test_compare_knows_series_and_their_explainers_without_a_name():
    assert list(compare(burst, None, FRAMES[0], {"mine": ExtremalMask(burst)}).table.index) == ["mine"]
    assert "dynamask" in compare(burst, None, FRAMES).table.index


def test_a_gap_is_bridged_and_never_blamed(result):
    gappy = [FRAMES[0].copy(), FRAMES[1].assign(speed=np.nan), FRAMES[2]]
    gappy[0].iloc[6, 1] = np.nan
    found = ExtremalMask(lambda x: burst(x) + 0 * x.sum((1, 2))).fit(gappy).explain(gappy)
    assert (found.status["status"] == "found").all()
    assert [reason[:10] for reason in found.status["reason"]] == ["gaps in 1 ", "gaps in 16", ""]
    assert np.argwhere(found.saliency[0] > 0.5).tolist() == [[5, 1], [7, 1]] and found.saliency[0, 6, 1] == 0
    np.testing.assert_allclose(found.saliency[2], result.saliency[2], atol=1e-3)
    assert not compare_series(burst, gappy, gappy, ["extremal-mask"]).table.isna().any(axis=None)
    found.plot(1).canvas.draw()


def test_a_long_log_needs_a_window():
    weights = torch.tensor(TRUTH[0].ravel(), dtype=torch.float32)
    log = pd.DataFrame(np.concatenate([*X, X[0, :5]]), pd.date_range("2024-05-01", periods=53, freq="min"), NAMES)
    explainer = ExtremalMask(lambda x: x.flatten(1) @ weights).fit(log)
    with pytest.raises(ValueError, match=r"53 steps.*window="):
        explainer.explain(log)
    found = explainer.explain(log, window=16)
    assert found.status.index.tolist() == log.index[[0, 16, 32, 37]].tolist()
    assert set(found.top(log.index[16], count=3)["time"]) == set(log.index[21:24])
    with pytest.raises(ValueError, match="window is a number of steps"):
        explainer.explain(log, window=54)
