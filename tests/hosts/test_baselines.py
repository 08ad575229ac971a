"""The hosts' own methods as plugins."""

import pickle
import random
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from iarc_plugin import Constraints, Detector, methods

RNG = np.random.default_rng(0)
TRAIN = pd.DataFrame(
    {
        "kind": RNG.choice(["x", "y"], 200),
        "tiny": RNG.normal(0, 1e-5, 200),
        "large": RNG.normal(50_000, 10_000, 200).astype(int),
        "gappy": np.where(RNG.random(200) < 0.1, np.nan, RNG.normal(size=200)),
    }
)
ROW = pd.DataFrame({"kind": ["x"], "tiny": [2e-5], "large": [65_000], "gappy": [np.nan]})


def score(rows):
    return rows["tiny"].to_numpy() * 1e5 + (rows["large"].to_numpy() - 50_000) / 10_000


@pytest.fixture(params=["dice-random", "dice-genetic", "dice-kdtree", "wachter"])
def build(request):
    quick = {"dice-random": {"sample_size": 100}, "wachter": {"max_iter": 100, "max_lam_steps": 2}}
    if request.param == "wachter":
        pytest.importorskip("alibi.explainers.counterfactual")
    method = methods()[request.param].load()
    return lambda function=score, **options: method(
        Detector(function, 2), **quick.get(request.param, {}), **options
    ).fit(TRAIN)


def test_answers_are_valid_typed_repeatable_and_leave_no_trace(build, capsys):
    def states():
        return pickle.dumps((random.getstate(), np.random.get_state()))  # noqa: NPY002

    before, explainer = states(), build(constraints=Constraints(immutable=["kind"], ranges={"large": (55_000, None)}))
    answers = explainer.explain(ROW).counterfactuals
    assert score(answers).item() <= 2
    assert answers.dtypes.equals(ROW.dtypes)
    assert answers["kind"].item() == "x" and answers["large"].item() >= 55_000
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(explainer)).explain(ROW).counterfactuals, answers)
    assert states() == before
    assert capsys.readouterr() == ("", "")


def test_the_time_limit_works_off_the_main_thread(build):
    explainer = build(lambda rows: time.sleep(0.01) or score(rows), time_limit=0.005)
    with ThreadPoolExecutor(1) as pool:
        status = pool.submit(explainer.explain, ROW).result().status
    assert status["status"].item() == "not_found"
    assert "time limit of 0.005 s" in status["reason"].item()


def test_a_misspelled_option_is_refused_at_fit(build):
    with pytest.raises(ValueError, match="no option 'max_itre'"):
        build(max_itre=3)


def test_a_clone_has_the_same_arguments_and_the_same_fitted_detector(build):
    explainer = build(time_limit=7, margin=0.5)
    twin = clone(explainer)
    assert twin.get_params() == explainer.get_params() and not hasattr(twin, "table_")
    assert (twin.detector, twin.options, twin.time_limit, twin.margin) == (
        explainer.detector,
        explainer.options,
        7,
        0.5,
    )
    twin.set_params(time_limit=8, max_itre=3)
    assert (twin.time_limit, twin.options) == (8, explainer.options | {"max_itre": 3})


def test_wachter_leaves_tensorflow_eager():
    tf = pytest.importorskip("tensorflow")
    layer = tf.keras.layers.Dense(1, use_bias=False, kernel_initializer="ones")
    train = pd.DataFrame(RNG.normal(size=(100, 2)))
    detector = Detector(lambda rows: layer(rows.to_numpy("float32")).numpy(), 2)
    wachter = methods()["wachter"].load()(detector, max_iter=50, max_lam_steps=1).fit(train)
    assert wachter.explain([1.5, 1.5]).counterfactuals.sum(axis=1).item() <= 2
    assert tf.executing_eagerly()
