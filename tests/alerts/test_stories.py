"""A queue as a few stories."""

import pickle
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from iarc_plugin import IARC, CausalModel, Constraints, Detector


def orders(count=2000, seed=0):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "day": pd.Timestamp("2024-03-01") + pd.to_timedelta(random.integers(30, size=count), "D"),
            "shop": random.choice(list("ABCDEFGH"), count),
            "amount": random.lognormal(3.5, 0.3, count).round(2),
            "wait": random.normal(20, 3, count).round(1),
            "items": random.poisson(4, count) + 1,
        }
    )


def deviations(rows):
    return np.max([np.abs(np.log(rows["amount"]) - 3.5) / 0.3, (rows["wait"] - 20) / 3, (rows["items"] - 5) / 3], 0)


DETECTOR = Detector(deviations, threshold=4)


def explain(detector, train, rows, **options):
    return IARC(detector, progress=False, **options).fit(train).explain(rows)


@pytest.fixture(scope="module")
def planted():
    rows = orders(seed=1)
    is_cents, is_bad_day = rows["shop"] == "C", rows["day"] == "2024-03-12"
    cause = pd.Series(np.select([is_cents, is_bad_day, rows.index % 50 == 0], ["cents", "day", "tail"], ""))
    rows.loc[cause == "cents", "amount"] *= 100
    rows.loc[cause == "day", "wait"] += 30
    rows.loc[cause == "tail", "items"] += 18
    return rows, cause, explain(DETECTOR, orders(), rows)


def test_three_planted_causes_are_three_stories(planted):
    rows, cause, result = planted
    stories, story_of = result.stories, result.status["story"]
    for number, name in enumerate(["cents", "day", "tail"]):
        assert (story_of[cause == name] == number).mean() > 0.9
        assert (cause[rows.query(stories["rule"][number]).index] == name).mean() > 0.8
    assert "shop C" in stories["why"][0] and stories["change"][0] == "amount divided by 100"
    assert "2024-03-12" in stories["why"][1] and "items" in stories["why"][2]
    assert stories["alerts"].tolist() == story_of.value_counts().sort_index().tolist()
    assert story_of.isna().equals(result.status["status"] == "already_normal")


def test_the_share_that_a_change_mends_is_the_detectors_own(planted):
    rows, _, result = planted
    members = rows[(result.status["story"] == 1).fillna(False)]
    column, cap = result.stories["change"][1].split(" capped at ")
    passing = deviations(members.assign(**{column: members[column].clip(upper=float(cap))})) <= 4
    assert result.stories["mended"][1] == pytest.approx(passing.mean())


def test_a_printed_result_opens_with_its_stories_and_a_pickle_keeps_them(planted):
    result = planted[2]
    assert repr(result).index("story 0") < repr(result).index("\nrow ")
    copy = pickle.loads(pickle.dumps(result))
    assert copy.stories.equals(result.stories) and copy.blame.equals(result.blame) and repr(copy) == repr(result)


def test_blame_is_drawn_for_a_row_and_for_the_queue(planted):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    _, cause, result = planted
    for figure, first in [(result.plot_blame(), "amount"), (result.plot_blame(cause.eq("day").idxmax()), "wait = ")]:
        assert figure.axes[0].get_yticklabels()[0].get_text().startswith(first)
        pyplot.close(figure)


@pytest.mark.parametrize("name", ["unit price (€)", "class", "a`b", "it's", "x.y", "1st", "a#b", "@name", 3])
def test_a_rule_runs_whatever_its_names_and_labels_are(name):
    if name in ("a`b", "it's", "a#b", 3) and pd.__version__ < "3":
        pytest.skip("this pandas has no way to name such a column in a query")
    label = "O'Neil's \"@x\" `y` \\"
    train = orders(400)[["shop", "wait"]].replace({"shop": {"A": label}}).rename(columns={"shop": name})
    result = explain(Detector(lambda rows: 1.0 * (rows[name] == label), 0.5), train, train, prefer="nearest")
    assert train.query(result.stories["rule"][0]).equals(train[train[name] == label])


