"""What `teach` changes in later results, and what it leaves."""

import pickle
import re
from copy import copy

import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from iarc_plugin import IARC, CausalModel, Detector
from tests.review.shop import heavy, orders

pytestmark = pytest.mark.xdist_group("teach")
FAR_OUT = Detector(lambda rows: np.hypot((rows["price"] - 40) / 4, (rows["weight"] - 900) / 60), 2.0)
FIRST = [0, 1, 2, 3, 4]


@pytest.fixture(scope="module")
def fitted():
    return {
        "no detector": IARC(progress=False).fit(orders()),
        "detector": IARC(FAR_OUT, progress=False).fit(orders()),
        "blind detector": IARC(Detector(lambda rows: rows["count"], 50), progress=False).fit(orders()),
    }


@pytest.fixture(params=["no detector", "detector", "blind detector"])
def explainer(fitted, request):
    return copy(fitted[request.param])


def tomorrow():
    """Five more heavy orders, and then four faults that are unlike them."""
    table = heavy(heavy(orders(30, seed=2), FIRST), [5], "North")
    table.loc[6:8, "shop"] = "Harbour"
    table.loc[6, "weight"] *= 1_000
    table.loc[7, "weight"] = -999
    table.loc[8, "total"] *= 10
    return table


@pytest.mark.parametrize("decision", ["dismiss", "real"])
def test_the_likes_of_true_rows_are_no_longer_faults_and_stay_listed(explainer, decision):
    today, before = heavy(orders(30, seed=1), FIRST), explainer.explain(tomorrow())
    assert explainer.teach(today, dict.fromkeys(FIRST, decision)) is explainer
    result = explainer.explain(tomorrow())
    assert before.status["verdict"][:9].tolist() == ["fault"] * 9
    assert before.status["priority"].equals(before.status["severity"])
    assert result.status["verdict"][:9].tolist() == ["rare"] * 5 + ["fault"] * 4
    assert (result.status["error_probability"][:5] < 0.5).all() and "correct" not in " ".join(result.status.why[:5])
    assert explainer.explain(today).status["verdict"][:5].tolist() == ["rare"] * 5
    assert_frame_equal(result.apply(tomorrow())[:5], tomorrow()[:5])


@pytest.mark.parametrize("kind", ["no detector", "detector"])
def test_dismissed_rows_move_down_and_stay_above_the_normal_ones(fitted, kind):
    explainer = copy(fitted[kind]).teach(heavy(orders(30, seed=1), FIRST), dict.fromkeys(FIRST, "dismiss"))
    status = explainer.explain(tomorrow()).status
    dismissed, normal = status["priority"][:5], status.query("verdict == ''")["priority"]
    assert status["priority"][7] > dismissed.max() and dismissed.min() > normal.max()


def test_priority_learns_which_alerts_are_real(fitted):
    def alerts(seed):
        table = orders(400, seed)
        return table[FAR_OUT.score(table) > 2]

    today, later, explainer = alerts(1).head(20), alerts(2), copy(fitted["detector"])
    explainer.teach(today, np.where(today["weight"] > 900, "real", "dismiss"))
    result = explainer.explain(later)
    severity, priority = (roc_auc_score(later["weight"] > 900, result.status[by]) for by in ("severity", "priority"))
    assert severity < 0.7 and priority > 0.88
    assert f"row {result.status['priority'].idxmax()}:" in next(x for x in repr(result).splitlines() if x[:4] == "row ")
    assert_frame_equal(pickle.loads(pickle.dumps(result)).status, result.status)
    assert explainer.explain(later[:3]).status["priority"].tolist() == result.status["priority"][:3].tolist()


def test_accepted_fixes_raise_their_own_kind_of_error(fitted):
    explainer, asked = copy(fitted["no detector"]), orders(2, seed=2)
    asked.loc[0, "weight"], asked.loc[1, "shop"] = 9_000, "Souht"
    before = explainer.explain(asked).status["score"]
    explainer.teach(heavy(orders(30, seed=1), range(20)), dict.fromkeys(range(20), "accept"))
    slip, typo = explainer.explain(asked).status["score"] - before
    assert slip > 1 and abs(typo) < 0.1


