"""The pages, in a real browser, used as an analyst would."""

import csv
import io
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from iarc_plugin import IARC, CausalModel, Detector
from iarc_plugin.report import queue as queue_page
from iarc_plugin.timeseries import WindowRepair
from tests.report.browsing import PHONE, chromium_only, downloaded, listed, opened

pytestmark = pytest.mark.xdist_group("browser")
WORST = [942, 412, 930]  # in the table of orders


@pytest.fixture(scope="module")
def orders():
    """A queue of 1,032 flagged orders, of which three hold gross faults, and its result."""
    random, count = np.random.default_rng(0), 2_000
    table = pd.DataFrame(
        {
            "order": [f"A-{i:04}" for i in range(count)],
            "shop": random.choice(["Zürich", "North", "Northwest"], count),
            "paid": random.choice(["card", "cash"], count),
            "price": random.normal(40, 4, count).round(1),
            "weight": random.normal(9_000, 500, count).round().astype(int),
        }
    )
    rows = table.head(1_032).copy()
    rows.loc[WORST, "price"], rows.loc[7, "weight"] = (955.5, 310.4, 120.9), 14_477
    # Every order in the queue is flagged.
    rows["weight"] = rows["weight"].clip(lower=9_001)
    detector = Detector(lambda rows: (rows["weight"] - 9_000) * 8.44e-5 + (rows["price"] - 60).clip(lower=0), 0)
    explainer = IARC(detector, CausalModel([]), progress=False).fit(table)
    return rows, explainer.explain(rows.assign(secret="not for the page"))


def numbers(page):
    """Those of the listed orders."""
    return [int(name.removeprefix("A-")) for name in listed(page)]


def go_back(page):
    page.evaluate("new Promise((done) => { addEventListener('popstate', () => done()); history.back() })")


def groups(page, key):
    return [text.split("\n") for text in page.locator(f"#group-{key} .bar").all_inner_texts()]