def test_refusals_have_stories_whose_change_keeps_the_constraints():
    train = orders(600)[["amount", "wait", "items"]]
    model = LogisticRegression().fit(train, train["wait"] + train["items"] < 28)
    explainer = IARC(model, constraints=Constraints(immutable=["wait"]), progress=False).fit(train)
    result = explainer.explain(train, target=True)
    assert result.status["story"].notna().tolist() == (~model.predict(train)).tolist()
    assert result.stories["precision"][0] > 0.7 and result.stories["change"][0].startswith("items capped")
    assert not result.stories["change"].str.contains("wait").any()


def test_alerts_with_no_rule_are_grouped_by_their_blame_and_its_side():
    rows = orders(6).assign(amount=[900.0, 1.0, 950.0, 30.0, 30.0, 1.5], wait=[20, 20, 20, 60, 20, 20])
    result = explain(DETECTOR, orders(), rows)
    assert (result.stories["rule"] == "").all()
    assert sorted(result.stories["why"].str.split(";").str[0]) == [
        "blamed on high amount",
        "blamed on high wait",
        "blamed on low amount",
    ]


def test_a_sentence_says_that_an_effect_only_followed():
    train = orders(600)[["amount", "items"]].assign(total=lambda rows: rows["amount"] * rows["items"])
    row = train.head(1).assign(amount=33.0, items=13, total=429.0)
    laws = CausalModel(formulas={"total": "amount * items"})
    result = explain(Detector(lambda rows: rows["total"], 400), train, row, causal_model=laws)
    assert result.blame.idxmax(axis=1).tolist() == ["total"]
    assert result.status["why"].iloc[0].startswith("total (429) is high, but only followed items (13)")
    assert pickle.loads(pickle.dumps(result)).status.equals(result.status)


def test_a_yes_or_no_column_can_be_over_represented():
    train = orders(600).assign(late=lambda rows: rows["wait"] > 23)
    result = explain(Detector(lambda rows: rows["wait"], 24), train, train)
    assert "100% have late yes" in result.stories["why"][0]


def test_a_value_beyond_all_normal_rows_is_not_borderline():
    train = orders()[["wait", "items"]]
    result = explain(Detector(lambda rows: rows["wait"], 26), train, {"wait": 26.1, "items": 5})
    assert result.status["verdict"].tolist() == ["rare"]


def test_the_answers_stay_readable_when_the_model_is_trained_again():
    train = orders(300)[["wait", "items"]]
    model = LogisticRegression().fit(train, train["wait"] < 22)
    result = IARC(model, progress=False).fit(train).explain(train.head(20), target=True)
    model.fit(train, train["items"] < 5)
    assert (result.status["status"] == "found").any()
    with pytest.raises(ValueError, match="needs the model as it was explained"):
        result.blame  # noqa: B018


def test_a_change_gets_no_credit_for_mending_laws_that_its_words_do_not_name():
    train = orders(600)[["wait", "items"]]
    train["fee"] = (3 * train["wait"] + np.random.default_rng(0).normal(0, 1, 600)).round(1)
    rows = train.head(20).assign(fee=lambda rows: rows["fee"] + 15)
    detector = Detector(lambda rows: (rows["fee"] - 3 * rows["wait"]).abs(), 4)
    laws, fixed = CausalModel([("wait", "fee")]), Constraints(immutable=["items"])
    result = explain(detector, train, rows, causal_model=laws, constraints=fixed)
    assert (result.status["status"] == "found").all() and result.stories["alerts"].max() >= 4
    # A fee that follows its wait stays 15 too high.
    assert not result.stories["change"].str.contains("fee following").any()


def test_an_effect_that_follows_a_change_keeps_the_breach_that_it_came_with():
    train = orders(600)[["wait", "items"]]
    train["fee"] = (3 * train["items"] + np.random.default_rng(0).normal(0, 0.5, 600)).round(1)
    rows = train.head(20).assign(items=18, fee=np.r_[[54.0] * 19, 84.0])
    detector = Detector(lambda rows: np.maximum(rows["items"] - 8, rows["fee"] - 3 * rows["items"]), 4)
    story = explain(detector, train, rows, causal_model=CausalModel([("items", "fee")])).stories.iloc[0]
    assert re.fullmatch(r"items capped at \d+ \(fee following\)", story["change"])
    assert story["alerts"] == 20 and story["mended"] == 19 / 20


