"""One interface over detectors, classifiers and regressors.

A `Model` wraps what the user passed (`model`, `estimators`, `shortcuts`, `networks`). A `Scorer` binds it to a table:
it makes the `calls`, learns the model's habits from `probes`, and turns its numbers into outputs by `readings`.
The `goals` say which outputs are accepted.
"""

from iarc_plugin.models.calls import ModelFailure
from iarc_plugin.models.goals import Goal, Target, goals_for
from iarc_plugin.models.model import Classifier, Detector, Model, Predictor, Regressor, Shortcut, wrap
from iarc_plugin.models.readings import has_output
from iarc_plugin.models.scorer import ModelChanged, Scorer

__all__ = [
    "Classifier",
    "Detector",
    "Goal",
    "Model",
    "ModelChanged",
    "ModelFailure",
    "Predictor",
    "Regressor",
    "Scorer",
    "Shortcut",
    "Target",
    "goals_for",
    "has_output",
    "wrap",
]
