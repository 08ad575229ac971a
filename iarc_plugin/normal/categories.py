"""Which categories occur together."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import networkx as nx
import numpy as np
from scipy.special import gammaln

MOST_LEVELS = 1_000  # of a column that the model tells apart; the rarer ones are only counted
MOST_LINKED = 60  # columns among which links are sought
CONCENTRATIONS = 4.0 ** np.arange(-6, 8)  # how many rows' worth of belief in the overall shares a link may start from
PRIOR_COUNT = 0.3  # rows that each level is taken to have beyond those that were seen
GAP = -2  # the place of a gap among the levels, and among the codes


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
    def fit(cls, rows: np.ndarray, sizes: list[int], novel: np.ndarray) -> Categories:
        """`novel` counts, for each column, the categories that were taken out of the `rows` as possible typos.

        A category that occurs once counts as unseen, so that its own row does not vouch for it. Their number gives
        the chance of a new one, as in the Good-Turing estimate.
        """
        levels, codes, log_shares = [], [], []
        for column, size, further in zip(rows.T, sizes, novel, strict=True):
            counts = np.bincount(column[column >= 0].astype(int), minlength=size)
            common = np.argsort(-counts, kind="stable")[: min(MOST_LEVELS, np.count_nonzero(counts > 1))]
            rare, gap, unseen = len(common) + np.arange(3)
            level = np.r_[np.where(counts > 1, rare, unseen), gap, unseen]
            level[common] = np.arange(len(common))
            totals = np.bincount(level, np.r_[counts, np.isnan(column).sum(), further]) + PRIOR_COUNT
            levels.append(level)
            codes.append(common)
            log_shares.append(np.log(totals / totals.sum()))
        tree = cls(levels, codes, log_shares, [])
        rows, graph = tree.levels_of(rows), nx.Graph()
        finest_first = sorted(range(min(len(levels), MOST_LINKED)), key=lambda column: -len(log_shares[column]))
        for a, b in combinations(finest_first, 2):  # The finer column tells the coarser.
            gain, concentration = tree._evidence(rows, a, b)
            if gain > 0:
                graph.add_edge(a, b, weight=gain, link=(a, b, concentration))
        for *_, edge in nx.maximum_spanning_edges(graph):
            a, b, concentration = edge["link"]
            lift = tree._log_lift(rows, a, b, concentration)
            # A new category of `a` tells nothing, but one of `b` may be known to have no others.
            lift[-1] = tree._log_lift(rows, b, a, tree._evidence(rows, b, a)[1])[:, -1]
            tree.links.append((a, b, lift))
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

    def _evidence(self, rows: np.ndarray, a: int, b: int) -> tuple[float, float]:
        """What a link gains, in nats, under a Dirichlet prior on the shares of `b` within each level of `a`.

        Also returns the best concentration for that prior.
        """
        (i, j), seen, shares = self._pairs(rows, a, b)
        totals, priors = np.bincount(i, seen), CONCENTRATIONS[:, None]
        gains = (gammaln(priors * shares[j] + seen) - gammaln(priors * shares[j]) - seen * np.log(shares[j])).sum(1)
        gains -= (gammaln(priors + totals) - gammaln(priors)).sum(axis=1)
        return float(gains.max()) - np.log(len(rows)), CONCENTRATIONS[gains.argmax()]

    def _log_lift(self, rows: np.ndarray, a: int, b: int, concentration: float) -> np.ndarray:
        """How much likelier each level of `b` is given each of `a`. A pair that occurs once counts as unseen too."""
        places, seen, shares = self._pairs(rows, a, b)
        counts = np.zeros((len(self.log_shares[a]), len(shares)))
        counts[places] = seen * (seen > 1)
        lone = np.bincount(places[0], seen == 1, len(counts))[:, None]
        prior = concentration + (lone - 1).clip(min=0)
        lift = np.log((counts / shares + prior) / (counts.sum(axis=1, keepdims=True) + prior))
        lift[:, GAP] = 0.0
        return lift

    def _pairs(self, rows: np.ndarray, a: int, b: int) -> tuple[Any, np.ndarray, np.ndarray]:
        """The pairs of levels that occur, their counts, and the shares of the levels of `b` in those rows."""
        overall = np.exp(self.log_shares[b])
        # A gap is no exception to a link, and neither it nor a new category tells anything.
        telling = (rows[:, a] < len(self.log_shares[a]) + GAP) & (rows[:, b] != len(overall) + GAP)
        pairs, seen = np.unique(rows[telling, a] * len(overall) + rows[telling, b], return_counts=True)
        i, j = np.divmod(pairs, len(overall))
        return (i, j), seen, (np.bincount(j, seen, len(overall)) + overall) / (seen.sum() + 1)
