"""Whether the diagnosis knows how sure it is: `python -m benchmarks.real.diagnosis DATA`. See diagnosis.md."""

from __future__ import annotations

import argparse
import string
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from benchmarks.planted import ENTRY_ERRORS, FAULTS, Split, Spoil, mixed_tables, number_tables
from benchmarks.real.data import drawn, published, queues
from benchmarks.tables import markdown
from benchmarks.truth import Line, flagged_faults, show
from iarc_plugin import IARC, Result

SPOILT_SHARE = 0.03  # of the rows of a table that is fitted with its errors
BANDS = [0, 0.1, 0.3, 0.5, 0.7, 0.9, 1]


def _retyped(edit) -> Spoil:
    def spoil(row: np.ndarray, train: np.ndarray, rng: np.random.Generator) -> None:
        cell = rng.choice(np.flatnonzero(~np.isnan(row)))
        whole, point, decimals = np.format_float_positional(abs(row[cell]), trim="-").partition(".")
        row[cell] = np.copysign(float(f"0{edit(whole, rng.integers(len(whole)))}{point}{decimals}"), row[cell])

    return spoil


def _lost_sign(row: np.ndarray, train: np.ndarray, rng: np.random.Generator) -> None:
    row[rng.integers(len(row))] *= -1


def _rounded(spoil: Spoil) -> Spoil:
    """A wrong value that has more decimals than its column would give itself away."""

    def rounded(row: np.ndarray, train: np.ndarray, rng: np.random.Generator) -> None:
        before = row.copy()
        spoil(row, train, rng)
        for j in np.flatnonzero(np.nan_to_num(row - before)):
            column = np.nan_to_num(train[:, j])
            row[j] = row[j].round(next((d for d in range(8) if np.allclose(column.round(d), column, 0, 1e-9)), 8))

    return rounded


MIXED_ERRORS = ENTRY_ERRORS | {
    "sign": _lost_sign,
    "shift": _rounded(FAULTS["one shift"]),
    "dropped digit": _retyped(lambda digits, at: digits[:at] + digits[at + 1 :]),
    "doubled digit": _retyped(lambda digits, at: digits[: at + 1] + digits[at:]),
}


def checked(table: pd.DataFrame) -> Result:
    return IARC(progress=False).fit(table).explain(table)


def is_fault(result: Result) -> np.ndarray:
    return (result.status["verdict"] == "fault").to_numpy()


def called(data: Path, seed: int) -> Iterator[Line]:
    """The shares of true anomalies, of false alarms and of planted entry errors that are called faults."""
    for queue in queues(data, seed):
        explainer = IARC(queue.detector, progress=False).fit(queue.train)
        is_true, faults = queue.is_anomaly[queue.alerts.index].to_numpy(), is_fault(explainer.explain(queue.alerts))
        split = Split(queue.table, queue.train, queue.test[~queue.is_anomaly[queue.test.index]].astype(float))
        spoilt = {name: flagged_faults(split, queue.detector, spoil, seed)[1] for name, spoil in ENTRY_ERRORS.items()}
        planted = {name: is_fault(explainer.explain(rows)).mean() for name, rows in spoilt.items() if len(rows)}
        shares = {"true anomalies": faults[is_true].mean(), "false alarms": faults[~is_true].mean()}
        yield {
            "table": queue.table,
            "detector": queue.name,
            **shares,
            "planted": np.mean([*planted.values()]),
            **planted,
        }


def false_faults(names: list[str], worst: int) -> None:
    """The share of rows that `IARC()` calls a fault in published tables; and the surest flags, to be read."""
    lines, flags = [], []
    for name in names:
        status = checked(published(name)).status
        lines.append(
            {"table": name, **{verdict: 100 * (status["verdict"] == verdict).mean() for verdict in ("fault", "rare")}}
        )
        flags.append(status[status["verdict"] != ""].nlargest(3, "severity").assign(table=name))
    shares = pd.DataFrame(lines).set_index("table")
    print("Per cent of the rows:", markdown(pd.concat([shares.nlargest(8, "fault"), shares.agg(["mean", "max"])])))
    for flag in pd.concat(flags).nlargest(worst, "severity").itertuples():
        print(f"{flag.table}, row {flag.Index}, {flag.verdict}: {flag.why}")


def calibration(splits: list[Split], seed: int) -> None:
    """Errors of every kind are mixed into the table that is fitted."""
    rng, rows, cells = np.random.default_rng(seed), [], []
    for split in splits:
        clean = split.train.reset_index(drop=True)
        numbers = [name for name in clean.select_dtypes("number") if clean[name].nunique() > 2]
        truth, values = clean[numbers].to_numpy(), clean[numbers].to_numpy(copy=True)
        kinds = rng.choice(list(MIXED_ERRORS), len(clean))
        for position in np.flatnonzero(rng.random(len(clean)) < SPOILT_SHARE):
            MIXED_ERRORS[kinds[position]](values[position], truth, rng)
        is_spoilt = np.nan_to_num(values - truth) != 0
        result = checked(clean.assign(**dict(zip(numbers, values.T, strict=True))))
        rows.append(result.status[["error_probability"]].assign(spoilt=is_spoilt.any(axis=1), kind=kinds))
        for cell in result.changes[result.changes["feature"].isin(numbers)].dropna(subset="low").itertuples():
            if is_spoilt[at := (cell.position, numbers.index(cell.feature))]:
                cells.append(
                    {"kind": kinds[cell.position], "covered": cell.low - 1e-9 <= truth[at] <= cell.high + 1e-9}
                )
    every = pd.concat(rows)
    bands = every.groupby(pd.cut(every["error_probability"], BANDS, include_lowest=True), observed=True)
    print(markdown(bands.agg(rows=("spoilt", "size"), stated=("error_probability", "mean"), spoilt=("spoilt", "mean"))))
    coverage = pd.DataFrame(cells).groupby("kind")["covered"].agg(intervals="size", covered="mean")
    faults = (every["error_probability"] >= 0.9)[every["spoilt"]].groupby(every["kind"][every["spoilt"]]).mean()
    print(markdown(coverage.assign(**{"called a fault": faults})))