def has_sideways_scrolling(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")


def weakest_contrast(page):
    """The least ratio of lightness between any text or curve and what lies behind it, as WCAG defines it."""
    return page.evaluate(r"""() => {
        const light = (colour) => colour.match(/[\d.]+/g).slice(0, 3).map((part) => (part / 255) ** 2.2)
            .reduce((sum, part, at) => sum + part * [0.2126, 0.7152, 0.0722][at], 0.05);
        const behind = (element, colour = getComputedStyle(element).backgroundColor) =>
            colour.endsWith(", 0)") ? behind(element.parentElement) : colour;
        const hasText = (element) => [...element.childNodes].some((node) => node.data?.trim());
        return Math.min(...[...document.querySelectorAll("main *")]
            .filter((element) => element.checkVisibility() && (hasText(element) || element.matches("path:not(.band)")))
            .map((element) => {
                const style = getComputedStyle(element);
                const ratio = light(element.matches("path") ? style.stroke : style.color) / light(behind(element));
                return Math.max(ratio, 1 / ratio);
            }));
    }""")


def test_the_worst_rows_come_first_and_any_column_sorts(visit, orders):
    _, result = orders
    page = visit(result.to_html)
    severities = result.status["severity"].sort_values(ascending=False)
    assert set(WORST) <= set(numbers(page)[:4])
    assert severities[numbers(page)].tolist() == severities.head(50).tolist()
    first = page.locator(".item").first.inner_text()
    assert "fault" in first and result.status["why"][severities.index[0]] in first
    page.click("thead .severity")
    assert severities[numbers(page)[0]] == severities.min()
    assert page.locator(".item .verdict").first.inner_text() == "rare"
    page.click("thead .name")
    assert numbers(page) == list(range(50))
    page.select_option("#sort", "column:price")
    page.click("#reverse")
    assert numbers(page)[:3] == WORST
    page.select_option("#sort", "score")
    page.click("#reverse")
    assert page.locator("mark").first.inner_text() == "Anomaly score: 0.0000844"


def test_a_csv_file_becomes_a_page_whose_worst_rows_are_its_faults(visit, wines, tmp_path):
    spoilt = wines.copy()
    spoilt.loc[[30, 200, 390], "acid"] *= 100
    spoilt.to_csv(tmp_path / "wines.csv", index=False)
    table = pd.read_csv(tmp_path / "wines.csv")
    page = visit(IARC().fit(table).explain(table).to_html)
    assert set(listed(page)[:3]) == {"B30", "B200", "B390"}
    detail = opened(page, "B200")
    assert "slipped decimal point" in detail.inner_text() and "B200" in detail.inner_text()


def test_normal_rows_are_counted_and_are_nowhere_in_the_file(visit, wines):
    table = wines.assign(batch=pd.Categorical([f"owner {i:03}" for i in range(400)]))
    table = table.set_axis([f"key {i:03}" for i in range(400)])
    explainer = IARC(Detector(lambda rows: rows["sugar"], 25), CausalModel([])).fit(table)
    rows = table.copy()
    rows.loc["key 300", "sugar"], rows.loc["key 100", "acid"] = 150, -999  # The model accepts the second fault.
    page = visit(explainer.explain(rows).to_html)
    assert sorted(listed(page)) == ["key 100", "key 300"] and "leaves out 398 rows" in page.inner_text("main")
    assert sorted(set(re.findall(r"(?:owner|key) (\d{3})", page.content()))) == ["100", "300"]
    assert "150 →" in opened(page, "key 300").inner_text()
    page = visit(explainer.explain(table).to_html)
    assert "400 already normal" in page.inner_text("main") and "owner" not in page.content()


def test_a_search_covers_every_value_and_several_words(visit, orders):
    rows, result = orders
    page = visit(result.to_html)
    everything = {
        "14477": [7],
        "14,477": [7],
        "$310.40": [412],
        " a-1031": [1031],
        "zurich": rows.index[rows.shop == "Zürich"],
        "cash northwest": rows.index[(rows.shop == "Northwest") & (rows.paid == "cash")],
        '"north"': rows.index[rows.shop == "North"],
        "Weight: 14,477": [7],
        f"weight {rows.weight[3]} paid {rows.paid[3]}": rows.index[
            (rows.weight == rows.weight[3]) & (rows.paid == rows.paid[3])
        ],
        "not-for-the-page (": [],
    }
    for search, wanted in everything.items():
        page.fill("#search", search)
        assert page.inner_text("#count").startswith(f"{len(wanted)} of 1,032 rows"), search
        assert set(numbers(page)) <= set(wanted)
    page.fill("#search", "cash")
    assert page.locator("mark").first.inner_text() == "paid: cash"


def test_an_open_row_shows_its_whole_record_and_its_fault(visit, orders):
    rows, result = orders
    detail = opened(page := visit(result.to_html), "A-0942")
    record = dict(zip(*(detail.locator(part).all_inner_texts() for part in ("dt", "dd")), strict=True))
    assert record == {name: str(cell) for name, cell in rows.loc[942].items()}
    change = result.changes.query("row == 942 and feature == 'price'").iloc[0]
    assert f"955.5 → {change.after:g}\nlikely {change.low:.3g} to {change.high:.3g}" in detail.inner_text()
    assert change.fault == "wrong value" and "wrong value" in detail.inner_text()
    assert "secret" not in page.content()


def test_other_answers_and_rows_without_one(visit, queue):
    page = visit(queue.to_html)
    detail = opened(page, "a")
    for part in ("2024-01-01 08:30", "31.6 → 19.2", "follows from sugar", "Or instead", "9 → 12"):
        assert part in detail.inner_text()
    band, before, after = (detail.locator(f".gauge {part}").first.bounding_box() for part in (".range", ".was", ".now"))
    assert band["x"] < after["x"] < band["x"] + band["width"] < before["x"]
    assert groups(page, "obstacle") == [["acid is immutable", "1"]]
    page.click("#group-obstacle .bar")
    assert "acid\n4.5" in opened(page, "e").inner_text()


def test_the_address_keeps_the_place_through_a_reload_and_back(visit, orders):
    page = visit(orders[1].to_html)
    at_first = listed(page)
    page.click(".tile[data-verdict=rare]")
    rare = listed(page)
    page.locator("#search").press_sequentially("cash")
    page.select_option("#sort", "column:price")
    page.click("#next")
    names = listed(page)
    opened(page, names[40])
    page.reload()
    for same in (page, visit(orders[1].to_html, "#" + page.url.partition("#")[2])):
        assert (listed(same), same.input_value("#search")) == (names, "cash")
        assert same.locator("[aria-expanded=true]").all_inner_texts() == [names[40]]
        assert 0 <= same.locator(".opened").bounding_box()["y"] < same.viewport_size["height"]
    for _ in ("page", "order", "search"):
        go_back(page)
    assert (listed(page), page.input_value("#search")) == (rare, "")
    go_back(page)
    assert listed(page) == at_first


def test_a_reload_and_back_return_to_the_same_line(visit, orders):
    page = visit(orders[1].to_html)
    page.evaluate("scrollTo(0, 1500)")
    page.reload()
    page.wait_for_function("() => Math.abs(scrollY - 1500) < 2")
    page.locator("#next").scroll_into_view_if_needed()
    bottom = page.evaluate("scrollY")
    page.click("#next")
    assert page.evaluate("scrollY") < 1500 < bottom
    go_back(page)
    page.wait_for_function("(bottom) => Math.abs(scrollY - bottom) < 2", arg=bottom)


def test_several_verdicts_can_be_picked(visit, orders):
    page, counts = visit(orders[1].to_html), orders[1].status["verdict"].value_counts()
    page.click(".tile[data-verdict=fault]")
    page.click(".tile[data-verdict=rare]")
    page.reload()
    assert page.inner_text("#count").startswith(f"{counts['fault'] + counts['rare']:,} ")
    assert page.locator(".tile[aria-pressed=true]").count() == 2
    page.click(".chip:has-text('rare')")
    assert page.inner_text("#count").startswith(f"{counts['fault']} of")


def test_a_line_is_named_by_its_id_and_an_exact_id_is_found_first(visit, wines, answered):
    page = visit(answered(wines, wines[::-1], []).to_html)
    page.fill("#search", "b12")
    assert len(listed(page)) == 11 and listed(page)[0] == "B12"
    assert page.inner_text(".item .name >> nth=0").split("\n") == ["B12", "2024-01-13 08:30:00", "row 12"]
    nameless = wines[["sugar", "cask"]]
    page = visit(answered(nameless, nameless[:1], []).to_html)
    assert page.inner_text(".item .name").split("\n") == ["0", wines["cask"][0]]


def test_a_spoilt_address_still_gives_the_list(visit, queue):
    assert len(listed(visit(queue.to_html, "#sort=constructor&page=99&open=x.77&what=%"))) == 5


def test_copy_and_download_take_the_whole_filter(visit, orders):
    rows, result = orders
    wanted = rows[rows.shop == "Zürich"]
    page = visit(result.to_html, "#search=zurich")
    table = pd.read_csv(io.StringIO(downloaded(page)), index_col="Row")
    assert len(wanted) > 250
    pd.testing.assert_frame_equal(table[list(rows)].sort_index(), wanted, check_names=False, check_index_type=False)
    assert table["Why"].tolist() == result.status["why"][table.index].tolist()
    assert table["Severity"].is_monotonic_decreasing

    page.click("#copy")
    page.evaluate("addEventListener('paste', (e) => { pasted = e.clipboardData.getData('text'); e.preventDefault() })")
    page.press("#search", "ControlOrMeta+v")
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(page.evaluate("pasted")), sep="\t", index_col="Row"), table)


