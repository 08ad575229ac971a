"""One scoring interface over detectors, classifiers and regressors."""

from iarc_plugin.models.calls import ModelFailure
from iarc_plugin.models.goals import Goal, Target, goals_for
from iarc_plugin.models.model import Classifier, Detector, Model, Predictor, Regressor, wrap
from iarc_plugin.models.readings import has_output
from iarc_plugin.models.scorer import Scorer

__all__ = [
    "Classifier",
    "Detector",
    "Goal",
    "Model",
    "ModelFailure",
    "Predictor",
    "Regressor",
    "Scorer",
    "Target",
    "goals_for",
    "has_output",
    "wrap",
]
