"""One lawful change for all the alerts of a story, and the share of them that then pass."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from iarc_plugin.laws import Laws
from iarc_plugin.laws.propagation import Link, propagate
from iarc_plugin.report import words
from iarc_plugin.report.gauges import Gauge
from iarc_plugin.report.judges import Judge
from iarc_plugin.report.stories.conditions import spelled
from iarc_plugin.search.query import ACTION, REPAIR, Answers
from iarc_plugin.tables import Limits, Normal, Rows
from iarc_plugin.tables.rows import differs

MOST_EDITS, MOST_COLUMNS = 3, 4
MOST_TRIED, FEW_TRIED = 60, 6  # alerts on which the candidates are compared; few, where each costs a call of the model
LEVELS = np.array([0.99, 0.95, 0.9, 0.75, 0.5, 0.25, 0.1])  # quantiles of the normal rows
ANSWER_LEVELS = [0.1, 0.5, 0.9]  # and of the rows' own answers
# A further edit must get so many more of the alerts accepted, and so must each further level.
EDIT_COST, LEVEL_COST = 0.1, 0.03
LEAST_MENDED = 0.2  # A change that helps fewer is no change for the story.


class Edit(NamedTuple):
    """The same change to one cell of every row."""

    feature: int
    kind: Literal["cap", "raise", "set", "scale"]
    value: float
    level: int = 0

    def applied(self, cells: np.ndarray) -> np.ndarray:
        if self.kind == "set":
            return np.full_like(cells, self.value)
        return {"cap": np.minimum, "raise": np.maximum, "scale": np.multiply}[self.kind](cells, self.value)

    def words(self, gauge: Gauge) -> str:
        if self.kind == "scale":
            factor = spelled(round(max(self.value, 1 / self.value)))
            return f"{gauge.name} {'multiplied' if self.value > 1 else 'divided'} by {factor}"
        if self.kind == "set":
            return f"{gauge.name} set to {gauge.text(self.value)}"
        verb = "capped at" if self.kind == "cap" else "raised to at least"
        return f"{gauge.name} {verb} {gauge.grouped(spelled(self.value))}"


@dataclass(frozen=True, eq=False)
class Remedy:
    """Greedy search among the columns that the alerts' own answers change, or that they are blamed on."""

    rows: Rows
    blame: np.ndarray
    answers: Answers  # the best answer of each row that has one
    judge: Judge
    limits: Limits
    laws: Laws
    normal: Normal

    def told(self, gauges: list[Gauge]) -> tuple[str, float]:
        """The change in words, and the share of the rows that may take it and then pass; NaN if none helps."""
        with np.errstate(all="ignore"):
            edits = self._best()
            values, is_allowed, _ = self._applied(edits, np.arange(len(self.rows)))
        owner = np.flatnonzero(is_allowed)
        mended = self.judge.accepts(self.rows.changed_to(values[owner], owner)).sum() / len(self.rows) if edits else 0
        if mended < LEAST_MENDED:
            return "", np.nan
        moved = np.asarray(differs(self.rows.values, values)[owner].any(axis=0))
        moved[[j for edit in edits for j in self._group_of(edit.feature)]] = False
        followers = words.listing([gauges[j].name for j in np.flatnonzero(moved)], MOST_EDITS)
        change = words.listing([edit.words(gauges[edit.feature]) for edit in edits])
        return change + f" ({followers} following)" * bool(followers), mended

    def _best(self) -> list[Edit]:
        count = FEW_TRIED if self.judge.is_slow else MOST_TRIED
        tried = np.unique(np.linspace(0, len(self.rows) - 1, count).astype(int))
        candidates = list(self._candidates())
        chosen: list[Edit] = []
        best: tuple[float, list[Edit]] = 0.0, []
        while candidates and len(chosen) < MOST_EDITS and best[0] < 1 - EDIT_COST:
            values, _, is_lawful = zip(*(self._applied([*chosen, edit], tried) for edit in candidates), strict=True)
            loss = self.judge.loss(self.rows, np.concatenate(values), np.tile(tried, len(candidates)))
            loss = np.where(is_lawful, np.nan_to_num(loss.reshape(len(candidates), -1), nan=np.inf), np.inf)
            levels = np.array([sum(edit.level for edit in (*chosen, last)) for last in candidates])
            worth = (loss <= 0).mean(axis=1) * (1 - LEVEL_COST * levels) - EDIT_COST * len(chosen)
            if worth.max() > best[0]:
                best = worth.max(), [*chosen, candidates[worth.argmax()]]
            # Where one edit is far from enough, the next builds on the one that comes nearest.
            chosen.append(candidates[worth.argmax() if worth.max() > 0.5 else np.median(loss, axis=1).argmin()])
            candidates = [edit for edit in candidates if edit.feature != chosen[-1].feature]
        return best[1]

    def _candidates(self) -> Iterator[Edit]:
        is_made = np.isin(self.answers.kinds, (ACTION, REPAIR))
        blame = self.blame.clip(min=0)
        interest = is_made.sum(axis=0) + np.nansum(blame / blame.sum(axis=1, keepdims=True), axis=0)
        interest[self.limits.immutable | self.normal.ids] = 0
        for j in np.argsort(-interest, kind="stable")[: min(MOST_COLUMNS, np.count_nonzero(interest))].tolist():
            before, after = (
                self.rows.values[self.answers.owner, j][is_made[:, j]],
                self.answers.values[is_made[:, j], j],
            )
            factor = 10 ** np.round(np.log10(np.median(after / before))) if len(after) else 1
            if self.normal.table.discrete[j]:
                codes, counts = np.unique(after[after >= 0], return_counts=True)
                usual = [*codes[np.argsort(-counts, kind="stable")[:2]], *[self.normal.centre[j]] * self.judge.is_model]
                yield from (Edit(j, "set", code) for code in dict.fromkeys(usual))
            elif (
                factor != 1
                and np.isclose(after, before * factor, 0.01, self.rows.grid.step[j]).mean() > 0.5
                and 0 < factor < np.inf
            ):
                yield Edit(j, "scale", factor)
            elif self.judge.is_model:
                yield from self._levels(
                    j, after - before if len(after) else self.normal.centre[j] - self.rows.values[:, j]
                )

    def _levels(self, j: int, moves: np.ndarray) -> Iterator[Edit]:
        """Ever stricter limits on the side that the `moves` lead away from; for gaps, the usual value."""
        if np.isnan(moves).mean() > 0.5:
            yield Edit(j, "set", self.normal.centre[j])
            return
        down, spread, step = bool(np.nanmedian(moves) < 0), self.normal.scale[j], 10 * self.rows.grid.step[j]
        limits = np.nanquantile(self.normal.values[:, j], LEVELS if down else 1 - LEVELS)
        if len(self.answers.owner):  # A segment such as a big city may have no lawful value at any of those.
            limits = np.r_[limits, np.quantile(self.answers.values[:, j], ANSWER_LEVELS)]
        limits = limits[np.isfinite(limits)].clip(self.limits.low[j], self.limits.high[j])
        readable = {words.rounded(limit, max(min(spread, abs(limit) or spread), step), down) for limit in limits}
        for level, limit in enumerate(sorted(readable, reverse=down)):
            yield Edit(j, "cap" if down else "raise", limit, level)

    def _applied(self, edits: list[Edit], positions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Some rows after the edits; which keep the constraints and stated laws; and which the learned laws too."""
        before, limits, table = self.rows.values[positions], self.limits, self.normal.table
        values = before.copy()
        for edit in edits:
            values[:, self._group_of(edit.feature)] = 0  # A dummy that is set clears the others.
            values[:, edit.feature] = self.rows.grid.snap(edit.applied(before[:, edit.feature]), edit.feature)
        is_edited = differs(before, values)
        ends = np.where(is_edited | limits.immutable, values, [np.fmin(table.low, before), np.fmax(table.high, before)])
        for edit in (edit for edit in edits if edit.kind != "scale"):  # A cap holds for a cell that follows, too.
            ends[..., edit.feature] = edit.applied(ends[..., edit.feature])
        hard: list[np.ndarray] = []
        learned: list[np.ndarray] = []
        for link in self._links:
            if differs(before, values)[:, [link.law.effect, *link.law.causes]].any():
                (learned if link.law.learned else hard).append(self._follow(link, positions, values, ends))
        hard += [(order.breach(values) > 0) & (order.breach(before) == 0) for order in self.laws.orderings]
        hard += [breach > 0 for _, breach in limits.breaches(before, values, self.normal.impossible(before))]
        is_allowed = ~np.any([is_edited.sum(axis=1) > limits.max_changes, *hard], axis=0)
        return values, is_allowed, ~np.any([~is_allowed, *learned], axis=0)

    def _follow(self, link: Link, positions: np.ndarray, values: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """Move one effect in `values` with its causes, and say which rows have come to break its law.

        A row that came with a breach keeps its residual, as mending that is a change which the words do not name.
        """
        law, j, before, broken = link.law, link.law.effect, self.rows.values[positions], link.broken[positions]
        follows = differs(before, values)[:, law.causes].any(axis=1)
        if (drifts := follows & broken).any() and not (law.exact or law.categorical or law.loose):
            shifted = self.rows.grid.snap(values[:, j] + np.nan_to_num(law.expect(values) - law.expect(before)), j)
            values[drifts, j] = shifted.clip(*ends[..., j])[drifts]
        low, high = np.where((follows & (law.exact | ~broken))[:, None], ends, values)
        own = Link(law, link.effect[positions], link.expected[positions], broken)
        return (propagate([own], values, low, high, self.rows.grid).breaches[0] > 0) & ~broken

    def _group_of(self, feature: int) -> np.ndarray:
        return next((group for group in self.limits.dummies if feature in group), np.array([feature]))

    @cached_property
    def _links(self) -> list[Link]:
        return [Link.of(law, self.rows.values) for law in self.laws.mechanisms]
