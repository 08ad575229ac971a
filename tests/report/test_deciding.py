"""Deciding on the page, in a real browser, and what becomes of the decisions."""

import csv
import io
import re

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from iarc_plugin import IARC, Detector
from tests.report.browsing import PHONE, chromium_only, downloaded, line_of, listed, opened, saved
from tests.review.shop import heavy, orders
from tests.test_docs import SNIPPETS

pytestmark = pytest.mark.xdist_group("browser")
HEAVY = list(range(11, 59, 4))
SLIP, TYPO, LOST = "D-10004", "D-10009", "D-10031"


def day(seed):
    """Twelve true heavy orders, and three errors."""
    table = heavy(orders(60, seed), HEAVY)
    table.loc[3, "total"] = round(table.loc[3, "total"] * 10, 2)
    table.loc[8, "shop"] = "Norht"
    table.loc[30, "weight"] = -999
    return table


@pytest.fixture(scope="module")
def result():
    return IARC(progress=False).fit(orders()).explain(day(1))


def decided(page):
    """The file's decisions, by order."""
    return pd.read_csv(saved(page, "#save"), index_col="order", keep_default_na=False)


def left(page):
    return int(page.inner_text("#left").split()[0])


def load(page, path):
    page.evaluate("document.getElementById('said').textContent = ''")
    page.set_input_files("#file", path)
    return page.wait_for_selector("#said:not(:empty)").inner_text()


def test_the_whole_loop_from_a_csv_file_to_the_next_days_queue(visit, tmp_path):
    day(1).to_csv(tmp_path / "monday.csv", index=False)
    table, explainer = pd.read_csv(tmp_path / "monday.csv"), IARC(progress=False).fit(orders())
    untaught = explainer.explain(day(2)).status
    page = visit(explainer.explain(table).to_html)
    page.click("#story-0 .dismiss")
    line_of(page, SLIP).locator(".accept").click()
    line_of(page, TYPO).locator(".accept").click()
    opened(page, LOST).get_by_label("weight", exact=True).fill("871")
    page.reload()
    assert left(page) == 0 and "weight → 871" in line_of(page, LOST).inner_text()
    file = saved(page, "#save")

    wanted = heavy(orders(60, 1), HEAVY)
    wanted.loc[8, "shop"], wanted.loc[30, "weight"] = "North", 871
    assert_frame_equal(explainer.explain(table).apply(table, file), wanted, check_exact=True)
    explainer.teach(table, file).save(tmp_path / "shop.iarc")

    tuesday = IARC.load(tmp_path / "shop.iarc").explain(day(2))
    assert set(untaught["verdict"][HEAVY]) == {"fault"} and set(tuesday.status["verdict"][HEAVY]) == {"rare"}
    tuesday.to_html(tmp_path / "page.html")
    page.goto("about:blank")
    page.goto((tmp_path / "page.html").as_uri())
    assert set(listed(page)[:3]) == {"D-20004", "D-20009", "D-20031"}
    assert set(day(2)["order"][HEAVY]) <= set(listed(page)) and left(page) == len(listed(page))
    assert page.input_value("#sort") == "priority" and page.inner_text("thead .severity").startswith("Priority")
    shown = [float(text) for text in page.locator(".item .severity").all_inner_texts()]
    assert shown == pytest.approx(tuesday.status["priority"].nlargest(len(shown)).tolist(), abs=0.051)


