"""What the model must say of an answer, as linear conditions on the sums of its trees."""

from __future__ import annotations

import numpy as np

from iarc_plugin.exact.linear import Condition
from iarc_plugin.models.goals import Classes
from iarc_plugin.models.trees.ensemble import Ensemble
from iarc_plugin.search.query import Aim
from iarc_plugin.search.tree_steps import accepted_sums, last_accepted

_LOCATED = 1e-7  # The ends of the accepted sums are known to within this share of the trees' reach.
_AT_THRESHOLD = 1.1e-5  # The loss keeps this clear of the threshold, but a row that lies exactly on it passes too.
_LEAST_LEAD = 1e-5  # in a forest's vote
_SATURATED = 1e-9  # A probability this near to one may round to it.
_HOPELESS = -50.0  # the logit of a class that plays no part


def ways_to_meet(aim: Aim, trees: Ensemble) -> list[tuple[list[Condition], list[Condition]]]:
    """Each way in a lenient and a cautious form. Every row that meets the aim meets all of one lenient form."""
    rounding = trees.adds_in_single * len(trees.roots) ** 0.5 * float(np.finfo(np.float32).eps)
    slack = (_LOCATED + rounding) * trees.reach
    lenient = _ways(aim, trees, _AT_THRESHOLD, slack)
    return list(zip(lenient, _ways(aim, trees, 0.0, -slack) or lenient, strict=True))


def _ways(aim: Aim, trees: Ensemble, leeway: float, slack: float) -> list[list[Condition]]:
    goal, outputs, are_shares = aim.goal, np.eye(len(trees.base)), trees.link.function == "share"
    # Ties are common in a forest's vote, and the earlier class wins them.
    must_win_vote = isinstance(goal, Classes) and are_shares and not 0 < goal.probability < 0.5
    if len(outputs) == 1:
        floor, ceiling = accepted_sums(aim, trees, leeway)
        if must_win_vote and isinstance(goal, Classes) and goal.wanted[1]:
            floor = max(floor, (1 + _LEAST_LEAD) / 2 + slack)
        return [[Condition(outputs[0], floor - slack, ceiling + slack)]] if floor <= ceiling else []

    assert isinstance(goal, Classes)
    winners, losers = np.flatnonzero(goal.wanted), np.flatnonzero(np.logical_not(goal.wanted))
    if trees.link.function == "logistic":  # One against the rest: each class's probability has its own sum alone.
        least = trees.link.inverse(min(goal.probability, 1 - _SATURATED)) if goal.probability else -np.inf
        rivals = () if 0 < goal.probability < 0.5 else losers
        return [
            [Condition(outputs[w], least - slack, np.inf)]
            + [Condition(outputs[w] - outputs[k], -slack, np.inf) for k in rivals]
            for w in winners
        ]

    # A wanted class must lead each unwanted one by as much as it would have to if there were only those two.
    pair = [winners[0], losers[0]]
    certain = outputs[pair] if are_shares else _HOPELESS * (2 - outputs[pair] - outputs[pair].sum(axis=0))
    won, lost = last_accepted(aim, certain[:1], certain[1:], leeway)[0, pair]
    own, other, lead = (lost, won, 0.0) if are_shares else (1.0, 1.0, won - lost)
    return [
        [Condition(own * outputs[w] - other * outputs[k], lead - slack, np.inf) for k in losers]
        + [Condition(outputs[w] - outputs[k], _LEAST_LEAD, np.inf) for k in losers if must_win_vote and k < w]
        for w in winners
    ]