@pytest.mark.parametrize("detector", [DETECTOR, None])
def test_no_story_rests_on_an_id_so_a_loaded_explainer_tells_the_same(detector, tmp_path):
    table = orders(600).drop(columns="day")
    table["number"] = 100_000 + 7 * np.arange(600)
    table["customer"] = [f"C{10_000 + i // 12}" for i in range(600)]
    table["remark"] = [f"remark {i}" for i in range(600)]
    rows = table.copy()
    rows.loc[:11, ["wait", "remark"]] = 70.0, "late"
    explainer = IARC(detector, progress=False).fit(table)
    explainer.save(tmp_path / "shop.iarc")
    stories = explainer.explain(rows).stories
    assert stories["rule"][0].startswith("wait >=")
    assert not (stories["rule"] + stories["why"]).str.contains("number|customer|remark").any()
    pd.testing.assert_frame_equal(IARC.load(tmp_path / "shop.iarc", detector).explain(rows).stories, stories)


def test_the_only_day_of_a_batch_is_no_story():
    rows = orders(400, seed=1).assign(day=pd.Timestamp("2024-04-01"))
    rows.loc[:29, "wait"] += 30
    stories = explain(DETECTOR, orders(), rows).stories
    assert stories["rule"][0].startswith("wait >=") and not stories["why"].str.contains("2024").any()


def test_an_ordinary_cell_is_compared_with_the_rows_that_share_its_other_cells():
    train = orders()[["shop", "wait", "items"]]
    train["fee"] = (train["wait"] + np.random.default_rng(0).normal(0, 1, len(train))).round(1)
    detector = Detector(lambda rows: (rows["fee"] - rows["wait"]).abs(), 3)
    row = {"shop": "A", "wait": 18.2, "items": 5, "fee": 21.3}
    result = explain(detector, train, row, causal_model=CausalModel([]))
    why, normal = result.status["why"].iloc[0], train[(train["fee"] - train["wait"]).abs() <= 3]
    claim = r"(\w+) \(\S+\) is (high|low)er than in (\S+?)%? of the normal rows with (\w+) of ([\d.]+) to ([\d.]+)"
    cell, side, share, other, low, high = re.search(claim, why).groups()
    peers = normal[normal[other].between(float(low), float(high))][cell]
    beyond = (peers < row[cell] if side == "high" else peers > row[cell]).mean()
    assert {cell, other} == {"fee", "wait"} and float(low) <= row[other] <= float(high)
    assert beyond > 0.95 and int(100 * beyond) == (100 if share == "all" else int(share))
    assert pickle.loads(pickle.dumps(result)).status.equals(result.status)


def test_a_share_of_the_normal_rows_is_never_rounded_up():
    train = pd.DataFrame({"wait": np.arange(199) / 2, "items": np.arange(199) % 5})
    rows = pd.DataFrame({"wait": [98.4, 98.6], "items": 2})  # Of 199 rows, 197 are 98.99%.
    detector = Detector(lambda rows: 1.0 * rows["wait"].isin([98.4, 98.6]), 0.5)
    why = explain(detector, train, rows, causal_model=CausalModel([])).status["why"]
    assert "higher than in 95% of" in why[0] and "higher than in 99% of" in why[1]


def test_after_an_interrupt_the_reports_leave_the_unfinished_rows_alone():
    seen = []

    def score(rows):
        seen.append((rows["amount"] == 12.345).any())
        if seen[-1] and len(rows) != 301:
            raise KeyboardInterrupt
        return rows["wait"]

    train = orders(301)[["amount", "wait"]]
    rows = train.assign(wait=29.0, amount=[30.0] * 300 + [12.345])
    with pytest.warns(UserWarning, match="Interrupted"):
        result = explain(Detector(score, 26), train, rows)
    seen.clear()
    status = result.status
    assert result.blame["wait"][0] > 0 and "story 0" in repr(result) and not any(seen)
    assert status["reason"][300] == "interrupted" and status["story"].isna()[300] and not result.blame.loc[300].any()
