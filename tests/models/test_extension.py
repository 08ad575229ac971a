"""The hooks through which a method answers, and the settings that every method shares."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.ensemble import IsolationForest

from iarc_plugin import IARC, Constraints, Explainer
from tests.core.tables import above, best, fitted, readings, row

FAST = pd.concat([row(speed=speed) for speed in (62.0, 75.0, 68.0)]).set_axis(list("xyz"))


class Brake(Explainer):
    """Take 5 off the speed, then 10, and so on."""

    def __init__(self, detector, steps=4, then=None, **settings):
        super().__init__(detector, **settings)
        self.steps, self.then = steps, then

    def rows_at_once(self, query):
        return 100

    def propose_batch(self, query, submit):
        speeds = query.frame[["speed"]]
        for step in range(1, self.steps + 1):
            speeds = speeds.loc[submit(speeds - 5 * step)]
        if self.then and len(speeds):
            self.then(submit, speeds.index)


def braked(**options):
    return Brake(above("speed", 60), **options).fit(readings()).explain(FAST)


def test_a_method_submits_tables_until_every_row_has_an_answer():
    assert braked().counterfactuals.speed.droplevel("rank").to_dict() == {"x": 57, "y": 60, "z": 58}
    assert set(braked().status["reason"]) == {""}


def test_a_row_without_an_answer_gets_the_verdict_or_the_methods_own_reason():
    assert braked(steps=2).status["reason"].tolist() == ["", "the model rejected the method's answer", ""]
    own = braked(steps=2, then=lambda submit, waiting: submit(reasons=dict.fromkeys(waiting, "too fast")))
    assert own.status["reason"].tolist() == ["", "too fast", ""]
    assert set(braked(constraints=Constraints(immutable=["speed"])).status["reason"]) == {
        "the method's answer broke an immutable column"
    }


@pytest.mark.filterwarnings("ignore:Interrupted")
@pytest.mark.parametrize(("error", "reason"), [(KeyboardInterrupt, "interrupted"), (OSError("full"), "OSError: full")])
def test_submitted_answers_survive_an_interrupt_or_an_error(error, reason):
    def fail(submit, waiting):
        raise error

    status = braked(steps=2, then=fail).status
    assert status["status"].tolist() == ["found", "not_found", "found"] and reason in status["reason"]["y"]


def test_an_index_that_names_no_row_is_an_error_of_the_method():
    result = braked(steps=0, then=lambda submit, waiting: submit(FAST))
    assert result.status["reason"].str.contains("index must hold").all()


def test_a_row_keeps_its_first_distinct_answers():
    class Repeats(Explainer):
        def propose(self, query):
            return pd.DataFrame({"speed": [70.0, 59.0, 59.0, 58.0, 57.0]})

    result = Repeats(above("speed", 60)).fit(readings()).explain(FAST[:1], n=2)
    assert result.counterfactuals.speed.tolist() == [59, 58]


def test_a_small_change_to_epoch_seconds_is_kept():
    class Earlier(Explainer):
        def propose(self, query):
            return query.frame - 150

    train = pd.DataFrame({"time": 1_700_000_000 + np.arange(0, 3000, 10)})
    result = Earlier(above("time", 1_700_002_900)).fit(train).explain({"time": 1_700_003_000})
    assert best(result).time == 1_700_002_850


def test_clone_keeps_the_fitted_detector_and_every_setting():
    forest = IsolationForest(n_estimators=10, random_state=0).fit(readings())
    twin = clone(Brake(forest, steps=7, margin=0.5).fit(readings())).set_params(random_state=3)
    assert (twin.detector, twin.steps, twin.margin, twin.random_state) == (forest, 7, 0.5, 3)
    assert not hasattr(twin, "table_") and clone(IARC(forest)).fit(readings())
    with pytest.raises(ValueError, match="Invalid parameter 'margins'"):
        twin.set_params(margins=1)


def test_one_call_may_have_its_own_margin_and_seed():
    class Seeded(Explainer):
        def propose(self, query):
            return query.frame.assign(speed=50.0 + self.seed_)

    explainer = fitted(above("speed", 60))
    assert best(explainer.explain(FAST, margin=1)).speed < 50 < 59 < best(explainer.explain(FAST)).speed
    explainer = Seeded(above("speed", 60)).fit(readings())
    assert [best(explainer.explain(FAST, random_state=seed)).speed for seed in (3, None)] == [53, 50]


def test_a_normal_row_may_be_its_own_first_answer():
    result = Brake(above("speed", 60)).fit(readings()).explain(row(speed=58.0), n=2, include_normal=True)
    assert result.counterfactuals.speed.tolist() == [58, 53]
