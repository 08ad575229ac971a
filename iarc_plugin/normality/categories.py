"""Which categories occur together, and what they say of a row's numbers."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import networkx as nx
import numpy as np
from scipy import sparse

from iarc_plugin.normality.mixture import log_student

MOST_LEVELS = 400  # of a column that the model tells apart; the rarer ones are only counted
MOST_LINKED = 60  # columns among which links are sought
TRUSTS = 4.0 ** np.arange(-6, 8)  # how many rows' worth of belief in the overall shares a link may start from
UNSEEN_COUNT = 0.02  # rows that each level is taken to have beyond those that were seen
GAP = -2  # the place of a gap among the levels, and among the codes
MOST_HINTS, MOST_HINT_LEVELS = 8, 1_000
VAGUEST = 2.0  # times its usual variance; a hint that is less sure is left open
LEAST_EXPLAINED = 0.2  # A hint explains this share of some direction among the numbers.


@dataclass(frozen=True, eq=False)
class Categories:
    """A Chow-Liu tree: each column depends on the one other that tells most about it.

    Columns hold levels: the common categories, then one for all rare ones, one for a gap, and one for unseen ones.
    """

    levels: list[np.ndarray]  # for each column, the level of each code; the last two are a gap's and an unseen one's
    codes: list[np.ndarray]  # the code of each common level
    log_shares: list[np.ndarray]  # of each level
    links: list[tuple[int, int, np.ndarray]]  # two columns, and the log of how much likelier each pair of levels is

    @classmethod
    def fit(cls, normal: np.ndarray, every: np.ndarray, sizes: list[int]) -> Categories:
        """Shares come from `every` training row, since being rare is no fault; links from the `normal` rows."""
        levels, codes, log_shares = [], [], []
        for column, size in zip(every.T, sizes, strict=True):
            counts = np.bincount(column[column >= 0].astype(int), minlength=size)
            common = np.argsort(-counts, kind="stable")[: min(MOST_LEVELS, np.count_nonzero(counts))]
            rare, gap, unseen = len(common) + np.arange(3)
            level = np.r_[np.where(counts > 0, rare, unseen), gap, unseen]
            level[common] = np.arange(len(common))
            totals = np.bincount(level, np.r_[counts, np.isnan(column).sum(), (counts == 1).sum()]) + UNSEEN_COUNT
            levels.append(level)
            codes.append(common)
            log_shares.append(np.log(totals / totals.sum()))
        tree = cls(levels, codes, log_shares, [])
        rows, graph = tree.levels_of(normal), nx.Graph()
        for a, b in combinations(range(min(len(levels), MOST_LINKED)), 2):
            a, b = sorted((a, b), key=lambda column: -len(log_shares[column]))  # The finer column tells the coarser.
            if (gain := tree._link(rows, a, b)[0]) > 0:
                graph.add_edge(a, b, weight=gain)
        for a, b in nx.maximum_spanning_edges(graph, data=False):
            a, b = sorted((a, b), key=lambda column: -len(log_shares[column]))
            # A level that no normal row has tells nothing, but the other column may still rule it out.
            is_known = np.isin(np.arange(len(log_shares[a])), rows[:, a])[:, None]
            tree.links.append((a, b, np.where(is_known, tree._link(rows, a, b)[1], tree._link(rows, b, a)[1].T)))
        return tree

    def levels_of(self, codes: np.ndarray) -> np.ndarray:
        places = np.where(np.isnan(codes), GAP, codes).astype(int)
        for level, place in zip(self.levels, places.T, strict=True):
            place[:] = level[place]
        return places

    def log_chance(self, rows: np.ndarray) -> np.ndarray:
        total = np.zeros(len(rows))
        for column, log_shares in zip(rows.T, self.log_shares, strict=True):
            total += log_shares[column]
        for a, b, lift in self.links:
            total += lift[rows[:, a], rows[:, b]]
        return total

    def log_odds(self, rows: np.ndarray, column: int) -> np.ndarray:
        """(row, level): each level of one column, given the other columns, up to a constant."""
        odds = np.tile(self.log_shares[column], (len(rows), 1))
        for a, b, lift in self.links:
            if column in (a, b):
                odds += lift[:, rows[:, b]].T if column == a else lift[rows[:, a]]
        return odds

    def _link(self, rows: np.ndarray, a: int, b: int) -> tuple[float, np.ndarray]:
        """How much likelier each level of `b` is given each of `a`; and what that gains on rows left out, in nats."""
        shares, size = np.exp(self.log_shares[b]), len(self.log_shares[a])
        counts = np.bincount(rows[:, a] * len(shares) + rows[:, b], minlength=size * len(shares)).reshape(size, -1)
        counts[GAP], counts[:, GAP] = 0, 0  # A gap is no exception to a link, and tells nothing.
        totals, (i, j) = counts.sum(axis=1), counts.nonzero()
        left_out = ((counts[i, j] - 1) / shares[j] + TRUSTS[:, None]) / (totals[i] - 1 + TRUSTS[:, None])
        gains = np.log(left_out) @ counts[i, j]
        trust = TRUSTS[gains.argmax()]
        lift = np.log((counts / shares + trust) / (totals[:, None] + trust))
        lift[:, GAP] = 0.0
        return float(gains.max()) - np.log(len(rows)), lift


@dataclass(frozen=True, eq=False)
class Hints:
    """The few directions among the numbers that categories predict. The mixture takes the predictions as cells."""

    directions: np.ndarray  # (number, hint)
    effects: list[np.ndarray]  # for each column: (level, hint)
    vagueness: list[np.ndarray]  # alike: the variance of an effect that is not known, as for a gap or a rare level
    origin: np.ndarray  # the prediction's constant
    noise: np.ndarray  # the variance that each prediction leaves

    @classmethod
    def fit(cls, points: np.ndarray, rows: np.ndarray, sizes: list[int]) -> Hints:
        """A canonical correlation between the numbers and the commonest levels."""
        if not sizes:
            return cls(np.zeros((points.shape[1], 0)), [], [], np.zeros(0), np.zeros(0))
        starts = np.cumsum([0, *sizes])
        places = (np.repeat(np.arange(len(rows)), len(sizes)), (rows + starts[:-1]).ravel())
        design = sparse.csc_matrix((np.ones(rows.size), places), (len(rows), starts[-1]))
        counts = np.asarray(design.sum(axis=0)).ravel()
        used = np.argsort(-counts, kind="stable")[: min(MOST_HINT_LEVELS, len(rows) // 4, np.count_nonzero(counts > 1))]
        design, mean = design[:, used], points.mean(axis=0)
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(points.T)))
        whiten = axes / np.sqrt(variances + 1e-2)
        white = (points - mean) @ whiten
        slopes = np.linalg.solve((design.T @ design).toarray() + 0.1 * np.eye(len(used)), design.T @ white)
        fitted = design @ slopes
        explained, turns = np.linalg.eigh(fitted.T @ fitted / len(rows))
        by_chance = min((np.sqrt(len(used)) + np.sqrt(len(mean))) ** 2 / len(rows), 0.5)
        best = np.flatnonzero(explained > by_chance + LEAST_EXPLAINED * (1 - by_chance))[-MOST_HINTS:]
        effects = np.zeros((starts[-1], len(best)))
        effects[used] = slopes @ turns[:, best]
        directions, noise = whiten @ turns[:, best], ((white - fitted) @ turns[:, best]).var(axis=0) + 1e-3
        vagueness, is_known = np.zeros(effects.shape), np.isin(np.arange(starts[-1]), used)
        is_known[starts[1:] + GAP] = False
        for start, end, column in zip(starts[:-1], starts[1:], rows.T, strict=True):
            of_rows, unknown = effects[start + column], start + np.flatnonzero(~is_known[start:end])
            effects[unknown], vagueness[unknown] = of_rows.mean(axis=0), of_rows.var(axis=0)
        cuts = starts[1:-1]
        return cls(directions, np.split(effects, cuts), np.split(vagueness, cuts), mean @ directions, noise)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        """(row, hint), with a gap where the row's levels leave a hint open."""
        predicted, variance = self._predict(rows)
        return np.where(variance > VAGUEST * self.noise, np.nan, predicted)

    def log_odds(self, points: np.ndarray, rows: np.ndarray) -> Iterator[np.ndarray]:
        """For each column, (row, level): how well each level would predict the numbers `points`, up to a constant."""
        predicted, variance = self._predict(rows)
        misses = np.nan_to_num(points) @ self.directions - predicted
        variance += np.isnan(points) @ self.directions**2  # A missing number says nothing of the categories.
        for own, effects, vagueness in zip(rows.T, self.effects, self.vagueness, strict=True):
            errors = (misses + effects[own])[:, None] - effects
            variances = (variance - vagueness[own])[:, None] + vagueness
            yield (
                log_student((errors**2 / variances).sum(axis=-1), len(self.noise)) - np.log(variances).sum(axis=-1) / 2
            )

    def _predict(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        predicted, variance = np.tile(self.origin, (len(rows), 1)), np.tile(self.noise, (len(rows), 1))
        for column, effects, vagueness in zip(rows.T, self.effects, self.vagueness, strict=True):
            predicted += effects[column]
            variance += vagueness[column]
        return predicted, variance
