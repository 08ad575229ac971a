"""Explain the flagged ones among some pump readings, and write report.html for a colleague."""

import argparse
import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.neighbors import LocalOutlierFactor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from iarc_plugin import IARC, CausalModel, Constraints

NUMBERS = ["speed", "coolant", "pressure", "temperature", "vibration"]


def readings(count, seed, fault_rate=0.0):
    """Synthetic pumps: speed drives pressure and vibration, and with the coolant flow, temperature."""
    random = np.random.default_rng(seed)
    fault = random.choice(["speed", "coolant", "vibration", "pressure"], count, p=[0.45, 0.3, 0.17, 0.08])
    fault = np.where(random.random(count) < fault_rate, fault, "")
    size = random.uniform(1, 1.6, count)
    speed = random.normal(1450, 60, count) + 330 * size * (fault == "speed")
    coolant = random.normal(12, 1, count) - 5.5 * size * (fault == "coolant")
    pressure = (speed / 700) ** 2 + random.normal(0, 0.08, count)
    return pd.DataFrame(
        {
            "pump": [f"P-{number}" for number in random.integers(100, 140, count)],
            "time": pd.date_range("2025-03-03 06:00", periods=count, freq="7min"),
            "mode": random.choice(["auto", "manual"], count, p=[0.8, 0.2]),
            "speed": speed.round().astype(int),
            "coolant": coolant.round(1),
            "pressure": np.where(fault == "pressure", 100 * pressure, pressure).round(2),  # kPa entered as bar
            "temperature": (40 + speed / 30 - 2 * coolant + random.normal(0, 0.8, count)).round(1),
            "vibration": (speed / 500 + random.normal(0, 0.15, count) + 1.3 * size * (fault == "vibration")).round(2),
        }
    )


def explainer_for(train):
    encode = make_column_transformer((StandardScaler(), NUMBERS), (OneHotEncoder(), ["mode"]))
    detector = make_pipeline(encode, LocalOutlierFactor(novelty=True, contamination=0.01)).fit(train)
    edges = [("speed", "vibration", 1), ("speed", "temperature", 1), ("coolant", "temperature", -1)]
    causal = CausalModel(edges, formulas={"pressure": "(speed / 700) ** 2"})
    return IARC(detector, causal, Constraints(immutable=["mode"])).fit(train, ignore=["pump"])


def photograph(page_path, picture_path):
    from PIL import Image
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1360, "height": 1000})
        page.goto(page_path.resolve().as_uri())
        page.locator(".item .accept").first.click()
        page.locator(".item .name button").nth(1).click()
        page.evaluate("scrollTo(0, 0)")
        page.mouse.move(0, 0)
        picture = Image.open(io.BytesIO(page.screenshot()))
    # With 256 colours the file is much smaller.
    picture.convert("RGB").quantize(dither=Image.Dither.NONE).save(picture_path, optimize=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--picture", help="also save a PNG of the page here; needs Playwright and Chromium")
    options = parser.parse_args()

    explainer = explainer_for(readings(2000, seed=0))
    result = explainer.explain(readings(600, seed=1, fault_rate=0.1))
    print(result)
    result.to_html("report.html", title="Pump readings")
    if options.picture:
        photograph(Path("report.html"), options.picture)
