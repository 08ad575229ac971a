"""One judge for every method's answers, and the side-by-side comparison."""

from iarc_plugin.evaluation.comparison import Comparison
from iarc_plugin.evaluation.judge import Judge, figures
from iarc_plugin.evaluation.metrics import changed, contradiction, distance, evaluate
from iarc_plugin.evaluation.run import compare

__all__ = ["Comparison", "Judge", "changed", "compare", "contradiction", "distance", "evaluate", "figures"]
