"""The repair of one stretch: undo the faults that the detector minds, and have the detector confirm it."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from iarc_plugin import spans
from iarc_plugin.causal import Laws
from iarc_plugin.tables import Grid
from iarc_plugin.timeseries.incidents.detector import Watch
from iarc_plugin.timeseries.incidents.diagnosis import diagnose
from iarc_plugin.timeseries.incidents.evidence import Evidence
from iarc_plugin.timeseries.incidents.findings import Finding, Remedy, remedy_for, with_corrections_marked
from iarc_plugin.timeseries.incidents.gaps import filled
from iarc_plugin.timeseries.incidents.nudging import Nudger
from iarc_plugin.timeseries.incidents.plant import Plant
from iarc_plugin.timeseries.incidents.rules import Rules
from iarc_plugin.timeseries.incidents.stretch import Stretch
from iarc_plugin.timeseries.incidents.trial import Trial

WINDOW_MARGIN = 0.25  # In a log, healthy readings are nudged no further than the threshold.
MINDED = 0.5  # The detector minds a fault that lifts a score by this share of the way from the median to the threshold.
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
    """What is wrong in a stretch, with the fault that the detector minds most first."""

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

    def without_gaps(self, readings: np.ndarray, ticks: np.ndarray) -> np.ndarray:
        """The readings with each gap at its likeliest value, as the detector needs them."""
        values = filled(self.plant.dynamics, readings, ticks)
        steps = np.flatnonzero(np.isnan(readings).any(axis=1))
        rows, gaps, limits = values[steps], np.isnan(readings[steps]), self.plant.limits
        if len(steps):
            seen = np.vstack(
                [self.plant.normal.low, self.plant.normal.high, np.fmin.reduce(readings), np.fmax.reduce(readings)]
            )
            low, high = self.grid.inside(*np.clip([np.nanmin(seen, 0), np.nanmax(seen, 0)], limits.low, limits.high))
            rows = np.where(gaps, np.clip(self.grid.snap(rows), low, high), rows)
            for law in self.plant.laws.mechanisms:
                mended = self.grid.snap(law.mend(rows[:, law.effect], law.expect(rows)), law.effect)
                rows[:, law.effect] = np.where(gaps[:, law.effect], mended, rows[:, law.effect])
            values[steps] = rows
        return values

    def suspects(self, stretch: Stretch) -> Suspects:
        alarm, dynamics = self.watch.steps_of(stretch.alarm), self.plant.dynamics
        readings = np.where(stretch.missing, np.nan, stretch.values)
        evidence = Evidence(dynamics, readings, stretch.ticks, stretch.past)
        stuck = [(j, evidence.on_grid(span)) for j, span in self._stuck(readings) if spans.overlap(span, alarm)]
        near_alarm = spans.widened(alarm, dynamics.order, 0, len(readings))
        remedies = [remedy_for(fault, evidence) for fault in diagnose(evidence, evidence.on_grid(near_alarm), stuck)]
        remedies = with_corrections_marked([remedy for remedy in remedies if spans.length(remedy.finding.span)])
        refilled, likeliest = stretch.values.copy(), evidence.readings[evidence.places]
        for remedy in remedies:
            if remedy.is_misreading:  # A reading that is missing has no error to undo.
                remedy.errors[stretch.missing] = 0
                gaps = stretch.missing & spans.mask(remedy.reach, len(readings))[:, None]
                refilled[gaps] = likeliest[gaps]
        lifts = self._lifts(stretch, refilled, remedies)
        # What the training series show too, such as a switch, counts only if it raises the alarm by itself.
        is_usual = [remedy.gain < self.plant.usual_gain[remedy.finding.sensor] for remedy in remedies]
        lifts /= np.where(is_usual, 1, MINDED)
        order = np.argsort(-lifts / self.plant.limits.costs[[r.finding.sensor for r in remedies]], kind="stable")
        return Suspects([remedies[i] for i in order], int(np.sum(lifts >= 1)), refilled)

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
        rules, trial = Rules(self.plant, laws, self.grid, stretch), Trial(self.watch, stretch, self.margin or 0)
        minded = suspects.remedies[: suspects.minded]
        allowed = self._allowed(suspects.remedies)
        least = sum(remedy in minded for remedy in allowed)

        def findings(undone: list[Remedy], values: np.ndarray) -> list[Finding]:
            """The faults that were undone to some effect, and the minded ones that the constraints kept."""
            is_changed = values != stretch.values
            effective = [remedy for remedy in undone if is_changed[remedy.finding.span, remedy.finding.sensor].any()]
            return [remedy.finding for remedy in effective + [remedy for remedy in minded if remedy not in allowed]]

        best: tuple[list[Remedy], np.ndarray] = [], stretch.values
        best_excess = np.inf
        for count in sorted({min(least + more, len(allowed)) for more in (0, 1, 2, 4, 8, 16, len(allowed))}):
            values, is_lawful = rules.apply(*_undone(suspects.refilled, allowed[:count]), keep_pushes=True)
            excess = trial.excess(values).sum()
            if excess < best_excess / 2 or not excess:  # Further faults must earn their place.
                best, best_excess = (allowed[:count], values), excess
            if is_lawful and not excess:
                return Repair(findings(allowed[:count], values), values, trial.scores(values))
        undone, values = best
        acted_on = {remedy.finding.sensor for remedy in undone}
        margin = WINDOW_MARGIN * stretch.is_window if self.margin is None else self.margin
        for aim in dict.fromkeys([margin, 0]):  # The margin gives way before the repair does.
            trial = Trial(self.watch, stretch, aim)
            if nudge := Nudger(self.plant, rules, trial, acted_on).ended(values):
                scores = trial.scores(nudge.values)
                return Repair(findings(undone, nudge.values), nudge.values, scores, nudged=nudge.sensors - acted_on)
        return Repair([remedy.finding for remedy in dict.fromkeys(minded + undone)], reason=self._reason(rules, values))

    def _stuck(self, readings: np.ndarray) -> list[tuple[int, slice]]:
        """The runs of one value that are far longer than any in training."""
        lengths = spans.run_lengths(readings)
        ends = (lengths > self.plant.longest_still) & (np.diff(lengths, axis=0, append=0) <= 0)
        is_constant = self.plant.normal.low == self.plant.normal.high
        return [(j, slice(t + 1 - lengths[t, j], t + 1)) for t, j in np.argwhere(ends & ~is_constant).tolist()]

    def _lifts(self, stretch: Stretch, values: np.ndarray, remedies: list[Remedy]) -> np.ndarray:
        """How far each fault alone lifts the alarm's scores, from where they are with every fault undone."""
        rules, watch = Rules(self.plant, self.plant.laws, self.grid, stretch, unlimited=True), self.watch
        clean = rules.apply(*_undone(values, remedies), keep_pushes=True)[0]
        in_alarm, lifts = spans.mask(stretch.alarm, len(stretch.scores)), np.zeros(len(remedies))
        for i, remedy in enumerate(remedies):
            size = np.square(remedy.errors / self.plant.normal.scale).sum(axis=1)
            windows = np.flatnonzero(watch.touching(size > 0) & in_alarm)
            if len(windows):
                # The worst window of each part of the fault, since some detectors see only a fault's edges.
                parts = np.array_split(windows, min(PROBES, len(windows)))
                probes = np.array([part[stretch.scores[part].argmax()] for part in parts])
                others = [other for other in remedies if other is not remedy]
                spoilt = rules.apply(*_undone(values, others), keep_pushes=True)[0]
                rises = watch.slide(spoilt, stretch.ticks, probes) - watch.slide(clean, stretch.ticks, probes)
                lifts[i] = rises.max() / watch.depth
        return lifts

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


def _undone(values: np.ndarray, remedies: list[Remedy]) -> tuple[np.ndarray, np.ndarray]:
    """The stretch with the wrong readings put right, which no effect follows; and with the other faults undone too."""
    origin = values - sum(remedy.errors for remedy in remedies if remedy.is_misreading)
    return origin, origin - sum(remedy.errors for remedy in remedies if not remedy.is_misreading)
