"""Words for what stood in an answer's way."""

from __future__ import annotations

from itertools import compress

import numpy as np

from iarc_plugin.laws import Laws
from iarc_plugin.search.breaches import law_breaches, limit_breaches
from iarc_plugin.search.evolution import Evolution
from iarc_plugin.search.query import ACTION, Answers, Query
from iarc_plugin.search.space import Space
from iarc_plugin.search.trends import Trends
from iarc_plugin.tables import Table
from iarc_plugin.tables.rows import differs

MOST_NAMED = 6
STRANDED = "{} cannot reach its range, one way or at its precision"


def obstacles(run: Evolution, read: np.ndarray) -> dict[int, str]:
    """For each row without a valid candidate: the limits in its way, and what its closest candidate still broke.

    `read` marks the cells to which the model responds.
    """
    space, limits, table = run.space, run.space.query.limits, run.space.normal.table
    if not len(unanswered := np.flatnonzero(run.best.loss[:, 0] > 0)):
        return {}
    closest = space.decode(run.population.least(run.population.loss).genes)
    breaches = [*law_breaches(space.laws, table, closest.values), *limit_breaches(space, closest)]
    neighbours, names = run.near.nearest(space.origin[:, 0], 1), [repr(column.name) for column in table.features]
    barred = _barred(space, neighbours[:, 0], read)
    blocked, phrases = np.stack(np.broadcast_arrays(*barred.values())), list(barred)
    # A cell that cannot reach its range rules out every answer, so it comes first; then the furthest from normal.
    distance = space.sizes(neighbours - space.normal.filled(space.before))[:, 0]
    order = np.lexsort((-distance, ~barred[STRANDED]))
    always = [f"the rule {rule.expression.text!r}" for rule in limits.rules]
    always += [f"a forbidden move of {names[j]}" for j, _, _ in limits.forbidden]
    always += [f"max_changes={limits.max_changes}"] * (limits.max_changes < len(names))
    ignored = [name for name, role in table.roles.items() if role == "ignored"][:MOST_NAMED]
    otherwise = "the model accepted no candidate" + f" (the ignored columns {ignored} never change)" * bool(ignored)

    reasons = {}
    for row in unanswered.tolist():
        features = [j for j in order[row] if blocked[:, row, j].any()]
        parts = [phrases[blocked[:, row, j].argmax()].format(names[j]) for j in features[:MOST_NAMED]]
        parts += [f"limits on {len(features) - MOST_NAMED} more of the columns"] * (len(features) > MOST_NAMED)
        unkept = [name for name, amount in breaches if amount[row].any()]
        parts += [f"{name} could not be kept" for name in unkept[:MOST_NAMED]]
        parts += [f"{name} applies" for name in dict.fromkeys(always) if name not in unkept]
        reasons[row] = f"no answer within the search budget: {'; '.join(parts) or otherwise}"
    return reasons


def _barred(space: Space, neighbours: np.ndarray, read: np.ndarray) -> dict[str, np.ndarray]:
    """Each kind of limit in words, and the cells in which it lies between a row and its nearest accepted one."""
    before, limits = space.before[:, 0], space.query.limits
    impossible = space.normal.impossible(before)
    matters = read | ~read.any(axis=1, keepdims=True)
    matters[:, [law.effect for law in space.laws.mechanisms]] = True
    beyond = (neighbours < limits.low) | (neighbours > limits.high)
    for j, codes in limits.categories.items():
        beyond[:, j] = ~np.isin(neighbours[:, j], codes)
    return {
        STRANDED: space.bounds.stranded[:, 0],
        "{} is protected": limits.protected & matters,
        "{} is immutable and its value is impossible": limits.immutable & impossible & matters,
        "{} is immutable": limits.immutable & matters,
        "{} may only increase": limits.rising & (neighbours < before) & ~impossible & matters,
        "{} may only decrease": limits.falling & (neighbours > before) & ~impossible & matters,
        "{} must stay in its range": beyond & matters,
    }


def laws_given_up(answers: Answers, laws: Laws, table: Table) -> dict[int, str]:
    """For rows whose answers break learned laws, which ones."""
    breaches = dict(law_breaches(laws, table, answers.values))
    reasons = {}
    for row in np.unique(answers.owner).tolist():
        if broken := [name for name, breach in breaches.items() if breach[answers.owner == row].any()]:
            reasons[row] = f"learned laws gave way, as no answer was found that keeps them all: {', '.join(broken)}"
    return reasons


def newly_unusual(answers: Answers, before: np.ndarray, laws: Laws, table: Table) -> dict[int, str]:
    """For rows whose answers break one of some learned `laws` that the row itself kept, which one."""
    reasons: dict[int, str] = {}
    now, then = (dict(law_breaches(laws, table, values)) for values in (answers.values, before[answers.owner]))
    for name in now:
        rows = answers.owner[(now[name] > 0) & (then[name] == 0)].tolist()
        reasons |= dict.fromkeys(rows, f"the answer is unusual by {name}, which is only a learned pattern")
    return reasons


def still_unusual(answers: Answers, laws: Laws, table: Table) -> dict[int, str]:
    """For rows that broke some learned `laws` and whose answers still do, which one."""
    reasons: dict[int, str] = {}
    for name, breach in law_breaches(laws, table, answers.values):
        text = f"the row is unusual by {name}, which is only a learned pattern, and so is its answer"
        reasons |= dict.fromkeys(answers.owner[breach > 0].tolist(), text)
    return reasons


def against_trends(answers: Answers, before: np.ndarray, trends: Trends, table: Table) -> dict[int, str]:
    """For rows whose answers act against clear trends, in which columns."""
    against = (trends.gain(before[answers.owner], answers.values) < 0) & (answers.kinds == ACTION) & trends.clear
    reasons = {}
    for row in np.unique(answers.owner[against.any(axis=1)]).tolist():
        names = ", ".join(
            repr(table.feature_names[j]) for j in np.flatnonzero(against[answers.owner == row].any(axis=0))
        )
        reasons[row] = f"the answer goes against the model's overall trend in {names}, as no other was found"
    return reasons


def undoing(answers: Answers, before: np.ndarray, past: np.ndarray, table: Table) -> dict[int, str]:
    """For rows whose answers change records of the `past`, which ones."""
    undone, reasons = differs(before[answers.owner], answers.values) & past, {}
    for row in np.unique(answers.owner[undone.any(axis=1)]).tolist():
        names = ", ".join(map(repr, compress(table.feature_names, undone[answers.owner == row].any(axis=0))))
        reasons[row] = f"the answer changes what looks like a record of the past, {names}, as no other was found"
    return reasons


def without_margin(answers: Answers, query: Query) -> dict[int, str]:
    """For rows that were offered a short answer that falls short of the query's margin, which answers those are."""
    if query.n == 1 or not query.aim.slack or not len(answers.owner):
        return {}
    is_short = query.aim.loss(query.aim.scorer.quick_outputs(query.rows, answers.values, answers.owner)) > 0
    reasons, ranks = {}, answers.rank
    for row in np.unique(answers.owner[is_short]).tolist():
        which = ", ".join(map(str, ranks[is_short & (answers.owner == row)]))
        reasons[row] = f"an answer that changes one column passes with little to spare (rank {which})"
    return reasons


def beside(answers: Answers, caveats: dict[int, str]) -> dict[int, str]:
    """The caveats, each after the one that its row has already."""
    return {row: "; ".join(filter(None, [answers.reasons.get(row), text])) for row, text in caveats.items()}
