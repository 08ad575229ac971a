"""The generated inputs behind the saved files. The files depend on them, so add new ones but change none."""

import numpy as np
import pandas as pd

from iarc_plugin import IARC, CausalModel, Constraints, Detector

ROWS = 60
STEP = np.arange(ROWS)  # Arithmetic in place of random numbers gives the same rows with every numpy.
WOODS = ["ash", "oak", "elm"]

BOARDS = pd.DataFrame(
    {
        "width": 10 + (STEP * 7 % 23) / 2,
        "height": 2 + STEP * 5 % 7,
        "wood": pd.Categorical.from_codes(STEP % 3, WOODS),
        "grade": STEP // 2 % 4,
        "tag": [f"board {step}" for step in STEP],
    }
).eval("area = width * height")
BOARDS["weight"] = (BOARDS["area"] / 2 + np.sin(STEP)).round(1)

# One row that can be mended, one that is normal and has a gap, and one that its fixed height keeps abnormal.
ASKED = BOARDS.iloc[:3].set_axis(["wide", "fine", "tall"])
ASKED = ASKED.assign(width=[30.0, 12, 12], height=[4, 3, 40], area=[120.0, 36, 480], weight=[60.0, np.nan, 240])
BOARD_LAWS = CausalModel([("area", "weight", 1)], formulas={"area": "width * height"})
BOARD_LIMITS = Constraints(
    immutable=["height"],
    ranges={"width": (10, 19.5), "wood": ["ash", "oak"]},
    increase_only=["grade"],
    decrease_only=["weight"],
    max_changes=2,
    rules=["height <= width"],
    costs={"wood": 3.0},
    forbidden_moves={"wood": [("ash", "oak")]},
)
BOARD_DETECTOR = Detector(lambda rows: rows["width"] + rows["height"], threshold=26)

EVERY_KIND_OF_LAW = CausalModel(
    [("area", "weight", 1), ("damp", "strength", -1), (("depot", 1), 7), ("größe", "price")],
    formulas={"area": "width * height", "total": "price + tax"},
    learn=True,
    forbidden=[("weight", "width")],
    orderings=["height <= width"],
    learned=[("größe", "price"), ("price", "total"), ("tax", "total")],
    learned_formulas=["total"],
)

CODED = np.column_stack([STEP % 3, BOARDS["width"], BOARDS["height"]]).astype("float32")
ONE_HOT = np.column_stack([np.eye(3)[STEP % 3], BOARDS["width"], BOARDS["height"]])


def chances(array):
    """A classifier of both arrays, whose last two columns are the width and the height."""
    large = 1 / (1 + np.exp(20 - array[:, -2] - array[:, -1]))
    return np.column_stack([1 - large, large])


# For each saved `IARCExplainer`: its predictor, its arguments, its training rows, and the arguments of `fit`.
TABULAR = {
    "coded": (
        chances,
        {
            "shape": (1, 3),
            "feature_names": ["wood", "width", "height"],
            "category_map": {0: WOODS},
            "feature_range": (np.array([0, 10, 2]), np.array([2, 20, 6])),
            "target_class": 1,
            "target_proba": 0.8,
            "random_state": 3,
            "max_iter": 500,
        },
        CODED,
        {},
    ),
    "one-hot": (chances, {"cat_vars": {0: 3}, "ohe": True, "method": "iarc-paper"}, ONE_HOT, {}),
    "frame": (
        BOARD_DETECTOR,
        {"causal_model": BOARD_LAWS, "constraints": BOARD_LIMITS, "margin": 0.25},
        BOARDS,
        {"categorical": ["grade"], "ignore": ["tag"]},
    ),
}

SENSORS = ["volts", "amps"]
SERIES = (np.sin(np.arange(96) * 1.7).reshape(4, 12, 2) * [3, 1] + [230, 5]).round(2)
MASKS = {
    "extremal-mask": {
        "random_state": 3,
        "game": "deletion",
        "perturbation": "gru",
        "baseline": {"volts": 229, "amps": 4},
    },
    "dynamask": {"perturbation": "moving-average", "areas": (0.1, 0.2), "window": 3, "batch_size": 2},
    "integrated-gradients": {"steps": 8},
    "occlusion": {"window": 2},
}


def burst(series):
    """A model that reads only the amps of steps 4 to 6."""
    return series[:, 4:7, 1]


