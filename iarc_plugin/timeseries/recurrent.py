"""A small GRU with separate weights for each series, so that no explanation depends on its batch."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor, nn

UNITS = 8


class SeriesGRU(nn.Module):
    """Maps (series, time, feature) to the same shape. Every series starts from the same weights, and from output 0."""

    def __init__(self, series: int, features: int, bidirectional: bool) -> None:
        super().__init__()
        self.directions = 1 + bidirectional

        def weights(rows: int) -> nn.Parameter:
            draw = torch.rand(self.directions, rows, 3 * UNITS) * 2 - 1
            return nn.Parameter((draw / max(rows, UNITS) ** 0.5).repeat_interleave(series, dim=0))

        self.input_weight, self.input_bias = weights(features), weights(1)
        self.state_weight, self.state_bias = weights(UNITS), weights(1)
        self.readout = nn.Parameter(torch.zeros(series, self.directions * UNITS, features))

    def states(self, x: Tensor) -> Tensor:
        # The backward direction rides in the same loop, as further series.
        both = torch.cat([x, x.flip(1)]) if self.directions == 2 else x
        drive = torch.baddbmm(self.input_bias, both, self.input_weight)
        states = _Recurrence.apply(drive, self.state_weight, self.state_bias)
        if self.directions == 1:
            return states
        forward, backward = states.chunk(2)
        return torch.cat([forward, backward.flip(1)], dim=-1)

    def forward(self, x: Tensor) -> Tensor:
        return self.states(x) @ self.readout


def _gates(drive: Tensor, echo: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Reset gate, update gate and candidate state, as in `torch.nn.GRU`."""
    reset, update, _ = (drive + echo).sigmoid().chunk(3, dim=-1)
    return reset, update, torch.addcmul(drive[..., -UNITS:], reset, echo[..., -UNITS:]).tanh()


class _Recurrence(torch.autograd.Function):
    """The loop over time. Autograd's bookkeeping for its tiny steps would cost more than the model being explained."""

    @staticmethod
    def forward(ctx: Any, drive: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        states = [drive.new_zeros(len(drive), 1, UNITS)]
        for step in drive.split(1, dim=1):
            _, update, candidate = _gates(step, torch.baddbmm(bias, states[-1], weight))
            states.append(torch.lerp(candidate, states[-1], update))
        path = torch.cat(states, dim=1)
        ctx.save_for_backward(drive, weight, bias, path[:, :-1])
        return path[:, 1:]

    @staticmethod
    def backward(ctx: Any, *outer: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        drive, weight, bias, before = ctx.saved_tensors
        echo = torch.baddbmm(bias, before, weight)
        reset, update, candidate = _gates(drive, echo)

        # Slopes of each new state along its three gates' inputs, for all steps at once.
        by_candidate = (1 - update) * (1 - candidate**2)
        by_reset = by_candidate * echo[..., -UNITS:] * reset * (1 - reset)
        by_update = (before - candidate) * update * (1 - update)
        by_drive = torch.cat([by_reset, by_update, by_candidate], dim=-1)
        by_echo = torch.cat([by_reset, by_update, by_candidate * reset], dim=-1)

        totals, carried, transposed = [], torch.zeros_like(before[:, :1]), weight.mT.contiguous()
        steps = zip(*(part.split(1, dim=1)[::-1] for part in (outer[0], update, by_echo)), strict=True)
        for direct, kept, slope in steps:
            total = direct + carried
            carried = torch.baddbmm(total * kept, torch.cat([total] * 3, dim=-1) * slope, transposed)
            totals.append(total)
        total = torch.cat(totals[::-1], dim=1).repeat(1, 1, 3)
        echo_gradient = total * by_echo
        return total * by_drive, before.mT @ echo_gradient, echo_gradient.sum(1, keepdim=True)
