"""Laws between columns of which some are times of day."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from iarc_plugin.laws.numeric import NumericLaw
from iarc_plugin.tables.clocks import Clocks


@dataclass(eq=False, kw_only=True)
class ClockLaw(NumericLaw):
    """A law that was fitted in minutes, for rows in which the times are as they were written."""

    clocks: Clocks

    @property
    def in_minutes(self) -> NumericLaw:
        return NumericLaw(**{name: value for name, value in vars(self).items() if name != "clocks"})

    def expect(self, values: np.ndarray) -> np.ndarray:
        return self.clocks.wound(super().expect(self.clocks.unwound(values)), self.effect)

    def breach(self, effect: np.ndarray, expected: np.ndarray) -> np.ndarray:
        return super().breach(*self._unwound(effect, expected))

    def mend(self, effect: np.ndarray, expected: np.ndarray) -> np.ndarray:
        minutes, due = self._unwound(effect, expected)
        mended = super().mend(minutes, due)
        return np.where(mended == minutes, effect, self.clocks.wound(mended, self.effect))

    def surprise(self, effect: np.ndarray, expected: np.ndarray) -> np.ndarray:
        return super().surprise(*self._unwound(effect, expected))

    def _unwound(self, effect: np.ndarray, expected: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Both in minutes. A time is taken on the day that puts it nearest to the expected one."""
        if self.effect not in self.clocks.features:
            return effect, expected
        due = self.clocks.minutes(expected, near=np.array(np.nan))
        return self.clocks.minutes(effect, near=due), due
