"""Strong statistical dependencies, as a graph without cycles.

The search is over orders of the columns, as in BOSS (Andrews et al., 2023): given an order, each column takes the
best causes among those before it, and each column in turn moves to the place where the whole fits best.
"""

from __future__ import annotations

from functools import cache

import networkx as nx
import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.special import chdtrc
from scipy.stats import rankdata

from iarc_plugin.laws.discovery.known import Known
from iarc_plugin.laws.discovery.scores import Score, basis, steps
from iarc_plugin.laws.discovery.selection import forward_selection, standardised
from iarc_plugin.laws.regression import MOST_LEVELS
from iarc_plugin.tables import Normal

ROWS = 3000
MOST_COLUMNS = 200
MOST_NEIGHBOURS = 8
WIDE_ROWS, WIDE_NEIGHBOURS = 1500, 5  # in a table with more than the most columns, to save time
MOST_FLAGS = 1500  # for the categories of all columns together
MOST_SWEEPS = 5
LEAST_RATIO = 1.5  # of a column's ends; over a narrower range, a logarithm is nearly straight
FALSE_ALARM = 1e-3  # the chance that any two of many independent columns pass for related


def find_dependencies(rows: np.ndarray, normal: Normal, known: Known) -> list[tuple[int, int, int]]:
    """New edges as `(cause, effect, sign)`."""
    table, is_wide = normal.table, rows.shape[1] > MOST_COLUMNS
    rows = normal.clocks.unwound(rows[: WIDE_ROWS if is_wide else ROWS])
    discrete = table.discrete
    ranks = np.where(discrete | np.isnan(rows), rows, rankdata(np.nan_to_num(rows, nan=np.inf), axis=0))
    features = _most_related(ranks, np.flatnonzero(normal.high > normal.low))
    levels = int(np.clip(MOST_FLAGS // max(len(features), 1), 8, 40))
    bases = {j: block for j in features if (block := basis(rows[:, j], discrete[j], levels)).shape[1]}
    if len(bases) < 2:
        return []
    groups = _related_groups({j: basis(ranks[:, j], discrete[j], levels) for j in bases})
    neighbours = _neighbours(bases, groups, discrete, WIDE_NEIGHBOURS if is_wide else MOST_NEIGHBOURS)
    amounts = [j for j in bases if not discrete[j] and 0 < LEAST_RATIO * normal.low[j] < normal.high[j]]
    amounts = [j for j in amounts if j not in normal.clocks.features]
    logs, scores = {j: basis(np.log(rows[:, j]), False, levels) for j in amounts}, {}
    for j in sorted(bases.keys() - known.formulas.keys() - known.listed - known.one_hot - known.fixed):
        causes = [c for c in neighbours[j] if (c, j) not in known.forbidden] + list(known.graph.pred[j])
        # A number with two values, such as a term of 36 or 60 months, cannot follow its causes smoothly.
        can_follow = table.high[j] < MOST_LEVELS if discrete[j] else len(np.unique(rows[:, j][rows[:, j] < np.inf])) > 2
        if neighbours[j] and can_follow:
            causes = [c for c in causes if c in bases]
            scores[j] = _score(j, causes, bases, rows, discrete)
            if j in logs:
                product = _score(j, causes, bases | logs, rows, discrete)
                scores[j].offer_product(product, _log_jacobian(bases[j][:, 0], logs[j][:, 0]))
    return [
        (cause, effect, sign * (not discrete[cause]))
        for effect, causes in _best_causes(scores, known.graph).items()
        for cause, sign in scores[effect].signs(causes).items()
        if not known.graph.has_edge(cause, effect)
        and not _is_selected(cause, effect, causes, scores[effect], normal, levels)
    ]


def _score(
    effect: int, causes: list[int], bases: dict[int, np.ndarray], rows: np.ndarray, discrete: np.ndarray
) -> Score:
    straight = {j for j in causes if not discrete[j]}
    blocks = {
        j: steps(bases[j][:, 0], rows[:, effect]) if discrete[effect] and j in straight else bases[j] for j in causes
    }
    return Score(bases[effect], discrete[effect], blocks, straight)


def _log_jacobian(plain: np.ndarray, logs: np.ndarray) -> float:
    """What turns a row's loss in standardised logarithms into one in standardised values."""
    return float(np.nanmean(logs) + np.log(np.nanstd(logs) / np.nanstd(plain)))


def _is_selected(cause: int, effect: int, causes: frozenset[int], score: Score, normal: Normal, levels: int) -> bool:
    """Whether an edge is the detector's doing: flagging a high `a + b` ties `a` to `b` in the rows that are left.

    Keeping a share of the rows adds at most -log(share) nats a row. An edge that gains less must show in all rows
    too, at half the usual strength, since the anomalies blur it.
    """
    table, every, others = normal.table, normal.table.sample.values, causes - {cause}
    if score(others) - score(causes) >= score.rows * np.log(len(every) / len(normal.values)):
        return False
    members, discrete = [effect, *sorted(causes)], table.discrete
    rows = every[np.random.default_rng(0).permutation(len(every))[:ROWS, None], members]
    rows = np.where(discrete[members], rows, rows.clip(normal.low[members], normal.high[members]))
    bases = {k: basis(rows[:, k], discrete[j], levels) for k, j in enumerate(members)}
    if not all(block.shape[1] for block in bases.values()):
        return False
    score, places = _score(0, list(bases)[1:], bases, rows, discrete[members]), frozenset(bases) - {0}
    return score(places) - score.per_cause / 2 >= score(places - {members.index(cause)})


def _most_related(ranks: np.ndarray, features: np.ndarray) -> list[int]:
    if len(features) > MOST_COLUMNS:
        unit = standardised(ranks[:, features])
        strength = np.abs(np.triu(unit.T @ unit, 1))
        strongest = np.maximum(strength.max(axis=0), strength.max(axis=1))
        features = np.sort(features[np.argsort(-strongest, kind="stable")[:MOST_COLUMNS]])
    return features.tolist()


def _related_groups(bases: dict[int, np.ndarray]) -> dict[int, int]:
    """A label for each feature: no feature is related to one with another label.

    Two are related if both halves of the rows say so, which a chance meeting of rare values cannot bring about.
    """
    chances = []
    for half in (0, 1):
        blocks = [standardised(block[half::2]) for block in bases.values()]
        present = 1.0 * np.array([~np.isnan(block[half::2, 0]) for block in bases.values()])
        counts = present.sum(axis=1)
        weight = np.outer(counts, counts) / np.maximum(present @ present.T, 1)
        spans = [_orthonormal(block) for block in blocks]
        sizes = np.array([span.shape[1] for span in spans])
        starts, every, lines = np.cumsum(sizes) - sizes, np.hstack(spans), np.array([block[:, 0] for block in blocks])
        shared = np.add.reduceat(np.add.reduceat((every.T @ every) ** 2, starts, axis=0), starts, axis=1)
        any_shape = chdtrc(np.outer(sizes, sizes), weight * shared)
        straight = chdtrc(1, weight * (lines @ lines.T) ** 2)
        chances.append(2 * np.minimum(any_shape, straight))
    related = np.maximum(*chances) ** 2 < 2 * FALSE_ALARM / len(bases) ** 2
    return dict(zip(bases, connected_components(related)[1], strict=True))


def _orthonormal(block: np.ndarray) -> np.ndarray:
    lengths, directions = np.linalg.eigh(block.T @ block)
    kept = lengths > 1e-9
    return block @ directions[:, kept] / np.sqrt(lengths[kept]) if kept.any() else block[:, :1]


def _neighbours(
    bases: dict[int, np.ndarray], groups: dict[int, int], discrete: np.ndarray, most: int
) -> dict[int, list[int]]:
    """For each feature, the few that help most to predict it, then those that it helps to predict."""
    owner = np.repeat(list(bases), [block.shape[1] for block in bases.values()])
    group = np.array([groups[j] for j in owner])
    columns = standardised(np.hstack(list(bases.values())))
    gram, helpers = columns.T @ columns, {}
    for j in bases:
        own = np.flatnonzero(owner == j)[: None if discrete[j] else 1].tolist()
        allowed, least_gain = (group == groups[j]) & (owner != j), max(0.01, 4 / len(columns)) / len(own)
        chosen = forward_selection(columns, gram, own, allowed, 3 * most, least_gain)
        helpers[j] = list(dict.fromkeys(owner[chosen].tolist()))[:most]
    helped = {j: sorted((k for k in bases if j in helpers[k]), key=lambda k: helpers[k].index(j)) for j in bases}
    return {j: list(dict.fromkeys(helpers[j] + helped[j]))[:most] for j in bases}


def _best_causes(scores: dict[int, Score], fixed: nx.DiGraph) -> dict[int, frozenset[int]]:
    @cache
    def best(effect: int, causes: frozenset[int]) -> tuple[float, frozenset[int]]:
        """Drop the least useful cause for as long as that helps."""
        score = scores[effect]
        fewer = score.best_of([causes, *(causes - {j} for j in sorted(causes) if j not in fixed.pred[effect])])
        return (score(causes), causes) if fewer == causes else best(effect, fewer)

    def among(effect: int, before: set[int]) -> tuple[float, frozenset[int]]:
        if effect not in scores:
            return 0.0, frozenset()
        return best(effect, frozenset(scores[effect].curved.keys() & before))

    def best_place(node: int, order: list[int], place: int) -> int:
        """Slide the node along the others, between its stated causes and its stated effects."""
        first = max((order.index(j) + 1 for j in fixed.pred[node]), default=0)
        last = min((order.index(j) for j in fixed.succ[node]), default=len(order))
        before = set(order[:first])
        own, passed = among(node, before)[0], 0.0
        losses = [own]
        for other in order[first:last]:
            if other in scores and node in scores[other].curved:
                passed += among(other, before)[0] - among(other, before | {node})[0]
            before.add(other)
            if node in scores and other in scores[node].curved:
                own = among(node, before)[0]
            losses.append(own + passed)
        lowest = int(np.argmin(losses))
        return first + lowest if losses[lowest] < losses[place - first] - 1e-6 else place

    movable = sorted({*scores, *(j for score in scores.values() for j in score.curved)})
    order = [j for j in nx.lexicographical_topological_sort(fixed) if j in movable or fixed.degree[j]]
    for _ in range(MOST_SWEEPS):
        start = list(order)
        for node in movable:
            place = order.index(node)
            del order[place]
            order.insert(best_place(node, order, place), node)
        if order == start:
            break
    return {node: among(node, set(order[:place]))[1] for place, node in enumerate(order) if node in scores}
