"""Saliency, together with what stood in for the cells that were taken away."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

from iarc_plugin.report.series import Story, mask_story
from iarc_plugin.tables.plain import plain
from iarc_plugin.timeseries.result import Cells, SeriesResult

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class MaskResult(SeriesResult):
    """A `SeriesResult` that also shows what the model saw in place of a masked cell.

    Saliency always compares a cell with something: a cell that equals its replacement cannot be salient.

    Attributes
    ----------
    replacement : an array shaped like `saliency`, in the units of the series. `plot` draws it beside each curve.
    """

    replacement: Cells

    def replacement_frame(self, series: Hashable = None) -> pd.DataFrame:
        """One series' replacement, with its timestamps and feature names. `series` is a label; the first by default."""
        return self._labelled(self.replacement, series)

    def to_dict(self) -> dict[str, Any]:
        """Plain lists, numbers and strings; the saliency of a series without an explanation is None."""
        return super().to_dict() | {"replacement": plain(self.replacement)}

    def _story(self, position: int) -> Story:
        return mask_story(self.panel.frame(position), self.saliency[position], self.replacement[position])

    def _draw(self, figure: Figure, position: int, repaired: Any = None, label: str = "replacement") -> Figure:
        return super()._draw(figure, position, self.replacement[position], label)
