import itertools

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

from iarc_plugin import CausalModel


@pytest.fixture(autouse=True)
def no_windows():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def texts(figure):
    figure.canvas.draw()
    return "\n".join(text.get_text() for text in figure.findobj(Text))


def test_the_changes_are_on_the_ranges_and_on_the_graph(queue):
    figure = queue.plot("a")
    assert "31.6 → 19.2  (action)" in texts(figure.axes[0].figure)
    assert "density\n1.006 → 0.999" in texts(figure.axes[1].figure)
    before, after = figure.axes[0].lines[0].get_xdata()
    assert 0.9 < after < 1 < before


def test_picking_a_row_and_a_rank(queue):
    assert "9 → 12" in texts(queue.plot("a", rank=1))
    assert "no answer: acid is immutable" in texts(queue.plot(position=4))
    assert "already normal" in texts(queue.plot("e", position=5))


@pytest.mark.parametrize(
    ("choice", "error", "message"),
    [
        ({"row": "e"}, ValueError, r"position= one of \[4, 5\]"),
        ({"row": "z"}, KeyError, "No row has the label 'z'"),
        ({"row": 0}, KeyError, "No row has the label 0"),
        ({}, ValueError, "one of the 6 rows"),
        ({"position": 6}, ValueError, "position="),
        ({"row": "a", "position": 1}, ValueError, "position="),
        ({"row": "a", "rank": 2}, ValueError, "no rank 2"),
    ],
)
def test_a_bad_choice_is_named(queue, choice, error, message):
    with pytest.raises(error, match=message):
        queue.plot(**choice)


def test_a_category_shows_how_common_it_is(answered):
    train = pd.DataFrame({"cask": ["clay", "oak", "oak", "oak"]})
    assert "25% → 75% of normal rows" in texts(answered(train, train.head(1), [(0, {"cask": "oak"})]).plot())


def test_a_tuple_label(wines, answered):
    rows = wines.head(2).set_axis(pd.MultiIndex.from_tuples([("a", 1), ("a", 2)]))
    assert "Row a, 2" in texts(answered(wines, rows, [(1, {"age": 30})]).plot(("a", 2)))


def test_names_are_not_read_as_mathematics(awkward):
    assert "$\\frac{1$" in texts(awkward.plot(position=0))


def test_no_labels_overlap_at_200_columns(answered):
    train = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 200))).add_prefix("sensor ")
    chain = CausalModel([(f"sensor {j // 2}", f"sensor {j}") for j in range(1, 60)])
    figure = answered(train, train.head(1), [(0, dict.fromkeys(train.columns[::2], 0.5))], chain).plot()
    assert "and 86 more changes" in texts(figure)
    for ax in figure.axes:
        boxes = [text.get_window_extent() for text in ax.texts if text.get_text()]
        assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
        assert all(figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