@chromium_only
def test_a_print_takes_the_whole_filter(visit, orders):
    rows, result = orders
    page, wanted = visit(result.to_html, "#search=zurich"), rows[rows.shop == "Zürich"]
    page.evaluate("addEventListener('beforeprint', () => { printed = document.querySelectorAll('.item').length })")
    page.pdf()
    assert page.evaluate("printed") == len(wanted)
    assert len(listed(page)) == 50


def test_no_cell_of_the_download_is_a_formula(visit, answered):
    texts = ["=1+1", "+1+1", "-1+1", "@SUM(1)", " =1+1", "\t=1+1", "a;=1+1", "a\n=1+1", 'say "x", then y', "x" * 500]
    train = pd.DataFrame({"=note": texts, "-level": np.arange(-10.0, 0)}, index=texts)
    text = downloaded(visit(answered(train, train, [(0, {"-level": -3})]).to_html))
    for separator in ",;\t":
        cells = [cell.strip() for line in csv.reader(io.StringIO(text), delimiter=separator) for cell in line]
        assert not [cell for cell in cells if re.match(r"[=+@]|-(?![\d.]+$)", cell)]
    table = pd.read_csv(io.StringIO(text)).sort_values("'-level")
    assert table["'-level"].tolist() == train["-level"].tolist()
    assert table["'=note"].str.replace("'", "").tolist() == texts


