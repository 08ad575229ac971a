"""Subgroup discovery by beam search: the short rule that matches many alerts, and few rows that the model accepts."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from iarc_plugin.report.stories.conditions import Beyond, Condition, Equal, Missing, rounded

MOST_CONDITIONS, BEAM = 3, 8
MOST_COLUMNS, MOST_LABELS = 24, 8  # the most blamed columns, and the commonest labels of each
QUANTILES = np.linspace(0, 1, 21)
LEAST_PRECISION = 0.7  # from 0 for the share of all rows that are flagged, to 1
PRECISION_POWER = 2  # A rule's worth is the alerts that it matches, times its precision to this power,
LENGTH_COST = 0.9  # and times this for each condition.
BITS_SET = np.array([byte.bit_count() for byte in range(256)], dtype=np.uint8)

Rule = tuple[Condition, ...]


@dataclass(frozen=True, eq=False)
class Population:
    """Rows on which the model's verdict is known. Numbers are floats, and labels are categoricals."""

    cells: pd.DataFrame
    flagged: np.ndarray
    steps: pd.Series  # for each column of numbers, the gap between neighbouring values; 0 if they are not rounded
    single: pd.Series  # and whether they came as float32
    _matching: dict[Condition, list[np.ndarray]] = field(default_factory=dict)

    @cached_property
    def spreads(self) -> dict[Hashable, float]:
        """For each column of numbers, its spread among the accepted rows."""
        spreads = {}
        for column, step in self.steps.items():
            usual = self._parts[1][column]
            usual = usual[np.isfinite(usual)]
            spreads[column] = np.nanmax(
                [np.ptp(usual.quantile([0.25, 0.75]).to_numpy()) or usual.std(), 10 * step, 1e-12]
            )
        return spreads

    def matching(self, condition: Condition) -> list[np.ndarray]:
        """Which flagged rows meet a condition, and which accepted ones, as packed bits."""
        if condition not in self._matching:
            self._matching[condition] = [np.packbits(condition.holds(part)) for part in self._parts]
        return self._matching[condition]

    @cached_property
    def _parts(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        return self.cells[self.flagged], self.cells[~self.flagged]

    def precision(self, flagged: np.ndarray, matched: np.ndarray) -> np.ndarray:
        """How much likelier than any row a matching one is to be flagged, from 0 to 1."""
        base = self.flagged.mean()
        return ((flagged / (matched + 0.5) - base) / (1 - base + 1e-9)).clip(min=0)


def best_rule(alerts: pd.DataFrame, blame: pd.DataFrame, known: Population) -> Rule:
    """The rule of most worth, or none. An alert counts only as far as the rule names a cell that it is blamed on."""
    relevance = (2 * blame.div(blame.max(axis=1), axis=0)).clip(0, 1).fillna(0)
    columns = relevance.sum().loc[lambda total: total > 0].nlargest(MOST_COLUMNS).index
    by_column = [_conditions(alerts[column], known) for column in columns]
    if not (conditions := [condition for some in by_column for condition in some]):
        return ()
    column_of = np.repeat(np.arange(len(columns)), list(map(len, by_column)))
    in_alerts = np.array([condition.holds(alerts) for condition in conditions])
    in_flagged, in_accepted = map(np.array, zip(*map(known.matching, conditions), strict=True))
    weights = np.array([relevance[column] for column in columns], dtype=np.float32)[column_of]
    weights[_counts(in_accepted, []) > 0.5 * (~known.flagged).sum()] = 0  # It names nothing unusual.

    best: tuple[float, tuple[int, ...]] = 0.0, ()
    beam: list[tuple[int, ...]] = [()]
    for length in range(1, MOST_CONDITIONS + 1):
        found: dict[frozenset, tuple[float, tuple[int, ...]]] = {}
        for parent in map(list, beam):
            inside, flagged = in_alerts[parent].all(axis=0), _counts(in_flagged, parent)
            weight = np.maximum(weights[:, inside], weights[parent][:, inside].max(axis=0, initial=0))
            precision = known.precision(flagged, flagged + _counts(in_accepted, parent))
            covered = (in_alerts[:, inside] * weight).sum(axis=1)
            worth = covered * precision**PRECISION_POWER * LENGTH_COST**length
            if (sound := worth * (precision >= LEAST_PRECISION)).max() > best[0]:
                best = sound.max(), (*parent, int(sound.argmax()))
            promise = covered * precision  # Later conditions can raise the precision, but not the cover.
            promise[parent] = 0
            order = np.argsort(-promise, kind="stable")
            for c in order[np.unique(column_of[order], return_index=True)[1]]:
                key = frozenset(column_of[[*parent, c]])  # One rule for each set of columns keeps the beam diverse.
                if promise[c] > found.get(key, (0,))[0]:
                    found[key] = promise[c], (*parent, int(c))
        beam = [rule for _, rule in sorted(found.values(), reverse=True)[:BEAM]]
    in_known = np.c_[in_flagged, in_accepted]
    chosen, inside = list(best[1]), in_alerts[list(best[1])].all(axis=0)
    for c in best[1]:  # A later condition may imply an earlier one.
        others = [other for other in chosen if other != c]
        if others and np.array_equal(*(np.bitwise_and.reduce(in_known[rule]) for rule in (others, chosen))):
            chosen = others
    return tuple(conditions[c] for c in sorted(chosen, key=lambda c: -weights[c, inside].sum()))


def _counts(matching: np.ndarray, parent: list[int]) -> np.ndarray:
    """For each condition, how many rows match both it and all those of the `parent`, from their packed bits."""
    shared = np.bitwise_and.reduce(matching[parent])
    some = np.flatnonzero(shared)
    return BITS_SET.take(matching.take(some, axis=1) & shared[some]).sum(axis=1, dtype=np.int32)


def _conditions(cells: pd.Series, known: Population) -> list[Condition]:
    column, gaps = cells.name, [Missing(cells.name)] * bool(cells.isna().any())
    if column not in known.steps:
        counts = cells.value_counts().head(MOST_LABELS)
        # What rare labels share is that they are not the commonest.
        labels = known.cells[column].value_counts().index
        others = [Equal(column, labels[0], negated=True)] if len(labels) > 2 else []
        return [*gaps, *(Equal(column, label) for label in counts.index[counts > 0]), *others]
    numbers, spread = cells[np.isfinite(cells)], known.spreads[column]
    limits = np.quantile(numbers, QUANTILES, method="nearest") if len(numbers) else []
    single = known.single[column]
    beyond = (
        Beyond(column, rounded(limit, spread, up), up, single)
        for up in (True, False)
        for limit in limits[:: 1 if up else -1]
    )
    return [*gaps, *dict.fromkeys(beyond)]
