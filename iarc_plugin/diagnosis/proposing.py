"""From doubtful cells to accounts: each is outlying, or has the true value that some error model proposes."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from iarc_plugin.diagnosis.accounts import FIRST_MODEL, OUTLYING, Accounts
from iarc_plugin.errors import Cells, ErrorModel
from iarc_plugin.normal import NormalModel

PARTNERS = 12  # An error that spoils two cells makes both doubtful, so only so many are tried as the other.
NEW_NUMBERS = 30  # A number that a short list lacks is one of about so many.


def outlying(accounts: Accounts, cells: np.ndarray, rival: np.ndarray, log_rival: np.ndarray) -> Accounts:
    """A number is integrated out. A label gives way to its likeliest `rival`, which stands for them all."""
    return accounts.saying(cells, OUTLYING, rival, -np.where(np.isnan(rival), 0.0, log_rival))


def worked_out(
    accounts: Accounts, cells: Cells, doubts: np.ndarray, errors: Sequence[ErrorModel], model: NormalModel
) -> list[Accounts]:
    """The accounts for the proposals of each error model. `doubts` is -inf for a cell that must stay as it is."""
    found, columns, ranks = [], model.columns, np.argsort(-doubts, axis=1, kind="stable").argsort(axis=1)
    for kind, error in enumerate(errors, FIRST_MODEL):
        if (proposals := error.propose(cells)) is None:
            continue
        true, chance, rounding, partner, written, feature = np.broadcast_arrays(
            *proposals, cells.written, cells.feature
        )
        fits = (chance > 0) & (true != written) & columns.could_hold(true, feature)
        if (partner >= 0).any():
            is_open = np.take_along_axis((doubts > -np.inf) & (ranks < PARTNERS), partner, axis=1)
            fits &= (partner < 0) | is_open & columns.could_hold(written, partner)
        if not fits.any():
            continue
        true, chance, rounding, partner, written, feature = (
            part[fits] for part in (true, chance, rounding, partner, written, feature)
        )
        log_weight = np.log(chance) + _log_masses(true, written, feature, rounding, model)
        new, each = accounts.take(fits.nonzero()[0]).saying(feature, kind, true, log_weight), np.arange(len(true))
        new.rounding[each, feature] = rounding
        if (both := np.flatnonzero(partner >= 0)).size:
            own, other = (both, feature[both]), (both, partner[both])
            new.log_weight[both] += _log_masses(
                written[both], new.values[other], partner[both], 0 * rounding[both], model
            )
            new.values[other], new.kinds[other] = written[both], kind
            new.partners[own], new.partners[other] = partner[both], feature[both]
        found.append(new)
    return found


def _log_masses(
    true: np.ndarray, written: np.ndarray, feature: np.ndarray, rounding: np.ndarray, model: NormalModel
) -> np.ndarray:
    """An error model gives probabilities, and the model of normal rows densities. This is the log of their ratio."""
    columns = model.columns
    as_true, as_written = (columns.resolution.log_mass(values, feature) for values in (true, written))
    rounded = np.log(2 * rounding) - np.fmax(as_written, np.log(columns.step[feature]))
    numbers = np.where(rounding > 0, rounded, as_true - as_written)
    labels = np.zeros(len(true))
    for j, listed in zip(columns.labels, columns.label_values, strict=True):
        if columns.is_amount[j] and (own := feature == j).any():
            is_listed = [np.isclose(values[own, None], listed).any(axis=1) for values in (true, written)]
            labels[own] = np.log(NEW_NUMBERS) * (1.0 * is_listed[0] - is_listed[1])
    return np.where(columns.is_number[feature], numbers, labels)