def test_a_dismissed_new_label_clears_no_other(fitted):
    explainer, asked = copy(fitted["no detector"]), orders(2, seed=2).assign(shop=["Norht", "Souht"])
    assert explainer.explain(asked).status["verdict"].tolist() == ["fault", "fault"]
    explainer.teach(orders(1, seed=1).assign(shop="Norht"), ["dismiss"])
    assert explainer.explain(asked).status["verdict"].tolist() == ["rare", "fault"]


def test_lessons_add_up_through_saving_and_the_last_decision_holds(explainer, tmp_path):
    today, path = heavy(orders(30, seed=1), range(8)), tmp_path / "taught.iarc"
    decisions = ["dismiss"] * 5 + ["accept", "real", "dismiss"] + [None] * 22
    at_once = copy(explainer).teach(today, decisions)
    explainer.teach(today[:4], ["accept"] * 4).teach(today[:4], decisions[:4]).save(path)
    in_turn = IARC.load(path, explainer.detector).teach(today[4:8], decisions[4:8]).teach(today, {})
    both = (
        each.explain(tomorrow()).status[["verdict", "error_probability", "priority"]] for each in (in_turn, at_once)
    )
    assert_frame_equal(*both, atol=1e-3)


def test_lessons_survive_a_model_that_comes_and_not_a_new_fit(fitted, tmp_path):
    explainer = copy(fitted["no detector"]).teach(heavy(orders(30, seed=1), FIRST), dict.fromkeys(FIRST, "real"))
    explainer.save(tmp_path / "taught.iarc")
    loaded = IARC.load(tmp_path / "taught.iarc", FAR_OUT, causal_model=CausalModel([]))
    assert loaded.explain(tomorrow()[:1]).status["verdict"].item() == "rare"
    assert loaded.fit(orders()).explain(tomorrow()[:1]).status["verdict"].item() == "fault"


def test_alibi_keeps_its_lessons_through_saving_and_another_predictor(tmp_path):
    pytest.importorskip("alibi")
    from iarc_alibi import IARCExplainer

    explainer = IARCExplainer(FAR_OUT).fit(orders())
    explainer.teach(heavy(orders(30, seed=1), FIRST), dict.fromkeys(FIRST, "real")).save(tmp_path)
    loaded = IARCExplainer.load(tmp_path, FAR_OUT)
    loaded.reset_predictor(copy(FAR_OUT))
    assert loaded.explain(tomorrow()[4:6]).result.status["verdict"].tolist() == ["rare", "fault"]


def test_a_classifiers_refusals_can_be_taught_and_pickled():
    table = orders()[["count", "price", "weight"]]
    model = LogisticRegression(max_iter=500).fit(table, table["price"] > 44)
    refused = table[model.predict(table)]
    explainer = IARC(model, CausalModel([]), progress=False).fit(table)
    explainer.teach(refused[:20], np.where(refused["count"][:20] > 5, "real", "dismiss"))
    status = pickle.loads(pickle.dumps(explainer)).explain(refused[20:], target=False).status
    assert roc_auc_score(refused["count"][20:] > 5, status["priority"]) > 0.85


def test_a_taught_queue_prints_the_priorities_that_order_it(fitted):
    explainer, rows = copy(fitted["no detector"]), tomorrow()
    assert "priority" not in repr(explainer.explain(rows))
    result = explainer.teach(rows, dict.fromkeys(FIRST, "dismiss")).explain(rows)
    printed = [float(number) for number in re.findall(r"^row .*priority ([\d.]+), severity", repr(result), re.M)]
    assert printed == pytest.approx(result.status["priority"].nlargest(len(printed)).tolist(), abs=0.051)
    assert len(printed) >= 9 and "<th>priority</th>" in result._repr_html_()


def test_once_taught_a_fault_that_the_detector_accepts_has_the_priority_of_its_place(fitted):
    rows = orders(100, seed=3)
    rows.loc[0, ["price", "weight", "total"]] = 40, 900, 4_000 * rows.loc[0, "count"]
    result = copy(fitted["detector"]).teach(tomorrow(), dict.fromkeys(FIRST, "dismiss")).explain(rows)
    status = result.status
    assert status.loc[0, ["status", "verdict"]].tolist() == ["already_normal", "fault"]
    assert status["priority"].idxmax() == 0 and "\nrow 0: fault, priority" in repr(result)
    assert status["severity"][0] < 1 and (status["status"] != "already_normal").any()