def _mistyped(text: str, rng: np.random.Generator) -> str:
    """A character dropped, doubled, replaced or exchanged with the next."""
    at = rng.integers(len(text))
    other = rng.choice(list(string.digits if text[at].isdigit() else string.ascii_lowercase))
    before, own, after = text[:at], text[at], text[at + 1 :]
    return before + [after, own + own + after, other + after, after[:1] + own + after[1:]][rng.integers(4)]


def hospital(data: Path, seed: int) -> Iterator[Line]:
    """Repair F1 over the cells: with the table's own typos, and with other ones in the same cells."""
    rng = np.random.default_rng(seed)
    clean, own = (pd.read_csv(data / f"hospital/{name}.csv.gz", dtype=str) for name in ("clean", "dirty"))
    others = clean.mask(own != clean, clean.map(lambda text: _mistyped(text, rng)))
    for typos, dirty in {"its own": own, "others": others}.items():
        result = checked(dirty)
        answers = result.counterfactuals.droplevel("rank").astype(str)
        for which, rows in {"faults": answers[is_fault(result)[result.positions]], "all answers": answers}.items():
            mended = rows.reindex(dirty.index).fillna(dirty)
            right = ((mended != dirty) & (mended == clean)).sum(axis=None).sum()
            precision, recall = (right / (other != dirty).to_numpy().sum() for other in (mended, clean))
            scores = {"precision": precision, "recall": recall, "F1": 2 / (1 / precision + 1 / recall)}
            yield {"typos": typos, "applied": which, **scores}


def known_errors() -> Iterator[Line]:
    """Where the rows with known errors stand in the list, by falling severity."""
    diamonds, davis = published("ggplot2/diamonds"), published("carData/Davis")
    x, y, z = (diamonds[side] for side in "xyz")
    is_zero, is_flat = x * y * z == 0, (200 * z / (x + y) / diamonds["depth"] - 1).abs() > 0.15
    diamonds_status, davis_status = checked(diamonds).status, checked(davis).status
    for name, status, is_wrong in [
        ("diamonds with a size of zero", diamonds_status, is_zero),
        ("diamonds whose sizes miss their depth by 15%", diamonds_status, is_flat & ~is_zero),
        ("Davis's swap", davis_status, davis["height"] < 100),
    ]:
        places, verdicts = status["severity"].rank(ascending=False)[is_wrong], status["verdict"][is_wrong]
        counts = {"rows": is_wrong.sum(), "flagged": (verdicts != "").sum(), "faults": (verdicts == "fault").sum()}
        yield {"errors": name, **counts, "median place": places.median(), "last place": places.max()}


def speed() -> Iterator[Line]:
    """Processor seconds. The yardstick is to fit and run one default LightGBM regressor for each numeric column."""
    from lightgbm import LGBMRegressor

    rng = np.random.default_rng(0)
    tables = {name: published(name) for name in ("ggplot2/diamonds", "modeldata/ames")}
    for width in (15, 150):
        values = rng.normal(size=(2000, 3)) @ rng.normal(size=(3, width)) + rng.normal(10, 1, (2000, width))
        tables[f"{width} columns"] = pd.DataFrame(values.round(2)).add_prefix("x")
    checked(tables["15 columns"])  # Imports are not timed.
    for name, table in tables.items():
        start, explainer = time.process_time(), IARC(progress=False).fit(table)
        fitted, result = time.process_time(), explainer.explain(table)
        explained, _ = time.process_time(), result.status
        read, coded = (
            time.process_time(),
            table.astype(dict.fromkeys(table.select_dtypes(exclude="number"), "category")),
        )
        for column in table.select_dtypes("number") if "/" in name else ():
            others = coded.drop(columns=column)
            LGBMRegressor(verbose=-1, n_jobs=1).fit(others, coded[column]).predict(others)
        yardstick = time.process_time() - read if "/" in name else np.nan
        times = {"fit": fitted - start, "explain": explained - fitted, "status": read - explained}
        yield {"table": name, **times, "yardstick": yardstick, "ratio": (explained - start) / yardstick}


def main() -> None:
    parts = ["called", "published", "calibration", "hospital", "known", "speed"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the data folder")
    parser.add_argument("--parts", nargs="+", default=parts, choices=parts)
    parser.add_argument("--seed", type=int, default=7, help="the settings were chosen at seeds 0 to 2")
    parser.add_argument("--worst", type=int, default=0, help="how many of the published tables' flags to print")
    given = parser.parse_args()
    if "called" in given.parts:
        show([line | {"tables": "all"} for line in called(given.data, given.seed)], ["table"], ["tables"])
    if "published" in given.parts:
        false_faults(drawn(40, given.seed), given.worst)
    if "calibration" in given.parts:
        calibration(
            [
                *number_tables(given.data, given.seed),
                *mixed_tables(given.data, given.seed),
                *number_tables(given.data, given.seed, "unseen"),
                *mixed_tables(given.data, given.seed, "unseen"),
            ],
            given.seed,
        )
    if "hospital" in given.parts:
        show(list(hospital(given.data, given.seed)), ["typos", "applied"])
    if "known" in given.parts:
        show(list(known_errors()), ["errors"])
    if "speed" in given.parts:
        show(list(speed()), ["table"])


if __name__ == "__main__":
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="sklearn")
        main()
