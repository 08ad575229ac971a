"""An incident in plain words."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from iarc_plugin.report.series import worst_step
from iarc_plugin.report.words import counted, label, listing, number, pair
from iarc_plugin.tables import spans
from iarc_plugin.timeseries import stamps
from iarc_plugin.timeseries.incidents.baseline import Context
from iarc_plugin.timeseries.incidents.findings import DRIFT, GAP, SHIFT, STUCK, Finding
from iarc_plugin.timeseries.incidents.plant import Plant
from iarc_plugin.timeseries.incidents.states import States

MOST_TOLD, MOST_NAMED = 2, 4  # The faults that get a sentence of their own, and the names in a list.
MOST_PEAKS = 2  # A fault with more is called erratic.


@dataclass(frozen=True, eq=False)
class Narrator:
    """Tells of the readings of a log beside the `expected` ones, as (step, sensor)."""

    plant: Plant
    frame: pd.DataFrame  # with the timestamps as its index
    states: States
    context: Context
    expected: np.ndarray

    @property
    def features(self) -> pd.Index:
        return self.plant.features

    @property
    def times(self) -> pd.Index:
        return self.frame.index

    def states_of(self, sensor: int) -> dict[Hashable, int]:
        """The columns of states on which the sensor's usual reading depends, with their positions."""
        tables = self.plant.baseline.seasons.tables
        return {name: k for k, name in enumerate(self.states.known) if tables[f"state {k}"][:, sensor].any()}

    def new_state(self, column: Hashable, span: slice) -> str:
        state = label(self.frame[column].iloc[span.start])
        return f"{label(column)} was {state} {self._when(span)}, which it never was in training."

    def faults(self, findings: list[Finding]) -> str:
        """The first faults in full, and the other sensors by name. The most blamed comes first."""
        firsts: dict[int, Finding] = {}
        for finding in findings:
            firsts.setdefault(finding.sensor, finding)
        cause, *rest = firsts.values()
        if cause.kind == GAP:  # Sensors that fell silent together share one sentence.
            told = [finding for finding in firsts.values() if finding.span == cause.span]
            text = [self._silence([finding.sensor for finding in told], cause.span)]
        else:
            told = [cause, *rest][:MOST_TOLD]
            text = [part for one in told for part in (self._fault(one), self._effects(one, is_alone=not rest))]
        if others := [finding.sensor for finding in rest if finding not in told]:
            text.append(f"Also at fault: {self._names(others)}.")
        return " ".join(filter(None, text))

    def no_fault(self, span: slice, nudged: list[int], is_weak: bool, skipped: int | None) -> str:
        """An alarm in which no sensor breaks its pattern. `skipped` is the step that follows a break in the log."""
        if skipped is not None:
            text = f"The log has no rows between {label(self.times[skipped - 1])} and {label(self.times[skipped])}, "
            text += "and no sensor breaks its usual pattern."
        elif is_weak:
            text = "The alarm is weak, and no sensor breaks its usual pattern."
        else:
            text = (
                f"No sensor breaks its usual pattern, but the readings {self._when(span)} are unusual to the detector."
            )
        return text + f" A change to {self._names(nudged)} ends the alarm." * bool(nudged)

    def nudges(self, nudged: list[int]) -> str:
        """What to add when sound sensors were moved as well."""
        return f" To end the alarm, {self._names(nudged)} had to change too." * bool(nudged)

    def _silence(self, sensors: list[int], span: slice) -> str:
        if len(sensors) == len(self.features) > 1:
            return f"No sensor has a reading {self._when(span)}."
        return f"{self._names(sensors)} {'has' if len(sensors) == 1 else 'have'} no reading {self._when(span)}."

    def _fault(self, finding: Finding) -> str:
        name, when, span = self._names([finding.sensor]), self._when(finding.span), finding.span
        context, kinds, expected = self.context[span], self.plant.baseline.kinds, self.expected[span]
        known = ~context.missing[:, finding.sensor]
        if finding.kind == GAP or not known.any():
            return self._silence([finding.sensor], span)
        is_mended = (context.readings != expected)[known, finding.sensor].any()
        if not is_mended:  # Its season and level still say what was due.
            expected = context.values(context.level)
        read, due = context.readings[known, finding.sensor], expected[known, finding.sensor]
        errors = (kinds.near(context.readings, expected[:, kinds.angles]) - expected)[known, finding.sensor]
        if finding.sensor in kinds.angles:  # A code such as 999 is no direction.
            errors = np.where(np.abs(read - due) > kinds.turn[kinds.angles == finding.sensor], read - due, errors)
        if finding.kind == STUCK:
            moved = f"moved between {' and '.join(pair(due.min(), due.max()))}"
            instead = f"; it should have {moved if np.ptp(due) else f'read about {number(due[0])}'}"
            return f"{name} was stuck at {number(read[0], 2)} {when}{instead if is_mended else ''}."
        if not is_mended and finding.sensor in kinds.totals:
            return f"{name} had a {finding.kind} {when}."
        counts = self.context.readings[max(span.start - 1, 0) : span.stop + 1, finding.sensor]
        if finding.sensor in kinds.totals and span.start and (np.diff(counts) >= 0).all():  # The count never came back.
            got, wanted = pair(read[-1] - counts[0], due[-1] - counts[0])
            return f"{name} rose by {got} {when}, instead of about {wanted}."
        is_as_most = (errors * errors.mean() >= 0) | (finding.kind != SHIFT)  # A shift is told by a step that shows it.
        worst = worst_step(read, errors * is_as_most)
        got, wanted = pair(read[worst], due[worst])
        occasion = self._occasion(finding.sensor, span.start + int(np.flatnonzero(known)[worst]))
        wanted += occasion
        if finding.kind == SHIFT:
            state = "still " * finding.goes_on + ("too high" if errors.mean() > 0 else "too low")
            if occasion or finding.sensor in (*kinds.totals, *kinds.angles):  # Their mean would say little.
                return f"{name} was {state} {when}: {got} instead of about {wanted}."
            return f"{name} was {state} {when}: about {' instead of '.join(pair(read.mean(), due.mean()))}."
        if finding.kind == DRIFT:
            return f"{name} drifted {'up' if errors[worst] > 0 else 'down'} {when}, reaching {got} instead of {wanted}."
        if min(errors.max(), -errors.min()) > np.abs(errors).max() / 2 and not occasion:
            low, high = pair(read.min(), read.max())
            return f"{name} swung between {low} and {high} {when}, instead of staying near {number(due.mean())}."
        if len(spans.runs(np.abs(errors) > np.abs(errors[worst]) / 2)) > MOST_PEAKS:
            return f"{name} was erratic {when}, at worst {got} instead of {wanted}."
        return f"{name} {'spiked' if errors[worst] > 0 else 'dipped'} {when}, reaching {got} instead of about {wanted}."

    def _occasion(self, sensor: int, step: int) -> str:
        """As in " for a Wednesday at noon" or " when mode is idle", if the sensor's usual reading depends on that."""
        baseline = self.plant.baseline
        if sensor in baseline.kinds.totals:
            return ""
        text = ""
        for name, k in list(self.states_of(sensor).items())[:1]:
            state, logged = self.states.known[name][self.context.states[step, k]], label(self.frame[name].iloc[step])
            text = f" when {label(name)} is {logged if logged.casefold() == state else label(state)}"
        if baseline.season[sensor] == "none":
            return text
        time = self._dates[step]
        clock = f"{time:%H:%M}".replace("12:00", "noon").replace("00:00", "midnight")
        if baseline.season[sensor] == "day":
            return f" for {clock}{text}"
        return f" for a {time.day_name()}" + f" at {clock}" * (self._dates.hour.nunique() > 2) + text

    @cached_property
    def _dates(self) -> pd.DatetimeIndex:
        return pd.DatetimeIndex(stamps.wall(self.times))

    def _effects(self, finding: Finding, is_alone: bool) -> str:
        if finding.followers:
            first, last = min(finding.followers.values()), max(finding.followers.values())
            delay = (
                counted(last, "step")
                if first == last
                else f"{first} to {last} steps"
                if first
                else f"up to {counted(last, 'step')}"
            )
            return f"{self._names(list(finding.followers))} {f'followed {delay} later' if last else 'moved with it'}."
        if finding.unmoved and is_alone:
            return f"{self._names(list(finding.unmoved))} did not follow as usual, so the reading itself may be wrong."
        return ""

    def _names(self, sensors: list[int]) -> str:
        numbered = isinstance(self.features, pd.RangeIndex)
        return listing(["sensor " * numbered + label(self.features[j]) for j in sensors], MOST_NAMED)

    def _when(self, span: slice) -> str:
        first, last = self.times[span.start], self.times[span.stop - 1]
        start, end = label(first), label(last)
        if isinstance(self.times, pd.DatetimeIndex):
            start, end = _moments(first, last, self.times[max(span.start - 1, 0) : span.stop + 1])
        elif self.times.dtype.kind in "iu":
            start = f"step {start}"
        if spans.length(span) == 1:
            return f"at {start}"
        return f"from {start} to {'the end of the log' if span.stop == len(self.times) else end}"


def _moments(first: pd.Timestamp, last: pd.Timestamp, nearby: pd.DatetimeIndex) -> tuple[str, str]:
    """Two moments, as precise as the pace of the `nearby` rows needs. The second has no date if it is the same."""
    pace = (nearby[-1] - nearby[0]) / max(len(nearby) - 1, 1)
    if (nearby == nearby.normalize()).all():
        return f"{first:%Y-%m-%d}", f"{last:%Y-%m-%d}"
    clock = (
        "%H:%M" if pace >= pd.Timedelta(minutes=1) else "%H:%M:%S" if pace >= pd.Timedelta(seconds=1) else "%H:%M:%S.%f"
    )
    return f"{first:%Y-%m-%d {clock}}", format(last, clock if first.date() == last.date() else f"%Y-%m-%d {clock}")
