import numpy as np
import pytest

from iarc_plugin import CausalModel
from iarc_plugin.laws.propagation import Link, propagate
from tests.core.tables import above, fitted, readings


@pytest.mark.parametrize("shape", [(24,), (2, 3, 4)])
def test_effects_follow_down_a_chain_and_keep_their_residuals(shape):
    train = readings().eval("twice = 2 * heat")
    explainer = fitted(above("speed", 90), train, CausalModel([("speed", "heat")], formulas={"twice": "2 * heat"}))
    origin = train.query("abs(heat - 2 * speed) < 3").head(24).to_numpy().reshape(*shape, -1)
    links, open_end = [Link.of(law, origin) for law in explainer.laws_.mechanisms], np.full(5, np.inf)
    values = origin + np.array([5, 0, 0, 0, 0])
    _, breaches = propagate(links, values, -open_end, open_end, explainer.table_.grid)
    assert np.allclose(values - origin, [5, 10, 0, 0, 20], atol=0.5) and not np.any(breaches)

    held = origin + np.array([9, 0, 0, 0, 0])
    _, breaches = propagate(links, held, origin, origin, explainer.table_.grid)
    assert (held[..., 1:] == origin[..., 1:]).all() and (breaches[0] > 0).all()
