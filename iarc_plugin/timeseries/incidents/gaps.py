"""Missing readings: their likeliest values, and which gaps are worth reporting."""

from __future__ import annotations

import numpy as np

from iarc_plugin.tables import spans
from iarc_plugin.timeseries.incidents.baseline import Context
from iarc_plugin.timeseries.incidents.dynamics import Dynamics
from iarc_plugin.timeseries.incidents.evidence import Evidence, wild
from iarc_plugin.timeseries.incidents.findings import GAP, Finding

STEPS_AT_ONCE, AROUND = 1024, 32
MANY_GAPS = 5  # A log with more gaps than this, of about one length, drops such readings as a matter of routine.


def filled(dynamics: Dynamics, values: np.ndarray, context: Context) -> np.ndarray:
    """A copy with each gap at its likeliest value, given the readings around it and the other sensors."""
    result = values.copy()
    for run in spans.runs(np.isnan(values).any(axis=1), bridge=2 * AROUND):
        for start in range(run.start, run.stop, STEPS_AT_ONCE):
            part = slice(start, min(start + STEPS_AT_ONCE, run.stop))
            around = spans.widened(part, AROUND, AROUND, len(values))
            # A wild reading beside a gap would spoil its value, and raise alarms for sound readings.
            is_wild = wild(context[around].standardised(result[around]))
            evidence = Evidence(dynamics, np.where(is_wild, np.nan, result[around]), context[around])
            evidence.refill(evidence.missing)
            likeliest = evidence.values[spans.shifted(part, -around.start)]
            result[part] = np.where(np.isnan(values[part]), likeliest, values[part])
    return result


def notable_gaps(missing: np.ndarray, routine: np.ndarray) -> list[Finding]:
    """The gaps that are longer than each sensor's `routine` ones in training, and clearly so than those in the log."""

    def common(gaps: list[slice]) -> int:
        lengths = sorted(stop - start for start, stop in {(gap.start, gap.stop) for gap in gaps})
        return lengths[-MANY_GAPS - 1] if len(lengths) > MANY_GAPS else 0

    by_sensor = [spans.runs(column) for column in missing.T]
    anywhere = min(common([gap for gaps in by_sensor for gap in gaps]), MANY_GAPS)
    longest = np.maximum(routine, [2 * max(common(gaps), anywhere) for gaps in by_sensor])
    return [Finding(j, gap, GAP) for j, gaps in enumerate(by_sensor) for gap in gaps if spans.length(gap) > longest[j]]
