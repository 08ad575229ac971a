"""Words for what stood in an answer's way."""

from __future__ import annotations

import numpy as np

from iarc_plugin.laws import Laws
from iarc_plugin.search.breaches import law_breaches, limit_breaches
from iarc_plugin.search.evolution import Evolution
from iarc_plugin.search.query import Answers
from iarc_plugin.search.space import Space
from iarc_plugin.tables import Table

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
