"""Small experiments at `fit` that show how a model behaves, so that nothing need be guessed from its type."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from iarc_plugin.models.calls import Caller, are_finite
from iarc_plugin.tables import Rows, Table

Ask = Callable[..., np.ndarray]  # a caller's `scores` or `labels`

_PROBE_ROWS = 32
REPEATS = 9  # draws of a random model: their mean has a third of the noise, and their majority is never a tie
_LABELLED_ROWS = 256  # training rows that the model is asked to label
_STRETCHES = (2, 5)  # Rows this many times further from the centre show the verdicts of a model that flags few.
_BORDERS, _STEPS, _ZOOMS = 4, 16, 2  # Up to 4 changes of verdict are each narrowed down twice, to a sixteenth.
_ROWS_ALONE = 8
_LEAST_SPREAD = 0.25  # of that in company. ECOD keeps nearly all of it alone, and LMDD and ROD keep none.
_CROWD = 256  # copies of an extreme row, enough to shift the statistics of a batch


def along_the_range(caller: Caller, sample: Rows, count: int = _PROBE_ROWS) -> Rows:
    """Training rows from the lowest output to the highest, since the ends matter most."""
    first = caller.sample_scores[caller.scored].reshape(len(caller.scored), -1)[:, 0]
    ranked = caller.scored[np.argsort(first, kind="stable")]
    return sample.take(ranked[np.linspace(0, len(ranked) - 1, count).astype(int)])


def draws(caller: Caller, probe: Rows) -> np.ndarray:
    """The probe's scores, by draw and by row: `REPEATS` draws if the model is random, and otherwise one."""
    scores = [caller.scores(probe, together=True) for _ in range(2)]
    if not (np.abs(scores[0] - scores[1]) > caller.tolerance).any():
        return np.array(scores[:1])
    return np.array(scores + [caller.scores(probe, together=True) for _ in range(REPEATS - 2)])


def batch_dependent_call(caller: Caller, probe: Rows, with_labels: bool) -> Ask | None:
    """The caller's `scores`, or else its `labels`, if what that says of a row moves with the row's company."""
    if _depends_on_batch(caller.scores, probe, caller.tolerance):
        return caller.scores
    return caller.labels if with_labels and _depends_on_batch(caller.labels, probe, 0.0) else None


def _depends_on_batch(ask: Ask, probe: Rows, tolerance: float) -> bool:
    """Whether what `ask` says of a row moves with its company, as the scores of PyOD's ECOD and COPOD do."""
    usual, count = ask(probe), len(probe)
    first = usual.reshape(count, -1)[:, 0]
    ends = np.array([[first.argmax()], [first.argmin()]])
    crowd = np.r_[np.arange(count)[::-1], ends[0].repeat(_CROWD)]
    return not all(
        np.allclose(ask(probe.take(company)), usual[company], rtol=0, atol=tolerance, equal_nan=True)
        for company in (crowd, *ends)
    )


def works_alone(ask: Ask, probe: Rows) -> bool:
    """Whether what `ask` says of rows, which depends on their batch, still tells them apart when each is alone."""
    together = ask(probe, together=True)
    ranked = np.argsort(together.reshape(len(probe), -1)[:, 0])
    chosen = ranked[np.linspace(0, len(probe) - 1, _ROWS_ALONE).astype(int)]
    alone, together = ask(probe.take(chosen)), together[chosen]
    has_spread = alone.std(axis=0).max() >= _LEAST_SPREAD * together.std(axis=0).max()
    return bool(has_spread and alone.max() >= together.min() and alone.min() <= together.max())


def labelled_scores(caller: Caller, table: Table) -> tuple[np.ndarray, np.ndarray]:
    """The model's scores and labels for training rows, for rows beyond them, and for rows where its label changes."""
    chosen = along_the_range(caller, table.sample, min(_LABELLED_ROWS, len(caller.scored)))
    scores: list[np.ndarray] = []
    labels: list[np.ndarray] = []

    def label(values: np.ndarray, owner: np.ndarray) -> np.ndarray:
        """Keep the scores and labels of some more rows, and return the labels."""
        rows = chosen.changed_to(on_grid(chosen, values, owner), owner)
        scores.append(caller.scores(rows, together=True))
        labels.append(caller.labels(rows, together=True))
        return labels[-1]

    values, owner = chosen.values, np.arange(len(chosen))
    latest = label(values, owner)
    if np.ptp(latest) == 0:
        centre = np.nanmedian(values, axis=0)
        far = [np.where(table.categorical, values, centre + stretch * (values - centre)) for stretch in _STRETCHES]
        values, owner = np.vstack([values, *far]), np.tile(owner, len(far) + 1)
        latest = np.r_[latest, label(values[len(latest) :], owner[len(latest) :])]
    for _ in range(_ZOOMS):
        borders = np.flatnonzero(np.abs(np.diff(latest)) > 0)[:_BORDERS]
        if not len(borders):
            break
        share = np.linspace(0, 1, _STEPS + 1)[:, None]
        start, end = values[borders, None], values[borders + 1, None]
        jumps = table.categorical | ~np.isfinite(start + end)
        between = np.where(jumps, np.where(share < 0.5, start, end), start + share * (end - start))
        values, owner = between.reshape(-1, values.shape[1]), owner[borders].repeat(len(share))
        latest = label(values, owner)
    all_scores, all_labels = np.concatenate(scores), np.concatenate(labels)
    answered = are_finite(all_scores) & np.isfinite(all_labels)
    return all_scores[answered], all_labels[answered]


def on_grid(rows: Rows, values: np.ndarray, owner: np.ndarray) -> np.ndarray:
    """Values for the rows at `owner` that their dtypes can hold. Those that do not change are not rounded."""
    held = np.clip(rows.grid.snap(values), rows.grid.least, rows.grid.most)
    return np.where(values == rows.values[owner], values, held)
