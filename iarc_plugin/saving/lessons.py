"""What an explainer was taught, as plain values. Features and kinds of error go by their names."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

import numpy as np

from iarc_plugin.diagnosis.accounts import FIRST_MODEL, SOUND
from iarc_plugin.diagnosis.lessons import DECISIONS, Lessons
from iarc_plugin.plugins import error_models


def described(lessons: Lessons, features: list[Hashable]) -> dict[str, Any]:
    return {"features": features, "errors": [error.name for error in error_models()], **lessons._asdict()}


def restored(saved: dict[str, Any], features: list[Hashable]) -> Lessons:
    """For these `features`, which have gained or lost the dates if the explainer has lost or gained a model."""
    ids, keys, decisions, reviewed, written, expected, kinds = (saved[name] for name in Lessons._fields)
    shapes = {(*each.shape, *ids.shape) for each in (keys, decisions, reviewed)}
    if shapes | {written.shape, expected.shape} != {kinds.shape} or not np.isin(decisions, DECISIONS).all():
        raise ValueError("the decisions do not fit their rows")
    numbers = {error.name: kind for kind, error in enumerate(error_models(), FIRST_MODEL)}
    kinds = np.array([SOUND] * FIRST_MODEL + [numbers.get(name, SOUND) for name in saved["errors"]], np.int8)[kinds]
    places = [saved["features"].index(name) if name in saved["features"] else len(ids) for name in features]
    ids, written, expected, kinds = (
        np.insert(part, len(ids), lacking, axis=-1)[..., places]
        for part, lacking in ((ids, True), (written, np.nan), (expected, np.nan), (kinds, SOUND))
    )
    return Lessons(ids, keys, decisions, reviewed, written, expected, kinds)
