"""A result shares nothing by accident."""

import json
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from iarc_plugin import IARC, CausalModel, Constraints, Detector

FIRST_NUMBER = 7_100_200


@pytest.fixture(scope="module")
def patients():
    random = np.random.default_rng(0)
    dose = random.normal(20, 2, 300).round(1)
    names = [f"name-{i:03}" for i in range(300)]
    columns = {
        "name": names,
        "file": pd.Categorical([f"file-{i:03}" for i in range(300)]),
        "family": [f"family-{i // 2:03}" for i in range(300)],
        "number": FIRST_NUMBER + 7 * random.permutation(300),
        "ward": pd.Categorical(random.choice(["east", "west", "north"], 300)),
        "insured": random.random(300) < 0.5,
        "dose": np.r_[21.0, 30.0, dose[2:]],
        "level": random.normal(5, 1, 300),
    }
    index = pd.MultiIndex.from_arrays([[f"key-{i:03}" for i in range(300)], columns["file"]], names=["key", "kept"])
    return pd.DataFrame(columns, index).assign(cost=lambda rows: 2 * rows.dose)


def explainer_for(train, causal_model=None):
    constraints = Constraints(immutable=["file", "family", "number"], rules=["dose > 0 or family == 'family-000'"])
    return IARC(Detector(lambda rows: rows.dose, 25), causal_model, constraints).fit(train)


def page_of(result, folder):
    result.to_html(folder / "page.html")
    return (folder / "page.html").read_text(encoding="utf-8")


def test_later_edits_reach_neither_the_result_nor_its_other_tables(patients):
    rows, explainer = patients.iloc[:2].copy(), explainer_for(patients, CausalModel([]))
    result, expected = explainer.explain(rows), explainer.explain(rows.copy())
    rows.iloc[1] = patients.iloc[5]
    rows.index.names = ["other", "names"]
    pd.testing.assert_frame_equal(result.counterfactuals, expected.counterfactuals)
    pd.testing.assert_frame_equal(result.status, expected.status)
    result.counterfactuals.iloc[0], result.scores.iloc[0], result.positions[0] = patients.iloc[5], 99.0, 0
    assert result.to_json() == expected.to_json()


def test_a_column_that_was_not_given_to_fit_is_in_no_page_and_no_json(patients, tmp_path):
    result = explainer_for(patients, CausalModel([])).explain(patients.iloc[:2].assign(ssn="078-05-1120"))
    assert result.counterfactuals["ssn"].tolist() == ["078-05-1120"]
    for text in (page_of(result, tmp_path), result.to_json(), repr(result), result._repr_html_()):
        assert "078-05-1120" not in text and '"ssn"' not in text
    content = json.loads(result.to_json())
    assert content["columns"] == list(patients) and len(content["rows"][1]["answers"][0]["values"]) == patients.shape[1]


@pytest.mark.parametrize("laws", ["learned", "a closure"])
def test_a_pickled_result_holds_no_other_row_and_reports_the_same(patients, tmp_path, laws):
    closure = CausalModel([("family", "level")], {"cost": lambda dose: 2 * dose + 0 * len(patients)})
    result = explainer_for(patients, None if laws == "learned" else closure).explain(patients.iloc[:2], n=2)
    stored = pickle.dumps(result)
    others = patients.iloc[2:].reset_index()
    texts = [text.encode() for name in ("name", "file", "family", "key") for text in others[name]]
    numbers = [np.array(number, dtype).tobytes() for number in others["number"] for dtype in (float, np.int64)]
    assert not [secret for secret in texts + numbers if secret in stored]
    assert sum(np.float64(level).tobytes() in stored for level in others["level"]) <= 5  # the normal ranges

    loaded = pickle.loads(pickle.dumps(pickle.loads(stored)))
    assert (repr(loaded), loaded.to_json()) == (repr(result), result.to_json())
    page, same_page = (page_of(each, tmp_path).partition('id="data"')[2] for each in (result, loaded))
    assert page == same_page and "dose" in page
    pd.testing.assert_frame_equal(loaded.changes, result.changes)
    pd.testing.assert_frame_equal(*(each.counterfactuals.astype({"file": str}) for each in (loaded, result)))
    for position in (0, 1):
        figures = [each.plot(position=position) for each in (loaded, result)]
        drawn, same_drawn = ([text.get_text() for text in figure.axes[0].texts] for figure in figures)
        assert drawn == same_drawn
        plt.close("all")


def test_a_pickled_result_keeps_changed_categories(patients):
    detector = Detector(lambda rows: (rows.ward == "east") | rows.insured, 0.5)
    rows = patients[(patients.ward == "east") & patients.insured].head(1)
    result = IARC(detector, CausalModel([])).fit(patients).explain(rows)
    loaded = pickle.loads(pickle.dumps(result))
    assert set(loaded.changes["feature"]) == {"ward", "insured"} and loaded.to_json() == result.to_json()
    assert loaded.counterfactuals.dtypes.drop("file").equals(rows.dtypes.drop("file"))


def test_a_pickled_result_of_polars_rows_holds_no_other_label_of_an_enum():
    polars = pytest.importorskip("polars")
    names = [f"name-{i:03}" for i in range(100)]
    train = polars.DataFrame({"name": polars.Series(names, dtype=polars.Enum(names)), "dose": range(100)})
    result = IARC(Detector(lambda rows: rows["dose"], 90)).fit(train, ignore=["name"]).explain(train.tail(1))
    stored = pickle.dumps(result)
    assert [name for name in names if name.encode() in stored] == ["name-099"]


def test_a_result_shows_only_what_the_manual_documents(patients):
    result = explainer_for(patients, CausalModel([])).explain(patients.iloc[:2])
    tables = {"counterfactuals", "sentences", "scores", "positions", "status", "changes", "blame", "stories", "costs"}
    assert {name for name in dir(result) if name[0] != "_"} == tables | {
        "apply",
        "by",
        "laws",
        "notes",
        "plot",
        "plot_blame",
        "plot_by",
        "recheck",
        "to_html",
        "to_json",
    }
