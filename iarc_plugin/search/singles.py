"""Answers that change one column alone."""

from __future__ import annotations

import numpy as np

from iarc_plugin.search import settings
from iarc_plugin.search.breaches import total_breach
from iarc_plugin.search.evolution import Evolution
from iarc_plugin.search.genetic import Population, fittest

SHARES = np.linspace(0.65, 0.95, 7)[:, None]  # of the best rung, which may go further than it has to


def singles(run: Evolution) -> Population:
    """By row, the best answer in each of the most promising features alone.

    One that the model accepts counts as valid even if it lacks the margin, and what it lacks is added to its cost.
    """
    space, slack = run.space, run.space.query.aim.slack
    moves = space.ladder(settings.RUNGS)
    features = fittest(run.hints.rank[:, 0], settings.MOST_SINGLES)
    price = settings.SHORTFALL_RATE * np.nan_to_num(run.best.cost / run.unchanged.loss, posinf=0).clip(min=0)

    def priced(genes: np.ndarray) -> Population:
        (scored,) = run.evaluate(genes, dearest=np.inf)
        is_lawful = total_breach(space, space.decode(scored.genes), run.attempt.law_price)[0] == 0
        cost = scored.cost + price * scored.loss.clip(min=0)
        return Population(scored.genes, cost, scored.loss - slack).only(is_lawful)

    found = []
    for feature in features.T:
        rungs = priced(moves * (feature[:, None, None] == np.arange(moves.shape[-1])))
        best = rungs.least(rungs.valid_cost)
        shorter = best.joined(priced(space.scaled(best.genes * (best.loss <= 0)[..., None], SHARES)))
        found.append(shorter.least(shorter.valid_cost))
    return found[0].joined(*found[1:])
