"""The same model trained again, to see which answers outlive a retraining."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from iarc_plugin.models import wrap
from iarc_plugin.models.estimators import steps_of
from iarc_plugin.tables import Table

SHARE_KEPT = 0.8


def refitted(model: Any, train: Any, labels: Any = None, random_state: int | None = 0) -> Any:
    """Train a copy of a model again, with another seed, on a random 80% of the rows.

    Parameters
    ----------
    model : a fitted model that scikit-learn's `clone` can copy. It is left as it is.
    train : the table that it was trained on.
    labels : for a classifier or a regressor, the outcome of each row of `train`, in the same order. A Series
        with the labels of `train`'s rows may have any order.
    random_state : the seed that picks the rows and the copy's own seeds.

    Returns
    -------
    The fitted copy. Raises `TypeError` for a model that cannot be trained again.

    >>> from sklearn.ensemble import IsolationForest
    >>> train = np.arange(100.0).reshape(50, 2)
    >>> refitted(IsolationForest(n_estimators=5).fit(train), train).max_samples_
    40
    """
    untrained, rng = _untrained_copy(model), np.random.default_rng(random_state)
    seeds = [name for name in untrained.get_params() if name.rpartition("__")[2] in ("random_state", "random_seed")]
    untrained.set_params(**{name: int(rng.integers(2**31)) for name in seeds})
    rows = Table(train).read(train)
    if labels is not None and np.shape(labels)[:1] != (len(rows),):
        raise ValueError(f"labels needs one outcome for each of the {len(rows):,} training rows")
    if isinstance(labels, pd.Series) and labels.index.is_unique and set(labels.index) == set(rows.index):
        labels = labels.loc[rows.index]
    kept = np.sort(rng.permutation(len(rows))[: round(SHARE_KEPT * len(rows))])
    outcomes = () if labels is None else (np.asarray(labels)[kept],)
    untrained.fit(wrap(model).batch(rows.take(kept)), *outcomes)
    return untrained


def _untrained_copy(model: Any) -> Any:
    if not (hasattr(model, "get_params") and hasattr(model, "fit")):
        raise TypeError(f"a {type(model).__name__} cannot be cloned and trained again")
    untrained = clone(model)
    if steps_of(untrained)[-1] is steps_of(model)[-1]:  # A `FrozenEstimator` is its own clone, and ignores `fit`.
        raise TypeError("the model is frozen, so it cannot be trained again")
    return untrained
