"""The detector, as scores for the windows of a log."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from iarc_plugin.timeseries.incidents.plant import Plant

CELLS_AT_ONCE = 500_000  # A batch of 4 MB, whatever the length of the log.
MOST_EXAMPLES, MOST_EXAMPLE_CELLS = 2048, 2_000_000
CLEARANCE = 1e-3  # The least margin: nearer the threshold, a verdict may turn on the order of a sum.

Scorer = Callable[[np.ndarray], Any]
TimedScorer = Callable[[np.ndarray, np.ndarray], np.ndarray]  # It also gets the step of each row of each window.


class Watch:
    """A detector on windows of one length, and how it scores the training windows."""

    def __init__(self, scorer: TimedScorer, threshold: float, window: int, plant: Plant) -> None:
        self.scorer, self.threshold, self.window = scorer, threshold, window
        self.batch = max(1, CELLS_AT_ONCE // (window * len(plant.features)))
        starts, examples, ticks = sample_windows(plant, window)
        scores = self.scores(examples, ticks)
        normal = scores <= threshold
        if not normal.any():
            raise ValueError(f"The detector accepts no training window of {window} steps. Is its threshold right?")
        self.example_starts, self.examples, self.example_scores = starts[normal], examples[normal], scores[normal]
        # How far inside the threshold the median normal window is. This is the unit of severity and of the margin.
        self.depth = float(threshold - np.median(self.example_scores)) or float(np.ptp(scores)) or 1.0

    def aim(self, margin: float) -> float:
        return max(self.threshold - max(margin, CLEARANCE) * self.depth, self.example_scores.min())

    def severity(self, scores: np.ndarray) -> np.ndarray:
        """0 for the median normal window, and 1 at the threshold."""
        return np.maximum(1 + (scores - self.threshold) / self.depth, 0)

    def scores(self, windows: np.ndarray, ticks: np.ndarray) -> np.ndarray:
        return np.concatenate([np.zeros(0), *map(self.scorer, self._batches(windows), self._batches(ticks))])

    def slide(self, values: np.ndarray, ticks: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """The scores of the windows of (step, sensor) that begin at `starts`."""
        windows = sliding_window_view(values, self.window, axis=0).swapaxes(1, 2)
        steps = sliding_window_view(ticks, self.window)
        parts = [self.scorer(windows[batch], steps[batch]) for batch in self._batches(starts)]
        return np.concatenate([np.zeros(0), *parts])

    def touching(self, steps: np.ndarray) -> np.ndarray:
        """Which windows hold one of the marked steps."""
        counts = np.concatenate([[0], np.cumsum(steps)])
        return counts[self.window :] > counts[: -self.window]

    def steps_of(self, windows: slice) -> slice:
        return slice(windows.start, windows.stop + self.window - 1)

    def _batches(self, items: np.ndarray) -> list[np.ndarray]:
        return [items[first : first + self.batch] for first in range(0, len(items), self.batch)]


def sample_windows(plant: Plant, window: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Evenly spaced training windows: their first rows in the series laid end to end, their values, and their ticks."""
    series = plant.train
    starts = np.flatnonzero(np.concatenate([np.arange(len(values))[::-1] >= window - 1 for values in series]))
    if not len(starts):
        raise ValueError(f"A window has {window:,} steps, but no training series is that long")
    count = min(len(starts), MOST_EXAMPLES, 1 + MOST_EXAMPLE_CELLS // (window * series[0].shape[1]))
    chosen = starts[np.linspace(0, len(starts) - 1, count).astype(int)]
    rows = chosen[:, None] + np.arange(window)
    return chosen, np.concatenate(series)[rows], np.concatenate(plant.ticks)[rows]


def window_scores(scorer: Scorer, windows: np.ndarray) -> np.ndarray:
    """The highest score of each window. The detector gets a copy, as some scale their input in place."""
    scores = np.asarray(scorer(np.array(windows, order="C")), dtype=float)
    if len(windows) == 1 and scores.shape[:1] != (1,):  # A final squeeze() took the axis of windows too.
        scores = scores[None]
    if scores.shape[:1] != windows.shape[:1] or (scores.ndim > 2 and scores[0].size > windows.shape[1]):
        raise ValueError(
            f"The detector must return one score a window or a step, but it turned windows of shape {windows.shape} "
            f"into {scores.shape}. If that is a reconstruction, return its error."
        )
    if not np.isfinite(scores).all():
        raise ValueError("The detector returned NaN or infinity, for a window or for a repaired copy of it")
    return scores.reshape(len(windows), -1).max(axis=1)


def scorer_for(function: Callable[..., Any], takes_arrays: bool, probe: np.ndarray, like: Any) -> Scorer:
    """The function as one from arrays to arrays. If it is not known what it takes, the window `probe` finds out."""
    torch = sys.modules.get("torch")
    on_tensors = _OnTensors(function, like)
    if torch and isinstance(getattr(function, "__self__", function), torch.nn.Module):
        return on_tensors
    if takes_arrays:
        return function
    try:
        as_array = np.asarray(function(probe.copy()), dtype=float)
    except Exception as array_error:
        if not (torch or find_spec("torch")):
            raise
        try:
            on_tensors(probe)
        except Exception as tensor_error:
            raise ValueError(
                f"On an array the detector raised {array_error!r}; on a tensor, {tensor_error!r}"
            ) from None
        return on_tensors
    if not torch:
        return function
    try:
        with warnings.catch_warnings():  # numpy complains when it is handed a tensor.
            warnings.simplefilter("ignore")
            as_tensor = on_tensors(probe)
    except Exception:
        return function
    # Some code runs on both and means two things, such as std(). With torch at hand, a function is torch's.
    return (
        function
        if as_array.size == as_tensor.size and np.allclose(as_array.ravel(), as_tensor.ravel(), 1e-3)
        else on_tensors
    )


class _OnTensors:
    """A torch model, called on its own device and in eval mode. A function gets tensors such as `like`."""

    def __init__(self, model: Callable[..., Any], like: Any) -> None:
        self.model, self.like = model, like

    def __call__(self, windows: np.ndarray) -> np.ndarray:
        import torch

        from iarc_plugin.timeseries.masks.network import evaluating

        with evaluating(self.model, self.like) as network, torch.no_grad():
            return network(network.tensor(windows)).cpu().double().numpy()
