"""The likely answer, its verdict and `recheck`, through each host."""

import pickle

import dice_ml
import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import LogisticRegression

from iarc_plugin import IARC, CausalModel, Detector, Target

RANDOM = np.random.default_rng(0)
TRAIN = pd.DataFrame({"width": RANDOM.uniform(2, 9, 300).round(1), "height": RANDOM.uniform(1, 4, 300).round(1)})
TRAIN["weight"] = (TRAIN["width"] * 3 + TRAIN["height"] + RANDOM.normal(0, 0.3, 300)).round(1)
HEAVY = Detector(lambda rows: rows["weight"], threshold=29)
SOUND = TRAIN[TRAIN["weight"].between(15, 20)].head(2)
SLIPPED = SOUND.assign(weight=(SOUND["weight"] * 10).round())
RARE = TRAIN.nlargest(1, "weight")
CLASSIFIER = LogisticRegression().fit(TRAIN, TRAIN["weight"] > 19)
WOODS = RANDOM.integers(3, size=300)


def data_of(train):
    return dice_ml.Data(dataframe=train.assign(y=0), continuous_features=list(TRAIN), outcome_name="y")


@pytest.mark.parametrize("model", [HEAVY, None], ids=["a detector", "no detector"])
def test_a_planted_slip_is_restored(Host, model):
    host = Host(model, TRAIN)
    pd.testing.assert_frame_equal(pd.concat(host.ask(SLIPPED)).set_axis(SOUND.index), SOUND)
    assert [verdict for verdict, _, _ in host.verdicts] == ["fault", "fault"]
    assert all(severity > 3 and "weight" in why for _, severity, why in host.verdicts)
    plain = IARC(model).fit(TRAIN).explain(SLIPPED)
    pd.testing.assert_frame_equal(host.result.changes, plain.changes)


def test_a_margin_or_the_nearest_answer_replaces_safely(Host):
    def weight(**options):
        return Host(HEAVY, TRAIN, **options).ask(RARE)[0]["weight"].item()

    assert weight() < 28.5 < min(weight(margin=0), weight(prefer="nearest")) <= 29


def assert_only_the_default_is_safe(safe, even, given):
    """The scores of the default answer and of those for the probabilities 0.5 and 0.6, which are the nearest."""

    def results(prefer):
        explainer = IARC(CLASSIFIER, prefer=prefer).fit(TRAIN)
        return [explainer.explain(RARE, target=Target(None, least)) for least in (0.5, 0.6)]

    likely, nearest = results("likely"), results("nearest")
    assert [even, given] == pytest.approx([result.scores.item() for result in likely]) and even < 0.6 <= given < safe
    # That is another search, so it may end at a neighbouring row, whose score differs by 0.1 under this steep model.
    for ours, least in zip(likely, nearest, strict=True):
        assert np.allclose(ours.counterfactuals, least.counterfactuals, atol=0.35)


def test_dices_stopping_threshold_replaces_safely():
    dice = dice_ml.Dice(data_of(TRAIN), dice_ml.Model(CLASSIFIER, backend="sklearn"), method="iarc")
    options = [{}, {"stopping_threshold": 0.5}, {"stopping_threshold": 0.6}]
    assert_only_the_default_is_safe(
        *(dice.generate_counterfactuals(RARE, 1, **o).result.scores.item() for o in options)
    )


def test_alibis_target_proba_replaces_safely():
    pytest.importorskip("alibi")
    from iarc_alibi import IARCExplainer

    explainers = (IARCExplainer(CLASSIFIER.predict_proba, target_proba=p).fit(TRAIN) for p in (None, 0.5, 0.6))
    assert_only_the_default_is_safe(*(explainer.explain(RARE).cf["proba"][0, 0] for explainer in explainers))


def forests(inputs):
    return [IsolationForest(n_estimators=10, contamination=0.1, random_state=seed).fit(inputs) for seed in (0, 1)]


def assert_rechecks(result, model, inputs):
    expected = (model.predict(inputs) == 1).tolist()
    assert 0 < np.mean(expected) < 1
    stored = pickle.dumps(result)
    assert result.recheck(model).tolist() == pickle.loads(stored).recheck(model).tolist() == expected
    assert len(stored) < 100_000 and b"dice_ml" not in stored


@pytest.mark.parametrize("func", [None, lambda rows, data_interface=None: np.log(rows.to_numpy())])
def test_recheck_keeps_dices_transform(func):
    shaped = func or (lambda rows: rows)
    old, new = forests(shaped(TRAIN))
    model = dice_ml.Model(old, backend="sklearn", func=func)
    dice = dice_ml.Dice(data_of(TRAIN), model, method="iarc", prefer="nearest", causal_model=CausalModel([]))
    result = dice.generate_counterfactuals(TRAIN[old.predict(shaped(TRAIN)) == -1], 1).result
    assert_rechecks(result, new, shaped(result.counterfactuals))
    assert result.recheck(dice_ml.Model(new, backend="sklearn", func=func)).equals(result.recheck(new))


@pytest.mark.parametrize("one_hot", [False, True])
def test_recheck_keeps_alibis_encoding(one_hot):
    pytest.importorskip("alibi")
    from iarc_alibi import IARCExplainer

    train = np.column_stack([np.eye(3)[WOODS], TRAIN]) if one_hot else TRAIN.to_numpy()
    old, new = forests(train)
    coded = {"category_map": {0: ["ash", "oak", "elm"]}, "ohe": True} if one_hot else {}
    explainer = IARCExplainer(old, prefer="nearest", causal_model=CausalModel([]), **coded).fit(train)
    found = explainer.explain(train[old.predict(train) == -1])
    assert_rechecks(found.result, new, found.cf["X"])
