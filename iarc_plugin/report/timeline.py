"""The incidents of a log on a page: a timeline, and under it the list to work through."""

from __future__ import annotations

import re
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from iarc_plugin.report import words
from iarc_plugin.report.charts import Chart, chart, place, ticks
from iarc_plugin.report.page import Section, render
from iarc_plugin.report.series import (
    MOST_CHARTS,
    MOST_SERIES,
    fault_line,
    fault_stretches,
    first_lines,
    sensor_names,
    when,
)
from iarc_plugin.report.status import FOUND
from iarc_plugin.report.summary import MOST_ROWS, Entry
from iarc_plugin.report.worklist import VERDICTS, Field, Worklist

MOST_DRAWN = 300  # The worst incidents get charts, at about 10 kB each.
MOST_READINGS = 100_000  # that were replaced, at about 60 bytes each; the worst incidents come first
MOST_LANES = 10
LEAST_CONTEXT = 30  # steps drawn on either side of an incident
NO_SENSOR, ALL_SENSORS, OTHER_SENSORS = "no sensor at fault", "all sensors", "the other sensors"
KINDS = {"drift": "drifted", "stuck": "was stuck", "gap": "had no reading"}  # Other faults are told by their values.
FURTHEST = ["furthest off at", "as logged there", "expected there"]
LEGEND = {"read": "as logged", "expected": "expected", "band": "likely range", "mark": "the incident"}


class Mark(NamedTuple):
    """An incident on the timeline."""

    item: int
    verdict: str
    left: float
    width: float
    why: str


class CloseUp(NamedTuple):
    """The steps of an incident and some on either side. Each array is (step, sensor)."""

    times: pd.Index
    labels: list[Hashable]  # of the log's index, which need not be the times
    incident: slice
    readings: np.ndarray
    expected: np.ndarray  # NaN where the reading stays; so are the edges of its likely range
    low: np.ndarray
    high: np.ndarray

    def steps_of(self, fault: dict[Any, Any]) -> slice:
        """Where a line of `faults` lies. Labels may repeat, so they are sought within the incident."""
        steps = range(self.incident.start, self.incident.stop)
        start = next((step for step in steps if self.labels[step] == fault["start"]), steps[0])
        end = next((step for step in reversed(steps) if self.labels[step] == fault["end"]), steps[-1])
        return slice(start, end + 1)


