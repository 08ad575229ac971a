"""Two short, well-known ways to find incidents in a log. Each returns a table of start, end, severity and cause."""

from __future__ import annotations

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA

from iarc_plugin.tables import spans

BLOCKS, FIRST_STEPS, LULL = 5, 100, 30
WEEKS, DEVIATIONS = 6, 6


def pca_contributions(train: pd.DataFrame, log: pd.DataFrame) -> pd.DataFrame:
    """Hotelling's T2 and the squared error as one index, with a threshold from held-out blocks.

    The cause has the largest reconstruction-based contribution over the alarm's first steps.
    """

    def index(fitted: pd.DataFrame, rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        centre, spread = fitted.mean().to_numpy(), fitted.std().replace(0, 1).to_numpy()
        precision = PCA(0.9, svd_solver="full").fit((fitted.to_numpy() - centre) / spread).get_precision()
        cells = (rows.to_numpy() - centre) / spread
        pulls = cells @ precision
        return pd.Series((pulls * cells).sum(axis=1)).rolling(5).mean().to_numpy(), pulls**2 / precision.diagonal()

    blocks = np.array_split(train.index, BLOCKS)
    threshold = 1.5 * max(np.nanmax(index(train.drop(block), train.loc[block])[0]) for block in blocks)
    scores, contributions = index(train, log)
    return _incidents(scores / threshold, contributions, log, LULL)


def weekly_profile(train: pd.DataFrame, log: pd.DataFrame) -> pd.DataFrame:
    """The relative error from `profile`, averaged over six hours, against its median in training."""
    whole = pd.concat([train, log])
    due = profile(whole)
    errors = ((whole - due).rolling("6h").mean().abs() / due.rolling("1D").mean().abs()).fillna(0)
    scores = (errors[len(train) :] / (1.4826 * DEVIATIONS * errors[: len(train)].replace(0, np.nan).median())).fillna(0)
    day = int(pd.Timedelta(days=1) / (log.index[1] - log.index[0]))
    return _incidents(scores.max(axis=1).to_numpy(), scores.to_numpy(), log, day)


def profile(log: pd.DataFrame) -> pd.DataFrame:
    """The median of the same time of the week in the weeks before."""
    earlier = [log.shift(freq=pd.Timedelta(weeks=week)).reindex(log.index) for week in range(1, WEEKS + 1)]
    return pd.concat(earlier).groupby(level=0).median()


def _incidents(scores: np.ndarray, contributions: np.ndarray, log: pd.DataFrame, lull: int) -> pd.DataFrame:
    lines = [
        (*log.index[[run.start, run.stop - 1]], scores[run].max(), contributions[run][:FIRST_STEPS].sum(0).argmax())
        for run in spans.runs(scores > 1, lull)
    ]
    table = pd.DataFrame(lines, columns=["start", "end", "severity", "cause"])
    return table.assign(cause=log.columns[table["cause"].astype(int)])
