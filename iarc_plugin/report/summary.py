"""The stories and the worst rows of a result, for a terminal or a notebook."""

from __future__ import annotations

import textwrap
from typing import NamedTuple

import numpy as np

from iarc_plugin.report import words
from iarc_plugin.report.findings import Findings
from iarc_plugin.report.page import render
from iarc_plugin.report.sentences import sentence
from iarc_plugin.report.stories.grouping import LEAST_ALERTS

MOST_ROWS, MOST_ANSWERS, MOST_NOTES, MOST_LETTERS, WIDTH = 10, 3, 5, 600, 100
MOST_STORIES = 5


class Entry(NamedTuple):
    """What is shown of one row or incident. The verdict and the severity are empty where there is none."""

    name: str
    verdict: str
    severity: str
    why: str
    lines: list[str]  # its answers, and any remarks
    priority: str = ""  # only once the explainer is taught


def as_text(findings: Findings) -> str:
    """The summary for a terminal."""

    def wrapped(text: str, indent: str = "") -> str:
        return textwrap.fill(
            text, WIDTH, initial_indent=indent, subsequent_indent=indent + "  ", break_on_hyphens=False
        )

    parts, entries = [wrapped(headline(findings))], _worst_rows(findings)
    parts += map(wrapped, _stories(findings))
    for name, verdict, severity, why, lines, priority in entries:
        facts = [verdict, priority and f"priority {priority}", severity and f"severity {severity}"]
        parts.append(f"row {name}" + f": {', '.join(filter(None, facts))}" * any(facts))
        parts += [wrapped(line, "  ") for line in (why, *lines) if line]
    return "\n".join([*parts, *map(wrapped, _footer(findings, len(entries)))])


def as_html(findings: Findings) -> str:
    """The summary for a notebook."""
    entries = _worst_rows(findings)
    footer, stories = _footer(findings, len(entries)), _stories(findings)
    return render(
        "notebook.html", noun="row", headline=headline(findings), stories=stories, entries=entries, footer=footer
    )


def severities(findings: Findings) -> np.ndarray:
    """Each row's severity, or NaN if nothing is the matter with it."""
    needs_nothing = findings.already_normal.copy()
    needs_nothing[list(findings.examination.diagnoses)] = False
    return np.where(needs_nothing, np.nan, findings.alarms.rarity)


def worst_first(findings: Findings) -> np.ndarray:
    """The rows' positions by falling priority. Rows that the model cannot score follow, and then the sound ones."""
    needs_nothing = findings.already_normal & np.isnan(severities(findings))
    return np.lexsort((np.where(needs_nothing, np.nan, -findings.urgency), needs_nothing))


def has_own_priorities(findings: Findings) -> bool:
    """Whether teaching has moved the priorities away from the severities."""
    return not np.array_equal(findings.priority, findings.alarms.rarity, equal_nan=True)


def tally(findings: Findings) -> dict[str, int]:
    """How many rows are answered, are not, and need no answer."""
    found, met = len(np.unique(findings.answers.owner)), int(findings.already_normal.sum())
    return {"with an answer": found, "with no answer": len(findings.rows) - found - met, findings.question.met: met}


def headline(findings: Findings) -> str:
    """How many rows have each status, and what the aim was."""
    counts = ", ".join(f"{count:,} {what}" for what, count in tally(findings).items() if count)
    rows = words.counted(len(findings.rows), "row")
    return f"{rows}{': ' * bool(counts)}{counts}. The aim is to {findings.question.aim}."


def no_answer(findings: Findings, position: int) -> str:
    """What to say of a row that has no answer."""
    if findings.already_normal[position]:
        return findings.question.met
    reason = findings.reasons.get(position, "no answer")
    return reason if reason.startswith("no answer") else f"no answer: {reason}"


def _stories(findings: Findings) -> list[str]:
    """The largest stories. Those of a few rows would only repeat the rows."""
    if np.bincount(findings.stories.of_row + 1)[1:].max(initial=0) < LEAST_ALERTS:
        return []
    stories = findings.stories.told
    shown = [story for story in stories[:MOST_STORIES] if story.alerts >= LEAST_ALERTS]
    lines = [f"story {number}, {words.clipped(story.sentence(), MOST_LETTERS)}" for number, story in enumerate(shown)]
    rest = words.counted(sum(story.alerts for story in stories[len(shown) :]), "more row")
    return lines + [f"... and {rest} in smaller stories: see .stories and .status.story"] * (len(shown) < len(stories))


def _worst_rows(findings: Findings) -> list[Entry]:
    """Rows of which there is nothing to say are listed only if they are few, and all are such."""
    order, has_news = worst_first(findings), ~findings.already_normal
    has_news[list(findings.reasons)] = True
    shown = order[has_news[order]] if has_news.any() or len(order) > MOST_ROWS else order
    return [_entry(findings, position) for position in shown[:MOST_ROWS].tolist()]


def _entry(findings: Findings, position: int) -> Entry:
    answers, (verdict, severity, why) = findings.narrator.answers_of(position), findings.verdict(position)
    lines = [
        f"{'or' if rank else 'answer'}: {sentence(findings.narrator.steps(answer))}"
        for rank, answer in enumerate(answers[:MOST_ANSWERS])
    ]
    if len(answers) > MOST_ANSWERS:
        lines.append(f"and {words.counted(len(answers) - MOST_ANSWERS, 'more answer')}")
    if (answers or findings.already_normal[position]) and (caveat := findings.reasons.get(position)):
        lines.append(f"note: {caveat.replace(why, 'it has that fault') if why else caveat}")
    elif not answers:
        lines.append(no_answer(findings, position))
    name = words.clipped(words.label(findings.rows.index[position]), 60)
    why, *lines = (words.clipped(text, MOST_LETTERS) for text in (why, *lines))
    priority = words.severity(findings.priority[position]) if why and has_own_priorities(findings) else ""
    return Entry(name, verdict, words.severity(severity) * bool(verdict), why, lines, priority)


def _footer(findings: Findings, shown: int) -> list[str]:
    notes, rest = findings.all_notes, len(findings.rows) - shown
    more = f"... and {words.counted(rest, 'more row')}: see .status, .sentences or .to_html(path)"
    lines = [more] if shown and rest else []
    lines += [f"Note: {words.clipped(note, MOST_LETTERS)}" for note in notes[:MOST_NOTES]]
    if len(notes) > MOST_NOTES:
        lines.append(f"... and {words.counted(len(notes) - MOST_NOTES, 'more note')}: see .notes and .laws.notes")
    return lines
