"""On tree models the search comes near the optimum, and keeps all that it keeps on other models."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import IsolationForest

from iarc_plugin import IARC, CausalModel, Constraints
from tests.trees.small import EVERY_ROW, MODELS, TRAIN, found_and_least, model_and_target

pytestmark = pytest.mark.filterwarnings("ignore:X does not have valid feature names")
NO_LAWS = CausalModel([])


def readings(count=600):
    rng = np.random.default_rng(0)
    return pd.DataFrame(rng.standard_t(3, (count, 5)).round(2), columns=list("abcde")).eval("total = a + b").round(2)


def forest_and_alarms(train):
    forest = IsolationForest(n_estimators=30, contamination=0.05, random_state=0).fit(train)
    return forest, train[forest.predict(train) == -1].head(12)


@pytest.mark.parametrize("name", MODELS)
def test_the_nearest_answers_are_within_a_few_per_cent_of_brute_force(name):
    model, target, meets = model_and_target(name)
    rows, explainer = TRAIN[~meets(TRAIN)].head(25), IARC(model, NO_LAWS, prefer="nearest").fit(TRAIN)
    result = explainer.explain(rows, target=target)
    found, least = found_and_least(explainer, result, rows, EVERY_ROW[meets(EVERY_ROW)])
    assert least.sum() - 1e-9 <= found.sum() <= 1.08 * least.sum()


def test_the_walk_keeps_to_the_constraints_and_is_still_near():
    model, target, meets = model_and_target("forest")
    limits = Constraints(immutable=["site"], increase_only=["shifts"], ranges={"load": (0.3, None)}, max_changes=2)
    rows = TRAIN[~meets(TRAIN) & (TRAIN["load"] >= 0.3)].head(25)
    explainer = IARC(model, NO_LAWS, limits, prefer="nearest").fit(TRAIN)

    def allowed(answers, row):
        kept = (answers["site"] == row["site"]) & (answers["shifts"] >= row["shifts"]) & (answers["load"] >= 0.3)
        return answers[kept & ((answers != row).sum(axis=1) <= 2)]

    result = explainer.explain(rows, target=target)
    found, least = found_and_least(explainer, result, rows, EVERY_ROW[meets(EVERY_ROW)], allowed)
    assert (np.isfinite(found) == np.isfinite(least)).all()
    assert found[np.isfinite(found)].sum() <= 1.08 * least[np.isfinite(least)].sum()


@pytest.mark.parametrize("prefer", ["nearest", "likely"])
@pytest.mark.parametrize("laws", [NO_LAWS, CausalModel(formulas={"total": "a + b"})])
def test_an_answer_is_the_same_alone_as_in_company_with_gaps(laws, prefer):
    train = readings()
    forest, rows = forest_and_alarms(train)
    rows = rows.assign(d=rows["d"].mask(np.arange(len(rows)) % 3 == 0))
    explainer = IARC(forest, laws, prefer=prefer).fit(train)
    together = explainer.explain(rows)
    assert "not_found" not in set(together.status["status"])
    alone = pd.concat([explainer.explain(rows.iloc[[k]]).counterfactuals for k in together.positions[:4]])
    pd.testing.assert_frame_equal(alone, together.counterfactuals.head(4))
    if laws is not NO_LAWS:
        assert together.counterfactuals.eval("abs(total - a - b)").max() < 1e-9


def test_a_margin_is_met_with_little_to_spare():
    train = readings()
    forest, rows = forest_and_alarms(train)
    answers = IARC(forest, NO_LAWS, margin=0.5, prefer="nearest").fit(train).explain(rows).counterfactuals
    scores = forest.decision_function(train)
    depth = forest.decision_function(answers) / np.median(scores[scores >= 0])
    assert len(answers) == len(rows)
    assert depth.min() >= 0.5 and np.median(depth) < 0.56
