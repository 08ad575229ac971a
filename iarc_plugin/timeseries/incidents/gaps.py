"""Missing readings: their likeliest values, and which gaps are worth reporting."""

from __future__ import annotations

import numpy as np

from iarc_plugin.tables import spans
from iarc_plugin.timeseries.incidents.dynamics import Dynamics
from iarc_plugin.timeseries.incidents.evidence import Evidence
from iarc_plugin.timeseries.incidents.findings import GAP, Finding

STEPS_AT_ONCE, CONTEXT = 1024, 32
SWEEPS = 4
MANY_GAPS = 5  # A log with more gaps than this, of about one length, drops such readings as a matter of routine.
ROUTINE_HEADROOM = 2


def filled(dynamics: Dynamics, values: np.ndarray, ticks: np.ndarray) -> np.ndarray:
    """A copy with each gap at its likeliest value, given the readings around it and the other sensors."""
    result = values.copy()
    for run in spans.runs(np.isnan(values).any(axis=1), bridge=2 * CONTEXT):
        for start in range(run.start, run.stop, STEPS_AT_ONCE):
            part = slice(start, min(start + STEPS_AT_ONCE, run.stop))
            around = spans.widened(part, CONTEXT, CONTEXT, len(values))
            evidence = Evidence(dynamics, result[around], ticks[around])
            _settle(evidence)
            result[part] = evidence.readings[evidence.places][spans.shifted(part, -around.start)]
    return result


def _settle(evidence: Evidence) -> None:
    """Move the missing readings of each sensor in turn to their likeliest values."""
    for _ in range(SWEEPS):
        for j in np.flatnonzero(evidence.missing.any(axis=0)).tolist():
            evidence.undo(evidence.route(j), evidence.likeliest_errors(evidence.route(j), evidence.missing[:, j])[0])


def notable_gaps(missing: np.ndarray, longest_in_training: np.ndarray) -> list[Finding]:
    """The gaps that are clearly longer than those that the training series and the log have as a matter of routine."""
    gaps = [Finding(j, span, GAP) for j in range(missing.shape[1]) for span in spans.runs(missing[:, j])]
    # Sensors that fall silent together count once.
    lengths = sorted((stop - start for start, stop in {(gap.span.start, gap.span.stop) for gap in gaps}), reverse=True)
    routine = min(lengths[MANY_GAPS], MANY_GAPS) if len(lengths) > MANY_GAPS else 0
    longest = ROUTINE_HEADROOM * np.maximum(np.minimum(longest_in_training, MANY_GAPS), routine)
    return [gap for gap in gaps if spans.length(gap.span) > longest[gap.sensor]]
