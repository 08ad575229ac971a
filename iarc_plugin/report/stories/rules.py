"""Subgroup discovery by beam search: the short rule that matches many alerts, and few rows that the model accepts."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pandas as pd

from iarc_plugin.report.stories.conditions import Beyond, Condition, Equal, Missing, array_of
from iarc_plugin.report.words import rounded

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

    @cached_property
    def spreads(self) -> dict[Hashable, float]:
        """For each column of numbers, its spread among the accepted rows."""
        spreads = {}
        for column, step in self.steps.items():
            usual = self._parts[column][1]
            usual = np.sort(usual[np.isfinite(usual)])
            spread = np.ptp(np.quantile(usual, [0.25, 0.75])) or usual.std(ddof=1) if len(usual) > 1 else 0.0
            spreads[column] = float(max(spread, 10 * step, 1e-12))
        return spreads

    def matching(self, conditions: list[Condition]) -> list[np.ndarray]:
        """By condition, which flagged rows meet it, and which accepted ones, as packed bits."""
        return [
            np.packbits([condition.holds_for(self._parts[condition.column][part]) for condition in conditions], axis=1)
            for part in (0, 1)
        ]

    @cached_property
    def _parts(self) -> dict[Hashable, tuple[Any, Any]]:
        """By column, the cells of the flagged rows and of the accepted ones."""
        arrays = {column: array_of(cells) for column, cells in self.cells.items()}
        return {column: (cells[self.flagged], cells[~self.flagged]) for column, cells in arrays.items()}

    @cached_property
    def _base(self) -> float:
        return float(self.flagged.mean())

    def precision(self, flagged: np.ndarray, matched: np.ndarray) -> np.ndarray:
        """How much likelier than any row a matching one is to be flagged, from 0 to 1."""
        return np.maximum((flagged / (matched + 0.5) - self._base) / (1 - self._base + 1e-9), 0)


def best_rule(alerts: pd.DataFrame, blame: pd.DataFrame, known: Population) -> Rule:
    """The rule of most worth, or none. An alert counts only as far as the rule names a cell that it is blamed on."""
    with np.errstate(all="ignore"):
        shares = blame.to_numpy().T
        relevance = np.nan_to_num((2 * shares / shares.max(axis=0)).clip(0, 1))
    columns = np.argsort(-relevance.sum(axis=1), kind="stable")[:MOST_COLUMNS]
    columns = columns[relevance[columns].any(axis=1)]
    cells = {column: array_of(alerts[column]) for column in blame.columns[columns]}
    by_column = [_conditions(column, own, known) for column, own in cells.items()]
    if not (conditions := [condition for some in by_column for condition in some]):
        return ()
    spans = list(pairwise(accumulate([0, *(len(some) for some in by_column if some)])))
    in_alerts = np.array([condition.holds_for(cells[condition.column]) for condition in conditions])
    in_flagged, in_accepted = known.matching(conditions)
    weights = relevance[columns.repeat(list(map(len, by_column)))].astype(np.float32)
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
            named = frozenset(conditions[c].column for c in parent)
            for start, end in spans if length < MOST_CONDITIONS else ():
                c = start + int(promise[start:end].argmax())
                key = named | {conditions[c].column}  # One rule for each set of columns keeps the beam diverse.
                if promise[c] > found.get(key, (0,))[0]:
                    found[key] = promise[c], (*parent, c)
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


def _conditions(column: Hashable, cells: Any, known: Population) -> list[Condition]:
    gaps = [Missing(column)] * bool(pd.isna(cells).any())
    if column not in known.spreads:
        counts = pd.Series(cells).value_counts().head(MOST_LABELS)
        # What rare labels share is that they are not the commonest.
        labels = known.cells[column].value_counts().index
        others = [Equal(column, labels[0], negated=True)] if len(labels) > 2 else []
        return [*gaps, *(Equal(column, label) for label in counts.index[counts > 0]), *others]
    numbers, spread, single = np.sort(cells[np.isfinite(cells)]), known.spreads[column], known.single[column]
    cuts = dict.fromkeys(numbers[(QUANTILES * (len(numbers) - 1)).round().astype(int)].tolist() if len(numbers) else ())
    limits = ((rounded(cut, spread, up), up) for up in (True, False) for cut in (cuts if up else reversed(cuts)))
    return [*gaps, *(Beyond(column, limit, up, single) for limit, up in dict.fromkeys(limits))]
