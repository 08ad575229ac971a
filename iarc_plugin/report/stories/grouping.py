"""Parts a queue of alerts into groups that have one cause."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import union_categoricals
from scipy.stats import mannwhitneyu

from iarc_plugin.report.judges import Judge
from iarc_plugin.report.stories.conditions import Beyond, Day, Equal, all_hold
from iarc_plugin.report.stories.rules import Population, Rule, best_rule
from iarc_plugin.report.stories.segments import expected_shares, most_over_represented
from iarc_plugin.tables import Rows
from iarc_plugin.tables.rows import hashes

MOST_RULES = 10
LEAST_ALERTS, LEAST_SHARE = 4, 0.02  # for a rule
MOST_SEARCHED, MOST_KNOWN = 3_000, 20_000  # alerts, and input rows, that the search for rules looks at
MOSTLY = 0.8
APART = 0.95  # the chance that an alert of a segment is further out than another, if they have different causes


class Group(NamedTuple):
    """Some alerts, by their positions among the input rows. Without a rule, they share only their most blamed cell."""

    rule: Rule
    members: np.ndarray


@dataclass(frozen=True, eq=False)
class Queue:
    """Input rows and training rows, with the model's verdict on each, and the blame of the alerts."""

    rows: Rows
    blame: np.ndarray  # (input row, feature)
    sample: Rows
    ids: np.ndarray  # by feature; no story rests on them
    judge: Judge

    @cached_property
    def groups(self) -> list[Group]:
        """Each alert is in the group of the first rule that it matches.

        The others are grouped by their most blamed cell, and by whether that is high or low.
        """
        groups, left = [], self.judge.alerts
        for rule in self._rules() if len(left) >= LEAST_ALERTS else ():
            matched = all_hold(rule, self._at(left))
            groups.append(Group(rule, left[matched]))
            left = left[~matched]
        most_blamed, table = self.blame[left].argmax(axis=1), self.rows.table
        is_high = np.zeros(len(left), dtype=bool)
        for j in np.flatnonzero((np.bincount(most_blamed, minlength=len(table.features)) > 1) & ~table.discrete):
            is_high |= (most_blamed == j) & (self.rows.values[left, j] > pd.Series(self.sample.values[:, j]).median())
        keys = 2 * most_blamed + is_high
        return groups + [Group((), left[keys == key]) for key in np.unique(keys)]

    def _rules(self) -> list[Rule]:
        rules: list[Rule] = []
        left = self._searched
        for burst in self._bursts():
            inside = left[burst.holds(self._at(left))]
            if len(inside) >= self._least:
                rule = self._best_rule(inside)
                rules.append((*rule, burst) if all_hold(rule, self._at(inside)).mean() >= MOSTLY else (burst,))
                left = left[~all_hold(rules[-1], self._at(left))]
        while len(rules) < MOST_RULES and len(left) >= self._least:
            matched = all_hold(rule := self._best_rule(left), self._at(left))
            if not rule or matched.sum() < self._least:
                break
            rules += self._split(rule, left[matched])
            left = left[~matched]
        return rules

    @cached_property
    def sample_flagged(self) -> np.ndarray:
        """Which training rows miss the goal."""
        return self.judge.sample_flagged

    @cached_property
    def training(self) -> pd.DataFrame:
        """The training rows as conditions read them."""
        return self._cells.iloc[len(self.rows) :]

    def segments(self, members: np.ndarray) -> list[pd.Series]:
        """By column, the shares of the labels that are over-represented among some alerts."""
        return most_over_represented(self._labels.iloc[members], self._expected) if len(members) >= LEAST_ALERTS else []

    def condition(self, column: Hashable, label: object) -> Equal:
        """That a row is in one of the `segments`."""
        return (Day if column in self._days else Equal)(column, label)

    def _bursts(self) -> Iterator[Equal]:
        """Days with many alerts, and segments that have many more than they had among the training rows."""
        flagged = self._labels.iloc[len(self.rows) :][self.sample_flagged]
        expected = {
            column: shares
            if column in self._days
            else np.maximum(shares, flagged[column].value_counts() / max(len(flagged), 1))
            for column, shares in self._expected.items()
        }
        alerts = self._labels.iloc[self._searched]
        for shares in most_over_represented(alerts, expected):
            # Several neighbouring numbers are a range, which a rule tells better.
            if (
                shares.name not in self._known.steps
                or shares.iloc[0] > 3 * alerts[shares.name].value_counts(normalize=True).iloc[1:].max()
            ):
                yield from (self.condition(shares.name, label) for label in shares.index)

    def _split(self, rule: Rule, members: np.ndarray) -> list[Rule]:
        """The rule, or two where one segment lies well beyond its other alerts, as a shop that reports cents does."""
        cells, lead = self._at(members), rule[0]
        for shares in self.segments(members) if isinstance(lead, Beyond) else ():
            segment, numbers = self.condition(shares.name, shares.index[0]), cells[lead.column].to_numpy()
            inside = segment.holds(cells)
            if shares.name != lead.column and len(shares) == 1 and min(inside.sum(), (~inside).sum()) >= self._least:
                order = mannwhitneyu(numbers[inside], numbers[~inside]).statistic / inside.sum() / (~inside).sum()
                if max(order, 1 - order) >= APART:
                    return [(*rule, segment), (*rule, replace(segment, negated=True))]
        return [rule]

    def _best_rule(self, members: np.ndarray) -> Rule:
        blame = pd.DataFrame(self.blame[members][:, ~self.ids], columns=self._features)
        return best_rule(self._at(members), blame, self._known) if len(self._features) else ()

    @cached_property
    def _features(self) -> pd.Index:
        """The input's labels for the features that are no ids."""
        names = compress(self.rows.table.feature_names, ~self.ids)
        return pd.Index([self.rows.labels[name] for name in names], tupleize_cols=False)

    def _at(self, positions: np.ndarray) -> pd.DataFrame:
        return self._cells.iloc[positions]

    @cached_property
    def _searched(self) -> np.ndarray:
        return _at_most(MOST_SEARCHED, self.judge.alerts)

    @property
    def _least(self) -> float:
        return max(LEAST_ALERTS, LEAST_SHARE * len(self._searched))

    @cached_property
    def _cells(self) -> pd.DataFrame:
        """The input rows, followed by the training rows: the features that are no ids, and the days of any times."""
        table, cells = self.rows.table, {}
        for column in table.columns:
            label = self.rows.labels[column.name]
            if label not in self._days and label not in self._features:
                continue
            if column.role in ("numeric", "integer") and not table.binary[j := table.position(column.name)]:
                cells[label] = np.r_[self.rows.values[:, j], self.sample.values[:, j]]
                continue
            own, trained = (_as_labels(rows.column(column.name)) for rows in (self.rows, self.sample))
            if column.name in getattr(self.sample.table, "left_out", ()):  # A saved explainer has stand-ins for them.
                trained = pd.Categorical.from_codes(np.full(len(trained), -1), own.categories)
            both = union_categoricals([own, trained])
            if label in self._days:
                days = _as_labels(np.array([str(time)[:10] for time in both.categories], dtype=object))
                both = days.take(both.codes, allow_fill=True)
            cells[label] = both
        return pd.DataFrame(cells, pd.RangeIndex(len(self.rows) + len(self.sample)))

    @cached_property
    def _days(self) -> set[Hashable]:
        """The columns of times that are written, or would be printed, as year-month-day."""
        others = [column.name for column in self.rows.table.columns if column.role in ("ignored", "date")]
        firsts = {name: pd.Series(self.rows.column(name)).dropna().head().astype(str) for name in others}
        return {
            self.rows.labels[name]
            for name, cells in firsts.items()
            if len(cells) and cells.str.match(r"\d{4}-\d\d-\d\d").all()
        }

    @cached_property
    def _labels(self) -> pd.DataFrame:
        """The columns that sort rows into segments: labels, and whole numbers with few values."""
        cells, steps = self._cells, self._known.steps
        codes = [column for column in steps.index[steps == 1] if cells[column].nunique() ** 2 <= len(cells)]
        labels = {name: own.astype("category") for name, own in cells.items() if name in codes or name not in steps}
        return pd.DataFrame(labels, cells.index)

    @cached_property
    def _expected(self) -> dict[Hashable, pd.Series]:
        alerts, is_other = self._labels.iloc[self._searched], np.ones(len(self._cells), dtype=bool)
        is_other[self.judge.alerts] = False
        # The training rows are mostly of other days, so the input's own rows tell better how busy a day was.
        is_own = is_other & (np.arange(len(is_other)) < len(self.rows))
        is_dated = is_own if is_own.sum() >= len(self.judge.alerts) else is_other
        return {
            column: expected_shares(alerts[column], cells[is_dated if column in self._days else is_other])
            for column, cells in self._labels.items()
        }

    @cached_property
    def _known(self) -> Population:
        """The training rows, and the input rows that are not among them."""
        judged = _at_most(MOST_KNOWN, self.judge.positions)
        own, trained = (
            hashes(np.where(self.ids, 0, values)) for values in (self.rows.values[judged], self.sample.values)
        )
        new = judged[~pd.Index(own).isin(trained)]
        cells, grid = self._at(np.r_[new, len(self.rows) + np.arange(len(self.sample))]), self.rows.grid
        features = pd.DataFrame({"step": grid.step[~self.ids], "single": grid.single[~self.ids]}, self._features)
        numbers = features.loc[[cells[label].dtype == float for label in features.index]]
        return Population(
            cells, np.r_[np.isin(new, self.judge.alerts), self.sample_flagged], numbers["step"], numbers["single"]
        )


def _as_labels(cells: Any) -> pd.Categorical:
    """In the order in which they first occur, whatever their dtype."""
    codes, labels = pd.Series(cells).factorize()
    return pd.Categorical.from_codes(codes, pd.Index(labels.astype(object), dtype=object, tupleize_cols=False))


def _at_most(count: int, positions: np.ndarray) -> np.ndarray:
    return np.sort(np.random.default_rng(0).permutation(positions)[:count])
