"""Ready-made windows: each is a stretch of its own, with no past."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from iarc_plugin.report.status import ALREADY_NORMAL, FOUND, NOT_FOUND, status_table
from iarc_plugin.search.query import ACTION, CONSEQUENCE, REPAIR, UNCHANGED
from iarc_plugin.timeseries.incidents.baseline import Context
from iarc_plugin.timeseries.incidents.blame import window_blame
from iarc_plugin.timeseries.incidents.mending import Mender, Repair
from iarc_plugin.timeseries.incidents.plant import Plant
from iarc_plugin.timeseries.incidents.stretch import Stretch
from iarc_plugin.timeseries.panel import Panel, stacked
from iarc_plugin.timeseries.result import RepairResult

FOLLOWER_BLAME = 0.25  # An effect that only followed its cause is less to blame than the cause.


class _Outcome(NamedTuple):
    status: str
    reason: str
    score: float
    repaired_score: float
    repaired: np.ndarray
    kinds: np.ndarray
    saliency: np.ndarray
    blame: np.ndarray


def repair_windows(
    method: str, panel: Panel, plant: Plant, mender_for: Callable[[int], Mender], contexts: Iterable[Context]
) -> RepairResult:
    """Repair each window with the mender for its length."""
    outcomes = [_outcome(context, mender_for(len(context.ticks))) for context in contexts]
    status, reasons, scores, repaired_scores, repaired, kinds, saliency, blame = map(list, zip(*outcomes, strict=True))
    table = status_table(panel.labels, status, reasons, score=scores, repaired_score=repaired_scores)
    repaired = [window.astype(panel.dtype) for window in repaired]
    cells = stacked(repaired), stacked(kinds)
    return RepairResult(method, stacked(saliency), table, panel, *cells, plant.laws, np.array(blame))


def _outcome(context: Context, mender: Mender) -> _Outcome:
    watch, readings, missing, whole = mender.watch, context.readings, context.missing, np.zeros(1, dtype=int)
    unchanged, nothing = np.full(readings.shape, UNCHANGED), np.full(readings.shape, np.nan)
    if missing.all():
        return _Outcome(NOT_FOUND, "the window is empty", np.nan, np.nan, nothing, unchanged, nothing, nothing[0])
    values = mender.without_gaps(context)
    scores = watch.slide(values, context, whole)
    if scores[0] <= watch.threshold:
        reason = "the detector accepts it once its gaps are filled" * bool(missing.any())
        zeros = np.zeros(readings.shape)
        return _Outcome(ALREADY_NORMAL, reason, scores[0], scores[0], readings, unchanged, zeros, zeros[0])
    stretch = Stretch(values, context, scores, slice(0, 1), slice(0, len(values)), is_window=True)
    repair = mender.repair(stretch, mender.suspects(stretch))
    if repair.values is None or (after := watch.slide(repair.values, context, whole)[0]) > watch.threshold:
        reason = repair.reason or "the detector rejected the repair when asked again"
        return _Outcome(NOT_FOUND, reason, scores[0], np.nan, nothing, unchanged, nothing, nothing[0])
    kinds = _kinds(repair, readings, mender.plant) * (repair.values != readings)
    standardised = context.standardised(values)
    sizes = np.abs(context.standardised(repair.values) - standardised) * np.where(
        kinds == CONSEQUENCE, FOLLOWER_BLAME, 1
    )
    blame = window_blame(standardised, sizes, (np.isin(kinds, [ACTION, REPAIR]) & ~missing).any(axis=0), mender.plant)
    return _Outcome(FOUND, repair.reason, scores[0], after, repair.values, kinds, sizes / (sizes.max() or 1), blame)


def _kinds(repair: Repair, readings: np.ndarray, plant: Plant) -> np.ndarray:
    """The kind that a change to each cell would be."""
    kinds = np.full(readings.shape, CONSEQUENCE)
    kinds[:, [*repair.nudged, *(finding.sensor for finding in repair.findings)]] = ACTION
    for law in plant.laws.mechanisms:
        broken = law.breach(readings[:, law.effect], law.expect(readings)) > 0
        kinds[:, law.effect] = np.where(broken, REPAIR, CONSEQUENCE if law.exact else kinds[:, law.effect])
    return np.where(np.isnan(readings), REPAIR, kinds)
