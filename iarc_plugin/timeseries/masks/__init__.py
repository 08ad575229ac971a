"""Saliency masks: which cells of a series a model's output depends on. Only this folder needs torch."""
