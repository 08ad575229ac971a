"""How stage 2 makes its candidates: seeds, sparse blends, and mutations."""

from __future__ import annotations

import numpy as np

from iarc_plugin.search.genetic import cross, fittest
from iarc_plugin.search.neighbours import Neighbours
from iarc_plugin.search.solving import culprits
from iarc_plugin.search.space import Space

NEIGHBOURS = 6
SEEDED_NEIGHBOURS = 3
BLEND_SIZES = np.array([1, 2, 3, 4, 6, 9, 14, 22, 35, 55, 90, 150, 250, 400, 700, 1200, 2000])
SMALL_STEP = 0.15  # in standard deviations
DROPS, NUDGES, ADDITIONS, LOANS, CROSSES = 3, 7, 6, 6, 1
TRIMS, EXTENSIONS = 4, 3
IMPATIENCE = 2  # The higher, the more children go to the fittest parent.


class Operators:
    """Donors are rows whose genes a candidate may take: neighbours, the centre, and some from anywhere."""

    def __init__(self, space: Space, near: Neighbours, rng: np.random.Generator, thorough: bool) -> None:
        self.space, self.rng, self.thorough = space, rng, thorough
        rows, _, width = space.origin.shape
        others = np.vstack([space.normal.centre, near.pool[rng.integers(len(near.pool), size=24 if thorough else 3)]])
        donors = [near.nearest(space.origin[:, 0], NEIGHBOURS), np.broadcast_to(others, (rows, *others.shape))]
        if thorough:  # Under tight constraints the answer may resemble no training row.
            shares = np.vstack([np.zeros(width), np.ones(width), rng.random((24, width))])
            donors.append(space.grid.snap(space.low + shares * (space.high - space.low)))
        self.donors = space.genes_of(np.concatenate(donors, axis=1))
        nearest = self.donors[:, :NEIGHBOURS]
        toward = np.where(space.switches, nearest[:, :1], nearest.sum(axis=1, keepdims=True) / NEIGHBOURS)
        self.headings = np.concatenate([toward, self.donors[:, NEIGHBOURS, None]], axis=1)

        # A probe moves one feature alone. Categories have no direction, so they get more tries.
        everything, categories = np.arange(width), np.flatnonzero(space.normal.table.categorical)
        small = np.copysign(np.maximum(SMALL_STEP * space.normal.scale, space.grid.step), self.headings[:, 1])
        tries = [(self.headings[:, 0], everything), (self.headings[:, 1], everything)]
        tries += [(small * (space.free & ~space.switches)[:, 0], np.flatnonzero(~space.normal.table.categorical))]
        tries += [(self.donors[:, k], categories) for k in (1, 2, -1)]
        tries += [(self.donors[:, -k], everything) for k in range(21, 27) if thorough]
        self._tries = np.stack([genes for genes, _ in tries], axis=1)
        self._try = np.repeat(np.arange(len(tries)), [len(features) for _, features in tries])
        self._feature = np.concatenate([features for _, features in tries])

    def seeds(self) -> np.ndarray:
        """The row as it is, the probes, whole donors, and the causes that would account for a broken law."""
        probes = self._tries[:, self._try, self._feature]
        seeds = np.zeros((len(probes), 1 + len(self._feature), self.donors.shape[-1]))
        seeds[:, 1 + np.arange(len(self._feature)), self._feature] = probes
        donors = self.donors if self.thorough else self.donors[:, :SEEDED_NEIGHBOURS]
        whole = np.concatenate([self.headings, donors], axis=1)
        if not self.thorough:  # A gap is filled only where its own probe shows that it helps.
            whole *= ~self.space.gaps
        return np.concatenate([seeds, whole, *culprits(self.space)], axis=1)

    def learn(self, cost: np.ndarray, loss: np.ndarray) -> None:
        """From the seeds' outcome: each feature's best move, and how much loss it removes for its cost."""
        probes = slice(1, 1 + len(self._feature))
        gains, yields = np.zeros(self._tries.shape), np.full(self._tries.shape, -np.inf)
        gained = loss[:, :1] - loss[:, probes]
        gains[:, self._try, self._feature] = np.where(np.isfinite(gained), gained, 0.0)
        yields[:, self._try, self._feature] = np.fmax(gained / (cost[:, probes] - cost[:, :1]).clip(min=1e-3), -np.inf)
        best = yields.argmax(axis=1)[:, None]
        moves, gains, yields = (np.take_along_axis(table, best, axis=1) for table in (self._tries, gains, yields))
        self._proven = np.where(gains > 0, moves, 0.0)
        # Where even the best move harms, its opposite may help.
        way = np.where((gains < 0) & ~self.space.switches, -1.0, 1.0)
        self.moves, self._gains, yields = way * moves, (way * gains).clip(min=0), way * yields
        worth = yields.clip(min=0)
        self.promise = (worth / (worth.max(axis=-1, keepdims=True) + 1e-12) + 0.1) * (self.moves != 0)
        # Among features that make no difference alone, the most unusual come first.
        self._rank = np.lexsort((-self.space.sizes(self.moves), -yields)).argsort(axis=-1)

    def blends(self, loss: np.ndarray) -> np.ndarray:
        """The best few moves together: in part, in full, and as far as the probes say will remove `loss`."""
        among = self._rank < BLEND_SIZES[: BLEND_SIZES.searchsorted(self.moves.shape[-1]) + 1, None]
        enough = np.fmin(1.1 * loss[..., None] / (self._gains * among).sum(axis=-1, keepdims=True), 10).clip(min=0)
        blends = [self.scaled(self.moves * among, share) for share in (0.6, 1.0, enough)]
        # The nearest row may be only just accepted, and a miss once effects keep their own residuals: go past it.
        nearest, proven = self.donors[:, :1], self._proven
        past = [self.scaled(nearest, 1.5), np.where(proven != 0, proven, nearest), nearest * (proven * nearest > 0)]
        return np.concatenate([*blends, *past], axis=1)

    def children(self, parents: np.ndarray, step: float) -> np.ndarray:
        """Each trades one gene for the others at its parent's size; `step` is the share of that size at stake."""
        space, rng, count = self.space, self.rng, parents.shape[1]
        drop, nudge, add, loan = _slices(DROPS, NUDGES, ADDITIONS, LOANS * (4 if self.thorough else 1))
        genes = parents[:, (rng.random(loan.stop) ** IMPATIENCE * count).astype(int)]
        sizes = np.abs(genes) * space.units
        size = sizes.sum(axis=-1, keepdims=True)
        stake = (step * rng.uniform(0.5, 1.5, (loan.stop, 1))) * (size + (size == 0)) * space.normal.scale
        stake = np.maximum(stake / space.limits.costs, space.grid.step)

        # For each kind of mutation: the odds of each gene being the one, and what it would become.
        odds, mutated = np.empty(genes.shape), np.zeros(genes.shape)
        active = genes != 0
        odds[:, drop] = active[:, drop] / (sizes[:, drop] + 0.3 * size[:, drop] + 1e-9)
        odds[:, nudge] = active[:, nudge] & ~space.switches
        ways = np.resize([1.0, -1.0], (NUDGES, 1))
        mutated[:, nudge] = np.copysign((np.abs(genes[:, nudge]) + ways * stake[:, nudge]).clip(min=0), genes[:, nudge])
        odds[:, add] = ~active[:, add] * self.promise
        mutated[:, add] = np.where(space.switches, self.moves, np.copysign(stake[:, add], self.moves))
        mutated[:, loan] = self.donors[:, rng.integers(self.donors.shape[1], size=loan.stop - loan.start)]
        odds[:, loan] = (mutated[:, loan] != genes[:, loan]) * (self.promise + active[:, loan] + 0.01)
        odds *= rng.random(genes.shape[1:])
        chosen = (odds == odds.max(axis=-1, keepdims=True)) & (odds > 0)
        children = np.where(chosen, mutated, genes)

        resized = slice(0, add.stop)
        new_size = (np.abs(children[:, resized]) * space.units).sum(axis=-1, keepdims=True)
        share = np.fmin(size[:, resized] / new_size, 2.0).clip(min=0.5) * (1 - 0.1 * step)
        children[:, resized] = self.scaled(children[:, resized], share)
        mothers, fathers = parents[:, :CROSSES], parents[:, rng.integers(1, count, size=CROSSES)]
        halfway = np.where(space.switches, parents[:, :1], (parents[:, :1] + parents[:, 1:3]) / 2)
        return np.concatenate([children, halfway, cross(mothers, fathers, rng)], axis=1)

    def extended(self, genes: np.ndarray) -> np.ndarray:
        """One candidate with one more whole move: on a forest's steps, stretching its other genes may overshoot."""
        odds = ((genes == 0) & (self._proven != 0)) * self.promise * self.rng.uniform(0.3, 1, genes.shape[-1])
        chosen = fittest(-odds[:, 0], EXTENSIONS)[..., None] == np.arange(genes.shape[-1])
        return np.where(chosen & (odds > 0), self._proven, genes)

    def pruned(self, genes: np.ndarray, step: float) -> np.ndarray:
        """One candidate without the least promising of its genes: a `step` share of them, and half that."""
        active = genes != 0
        place = np.where(active, self.promise, np.inf).argsort(axis=-1, kind="stable").argsort(axis=-1)
        dropped = np.ceil(active.sum(axis=-1, keepdims=True) * np.array([[1.5 * step], [0.6 * step]]))
        return np.where(place < dropped, 0.0, genes)

    def trimmed(self, genes: np.ndarray, share: float) -> np.ndarray:
        """One candidate with each of its largest genes alone cut to `share`, and each of its smallest dropped."""
        sizes, features = self.space.sizes(genes)[:, 0], np.arange(genes.shape[-1])
        largest = fittest(-sizes, TRIMS)[..., None] == features
        smallest = fittest(np.where(sizes > 0, sizes, np.inf), 2 * TRIMS)[..., None] == features
        return np.concatenate([np.where(largest, self.scaled(genes, share), genes), genes * ~smallest], axis=1)

    def variants(self, genes: np.ndarray, count: int) -> np.ndarray:
        """Ways to go further than `genes`, for rows that have fewer distinct answers than were asked for."""
        donors = self.donors[:, : NEIGHBOURS + 4]
        further = [
            np.where(genes != 0, self.scaled(genes, share), 0)
            for share in np.r_[1 + 0.03 * 1.6 ** np.arange(9), 1 + np.arange(1, count) / count]
        ]
        other_values = np.where((genes != 0) | self.space.unsettled, donors, 0.0)
        halfway = self.scaled(other_values - genes, 0.5) + genes
        return np.concatenate([*further, halfway, other_values], axis=1)

    def padded(self, genes: np.ndarray) -> np.ndarray:
        """One candidate with one more move that the model was seen to favour."""
        return np.where((self._rank == np.arange(12)[:, None]) & (self._gains > 0), self.moves, genes)

    def scaled(self, genes: np.ndarray, share: np.ndarray | float) -> np.ndarray:
        return np.where(self.space.switches, genes, genes * share) if self.space.has_switches else genes * share


def _slices(*counts: int) -> list[slice]:
    return [slice(sum(counts[:k]), sum(counts[: k + 1])) for k in range(len(counts))]
