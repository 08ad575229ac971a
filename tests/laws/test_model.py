import io
import json
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from iarc_plugin.laws import CausalModel, check_model
from iarc_plugin.laws.drawing import draw
from iarc_plugin.tables import Table

EDGES = [("a", "c", -1), ("b", "c", 0)]


@pytest.mark.parametrize(
    "edges",
    [
        [("a", "c", -1), ("b", "c")],
        [["a", "c", "-"], ["b", "c", None]],
        pd.read_csv(io.StringIO("cause,effect,sign\na,c,-1\nb,c,\n,,\n")),
        pd.DataFrame({" Sign": pd.array([-1, None], "Int64"), "Effect": ["c", "c"], "CAUSE": ["a", "b"]}),
        nx.DiGraph([("a", "c", {"sign": -1}), ("b", "c")]),
    ],
)
def test_every_spelling_of_a_graph_reads_alike(edges):
    assert sorted(CausalModel(edges).signed_edges) == EDGES


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"edges": [("a", "b"), ("b", "c"), ("c", "a")]}, "cycle: a -> b -> c -> a"),
        ({"edges": [("b", "a")], "formulas": {"b": "2 * a"}}, "cycle"),
        ({"edges": [("a", "b", 2)]}, "must be 1, -1 or empty"),
        ({"edges": [("a", "b", 1), ("a", "b", -1)]}, "both signs"),
        ({"edges": ("ab", "cd")}, "An edge is"),
        ({"edges": "a -> b"}, "not a str"),
        ({"edges": nx.Graph([("a", "b")])}, "directed"),
        ({"edges": pd.DataFrame({"from": ["a"], "to": ["b"]})}, "'cause'"),
        ({"edges": [("a", "b")], "forbidden": [("a", "b")]}, "forbidden"),
        ({"formulas": {"a": "b.real"}}, "not arithmetic"),
        ({"orderings": ["a + b"]}, "not a condition"),
    ],
)
def test_bad_models_are_refused_with_the_cause(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        CausalModel(**arguments)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (CausalModel([("agee", "height")]), "Did you mean 'age'"),
        (CausalModel(formulas={"height": "agee * 2"}), "Did you mean 'age'"),
        (CausalModel(formulas={"height": lambda agee: agee * 2}), "formula of 'height'"),
        (CausalModel(formulas={"height": lambda rows: rows["height"]}), "cycle"),
        (CausalModel([("status", "height", 1)]), "no order"),
        (3, "must be a CausalModel"),
    ],
)
def test_a_model_is_checked_against_the_table(people, model, message):
    with pytest.raises((ValueError, TypeError), match=message):
        check_model(model, Table(people))


@pytest.mark.parametrize(
    "formula", ["height * LENGTH", lambda length, height: height * length, lambda rows: rows.height * rows["length"]]
)
def test_a_formula_implies_its_edges(fit, blocks, formula):
    fitted = fit(blocks, CausalModel(formulas={"area": formula}))
    assert set(fitted.model.graph.edges) == {("height", "area"), ("length", "area")}
    assert fitted.expect("area", height=7, length=6) == 42


def test_what_was_learned_prints_as_a_pattern_and_survives_a_file(fit, blocks, tmp_path):
    fitted = fit(blocks)
    assert "not proven causes" in str(fitted.model)
    assert "depends on" not in str(fitted.model)
    fitted.model.save(tmp_path / "laws.json")
    loaded = CausalModel.load(tmp_path / "laws.json")
    assert loaded == fitted.model == pickle.loads(pickle.dumps(loaded)) != CausalModel()
    again, values = fit(blocks, loaded), fitted.normal.values
    for first, second in zip(fitted.laws.mechanisms, again.laws.mechanisms, strict=True):
        assert second.learned
        np.testing.assert_array_equal(first.expect(values), second.expect(values))


def test_tuple_names_survive_a_file():
    a, b, c = ("x", 1), ("x", 2), ("y", (1, 2))
    model = CausalModel([(a, b, 1), (b, c)], {c: "2"}, forbidden=[(c, a)], learned=[(a, b)], learned_formulas=[c])
    assert CausalModel.from_json(model.to_json()) == model


def test_numbered_columns_survive_a_file():
    model = CausalModel([(np.int64(0), np.int64(1), 1)], formulas={2: "`0` + `1`"})
    assert CausalModel.from_json(model.to_json()) == model


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "version 2"),
        ({"format": "x"}, "not marked"),
        ({"formulas": [["a", "open('x')"]]}, "arithmetic"),
    ],
)
def test_a_strange_file_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        CausalModel.from_json(json.dumps(json.loads(CausalModel(EDGES).to_json()) | change))


def test_a_function_cannot_be_saved(tmp_path):
    with pytest.raises(ValueError, match="given as text"):
        CausalModel(formulas={"c": lambda a, b: a + b}).save(tmp_path / "laws.json")
    assert not list(tmp_path.iterdir())


def test_edits_make_copies_and_overrule_what_was_learned():
    learned = [("a", "c"), ("b", "c"), ("c", "d")]
    model = CausalModel(learned, {"c": "a + b"}, learned=learned, learned_formulas=["c"], orderings=["a <= b"])
    turned = model.add([("d", "c")])
    assert (list(turned.graph.edges), turned.formulas, turned.learned_edges) == ([("d", "c")], {}, [])
    assert not model.add(formulas={"c": "2 * a"}).is_learned("c")
    assert list(model.remove([("a", "c")]).graph.edges) == [("c", "d")]
    assert model.remove(effects=["c", "d"], orderings="a <= b") == model.stated() == CausalModel()
    assert len(model.graph.edges) == 3
    with pytest.raises(ValueError, match="does not have"):
        model.remove([("d", "c")])


def test_the_picture_keeps_names_as_text_and_dashes_learned_edges():
    model = CausalModel([("$x_$", "y", 1), ("y", "z"), ("$x_$", "z")], learned=[("y", "z")])
    ax = draw(model.graph, Figure().subplots(), labels={"z": "z: 1 to 2"}, colours={"z": "orange"})
    ax.figure.savefig(io.BytesIO())
    assert {"$x_$", "y", "z: 1 to 2", "+"} <= {text.get_text() for text in ax.texts}
    arrows = [text.arrow_patch for text in ax.texts if getattr(text, "arrow_patch", None)]
    assert sorted(arrow.get_linestyle() for arrow in arrows) == ["-", "-", "--"]


def test_printing_shows_a_stated_edge_under_a_learned_formula_and_no_control_characters():
    model = CausalModel([("a", "c", 1), ("x\n", "y")], {"c": "a * b"}, learned=[("b", "c")], learned_formulas=["c"])
    assert str(model).splitlines()[:3] == ["Stated:", "  c depends on a (+)", "  y depends on x\\n"]
