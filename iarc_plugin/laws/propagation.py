"""Effects follow their causes, and keep their own residual.

Arrays have any leading shape and the features last, so the same code serves a table's rows and a window's steps.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from iarc_plugin.laws.laws import Law
from iarc_plugin.tables.grid import Grid, clipped


@dataclass(frozen=True)
class Link:
    """A law, and how the unchanged rows stand to it."""

    law: Law
    effect: np.ndarray  # the effect's value in those rows
    expected: np.ndarray  # the prediction that it is in keeping with; NaN where it does not follow its causes
    broken: np.ndarray  # where it breaks the law

    @classmethod
    def of(cls, law: Law, origin: np.ndarray, before: np.ndarray | None = None) -> Link:
        """The link at the rows `origin`. If these are repaired rows, `before` holds them as they came."""
        effect, expected = origin[..., law.effect], law.expect(origin)
        broken = law.breach(effect, expected) > 0
        if law.categorical or law.loose:  # Such an effect stays where it is until the law is broken.
            baseline = np.full(effect.shape, np.nan)
        else:
            baseline = np.where(broken | np.isnan(effect), np.nan, expected)
        if before is not None and broken.any() and not law.categorical:
            # An effect that had followed a faulty cause is not broken itself, and follows it back.
            was, then = before[..., law.effect], law.expect(before)
            followed = broken & (law.breach(was, then) == 0) & np.isfinite(then)
            baseline, broken = np.where(followed & (not law.loose), then + (effect - was), baseline), broken & ~followed
        return cls(law, effect, baseline, broken)

    def shift(self, expected: np.ndarray) -> np.ndarray:
        """How far the effect moves when its law comes to predict `expected`."""
        if self.law.categorical:
            return np.zeros(expected.shape[:-1])
        shift = expected - self.expected
        return np.where(np.isfinite(shift), shift, 0.0)


class Propagated(NamedTuple):
    """What the laws did to some rows."""

    shifts: np.ndarray  # like the values: how far each effect was moved by its causes
    breaches: list[np.ndarray]  # for each link, how far each row still is from keeping the law


def propagate(
    links: list[Link],
    values: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    grid: Grid,
    pushes: np.ndarray | None = None,
) -> Propagated:
    """Eq. 9 and 10: move each effect in `values`, in place, with its causes, and mend it if it breaks its law.

    `links` are in causal order. An effect that moves is rounded and kept from `low` to `high`; where both are the
    cell's own value, it stays. `pushes` are changes made on purpose, which an effect keeps on top of its shift.
    """
    shifts, breaches = np.zeros_like(values), []
    for link in links:
        law, j = link.law, link.law.effect
        least, most = low[..., j], high[..., j]
        expected, current = law.expect(values), values[..., j]
        shifts[..., j] = shift = link.shift(expected)
        followed = link.effect + shift
        if pushes is not None and not law.exact:
            followed = clipped(followed, least, most) + pushes[..., j]
        effect = law.mend(np.where(shift != 0, grid.snap(followed, j), current), expected)
        fitted = clipped(grid.snap(effect, j), least, most)
        values[..., j] = np.where((effect == current) | np.isnan(effect), current, fitted)
        breaches.append(law.breach(values[..., j], expected))
    return Propagated(shifts, breaches)
