import pandas as pd
import pytest
from sklearn.datasets import load_diabetes

from benchmarks import tables
from benchmarks.cells import Cell
from benchmarks.rivals import Meter, TwoClasses
from iarc_plugin import CausalModel


@pytest.fixture(scope="module")
def cell():
    law = CausalModel(formulas={"s1": "s2 + s3 + exp(s5) / 5"})
    return Cell.of("diabetes", load_diabetes(as_frame=True, scaled=False).data.head(120), law, "svm")


def test_explained_rows_are_flagged_and_unseen(cell):
    assert (cell.detector.predict(cell.rows) == -1).all()
    assert len(cell.rows) + len(cell.train) == 120
    assert cell.rows.index.intersection(cell.train.index).empty


def test_rivals_get_the_same_verdicts(cell):
    model = TwoClasses(Meter(cell.detector), cell.train)
    table = pd.concat([cell.train, cell.rows])
    assert ((model.predict(table) == 1) == (cell.detector.predict(table) == -1)).all()


def test_a_run_counts_the_model_s_work(cell):
    results = tables.run(iter([cell]), ["iarc-nearest", "iarc-black-box"], seed=0).droplevel("cell")
    assert (results["valid"] == 1).all()
    assert 0 < results.loc["iarc-nearest", "scored"] <= results.loc["iarc-black-box", "scored"]


def test_targets_use_geometric_means_and_can_fail():
    columns = ["cell", "method", "usable", "distance", "ms", "one_row_ms", "fit_ms"]
    lines = [("a", "iarc-nearest", 1, 1, 1, 1, 1), ("b", "iarc-nearest", 0.9, 1, 1, 1, 1)]
    lines += [("a", "nice", 1, 1, 4, 1, 1), ("b", "nice", 1, 4, 121, 1, 1)]
    found = tables.targets(pd.DataFrame(lines, columns=columns).set_index(columns[:2])).set_index("figure")
    assert found.loc[["distance / NICE's", "times NICE's speed"], "measured"].tolist() == pytest.approx([0.5, 22])
    assert found.loc[["worst usable", "times NICE's speed"], "met"].tolist() == ["NO", "yes"]
