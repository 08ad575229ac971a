"""The pages, in a real browser."""

import os
import shutil
from types import SimpleNamespace

import pandas as pd
import pytest
from matplotlib.figure import Figure

from iarc_plugin.report import queue as queue_page
from iarc_plugin.report.page import Section, write_page


@pytest.fixture(scope="module")
def browser():
    found = [path for name in ("chromium", "chromium-browser", "google-chrome") if (path := shutil.which(name))]
    if not os.environ.get("CI"):
        pytest.importorskip("playwright")
        if not found:
            pytest.skip("Chromium is not on PATH")
    assert found, "Chromium is not on PATH"
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found[0])


@pytest.fixture
def visit(browser, tmp_path):
    """Writes and opens a page, which must cause no error and no request."""
    path, trouble, pages = tmp_path / "page.html", [], []

    def open_page(write, **options):
        write(path)
        pages.append(page := browser.new_page(**options))
        page.on("pageerror", trouble.append)
        page.on("console", trouble.append)
        page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request))
        page.goto(path.as_uri())
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not trouble


def bars(page, card):
    return [text.split("\n") for text in page.locator(f"#{card} .bar").all_inner_texts()]


def listed(page):
    return page.locator(".row .name b").all_inner_texts()


def detail(page, number):
    row = page.locator(".row").nth(number)
    row.locator("summary").click()
    return row.locator(".detail").inner_text()


def test_the_overview(visit, queue):
    page = visit(queue.to_html)
    assert bars(page, "causes") == [["sugar", "3"], ["age", "1"], ["acid", "1"]]
    assert bars(page, "fixes") == [["lower sugar", "3"], ["correct age", "1"]]
    assert bars(page, "obstacles") == [["acid is immutable", "1"]]
    assert bars(page, "caveats") == [["the learned laws gave way", "1"]]


def test_a_row_in_detail(visit, queue):
    page = visit(queue.to_html)
    text = detail(page, 0)
    for part in ("batch: B0", "bottled: 2024-01-01 08:30", "31.6 → 19.2", "follows from sugar", "Or instead", "9 → 12"):
        assert part in text
    band, before, after = (page.locator(f".gauge {part}").first.bounding_box() for part in (".range", ".was", ".now"))
    assert band["x"] < after["x"] < band["x"] + band["width"] < before["x"]
    assert "acid\n4.5" in detail(page, 4)


def test_picking_and_finding_rows(visit, queue):
    page = visit(queue.to_html)
    page.click("#fixes .bar >> nth=0")
    assert listed(page) == ["a", "b", "c"]
    page.fill("#search", " b1")
    assert listed(page) == ["b"]
    page.fill("#search", "")
    page.click(".tile.s1")
    assert listed(page) == ["e"]
    page.click("#chosen")
    assert listed(page) == list("abcdee")


def test_a_long_queue_comes_in_parts_and_is_searched_whole(visit, wines, answered):
    rows = pd.concat([wines] * 5, ignore_index=True)
    result = answered(
        wines, rows, [(i, {"age": 30}) for i in range(1000)], reasons={i: f"r{i % 20}" for i in range(2000)}
    )
    page = visit(result.to_html)
    assert sum(int(count) for _, count in bars(page, "obstacles")) == 1000
    assert len(listed(page)) == 50
    page.click("#more")
    assert listed(page) == [str(i) for i in range(100)]
    page.fill("#search", "B399")
    assert listed(page) == ["399", "799", "1199", "1599", "1999"]


def test_text_stays_text(visit, awkward):
    page = visit(lambda path: awkward.to_html(path, title="<b>Q1</b>"))
    detail(page, 0)
    text = page.inner_text("main")
    for part in (
        "<b>Q1</b>",
        "</script><b>x</b>",
        "<!--{{ 7 * 7 }}",
        "<i>id</i>: <img src=x>0",
        "<u>a & b</u>",
        "<em>raised",
    ):
        assert part in text
    assert page.locator("u, s, em, img").count() == 0


def test_a_phone_needs_no_sideways_scrolling(visit, queue):
    page = visit(queue.to_html, viewport={"width": 340, "height": 700})
    detail(page, 0)
    assert page.evaluate("document.documentElement.scrollWidth") == 340


def test_without_scripts(visit, queue):
    page = visit(queue.to_html, java_script_enabled=False)
    assert "lower sugar from 31.6 to 19.2" in page.locator("noscript p").nth(1).inner_text()


def test_sections(visit, queue):
    figure = Figure(figsize=(2, 1))
    figure.subplots().plot([1, 2])
    sections = [Section("<u>title</u>", "<u>text</u>", figure, pd.DataFrame({"<u>a</u>": ["<u>b</u>"]}, ["<u>c</u>"]))]
    series = SimpleNamespace(sections=lambda: sections)
    for write in (lambda path: write_page(path, "Series", sections), lambda path: queue.to_html(path, series=[series])):
        page = visit(write)
        assert page.inner_text("main").count("<u>") == 5
        assert page.locator("img").evaluate("image => image.naturalWidth") > 100


def test_too_long_a_queue_is_refused(queue, tmp_path, monkeypatch):
    monkeypatch.setattr(queue_page, "MOST_ANSWERS", 10)
    with pytest.raises(ValueError, match="holds 10 rows and answers together, not 11"):
        queue.to_html(tmp_path / "page.html")
    assert not (tmp_path / "page.html").exists()
