"""A shortcut guides the search and decides nothing, and neither it nor a probe leaves a trace in the process."""

import os
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.neighbors import LocalOutlierFactor

from iarc_plugin import Detector, Target
from iarc_plugin.models import Model, Scorer, Shortcut, wrap
from iarc_plugin.models.quiet import quietly
from iarc_plugin.tables import Table, table
from tests.core.tables import fitted, readings, row


class Speed(Model):
    """A classifier whose shortcut is off by `error` on the rows that `is_misread` picks."""

    kind = "classifier"

    def __init__(self, is_misread, error=1.0):
        self.is_misread, self.error = is_misread, error

    def predict(self, batch):
        return expit((batch["speed"] - 50) / 5)

    def decide(self, batch):
        return batch["speed"] > 50

    def shortcut(self, table):
        return Shortcut(lambda values: expit((values[:, 0] + self.error * self.is_misread(values) - 50) / 5))


@pytest.mark.parametrize("error", [4.0, -4.0, 1e-7])
def test_every_reported_probability_is_the_models_own(error):
    model = Speed(lambda values: values[:, 1] == 100.05, error)  # No training row has that heat.
    explainer, rows = fitted(model), pd.concat([row(speed=speed, heat=100.05) for speed in (40.0, 59.0, 62.0)])
    assert explainer.scorer_.shortcut is not None
    for some in (rows, rows.head(1), rows.head(2), rows.tail(1)):
        result = explainer.explain(some, target=Target(1, 0.9))
        assert (result.status["status"] == "found").tolist() == (model.predict(some) < 0.9).tolist()
        assert result.status["score"].tolist() == pytest.approx(model.predict(some).tolist(), abs=1e-12)
        own = model.predict(result.counterfactuals).to_numpy()
        assert (own >= 0.9).all() and np.asarray(result.scores) == pytest.approx(own, abs=1e-12)


@pytest.mark.parametrize("sampled", [20_000, 100])
def test_a_shortcut_that_misreads_one_rare_category_is_dropped(sampled, monkeypatch):
    monkeypatch.setattr(table, "SAMPLE_ROWS", sampled)
    train = readings(3000).assign(site="a")
    train.loc[1234, "site"] = "b"
    assert Scorer(Speed(lambda values: values[:, -1] == 1), Table(train)).shortcut is None
    assert Scorer(Speed(lambda values: values[:, -1] == 2), Table(train)).shortcut is not None


def test_a_few_tied_neighbours_do_not_cost_lof_its_shortcut():
    train = readings()[["speed", "heat"]].to_numpy() + np.random.default_rng(0).random((600, 2))
    train[:9] = 300 + np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1], [1.5, 0], [-3, 0], [0, 5], [0, -9]])
    for order in (slice(None), slice(None, None, -1)):
        model = LocalOutlierFactor(2, novelty=True).fit(train[order])
        shortcut = Scorer(wrap(model), Table(train)).shortcut
        assert shortcut.is_tied(train[[0, 100]]).tolist() == [True, False]


def test_threads_leave_the_warning_filters_as_they_were():
    def slow_speed(rows):
        time.sleep(0.002)
        return rows["speed"]

    result = fitted(Detector(slow_speed, 60)).explain(row(speed=75.0))
    before = list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: result.recheck(Detector(slow_speed, 60)), range(24)))
    assert warnings.filters == before


def test_a_quiet_thread_silences_no_other():
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        with quietly():
            warnings.warn("from a probe", stacklevel=1)
            other = threading.Thread(target=warnings.warn, args=["from the user"])
            other.start()
            other.join()
        warnings.warn("afterwards", stacklevel=1)
    assert [str(each.message) for each in caught] == ["from the user", "afterwards"]


def test_a_damaged_cache_of_compiled_code_is_rebuilt(tmp_path):
    names = ["empty_index", "garbled_index", "short_code", "changed_code", "sound"]
    lines = ["from iarc_plugin.models.compiling import compiled"]
    lines += [f"@compiled\ndef {name}(x):\n    return x + 0x12345678" for name in names]
    lines += [f"print({name}(0), len({name}.stats.cache_hits))" for name in names]
    (script := tmp_path / "loops.py").write_text("\n".join(lines))

    def values_and_hits():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        done = subprocess.run([sys.executable, script], env=environment, capture_output=True, text=True, check=True)
        return np.array(done.stdout.split(), dtype=int).reshape(-1, 2).T.tolist()

    values = values_and_hits()[0]
    damages = {
        "*empty_index*.nbi": lambda content: b"",
        "*garbled_index*.nbi": lambda content: content[::-1],
        "*short_code*.nbc": lambda content: content[:100],
        "*changed_code*.nbc": lambda content: content.replace(b"\x78\x56", b"\x79\x56").replace(b"loops", b"loopz"),
    }
    for pattern, damage in damages.items():
        (path,) = tmp_path.rglob(pattern)
        path.write_bytes(damage(path.read_bytes()))
    assert values_and_hits() == [values, [0, 0, 0, 0, 1]]
    assert values_and_hits() == [values, [1, 1, 1, 1, 1]]


def test_lof_keeps_its_shortcut_where_very_many_rows_are_equal():
    train = np.r_[np.random.default_rng(0).normal(size=(300, 3)), np.full((200, 3), 0.5)]
    with quietly():
        model = LocalOutlierFactor(5, novelty=True).fit(train)
    rows = train[::10] + 0.01
    shortcut = Scorer(wrap(model), Table(train)).shortcut
    assert shortcut.predict(rows) == pytest.approx(-model.decision_function(rows))
