"""What an explainer returns."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from iarc_plugin.causal.laws import Laws
from iarc_plugin.query import KINDS, Answers
from iarc_plugin.report import export, page, queue, summary
from iarc_plugin.report.question import Question
from iarc_plugin.report.sentences import sentence
from iarc_plugin.report.steps import Narrator
from iarc_plugin.tables import Normal, Rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["Question", "Result", "findings_of"]


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The answers for some rows: as tables, as sentences, and as a plot, a page or JSON."""

    rows: Rows
    row_scores: np.ndarray
    already_normal: np.ndarray
    answers: Answers
    normal: Normal
    laws: Laws
    question: Question = field(default_factory=Question)

    @cached_property
    def counterfactuals(self) -> pd.DataFrame:
        """One line an answer, indexed by (row, rank), with the input's columns and dtypes."""
        return self.answer_rows.frame(self._index)

    @cached_property
    def scores(self) -> pd.Series:
        """The model's score for each answer."""
        return pd.Series(self.answers.scores, self._index, name="score")

    @property
    def positions(self) -> np.ndarray:
        """For each line of `counterfactuals`, the position of its input row."""
        return self.answers.owner

    @cached_property
    def status(self) -> pd.DataFrame:
        """One line an input row: its status, the reason for it, the row's own score, and its position."""
        status = np.where(self.already_normal, "already_normal", "not_found")
        status[self.answers.owner] = "found"
        positions = range(len(status))
        reasons = [self.answers.reasons.get(position, "") for position in positions]
        columns = {"status": status, "reason": reasons, "score": self.row_scores, "position": np.array(positions, int)}
        return pd.DataFrame(columns, index=self.rows.index)

    @cached_property
    def changes(self) -> pd.DataFrame:
        """One line a changed cell, causes before their effects."""
        answers, features = self.answers, self.rows.table.features
        order = self.narrator.causal_order
        answer, feature = np.nonzero(answers.kinds[:, order])
        feature, position = order[feature], answers.owner[answer]
        before, after, names = np.empty((3, len(answer)), dtype=object)
        for j in np.unique(feature):
            here, name = np.flatnonzero(feature == j), features[j].name
            before[here] = np.asarray(self.rows.column(name)[position[here]].astype(object))
            after[here] = np.asarray(self.answer_rows.column(name)[answer[here]].astype(object))
            names[here] = pd.Series([self.rows.labels[name]], dtype=object).to_numpy()
        columns: dict[str, Any] = {
            "row": self.rows.index.to_flat_index()[position],
            "position": position,
            "rank": answers.rank[answer],
            "feature": names,
            "before": pd.Series(before, dtype=object),
            "after": pd.Series(after, dtype=object),
            "kind": KINDS[answers.kinds[answer, feature]],
            "because": [self.narrator.because(i, j)[0] for i, j in zip(answer.tolist(), feature.tolist(), strict=True)],
        }
        if not self.rows.table.categorical.any():
            columns |= {side: pd.to_numeric(columns[side]).astype(float) for side in ("before", "after")}
        return pd.DataFrame(columns)

    @cached_property
    def sentences(self) -> pd.Series:
        """Each answer in plain words, indexed like `counterfactuals`."""
        texts = [sentence(self.narrator.steps(answer)) for answer in range(len(self.positions))]
        return pd.Series(texts, self._index, dtype=str, name="sentence")

    def plot(self, row: Hashable = None, *, position: int | None = None, rank: int = 0) -> Figure:
        """Draw one answer against the normal ranges, and on the causal graph.

        `row` is the input's label; give `position` instead where labels repeat. A result of one row needs neither.
        """
        from iarc_plugin.report import plots

        position = self._position(row, position)
        answers = self.narrator.answers_of(position)
        if rank not in range(max(len(answers), 1)):
            raise ValueError(f"There is no rank {rank!r}: ranks count from 0, and the row's answers are {len(answers)}")
        return plots.plot(self, position, answers[rank] if answers else None)

    def to_html(self, path: str | PathLike[str], series: Iterable[Any] = (), title: str | None = None) -> None:
        """Write one self-contained page for all the rows, followed by any time-series results in `series`."""
        sections = [section for result in series for section in result.sections()]
        page.write(path, queue.as_page(self, title, sections))

    def to_json(self) -> str:
        """Every row and answer as strict JSON, with numbers exact and gaps as null."""
        return export.as_json(self)

    def __repr__(self) -> str:
        return summary.as_text(self)

    def _repr_html_(self) -> str:
        return summary.as_html(self)

    @cached_property
    def narrator(self) -> Narrator:
        return Narrator(self)

    @cached_property
    def answer_rows(self) -> Rows:
        return self.rows.changed_to(self.answers.values, self.answers.owner)

    @cached_property
    def _index(self) -> pd.MultiIndex:
        codes, labels = self.rows.index.to_flat_index().factorize()
        ranks = self.answers.rank
        levels = [labels, np.arange(ranks.max(initial=0) + 1)]
        return pd.MultiIndex(levels, [codes[self.answers.owner], ranks], names=["row", "rank"], verify_integrity=False)

    def _position(self, row: Hashable, position: int | None) -> int:
        positions = np.arange(len(self.rows))
        if row is not None:
            try:
                positions = np.atleast_1d(positions[self.rows.index.get_loc(row)])
            except (KeyError, TypeError, pd.errors.InvalidIndexError):
                first = self.rows.index[:5].tolist()
                raise KeyError(f"No row has the label {row!r}; the first labels are {first}") from None
        if position is None and len(positions) == 1:
            return int(positions[0])
        if position is None or position not in positions:
            which = "rows" if row is None else f"rows labelled {row!r}"
            choices = np.array2string(positions, separator=", ", threshold=10)
            raise ValueError(
                f"Pick one of the {len(positions):,} {which} by its label, or with position= one of {choices}"
            )
        return int(position)


def findings_of(result: Result) -> Result:
    """The arrays behind a result, for the adapters and for `compare`."""
    return result
