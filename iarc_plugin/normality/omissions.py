"""A term that was left blank, although the total still has it."""

from __future__ import annotations

import numpy as np

from iarc_plugin.laws.inverse import cause_that_fits
from iarc_plugin.normality.faults import Accounts, Fault, Suspects, in_reach
from iarc_plugin.normality.model import NormalModel
from iarc_plugin.normality.testimony import Testimony

OMISSION_COST = 1.0  # nats; so few, since to fill a blank overwrites nothing


def omissions(
    accounts: Accounts, blanks: np.ndarray, broken: np.ndarray, model: NormalModel, laws: Testimony
) -> list[Accounts]:
    """Accounts in which a `broken` formula holds once one of the `blanks` has a value that suits its column."""
    found = []
    for place in np.flatnonzero(broken.any(axis=0)):
        law = laws.laws[place]
        for cause in law.causes:
            if len(which := np.flatnonzero(broken[:, place] & blanks[:, cause])):
                meant = cause_that_fits(law, cause, accounts.values[which], laws.normal)
                which = which[in_reach(meant, cause, model)]
                suspects = Suspects(accounts.take(which), np.full(len(which), cause), np.zeros(len(which)))
                found.append(suspects.charged(np.arange(len(which)), Fault.WRONG_VALUE, np.nan, -OMISSION_COST))
    return found
