"""What `WindowRepair.incidents` returns."""

from __future__ import annotations

import json
import textwrap
from dataclasses import dataclass, fields
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from iarc_plugin.report import page
from iarc_plugin.report.status import FOUND
from iarc_plugin.report.timeline import Timeline
from iarc_plugin.report.words import counted, severity
from iarc_plugin.tables import spans
from iarc_plugin.tables.plain import plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT, VERSION = "iarc-incidents", 1
MOST_PRINTED, LINE_WIDTH = 10, 110
LEAST_CONTEXT = 30  # The steps drawn on either side of an incident.


@dataclass(frozen=True, eq=False, repr=False)
class Incidents:
    """The incidents of one log, numbered from 0 in the order of time.

    With several machines, `table`, `faults` and `changes` begin with the column that names them, and positions count
    the rows of one machine after those of the other.

    Attributes
    ----------
    table : one line an incident. `start` and `end` are labels of the log's index, both included. `severity` is 0 for
        the median normal window and 1 at the threshold. `status` is "found" if the detector accepts `expected` there,
        and else "not_found", with a `reason`. `verdict` is "fault"; "rare" if no sensor is at fault; or
        "borderline" if the alarm may be chance. `cause` is the likely root, if one sensor is, and `why` a sentence.
        `score` and `repaired_score` are those of the worst window.
        If the time is a column of the log, `start_time` and `end_time` give it.
    blame : incident by sensor; higher is more to blame.
    faults : one line a faulty stretch: `incident`, `sensor`, `start`, `end`, and `kind`, which is "spike", "shift",
        "drift", "stuck" or "gap". Sensors that only followed a fault have no line.
    expected : the log, with each faulty, affected or missing cell replaced by what it should have read.
    changes : one line a replaced cell: its `step` (a position), `time` and `sensor`, its value `before` and `after`,
        and `low` and `high`, the band that should hold the true reading 95% of the time.
    log : the sensors' readings as floats under the log's index, earliest first. Positions count its rows.
    times : the log's timestamps, or its index if it has none.
    steps : each incident's `start` and `end` as positions, for `iloc`.
    scores : each window's `score`, and its `repaired_score` in `expected`, by the label of its last step.
    threshold, window : the detector's threshold, and the steps in a window.
    """

    table: pd.DataFrame
    blame: pd.DataFrame
    faults: pd.DataFrame
    expected: pd.DataFrame
    changes: pd.DataFrame
    log: pd.DataFrame
    times: pd.Index
    steps: pd.DataFrame
    scores: pd.DataFrame
    threshold: float
    window: int

    @cached_property
    def low(self) -> pd.DataFrame:
        """Step by sensor: the low edge of the band around each replaced cell, and NaN elsewhere."""
        return self._spread("low", slice(0, len(self.log))).set_axis(self.log.index)

    @cached_property
    def high(self) -> pd.DataFrame:
        """Step by sensor: the high edge of the band around each replaced cell, and NaN elsewhere."""
        return self._spread("high", slice(0, len(self.log))).set_axis(self.log.index)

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
        span = slice(start, end + 1)
        context = max(spans.length(span) // 2, LEAST_CONTEXT)
        shown = spans.widened(span, context, context, len(self.log))
        ranked = self.blame.loc[incident].sort_values(ascending=False, kind="stable").index
        sensors = ranked[self._spread("after", span)[ranked].notna().any().to_numpy() | (ranked == ranked[0])]
        curves = [
            self.log.reset_index(drop=True).iloc[shown],
            *(self._spread(c, shown) for c in ("after", "low", "high")),
        ]
        scores, title = scores.loc[shown.start : shown.stop - 1], self.table.at[incident, "why"]
        return plots.close_up(figure, self.times, scores, self.threshold, [c[sensors] for c in curves], span, title)

    def to_html(self, path: str | PathLike[str], title: str = "Incidents") -> None:
        """Write one page, which needs no network: the log's timeline, and its incidents from the worst down."""
        page.write(path, self._timeline().as_page(title))

    def sections(self) -> list[page.Section]:
        """The timeline and the worst incidents as parts of a table's page, for its `to_html(series=...)`."""
        return self._timeline().sections()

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
            head = f"{number:>4}  severity {severity(line['severity']):<9}"
            lines.append(
                textwrap.fill(
                    text, LINE_WIDTH, initial_indent=head, subsequent_indent=" " * len(head), break_on_hyphens=False
                )
            )
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return self._timeline().as_notebook()

    def _timeline(self) -> Timeline:
        return Timeline(**{field.name: getattr(self, field.name) for field in fields(Timeline)})

    def _headline(self) -> str:
        text = f"{counted(len(self.table), 'incident')} in {counted(len(self.log), 'step')}"
        faulty, repaired = (self.table["verdict"] == "fault").sum(), (self.table["status"] == FOUND).sum()
        return f"{text}: {faulty:,} with a fault, {repaired:,} repaired." if len(self.table) else f"{text}."

    def _spread(self, column: str, steps: slice) -> pd.DataFrame:
        """One column of `changes` as step by sensor."""
        cells = self.changes[self.changes["step"].between(steps.start, steps.stop - 1)]
        values = np.full((spans.length(steps), self.log.shape[1]), np.nan)
        values[cells["step"] - steps.start, self.log.columns.get_indexer(cells["sensor"])] = cells[column]
        return pd.DataFrame(values, range(steps.start, steps.stop), self.log.columns)
