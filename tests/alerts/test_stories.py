"""A queue as a few stories."""

import pickle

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
