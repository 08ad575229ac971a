"""JSON that earlier releases wrote. Results have no reader, so today's must still suit a program that read theirs."""

import json
from pathlib import Path

import numpy as np
import pytest

from iarc_plugin import CausalModel
from tests.formats import cases

HERE = Path(__file__).parent


@pytest.fixture(params=["first", "release-d7f07c3"])
def path_of(request):
    """Gives the path of a file, as the first version of its format had it or as the last release wrote it."""
    pattern = "version-*" if request.param == "first" else request.param
    return lambda name: min(HERE.glob(f"{pattern}/{name}"))


@pytest.fixture
def saved(path_of):
    return lambda name: json.loads(path_of(name).read_text())


def paths(content, path=""):
    """Each place in a JSON document, with the type of what stands there."""
    if isinstance(content, dict):
        return {found for key, part in content.items() for found in paths(part, f"{path}.{key}")}
    if isinstance(content, list):
        return {found for part in content for found in paths(part, f"{path}[]")}
    return {(path, type(content))}


def pick(content, *keys):
    return {key: content[key] for key in keys}


def test_laws_open_whole(path_of):
    laws = CausalModel.load(path_of("laws.json"))
    assert laws == cases.EVERY_KIND_OF_LAW
    assert {("damp", "strength", -1), (("depot", 1), 7, 0)} <= set(laws.signed_edges)
    assert laws.formulas == {"area": "width * height", "total": "price + tax"}
    assert [laws.is_learned(name) for name in ("area", "total", "price")] == [False, True, True]
    assert (laws.learn, laws.forbidden, laws.orderings) == (True, [("weight", "width")], ["height <= width"])


def test_a_result_keeps_its_keys_and_says_the_same_of_the_input(saved):
    old, new = saved("result.json"), json.loads(cases.table_result().to_json())
    assert paths(old) <= paths(new)
    assert pick(new, "format", "model", "columns") == pick(old, "format", "model", "columns")
    assert new["dtypes"] == cases.ASKED.dtypes.astype(str).tolist()
    of_a_row = "row", "position", "status", "score", "values"
    assert [pick(row, *of_a_row) for row in new["rows"]] == [pick(row, *of_a_row) for row in old["rows"]]


@pytest.mark.parametrize("written", ["earlier", "today"])
def test_the_answers_of_a_result_keep_their_meaning(written, saved):
    content = json.loads(cases.table_result().to_json()) if written == "today" else saved("result.json")
    wide, fine, tall = content["rows"]
    assert not fine["answers"] and not tall["answers"] and "height" in tall["reason"]
    assert [answer["rank"] for answer in wide["answers"]] == [0, 1]
    before = dict(zip(content["columns"], wide["values"], strict=True))
    for answer in wide["answers"]:
        after = dict(zip(content["columns"], answer["values"], strict=True))
        changes = {change["feature"]: change for change in answer["changes"]}
        assert answer["score"] == after["width"] + after["height"] <= 26
        assert changes.keys() == {name for name in before if before[name] != after[name]}
        assert all((c["before"], c["after"]) == (before[name], after[name]) for name, c in changes.items())
        assert changes["width"]["kind"] in ("action", "repair") and changes["area"]["kind"] == "consequence"


def test_saliency_keeps_its_keys_and_meaning(saved):
    pytest.importorskip("captum")
    old, new = saved("saliency.json"), json.loads(cases.saliency_result().to_json())
    np.testing.assert_allclose(new["saliency"], old["saliency"], atol=1e-4)
    same = old.keys() - {"saliency", "version"}
    assert pick(new, *same) == pick(old, *same)


def test_a_repair_keeps_its_keys_and_meaning(saved):
    pytest.importorskip("torch")
    old, new = saved("repair.json"), json.loads(cases.repair_result().to_json())
    assert paths(old) <= paths(new)
    same = "format", "method", "series", "feature_names", "timestamps", "status", "score"
    assert pick(new, *same) == pick(old, *same)
    changed = np.array(old["kinds"]) != ""
    np.testing.assert_array_equal(np.array(new["kinds"]) != "", changed)
    np.testing.assert_array_equal(new["saliency"], old["saliency"])
    repaired = np.array(new["repaired"])
    np.testing.assert_array_equal(repaired[~changed], np.array(old["repaired"])[~changed])
    np.testing.assert_allclose(new["repaired_score"], np.abs(repaired[..., 1] - 5).max(axis=1), atol=1e-5)


def test_incidents_keep_their_keys_and_meaning(saved):
    old = saved("incidents.json")
    new = json.loads(cases.incidents_result().to_json())
    assert paths(old) <= paths(new)
    same = "format", "window", "threshold", "sensors"
    assert pick(new, *same) == pick(old, *same)
    of_one = "incident", "start", "end", "status", "verdict", "cause", "faults"
    assert [pick(line, *of_one) for line in new["incidents"]] == [pick(line, *of_one) for line in old["incidents"]]
    assert [line["faults"][0]["kind"] for line in old["incidents"]] == ["spike", "gap"]
    of_a_cell = "step", "time", "sensor", "before"
    assert pick(new["changes"], *of_a_cell) == pick(old["changes"], *of_a_cell)
    np.testing.assert_allclose(new["changes"]["after"], old["changes"]["after"], atol=1)
