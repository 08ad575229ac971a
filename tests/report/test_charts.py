"""The curves and the lines of a time-series page, apart from any method."""

import re

import numpy as np
import pandas as pd

from iarc_plugin.report.charts import HEIGHT, MOST_POINTS, chart
from iarc_plugin.report.series import repair_story
from iarc_plugin.search.query import ACTION, CONSEQUENCE, UNCHANGED


def test_a_long_curve_is_thinned_but_keeps_its_spikes_and_gaps():
    curve = np.zeros(100_003)
    curve[[12_345, 100_002]], curve[50_000:60_000] = (7, -3), np.nan
    drawn = chart("level", {"read": curve})
    heights = [int(height) for height in re.findall(r",(\d+)", drawn.curves["read"])]
    assert len(heights) <= MOST_POINTS
    assert (min(heights), max(heights), drawn.low, drawn.high) == (0, HEIGHT, "-3", "7")
    assert drawn.curves["read"].count("M") == 2


def test_a_flat_curve_is_in_the_middle_and_an_empty_one_is_not_drawn():
    drawn = chart("level", {"read": np.full(2, 5.0), "expected": np.full(2, np.nan)})
    assert drawn.curves == {"read": "M250,100 750,100h0", "expected": ""}


def test_each_kind_of_fault_is_one_line():
    readings = pd.DataFrame(np.array([[9, -9, 8, -8, 0], [2, 2, 2, 2, 0], [np.nan, np.nan, 0, 0, 5], [1] * 5]).T)
    repaired = np.array([[0] * 5, [1, 3, 1, 3, 0], [0] * 5, [0] * 5], dtype=float).T
    kinds = np.where(readings == repaired, UNCHANGED, [ACTION, ACTION, ACTION, CONSEQUENCE])
    story = repair_story(readings, repaired, kinds, np.ones(kinds.shape))
    assert story.lines == [
        "sensor 0 was erratic from step 0 to 3: at worst 9 instead of about 0.",
        "sensor 1 was stuck at 2 from step 0 to 3.",
        "sensor 2 had no reading from step 0 to 1.",
        "sensor 2 was too high at step 4: 5 instead of about 0.",
    ]
    assert story.text.endswith("read as expected. sensor 3 only moved as a consequence.")
