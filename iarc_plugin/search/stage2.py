"""Stage 2, causal (eq. 8-12): the attempts in turn, each for the rows that still have no answer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from iarc_plugin.laws import Laws
from iarc_plugin.search import diversity, reasons, settings
from iarc_plugin.search.bounds import Bounds
from iarc_plugin.search.evolution import Evolution
from iarc_plugin.search.genetic import Population
from iarc_plugin.search.identifiers import idle_ids
from iarc_plugin.search.labels import kinds
from iarc_plugin.search.neighbours import Neighbours
from iarc_plugin.search.query import Answers, Query
from iarc_plugin.search.seeds import most_probes
from iarc_plugin.search.settings import Attempt
from iarc_plugin.search.space import Space
from iarc_plugin.search.trends import Guide
from iarc_plugin.tables.rows import differs


def rows_at_once(query: Query) -> int:
    """How many rows to verify together. A model's own call takes long on the wide tables that evolve in few rows."""
    return min(settings.RUNS_A_VERIFICATION * _rows_in_step(query, settings.FIRST), settings.MOST_ROWS_AT_ONCE)


def _rows_in_step(query: Query, attempt: Attempt) -> int:
    """How many rows may evolve together before the largest population outgrows the working memory."""
    width = query.rows.values.shape[-1]
    seeds = most_probes(width, attempt.scouts)
    candidates = max(seeds, settings.CANDIDATES_AN_ANSWER * (query.n + attempt.spares))
    return max(1, settings.WORKING_CELLS // (width * candidates))


def search(
    query: Query,
    origin: np.ndarray,
    laws: Laws,
    held: np.ndarray,
    near: Neighbours,
    seed: int,
    submit: Callable[[Answers], np.ndarray],
    waiting: np.ndarray,
    attempts: Sequence[Attempt] = settings.ATTEMPTS,
    guide: Guide | None = None,
) -> None:
    """Submit the least lawful changes that take each row from `origin` to where the query's aim is met.

    Parameters
    ----------
    origin : the rows after stage 1. Cells that differ from the query's are labelled as repairs.
    held : a mask of features, or of cells, that change only where no answer is found without them.
    submit : verifies answers, and returns the positions of the rows that still have none.
    waiting : the positions of the rows to search for.
    attempts : each is made for those of them that have no answer yet.
    guide : makes the answers advice.
    """
    held, read, width = np.broadcast_to(held, origin.shape), query.read_by_model, origin.shape[1]
    ids = idle_ids(query.aim.scorer, near.normal, laws, query.limits) & ~read  # No attempt gains by changing these.

    def proposals(attempt: Attempt, positions: np.ndarray, *earlier: Answers) -> Answers:
        """What one attempt proposes for some of the rows, ahead of any `earlier` proposals."""
        size = _rows_in_step(query, attempt)
        found: list[Answers] = []
        for rows in np.split(positions, range(size, len(positions), size)):
            part = query if len(rows) == len(query) else query.take(rows)
            start = origin[rows] if attempt.repairs else part.rows.values
            staying = (held[rows] & attempt.keeps_held) | ids[rows]
            bounds = Bounds.of(part, start, near.normal, staying, read[rows] & attempt.brings_into_range)
            space = Space(part, start, bounds, laws if attempt.learned_laws else laws.stated(), near.normal, guide)
            run = Evolution(space, near, attempt, [seed, 0])
            try:
                answers = _answers(space, diversity.several(run.run(), seed))
            except KeyboardInterrupt:
                submit(Answers.join([*found, _answers(space, run.best).placed_at(rows), *earlier], width))
                raise
            notes = {} if earlier else reasons.obstacles(run, read[rows])
            if attempt.law_price < np.inf or not attempt.learned_laws:
                notes |= reasons.laws_given_up(answers, laws, near.normal.table)
            found.append(replace(answers, reasons=notes).placed_at(rows))
        return Answers.join([*found, *earlier], width)

    for attempt in _distinct(attempts, laws, repaired=bool(differs(query.rows.values, origin).any())):
        proposed = proposals(attempt, waiting)
        if query.implausibility and len(proposed.owner):
            unlikely = np.unique(proposed.owner[query.implausibility(proposed.values) > 0])
            proposed = proposals(replace(attempt, believable=True), unlikely, proposed) if len(unlikely) else proposed
        waiting = np.intersect1d(waiting, submit(proposed), assume_unique=True)
        # Verification rejects an answer where a shortcut, single precision or a lucky draw has misled the search.
        if len(waiting) and len(rejected := np.intersect1d(waiting, proposed.owner)):
            wary = replace(attempt, shortcut=False, spares=settings.SPARES)
            waiting = np.intersect1d(waiting, submit(proposals(wary, rejected)), assume_unique=True)
        if not len(waiting):
            return


def _distinct(attempts: Sequence[Attempt], laws: Laws, repaired: bool) -> list[Attempt]:
    """All but those that would only repeat an earlier one, for want of a learned law or a repair to give up."""
    learned = laws.orderings or any(law.learned for law in laws.mechanisms)
    return [a for a in attempts if learned or (a.law_price == np.inf and (a.repairs or repaired))]


def _answers(space: Space, chosen: Population) -> Answers:
    decoded, valid = space.decode(chosen.genes), chosen.loss <= 0
    return Answers(valid.nonzero()[0], decoded.values[valid], kinds(space, decoded)[valid], chosen.loss[valid])
