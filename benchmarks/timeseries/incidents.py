"""Incidents in long logs: python -m benchmarks.timeseries.incidents DATA [--only PART ...] [--seeds N ...]"""

from __future__ import annotations

import argparse
import time
import tracemalloc
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from threadpoolctl import threadpool_limits

from benchmarks.timeseries.detectors import DETECTORS, fit_detector, scores_of
from benchmarks.timeseries.plants import KINDS, Fault, Plant, misread, random_fault
from iarc_plugin import Detector
from iarc_plugin.timeseries import Incidents, WindowRepair

WINDOW, SERVER_WINDOW, SPACING = 30, 20, 400
SERVERS, SERVER_SPREAD = ("machine-1-6", "machine-2-1"), 0.01
SERVER_BOOST = 3  # The servers' own bursts set the thresholds so high that smaller faults raise no alarm.
PUMPS, PUMP_TRAINING_ROWS = ("valve1_0", "valve2_0", "other_7", "other_14"), 400  # SKAB's own split.
MONTH = 30 * 24 * 60
Tables = Iterator[tuple[str, pd.DataFrame]]


def judged(found: Incidents, fault: Fault, clean: pd.DataFrame, detector: Detector | None) -> dict[str, object] | None:
    """The figures for one planted fault; None if the detector missed it."""
    window = found.window
    if found.scores["score"].iloc[fault.start - window + 1 : fault.stop].max() <= found.threshold:
        return None
    name, near = clean.columns[fault.sensor], slice(fault.start - window, fault.stop + 2 * window)
    numbers = found.steps.index[(found.steps["start"] < fault.stop + window) & (found.steps["end"] >= fault.start)]
    line: dict[str, object] = {"kind": fault.kind, "one incident": len(numbers) == 1}
    faults, first = found.faults[found.faults["incident"].isin(numbers)], found.table.loc[numbers, "severity"].idxmax()
    spoilt, expected, truth = (log.iloc[near] / clean.std().replace(0, 1) for log in (found.log, found.expected, clean))
    changed = set(clean.columns[(spoilt != expected).any()])
    line |= {
        "exact": set(faults["sensor"]) == {name},
        "exact changes": np.nan if fault.spreads else changed == {name},
        "onset": abs(found.steps.at[first, "start"] - fault.start) <= 2
        if fault.kind.endswith(("spike", "shift"))
        else np.nan,
        "root": found.blame.loc[first].idxmax() == name,
        "named": fault.kind.split()[-1].replace("push", "shift") in set(faults.loc[faults["sensor"] == name, "kind"]),
        "left": min(np.abs(expected - truth).to_numpy().sum() / np.abs(spoilt - truth).to_numpy().sum(), 2),
        "in band": np.nan
        if not changed
        else ((clean >= found.low) & (clean <= found.high)).iloc[near].to_numpy().sum()
        / found.low.iloc[near].count().sum(),
    }
    if detector:
        line["accepted"] = scores_of(detector.score, found.expected.iloc[near], window).max() <= detector.threshold
    return line


def averaged(lines: list[dict[str, object]], by: str | list[str]) -> pd.DataFrame:
    table = pd.DataFrame(lines)
    table["spreads"] = table["kind"].str.startswith("spreading")
    figures = table.drop(columns=["kind", "detector", "spreads"]).astype(float)
    groups = figures.groupby([table[key] for key in np.atleast_1d(by)], sort=False)
    return pd.concat([groups.size().rename("faults"), groups.mean()], axis=1)


