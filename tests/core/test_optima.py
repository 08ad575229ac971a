"""The search against optima that are known in closed form, so that a worse search fails a test."""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

from iarc_plugin import Detector
from iarc_plugin.search.evolution import Evolution
from iarc_plugin.search.operators import OPERATORS
from tests.core.tables import fitted

WIDTH, ROWS = 10, 200


def excess(score, least_distances):
    """How much further, in all, the answers lie than the nearest accepted points, as a share of their distance."""
    rng = np.random.default_rng(0)
    train = pd.DataFrame(rng.normal(size=(3000, WIDTH))).add_prefix("x")
    threshold = np.median(score(train.to_numpy()))
    explainer = fitted(Detector(lambda rows: score(rows.to_numpy()), threshold), train, margin=0.0)
    rows = train[score(train.to_numpy()) > 1.3 * threshold].head(ROWS)
    distances = (explainer.explain(rows).counterfactuals - rows.to_numpy()).abs().sum(axis=1)
    assert len(distances) == ROWS
    return distances.sum() / least_distances(np.abs(rows.to_numpy()), threshold).sum() - 1


def ball():
    """The shortest way into a ball, in L1, cuts all the largest cells down to one level."""

    def least(cells, radius):
        levels = np.linspace(0, cells.max(), 2000)[:, None, None]
        inside = np.linalg.norm(np.minimum(cells, levels), axis=-1) <= radius
        return np.where(inside, (cells - levels).clip(min=0).sum(axis=-1), np.inf).min(axis=0)

    return excess(lambda rows: np.linalg.norm(rows, axis=1), least)


def box():
    """The shortest way into a box cuts each cell that sticks out, and no other."""
    return excess(lambda rows: np.abs(rows).max(axis=1), lambda cells, side: (cells - side).clip(min=0).sum(axis=1))


# Over four seeds the excess is at most 0.018 and 0.036. Without crossover it is 0.028 and 0.068.
MOST_EXCESS = {ball: 0.023, box: 0.05}


@pytest.mark.parametrize("region", MOST_EXCESS)
def test_answers_are_nearly_as_near_as_can_be(region):
    assert 0 < region() < MOST_EXCESS[region]


@pytest.mark.parametrize("operator", OPERATORS)
def test_the_limits_notice_the_loss_of_any_operator(operator):
    """Its children go to the other operators, so this also fails for an operator that they can stand in for."""
    others = [other for other in OPERATORS if other is not operator]
    more = {other: OPERATORS[other] + OPERATORS[operator] // len(others) for other in others}
    with patch.dict(OPERATORS, more, clear=True):  # This puts their order back too, on which the random draws depend.
        assert any(region() > most for region, most in MOST_EXCESS.items())


def test_the_limits_notice_the_loss_of_the_polish(monkeypatch):
    monkeypatch.setattr(Evolution, "polish", lambda run: None)
    assert any(region() > most for region, most in MOST_EXCESS.items())
