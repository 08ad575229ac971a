"""A real browser for the tests of the pages, and the steps that they share.

It is Chromium, unless `IARC_BROWSER=firefox` is set. Debian's firefox-esr needs `playwright==1.61`.
"""

import os
import shutil
import tempfile
import time
from pathlib import Path

import pytest

IS_FIREFOX = os.environ.get("IARC_BROWSER") == "firefox"
PROGRAMS = ("firefox-esr", "firefox") if IS_FIREFOX else ("chromium", "chromium-browser", "google-chrome")
PHONE = {"width": 340, "height": 700}
chromium_only = pytest.mark.skipif(IS_FIREFOX, reason="Playwright cannot ask that of Firefox")


@pytest.fixture(scope="module")
def browser():
    found = [path for name in PROGRAMS if (path := shutil.which(name))]
    if not os.environ.get("CI"):
        pytest.importorskip("playwright")
        if not found:
            pytest.skip(f"{PROGRAMS[0]} is not on PATH")
    assert found, f"{PROGRAMS[0]} is not on PATH"
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as downloads:
        kind, channel = (playwright.firefox, "moz-firefox") if IS_FIREFOX else (playwright.chromium, None)
        launched = kind.launch(executable_path=found[0], channel=channel, downloads_path=downloads)
        launched.downloads = Path(downloads)
        yield launched


@pytest.fixture
def visit(browser, tmp_path):
    """Writes and opens a page, which must cause no error and no request."""
    path, trouble, contexts = tmp_path / "page.html", [], []

    def open_page(write, address="", **options):
        write(path)
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.set_default_timeout(10_000)
        for event in ("pageerror", "console"):
            page.on(event, lambda message: trouble.append(message))
        page.on("request", lambda request: request.url.startswith(path.as_uri()) or trouble.append(request))
        page.goto(path.as_uri() + address)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not trouble


def listed(page):
    return page.locator(".item .name button").all_inner_texts()


def line_of(page, name):
    return page.locator(".item").filter(has=page.get_by_role("button", name=name, exact=True)).first


def opened(page, name):
    line_of(page, name).locator(".name button").click()
    return line_of(page, name).locator("+ .opened")


def saved(page, button):
    """The file that a button downloads."""
    if not IS_FIREFOX:
        with page.expect_download() as download:
            page.click(button)
        return download.value.path()
    folder = page.context.browser.downloads  # Firefox tells Playwright of no download.
    before = set(folder.glob("*.csv"))
    page.click(button)
    for _ in range(100):
        time.sleep(0.1)
        if new := [file for file in set(folder.glob("*.csv")) - before if file.stat().st_size]:
            return new[0]
    pytest.fail("Nothing was downloaded")


def downloaded(page, button="#download"):
    return saved(page, button).read_bytes().decode("utf-8-sig")
