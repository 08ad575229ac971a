"""A `Result` as DiCE's own result objects."""

from __future__ import annotations

from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from dice_ml.diverse_counterfactuals import CounterfactualExamples

from iarc_plugin.report.status import ALREADY_NORMAL
from iarc_plugin.results.result import Result, findings_of
from iarc_plugin.tables.plain import plain


@dataclass
class Batch:
    """The rows and the answers of one call, each with the outcome column that DiCE expects."""

    result: Result
    outcome_name: str
    row_outcomes: Any
    answer_outcomes: Any

    @cached_property
    def rows(self) -> pd.DataFrame:
        return findings_of(self.result).rows.frame().assign(**{self.outcome_name: self.row_outcomes})

    @cached_property
    def answers(self) -> pd.DataFrame:
        frame = self.result.counterfactuals.droplevel("row").rename_axis(None)
        return frame.assign(**{self.outcome_name: self.answer_outcomes})


class Examples(CounterfactualExamples):
    """The answers for one row, with its line of the status table; `result` is the whole call's `Result`.

    Its tables are cut on first use, since that would take longer than the search does.
    """

    def __init__(self, batch: Batch, position: int, data_interface: Any, desired_class: Any, desired_range: Any):
        self._batch, self.result, self.position = batch, batch.result, position
        self.data_interface, self.desired_class, self.desired_range = data_interface, desired_class, desired_range
        self.model_type = "classifier" if desired_range is None else "regressor"
        self.test_pred = batch.row_outcomes[position]
        self.new_outcome = desired_class if desired_range is None else desired_range
        self.final_cfs_list, self.posthoc_sparsity_param = None, None

    @property
    def status(self) -> str:
        """Whether the row met the goal as it was ("already_normal"), and if not, "found" or "not_found"."""
        met = findings_of(self.result).already_normal[self.position]
        return ALREADY_NORMAL if met else findings_of(self.result).status[self.position]

    @property
    def reason(self) -> str:
        """Why the row has no answer; beside an answer, a caveat."""
        return findings_of(self.result).reasons.get(self.position, "")

    @property
    def verdict(self) -> str:
        """What is the matter with a flagged row: "fault", "rare" or "borderline"."""
        return self.result.status["verdict"].iat[self.position]

    @property
    def error_probability(self) -> float:
        """That the row holds a recording error."""
        return self.result.status["error_probability"].iat[self.position]

    @property
    def severity(self) -> float:
        """How unusual the row is, in standard deviations."""
        return self.result.status["severity"].iat[self.position]

    @property
    def why(self) -> str:
        """The reason for the verdict, as a sentence."""
        return self.result.status["why"].iat[self.position]

    @property
    def blame(self) -> pd.Series:
        """Each cell's share in the model's verdict."""
        return self.result.blame.iloc[self.position]

    @cached_property
    def test_instance_df(self) -> pd.DataFrame:
        """The row, with the model's verdict in the outcome column."""
        return self._batch.rows.iloc[self.position : self.position + 1].copy()

    @cached_property
    def final_cfs_df(self) -> pd.DataFrame | None:
        """The answers, the best first, or None if there is none."""
        start, stop = np.searchsorted(self.result.positions, [self.position, self.position + 1])
        return self._batch.answers.iloc[start:stop].copy() if stop > start else None

    @cached_property
    def final_cfs_df_sparse(self) -> pd.DataFrame | None:
        """The same answers: the search has made them sparse already."""
        return None if self.final_cfs_df is None else self.final_cfs_df.copy()

    def to_json(self, serialization_version: str) -> str:
        """DiCE's JSON for this row, with every cell exact."""
        exact = copy(self)
        exact.test_instance_df = _plain_cells(self.test_instance_df)
        exact.final_cfs_df_sparse = None if self.final_cfs_df is None else _plain_cells(self.final_cfs_df)
        if isinstance(self.desired_class, bool | float):  # DiCE's schema takes only text and integers.
            exact.desired_class = int(self.desired_class) if self.desired_class % 1 == 0 else str(self.desired_class)
        return CounterfactualExamples.to_json(exact, serialization_version)

    def _visualize_internal(self, *args: Any, **kwargs: Any) -> None:
        if self.final_cfs_df is None:  # DiCE's `visualize` methods print.
            print(f"\nNo counterfactuals: {self.reason or self.status.replace('_', ' ')}")
        else:
            super()._visualize_internal(*args, **kwargs)

    def _dump_output(self, content: Any, show_only_changes: bool = False, is_notebook_console: bool = False) -> None:
        # DiCE's own comparison hides changes to large numbers, and fails on gaps.
        if show_only_changes:
            content = content.astype(object).where(changed(self.test_instance_df, content), "-")
        super()._dump_output(content, False, is_notebook_console)


def changed(row: pd.DataFrame, answers: pd.DataFrame) -> np.ndarray:
    """Which cells of `answers` differ from the row's; a gap equals a gap."""
    return _plain_cells(answers).to_numpy() != _plain_cells(row[answers.columns]).to_numpy()


def _plain_cells(frame: pd.DataFrame) -> pd.DataFrame:
    """Cells that JSON can hold exactly; DiCE would turn every number into a float, and drop dates."""
    return pd.DataFrame(plain(frame), frame.index, frame.columns, dtype=object)