def test_the_keyboard_goes_to_the_new_rows(visit, orders):
    page = visit(orders[1].to_html, viewport={"width": 1000, "height": 500})

    def focus():
        box = page.locator(":focus").bounding_box()
        assert 0 <= box["y"] < 500
        return page.inner_text(":focus")

    for control in ("#next", ".tile[data-verdict=rare]", "#group-fix .bar >> nth=0", ".chip >> nth=0", "#search"):
        page.press(control, "Enter")
        assert focus() == listed(page)[0], control
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    assert focus() == listed(page)[1] == page.inner_text("[aria-expanded=true]")
    assert page.locator(".opened").count() == 1


def test_every_group_of_the_summary_has_a_name(visit, orders):
    page = visit(orders[1].to_html)
    verdicts = orders[1].status["verdict"].value_counts()
    assert page.inner_text(".tile[data-verdict=fault] b") == str(verdicts["fault"])
    causes = groups(page, "cause")
    assert causes[0][0] == "weight"
    assert {name for name, _ in causes} <= {"only a weak alarm", "a rare mix of ordinary values", *orders[0]}
    assert sum(int(count.replace(",", "")) for _, count in causes) == 1_032
    page.click("#group-cause .bar >> nth=1")
    assert page.inner_text("#count").startswith(f"{causes[1][1]} of")


def test_many_groups_unfold(visit, wines, answered):
    page = visit(answered(wines, wines, [], reasons={i: f"reason {i % 20}" for i in range(400)}).to_html)
    page.get_by_role("button", name="14 more").click()
    assert [count for _, count in groups(page, "obstacle")] == ["20"] * 20


@pytest.mark.parametrize("scheme", ["light", pytest.param("dark", marks=chromium_only)])
def test_both_schemes_are_readable_on_a_phone(visit, queue, scheme):
    page = visit(queue.to_html, viewport=PHONE, color_scheme=scheme)
    page.click("#summary summary")
    opened(page, "a")
    red = int(page.evaluate("getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]"))
    assert (red < 128) == (scheme == "dark")
    assert weakest_contrast(page) >= 4.5
    assert not has_sideways_scrolling(page)
    page.emulate_media(media="print")
    assert page.evaluate("getComputedStyle(document.body).colorScheme") == "normal"


def test_text_stays_text(visit, awkward):
    page = visit(lambda path: awkward.to_html(path, title="<b>Q1</b>"), "#search=<")
    opened(page, "<s>$one^$</s>")
    text = page.inner_text("main")
    for part in (
        "<b>Q1</b>",
        "</script><b>x</b>",
        "<!--{{ 7 * 7 }}",
        "<i>id</i>: <img src=x>0",
        "<u>a & b",
        "<em>raised",
    ):
        assert part in text
    assert page.locator("u, s, em, img").count() == 0


def test_cells_of_any_type_are_shown(visit, answered):
    train = pd.DataFrame(
        {
            "level": np.linspace(0.1, 4, 40).round(1).astype("float32"),
            "count": pd.array([None, *range(39)], dtype="Int64"),
            "mixed": ["one", 2] * 20,
            "day": pd.date_range("2024-01-01", periods=40),
            "kept": [True, False] * 20,
        }
    )
    detail = opened(visit(answered(train, train.head(2), []).to_html), "0")
    assert detail.locator("dd").all_inner_texts() == ["0.1", "\N{EN DASH}", "one", "2024-01-01", "yes"]


