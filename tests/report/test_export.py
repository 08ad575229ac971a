import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest


def strictly(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_json_holds_the_whole_result(queue):
    content = strictly(queue.to_json())
    assert (content["format"], content["version"]) == ("iarc-result", 1)
    assert [(row["row"], row["status"], row["reason"]) for row in content["rows"]] == list(
        queue.status[["status", "reason"]].itertuples(name=None)
    )
    answers = [answer for row in content["rows"] for answer in row["answers"]]
    table = pd.DataFrame([answer["values"] for answer in answers], queue.counterfactuals.index, content["columns"])
    table = table.astype(dict(zip(content["columns"], content["dtypes"], strict=True)))
    pd.testing.assert_frame_equal(table, queue.counterfactuals, check_exact=True)
    changes = [change for answer in answers for change in answer["changes"]]
    listed = queue.changes.drop(columns=["row", "position", "rank"]).astype(object)
    assert changes == listed.where(listed.notna(), None).to_dict("records")
    assert [answer["sentence"] for answer in answers] == queue.sentences.tolist()


def test_any_cell(answered):
    cells = {
        0: ([0.1 + 0.2, 1.0], 0.30000000000000004),
        ("a", 1): (np.float32([0.1, 1]), float(np.float32(0.1))),
        "large": ([2**62 + 1, 0], 2**62 + 1),
        "gap": ([np.nan, 1.0], None),
        "nullable": (pd.array([None, 1], dtype="Int64"), None),
        "infinite": ([-np.inf, 1.0], "-Infinity"),
        "flag": (pd.array([True, None], dtype="boolean"), True),
        "grade": (pd.Categorical([3, None]), 3),
        "decimal": ([Decimal("1.10"), Decimal(2)], "1.10"),
        "when": (
            pd.to_datetime(["2024-01-01 00:00:00.000000001", None], utc=True),
            "2024-01-01T00:00:00.000000001+00:00",
        ),
        "never": (pd.to_datetime([None, "2024-01-01"]), None),
        "wait": (pd.to_timedelta([90, 1], unit="s"), "P0DT0H1M30S"),
    }
    train = pd.DataFrame({name: column for name, (column, _) in cells.items()})
    content = strictly(answered(train, train, [(0, {"gap": 1.0})]).to_json())
    assert content["columns"][:2] == [0, ["a", 1]]
    assert content["rows"][0]["values"] == [plain for _, plain in cells.values()]
    assert content["rows"][0]["answers"][0]["changes"][0]["before"] is None


@pytest.mark.parametrize(
    ("index", "plain"),
    [
        (pd.MultiIndex.from_tuples([("a", 1), ("a", 2)]), ["a", 1]),
        (pd.date_range("2024-01-01", periods=2), "2024-01-01T00:00:00"),
        (pd.period_range("2024-01", periods=2, freq="M"), "2024-01"),
        (pd.interval_range(0, 2), "(0, 1]"),
        (pd.Index([np.nan, 1.0]), None),
        (pd.CategoricalIndex(["x", "x"]), "x"),
    ],
)
def test_any_index(wines, answered, tmp_path, index, plain):
    result = answered(wines, wines.head(2).set_axis(index), [(0, {"age": 30})])
    assert strictly(result.to_json())["rows"][0]["row"] == plain
    assert "raise age" in repr(result)
    result.to_html(tmp_path / "page.html")
    assert "raise age" in (tmp_path / "page.html").read_text("utf-8")
