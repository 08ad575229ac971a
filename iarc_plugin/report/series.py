"""Repaired windows and masks, as parts of a page: a sentence, one line for each stretch that matters, and charts."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from iarc_plugin.report import words
from iarc_plugin.report.charts import chart, ticks
from iarc_plugin.report.page import Section
from iarc_plugin.report.status import ALREADY_NORMAL, FOUND
from iarc_plugin.search.query import CONSEQUENCE, UNCHANGED
from iarc_plugin.tables.spans import runs

MOST_SERIES, MOST_CHARTS, MOST_LINES, MOST_NAMED = 20, 6, 12, 4
MOST_SWINGS = 3  # A stretch with more swings around its expected values is one erratic fault.
TRIFLE = 0.2  # A stretch whose error stays under this share of the sensor's largest is not worth a line.
MATTERS = 0.5  # of the highest saliency in a series, from which a cell is named
REPAIR_LEGEND = {"read": "as read", "expected": "expected", "mark": "at fault"}
MASK_LEGEND = {"read": "as read", "stand-in": "what the model saw instead", "mark": "matters to the model"}


class Story(NamedTuple):
    """What is said and drawn of one series."""

    text: str
    lines: list[str]
    marked: dict[int, list[slice]]  # the sensors to draw, by position, each with the stretches to mark
    readings: pd.DataFrame
    others: dict[str, np.ndarray]  # further curves by their style, as (time, sensor)
    legend: dict[str, str]


def series_sections(status: pd.DataFrame, story: Callable[[int], Story]) -> list[Section]:
    """An overview, and a section for each of the first explained series. `story` takes a series' position.

    If `status` has the detector's `score`, the worst series come first.
    """
    found, normal = (status["status"].to_numpy() == name for name in (FOUND, ALREADY_NORMAL))
    order = np.argsort(-status["score"].to_numpy(), kind="stable") if "score" in status else np.arange(len(status))
    names, reasons = [f"Series {words.label(label)}" for label in status.index], status["reason"].tolist()
    sections = []
    for position in order[found[order]][:MOST_SERIES].tolist():
        told, note = story(position), f" Note: {reasons[position]}." * bool(reasons[position])
        sections.append(_section(names[position], told._replace(text=told.text + note)))
    text = f"{found.sum():,} of {len(status):,} series {'has' if found.sum() == 1 else 'have'} an explanation."
    text += f" The detector finds {normal.sum():,} normal." * bool(normal.any())
    text += f" The {'worst' if 'score' in status else 'first'} {MOST_SERIES} follow." * bool(found.sum() > MOST_SERIES)
    failures = [f"{names[position]} has none: {reasons[position]}." for position in np.flatnonzero(~found & ~normal)]
    return sections if len(status) == len(sections) == 1 else [Section("Time series", text, failures), *sections]


def repair_story(readings: pd.DataFrame, repaired: np.ndarray, kinds: np.ndarray, saliency: np.ndarray) -> Story:
    """One window beside its repair. Each argument is (time, sensor), and `kinds` holds each cell's kind of change."""
    values, names = readings.to_numpy(float), sensor_names(readings.columns)
    changed, follows = kinds != UNCHANGED, kinds == CONSEQUENCE
    ranked = [j for j in np.argsort(-saliency.sum(axis=0), kind="stable").tolist() if changed[:, j].any()]
    faulty = changed & ~follows
    faults = {j: fault_stretches(values[:, j], repaired[:, j], faulty[:, j]) for j in ranked if faulty[:, j].any()}
    followers = [j for j in ranked if j not in faults]
    lines = [
        fault_line(names[j], values[:, j], repaired[:, j], readings.index, span)
        for j, spans in faults.items()
        for span in spans
    ]
    text = f"The alarm ends once {words.listing([names[j] for j in faults or followers], MOST_NAMED)} "
    text += f"{'reads' if len(faults or followers) == 1 else 'read'} as expected."
    if faults and followers:
        text += f" {words.listing([names[j] for j in followers], MOST_NAMED)} only moved as a consequence."
    expected = {"expected": np.where(changed, repaired, np.nan)}
    return Story(text, lines, faults | {j: [] for j in followers}, readings, expected, REPAIR_LEGEND)


