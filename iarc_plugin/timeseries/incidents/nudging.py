"""Ending an alarm that no fault explains: move few cells to ordinary values, as judged by the detector alone."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from iarc_plugin.tables import spans
from iarc_plugin.timeseries.incidents.detector import Given
from iarc_plugin.timeseries.incidents.evidence import Evidence
from iarc_plugin.timeseries.incidents.plant import Plant
from iarc_plugin.timeseries.incidents.rules import Rules
from iarc_plugin.timeseries.incidents.trial import Trial

ROUNDS = 4  # A round that leaves an alarm, as at its own seams, is followed by a wider one.
PROBES = 4  # The worst windows, on which the sensors are ranked.
NEIGHBOURS = 2
MOST_CELLS, CANDIDATES = 12, 96  # The cells that are moved one by one, and those among which each is chosen.
SHARES = (0.1, 0.25, 0.5)  # Of the way to a stand-in, for an alarm that a slight change ends.


class Nudge(NamedTuple):
    """A lawful stretch, how far its windows still exceed their limits, and the sensors that were moved on purpose."""

    values: np.ndarray
    excess: np.ndarray
    sensors: set[int]


class Nudger:
    """Looks for a small change that passes the `trial`. Moving the sensors that were `acted_on` already comes first."""

    def __init__(self, plant: Plant, rules: Rules, trial: Trial, watch: Given, acted_on: set[int]) -> None:
        self.plant, self.rules, self.trial, self.watch = plant, rules, trial, watch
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
        """A few cells, or else the first stand-in, that end the alarm over this span; or else what comes nearest."""
        concerned = self.watch.touching(spans.mask(span, len(state.values)))
        if slight := self._cell_by_cell(state, concerned):
            return slight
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

    def _cell_by_cell(self, state: Nudge, concerned: np.ndarray) -> Nudge | None:
        """Move one cell of the worst window at a time. This ends most false alarms with the least harm."""
        for cells_left in range(MOST_CELLS, 0, -1):
            wanted = self._best_cell_moved(state, int((state.excess * concerned).argmax()))
            attempt = self._attempt(state, wanted, wanted != state.values)
            before, after = (nudge.excess[concerned].sum() for nudge in (state, attempt or state))
            if not attempt or (before - after) * cells_left < before:  # At this rate, the cells would not be enough.
                break
            if not attempt.excess[concerned].any():
                return self._least_share(state, attempt, wanted, wanted != state.values, concerned)
            state = attempt
        return None

    def _best_cell_moved(self, state: Nudge, window: int) -> np.ndarray:
        """Of the window's least likely cells, give the one that lowers its score most its likeliest value."""
        values, rows = state.values, self.watch.steps_of(slice(window, window + 1))
        evidence, inside = self._evidence(values, rows)
        errors, surprises = (part[evidence.places][inside] for part in evidence.lone_errors())
        may_move = (self.rules.low < self.rules.high)[rows] & self._may_change(state)
        cells = np.argsort(-surprises * may_move, axis=None, kind="stable")[: min(CANDIDATES, max(may_move.sum(), 1))]
        steps, sensors = np.unravel_index(cells, errors.shape)
        copies = np.tile(values[rows], (len(cells), 1, 1))
        copies[np.arange(len(cells)), steps, sensors] -= errors[steps, sensors] * self.plant.dynamics.scale[sensors]
        scores = self.watch.scores(copies)
        reliefs = self.trial.limits[window] + state.excess[window] - scores
        # A sensor that has changed already comes first, if it is enough.
        is_enough = (reliefs >= state.excess[window]) & np.isin(sensors, list(state.sensors))
        wanted = values.copy()
        wanted[rows] = copies[np.lexsort([reliefs / self.plant.limits.costs[sensors], is_enough])[-1]]
        return wanted

    def _may_change(self, state: Nudge) -> np.ndarray:
        """Which sensors may change, given those that have."""
        has_changed = np.isin(np.arange(len(self.plant.features)), list(state.sensors))
        return has_changed | (len(state.sensors) < self.plant.limits.max_changes)

    def _evidence(self, values: np.ndarray, span: slice) -> tuple[Evidence, slice]:
        """The evidence on a span and the steps around it, and the span's rows among those."""
        dynamics = self.plant.dynamics
        around = spans.widened(span, dynamics.order, dynamics.order, len(values))
        return Evidence(dynamics, values[around], self.trial.stretch.context[around]), spans.shifted(
            span, -around.start
        )

    def _stand_ins(self, values: np.ndarray, span: slice) -> Iterator[np.ndarray]:
        """Ordinary values for the span, from the most like the readings to the least."""
        dynamics = self.plant.dynamics
        # What each sensor should have read, given the others.
        evidence, inside = self._evidence(values, span)
        cells = spans.mask(evidence.on_grid(inside), evidence.steps)
        errors = [evidence.likeliest_errors(evidence.route(j), cells)[0] for j in range(values.shape[1])]
        yield values[span] - np.transpose(errors)[evidence.places][inside] * dynamics.scale
        # A smooth return to the usual level.
        settled = values.copy()
        settled[span] = self.trial.stretch.context.usual[span]
        evidence, _ = self._evidence(settled, span)
        evidence.refill(np.tile(cells[:, None], values.shape[1]))
        yield evidence.values[inside]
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
        context = self.trial.stretch.context
        before = self.watch.slide(state.values, context, probes)
        reliefs, sizes = (
            np.zeros(len(limits.costs)),
            np.abs(wanted - state.values).sum(axis=0) / self.plant.normal.scale,
        )
        for j in sensors:
            moved = np.where(np.arange(len(reliefs)) == j, wanted, state.values)
            if any(j == law.effect or j in law.causes for law in self.rules.laws.mechanisms):
                moved = self.rules.apply(state.values, moved)[0]
            reliefs[j] = np.sum(before - self.watch.slide(moved, context, probes))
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
                return self._least_share(state, whole, wanted, chosen, concerned)
        return enough

    def _least_share(
        self, state: Nudge, whole: Nudge, wanted: np.ndarray, chosen: np.ndarray, concerned: np.ndarray
    ) -> Nudge:
        """Move the `chosen` cells only a part of the way, if that does as well as the `whole`."""
        parts = (self._attempt(state, state.values + share * (wanted - state.values), chosen) for share in SHARES)
        return next((part for part in parts if part and not part.excess[concerned].any()), whole)

    def _attempt(self, state: Nudge, wanted: np.ndarray, chosen: np.ndarray) -> Nudge | None:
        values, is_lawful = self.rules.apply(state.values, np.where(chosen, wanted, state.values))
        moved = np.flatnonzero((chosen & (values != state.values)).any(axis=0))
        return Nudge(values, self.trial.excess(values), state.sensors | set(moved.tolist())) if is_lawful else None


def _counts(most: int) -> list[int]:
    """1, 2, 4, ... and last `most`."""
    return sorted({min(2**power, most) for power in range(most.bit_length() + 1)} - {0})
