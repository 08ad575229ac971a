"""What a repair must respect, the detector aside: laws, constraints, and each sensor's range and precision."""

from __future__ import annotations

import numpy as np

from iarc_plugin.laws import Laws
from iarc_plugin.laws.propagation import Link, propagate
from iarc_plugin.tables import Grid, Limits
from iarc_plugin.timeseries.incidents.plant import Plant
from iarc_plugin.timeseries.incidents.stretch import Stretch


class Rules:
    """The rules for one stretch. They bind at each step that a repair changes, and in a lone window at every step.

    `unlimited` leaves the constraints out, which say what may be done about a fault, not whether there is one.
    """

    def __init__(self, plant: Plant, laws: Laws, grid: Grid, stretch: Stretch, unlimited: bool = False) -> None:
        self.laws, self.grid, self.limits = laws, grid, Limits(plant.normal.table) if unlimited else plant.limits
        self.values, self.everywhere = stretch.values, stretch.is_window
        values, limits, normal = stretch.values, self.limits, plant.normal
        self.kinds = plant.baseline.kinds
        low, high = plant.bounds(grid, limits, values[: stretch.past])
        if not stretch.is_window:  # A repair must be able to join up with the readings after it, wherever those lie.
            low, high = (
                np.minimum(low, np.maximum(values, limits.low)),
                np.maximum(high, np.minimum(values, limits.high)),
            )
        self.exempt = (
            normal.impossible(values) | stretch.context.missing | (values < limits.low) | (values > limits.high)
        )
        low = np.where(limits.rising & ~self.exempt, np.maximum(low, values), low)
        high = np.where(limits.falling & ~self.exempt, np.minimum(high, values), high)
        held = np.ones(values.shape, dtype=bool)
        held[stretch.movable] = limits.immutable | (low > high)[stretch.movable]
        self.low, self.high = np.where(held, values, low), np.where(held, values, high)

    def apply(self, origin: np.ndarray, wanted: np.ndarray, keep_pushes: bool = False) -> tuple[np.ndarray, bool]:
        """The nearest that the rules allow to `wanted`, and whether it keeps them all.

        Effects follow their causes from where they are in `origin`. With `keep_pushes`, what is wanted of an effect
        comes on top of that.
        """
        origin, values = self._fitted(origin), self._fitted(wanted)
        binds = (values != self.values).any(axis=1) | self.everywhere
        out_of_range = binds[:, None] & ((values < self.limits.low) | (values > self.limits.high))
        values = np.where(out_of_range, np.clip(values, self.low, self.high), values)
        is_lawful = True
        for law in self.laws.mechanisms:
            touched = (values != self.values)[:, [law.effect, *law.causes]].any(axis=1)
            steps = np.flatnonzero(touched | (self.everywhere and (law.exact or not law.learned)))
            if len(steps):
                rows, pushes = values[steps], (wanted - origin)[steps] if keep_pushes else None
                links = [Link.of(law, origin[steps])]
                breaches = propagate(links, rows, self.low[steps], self.high[steps], self.grid, pushes).breaches
                values[steps], is_lawful = rows, is_lawful and not breaches[0].any()
        return values, is_lawful and not self.broken_constraint(values, binds)

    def broken_constraint(self, values: np.ndarray, steps: np.ndarray) -> str:
        """The name of the first constraint or ordering that these steps break; empty if there is none."""
        breaches = list(self.limits.breaches(self.values[steps], values[steps], self.exempt[steps]))
        breaches += [
            (repr(ordering.expression.text), ordering.breach(values[steps])) for ordering in self.laws.orderings
        ]
        return next((name for name, breach in breaches if np.any(breach)), "")

    def _fitted(self, wanted: np.ndarray) -> np.ndarray:
        return np.where(
            wanted == self.values, self.values, np.clip(self.grid.snap(self.kinds.on_dial(wanted)), self.low, self.high)
        )