def test_a_classifier_has_no_anomalies(visit):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)).round(2), columns=["a", "b"])
    model = LogisticRegression().fit(table, np.where(table.a > 0, "approved", "declined"))
    page = visit(IARC(model, CausalModel([])).fit(table).explain(table.head(12), target="approved").to_html)
    assert page.locator(".tile span").all_text_contents() == ["off target"]
    assert "probability" in opened(page, listed(page)[0]).inner_text()
    assert not re.search("anomal|normal|flagged", page.inner_text("main"), re.IGNORECASE)


def test_no_rows(visit, wines, answered):
    assert visit(answered(wines, wines.head(0), []).to_html).inner_text("#count") == "0 rows"


@chromium_only
def test_without_scripts(visit, queue):
    page = visit(queue.to_html, java_script_enabled=False)
    assert "lower sugar from 31.6 to 19.2" in page.inner_text("noscript section")


def test_too_long_a_queue_is_refused(queue, tmp_path, monkeypatch):
    monkeypatch.setattr(queue_page, "MOST_ANSWERS", 9)
    with pytest.raises(ValueError, match="holds 9 rows and answers together, not 10"):
        queue.to_html(tmp_path / "page.html")
    assert not (tmp_path / "page.html").exists()


@pytest.fixture(scope="module")
def plant():
    """A fitted `WindowRepair`, and a log in which the pressure jumps up and straight down, and a sensor sticks."""
    random, steps = np.random.default_rng(0), np.arange(1_600)
    log = pd.DataFrame(index=pd.date_range("2024-05-01", periods=len(steps), freq="min"))
    log["pressure"] = (101_325 + random.normal(0, 2, len(steps))).round()
    log["<u>flow</u>"] = (10 + np.sin(steps / 9) + random.normal(0, 0.1, len(steps))).round(2)
    log.iloc[1_000:1_005, 0], log.iloc[1_005:1_010, 0] = 101_365 + steps[:5], 101_285 - steps[:5]
    log.iloc[1_300:1_360, 1] = 10.0
    return WindowRepair(progress=False).fit(log[:800]), log


def test_a_window_reads_as_a_sentence_and_one_line_a_fault(visit, plant, queue):
    explainer, log = plant
    windows = explainer.explain([log[980:1_030], log[850:900]])
    for write in (windows.to_html, lambda path: queue.to_html(path, series=[windows])):
        page = visit(write)
        assert page.locator(".series > p:not(.legend)").last.inner_text().startswith("The alarm ends once pressure")
        high, low = page.locator(".series li").all_inner_texts()
        assert high.startswith(
            "pressure was too high from 2024-05-01 16:40 to 16:44: at worst 101,369 instead of about 101,3"
        )
        assert low.startswith("pressure was too low from 2024-05-01 16:45 to 16:49: at worst 101,281")
        assert not re.search(
            r"\w_\w|\de[+-]\d|saliency|WindowRepair", " ".join(page.locator(".series").all_inner_texts())
        )


def test_a_mask_names_the_stretch_that_matters(visit, plant):
    pytest.importorskip("torch")
    from iarc_plugin.timeseries import ExtremalMask

    mask = ExtremalMask(lambda series: series[:, 10:15, 1].mean(1), baseline=0).explain([plant[1][:30]])
    page = visit(mask.to_html)
    assert "The model's output rests most on <u>flow</u>." in page.inner_text("main")
    assert page.inner_text("li").startswith("<u>flow</u> from 2024-05-01 00:10 to 00:14")
    assert page.locator("u").count() == 0


