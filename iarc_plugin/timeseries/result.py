"""What the time-series methods return."""

from __future__ import annotations

import json
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from iarc_plugin.laws import Laws
from iarc_plugin.report.page import Section, write_page
from iarc_plugin.report.series import Story, mask_story, repair_story, series_sections
from iarc_plugin.report.status import FOUND
from iarc_plugin.search.query import KINDS, UNCHANGED
from iarc_plugin.tables.plain import plain
from iarc_plugin.timeseries.panel import Panel, stacked

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT, VERSION = "iarc-series-result", 1
MOST_LINES = 10

Cells = np.ndarray | list[np.ndarray]  # (series, time, feature); a list where the lengths differ.


@dataclass(frozen=True, eq=False, repr=False)
class SeriesResult:
    """`saliency` is (series, time, feature), from 0 to 1; it is NaN for a series whose `status` is not "found"."""

    method: str
    saliency: Cells
    status: pd.DataFrame
    panel: Panel

    @property
    def feature_names(self) -> list[Hashable]:
        return self.panel.features.tolist()

    @property
    def timestamps(self) -> list[pd.Index]:
        return self.panel.times

    @property
    def sensors(self) -> pd.DataFrame:
        """Each feature's saliency summed over time, one row a series."""
        return pd.DataFrame([cells.sum(axis=0) for cells in self.saliency], self.panel.labels, self.panel.features)

    def to_frame(self, series: Hashable = None) -> pd.DataFrame:
        """One series' saliency, with its timestamps and feature names. `series` is its label; the first by default."""
        return self._labelled(self.saliency, series)

    def top(self, series: Hashable = None, count: int = MOST_LINES) -> pd.DataFrame:
        """The most salient cells of one series."""
        position = self._position(series)
        cells = np.nan_to_num(self.saliency[position])
        order = np.argsort(-cells, axis=None, kind="stable")[: min(count, np.count_nonzero(cells))]
        where = np.unravel_index(order, cells.shape)
        return self._cells(position, where, value=self.panel.values[position][where], saliency=cells[where])

    def plot(self, series: Hashable = None) -> Figure:
        """Each feature's curve over a heat map of its saliency."""
        import matplotlib.pyplot as plt

        return self._draw(plt.figure(layout="constrained"), self._position(series))

    def sections(self) -> list[Section]:
        """This result as parts of an HTML page: an overview, then up to 20 explained series in words and charts."""
        return series_sections(self.status, self._story)

    def to_html(self, path: str | PathLike[str], title: str = "Time-series explanations") -> None:
        write_page(path, title, self.sections())

    def to_dict(self) -> dict[str, Any]:
        """Plain lists, numbers and strings; a gap is None."""
        return {
            "method": self.method,
            "series": plain(self.panel.labels),
            "feature_names": plain(self.panel.features),
            "timestamps": [plain(times) for times in self.timestamps],
            **{str(name): plain(column) for name, column in self.status.items()},
            "saliency": _listed(self.saliency),
        }

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, "version": VERSION, **self.to_dict()}, allow_nan=False)

    def __repr__(self) -> str:
        return f"{self._headline()}\n{self._overview().to_string(max_rows=20, max_colwidth=100)}"

    def _headline(self) -> str:
        return f"{self.method} explained {(self.status['status'] == FOUND).sum()} of {len(self.panel)} series."

    def _overview(self) -> pd.DataFrame:
        def leading(totals: pd.Series) -> str:
            return ", ".join(map(str, totals[totals > 0.1 * totals.max()].nlargest(3).index))

        salient = self.sensors * np.array([(cells > 0).any(axis=0) for cells in self.saliency])
        return self.status.assign(features=[leading(totals) for _, totals in salient.iterrows()])

    def _story(self, position: int) -> Story:
        return mask_story(self.panel.frame(position), self.saliency[position])

    def _draw(
        self, figure: Figure, position: int, repaired: np.ndarray | None = None, label: str = "repaired"
    ) -> Figure:
        from iarc_plugin.timeseries.plots import heat_map

        series, status = self.panel.labels[position], self.status.iloc[position]
        title = f"{self.method}, series {series}" + f" ({status['reason']})" * bool(status["reason"])
        return heat_map(figure, self.panel.frame(position), self.saliency[position], title, repaired, label)

    def _position(self, series: Hashable) -> int:
        labels = self.panel.labels.tolist()
        if series is not None and series not in labels:
            raise KeyError(f"There is no series {series!r}; the first are {labels[:10]}")
        return 0 if series is None else labels.index(series)

    def _labelled(self, cells: Cells, series: Hashable) -> pd.DataFrame:
        position = self._position(series)
        return pd.DataFrame(cells[position], self.timestamps[position], self.panel.features, copy=True)

    def _cells(self, position: int, where: tuple[np.ndarray, ...], **columns: np.ndarray) -> pd.DataFrame:
        steps, features = where
        times = self.timestamps[position].to_flat_index()
        return pd.DataFrame({"time": times[steps], "feature": self.panel.features[features], **columns})


@dataclass(frozen=True, eq=False, repr=False)
class RepairResult(SeriesResult):
    """`repaired` differs from the input in the `blamed` cells alone; `saliency` is the relative size of each change.

    A window that is normal already comes back as it is. One without a repair is NaN throughout.
    """

    repaired: Cells
    kinds: Cells
    laws: Laws
    _blame: np.ndarray  # (window, feature)

    @property
    def sensors(self) -> pd.DataFrame:
        """How far each feature strayed within its window, plus how far the repair moved it. The cause comes first.

        The unit is the feature's spread in the window. In a sum of saliency over time, a slight change to a whole
        window would outweigh the spike that raised the alarm.
        """
        return pd.DataFrame(self._blame, self.panel.labels, self.panel.features, copy=True)

    @property
    def blamed(self) -> Cells:
        return stacked([kinds != UNCHANGED for kinds in self.kinds])

    @cached_property
    def changes(self) -> pd.DataFrame:
        """One line a changed cell: series, time, feature, before, after, kind."""
        frames = [self._changes(position) for position in range(len(self.panel))]
        lines = pd.concat(frames, ignore_index=True)
        lines.insert(0, "series", self.panel.labels.repeat([len(frame) for frame in frames]))
        return lines

    def window(self, series: Hashable = None) -> pd.DataFrame:
        """One repaired window, with its timestamps and feature names."""
        return self._labelled(self.repaired, series)

    def to_dict(self) -> dict[str, Any]:
        kinds = [KINDS[cells].tolist() for cells in self.kinds]
        return super().to_dict() | {"repaired": _listed(self.repaired), "kinds": kinds}

    def _changes(self, position: int) -> pd.DataFrame:
        where = np.nonzero(self.kinds[position])
        before, after = self.panel.values[position][where], self.repaired[position][where]
        return self._cells(position, where, before=before, after=after, kind=KINDS[self.kinds[position][where]])

    def _story(self, position: int) -> Story:
        cells = (self.repaired, self.kinds, self.saliency)
        return repair_story(self.panel.frame(position), *(part[position] for part in cells))

    def _draw(
        self, figure: Figure, position: int, repaired: np.ndarray | None = None, label: str = "repaired"
    ) -> Figure:
        return super()._draw(figure, position, self.repaired[position])


def _listed(cells: Cells) -> list[Any]:
    return [None if np.isnan(series).all() else plain(series) for series in cells]
