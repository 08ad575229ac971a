"""What stands in for a masked cell. Equation numbers are those of the paper."""

from __future__ import annotations

import copy
import math

import torch
from torch import Tensor, nn

from iarc_plugin.timeseries.masks.game import Function, mean
from iarc_plugin.timeseries.masks.patterns import Patterns
from iarc_plugin.timeseries.masks.recurrent import SeriesGRU

LEARNED = ("patterns", "bigru", "gru", "zero")
FIXED = ("moving-average", "past-moving-average", "gaussian-blur")

# How much of the way to the model's answer a replacement must leave to the mask. What a rhythm gives is common to all
# training series, so it may give much. What peers give is this very series' own, so it may give next to nothing.
LEFT_BY_REPEATS, LEFT_BY_PEERS = 0.25, 0.8


def blend(x: Tensor, mask: Tensor, stand_in: Tensor) -> Tensor:
    """Eq. 1 and 5."""
    return mask * x + (1 - mask) * stand_in


def moving_average(x: Tensor, before: int, after: int) -> Tensor:
    """Eq. 2 and 3. Near the ends, the mean of the steps that exist."""
    steps = torch.arange(x.shape[1], device=x.device)
    first, last = (steps - before).clamp(min=0), (steps + after + 1).clamp(max=x.shape[1])
    sums = nn.functional.pad(x.cumsum(1), (0, 0, 1, 0))
    return (sums[:, last] - sums[:, first]) / (last - first)[:, None]


def gaussian_blur(x: Tensor, mask: Tensor, sigma: float) -> Tensor:
    """Eq. 4. The kernel stops at four sigmas, so memory grows with the length and not with its square."""
    reach = min(math.ceil(4 * sigma), x.shape[1] - 1)

    def around(values: Tensor) -> Tensor:
        return nn.functional.pad(values, (0, 0, reach, reach)).unfold(1, 2 * reach + 1, 1)

    offsets = torch.arange(-reach, reach + 1, device=x.device)
    width = (sigma * (1 - mask)).clamp(min=1e-3)[..., None]
    weights = torch.exp(-0.5 * (offsets / width) ** 2) * around(torch.ones_like(x))
    return (weights * around(x)).sum(-1) / weights.sum(-1)


def fixed(kind: str, x: Tensor, mask: Tensor, window: int, sigma: float) -> Tensor:
    if kind == "gaussian-blur":
        return gaussian_blur(x, mask, sigma)
    return blend(x, mask, moving_average(x, window, window if kind == "moving-average" else 0))


def joint_network(kind: str | nn.Module, x: Tensor) -> nn.Module | None:
    """A fresh NN of eq. 5, if `kind` is trained with the mask. No two series of the batch `x` share a weight."""
    if isinstance(kind, nn.Module):
        return _Copies(kind, len(x)).to(x)
    return SeriesGRU(len(x), x.shape[-1], bidirectional=kind == "bigru").to(x) if kind in ("bigru", "gru") else None


def from_patterns(patterns: Patterns, model: Function, x: Tensor) -> Tensor:
    """For each series, the fullest replacement that does not give the model's answer away.

    The baseline gives way to the repeats, and those to the peers. A replacement that brought the model most of the way
    to its answer would carry that answer itself, and the mask would mean nothing.
    """
    chosen, values = torch.zeros_like(x), x.cpu().double().numpy()
    for is_learned, expected, least_left in (
        (patterns.periods.any(), patterns.from_repeats, LEFT_BY_REPEATS),
        (patterns.has_peers.any(), patterns.from_peers, LEFT_BY_PEERS),
    ):
        if is_learned:
            candidate = torch.tensor(expected(values)).to(x)
            with torch.no_grad():
                whole = model(x)
                before, after = (mean((model(blank) - whole).abs()) for blank in (chosen, candidate))
            chosen = torch.where((after >= least_left * before)[:, None, None], candidate, chosen)
    return chosen


class _Copies(nn.Module):
    def __init__(self, module: nn.Module, count: int) -> None:
        super().__init__()
        self.copies = nn.ModuleList(copy.deepcopy(module) for _ in range(count))
        self.eval()

    def forward(self, x: Tensor) -> Tensor:
        outputs = [module(series) for module, series in zip(self.copies, x.split(1), strict=True)]
        if not isinstance(outputs[0], Tensor) or outputs[0].shape != x[:1].shape:
            raise ValueError("The perturbation module must return one tensor, shaped like its input")
        return torch.cat(outputs)
