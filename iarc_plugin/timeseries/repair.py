"""Blame and repair for a flagged window: a mask ranks the cells, and the causal model keeps the changes lawful."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor, nn

from iarc_plugin.causal import CausalModel, fit_laws
from iarc_plugin.models import Detector
from iarc_plugin.query import CONSEQUENCE
from iarc_plugin.tables import Normal, Table
from iarc_plugin.tables.table import listed
from iarc_plugin.timeseries import perturbations
from iarc_plugin.timeseries.descent import descend, mean
from iarc_plugin.timeseries.mending import Mender, Proposal
from iarc_plugin.timeseries.network import Network, evaluating
from iarc_plugin.timeseries.panel import STEPS_PER_BATCH, read, stacked
from iarc_plugin.timeseries.result import RepairResult

MOST_WINDOWS, MOST_CELLS = 2048, 10_000_000  # Of the training windows kept for comparison.
NEIGHBOURS = 3
FOLLOWER_BLAME = 0.25  # An effect that only followed its cause is less to blame than the cause.
STEPS, RATE, ERROR_WEIGHT = 30, 0.3, 2
CLEARANCE = 1e-3  # The least margin: nearer the threshold, a verdict may turn on the order of a sum.


@dataclass(frozen=True)
class _Examples:
    """Training windows of one length that the detector accepts, and their scores."""

    windows: np.ndarray
    scores: np.ndarray

    def nearest(self, window: np.ndarray, scale: np.ndarray, aim: float) -> np.ndarray:
        # The root keeps a few wild cells from choosing the neighbours.
        distances = np.sqrt(np.abs(self.windows - window) / scale).sum(axis=(1, 2))
        return self.windows[np.argsort(np.where(self.scores <= aim, distances, np.inf), kind="stable")[:NEIGHBOURS]]


class WindowRepair:
    """For each flagged window: the cells to blame, and a lawful window, changed only there, that the detector accepts.

    Parameters
    ----------
    detector : a torch module or function from (window, time, feature) to one score a window or a step; or a
        `Detector`, whose function gets a numpy array and needs no gradients. Any score above `threshold` is an alarm.
    causal_model : the laws that hold at each step. Left out, they are learned; `CausalModel([])` means none.
    immutable : features that must not change.
    margin : how far inside the normal region to aim: 0 is the threshold, 1 the median normal score.
    """

    def __init__(
        self,
        detector: Callable[..., Any] | Detector,
        threshold: float | None = None,
        causal_model: CausalModel | None = None,
        random_state: int = 0,
        *,
        immutable: Iterable[Hashable] = (),
        margin: float = 0.25,
    ) -> None:
        self.detector = detector
        self.threshold = threshold
        self.causal_model = causal_model
        self.random_state = random_state
        self.immutable = immutable
        self.margin = margin

    def fit(self, train: Any, feature_names: Sequence[Hashable] | None = None) -> WindowRepair:
        """Learn ranges and laws from normal operation: one long series, several, or ready-made windows."""
        if not 0 <= self.margin <= 1:
            raise ValueError(f"margin lies from 0 to 1, not at {self.margin!r}")
        if isinstance(self.detector, Detector) and self.threshold is None:
            detector = self.detector
        elif callable(self.detector) and self.threshold is not None:
            detector = Detector(self.detector, self.threshold)
        else:
            raise ValueError("Pass either a torch model with its threshold, or a Detector, which has its own")
        panel = read(train, features=feature_names)
        table = Table(pd.DataFrame(np.concatenate(panel.values).astype(panel.dtype), columns=panel.features))
        self.free_ = ~np.isin(range(len(panel.features)), [table.position(name) for name in listed(self.immutable)])
        self.normal_ = Normal(table, table.sample.values)
        self.laws_ = fit_laws(self.causal_model, self.normal_, self.random_state or 0)
        self.detector_, self.train_ = detector, panel
        return self

    def explain(self, x: Any, *, lengths: Sequence[int] | None = None) -> RepairResult:
        """Each repair is scored once more, alone and exactly as returned, before it counts as found."""
        if not hasattr(self, "train_"):
            raise ValueError("This WindowRepair is not fitted yet. Call `fit(train)` first.")
        panel = read(x, lengths, self.train_.features)
        model = self.detector_.score
        differentiable = isinstance(model, nn.Module) or not isinstance(self.detector, Detector)
        repaired = [window.astype(panel.dtype) for window in panel.values]
        kinds = [np.zeros(window.shape, dtype=int) for window in panel.values]
        lines: list[tuple[Any, ...]] = [()] * len(panel)
        oddness = np.zeros((len(panel), len(panel.features)))
        examples: dict[int, _Examples] = {}
        with evaluating(model, x) as network:
            if not differentiable:
                network = Network(lambda x: np.asarray(model(x.numpy())), torch.device("cpu"), torch.float64)
            score = partial(_scores, network)
            for positions, windows in panel.batches():
                before = np.concatenate([score(window[None]) for window in windows])
                for position, value in zip(positions, before, strict=True):
                    lines[position] = ("already_normal", "", value, value)
                flagged = np.flatnonzero(before > self.detector_.threshold)
                if not len(flagged):
                    continue
                length = windows.shape[1]
                known = examples[length] = examples.get(length) or self._examples(length, score)
                proposals = self._proposals(windows[flagged], known, network if differentiable else None)
                for i, offers in zip(flagged, proposals, strict=True):
                    window, changed, reason, after = self._repair(windows[i], offers, known, score, panel.dtype)
                    repaired[positions[i]], kinds[positions[i]] = window.astype(panel.dtype), changed
                    oddness[positions[i]] = offers[0].rank.sum(axis=0)
                    lines[positions[i]] = ("not_found" if np.isnan(after) else "found", reason, before[i], after)
        changes = [
            np.abs(new - old) / self.normal_.scale * np.where(kind == CONSEQUENCE, FOLLOWER_BLAME, 1)
            for new, old, kind in zip(repaired, panel.values, kinds, strict=True)
        ]
        saliency = stacked([change / (change.max() or 1) for change in changes])
        status = pd.DataFrame(lines, panel.labels, ["status", "reason", "score", "repaired_score"])
        return RepairResult(
            type(self).__name__, saliency, status, panel, stacked(repaired), stacked(kinds), self.laws_, oddness
        )

    def _aim(self, examples: _Examples, margin: float) -> float:
        threshold = self.detector_.threshold
        return float(threshold - max(margin, CLEARANCE) * (threshold - np.median(examples.scores)))

    def _examples(self, length: int, score: Callable[[np.ndarray], np.ndarray]) -> _Examples:
        views = [sliding_window_view(series, length, axis=0) for series in self.train_.values if len(series) >= length]
        if not views:
            raise ValueError(f"A window has {length} steps, but no training series is that long")
        ends = np.cumsum([len(view) for view in views])
        count = min(ends[-1], MOST_WINDOWS, 1 + MOST_CELLS // views[0][0].size)
        picks = np.linspace(0, ends[-1] - 1, count).astype(int)
        owners = np.searchsorted(ends, picks, side="right")
        windows = np.stack([views[owner][pick - ends[owner]].T for owner, pick in zip(owners, picks, strict=True)])
        scores = score(windows)
        normal = scores <= self.detector_.threshold
        if not normal.any():
            raise ValueError(f"The detector accepts no training window of {length} steps. Is its threshold right?")
        return _Examples(windows[normal], scores[normal])

    def _proposals(self, windows: np.ndarray, examples: _Examples, network: Network | None) -> list[list[Proposal]]:
        """The nearest normal windows, with cells ranked by distance; and given gradients, a learned one as well."""
        aim, scale = self._aim(examples, self.margin), self.normal_.scale
        proposals = [
            [Proposal(near, np.abs(near - window) / scale) for near in examples.nearest(window, scale, aim)]
            for window in windows
        ]
        if network is not None:
            nearest = np.stack([offers[0].stand_in for offers in proposals])
            for offers, stand_in, rank in zip(
                proposals, *self._learn(windows, nearest, examples, network), strict=True
            ):
                offers.append(Proposal(stand_in, rank))
        return proposals

    def _learn(
        self, windows: np.ndarray, nearest: np.ndarray, examples: _Examples, network: Network
    ) -> tuple[np.ndarray, np.ndarray]:
        """The deletion game, with the nearest normal window as the baseline and a normal score as the goal."""
        normal, aim = self.normal_, self._aim(examples, self.margin)
        x, near, low, high, scale = map(network.tensor, (windows, nearest, normal.low, normal.high, normal.scale))
        free, unit = network.tensor(self.free_), float(np.ptp(examples.scores)) or abs(aim) or 1.0
        network.require_gradients(x[:1])
        torch.default_generator.manual_seed(self.random_state or 0)
        adjust, gap = perturbations.learned("bigru", x), ((x - near) / scale).asinh()

        def objective(mask: Tensor, _: float) -> Tensor:
            shift = adjust(gap)
            scores = network(perturbations.blend(x, 1 - mask * free, (near + scale * shift).clamp(low, high)))
            excess = ((scores - aim) / unit).relu().flatten(1).sum(1).log1p()  # Alarms span orders of magnitude.
            return ERROR_WEIGHT * excess + mean(mask) + mean(shift.abs())

        mask = descend(objective, x, list(adjust.parameters()), STEPS, RATE)
        return nearest + normal.scale * adjust(gap).detach().cpu().numpy(), mask.saliency().numpy()

    def _repair(
        self,
        window: np.ndarray,
        proposals: list[Proposal],
        examples: _Examples,
        score: Callable[[np.ndarray], np.ndarray],
        dtype: np.dtype,
    ) -> tuple[np.ndarray, np.ndarray, str, float]:
        """The repaired window, its kinds of change, a note and its score. The margin gives way, then learned laws."""
        grid, attempts = self.normal_.table.grid_for([dtype] * len(self.free_)), [(self.laws_, "")]
        if self.laws_.model != self.laws_.model.stated():
            attempts.append((self.laws_.stated(), "the learned laws allowed no repair, so only the stated ones hold"))
        for laws, note in attempts:
            for margin in dict.fromkeys([self.margin, 0]):
                mender = Mender(window, score, self._aim(examples, margin), laws, self.normal_, grid, self.free_)
                found = mender.repair(proposals)
                if found and (after := score(found[0][None])[0]) <= self.detector_.threshold:
                    return *found, note, after
        reason = "no lawful window was found that the detector accepts"
        if not self.free_.all():
            reason += f" while {self.train_.features[~self.free_].tolist()} stay fixed"
        return np.full_like(window, np.nan), np.zeros(window.shape, dtype=int), reason, np.nan


def _scores(network: Network, windows: np.ndarray) -> np.ndarray:
    """The highest score of each window."""
    parts = np.array_split(windows, min(len(windows), 1 + windows[..., 0].size // STEPS_PER_BATCH))
    with torch.no_grad():
        scores = torch.cat([network(network.tensor(part)) for part in parts])
    if scores.ndim > 2 and scores[0].numel() > windows.shape[1]:
        raise ValueError(
            f"The detector must return one score a window or a step, not {tuple(scores.shape[1:])} a window. "
            "If that is a reconstruction, return its error."
        )
    return scores.flatten(1).amax(1).cpu().double().numpy()
