"""One judge for every method's answers, and the side-by-side comparison."""

from iarc_plugin.evaluation.comparison import Comparison
from iarc_plugin.evaluation.judge import Judge, figures
from iarc_plugin.evaluation.metrics import changed, contradiction, distance, evaluate
from iarc_plugin.evaluation.refit import refitted
from iarc_plugin.evaluation.run import compare
from iarc_plugin.evaluation.truth import against_truth, exact, left, restored

__all__ = [
    "Comparison",
    "Judge",
    "against_truth",
    "changed",
    "compare",
    "contradiction",
    "distance",
    "evaluate",
    "exact",
    "figures",
    "left",
    "refitted",
    "restored",
]
