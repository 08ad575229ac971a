"""A small GRU with separate weights for each series, so that no explanation depends on its batch."""

from __future__ import annotations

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
        """The hidden states, by the equations of `torch.nn.GRU`, which cannot give each series its own weights."""
        # The backward direction rides in the same loop, as further series.
        both = torch.cat([x, x.flip(1)]) if self.directions == 2 else x
        drive = torch.baddbmm(self.input_bias, both, self.input_weight)
        path = [drive.new_zeros(len(drive), 1, UNITS)]
        for step in drive.split(1, dim=1):
            echo = torch.baddbmm(self.state_bias, path[-1], self.state_weight)
            reset, update, _ = (step + echo).sigmoid().chunk(3, dim=-1)
            candidate = (step[..., -UNITS:] + reset * echo[..., -UNITS:]).tanh()
            path.append(torch.lerp(candidate, path[-1], update))
        states = torch.cat(path[1:], dim=1)
        if self.directions == 1:
            return states
        forward, backward = states.chunk(2)
        return torch.cat([forward, backward.flip(1)], dim=-1)

    def forward(self, x: Tensor) -> Tensor:
        return self.states(x) @ self.readout
