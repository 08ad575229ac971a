"""Which categories occur together."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import combinations

import networkx as nx
import numpy as np
from scipy.special import gammaln

MOST_LEVELS = 400  # of a column that the model tells apart; the rarer ones are only counted
MOST_LINKED = 60  # columns among which links are sought
TRUSTS = 4.0 ** np.arange(-6, 8)  # how many rows' worth of belief in the overall shares a link may start from
UNSEEN_COUNT = 0.02  # rows that each level is taken to have beyond those that were seen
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
        """How much likelier each level of `b` is given each of `a`; and what that link gains, in nats."""
        overall, size = np.exp(self.log_shares[b]), len(self.log_shares[a])
        counts = np.bincount(rows[:, a] * len(overall) + rows[:, b], minlength=size * len(overall)).reshape(size, -1)
        counts[GAP], counts[:, GAP] = 0, 0  # A gap is no exception to a link, and tells nothing.
        totals, (i, j) = counts.sum(axis=1), counts.nonzero()
        # By the overall shares, any column would seem to tell about one with gaps, or whose rare levels are flagged.
        shares = (counts.sum(axis=0) + overall) / (totals.sum() + 1)
        # The evidence for each trust, under a Dirichlet prior on the shares of `b` within each level of `a`.
        trusts, seen = TRUSTS[:, None], counts[i, j]
        gains = (gammaln(trusts * shares[j] + seen) - gammaln(trusts * shares[j]) - seen * np.log(shares[j])).sum(
            axis=1
        )
        gains -= (gammaln(trusts + totals) - gammaln(trusts)).sum(axis=1)
        trust = TRUSTS[gains.argmax()]
        lift = np.log((counts / shares + trust) / (totals[:, None] + trust))
        lift[:, GAP] = 0.0
        return float(gains.max()) - np.log(len(rows)), lift