def mask_story(readings: pd.DataFrame, saliency: np.ndarray, replacement: np.ndarray | None = None) -> Story:
    """One series with its saliency, and what stood in for its masked cells. Each argument is (time, sensor)."""
    names, matters = sensor_names(readings.columns), saliency >= MATTERS * saliency.max()
    stretches = [(saliency[span, j].sum(), j, span) for j in range(len(names)) for span in runs(matters[:, j])]
    marked: dict[int, list[slice]] = {}
    lines = []
    for weight, j, span in sorted(stretches, key=lambda stretch: -stretch[0]):
        marked.setdefault(j, []).append(span)
        share = weight / (saliency.sum() or 1)
        lines.append(f"{names[j]} {when(readings.index, span)} carries {words.percent(share)} of the explanation.")
    text = f"The model's output rests most on {words.listing([names[j] for j in marked], MOST_NAMED)}."
    others = {} if replacement is None else {"stand-in": np.where(matters, replacement, np.nan)}
    return Story(text, lines, marked, readings, others, MASK_LEGEND)


def sensor_names(sensors: pd.Index) -> list[str]:
    """The sensors as a sentence names them; a bare number would read as a value."""
    return ["sensor " * isinstance(sensors, pd.RangeIndex) + words.label(sensor) for sensor in sensors]


def when(times: pd.Index, span: slice) -> str:
    """As in "at step 4" or "from 2024-05-01 08:00 to 08:20"."""
    first, last = times[span.start], times[span.stop - 1]
    start, end = "step " * (times.dtype.kind in "iu") + words.moment(first), words.moment(last)
    if first == last:
        return f"at {start}"
    if isinstance(times, pd.DatetimeIndex) and first.date() == last.date():
        start, end = start if " " in start else f"{start} 00:00", end.partition(" ")[2]
    return f"from {start} to {end}"


def fault_line(name: str, read: np.ndarray, due: np.ndarray, times: pd.Index, span: slice) -> str:
    """How one stretch of a sensor's readings differs from those that were due."""
    read, due, time = read[span], due[span], when(times, span)
    if np.isnan(read).all():
        return f"{name} had no reading {time}."
    errors = read - due
    worst = worst_step(read, errors)
    got, wanted = words.pair(float(read[worst]), float(due[worst]))
    way = "too high" if (errors > 0).all() else "too low" if (errors < 0).all() else "erratic"
    if way == "erratic" and np.ptp(read) == 0:
        return f"{name} was stuck at {got} {time}."
    if read[worst] not in (np.nanmin(read), np.nanmax(read)):
        return f"{name} was {way} {time}: {got} instead of about {wanted} {when(times[span], slice(worst, worst + 1))}."
    return f"{name} was {way} {time}: {'at worst ' * (len(read) > 1)}{got} instead of about {wanted}."


def worst_step(read: np.ndarray, errors: np.ndarray) -> int:
    """The step of the peak that a chart shows; or that of the largest error, if the peak is far less wrong."""
    largest = int(np.nanargmax(np.abs(errors)))
    peak = int(np.nanargmax(read * np.sign(errors[largest])))
    return peak if errors[peak] * errors[largest] >= errors[largest] ** 2 / 2 else largest


def fault_stretches(read: np.ndarray, due: np.ndarray, faulty: np.ndarray) -> list[slice]:
    """One sensor's faults. A stretch that is too high and one that is too low are two, even if they touch."""
    spans, errors = runs(faulty & np.isnan(read)), np.where(faulty, np.nan_to_num(np.abs(read - due)), 0)
    for run in runs(faulty & ~np.isnan(read)):
        turns = (run.start + 1 + np.flatnonzero(np.diff(read[run] > due[run]))).tolist()
        swings = map(slice, [run.start, *turns], [*turns, run.stop])
        large = [swing for swing in swings if errors[swing].max() >= TRIFLE * errors.max()]
        is_one = len(large) > MOST_SWINGS or (large and np.ptp(read[run]) == 0)
        spans += [run] if is_one else large
    return sorted(spans, key=lambda span: span.start)


def first_lines(lines: list[str]) -> list[str]:
    """As many lines as a reader takes in, and a count of the others."""
    return lines if len(lines) <= MOST_LINES + 1 else [*lines[:MOST_LINES], f"And {len(lines) - MOST_LINES:,} more."]


def _section(title: str, story: Story) -> Section:
    names = sensor_names(story.readings.columns)
    curves = {"read": story.readings.to_numpy(float), **story.others}
    charts = [
        chart(names[j], {style: cells[:, j] for style, cells in curves.items()}, spans)
        for j, spans in list(story.marked.items())[:MOST_CHARTS]
    ]
    legend = {style: meaning for style, meaning in story.legend.items() if style in (*curves, "mark")}
    return Section(title, story.text, first_lines(story.lines), charts, ticks(story.readings.index), legend)
