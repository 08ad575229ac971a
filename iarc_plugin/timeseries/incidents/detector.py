"""The detector, as scores for the windows of a log."""

from __future__ import annotations

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from iarc_plugin.models.quiet import quietly
from iarc_plugin.tables import spans
from iarc_plugin.timeseries.incidents.baseline import Context
from iarc_plugin.timeseries.incidents.surprise import SPAN, Surprise

CELLS_AT_ONCE = 500_000  # A batch of 4 MB, whatever the length of the log.
MOST_EXAMPLES = 2048
WEAK = 2.0  # An alarm below this severity is only just over the threshold.
CLEARANCE = 1e-3  # The least margin: nearer the threshold, a verdict may turn on the order of a sum.

Scorer = Callable[[np.ndarray], Any]


class Watch(ABC):
    """A detector on windows of one length."""

    threshold: float
    window: int
    rim: int  # how many steps before a window's last one bear on its score
    depth: float  # how far inside the threshold the median normal window is: the unit of severity and of the margin
    least: float  # the lowest score to aim for

    @abstractmethod
    def slide(self, values: np.ndarray, context: Context, starts: np.ndarray) -> np.ndarray:
        """The scores of the windows of (step, sensor) that begin at `starts`."""

    def aim(self, margin: float) -> float:
        return max(self.threshold - max(margin, CLEARANCE) * self.depth, self.least)

    def severity(self, scores: np.ndarray) -> np.ndarray:
        """0 for the median normal window, and 1 at the threshold."""
        return np.maximum(1 + (scores - self.threshold) / self.depth, 0)

    def may_be_chance(self, severities: np.ndarray) -> bool:
        """Whether a fault under this alarm is still in doubt. The user's detector is a second opinion, so it is not."""
        return False

    def touching(self, steps: np.ndarray) -> np.ndarray:
        """Which windows one of the marked steps bears on."""
        counts = np.cumsum(np.pad(steps, (self.rim + 1, 0)))
        return (counts[self.rim + 1 :] > counts[: -self.rim - 1])[self.window - 1 :]

    def steps_of(self, windows: slice) -> slice:
        return slice(windows.start, windows.stop + self.window - 1)


class BuiltIn(Watch):
    """The model of normal series. A window has the score of its last step, and the first window that of its worst."""

    def __init__(self, surprise: Surprise, window: int) -> None:
        self.surprise, self.window, self.rim = surprise, window, max(window - 1, surprise.memory)
        self.threshold, self.depth, self.least = 1.0, 1 - min(surprise.typical, 0.9), surprise.typical

    def slide(self, values: np.ndarray, context: Context, starts: np.ndarray) -> np.ndarray:
        if not len(starts):
            return np.zeros(0)
        ends = starts + self.window - 1
        rows = spans.widened(slice(ends.min(), ends.max() + 1), self.rim, 0, len(values))
        scores = self.surprise.cells(values[rows], context[rows]).max(axis=(0, 2))
        return np.where(starts > 0, scores[ends - rows.start], scores[: self.window].max())

    def may_be_chance(self, severities: np.ndarray) -> bool:
        return bool(severities.max() < WEAK and (severities > 1).sum() <= SPAN)


class Given(Watch):
    """The user's detector, with the training windows that it accepts."""

    def __init__(self, scorer: Scorer, threshold: float, window: int, train: list[np.ndarray]) -> None:
        self.scorer, self.threshold, self.window, self.rim = scorer, threshold, window, window - 1
        starts, examples = sample_windows(train, window)
        scores = self.scores(examples)
        normal = scores <= threshold
        if not normal.any():
            raise ValueError(f"The detector accepts no training window of {window} steps. Is its threshold right?")
        self.example_starts, self.examples, self.example_scores = starts[normal], examples[normal], scores[normal]
        self.depth = float(threshold - np.median(self.example_scores)) or float(np.ptp(scores)) or 1.0
        self.least = self.example_scores.min()

    def scores(self, windows: np.ndarray, chosen: np.ndarray | None = None) -> np.ndarray:
        """The scores of the `chosen` windows, or of all."""
        chosen, size = np.arange(len(windows)) if chosen is None else chosen, max(1, CELLS_AT_ONCE // windows[0].size)
        batches = (windows[chosen[first : first + size]] for first in range(0, len(chosen), size))
        return np.concatenate([np.zeros(0), *(window_scores(self.scorer, batch) for batch in batches)])

    def slide(self, values: np.ndarray, context: Context, starts: np.ndarray) -> np.ndarray:
        return self.scores(sliding_window_view(values, self.window, axis=0).swapaxes(1, 2), starts)


def sample_windows(series: list[np.ndarray], window: int) -> tuple[np.ndarray, np.ndarray]:
    """Evenly spaced training windows: their first rows in the series laid end to end, and their values."""
    starts = np.flatnonzero(np.concatenate([np.arange(len(values))[::-1] >= window - 1 for values in series]))
    if not len(starts):
        raise ValueError(f"A window has {window:,} steps, but no training series is that long")
    count = min(len(starts), MOST_EXAMPLES, 1 + 4 * CELLS_AT_ONCE // (window * series[0].shape[1]))
    chosen = starts[np.linspace(0, len(starts) - 1, count).astype(int)]
    return chosen, np.concatenate(series)[chosen[:, None] + np.arange(window)]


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
        with quietly():  # numpy complains when it is handed a tensor.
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
