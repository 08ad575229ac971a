"""From training rows, which may have errors of their own, to a diagnoser.

A model that has seen an error takes it for normal. So a first model is fitted without the cells that are doubtful on
their face. It diagnoses the training rows, which gives the rates of the errors. The last model is fitted without the
cells that are then likely to be wrong, and with the others back in place.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from iarc_plugin.diagnosis.diagnoser import Diagnoser, Evidence
from iarc_plugin.diagnosis.posterior import Posterior
from iarc_plugin.diagnosis.rates import Rates
from iarc_plugin.diagnosis.reversals import Reversals
from iarc_plugin.laws import Laws
from iarc_plugin.normal import Columns, LawFactors, NormalModel
from iarc_plugin.normal.density import Density
from iarc_plugin.normal.factors import UNUSUAL
from iarc_plugin.normal.segments import find_segments
from iarc_plugin.plugins import error_models
from iarc_plugin.tables import Normal
from iarc_plugin.tables.screening import is_counter, stragglers

EXAMINED_ROWS = 2_000  # at random, which give the rates; any with a doubtful cell come on top
RARE_SHARE = 0.009  # of the training rows are worth a look, besides the faults


def fit_diagnoser(normal: Normal, laws: Laws, seed: int, checked: np.ndarray | bool = True) -> Diagnoser:
    """All the training rows take part, as those that a detector flags hold the true tails."""
    with np.errstate(all="ignore"):
        table, factors = normal.table, LawFactors(laws, normal)
        counters = ~(table.categorical | table.dates) & [is_counter(column) for column in table.sample.values.T]
        ids = normal.serial | normal.ids & ~table.categorical
        for law in factors.laws:  # What a stated law or a formula rests on is measured, however evenly it is spaced.
            for marked in (counters, ids):
                marked[[law.effect, *law.causes]] &= law.learned and not law.exact
        order = np.random.default_rng(seed).permutation(len(table.sample))
        rows, errors = table.screened(table.sample.values)[order], [kind() for kind in error_models()]
        segments = find_segments(rows, table.discrete, ~table.discrete & ~ids)

        def model_without(cells: np.ndarray, chances: np.ndarray) -> NormalModel:
            """A label that is left out still counts as a new one, by the `chances` that it is no error."""
            sound = np.where(cells, np.nan, rows)
            columns = Columns(normal, sound, ids, counters)
            strange = [cells[:, j] & ~np.isin(rows[:, j], sound[:, j]) for j in columns.labels]
            novel = [
                pd.Series(chances[at, j]).groupby(rows[at, j]).mean().sum()
                for j, at in zip(columns.labels, strange, strict=True)
            ]
            return NormalModel(Density(columns, sound, segments, np.array(novel), seed), factors, sound)

        doubtful = _stragglers(rows, factors) & ~segments.any(axis=1, keepdims=True)
        for error in errors:
            doubtful |= error.screen(rows, table)
        model = model_without(doubtful, np.ones(rows.shape))
        reversals, with_loose = Reversals.fit(laws, normal, model.columns.is_number), LawFactors(laws, normal, True)
        rates = Rates.unfitted(errors, rows.shape[1])
        first = Diagnoser(model, errors, rates, reversals, with_loose, checked & (table.low < table.high))

        examined = np.flatnonzero((np.arange(len(rows)) < EXAMINED_ROWS) | doubtful.any(axis=1))
        sample = table.sample.take(order[examined])
        found = list(first.evidence(sample, first.screen(sample)[0]))
        first = replace(first, rates=_fitted_rates(rates, found, sample.values, min(len(rows), EXAMINED_ROWS)))
        chances, odds = np.zeros(rows.shape), np.full(len(sample), -1e3)
        for part, evidence in found:
            diagnosis = first.concluded(sample.values[part], evidence, 0.0, np.ones(evidence.cells.true.shape, bool))
            chances[examined[part]] = diagnosis.probability
            odds[part] = np.where(diagnosis.stands_out.any(axis=1) & ~diagnosis.faulty, diagnosis.log_odds, -1e3)
        wrong = np.where(doubtful, chances > 0.5, chances > 0.8)
        if (wrong != doubtful)[np.isfinite(rows)].any():
            model = model_without(wrong, 1 - chances)
        rare_odds = np.quantile(odds[:EXAMINED_ROWS], 1 - RARE_SHARE, method="lower")
        return replace(first, model=model, rare_odds=float(rare_odds))


def _stragglers(rows: np.ndarray, factors: LawFactors) -> np.ndarray:
    """The numbers that lie far from all others, unless they keep a firm law, as a short daily peak does."""
    is_broken = factors.surprises(rows) > UNUSUAL
    vouched = ~is_broken @ factors.members & ~(is_broken @ factors.members)
    return np.column_stack([stragglers(column) for column in rows.T]) & ~vouched & ~factors.normal.table.categorical


def _fitted_rates(rates: Rates, found: list[tuple[np.ndarray, Evidence]], rows: np.ndarray, count: int) -> Rates:
    """By expectation and maximisation over the first `count` rows. A value that recurs is evidence only once."""
    values = np.column_stack([np.unique(column, return_inverse=True)[1] for column in rows.T])
    rates = rates.having_seen(0.01 * count * rates.prior, count)
    for _ in range(10):
        counts = np.zeros(rates.prior.shape)
        for part, evidence in found:
            row, feature, model, chance = Posterior(evidence.accounts, evidence.cells, rates).error_counts()
            cells, cell = np.unique((part[row] * rows.shape[1] + feature), return_inverse=True)
            is_likely = np.bincount(cell, chance) > 0.1
            value = cells % rows.shape[1] * len(rows) + values.flat[cells]
            repeats = np.bincount(value[is_likely], minlength=values.size)[value].clip(min=1)
            np.add.at(counts, (model, feature), chance / repeats[cell] * (part[row] < count))
        rates = rates.having_seen(counts, count)
    return rates
