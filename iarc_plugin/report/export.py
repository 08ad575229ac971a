"""A result as strict JSON."""

from __future__ import annotations

import json
from typing import Any

from iarc_plugin.report.findings import Findings
from iarc_plugin.report.sentences import sentence
from iarc_plugin.search.query import KINDS
from iarc_plugin.tables.plain import plain

FORMAT, VERSION = "iarc-result", 1


def as_json(findings: Findings) -> str:
    """Every row with its answers, and every answer with its changes."""
    given, answers, narrator, question = findings.rows, findings.answers, findings.narrator, findings.question
    labels = findings.trained_labels
    names = plain(labels)
    place_of = [labels.index(given.labels[column.name]) for column in given.table.features]
    before, after = (
        list(zip(*(plain(rows.as_given(label)) for label in labels), strict=True))
        for rows in (given, findings.answer_rows)
    )
    row_scores, scores = plain(findings.row_scores), plain(answers.scores)
    costs = plain(findings.costs)
    story_of, blame = findings.stories.of_row.tolist(), findings.blame.tolist()

    def change(position: int, i: int, feature: int) -> dict[str, Any]:
        k, kind, (because, _) = place_of[feature], KINDS[answers.kinds[i, feature]], narrator.because(i, feature)
        return {
            "feature": names[k],
            "before": before[position][k],
            "after": after[i][k],
            "kind": kind,
            "because": because,
            **dict(zip(("fault", "low", "high"), plain(narrator.fault(i, feature)), strict=True)),
            "error_probability": plain(narrator.error_probability(i, feature)),
        }

    def answer(position: int, rank: int, i: int) -> dict[str, Any]:
        text, changes = sentence(narrator.steps(i)), [change(position, i, j) for j in narrator.changed(i)]
        return {
            "rank": rank,
            "score": scores[i],
            "cost": costs[i],
            "sentence": text,
            "values": after[i],
            "changes": changes,
        }

    rows = [
        {
            "row": label,
            "position": position,
            "status": findings.status[position],
            "reason": findings.reasons.get(position, ""),
            **{name: plain(part) for name, part in findings.verdict(position)._asdict().items()},
            "error_probability": plain(findings.error_probabilities[position]),
            "priority": plain(findings.priority[position]),
            "story": story_of[position] if story_of[position] >= 0 else None,
            "blame": blame[position],
            "score": row_scores[position],
            "values": before[position],
            "answers": [answer(position, rank, i) for rank, i in enumerate(narrator.answers_of(position))],
        }
        for position, label in enumerate(plain(given.index))
    ]
    content = {"format": FORMAT, "version": VERSION, "model": question.kind, "aim": question.aim, "columns": names}
    content |= {
        "dtypes": [str(given.sparse.get(label, given.cells[label].dtype)) for label in labels],
        "notes": findings.all_notes,
        "stories": [plain(story._asdict()) for story in findings.stories.told],
    }
    return json.dumps(content | {"rows": rows}, allow_nan=False)
