"""A folder that an earlier release saved gives the explainer that the same arguments and rows give today."""

from pathlib import Path

import numpy as np
import pytest

from tests.formats import cases

pytest.importorskip("alibi")

import dill
from alibi.saving import load_explainer

import iarc_alibi
from iarc_alibi import IARCExplainer, version1

SAVED = Path(__file__).parent / "version-1"


@pytest.mark.parametrize("name", cases.TABULAR)
def test_a_tabular_explainer_opens_whole(name):
    predictor, arguments, train, fit_arguments = cases.TABULAR[name]
    loaded = IARCExplainer.load(SAVED / name, predictor)
    fresh = IARCExplainer(predictor, **arguments).fit(train, **fit_arguments)
    assert (loaded.causal_model, loaded.constraints) == (fresh.causal_model, fresh.constraints)
    assert dict(loaded.explainer_.roles_) == dict(fresh.explainer_.roles_)
    rows = cases.ASKED[:1] if name == "frame" else train[:2]
    found, expected = loaded.explain(rows), fresh.explain(rows)
    assert np.all(found.success)
    np.testing.assert_array_equal(found.cf["X"], expected.cf["X"])


def test_an_unfitted_explainer_opens_and_can_be_fitted():
    loaded = IARCExplainer.load(SAVED / "unfitted", cases.chances)
    with pytest.raises(ValueError, match="not fitted"):
        loaded.explain(cases.CODED[:1])
    assert loaded.fit(cases.CODED).explain(cases.CODED[:1]).cf["class"] == 1


@pytest.mark.parametrize("method", cases.MASKS)
def test_a_mask_explainer_opens_whole(method):
    pytest.importorskip("captum")
    loaded = iarc_alibi.MaskExplainer.load(SAVED / method, cases.burst)
    fresh = iarc_alibi.MaskExplainer(cases.burst, method, cases.SENSORS, **cases.MASKS[method]).fit(cases.SERIES)
    other = cases.SERIES[:1] + 2  # Its own baseline and spread are not those of the training series.
    found = loaded.explain(other)
    assert (found.status, found.feature_names) == (["found"], cases.SENSORS)
    assert loaded.meta["params"] == fresh.meta["params"]
    np.testing.assert_allclose(found.saliency, fresh.explain(other).saliency, atol=1e-6)


def test_a_mask_explainer_keeps_the_users_own_perturbation():
    torch = pytest.importorskip("torch")
    loaded = iarc_alibi.MaskExplainer.load(SAVED / "own-perturbation", cases.burst)
    assert isinstance(loaded.explainer.perturbation, torch.nn.Linear)
    fresh = iarc_alibi.MaskExplainer(cases.burst, perturbation=loaded.explainer.perturbation)
    saliency = loaded.explain(cases.SERIES[:1]).saliency
    np.testing.assert_array_equal(saliency, fresh.explain(cases.SERIES[:1]).saliency)
    assert saliency[0, 4:7, 1].max() > 0.9 and saliency.sum() - saliency[0, 4:7, 1].sum() < 0.1


@pytest.mark.parametrize("method", cases.MASKS)
def test_a_mask_explainer_saved_today_keeps_all_that_it_learned(method, tmp_path):
    pytest.importorskip("captum")
    explainer = iarc_alibi.MaskExplainer(cases.burst, method, cases.SENSORS, **cases.MASKS[method]).fit(cases.SERIES)
    explainer.save(tmp_path)
    loaded, other = iarc_alibi.MaskExplainer.load(tmp_path, cases.burst), cases.SERIES[:1] + 2
    assert vars(loaded.explainer).keys() == vars(explainer.explainer).keys()
    np.testing.assert_array_equal(loaded.explain(other).saliency, explainer.explain(other).saliency)


@pytest.mark.parametrize("name", [*cases.TABULAR, *cases.MASKS])
def test_reading_a_folder_needs_none_of_our_classes(name, monkeypatch):
    asked, find_class = [], dill.Unpickler.find_class
    monkeypatch.setattr(dill.Unpickler, "find_class", lambda *where: asked.append(where[1]) or find_class(*where))
    assert version1.read(SAVED / name).meta["format_version"] == 1
    assert asked and not [module for module in asked if module.startswith("iarc")]


def test_alibis_own_loader_opens_a_folder():
    loaded = load_explainer(SAVED / "coded", cases.chances)
    assert isinstance(loaded, IARCExplainer) and loaded.explain(cases.CODED[:1]).success


def test_the_other_explainers_folder_is_named_as_such():
    with pytest.raises(ValueError, match="saved by MaskExplainer"):
        IARCExplainer.load(SAVED / "occlusion", cases.chances)


def test_every_kind_of_law_survives_saving(tmp_path):
    laws = cases.EVERY_KIND_OF_LAW.add(formulas={"half": lambda width, height: width * height / 2})
    IARCExplainer(cases.chances, causal_model=laws).save(tmp_path)
    loaded = IARCExplainer.load(tmp_path, cases.chances).causal_model
    assert loaded.formulas["half"](3, 4) == 6
    assert loaded.remove(effects=["half"]) == laws.remove(effects=["half"])