@dataclass(frozen=True, eq=False)
class Timeline:
    """The views of a log's incidents. The fields are those of `Incidents`, where they are described."""

    table: pd.DataFrame
    blame: pd.DataFrame
    faults: pd.DataFrame
    changes: pd.DataFrame
    log: pd.DataFrame
    times: pd.Index
    steps: pd.DataFrame
    scores: pd.DataFrame
    threshold: float

    def as_page(self, title: str) -> str:
        """The HTML of the whole page."""
        table, kinds = self.table, self.faults.groupby("incident")["kind"].first()
        fields = {
            "name": Field.of("Incident", table.index),
            "verdict": Field.of("Verdict", table["verdict"]),
            "severity": Field.of("Severity", table["severity"], words.severity),
            "why": Field.of("What happened", table["why"]),
            "note": Field.of("Note", [self._note(item) or None for item in range(len(table))]),
            "cause": Field.of("Likely cause", self._causes),
            "fault": Field.of("Kind of fault", kinds.reindex(table.index)),
        }
        start, end = (self.steps[side].to_numpy() for side in ("start", "end"))
        at_fault = [", ".join(self._at_fault(item)) or None for item in range(len(table))]
        times = self.times.to_flat_index()
        record = {"start": times[start], "end": times[end], "steps": end - start + 1, "sensors at fault": at_fault}
        columns = [Field.of(name, cells, words.moment) for name, cells in record.items()]
        furthest = [self._furthest(item) for item in range(len(table))]
        columns += [Field.of(name, [cells[k] for cells in furthest]) for k, name in enumerate(FURTHEST)]
        data = {"span": [0, 1], "readings": {item: self._readings(item) for item in self._with_readings}}
        worklist = Worklist("incident", self._order, fields, VERDICTS, ["cause", "fault"], columns, [0], data)
        details = {item: self._section(item, place < MOST_DRAWN) for place, item in enumerate(self._order.tolist())}
        content = {"overview": self._overview(), "lanes": self._lanes(), "details": details}
        return worklist.page("timeline.html", title=title, sections=[], **content)

    def sections(self) -> list[Section]:
        """The timeline and the worst incidents, as parts of another page."""
        worst = self._order[:MOST_SERIES].tolist()
        rest = f" The worst {MOST_SERIES} follow." * (len(self.table) > MOST_SERIES)
        return [self._overview(rest), *map(self._section, worst)]

    def as_notebook(self) -> str:
        """The HTML of the worst few incidents."""
        entries = [
            Entry(words.label(number), line["verdict"], words.severity(line["severity"]), line["why"], notes)
            for item in self._order[:MOST_ROWS].tolist()
            for number, line, notes in [(self.table.index[item], self.table.iloc[item], self._notes(item))]
        ]
        rest = len(self.table) - MOST_ROWS
        footer = [f"... and {words.counted(rest, 'more incident')}: see .table or .to_html(path)"] * (rest > 0)
        return render("notebook.html", noun="incident", headline=self._headline(), entries=entries, footer=footer)

    @cached_property
    def _order(self) -> np.ndarray:
        return np.argsort(-self.table["severity"].to_numpy(float), kind="stable")

    @cached_property
    def _names(self) -> dict[Hashable, str]:
        return dict(zip(self.log.columns, sensor_names(self.log.columns), strict=True))

    @cached_property
    def _causes(self) -> list[str]:
        causes = zip(self.table["cause"], self._faults, strict=True)
        return [self._names.get(cause, ALL_SENSORS if faults else NO_SENSOR) for cause, faults in causes]

    @cached_property
    def _spans(self) -> list[slice]:
        return [slice(start, end + 1) for start, end in self.steps[["start", "end"]].to_numpy().tolist()]

    @cached_property
    def _faults(self) -> list[list[dict[Any, Any]]]:
        """The lines of `faults`, by the position of their incident."""
        faults: dict[int, list[dict[Any, Any]]] = {number: [] for number in self.table.index}
        for fault in self.faults.to_dict("records"):
            faults[fault["incident"]].append(fault)
        return list(faults.values())

    @cached_property
    def _replaced(self) -> list[pd.DataFrame]:
        """The lines of `changes`, by the position of their incident."""
        changes = self.changes.sort_values("step", kind="stable")
        return [changes.iloc[slice(*changes["step"].searchsorted([span.start, span.stop]))] for span in self._spans]

    @cached_property
    def _with_readings(self) -> set[int]:
        """The incidents whose replaced readings the page has room for."""
        sizes = np.array([len(self._replaced[item]) for item in self._order], dtype=int)
        return set(self._order[sizes.cumsum() <= MOST_READINGS].tolist())

    def _readings(self, item: int) -> list[list[str]]:
        """The replaced readings of one incident, in the order in which incident.js names their parts."""
        changes = self._replaced[item]
        times = self.times[changes["step"]]
        numbers = changes[["before", "after", "low", "high"]].to_numpy(float).tolist()
        return [
            [words.moment(time), self._names[sensor], _reading(before), _reading(after), *_band(low, high)]
            for time, sensor, (before, after, low, high) in zip(times, changes["sensor"], numbers, strict=True)
        ]

    def _furthest(self, item: int) -> list[Any]:
        """The `FURTHEST` of the likely cause's replaced readings."""
        changes = self._replaced[item]
        if not len(changes := changes[changes["sensor"].map(self._names) == self._causes[item]]):
            return [None] * len(FURTHEST)
        line = changes.iloc[np.nan_to_num(np.abs(changes["before"] - changes["after"]).to_numpy(float)).argmax()]
        return [words.moment(self.times[line["step"]]), _reading(line["before"]) or None, _reading(line["after"])]

    def _at_fault(self, item: int) -> list[str]:
        return list(dict.fromkeys(self._names[fault["sensor"]] for fault in self._faults[item]))

    def _headline(self) -> str:
        whole = when(self.times, slice(0, len(self.times)))
        return f"The log {whole} has {words.counted(len(self.table), 'incident')}."

    def _note(self, item: int) -> str:
        reason = self.table["reason"].iat[item]
        return reason if self.table["status"].iat[item] == FOUND else f"No change was found to end the alarm: {reason}"

    def _notes(self, item: int) -> list[str]:
        return [note] if (note := self._note(item)) else []

    def _overview(self, remark: str = "") -> Section:
        """The scores on a scale that is logarithmic far above the threshold, so a huge alarm hides no other."""
        scores = self.scores["score"].to_numpy(float)
        least = min(np.nanmin(scores), self.threshold)
        levels = np.log1p((np.append(scores, self.threshold) - least) / (self.threshold - least or 1))
        curve = np.pad(levels[:-1], (len(self.times) - len(scores), 0), constant_values=np.nan)
        curves = {"read": curve, "threshold": np.full(len(curve), levels[-1])}
        drawn = chart("alarm level", curves)._replace(low="", high="")
        legend = {"read": "how unusual the readings are", "threshold": "above this, the alarm rings"}
        return Section("Timeline", self._headline() + remark, (), [drawn], ticks(self.times), legend)

    def _lanes(self) -> dict[str, list[Mark]]:
        """The incidents by their cause. The causes of the worst ones have a lane each."""
        lanes: dict[str, list[Mark]] = {}
        verdicts, whys = self.table["verdict"].tolist(), self.table["why"].tolist()
        for item in self._order.tolist():
            cause = self._causes[item]
            lane = cause if cause in (*lanes, NO_SENSOR) or len(lanes) < MOST_LANES else OTHER_SENSORS
            mark = Mark(item, verdicts[item], *place(self._spans[item], len(self.times)), whys[item])
            lanes.setdefault(lane, []).append(mark)
        return lanes

    def _section(self, item: int, is_drawn: bool = True) -> Section:
        span, title = self._spans[item], f"Incident {words.label(self.table.index[item])}"
        text = " ".join([self.table["why"].iat[item], *self._notes(item)])
        context = max((span.stop - span.start) // 2, LEAST_CONTEXT)
        close = self._close_up(span, slice(max(span.start - context, 0), min(span.stop + context, len(self.times))))
        lines = first_lines([line for fault in self._faults[item] for line in self._fault_lines(fault, close)])
        if item not in self._with_readings:
            lines.append("The page has no room for the replaced readings, which `changes` lists.")
        if not is_drawn:
            return Section(title, text, [*lines, f"Only the {MOST_DRAWN} worst incidents are drawn."])
        return Section(title, text, lines, self._charts(item, close), ticks(close.times), LEGEND)

    def _close_up(self, span: slice, shown: slice) -> CloseUp:
        changes = self.changes[self.changes["step"].between(shown.start, shown.stop - 1)]
        steps, sensors = changes["step"].to_numpy(), self.log.columns.get_indexer(changes["sensor"])
        curves = np.full((3, shown.stop - shown.start, self.log.shape[1]), np.nan)
        curves[:, steps - shown.start, sensors] = changes[["after", "low", "high"]].to_numpy(float).T
        log, incident = self.log.iloc[shown], slice(span.start - shown.start, span.stop - shown.start)
        return CloseUp(self.times[shown], log.index.tolist(), incident, log.to_numpy(float), *curves)

    def _fault_lines(self, fault: dict[Any, Any], close: CloseUp) -> list[str]:
        """One line for a fault, or one for each way in which it departs from the expected readings."""
        name, j, faulty = self._names[fault["sensor"]], self.log.columns.get_loc(fault["sensor"]), close.steps_of(fault)
        read, due = close.readings[:, j], close.expected[:, j]
        is_replaced = np.zeros(len(read), dtype=bool)
        is_replaced[faulty] = np.isfinite(due[faulty])
        if fault["kind"] in KINDS or not is_replaced.any():
            return [f"{name} {KINDS.get(fault['kind'], 'had a ' + fault['kind'])} {when(close.times, faulty)}."]
        return [fault_line(name, read, due, close.times, span) for span in fault_stretches(read, due, is_replaced)]

    def _charts(self, item: int, close: CloseUp) -> list[Chart]:
        """The most blamed sensor, those that the sentence names, and as many of the other replaced ones as fit."""
        first, *others = np.argsort(-self.blame.iloc[item].to_numpy(), kind="stable").tolist()
        replaced = [j for j in others if np.isfinite(close.expected[close.incident, j]).any()]
        names, charts = list(self._names.values()), []
        why = self.table["why"].iat[item]
        named = [first, *(j for j in others if re.search(rf"(?<!\w){re.escape(names[j])}(?!\w)", why))]
        for j in list(dict.fromkeys([*named, *replaced]))[: max(len(named), MOST_CHARTS)]:
            curves = {"read": close.readings[:, j], "expected": close.expected[:, j]}
            charts.append(chart(names[j], curves, [close.incident], (close.low[:, j], close.high[:, j])))
        return charts


def _reading(value: float) -> str:
    """As a spreadsheet reads it."""
    return "" if np.isnan(value) else f"{value:.10g}"


def _band(low: float, high: float) -> list[str]:
    """With the digits that its width calls for."""
    decimals = words.decimals_for((high - low) / 20) if 0 < high - low < np.inf else 10
    return [_reading(round(end, decimals)) for end in (low, high)]
