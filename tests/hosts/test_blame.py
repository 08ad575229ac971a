"""Blame and stories through each host."""

import numpy as np
import pandas as pd

from iarc_plugin import IARC, Detector

TRAIN = pd.DataFrame(np.random.default_rng(0).normal(10, 2, (300, 3)).round(2), columns=["a", "b", "unread"])
DETECTOR = Detector(lambda rows: rows["a"] + 0.1 * rows["b"], threshold=14)
ALERTS = TRAIN[TRAIN.eval("a + 0.1 * b") > 14]


def test_a_host_gives_the_blame_and_the_stories_of_the_plain_api(Host):
    host, plain = Host(DETECTOR, TRAIN), IARC(DETECTOR).fit(TRAIN).explain(ALERTS)
    host.ask(ALERTS)
    np.testing.assert_allclose(host.result.blame, plain.blame, atol=1e-5)
    assert (host.result.blame.idxmax(axis=1) == "a").all() and (host.result.blame["unread"] == 0).all()
    assert host.result.stories["rule"].tolist() == plain.stories["rule"].tolist()
