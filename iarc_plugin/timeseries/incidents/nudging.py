"""Ending an alarm that no fault explains: move few cells to ordinary values, as judged by the detector alone."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from iarc_plugin import spans
from iarc_plugin.timeseries.incidents.evidence import Evidence
from iarc_plugin.timeseries.incidents.plant import Plant
from iarc_plugin.timeseries.incidents.rules import Rules
from iarc_plugin.timeseries.incidents.trial import Trial

ROUNDS = 4  # A round that leaves an alarm, as at its own seams, is followed by a wider one.
PROBES = 4  # The worst windows, on which the sensors are ranked.
NEIGHBOURS = 2
SHARES = (0.1, 0.25, 0.5)  # Of the way to a stand-in, for an alarm that a slight change ends.


class Nudge(NamedTuple):
    """A lawful stretch, how far its windows still exceed their limits, and the sensors that were moved on purpose."""

    values: np.ndarray
    excess: np.ndarray
    sensors: set[int]


class Nudger:
    """Looks for a small change that passes the `trial`. Moving the sensors that were `acted_on` already comes first."""

    def __init__(self, plant: Plant, rules: Rules, trial: Trial, acted_on: set[int]) -> None:
        self.plant, self.rules, self.trial, self.watch = plant, rules, trial, trial.watch
        self.acted_on = acted_on

    def ended(self, values: np.ndarray) -> Nudge | None:
        """The stretch without its alarm; None if no lawful way was found."""
        state = Nudge(values, self.trial.excess(values), set(self.acted_on))
        for widening in range(ROUNDS):
            before, more = state, widening * self.watch.window // 2
            alarms = spans.runs(state.excess > 0, bridge=self.watch.window) or [self.trial.stretch.alarm]
            for windows in alarms:
                state = self._calmed(state, spans.widened(self.watch.steps_of(windows), more, more, len(values)))
            if not state.excess.any() and self.rules.apply(state.values, state.values)[1]:
                return state
            if state is before and (widening or self.trial.stretch.is_window):
                break
        return None

    def _calmed(self, state: Nudge, span: slice) -> Nudge:
        """The first stand-in that ends the alarm over this span; or else the one that comes nearest."""
        concerned = self.watch.touching(spans.mask(span, len(state.values)))
        attempts = []
        for stand_in in self._stand_ins(state.values, span):
            wanted = state.values.copy()
            wanted[span] = stand_in
            if (attempt := self._fewest_sensors(state, wanted, concerned)) is None:
                continue
            if not attempt.excess[concerned].any():
                return self._fewest_cells(state, attempt, wanted, concerned)
            attempts.append(attempt)
        return min([state, *attempts], key=lambda attempt: attempt.excess.sum())

    def _stand_ins(self, values: np.ndarray, span: slice) -> Iterator[np.ndarray]:
        """Ordinary values for the span, from the most like the readings to the least."""
        dynamics, ticks = self.plant.dynamics, self.trial.stretch.ticks
        around = spans.widened(span, dynamics.order, dynamics.order, len(values))
        inside = spans.shifted(span, -around.start)
        # What each sensor should have read, given the others.
        evidence = Evidence(dynamics, values[around], ticks[around])
        cells = spans.mask(evidence.on_grid(inside), evidence.steps)
        errors = [evidence.likeliest_errors(evidence.route(j), cells)[0] for j in range(values.shape[1])]
        yield values[span] - np.transpose(errors)[evidence.places][inside] * dynamics.scale
        # A smooth return to the usual level.
        settled = values[around].copy()
        settled[inside] = dynamics.centre
        evidence = Evidence(dynamics, settled, ticks[around])
        for j in range(values.shape[1]):
            evidence.undo(evidence.route(j), evidence.likeliest_errors(evidence.route(j), cells)[0])
        yield evidence.readings[evidence.places][inside]
        yield from self._replays(values, span)

    def _replays(self, values: np.ndarray, span: slice) -> Iterator[np.ndarray]:
        """The training series, played from the accepted windows that are most like the span's first steps."""
        watch, count, train = self.watch, spans.length(span), np.concatenate(self.plant.train)
        opening = values[span][: watch.window]
        # The root keeps a few wild cells from choosing the neighbour.
        distances = np.sqrt(np.abs(watch.examples[:, : len(opening)] - opening) / self.plant.normal.scale).sum(
            axis=(1, 2)
        )
        distances[watch.example_scores > max(self.trial.limits.min(), watch.example_scores.min())] = np.inf
        # A replay fades in and out, unless the stretch ends there too.
        steps, fade = np.arange(1, count + 1), watch.window // 2 + 1
        shares = np.minimum(steps / fade if span.start else 1, steps[::-1] / fade if span.stop < len(values) else 1)
        shares = np.minimum(shares, np.ones(count))[:, None]
        for start in watch.example_starts[np.argsort(distances, kind="stable")[:NEIGHBOURS]]:
            rows = np.pad(np.arange(len(train)), (0, count), mode="reflect")[start : start + count]
            yield shares * train[rows] + (1 - shares) * values[span]

    def _fewest_sensors(self, state: Nudge, wanted: np.ndarray, concerned: np.ndarray) -> Nudge | None:
        """Give more and more sensors their `wanted` values, starting with the one that lowers the scores most."""
        limits, sensors = self.plant.limits, np.flatnonzero(~self.plant.limits.immutable)
        probes = np.argsort(-state.excess * concerned, kind="stable")[
            : np.clip(np.count_nonzero(state.excess * concerned), 1, PROBES)
        ]
        ticks = self.trial.stretch.ticks
        before = self.watch.slide(state.values, ticks, probes)
        reliefs, sizes = (
            np.zeros(len(limits.costs)),
            np.abs(wanted - state.values).sum(axis=0) / self.plant.normal.scale,
        )
        for j in sensors:
            moved = np.where(np.arange(len(reliefs)) == j, wanted, state.values)
            if any(j == law.effect or j in law.causes for law in self.rules.laws.mechanisms):
                moved = self.rules.apply(state.values, moved)[0]
            reliefs[j] = np.sum(before - self.watch.slide(moved, ticks, probes))
        order = sorted(
            sensors.tolist(), key=lambda j: (j not in state.sensors, -reliefs[j] / limits.costs[j], -sizes[j])
        )
        order, attempts = order[: limits.max_changes], []
        for count in _counts(len(order)):
            if attempt := self._attempt(state, wanted, np.isin(np.arange(len(reliefs)), order[:count])):
                if not attempt.excess[concerned].any():
                    return attempt
                attempts.append(attempt)
        return min(attempts, key=lambda attempt: attempt.excess.sum(), default=None)

    def _fewest_cells(self, state: Nudge, enough: Nudge, wanted: np.ndarray, concerned: np.ndarray) -> Nudge:
        """Of the sensors that were `enough`, move only the cells furthest from `wanted`, and no more than needed."""
        distances = np.abs(wanted - state.values) / self.plant.dynamics.noise[-1] / self.plant.dynamics.scale
        distances *= np.isin(np.arange(wanted.shape[1]), list(enough.sensors))
        furthest_first = np.sort(distances[distances > 0])[::-1]
        choices = (distances >= furthest_first[count - 1] for count in _counts(len(furthest_first)))
        for chosen in choices:
            if (whole := self._attempt(state, wanted, chosen)) and not whole.excess[concerned].any():
                parts = (
                    self._attempt(state, state.values + share * (wanted - state.values), chosen) for share in SHARES
                )
                return next((part for part in parts if part and not part.excess[concerned].any()), whole)
        return enough

    def _attempt(self, state: Nudge, wanted: np.ndarray, chosen: np.ndarray) -> Nudge | None:
        values, is_lawful = self.rules.apply(state.values, np.where(chosen, wanted, state.values))
        moved = np.flatnonzero((chosen & (values != state.values)).any(axis=0))
        return Nudge(values, self.trial.excess(values), state.sensors | set(moved.tolist())) if is_lawful else None


def _counts(most: int) -> list[int]:
    """1, 2, 4, ... and last `most`."""
    return sorted({min(2**power, most) for power in range(most.bit_length() + 1)} - {0})
