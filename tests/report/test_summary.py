import pickle
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression

from iarc_plugin import IARC, CausalModel, Constraints, Detector, Target


def test_repr_shows_answers_caveats_and_reasons(queue):
    text = repr(queue)
    assert text.startswith("6 rows: 4 with an answer, 1 with no answer, 1 already normal.")
    assert "\n  answer: lower sugar from 31.6 to 19.2; density then falls to 0.999\n  or: " in text
    assert "note: the learned laws gave way" in text
    assert "no answer: acid is immutable" in text


def test_the_worst_rows_come_first_and_lead_with_their_verdict(wines, answered):
    rows = wines.head(30).copy()
    rows.loc[[17, 25], "acid"] = 5.0, 9.0
    result = answered(wines, rows, [(25, {"acid": 3.0})], severity=rows["acid"].to_numpy())
    worst = result.status.loc[25]
    assert re.findall(r"^row (\d+)", repr(result), re.MULTILINE)[:2] == ["25", "17"]
    lead = f"row 25: fault, severity {worst.severity:.1f} {worst.why} answer: lower acid from 9 to 3"
    assert lead in " ".join(repr(result).split())
    html = result._repr_html_()
    assert (
        html.index(">25<") < html.index("fault") < html.index(worst.why) < html.index("lower acid") < html.index(">17<")
    )


def test_normal_rows_are_listed_only_if_all_are_normal(wines, answered):
    some = repr(answered(wines, wines.head(3), [(1, {"age": 30})], met=[0, 2]))
    assert re.findall(r"^row (\d+)", some, re.MULTILINE) == ["1"]
    assert "and 2 more rows" in some
    assert "row 0\n  already normal" in repr(answered(wines, wines.head(1), [], met=[0]))


def test_notes_on_the_laws_are_shown(wines, answered, tmp_path):
    result = answered(wines, wines.head(1), [], CausalModel([("sugar", "density", -1)]))
    result.to_html(tmp_path / "page.html")
    for text in (repr(result), result._repr_html_(), (tmp_path / "page.html").read_text("utf-8")):
        assert "The data contradict the sign" in text


def test_a_large_result_shows_a_few_of_the_rows_that_need_an_answer(wines, answered):
    answers = [(position, {"age": 30 + rank}) for position in range(100, 400) for rank in range(20)]
    result = answered(wines, wines, answers, met=range(100))
    for text in (repr(result), result._repr_html_()):
        assert len(text) < 10_000
        assert text.count("and 17 more answers") == 10
        assert "390 more rows" in text


def test_text_stays_text(awkward):
    assert "\x1b" not in repr(awkward)
    html = awkward._repr_html_()
    assert "&lt;/script&gt;&lt;b&gt;x" in html
    assert not any(tag in html for tag in ("<u>", "<s>", "<em>", "</script>", "<!--"))


def test_no_rows(wines, answered, tmp_path):
    result = answered(wines, wines.head(0), [])
    result.to_html(tmp_path / "page.html")
    assert repr(result).startswith("0 rows.")
    assert result.sentences.empty
    assert result.changes.empty
    assert '"rows": []' in result.to_json()


X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)).round(2), columns=["a", "b"])
CLASSIFIER = LogisticRegression().fit(X, np.where(X.a > 0, "approved", "declined"))
REGRESSOR = LinearRegression().fit(X, X.a)


@pytest.mark.parametrize(
    ("model", "target", "aim"),
    [
        (CLASSIFIER, "approved", "get the class approved"),
        (CLASSIFIER, Target("approved", 0.8), "get the class approved with a probability of 0.8 or more"),
        (CLASSIFIER, None, "change the predicted class"),
        (REGRESSOR, (0.5, None), "bring the prediction to 0.5 or more"),
        (REGRESSOR, (None, 0), "bring the prediction to 0 or less"),
        (REGRESSOR, (0, 1), "bring the prediction to between 0 and 1"),
    ],
)
def test_other_models_are_not_worded_as_anomalies(model, target, aim):
    result = IARC(model, CausalModel([])).fit(X).explain(X.head(12), target=target)
    text = " ".join([*repr(result).split(), *result.changes["because"]])
    assert f"The aim is to {aim}." in text
    assert len(result.changes)
    assert "normal" not in text
    assert "anomaly" not in text


def test_a_blocked_row_says_so_once():
    detector = Detector(lambda rows: rows["a"].abs(), threshold=2)
    result = IARC(detector, CausalModel([]), Constraints(immutable=["a"])).fit(X).explain({"a": 3.5, "b": 0.0})
    line = " ".join(repr(result).partition("row 0")[2].split())
    assert result.status["reason"].iloc[0] in line
    assert line.count("no answer") == 1


def test_a_result_is_pickled_without_its_model():
    detector = Detector(lambda rows: rows["a"].abs(), threshold=2)
    result = IARC(detector, CausalModel([])).fit(X).explain({"a": 3.5, "b": 0.0})
    assert result.sentences.iloc[0].startswith("lower a from 3.5 to ")
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)
