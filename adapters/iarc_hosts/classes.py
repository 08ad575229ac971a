"""The classes that the hosts show beside rows and answers."""

from __future__ import annotations

import numpy as np

from iarc_plugin.models import Scorer
from iarc_plugin.results.result import Result, findings_of


def predicted_classes(scorer: Scorer, result: Result) -> tuple[np.ndarray, np.ndarray]:
    """For the rows and for the answers: the position of the class that the model predicts, or -1 where it fails.

    A model with a cutoff of its own may not predict its likeliest class, so a classifier is asked again.
    """
    findings = findings_of(result)
    if findings.question.kind == "classifier":
        return scorer.labels(findings.rows), scorer.labels(findings.answer_rows)
    # A result's scores already agree with the detector's verdicts.
    before, after = findings.row_scores, findings.answers.scores
    if not findings.question.has_model:
        return np.where(np.isnan(before), -1, ~findings.already_normal), np.zeros(len(after), dtype=int)
    return np.where(np.isnan(before), -1, before > scorer.threshold), (after > scorer.threshold).astype(int)
