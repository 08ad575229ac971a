"""Stage 1, back to the normal rows (eq. 2-7): each cell that stands out goes where such rows are densest."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from iarc_plugin.diagnosis import SOUND, Diagnosis
from iarc_plugin.laws import Laws, breach_in
from iarc_plugin.search.bounds import Bounds
from iarc_plugin.search.breaches import law_breaches
from iarc_plugin.search.examination import permitted
from iarc_plugin.search.genetic import model_loss, pick
from iarc_plugin.search.query import CONSEQUENCE, REPAIR, Answers, Query
from iarc_plugin.tables import Normal
from iarc_plugin.tables.rows import differs

# Where the model rejects the likeliest values, others are tried: these shares of the way to an end of their interval.
OFFSETS = np.array([0, -0.3, 0.3, -0.6, 0.6, -1, 1])[:, None]
MOST_BROKEN = 4  # learned laws; each rules out at most one normal row in a hundred


class Restoration(NamedTuple):
    answers: Answers  # the restored rows that are answers as they stand
    origin: np.ndarray  # for every row, where stage 2 should start
    caveats: dict[int, str]  # by position, the faults that may not be mended


def restored(query: Query, diagnosis: Diagnosis, laws: Laws, held: np.ndarray, normal: Normal) -> Restoration:
    """Give the cells that stand out their likeliest values, as far as the constraints allow."""
    before, limits = query.rows.values, query.limits
    if not len(rows := np.flatnonzero(diagnosis.stands_out.any(axis=1))):
        return Restoration(Answers.join([], before.shape[1]), before, {})
    query, diagnosis = query.take(rows), diagnosis.take(rows)
    candidates, estimated = _candidates(query, diagnosis)
    bounds = Bounds.of(query, candidates[:, 0], normal, held[rows], tidied=~held[rows])
    sound = _keeps_constraints(query, candidates, diagnosis, normal)
    sound &= _lawful(candidates, estimated & ~adrift(diagnosis.restored, laws)[:, None], laws)
    # Stage 2 brings other cells into the training range. But in a faulty row the correction alone is the answer.
    left_alone = diagnosis.faulty[:, None] & (diagnosis.kinds == SOUND)
    sound &= ~(differs(bounds.inside, candidates[:, :1]) & ~left_alone[:, None]).any(axis=-1)
    answers = _first_accepted(query, candidates, sound, diagnosis)
    for name, breach in law_breaches(laws, normal.table, answers.values):
        caveat = f"once mended, the row is still unusual by {name}, which is only a learned pattern"
        answers.reasons.update(dict.fromkeys(answers.owner[breach > 0].tolist(), caveat))

    # Stage 2 moves the effects itself. It cannot undo a repair, so it gets only those that the constraints allow.
    stands_out, likeliest, origin = diagnosis.stands_out, candidates[:, 0], before.copy()
    places = np.argsort(-diagnosis.root_causes, axis=1, kind="stable").argsort(axis=1)
    mended = (
        stands_out & (places < limits.max_changes) & (bounds.low[:, 0] <= likeliest) & (likeliest <= bounds.high[:, 0])
    )
    mended[answers.owner] = False  # Further answers for these rows are other ways to pass.
    origin[rows] = np.where(mended & ~limits.immutable, likeliest, before[rows])
    stuck = np.argwhere(diagnosis.at_fault & limits.immutable)
    caveats = {int(rows[row]): f"{normal.table.features[j].name!r} looks wrong, but is immutable" for row, j in stuck}
    return Restoration(answers.placed_at(rows), origin, caveats)


def overreach(answers: Answers, before: np.ndarray, diagnosis: Diagnosis) -> dict[int, str]:
    """A caveat for each faulty row whose best answer is more than the mending of its faults."""
    best = answers.take(answers.rank == 0)
    sound = (diagnosis.kinds == SOUND) & diagnosis.faulty[:, None]
    rows = best.owner[(differs(before[best.owner], best.values) & sound[best.owner]).any(axis=1)]
    return dict.fromkeys(rows.tolist(), "the answer also changes cells that look right, as no mere correction passes")


def adrift(rows: np.ndarray, laws: Laws) -> np.ndarray:
    """Which rows break so many learned laws that these do not describe them, as when a server's load has drifted."""
    learned = [law for law in laws.mechanisms if law.learned and not law.exact]
    if len(learned) <= MOST_BROKEN:
        return np.zeros(len(rows), dtype=bool)
    return np.sum([breach_in(law, rows) > 0 for law in learned], axis=0) > MOST_BROKEN


def without_patterns(laws: Laws) -> Laws:
    """The stated laws and the formulas, which hold also for rows that are `adrift`."""
    return replace(laws, mechanisms=[law for law in laws.mechanisms if law.exact or not law.learned], orderings=[])


def _lawful(candidates: np.ndarray, estimated: np.ndarray, laws: Laws) -> np.ndarray:
    """A learned formula or ordering binds only estimated cells, and a learned pattern only an estimated effect.

    Some sound rows break them, and are left alone.
    """
    lawful = np.ones(candidates.shape[:-1], dtype=bool)
    for law in laws.mechanisms:
        binds = estimated[:, [law.effect, *(law.causes if law.exact else ())]].any(axis=1, keepdims=True) | (
            not law.learned
        )
        lawful &= ~binds | (breach_in(law, candidates) == 0)
    for ordering in laws.orderings:
        lawful &= ~estimated[:, list(ordering.features)].any(axis=1, keepdims=True) | (ordering.breach(candidates) == 0)
    return lawful


def _candidates(query: Query, diagnosis: Diagnosis) -> tuple[np.ndarray, np.ndarray]:
    """(row, leaning, feature): the restored rows; and which cells are estimates, rather than known exactly."""
    grid, limits = query.rows.grid, query.limits
    likeliest, low, high = (part[:, None] for part in (diagnosis.restored, diagnosis.low, diagnosis.high))
    leaned = grid.snap(likeliest + np.abs(OFFSETS) * (np.where(OFFSETS < 0, low, high) - likeliest))
    estimated = diagnosis.is_estimate & (diagnosis.low < diagnosis.high)
    # A declared range outranks the likeliest value.
    return np.where(estimated[:, None], leaned.clip(*grid.inside(limits.low, limits.high)), likeliest), estimated


def _keeps_constraints(query: Query, candidates: np.ndarray, diagnosis: Diagnosis, normal: Normal) -> np.ndarray:
    owner = np.arange(len(query)).repeat(len(OFFSETS))
    allowed = permitted(query, candidates.reshape(len(owner), -1), owner, normal).reshape(len(query), -1)
    return allowed & (diagnosis.stands_out.sum(axis=1, keepdims=True) <= query.limits.max_changes)


def _first_accepted(query: Query, candidates: np.ndarray, sound: np.ndarray, diagnosis: Diagnosis) -> Answers:
    """The model is asked about the likeliest values first, and about the others only where it rejects those."""
    loss = model_loss(query, candidates, sound & (OFFSETS.T == 0))
    others = sound & (loss[:, :1] > 0) & differs(candidates, candidates[:, :1]).any(axis=-1)
    loss = np.minimum(loss, model_loss(query, candidates, others))
    first = (loss <= 0).argmax(axis=1)[:, None]
    values, loss = pick(candidates, first)[:, 0], pick(loss, first)[:, 0]
    kinds = np.where(diagnosis.stands_out, REPAIR, CONSEQUENCE) * differs(query.rows.values, values)
    return Answers(np.arange(len(query)), values, kinds.astype(np.int8), loss).take(loss <= 0)
