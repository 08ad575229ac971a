"""Ending an alarm of the built-in detector that no simple fault explains: treat the readings that stray as missing."""

from __future__ import annotations

import numpy as np
from scipy.ndimage import maximum_filter1d

from iarc_plugin.tables import spans
from iarc_plugin.timeseries.incidents.detector import BuiltIn
from iarc_plugin.timeseries.incidents.dynamics import Dynamics
from iarc_plugin.timeseries.incidents.evidence import Evidence
from iarc_plugin.timeseries.incidents.findings import Finding, Remedy, kind_of
from iarc_plugin.timeseries.incidents.rules import Rules
from iarc_plugin.timeseries.incidents.shapes import FAULT_COST
from iarc_plugin.timeseries.incidents.stretch import Stretch
from iarc_plugin.timeseries.incidents.surprise import SPAN
from iarc_plugin.timeseries.incidents.trial import Trial

STRAYING = (2, 2, 2, 1.5, 1, 0.5, 0, 0, 0)  # Round by round, a suspect is replaced beyond so many standard deviations.


def refilled(
    watch: BuiltIn, stretch: Stretch, rules: Rules, start: np.ndarray, undone: list[Remedy]
) -> tuple[list[Finding], np.ndarray | None]:
    """The further faults, and the stretch without its alarm if the rules allow that.

    In the values to `start` from, some faults are `undone`. Each round takes more of the cells that can have set off a
    chart, and gives all of them their likeliest values, until no chart is over its limit.
    """
    context, dynamics = stretch.context, watch.surprise.dynamics
    departures = context.departures(context.standardised(stretch.values))
    distances, reads = np.abs(departures) / np.minimum(context.spread, 1), dynamics.filters[-1].any(axis=0)
    is_undone, cells = (start != stretch.values) & ~context.missing, np.zeros(start.shape, dtype=bool)
    for remedy in undone:
        cells[remedy.finding.span, remedy.finding.sensor] = True
    # What came before both the alarm's first chart and its faults is sound.
    alarm = stretch.alarm.start + watch.window - 1 if stretch.alarm.start else 0
    onset = min([max(alarm - SPAN, 0), *(remedy.finding.span.start for remedy in undone)])
    may_change = (rules.low < rules.high) & (np.arange(len(cells)) >= onset)[:, None]
    values, mended = start, None
    trial = Trial(watch, stretch, 0, goes_on=False)
    for attempt, straying in enumerate(STRAYING):
        in_excess = np.pad(trial.excess(values) > 0, (watch.window - 1, 0), "edge")
        charts = (watch.surprise.cells(values, context) > watch.aim(0)) & in_excess[:, None]
        # What is far from its level comes first, as it upsets the equations of sound sensors too.
        is_far, suspects = _before(charts[-1]), _before(charts.max(axis=0))
        if attempt or not is_far.any():
            cells |= suspects & (is_undone | (np.abs(watch.surprise.errors(values, context)[0]) > straying + 1))
        if attempt > 1:  # The sensors in one equation with a suspect may be the ones that are off, and so on.
            near = maximum_filter1d(suspects, 2 * dynamics.order + 1, axis=0)
            is_far = near @ np.linalg.matrix_power(reads.T @ reads, attempt // 2)
        cells = (cells | is_far & (is_undone | (distances > straying))) & may_change
        values, is_lawful = _likeliest(values, cells, stretch, rules, dynamics)
        trial = Trial(watch, stretch, 0, goes_on=stretch.has_more and cells[stretch.movable.stop - 1 :].any())
        if is_lawful and not trial.excess(values).any():
            moved = ((values != stretch.values) & ~context.missing).any(axis=0)
            mended = values if moved.sum() <= rules.limits.max_changes else None
            break
    is_new = cells & ~is_undone & ~context.missing
    is_new[: alarm * bool(undone)] = False  # The faults that were undone date the onset better.
    errors = context.standardised(stretch.values) - context.standardised(values)
    return _faults(is_new, np.where(values == stretch.values, departures, errors), least=0 if undone else 1), mended


def _faults(cells: np.ndarray, errors: np.ndarray, least: int) -> list[Finding]:
    """The runs of cells whose errors are large enough for a fault; and in any case the `least` largest."""
    runs = [(j, run) for j, column in enumerate(cells.T) for run in spans.runs(column, bridge=2)]
    sizes = np.array([np.sum(errors[run, j] ** 2) / 2 for j, run in runs])
    largest = np.argsort(-sizes)[: max(least, np.sum(sizes > FAULT_COST))]
    return [Finding(j, run, kind_of(errors[run, j])) for j, run in (runs[i] for i in largest)]


def _likeliest(
    values: np.ndarray, cells: np.ndarray, stretch: Stretch, rules: Rules, dynamics: Dynamics
) -> tuple[np.ndarray, bool]:
    """The values with these cells filled anew, and whether that is lawful.

    Where the rules round or clip a value by much, as that of a switch, it is held and the others are filled again.
    """
    free = cells | stretch.context.missing
    for _ in range(3):
        offsets = stretch.context.returns(values).cumsum(axis=0) * dynamics.scale
        evidence = Evidence(dynamics, np.where(free, np.nan, values - offsets), stretch.context)
        evidence.refill(
            evidence.missing, shrinkage=0.1
        )  # Else slight errors in its effects would keep a fault in place.
        wanted = np.where(free, evidence.values + offsets, values)
        values, is_lawful = rules.apply(wanted, wanted)
        is_held = free & (np.abs(values - wanted) > dynamics.noise[-1] * dynamics.scale / 2)
        if not is_held.any():
            break
        free &= ~is_held
    return values, is_lawful


def _before(marked: np.ndarray) -> np.ndarray:
    """The cells that a chart sums up at the marked ones."""
    return maximum_filter1d(marked, SPAN, axis=0, origin=-SPAN // 2, mode="constant")
