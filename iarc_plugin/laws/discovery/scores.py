"""How well some columns account for another."""

from __future__ import annotations

from math import gamma, log

import numpy as np
from scipy.linalg.lapack import dposv

from iarc_plugin.laws.categorical import cuts_along
from iarc_plugin.laws.discovery.selection import standardised

BENDS = (0.08, 0.3, 0.5, 0.7, 0.92)
LEAST_COUNT = 5
LEAST_GAIN = 0.02  # nats a row that a cause must add: a partial correlation of 0.2
LEAST_CATEGORY_GAIN = 0.01
TIGHT = 0.02  # of the effect's variance
# Noise may have long tails, normal ones or short ones: the density is proportional to exp(-|noise| ** power).
_CONSTANTS = {power: log(2 * gamma(1 + 1 / power)) + (1 + log(power)) / power for power in (1, 2, 4, 8)}


def basis(column: np.ndarray, categorical: bool, most_levels: int) -> np.ndarray:
    """Columns that span the functions of a feature: a line and its bends, or a flag for each common category."""
    present = column[~np.isnan(column)]
    if categorical:
        counts = np.bincount(present.astype(int), minlength=1)
        common = np.argsort(-counts, kind="stable")[:most_levels]
        common = common[counts[common] >= LEAST_COUNT]
        flags = np.where(np.isnan(column), np.nan, column == common[:, None]).T
        return flags[:, 1:] if counts[common].sum() == len(present) else flags
    if len(present) < LEAST_COUNT:
        return np.empty((len(column), 0))
    low, high, *bends = np.quantile(present, (0.01, 0.99, *BENDS), method="lower")
    column = np.clip(column, 2 * low - high, 2 * high - low) if high > low else column
    knots = [knot for knot in np.unique(bends) if present.min() < knot < present.max()]
    # Each bend rises towards the nearer end, so that it can show a tail's effect on its own.
    outwards = [np.maximum((column - knot) * (1 if knot >= bends[len(bends) // 2] else -1), 0) for knot in knots]
    return np.array([column, *outwards]).T


def steps(cause: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """A basis for a number's effect on a category: the line, and a step wherever the mix of categories changes."""
    both = ~np.isnan(cause + labels)
    cuts = cuts_along(cause[both], labels[both].astype(int)) if both.any() else np.empty(0)
    return np.vstack([cause, np.sign(cause - cuts[:, None])]).T


class Score:
    """The penalised log-loss of one effect, for any subset of its candidate causes.

    Curves and noise that is not normal fit better one way round than the other, which is what directs an edge.
    """

    product: tuple[Score, float] | None = None  # the score of the logarithms, and what it takes to compare with it

    def __init__(
        self, effect: np.ndarray, categorical: bool, causes: dict[int, np.ndarray], straight: set[int]
    ) -> None:
        present = ~np.isnan(effect[:, 0])
        self.rows, self.categorical = int(present.sum()), categorical
        effect = effect[present] if categorical else standardised(effect[present, :1])
        if categorical:
            effect = np.c_[effect, 1 - effect.sum(axis=1)]
            self.own = effect.argmax(axis=1) * self.rows + np.arange(self.rows)
        self.means, self.effect = effect.mean(axis=0), np.ascontiguousarray(effect.T)
        design = np.vstack([np.empty((0, len(present))), *(block.T for block in causes.values())])
        self.design = standardised((design if present.all() else design.compress(present, axis=1)).T).T
        self.gram, self.moments = self.design @ self.design.T + 1e-9 * np.eye(len(self.design)), self.design @ effect
        ends = np.cumsum([block.shape[1] for block in causes.values()])
        self.curved = {j: list(range(end - causes[j].shape[1], end)) for j, end in zip(causes, ends, strict=True)}
        self.straight = {j: columns[:1] if j in straight else columns for j, columns in self.curved.items()}
        self.per_weight = 0.5 * log(self.rows) * max(len(self.effect) - 1, 1) ** 0.5
        self.per_cause = max(self.rows * (LEAST_CATEGORY_GAIN if categorical else LEAST_GAIN), log(self.rows))
        self._losses: dict[frozenset[int], float] = {}

    def __call__(self, causes: frozenset[int]) -> float:
        if causes not in self._losses:
            self.best_of([causes])
        return self._losses[causes]

    def best_of(self, subsets: list[frozenset[int]]) -> frozenset[int]:
        """The subset with the least loss. All are predicted in one product, which reads the design only once."""
        if fits := {causes: self._fit(causes) for causes in subsets if causes not in self._losses}:
            used = sorted({column for columns, _ in fits.values() for column in columns})
            weights = np.zeros((len(self.design), len(fits), len(self.effect)))
            for k, (columns, own) in enumerate(fits.values()):
                weights[columns, k] = own
            predictions = np.tensordot(weights[used], self.design[used], (0, 0))
            for (causes, (columns, _)), predicted in zip(fits.items(), predictions, strict=True):
                loss = self._log_loss(predicted) if self.categorical else _entropy(self.effect[0] - predicted[0])
                self._losses[causes] = self.rows * loss + self.per_weight * len(columns) + self.per_cause * len(causes)
                if self.product and self.product[0].is_tight(causes):
                    self._losses[causes] = min(self._losses[causes], self.product[0](causes) + self.product[1])
        return min(subsets, key=self._losses.__getitem__)

    def offer_product(self, logarithms: Score, jacobian: float) -> None:
        """Let the causes multiply too, if all of them together then fit tightly, and clearly better."""
        causes, offset = frozenset(self.curved), self.rows * jacobian
        if logarithms.is_tight(causes) and logarithms(causes) + offset < self(causes) - self.per_cause:
            self.product, self._losses = (logarithms, offset), {}

    def is_tight(self, causes: frozenset[int]) -> bool:
        """Whether the causes leave next to nothing unexplained."""
        columns, weights = self._fit(causes)
        return bool(1 - (weights * self.moments[columns]).sum() < TIGHT)

    def signs(self, causes: frozenset[int]) -> dict[int, int]:
        """The sign of each cause that acts on a number along a straight line, and 0 for the others."""
        if self.product and self(causes) == self.product[0](causes) + self.product[1]:
            return dict.fromkeys(sorted(causes), 0)
        columns, weights = self._fit(causes)
        signs = dict(zip(columns, np.sign(weights[:, 0]).astype(int).tolist(), strict=True))
        lines = [j for j in causes if not self.categorical and len(signs.keys() & self.curved[j]) == 1]
        return {j: signs[self.curved[j][0]] if j in lines else 0 for j in sorted(causes)}

    def _fit(self, causes: frozenset[int]) -> tuple[list[int], np.ndarray]:
        fits = []
        may_be_straight = not self.categorical and any(self.straight[j] != self.curved[j] for j in causes)
        for blocks in (self.straight, self.curved) if may_be_straight else (self.curved,):
            columns = [column for j in sorted(causes) for column in blocks[j]]
            places = np.array(columns, dtype=int)
            gram, moments = self.gram.take(places, 0).take(places, 1), self.moments[places]
            weights = dposv(gram, moments)[1] if columns else moments
            left = max(1 - (weights * moments).sum(), 1e-8)
            fits.append((0.5 * self.rows * log(left) + self.per_weight * len(columns), columns, weights))
        return min(fits, key=lambda fit: fit[0])[1:]

    def _log_loss(self, predicted: np.ndarray) -> float:
        predicted += self.means[:, None]
        chances = np.maximum(predicted, 0.02 * self.means[:, None] + 1e-9, out=predicted)
        return -np.log(chances.ravel()[self.own] / chances.sum(axis=0)).mean()


def _entropy(noise: np.ndarray) -> float:
    squares = noise * noise
    fourths = squares * squares
    sums = {1: np.abs(noise).sum(), 2: squares.sum(), 4: squares @ squares, 8: fourths @ fourths}
    floor = 1e-4 / len(noise) ** 0.5
    return min(_CONSTANTS[power] + log(total / len(noise) + floor**power) / power for power, total in sums.items())