def test_the_manuals_nightly_job(visit, result, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    IARC().fit(orders()).save("orders.iarc")
    day(1).to_csv("monday.csv", index=False)
    day(2).to_csv("tuesday.csv", index=False)
    page = visit(result.to_html)
    line_of(page, TYPO).locator(".accept").click()
    page.click("#story-0 .dismiss")
    (tmp_path / "monday decisions.csv").write_bytes(saved(page, "#save").read_bytes())
    job = SNIPPETS["review.md"][-1].partition("\nexplainer.save")[0]
    exec(f"{job}\nnightly('monday', 'tuesday')", {"IARC": IARC, "pd": pd})
    assert pd.read_csv("monday mended.csv").loc[8, "shop"] == "North"
    page = visit((tmp_path / "tuesday.html").replace)
    assert page.inner_text(".tile[data-verdict=fault] b") == "3"


def test_a_story_leads_to_its_rows_and_decides_those_that_are_left(visit, result):
    page = visit(result.to_html)
    assert page.locator("#stories").bounding_box()["y"] < page.locator("#verdicts").bounding_box()["y"]
    assert result.stories["why"][0] in page.inner_text("#story-0")
    page.click("#story-0 .story")
    assert set(listed(page)) == set(day(1)["order"][HEAVY])
    line_of(page, "D-10012").locator(".real").click()
    page.click("#story-0 .dismiss")
    assert decided(page)["decision"].tolist() == ["real"] + ["dismiss"] * 11
    page.locator("#story-0").get_by_text("Undo").click()
    assert decided(page)["decision"].to_dict() == {"D-10012": "real"}


def test_keys_decide_move_on_and_undo(visit, result):
    page = visit(result.to_html)
    names, total = listed(page), left(page)
    page.press("#search", "Enter")
    for key in "ardu":
        page.keyboard.press(key)
    assert left(page) == total - 2 and page.inner_text(":focus") == names[2]
    page.keyboard.press("n")
    page.keyboard.type("dud, read")
    for key in ("Enter", "r", "x", "ArrowDown", "x", "d", "Control+z", "Control+z", "r"):
        page.keyboard.press(key)
    file = decided(page)
    assert file["decision"].to_dict() == {names[0]: "accept", names[1]: "real", names[2]: "real"}
    assert file["note"][names[2]] == "dud, read"


def test_a_selection_takes_one_decision_and_no_hidden_row(visit, result):
    page = visit(result.to_html)
    names = listed(page)
    page.click(".picker input >> nth=1")
    page.click(".picker input >> nth=3", modifiers=["Shift"])
    page.fill("#shared-note", "checked")
    page.click("#selection .real")
    assert decided(page)["note"].to_dict() == dict.fromkeys(names[1:4], "checked")
    page.click("#left")
    assert listed(page) == [names[0], *names[4:]]
    page.click("#pick-all")
    page.fill("#search", names[5])
    page.click("#selection .dismiss")
    assert decided(page).query("decision == 'dismiss'").index.tolist() == [names[5]]


@chromium_only
def test_a_finger_decides_on_a_phone(visit, result):
    page = visit(result.to_html, viewport=PHONE, has_touch=True)
    button = line_of(page, SLIP).locator(".accept")
    button.tap()
    assert button.get_attribute("aria-pressed") == "true" and button.bounding_box()["height"] >= 36
    assert not page.locator(".opened").count()
    page.tap(".picker >> nth=0")
    opened(page, SLIP)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    button.tap()
    assert left(page) == len(listed(page))


def test_a_value_that_does_not_fit_is_never_accepted(visit, result):
    page = visit(result.to_html)
    detail = opened(page, SLIP)
    detail.get_by_label("total", exact=True).fill("19")
    detail.get_by_label("total", exact=True).fill("19,9")
    assert "total must be a number" in detail.inner_text()
    line_of(page, SLIP).locator(".accept").click()
    assert left(page) == len(listed(page))
    detail.get_by_label("Leave total as it is").click()
    detail.get_by_label("Change another cell").select_option(label="count")
    page.keyboard.press("End")
    page.keyboard.type("0")
    wanted = day(1)
    wanted.loc[3, "count"] *= 10
    assert_frame_equal(result.apply(day(1), saved(page, "#save")), wanted)


def test_the_file_keeps_text_as_text_and_loads_again_after_a_spreadsheet(visit, result, tmp_path):
    note, shop = '=1+1;@x "é", <b>', "=Zoë;-1|\\"
    page = visit(result.to_html)
    detail = opened(page, TYPO)
    detail.get_by_label("shop", exact=True).fill(shop)
    detail.get_by_label("Note").fill(note)
    page.click("#story-0 .real")
    text = downloaded(page, "#save")
    for separator in ",;\t":
        cells = [cell for line in csv.reader(io.StringIO(text), delimiter=separator) for cell in line]
        assert not [cell for cell in cells if re.match(r"[=+@-]", cell)]
    pd.read_csv(io.StringIO(text)).iloc[::-1, ::-1].to_csv(file := tmp_path / "trip.csv", sep=";")
    assert result.apply(day(1), file).loc[8, "shop"] == shop

    page = visit(result.to_html)
    assert left(page) == len(listed(page)) and load(page, file) == "Loaded 13 rows."
    assert downloaded(page, "#save") == text and note in line_of(page, TYPO).inner_text()
    page.click("#undo")
    assert left(page) == len(listed(page))


def test_a_strange_file_is_not_loaded(visit, result, tmp_path):
    page, file = visit(result.to_html), tmp_path / "other.csv"
    page.click("#story-0 .real")
    text = downloaded(page, "#save")
    page.click("#undo")
    for spoilt, message in (
        (day(1).to_csv(), "lacks the columns"),
        (text.replace("real,55", "maybe,55"), "On line 13, “maybe” is not"),
        (text.replace("v1-", "v1-1"), "Left out 12 rows"),
    ):
        file.write_text(spoilt, "utf-8")
        assert message in load(page, file) and left(page) == len(listed(page))


def test_decisions_belong_to_one_page_in_any_tab(visit, result, tmp_path):
    page = visit(result.to_html)
    total, other = left(page), page.context.new_page()
    other.goto(page.url)
    page.click("#story-0 .real")
    other.wait_for_selector("#story-0 small")
    other.locator(".item .accept[aria-pressed=false]").first.click()
    other.close()
    page.reload()
    assert left(page) < total
    result.to_html(tmp_path / "page.html", title="Another review")
    page.reload()
    assert left(page) == total


def test_a_browser_that_stores_nothing_says_so_at_once(visit, result):
    page = visit(result.to_html)
    assert not page.is_visible("#unstored")
    page.add_init_script("Storage.prototype.setItem = () => { throw new DOMException('', 'QuotaExceededError') }")
    page.reload()
    assert "does not store" in page.inner_text("#unstored") and page.is_visible("#unstored")
    page.click("#story-0 .real")
    may_leave = "dispatchEvent(new Event('beforeunload', { cancelable: true }))"
    assert not page.evaluate(may_leave)
    assert len(decided(page)) == 12 and page.evaluate(may_leave)


def test_the_csv_has_the_new_values_as_columns(visit, result):
    page = visit(result.to_html)
    page.click("#story-0 .dismiss")
    table = pd.read_csv(io.StringIO(downloaded(page)), index_col="Row")
    assert table["new total"].dropna().to_dict() == {3: orders(60, 1).loc[3, "total"]}
    assert table["new shop"].dropna().to_dict() == {8: "North"} and table["new weight"].dropna().index.tolist() == [30]
    assert set(table["Decision"][HEAVY]) == {"dismiss"}


def test_a_story_says_what_accept_writes(visit):
    table = orders(300)[["shop", "weight"]]
    result = IARC(Detector(lambda rows: rows["weight"], 1_000), progress=False).fit(table).explain(table)
    members = result.status.query("story == 0")
    assert result.stories["change"][0] and "fault" not in set(members["verdict"])
    page = visit(result.to_html)
    assert page.inner_text("#story-0 .change").startswith("What if: with weight capped")
    assert page.inner_text("#story-0 .writes") == (
        "Accept writes each row's own values (weight), not the what-if. "
        f"It overwrites {len(members)} rows in which no error was found."
    )
    page.click("#story-0 .accept")
    written = result.apply(table, saved(page, "#save")).loc[members.index]
    assert_frame_equal(written, result.counterfactuals.droplevel("rank").loc[members.index], check_names=False)


def test_every_fault_has_a_kind_even_where_another_cell_is_blamed_more(visit):
    rows = orders(3, seed=1).assign(weight=1_040)
    rows.loc[0, "total"] *= 10
    rows.loc[1, "shop"] = "Norht"
    result = IARC(Detector(lambda rows: rows["weight"], 1_000), progress=False).fit(orders()).explain(rows)
    assert result.status["why"].str.startswith("weight").all()
    page = visit(result.to_html)
    assert page.inner_text(".tile[data-verdict=fault] b") == "2"
    assert page.locator("#group-fault .bar b").all_inner_texts() == ["1", "1"]
