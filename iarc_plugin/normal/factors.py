"""The causal laws as factors of the density: they are sharper than the mixture, and know which cell follows which."""

from __future__ import annotations

import numpy as np

from iarc_plugin.laws import Law, Laws, breach_in
from iarc_plugin.laws.propagation import Link
from iarc_plugin.tables import Normal

UNUSUAL = 3.0  # standard deviations
BROKEN_FORMULA = 15.0  # nats against a row that breaks a formula or a lookup, however slightly
BROKEN_LIMIT = 3.0  # and against one with a category that a stated law rules out
TAIL = 3.0  # A broken numeric law counts like the tail of a Student distribution with this weight.
LINE_DRIFT, CURVE_DRIFT = 0.1, 3.0  # how fast its error grows for each deviation that its causes are out of range
PROBE_ROWS = 200
WHOLE_FROM = 10  # A column with this standard deviation loses little by rounding to whole numbers.
NO_ROOM = 0.02  # standard deviations of an effect


class LawFactors:
    """The laws that are firm enough to count against a row: those stated, and those learned that fit tightly.

    `with_loose` adds the loose ones. They show no cell to be wrong, but they do tell which cell follows which.
    """

    def __init__(self, laws: Laws, normal: Normal, with_loose: bool = False) -> None:
        self.normal = normal
        self.laws = [law for law in laws.mechanisms if with_loose or not (law.learned and law.loose)]
        self.effects = [law.effect for law in self.laws]
        self.is_formula = np.array([law.exact for law in self.laws], dtype=bool)
        self.is_deterministic = self.is_formula | np.array(
            [getattr(law, "deviation", 1) == 0 for law in self.laws], bool
        )
        self.leading = [law for law in self.laws if not law.categorical]  # whose effects follow their causes
        width, sample = len(normal.scale), normal.filled(normal.values[:: 1 + len(normal.values) // PROBE_ROWS])
        self.members = np.zeros((len(self.laws), width), dtype=bool)
        for members, law in zip(self.members, self.laws, strict=True):
            members[[law.effect, *law.causes]] = True
        self.followers = np.zeros((width, width), dtype=bool)  # [cause, effect], over any number of laws
        for law in reversed(self.leading):
            self.followers[law.causes, law.effect] = True
            self.followers[law.causes] |= self.followers[law.effect]
        is_pattern = np.isin(np.arange(width), [law.effect for law in self.leading if law.learned and not law.exact])
        self.leads_by_pattern = self.followers @ is_pattern
        self._curved = {law.effect for law in self.leading if not (law.exact or _is_straight(law, sample, normal))}
        self._flat = np.where(
            self.is_deterministic, BROKEN_FORMULA, [BROKEN_LIMIT * law.categorical for law in self.laws]
        )
        self._tails = np.array([TAIL * (not law.categorical) for law in self.laws])

    def surprises(self, rows: np.ndarray) -> np.ndarray:
        """(row, law): how unusual each effect is given its causes, in standard deviations."""
        surprises = np.zeros((len(rows), len(self.laws)))
        for surprise, law in zip(surprises.T, self.laws, strict=True):
            effect, expected = rows[:, law.effect], law.expect(rows)
            surprise[:] = law.surprise(effect, expected) / self._extrapolation(law, rows)
            if law.exact and self.normal.scale[law.effect] > WHOLE_FROM:  # Somebody may have rounded the result.
                surprise[effect == np.round(expected)] = 0
        return np.fmax(surprises, 0.0)

    def penalties(self, rows: np.ndarray, lost: np.ndarray | None = None) -> np.ndarray:
        """(row, law): the nats that each law holds against each row. A `lost` cell sets its laws aside."""
        excess = np.maximum(self.surprises(rows) - UNUSUAL, 0.0)
        if lost is not None:  # Any law but a formula is silent on a gap anyway.
            excess[:, self.is_formula] *= ~(lost @ self.members[self.is_formula].T)
        return self._flat * (excess > 0) + self._tails * np.log1p(excess**2 / UNUSUAL)

    def contradicted(self, rows: np.ndarray) -> np.ndarray:
        """Which cells take part in a formula or a lookup that their row breaks."""
        return ((self.surprises(rows) > UNUSUAL) & self.is_deterministic) @ self.members

    def obeying(self, rows: np.ndarray) -> np.ndarray:
        """Which cells are effects that keep a stated law or a formula, however far out they are."""
        obeying = np.zeros(rows.shape, dtype=bool)
        for law in (law for law in self.leading if law.exact or not law.learned):
            obeying[:, law.effect] = breach_in(law, rows) == 0
        return obeying

    def pinned(self, rows: np.ndarray) -> np.ndarray:
        """Which cells keep a law that leaves them no room, and so cannot be unusual given the rest of their row."""
        pinned = np.zeros(rows.shape, dtype=bool)
        for law, members in zip(self.laws, self.members, strict=True):
            if not law.categorical:
                expected = law.expect(rows)
                is_tight = law.breach(expected + NO_ROOM * self.normal.scale[law.effect], expected) > 0
                pinned |= (is_tight & (law.breach(rows[:, law.effect], expected) == 0))[:, None] & members
        return pinned

    def followed_back(self, written: np.ndarray, mended: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`mended`, with each effect moved along with its causes; and the log of how much that shrank their noise.

        A formula's effect follows only if it was right. Any other keeps its residual, which may be a second fault.
        """
        rows, fixed, log_jacobian = mended.copy(), np.nan_to_num(mended - written) != 0, np.zeros(len(mended))
        for law in self.leading:
            link, expected = Link.of(law, written), law.expect(rows)
            if law.exact:
                shift = link.shift(expected)
            else:
                before, inflation = law.expect(written), self._extrapolation(law, written)
                moves = np.isfinite(expected - before - link.effect) & (expected != before)
                inflation = np.where(moves, np.clip(law.surprise(link.effect, before), 1, inflation), 1)
                shift = np.where(moves, expected + (link.effect - before) / inflation - link.effect, 0.0)
                log_jacobian += np.log(inflation)
            rows[:, law.effect] += np.where(fixed[:, law.effect], 0.0, shift)
        return rows, log_jacobian

    def _extrapolation(self, law: Law, rows: np.ndarray) -> np.ndarray | float:
        """How many times its usual error a law may be off. Far beyond its causes' range a curve is a wild guess."""
        if law.exact or law.categorical:
            return 1.0
        causes, normal = rows[:, law.causes], self.normal
        outside = np.fmax(np.fmax(normal.low[law.causes] - causes, causes - normal.high[law.causes]), 0.0)
        beyond = (outside / normal.scale[law.causes]).sum(axis=1)
        return 1 + (CURVE_DRIFT * beyond + beyond**3 if law.effect in self._curved else LINE_DRIFT * beyond)


def _is_straight(law: Law, rows: np.ndarray, normal: Normal) -> bool:
    """Whether the law, halfway between two rows with the same categories, is halfway between their predictions."""
    others = np.where(normal.table.categorical, rows, rows[::-1])
    bend = law.expect((rows + others) / 2) - (law.expect(rows) + law.expect(others)) / 2
    return not (np.abs(bend) > 1e-6 * normal.scale[law.effect]).any()
