"""The models that the benchmarks explain, and their training."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor, nn


class Recurrent(nn.Module):
    """The paper's classifier: one GRU layer and two logits, at every step or at the last."""

    def __init__(self, features: int, every_step: bool, units: int = 200) -> None:
        super().__init__()
        self.gru = nn.GRU(features, units, batch_first=True)
        self.head = nn.Linear(units, 2)
        self.every_step = every_step

    def forward(self, x: Tensor) -> Tensor:
        states, _ = self.gru(x)
        return self.head(states if self.every_step else states[:, -1])


class Convolutional(nn.Module):
    """Two convolutions over time, their mean over time, and one logit a class."""

    def __init__(self, features: int, classes: int, channels: int = 16, width: int = 7) -> None:
        super().__init__()
        layers = [nn.Conv1d(inputs, channels, width, padding="same") for inputs in (features, channels)]
        self.body = nn.Sequential(layers[0], nn.ReLU(), layers[1], nn.ReLU())
        self.head = nn.Linear(channels, classes)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.body(x.mT).mean(-1))


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return nn.functional.cross_entropy(logits.flatten(0, -2), labels.flatten())


def trained(
    build: Callable[[], nn.Module],
    x: Tensor,
    y: Tensor,
    *,
    epochs: int,
    rate: float,
    batch_size: int = 32,
    loss: Callable[[Tensor, Tensor], Tensor] = cross_entropy,
    seed: int = 0,
    cache: Path | None = None,
) -> nn.Module:
    """A model fitted with Adam, or loaded from the file `cache` if an earlier run left it there."""
    torch.manual_seed(seed)
    model = build()
    if cache and cache.exists():
        model.load_state_dict(torch.load(cache, weights_only=True))
        return model.eval()
    optimiser = torch.optim.Adam(model.parameters(), rate)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, epochs)
    for _ in range(epochs):
        for batch in torch.randperm(len(x)).split(batch_size):
            optimiser.zero_grad()
            loss(model(x[batch]), y[batch]).backward()
            optimiser.step()
        schedule.step()
    optimiser.zero_grad()
    if cache:
        cache.parent.mkdir(parents=True, exist_ok=True)
        torch.save(model.state_dict(), cache)
    return model.eval()
