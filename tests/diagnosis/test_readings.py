"""Sentences and severities, read as a table's owner would."""

import numpy as np
import pandas as pd
import pytest

from iarc_plugin import IARC, Detector


@pytest.fixture(scope="module")
def birds():
    rng = np.random.default_rng(0)
    size = rng.normal(size=300)
    length, mass = 44 + 3 * size + rng.normal(0, 2, 300), 4200 + 600 * size + rng.normal(0, 300, 300)
    line = np.arange(300)
    table = pd.DataFrame({"line": line, "wear": (line / 10 + rng.normal(size=300)).round(1)})
    return table.assign(length_mm=length.round(1), mass_g=mass.round(2))


@pytest.fixture(scope="module")
def explainer(birds):
    return IARC().fit(birds)


def test_a_name_that_gives_its_unit_is_not_taken_for_another(birds, explainer):
    rows = birds.iloc[145:155].assign(length_mm=13.4)
    assert set(explainer.explain(rows).changes["fault"]) == {"wrong value"}


def test_a_slip_down_by_a_thousand_is_worse_than_a_high_value(birds, explainer):
    rows = birds.iloc[[150, 150]].assign(mass_g=[4.2, 8000])
    slip, high = explainer.explain(rows).status["severity"]
    assert slip > high


def test_no_sentence_leans_on_a_row_number(birds, explainer):
    why = explainer.explain(birds.iloc[[150]].assign(wear=150)).status["why"].item()
    assert why.startswith("wear")
    assert "line 150" not in why


def test_no_sentence_leans_on_a_category_that_one_row_has():
    rng = np.random.default_rng(0)
    maker = np.r_[rng.choice(["Acme", "Birk", "Cole"], 297), ["Dent", "Eyre", "Fell"]]
    price = pd.Series(maker).map({"Acme": 20, "Birk": 50}).fillna(80) + rng.normal(0, 2, 300).round()
    explainer = IARC().fit(pd.DataFrame({"maker": maker, "price": price}))
    common, rare = explainer.explain(pd.DataFrame({"maker": ["Acme", "Dent"], "price": -999})).status["why"]
    assert "with maker Acme" in common and "with maker" not in rare and "Birk" not in rare


def test_why_names_what_the_detector_reacts_to_and_not_a_higher_cell_that_it_hardly_reads():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(50, 5, (1000, 2)).round(1), columns=["load", "heat"])
    detector = Detector(lambda rows: rows.load + rows.heat / 100, 55.5)
    assert IARC(detector).fit(table).explain({"load": 56.0, "heat": 61.0}).status["why"].item().startswith("load (56)")
