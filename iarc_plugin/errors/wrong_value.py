"""A value that has nothing to do with the true one, or whose digits were mistyped."""

from __future__ import annotations

import numpy as np

from iarc_plugin.errors.base import Account, ErrorModel
from iarc_plugin.normal import NormalModel


class WrongValue(ErrorModel):
    name, share = "wrong value", 0.4

    def log_density(self, rows: np.ndarray, model: NormalModel) -> np.ndarray:
        density = 0.8 * np.exp(model.log_arbitrary(rows))
        for factor in (0.1, 10):  # With a digit too many or too few, it only looks like a slip.
            density += (
                0.1
                * factor
                * np.exp(model.density.log_marginal(rows * np.where(model.columns.is_amount, factor, 1)))
                * (model.columns.is_amount & model.columns.is_number)
            )
        # A computed value is mostly off by little, and any order of magnitude is as likely as another.
        for law, is_computed in zip(model.laws.laws, model.laws.is_deterministic, strict=True):
            if is_computed and model.columns.is_number[law.effect]:
                error = np.abs(rows[:, law.effect] - law.expect(rows))
                density[:, law.effect] += np.where(
                    law.breach(rows[:, law.effect], law.expect(rows)) > 0, 0.05 / error, 0
                )
        return np.log(density)

    @staticmethod
    def describe(account: Account) -> str:
        return f"{account.cell} looks wrong; {account.expected}"
