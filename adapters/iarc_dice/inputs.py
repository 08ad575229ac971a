"""DiCE's `Data` and `Model`, as the core takes them."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from functools import partial
from io import StringIO
from typing import Any

import numpy as np
import pandas as pd
from raiutils.exceptions import UserConfigValidationException
from scipy.special import softmax

from iarc_dice.casts import restored
from iarc_hosts.models import Fed
from iarc_plugin.models import Classifier, Model, Regressor, wrap
from iarc_plugin.tables import Rows

_PROBE_ROWS = 256


def training_table(data: Any) -> pd.DataFrame:
    """The features as the user gave them to `Data`, before its casts."""
    if not hasattr(data, "_cast_notes"):
        return _guessed_table(data)[data.feature_names]
    return pd.DataFrame({name: restored(data.data_df[name], data._cast_notes[name]) for name in data.feature_names})


def coded_columns(data: Any, train: pd.DataFrame) -> tuple[list[Hashable], list[Hashable]]:
    """The columns of numbers that are not continuous features: the categories, and the ids."""
    codes = [name for name in data.categorical_feature_names if train[name].dtype.kind in "iuf"]
    ids = [name for name in codes if train[name].is_unique]
    return [name for name in codes if name not in ids], ids


def declared_ranges(data: Any) -> dict[str, Any]:
    """The `permitted_range` given to `Data`, which mixes it with the training ranges."""
    trained, _ = data.get_features_range()
    return {
        name: allowed
        for name, allowed in data.permitted_range.items()
        if list(map(str, allowed)) != list(map(str, trained[name]))
    }


def scoring_model(model: Any, train: pd.DataFrame) -> Model:
    """The model behind DiCE's wrapper, which itself assumes `predict_proba`."""
    raw, classifies = model.model, model.model_type == "classifier"
    if model.backend != "sklearn" and not isinstance(raw, Model):
        network = partial(_network_output, model)
        if not classifies:
            return Regressor(network)
        outputs = network(train.dropna().head(_PROBE_ROWS))
        logits = outputs.ndim == 2 and outputs.shape[1] > 1 and ((outputs < 0) | (outputs > 1)).any()
        return Classifier(partial(_softmax_of, network) if logits else network)
    try:
        scoring = wrap(raw)
    except TypeError:  # DiCE takes any object with the right method.
        if not hasattr(raw, "predict_proba" if classifies else "predict"):
            raise
        scoring = (
            Classifier(raw.predict_proba, getattr(raw, "classes_", None)) if classifies else Regressor(raw.predict)
        )
    if scoring.kind is None:
        scoring = (Classifier if classifies else Regressor)(scoring.predict)
    if (scoring.kind == "regressor") == classifies:
        wanted = "regressor" if classifies else "classifier"
        raise UserConfigValidationException(f"The model is a {scoring.kind}, so it needs model_type={wanted!r}")
    return scoring if model.transformer.func is None else Fed(scoring, partial(_transformed, model.transformer))


def _guessed_table(data: Any) -> pd.DataFrame:
    """For a `Data` made before this package was loaded: the shortest decimals that its float32 values stand for."""
    train = pd.read_csv(StringIO(data.data_df.to_csv(index=False)))
    train.columns = data.data_df.columns
    for name in data.categorical_feature_names:
        if train[name].dtype.kind != "O":
            raise UserConfigValidationException(
                f"This Data was made before iarc_dice was imported, and has lost the dtype of {name!r}. Make it again."
            )
    return train


def _transformed(transformer: Any, rows: Rows) -> Any:
    return transformer.transform(rows.as_trained())


def _network_output(model: Any, frame: pd.DataFrame) -> np.ndarray:
    with _evaluating(model.model):
        return np.asarray(model.get_output(frame))


def _softmax_of(network: Any, frame: pd.DataFrame) -> np.ndarray:
    return softmax(network(frame).astype(float), axis=1)


@contextmanager
def _evaluating(network: Any) -> Iterator[None]:
    """In training mode, PyTorch's dropout would make scores random, and its batch norm would learn from them."""
    training = [module for module in getattr(network, "modules", list)() if module.training]
    for module in training:
        module.training = False
    try:
        yield
    finally:
        for module in training:
            module.training = True
