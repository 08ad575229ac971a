"""The repair of one stretch: undo the faults that the detector minds, and have the detector confirm it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from itertools import product

import numpy as np

from iarc_plugin.laws import Laws
from iarc_plugin.tables import Grid, spans
from iarc_plugin.timeseries.incidents.baseline import Context
from iarc_plugin.timeseries.incidents.detector import BuiltIn, Given, Watch
from iarc_plugin.timeseries.incidents.diagnosis import diagnose
from iarc_plugin.timeseries.incidents.evidence import Evidence
from iarc_plugin.timeseries.incidents.findings import STUCK, Finding, Remedy, remedy_for
from iarc_plugin.timeseries.incidents.gaps import filled
from iarc_plugin.timeseries.incidents.nudging import Nudger
from iarc_plugin.timeseries.incidents.plant import Plant, steps_still
from iarc_plugin.timeseries.incidents.refilling import refilled
from iarc_plugin.timeseries.incidents.rules import Rules
from iarc_plugin.timeseries.incidents.stretch import Stretch
from iarc_plugin.timeseries.incidents.trial import Trial

WINDOW_MARGIN = 0.25  # In a log, healthy readings are nudged no further than the threshold.
# The detector minds a fault that keeps a window in alarm, and lifts it by this share of the way from the median to the
# threshold. What the training series show too, such as a switch, must lift it all the way.
MINDED, MINDED_IF_USUAL = 0.5, 1.0
PROBES = 12  # The windows on which that is measured.
GAVE_WAY = "the learned laws allowed no repair, so only the stated ones hold"


@dataclass(frozen=True, eq=False)
class Repair:
    """The outcome for one stretch. `values` and `scores` are None if no lawful repair was accepted."""

    findings: list[Finding]
    values: np.ndarray | None = None
    scores: np.ndarray | None = None
    reason: str = ""
    nudged: set[int] = field(default_factory=set)  # the sensors that were moved without being at fault


@dataclass(frozen=True, eq=False)
class Suspects:
    """What is wrong in a stretch, with the faults that the detector minds first, and the worst of them first."""

    remedies: list[Remedy]
    minded: int  # how many of them the detector clearly minds
    refilled: np.ndarray  # the stretch, with the gaps beside faults filled again now that these are known


@dataclass(frozen=True, eq=False)
class Mender:
    """Repairs stretches for one detector. Without a `margin`, undoing the faults is enough if the detector agrees."""

    plant: Plant
    watch: Watch
    grid: Grid
    margin: float | None

    def without_gaps(self, context: Context) -> np.ndarray:
        """The readings with each gap at its likeliest value, as the detector needs them."""
        values, steps = filled(self.plant.dynamics, context.readings, context), context.missing.any(axis=1)
        rows, gaps = values[steps], context.missing[steps]
        if steps.any():
            low, high = self.plant.bounds(self.grid, self.plant.limits, context.readings)
            rows = np.where(gaps, np.clip(self.grid.snap(rows), low, high), rows)
            for law in self.plant.laws.mechanisms:
                mended = self.grid.snap(law.mend(rows[:, law.effect], law.expect(rows)), law.effect)
                rows[:, law.effect] = np.where(gaps[:, law.effect], mended, rows[:, law.effect])
            values[steps] = rows
        return values

    def suspects(self, stretch: Stretch) -> Suspects:
        alarm, dynamics = self.watch.steps_of(stretch.alarm), self.plant.dynamics
        readings = np.where(stretch.context.missing, np.nan, stretch.values)
        evidence = Evidence(dynamics, readings, stretch.context)
        evidence.allow_for_gaps()
        evidence.adapt(stretch.past)
        stuck = [(j, evidence.on_grid(span)) for j, span in _stuck(stretch) if spans.overlap(span, alarm)]
        near_alarm = spans.widened(alarm, dynamics.order, 0, len(readings))
        faults = diagnose(evidence, evidence.on_grid(near_alarm), stuck, self.plant.usual_gain)
        remedies = [remedy_for(fault, evidence, self.plant.usual_gain) for fault in faults]
        remedies = [remedy for remedy in remedies if self._matters(remedy)]
        values = self._refilled(stretch, [remedy for remedy in remedies if remedy.is_misreading])
        lifts, is_minded = self._lifts(stretch, values, remedies)
        if not is_minded.any() and not stretch.is_window:  # Even a chance alarm is no time to overlook a clear fault.
            clear = [i for i, remedy in enumerate(remedies) if _is_clear_during(remedy, alarm, stretch)]
            is_minded[sorted(clear, key=lambda i: -remedies[i].gain)[:1]] = True
        order = np.lexsort([-lifts / self.plant.limits.costs[[r.finding.sensor for r in remedies]], ~is_minded])
        return Suspects([remedies[i] for i in order], int(is_minded.sum()), values)

    def repair(self, stretch: Stretch, suspects: Suspects) -> Repair:
        laws = self.plant.laws
        repair = self._under(laws, stretch, suspects)
        if repair.values is None and any(law.learned for law in laws.mechanisms):
            stated = Laws([law for law in laws.mechanisms if not law.learned], laws.orderings)
            if (second := self._under(stated, stretch, suspects)).values is not None:
                return Repair(second.findings, second.values, second.scores, GAVE_WAY, second.nudged)
        return repair

    def _under(self, laws: Laws, stretch: Stretch, suspects: Suspects) -> Repair:
        """Undo the minded faults, then as few more as it takes. If that is not enough, nudge the readings."""
        minded = suspects.remedies[: suspects.minded]
        goes_on = any(stretch.is_outlasted_by(remedy.reach) for remedy in minded)
        rules = Rules(self.plant, laws, self.grid, stretch)
        trial = Trial(self.watch, stretch, self.margin or 0, goes_on)
        allowed = self._allowed(suspects.remedies)
        least = sum(remedy in minded for remedy in allowed)

        def findings(undone: list[Remedy], values: np.ndarray) -> list[Finding]:
            """The faults that were undone to some effect, and the minded ones that the constraints kept."""
            is_changed = (values != stretch.values) & ~stretch.context.missing
            effective = [_as_changed(remedy.finding, is_changed) for remedy in undone]
            return [*filter(None, effective), *(remedy.finding for remedy in minded if remedy not in allowed)]

        undone, (values, is_lawful) = (
            allowed[:least],
            rules.apply(*_undone(suspects.refilled, allowed[:least]), keep_pushes=True),
        )
        excess = trial.excess(values).sum()
        for remedy in allowed[least:]:
            if is_lawful and not excess:
                break
            attempt = rules.apply(*_undone(suspects.refilled, [*undone, remedy]), keep_pushes=True)
            if (left := trial.excess(attempt[0]).sum()) <= 0.7 * excess:  # A further fault must earn its place.
                undone, (values, is_lawful), excess = [*undone, remedy], attempt, left
        if is_lawful and not excess:
            return Repair(findings(undone, values), values, trial.scores(values))
        if isinstance(self.watch, BuiltIn):
            strays, mended = refilled(self.watch, stretch, rules, values, undone)
            if mended is not None:
                moved = set(np.flatnonzero(((mended != values) & ~stretch.context.missing).any(axis=0)).tolist())
                return Repair(findings(undone, mended) + strays, mended, trial.scores(mended), nudged=moved)
            return Repair([remedy.finding for remedy in minded] or strays, reason=self._reason(rules, values))
        assert isinstance(self.watch, Given)
        acted_on = {remedy.finding.sensor for remedy in undone}
        margin = WINDOW_MARGIN * stretch.is_window if self.margin is None else self.margin
        # The margin gives way before the repair does. Undoing a long fault may raise alarms, so it gives way too.
        for start, aim in product([values, stretch.values] if undone else [values], dict.fromkeys([margin, 0])):
            trial = Trial(self.watch, stretch, aim, goes_on and start is values)
            if nudge := Nudger(self.plant, rules, trial, self.watch, acted_on).ended(start):
                scores = trial.scores(nudge.values)
                return Repair(findings(undone, nudge.values), nudge.values, scores, nudged=nudge.sensors - acted_on)
        return Repair([remedy.finding for remedy in dict.fromkeys(minded + undone)], reason=self._reason(rules, values))

    def _matters(self, remedy: Remedy) -> bool:
        finding = remedy.finding
        size = np.abs(remedy.errors[finding.span, finding.sensor]).max(initial=0)
        return bool(size > self.plant.baseline.tolerance[finding.sensor] * (finding.kind != STUCK))

    def _refilled(self, stretch: Stretch, misreadings: list[Remedy]) -> np.ndarray:
        """The stretch, with its gaps filled again from the right readings in place of the wrong ones."""
        gaps = stretch.context.missing
        if not (misreadings and gaps.any()):
            return stretch.values
        for remedy in misreadings:
            remedy.errors[gaps] = 0  # A reading that is missing has no error to undo.
        mended = np.where(gaps, np.nan, _undone(stretch.values, misreadings)[0])
        return np.where(gaps, filled(self.plant.dynamics, mended, stretch.context), stretch.values)

    def _lifts(self, stretch: Stretch, values: np.ndarray, remedies: list[Remedy]) -> tuple[np.ndarray, np.ndarray]:
        """How far each fault lifts the alarm's scores once the others are undone, and whether the detector minds it."""
        rules, watch = Rules(self.plant, self.plant.laws, self.grid, stretch, unlimited=True), self.watch
        origin, wanted = _undone(values, remedies)
        clean = rules.apply(origin, wanted, keep_pushes=True)[0]
        in_alarm = spans.mask(stretch.alarm, len(stretch.scores))
        lifts, is_minded = np.zeros(len(remedies)), np.zeros(len(remedies), dtype=bool)
        for i, remedy in enumerate(remedies):
            windows = np.flatnonzero(watch.touching(np.count_nonzero(remedy.errors, axis=1) > 0) & in_alarm)
            if len(windows):
                # The worst window of each part of the fault, since some detectors see only a fault's edges.
                parts = np.array_split(windows, min(PROBES, len(windows)))
                probes = np.array([part[stretch.scores[part].argmax()] for part in parts])
                left_in = origin + remedy.errors * remedy.is_misreading, wanted + remedy.errors
                scores = watch.slide(rules.apply(*left_in, keep_pushes=True)[0], stretch.context, probes)
                rises = (scores - watch.slide(clean, stretch.context, probes)) / watch.depth
                least = MINDED_IF_USUAL if remedy.finding.is_usual else MINDED
                lifts[i], is_minded[i] = rises.max(), np.any((rises >= least) & (scores > watch.threshold))
        return lifts, is_minded

    def _allowed(self, remedies: list[Remedy]) -> list[Remedy]:
        """The remedies for sensors that may change, on no more sensors than `max_changes`."""
        limits = self.plant.limits
        sensors = dict.fromkeys(r.finding.sensor for r in remedies if not limits.immutable[r.finding.sensor])
        return [remedy for remedy in remedies if remedy.finding.sensor in list(sensors)[: limits.max_changes]]

    def _reason(self, rules: Rules, values: np.ndarray) -> str:
        limits, reason = self.plant.limits, "no lawful window was found that the detector accepts"
        if limits.immutable.any():
            reason += f" while {self.plant.features[limits.immutable].tolist()} stay fixed"
        if limits.max_changes < len(self.plant.features):
            reason += f" with max_changes={limits.max_changes}"
        if broken := rules.broken_constraint(values, (values != rules.values).any(axis=1)):
            reason += f"; undoing the faults breaks {broken}"
        return reason