def with_orders(boards):
    """The boards with more kinds of column: text, a date with a zone, integers with gaps, and customers."""
    steps = STEP[: len(boards)]
    return boards.assign(
        finish=[["raw", "oiled"][step % 2] for step in steps],
        sawn=pd.date_range("2024-05-01", periods=len(boards), tz="Europe/Oslo"),
        knots=pd.array([step % 5 or None for step in steps], "Int64"),
        customer=[f"customer {step * 7 % 40}" for step in steps],
    )


ORDER_DETECTOR = Detector(lambda rows: BOARD_DETECTOR.score(rows) + rows["sawn"].dt.day / 100, threshold=26)


def table_explainer():
    limits = Constraints(immutable=["height"], ranges={"wood": ["ash", "oak"]})
    return IARC(ORDER_DETECTOR, BOARD_LAWS, limits, random_state=3).fit(with_orders(BOARDS))


def table_result():
    explainer = IARC(BOARD_DETECTOR, BOARD_LAWS, Constraints(immutable=["height"]))
    return explainer.fit(BOARDS, ignore=["tag"]).explain(ASKED, n=2)


def saliency_result():
    from iarc_plugin.timeseries import Occlusion

    window = pd.DataFrame(SERIES[0], pd.date_range("2024-05-01", periods=12, freq="min"), SENSORS)
    return Occlusion(burst).fit(SERIES, feature_names=SENSORS).explain(window)


def incidents_result():
    from iarc_plugin.timeseries import WindowRepair

    times = pd.date_range("2024-05-01", periods=500, freq="min")
    noise = np.arange(1000).reshape(500, 2) ** 3 % 1009 / 300
    log = pd.DataFrame((18 + noise).round(1), times, ["flow", "heat"])
    log.iloc[400:402, 1] = 45
    log.iloc[450:453, 0] = np.nan
    detector = Detector(lambda x: np.abs(x - 20).max(axis=(1, 2)), threshold=6)
    return WindowRepair(detector, causal_model=CausalModel([])).fit(log[:300]).incidents(log[300:], window=10)


def pumps():
    """Two pumps in one table, each in one of two modes. The second one's heat spikes near the end."""
    log = pd.DataFrame({"time": pd.date_range("2024-05-01", periods=300, freq="min", tz="UTC").repeat(2)})
    log = log.assign(pump=np.tile(["a", "b"], 300), mode=np.where(log.index // 40 % 2, "run", "idle"))
    log["heat"] = (18 + 9 * (log["mode"] == "run") + np.arange(600) ** 3 % 1009 / 300).round(1)
    log.loc[551, "heat"] = 60
    return log


def log_explainer():
    from iarc_plugin.timeseries import WindowRepair

    return WindowRepair(max_lag=4, false_alarms=1e-5).fit(pumps()[:480])


def repair_result():
    from iarc_plugin.timeseries import WindowRepair

    windows = SERIES[:2].copy()
    windows[0, 5, 1] = 15
    repair = WindowRepair(lambda x: (x[..., 1] - 5).abs().amax(1), threshold=2, causal_model=CausalModel([]))
    return repair.fit(SERIES, feature_names=SENSORS).explain(windows)


def sales():
    """Categories, dates in three spellings, and ids as counted numbers, sparse numbers and text."""
    step = np.arange(240)
    days = pd.Series(pd.Timestamp("2024-01-01") + pd.to_timedelta(step * 7 % 90, "D"))
    table = pd.DataFrame(
        {
            "receipt": 50_001 + step,
            "card": 100_000_007 + step**3 * 7_919 % 899_999_963,
            "buyer": [f"buyer {k}" for k in step],
            "day": days,
            "due": (days + pd.Timedelta(days=30)).dt.strftime("%Y-%m-%d"),
            "booked": days.dt.strftime("%Y%m%d").astype("int64"),
            "wood": pd.Categorical.from_codes(step % 3, WOODS),
            "shop": [["north", "south"][k // 3 % 2] for k in step],
            "paid": step % 5 > 0,
            "count": 1 + step * 5 % 7,
            "price": 10 + (step * 7 % 23) / 2,
        }
    )
    return table.eval("total = count * price")


def slipped_sales():
    """Two sales whose totals look ten times too high."""
    rows = sales().head(2)
    return rows.assign(total=10 * rows["total"])


def taught_explainer():
    return IARC(random_state=5).fit(sales()).teach(slipped_sales(), ["dismiss", None])
