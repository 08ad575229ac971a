"""Answers that change one column alone."""

from __future__ import annotations

import numpy as np

from iarc_plugin.search import settings
from iarc_plugin.search.breaches import total_breach
from iarc_plugin.search.evolution import Evolution
from iarc_plugin.search.genetic import Population, fittest

SHARES = np.linspace(0.65, 1, 8)  # of the best rung, which may go further than it has to


def singles(run: Evolution) -> Population:
    """By row, the best answer in each of the most promising features alone.

    One that the model accepts counts as valid even if it lacks the margin, and what it lacks is added to its cost.
    """
    space, slack = run.space, run.space.query.aim.slack
    moves = space.ladder(settings.RUNGS)
    features = fittest(run.hints.rank[:, 0], settings.MOST_SINGLES)
    price = settings.SHORTFALL_RATE * np.nan_to_num(run.best.cost / run.unchanged.loss, posinf=0).clip(min=0)

    def best_of(genes: np.ndarray) -> Population:
        """The best of each feature's tries, which are (row, promising feature, try, feature)."""
        rows, count, tries, width = genes.shape
        (scored,) = run.evaluate(genes.reshape(rows, -1, width), dearest=np.inf, as_given=True)
        is_lawful = total_breach(space, space.decode(scored.genes), run.attempt.law_price)[0] == 0
        cost = scored.cost + price * scored.loss.clip(min=0)
        priced = Population(scored.genes, cost, scored.loss - slack).only(is_lawful)
        return priced.take(priced.valid_cost.reshape(rows, count, tries).argmin(axis=-1) + tries * np.arange(count))

    rungs = best_of(moves[:, None] * (features[..., None, None] == np.arange(moves.shape[-1])))
    genes = np.where((rungs.loss <= 0)[..., None], rungs.genes, 0.0)
    return best_of(np.stack([space.scaled(genes, share) for share in SHARES], axis=2))
