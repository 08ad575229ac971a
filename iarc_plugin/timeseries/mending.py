"""The discrete half of a window's repair: from ranked cells to few changes that are lawful and accepted."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from iarc_plugin.causal import Laws
from iarc_plugin.query import ACTION, CONSEQUENCE, REPAIR
from iarc_plugin.tables import Grid, Normal

SIZES = 16  # How many counts of top-ranked cells are tried at once.
MOST_BLOCKS = 128
CELL_COST = 0.5  # On top of the change itself, in standard deviations.
CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Proposal:
    """Normal values for every cell of a window, and the order in which to use them: highest `rank` first."""

    stand_in: np.ndarray
    rank: np.ndarray


class Mender:
    """Repairs one window. A candidate is a choice of cells that take a stand-in's values; the laws do the rest."""

    def __init__(
        self,
        window: np.ndarray,
        score: Callable[[np.ndarray], np.ndarray],
        aim: float,
        laws: Laws,
        normal: Normal,
        grid: Grid,
        free: np.ndarray,
    ) -> None:
        self.window, self.score, self.aim = window, score, aim
        self.laws, self.normal, self.grid, self.free = laws, normal, grid, free
        self.low, self.high = grid.inside(normal.low, normal.high)
        self.expected = [law.expect(window) for law in laws.mechanisms]
        self.broken = [
            law.breach(window[:, law.effect], expected) > 0
            for law, expected in zip(laws.mechanisms, self.expected, strict=True)
        ]

    def repair(self, proposals: list[Proposal]) -> tuple[np.ndarray, np.ndarray] | None:
        """The cheapest repaired window found, and the kind of each cell's change."""
        starts = [self._shortest_prefix(proposal) for proposal in proposals]
        cost, chosen, stand_in = min(starts, key=lambda start: start[0])
        if cost == np.inf:
            return None
        span = len(self.window)
        while span and len(blocks := self._blocks(chosen, span)) <= max(MOST_BLOCKS, len(self.free)):
            chosen, span = self._pruned(chosen, stand_in, blocks), span // 2
        chosen = self._pruned(chosen, stand_in, self._blocks(chosen, len(self.window)))
        repaired = self._decoded(chosen[None], stand_in)[0][0]
        kinds = np.where(chosen, ACTION, CONSEQUENCE)
        for law, broken in zip(self.laws.mechanisms, self.broken, strict=True):
            kinds[:, law.effect] = np.where(broken, REPAIR, CONSEQUENCE if law.exact else kinds[:, law.effect])
        return repaired, kinds * (repaired != self.window)

    def _shortest_prefix(self, proposal: Proposal) -> tuple[float, np.ndarray, np.ndarray]:
        stand_in = np.where(self.free, self.grid.snap(np.clip(proposal.stand_in, self.low, self.high)), self.window)
        rank = proposal.rank.copy()
        # An effect that cannot lawfully move alone brings its causes along.
        for law, expected in zip(self.laws.mechanisms[::-1], self.expected[::-1], strict=True):
            tied = law.breach(stand_in[:, law.effect], expected) > 0
            rank[:, law.causes] = np.maximum(rank[:, law.causes], np.where(tied, rank[:, law.effect], -np.inf)[:, None])
        cuts = np.sort(rank, axis=None)[-_counts(rank.size)]
        choices = (rank >= np.append(np.inf, cuts)[:, None, None]) & (stand_in != self.window)
        costs = self._costs(choices, stand_in)
        return costs.min(), choices[costs.argmin()], stand_in

    def _blocks(self, chosen: np.ndarray, span: int) -> list[tuple[slice, int]]:
        """The stretches of `span` steps of one feature that hold a chosen cell."""
        steps, features = np.nonzero(chosen)
        starts = sorted(set(zip((steps - steps % span).tolist(), features.tolist(), strict=True)))
        return [(slice(start, start + span), feature) for start, feature in starts]

    def _pruned(self, chosen: np.ndarray, stand_in: np.ndarray, blocks: list[tuple[slice, int]]) -> np.ndarray:
        """Put back as many blocks as can be spared, starting with those that the detector misses least."""
        if not blocks:
            return chosen
        without = np.repeat(chosen[None], len(blocks), axis=0)
        for choice, block in zip(without, blocks, strict=True):
            choice[block] = False
        costs, scores = self._judged(without, stand_in)
        spare = np.argsort(np.where(costs < np.inf, scores, np.inf), kind="stable")[: np.count_nonzero(costs < np.inf)]
        if not len(spare):
            return chosen
        choices = np.concatenate([np.logical_and.accumulate(without[spare])[::-1], chosen[None]])
        return choices[self._costs(choices, stand_in).argmin()]

    def _costs(self, choices: np.ndarray, stand_in: np.ndarray) -> np.ndarray:
        return self._judged(choices, stand_in)[0]

    def _judged(self, choices: np.ndarray, stand_in: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each choice's cost, which is infinite unless it is lawful and accepted, and its score."""
        costs, scores = [], []
        for part in np.array_split(choices, min(len(choices), 1 + choices.size // CELLS_AT_ONCE)):
            windows, lawful = self._decoded(part, stand_in)
            change = np.abs(windows - self.window) / self.normal.scale
            scores.append(self.score(windows))
            cost = (change + CELL_COST * (change > 0)).sum(axis=(1, 2))
            costs.append(np.where(lawful & (scores[-1] <= self.aim), cost, np.inf))
        return np.concatenate(costs), np.concatenate(scores)

    def _decoded(self, choices: np.ndarray, stand_in: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The windows that the choices lead to, causes before effects, and whether each obeys every law."""
        windows = np.where(choices, stand_in, self.window)
        lawful = np.ones(choices.shape[:2], dtype=bool)
        for law, before, broken in zip(self.laws.mechanisms, self.expected, self.broken, strict=True):
            j, expected = law.effect, law.expect(windows)
            effect = windows[..., j]
            binds = self._touched(windows, [j, *law.causes]) if law.learned and not law.exact else True
            moves = (law.breach(effect, expected) > 0) & binds & self.free[j]
            if not law.categorical:  # An effect that was ordinary follows its causes, and keeps its own residual.
                with np.errstate(invalid="ignore"):
                    effect = np.where(broken, effect, expected + (self.window[:, j] - before))
            mended = self.grid.snap(np.clip(law.mend(effect, expected), self.low[j], self.high[j]), j)
            windows[..., j] = np.where(moves & np.isfinite(mended), mended, windows[..., j])
            lawful &= ~((law.breach(windows[..., j], expected) > 0) & binds)
        for ordering in self.laws.orderings:
            lawful &= ~((ordering.breach(windows) > 0) & self._touched(windows, ordering.features))
        return windows, np.asarray(lawful.all(axis=1))

    def _touched(self, windows: np.ndarray, features: list[int]) -> np.ndarray:
        """The steps at which a learned pattern binds. Sensors drift, so a breach elsewhere is left alone."""
        return (windows[..., features] != self.window[:, features]).any(axis=-1)


def _counts(most: int) -> np.ndarray:
    return np.unique(np.geomspace(1, most, SIZES).round().astype(int))
