"""The search against optima that are known in closed form, so that a worse search fails a test."""

import numpy as np
import pandas as pd
import pytest

from iarc_plugin import Detector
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


@pytest.mark.parametrize(("region", "most"), [(ball, 0.018), (box, 0.038)])
def test_answers_are_nearly_as_near_as_can_be(region, most):
    """The limits are tight: without the polish, `crossover`, `nudge`, `add` or `cut`, one of them is passed."""
    assert 0 < region() < most
