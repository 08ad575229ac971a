"""DiCE's `Data` and `Model`, as the core takes them."""

from __future__ import annotations

from collections.abc import Hashable
from functools import partial
from io import StringIO
from typing import Any

import pandas as pd
from raiutils.exceptions import UserConfigValidationException

from iarc_dice.casts import restored
from iarc_hosts.models import WithInput
from iarc_plugin.models import Classifier, Model, Regressor, wrap
from iarc_plugin.models.networks import is_network
from iarc_plugin.tables import Rows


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


def scoring_model(model: Any) -> Model:
    """The model behind DiCE's wrapper, which itself assumes `predict_proba`. The core reads its outputs."""
    raw, declared = model.model, Classifier if model.model_type == "classifier" else Regressor
    if is_network(raw):
        scoring: Model = declared(raw)
    elif model.backend == "sklearn" or isinstance(raw, Model):
        scoring = _wrapped(raw, declared)
    else:
        return declared(model.get_output)  # It applies the transformer itself.
    if (scoring.kind == "regressor") != (declared is Regressor):
        wanted = "regressor" if declared is Classifier else "classifier"
        raise UserConfigValidationException(f"The model is a {scoring.kind}, so it needs model_type={wanted!r}")
    return scoring if model.transformer.func is None else WithInput(scoring, partial(transformed, model.transformer))


def _wrapped(raw: Any, declared: type[Classifier] | type[Regressor]) -> Model:
    try:
        scoring = wrap(raw)
    except TypeError:  # DiCE takes any object with the right method.
        if declared is Classifier and hasattr(raw, "predict_proba"):
            return Classifier(raw.predict_proba, getattr(raw, "classes_", None))
        if declared is Regressor and hasattr(raw, "predict"):
            return Regressor(raw.predict)
        raise
    return declared(scoring.predict) if scoring.kind is None else scoring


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


def transformed(transformer: Any, rows: Rows) -> Any:
    """The rows after the `func` of a `dice_ml.Model`."""
    return transformer.transform(rows.as_trained())
