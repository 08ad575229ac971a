"""What stands in for a masked cell. Equation numbers are those of the paper."""

from __future__ import annotations

import copy
import math

import torch
from torch import Tensor, nn

from iarc_plugin.timeseries.recurrent import SeriesGRU

LEARNED = ("bigru", "gru", "zero")
FIXED = ("moving-average", "past-moving-average", "gaussian-blur")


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


def learned(kind: str | nn.Module, x: Tensor) -> nn.Module:
    """A fresh NN of eq. 5 for the batch `x`, in which no two series share a weight."""
    if isinstance(kind, nn.Module):
        return _Copies(kind, len(x)).to(x)
    return _Zero() if kind == "zero" else SeriesGRU(len(x), x.shape[-1], bidirectional=kind == "bigru").to(x)


class _Zero(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return torch.zeros_like(x)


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