def _as_changed(finding: Finding, is_changed: np.ndarray) -> Finding | None:
    """The finding from the first to the last reading that undoing it changed; None if there is none."""
    runs = spans.runs(is_changed[finding.span, finding.sensor])
    if runs and finding.kind != STUCK:
        return replace(finding, span=spans.shifted(spans.hull(*runs), finding.span.start))
    return finding if runs else None


def _is_clear_during(remedy: Remedy, alarm: slice, stretch: Stretch) -> bool:
    """Whether the fault is unusual, shows during the alarm, and ends within sight of it."""
    finding = remedy.finding
    is_whole = finding.kind == STUCK or not (
        stretch.is_preceded_by(remedy.bulk) or stretch.is_outlasted_by(remedy.bulk)
    )
    return is_whole and not finding.is_usual and spans.overlap(finding.span, alarm)


def _stuck(stretch: Stretch) -> list[tuple[int, slice]]:
    """The runs of one value that are far longer than those in training, and have not been repaired."""
    stillness = stretch.context.stillness
    steps = steps_still(np.where(stretch.context.missing, np.nan, stretch.values))
    ends = (stillness > 1) & (np.diff(stillness, axis=0, append=0) <= 0) & (stretch.values == stretch.context.readings)
    return [(j, slice(t + 1 - steps[t, j], t + 1)) for t, j in np.argwhere(ends).tolist()]


def _undone(values: np.ndarray, remedies: list[Remedy]) -> tuple[np.ndarray, np.ndarray]:
    """The stretch with the wrong readings put right, which no effect follows; and with the other faults undone too."""
    origin = values - sum(remedy.errors for remedy in remedies if remedy.is_misreading)
    return origin, origin - sum(remedy.errors for remedy in remedies if not remedy.is_misreading)