def planted_faults(kinds: tuple[str, ...], sensors: list[int], causes: list[int], count: int, seed: int) -> list[Fault]:
    random = np.random.default_rng(seed)
    chosen = [kinds[i % len(kinds)] for i in range(count)]
    return [
        random_fault(kind, causes if kind.startswith("spreading") else sensors, SPACING * i + SPACING // 2, random)
        for i, kind in enumerate(chosen)
    ]


def plants(_: Path, seeds: list[int], rough: bool = False) -> Tables:
    """Two faults of each kind in each plant, under each detector and under none."""
    lines = []
    for seed in seeds:
        plant = Plant(seed, rough=rough)
        faults = planted_faults(KINDS, list(range(8)), plant.causes, 2 * len(KINDS), seed)
        steps = SPACING * len(faults)
        train, clean, log = plant.log(5000, seed + 1), plant.log(steps, seed + 2), plant.log(steps, seed + 2, faults)
        explainer = WindowRepair(progress=False).fit(train)
        for name in [*DETECTORS, "none"]:
            detector = fit_detector(name, train, WINDOW) if name in DETECTORS else None
            found = explainer.set_params(detector=detector).incidents(log, WINDOW)
            lines += [{"detector": name, **line} for fault in faults if (line := judged(found, fault, clean, detector))]
    title = "Rough plants" if rough else "Linear plants"
    yield f"{title}, by detector", averaged(lines, ["spreads", "detector"])
    yield f"{title}, by kind", averaged(lines, "kind")


def rough_plants(data: Path, seeds: list[int]) -> Tables:
    return plants(data, seeds, rough=True)


def planted_in_servers(data: Path, seeds: list[int]) -> Tables:
    """Faults in the last third of each server's training log, where the detector is quiet without them."""
    lines = []
    for server in SERVERS:
        whole = pd.read_csv(data / f"smd/{server}_train.csv.gz")
        train, clean = whole.iloc[: 2 * len(whole) // 3], whole.iloc[2 * len(whole) // 3 :]
        lively = np.flatnonzero(train.std() > SERVER_SPREAD).tolist()
        explainer = WindowRepair(progress=False).fit(train)
        for name in [*DETECTORS, "none"]:
            detector = fit_detector(name, train, SERVER_WINDOW, SERVER_SPREAD) if name in DETECTORS else None
            quiet = explainer.set_params(detector=detector).incidents(clean, SERVER_WINDOW)
            alarms = (quiet.scores["score"] > quiet.threshold).to_numpy()
            for seed in seeds:
                faults = planted_faults(KINDS[:4], lively, [], len(clean) // SPACING, seed)
                faults = [
                    f for f in faults if not alarms[f.start - 2 * SERVER_WINDOW : f.stop + 2 * SERVER_WINDOW].any()
                ]
                log = misread(clean, faults, SERVER_BOOST * train.std().to_numpy())
                found = explainer.incidents(log, SERVER_WINDOW)
                lines += [{"detector": name, **line} for f in faults if (line := judged(found, f, clean, detector))]
    yield "Planted in SMD, by detector", averaged(lines, "detector")
    yield "Planted in SMD, by kind", averaged(lines, "kind")


def hits(blame: pd.Series, culprits: list[str]) -> dict[str, float]:
    """The share of the n labelled sensors among the n most blamed, and whether the first is labelled."""
    ranked = blame.sort_values(ascending=False, kind="stable").index
    return {"hit rate": ranked[: len(culprits)].isin(culprits).mean(), "first sensor": float(ranked[0] in culprits)}


def servers(data: Path, _: list[int]) -> Tables:
    """Each labelled incident that the detector flags, against the incident that holds its worst window."""
    lines, logs = [], {}
    for server in SERVERS:
        train, log = (pd.read_csv(data / f"smd/{server}_{part}.csv.gz") for part in ("train", "test"))
        labelled = pd.read_csv(data / f"smd/{server}_interpretation.csv")
        explainer = WindowRepair(progress=False).fit(train)
        for name in DETECTORS:
            detector = fit_detector(name, train, SERVER_WINDOW, SERVER_SPREAD)
            found, seconds = timed(explainer.set_params(detector=detector), log, SERVER_WINDOW)
            logs[server, name] = overview(found) | {"seconds": seconds}
            for start, stop, metrics in labelled.itertuples(index=False):
                scores = found.scores["score"].loc[start : stop - 1]
                if scores.max() <= found.threshold:
                    continue
                last = scores.idxmax()
                window, past = (
                    log.iloc[last + 1 - SERVER_WINDOW : last + 1],
                    log.iloc[: last + 1 - SERVER_WINDOW].tail(100),
                )
                distances = np.maximum(found.steps["start"] - last, last - found.steps["end"]).clip(lower=0)
                blames = {
                    "incidents": found.blame.loc[distances.idxmin()],
                    "lone window": explainer.explain(window).sensors.iloc[0],
                    "z-score": (window - past.mean()).abs().max() / past.std().clip(lower=SERVER_SPREAD),
                }
                for method, blame in blames.items():
                    lines.append({"server": server, "detector": name, "blame": method, **hits(blame, metrics.split())})
    table = pd.DataFrame(lines)
    for by in ("detector", "server"):
        groups = table.groupby([by, "blame"], sort=False)
        yield f"SMD's labelled incidents, by {by}", groups[["hit rate", "first sensor"]].mean().assign(n=groups.size())
    yield "SMD's whole logs", pd.DataFrame.from_dict(logs, orient="index")


def pumps(data: Path, _: list[int]) -> Tables:
    """SKAB has one fault a log, and does not say which sensors show it."""
    lines = {}
    for pump in PUMPS:
        table = pd.read_csv(data / f"skab/{pump}.csv", sep=";", index_col="datetime", parse_dates=True)
        readings, faulty = table.drop(columns=["anomaly", "changepoint"]), table.index[table["anomaly"] == 1]
        train, log = readings.iloc[:PUMP_TRAINING_ROWS], readings.iloc[PUMP_TRAINING_ROWS:]
        for name in ("PCA", "none"):
            detector = fit_detector(name, train, SERVER_WINDOW) if name in DETECTORS else None
            found = WindowRepair(detector, progress=False).fit(train).incidents(log, SERVER_WINDOW)
            during = found.table[(found.table["start"] <= faulty[-1]) & (found.table["end"] >= faulty[0])]
            cause = during.at[during["severity"].idxmax(), "cause"] if len(during) else None
            lines[pump, name] = overview(found) | {"during the fault": len(during), "cause": cause}
    yield "SKAB", pd.DataFrame.from_dict(lines, orient="index")


def month(_: Path, seeds: list[int]) -> Tables:
    """Minutes on 40 sensors, with a fault a day. Memory is traced in a run of its own, as tracing is slow."""
    plant, lines = Plant(seeds[0], sensors=40), {}
    train = plant.log(MONTH // 4, 1)
    detector, start = fit_detector("PCA", train, WINDOW), time.process_time()
    explainer = WindowRepair(detector, progress=False).fit(train)
    fitting, random = time.process_time() - start, np.random.default_rng(0)
    for name, steps, missing in (("a week", MONTH // 4, 0), ("a month", MONTH, 0), ("with 1% missing", MONTH, 0.01)):
        starts = range(SPACING, steps - SPACING, MONTH // 30)
        faults = [random_fault(KINDS[i % len(KINDS)], plant.causes, start, random) for i, start in enumerate(starts)]
        log = plant.log(steps, 2, faults)
        log = log.mask(random.random(log.shape) < missing)
        found, seconds = timed(explainer, log, WINDOW)
        tracemalloc.start()
        explainer.incidents(log, WINDOW)
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        lines[name] = overview(found) | {
            "fit, s": fitting,
            "seconds": seconds,
            "log, MB": log.size * 8e-6,
            "peak, MB": peak,
        }
    yield "Minutes on 40 sensors", pd.DataFrame.from_dict(lines, orient="index")


def timed(explainer: WindowRepair, log: pd.DataFrame, window: int) -> tuple[Incidents, float]:
    """The incidents, and the processor time beyond the detector's own."""
    start = time.process_time() - explainer.detector.score.seconds
    found = explainer.incidents(log, window)
    return found, time.process_time() - explainer.detector.score.seconds - start


def overview(found: Incidents) -> dict[str, float]:
    return {
        "flagged windows": int((found.scores["score"] > found.threshold).sum()),
        "incidents": len(found.table),
        "with a fault": int(found.table["cause"].notna().sum()),
        "repaired": int((found.table["status"] == "found").sum()),
        "faulty sensors": found.faults.groupby("incident")["sensor"].nunique().median(),
    }


PARTS = {
    "plants": plants,
    "rough": rough_plants,
    "planted": planted_in_servers,
    "servers": servers,
    "pumps": pumps,
    "month": month,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds skab/ and smd/")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[100, 110, 120, 130, 140], help="one plant each")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    with threadpool_limits(1):
        for part in arguments.only:
            for title, table in PARTS[part](arguments.data, arguments.seeds):
                print(f"{title}\n{table.round(2).to_string()}\n", flush=True)


if __name__ == "__main__":
    main()
