"""What `WindowRepair.incidents` returns."""

from __future__ import annotations

import json
import textwrap
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from iarc_plugin.report.words import counted
from iarc_plugin.status import FOUND
from iarc_plugin.tables.plain import plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT, VERSION = "iarc-incidents", 1
MOST_PRINTED, LINE_WIDTH = 10, 110


@dataclass(frozen=True, eq=False, repr=False)
class Incidents:
    """The incidents of one log, numbered from 0 in the order of time.

    Attributes
    ----------
    table : one line an incident. `start` and `end` are labels of the log's index, both included. `severity` is 0 for
        the median normal window and 1 at the threshold. `status` is "found" if the detector accepts `expected` there,
        and else "not_found", with a `reason`. `verdict` is "fault", or "rare" or "borderline" if no sensor is at
        fault. `cause` is the likely root, and `why` a sentence. `score` and `repaired_score` are those of the worst
        window. If the time is a column of the log, `start_time` and `end_time` give it.
    blame : incident by sensor; higher is more to blame.
    faults : one line a faulty stretch: `incident`, `sensor`, `start`, `end`, and `kind`, which is "spike", "shift",
        "drift", "stuck" or "gap". Sensors that only followed a fault have no line.
    expected : the log, with each faulty, affected or missing cell replaced by what it should have read.
    low, high : step by sensor: the 95% band around each replaced cell, and NaN elsewhere.
    log : a copy of the log as it came.
    times : the log's timestamps, or its index if it has none.
    steps : each incident's `start` and `end` as positions, for `iloc`.
    scores : each window's `score`, and its `repaired_score` in `expected`, by the label of its last step.
    threshold, window : the detector's threshold, and the steps in a window.
    """

    table: pd.DataFrame
    blame: pd.DataFrame
    faults: pd.DataFrame
    expected: pd.DataFrame
    low: pd.DataFrame
    high: pd.DataFrame
    log: pd.DataFrame
    times: pd.Index
    steps: pd.DataFrame
    scores: pd.DataFrame
    threshold: float
    window: int

    @property
    def changes(self) -> pd.DataFrame:
        """One line a replaced cell: its `step` (a position), `time`, `sensor`, `before`, `after`, `low` and `high`."""
        steps, sensors = np.nonzero(self.low.notna().to_numpy())
        frames = {"before": self.log, "after": self.expected, "low": self.low, "high": self.high}
        cells = {name: self._readings(frame).to_numpy()[steps, sensors] for name, frame in frames.items()}
        return pd.DataFrame({"step": steps, "time": self.times[steps], "sensor": self.blame.columns[sensors], **cells})

    def plot(self, incident: int | None = None) -> Figure:
        """Draw the scores of the whole log with every incident; or one incident, with its most blamed sensors."""
        import matplotlib.pyplot as plt

        from iarc_plugin.timeseries.incidents import plots

        if incident is not None and incident not in self.table.index:
            raise KeyError(f"There is no incident {incident!r}; the log has {counted(len(self.table), 'incident')}")
        figure = plt.figure(layout="constrained")
        scores = self.scores.set_axis(range(self.window - 1, len(self.times)))
        if incident is None:
            return plots.timeline(
                figure, self.times, scores, self.threshold, self.steps.join(self.table["cause"]), self._headline()
            )
        start, end = self.steps.loc[incident]
        is_replaced = self.low.iloc[start : end + 1].notna().any()
        ranked = self.blame.loc[incident].sort_values(ascending=False, kind="stable").index
        sensors = ranked[is_replaced[ranked].to_numpy() | (ranked == ranked[0])]
        curves = [self._readings(frame)[sensors] for frame in (self.log, self.expected, self.low, self.high)]
        return plots.close_up(
            figure, self.times, scores, self.threshold, curves, slice(start, end + 1), self.table.at[incident, "why"]
        )

    def to_dict(self) -> dict[str, Any]:
        """The incidents, each with its faults and blame, and the replaced cells. The rest of the log is left out."""
        incidents = self.table.reset_index().to_dict("records")
        for line, blame in zip(incidents, self.blame.to_numpy(), strict=True):
            faults = self.faults[self.faults["incident"] == line["incident"]].drop(columns="incident")
            line |= {"faults": faults.to_dict("records"), "blame": blame}
        content = {"window": self.window, "threshold": self.threshold, "sensors": self.blame.columns}
        return plain(content | {"incidents": incidents, "changes": self.changes.to_dict("list")})

    def to_json(self) -> str:
        """`to_dict` as strict JSON, with the format's name and version."""
        return json.dumps({"format": FORMAT, "version": VERSION, **self.to_dict()}, allow_nan=False)

    def __repr__(self) -> str:
        shown = self.table.nlargest(MOST_PRINTED, "severity").sort_index()
        lines = [self._headline() + f" The {MOST_PRINTED} most severe:" * (len(self.table) > MOST_PRINTED)]
        for number, line in shown.iterrows():
            text = line["why"] + f" Not repaired: {line['reason']}." * (line["status"] != FOUND)
            head = f"{number:>4}  severity {line['severity']:<8,.{0 if line['severity'] >= 100 else 1}f}"
            lines.append(
                textwrap.fill(
                    text, LINE_WIDTH, initial_indent=head, subsequent_indent=" " * len(head), break_on_hyphens=False
                )
            )
        return "\n".join(lines)

    def _headline(self) -> str:
        text = f"{counted(len(self.table), 'incident')} in {counted(len(self.log), 'step')}"
        faulty, repaired = self.table["cause"].notna().sum(), (self.table["status"] == FOUND).sum()
        return f"{text}: {faulty:,} with a fault, {repaired:,} repaired." if len(self.table) else f"{text}."

    def _readings(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The sensors of a frame that has the log's form, as floats under their training names."""
        sensors = self.blame.columns
        columns = (
            frame[sensors]
            if sensors.isin(frame.columns).all()
            else frame.select_dtypes(["number", "bool"], "timedelta")
        )
        return pd.DataFrame(columns.to_numpy(dtype=float, na_value=np.nan), columns=sensors)
