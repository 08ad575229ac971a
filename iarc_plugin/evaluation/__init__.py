"""One judge for every method's answers, and the side-by-side comparison."""

from iarc_plugin.evaluation.judge import Judge, figures

__all__ = ["Judge", "figures"]
