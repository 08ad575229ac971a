"""The first population, and what it teaches about each feature."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from iarc_plugin.laws.inverse import cause_that_fits
from iarc_plugin.search import settings
from iarc_plugin.search.genetic import Population
from iarc_plugin.search.labels import broken_effects
from iarc_plugin.search.neighbours import Neighbours
from iarc_plugin.search.space import Space

NEXT_TO_NOTHING = 1e-3  # The cost of a probe that costs no more than the row as it is.


class Donors(NamedTuple):
    """The genes of other rows, for candidates to take."""

    neighbours: np.ndarray  # the nearest accepted rows, in order
    average: np.ndarray  # their mean
    centre: np.ndarray  # of the normal rows
    stranger: np.ndarray  # an accepted row from anywhere, for the categories that no neighbour has
    scouts: np.ndarray  # the ends of the bounds, points between them, and more strangers

    @classmethod
    def of(cls, space: Space, near: Neighbours, scouts: int, rng: np.random.Generator) -> Donors:
        low, high = space.bounds.low, space.bounds.high
        shares = np.vstack([np.zeros(low.shape[-1]), np.ones(low.shape[-1]), rng.random((scouts, low.shape[-1]))])
        groups = [
            near.nearest(space.origin[:, 0], settings.NEIGHBOURS),
            space.normal.centre[None],
            near.drawn(1, rng),
            space.grid.snap(low + shares[:scouts] * (high - low)),
            near.drawn(scouts, rng),
        ]
        rows = np.concatenate([np.broadcast_to(group, (len(low), *group.shape[-2:])) for group in groups], axis=1)
        ends = np.cumsum([settings.NEIGHBOURS, 1, 1])
        neighbours, centre, stranger, scouted = np.split(space.encode(rows), ends, axis=1)
        average = np.where(space.switches, neighbours[:, :1], neighbours.mean(axis=1, keepdims=True))
        return cls(neighbours, average, centre, stranger, scouted)


def most_probes(width: int, scouts: int = 0) -> int:
    """How many probes a row may have."""
    least, most = settings.PROBES_A_FEATURE
    return width * (min(max(settings.MOST_PROBES // width, least), most) + min(scouts, settings.PROBED_SCOUTS))


class Probes(NamedTuple):
    """Moves of one feature alone."""

    moves: np.ndarray  # (row, way, feature)
    tried: np.ndarray  # (way, feature)

    @classmethod
    def of(cls, space: Space, donors: Donors) -> Probes:
        categorical, binary = space.normal.table.categorical, space.normal.table.binary
        step = np.maximum(settings.SMALL_STEP * space.normal.scale, space.grid.step)
        step = np.where(binary, 1 - 2 * space.start, np.copysign(step, donors.centre) * ~space.switches) * space.free
        everything, second, third = np.ones_like(categorical), donors.neighbours[:, 1:2], donors.neighbours[:, 2:3]
        count = most_probes(len(categorical)) // len(categorical)
        ways = [
            (donors.centre, everything),
            (np.where(categorical, second, step), everything),
            (donors.average, everything),
            (third, categorical),  # Categories have no direction, so they get more tries.
            (donors.stranger, categorical),
        ][:count]
        if space.trends:  # The way to go is known, and only how far is not.
            ways = [(space.ladder(count), everything)]
        ways += [(donors.scouts[:, : settings.PROBED_SCOUTS], everything)]
        tried = [features for moves, features in ways for _ in range(moves.shape[1])]
        return cls(np.concatenate([moves for moves, _ in ways], axis=1), np.array(tried))

    def genes(self) -> np.ndarray:
        """One candidate for each move that is tried."""
        _, features = self.tried.nonzero()
        genes = np.zeros((len(self.moves), len(features), self.moves.shape[-1]))
        genes[:, np.arange(len(features)), features] = self.moves[:, self.tried]
        return genes


class Hints(NamedTuple):
    """What the probes showed of each feature."""

    moves: np.ndarray  # its best move
    gains: np.ndarray  # how much loss that removes
    merit: np.ndarray  # its gain for its cost, from near 0 to near 1
    rank: np.ndarray  # its place by merit

    @classmethod
    def of(cls, space: Space, probes: Probes, outcome: Population, unchanged: Population) -> Hints:
        gains, yields = np.zeros(probes.moves.shape), np.full(probes.moves.shape, -np.inf)
        gained = unchanged.loss - outcome.loss
        gains[:, probes.tried] = np.where(np.isfinite(gained), gained, 0.0)
        yields[:, probes.tried] = np.fmax(gained / np.maximum(outcome.cost - unchanged.cost, NEXT_TO_NOTHING), -np.inf)
        best = yields.argmax(axis=1)[:, None]
        moves, gains, yields = (np.take_along_axis(table, best, axis=1) for table in (probes.moves, gains, yields))
        # Where even the best move harms, its opposite may help.
        way = np.where((gains < 0) & ~space.switches, -1.0, 1.0)
        moves, gains, yields = way * moves, np.maximum(way * gains, 0), way * yields
        merit = (np.fmax(yields / yields.max(axis=-1, keepdims=True), 0) + settings.LEAST_MERIT) * (moves != 0)
        # Among features that make no difference alone, the most unusual come first.
        return cls(moves, gains, merit, np.lexsort((-space.sizes(moves), -yields)).argsort(axis=-1))


def whole_rows(space: Space, donors: Donors) -> np.ndarray:
    """Whole donors: far, but mostly valid. Gaps stay, as filling one must be seen to help, except in the scouts."""
    near = np.concatenate([donors.average, donors.centre, donors.neighbours[:, : settings.SEEDED_NEIGHBOURS]], axis=1)
    return np.concatenate([near * ~space.gaps, donors.scouts], axis=1)


def culprits(space: Space) -> np.ndarray:
    """Candidates that mend, or fill in, one cause: a smaller change than dragging its effects along."""
    broken, categorical = broken_effects(space), space.normal.table.categorical
    pairs = [(law, j) for law in space.laws.mechanisms if not law.categorical for j in law.causes if not categorical[j]]
    genes = np.zeros((len(broken), len(pairs) * (broken | space.gaps).any(), broken.shape[-1]))
    for candidate, (law, cause) in enumerate(pairs):
        if (suspect := broken[..., law.effect] | space.gaps[..., cause]).any():
            gene = cause_that_fits(law, cause, space.origin, space.normal) - space.start[..., cause]
            genes[:, candidate, cause, None] = np.where(suspect & np.isfinite(gene), gene, 0.0)
    return genes


def blends(space: Space, hints: Hints, loss: np.ndarray) -> np.ndarray:
    """The best few moves together: in full, and as far as the probes say will remove `loss`."""
    steps = np.arange(np.log(hints.moves.shape[-1]) / np.log(settings.BLEND_GROWTH) + 1)
    among = hints.rank < np.unique(np.ceil(settings.BLEND_GROWTH**steps))[:, None]
    needed = settings.OVERSHOOT * loss[..., None] / (hints.gains * among).sum(axis=-1, keepdims=True)
    share = np.maximum(np.fmin(needed, settings.LONGEST_BLEND), 0)
    return np.concatenate([hints.moves * among, space.scaled(hints.moves * among, share)], axis=1)
