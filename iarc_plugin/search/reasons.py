"""Words for what stood in an answer's way."""

from __future__ import annotations

import numpy as np

from iarc_plugin.causal import Laws
from iarc_plugin.query import Answers
from iarc_plugin.search.breaches import law_breaches
from iarc_plugin.search.stage2 import Evolution
from iarc_plugin.tables import Table

MOST_NAMED = 6


def obstacles(run: Evolution, neighbours: np.ndarray, used: np.ndarray) -> list[str]:
    """For each row: what its closest candidate still broke, and the limits between it and its nearest accepted row."""
    space, limits = run.space, run.space.limits
    before, impossible = space.before[:, 0], space.normal.impossible(space.before[:, 0])
    broken = [(name, amount[:, 0] > 0) for name, amount in space.obstacles(run.closest.genes)]
    effects = np.isin(np.arange(len(used)), [law.effect for law in space.laws.mechanisms])
    barred = {
        "{} is immutable and its value is impossible": limits.immutable & impossible,
        "{} is immutable": limits.immutable & (used | effects | ~used.any()),
        "{} may only increase": limits.rising & (neighbours < before) & ~impossible,
        "{} may only decrease": limits.falling & (neighbours > before) & ~impossible,
        "{} must stay in its range": (neighbours < limits.low) | (neighbours > limits.high),
    }
    for j, codes in limits.categories.items():
        barred["{} must stay in its range"][:, j] = ~np.isin(neighbours[:, j], codes)
    outside = (before < limits.low) | (before > limits.high)
    stranded = outside & ~limits.immutable & (space.rest[:, 0] == before)
    barred = {"{} cannot reach its range, one way or at its precision": stranded} | barred
    blocked = np.stack([np.broadcast_to(cells, before.shape) for cells in barred.values()])
    distance = space.sizes((neighbours - space.normal.filled(before))[:, None])[:, 0] + 1e9 * stranded
    names, phrases = [repr(column.name) for column in space.normal.table.features], list(barred)
    always = [f"the rule {rule.expression.text!r}" for rule in limits.rules]
    always += [f"a forbidden move of {names[j]}" for j, _, _ in limits.forbidden]
    always += [f"max_changes={limits.max_changes}"] * (limits.max_changes < len(names))

    ignored = [name for name, role in space.normal.table.roles.items() if role == "ignored"][:MOST_NAMED]
    otherwise = "the model accepted no candidate" + f" (the ignored columns {ignored} never change)" * bool(ignored)

    reasons = []
    for row in range(len(before)):
        features = [j for j in np.argsort(-distance[row], kind="stable") if blocked[:, row, j].any()]
        parts = [phrases[blocked[:, row, j].argmax()].format(names[j]) for j in features[:MOST_NAMED]]
        parts += [f"limits on {len(features) - MOST_NAMED} more of the columns"] * (len(features) > MOST_NAMED)
        unkept = [name for name, rows in broken if rows[row]]
        parts += [f"{name} could not be kept" for name in unkept[:MOST_NAMED]]
        parts += [f"{name} applies" for name in dict.fromkeys(always) if name not in unkept]
        reasons.append(f"no answer within the search budget: {'; '.join(parts) or otherwise}")
    return reasons


def laws_given_up(answers: Answers, laws: Laws, table: Table) -> dict[int, str]:
    """For rows whose answers break learned laws, which ones."""
    breaches = dict(law_breaches(laws, table, answers.values))
    reasons = {}
    for row in np.unique(answers.owner).tolist():
        if broken := [name for name, breach in breaches.items() if breach[answers.owner == row].any()]:
            reasons[row] = f"learned laws gave way, as no answer was found that keeps them all: {', '.join(broken)}"
    return reasons
