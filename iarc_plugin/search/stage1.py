"""Stage 1, back to the normal rows (eq. 2-7): each faulty cell goes where such rows are densest."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from iarc_plugin.causal import Laws
from iarc_plugin.examination import permitted
from iarc_plugin.normality import Diagnosis, Fault
from iarc_plugin.query import CONSEQUENCE, REPAIR, Answers, Query
from iarc_plugin.search.bounds import Bounds
from iarc_plugin.search.breaches import law_breaches
from iarc_plugin.search.genetic import model_loss, pick
from iarc_plugin.tables import Normal
from iarc_plugin.tables.rows import differs

# Where the model rejects the likeliest values, others are tried: these shares of the way to an end of their interval.
LEANINGS = np.array([0, -0.3, 0.3, -0.6, 0.6, -1, 1])[:, None]
MOST_BROKEN = 4  # learned laws; each rules out at most one normal row in a hundred


class Restoration(NamedTuple):
    answers: Answers  # the restored rows that are answers as they stand
    origin: np.ndarray  # for every row, where stage 2 should start
    caveats: dict[int, str]  # by position, the faults that may not be mended


def restored(query: Query, diagnosis: Diagnosis, laws: Laws, held: np.ndarray, normal: Normal) -> Restoration:
    """Give the cells at fault their likeliest values, as far as the constraints allow."""
    before, limits = query.rows.values, query.limits
    if not len(rows := np.flatnonzero(diagnosis.faulty)):
        return Restoration(Answers.join([], before.shape[1]), before, {})
    query, diagnosis = query.take(rows), diagnosis.take(rows)
    written, at_fault = before[rows], diagnosis.faults > Fault.NONE
    likeliest, low, high = (part[:, None] for part in (diagnosis.restored, diagnosis.low, diagnosis.high))
    leaned = likeliest + np.abs(LEANINGS) * (np.where(LEANINGS < 0, low, high) - likeliest)
    estimated = np.isin(diagnosis.faults, (Fault.WRONG_VALUE, Fault.SENTINEL))[:, None] & ~np.isnan(leaned)
    # A declared range outranks the likeliest value.
    candidates = np.where(
        estimated, query.rows.grid.snap(leaned).clip(*query.rows.grid.inside(limits.low, limits.high)), likeliest
    )

    owner = np.arange(len(rows)).repeat(len(LEANINGS))
    allowed = permitted(query, candidates.reshape(len(owner), -1), owner, normal).reshape(len(rows), -1)
    allowed &= at_fault.sum(axis=1, keepdims=True) <= limits.max_changes
    bounds = Bounds.of(query, candidates[:, 0], normal, held[rows], tidied=~held[rows])
    sound = allowed & ~differs(bounds.inside, candidates[:, :1]).any(axis=-1)  # Stage 2 brings other cells into range.
    sound &= _lawful(candidates, estimated.any(axis=1) & ~adrift(diagnosis.restored, laws)[:, None], laws)
    sound[:, 1:] &= differs(candidates[:, 1:], candidates[:, :1]).any(axis=-1)
    loss = model_loss(query, candidates, sound & (LEANINGS.T == 0))
    if (rejected := loss[:, :1] > 0).any():
        loss = np.minimum(loss, model_loss(query, candidates, sound & rejected & (LEANINGS.T != 0)))
    first = (loss <= 0).argmax(axis=1)[:, None]
    values, valid = pick(candidates, first)[:, 0], pick(loss, first)[:, 0] <= 0
    kinds = np.where(at_fault, REPAIR, CONSEQUENCE) * differs(written, values)
    answers = Answers(rows[valid], values[valid], kinds[valid].astype(np.int8), pick(loss, first)[valid, 0])
    for name, breach in law_breaches(laws, normal.table, answers.values):
        caveat = f"once mended, the row is still unusual by {name}, which is only a learned pattern"
        answers.reasons.update(dict.fromkeys(answers.owner[breach > 0].tolist(), caveat))

    # Stage 2 moves the effects itself. It cannot undo a repair, so it gets only those that the constraints allow.
    places = np.argsort(-diagnosis.blame, axis=1, kind="stable").argsort(axis=1)
    reachable = (bounds.low[:, 0] <= candidates[:, 0]) & (candidates[:, 0] <= bounds.high[:, 0]) & ~limits.immutable
    origin = before.copy()
    origin[rows] = np.where(at_fault & reachable & (places < limits.max_changes), candidates[:, 0], written)
    origin[answers.owner] = before[answers.owner]  # Further answers for these rows are other ways to pass.
    names, stuck = [column.name for column in normal.table.features], at_fault & limits.immutable
    caveats = {
        int(rows[row]): f"{names[stuck[row].argmax()]!r} looks wrong, but is immutable"
        for row in np.flatnonzero(stuck.any(axis=1))
    }
    return Restoration(answers, origin, caveats)


def adrift(rows: np.ndarray, laws: Laws) -> np.ndarray:
    """Which rows break so many learned laws that these do not describe them, as when a server's load has drifted."""
    learned = [law for law in laws.mechanisms if law.learned and not law.exact]
    if len(learned) <= MOST_BROKEN:
        return np.zeros(len(rows), dtype=bool)
    return np.sum([law.breach(rows[:, law.effect], law.expect(rows)) > 0 for law in learned], axis=0) > MOST_BROKEN


def without_patterns(laws: Laws) -> Laws:
    """The stated laws and the formulas, which hold also for rows that are `adrift`."""
    return replace(laws, mechanisms=[law for law in laws.mechanisms if law.exact or not law.learned], orderings=[])


def _lawful(candidates: np.ndarray, estimated: np.ndarray, laws: Laws) -> np.ndarray:
    """A learned law binds only the cells whose values are estimated. Some sound rows break it, and are left alone."""
    lawful = np.ones(candidates.shape[:-1], dtype=bool)
    for law in laws.mechanisms:
        binds = estimated[:, [law.effect, *law.causes]].any(axis=1, keepdims=True) | (not law.learned)
        lawful &= ~binds | (law.breach(candidates[..., law.effect], law.expect(candidates)) == 0)
    for ordering in laws.orderings:
        lawful &= ordering.breach(candidates) == 0
    return lawful
