"""The cells that make a classifier's top class win.

A mask that preserves every output also keeps cells that speak against that class, and may drop a few that it needs.
"""

from __future__ import annotations

import math

import torch
from torch import Tensor

from iarc_plugin.timeseries.masks.contributions import NEGLIGIBLE, ranks, value_and_slope
from iarc_plugin.timeseries.masks.game import Game, peak

SHARES = 0.01, 0.03, 0.06, 0.1, 0.15, 0.2  # Cells are deleted or added up to each of these shares of a series in turn.


def deciding_cells(game: Game) -> tuple[Tensor, Tensor, Tensor]:
    """Delete the cells that most back the top class, a few at a time, to see whether it loses.

    Returns whether it lost, the cells that had been deleted by then, and every cell's place in that order.
    """
    cells = game.x[0].numel()
    deleted = torch.zeros_like(game.x, dtype=torch.bool)
    lost, deciding, order = torch.zeros_like(game.responds), deleted.clone(), deleted.long()
    _, backing = _lead_and_backing(game, kept=~deleted)
    for share in SHARES:
        # The cells that are deleted already keep their order, ahead of the others.
        order = ranks(-torch.where(deleted, order, cells + ranks(backing)))
        deleted |= (order < math.ceil(share * cells)) & _is_notable(backing)
        deciding[~lost] = deleted[~lost]
        lead, backing = _lead_and_backing(game, kept=~deleted)
        lost |= lead < 0
    return lost, deciding & lost[:, None, None], order


def missing_cells(game: Game, kept: Tensor) -> Tensor:
    """The cells to add to those `kept`, so that together they give the top class."""
    added = torch.zeros_like(kept)
    for before, share in zip((0, *SHARES), SHARES, strict=False):
        lead, backing = _lead_and_backing(game, kept | added)
        if (lead >= 0).all():
            break
        backing = backing.masked_fill(kept | added, 0)
        is_best = ranks(backing) < math.ceil((share - before) * kept[0].numel())
        added |= is_best & _is_notable(backing) & (lead < 0)[:, None, None]
    return added


def _lead_and_backing(game: Game, kept: Tensor) -> tuple[Tensor, Tensor]:
    """With only the `kept` cells: the top class's lead over its best rival, and what each cell adds to that lead."""
    is_top = torch.nn.functional.one_hot(game.whole.argmax(1), game.whole.shape[1]).bool()

    def lead(perturbed: Tensor) -> Tensor:
        outputs = game.model(perturbed)
        return outputs[is_top] - outputs.masked_fill(is_top, -torch.inf).amax(1)

    value, slope = value_and_slope(lead, torch.where(kept, game.x, game.blank))
    return value, slope * (game.x - game.blank)


def _is_notable(backing: Tensor) -> Tensor:
    return backing > NEGLIGIBLE * peak(backing)[:, None, None]
