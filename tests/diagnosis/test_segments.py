"""Rows that are flagged even when they are right, as a factory's bill is among homes'."""

import numpy as np
import pandas as pd
import pytest

from iarc_plugin import IARC, CausalModel, Detector
from tests.diagnosis.tables import meters

LARGE = Detector(lambda rows: rows.used, 6_000)


@pytest.fixture(scope="module")
def explainer():
    return IARC(LARGE).fit(meters())


@pytest.fixture(scope="module")
def factories():
    return meters(seed=1).query("6000 < used < 40000").head(40)


def test_a_large_row_may_stray_further_from_a_learned_law(factories):
    explainer = IARC(Detector(lambda rows: rows.used, 12_000), CausalModel([("used", "before")])).fit(meters())
    assert (explainer.explain(factories).status["verdict"] == "fault").mean() <= 0.05


def test_a_slip_is_put_right_before_the_answer_goes_further(explainer, factories):
    result = explainer.explain(factories.assign(used=factories.used * 10))
    assert result.status["why"].str.match(r"used \([\d,]+\) is 10 times").all()
    assert result.status["reason"].str.contains("also changes cells that look right|hard to believe").all()
    assert (result.changes.query("feature == 'used'")["fault"] == "slip").all()
    told = [
        sentence.startswith(f"correct used from {10 * used:.0f} to {used:.0f};")
        and f"used from {used:.0f} to" in sentence
        for sentence, used in zip(result.sentences.str.replace(",", ""), factories.used, strict=True)
    ]
    assert np.mean(told) >= 0.85


def test_an_answer_that_only_corrects_has_no_caveat(explainer):
    homes = meters(seed=1).query("kind == 'home' and used > 300").head(20)
    result = explainer.explain(homes.assign(used=homes.used * 100))
    assert result.counterfactuals.used.tolist() == homes.used.tolist() and (result.status["reason"] == "").all()


def test_a_row_that_breaks_a_formula_is_never_called_sound(explainer, factories):
    why = explainer.explain(factories.assign(before=factories.after, after=factories.before)).status["why"]
    assert not why.str.contains("no cell looks wrong|alarm is weak|each value is ordinary").any()


@pytest.mark.parametrize("seed", range(3))
def test_a_few_rates_are_not_dressed_up_as_a_formula(seed):
    formulas = IARC().fit(meters(seed=seed)).causal_model_.formulas
    assert set(formulas) == {"after", "energy", "standing", "total"}


def test_a_common_category_is_no_misspelling_of_a_rare_one():
    rng = np.random.default_rng(0)
    service = np.r_[rng.choice(["parcel", "freight"], 799), ["freightt"]]
    table = pd.DataFrame({"service": service, "van": np.where(service == "parcel", "small", "large")})
    table["depot"] = np.where(service == "parcel", "town", "port")
    table["weight"] = np.where(service == "parcel", 5, 120) * rng.lognormal(0, 0.1, 800).round(1)
    result = (
        IARC()
        .fit(table)
        .explain(
            pd.concat([table.query("service == 'parcel'").head(1), table.tail(1)]).assign(
                service=["freight", "freightt"]
            )
        )
    )
    assert result.counterfactuals.service.tolist() == ["parcel", "freight"]
    assert result.status["why"].str.contains("misspelling").tolist() == [False, True]


def test_a_slip_down_in_a_large_row_is_not_blamed_on_its_other_cells():
    table = meters().drop(columns=["before", "after"])
    explainer, rows = IARC(Detector(lambda rows: rows.energy, 1_200)).fit(table), table.query("energy > 1200").head(40)
    assert (explainer.root_causes(rows.assign(used=rows.used / 10)).idxmax(axis=1) == "used").all()
    mislabelled = IARC().fit(table).explain(rows.assign(kind="shop"))
    assert mislabelled.status["why"].str.startswith("kind (shop)").mean() >= 0.9
