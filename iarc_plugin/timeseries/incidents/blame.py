"""How much each sensor is to blame for an incident."""

from __future__ import annotations

import numpy as np

from iarc_plugin.tables import Normal
from iarc_plugin.timeseries.incidents.findings import GAP, Finding

LEAST_PAST = 20  # With fewer steps before an incident, the training series stand in for the recent past.
LEAST_SPREAD = 0.02  # As a share of the sensor's range, so that a sensor at rest is not blamed for the least twitch.
BYSTANDER = 0.5  # The weight of a sensor in which no fault was found.


def departures(readings: np.ndarray, past: np.ndarray, normal: Normal) -> np.ndarray:
    """How far each sensor strayed from its own recent past, at most, in that past's standard deviations."""
    level, spread = (past.mean(axis=0), past.std(axis=0)) if len(past) >= LEAST_PAST else (normal.centre, normal.scale)
    least = LEAST_SPREAD * np.maximum(normal.high - normal.low, normal.scale)
    return np.nan_to_num(np.abs(readings - level)).max(axis=0) / np.maximum(spread, least)


def blame(strayed: np.ndarray, findings: list[Finding]) -> np.ndarray:
    """Each faulty sensor answers for its own departure and for those of its followers, and comes first."""
    shares = BYSTANDER * strayed
    faults = [finding for finding in findings if finding.kind != GAP] or findings
    for finding in faults:
        shares[finding.sensor] = max(shares[finding.sensor], strayed[[finding.sensor, *finding.followers]].max())
    if faults:
        cause = max((finding.sensor for finding in faults), key=lambda sensor: shares[sensor])
        shares[cause] = max(shares[cause], np.delete(shares, cause).max(initial=BYSTANDER) / BYSTANDER)
    return shares
