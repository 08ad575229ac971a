import json
import pickle
import re

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

from iarc_plugin import IARC, CausalModel, Constraints, Detector
from iarc_plugin.models import Regressor

matplotlib.use("agg")
NAMES = {"income": "yearly pay", "debt": "money owed", "HolderAge": "your age"}


@pytest.fixture(scope="module")
def result(bank):
    rows = bank.refused.assign(region=["north", "south", "south", None] * 10)
    return IARC(bank.model, names=NAMES).fit(bank.people).explain(rows, n=2, target="approved")


def texts(figure):
    return "\n".join(text.get_text() for text in figure.findobj(Text))


def test_the_reasons_are_the_most_blamed_cells_and_are_true(bank, result):
    approved, checked = bank.people[bank.model.predict(bank.people) == "approved"], 0
    column_of = {NAMES.get(name, name): name for name in bank.people}
    for row, why in result.status["why"].items():
        named = [column_of[reason.partition(" (")[0]] for reason in why.split("; ")]
        assert 1 <= len(named) <= 4 and named == result.blame.loc[row].nlargest(len(named)).index.tolist()
        for name, side, share in re.findall(
            r"(\w[\w ]*) \S+ is (\w+)er than that of (\d+)% of those classed as approved", why
        ):
            cells, own = approved[column_of[name]], bank.refused.at[row, column_of[name]]
            assert 0 <= 100 * (cells > own if side == "low" else cells < own).mean() - int(share) < 1
            checked += 1
    assert checked > 40


def test_everyday_names_stand_in_every_text_and_in_no_table(result, tmp_path):
    result.to_html(tmp_path / "page.html")
    figures = result.plot(position=0), result.plot_blame(), result.plot_by("income")
    written = [repr(result), *result.sentences, *result.status["why"], *result.notes, *result.stories["why"]]
    assert not re.search("income|debt|HolderAge", "\n".join([*written, *map(texts, figures)]))
    assert "money owed" in (tmp_path / "page.html").read_text(encoding="utf-8")
    assert set(result.changes["feature"]) <= set(result.counterfactuals) and "income" in result.blame


def test_names_reach_laws_reasons_and_a_saved_explainer(tmp_path):
    table = pd.DataFrame({"w": range(1, 41), "h": [2, 3, 5, 7] * 10}).eval("a = w * h")
    names = {"w": "width", "h": "height", "a": "area"}
    IARC(names=names).fit(table).save(tmp_path / "check.iarc")
    mended = IARC.load(tmp_path / "check.iarc").explain({"w": 18, "h": 3, "a": 540})
    assert mended.sentences.item() == "correct area from 540 to 54"
    laws, wide = CausalModel(formulas={"a": "w * h"}), Detector(lambda rows: rows["w"], threshold=30)
    explainer = IARC(wide, laws, names=names).fit(table)
    assert (
        "'width' is immutable" in explainer.explain(table.tail(1), constraints=Constraints("w")).status["reason"].item()
    )
    assert "area = width * height" in explainer.explain({"w": 18, "h": 3, "a": 540}).status["reason"].item()


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ({"incom": "pay"}, "Did you mean 'income'"),
        ({"income": "debt"}, "both be called"),
        ({"debt": 3}, "must be text"),
    ],
)
def test_a_bad_name_is_refused(bank, names, message):
    with pytest.raises(ValueError, match=message):
        IARC(bank.model, CausalModel([]), names=names).fit(bank.people.head(60))


def test_amounts_are_spelt_one_way_and_years_have_no_comma(result):
    written = " ".join([*result.sentences, *result.status["why"], *result.stories["why"], *result.stories["change"]])
    assert re.search(r" \d,\d{3}", written) and not re.search(r"\d{4}", written)
    houses = pd.DataFrame({"built": range(1950, 2020)})
    newer = IARC(Regressor(lambda rows: rows["built"])).fit(houses).explain({"built": 1960}, target=(2000, 2000))
    assert newer.sentences.item() == "raise built from 1960 to 2000"


def test_a_cost_is_the_larger_of_two_distances_times_the_users_price():
    rows = pd.DataFrame({"x": np.r_[np.arange(99.0), 10_000]})
    explainer = IARC(Regressor(lambda cells: cells["x"]), prefer="nearest").fit(rows)
    plain, dear = (explainer.explain({"x": 10.0}, 1, (50, None), Constraints(costs={"x": k})) for k in (1, 3))
    assert plain.costs.index.equals(plain.counterfactuals.index)
    assert plain.costs.item() == pytest.approx(max(0.4 * 2.5, 40 / explainer.normal_.scale[0]), rel=0.05)
    assert dear.costs.item() == pytest.approx(3 * plain.costs.item())
    assert json.loads(dear.to_json())["rows"][0]["answers"][0]["cost"] == dear.costs.item()


def test_groups_count_the_rows_in_need_and_their_cheapest_answers(bank, result):
    table = result.by("region")
    assert table["rows"].tolist() == [10, 20, 10] and table.index[:2].tolist() == ["north", "south"]
    assert table.at["north", "cost"] == pytest.approx(result.costs.groupby("row").min()[bank.refused.index[::4]].mean())
    assert ((table["cost_low"] < table["cost"]) & (table["cost"] < table["cost_high"])).all()
    assert result.by(bank.people["job"][::-1]).equals(result.by("job"))
    assert result.by(bank.refused["job"].to_numpy())["cost"].tolist() == result.by("job")["cost"].tolist()
    assert len(result.by("income")) == 4 and result.by("income")["rows"].sum() == 40
    with pytest.raises(ValueError, match="each of the 40"):
        result.by([1, 2])


def test_a_disadvantaged_group_is_answered_less(bank):
    explainer = IARC(bank.model, constraints=Constraints(immutable=["income", "job"])).fit(bank.people)
    rows = bank.people.head(400)
    result = explainer.explain(rows, target="approved")
    table = result.by(rows["HolderAge"] > 50)
    assert table["rows"].sum() == (bank.model.predict(rows) == "refused").sum()
    assert table.at[True, "answered_high"] < table.at[False, "answered_low"]


def test_a_pickled_result_says_the_same(result):
    copy = pickle.loads(pickle.dumps(result))
    assert copy.status.equals(result.status) and copy.notes == result.notes and copy.by("job").equals(result.by("job"))


def test_a_reason_names_the_dummy_that_is_set():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"job": rng.choice(["casual", "fixed", "none"], 400), "pay": rng.normal(size=400)})
    rows = pd.get_dummies(rows, dtype=int)
    explainer = IARC(Regressor(lambda x: 5 * x["job_fixed"] + x["pay"])).fit(rows)
    why = explainer.explain(rows.query("job_casual == 1").head(5), target=(3, None)).status["why"]
    assert why.str.startswith("job_casual").all() and (why.str.count("job_") == 1).all()