def test_a_log_has_a_timeline_that_leads_to_its_incidents(visit, plant):
    explainer, log = plant
    found = explainer.incidents(log[800:])
    page = visit(found.to_html)
    assert listed(page) == [str(number) for number in found.table["severity"].sort_values(ascending=False).index]
    lane = page.locator(".cause:text-is('pressure') + .lane")
    whole, mark = lane.bounding_box(), lane.locator("button").bounding_box()
    assert (mark["x"] - whole["x"]) / whole["width"] == pytest.approx(200 / 800, abs=0.01)
    lane.locator("button").click()
    page.reload()
    assert [line[:21] for line in page.locator(".opened li").all_inner_texts()] == [
        "pressure was too high",
        "pressure was too low ",
    ]
    assert page.locator(".opened path.expected").get_attribute("d").count(",") >= 10
    page.fill("#search", "stuck")
    assert pd.read_csv(io.StringIO(downloaded(page)))["Likely cause"].tolist() == ["<u>flow</u>"]
    assert page.locator("u").count() == 0


def test_an_incident_is_found_by_a_moment_within_it_and_has_its_values(visit, plant):
    explainer, log = plant
    found = explainer.incidents(log[800:].tz_localize("Europe/Zurich"))
    page = visit(found.to_html, viewport=PHONE)
    for search, count in (("2024-05-01 22:07", 1), ("2024-05-01 19:00", 0), ("pressure 2024-05-01T16:44", 1)):
        page.fill("#search", search)
        assert len(listed(page)) == count, search
    assert page.locator(".name small").evaluate("(time) => time.scrollWidth <= time.clientWidth")
    changes = found.changes.query("sensor == 'pressure'")
    assert f"{changes['after'].iloc[0]:.10g}" in opened(page, listed(page)[0]).locator(".readings").inner_text()
    readings = pd.read_csv(io.StringIO(downloaded(page, "#download-readings"))).query("Sensor == 'pressure'")
    np.testing.assert_allclose(readings[["As logged", "Expected"]], changes[["before", "after"]])
    assert pd.read_csv(io.StringIO(downloaded(page)))["expected there"].item() in readings["Expected"].tolist()


def test_every_sensor_that_an_incidents_sentence_names_is_drawn(visit, plant):
    explainer, log = plant
    found = explainer.incidents(log[800:1_100])
    assert visit(found.to_html).locator(".opened figcaption").all_inner_texts() == ["pressure"]
    found.table["why"] += " <u>flow</u> did not follow as usual."
    assert visit(found.to_html).locator(".opened figcaption").all_inner_texts() == ["pressure", "<u>flow</u>"]


def test_charts_are_readable_on_a_phone_in_the_dark(visit, plant, queue):
    explainer, log = plant
    found, windows = explainer.incidents(log[800:]), explainer.explain(log[980:1_030])
    for write in (found.to_html, lambda path: queue.to_html(path, series=[found, windows])):
        page = visit(write, "#open=0.1", viewport=PHONE, color_scheme="dark")
        labels = page.locator(".charts span:visible, figcaption").evaluate_all("""(labels) => labels.map((label) => {
            const { left, right } = label.getBoundingClientRect();
            return { left, right, size: parseFloat(getComputedStyle(label).fontSize) };
        })""")
        assert len(labels) > 10
        assert all(label["size"] >= 12 and 0 <= label["left"] <= label["right"] <= PHONE["width"] for label in labels)
        assert all(chart.bounding_box()["width"] > PHONE["width"] / 2 for chart in page.locator("svg").all())
        assert weakest_contrast(page) >= 4.5
        assert not has_sideways_scrolling(page)


@pytest.mark.parametrize(
    "form",
    [
        lambda log: log.to_numpy(),
        lambda log: log.reset_index(names="time").set_axis(np.arange(len(log)) // 3),
        lambda log: log.tz_localize("Europe/Zurich"),
    ],
    ids=["an array", "a column of times under repeating labels", "a time zone"],
)
def test_a_log_in_any_form_has_the_same_lines(plant, form, tmp_path):
    explainer, log = plant
    found = explainer.incidents(form(log[800:1_100]))
    found.to_html(tmp_path / "page.html")
    assert re.findall(r"<li>pressure was too (\w+) from", (tmp_path / "page.html").read_text("utf-8")) == [
        "high",
        "low",
    ]


def test_a_log_without_incidents(visit, plant):
    explainer, log = plant
    page = visit(explainer.incidents(log[800:900]).to_html)
    assert "has 0 incidents" in page.inner_text("#timeline")
    assert page.locator("#timeline path.read").is_visible()
