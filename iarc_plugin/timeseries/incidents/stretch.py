"""A part of a log around one alarm, or a single window."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from iarc_plugin.timeseries.incidents.baseline import Context


@dataclass(frozen=True, eq=False)
class Stretch:
    """Rows as (step, sensor), and their windows by first step."""

    values: np.ndarray  # with the gaps filled
    context: Context
    scores: np.ndarray  # of each window
    alarm: slice  # the windows to explain
    movable: slice  # the steps that may change; any window that holds one of them lies wholly in the stretch
    past: int = 0  # how many steps at the start show recent normal operation
    has_more: bool = False  # whether the log goes on
    is_window: bool = False

    def is_preceded_by(self, span: slice) -> bool:
        """Whether the span begins too early to be judged here, although the log has earlier steps."""
        return self.movable.start > 0 and span.start < max(self.past, self.movable.start)

    def is_outlasted_by(self, span: slice) -> bool:
        """Whether the span runs into the steps that only a later stretch may change."""
        return self.has_more and span.stop > self.movable.stop
