"""How long a result's views take to make, and how long its page takes in Chromium. The figures are in report.md."""

import argparse
import shutil
import tempfile
from pathlib import Path
from time import process_time

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright

from iarc_plugin import IARC, CausalModel, Detector

STEPS = {
    "first search": lambda page: page.fill("#search", "north"),
    "next search": lambda page: page.fill("#search", "north 14"),
    "clear": lambda page: page.fill("#search", ""),
    "sort": lambda page: page.select_option("#sort", "column:price"),
    "download": lambda page: page.click("#download"),
}


def orders(count, flagged, seed):
    """Orders of eight columns. In the share that is `flagged`, the price's decimal point has slipped."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "order": [f"A-{i:06}" for i in range(count)],
            "time": pd.date_range("2025-01-01", periods=count, freq="min"),
            "shop": random.choice(["North", "South", "East", "West"], count),
            "paid": random.choice(["card", "cash"], count),
            "items": random.integers(1, 20, count),
            "price": random.uniform(20, 90, count).round(2),
            "weight": random.normal(9_000, 900, count).round(),
            "distance": random.gamma(4, 10, count).round(1),
        }
    )
    slipped = random.random(count) < flagged
    return table.assign(price=(table["price"] * np.where(slipped, 10, 1)).round(2))


def views(result, path):
    """Processor seconds for each view. The first also pays for the diagnoses, which the others share."""
    seconds = {}
    for name, view in {
        "status": lambda: result.status,
        "print": lambda: repr(result),
        "to_json": result.to_json,
        "to_html": lambda: result.to_html(path),
    }.items():
        start = process_time()
        view()
        seconds[name] = process_time() - start
    return seconds


def browsing(path):
    """Processor seconds of the page's own thread, layout included, for loading and for each step."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        tools = page.context.new_cdp_session(page)
        tools.send("Performance.enable", {"timeDomain": "threadTicks"})

        def spent():
            page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
            return next(
                m["value"] for m in tools.send("Performance.getMetrics")["metrics"] if m["name"] == "ThreadTime"
            )

        page.goto(path.as_uri())
        seconds = {"load": spent()}
        for name, step in STEPS.items():
            start = spent()
            step(page)
            seconds[name] = spent() - start
    return seconds


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--flagged", type=float, default=0.05, help="the share of the rows that are flagged")
    options = parser.parse_args()

    detector = Detector(lambda rows: rows["price"], threshold=100)
    explainer = IARC(detector, CausalModel([]), progress=False).fit(orders(2_000, 0, seed=0))
    start = process_time()
    result = explainer.explain(orders(options.rows, options.flagged, seed=1))
    figures = {"explain": process_time() - start}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "report.html")
        figures |= views(result, path) | browsing(path) | {"page, MB": path.stat().st_size / 1e6}
    print(pd.Series(figures).round(3).to_string())
