"""A folder that an earlier release saved gives the explainer that the same arguments and rows give today."""

import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

from tests.formats import cases

pytest.importorskip("alibi")

import dill
from alibi.saving import load_explainer, save_explainer

import iarc_alibi
from iarc_alibi import IARCExplainer, version1

SAVED = Path(__file__).parent / "version-1"
FOLDERS = [SAVED, SAVED.with_name("version-2"), SAVED.with_name("release-d7f07c3")]
EVERY_VERSION = pytest.mark.parametrize("folder", FOLDERS, ids=lambda path: path.name)


@pytest.mark.parametrize("name", cases.TABULAR)
@EVERY_VERSION
def test_a_tabular_explainer_opens_whole(name, folder):
    predictor, arguments, train, fit_arguments = cases.TABULAR[name]
    loaded = IARCExplainer.load(folder / name, predictor)
    fresh = IARCExplainer(predictor, **arguments).fit(train, **fit_arguments)
    assert (loaded.causal_model, loaded.constraints) == (fresh.causal_model, fresh.constraints)
    assert dict(loaded.explainer_.roles_) == dict(fresh.explainer_.roles_)
    rows = cases.ASKED[:1] if name == "frame" else train[:2]
    found, expected = loaded.explain(rows), fresh.explain(rows)
    assert np.all(found.success)
    np.testing.assert_array_equal(found.cf["X"], expected.cf["X"])


@EVERY_VERSION
def test_an_unfitted_explainer_opens_and_can_be_fitted(folder):
    loaded = IARCExplainer.load(folder / "unfitted", cases.chances)
    with pytest.raises(ValueError, match="not fitted"):
        loaded.explain(cases.CODED[:1])
    assert loaded.fit(cases.CODED).explain(cases.CODED[:1]).cf["class"] == 1


@pytest.mark.parametrize("method", cases.MASKS)
@EVERY_VERSION
def test_a_mask_explainer_opens_whole(method, folder):
    pytest.importorskip("captum")
    loaded = iarc_alibi.MaskExplainer.load(folder / method, cases.burst)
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


@EVERY_VERSION
def test_alibis_own_loader_opens_a_folder(folder):
    loaded = load_explainer(folder / "coded", cases.chances)
    assert isinstance(loaded, IARCExplainer) and loaded.explain(cases.CODED[:1]).success


def test_alibis_own_loader_needs_no_import_of_ours(tmp_path):
    class Unknown(IARCExplainer):
        pass

    IARCExplainer().fit(cases.BOARDS).save(tmp_path / "ours")
    Unknown().save(tmp_path / "theirs")
    script = "from alibi.saving import load_explainer as load; print(type(load('ours', None))); load('theirs', None)"
    run = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert "IARCExplainer" in run.stdout and "saved by Unknown. Import the module" in run.stderr


@EVERY_VERSION
def test_the_other_explainers_folder_is_named_as_such(folder):
    with pytest.raises(ValueError, match="saved by MaskExplainer"):
        IARCExplainer.load(folder / "occlusion", cases.chances)


def test_every_kind_of_law_survives_saving(tmp_path):
    IARCExplainer(cases.chances, causal_model=cases.EVERY_KIND_OF_LAW).save(tmp_path)
    assert IARCExplainer.load(tmp_path, cases.chances).causal_model == cases.EVERY_KIND_OF_LAW


def test_code_is_left_out_and_given_again(tmp_path):
    torch = pytest.importorskip("torch")
    network = torch.nn.Linear(2, 2)
    with pytest.warns(UserWarning, match="perturbation="):
        iarc_alibi.MaskExplainer(cases.burst, perturbation=network).save(tmp_path)
    with pytest.raises(ValueError, match="perturbation could not be saved"):
        iarc_alibi.MaskExplainer.load(tmp_path, cases.burst)
    assert iarc_alibi.MaskExplainer.load(tmp_path, cases.burst, perturbation=network).explainer.perturbation is network


def test_saving_over_an_old_folder_leaves_no_pickle_that_load_reads_and_no_id(tmp_path):
    folder = shutil.copytree(SAVED / "frame", tmp_path / "frame")
    old = IARCExplainer.load(folder, cases.BOARD_DETECTOR)
    save_explainer(old, folder)
    assert sorted(path.name for path in folder.iterdir()) == ["explainer.iarc", "meta.dill"]
    assert dill.loads((folder / "meta.dill").read_bytes()).keys() == {"name", "version", "format_version"}
    with zipfile.ZipFile(folder / "explainer.iarc") as file:
        assert b"board 1" not in file.read("content.json")
    (folder / "meta.dill").write_text("no pickle")
    new = IARCExplainer.load(folder, cases.BOARD_DETECTOR)
    assert new.explain(cases.ASKED, n=2).result.to_json() == old.explain(cases.ASKED, n=2).result.to_json()


def test_an_explainer_without_a_predictor_is_saved(tmp_path):
    explainer, slipped = IARCExplainer().fit(cases.BOARDS), cases.BOARDS[:1].assign(area=200.0)
    explainer.save(tmp_path)
    found, again = (each.explain(slipped) for each in (explainer, IARCExplainer.load(tmp_path)))
    assert found.success and again.to_json() == found.to_json()


def test_a_released_folder_without_a_predictor_opens_and_mends_a_row():
    found = IARCExplainer.load(FOLDERS[-1] / "no-predictor").explain(cases.sales()[:1].assign(total=100.0))
    assert found.result.counterfactuals["total"].tolist() == [10]


def test_a_subclass_keeps_its_attributes(tmp_path):
    class Tagged(IARCExplainer):
        pass

    explainer = Tagged(cases.chances)
    explainer.owner = ("team", 7)
    explainer.save(tmp_path)
    assert load_explainer(tmp_path, cases.chances).owner == ("team", 7)


def test_a_newer_folder_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "explainer.iarc", "w") as file:
        file.writestr("content.json", '{"format": "iarc-alibi-explainer", "version": 4}')
    with pytest.raises(ValueError, match="format version 4"):
        IARCExplainer.load(tmp_path, cases.chances)
